//! Where evidence came from, and which node it speaks of.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Census, Coverage, Event, Key, Look, Reading, Role, Search, Span, Version};

/// What a source is read for. Large sources keep only what bears on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    /// Empty when the question is why so many keys went.
    pub keys: Vec<Key>,
    /// A glob that narrows a question without keys.
    pub pattern: Option<Key>,
    pub db: u32,
    /// Unbounded where the user gave no end. Older evidence about the keys still matters.
    pub window: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub origin: Origin,
    /// The keys that it was read for; its coverage speaks of these alone.
    #[serde(default)]
    pub keys: Vec<Key>,
    pub traces: Vec<Trace>,
    /// What could not be seen, each as a sentence.
    #[serde(default)]
    pub gaps: Vec<String>,
}

impl Source {
    pub fn new(kind: OriginKind, name: impl Into<String>, keys: &[Key]) -> Self {
        Self { origin: Origin::new(kind, name), keys: keys.to_vec(), traces: Vec::new(), gaps: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub kind: OriginKind,
    /// A path or an address, without credentials.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// CRC-64/XZ of the same bytes. A source over 32 MiB has it alone, since SHA-256 would take longer than reading it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crc64: Option<String>,
}

impl Origin {
    pub fn new(kind: OriginKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), bytes: None, sha256: None, crc64: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OriginKind {
    /// This run's own look at the servers.
    Live,
    /// An earlier run's look, from the state folder.
    State,
    Snapshot,
    /// Settings that the user supplied.
    Config,
    Recording,
    Aof,
    Rdb,
    Log,
    Paste,
    DeleteLog,
    Prometheus,
    Metrics,
}

/// All that one source says of one node. Each list is in the order in which things happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trace {
    pub identity: Identity,
    /// The node that the user's address led to: the node itself, or a Sentinel's primary.
    pub asked: bool,
    /// Why the node could not be read, if it is only known from what others said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreached: Option<String>,
    /// It answered without a password.
    pub open: bool,
    /// Its role and version, for a source without readings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Traces of one source with the same label replicate one another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    /// The cluster slots that it serves as primary, as inclusive ranges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<(u16, u16)>,
    /// The replication offset that a file's content stands at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// A recorder's time between samples, by which its coverage trails the present while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_ms: Option<i64>,
    pub readings: Vec<Reading>,
    pub looks: Vec<Look>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub census: Option<Census>,
    pub events: Vec<Event>,
    pub coverage: Vec<Coverage>,
}

/// What ties evidence to a node, besides the ids in its readings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Identity {
    /// For people to read. It ties nothing: one address leads to different servers on different days.
    pub address: Option<String>,
    pub run_ids: BTreeSet<String>,
    pub replication_ids: BTreeSet<String>,
    pub cluster_id: Option<String>,
    pub process_ids: BTreeSet<u32>,
    /// The port that the server itself says it listens on.
    pub port: Option<u16>,
    /// The absolute path of the folder that a file was found in, to compare with a server's `dir`.
    pub folder: Option<String>,
}
