//! Counts removals by time mark, for a question without keys.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::clock::Tick;
use crate::evidence::{Event, Happening, Removal, Span};

/// Past this, neighbouring rows are joined.
const MOST_ROWS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub db: u32,
    pub by_client: bool,
    pub unlink: bool,
    pub in_transaction: bool,
}

struct Row {
    first: Rc<Tick>,
    last: Rc<Tick>,
    counts: BTreeMap<Kind, u64>,
}

#[derive(Default)]
pub struct Tally {
    rows: Vec<Row>,
    /// Whether a count includes a command with several keys, not all of which need have existed.
    pub generous: bool,
}

impl Tally {
    pub fn add(&mut self, tick: &Rc<Tick>, kind: Kind, count: u64) {
        match self.rows.last_mut().filter(|row| Rc::ptr_eq(&row.last, tick)) {
            Some(row) => *row.counts.entry(kind).or_default() += count,
            None => self.rows.push(Row { first: tick.clone(), last: tick.clone(), counts: [(kind, count)].into() }),
        }
        if self.rows.len() > MOST_ROWS {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        let mut rows = std::mem::take(&mut self.rows).into_iter();
        while let Some(mut row) = rows.next() {
            if let Some(next) = rows.next() {
                next.counts.into_iter().for_each(|(kind, count)| *row.counts.entry(kind).or_default() += count);
                row.last = next.last;
            }
            self.rows.push(row);
        }
    }

    pub fn events(self, window: Span) -> impl Iterator<Item = Event> {
        let of_row = |row: Row| {
            let (when, around) = (row.first.when().hull(row.last.when()), row.last.alike(0));
            row.counts.into_iter().map(move |(Kind { db, by_client, unlink, in_transaction }, count)| {
                let how = match by_client {
                    true => Removal::Command(Some(if unlink { "UNLINK" } else { "DEL" }.into())),
                    false => Removal::Unattributed { unlink: Some(unlink), in_transaction, alike: around.max(count) },
                };
                Event::new(when, Happening::Removals { db: Some(db), how, count })
            })
        };
        self.rows.into_iter().flat_map(of_row).filter(move |event| event.when.overlaps(window))
    }
}
