//! Finds playbook files: those that are built in, and those in a user's folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::files::text;

const MOST_BYTES: u64 = 1 << 20;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/playbooks");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub text: String,
}

/// The built-in files of one kind (`rules`, `audit`), and then those of each folder. A folder that is laid out
/// like `playbooks/` gives its subfolder of that kind.
pub fn files_of(kind: &str, folders: &[PathBuf]) -> Result<Vec<File>> {
    let built_in = BUILT_IN.get_dir(kind).into_iter().flat_map(|folder| folder.files());
    let file = |file: &include_dir::File<'_>| File {
        name: file.path().display().to_string(),
        text: file.contents_utf8().unwrap_or_default().into(),
    };
    let mut files: Vec<_> = built_in.map(file).collect();
    files.sort_by(|a, b| a.name.cmp(&b.name));
    for folder in folders {
        let own = folder.join(kind);
        match files_in(if own.is_dir() { &own } else { folder }) {
            Err(_) if !own.is_dir() && holds_only_other_kinds(folder) => {}
            found => files.extend(found?),
        }
    }
    Ok(files)
}

fn holds_only_other_kinds(folder: &Path) -> bool {
    let has_kind = BUILT_IN.dirs().any(|kind| folder.join(kind.path()).is_dir());
    has_kind && folder.read_dir().is_ok_and(|mut entries| !entries.any(|entry| entry.is_ok_and(|e| is_yaml(&e.path()))))
}

fn is_yaml(path: &Path) -> bool {
    let is_hidden = path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    !is_hidden
        && path.extension().is_some_and(|ending| ["yaml", "yml"].iter().any(|yaml| ending.eq_ignore_ascii_case(yaml)))
}

/// A YAML file, or those in a folder, by name.
pub fn files_in(path: &Path) -> Result<Vec<File>> {
    let mut paths = vec![path.to_owned()];
    if !path.is_file() {
        let entries = path.read_dir().with_context(|| format!("cannot read the playbook folder {}", path.display()))?;
        paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| is_yaml(path));
        paths.sort();
        ensure!(!paths.is_empty(), "{} holds no .yaml or .yml file", path.display());
    }
    let read = |path: &PathBuf| {
        Ok(File {
            name: path.display().to_string(),
            text: String::from_utf8_lossy(&text::read(path, MOST_BYTES)?).into(),
        })
    };
    paths.iter().map(read).collect()
}
