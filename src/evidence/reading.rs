//! A node's counters and settings at one moment, under the names that INFO and CONFIG use.

use std::collections::BTreeMap;
use std::fmt;

use compact_str::ToCompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fields, Moment, Span};

/// The only settings that evidence may hold. None is a secret.
pub const SETTINGS: &[&str] = &[
    "maxmemory",
    "maxmemory-policy",
    "maxmemory-samples",
    "maxmemory-clients",
    "maxmemory-eviction-tenacity",
    "lfu-log-factor",
    "lfu-decay-time",
    "hz",
    "active-expire-effort",
    "lazyfree-lazy-eviction",
    "lazyfree-lazy-expire",
    "lazyfree-lazy-server-del",
    "lazyfree-lazy-user-del",
    "lazyfree-lazy-user-flush",
    "save",
    "appendonly",
    "appendfsync",
    "appendfilename",
    "appenddirname",
    "aof-timestamp-enabled",
    "dir",
    "dbfilename",
    "databases",
    "replica-read-only",
    "replica-ignore-maxmemory",
    "min-replicas-to-write",
    "min-replicas-max-lag",
    "repl-backlog-size",
    "repl-backlog-ttl",
    "notify-keyspace-events",
    "client-output-buffer-limit",
    "slowlog-log-slower-than",
    "latency-monitor-threshold",
    "protected-mode",
    "bind",
];

/// Whatever is missing from a reading is unknown, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reading {
    /// On the server's clock where it told us, else on the observer's.
    pub at: Moment,
    /// How far the server's clock was ahead of the observer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_ahead_ms: Option<i64>,
    /// INFO's fields, except those that have a place below.
    #[schemars(with = "BTreeMap<String, String>")]
    pub fields: Fields,
    /// Calls by command (`del`, `config|set`). Present only when whole, so a command that is missing had none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<BTreeMap<String, u64>>,
    /// Error replies by code (`OOM`). Present only when whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<BTreeMap<String, u64>>,
    /// The databases that hold keys. Present only when whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keyspace: Option<BTreeMap<u32, DbSize>>,
    /// Only names from [`SETTINGS`]; fill it with [`Self::set`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Memory that the observer's own connection took on the server, which can evict keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DbSize {
    pub keys: u64,
    pub with_ttl: u64,
    pub average_ttl_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Primary,
    Replica,
    Sentinel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flavour {
    Redis,
    Valkey,
    Dragonfly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub flavour: Flavour,
    pub number: (u16, u16, u16),
}

impl Reading {
    pub fn at(at: Moment) -> Self {
        Self { at, ..Self::default() }
    }

    /// Adds the sections of an INFO reply. A heading says that its section is whole.
    pub fn absorb_info(&mut self, info: &str) {
        for line in info.lines() {
            match line {
                "# Commandstats" => _ = self.calls.get_or_insert_default(),
                "# Errorstats" => _ = self.errors.get_or_insert_default(),
                "# Keyspace" => _ = self.keyspace.get_or_insert_default(),
                _ => line.split_once(':').into_iter().for_each(|(name, value)| self.absorb_field(name, value)),
            }
        }
    }

    pub fn absorb_field(&mut self, name: &str, value: &str) {
        let part = |wanted| Self::part(value, wanted).and_then(|number| number.parse::<u64>().ok());
        let db = name.strip_prefix("db").and_then(|index| if index.is_empty() { Some(0) } else { index.parse().ok() });
        if let Some(command) = name.strip_prefix("cmdstat_") {
            self.calls.get_or_insert_default().extend(part("calls").map(|calls| (command.to_lowercase(), calls)));
        } else if let Some(code) = name.strip_prefix("errorstat_") {
            self.errors.get_or_insert_default().extend(part("count").map(|count| (code.to_owned(), count)));
        } else if let Some((db, size)) = db.zip(DbSize::parse(value)) {
            self.keyspace.get_or_insert_default().insert(db, size);
        } else if !name.ends_with("_human") {
            self.set_field(name, value);
        }
    }

    pub fn set_field(&mut self, name: &str, value: impl fmt::Display) {
        self.fields.insert(name, value.to_compact_string());
    }

