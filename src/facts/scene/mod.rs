//! The servers in question, with the evidence that belongs to each and without the evidence that does not.

mod clocks;
mod group;
mod strays;
mod tie;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::node::Node;
use super::observation::Observation;
use crate::evidence::{Key, Moment, OriginKind, Role, Source};

pub struct Scene<'e> {
    /// The node that was asked comes first.
    pub nodes: Vec<Node<'e>>,
    /// Evidence that was left out or taken on trust, and what the sources could not see.
    pub gaps: Vec<String>,
    /// The sources that have a part in it.
    pub sources: Vec<&'e Source>,
    observations: HashMap<&'e Key, Vec<Observation<'e>>>,
}

impl<'e> Scene<'e> {
    pub fn new(sources: &'e [Source]) -> Self {
        let mut groups = group::by_node(sources);
        let mut left_out = strays::adopt(&mut groups);
        groups.retain(|group| group.is_ours);
        left_out.extend(groups.iter_mut().flat_map(|group| clocks::leave_out_overtaken(&mut group.pieces)));
        let mut nodes: Vec<_> = groups.into_iter().map(|group| Node::new(group.pieces, group.shard)).collect();
        if nodes.is_empty() {
            nodes.push(Node::new(Vec::new(), 0));
        }
        let used: HashSet<*const Source> =
            nodes.iter().flat_map(|node| &node.pieces).map(|piece| std::ptr::from_ref(piece.source)).collect();
        let has_part = |source: &&Source| source.traces.is_empty() || used.contains(&std::ptr::from_ref(*source));
        let sources: Vec<_> = sources.iter().filter(has_part).collect();
        Self { observations: index(&nodes), gaps: gaps(left_out, &sources), nodes, sources }
    }

    /// Whether this run looked at the server.
    pub fn is_live(&self) -> bool {
        self.nodes[0].live().is_some()
    }

    pub fn observations(&self, key: &Key) -> &[Observation<'e>] {
        self.observations.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn shard(&self, shard: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node].shard == shard)
    }

    /// The node that takes a shard's writes at the end; failing that, the first of its nodes.
    pub fn primary(&self, shard: usize) -> usize {
        let standing = |&index: &usize| {
            let node = &self.nodes[index];
            // A primary that died never learnt of its successor, so among files the one that was written last leads.
            let covered_until = node.pieces.iter().filter_map(|piece| Some(piece.trace.coverage.last()?.span.to)).max();
            (
                node.live().map(|live| live.asked),
                node.readings.last().map(|reading| reading.at),
                covered_until,
                Reverse(index),
            )
        };
        let leaders = self.shard(shard).filter(|&node| self.nodes[node].role_at(Moment::LATEST) == Some(Role::Primary));
        leaders.max_by_key(standing).or(self.shard(shard).next()).unwrap_or(0)
    }

    /// The shards that clients of the address given write to: one, or all of a cluster's.
    pub fn shards(&self) -> Vec<usize> {
        let serving = self.nodes.iter().filter(|node| !node.slots().is_empty());
        let shards: BTreeSet<_> = serving.map(|node| node.shard).collect();
        if shards.is_empty() { vec![self.nodes[0].shard] } else { shards.into_iter().collect() }
    }
}

fn gaps(left_out: Vec<String>, sources: &[&Source]) -> Vec<String> {
    // An earlier look's gaps are about that time, and mostly repeat this one's.
    let is_live = sources.iter().any(|source| source.origin.kind == OriginKind::Live);
    let is_earlier_look = |source: &Source| matches!(source.origin.kind, OriginKind::State | OriginKind::Snapshot);
    let own = sources.iter().filter(|source| !(is_live && is_earlier_look(source))).flat_map(|source| &source.gaps);
    let mut listed = BTreeSet::new();
    left_out.iter().chain(own).filter(|&gap| listed.insert(gap)).cloned().collect()
}

fn index<'e>(nodes: &[Node<'e>]) -> HashMap<&'e Key, Vec<Observation<'e>>> {
    let mut by_key: HashMap<_, Vec<_>> = HashMap::default();
    for (index, node) in nodes.iter().enumerate() {
        for (key, observation) in node.pieces.iter().flat_map(|&piece| Observation::all_in(piece, index)) {
            by_key.entry(key).or_default().push(observation);
        }
    }
    by_key
}
