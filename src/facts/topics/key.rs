//! Facts about the key itself: whether it is there, what it was, and whether it came back.

use super::upheavals;
use crate::evidence::{Change, Key, Span, Ttl};
use crate::facts::counter::{Counter, Interval};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::{Stretch, slack_ms};
use crate::facts::{Fact, Sheet};

/// How long after the end of the window a look still describes it.
const FRESH_LOOK_MS: i64 = 250;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) {
    let is_fresh = |seen: Observation<'_>| seen.when.from <= stretch.window().to.plus_ms(FRESH_LOOK_MS);
    sheet.set(Fact::Present, life.is_present());
    sheet.set(Fact::LookedLive, life.latest.is_some_and(|seen| seen.is_live_look() && is_fresh(seen)));
    // Where nothing looked, asking is the user's word that it is missing.
    let is_unseen = life.latest.is_none() && !stretch.scene.is_live();
    sheet.set(Fact::Gone, life.missed.is_some() || is_unseen);
    sheet.set(Fact::GoneBy, life.missed.and_then(|missed| missed.when.to.bounded()));
    sheet.set(Fact::Resurrected, is_resurrected(stretch, key, life));
    sheet.set(Fact::WritesCovered, stretch.is_covered(|sees| sees.writes, Counter::Writes));

    let type_name = life.last_known(Observation::type_name);
    let new_type = life.missed.and_then(|missed| missed.type_name()).filter(|&new| Some(new) != type_name);
    sheet.set(Fact::KeyType, type_name);
    sheet.set(Fact::TypeChanged, new_type.is_some());
    sheet.set(Fact::NewType, new_type);
    sheet.set(Fact::KeyBytes, life.last_known(|seen| seen.held()?.bytes));
    sheet.set(Fact::KeyIdle, life.sighting.or(life.latest).and_then(|seen| seen.held()?.idle_ms));
    sheet.set(Fact::KeyFrequency, life.last_known(|seen| seen.held()?.frequency.map(u64::from)));
    sheet.set(Fact::TtlLeft, life.latest.and_then(ttl_left_ms).filter(|&ms| ms > 0));

    let by_evidence = life.sighting.filter(|_| stretch.seen != stretch.inquiry.seen).map(|seen| seen.cite());
    sheet.set(Fact::SightingSource, by_evidence.or(stretch.seen.map(|_| "your word".into())));
}

fn ttl_left_ms(seen: Observation<'_>) -> Option<i64> {
    if let Ttl::Until(deadline) = seen.held()?.ttl { Some(deadline.ms_since(seen.when.to)) } else { None }
}

/// Whether the loss that the facts describe is the one that the window asks about.
pub(super) fn went_in_window(sheet: &Sheet, window: Span, life: &Life<'_>) -> bool {
    let Some(missed) = life.missed.filter(|_| life.record.is_none()) else { return true };
    let deadline = sheet.moment(Fact::Deadline).map(Span::at);
    let was_over_before = missed.when.to < window.from || deadline.is_some_and(|deadline| deadline.to < window.from);
    // A key that was first missed after the window still went in it, if what would take it is dated there.
    let by_the_end = missed.when.from <= window.to.plus_ms(slack_ms(window))
        || upheavals(sheet).chain(deadline).any(|when| window.encloses(when));
    by_the_end && (!was_over_before || sheet.number(Fact::WritesAtMost) == Some(0.0))
}

/// Whether a key that went is back although nobody wrote it: an older copy of the data took over.
fn is_resurrected(stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) -> bool {
    let missed = life.missed.filter(|missed| !missed.shows_it_exists());
    let Some((missed, latest)) = missed.zip(life.latest.filter(Observation::shows_it_exists)) else { return false };
    let owner = stretch.owner;
    let was_on_a_peer = missed.node != life.owner && stretch.scene.nodes[missed.node].shard == owner.shard;
    let is_rewrite =
        |seen: &Observation<'_>| matches!(seen.change(), Some(Change::Written { .. })) && missed.precedes(seen);
    if !(owner.restarted_after(missed.when) || was_on_a_peer) || life.observations.iter().any(is_rewrite) {
        return false;
    }
    let since = Span::new(missed.when.from, latest.when.to);
    let has_its_old_deadline =
        latest.held().is_some_and(|now| matches!(now.ttl, Ttl::Until(_)) && now.ttl == life.ttl());
    has_its_old_deadline
        || owner.rise(Counter::Writes, Interval::exactly(since)).is_some_and(|rise| rise.at_least == 0)
        || owner.blind_spots(key, since, |sees| sees.writes).is_empty()
}
