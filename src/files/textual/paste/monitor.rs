//! One line of MONITOR's output. A saved one has millions, so it borrows what it can.

use std::borrow::Cow;

use crate::evidence::{Actor, Span};
use crate::files::textual::stamp::Stamp;
use crate::files::textual::words;
use crate::files::wanted::Wanted;

/// The commands that can make a key go without naming it.
const GENERAL: &[&str] =
    &["flushall", "flushdb", "swapdb", "replicaof", "slaveof", "config", "module", "debug", "cluster"];

/// Its words include values, so it has no `Debug`.
pub struct Monitored<'a> {
    pub when: Span,
    pub db: Option<u32>,
    client: &'a str,
    /// Never empty.
    pub words: Vec<Cow<'a, [u8]>>,
}

impl Monitored<'_> {
    pub fn bears_on(&self, wanted: &Wanted<'_>) -> bool {
        GENERAL.iter().any(|verb| self.words[0].eq_ignore_ascii_case(verb.as_bytes()))
            || self.words[1..].iter().any(|word| wanted.find(word).is_some())
    }

    pub fn by(&self) -> Option<Actor> {
        match self.client {
            "" => None,
            "lua" => Some(Actor { name: Some("a script".into()), ..Actor::default() }),
            address => Some(Actor { address: Some(address.into()), ..Actor::default() }),
        }
    }
}

/// `1700000000.1 [0 10.0.0.7:5123] "DEL" "k"`, with or without the time and the client, and with any comment after it.
pub fn parse(text: &str) -> Option<Monitored<'_>> {
    let start = memchr::memchr(b'"', text.as_bytes())?;
    let (head, mut rest) = (text[..start].trim_start_matches('+').trim_ascii(), &text[start..]);
    let (first, after_first) = words::first(head);
    let (when, head) = match Stamp::unix(first) {
        Some(stamp) => (stamp.rough(), after_first),
        None => (Span::UNBOUNDED, head),
    };
    let (db, client) = match head.strip_prefix('[').and_then(|head| head.strip_suffix(']')).map(words::first) {
        Some((_, "")) => return None,
        Some((db, client)) => (Some(db.parse().ok()?), client),
        None if head.is_empty() => (None, ""),
        None => (Some(head.strip_prefix("(db ")?.strip_suffix(')')?.parse().ok()?), ""),
    };
    let mut words = Vec::with_capacity(16);
    while let Some((word, after)) = rest.starts_with('"').then(|| words::quoted(rest)).flatten() {
        words.push(word);
        rest = after.trim_ascii_start();
    }
    let verb = words.first()?;
    let is_command = !verb.is_empty() && verb.iter().all(|byte| byte.is_ascii_alphabetic() || b"._".contains(byte));
    // With nothing before them, quoted words are a command only if they are not some other list.
    let is_a_reply = || words.len() == 1 && !verb.to_ascii_lowercase().starts_with(b"flush");
    let is_other_list = start == 0 && (is_a_reply() || rest.starts_with([',', ':', '=']));
    (is_command && !is_other_list).then_some(Monitored { when, db, client, words })
}
