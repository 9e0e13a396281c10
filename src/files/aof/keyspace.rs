//! What the records so far show of each asked key, in every database, and the events that each step yields.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::journal::{Journal, Slot, Stamp};
use super::members::{Gain, Loss, Members};
use crate::evidence::{Change, Moment, Removal, Ttl};
use crate::files::FIRST_SERVER;

/// Names of members to remember, for all keys together.
const NAMES_BUDGET: usize = 500_000;
/// A lagging replica records deadlines that have passed on the way, so only one that is long past counts as such.
const CLEARLY_PAST_MS: i64 = 3_600_000;

#[derive(Clone)]
pub struct State {
    pub exists: Option<bool>,
    pub type_name: Option<Cow<'static, str>>,
    pub ttl: Ttl,
    pub members: Members,
    /// No hash field can expire before this.
    pub fields_expire_from: Moment,
    /// It has been reported gone, and the server may still record its own removal of it.
    lingers: bool,
}

impl State {
    pub fn unknown() -> Self {
        let (members, fields_expire_from) = (Members::UNKNOWN, Moment::EARLIEST);
        Self { exists: None, type_name: None, ttl: Ttl::Unknown, members, fields_expire_from, lingers: false }
    }

    fn absent() -> Self {
        let (members, fields_expire_from) = (Members::none(), Moment::LATEST);
        Self { exists: Some(false), ttl: Ttl::None, members, fields_expire_from, ..Self::unknown() }
    }

    pub fn holding(type_name: Option<Cow<'static, str>>, ttl: Ttl) -> Self {
        Self { exists: Some(true), type_name, ttl, ..Self::unknown() }
    }

    fn is_other_than(&self, type_name: Option<&str>) -> bool {
        self.type_name.as_deref().zip(type_name).is_some_and(|(held, new)| held != new)
    }
}

#[derive(Default)]
struct Database {
    /// Whether a key without a state is absent, and not merely unknown.
    whole: bool,
    states: BTreeMap<usize, State>,
}

pub struct Keyspace {
    databases: BTreeMap<u32, Database>,
    /// As [`Database::whole`], for databases that have not been met.
    whole: bool,
    most_names: usize,
    pub journal: Journal,
    /// Of the record being applied.
    pub stamp: Stamp,
    pub command: String,
}

impl Keyspace {
    pub fn new(whole: bool, keys: usize, journal: Journal, stamp: Stamp) -> Self {
        let most_names = NAMES_BUDGET / keys.max(1);
        Self { databases: BTreeMap::new(), whole, most_names, journal, stamp, command: String::new() }
    }

    fn database(&mut self, db: u32) -> &mut Database {
        self.databases.entry(db).or_insert_with(|| Database { whole: self.whole, ..Database::default() })
    }

    pub fn state(&mut self, slot: Slot) -> &mut State {
        let Database { whole, states } = self.database(slot.db);
        states.entry(slot.key).or_insert_with(if *whole { State::absent } else { State::unknown })
    }

    pub fn existing(&self) -> impl Iterator<Item = (Slot, &State)> {
        let states = self
            .databases
            .iter()
            .flat_map(|(&db, database)| database.states.iter().map(move |(&key, state)| (Slot { db, key }, state)));
        states.filter(|(_, state)| state.exists == Some(true))
    }

    /// Something happened that the records do not show.
    pub fn forget(&mut self) {
        self.databases.clear();
        self.whole = false;
    }

    fn note(&mut self, slot: Slot, change: Change) {
        self.journal.change(slot, self.stamp.clone(), change);
    }

    fn note_written(&mut self, slot: Slot, ttl: Option<Ttl>) {
        let type_name = self.state(slot).type_name.as_deref().map(String::from);
        self.note(slot, Change::Written { command: self.command.clone(), type_name, ttl });
        ttl.into_iter().for_each(|ttl| self.check_deadline(slot, ttl));
    }

    /// A command that changes the value in place, or creates it.
    pub fn update(&mut self, slot: Slot, type_name: &'static str, gain: Gain<'_>) {
        let most_names = self.most_names;
        let state = self.state(slot);
        if state.is_other_than(Some(type_name)) {
            // The command would have failed, had the old value still been there.
            *state = State::absent();
        }
        let ttl = match (state.exists, state.ttl) {
            (Some(false), _) => Some(Ttl::None),
            (None, Ttl::Some | Ttl::Until(_)) => Some(Ttl::Unknown),
            _ => None,
        };
        (state.exists, state.lingers) = (Some(true), false);
        (state.type_name, state.ttl) = (Some(type_name.into()), ttl.unwrap_or(state.ttl));
        state.members.gain(gain, most_names);
        self.note_written(slot, ttl);
    }

    /// A command that puts a whole value under the name. `another_key` is for RENAME and its like, which replace the
    /// key even by one of the same type.
    pub fn replace(&mut self, slot: Slot, new: State, another_key: bool) {
        let ttl = new.ttl;
        let old = std::mem::replace(self.state(slot), new.clone());
        if old.exists == Some(true) && (another_key || old.is_other_than(new.type_name.as_deref())) {
            self.note(slot, Change::Removed(Removal::Overwritten(self.command.clone())));
        }
        self.note_written(slot, Some(ttl));
    }

    /// A command that stores a result. An empty result removes the key, and is only recorded if it did.
    pub fn store(&mut self, slot: Slot, type_name: &'static str) {
        let stored = State::holding(Some(type_name.into()), Ttl::None);
        let old = self.state(slot);
        match old.exists {
            Some(false) => return self.replace(slot, stored, false),
            Some(true) if old.is_other_than(Some(type_name)) => {
                self.note(slot, Change::Removed(Removal::Overwritten(self.command.clone())));
            }
            _ => {
                self.note(slot, Change::TtlSet(Ttl::None));
                self.note(slot, Change::Shrunk { command: self.command.clone() });
            }
        }
        *self.state(slot) = State { exists: None, ..stored };
    }

