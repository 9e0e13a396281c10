//! Which node owns which hash slot. It is enough for the collectors to find a key's owner: no client is redirected.

use std::sync::Arc;

use super::node::Node;
use super::{Engine, NodeId, Word};
use crate::evidence::Key;

const SLOTS: usize = 16_384;

/// What every member knows, and which of them this node is.
#[derive(Clone)]
pub struct Membership {
    own: usize,
    /// The id and address of each member.
    members: Vec<(String, String)>,
    /// The member that owns each slot.
    owners: Arc<Vec<usize>>,
}

impl Membership {
    /// The reply to CLUSTER NODES.
    pub fn describe(&self) -> String {
        let mut slots = vec![String::new(); self.members.len()];
        let mut first = 0;
        for run in self.owners.chunk_by(|a, b| a == b) {
            slots[run[0]] += &format!(" {first}-{}", first + run.len() - 1);
            first += run.len();
        }
        let line = |(member, (id, address)): (usize, &(String, String))| {
            let myself = if member == self.own { "myself," } else { "" };
            format!("{id} {address} {myself}master - 0 0 {} connected{}\n", member + 1, slots[member])
        };
        self.members.iter().enumerate().map(line).collect()
    }
}

impl Node {
    pub fn keys_in_slot(&mut self, slot: u16) -> Vec<Word> {
        self.steps += self.keys();
        let names = self.process.dbs.first().into_iter().flat_map(|db| (0..db.keys()).map(|index| db.at(index).0));
        names.filter(|name| Key::from(name.bytes()).slot() == slot).cloned().collect()
    }
}

impl Engine {
    /// Makes all nodes the primaries of one cluster, in which the first owns every slot.
    pub fn form_cluster(&mut self) {
        let nodes = self.nodes();
        let member = |node| {
            let node = self.node_mut(node);
            (node.new_id(), format!("{}:{}@{}", node.host, node.port, u32::from(node.port) + 10_000))
        };
        let members: Vec<_> = nodes.map(member).collect();
        let owners = Arc::new(vec![0; SLOTS]);
        for (own, node) in self.nodes().enumerate() {
            self.node_mut(node).cluster = Some(Membership { own, members: members.clone(), owners: owners.clone() });
        }
    }

    /// Gives a slot to a member without its keys. The former owner drops them, and publishes nothing.
    pub fn give_slot(&mut self, slot: u16, to: NodeId) {
        let Some(taker) = self.node(to).cluster.as_ref().map(|cluster| cluster.own) else { return };
        for node in self.nodes() {
            let node = self.node_mut(node);
            let Some(cluster) = &mut node.cluster else { continue };
            Arc::make_mut(&mut cluster.owners)[usize::from(slot) % SLOTS] = taker;
            if cluster.own != taker {
                for key in node.keys_in_slot(slot) {
                    node.process.dbs[0].remove(&key);
                }
            }
        }
    }
}
