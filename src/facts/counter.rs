//! The counters that bear on a key's loss, and how far one rose over a span.

use super::behaviour::Behaviour;
use super::commands::Effect;
use crate::evidence::{Reading, Span};

/// Error codes with which a server turns a write away.
pub const REFUSALS: [&str; 4] = ["OOM", "READONLY", "NOREPLICAS", "MISCONF"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// A field of INFO.
    Field(&'static str),
    /// Calls of one command.
    Calls(&'static str),
    FieldExpiries,
    /// Commands that can remove a key by name; of one type, or of any.
    Removals(Option<&'static str>),
    Deletes,
    TtlCommands,
    FieldTtlCommands,
    SlotMoves,
    Flushes,
    FlushAlls,
    Swaps,
    Reloads,
    Writes,
    ConfigSets,
    Refusals,
}

impl Counter {
    pub const EVICTED: Self = Self::Field("evicted_keys");
    pub const EXPIRED: Self = Self::Field("expired_keys");

    pub fn removals_of(type_name: Option<&str>) -> Self {
        let known = ["string", "hash", "list", "set", "zset", "stream"];
        Self::Removals(known.into_iter().find(|&known| Some(known) == type_name))
    }

    pub fn read(self, reading: &Reading) -> Option<u64> {
        match self {
            Self::Field(name) => reading.number(name),
            Self::Calls(command) => reading.calls_of(command),
            Self::FieldExpiries => {
                let has_none = || reading.version().is_some_and(|version| !Behaviour::of(version).expires_hash_fields);
                reading.number("expired_subkeys").or(reading.number("expired_fields")).or(has_none().then_some(0))
            }
            Self::Refusals => {
                let errors = reading.errors.as_ref()?;
                Some(sum(REFUSALS.iter().filter_map(|&code| errors.get(code))))
            }
            // 6.2 counts CONFIG SET with CONFIG GET.
            Self::ConfigSets => reading.calls_of("config|set").filter(|_| reading.calls_of("config") == Some(0)),
            _ => {
                let counted = reading.calls.as_ref()?.iter().filter(|(command, _)| self.counts(command));
                Some(sum(counted.map(|(_, calls)| calls)))
            }
        }
    }

    pub fn counts(self, command: &str) -> bool {
        let effect = Effect::of(command);
        match self {
            Self::Removals(type_name) => effect.removes(type_name),
            Self::Deletes => effect == Effect::Deletes,
            Self::TtlCommands => effect == Effect::SetsTtl,
            Self::FieldTtlCommands => effect == Effect::SetsTtl && command.starts_with('h'),
            Self::SlotMoves => {
                matches!(command.strip_prefix("cluster|"), Some("setslot" | "migration" | "migrateslots" | "syncslots"))
            }
            Self::Flushes => matches!(effect, Effect::FlushesAll | Effect::FlushesDb),
            Self::FlushAlls => effect == Effect::FlushesAll,
            Self::Swaps => effect == Effect::Swaps,
            Self::Reloads => effect == Effect::Reloads,
            Self::Writes => !matches!(effect, Effect::None | Effect::Reloads),
            _ => false,
        }
    }
}

fn sum<'a>(counts: impl Iterator<Item = &'a u64>) -> u64 {
    counts.fold(0, |sum, count| count.saturating_add(sum))
}

/// A span whose ends are themselves uncertain: it certainly holds `inner` and lies within `outer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub outer: Span,
    /// It may be empty, with its ends crossed.
    pub inner: Span,
}

impl Interval {
    pub fn between(start: Span, end: Span) -> Self {
        Self { outer: Span::new(start.from.min(end.to), end.to), inner: Span::new(start.to, end.from) }
    }

    pub fn exactly(span: Span) -> Self {
        Self { outer: span, inner: span }
    }
}

/// How far a counter rose over an interval. Readings seldom fall on its ends, so this is a pair of bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    /// Between readings inside the interval.
    pub at_least: u64,
    /// Between the readings around it, as far as there are any.
    pub seen: u64,
    /// The time that `seen` covers.
    pub reach: Span,
    /// Whether the readings enclose the interval with no restart or reset between them.
    pub complete: bool,
    /// The interval's share of `seen`, had the rate been even.
    pub expected: f64,
}

impl Rise {
    pub fn at_most(self) -> Option<u64> {
        self.complete.then_some(self.seen)
    }

    /// The most that several counters can have risen by in all.
    pub fn at_most_together(rises: impl IntoIterator<Item = Option<Self>>) -> Option<u64> {
        rises.into_iter().try_fold(0, |sum: u64, rise| Some(sum.saturating_add(rise?.at_most()?)))
    }

    /// The rise on two nodes, or in two runs, together.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            at_least: self.at_least.saturating_add(other.at_least),
            seen: self.seen.saturating_add(other.seen),
            reach: self.reach.hull(other.reach),
            complete: self.complete && other.complete,
            expected: self.expected + other.expected,
        }
    }

    /// What two sources say of the same rise.
    #[must_use]
    pub fn narrowed(self, other: Self) -> Self {
        let best = if (!other.complete, other.reach.ms()) < (!self.complete, self.reach.ms()) { other } else { self };
        let at_least = self.at_least.max(other.at_least);
        let expected = self.expected.max(other.expected).min(best.seen as f64).max(at_least as f64);
        Self { at_least, seen: best.seen.max(at_least), expected, ..best }
    }
}
