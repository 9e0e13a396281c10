//! Evidence in text: logs, pastes, delete logs and exported metrics.
//!
//! [`read`] takes the texts of one folder or argument together, since rotated logs share a node and a time zone, and
//! answers for each text in order. [`settings`] reads the file of `--config`.

mod config;

use std::io::Read;

pub use config::settings;

use crate::evidence::{Moment, Question, Source};
use crate::zone::Zone;

/// A text that is already unzipped and decoded. It is read once, as a stream, and perhaps not to its end.
pub struct Text<'a> {
    pub name: String,
    pub reader: Box<dyn Read + 'a>,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub question: &'a Question,
    /// The zone that the user named, if any.
    pub zone: Option<Zone>,
    /// What has been read so far. Its readings and RDB files date what carries no zone or no time.
    pub known: &'a [Source],
    pub now: Moment,
}

pub enum Outcome {
    /// The caller adds the origin's size and digest, and each trace's folder.
    Read(Source),
    /// It is none of the kinds that are read here.
    Foreign,
    /// It is one of them and cannot be used. The error names the text, the cause and the fix.
    Faulty(anyhow::Error),
}

pub fn read(texts: Vec<Text<'_>>, _context: Context<'_>) -> Vec<Outcome> {
    texts.iter().map(|_| Outcome::Foreign).collect()
}