    /// One part of a value such as `ip=10.0.0.6,port=6379`.
    pub fn part<'v>(value: &'v str, name: &str) -> Option<&'v str> {
        value.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// Keeps a setting if it is one of [`SETTINGS`].
    pub fn set(&mut self, name: &str, value: &str) {
        if SETTINGS.contains(&name) {
            self.settings.insert(name.to_owned(), value.to_owned());
        }
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)
    }

    pub fn number(&self, field: &str) -> Option<u64> {
        self.text(field)?.parse().ok()
    }

    /// A setting from CONFIG, or else its twin in INFO, which services that block CONFIG still show.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str).or_else(|| match name {
            "maxmemory" => self.text("maxmemory"),
            "maxmemory-policy" => self.text("maxmemory_policy"),
            "hz" => self.text("configured_hz"),
            "appendonly" => self.number("aof_enabled").map(|on| if on == 0 { "no" } else { "yes" }),
            _ => None,
        })
    }

    /// The memory limit, if it is known and there is one.
    pub fn memory_limit(&self) -> Option<u64> {
        self.setting("maxmemory")?.parse().ok().filter(|&limit| limit > 0)
    }

    /// The memory that eviction compares with the limit.
    pub fn counted_memory(&self) -> Option<u64> {
        Some(self.number("used_memory")?.saturating_sub(self.number("mem_not_counted_for_evict").unwrap_or(0)))
    }

    /// Bytes left before eviction begins; `None` without a limit.
    pub fn headroom(&self) -> Option<u64> {
        Some(self.memory_limit()?.saturating_sub(self.counted_memory()?))
    }

    pub fn calls_of(&self, command: &str) -> Option<u64> {
        match &self.calls {
            Some(calls) => Some(calls.get(command).copied().unwrap_or(0)),
            // A paste or an export may hold one line of the section.
            None => Self::part(self.text(&format!("cmdstat_{command}"))?, "calls")?.parse().ok(),
        }
    }

    pub fn db(&self, db: u32) -> Option<DbSize> {
        match &self.keyspace {
            Some(keyspace) => Some(keyspace.get(&db).copied().unwrap_or_default()),
            None => DbSize::parse(self.text(&format!("db{db}"))?),
        }
    }

    /// Keys in all databases.
    pub fn keys(&self) -> Option<u64> {
        Some(self.keyspace.as_ref()?.values().fold(0, |sum, db| db.keys.saturating_add(sum)))
    }

    pub fn run_id(&self) -> Option<&str> {
        self.text("run_id")
    }

    /// `master_replid` or `master_replid2`, unless it is the all-zero placeholder.
    pub fn replication_id(&self, field: &str) -> Option<&str> {
        self.text(field).filter(|id| id.bytes().any(|digit| digit != b'0'))
    }

    /// Whether the data continues the history with this replication id.
    pub fn descends_from(&self, replication_id: &str) -> bool {
        ["master_replid", "master_replid2"].iter().any(|field| self.replication_id(field) == Some(replication_id))
    }

    /// The second in which this run began: uptime is a difference of whole seconds.
    pub fn started(&self) -> Option<Span> {
        let uptime = i64::try_from(self.number("uptime_in_seconds")?).ok()?;
        let second = Span::second(self.at.0.div_euclid(1000).saturating_sub(uptime));
        let slack_ms = if self.text("server_time_usec").is_some() { 0 } else { 1000 };
        Some(Span::new(second.from.plus_ms(-slack_ms), second.to.plus_ms(slack_ms).min(self.at)))
    }

    fn mode(&self) -> Option<&str> {
        self.text("redis_mode").or(self.text("server_mode"))
    }

    pub fn in_cluster(&self) -> bool {
        self.mode() == Some("cluster")
    }

    pub fn role(&self) -> Option<Role> {
        match self.text("role") {
            _ if self.mode() == Some("sentinel") => Some(Role::Sentinel),
            Some("master" | "primary" | "active-replica") => Some(Role::Primary),
            Some("slave" | "replica") => Some(Role::Replica),
            _ => None,
        }
    }

    pub fn version(&self) -> Option<Version> {
        [
            ("valkey_version", Flavour::Valkey),
            ("dragonfly_version", Flavour::Dragonfly),
            ("redis_version", Flavour::Redis),
        ]
        .into_iter()
        .find_map(|(field, flavour)| Version::parse(flavour, self.text(field)?))
    }
}

impl DbSize {
    fn parse(line: &str) -> Option<Self> {
        let part = |name| Reading::part(line, name)?.parse().ok();
        Some(Self {
            keys: part("keys")?,
            with_ttl: part("expires").unwrap_or(0),
            average_ttl_ms: part("avg_ttl").unwrap_or(0),
        })
    }
}

impl Version {
    pub fn parse(flavour: Flavour, text: &str) -> Option<Self> {
        let mut parts = text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        Some(Self { flavour, number: (parts.next()?, parts.next().unwrap_or(0), parts.next().unwrap_or(0)) })
    }

    /// Whether it has what Redis had by this version. Valkey forked from 7.2.
    pub fn has_redis(self, major: u16, minor: u16) -> bool {
        let own = match self.flavour {
            Flavour::Redis => (self.number.0, self.number.1),
            Flavour::Valkey => (7, 2),
            Flavour::Dragonfly => (6, 2),
        };
        own >= (major, minor)
    }

    pub fn is_valkey_from(self, major: u16, minor: u16) -> bool {
        self.flavour == Flavour::Valkey && (self.number.0, self.number.1) >= (major, minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor, patch) = self.number;
        write!(out, "{:?} {major}.{minor}.{patch}", self.flavour)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Primary => "primary",
            Self::Replica => "replica",
            Self::Sentinel => "Sentinel",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(info: &str) -> Reading {
        let mut reading = Reading::default();
        reading.absorb_info(info);
        reading
    }

    #[test]
    fn a_missing_section_is_unknown_and_an_empty_one_is_zero() {
        assert_eq!(reading("# Stats\r\nevicted_keys:4\r\n").calls_of("del"), None);
        assert_eq!(reading("# Commandstats\r\n").calls_of("del"), Some(0));
    }

    #[test]
    fn vendor_keyspace_lines_are_read_and_histograms_are_not_databases() {
        let read =
            reading("db:keys=5,expires=1\ndb2:keys=7,expires=0,avg_ttl=0,subexpiry=3\ndb0_distrib_strings_sizes:2=9");
        assert_eq!((read.keys(), read.db(0).unwrap().with_ttl), (Some(12), 1));
    }

    #[test]
    fn valkey_is_not_taken_for_the_redis_that_it_poses_as() {
        let version = reading("redis_version:7.2.4\nvalkey_version:9.1.0").version().unwrap();
        assert_eq!(version.to_string(), "Valkey 9.1.0");
    }

    #[test]
    fn passwords_are_not_settings() {
        let mut read = Reading::default();
        read.set("requirepass", "secret");
        assert!(read.settings.is_empty());
    }
}
