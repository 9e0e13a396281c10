//! All that a trial may know of a case. Cases with the same particulars get the same trials.

use std::hash::{Hash, Hasher};

use super::premises::{Precision, Site};
use crate::evidence::Span;
use crate::facts::catalogue::Value;
use crate::facts::{Fact, Sheet};

/// A shorter time would pass on a real server before the next step.
const SHORTEST_MS: i64 = 2000;

/// To a trial, every other fact is unknown. Those that differ from key to key come rounded, as [`Times`].
#[rustfmt::skip]
const FACTS: &[Fact] = {
    use Fact::*;
    &[
        Mass, Gone, Present, Sighted, KeyType, NewType, TypeChanged, KeyFrequency, FieldTtls, DeadlineCurrent, DeadlinePassed,
        ServerKeys, KeysBefore, LostShare, TtlShare,
        RecordKind, RecordCertain, RecordCommand, TargetedCommand, ExpirySilent, EvictionSilent, RemovalSilent,
        ExpiriesSeen, ExpiriesAtMost, FieldExpiriesSeen, TtlCommandsSeen,
        Policy, Eligible, Candidates, EvictionsSeen, EvictionsAtMost,
        RemovalsSeen, RemovalsAtMost, MovesSeen, FlushesSeen, FlushesAtMost, FlushHit, FlushCommand, SwapsSeen,
        Restarted, RestartLoaded, RestartLostShare, FileHasKey, AofKept,
        Promoted, PromotionKeptKey, BytesBehind, Resynced, ReloadsSeen, Migrated, OnPrimaryOnly,
    ]
};

#[derive(PartialEq)]
pub struct Particulars {
    /// One for each of [`FACTS`].
    values: Vec<Option<Value>>,
    pub times: Times,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Times {
    /// From the last sighting to the time by which the key had gone.
    pub elapsed_ms: i64,
    pub life: Life,
    pub idle_ms: Option<i64>,
    /// How often the server started in that time.
    pub restarts: usize,
}

/// The key's TTL when it was last seen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Life {
    Endless,
    Ms(i64),
    Unknown,
}

impl Particulars {
    pub fn of(sheet: &Sheet, site: &Site, precision: Precision) -> Self {
        let values = FACTS.iter().map(|&fact| sheet.get(fact).cloned()).collect();
        Self { values, times: Times::of(sheet, site, precision) }
    }

    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::default();
        FACTS.iter().zip(&self.values).for_each(|(&fact, value)| sheet.set(fact, value.clone()));
        sheet
    }
}

impl Eq for Particulars {}

impl Hash for Particulars {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.times.hash(hasher);
        for value in self.values.iter().flatten() {
            match value {
                Value::Flag(flag) => flag.hash(hasher),
                Value::Number(number) => (*number as i64).hash(hasher),
                Value::Period(span) => span.from.0.hash(hasher),
                Value::Text(text) => text.hash(hasher),
            }
        }
    }
}

impl Times {
    fn of(sheet: &Sheet, site: &Site, precision: Precision) -> Self {
        let rounded = |fact| sheet.number(fact).map(|ms| precision.round(ms));
        let stretch = sheet.period(Fact::Stretch);
        let seen = sheet.period(Fact::SightingWhen).and_then(|seen| seen.from.bounded());
        let elapsed_ms = stretch.map_or(0, |stretch| stretch.to.ms_since(seen.unwrap_or(stretch.from)));
        let elapsed_ms = precision.round(elapsed_ms as f64).max(SHORTEST_MS);
        // Rounding must not move the deadline to the other side of the time that elapsed.
        let left_ms = rounded(Fact::LifeLeft).unwrap_or(0);
        let life = match (sheet.flag(Fact::HasDeadline), sheet.flag(Fact::DeadlinePassed)) {
            (Some(false), _) => Life::Endless,
            (_, Some(true)) => Life::Ms(left_ms.clamp(SHORTEST_MS, elapsed_ms)),
            (_, Some(false)) => Life::Ms(left_ms.max(elapsed_ms + SHORTEST_MS)),
            (_, None) => Life::Unknown,
        };
        let restarts = site.starts.iter().filter(|start| start.overlaps(stretch.unwrap_or(Span::UNBOUNDED))).count();
        Self { elapsed_ms, life, idle_ms: rounded(Fact::KeyIdle), restarts }
    }
}
