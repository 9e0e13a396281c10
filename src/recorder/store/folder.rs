//! The recording's folder: its marker, its lock and the names of its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::evidence::Moment;
use crate::files::text;

const MARKER: &str = "keycase-recording.json";
const LOCK: &str = "keycase-recording.lock";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u64,
}

/// One node, during one run of the recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrackId {
    pub run: Moment,
    pub node: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentName {
    pub track: TrackId,
    pub number: u64,
}

impl SegmentName {
    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{:03}-{:06}.seg", self.track.run.0, self.track.node, self.number))
    }

    fn parse(file_name: &str) -> Option<Self> {
        let [run, node, number] = file_name.strip_suffix(".seg")?.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let track = TrackId { run: Moment(run.parse().ok()?), node: node.parse().ok()? };
        Some(Self { track, number: number.parse().ok()? })
    }
}

pub fn is_recording(path: &Path) -> bool {
    path.join(MARKER).is_file()
}

pub fn check_format(folder: &Path) -> Result<()> {
    let marker = folder.join(MARKER);
    let Marker { format } = serde_json::from_slice(&text::read(&marker, 1 << 20)?)
        .with_context(|| format!("{} is damaged; it should hold {{\"format\":{FORMAT}}}", marker.display()))?;
    let shown = folder.display();
    ensure!(
        format == FORMAT,
        "{shown} is a recording of format {format}, and this keycase reads {FORMAT}; upgrade keycase"
    );
    Ok(())
}

/// In order of run, node and number.
pub fn segments(folder: &Path) -> io::Result<Vec<SegmentName>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.extend(entry?.file_name().to_str().and_then(SegmentName::parse));
    }
    names.sort();
    Ok(names)
}

pub fn snapshot_path(folder: &Path, at: Moment, reason: &str) -> PathBuf {
    folder.join(format!("{}-{reason}.snapshot.json", at.0))
}

/// Whether retention may delete a file of this name.
pub fn is_ours_to_prune(file_name: &str) -> bool {
    let snapshot_time = file_name.strip_suffix(".snapshot.json").and_then(|stem| stem.split_once('-'));
    SegmentName::parse(file_name).is_some() || snapshot_time.is_some_and(|(ms, _)| ms.parse::<u64>().is_ok())
}

/// Key names are often secrets, so only the owner may read any file here.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    options.read(true).append(true).mode(0o600);
    options
}

/// Replaces a small file whole, or not at all.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Makes the folder a recording, and keeps other recorders out until the returned lock is dropped.
pub fn claim(folder: &Path) -> Result<File> {
    let unwritable = || format!("cannot record to {}; give -o a folder that you can write to", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(unwritable)?;
    let lock = private().create(true).open(folder.join(LOCK)).with_context(unwritable)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            bail!("another keycase watch is recording to {}; stop it, or give -o another folder", folder.display())
        }
        Err(TryLockError::Error(error)) => return Err(error).with_context(unwritable),
    }
    if is_recording(folder) {
        check_format(folder)?;
    } else {
        replace(&folder.join(MARKER), &serde_json::to_vec(&Marker { format: FORMAT })?).with_context(unwritable)?;
    }
    Ok(lock)
}
