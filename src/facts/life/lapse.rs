//! The latest disappearance of a key that is back, or the time in which one could have gone unseen.

use super::loss::{Loss, Testimony};
use crate::evidence::{Change, Span, Ttl};
use crate::facts::counter::{Counter, Interval};
use crate::facts::observation::{Observation, last};
use crate::facts::stretch::slack_ms;

/// A sign that the key went, where no record says so.
enum Sign<'a, 'e> {
    Missing,
    /// It had another type at this earlier observation.
    Replaced(&'a Observation<'e>),
    /// It lost members at this earlier observation, and was created anew.
    Emptied(&'a Observation<'e>),
}

/// `record` is the latest recorded removal in the window.
pub(super) fn latest<'e>(testimony: &Testimony<'_, 'e>, record: Option<Observation<'e>>) -> Loss<'e> {
    let is_after_record = |seen: &Observation<'e>| record.is_none_or(|record| record.precedes(seen));
    let sightings: Vec<_> =
        testimony.trusted.iter().filter(|seen| seen.shows_it_exists() && is_after_record(seen)).collect();
    let users_sighting = testimony.inquiry.seen.filter(|_| record.is_none());
    let follows_a_sighting = |seen: &Observation<'e>| {
        let mut earlier = sightings.iter().take_while(|sighting| sighting.when.from <= seen.when.to);
        earlier.any(|sighting| sighting.precedes(seen)) || users_sighting.is_some_and(|user| user.to < seen.when.from)
    };
    let counts = |(seen, sign): &(&Observation<'e>, Sign<'_, 'e>)| {
        seen.when.overlaps(testimony.inquiry.question.window)
            && match sign {
                Sign::Missing => follows_a_sighting(seen),
                Sign::Replaced(old) => is_after_record(old),
                Sign::Emptied(_) => is_after_record(seen),
            }
    };
    match signs(&testimony.trusted).into_iter().rfind(counts) {
        Some((seen, Sign::Missing)) => {
            Loss { sighting: testimony.sighting_before(seen), missed: Some(*seen), record: None }
        }
        Some((seen, Sign::Replaced(old) | Sign::Emptied(old))) => {
            Loss { sighting: Some(*old), missed: Some(*seen), record: None }
        }
        None => recorded_or_unseen(testimony, record, &sightings),
    }
}

fn signs<'a, 'e>(observations: &'a [Observation<'e>]) -> Vec<(&'a Observation<'e>, Sign<'a, 'e>)> {
    let mut signs = Vec::new();
    let (mut previous, mut last_typed) = (None::<&Observation<'e>>, None::<&Observation<'e>>);
    for seen in observations {
        let had_other_type = |old: &&Observation<'e>| {
            seen.type_name().is_some() && old.type_name() != seen.type_name() && old.precedes(seen)
        };
        signs.extend(seen.shows_it_missing().then_some((seen, Sign::Missing)));
        signs.extend(last_typed.filter(had_other_type).map(|old| (seen, Sign::Replaced(old))));
        signs.extend(previous.filter(|before| was_made_anew(before, seen)).map(|old| (seen, Sign::Emptied(old))));
        previous = Some(seen);
        if seen.shows_it_gone() {
            last_typed = None;
        } else if seen.type_name().is_some() {
            last_typed = Some(seen);
        }
    }
    signs
}

/// A write that keeps a TTL is only known to leave none when it created the key.
fn was_made_anew(before: &Observation<'_>, write: &Observation<'_>) -> bool {
    let creates_a_collection = matches!(write.change(), Some(Change::Written { ttl: Some(Ttl::None), .. }))
        && write.type_name().is_some_and(|name| name != "string");
    creates_a_collection && before.piece.is(&write.piece) && matches!(before.change(), Some(Change::Shrunk { .. }))
}

/// The recorded removal, unless a flush may have taken the refill too; else the whole time since a sighting.
fn recorded_or_unseen<'e>(
    testimony: &Testimony<'_, 'e>,
    record: Option<Observation<'e>>,
    sightings: &[&Observation<'e>],
) -> Loss<'e> {
    let (window, owner) = (testimony.inquiry.question.window, &testimony.scene.nodes[testimony.life.owner]);
    let mut earlier = sightings.iter().copied().filter(|seen| !seen.is_live_look());
    let opening = last(earlier.clone().filter(|seen| seen.when.to <= window.from)).or(earlier.next().copied());
    let was_flushed_since = opening.filter(|seen| !seen.piece.current).is_some_and(|seen| {
        let since = Interval::between(seen.when, Span::at(window.to));
        owner.rise(Counter::Flushes, since).is_some_and(|rise| rise.at_least > 0)
    });
    if let Some(record) = record.filter(|_| !was_flushed_since) {
        return testimony.recorded(record);
    }
    // A sighting well into the window may be of the refill, unless something that takes keys came after it.
    let may_be_the_refill = |seen: &Observation<'_>| {
        testimony.life.latest.is_some_and(|latest| latest.is_live_look())
            && seen.when.from > window.from.plus_ms(slack_ms(window))
            && !was_flushed_since
            && !owner.restarted_after(seen.when)
    };
    Loss { sighting: opening.filter(|seen| !may_be_the_refill(seen)), missed: None, record: None }
}
