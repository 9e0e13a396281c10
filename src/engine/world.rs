//! The one value that owns the clock, the seed and the nodes, and the way in for clients.

use fastrand::Rng;

use super::answer::Answer;
use super::node::Node;
use super::settings::Settings;
use super::{Restore, Word, commands};
use crate::evidence::{Moment, Version};
use crate::facts::behaviour::Behaviour;
use crate::live::link::{Address, Reply};

/// The answer to a client whose node has stopped since it connected.
const CLOSED: &str = "CLOSED the connection is closed";

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("there is no profile {name:?}; choose one of {known}")]
    Profile { name: String, known: String },
    #[error("{0}")]
    Setting(String),
}

/// A node of the engine that made it, and of that engine's clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

/// One connection, with its own database and transaction. It ends with its node's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client {
    pub node: NodeId,
    run: u64,
    pub(super) id: u64,
}

#[derive(Clone)]
pub struct Engine {
    now_ms: i64,
    /// Seeds each new node.
    random: Rng,
    nodes: Vec<Node>,
    step_limit: u64,
}

impl Engine {
    pub fn new(seed: u64, now: Moment) -> Self {
        Self { now_ms: now.0, random: Rng::with_seed(seed), nodes: Vec::new(), step_limit: u64::MAX }
    }

    /// Starts an empty primary. The first is at 10.0.0.5:6379, the next at 10.0.0.6:6379, and so on.
    ///
    /// It takes every name in `evidence::SETTINGS`. The defaults are the version's, except that `save` is empty.
    pub fn add_node(&mut self, version: Version, settings: &[(&str, &str)]) -> Result<NodeId, EngineError> {
        let behaviour = Behaviour::of(version);
        let mut chosen = Settings::new(&behaviour);
        for &(name, value) in settings {
            chosen.set(name, value, &behaviour).map_err(EngineError::Setting)?;
        }
        let host = std::net::Ipv4Addr::from_bits(0x0a00_0005 + self.nodes.len() as u32).to_string();
        let mut node = Node::new(version, chosen, host, self.random.fork(), self.now_ms);
        node.boot(Restore::Nothing);
        self.nodes.push(node);
        Ok(NodeId(self.nodes.len() - 1))
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn address(&self, node: NodeId) -> Address {
        Address::tcp(&self.node(node).host, self.node(node).port)
    }

    /// Call it before any replica follows the node.
    pub fn set_address(&mut self, node: NodeId, host: &str, port: u16) {
        let node = self.node_mut(node);
        (node.host, node.port) = (host.to_owned(), port);
    }

    pub fn is_running(&self, node: NodeId) -> bool {
        self.node(node).running
    }

    /// The true time, which is also the observer's.
    pub fn now(&self) -> Moment {
        Moment(self.now_ms)
    }

    /// The time by the node's own clock.
    pub fn clock(&self, node: NodeId) -> Moment {
        Moment(self.node(node).now_ms())
    }

    /// Lets time pass: active expiry, save points, replication. A stretch in which nothing is due costs nothing.
    pub fn advance(&mut self, ms: i64) {
        self.advance_to(self.now().plus_ms(ms));
    }

    /// Does nothing for a moment that has passed.
    pub fn advance_to(&mut self, moment: Moment) {
        self.now_ms = moment.min(Moment::LATEST).0.max(self.now_ms);
        for index in 0..self.nodes.len() {
            let (left, node) = (self.steps_left(), &mut self.nodes[index]);
            if node.running {
                node.run_until(self.now_ms, node.steps.saturating_add(left));
            }
            node.engine_ms = self.now_ms;
        }
        self.settle();
    }

    /// Sets the node's wall clock forward, or back if negative. No time passes.
    pub fn jump_clock(&mut self, node: NodeId, by_ms: i64) {
        let node = self.node_mut(node);
        node.clock_ahead_ms = node.clock_ahead_ms.saturating_add(by_ms).clamp(-Moment::LATEST.0, Moment::LATEST.0);
    }

    /// The work done so far: one step for each command, each tick that had work, and each key written by a fill,
    /// evicted, expired, saved or loaded.
    pub fn steps(&self) -> u64 {
        self.nodes.iter().map(|node| node.steps).sum()
    }

    /// Allows this many more steps. After them, [`Self::fill`], [`Self::evict`] and the active cycle do nothing, so
    /// the result means nothing: check [`Self::exhausted`].
    pub fn set_budget(&mut self, steps: u64) {
        self.step_limit = self.steps().saturating_add(steps);
    }

    pub fn exhausted(&self) -> bool {
        self.steps_left() == 0
    }

    pub(super) fn steps_left(&self) -> u64 {
        self.step_limit.saturating_sub(self.steps())
    }

    /// A connection to a node that is down is closed from the start.
    pub fn connect(&mut self, node: NodeId) -> Client {
        let server = self.node_mut(node);
        Client { node, run: server.runs, id: if server.running { server.connect() } else { 0 } }
    }

    pub fn is_connected(&self, client: Client) -> bool {
        let node = self.node(client.node);
        node.runs == client.run && node.process.sessions.contains_key(&client.id)
    }

    /// Also frees the replies that it held.
    pub fn disconnect(&mut self, client: Client) {
        if self.is_connected(client) {
            self.hold_replies(client, 0);
            self.node_mut(client.node).process.sessions.remove(&client.id);
        }
    }

    /// Runs one command. On a closed connection the reply is an error with the code `CLOSED`.
    pub fn run(&mut self, client: Client, words: impl IntoIterator<Item: Into<Word>>) -> Reply {
        self.answer(client, &words.into_iter().map(Into::into).collect::<Vec<_>>()).into()
    }

    /// Runs one command on a connection that the engine keeps for the node, and opens again after a restart.
    pub fn send(&mut self, node: NodeId, words: impl IntoIterator<Item: Into<Word>>) -> Reply {
        let client = match self.node(node).process.standing_client {
            Some(id) => Client { node, run: self.node(node).runs, id },
            None => self.connect(node),
        };
        self.node_mut(node).process.standing_client = Some(client.id);
        self.run(client, words)
    }

    pub(super) fn answer(&mut self, client: Client, words: &[Word]) -> Answer {
        if !self.is_connected(client) {
            return Answer::Error(CLOSED.into());
        }
        let answer = commands::execute(self.node_mut(client.node), client.id, words);
        self.settle();
        answer
    }

    pub(super) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0]
    }

    pub(super) fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0]
    }
}
