//! Finds the files of a node's folder, and the folder of a node's file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::readings;
use crate::evidence::{Reading, Source};
use crate::phrase;

/// Nearly a year of snapshots at one every five minutes.
const MOST_ENTRIES: usize = 100_000;
const MOST_NAMES_SHOWN: usize = 5;

/// The folder's files and those of its AOF folder, manifests first; and then what else it holds.
pub fn list(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for entry in entries(folder)? {
        let holds_aof = entry.is_dir() && (name(&entry).starts_with("appendonly") || !manifests_in(&entry).is_empty());
        let inner = if holds_aof { entries(&entry).ok() } else { None };
        for path in inner.unwrap_or(vec![entry]) {
            // An unfinished rewrite would pass for a whole AOF.
            let unfinished = name(&path).starts_with("temp-") && !name(&path).ends_with(".rdb");
            if path.is_file() && !unfinished { files.push(path) } else { others.push(path) }
        }
    }
    files.sort_by_key(|path| !is_named_manifest(path));
    Ok((files, others))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let read = fs::read_dir(folder).and_then(|entries| {
        entries.take(MOST_ENTRIES + 1).map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()
    });
    let mut paths = read.with_context(|| format!("cannot read {}", folder.display()))?;
    ensure!(
        paths.len() <= MOST_ENTRIES,
        "{} holds more than {} files; name one node's folder, or the files themselves",
        folder.display(),
        phrase::count(MOST_ENTRIES as u64)
    );
    paths.sort();
    Ok(paths)
}

pub fn manifests_in(folder: &Path) -> Vec<PathBuf> {
    let named = entries(folder).unwrap_or_default().into_iter();
    named.filter(|path| is_named_manifest(path) && path.is_file()).collect()
}

fn is_named_manifest(path: &Path) -> bool {
    name(path).trim_end_matches(".gz").ends_with(".manifest") && !name(path).starts_with("temp-")
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The absolute path of the node's folder, given that folder, its AOF folder, or a file in either.
pub fn of_node(path: &Path, known: &[Source]) -> Option<String> {
    let path = path.canonicalize().ok().filter(|path| path.is_file() || path.is_dir())?;
    let folder = if path.is_dir() { &path } else { path.parent()? };
    let own_name = name(folder);
    let holds_aof = own_name == "appendonlydir"
        || readings(known).any(|reading| reading.setting("appenddirname") == Some(own_name.as_str()));
    Some(if holds_aof { folder.parent()? } else { folder }.display().to_string())
}

/// The latest reading of the server that runs in this folder.
pub fn server<'k>(folder: &str, known: &'k [Source]) -> Option<&'k Reading> {
    readings(known).filter(|reading| reading.setting("dir") == Some(folder)).max_by_key(|reading| reading.at)
}

/// `a.conf, b.pid and 3 more`
pub fn some_names(paths: &[PathBuf]) -> String {
    let shown: Vec<_> = paths.iter().take(MOST_NAMES_SHOWN).map(|path| name(path)).collect();
    let more = paths.len() - shown.len();
    let shown = phrase::printable(&shown.join(", ")).into_owned();
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
