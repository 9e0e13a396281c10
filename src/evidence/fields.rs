//! INFO's fields by name. A week of snapshots has a million, so readings that were saved alike share their names.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexSet;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type Names = Arc<IndexSet<CompactString, foldhash::fast::RandomState>>;

/// A snapshot has two sets of names for each role and version.
const MOST_SETS_REMEMBERED: usize = 16;

thread_local! {
    static RECENT: RefCell<VecDeque<Names>> = RefCell::default();
}

/// In the order in which they were first set.
#[derive(Clone, Default)]
pub struct Fields {
    names: Names,
    values: Vec<CompactString>,
}

impl Fields {
    pub fn get(&self, name: &str) -> Option<&str> {
        Some(&self.values[self.names.get_index_of(name)?])
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names.iter().zip(&self.values).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn insert(&mut self, name: impl Into<CompactString>, value: impl Into<CompactString>) {
        match Arc::make_mut(&mut self.names).insert_full(name.into()) {
            (_, true) => self.values.push(value.into()),
            (index, false) => self.values[index] = value.into(),
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        *self = self.iter().filter(|(name, _)| keeps(name)).collect();
    }

    fn sharing(names: &[Name<'_>], mut values: Vec<CompactString>) -> Self {
        RECENT.with_borrow_mut(|recent| {
            let are_these =
                |known: &&Names| known.len() == names.len() && known.iter().zip(names).all(|(a, b)| *a == b.0);
            if let Some(known) = recent.iter().find(are_these) {
                values.shrink_to_fit();
                return Self { names: known.clone(), values };
            }
            let fields: Self = names.iter().map(|name| &*name.0).zip(values).collect();
            recent.push_front(fields.names.clone());
            recent.truncate(MOST_SETS_REMEMBERED);
            fields
        })
    }
}

impl<N: Into<CompactString>, V: Into<CompactString>> Extend<(N, V)> for Fields {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(name, value)| self.insert(name, value));
    }
}

impl<N: Into<CompactString>, V: Into<CompactString>> FromIterator<(N, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut fields = Self::default();
        fields.extend(pairs);
        fields
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// Borrowed from the text where it has no escapes.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

struct Saved;

impl<'de> Visitor<'de> for Saved {
    type Value = Fields;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map of INFO's fields")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Fields, M::Error> {
        let (names, values): (Vec<Name<'de>>, Vec<CompactString>) =
            std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>()?;
        Ok(Fields::sharing(&names, values))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Fields {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn readings_share_their_names_and_a_change_to_one_leaves_the_other() {
        let (mut first, second) = (read(r#"{"b":"1","a":"2"}"#), read(r#"{"b":"3","\u0061":"4"}"#));
        assert!(Arc::ptr_eq(&first.names, &second.names));
        first.extend([("c", "5"), ("b", "6")]);
        assert_eq!(serde_json::to_string(&first).unwrap(), r#"{"b":"6","a":"2","c":"5"}"#);
        assert_eq!(second.iter().collect::<Vec<_>>(), [("b", "3"), ("a", "4")]);
    }

    #[test]
    fn names_in_another_order_or_given_twice_keep_their_own_values() {
        for json in [r#"{"a":"1","b":"2"}"#, r#"{"b":"2","a":"1"}"#, r#"{"a":"0","b":"2","a":"1"}"#].repeat(2) {
            assert_eq!(read(json), Fields::from_iter([("a", "1"), ("b", "2")]), "{json}");
        }
    }
}
