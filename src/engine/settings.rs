//! A node's settings, under the names and in the forms that CONFIG uses.

use std::collections::BTreeMap;

use crate::facts::behaviour::Behaviour;
use crate::phrase;

/// How a policy orders the keys that it may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rank {
    #[default]
    Never,
    Recency,
    Modification,
    Frequency,
    Deadline,
    Random,
}

const POLICIES: &[(&str, Rank)] = &[
    ("volatile-lru", Rank::Recency),
    ("volatile-lfu", Rank::Frequency),
    ("volatile-random", Rank::Random),
    ("volatile-ttl", Rank::Deadline),
    ("volatile-lrm", Rank::Modification),
    ("allkeys-lru", Rank::Recency),
    ("allkeys-lfu", Rank::Frequency),
    ("allkeys-random", Rank::Random),
    ("allkeys-lrm", Rank::Modification),
    ("noeviction", Rank::Never),
];

/// The event classes that the flag `A` stands for.
const ALL_CLASSES: &str = "g$lshzxetd";
const MOST: i64 = i32::MAX as i64;

#[derive(Clone, Copy)]
enum Form {
    Bytes,
    Number(i64, i64),
    Switch,
    /// A switch whose default depends on the version.
    LazyFree,
    Policy,
    SavePoints,
    EventFlags,
    /// Kept and shown, with no effect on the model.
    Text,
}

const TABLE: &[(&str, &str, Form)] = &[
    ("maxmemory", "0", Form::Bytes),
    ("maxmemory-policy", "noeviction", Form::Policy),
    ("maxmemory-samples", "5", Form::Number(1, 64)),
    ("maxmemory-clients", "0", Form::Text),
    ("maxmemory-eviction-tenacity", "10", Form::Number(0, 100)),
    ("lfu-log-factor", "10", Form::Number(0, MOST)),
    ("lfu-decay-time", "1", Form::Number(0, MOST)),
    ("hz", "10", Form::Number(0, MOST)),
    ("active-expire-effort", "1", Form::Number(1, 10)),
    ("lazyfree-lazy-eviction", "no", Form::LazyFree),
    ("lazyfree-lazy-expire", "no", Form::LazyFree),
    ("lazyfree-lazy-server-del", "no", Form::LazyFree),
    ("lazyfree-lazy-user-del", "no", Form::LazyFree),
    ("lazyfree-lazy-user-flush", "no", Form::LazyFree),
    ("save", "", Form::SavePoints),
    ("appendonly", "no", Form::Switch),
    ("appendfsync", "everysec", Form::Text),
    ("appendfilename", "appendonly.aof", Form::Text),
    ("appenddirname", "appendonlydir", Form::Text),
    ("aof-timestamp-enabled", "no", Form::Switch),
    ("dir", "/data", Form::Text),
    ("dbfilename", "dump.rdb", Form::Text),
    ("databases", "16", Form::Number(1, 100_000)),
    ("replica-read-only", "yes", Form::Switch),
    ("replica-ignore-maxmemory", "yes", Form::Switch),
    ("min-replicas-to-write", "0", Form::Number(0, MOST)),
    ("min-replicas-max-lag", "10", Form::Number(0, MOST)),
    ("repl-backlog-size", "1048576", Form::Bytes),
    ("repl-backlog-ttl", "3600", Form::Number(0, MOST)),
    ("notify-keyspace-events", "", Form::EventFlags),
    ("client-output-buffer-limit", "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60", Form::Text),
    ("slowlog-log-slower-than", "10000", Form::Number(-1, i64::MAX)),
    ("slowlog-max-len", "128", Form::Number(0, i64::MAX)),
    ("latency-monitor-threshold", "0", Form::Number(0, i64::MAX)),
    ("protected-mode", "yes", Form::Switch),
    ("bind", "127.0.0.1", Form::Text),
];

/// The fields repeat, already parsed, the settings that are read for each command or key.
#[derive(Clone, Default)]
pub struct Settings {
    changed: BTreeMap<&'static str, String>,
    lazy_by_default: bool,
    pub maxmemory: u64,
    pub rank: Rank,
    pub volatile_only: bool,
    pub samples: u64,
    pub lfu_log_factor: u64,
    pub lfu_decay_minutes: u64,
    pub hz: i64,
    /// `active-expire-effort`, counted from 0.
    pub extra_effort: u64,
    pub min_replicas: usize,
    pub backlog_bytes: u64,
    pub slow_us: i64,
    /// Seconds and changes.
    pub save_points: Vec<(i64, u64)>,
}

