//! Facts about the loss of many keys: the size of the fall, and what accounts for it.

use crate::evidence::{Happening, Removal};
use crate::facts::fall::Fall;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// How many keys went in each way.
#[derive(Clone, Copy, Default)]
struct Went {
    evicted: Option<f64>,
    expired: Option<f64>,
    removed: Option<f64>,
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, fall: &Fall) {
    sheet.set(Fact::Baseline, fall.baseline.is_some());
    sheet.set(Fact::KeysBefore, fall.before.map(|size| size.keys));
    sheet.set(Fact::KeysAfter, fall.after.map(|size| size.keys));
    sheet.set(Fact::LostShare, fall.share());

    let counted = Went::from_facts(sheet, Fact::EvictionsAtLeast, Fact::ExpiriesAtLeast, Fact::RemovalsAtLeast);
    let seen = Went::from_facts(sheet, Fact::EvictionsSeen, Fact::ExpiriesSeen, Fact::RemovalsSeen);
    let has_pattern = stretch.inquiry.question.pattern.is_some();
    let (certain, most) = match recorded(stretch, seen) {
        // The counters are of all keys, and the records of those that match.
        Some(recorded) if has_pattern => (recorded, recorded),
        recorded => (counted.raised_to(recorded.unwrap_or_default()), seen),
    };

    let keys_at_end = sheet.number(Fact::ServerKeys).filter(|_| !has_pattern);
    let keys = sheet.number(Fact::KeysBefore).into_iter().chain(keys_at_end).reduce(f64::max);
    let per_key = |count: Option<f64>| Some(count? / keys?.max(1.0));
    let removed = most.removed.unwrap_or(0.0).max(certain.removed.unwrap_or(0.0));
    sheet.set(Fact::EvictedShare, per_key(certain.evicted));
    sheet.set(Fact::TurnoverShare, per_key(Went { removed: Some(removed), ..most }.total()));

    // One command can remove many keys, so the fall itself can be more than all that was counted.
    let went = certain.parts().flatten().sum::<f64>().max(fall.lost().unwrap_or(0) as f64).max(1.0);
    sheet.set(Fact::FallByEviction, certain.evicted.map(|evicted| evicted / went));
    sheet.set(Fact::FallByExpiry, certain.expired.map(|expired| expired / went));
}

impl Went {
    fn from_facts(sheet: &Sheet, evicted: Fact, expired: Fact, removed: Fact) -> Self {
        Self { evicted: sheet.number(evicted), expired: sheet.number(expired), removed: sheet.number(removed) }
    }

    fn parts(self) -> impl Iterator<Item = Option<f64>> {
        [self.evicted, self.expired, self.removed].into_iter()
    }

    fn total(self) -> Option<f64> {
        self.parts().sum()
    }

    fn raised_to(self, floor: Self) -> Self {
        let raised = |own: Option<f64>, floor: Option<f64>| Some(own?.max(floor.unwrap_or(0.0)));
        Self {
            evicted: raised(self.evicted, floor.evicted),
            expired: raised(self.expired, floor.expired),
            removed: raised(self.removed, floor.removed),
        }
    }
}

/// What a source recorded key by key. Records that name no cause are put down to one as far as the counts `seen` of
/// the others cannot explain them.
fn recorded(stretch: &Stretch<'_, '_>, seen: Went) -> Option<Went> {
    let db = stretch.inquiry.question.db;
    let tallies = stretch.events().filter_map(|(_, event)| match &event.what {
        Happening::Removals { db: theirs, how, count } if theirs.is_none_or(|theirs| theirs == db) => {
            Some((how, *count))
        }
        _ => None,
    });
    tallies.clone().next()?;
    let (mut evicted, mut expired, mut removed, mut unattributed) = (0.0, 0.0, 0.0, 0.0);
    for (how, count) in tallies {
        *match how {
            Removal::Evicted => &mut evicted,
            Removal::Expired | Removal::FieldsExpired | Removal::FieldsExpiredOrCommand => &mut expired,
            Removal::Unattributed { .. } => &mut unattributed,
            _ => &mut removed,
        } += count as f64;
    }
    let with_surplus = |named: f64, own: Option<f64>| {
        let surplus = seen.total().zip(own).map(|(all, own)| (unattributed - (all - own)).clamp(0.0, own));
        Some(named + surplus.unwrap_or(0.0))
    };
    Some(Went {
        evicted: with_surplus(evicted, seen.evicted),
        expired: with_surplus(expired, seen.expired),
        removed: with_surplus(removed, seen.removed),
    })
}
