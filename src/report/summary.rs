//! Many keys' verdicts, counted by cause and key prefix, and the few that stand for the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Report;
use super::text::cause_label;
use crate::evidence::Key;
use crate::phrase;
use crate::playbook::{Cause, Confidence};
use crate::verdict::Verdict;

/// With more keys than this, a report opens with the summary and shows one key of each cause in full.
const MOST_CASES_IN_FULL: usize = 3;
const MOST_PREFIXES_SHOWN: usize = 5;
pub(super) const HEADER: [&str; 4] = ["Cause", "Confidence", "Keys", "By prefix"];

/// The keys that share a cause and a confidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub cause: Cause,
    pub confidence: Confidence,
    pub keys: u64,
    /// Commonest first.
    pub prefixes: Vec<Prefix>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prefix {
    /// With its last separator; empty for names that have none.
    pub prefix: Key,
    pub keys: u64,
}

/// The part of a name that says what sort of key it is: up to two segments, without the last and without an id.
pub fn prefix_of(name: &[u8]) -> &[u8] {
    let Some(separator) = b":/|._-".iter().find(|separator| name.contains(separator)) else { return &[] };
    let mut segments =
        name.split_inclusive(|byte| byte == separator).filter(|segment| segment.ends_with(&[*separator]));
    let first = segments.next().unwrap_or_default();
    let second = segments.next().filter(|segment| !segment.iter().any(u8::is_ascii_digit)).unwrap_or_default();
    &name[..first.len() + second.len()]
}

/// Largest first, except that the keys which are there come last.
pub(super) fn groups(keys: &[Key], cases: &[Verdict]) -> Vec<Group> {
    let mut counts: BTreeMap<_, BTreeMap<&[u8], u64>> = BTreeMap::new();
    for (key, case) in keys.iter().zip(cases) {
        *counts.entry((case.cause, case.confidence)).or_default().entry(prefix_of(&key.0)).or_default() += 1;
    }
    let group = |((cause, confidence), counts): (_, BTreeMap<&[u8], u64>)| {
        let mut prefixes: Vec<_> = counts.iter().map(|(&name, &keys)| Prefix { prefix: name.into(), keys }).collect();
        prefixes.sort_by_key(|prefix| Reverse(prefix.keys));
        Group { cause, confidence, keys: counts.values().sum(), prefixes }
    };
    let mut groups: Vec<_> = counts.into_iter().map(group).collect();
    groups.sort_by_key(|group| (group.cause == Cause::Present, Reverse(group.keys)));
    groups
}

impl Group {
    pub(super) fn holds(&self, case: &Verdict) -> bool {
        (case.cause, case.confidence) == (self.cause, self.confidence)
    }

    pub(super) fn row(&self) -> [String; 4] {
        let (shown, rest) = self.prefixes.split_at(self.prefixes.len().min(MOST_PREFIXES_SHOWN));
        let named = shown.iter().map(|Prefix { prefix, keys }| match prefix.0.is_empty() {
            true => format!("no prefix ({})", phrase::count(*keys)),
            false => format!("{prefix}* ({})", phrase::count(*keys)),
        });
        let others = rest.iter().map(|prefix| prefix.keys).reduce(u64::saturating_add);
        let all: Vec<_> = named.chain(others.map(|keys| format!("others ({})", phrase::count(keys)))).collect();
        [cause_label(self.cause), self.confidence.name().into(), phrase::count(self.keys), all.join(", ")]
    }
}

impl Report {
    pub(super) fn is_summarised(&self) -> bool {
        self.cases.len() > MOST_CASES_IN_FULL
    }

    /// The positions of the cases to show in full: all of a few, or the first of each cause's largest group.
    pub(super) fn examples(&self) -> Vec<usize> {
        if !self.is_summarised() {
            return (0..self.cases.len()).collect();
        }
        let mut causes = BTreeSet::new();
        let groups = self.summary.iter().filter(|group| causes.insert(group.cause)).take(MOST_CASES_IN_FULL);
        groups.filter_map(|group| self.cases.iter().position(|case| group.holds(case))).collect()
    }

    /// The answer in one line: `2,000 keys: 1,500 eviction, 500 present`.
    pub(super) fn title(&self) -> String {
        if let [only] = self.cases.as_slice() {
            return only.headline.clone();
        }
        let mut causes = indexmap::IndexMap::<_, u64>::new();
        for group in &self.summary {
            causes.entry(group.cause).and_modify(|keys| *keys = keys.saturating_add(group.keys)).or_insert(group.keys);
        }
        let parts: Vec<_> =
            causes.into_iter().map(|(cause, keys)| format!("{} {}", phrase::count(keys), cause_label(cause))).collect();
        format!("{}: {}", phrase::counted(self.cases.len() as u64, "key"), parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_stops_before_an_id_and_before_the_last_segment() {
        let prefixes = [
            ("cache:product:42", "cache:product:"),
            ("user:1234:profile", "user:"),
            ("session:abcdef", "session:"),
            ("v2:cart:items:9", "v2:cart:"),
            ("sess_9f8e", "sess_"),
            ("plain", ""),
            ("", ""),
        ];
        for (name, prefix) in prefixes {
            assert_eq!(prefix_of(name.as_bytes()), prefix.as_bytes(), "{name}");
        }
    }
}
