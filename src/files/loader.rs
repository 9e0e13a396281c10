//! Reads each path as what its content shows it to be.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::aof::{self, manifest};
use super::opened::{Meter, Opened, Raw};
use super::persistence::{self, Circumstances};
use super::textual::{self, Outcome, Text};
use super::{Context, folder, rdb, snapshot, text};
use crate::evidence::{Origin, OriginKind, Reading, Source};

const KINDS: &str = "an RDB, an AOF, a log, a snapshot, exported metrics or pasted redis-cli output";
/// Of one folder. They are all open at once, and a process may often hold only 1,024 files.
const MOST_TEXTS: usize = 500;
/// Snapshots are parsed in parallel, in batches of this number or size.
const BATCH_SNAPSHOTS: usize = 128;
const BATCH_BYTES: usize = 8 << 20;

/// Reads files, folders and `-`, each once however often it is named.
pub fn load(paths: &[PathBuf], context: &Context<'_>) -> Result<Vec<Source>> {
    let mut loader = Loader { context, sources: Vec::new(), seen: HashSet::new() };
    let mut arguments: Vec<Argument<'_>> = Vec::new();
    for path in paths {
        let mut argument = loader.begin(path)?;
        // Rotated logs that are named one by one still share a node and a time zone.
        if let Some(sibling) = arguments.iter_mut().find(|earlier| earlier.is_file_beside(&argument)) {
            sibling.texts.append(&mut argument.texts);
        } else {
            arguments.push(argument);
        }
    }
    // Texts come last, because what has been read dates them.
    for argument in arguments {
        loader.complete(argument)?;
    }
    Ok(loader.sources)
}

struct Loader<'a> {
    context: &'a Context<'a>,
    sources: Vec<Source>,
    seen: HashSet<PathBuf>,
}

/// One path that the user gave.
struct Argument<'a> {
    path: &'a Path,
    is_folder: bool,
    node_folder: Option<String>,
    texts: Vec<(PathBuf, Opened<'a>)>,
    /// Read and yet to be parsed.
    snapshots: Vec<(Vec<u8>, Origin)>,
    /// The index of the first source that came of it.
    first_source: Option<usize>,
    /// Some of it was read for an earlier argument.
    repeats: bool,
    skipped: Vec<PathBuf>,
    troubles: Vec<String>,
}

impl Argument<'_> {
    fn is_file_beside(&self, other: &Self) -> bool {
        !self.is_folder && !other.is_folder && self.node_folder.is_some() && self.node_folder == other.node_folder
    }

    fn has_full_batch(&self) -> bool {
        self.snapshots.len() >= BATCH_SNAPSHOTS
            || self.snapshots.iter().map(|(json, _)| json.len()).sum::<usize>() >= BATCH_BYTES
    }

    /// A named file that cannot be read is an error; one in a folder is a gap.
    fn failed(&mut self, error: anyhow::Error) -> Result<()> {
        if !self.is_folder {
            return Err(error);
        }
        self.troubles.push(format!("Skipped: {error:#}."));
        Ok(())
    }

    fn foreign(&mut self, path: PathBuf, file: &Opened<'_>) -> Result<()> {
        ensure!(self.is_folder || !file.head.is_empty(), "{} is empty", file.name);
        ensure!(self.is_folder, "{} is not evidence that keycase can read; it reads {KINDS}", file.name);
        self.skipped.push(path);
        Ok(())
    }
}

