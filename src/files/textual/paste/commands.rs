//! What a command shows of the keys asked about: by itself, as MONITOR and SLOWLOG give it, or with its reply.

use super::items::Item;
use crate::evidence::{Change, Finding, Happening, Held, Key, Moment, Removal, Span, Ttl};
use crate::files::FIRST_SERVER;
use crate::files::textual::words::lower;
use crate::files::wanted::Wanted;
use crate::live::slowlog;

/// Commands after which the key exists, whether or not it did before.
const CREATING: &[(&str, &[&str])] = &[
    ("string", &["append", "decr", "decrby", "incr", "incrby", "incrbyfloat", "pfadd", "setbit"]),
    ("hash", &["hincrby", "hincrbyfloat", "hmset", "hset", "hsetnx"]),
    ("list", &["lpush", "rpush"]),
    ("set", &["sadd"]),
    ("zset", &["zadd", "zincrby"]),
    ("stream", &["xadd"]),
];
const TYPES: &[&str] = &["string", "list", "set", "zset", "hash", "stream", "vectorset", "array", "ReJSON-RL"];

/// Its words include values, so it has no `Debug`.
pub struct Command<'a> {
    pub words: &'a [Vec<u8>],
    pub db: Option<u32>,
    pub when: Span,
    pub wanted: &'a Wanted<'a>,
}

/// The first line of a reply, without the value that it may have held.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Ok,
    Queued,
    Nil,
    Integer(i64),
    Value,
    List { empty: bool },
    Type(Option<&'static str>),
    Moved(String),
    WrongType,
    Error,
}

impl Reply {
    /// `None` for a line that need not be a reply at all.
    pub fn of(item: &Item, depth: u8) -> Option<Self> {
        let text = item.as_str().unwrap_or_default();
        let error = text.strip_prefix("(error) ");
        Some(match error.unwrap_or(text).split(' ').collect::<Vec<_>>()[..] {
            _ if item.depth > depth => Self::List { empty: false },
            _ if item.quoted => Self::Value,
            ["OK", ..] => Self::Ok,
            ["QUEUED"] => Self::Queued,
            ["(nil)", ..] => Self::Nil,
            ["(empty", ..] => Self::List { empty: true },
            ["none"] => Self::Type(None),
            ["MOVED" | "ASK", _, address] => Self::Moved(address.into()),
            ["WRONGTYPE", ..] => Self::WrongType,
            _ if error.is_some() => Self::Error,
            [word] if TYPES.contains(&word) => Self::Type(TYPES.iter().copied().find(|name| *name == word)),
            [number] | [number, "" | "#" | "//" | "<-" | "<--", ..] => Self::Integer(number.parse().ok()?),
            _ => return None,
        })
    }
}

