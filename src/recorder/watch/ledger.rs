//! Decides which spans are covered: those between two readings through which one subscription was drained without
//! loss, under flags that both readings show, with as many expiries and evictions as the counters rose by.

use std::collections::VecDeque;

use super::channels::Scope;
use crate::evidence::{Moment, Reading, Sees, Span};
use crate::phrase;
use crate::recorder::flags::{self, Flags};
use crate::recorder::store::batch::Batch;
use crate::recorder::store::note::Note;

/// Without a subscription, readings wait for nothing.
const MOST_WAITING: usize = 1024;
const COUNTED: [(&str, &str); 2] = [("expired", "expired_keys"), ("evicted", "evicted_keys")];

/// How far a subscription has got.
#[derive(Clone, Copy, Debug)]
pub struct Listening {
    pub scope: Scope,
    /// No event has been lost since then.
    pub since: Moment,
    pub writes_since: Moment,
    /// Every event from before then has been passed on.
    pub drained: Moment,
}

/// What the ledger needs of a reading.
pub struct Checkpoint {
    /// When its parts were read.
    taken: Span,
    run_id: Option<String>,
    flags: Option<Flags>,
    counters: [Option<u64>; 2],
    /// CONFIG SET ran often enough since the last reading to have switched the flags off and on again.
    flags_may_have_flickered: bool,
}

