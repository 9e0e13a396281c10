//! Follows the records of an AOF: the database in use, transactions, flushes, and whatever names an asked key.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::command::{self, Command};
use super::effect::Effect;
use super::journal::{Journal, Slot, Stamp};
use super::keyspace::{Keyspace, State};
use super::record::{Listener, Record};
use super::tally::{Kind, Tally};
use crate::evidence::{Happening, Moment, Question, Removal};
use crate::files::glob;
use crate::files::wanted::Wanted;

pub struct Replay<'a> {
    question: &'a Question,
    wanted: &'a Wanted<'a>,
    db: u32,
    pub part: usize,
    pub in_transaction: bool,
    pub clock: Clock,
    pub keyspace: Keyspace,
    pub tally: Tally,
    /// Scripts recorded as they were sent, which can have done anything.
    pub scripts: u64,
    /// Keys named by a command that is not understood, and the first such command.
    pub blind_to: BTreeSet<usize>,
    pub unknown_command: Option<String>,
    /// Records that may be a flush under a name that `rename-command` gave it.
    pub renamed_wipes: u64,
}

impl<'a> Replay<'a> {
    /// `whole` says that the history begins with no keys but those that are then given a state.
    pub fn new(question: &'a Question, wanted: &'a Wanted<'a>, whole: bool, from: Moment) -> Self {
        let clock = Clock::starting(from);
        let stamp = Stamp { tick: clock.now.clone(), part: 0, byte: 0, lone_removals: 0 };
        let keyspace = Keyspace::new(whole, wanted.count(), Journal::new(question.window, wanted.count()), stamp);
        Self {
            question,
            wanted,
            db: 0,
            part: 0,
            in_transaction: false,
            clock,
            keyspace,
            tally: Tally::default(),
            scripts: 0,
            blind_to: BTreeSet::new(),
            unknown_command: None,
            renamed_wipes: 0,
        }
    }

    /// Takes the records so far as a state to begin from, and not as history.
    pub fn begin_history(&mut self, from: Moment) {
        self.clock = Clock::starting(from);
        self.keyspace.journal = Journal::new(self.question.window, self.wanted.count());
        self.tally = Tally::default();
    }

    /// Makes this the record that events come from.
    fn stamp(&mut self, record: &Record<'_>) -> &mut Keyspace {
        let keyspace = &mut self.keyspace;
        let Clock { now, lone_removals, .. } = &self.clock;
        keyspace.stamp = Stamp { tick: now.clone(), part: self.part, byte: record.byte, lone_removals: *lone_removals };
        keyspace.command.clear();
        keyspace.command.extend(record.verb().iter().take(32).map(|letter| char::from(letter.to_ascii_uppercase())));
        keyspace
    }

    fn announce(&mut self, record: &Record<'_>, what: Happening) -> &mut Keyspace {
        let keyspace = self.stamp(record);
        keyspace.journal.general(keyspace.stamp.clone(), what);
        keyspace
    }

