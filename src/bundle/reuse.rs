//! Brings a saved case into a new run: its question where the user asks none, and its evidence beside any new.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::Gathered;
use crate::evidence::{Event, Happening, Key, OriginKind, Source};
use crate::facts::Inquiry;

/// Fills in what `typed` leaves open. What the user said of a key is carried over only for that key.
pub fn question_again(typed: Inquiry, typed_db: Option<u32>, saved: &Gathered, name: &str) -> Result<Inquiry> {
    let (mut inquiry, question) = (saved.inquiry.clone(), typed.question);
    let known: HashSet<&Key> = saved.inquiry.question.keys.iter().collect();
    let stranger = question.keys.iter().find(|key| !known.contains(key));
    if let Some(key) = stranger {
        ensure!(
            !saved.is_redacted,
            "{name} is redacted and holds no key named {key}; give no key, or one from its report"
        );
        (inquiry.seen, inquiry.intended_ttl) = (None, None);
    }
    if !question.keys.is_empty() || question.pattern.is_some() {
        (inquiry.question.keys, inquiry.question.pattern) = (question.keys, question.pattern);
    }
    inquiry.question.db = typed_db.unwrap_or(inquiry.question.db);
    Ok(inquiry)
}

/// The sources of each `(name, case)`, as far as they add to `new` and to one another.
pub fn merge(saved: Vec<(String, Gathered)>, new: &[Source], inquiry: &Inquiry) -> Vec<Source> {
    let is_alone = saved.len() == 1 && new.is_empty();
    let mut kept: Vec<Source> = Vec::new();
    for (name, case) in saved {
        let (asked, before) = (&case.inquiry.question, kept.len());
        for mut source in case.sources {
            if new.iter().chain(&kept[..before]).any(|other| repeats(other, &source)) {
                continue;
            }
            // Beside other evidence, the look of that day is no longer the present.
            if source.origin.kind == OriginKind::Live && !is_alone {
                (source.origin.kind, source.origin.name) = (OriginKind::Snapshot, name.clone());
            }
            // Its tallies count the keys of its own pattern.
            if asked.pattern != inquiry.question.pattern {
                for trace in &mut source.traces {
                    trace.events.retain(|event| !matches!(event.what, Happening::Removals { .. }));
                }
            }
            kept.push(source);
        }
        let known: HashSet<_> = asked.keys.iter().collect();
        if let Some(key) = inquiry.question.keys.iter().find(|key| !known.contains(key))
            && let Some(source) = kept.get_mut(before)
        {
            source.gaps.push(format!("{name} was saved for other keys, so it holds no record of {key}."));
        }
    }
    kept
}

/// Whether `other` says all that `saved` does, so that keeping both would count each thing twice.
fn repeats(other: &Source, saved: &Source) -> bool {
    let is_look =
        |source: &Source| matches!(source.origin.kind, OriginKind::Live | OriginKind::State | OriginKind::Snapshot);
    if is_look(other) && is_look(saved) {
        let is_held = |first| other.traces.iter().any(|trace| trace.readings.first() == first);
        return saved.traces.iter().all(|trace| is_held(trace.readings.first()));
    }
    let (new, old) = (&other.origin, &saved.origin);
    let same_bytes =
        (new.sha256.is_some() && new.sha256 == old.sha256) || (new.crc64.is_some() && new.crc64 == old.crc64);
    let grows = matches!(old.kind, OriginKind::Aof | OriginKind::Log | OriginKind::DeleteLog | OriginKind::Recording);
    // A file that was rotated or rewritten since has lost what the bundle kept.
    let has_grown = || {
        let mut later = records(other);
        records(saved).all(|old| {
            later.any(|new| (&new.what, &new.place) == (&old.what, &old.place) && new.when.overlaps(old.when))
        })
    };
    let same_reach = || {
        saved.traces.iter().zip(&other.traces).all(|(old, new)| {
            old.coverage
                .first()
                .is_none_or(|old| new.coverage.first().is_some_and(|new| new.span.from <= old.span.from))
        })
    };
    new.kind == old.kind
        && (same_bytes
            || old.kind == OriginKind::Config
            || (grows && has_grown() && same_reach() && is_same_file(other, saved)))
}

/// By name, or by a record that both hold, since a copy may have been given under another path.
fn is_same_file(other: &Source, saved: &Source) -> bool {
    other.origin.name == saved.origin.name || records(saved).next().is_some()
}

/// A source's events, without those that depend on where it ended when it was read.
fn records(source: &Source) -> impl Iterator<Item = &Event> {
    let events = source.traces.iter().flat_map(|trace| &trace.events);
    events.filter(|event| !matches!(event.what, Happening::Removals { .. } | Happening::Remark { .. }))
}
