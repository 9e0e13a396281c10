//! Whether a record is of the key's last disappearance, or it may have been written and lost again unseen.

use crate::evidence::{Happening, Moment, OriginKind, Sees, Span};
use crate::facts::counter::{Counter, Interval};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;

pub(super) fn is_last(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    match () {
        // An expiry caught in memory is the answer to the question that was asked then.
        () if record.change().is_none() && record.when.to >= stretch.window().from => true,
        // A new primary's own files say nothing of what was written to the old one.
        () if stretch.succession.has_unseen_primary || may_have_lost_its_refill(stretch, life, record) => false,
        () if stretch.changed_primary_after(record.when) => was_followed_through_a_failover(stretch, life, record),
        () if record.piece.kind() == OriginKind::Aof && may_have_crashed_since(stretch, record) => false,
        () if record.piece.current => true,
        () if life.is_back() => !may_have_been_wiped_unrecorded(stretch, record),
        () => was_followed_until_missed(stretch, life, record),
    }
}

/// From a record up to a moment. A file can end within the second that its record is dated to.
fn since(record: &Observation<'_>, end: Moment) -> Span {
    let file_end = record.piece.trace.coverage.last().filter(|_| !record.piece.current).map(|part| part.span.to);
    let start = file_end.map_or(record.when.to, |file_end| file_end.max(record.when.from).min(record.when.to));
    Span::new(start.min(end), end)
}

fn was_followed_through_a_failover(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    let afterwards = since(record, stretch.window().to);
    let leaders = stretch.nodes.iter().filter(|node| node.may_have_led(afterwards));
    // If both nodes led at the time, clients may already have been missing it on the other.
    let had_a_rival = record.node != life.owner && !stretch.owner.was_still_replica(record.when);
    leaders.count() > 1 && !had_a_rival && stretch.kept_listening(afterwards, |sees| sees.writes)
}

fn was_followed_until_missed(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    let end = stretch.window().to;
    let misses = life.observations.iter().filter(|seen| seen.shows_it_missing() && record.precedes(seen));
    let Some(last_miss) = misses.map(|seen| seen.when.to.min(end)).max() else { return true };
    // A restart or a flush loses a key without a record, so only a record of writes can speak for that time.
    let flushes = stretch.rise_over(Counter::Flushes, Interval::exactly(since(record, end)));
    let was_wiped = stretch.owner.restarted_after(record.when) || flushes.is_some_and(|rise| rise.at_least > 0);
    let needed: fn(Sees) -> bool = if was_wiped { |sees| sees.writes } else { |_| true };
    stretch.kept_listening(since(record, last_miss), needed)
}

/// A recorder only counts what takes every key at once, so a refill can go that way without an event.
fn may_have_been_wiped_unrecorded(stretch: &Stretch<'_, '_>, record: &Observation<'_>) -> bool {
    let afterwards = Interval::exactly(since(record, stretch.window().to));
    let has_run = |counter| stretch.rise_over(counter, afterwards).is_some_and(|rise| rise.seen > 0);
    record.piece.kind() == OriginKind::Recording
        && [Counter::Flushes, Counter::Swaps, Counter::Reloads].into_iter().any(has_run)
}

/// Whether the key was seen again after the record, and a failover or restart may then have taken it.
fn may_have_lost_its_refill(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    let is_refill = |seen: &&Observation<'_>| seen.shows_it_exists() && !seen.is_live_look() && record.precedes(seen);
    life.on(record.node).find(is_refill).is_some_and(|refill| {
        stretch.changed_primary_after(refill.when)
            || (stretch.owner.restarted_after(refill.when) && !refill.piece.current)
    })
}

/// A crash can cut the end off an AOF, and with it the write that brought the key back.
fn may_have_crashed_since(stretch: &Stretch<'_, '_>, record: &Observation<'_>) -> bool {
    let (node, since) = (&stretch.scene.nodes[record.node], record.when.from.max(stretch.window().from));
    // A log has to begin with some start.
    let opens_a_log = node.runs.first().is_some_and(|run| run.loaded.is_some());
    let restarts = node.runs.iter().skip(opens_a_log.into()).filter(|run| run.start.from > since);
    let orderly_stops =
        node.happenings().filter(|event| matches!(event.what, Happening::Stopped { .. }) && event.when.to >= since);
    restarts.count() > orderly_stops.count()
}
