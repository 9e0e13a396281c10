//! Short cuts for staging an incident: many keys at once, a key's past, and pressure on memory.

use std::io::Write;
use std::ops::{Range, RangeInclusive};

use fastrand::Rng;

use super::keyspace::Access;
use super::node::Node;
use super::store::{DEADLINE_BYTES, KEY_BYTES};
use super::usage::Stamp;
use super::value::Value;
use super::{Client, Engine, NodeId, Usage, Word, commands};
use crate::evidence::Key;

/// String keys named by a prefix and a number. Each takes a value drawn evenly from every range.
#[derive(Clone, Debug)]
pub struct Fill {
    pub db: u32,
    pub prefix: Vec<u8>,
    pub numbers: Range<u64>,
    pub value_bytes: usize,
    pub ttl_ms: Option<RangeInclusive<i64>>,
    /// How long ago each key seems to have been used.
    pub idle_ms: RangeInclusive<i64>,
    /// Its LFU counter at that time; a new key's if `None`.
    pub frequency: Option<RangeInclusive<u8>>,
}

impl Fill {
    /// Fresh keys in database 0, with 100-byte values and no TTL.
    pub fn new(prefix: impl AsRef<[u8]>, numbers: Range<u64>) -> Self {
        let prefix = prefix.as_ref().to_vec();
        Self { db: 0, prefix, numbers, value_bytes: 100, ttl_ms: None, idle_ms: 0..=0, frequency: None }
    }

    /// The memory that the last of its keys takes. Keys with shorter numbers take a byte less for each digit.
    pub fn bytes_per_key(&self) -> u64 {
        let name_bytes = self.prefix.len() + self.numbers.end.saturating_sub(1).to_string().len();
        KEY_BYTES + (name_bytes + self.value_bytes) as u64 + self.ttl_ms.as_ref().map_or(0, |_| DEADLINE_BYTES)
    }
}

/// An empty range stands for its start.
fn draw(random: &mut Rng, from: i64, to: i64) -> i64 {
    if from < to { random.i64(from..=to) } else { from }
}

impl Node {
    fn set_usage(&mut self, db: usize, key: &Word, usage: Usage) {
        let stamp = Stamp::new(&self.settings, self.now_ms(), usage);
        if let Some(held) = self.process.dbs.get_mut(db).and_then(|db| db.stamp_mut(key)) {
            *held = stamp;
        }
    }

    fn write_filler(&mut self, fill: &Fill, key: &Word, value: &Word) {
        let (db, now_ms, random) = (fill.db as usize, self.now_ms(), &mut self.random);
        let ttl_ms = fill.ttl_ms.as_ref().map(|range| draw(random, *range.start(), *range.end()));
        let idle_ms = draw(random, *fill.idle_ms.start(), *fill.idle_ms.end());
        let frequency = fill.frequency.as_ref().map(|r| draw(random, (*r.start()).into(), (*r.end()).into()) as u8);
        let deadline_ms = ttl_ms.map(|ttl_ms| now_ms.saturating_add(ttl_ms));

        self.find(db, key, Access::Write);
        self.put(db, key, Value::String(value.clone()), deadline_ms);
        self.wrote('$', "set", db, key);
        if deadline_ms.is_some() {
            self.notify('g', "expire", db, key);
        }
        if idle_ms != 0 || frequency.is_some() {
            self.set_usage(db, key, Usage { idle_ms, frequency });
        }
        let set = |option: &str, ms: Option<i64>| {
            let option = ms.into_iter().flat_map(|ms| [option.into(), ms.into()]);
            ["SET".into(), key.clone(), value.clone()].into_iter().chain(option).collect()
        };
        self.propagate(db, || set("PXAT", deadline_ms));
        self.replicate_as(|| set("PX", ttl_ms));
        self.commit(self.behaviour.wraps_by_effects && self.pending_effects() > 1);
        self.note_peak();
    }
}

impl Engine {
    /// Writes keys as a pipeline of SETs would: each may evict, may be refused, and is counted and replicated.
    /// No time passes. Returns how many were stored.
    pub fn fill(&mut self, node: NodeId, fill: &Fill) -> u64 {
        let (left, server) = (self.steps_left(), self.node_mut(node));
        if !server.running || i64::from(fill.db) >= server.settings.number("databases") {
            return 0;
        }
        server.open_db(fill.db as usize);
        let (step_limit, value) = (server.steps.saturating_add(left), Word::filler(fill.value_bytes));
        let (mut name, mut stored) = (fill.prefix.clone(), 0);
        for number in fill.numbers.clone() {
            if server.steps >= step_limit {
                break;
            }
            server.steps += 1;
            if let Some(refusal) = commands::refuse_write(server) {
                server.count_error(refusal);
                server.calls("set").rejected += 1;
                continue;
            }
            name.truncate(fill.prefix.len());
            let _ = write!(name, "{number}");
            server.write_filler(fill, &Word::from(&name), &value);
            stored += 1;
        }
        if stored > 0 {
            server.calls("set").made += stored;
        }
        self.settle();
        stored
    }

    /// Gives a key the idle time or frequency that it was seen with. Set the policy first.
    pub fn set_usage(&mut self, node: NodeId, db: u32, key: &Key, usage: Usage) {
        self.node_mut(node).set_usage(db as usize, &key.into(), usage);
    }

    /// Sets how many bytes of replies wait for a slow client; 0 frees them. They count towards `maxmemory`, so the
    /// next command evicts.
    pub fn hold_replies(&mut self, client: Client, bytes: u64) {
        if self.is_connected(client) {
            let node = self.node_mut(client.node);
            node.process.sessions.entry(client.id).and_modify(|session| session.held_bytes = bytes);
            let held = node.process.sessions.values().map(|session| session.held_bytes);
            node.process.held_reply_bytes = held.fold(0, u64::saturating_add);
            node.note_peak();
        }
    }

    /// Sets the memory that the node uses with no keys and no clients, which is 1,000,000 bytes at first.
    pub fn set_overhead(&mut self, node: NodeId, bytes: u64) {
        let node = self.node_mut(node);
        node.overhead_bytes = bytes;
        node.process.peak_bytes = 0;
        node.note_peak();
    }

    /// Evicts this many keys by the policy, whatever memory is in use. Returns how many it could.
    pub fn evict(&mut self, node: NodeId, keys: u64) -> u64 {
        let (left, server) = (self.steps_left(), self.node_mut(node));
        let evicted = (0..keys.min(left)).take_while(|_| server.evict_one()).count();
        self.settle();
        evicted as u64
    }
}
