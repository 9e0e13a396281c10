//! Short cuts for staging an incident: many keys at once, a key's past, and pressure on memory.

use std::fmt::Write;
use std::ops::{Range, RangeInclusive};

use fastrand::Rng;

use super::keyspace::Access;
use super::node::Node;
use super::usage::Stamp;
use super::value::Value;
use super::{Client, Engine, NodeId, Usage, Word, commands};
use crate::evidence::Key;

/// Incidents are staged in the first database.
const DB: usize = 0;

/// String keys named by a prefix and a number. Each takes a value drawn evenly from every range.
#[derive(Clone, Debug)]
pub struct Fill {
    pub prefix: String,
    pub numbers: Range<u64>,
    pub value_bytes: usize,
    pub ttl_ms: Option<RangeInclusive<i64>>,
    /// How long ago each key seems to have been used.
    pub idle_ms: RangeInclusive<i64>,
    /// Its LFU counter at that time; a new key's if `None`.
    pub frequency: Option<RangeInclusive<u8>>,
}

impl Fill {
    /// Fresh keys with 100-byte values and no TTL.
    pub fn new(prefix: impl Into<String>, numbers: Range<u64>) -> Self {
        Self { prefix: prefix.into(), numbers, value_bytes: 100, ttl_ms: None, idle_ms: 0..=0, frequency: None }
    }

    /// One key's TTL in milliseconds, and its past.
    pub fn draw(&self, random: &mut Rng) -> (Option<i64>, Usage) {
        // An empty range stands for its start.
        let mut between = |from: i64, to: i64| if from < to { random.i64(from..=to) } else { from };
        let ttl_ms = self.ttl_ms.as_ref().map(|range| between(*range.start(), *range.end()));
        let idle_ms = between(*self.idle_ms.start(), *self.idle_ms.end());
        let frequency = self.frequency.as_ref().map(|range| between((*range.start()).into(), (*range.end()).into()));
        (ttl_ms, Usage { idle_ms, frequency: frequency.map(|counter| counter as u8) })
    }
}

impl Node {
    fn set_usage(&mut self, key: &Word, usage: Usage) {
        let stamp = Stamp::new(&self.settings, self.now_ms(), usage);
        if let Some(held) = self.process.dbs.get_mut(DB).and_then(|db| db.stamp_mut(key)) {
            *held = stamp;
        }
    }

    fn write_filler(&mut self, fill: &Fill, key: &Word, value: &Word) {
        let (ttl_ms, usage) = fill.draw(&mut self.random);
        let deadline_ms = ttl_ms.map(|ttl_ms| self.now_ms().saturating_add(ttl_ms));

        self.find(DB, key, Access::Write);
        self.put(DB, key, Value::String(value.clone()), deadline_ms);
        self.wrote('$', "set", DB, key);
        if deadline_ms.is_some() {
            self.notify('g', "expire", DB, key);
        }
        if usage != Usage::default() {
            self.set_usage(key, usage);
        }
        let set = |option: &str, ms: Option<i64>| {
            let option = ms.into_iter().flat_map(|ms| [option.into(), ms.into()]);
            ["SET".into(), key.clone(), value.clone()].into_iter().chain(option).collect()
        };
        self.propagate(DB, || set("PXAT", deadline_ms));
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
        if !server.running {
            return 0;
        }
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
    pub fn set_usage(&mut self, node: NodeId, key: &Key, usage: Usage) {
        self.node_mut(node).set_usage(&key.into(), usage);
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

    /// Evicts this many keys by the policy, whatever memory is in use. Returns how many it could.
    pub fn evict(&mut self, node: NodeId, keys: u64) -> u64 {
        let (left, server) = (self.steps_left(), self.node_mut(node));
        let evicted = (0..keys.min(left)).take_while(|_| server.evict_one()).count();
        self.settle();
        evicted as u64
    }
}
