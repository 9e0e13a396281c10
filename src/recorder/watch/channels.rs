//! Which channels to subscribe to, and how to read an event from a message on them.

use super::Options;
use crate::recorder::flags::Flags;
use crate::recorder::meaning;

const KEYSPACE: &[u8] = b"__keyspace@*__:";
const KEYEVENT: &[u8] = b"__keyevent@*__:";
/// The server tries each pattern on each event, so few broad ones cost it less than a name each.
/// `*ed` is `expired`, `hexpired`, `evicted` and `type_changed`; `restore` is the far end of a migration.
const REMOVALS: [&str; 4] = ["del", "*ed", "*_from", "restore"];

/// A family of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A channel for each key, so the server can filter by key.
    Keyspace,
    /// A channel for each event, so the server can filter by event.
    Keyevent,
}

impl Family {
    pub fn flag(self) -> char {
        if self == Self::Keyspace { 'K' } else { 'E' }
    }

    /// The one on which the server filters out the most.
    pub fn preferred(options: &Options) -> Self {
        if options.pattern.is_some() { Self::Keyspace } else { Self::Keyevent }
    }

    /// The preferred one, unless only the other is published.
    pub fn best(options: &Options, flags: &Flags) -> Self {
        let candidates = [Self::preferred(options), Self::Keyevent, Self::Keyspace];
        candidates.into_iter().find(|family| flags.has(family.flag())).unwrap_or(candidates[0])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// `None` for both, while it is unknown which the server publishes.
    pub family: Option<Family>,
    pub writes: bool,
}

impl Scope {
    pub fn patterns(self, options: &Options) -> Vec<Vec<u8>> {
        let mut patterns = Vec::new();
        if self.family != Some(Family::Keyevent) {
            patterns.push([KEYSPACE, options.pattern.as_ref().map_or(b"*", |pattern| &pattern.0)].concat());
        }
        if self.family != Some(Family::Keyspace) {
            let events = if self.writes { &["*"][..] } else { &REMOVALS };
            patterns.extend(events.iter().map(|event| [KEYEVENT, event.as_bytes()].concat()));
        }
        patterns
    }

    pub fn keeps(self, event: &str) -> bool {
        if self.writes { !meaning::is_aside(event) } else { meaning::tells_of_removal(event) || event == "restore" }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Published<'a> {
    pub family: Family,
    pub db: u32,
    pub event: &'a [u8],
    pub key: &'a [u8],
}

#[inline]
pub fn read<'a>(channel: &'a [u8], payload: &'a [u8]) -> Option<Published<'a>> {
    let (family, mut rest) = match channel.split_first_chunk()? {
        (b"__keyevent@", rest) => (Family::Keyevent, rest),
        (b"__keyspace@", rest) => (Family::Keyspace, rest),
        _ => return None,
    };
    let mut db = 0_u32;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (db, rest) = (db.checked_mul(10)?.checked_add(u32::from(digit - b'0'))?, after);
    }
    let name = rest.strip_prefix(b"__:")?;
    let (event, key) = if family == Family::Keyevent { (name, payload) } else { (payload, name) };
    Some(Published { family, db, event, key })
}

/// Clients can publish anything on these channels, values included; only what looks like an event's name is kept.
pub fn event_name(event: &[u8]) -> Option<&str> {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(byte);
    str::from_utf8(event).ok().filter(|_| (1..=40).contains(&event.len()) && event.iter().all(plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_families_give_the_same_event_whatever_the_key_holds() {
        let key = b"a__:\xff@1__:b";
        let expected = |family| Some(Published { family, db: 12, event: b"del", key });
        assert_eq!(read(b"__keyevent@12__:del", key), expected(Family::Keyevent));
        assert_eq!(read(&[b"__keyspace@12__:", &key[..]].concat(), b"del"), expected(Family::Keyspace));
        assert_eq!(read(b"__keyevent@x__:del", key), None);
    }
}
