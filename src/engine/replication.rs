//! Asynchronous replication: a stream with an id and an offset, a backlog, and links that lag or break.

use std::collections::VecDeque;
use std::sync::Arc;

use super::journal::Record;
use super::node::{Caller, Follower, Node};
use super::{Engine, NodeId, commands};
use crate::evidence::Moment;

const PING_PERIOD_MS: i64 = 10_000;
const PING_BYTES: u64 = 14;

/// A piece of the stream: one record, or some pings.
#[derive(Clone)]
pub struct Frame {
    record: Option<Arc<Record>>,
    bytes: u64,
}

#[derive(Clone, Default)]
pub struct History {
    pub id: String,
    pub offset: u64,
    /// The id that it had before, and the last offset under that id.
    pub former: Option<(String, u64)>,
    backlog: Option<VecDeque<Frame>>,
    pub backlog_bytes: u64,
    selected: Option<u32>,
    /// Frames for the replicas, each with the engine's time when it was written.
    outbox: Vec<(i64, Frame)>,
    /// When it last had a replica, on the engine's clock.
    followed_ms: i64,
}

impl History {
    pub fn has_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    /// Takes up another history from this point.
    pub fn adopt(&mut self, id: String, offset: u64) {
        *self = Self { id, offset, backlog: Some(VecDeque::new()), ..Self::default() };
    }

    pub fn free_backlog(&mut self) {
        *self = Self { id: std::mem::take(&mut self.id), offset: self.offset, ..Self::default() };
    }

    /// What a replica at this point lacks, if the backlog has all of it.
    fn since(&self, id: &str, offset: u64) -> Option<Vec<Frame>> {
        let shared =
            id == self.id || self.former.as_ref().is_some_and(|(former, last)| former == id && offset <= *last);
        let mut missing = self.offset.checked_sub(offset).filter(|&bytes| shared && bytes <= self.backlog_bytes)?;
        let mut frames = Vec::new();
        for frame in self.backlog.as_ref()?.iter().rev() {
            if missing == 0 {
                break;
            }
            frames.push(Frame { bytes: frame.bytes.min(missing), ..frame.clone() });
            missing = missing.saturating_sub(frame.bytes);
        }
        frames.reverse();
        Some(frames)
    }
}

/// A replica's link to its primary.
#[derive(Clone)]
pub struct Upstream {
    primary: NodeId,
    pub host: String,
    pub port: u16,
    pub lag_ms: i64,
    pub up: bool,
    cut: bool,
    /// When the link last carried something or went down, on the engine's clock.
    pub heard_ms: i64,
    /// Frames on their way, each with the engine's time when it arrives.
    in_flight: VecDeque<(i64, Frame)>,
}

impl Node {
    /// Adds a record to this node's own stream.
    pub fn stream(&mut self, record: Record) {
        if self.process.history.has_backlog() {
            let bytes = record.bytes_after(&mut self.process.history.selected);
            self.relay(Frame { record: Some(Arc::new(record)), bytes });
        }
    }

