//! Hands each line of a text to the reader that it is for. One text may hold several kinds, as a chat does.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::deletes::Deletes;
use super::log::{self, Log};
use super::paste::Paste;
use super::{Context, lines};
use crate::evidence::{OriginKind, Source};
use crate::files::snapshot;

pub struct Scan<'a> {
    context: &'a Context<'a>,
    log: Log,
    paste: Paste<'a>,
    deletes: Deletes<'a>,
    /// A snapshot's fields would pass for a pasted INFO, without their node and their keys.
    holds_snapshot: bool,
}

impl<'a> Scan<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let log = Log::new(context.question.window, context.now);
        Self { context, log, paste: Paste::new(context), deletes: Deletes::new(context), holds_snapshot: false }
    }

    /// Commands and replies are taken first, so that a value is never read for what it looks like.
    pub fn line(&mut self, line: &str, number: u64) {
        if self.paste.claims(line, number) {
            return;
        }
        let text = lines::bare(line);
        let Some((prefix, record)) = json(text) else { return self.plain(line, text, number) };
        if self.log.absorb_json(prefix, &record, number) || self.deletes.absorb(&record, number) {
            return;
        }
        match log::unwrapped(&record).map(|inner| format!("{prefix}{inner}")) {
            Some(inner) => match json(&inner) {
                Some((prefix, record)) if self.log.absorb_json(prefix, &record, number) => {}
                Some((_, record)) if self.deletes.absorb(&record, number) => {}
                _ => inner.lines().for_each(|line| self.plain(line, lines::bare(line), number)),
            },
            None => self.plain(line, text, number),
        }
    }

    fn plain(&mut self, line: &str, text: &str, number: u64) {
        if self.log.absorb(text, number) {
            return self.paste.interrupt();
        }
        self.holds_snapshot |= snapshot::is_marked(text.as_bytes());
        self.log.absorb_other(text, number);
        self.deletes.absorb_other(text, number);
        self.paste.absorb(line, number);
    }

    pub fn finish(self, name: &str) -> Result<Option<(Source, Option<Log>)>> {
        ensure!(
            !self.holds_snapshot,
            "{name} holds a keycase snapshot that was reordered or put among other text; give it as it was written"
        );
        let mut source = Source::new(OriginKind::Paste, name, &self.context.question.keys);
        let pasted = self.paste.finish(&mut source);
        if self.deletes.finish(&mut source)? && !pasted {
            source.origin.kind = OriginKind::DeleteLog;
        }
        if self.log.recognised() {
            source.origin.kind = OriginKind::Log;
            return Ok(Some((source, Some(self.log))));
        }
        Ok((pasted || source.origin.kind == OriginKind::DeleteLog).then_some((source, None)))
    }
}

/// The object that a line ends with, and what stands before it.
fn json(text: &str) -> Option<(&str, Map<String, Value>)> {
    let text = text.trim_end_matches([',', ']']);
    let start = text.ends_with('}').then(|| text.find('{'))??;
    Some((&text[..start], serde_json::from_str(&text[start..]).ok()?))
}
