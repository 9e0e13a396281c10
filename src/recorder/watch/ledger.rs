//! Decides which spans are covered: those between two readings through which one subscription was drained without
//! loss, under flags that both readings show, with as many expiries and evictions as the counters rose by.

use std::collections::VecDeque;

use super::channels::Scope;
use crate::evidence::{Moment, Reading, SETTINGS, Sees, Span};
use crate::phrase;
use crate::recorder::flags::{self, Flags};
use crate::recorder::store::batch::Batch;
use crate::recorder::store::note::Note;

/// Without a subscription, readings wait for nothing.
const MOST_WAITING: usize = 1024;
const MOST_UNSETTLED_BATCHES: usize = 1 << 18;
/// Positions in the pairs of counts below.
const EXPIRIES: usize = 0;
const EVICTIONS: usize = 1;
const COUNTED: [usize; 2] = [EXPIRIES, EVICTIONS];
const ACTIVITY: [&str; 4] = ["rdb_changes_since_last_save", "rdb_last_save_time", "expired_keys", "evicted_keys"];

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
    /// Calls of CONFIG SET since the last reading that no changed setting explains.
    unexplained_sets: u64,
    /// No key was written or removed since the last reading.
    is_idle: bool,
}

impl Checkpoint {
    pub fn new(reading: &Reading, until: Moment, previous: Option<&Reading>) -> Self {
        let unexplained_sets = previous.and_then(|old| {
            let rise = |command| Some(reading.calls_of(command)?.saturating_sub(old.calls_of(command)?));
            // Before 7.0 all of CONFIG is counted as one, our own reading of each setting included.
            let sets = rise("config|set")? + rise("config")?.saturating_sub(SETTINGS.len() as u64);
            let changed = reading.settings.iter().filter(|(name, value)| old.settings.get(*name) != Some(value));
            Some(sets.saturating_sub(changed.count() as u64))
        });
        let stood_still =
            |field: &&str| previous.and_then(|old| old.text(field)).is_some_and(|old| reading.text(field) == Some(old));
        let mut counters = ["expired_keys", "evicted_keys"].map(|field| reading.number(field));
        // Redis 8 counts a write with a past deadline as an expiry, and sends `del` or nothing.
        let flags = Flags::of(reading);
        counters[EXPIRIES]
            .take_if(|_| flags.is_some() && reading.version().is_some_and(|version| version.has_redis(8, 0)));
        Self {
            taken: Span::new(reading.at, until.max(reading.at)),
            run_id: reading.run_id().map(str::to_owned),
            flags,
            counters,
            unexplained_sets: unexplained_sets.unwrap_or(0),
            is_idle: ACTIVITY.iter().all(stood_still),
        }
    }
}

/// How many events arrived.
#[derive(Clone, Copy, Default)]
struct Heard {
    /// Expiries and evictions, as in a checkpoint's counters.
    counted: [u64; 2],
    /// Of the class that `del` is in.
    generic: u64,
    all: u64,
}

/// What the events have shown of flags that cannot be read.
#[derive(Default)]
struct Inferred {
    /// Whether expiries and evictions are published, once one has happened.
    counted: [Option<bool>; 2],
    generic: bool,
    any: bool,
}