    fn relay(&mut self, frame: Frame) {
        let history = &mut self.process.history;
        let Some(backlog) = &mut history.backlog else { return };
        history.offset += frame.bytes;
        history.backlog_bytes += frame.bytes;
        history.outbox.push((self.engine_ms, frame.clone()));
        backlog.push_back(frame);
        while backlog.len() > 1 && history.backlog_bytes - backlog[0].bytes >= self.settings.backlog_bytes {
            history.backlog_bytes -= backlog.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }

    /// Goes on under a new id, and remembers where the old one ended.
    pub fn branch_history(&mut self) {
        let id = self.new_id();
        let history = &mut self.process.history;
        history.former = Some((std::mem::replace(&mut history.id, id), history.offset));
        (history.selected, history.followed_ms) = (None, self.engine_ms);
    }

    /// Runs a primary up to this time: its ticks, its pings, and the end of a backlog that nobody needs.
    pub fn run_until(&mut self, until_ms: i64, step_limit: u64) {
        let pings = until_ms.div_euclid(PING_PERIOD_MS) - self.engine_ms.div_euclid(PING_PERIOD_MS);
        if pings > 0 && !self.followers.is_empty() && !self.is_replica() {
            self.run_ticks(until_ms - until_ms.rem_euclid(PING_PERIOD_MS), step_limit);
            self.relay(Frame { record: None, bytes: pings as u64 * PING_BYTES });
        }
        self.run_ticks(until_ms, step_limit);
        if !self.followers.is_empty() || self.is_replica() {
            self.process.history.followed_ms = until_ms;
        } else if self.process.history.has_backlog() {
            let kept_ms = self.settings.number("repl-backlog-ttl") * 1000;
            if kept_ms > 0 && until_ms - self.process.history.followed_ms > kept_ms {
                self.process.history.id = self.new_id();
                self.process.history.free_backlog();
            }
        }
    }

    /// Applies what has arrived by this time. Whether there was anything.
    fn receive(&mut self, until_ms: i64) -> bool {
        let mut received = false;
        while let Some(link) = &mut self.upstream
            && let Some((due_ms, frame)) = link.in_flight.pop_front_if(|(due_ms, _)| *due_ms <= until_ms)
        {
            received = true;
            link.heard_ms = due_ms;
            let now_ms = self.engine_ms;
            self.engine_ms = due_ms.min(now_ms);
            self.process.counters.replication_input_bytes += frame.bytes;
            match &frame.record {
                Some(record) => commands::apply(self, record, Caller::Primary),
                None => self.calls("ping").made += frame.bytes / PING_BYTES,
            }
            self.relay(frame);
            self.engine_ms = now_ms;
        }
        received
    }
}

impl Engine {
    /// Makes one node follow another, as REPLICAOF does, and syncs it at once. A former primary loses what it alone
    /// had. Called again for the same pair, it only changes the lag and restores the link.
    pub fn replicate(&mut self, replica: NodeId, primary: NodeId, lag_ms: i64) {
        if let Some(link) = self.node_mut(replica).upstream.as_mut().filter(|link| link.primary == primary) {
            link.lag_ms = lag_ms;
            return self.restore_link(replica);
        }
        self.drop_links(replica);
        let (host, port, heard_ms) = (self.node(primary).host.clone(), self.node(primary).port, self.now().0);
        let link =
            Upstream { primary, host, port, lag_ms, up: false, cut: false, heard_ms, in_flight: VecDeque::new() };
        self.node_mut(replica).upstream = Some(link);
        self.settle();
    }

    /// Breaks a replica's link until [`Self::restore_link`]. What was on its way is lost.
    pub fn cut_link(&mut self, replica: NodeId) {
        self.take_down(replica);
        self.node_mut(replica).upstream.iter_mut().for_each(|link| link.cut = true);
        self.settle();
    }

    /// The replica catches up from the backlog if it can, and else by a full resync.
    pub fn restore_link(&mut self, replica: NodeId) {
        self.node_mut(replica).upstream.iter_mut().for_each(|link| link.cut = false);
        self.settle();
    }

    /// Makes a replica drop its data for its primary's, as when the backlog no longer reaches back far enough.
    pub fn full_resync(&mut self, replica: NodeId) {
        self.take_down(replica);
        let node = self.node_mut(replica);
        if node.is_replica() {
            node.process.history.id = node.new_id();
        }
        self.restore_link(replica);
    }

    /// REPLICAOF NO ONE. What was on its way is lost, and the node now expires and evicts by itself.
    pub fn promote(&mut self, replica: NodeId) {
        if self.node(replica).is_replica() {
            self.drop_links(replica);
            let node = self.node_mut(replica);
            node.upstream = None;
            node.branch_history();
            node.calls("replicaof").made += 1;
            self.settle();
        }
    }

    fn take_down(&mut self, replica: NodeId) {
        let Moment(now_ms) = self.now();
        if let Some(link) = self.node_mut(replica).upstream.as_mut().filter(|link| link.up) {
            (link.up, link.heard_ms) = (false, now_ms);
            link.in_flight.clear();
        }
    }

    fn replicas_of(&self, primary: NodeId) -> Vec<NodeId> {
        let follows = |node: &NodeId| self.node(*node).upstream.as_ref().is_some_and(|l| l.up && l.primary == primary);
        self.nodes().filter(follows).collect()
    }

    /// Breaks the node's link and those of its replicas.
    pub(super) fn drop_links(&mut self, node: NodeId) {
        self.replicas_of(node).into_iter().chain([node]).for_each(|replica| self.take_down(replica));
    }

    pub(super) fn drain_links(&mut self, primary: NodeId) {
        self.replicas_of(primary).into_iter().for_each(|replica| _ = self.node_mut(replica).receive(i64::MAX));
    }

