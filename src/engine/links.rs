//! The links between nodes, which lag, break and come up again by a partial or a full resync.

use std::collections::VecDeque;

use super::node::Follower;
use super::replication::Upstream;
use super::{Engine, NodeId};
use crate::evidence::Moment;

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
        self.set_cut(replica, true);
    }

    /// The replica catches up from the backlog if it can, and else by a full resync.
    pub fn restore_link(&mut self, replica: NodeId) {
        self.set_cut(replica, false);
    }

    fn set_cut(&mut self, replica: NodeId, is_cut: bool) {
        if let Some(link) = &mut self.node_mut(replica).upstream {
            link.cut = is_cut;
        }
        self.settle();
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