    fn apply(&mut self, record: &Record<'_>, names_asked_key: bool) -> Option<()> {
        let (db, wanted) = (self.db, self.wanted);
        match command::classify(record.verb()) {
            Some(Command::Select) => self.db = record.number(1)?,
            Some(Command::Multi) => self.in_transaction = true,
            Some(Command::Exec) => self.in_transaction = false,
            Some(Command::Delete) => self.delete(record, names_asked_key),
            Some(Command::FlushAll) => self.announce(record, Happening::Flush { all: true, db: None }).flush(None),
            Some(Command::FlushDb) => {
                self.announce(record, Happening::Flush { all: false, db: Some(db) }).flush(Some(db));
            }
            Some(Command::SwapDb) => {
                let (one, other) = (record.number(1)?, record.number(2)?);
                self.announce(record, Happening::Swap { dbs: Some((one, other)) }).swap(one, other);
            }
            Some(Command::TrimSlots) => {
                let ends: Vec<u16> = (3..record.words_from(0).len()).map_while(|index| record.number(index)).collect();
                let holds = |slot| ends.chunks_exact(2).any(|range| (range[0]..=range[1]).contains(&slot));
                self.stamp(record).sweep_where(db, |key| holds(wanted.key(key).slot()), Some(Removal::Migrated));
            }
            // A client and a finished slot migration both write it.
            Some(Command::Cluster) if record.option("flushslot", 1) == Some(1) => {
                let (slot, keyspace) = (record.number::<u16>(2)?, self.stamp(record));
                keyspace.command.push_str(" FLUSHSLOT");
                keyspace.sweep_where(db, |key| wanted.key(key).slot() == slot, None);
            }
            Some(Command::Script) => {
                self.scripts += 1;
                self.keyspace.forget();
            }
            Some(Command::Cluster | Command::Other) => {}
            None if has_the_arguments_of_a_wipe(record) => {
                self.renamed_wipes += 1;
                self.keyspace.forget();
            }
            _ if !names_asked_key => {}
            Some(command) => Effect { record, db, wanted, keyspace: self.stamp(record) }.apply(command)?,
            None => {
                // Modules put a dot in their names. Any other was given by `rename-command`, and is a secret.
                let name = Some(&self.stamp(record).command).filter(|name| name.contains('.')).cloned();
                self.unknown_command.get_or_insert(name.unwrap_or_else(|| "a renamed or unknown command".into()));
                for key in record.words_from(1).filter_map(|word| wanted.find(word)) {
                    self.blind_to.insert(key);
                    *self.keyspace.state(Slot { db, key }) = State::unknown();
                }
            }
        }
        Some(())
    }

    /// The server writes its own removals in upper case with one key; a client's are written as they were sent.
    fn delete(&mut self, record: &Record<'_>, names_asked_key: bool) {
        let (db, wanted, in_transaction) = (self.db, self.wanted, self.in_transaction);
        let (lone, unlink) = (record.count == 2, record.verb().len() > 3);
        let by_client = !lone || !matches!(record.verb(), b"DEL" | b"UNLINK");
        if !by_client {
            self.clock.count_lone_removal();
        }
        if self.question.keys.is_empty() {
            self.count(record, Kind { db, by_client, unlink, in_transaction: in_transaction && !by_client });
        }
        if !names_asked_key {
            return;
        }
        let keyspace = self.stamp(record);
        for key in record.words_from(1).filter_map(|word| wanted.find(word)) {
            let (slot, how) = (Slot { db, key }, Removal::Command(Some(keyspace.command.clone())));
            match (by_client, lone) {
                (false, _) => keyspace.remove_unattributed(slot, unlink, in_transaction),
                (true, true) => _ = keyspace.remove(slot, how),
                (true, false) => keyspace.sweep(slot, how),
            }
        }
    }

    fn count(&mut self, record: &Record<'_>, kind: Kind) {
        let count = match &self.question.pattern {
            Some(pattern) => record.words_from(1).filter(|name| glob::matches(&pattern.0, name)).count() as u64,
            None => record.count - 1,
        };
        if count > 0 && self.clock.now.when().overlaps(self.question.window) {
            self.tally.add(&self.clock.now, kind, count);
            self.tally.generous |= record.count > 2;
        }
    }
}

/// Those of FLUSHALL and FLUSHDB, which no other write has. A module's command has a dot in its name.
#[inline]
fn has_the_arguments_of_a_wipe(record: &Record<'_>) -> bool {
    let is_mode = |mode| record.option(mode, 1).is_some();
    (record.count == 1 || (record.count == 2 && (is_mode("async") || is_mode("sync"))))
        && !record.verb().contains(&b'.')
}

impl Listener for Replay<'_> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        let names_asked_key = record.words_from(1).any(|word| self.wanted.find(word).is_some());
        if names_asked_key || command::may_be_general(record.verb()) || has_the_arguments_of_a_wipe(record) {
            self.apply(record, names_asked_key);
        }
    }

    fn mark(&mut self, seconds: i64) {
        self.clock.mark(seconds);
    }
}