    /// Moves the stream along every link as far as the clock allows, and brings up the links that can be.
    pub(super) fn settle(&mut self) {
        let Moment(now_ms) = self.now();
        let mut moved = true;
        while moved {
            moved = false;
            for node in self.nodes() {
                self.forward(node);
                moved |= self.resync(node) | self.node_mut(node).receive(now_ms);
            }
            moved |= self.nodes().any(|node| {
                let link = self.node(node).upstream.as_ref();
                link.and_then(|link| link.in_flight.front()).is_some_and(|(due_ms, _)| *due_ms <= now_ms)
            });
        }
        for primary in self.nodes() {
            let follower = |replica| {
                let node = self.node(replica);
                let lag_ms = node.upstream.as_ref().map_or(0, |link| link.lag_ms);
                Follower { host: node.host.clone(), port: node.port, offset: node.process.history.offset, lag_ms }
            };
            self.node_mut(primary).followers = self.replicas_of(primary).into_iter().map(follower).collect();
        }
    }

    fn forward(&mut self, primary: NodeId) {
        let frames = std::mem::take(&mut self.node_mut(primary).process.history.outbox);
        for replica in self.replicas_of(primary) {
            let bytes: u64 = frames.iter().map(|(_, frame)| frame.bytes).sum();
            self.node_mut(primary).process.counters.replication_output_bytes += bytes;
            if let Some(link) = &mut self.node_mut(replica).upstream {
                let lag_ms = link.lag_ms;
                link.in_flight
                    .extend(frames.iter().map(|(at_ms, frame)| (at_ms.saturating_add(lag_ms), frame.clone())));
            }
        }
    }

    /// Brings the link up if it is down and can be. Whether it did.
    fn resync(&mut self, replica: NodeId) -> bool {
        let node = self.node(replica);
        let Some(link) = node.upstream.as_ref().filter(|link| node.running && !link.up && !link.cut) else {
            return false;
        };
        let (primary, Moment(now_ms)) = (link.primary, self.now());
        if !self.is_running(primary) || self.node(primary).upstream.as_ref().is_some_and(|link| !link.up) {
            return false;
        }
        self.forward(primary);
        self.drop_links(replica);
        let own = &self.node(replica).process.history;
        let (known, missing) = (own.has_backlog(), self.node(primary).process.history.since(&own.id, own.offset));
        self.node_mut(primary).process.counters.connections += 1;
        self.node_mut(primary).process.last_client_id += 1;
        self.node_mut(primary).calls("psync").made += 1;
        match missing {
            Some(_) => self.continue_history(replica, primary),
            None => self.copy_dataset(replica, primary, known),
        }
        if let Some(link) = &mut self.node_mut(replica).upstream {
            (link.up, link.heard_ms) = (true, now_ms);
            link.in_flight = missing.into_iter().flatten().map(|frame| (now_ms, frame)).collect();
        }
        true
    }

    fn continue_history(&mut self, replica: NodeId, primary: NodeId) {
        self.node_mut(primary).process.counters.partial_syncs += 1;
        let id = self.node(primary).process.history.id.clone();
        let history = &mut self.node_mut(replica).process.history;
        if history.id != id {
            history.former = Some((std::mem::replace(&mut history.id, id), history.offset));
        }
    }

    fn copy_dataset(&mut self, replica: NodeId, primary: NodeId, asked_to_continue: bool) {
        let source = self.node_mut(primary);
        if !source.process.history.has_backlog() {
            let (id, offset) = (source.new_id(), source.process.history.offset);
            source.process.history.adopt(id, offset);
        }
        let snapshot = source.snapshot();
        let (counters, history) = (&mut source.process.counters, &mut source.process.history);
        counters.full_syncs += 1;
        counters.forks += 1;
        counters.refused_partial_syncs += u64::from(asked_to_continue);
        counters.replication_output_bytes += snapshot.bytes;
        (history.selected, history.followed_ms) = (None, source.engine_ms);
        let (id, offset) = (history.id.clone(), history.offset);

        let node = self.node_mut(replica);
        node.process.history.adopt(id, offset);
        node.process.counters.replication_input_bytes += snapshot.bytes;
        node.load(&snapshot, false);
        node.disk.keep(snapshot);
        if node.disk.appending {
            node.rewrite_aof();
            node.process.rewrites += 1;
        }
    }
}