impl Checkpoint {
    pub fn new(reading: &Reading, until: Moment, previous: Option<&Reading>) -> Self {
        let flickered = |old: &Reading| {
            let sets = reading.calls_of("config|set")?.saturating_sub(old.calls_of("config|set")?);
            let explained =
                reading.settings.iter().filter(|(name, value)| old.settings.get(*name) != Some(value)).count();
            let idle = ["rdb_changes_since_last_save", "rdb_last_save_time", "expired_keys", "evicted_keys"]
                .iter()
                .all(|field| reading.text(field).is_some() && reading.text(field) == old.text(field));
            Some(sets >= explained as u64 + 2 && !idle)
        };
        let mut counters = COUNTED.map(|(_, field)| reading.number(field));
        // Redis 8 counts a write with a past deadline as an expiry, and sends `del` or nothing.
        let flags = Flags::of(reading);
        counters[0].take_if(|_| flags.is_some() && reading.version().is_some_and(|version| version.has_redis(8, 0)));
        Self {
            taken: Span::new(reading.at, until.max(reading.at)),
            run_id: reading.run_id().map(str::to_owned),
            flags,
            counters,
            flags_may_have_flickered: previous.and_then(flickered) == Some(true),
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Only some keys are recorded, so the counters cannot be compared.
    pub narrowed: bool,
    waiting: VecDeque<Checkpoint>,
    counts: VecDeque<(Span, [u64; 2])>,
    /// Where the flags cannot be read: which of the counted events have been seen to arrive.
    arriving: [bool; 2],
}

impl Ledger {
    pub fn count(&mut self, batch: &Batch) {
        let counts = COUNTED.map(|(event, _)| batch.count(event));
        if counts != [0, 0] {
            self.counts.push_back((batch.span(), counts));
        }
        if self.counts.len() > 64 * MOST_WAITING {
            self.counts.clear();
            self.waiting.clear();
        }
    }

    pub fn check(&mut self, checkpoint: Checkpoint) {
        self.waiting.push_back(checkpoint);
        if self.waiting.len() > MOST_WAITING {
            self.waiting.pop_front();
        }
    }

    /// The notes of coverage, or of its lack, that can now be written.
    pub fn settle(&mut self, listening: Listening) -> Vec<Note> {
        let mut notes = Vec::new();
        while self.waiting.get(1).is_some_and(|next| next.taken.to <= listening.drained)
            && let Some(earlier) = self.waiting.pop_front()
        {
            while self.counts.pop_front_if(|(span, _)| span.to < earlier.taken.from).is_some() {}
            notes.extend(self.judge(&earlier, listening));
        }
        notes
    }

    fn judge(&mut self, earlier: &Checkpoint, listening: Listening) -> Option<Note> {
        let later = self.waiting.front()?;
        let span = Span::new(earlier.taken.from.max(listening.since), later.taken.from);
        if span.ms() <= 0 || earlier.run_id != later.run_id {
            return None;
        }
        let gap = |why| Some(Note::Gap { at: span.from, why });
        if later.flags_may_have_flickered {
            return gap("CONFIG SET ran several times, so notifications may have been off for a moment".into());
        }
        // A batch that straddles a reading counts on both sides, so a shortfall is certain.
        let reach = earlier.taken.hull(later.taken);
        let comparable = !self.narrowed && listening.since <= earlier.taken.from;
        let shortfalls = [0, 1].map(|kind| {
            let heard: u64 = self.counts.iter().filter(|(span, _)| span.overlaps(reach)).map(|(_, n)| n[kind]).sum();
            self.arriving[kind] |= heard > 0;
            let rise = later.counters[kind]?.checked_sub(earlier.counters[kind]?)?;
            comparable.then(|| rise.saturating_sub(heard))
        });
        let mut sees = match (&earlier.flags, &later.flags, listening.scope.family) {
            (Some(one), Some(other), Some(family)) => flags::common(one.sees(family.flag()), other.sees(family.flag())),
            _ => {
                let [expiry, eviction] = [0, 1].map(|kind| self.arriving[kind] && shortfalls[kind].is_some());
                Sees { expiry, eviction, ..Sees::default() }
            }
        };
        sees.writes &= listening.scope.writes && listening.writes_since <= span.from;
        let published = [sees.expiry, sees.eviction];
        let missing: u64 = [0, 1].into_iter().filter(|&kind| published[kind]).filter_map(|kind| shortfalls[kind]).sum();
        if missing > 0 {
            self.arriving = [false; 2];
            return gap(format!(
                "the counters show {} expired or evicted without an event",
                phrase::counted(missing, "key")
            ));
        }
        Some(Note::Covered { span, sees })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recorder::store::batch::{BatchBuilder, Kind};
    use crate::recorder::watch::channels::Family;

    /// The note for a second in which `heard` evictions arrived, and after which the server showed `info`.
    fn second(flags: [Option<&str>; 2], info: &str, heard: usize, since: i64, drained: i64) -> Option<Note> {
        let mut ledger = Ledger::default();
        let mut previous = None;
        for (at, info, flags) in [(1000, "evicted_keys:0\n# Commandstats", flags[0]), (2000, info, flags[1])] {
            let mut reading = Reading::at(Moment(at));
            reading.absorb_info(info);
            flags.into_iter().for_each(|flags| reading.set(flags::SETTING, flags));
            ledger.check(Checkpoint::new(&reading, Moment(at), previous.as_ref()));
            previous = Some(reading);
        }
        let mut batch = BatchBuilder::default();
        let evicted = batch.symbol(Kind { db: 0, name: "evicted" });
        (0..heard).for_each(|_| batch.push(evicted, b"k", Moment(1500)));
        ledger.count(&Batch::parse(&batch.finish(Moment(1400))).unwrap());
        let scope = Scope { family: Some(Family::Keyevent), writes: true };
        ledger
            .settle(Listening { scope, since: Moment(since), writes_since: Moment(since), drained: Moment(drained) })
            .pop()
    }

    const ON: [Option<&str>; 2] = [Some("AE"); 2];

    fn covered(from: i64, sees: Sees) -> Option<Note> {
        Some(Note::Covered { span: Span::new(Moment(from), Moment(2000)), sees })
    }

    #[test]
    fn a_span_is_covered_from_the_subscription_on_and_only_once_it_is_drained() {
        let all = Sees { flushes: false, ..Sees::ALL };
        assert_eq!(second(ON, "evicted_keys:3", 3, 0, 1999), None);
        assert_eq!(second(ON, "evicted_keys:3", 3, 0, 2000), covered(1000, all));
        assert_eq!(second(ON, "evicted_keys:9", 3, 1300, 2000), covered(1300, all));
    }

    #[test]
    fn fewer_events_than_the_counters_rose_by_are_a_gap() {
        assert!(
            matches!(second(ON, "evicted_keys:4", 3, 0, 2000), Some(Note::Gap { why, .. }) if why.contains("1 key"))
        );
    }

    #[test]
    fn flags_count_only_if_they_held_throughout() {
        let evictions = Sees { eviction: true, ..Sees::default() };
        assert_eq!(second([Some("AE"), Some("eE")], "evicted_keys:0", 0, 0, 2000), covered(1000, evictions));
        assert!(matches!(second(ON, "cmdstat_config|set:calls=2", 0, 0, 2000), Some(Note::Gap { .. })));
    }

    #[test]
    fn where_the_flags_cannot_be_read_only_what_the_counters_confirm_is_covered() {
        let evictions = Sees { eviction: true, ..Sees::default() };
        assert_eq!(second([None; 2], "evicted_keys:3", 3, 0, 2000), covered(1000, evictions));
        assert_eq!(second([None; 2], "evicted_keys:3", 0, 0, 2000), covered(1000, Sees::default()));
    }
}
