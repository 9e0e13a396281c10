//! Turns tallies of removal events into counts by cause, for a question without keys.

use super::bracket::{Brackets, Hash};
use super::chronicle::Chronicle;
use crate::evidence::{Change, Event, Happening, Removal, Span};
use crate::recorder::meaning::{self, Around};

/// About how many counts are given for each cause and database.
const STRETCHES: i64 = 200;

pub fn events(chronicle: &Chronicle) -> Vec<Event> {
    let (tallies, mut brackets) = (&chronicle.outline.tallies, Brackets::of(chronicle));
    let longest_ms = tallies.iter().map(|tally| tally.span).reduce(Span::hull).map_or(0, |all| all.ms() / STRETCHES);
    let mut counts: Vec<(Span, u32, Removal, u64)> = Vec::new();
    for tally in tallies {
        let mut around = Around { previous: tally.previous.as_deref(), ..Around::default() };
        if tally.event == "del" {
            around = brackets.weigh(tally.span, Hash::Perhaps, around);
        }
        let Some(Change::Removed(how)) = meaning::changes_of(&tally.event, &around).into_iter().next() else {
            continue;
        };
        let alike = counts.iter_mut().rev().take(256).find(|(_, db, other, _)| *db == tally.db && *other == how);
        match alike.filter(|(span, ..)| span.hull(tally.span).ms() <= longest_ms) {
            Some((span, .., count)) => (*span, *count) = (span.hull(tally.span), count.saturating_add(tally.count)),
            None => counts.push((tally.span, tally.db, how, tally.count)),
        }
    }
    let event = |(span, db, mut how, count)| {
        if let Removal::Unattributed { alike, .. } = &mut how {
            *alike = count;
        }
        Event::new(span, Happening::Removals { db: Some(db), how, count })
    };
    counts.into_iter().map(event).collect()
}
