//! Records of things that happened, and of when a source would have recorded them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, Moment, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// It certainly happened within this span. An end that nothing dates is left unbounded.
    pub when: Span,
    pub what: Happening,
    /// Where in the source, such as `byte 4096` or `line 12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Box<Actor>>,
}

impl Event {
    pub fn new(when: Span, what: Happening) -> Self {
        Self { when, what, place: None, by: None }
    }
}

/// Who did it, as far as the source says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Actor {
    pub address: Option<String>,
    /// A client name, or an application's own name for the caller.
    pub name: Option<String>,
    pub user: Option<String>,
    pub request_id: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// Something happened to a key that was asked about. The slow log, for one, does not give the database.
    Key {
        key: Key,
        db: Option<u32>,
        change: Change,
    },
    /// This many keys went in this way: those that match the question's pattern, or all keys if it has none.
    Removals {
        db: Option<u32>,
        how: Removal,
        count: u64,
    },
    /// FLUSHALL if `all`, else FLUSHDB.
    Flush {
        all: bool,
        db: Option<u32>,
    },
    Swap {
        dbs: Option<(u32, u32)>,
    },
    /// A new run began.
    Started {
        loaded: Loaded,
    },
    /// An orderly stop, which did or did not save first.
    Stopped {
        saved: bool,
    },
    /// A crash report, or a kill by the kernel or the container runtime for lack of memory.
    Crashed {
        out_of_memory: bool,
    },
    /// An RDB file was written.
    Saved,
    /// The end of the AOF was incomplete and was dropped at start.
    AofTruncated,
    /// This node became a primary; it had its old primary's stream up to `offset`.
    Promoted {
        offset: Option<u64>,
    },
    /// This node was told to replicate another.
    Demoted {
        primary: Option<String>,
    },
    /// This node dropped its data for a primary's, or reloaded it.
    FullResync,
    /// A returning primary had this much more of the replication stream than this node, and lost it.
    Diverged {
        bytes: u64,
    },
    /// A Sentinel moved clients from one primary to another.
    Switched {
        name: String,
        from: String,
        to: String,
    },
    /// An administrative or slow command, by name alone: `config set maxmemory`, `module load`.
    Command {
        name: String,
    },
    /// The latest spike of one of LATENCY's event classes.
    Latency {
        class: String,
        ms: u64,
    },
    /// Words for the timeline that no rule reads.
    Remark {
        text: String,
    },
}

/// What a new run began with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Loaded {
    Unknown,
    Nothing,
    Rdb { saved: Option<Span>, keys: Option<u64> },
    Aof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It existed after this command. `ttl` is `None` when the command leaves the TTL as it was.
    Written { command: String, type_name: Option<String>, ttl: Option<Ttl> },
    /// It existed and its TTL changed.
    TtlSet(Ttl),
    /// TTL or PTTL said that this much was left, with no exact time to make a deadline of it.
    TtlLeft { ms: i64 },
    /// Some of its hash fields got a TTL.
    FieldTtlSet(Option<Moment>),
    /// It existed and lost members; the source cannot tell whether any were left.
    Shrunk { command: String },
    /// It existed and then did not. A replacement is this and then `Written`.
    Removed(Removal),
    /// A client sent a command that removes it, and the source does not say whether it found the key.
    Targeted { command: String },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ttl {
    /// The source does not say whether it has one.
    #[default]
    Unknown,
    None,
    /// It has one, and the source does not say how long.
    Some,
    Until(Moment),
}

/// How a key went, as far as the record itself shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    Expired,
    FieldsExpired,
    /// A field expired and the hash went at once, while clients were deleting: it was the last field, or one of them
    /// deleted the rest.
    FieldsExpiredOrCommand,
    Evicted,
    /// Certainly by a client's command, named where the source names it.
    Command(Option<String>),
    /// This command took its last member.
    Emptied(String),
    Renamed(Option<Key>),
    Moved(Option<u32>),
    /// This command put another key, or a value of another type, in its place.
    Overwritten(String),
    /// A client gave it a deadline that had already passed.
    PastDeadline,
    Flushed,
    Swapped,
    /// It went to another node of its cluster.
    Migrated,
    /// A record that expiry, eviction and a client all write alike: a lone upper-case DEL or UNLINK in an AOF,
    /// or a replica's `del` event. `alike` counts such records around it, itself included.
    Unattributed {
        unlink: Option<bool>,
        in_transaction: bool,
        alike: u64,
    },
}

/// A span in which the source would have recorded these things for the keys that it was read for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub span: Span,
    pub sees: Sees,
    /// Keys that it would have missed all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blind_to: Vec<Key>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sees {
    /// Writes of every type.
    pub writes: bool,
    pub expiry: bool,
    pub eviction: bool,
    /// Removal by a client's command that names the key.
    pub commands: bool,
    /// FLUSHDB, FLUSHALL and SWAPDB.
    pub flushes: bool,
}

impl Sees {
    pub const ALL: Self = Self { writes: true, expiry: true, eviction: true, commands: true, flushes: true };
}
