//! Turns tallies of removal events into counts by cause, for a question without keys.

use super::bracket::{Brackets, Hash};
use super::chronicle::Chronicle;
use crate::evidence::{Change, Event, Happening, Removal, Span};
use crate::recorder::meaning::{self, Around};
use crate::recorder::store::batch::MOST_KINDS;

/// About how many counts are given for each cause and database.
const STRETCHES: i64 = 200;

struct Count {
    span: Span,
    db: u32,
    how: Removal,
    keys: u64,
}

pub fn events(chronicle: &Chronicle) -> Vec<Event> {
    let (tallies, mut brackets) = (&chronicle.outline.tallies, Brackets::of(chronicle));
    let longest_ms = tallies.iter().map(|tally| tally.span).reduce(Span::hull).map_or(0, |all| all.ms() / STRETCHES);
    let mut counts: Vec<Count> = Vec::new();
    for tally in tallies {
        let mut around = Around { previous: tally.previous.as_deref(), ..Around::default() };
        if tally.event == "del" {
            around = brackets.weigh(tally.span, Hash::Perhaps, around);
        }
        let Some(Change::Removed(how)) = meaning::changes_of(&tally.event, &around).into_iter().next() else {
            continue;
        };
        let mut recent = counts.iter_mut().rev().take(MOST_KINDS);
        let alike = recent.find(|old| old.db == tally.db && old.how == how);
        match alike.filter(|old| old.span.hull(tally.span).ms() <= longest_ms) {
            Some(old) => (old.span, old.keys) = (old.span.hull(tally.span), old.keys.saturating_add(tally.count)),
            None => counts.push(Count { span: tally.span, db: tally.db, how, keys: tally.count }),
        }
    }
    let event = |Count { span, db, mut how, keys }| {
        if let Removal::Unattributed { alike, .. } = &mut how {
            *alike = keys;
        }
        Event::new(span, Happening::Removals { db: Some(db), how, count: keys })
    };
    counts.into_iter().map(event).collect()
}
