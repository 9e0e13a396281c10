//! Finding, adding and removing keys, with what follows from each: lazy expiry, counters and events.

use super::Word;
use super::node::{Caller, Node};
use super::settings::Rank;
use super::store::{Detached, Entry};
use super::usage::{Stamp, Usage};
use super::value::{Hash, Kind, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Counts a hit or a miss, and marks the key as used.
    Read,
    /// Counts a hit or a miss.
    Peek,
    /// Counts a hit or a miss, and publishes no miss.
    Inspect,
    /// Marks the key as used.
    Write,
}

impl Node {
    /// Whether a deadline hides its key or field from the running command.
    pub fn has_passed(&self, deadline_ms: Option<i64>) -> bool {
        self.process.caller == Caller::Client && deadline_ms.is_some_and(|at_ms| at_ms < self.now_ms())
    }

    /// Whether a deadline that is being set removes the key at once.
    pub fn is_already_due(&self, deadline_ms: i64) -> bool {
        self.process.caller == Caller::Client && !self.is_replica() && deadline_ms <= self.now_ms()
    }

    /// Whether the key is stale. A primary removes it; a replica waits to be told, unless a client writes to it.
    pub fn reap(&mut self, db: usize, key: &Word, writing: bool) -> bool {
        let stale = self.has_passed(self.process.dbs[db].deadline_ms(key));
        if stale && (writing || !self.is_replica()) {
            self.expire(db, key);
        }
        stale
    }

    pub fn expire(&mut self, db: usize, key: &Word) {
        self.process.dbs[db].remove(key);
        self.process.counters.expired_keys += 1;
        self.notify('x', "expired", db, key);
        self.propagate_removal(db, key, "lazyfree-lazy-expire");
    }

    pub fn find(&mut self, db: usize, key: &Word, access: Access) -> Option<&Entry> {
        let (stale, now_ms) = (self.reap(db, key, access == Access::Write), self.now_ms());
        let stamp = self.process.dbs[db].stamp_mut(key).filter(|_| !stale);
        let found = stamp.is_some();
        if let Some(stamp) = stamp.filter(|_| matches!(access, Access::Read | Access::Write)) {
            stamp.touch(&self.settings, now_ms, &mut self.random);
        }
        if access != Access::Write && found {
            self.process.counters.hits += 1;
        } else if access != Access::Write {
            self.process.counters.misses += 1;
        }
        if !found && matches!(access, Access::Read | Access::Peek) {
            self.notify('m', "keymiss", db, key);
        }
        self.process.dbs[db].get(key).filter(|_| found)
    }

    pub fn fresh_stamp(&self) -> Stamp {
        Stamp::new(&self.settings, self.now_ms(), Usage::default())
    }

    /// Adds a key that is not there.
    pub fn add(&mut self, db: usize, key: &Word, state: Detached) {
        self.process.dbs[db].insert(key, state, &mut self.random);
        if self.behaviour.publishes_new {
            self.notify('n', "new", db, key);
        }
    }

    /// Stores a value under a name, whatever the name held.
    pub fn put(&mut self, db: usize, key: &Word, value: Value, deadline_ms: Option<i64>) {
        let type_name = value.type_name();
        if self.process.dbs[db].get(key).is_none() {
            return self.add(db, key, Detached { value, stamp: self.fresh_stamp(), deadline_ms });
        }
        let old = self.process.dbs[db].edit(key, |held| std::mem::replace(held, value));
        self.set_deadline(db, key, deadline_ms);
        self.announce_overwrite(db, key, old.is_some_and(|old| old.type_name() != type_name));
    }

    pub fn announce_overwrite(&mut self, db: usize, key: &Word, type_changed: bool) {
        if self.behaviour.publishes_overwrites {
            self.notify('o', "overwritten", db, key);
            if type_changed {
                self.notify('c', "type_changed", db, key);
            }
        }
    }

    pub fn set_deadline(&mut self, db: usize, key: &Word, deadline_ms: Option<i64>) {
        self.process.dbs[db].set_deadline(key, deadline_ms, &mut self.random);
    }

    /// Counts a change to the key, and publishes it.
    pub fn wrote(&mut self, class: char, event: &'static str, db: usize, key: &Word) {
        self.process.changes += 1;
        if self.settings.rank == Rank::Modification {
            let fresh = self.fresh_stamp();
            if let Some(stamp) = self.process.dbs[db].stamp_mut(key) {
                *stamp = fresh;
            }
        }
        self.notify(class, event, db, key);
    }

    /// Whether there was a key to delete.
    pub fn delete(&mut self, db: usize, key: &Word) -> bool {
        let found = self.process.dbs[db].remove(key).is_some();
        if found {
            self.wrote('g', "del", db, key);
        }
        found
    }

    pub fn is_emptied(&self, db: usize, key: &Word) -> bool {
        self.process.dbs[db].get(key).is_some_and(|entry| entry.value.members() == 0)
    }

    /// A collection goes with its last member.
    pub fn delete_if_emptied(&mut self, db: usize, key: &Word) -> bool {
        self.is_emptied(db, key) && self.delete(db, key)
    }

    /// Removes hash fields whose deadline has passed, and counts and records that. The event is the caller's.
    pub fn expire_fields(&mut self, db: usize, key: &Word, names: &[Word]) {
        self.process.dbs[db].edit(key, |value| {
            if let Some(hash) = Hash::of_mut(value) {
                names.iter().for_each(|name| _ = hash.remove(name));
            }
        });
        self.process.counters.expired_fields += names.len() as u64;
        if self.behaviour.reaps_fields_on_access {
            names.iter().for_each(|name| self.propagate(db, || vec!["HDEL".into(), key.clone(), name.clone()]));
        } else {
            self.propagate(db, || [&["HDEL".into(), key.clone()], names].concat());
        }
    }
}
