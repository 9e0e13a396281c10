//! Replaces names in the evidence with salted hashes, so that the verdict can be made again without them.
//!
//! It walks the evidence as JSON and hashes every string that it does not know to be safe, so a field that is
//! added to the evidence later cannot leak.

mod alias;
mod reading;
mod sentence;

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Gathered;
use crate::evidence::{Key, OriginKind, Source, Trace};
use crate::facts::Inquiry;
use alias::Aliases;

pub fn redact(gathered: &mut Gathered) -> Result<()> {
    let is_clustered = |trace: &Trace| !trace.slots.is_empty() || trace.identity.cluster_id.is_some();
    let keeps_slots = gathered.sources.iter().flat_map(|source| &source.traces).any(is_clustered);
    let mut redactor = Redactor { aliases: Aliases::new(keeps_slots)?, variants: variants() };
    // Sentences come last, because they mention the names that the first pass collects.
    for pass in [Pass::Names, Pass::Sentences] {
        gathered.inquiry = redactor.rewrite(&gathered.inquiry, pass)?;
        for source in &mut gathered.sources {
            redactor.source(source, pass)?;
        }
    }
    gathered.is_redacted = true;
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Names,
    Sentences,
}

struct Redactor {
    aliases: Aliases,
    /// The strings that stand for a variant of one of the evidence's enums.
    variants: HashSet<String>,
}

impl Redactor {
    fn source(&mut self, source: &mut Source, pass: Pass) -> Result<()> {
        let mut readings: Vec<_> = source.traces.iter_mut().map(|trace| std::mem::take(&mut trace.readings)).collect();
        if pass == Pass::Names {
            readings.iter_mut().flatten().for_each(|reading| reading::redact(reading, &mut self.aliases));
            let origin = &mut source.origin;
            origin.name = match origin.kind {
                OriginKind::Live => self.aliases.address(&origin.name),
                OriginKind::State | OriginKind::Prometheus => self.aliases.opaque("source", &origin.name),
                _ => self.aliases.path(&origin.name),
            };
            // A digest would confirm a guess at a short file's content.
            (origin.sha256, origin.crc64) = (None, None);
        }
        *source = self.rewrite(source, pass)?;
        source.traces.iter_mut().zip(readings).for_each(|(trace, readings)| trace.readings = readings);
        Ok(())
    }

    fn rewrite<T: Serialize + DeserializeOwned>(&mut self, evidence: &T, pass: Pass) -> Result<T> {
        let mut json = serde_json::to_value(evidence)?;
        self.walk(&mut json, ("", ""), pass);
        serde_json::from_value(json).context("cannot redact this evidence")
    }

    /// `within` is the field that holds the value, after the field that holds that.
    fn walk(&mut self, value: &mut Value, within: (&str, &str), pass: Pass) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| self.walk(it, (within.1, name), pass)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, within, pass)),
            Value::String(text) => {
                let is_sentence = matches!(within.1, "gaps" | "place" | "unreached" | "unknown" | "text");
                match pass {
                    Pass::Names if !is_sentence => *text = self.name(text, within),
                    Pass::Sentences if is_sentence => *text = sentence::redact(text, &mut self.aliases),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn name(&mut self, text: &str, within: (&str, &str)) -> String {
        let aliases = &mut self.aliases;
        let key = || Key::unescape(text.as_bytes());
        let is_word =
            |others: &[u8]| text.len() <= 48 && text.bytes().all(|b| b.is_ascii_alphanumeric() || others.contains(&b));
        match within {
            ("origin", "name") => text.into(),
            (_, "key" | "keys" | "of" | "blind_to" | "renamed") | ("copies", "name") => aliases.key(&key()).to_string(),
            (_, "pattern") => aliases.pattern(&key()).to_string(),
            // Where a source has no address, it has words such as "its former primary".
            ("switched", "from" | "to") if text.contains(' ') => sentence::redact(text, aliases),
            (_, "address" | "redirected" | "primary") | ("switched", "from" | "to") => aliases.address(text),
            (_, "folder") => aliases.path(text),
            (_, "run_ids" | "replication_ids" | "cluster_id") => aliases.id(text),
            (_, "connection") => connection(text, aliases),
            (_, "notes") => aliases.opaque("note", text),
            ("by", "user") => aliases.opaque("user", text),
            ("by", "name") => aliases.opaque("client", text),
            ("by", _) | (_, "shard" | "name") if within.0 != "command" => aliases.opaque("name", text),
            ("command", "name") if is_word(b" -") => text.into(),
            (_, "command" | "emptied" | "overwritten" | "type" | "type_name" | "class") if is_word(b"-._") => {
                text.into()
            }
            _ if self.variants.contains(text) => text.into(),
            _ => aliases.opaque("name", text),
        }
    }
}

/// Of the options that reach the server, only the address and the database are kept.
fn connection(words: &str, aliases: &mut Aliases) -> String {
    let words = shlex::split(words).unwrap_or_default();
    let value = |option: &str| words.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1].as_str());
    let target = match value("-u").and_then(|url| url.split_once("://")) {
        Some((scheme @ ("redis" | "rediss"), address)) => format!("-u {scheme}://{}", aliases.address(address)),
        _ => format!("-s {}", aliases.path(value("-s").unwrap_or_default())),
    };
    // Their values can still turn up in a sentence.
    for name in ["--user", "--master", "--sni"].into_iter().filter_map(value) {
        aliases.opaque("name", name);
    }
    let db = value("-n").and_then(|db| db.parse::<u32>().ok());
    target + &db.map(|db| format!(" -n {db}")).unwrap_or_default()
}

fn variants() -> HashSet<String> {
    fn collect(schema: &Value, is_variant: bool, found: &mut HashSet<String>) {
        match schema {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, inner)| collect(inner, name == "enum" || name == "const", found));
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, is_variant, found)),
            Value::String(variant) if is_variant => _ = found.insert(variant.clone()),
            _ => {}
        }
    }
    let mut found = HashSet::new();
    collect(schemars::schema_for!((Source, Inquiry)).as_value(), false, &mut found);
    found
}
