//! Counts of removal events, which answer a question without keys.

use serde::{Deserialize, Serialize};

use super::batch::{Batch, Entry, MOST_KINDS};
use crate::evidence::Span;
use crate::recorder::meaning;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub span: Span,
    pub db: u32,
    pub event: String,
    /// For `del`, the event that came with it.
    pub previous: Option<String>,
    pub count: u64,
}

/// Calls back with each event that removed a key and, for `del`, the event that came with it.
pub fn each_removal<'a>(batch: &Batch<'a>, mut visit: impl FnMut(Entry<'a>, Option<Entry<'a>>)) {
    let removes = |name| meaning::tells_of_removal(name) && name != "hexpired";
    let kinds: Vec<_> = batch.kinds().iter().map(|kind| (removes(kind.name), kind.name == "del")).collect();
    if kinds.iter().all(|(removes, _)| !removes) {
        return;
    }
    let mut previous = None;
    for entry in batch.entries() {
        if let (true, is_del) = kinds[usize::from(entry.symbol)] {
            visit(entry, previous.filter(|previous| is_del && batch.together(*previous, entry)));
        }
        previous = Some(entry);
    }
}

/// Adds a batch's wanted removals to the tallies, none of which grows longer than `longest_ms`.
pub fn add(tallies: &mut Vec<Tally>, batch: &Batch, longest_ms: i64, wanted: impl Fn(Entry) -> bool) {
    let mut counts: Vec<(Entry, Option<Entry>, u64)> = Vec::new();
    each_removal(batch, |entry, previous| {
        if !wanted(entry) {
            return;
        }
        let symbols = |entry: Entry, previous: Option<Entry>| (entry.symbol, previous.map(|previous| previous.symbol));
        match counts.iter_mut().find(|(last, before, _)| symbols(*last, *before) == symbols(entry, previous)) {
            Some((last, _, count)) => (last.index, *count) = (entry.index, *count + 1),
            None => counts.push((entry, previous, 1)),
        }
    });
    for (last, previous, count) in counts {
        let (kind, span) = (batch.kind(last), batch.when(last.index));
        let previous = previous.map(|previous| batch.kind(previous).name);
        let mut recent = tallies.iter_mut().rev().take(MOST_KINDS);
        let alike =
            recent.find(|old| old.db == kind.db && old.event == kind.name && old.previous.as_deref() == previous);
        match alike.filter(|old| old.span.hull(span).ms() <= longest_ms) {
            Some(old) => (old.span, old.count) = (old.span.hull(span), old.count + count),
            None => {
                let previous = previous.map(str::to_owned);
                tallies.push(Tally { span, db: kind.db, event: kind.name.to_owned(), previous, count });
            }
        }
    }
}
