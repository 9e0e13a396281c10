//! Turns what a server logged as slow into events, with names of commands and of the keys asked about, never a value.

use std::collections::HashSet;

use super::link::Reply;
use crate::evidence::{Actor, Change, Event, Happening, Key, SETTINGS, Span};

/// One entry. Its words include values, so it stays out of evidence and has no `Debug`.
pub struct Entry {
    pub id: i64,
    when: Span,
    words: Vec<Vec<u8>>,
    by: Actor,
}

/// The entries of a SLOWLOG GET reply, oldest first.
pub fn parse(reply: &Reply) -> Vec<Entry> {
    let entry = |item: &Reply| {
        let [id, seconds, _, words, client @ ..] = item.items() else { return None };
        let named = |index: usize| {
            Some(client.get(index)?.text()?.into_owned()).filter(|text| !text.is_empty() && text != "?:0")
        };
        Some(Entry {
            id: id.integer()?,
            when: Span::second(seconds.integer()?),
            words: words.items().iter().map(|word| word.bytes().unwrap_or_default().to_vec()).collect(),
            by: Actor { address: named(0), name: named(1), ..Actor::default() },
        })
    };
    reply.items().iter().rev().filter_map(entry).collect()
}

/// An entry of a LATENCY LATEST reply.
pub(super) fn latency_spike(entry: &Reply) -> Option<Event> {
    let [class, seconds, latest, ..] = entry.items() else { return None };
    let what = Happening::Latency { class: class.text()?.into(), ms: latest.integer()?.try_into().ok()? };
    Some(Event::new(Span::second(seconds.integer()?), what))
}

impl Entry {
    /// What the entry says of the server, and of those keys that are `wanted`.
    pub fn events(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<Event> {
        let event = |what| Event {
            when: self.when,
            what,
            place: Some(format!("slow log entry {}", self.id)),
            by: Some(self.by.clone()).filter(|by| *by != Actor::default()).map(Box::new),
        };
        happenings(&self.words, None, wanted).into_iter().map(event).collect()
    }
}

pub(super) fn events(entries: &[Entry], keys: &[Key]) -> Vec<Event> {
    let keys: HashSet<&[u8]> = keys.iter().map(|key| key.0.as_slice()).collect();
    entries.iter().flat_map(|entry| entry.events(|name| keys.contains(name))).collect()
}

/// What a command that a client sent, in database `db` if that is known, could have done to make keys go.
pub fn happenings(words: &[impl AsRef<[u8]>], db: Option<u32>, wanted: impl Fn(&[u8]) -> bool) -> Vec<Happening> {
    let word = |index: usize| String::from_utf8_lossy(words.get(index).map_or(&[], AsRef::as_ref)).to_lowercase();
    let verb = word(0);
    let command = |name: String| vec![Happening::Command { name }];
    let named = match (verb.as_str(), word(1).as_str()) {
        ("flushall", _) => return vec![Happening::Flush { all: true, db: None }],
        ("flushdb", _) => return vec![Happening::Flush { all: false, db }],
        ("swapdb", first) => return vec![Happening::Swap { dbs: first.parse().ok().zip(word(2).parse().ok()) }],
        ("replicaof" | "slaveof", "no") => return command("replicaof no one".into()),
        ("replicaof" | "slaveof", _) => return command("replicaof".into()),
        ("config", "set") => {
            let names = (2..words.len()).step_by(2).map(word).filter(|name| SETTINGS.contains(&name.as_str()));
            return names.flat_map(|name| command(format!("config set {name}"))).collect();
        }
        pair @ (("config", "resetstat")
        | ("module", "load")
        | ("debug", "reload")
        | ("cluster", "failover" | "reset")) => {
            return command(format!("{} {}", pair.0, pair.1));
        }
        ("del" | "unlink", _) => &words[1..],
        ("getdel" | "rename" | "renamenx" | "move" | "delex" | "delifeq", _) => words.get(1..2).unwrap_or_default(),
        _ => &[],
    };
    let targeted =
        |name: &[u8]| Happening::Key { key: name.into(), db, change: Change::Targeted { command: verb.clone() } };
    named.iter().map(AsRef::as_ref).filter(|name| wanted(name)).map(targeted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> String {
        format!("{:?}", happenings(&line.split(' ').collect::<Vec<_>>(), None, |name| name == b"k"))
    }

    #[test]
    fn only_removals_that_name_a_wanted_key_are_kept() {
        assert!(of("DeL other k").contains("Targeted"));
        assert_eq!([of("SET other k"), of("DEL other"), of("RENAME other k"), of("DEL")], ["[]"; 4]);
    }

    #[test]
    fn a_setting_is_kept_by_name_and_a_secret_not_at_all() {
        assert_eq!(
            of("CONFIG SET tls-key-file-pass hunter2 maxmemory 1mb"),
            r#"[Command { name: "config set maxmemory" }]"#
        );
    }
}
