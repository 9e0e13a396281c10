//! Finds the node that a client asking for a key would get its answer from.

use crate::evidence::Key;
use crate::facts::Scene;
use crate::facts::node::Node;
use crate::facts::observation::Observation;

pub(super) struct Route {
    pub asked: usize,
    /// The primary of the node asked, which may be that node.
    pub owner: usize,
}

pub(super) fn route(scene: &Scene<'_>, key: &Key, observations: &[Observation<'_>]) -> Route {
    let slot = key.slot();
    let serves = |node: &&Node<'_>| node.slots().iter().any(|&(first, last)| (first..=last).contains(&slot));
    match scene.nodes.iter().find(serves) {
        Some(node) => in_cluster(scene, node.shard, observations),
        None => outside_a_cluster(scene, observations),
    }
}

/// Cluster clients are sent to the primary, whichever node they ask, and on from there while a slot is moving.
fn in_cluster(scene: &Scene<'_>, shard: usize, observations: &[Observation<'_>]) -> Route {
    let shard_of = |seen: &Observation<'_>| scene.nodes[seen.node].shard;
    let owner = scene.primary(shard);
    let mut looks = observations.iter().filter(|seen| seen.is_live_look());
    let is_redirected = looks.clone().any(|seen| seen.node == owner && seen.is_redirection());
    let answer = looks.find(|seen| is_redirected && shard_of(seen) != shard && seen.tells_state());
    let owner = answer.map_or(owner, |seen| scene.primary(shard_of(seen)));
    Route { asked: owner, owner }
}

fn outside_a_cluster(scene: &Scene<'_>, observations: &[Observation<'_>]) -> Route {
    let entry = &scene.nodes[0];
    // Among files alone no node was asked, so the one that knows the key is meant.
    let was_never_read = || entry.pieces.iter().all(|piece| piece.trace.readings.is_empty());
    let meant = observations.first().filter(|_| was_never_read()).map_or(entry, |seen| &scene.nodes[seen.node]);
    let owner = scene.primary(meant.shard);
    let was_asked = entry.pieces.first().is_some_and(|piece| piece.trace.asked);
    Route { asked: if was_asked { 0 } else { owner }, owner }
}
