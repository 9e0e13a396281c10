//! One running command: its words, its node, and what every handler needs of them.

use std::ops::Range;

use super::Session;
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::node::Node;
use crate::engine::store::Db;
use crate::engine::value::Kind;

/// The error is the whole line of the reply.
pub type Outcome<T = Answer> = Result<T, String>;

pub const SYNTAX: &str = "ERR syntax error";
pub const NOT_AN_INTEGER: &str = "ERR value is not an integer or out of range";
const WRONG_TYPE: &str = "WRONGTYPE Operation against a key holding the wrong kind of value";

pub struct Call<'a> {
    pub node: &'a mut Node,
    pub session: &'a mut Session,
    pub name: &'static str,
    pub words: &'a [Word],
    /// Whether it has put its own records in the stream, in place of the words as sent.
    pub rewritten: bool,
    /// What it would cost a real server, which only the slow log and command statistics see.
    pub cost_us: u64,
}

pub fn integer(word: &Word) -> Outcome<i64> {
    word.integer().ok_or_else(|| NOT_AN_INTEGER.into())
}

pub fn count(word: &Word) -> Outcome<usize> {
    let count = word.integer().and_then(|number| usize::try_from(number).ok());
    count.ok_or_else(|| "ERR value is out of range, must be positive".into())
}

/// The places from `start` to `stop`, both included and counted from the end if negative.
pub fn places(start: i64, stop: i64, length: usize) -> Range<usize> {
    let from_start = |place: i64| if place < 0 { place + length as i64 } else { place };
    let end = from_start(stop).saturating_add(1).clamp(0, length as i64) as usize;
    (from_start(start).max(0) as usize).min(end)..end
}

pub fn wrong_arity(name: &str) -> String {
    format!("ERR wrong number of arguments for '{name}' command")
}

impl<'a> Call<'a> {
    /// The first argument.
    pub fn key(&self) -> &'a Word {
        &self.words[1]
    }

    pub fn db(&self) -> usize {
        self.session.db
    }

    pub fn store(&mut self) -> &mut Db {
        &mut self.node.process.dbs[self.session.db]
    }

    pub fn exists(&mut self, key: &Word, access: Access) -> bool {
        self.node.find(self.session.db, key, access).is_some()
    }

    /// The key's value, which must be of this kind if it exists.
    pub fn find<K: Kind>(&mut self, key: &Word, access: Access) -> Outcome<Option<&K>> {
        let entry = self.node.find(self.session.db, key, access);
        entry.map(|entry| K::of(&entry.value).ok_or_else(|| WRONG_TYPE.into())).transpose()
    }

    /// A value that this command has already found.
    pub fn found<K: Kind>(&self, key: &Word) -> Option<&K> {
        K::of(&self.node.process.dbs[self.session.db].get(key)?.value)
    }

    /// Changes a value that this command has already found, or else a new, empty one.
    pub fn change<K: Kind, T>(&mut self, key: &Word, change: impl FnOnce(&mut K) -> T) -> T {
        if self.store().get(key).is_none() {
            self.node.put(self.session.db, key, K::default().into_value(), None);
        }
        self.store().edit(key, |value| K::of_mut(value).map(change)).flatten().expect("its kind has been checked")
    }

    pub fn wrote(&mut self, class: char, event: &'static str, key: &Word) {
        self.node.wrote(class, event, self.session.db, key);
    }

    /// Publishes a removal of members, and deletes the key if none is left.
    pub fn shrank(&mut self, class: char, event: &'static str, key: &Word) {
        self.wrote(class, event, key);
        self.node.delete_if_emptied(self.session.db, key);
    }

    /// SREM and its like: removes each argument after the key, and answers how many were there.
    pub fn remove_members<K: Kind>(&mut self, class: char, remove: fn(&mut K, &Word) -> bool) -> Outcome {
        let (key, members) = (self.key(), &self.words[2..]);
        if self.find::<K>(key, Access::Write)?.is_none() {
            return Ok(Answer::Integer(0));
        }
        let removed = self.change(key, |held: &mut K| members.iter().filter(|member| remove(held, member)).count());
        if removed > 0 {
            self.shrank(class, self.name, key);
        }
        Ok(Answer::count(removed))
    }

    /// LLEN and its like.
    pub fn count_members<K: Kind>(&mut self) -> Outcome {
        let key = self.key();
        let found = self.find::<K>(key, Access::Read)?.is_some();
        Ok(Answer::count(self.store().get(key).filter(|_| found).map_or(0, |entry| entry.value.members())))
    }

    pub fn rewrite(&mut self, words: impl FnOnce() -> Vec<Word>) {
        self.rewritten = true;
        self.node.propagate(self.session.db, words);
    }

    /// Puts a DEL or an UNLINK of the key in the stream, as this `lazyfree-*` setting has it.
    pub fn rewrite_as_removal(&mut self, lazy_setting: &str) {
        self.rewritten = true;
        self.node.propagate_removal(self.session.db, &self.words[1], lazy_setting);
    }

    /// A database's number, which is then ready for use.
    pub fn open_db(&mut self, number: i64) -> Outcome<usize> {
        if !(0..self.node.settings.number("databases")).contains(&number) {
            return Err("ERR DB index is out of range".into());
        }
        self.node.open_db(number as usize);
        Ok(number as usize)
    }
}