    /// `like_expiry` is for an upper-case HDEL, which is also how the server records a field's expiry.
    pub fn shrink(&mut self, slot: Slot, type_name: &'static str, loss: Loss<'_>, like_expiry: bool) {
        let (command, until) = (self.command.clone(), self.stamp.tick.when().to);
        let state = self.existed(slot);
        state.type_name = Some(type_name.into());
        state.members.lose(loss);
        let perhaps_expiry = like_expiry && state.fields_expire_from <= until.min(Moment::LATEST.plus_ms(-1));
        match state.members.any_left() {
            Some(true) => self.note_written(slot, None),
            Some(false) if !perhaps_expiry => _ = self.remove(slot, Removal::Emptied(command)),
            left => {
                (state.exists, state.lingers) = (left, left.is_some());
                if left.is_some() {
                    (state.ttl, state.members) = (Ttl::None, Members::none());
                }
                self.note(slot, Change::Shrunk { command });
            }
        }
    }

    /// The state of a key that this record shows to have existed, whatever was thought.
    pub fn existed(&mut self, slot: Slot) -> &mut State {
        let state = self.state(slot);
        if state.exists == Some(false) {
            *state = State::unknown();
        }
        state.exists = Some(true);
        state
    }

    pub fn set_ttl(&mut self, slot: Slot, ttl: Ttl) {
        self.existed(slot).ttl = ttl;
        self.note(slot, Change::TtlSet(ttl));
        self.check_deadline(slot, ttl);
    }

    fn check_deadline(&mut self, slot: Slot, ttl: Ttl) {
        let past = self.stamp.tick.when().from.plus_ms(-CLEARLY_PAST_MS).max(FIRST_SERVER);
        if matches!(ttl, Ttl::Until(deadline) if deadline < past) {
            self.remove(slot, Removal::PastDeadline);
            self.state(slot).lingers = true;
        }
    }

    pub fn set_field_ttl(&mut self, slot: Slot, deadline: Option<Moment>) {
        let state = self.existed(slot);
        state.fields_expire_from = state.fields_expire_from.min(deadline.unwrap_or(Moment::EARLIEST));
        self.note(slot, Change::FieldTtlSet(deadline));
    }

    /// A record that is only written if it found the key. Returns what the key was.
    pub fn remove(&mut self, slot: Slot, how: Removal) -> State {
        let old = std::mem::replace(self.existed(slot), State::absent());
        self.note(slot, Change::Removed(how));
        old
    }

    /// A lone upper-case DEL or UNLINK, which may be the server tidying up after what has been reported.
    pub fn remove_unattributed(&mut self, slot: Slot, unlink: bool, in_transaction: bool) {
        let state = self.state(slot);
        if !state.lingers {
            self.remove(slot, Removal::Unattributed { unlink: Some(unlink), in_transaction, alike: 1 });
        } else if std::mem::replace(state, State::absent()).type_name.is_some() {
            // No client can delete a hash that has no fields left: this is how Valkey ends a field expiry.
            self.note(slot, Change::Removed(Removal::FieldsExpired));
        }
    }

    /// A command that removes the key if it is there, and is recorded either way.
    pub fn sweep(&mut self, slot: Slot, how: Removal) {
        let old = std::mem::replace(self.state(slot), State::absent());
        self.note_swept(slot, &old, how);
    }

    fn note_swept(&mut self, slot: Slot, old: &State, how: Removal) {
        match old.exists {
            Some(true) => self.note(slot, Change::Removed(how)),
            None => self.note(slot, Change::Targeted { command: self.command.clone() }),
            Some(false) => {}
        }
    }

    /// Sweeps the keys that have a state and pass the test. Without `how`, the cause is not known.
    pub fn sweep_where(&mut self, db: u32, test: impl Fn(usize) -> bool, how: Option<Removal>) {
        let keys: Vec<_> = self.database(db).states.keys().copied().filter(|&key| test(key)).collect();
        for slot in keys.into_iter().map(|key| Slot { db, key }) {
            let state = self.state(slot);
            state.exists = state.exists.filter(|&exists| !exists || how.is_some());
            self.sweep(slot, how.clone().unwrap_or(Removal::Flushed));
        }
    }

    /// `None` is every database.
    pub fn flush(&mut self, db: Option<u32>) {
        let flushed = match db {
            Some(db) => [(db, std::mem::replace(self.database(db), Database { whole: true, ..<_>::default() }))].into(),
            None => std::mem::take(&mut self.databases),
        };
        self.whole |= db.is_none();
        for (db, database) in flushed {
            database.states.iter().for_each(|(&key, old)| self.note_swept(Slot { db, key }, old, Removal::Flushed));
        }
    }

    pub fn swap(&mut self, one: u32, other: u32) {
        if one == other {
            return;
        }
        let moved = [(one, other), (other, one)].map(|(from, to)| (from, to, std::mem::take(self.database(from))));
        for (db, _, database) in &moved {
            database
                .states
                .iter()
                .for_each(|(&key, old)| self.note_swept(Slot { db: *db, key }, old, Removal::Swapped));
        }
        for (_, db, database) in moved {
            let arrived: Vec<_> = database.states.iter().map(|(&key, state)| (key, state.exists, state.ttl)).collect();
            self.databases.insert(db, database);
            for (key, exists, ttl) in arrived {
                match exists {
                    Some(true) => self.note_written(Slot { db, key }, Some(ttl)),
                    None => self.note(Slot { db, key }, Change::Shrunk { command: self.command.clone() }),
                    Some(false) => {}
                }
            }
        }
    }
}
