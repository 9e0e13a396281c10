//! Which keys a command is about.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::connection;
use crate::evidence::{Key, Question, Span};
use crate::files::text;
use crate::live::ScanBudget;
use crate::live::collect::Plan;

const MOST_KEYS: usize = 100_000;
const MOST_LIST_BYTES: u64 = 32 << 20;
/// Each name goes to the server several times, and a longer line is some other kind of file.
const MOST_NAME_BYTES: usize = 64 << 10;

#[derive(clap::Args, Clone, Default)]
#[group(id = "subject")]
pub struct Args {
    /// The keys
    #[arg(value_name = "KEY")]
    keys: Vec<OsString>,
    /// Read more keys, one a line; - is standard input
    #[arg(long, value_name = "FILE")]
    pub keys_from: Option<PathBuf>,
    /// With no key: only the keys that match this glob
    #[arg(long = "match", value_name = "GLOB", conflicts_with_all = ["keys", "keys_from"])]
    pattern: Option<OsString>,
    /// The most server time that SCAN may take on a node; 0s turns it off [default: 25ms]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    scan: Option<Duration>,
}

impl Args {
    /// The question, with its window still open.
    pub fn question(&self, connection: &connection::Args) -> Result<Question> {
        let mut typed: Vec<_> = self.keys.iter().cloned().map(OsString::into_vec).collect();
        ensure!(
            !typed.contains(&Vec::new()),
            "a key is empty, as from an unset variable; for the empty name use --quoted-input '\"\"'"
        );
        if let Some(path) = &self.keys_from {
            typed.extend(listed_in(path, connection.quoted_input)?);
            ensure!(!typed.is_empty(), "{} lists no key", path.display());
        }
        ensure!(
            typed.len() <= MOST_KEYS,
            "more than {MOST_KEYS} keys; split the list, or ask about them together with --match"
        );
        ensure!(
            typed.iter().all(|name| name.len() <= MOST_NAME_BYTES),
            "a key is longer than the limit of {} KiB; give one key a line",
            MOST_NAME_BYTES >> 10
        );
        let mut keys = typed.into_iter().map(|typed| connection.key(typed)).collect::<Result<Vec<Key>>>()?;
        let mut listed = HashSet::new();
        keys.retain(|key| listed.insert(key.clone()));
        let pattern = self.pattern.clone().map(|pattern| connection.key(pattern.into_vec())).transpose()?;
        Ok(Question { keys, pattern, db: connection.db()?, window: Span::UNBOUNDED })
    }

    pub fn plan<'a>(&self, question: &'a Question) -> Plan<'a> {
        Plan {
            keys: &question.keys,
            pattern: question.pattern.as_ref(),
            scan: self.scan.map_or(ScanBudget::DEFAULT, ScanBudget::allowing),
        }
    }
}

/// The lines that are not blank, up to one past the limit.
fn listed_in(path: &Path, are_quoted: bool) -> Result<Vec<Vec<u8>>> {
    let list = text::read(path, MOST_LIST_BYTES)?;
    let numbered = list.split(|&byte| byte == b'\n').zip(1_u64..);
    let lines = numbered.flat_map(|(line, number)| line.split(|&byte| byte == b'\r').map(move |line| (line, number)));
    let name = |(line, number): (&[u8], u64)| {
        ensure!(
            are_quoted || line.trim_ascii() == line,
            "{} line {number} begins or ends with white space; remove it, or if it is part of the name, write the \
             name in quotes and add --quoted-input",
            path.display()
        );
        Ok(line.trim_ascii().to_vec())
    };
    lines.filter(|(line, _)| !line.trim_ascii().is_empty()).take(MOST_KEYS + 1).map(name).collect()
}
