//! An application's or a proxy's own log of its deletes, as JSON Lines.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Context;
use super::clock::Clock;
use super::kept::Kept;
use super::stamp::Stamp;
use crate::evidence::{Actor, Change, Event, Happening, Key, Source, Trace};
use crate::files::wanted::Wanted;
use crate::live::slowlog;
use crate::phrase;

const FORMAT: u64 = 1;
const MOST_FIELD_CHARS: usize = 200;
/// Of a record that spans several lines.
const MOST_RECORD_BYTES: usize = 16 << 10;

pub struct Deletes<'a> {
    context: &'a Context<'a>,
    wanted: Wanted<'a>,
    by_digest: HashMap<String, &'a Key>,
    events: Kept<(Stamp, Event)>,
    /// It has a record of a command that removes keys. An application's other records do not make it a delete log.
    recognised: bool,
    other_format: Option<u64>,
    /// The first line of a record that spans several, and its text so far.
    indented: Option<(u64, String)>,
    damaged: Lines,
    undated: Lines,
}

#[derive(Default)]
struct Lines {
    count: u64,
    first: u64,
}

impl Lines {
    fn add(&mut self, number: u64) {
        self.first = if self.count == 0 { number } else { self.first };
        self.count += 1;
    }

    fn gap(&self, name: &str, trouble: &str) -> Option<String> {
        let count = phrase::counted(self.count, "record");
        (self.count > 0).then(|| format!("{name} has {count} {trouble}, the first at line {}.", self.first))
    }
}

impl<'a> Deletes<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let keys = &context.question.keys;
        Self {
            context,
            wanted: Wanted::new(keys),
            by_digest: HashMap::new(),
            events: Kept::new(context.question.window),
            recognised: false,
            other_format: None,
            indented: None,
            damaged: Lines::default(),
            undated: Lines::default(),
        }
    }

    /// Whether it is a record of a command and the keys that it named.
    pub fn absorb(&mut self, record: &Map<String, Value>, number: u64) -> bool {
        let Some(command) = field(record, &["command", "cmd"]).and_then(Value::as_str) else { return false };
        let verb = match command.split_whitespace().next().unwrap_or_default().to_ascii_lowercase() {
            verb if verb == "delete" => "del".into(),
            verb => verb,
        };
        let db = field(record, &["db", "database"]).and_then(|db| text(db)?.trim_end_matches(".0").parse().ok());
        let (names, digests) = (texts(record, &["key", "keys"]), texts(record, &["keysha256", "sha256"]));
        let general = slowlog::happenings(&[&verb], db, |_| false);
        let removes = !slowlog::happenings(&[verb.as_str(), "key"], db, |_| true).is_empty();
        if !removes || (general.is_empty() && names.is_empty() && digests.is_empty()) {
            return false;
        }
        self.recognised = true;
        if field(record, &["format"]).and_then(Value::as_u64).is_some_and(|format| format != FORMAT) {
            self.other_format.get_or_insert(number);
        }
        if !digests.is_empty() && self.by_digest.is_empty() {
            let digest = |key: &'a Key| (hex::encode(Sha256::digest(&key.0)), key);
            self.by_digest = self.context.question.keys.iter().map(digest).collect();
        }
        let named = names.iter().map(String::as_bytes).filter(|name| self.wanted.find(name).is_some()).map(Key::from);
        let hashed = digests.iter().filter_map(|digest| self.by_digest.get(&digest.to_ascii_lowercase()));
        let mut keys: Vec<_> = named.chain(hashed.map(|&key| key.clone())).collect();
        keys.sort();
        keys.dedup();
        let targeted = |key| Happening::Key { key, db, change: Change::Targeted { command: verb.clone() } };
        let happenings = if general.is_empty() { keys.into_iter().map(targeted).collect() } else { general };
        if !happenings.is_empty() {
            self.keep(happenings, record, number);
        }
        true
    }

    fn keep(&mut self, happenings: Vec<Happening>, record: &Map<String, Value>, number: u64) {
        let said = |names: &[&str]| field(record, names).and_then(text).filter(|text| !text.is_empty());
        let short = |names: &[&str]| said(names).map(|text| text.chars().take(MOST_FIELD_CHARS).collect());
        let stamp = said(&["time", "timestamp", "ts"]).and_then(|time| Stamp::parse(time.trim(), self.context.now));
        if stamp.is_none() {
            self.undated.add(number);
        }
        let by = Actor {
            address: short(&["address"]),
            name: short(&["caller"]),
            user: short(&["user"]),
            request_id: short(&["requestid"]),
            reason: short(&["reason"]),
        };
        let (stamp, by) = (stamp.unwrap_or_default(), Some(by).filter(|by| *by != Actor::default()));
        for what in happenings {
            let event = Event {
                when: stamp.rough(),
                what,
                place: Some(format!("line {number}")),
                by: by.clone().map(Box::new),
            };
            self.events.push((stamp, event), stamp.rough(), false);
        }
    }

    /// Takes a line that is no record. It may be an array of them, a part of one that was indented, or a broken one.
    pub fn absorb_other(&mut self, text: &str, number: u64) {
        if let Some((start, held)) = self.indented.take() {
            let held = held + text;
            let may_be_whole = text.contains('}');
            match serde_json::from_str(if may_be_whole { held.trim_end_matches([',', ']']) } else { "" }) {
                Ok(record) => _ = self.absorb(&record, start),
                Err(error) if error.is_eof() && held.len() < MOST_RECORD_BYTES => self.indented = Some((start, held)),
                Err(_) => self.damaged.add(start),
            }
        } else if matches!(text, "{" | "[{") {
            self.indented = Some((number, "{".into()));
        } else if text.trim_start_matches(['[', ' ']).starts_with("{\"") {
            match serde_json::from_str::<Vec<Map<String, Value>>>(text) {
                Ok(records) => records.iter().for_each(|record| _ = self.absorb(record, number)),
                Err(_) => self.damaged.add(number),
            }
        }
    }

    /// Whether the text was a delete log.
    pub fn finish(self, source: &mut Source) -> Result<bool> {
        let name = &source.origin.name;
        if let Some(line) = self.other_format {
            bail!(
                "line {line} of {name} is not of delete log format {FORMAT}, which this keycase reads; upgrade keycase"
            );
        }
        if self.recognised {
            let (mut clock, dropped) = (Clock::new(&[], self.context), self.events.gap(name));
            let dated = |(stamp, event)| Event { when: clock.span(stamp), ..event };
            let mut events: Vec<_> = self.events.into_records().map(dated).collect();
            events.sort_by_key(|event| event.when.from);
            source.traces.push(Trace { events, ..Trace::default() });
            let undated = self.undated.gap(name, "without a time in RFC 3339 or Unix form");
            let gaps = [dropped, self.damaged.gap(name, "of broken JSON"), undated, clock.gap(name)];
            source.gaps.extend(gaps.into_iter().flatten());
        }
        Ok(self.recognised)
    }
}

/// A field by the first of these names that it has, in any case and with any punctuation: `requestId`, `@timestamp`.
fn field<'r>(record: &'r Map<String, Value>, names: &[&str]) -> Option<&'r Value> {
    let is = |own: &str, name: &str| {
        own.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()).eq(name.bytes())
    };
    names.iter().find_map(|name| record.iter().find(|(own, value)| is(own, name) && !value.is_null())).map(|it| it.1)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn texts(record: &Map<String, Value>, names: &[&str]) -> Vec<String> {
    let values = field(record, names).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.unwrap_or_default().iter().filter_map(text).collect()
}