impl Inferred {
    /// A class that has been heard is taken to stay on while events keep coming and nobody changes a setting.
    fn sees(&mut self, heard: Heard, shortfalls: [Option<u64>; 2], later: &Checkpoint) -> Sees {
        if later.unexplained_sets > 0 || (heard.all == 0 && !later.is_idle) {
            *self = Self::default();
            return Sees::default();
        }
        let [expiry, eviction] = COUNTED.map(|kind| {
            let shown =
                if shortfalls[kind] > Some(0) { Some(false) } else { (heard.counted[kind] > 0).then_some(true) };
            self.counted[kind] = shown.or(self.counted[kind]);
            (self.any || heard.all > 0) && shortfalls[kind] == Some(0) && self.counted[kind] != Some(false)
        });
        (self.generic, self.any) = (self.generic || heard.generic > 0, self.any || heard.all > 0);
        Sees { expiry, eviction, commands: self.generic, ..Sees::default() }
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Only some keys are recorded, so the counters cannot be compared.
    pub narrowed: bool,
    waiting: VecDeque<Checkpoint>,
    heard: VecDeque<(Span, Heard)>,
    inferred: Inferred,
    last: Option<Listening>,
}

impl Ledger {
    pub fn count(&mut self, batch: &Batch) {
        let counted = ["expired", "evicted"].map(|event| batch.count(event));
        let heard = Heard { counted, generic: batch.count("del") + batch.count("expire"), all: batch.events() };
        self.heard.push_back((batch.span(), heard));
        if self.heard.len() > MOST_UNSETTLED_BATCHES {
            self.heard.clear();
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
        // A subscription that broke between two readings still covers the part that it had drained.
        if let Some(broken) = self.last.replace(listening).filter(|last| last.since != listening.since) {
            notes.extend(self.judge(broken).unwrap_or_default());
        }
        while self.waiting.get(1).is_some_and(|next| next.taken.to <= listening.drained) {
            notes.extend(self.judge(listening).unwrap_or_default());
            self.waiting.pop_front();
            while self.heard.pop_front_if(|(span, _)| span.to < self.waiting[0].taken.from).is_some() {}
        }
        notes
    }

    /// Of the time between the first two readings that wait.
    fn judge(&mut self, listening: Listening) -> Option<Vec<Note>> {
        let (earlier, later) = (self.waiting.front()?, self.waiting.get(1)?);
        let span = Span::new(earlier.taken.from.max(listening.since), later.taken.from.min(listening.drained));
        if listening.since > earlier.taken.from {
            self.inferred = Inferred::default();
        }
        if span.ms() <= 0 || earlier.run_id != later.run_id {
            return None;
        }
        // A batch that straddles a reading counts on both sides, so a shortfall is certain.
        let reach = earlier.taken.hull(later.taken);
        let heard =
            self.heard.iter().filter(|(span, _)| span.overlaps(reach)).fold(Heard::default(), |sum, (_, more)| Heard {
                counted: COUNTED.map(|kind| sum.counted[kind] + more.counted[kind]),
                generic: sum.generic + more.generic,
                all: sum.all + more.all,
            });
        let comparable = !self.narrowed && Span::new(listening.since, listening.drained).encloses(reach);
        let shortfalls = COUNTED.map(|kind| {
            let rise = later.counters[kind]?.checked_sub(earlier.counters[kind]?)?;
            comparable.then(|| rise.saturating_sub(heard.counted[kind]))
        });
        let mut sees = match (&earlier.flags, &later.flags, listening.scope.family) {
            (Some(one), Some(other), Some(family)) => flags::common(one.sees(family.flag()), other.sees(family.flag())),
            _ => self.inferred.sees(heard, shortfalls, later),
        };
        sees.writes &= listening.scope.writes && listening.writes_since <= span.from;

        let gap = |why| Note::Gap { at: span.from, why };
        let published = [sees.expiry, sees.eviction];
        let missing: u64 =
            COUNTED.into_iter().filter(|&kind| published[kind]).filter_map(|kind| shortfalls[kind]).sum();
        let known = earlier.flags.as_ref().zip(later.flags.as_ref());
        Some(if missing > 0 {
            vec![gap(format!(
                "the counters show {} expired or evicted without an event",
                phrase::counted(missing, "key")
            ))]
        } else if let Some((one, other)) = known.filter(|_| sees == Sees::default()) {
            let Flags(letters) = if one.0.len() < other.0.len() { one } else { other };
            vec![gap(format!("{} was \"{letters}\"", flags::SETTING))]
        } else if later.unexplained_sets >= 2 && !later.is_idle {
            // The subscription held, which is worth knowing even though its silence promises nothing.
            let why = "CONFIG ran several times, so notifications may have been off for a moment";
            vec![gap(why.into()), Note::Covered { span, sees: Sees::default() }]
        } else {
            vec![Note::Covered { span, sees }]
        })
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
        assert_eq!(second(ON, "cmdstat_config|set:calls=2", 0, 0, 2000), covered(1000, Sees::default()));
        assert!(matches!(second([Some("AE"), Some("")], "evicted_keys:0", 0, 0, 2000), Some(Note::Gap { .. })));
    }

    #[test]
    fn where_the_flags_cannot_be_read_only_what_the_counters_confirm_is_covered() {
        let evictions = Sees { eviction: true, ..Sees::default() };
        assert_eq!(second([None; 2], "evicted_keys:3", 3, 0, 2000), covered(1000, evictions));
        assert_eq!(second([None; 2], "evicted_keys:4", 3, 0, 2000), covered(1000, Sees::default()));
        assert_eq!(second([None; 2], "evicted_keys:3", 0, 0, 2000), covered(1000, Sees::default()));
    }
}