impl Settings {
    pub fn new(behaviour: &Behaviour) -> Self {
        let mut settings = Self { lazy_by_default: behaviour.frees_lazily_by_default, ..Self::default() };
        settings.parse();
        settings
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|(name, ..)| *name)
    }

    pub fn text(&self, name: &str) -> &str {
        self.changed.get(name).map(String::as_str).unwrap_or_else(|| match TABLE.iter().find(|row| row.0 == name) {
            Some((_, _, Form::LazyFree)) if self.lazy_by_default => "yes",
            row => row.map_or("", |(_, default, _)| default),
        })
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "yes"
    }

    pub fn number(&self, name: &str) -> i64 {
        self.text(name).parse().unwrap_or(0)
    }

    /// Whether subscribers hear of an event of this class on the channels of this kind, `K` or `E`.
    pub fn publishes(&self, kind: char, class: char) -> bool {
        let flags = self.text("notify-keyspace-events");
        flags.contains(kind) && (flags.contains(class) || (flags.contains('A') && ALL_CLASSES.contains(class)))
    }

    /// The error is a sentence that says what is wrong.
    pub fn set(&mut self, name: &str, value: &str, behaviour: &Behaviour) -> Result<(), String> {
        let row = TABLE.iter().find(|row| row.0.eq_ignore_ascii_case(name));
        let (name, _, form) = row.ok_or_else(|| {
            format!("the engine has no setting {name:?}; the nearest is {}", phrase::nearest(name, Self::names()))
        })?;
        let normal = form.normalise(value, behaviour).map_err(|must| format!("{name} cannot be {value:?}: {must}"))?;
        self.changed.insert(name, normal);
        self.parse();
        Ok(())
    }

    fn parse(&mut self) {
        let policy = self.text("maxmemory-policy");
        let rank = POLICIES.iter().find(|(name, _)| *name == policy).map_or(Rank::Never, |(_, rank)| *rank);
        (self.rank, self.volatile_only) = (rank, policy.starts_with("volatile"));
        self.maxmemory = self.number("maxmemory") as u64;
        self.samples = self.number("maxmemory-samples") as u64;
        self.lfu_log_factor = self.number("lfu-log-factor") as u64;
        self.lfu_decay_minutes = self.number("lfu-decay-time") as u64;
        self.hz = self.number("hz").clamp(1, 500);
        self.extra_effort = self.number("active-expire-effort") as u64 - 1;
        self.min_replicas = self.number("min-replicas-to-write") as usize;
        self.backlog_bytes = self.number("repl-backlog-size") as u64;
        self.slow_us = self.number("slowlog-log-slower-than");
        self.save_points = save_points(self.text("save")).unwrap_or_default();
    }
}

impl Form {
    fn normalise(self, value: &str, behaviour: &Behaviour) -> Result<String, String> {
        let lower = value.to_lowercase();
        match self {
            Self::Text => Ok(value.to_owned()),
            Self::Bytes => bytes(&lower).map(|bytes| bytes.to_string()).ok_or("it must be a size such as 100mb".into()),
            Self::Number(least, most) => match value.parse::<i64>() {
                Ok(number) if (least..=most).contains(&number) => Ok(number.to_string()),
                _ => Err(format!("it must be a whole number from {least} to {most}")),
            },
            Self::Switch | Self::LazyFree if lower == "yes" || lower == "no" => Ok(lower),
            Self::Switch | Self::LazyFree => Err("it must be yes or no".into()),
            Self::SavePoints => {
                save_points(value).map(|_| lower).ok_or("it must be pairs of seconds and changes".into())
            }
            Self::EventFlags => event_flags(value, behaviour),
            Self::Policy => {
                let known =
                    POLICIES.iter().filter(|row| row.1 != Rank::Modification || behaviour.evicts_by_modification);
                let names: Vec<_> = known.map(|(name, _)| *name).collect();
                if names.contains(&&*lower) {
                    Ok(lower)
                } else {
                    Err(format!("it must be one of {}", names.join(", ")))
                }
            }
        }
    }
}

fn bytes(text: &str) -> Option<i64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let units = [("", 1), ("b", 1), ("k", 1000), ("m", 1_000_000), ("g", 1_000_000_000)];
    let mut units = units.into_iter().chain([("kb", 1 << 10), ("mb", 1 << 20), ("gb", 1 << 30)]);
    digits.parse::<i64>().ok()?.checked_mul(units.find(|(name, _)| *name == unit)?.1)
}

fn save_points(text: &str) -> Option<Vec<(i64, u64)>> {
    let numbers: Vec<u32> = text.split_whitespace().map(|number| number.parse().ok()).collect::<Option<_>>()?;
    numbers.chunks(2).map(|pair| Some((pair[0].into(), (*pair.get(1)?).into()))).collect()
}

fn event_flags(flags: &str, behaviour: &Behaviour) -> Result<String, String> {
    let new = if behaviour.publishes_new { "n" } else { "" };
    let newest = if behaviour.publishes_overwrites { "ocaSTIV" } else { "" };
    let known = format!("A{ALL_CLASSES}{new}{newest}KEm");
    if !flags.chars().all(|flag| known.contains(flag)) {
        return Err(format!("it must be made of the letters {known}"));
    }
    let implied = |flag| flags.contains('A') && ALL_CLASSES.contains(flag);
    Ok(known.chars().filter(|&flag| flags.contains(flag) && !implied(flag)).collect())
}
