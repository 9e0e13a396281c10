//! What was found when someone looked for a key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, Moment, Span};

/// Names that attacks on open servers are known to leave behind. Live looks try them too.
pub const PLANTED_KEYS: &[&str] = &["backup1", "backup2", "backup3", "backup4", "crackit"];

/// One look for one key in one database: a live probe, a pasted TTL call, a search of an RDB file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    pub key: Key,
    pub db: u32,
    pub when: Span,
    pub finding: Finding,
    /// Where in the source, such as `byte 4096` or `line 12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Present(Held),
    Absent,
    /// Past its deadline and still in memory, which proves that it expired.
    Stale,
    /// The node sends clients to this address for the key.
    Redirected(String),
    /// The look failed, for this reason.
    Unknown(String),
}

/// What is known of a key that exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Held {
    /// As TYPE names it.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    pub ttl: super::Ttl,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u8>,
    /// When the last field of a hash expires, if every field has a TTL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields_deadline: Option<Moment>,
}

/// A search for a missing key in other databases, under other names, and on nodes that do not own it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    pub when: Span,
    pub copies: Vec<Copy>,
    /// Whether every other database that holds keys was tried.
    pub all_databases: bool,
    /// Whether it listed all that it holds in those of the keys' cluster slots that it does not own.
    #[serde(default)]
    pub all_slots: bool,
    /// The share of the database's names that SCAN went through, from 0 to 1.
    pub scanned: f64,
}

/// Something that may be the key that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Copy {
    pub of: Key,
    pub name: Key,
    pub db: u32,
    pub likeness: Likeness,
    pub held: Held,
}

/// How a name differs from the one asked for, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Same,
    JavaSerialised,
    WhiteSpace,
    Quotes,
    Case,
    Prefixed,
    Unprefixed,
}

/// How many names match a pattern, from a bounded SCAN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Census {
    pub pattern: Key,
    pub db: u32,
    pub when: Span,
    pub matched: u64,
    /// The share of the database's names that were tried, from 0 to 1.
    pub scanned: f64,
}