impl<'a> Loader<'a> {
    /// Reads all but the texts.
    fn begin(&mut self, path: &'a Path) -> Result<Argument<'a>> {
        let is_pipe = path == Path::new("-");
        let is_folder = !is_pipe && path.is_dir();
        let (files, skipped) = if is_folder { folder::list(path)? } else { (vec![path.to_owned()], Vec::new()) };
        let mut argument = Argument {
            path,
            is_folder,
            node_folder: if is_pipe { None } else { folder::of_node(path, self.context.known) },
            texts: Vec::new(),
            snapshots: Vec::new(),
            first_source: None,
            repeats: false,
            skipped,
            troubles: Vec::new(),
        };
        for file in files {
            if !self.is_new(&file) {
                argument.repeats = true;
            } else if let Err(error) = self.read(file, &mut argument) {
                argument.failed(error)?;
            }
            ensure!(
                argument.texts.len() <= MOST_TEXTS,
                "{} holds more than {MOST_TEXTS} logs and other files; name one node's folder, or the files themselves",
                path.display()
            );
            if argument.has_full_batch() {
                self.parse_snapshots(&mut argument)?;
            }
        }
        self.parse_snapshots(&mut argument)?;
        Ok(argument)
    }

    fn parse_snapshots(&mut self, argument: &mut Argument<'_>) -> Result<()> {
        let parse = |(json, origin): (Vec<u8>, Origin)| {
            snapshot::parse(&json, &origin.name).map(|source| Source { origin, ..source })
        };
        for parsed in argument.snapshots.par_drain(..).map(parse).collect::<Vec<_>>() {
            match parsed {
                Ok(source) => self.add(source, argument),
                Err(error) => argument.failed(error)?,
            }
        }
        Ok(())
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn open(&self, path: &Path) -> Result<Opened<'a>> {
        let raw = Raw::open(path)?;
        let meter = Meter::new(&raw.name, raw.bytes, self.context.progress);
        Opened::new(raw, meter)
    }

    fn read(&mut self, path: PathBuf, argument: &mut Argument<'a>) -> Result<()> {
        let mut file = self.open(&path)?;
        let mut text_head = Vec::new();
        text::decoded(file.head.as_slice()).read_to_end(&mut text_head)?;
        let (file_name, is_aof) = (folder::name(&path), aof::recognises(&file.head));
        // A server that has had no write leaves its AOF empty.
        let is_aof = is_aof || (file.head.is_empty() && argument.is_folder && file_name.ends_with(".aof"));

        let is_snapshot = snapshot::recognises(&text_head);
        if !is_snapshot && manifest::recognises(&text_head) {
            let listed = manifest::parse(&mut file.reader, &file.name)?;
            self.read_set(&path, &listed, argument)?;
        } else if let Some((manifest, listed)) = is_aof.then(|| self.manifest_of(&path)).flatten() {
            self.read_set(&manifest, &listed, argument)?;
        } else if is_aof || rdb::recognises(&file.head) {
            // A rewrite without a preamble leaves no sign in the file; only the server knows of it.
            let rewritten = self.server(argument).and_then(|server| server.number("aof_last_rewrite_time_sec"));
            // Only the name and place tell a whole AOF of 6.2 from an unmarked part of a later one.
            let whole = rewritten.is_none()
                && !aof::is_marked(&file.head)
                && !file_name.contains(".incr.")
                && (argument.is_folder || file_name.contains("appendonly"));
            let known = Circumstances { modified: file.modified, whole, marks_off: self.marks_off(argument) };
            let mut source = persistence::read(&mut file.reader, &file.name, known, self.context.question);
            file.finish(&mut source.origin);
            self.add_of_node(source, argument);
        } else if is_snapshot {
            let json = text::whole(&mut file.reader, &file.name, text::MOST_BYTES)?;
            let mut origin = Origin::new(OriginKind::Snapshot, &file.name);
            file.finish(&mut origin);
            argument.snapshots.push((json, origin));
        } else if file.head.is_empty() {
            argument.foreign(path, &file)?;
        } else {
            argument.texts.push((path, file));
        }
        Ok(())
    }

    /// The manifest beside a file that lists it. A part says little without the others.
    fn manifest_of(&self, part: &Path) -> Option<(PathBuf, Vec<manifest::Listed>)> {
        let part = part.canonicalize().ok()?;
        folder::manifests_in(part.parent()?).into_iter().find_map(|path| {
            let listed = manifest::parse(self.open(&path).ok()?.reader, "").ok()?;
            listed.iter().any(|listed| persistence::path_of(listed, &path) == part).then_some((path, listed))
        })
    }

    fn read_set(&mut self, manifest: &Path, listed: &[manifest::Listed], argument: &mut Argument<'_>) -> Result<()> {
        let source = persistence::read_set(manifest, listed, self.marks_off(argument), self.context)?;
        let parts = listed.iter().map(|listed| persistence::path_of(listed, manifest));
        parts.chain([manifest.to_owned()]).for_each(|path| _ = self.is_new(&path));
        self.add_of_node(source, argument);
        Ok(())
    }

    fn server(&self, argument: &Argument<'_>) -> Option<&'a Reading> {
        folder::server(argument.node_folder.as_deref()?, self.context.known)
    }

    fn marks_off(&self, argument: &Argument<'_>) -> bool {
        self.server(argument).and_then(|server| server.setting("aof-timestamp-enabled")) == Some("no")
    }

    fn add_of_node(&mut self, mut source: Source, argument: &mut Argument<'_>) {
        source.traces.iter_mut().for_each(|trace| trace.identity.folder.clone_from(&argument.node_folder));
        self.add(source, argument);
    }

    fn add(&mut self, source: Source, argument: &mut Argument<'_>) {
        argument.first_source.get_or_insert(self.sources.len());
        self.sources.push(source);
    }

    /// Reads the texts, and says what was skipped.
    fn complete(&mut self, mut argument: Argument<'a>) -> Result<()> {
        let mut files = std::mem::take(&mut argument.texts);
        let outcomes = self.read_texts(&mut files);
        for ((path, file), outcome) in files.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Read(mut source) => {
                    file.finish(&mut source.origin);
                    self.add_of_node(source, &mut argument);
                }
                Outcome::Foreign => argument.foreign(path, &file)?,
                Outcome::Faulty(error) => argument.failed(error)?,
            }
        }
        let Argument { path, first_source, repeats, mut skipped, mut troubles, .. } = argument;
        if !skipped.is_empty() {
            skipped.sort();
            troubles.push(format!("Skipped in {}, as not evidence: {}.", path.display(), folder::some_names(&skipped)));
        }
        match first_source {
            Some(index) => self.sources[index].gaps.extend(troubles),
            None if repeats => {}
            None => bail!("{} holds no evidence; keycase reads {KINDS}. {}", path.display(), troubles.join(" ")),
        }
        Ok(())
    }

    fn read_texts(&self, files: &mut [(PathBuf, Opened<'a>)]) -> Vec<Outcome> {
        if files.is_empty() {
            return Vec::new();
        }
        let known = [self.context.known, &self.sources].concat();
        let texts = files
            .iter_mut()
            .map(|(_, file)| Text { name: file.name.clone(), reader: Box::new(text::decoded(&mut file.reader)) });
        textual::read(texts.collect(), &Context { known: &known, ..*self.context })
    }
}
