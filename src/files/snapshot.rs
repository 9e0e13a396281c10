//! The snapshot format: one live look, as versioned JSON.

use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::bytes::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::text;
use crate::evidence::{OriginKind, Source};

const FORMAT: u64 = 1;
const KIND: &str = "keycase-snapshot";

#[derive(Serialize, Deserialize)]
struct Envelope<S> {
    kind: String,
    format: u64,
    source: S,
}

/// Whether decoded text that begins like this is a snapshot.
pub fn recognises(head: &[u8]) -> bool {
    text::json_object(head).is_some_and(is_marked)
}

/// Whether the text holds the mark that every snapshot has.
pub(super) fn is_marked(text: &[u8]) -> bool {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#""kind"\s*:\s*"{KIND}""#)).expect("the pattern is valid"));
    MARK.is_match(text)
}

pub fn read(path: &Path) -> Result<Source> {
    parse(&text::read(path, text::MOST_BYTES)?, &path.display().to_string())
}

pub fn parse(saved: &[u8], name: &str) -> Result<Source> {
    let damaged = || format!("{name} is not a whole keycase snapshot; take it again with `keycase snapshot -o FILE`");
    let json = text::json_object(saved).with_context(damaged)?.trim_ascii_end();
    let json = json.strip_suffix(b"```").unwrap_or(json);
    // An empty object would become a whole record in memory; real ones take over 25 bytes each.
    ensure!(memchr::memchr_iter(b'{', json).count() <= 1000 + json.len() / 16, damaged());
    let mut source = match serde_json::from_slice::<Envelope<Source>>(json) {
        Ok(Envelope { kind, format: FORMAT, source }) if kind == KIND => source,
        unusable => match serde_json::from_slice::<Envelope<IgnoredAny>>(json) {
            Ok(Envelope { kind, format, .. }) if kind == KIND && format != FORMAT => {
                bail!("{name} is a snapshot of format {format}, and this keycase reads {FORMAT}; upgrade keycase")
            }
            _ => bail!(unusable.with_context(damaged).err().unwrap_or_else(|| anyhow!(damaged()))),
        },
    };
    source.origin.kind = OriginKind::Snapshot;
    source.origin.name = name.to_owned();
    Ok(source)
}

pub fn write(source: &Source, mut out: impl Write) -> std::io::Result<()> {
    serde_json::to_writer(&mut out, &Envelope { kind: KIND.into(), format: FORMAT, source })?;
    out.write_all(b"\n")
}
