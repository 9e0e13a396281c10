//! Facts about flushes and swaps, which publish no event and name no key.

use super::describe_actor;
use crate::evidence::{Event, Happening, OriginKind, Reading, Span};
use crate::facts::counter::{Counter, Interval, Rise};
use crate::facts::node::Piece;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// A record of a flush that may have reached the database asked about.
struct Recorded<'e> {
    piece: Piece<'e>,
    event: &'e Event,
    is_all: bool,
    names_its_db: bool,
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    // A source that follows the key says by itself whether a flush took it.
    if stretch.lacks_record() && stretch.blind_spots(stretch.span(), |sees| sees.flushes).is_empty() {
        return sheet.set(Fact::FlushesAtMost, 0_u64);
    }
    let (counted, swaps) = (stretch.rise(Counter::Flushes), stretch.rise(Counter::Swaps));
    sheet.set(Fact::FlushesAtMost, Rise::at_most_together([counted, swaps]));
    sheet.set(Fact::SwapsSeen, swaps.map(|rise| rise.seen));
    sheet.set(Fact::SwapsAtLeast, swaps.map(|rise| rise.at_least));

    let records = if counted.and_then(Rise::at_most) == Some(0) { Vec::new() } else { records(stretch) };
    let is_certain = records.iter().any(|record| record.is_in(stretch));
    let latest = records.iter().max_by_key(|record| (record.event.when.from, record.is_all, record.is_in_aof()));
    sheet.set(Fact::FlushesSeen, counted.map(|rise| rise.seen).max(latest.map(|_| 1)));
    sheet.set(Fact::FlushesAtLeast, counted.map(|rise| rise.at_least).max(is_certain.then_some(1)));
    sheet.set(Fact::FlushesExpected, latest.map(|_| 1.0).or(counted.map(|rise| rise.expected)));

    let (when, is_all) = match (latest, counted) {
        (Some(record), _) => (record.event.when, record.is_all),
        (None, Some(rise)) if rise.seen > 0 => {
            let alls = stretch.rise(Counter::FlushAlls);
            let is_all = alls.is_some_and(|alls| alls.seen > 0 && (alls.at_least > 0 || rise.at_least == 0));
            (first_counted(stretch).unwrap_or(rise.reach), is_all)
        }
        _ => return,
    };
    let is_known_hit = is_all || latest.is_some_and(|record| record.names_its_db);
    sheet.set(Fact::FlushWhen, when);
    sheet.set(Fact::FlushCommand, if is_all { "FLUSHALL" } else { "FLUSHDB" });
    sheet.set(Fact::FlushHit, if is_known_hit { Some(true) } else { emptied_our_database(stretch, when) });
    sheet.set(Fact::Actor, latest.and_then(|record| record.event.by.as_deref()).map(describe_actor));
}

/// The recorded flushes in the stretch, but for those that the key was seen after.
fn records<'e>(stretch: &Stretch<'_, 'e>) -> Vec<Recorded<'e>> {
    let sighting = stretch.life().and_then(|life| life.sighting);
    let record = |&(piece, event): &(Piece<'e>, &'e Event)| {
        let Happening::Flush { all, db } = event.what else { return None };
        let may_be_ours = all || db.is_none_or(|db| db == stretch.inquiry.question.db);
        let came_too_early = sighting.is_some_and(|seen| seen.is_after(&piece, event));
        (may_be_ours && !came_too_early).then_some(Recorded { piece, event, is_all: all, names_its_db: db.is_some() })
    };
    stretch.events().filter_map(record).collect()
}

impl Recorded<'_> {
    fn is_in_aof(&self) -> bool {
        self.piece.kind() == OriginKind::Aof
    }

    fn is_in(&self, stretch: &Stretch<'_, '_>) -> bool {
        let (when, place) = (self.event.when, self.event.place.as_deref());
        when.from >= stretch.interval.inner.from
            || match stretch.life() {
                Some(life) => life.sighting.is_some_and(|seen| seen.is_before(&self.piece, when, place)),
                // A file's records are dated to the second at best, and count as inside unless they are dated earlier.
                None => self.is_in_aof(),
            }
    }
}

/// The first two readings in the stretch between which a flush was counted.
fn first_counted(stretch: &Stretch<'_, '_>) -> Option<Span> {
    let flushes = |step| stretch.owner.rise(Counter::Flushes, Interval::exactly(step)).map(|rise| rise.at_least);
    stretch.readings().windows(2).map(|pair| Span::new(pair[0].at, pair[1].at)).find(|&step| flushes(step) > Some(0))
}

/// FLUSHDB is counted without its database, so the key counts around it have to tell.
fn emptied_our_database(stretch: &Stretch<'_, '_>, when: Span) -> Option<bool> {
    let ours = stretch.inquiry.question.db;
    let mut sized = stretch.owner.readings_around(when).iter().filter(|reading| reading.keyspace.is_some());
    let before = sized.next()?;
    let after = sized.next_back().unwrap_or(before);
    let keys = |reading: &Reading, db| reading.db(db).map_or(0, |size| size.keys);
    let (had, has) = (keys(before, ours), keys(after, ours));
    if has == 0 && stretch.count(Counter::EVICTED).unwrap_or(0) == 0 {
        return Some(true);
    }
    if before.at > when.from {
        return None;
    }
    let rise = |counter| stretch.owner.rise(counter, Interval::exactly(Span::new(before.at, after.at)));
    let went = |counter| rise(counter).map_or(0, |rise| rise.seen);
    let is_explained = went(Counter::EVICTED).saturating_add(went(Counter::EXPIRED)) >= had / 2;
    if has <= had / 2 {
        return (!is_explained).then_some(true);
    }
    let others: Vec<_> = before.keyspace.iter().flatten().map(|(&db, _)| db).filter(|&db| db != ours).collect();
    let another_was_halved = others.iter().any(|&db| keys(after, db) <= keys(before, db) / 2);
    // Every key that is there after a flush of this database was written since.
    let too_few_writes = rise(Counter::Writes).and_then(Rise::at_most).is_some_and(|writes| writes < has / 2);
    if another_was_halved || too_few_writes {
        return Some(false);
    }
    // Another database can have been filled and flushed between the two readings.
    (others.is_empty() && !is_explained && has < had.saturating_mul(9) / 10).then_some(true)
}
