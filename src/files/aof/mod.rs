//! Reads append-only files: single or multi-part, with or without an RDB base and time marks.
//!
//! [`record`] splits the bytes, [`replay`] follows the commands, and [`history`] turns what it found into evidence.

mod clock;
mod command;
mod effect;
mod history;
mod journal;
mod keyspace;
pub(super) mod manifest;
mod members;
mod record;
mod replay;
mod tally;

pub(super) use history::{History, Part};

/// A pasted reply is RESP too, so the first word must be a command that servers record.
pub(super) fn recognises(head: &[u8]) -> bool {
    is_marked(head) || record::first_verb(head).and_then(command::classify).is_some()
}

pub(super) fn is_marked(head: &[u8]) -> bool {
    head.starts_with(b"#TS:")
}
