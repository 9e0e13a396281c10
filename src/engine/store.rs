//! One database: its keys, their deadlines and their size. It knows nothing of time or of events.

use std::collections::BTreeSet;

use fastrand::Rng;
use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::Word;
use super::buckets::Buckets;
use super::usage::Stamp;
use super::value::Value;

/// What a key costs besides its name and value, and what a deadline adds.
const KEY_BYTES: u64 = 56;
const DEADLINE_BYTES: u64 = 32;

#[derive(Clone)]
pub struct Entry {
    pub value: Value,
    pub stamp: Stamp,
    /// Tells it from another key that comes to have its index.
    pub id: u32,
    /// Its place in the deadline table.
    slot: Option<u32>,
}

impl Entry {
    pub fn is_volatile(&self) -> bool {
        self.slot.is_some()
    }

    pub fn bytes(&self, key: &Word) -> u64 {
        KEY_BYTES + key.size() as u64 + self.value.bytes()
    }
}

/// A key's whole state, outside any database.
pub struct Detached {
    pub value: Value,
    pub stamp: Stamp,
    pub deadline_ms: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct Deadline {
    pub at_ms: i64,
    /// The key's place among the entries.
    pub index: usize,
}

#[derive(Clone, Default)]
pub struct Db {
    entries: IndexMap<Word, Entry, FixedState>,
    /// In random order, as a hash table's would be.
    deadlines: Vec<Deadline>,
    /// Hashes, by the first deadline of their fields.
    field_deadlines: BTreeSet<(i64, Word)>,
    all_buckets: Buckets,
    /// Of the keys that have a deadline.
    volatile_buckets: Buckets,
    entry_bytes: u64,
    /// No deadline is earlier than this.
    deadline_floor_ms: i64,
    /// Where the active cycle goes on in the deadline table.
    pub cursor: usize,
    /// Deadlines that the cycle has looked at since the floor was last exact.
    pub checks_since_floor: usize,
}

impl Db {
    pub fn keys(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.entry_bytes + self.deadlines.len() as u64 * DEADLINE_BYTES
    }

    pub fn get(&self, key: &Word) -> Option<&Entry> {
        self.entries.get(key)
    }

    pub fn at(&self, index: usize) -> (&Word, &Entry) {
        self.entries.get_index(index).expect("an index below the number of keys")
    }

    pub fn stamp_mut(&mut self, key: &Word) -> Option<&mut Stamp> {
        self.entries.get_mut(key).map(|entry| &mut entry.stamp)
    }

    pub fn deadline_of(&self, entry: &Entry) -> Option<i64> {
        entry.slot.map(|slot| self.deadlines[slot as usize].at_ms)
    }

    pub fn deadline_ms(&self, key: &Word) -> Option<i64> {
        self.deadline_of(self.get(key)?)
    }

    pub fn deadlines(&self) -> &[Deadline] {
        &self.deadlines
    }

    pub fn buckets(&self, volatile_only: bool) -> &Buckets {
        if volatile_only { &self.volatile_buckets } else { &self.all_buckets }
    }

    pub fn field_deadlines(&self) -> &BTreeSet<(i64, Word)> {
        &self.field_deadlines
    }

    /// No key and no field goes stale before this.
    pub fn quiet_until_ms(&self) -> i64 {
        let keys = if self.deadlines.is_empty() { i64::MAX } else { self.deadline_floor_ms };
        self.field_deadlines.first().map_or(keys, |(at_ms, _)| keys.min(*at_ms))
    }

    pub fn raise_floor(&mut self) {
        self.deadline_floor_ms = self.deadlines.iter().map(|deadline| deadline.at_ms).min().unwrap_or(i64::MAX);
        self.checks_since_floor = 0;
    }

    /// Adds a key that is not there.
    pub fn insert(&mut self, key: &Word, state: Detached, random: &mut Rng) {
        let entry = Entry { value: state.value, stamp: state.stamp, id: random.u32(..), slot: None };
        self.entry_bytes += entry.bytes(key);
        self.field_deadlines.extend(entry.value.first_field_deadline_ms().map(|at_ms| (at_ms, key.clone())));
        let (index, _) = self.entries.insert_full(key.clone(), entry);
        self.all_buckets.insert(index, random);
        self.schedule(index, state.deadline_ms, random);
    }

    pub fn remove(&mut self, key: &Word) -> Option<Detached> {
        Some(self.remove_at(self.entries.get_index_of(key)?).1)
    }

    /// The last key takes over the index.
    pub fn remove_at(&mut self, index: usize) -> (Word, Detached) {
        let deadline_ms = self.unschedule(index);
        let (key, entry) = self.entries.swap_remove_index(index).expect("an index below the number of keys");
        self.all_buckets.remove(index);
        self.all_buckets.renumber(self.entries.len(), index);
        self.volatile_buckets.renumber(self.entries.len(), index);
        if let Some(slot) = self.entries.get_index(index).and_then(|(_, moved)| moved.slot) {
            self.deadlines[slot as usize].index = index;
        }
        self.entry_bytes -= entry.bytes(&key);
        if let Some(at_ms) = entry.value.first_field_deadline_ms() {
            self.field_deadlines.remove(&(at_ms, key.clone()));
        }
        (key, Detached { value: entry.value, stamp: entry.stamp, deadline_ms })
    }

    /// Changes a value in place, and keeps the books.
    pub fn edit<T>(&mut self, key: &Word, change: impl FnOnce(&mut Value) -> T) -> Option<T> {
        let value = &mut self.entries.get_mut(key)?.value;
        let (bytes, first) = (value.bytes(), value.first_field_deadline_ms());
        let result = change(value);
        self.entry_bytes = self.entry_bytes - bytes + value.bytes();
        if let Some(at_ms) = first {
            self.field_deadlines.remove(&(at_ms, key.clone()));
        }
        self.field_deadlines.extend(value.first_field_deadline_ms().map(|at_ms| (at_ms, key.clone())));
        Some(result)
    }

    pub fn set_deadline(&mut self, key: &Word, deadline_ms: Option<i64>, random: &mut Rng) {
        if let Some(index) = self.entries.get_index_of(key) {
            self.schedule(index, deadline_ms, random);
        }
    }

    fn schedule(&mut self, index: usize, deadline_ms: Option<i64>, random: &mut Rng) {
        let Some(at_ms) = deadline_ms else {
            self.unschedule(index);
            return;
        };
        self.deadline_floor_ms = if self.deadlines.is_empty() { at_ms } else { self.deadline_floor_ms.min(at_ms) };
        if let Some(slot) = self.entries[index].slot {
            self.deadlines[slot as usize].at_ms = at_ms;
            return;
        }
        let last = self.deadlines.len();
        let slot = pick(random, last + 1);
        self.deadlines.push(Deadline { at_ms, index });
        self.deadlines.swap(slot, last);
        self.claim(slot);
        self.claim(last);
        self.volatile_buckets.insert(index, random);
    }

    fn unschedule(&mut self, index: usize) -> Option<i64> {
        let slot = self.entries[index].slot.take()? as usize;
        let removed = self.deadlines.swap_remove(slot);
        self.claim(slot);
        self.volatile_buckets.remove(index);
        Some(removed.at_ms)
    }

    /// Tells the key in this slot where its deadline now is.
    fn claim(&mut self, slot: usize) {
        if let Some(deadline) = self.deadlines.get(slot) {
            self.entries[deadline.index].slot = Some(slot as u32);
        }
    }
}

/// An index below `count`, the same whatever the machine's word size.
pub fn pick(random: &mut Rng, count: usize) -> usize {
    random.u64(..count as u64) as usize
}
