//! A file that a command saves: it appears whole or not at all, and for its owner alone.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::signals::without_interruption;
pub struct Destination(pub PathBuf);

impl Destination {
    /// The path itself or, if that is a folder, `STEM-TIME.EXTENSION` in it.
    pub fn new(path: &Path, stem: &str, extension: &str) -> Self {
        let time = chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ");
        Self(if path.is_dir() { path.join(format!("{stem}-{time}.{extension}")) } else { path.to_owned() })
    }

    /// Fails early, so that a look which cannot be repeated is not taken in vain.
    pub fn check(&self) -> Result<()> {
        self.explained(tempfile::tempfile_in(self.folder()).map(drop).map_err(without_path))
    }

    pub fn write(&self, may_replace: bool, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        // A signal would leave the temporary file behind.
        self.explained(without_interruption(|| {
            let mut file = tempfile::NamedTempFile::new_in(self.folder()).map_err(without_path)?;
            fill(file.as_file_mut())?;
            file.as_file().sync_all()?;
            let named = if may_replace { file.persist(&self.0) } else { file.persist_noclobber(&self.0) };
            named.map(drop).map_err(|failure| failure.error)
        }))
    }

    fn folder(&self) -> &Path {
        if self.0.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return &self.0;
        }
        self.0.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    fn explained(&self, outcome: io::Result<()>) -> Result<()> {
        outcome.with_context(|| format!("cannot write {}", self.0.display()))
    }
}

/// The temporary file's name would only confuse.
fn without_path(error: io::Error) -> io::Error {
    error.kind().into()
}
