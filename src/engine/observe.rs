//! Ways to see a node that no client has: they cost nothing, count nothing and disturb nothing.

use super::settings::{Rank, Settings};
use super::value::{Hash, Kind};
use super::{Counters, Engine, KeyEvent, NodeId, Record, Word};
use crate::evidence::{Finding, Held, Key, Moment, Reading, Ttl};

impl Engine {
    pub fn look(&self, node: NodeId, db: u32, key: &Key) -> Finding {
        let (node, key) = (self.node(node), Word::from(key));
        if !node.running {
            return Finding::Unknown("the node is down".into());
        }
        let found = node.process.dbs.get(db as usize).and_then(|store| Some((store, store.get(&key)?)));
        let Some((store, entry)) = found else { return Finding::Absent };
        let (deadline_ms, now_ms) = (store.deadline_of(entry), node.now_ms());
        if node.has_passed(deadline_ms) {
            return Finding::Stale;
        }
        let held = Held {
            type_name: Some(entry.value.type_name().into()),
            bytes: Some(entry.bytes(&key)),
            ttl: deadline_ms.map_or(Ttl::None, |at_ms| Ttl::Until(Moment(at_ms))),
            fields_deadline: Hash::of(&entry.value).and_then(Hash::last_deadline_ms).map(Moment),
            ..Held::default()
        };
        Finding::Present(match node.settings.rank {
            Rank::Frequency => Held { frequency: Some(entry.stamp.frequency(&node.settings, now_ms)), ..held },
            _ => Held { idle_ms: Some(i64::from(entry.stamp.idle_seconds(now_ms)) * 1000), ..held },
        })
    }

    pub fn counters(&self, node: NodeId) -> &Counters {
        &self.node(node).process.counters
    }

    /// Keys in all databases, stale ones included.
    pub fn keys(&self, node: NodeId) -> u64 {
        self.node(node).keys()
    }

    /// What eviction compares with `maxmemory`.
    pub fn used_memory(&self, node: NodeId) -> u64 {
        self.node(node).used_bytes()
    }

    /// All of INFO and CONFIG. Empty while the node is down.
    pub fn reading(&self, node: NodeId) -> Reading {
        let node = self.node(node);
        let mut reading = Reading::at(Moment(node.now_ms()));
        if node.running {
            reading.absorb_info(&node.info(&["everything".into()]));
            Settings::names().for_each(|name| reading.set(name, node.settings.text(name)));
        }
        reading
    }

    /// From now on keeps the events of these keys, or of all keys if none is given, across restarts and whatever
    /// `notify-keyspace-events` says.
    pub fn listen(&mut self, node: NodeId, keys: &[Key]) {
        self.node_mut(node).journal.listening = Some(keys.to_vec());
    }

    /// The events kept since the last call.
    pub fn take_events(&mut self, node: NodeId) -> Vec<KeyEvent> {
        std::mem::take(&mut self.node_mut(node).journal.events)
    }

    /// The AOF's records since its last rewrite. Empty unless `appendonly` has been on.
    pub fn aof(&self, node: NodeId) -> &[Record] {
        self.node(node).disk.aof.as_ref().map_or(&[], |aof| &aof.records)
    }
}
