//! What a node tells the outside: keyspace events, and the records of its AOF and replication stream.

use super::Word;
use super::node::{Caller, Node};
use crate::evidence::{Key, Moment};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyEvent {
    /// On the node's clock.
    pub at: Moment,
    pub db: u32,
    pub key: Key,
    /// As it is published: `del`, `expired`, `rename_from`.
    pub name: &'static str,
    /// Its letter in `notify-keyspace-events`.
    pub class: char,
}

/// One command of the AOF or the replication stream. The SELECT that would come before it is in `db`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// On the clock of the node that wrote it.
    pub at: Moment,
    pub db: u32,
    pub words: Vec<Word>,
}

impl Record {
    /// Its size on the wire, with a SELECT if the stream was in another database.
    pub(super) fn bytes_after(&self, selected: &mut Option<u32>) -> u64 {
        let digits = |number: usize| number.checked_ilog10().unwrap_or(0) as usize + 1;
        let bulk = |size: usize| digits(size) + size + 5;
        let select = if selected.replace(self.db) == Some(self.db) { 0 } else { 16 + bulk(digits(self.db as usize)) };
        (select + digits(self.words.len()) + 3 + self.words.iter().map(|word| bulk(word.size())).sum::<usize>()) as u64
    }
}

#[derive(Clone)]
struct Effect {
    db: usize,
    words: Vec<Word>,
    /// The form for replicas, where it is not the AOF's.
    relative: Option<Vec<Word>>,
}

#[derive(Clone, Default)]
pub struct Journal {
    /// The keys whose events are kept; all keys if empty.
    pub listening: Option<Vec<Key>>,
    pub events: Vec<KeyEvent>,
    /// What the running command has done so far.
    effects: Vec<Effect>,
}

impl Node {
    pub fn notify(&mut self, class: char, name: &'static str, db: usize, key: &Word) {
        let Some(wanted) = &self.journal.listening else { return };
        let heard = wanted.is_empty() || wanted.iter().any(|wanted| wanted.0 == key.bytes());
        if heard && self.process.caller != Caller::Loader {
            let event = KeyEvent { at: Moment(self.now_ms()), db: db as u32, key: Key(key.to_vec()), name, class };
            self.journal.events.push(event);
        }
    }

    /// Whether anything would keep a record. Building one is most of the cost of a write.
    pub fn keeps_records(&self) -> bool {
        self.process.caller != Caller::Loader && (self.disk.appending || self.process.history.has_backlog())
    }

    pub fn propagate(&mut self, db: usize, words: impl FnOnce() -> Vec<Word>) {
        if self.keeps_records() {
            self.journal.effects.push(Effect { db, words: words(), relative: None });
        }
    }

    /// Gives the latest effect the form in which old versions send it to replicas.
    pub fn replicate_as(&mut self, words: impl FnOnce() -> Vec<Word>) {
        if let Some(effect) = self.journal.effects.last_mut().filter(|_| !self.behaviour.replicates_absolute_deadlines)
        {
            effect.relative = Some(words());
        }
    }

    /// Records a removal by the server itself, whose verb follows a `lazyfree-*` setting.
    pub fn propagate_removal(&mut self, db: usize, key: &Word, lazy_setting: &str) {
        if self.keeps_records() {
            let verb = if self.settings.is_on(lazy_setting) { "UNLINK" } else { "DEL" };
            self.propagate(db, || vec![verb.into(), key.clone()]);
        }
    }

    pub fn pending_effects(&self) -> usize {
        self.journal.effects.len()
    }

    /// Writes out the effects so far, as one transaction if `atomic`.
    pub fn commit(&mut self, atomic: bool) {
        let (Some(first), Some(last)) = (self.journal.effects.first(), self.journal.effects.last()) else { return };
        let marker = |word: &str, db| atomic.then(|| Effect { db, words: vec![word.into()], relative: None });
        let (multi, exec) = (marker("MULTI", first.db), marker("EXEC", last.db));
        for effect in multi.into_iter().chain(std::mem::take(&mut self.journal.effects)).chain(exec) {
            let record = Record { at: Moment(self.now_ms()), db: effect.db as u32, words: effect.words };
            self.disk.append(&record);
            if !self.is_replica() {
                self.stream(Record { words: effect.relative.unwrap_or(record.words), ..record });
            }
        }
    }
}
