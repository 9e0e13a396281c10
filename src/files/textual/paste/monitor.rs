//! One line of MONITOR's output.

use crate::evidence::{Actor, Span};
use crate::files::textual::stamp::Stamp;
use crate::files::textual::words;

/// Its words include values, so it has no `Debug`.
pub struct Monitored {
    pub when: Span,
    pub db: Option<u32>,
    pub by: Option<Actor>,
    pub words: Vec<Vec<u8>>,
}

/// `1700000000.1 [0 10.0.0.7:5123] "DEL" "k"`, with or without the time and the client, and with any comment after it.
pub fn parse(text: &str) -> Option<Monitored> {
    let start = memchr::memchr(b'"', text.as_bytes())?;
    let (mut head, mut rest) = (text[..start].trim_start_matches('+').trim(), &text[start..]);
    let mut when = Span::UNBOUNDED;
    if let Some(Stamp::Exact(span)) = Stamp::unix(head.split(' ').next()?) {
        (when, head) = (span, head.split_once(' ').map_or("", |(_, client)| client.trim_start()));
    }
    let (db, client) = match head.strip_prefix('[').and_then(|head| head.strip_suffix(']')) {
        Some(inside) => inside.split_once(' ').and_then(|(db, client)| Some((Some(db.parse().ok()?), client)))?,
        None if head.is_empty() => (None, ""),
        None => (Some(head.strip_prefix("(db ")?.strip_suffix(')')?.parse().ok()?), ""),
    };
    let mut words = Vec::new();
    while let Some((word, after)) = rest.starts_with('"').then(|| words::quoted(rest)).flatten() {
        words.push(word);
        rest = after.trim_start();
    }
    // With nothing before them, quoted words are a command only if they are not some other list.
    let is_command =
        |verb: &Vec<u8>| !verb.is_empty() && verb.iter().all(|it| it.is_ascii_alphabetic() || b"._".contains(it));
    let alone = words.len() == 1 && !words[0].to_ascii_lowercase().starts_with(b"flush");
    if !is_command(words.first()?) || (start == 0 && (alone || rest.starts_with([',', ':', '=']))) {
        return None;
    }
    let by = match client {
        "" => None,
        "lua" => Some(Actor { name: Some("a script".into()), ..Actor::default() }),
        address => Some(Actor { address: Some(address.into()), ..Actor::default() }),
    };
    Some(Monitored { when, db, by, words })
}
