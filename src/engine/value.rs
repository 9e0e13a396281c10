//! The five types of value, each keeping count of the memory that it stands for.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::Word;

/// What a collection spends on each member, besides its bytes.
const MEMBER_BYTES: u64 = 8;
const COLLECTION_BYTES: u64 = 32;

fn member_bytes(word: &Word) -> u64 {
    word.size() as u64 + MEMBER_BYTES
}

#[derive(Clone)]
pub enum Value {
    String(Word),
    Hash(Box<Hash>),
    List(Box<List>),
    Set(Box<Set>),
    SortedSet(Box<SortedSet>),
}

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::Hash(_) => "hash",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::SortedSet(_) => "zset",
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::String(word) => word.size() as u64,
            Self::Hash(hash) => COLLECTION_BYTES + hash.bytes,
            Self::List(list) => COLLECTION_BYTES + list.bytes,
            Self::Set(set) => COLLECTION_BYTES + set.bytes,
            Self::SortedSet(set) => COLLECTION_BYTES + set.bytes,
        }
    }

    /// A string counts as one member.
    pub fn members(&self) -> usize {
        match self {
            Self::String(_) => 1,
            Self::Hash(hash) => hash.fields.len(),
            Self::List(list) => list.items.len(),
            Self::Set(set) => set.members.len(),
            Self::SortedSet(set) => set.scores.len(),
        }
    }

    pub fn first_field_deadline_ms(&self) -> Option<i64> {
        Hash::of(self)?.by_deadline.first().map(|(deadline_ms, _)| *deadline_ms)
    }
}

/// One of the types that a [`Value`] can be.
pub trait Kind: Default {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
    fn into_value(self) -> Value;
}

macro_rules! kinds {
    ($($kind:ident => $variant:ident,)*) => {
        $(impl Kind for $kind {
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }

            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }

            fn into_value(self) -> Value {
                Value::$variant(self.into())
            }
        })*
    };
}

kinds! {
    Word => String,
    Hash => Hash,
    List => List,
    Set => Set,
    SortedSet => SortedSet,
}

#[derive(Clone, Default)]
pub struct Hash {
    fields: BTreeMap<Word, Field>,
    by_deadline: BTreeSet<(i64, Word)>,
    bytes: u64,
}

#[derive(Clone)]
pub struct Field {
    pub value: Word,
    pub deadline_ms: Option<i64>,
}

impl Hash {
    pub fn fields(&self) -> &BTreeMap<Word, Field> {
        &self.fields
    }

    /// Whether the field is new.
    pub fn insert(&mut self, name: &Word, field: Field) -> bool {
        let new = self.remove(name).is_none();
        self.bytes += member_bytes(name) + member_bytes(&field.value);
        self.by_deadline.extend(field.deadline_ms.map(|deadline_ms| (deadline_ms, name.clone())));
        self.fields.insert(name.clone(), field);
        new
    }

    pub fn remove(&mut self, name: &Word) -> Option<Field> {
        let field = self.fields.remove(name)?;
        self.bytes -= member_bytes(name) + member_bytes(&field.value);
        if let Some(deadline_ms) = field.deadline_ms {
            self.by_deadline.remove(&(deadline_ms, name.clone()));
        }
        Some(field)
    }

    pub fn set_deadline(&mut self, name: &Word, deadline_ms: Option<i64>) {
        if let Some(field) = self.remove(name) {
            self.insert(name, Field { deadline_ms, ..field });
        }
    }

    pub fn has_deadlines(&self) -> bool {
        !self.by_deadline.is_empty()
    }

    pub fn stale_fields(&self, now_ms: i64) -> Vec<Word> {
        let stale = self.by_deadline.iter().take_while(|(deadline_ms, _)| *deadline_ms < now_ms);
        stale.map(|(_, name)| name.clone()).collect()
    }

    /// When the last field expires, if every field has a TTL.
    pub fn last_deadline_ms(&self) -> Option<i64> {
        self.by_deadline.last().filter(|_| self.by_deadline.len() == self.fields.len()).map(|(at_ms, _)| *at_ms)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Left,
    Right,
}

#[derive(Clone, Default)]
pub struct List {
    items: VecDeque<Word>,
    bytes: u64,
}

impl List {
    pub fn items(&self) -> &VecDeque<Word> {
        &self.items
    }

    pub fn push(&mut self, end: End, item: Word) {
        self.bytes += member_bytes(&item);
        if end == End::Left { self.items.push_front(item) } else { self.items.push_back(item) }
    }

    pub fn pop(&mut self, end: End) -> Option<Word> {
        let item = if end == End::Left { self.items.pop_front() } else { self.items.pop_back() }?;
        self.bytes -= member_bytes(&item);
        Some(item)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Word) -> bool) {
        self.items.retain(keep);
        self.bytes = self.items.iter().map(member_bytes).sum();
    }
}

#[derive(Clone, Default)]
pub struct Set {
    members: IndexSet<Word, FixedState>,
    bytes: u64,
}

impl Set {
    pub fn members(&self) -> &IndexSet<Word, FixedState> {
        &self.members
    }

    pub fn insert(&mut self, member: &Word) -> bool {
        let new = self.members.insert(member.clone());
        self.bytes += if new { member_bytes(member) } else { 0 };
        new
    }

    pub fn remove(&mut self, member: &Word) -> bool {
        let found = self.members.swap_remove(member);
        self.bytes -= if found { member_bytes(member) } else { 0 };
        found
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Score(f64);

impl Eq for Score {}

impl Ord for Score {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Score {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Default)]
pub struct SortedSet {
    scores: BTreeMap<Word, f64>,
    ranked: BTreeSet<(Score, Word)>,
    bytes: u64,
}

impl SortedSet {
    pub fn score(&self, member: &Word) -> Option<f64> {
        self.scores.get(member).copied()
    }

    pub fn ranked(&self) -> impl DoubleEndedIterator<Item = (&Word, f64)> + ExactSizeIterator {
        self.ranked.iter().map(|(score, member)| (member, score.0))
    }

    pub fn insert(&mut self, member: &Word, score: f64) {
        self.remove(member);
        self.bytes += member_bytes(member) + MEMBER_BYTES;
        self.scores.insert(member.clone(), score);
        self.ranked.insert((Score(score), member.clone()));
    }

    pub fn remove(&mut self, member: &Word) -> bool {
        let Some(score) = self.scores.remove(member) else { return false };
        self.bytes -= member_bytes(member) + MEMBER_BYTES;
        self.ranked.remove(&(Score(score), member.clone()))
    }
}
