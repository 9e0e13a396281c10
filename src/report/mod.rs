//! One report value, and a pure renderer for each format.
//!
//! Bundles store [`Report`] and must open in every later release, so a field that is added needs a default.

pub mod audit;
pub mod chart;
pub mod diff;
pub mod document;
pub mod exhibits;
pub mod html;
pub mod json;
pub mod markdown;
mod plot;
pub mod review;
pub mod summary;
pub mod terminal;
pub mod text;
pub mod timeline;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::{Moment, Origin, OriginKind, Reading, Role};
use crate::facts::node::Node;
use crate::facts::{Inquiry, Scene};
use crate::phrase::{self, Calendar};
use crate::playbook::Step;
use crate::verdict::Verdict;

pub const FORMAT: u32 = 1;
const MOST_URGENT_STEPS: usize = 5;

/// What `keycase why --format json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    pub window: Window,
    /// One for each key, in the order asked; or one for the question why so many keys went.
    pub cases: Vec<Verdict>,
    /// The keys, counted by cause and prefix.
    #[serde(default)]
    pub summary: Vec<summary::Group>,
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
            summary: summary::groups(&inquiry.question.keys, &cases),
            cases,
            nodes: nodes.map(|node| NodeSummary::of(node, &scene.nodes[scene.primary(node.shard)])).collect(),
            sources: scene.sources.iter().map(|source| source.origin.clone()).collect(),
        }
    }

    /// Advice that cannot wait, each piece once.
    fn urgent(&self) -> Vec<&Step> {
        let mut steps = Vec::new();
        for step in self.cases.iter().flat_map(|case| &case.urgent) {
            if steps.len() < MOST_URGENT_STEPS && !steps.contains(&step) {
                steps.push(step);
            }
        }
        steps
    }
}

impl Window {
    pub fn of(span: crate::evidence::Span, calendar: Calendar) -> Self {
        Self { from: calendar.exact(span.from), to: calendar.exact(span.to), text: calendar.window(span) }
    }
}

impl NodeSummary {
    const HEADER: [&str; 5] = ["Node", "Role", "Run", "Keys", "Replication"];

    fn row(&self) -> [String; 5] {
        let short = |id: &Option<String>| id.as_ref().map(|id| format!("{id:.7}"));
        let lag = self.lag_bytes.map(|bytes| format!(", {} behind", phrase::bytes(bytes))).unwrap_or_default();
        let history = short(&self.replication_id).map_or("offset".into(), |id| format!("{id} at"));
        let position = self.offset.map(|offset| format!("{history} {}{lag}", phrase::count(offset)));
        let replication = self.unreached.as_ref().map(|_| "not read".into()).or(position);
        let role = self.role.map(|role| role.to_string());
        [self.address.clone(), role, short(&self.run_id), self.keys.map(phrase::count), replication]
            .map(|cell| cell.unwrap_or_else(|| "-".into()))
    }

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

/// A next step's sentence, and the command that goes with it.
fn split_step(step: &str) -> (&str, Option<&str>) {
    step.split_once('\n').map_or((step, None), |(say, run)| (say, Some(run)))
}

fn kind_label(kind: OriginKind) -> &'static str {
    match kind {
        OriginKind::Live => "this run's look",
        OriginKind::State => "an earlier run's look",
        OriginKind::Snapshot => "snapshot",
        OriginKind::Config => "settings",
        OriginKind::Recording => "recording",
        OriginKind::Aof => "AOF",
        OriginKind::Rdb => "RDB",
        OriginKind::Log => "log",
        OriginKind::Paste => "pasted text",
        OriginKind::DeleteLog => "delete log",
        OriginKind::Prometheus => "Prometheus",
        OriginKind::Metrics => "exported metrics",
    }
}