impl Command<'_> {
    pub fn verb(&self) -> String {
        self.word(0)
    }

    fn word(&self, index: usize) -> String {
        self.words.get(index).filter(|word| word.len() < 32).map(|word| lower(word)).unwrap_or_default()
    }

    /// The word at this index, if it is a key that was asked about.
    pub fn key(&self, index: usize) -> Option<Key> {
        self.wanted.find(self.words.get(index)?).map(|number| self.wanted.key(number))
    }

    fn about(&self, index: usize, change: Change) -> Option<Happening> {
        Some(Happening::Key { key: self.key(index)?, db: self.db, change })
    }

    fn has_option(&self, from: usize, names: &[&str]) -> bool {
        (from..self.words.len().min(from + 6)).any(|index| names.contains(&self.word(index).as_str()))
    }

    /// The deadline that a unit's name and the number at this index give. `None` if it has already passed.
    fn deadline(&self, unit: &str, index: usize) -> Option<Ttl> {
        let Ok(number) = self.word(index).parse::<i64>() else { return Some(Ttl::Unknown) };
        let ms = if unit.starts_with('p') { number } else { number.saturating_mul(1000) };
        match (unit.ends_with("at"), self.when.ms() < 1000) {
            (true, _) => (Moment(ms) > self.when.from.max(FIRST_SERVER)).then_some(Ttl::Until(Moment(ms))),
            (false, _) if ms <= 0 => None,
            (false, true) => Some(Ttl::Until(self.when.from.plus_ms(ms))),
            (false, false) => Some(Ttl::Some),
        }
    }

    /// What holds whatever the reply was, short of an error.
    pub fn sent(&self) -> Vec<Happening> {
        let mut happenings = slowlog::happenings(self.words, self.db, |name| self.wanted.find(name).is_some());
        let verb = self.verb();
        match verb.as_str() {
            "mset" => {
                let written = || self.written(Some("string"), Some(Ttl::None));
                happenings.extend((1..self.words.len()).step_by(2).filter_map(|index| self.about(index, written())));
            }
            "rename" => happenings.extend(self.about(2, self.written(None, Some(Ttl::Unknown)))),
            _ if self.key(1).is_none() => {}
            _ if self.ttl_change().is_some_and(|ttl| ttl.is_none()) => {
                happenings.extend(self.about(1, Change::Targeted { command: verb }));
            }
            _ => happenings.extend(self.write(false).and_then(|change| self.about(1, change))),
        }
        happenings
    }

    fn written(&self, type_name: Option<&str>, ttl: Option<Ttl>) -> Change {
        Change::Written { command: self.verb(), type_name: type_name.map(Into::into), ttl }
    }

    fn write(&self, took_effect: bool) -> Option<Change> {
        let string = |ttl| Some(self.written(Some("string"), ttl));
        match self.verb().as_str() {
            _ if self.words.len() < 3 && !matches!(self.verb().as_str(), "incr" | "decr") => None,
            "set" if !took_effect && self.has_option(3, &["xx", "ifeq", "ifne", "ifdeq", "ifdne"]) => None,
            "set" if !took_effect && self.has_option(3, &["nx"]) => Some(self.written(None, Some(Ttl::Unknown))),
            "setnx" if !took_effect => Some(self.written(None, Some(Ttl::Unknown))),
            "set" if self.has_option(3, &["keepttl"]) => string(None),
            "set" => match (3..self.words.len())
                .find(|&at| matches!(self.word(at).as_str(), "ex" | "px" | "exat" | "pxat"))
            {
                Some(at) => match self.deadline(&self.word(at), at + 1) {
                    Some(ttl) => string(Some(ttl)),
                    None => self.word(at).ends_with("at").then(|| Change::Targeted { command: self.verb() }),
                },
                None => string(Some(Ttl::None)),
            },
            "getset" | "setnx" => string(Some(Ttl::None)),
            verb @ ("setex" | "psetex") => string(Some(self.deadline(verb, 2)?)),
            "zadd" | "xadd" if matches!(self.word(2).as_str(), "xx" | "nomkstream") => None,
            verb => {
                CREATING.iter().find(|(_, verbs)| verbs.contains(&verb)).map(|(name, _)| self.written(Some(name), None))
            }
        }
    }

    /// For a command that changes the TTL of a key if it exists: the new TTL, or `None` for one that removes the key.
    pub fn ttl_change(&self) -> Option<Option<Ttl>> {
        match self.verb().as_str() {
            "persist" => Some(Some(Ttl::None)),
            verb @ ("expire" | "pexpire" | "expireat" | "pexpireat") => Some(self.deadline(verb, 2)),
            _ => None,
        }
    }

    pub fn answered(&self, reply: &Reply) -> Vec<Happening> {
        let verb = self.verb();
        let first = |change| self.about(1, change).into_iter().collect();
        let removed = || Change::Removed(Removal::Command(Some(verb.clone())));
        match (verb.as_str(), reply) {
            (_, Reply::Error | Reply::WrongType | Reply::Moved(_) | Reply::Queued) => Vec::new(),
            ("del" | "unlink", &Reply::Integer(count)) if count == self.words.len() as i64 - 1 => {
                (1..self.words.len()).filter_map(|index| self.about(index, removed())).collect()
            }
            ("getdel", Reply::Value) => first(removed()),
            ("rename", Reply::Ok) | ("renamenx", Reply::Integer(1)) if self.words.get(1) != self.words.get(2) => {
                let gone = Change::Removed(Removal::Renamed(self.words.get(2).map(|name| name.as_slice().into())));
                self.about(1, gone).into_iter().chain(self.about(2, self.written(None, Some(Ttl::Unknown)))).collect()
            }
            ("move", Reply::Integer(1)) => first(Change::Removed(Removal::Moved(self.word(2).parse().ok()))),
            ("set", Reply::Ok) | ("setnx", Reply::Integer(1)) => self.write(true).map(first).unwrap_or_default(),
            (_, Reply::Integer(1)) if let Some(ttl) = self.ttl_change() => {
                first(ttl.map_or(Change::Removed(Removal::PastDeadline), Change::TtlSet))
            }
            ("del" | "unlink" | "move" | "renamenx" | "setnx", Reply::Integer(0)) | ("getdel", _) => Vec::new(),
            ("set", _) if self.has_option(3, &["nx"]) => Vec::new(),
            _ if self.ttl_change().is_some() => Vec::new(),
            _ => self.sent(),
        }
    }

    /// What the reply shows of the first key.
    pub fn finding(&self, reply: &Reply) -> Option<Finding> {
        let held = |type_name: Option<&str>, ttl| {
            Some(Finding::Present(Held { type_name: type_name.map(Into::into), ttl, ..Held::default() }))
        };
        let (verb, alone) = (self.verb(), self.words.len() == 2);
        let collection = match verb.as_str() {
            "hlen" | "hgetall" | "hkeys" | "hvals" => Some("hash"),
            "llen" => Some("list"),
            "scard" | "smembers" => Some("set"),
            "zcard" => Some("zset"),
            _ => None,
        };
        match (verb.as_str(), reply) {
            (_, Reply::Moved(address)) => Some(Finding::Redirected(address.clone())),
            (_, Reply::WrongType) if alone => held(None, Ttl::Unknown),
            ("ttl" | "pttl" | "expiretime" | "pexpiretime", &Reply::Integer(number)) => match number {
                ..-1 => Some(Finding::Absent),
                -1 => held(None, Ttl::None),
                _ if verb == "expiretime" => held(None, Ttl::Until(Moment::from_seconds(number))),
                _ if verb == "pexpiretime" => held(None, Ttl::Until(Moment(number))),
                _ => held(None, Ttl::Some),
            },
            ("exists" | "del" | "unlink", Reply::Integer(0)) | ("get" | "getdel" | "dump", Reply::Nil) => {
                Some(Finding::Absent)
            }
            ("exists", &Reply::Integer(count)) if count == self.words.len() as i64 - 1 => held(None, Ttl::Unknown),
            ("get", Reply::Value) => held(Some("string"), Ttl::Unknown),
            ("type", Reply::Type(None)) => Some(Finding::Absent),
            ("type", &Reply::Type(name)) => held(name, Ttl::Unknown),
            (_, Reply::List { empty: true }) if collection.is_some() => Some(Finding::Absent),
            (_, Reply::List { empty: false }) if collection.is_some() => held(collection, Ttl::Unknown),
            ("hlen" | "llen" | "scard" | "zcard", &Reply::Integer(count)) => {
                if count == 0 {
                    Some(Finding::Absent)
                } else {
                    held(collection, Ttl::Unknown)
                }
            }
            _ => None,
        }
    }
}
