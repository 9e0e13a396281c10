//! The small records of a segment, stored as JSON.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use crate::evidence::{Event, Happening, Key, Moment, Sees, Span, Ttl};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// Opens each segment, and is repeated when it changes.
    Node(Node),
    /// Events until this moment are in earlier segments, so coverage before it holds only if those are whole.
    Follows(Moment),
    /// Every event of these classes in this span stands before this note.
    Covered { span: Span, sees: Sees },
    /// Why events may be missing from about this moment. The gap itself is the absence of coverage.
    Gap { at: Moment, why: String },
    /// The node was still in the role of the last sample, and had expired no hash field since.
    Steady(Moment),
    /// What PTTL said of a key.
    Deadline { db: u32, key: Key, when: Span, ttl: Ttl },
    /// An entry of the slow log.
    Event(Event),
    /// In a digest, stands for the events themselves.
    Tally(Tally),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub address: String,
    pub asked: bool,
    pub open: bool,
    pub shard: Option<String>,
    pub slots: Vec<(u16, u16)>,
    pub cluster_id: Option<String>,
    /// Only keys that match were recorded.
    pub pattern: Option<Key>,
    pub interval_ms: i64,
}

impl Note {
    /// The key that it is about. Such notes are found through the filter, as events are.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Deadline { key, .. } | Self::Event(Event { what: Happening::Key { key, .. }, .. }) => Some(key),
            _ => None,
        }
    }

    pub fn span(&self) -> Option<Span> {
        match self {
            Self::Node(_) | Self::Follows(_) => None,
            Self::Covered { span, .. } | Self::Deadline { when: span, .. } => Some(*span),
            Self::Gap { at, .. } | Self::Steady(at) => Some(Span::at(*at)),
            Self::Event(event) => Some(event.when),
            Self::Tally(tally) => Some(tally.span),
        }
    }
}
