//! One report value, and a pure renderer for each format.

pub mod audit;
pub mod diff;
pub mod json;
pub mod terminal;
pub mod text;
pub mod timeline;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::{Moment, Origin, Reading, Role};
use crate::facts::node::Node;
use crate::facts::{Inquiry, Scene};
use crate::phrase::Calendar;
use crate::verdict::Verdict;

pub const FORMAT: u32 = 1;

/// What `keycase why --format json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    pub window: Window,
    pub cases: Vec<Verdict>,
    pub nodes: Vec<NodeSummary>,
    /// The evidence that was used.
    pub sources: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// RFC 3339.
    pub from: String,
    pub to: String,
    /// As the text report shows it.
    pub text: String,
}

/// A node at its latest reading.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeSummary {
    pub address: Option<String>,
    /// Nodes with the same number replicate one another.
    pub shard: usize,
    pub role: Option<Role>,
    pub version: Option<String>,
    pub run_id: Option<String>,
    pub replication_id: Option<String>,
    pub previous_replication_id: Option<String>,
    pub offset: Option<u64>,
    /// How far a replica is behind its primary.
    pub lag_bytes: Option<u64>,
    pub keys: Option<u64>,
    /// Why it was not read.
    pub unreached: Option<String>,
}

impl Report {
    pub fn new(scene: &Scene<'_>, inquiry: &Inquiry, cases: Vec<Verdict>, calendar: Calendar) -> Self {
        let nodes = scene.nodes.iter().filter(|node| !node.pieces.is_empty());
        Self {
            format: FORMAT,
            window: Window::of(inquiry.question.window, calendar),
            cases,
            nodes: nodes.map(|node| NodeSummary::of(node, &scene.nodes[scene.primary(node.shard)])).collect(),
            sources: scene.sources.iter().map(|source| source.origin.clone()).collect(),
        }
    }
}

impl Window {
    pub fn of(span: crate::evidence::Span, calendar: Calendar) -> Self {
        Self { from: calendar.exact(span.from), to: calendar.exact(span.to), text: calendar.window(span) }
    }
}

impl NodeSummary {
    fn of(node: &Node<'_>, primary: &Node<'_>) -> Self {
        let id = |field| {
            node.latest(Moment::LATEST, |reading| reading.text(field).map(|_| reading))
                .and_then(|reading| reading.replication_id(field))
                .map(str::to_owned)
        };
        let offset = |node: &Node<'_>| node.latest(Moment::LATEST, |reading| reading.number("master_repl_offset"));
        let role = node.role_at(Moment::LATEST);
        let is_following = role == Some(Role::Replica) && node.live().is_none_or(|live| live.unreached.is_none());
        Self {
            address: node.address().map(str::to_owned),
            shard: node.shard,
            role,
            version: node.version().map(|version| version.to_string()),
            run_id: node.latest(Moment::LATEST, Reading::run_id).map(str::to_owned),
            replication_id: id("master_replid"),
            previous_replication_id: id("master_replid2"),
            offset: offset(node),
            lag_bytes: offset(primary)
                .zip(offset(node))
                .filter(|_| is_following && !std::ptr::eq(node, primary))
                .map(|(sent, got)| sent.saturating_sub(got)),
            keys: node.latest(Moment::LATEST, Reading::keys),
            unreached: node.live().and_then(|live| live.unreached.clone()),
        }
    }
}
