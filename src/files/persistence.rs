//! Turns a server's own files into sources: an RDB, a single-file AOF, or all that a manifest lists.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::aof::manifest::Listed;
use super::aof::{self, History, Part};
use super::input::Input;
use super::opened::{Meter, Opened, Raw};
use super::wanted::Wanted;
use super::{Context, rdb};
use crate::evidence::{Question, Source, Span};

/// What is known of a file besides its content.
#[derive(Clone, Copy, Default)]
pub struct Circumstances {
    /// Holds the last write to it.
    pub modified: Option<Span>,
    /// If it is an AOF without a preamble, it is all of one, and not a part that follows a base.
    pub whole: bool,
    /// Its server is known not to write time marks now.
    pub marks_off: bool,
}

/// Reads an RDB file or a single-file AOF. Damage is a gap in the source, and never an error.
pub fn read(reader: &mut dyn Read, name: &str, known: Circumstances, question: &Question) -> Source {
    let (wanted, mut input) = (Wanted::new(&question.keys), Input::new(reader));
    let mut history = History::of_file(question, &wanted, known.whole);
    let part = Part { name, modified: known.modified };
    if matches!(input.peek(), Ok(b'R' | b'V')) {
        let dump = rdb::scan(&mut input, &wanted, question);
        let records_follow = dump.fault.is_none() && matches!(input.peek(), Ok(b'*' | b'#'));
        if !dump.preamble && !records_follow {
            return dump.source(name, &wanted, question);
        }
        history.rdb_base(&dump, part);
        if dump.fault.is_some() {
            return history.finish(name, known.marks_off);
        }
    }
    history.records(&mut input, part);
    history.finish(name, known.marks_off)
}

/// A listed file, which may have been gzipped since.
pub fn path_of(listed: &Listed, manifest: &Path) -> PathBuf {
    let (plain, zipped) = (manifest.with_file_name(&listed.name), manifest.with_file_name(listed.name.clone() + ".gz"));
    if !plain.exists() && zipped.exists() { zipped } else { plain }
}

/// Reads the files of a multi-part AOF as one source. It is an error if none of them can be opened.
pub fn read_set(manifest: &Path, listed: &[Listed], marks_off: bool, context: &Context<'_>) -> Result<Source> {
    // All are opened first, since a rewrite that ends meanwhile deletes them.
    let mut raws: Vec<_> = listed.iter().map(|listed| Raw::open(&path_of(listed, manifest))).collect();
    let name = manifest.display().to_string();
    if raws.iter().all(Result::is_err)
        && let Some(Err(error)) = raws.pop()
    {
        return Err(error.context(format!("none of the files that {name} lists is beside it; copy the whole folder")));
    }
    let meter = Meter::new(&name, raws.iter().flatten().map(|raw| raw.bytes).sum(), context.progress);
    let (question, wanted) = (context.question, Wanted::new(&context.question.keys));
    let mut history = History::of_set(question, &wanted);
    let mut all_read = true;
    for (listed, raw) in listed.iter().zip(raws) {
        match raw.and_then(|raw| Opened::new(raw, meter.clone())) {
            Ok(mut opened) => {
                read_part(&mut history, listed, &mut opened, &wanted, question);
                all_read &= opened.drain();
            }
            Err(error) => {
                history.missing(listed.base, &error);
                all_read = false;
            }
        }
    }
    let mut source = history.finish(&name, marks_off);
    if all_read {
        meter.stamp(&mut source.origin);
    }
    Ok(source)
}

fn read_part(history: &mut History<'_>, listed: &Listed, file: &mut Opened<'_>, wanted: &Wanted<'_>, asked: &Question) {
    let (part, mut input) = (Part { name: &listed.name, modified: file.modified }, Input::new(&mut file.reader));
    if listed.base && rdb::recognises(&file.head) {
        let dump = rdb::scan(&mut input, wanted, asked);
        history.rdb_base(&dump, part);
        // An upgrade from 6.2 makes the old single file the base, with all its history.
        if dump.fault.is_none() && input.peek().is_ok() {
            history.records(&mut input, part);
        }
    } else if listed.base && (listed.name.contains(".base.") || aof::is_marked(&file.head)) {
        history.command_base(&mut input, part, listed.sequence == 1);
    } else {
        history.records(&mut input, part);
    }
}
