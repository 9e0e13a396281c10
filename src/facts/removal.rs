//! Facts about what clients did: removing commands, flushes, swaps and refused writes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::commands::Effect;
use super::counter::{Counter, Interval, REFUSALS, Rise};
use super::series::break_between;
use super::stretch::Stretch;
use super::{Fact, Sheet, failover, record};
use crate::evidence::{Happening, OriginKind, Reading, Role, Span};
use crate::phrase;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    commands(sheet, stretch);
    flushes(sheet, stretch);
    sheet.set(Fact::MovesSeen, stretch.rise(Counter::Calls("move")).map(|rise| rise.seen));
    sheet.set(Fact::WritesAtMost, stretch.rise(Counter::Writes).and_then(Rise::at_most));
    if let Some(rise) = stretch.rise(Counter::Refusals) {
        let codes = growth(stretch, rise.reach, |reading| reading.errors.as_ref());
        let codes: Vec<_> = codes.into_keys().filter(|code| REFUSALS.contains(code)).collect();
        sheet.set(Fact::RefusalsAtLeast, rise.at_least);
        sheet.set(Fact::RefusalsExpected, rise.expected);
        sheet.set(Fact::RefusalCodes, Some(codes.join(", ")).filter(|codes| !codes.is_empty()));
    }
    let epochs = stretch.primaries().flat_map(|node| &node.series).flat_map(|series| &series.epochs);
    let reset_in_stretch = epochs
        .filter(|epoch| epoch.reset == Some(true))
        .any(|epoch| epoch.zero.is_some_and(|zero| zero.to > stretch.span().from && zero.from < stretch.span().to));
    sheet.set(Fact::CountersReset, reset_in_stretch);
}

fn commands(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let counter = Counter::removals_of(sheet.text(Fact::KeyType));
    let has_no_record = stretch.life().is_some_and(|life| life.record.is_none());
    sheet.set(
        Fact::RemovalSilent,
        has_no_record && stretch.is_covered(stretch.span(), |sees| sees.commands, Counter::Writes),
    );
    let Some(rise) = stretch.unrecorded_rise(counter, |sees| sees.commands) else {
        return sheet.set(Fact::RemovalsInflated, false);
    };
    let replicated =
        |node: &super::node::Node<'_>| match node.readings.first().filter(|first| first.at <= stretch.span().from) {
            Some(_) => node.readings_around(stretch.span()).iter().any(|reading| reading.role() == Some(Role::Replica)),
            None => node.readings.last().is_some_and(|last| failover::has_been_replica(last) == Some(true)),
        };
    let inflated = rise.seen > 0 && stretch.primaries().any(replicated);
    sheet.set(Fact::RemovalsInflated, inflated);
    sheet.set(Fact::RemovalsSeen, rise.seen);
    sheet.set(Fact::RemovalsAtLeast, if inflated { 0 } else { rise.at_least });
    sheet.set(Fact::RemovalsWhen, rise.reach);

    let by_name = [Counter::Removals(None), Counter::TtlCommands]
        .map(|counter| stretch.unrecorded_rise(counter, |sees| sees.commands));
    let wholesale = [Counter::Flushes, Counter::Swaps].map(|counter| stretch.rise(counter));
    let at_most =
        by_name.into_iter().chain(wholesale).try_fold(0, |sum: u64, rise| Some(sum.saturating_add(rise?.at_most()?)));
    sheet.set(Fact::RemovalsAtMost, at_most);

    let mut ran: Vec<_> = growth(stretch, rise.reach, |reading| reading.calls.as_ref())
        .into_iter()
        .filter(|(name, _)| counter.counts(name))
        .collect();
    ran.sort_by_key(|&(_, calls)| Reverse(calls));
    let listed: Vec<_> =
        ran.iter().take(3).map(|(name, calls)| format!("{} {}", phrase::count(*calls), name.to_uppercase())).collect();
    let list = match ran.len() {
        0 => (rise.seen > 0).then(|| phrase::counted(rise.seen, "removing command")),
        kinds => Some(listed.join(", ") + if kinds > 3 { " and other removing commands" } else { "" }),
    };
    sheet.set(Fact::RemovalsList, list);
    let kind = |name| match Effect::of(name) {
        Effect::Shrinks(_) => "emptied",
        Effect::Renames => "renamed",
        _ => "command",
    };
    let only = ran.first().map(|(name, _)| kind(name)).filter(|&first| ran.iter().all(|(name, _)| kind(name) == first));
    sheet.set(Fact::RemovalsKind, only);
}

/// The entries of a table of counts that grew within `reach`, and by how much.
fn growth<'e>(
    stretch: &Stretch<'_, 'e>,
    reach: Span,
    table: impl Fn(&'e Reading) -> Option<&'e BTreeMap<String, u64>>,
) -> BTreeMap<&'e str, u64> {
    let mut grown = BTreeMap::new();
    for node in stretch.primaries() {
        let mut within = node
            .readings_around(reach)
            .iter()
            .copied()
            .filter(|reading| reach.contains(reading.at) && table(reading).is_some());
        let (first, last) = (within.next(), within.next_back());
        let Some(last) = last.or(first) else { continue };
        let baseline =
            first.filter(|first| first.at == reach.from && break_between(first, last).is_none()).and_then(&table);
        for (name, count) in table(last).into_iter().flatten() {
            let rise = count.saturating_sub(baseline.and_then(|baseline| baseline.get(name)).copied().unwrap_or(0));
            if rise > 0 {
                let sum: &mut u64 = grown.entry(name.as_str()).or_default();
                *sum = sum.saturating_add(rise);
            }
        }
    }
    grown
}

fn flushes(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let (db, interval) = (stretch.inquiry.question.db, stretch.interval);
    let [flushes, swaps] = [Counter::Flushes, Counter::Swaps].map(|counter| stretch.rise(counter));
    // A source that follows the key says by itself whether a flush took it.
    let silent = stretch.life().is_some_and(|life| life.record.is_none())
        && stretch.blind_spots(stretch.span(), |sees| sees.flushes).is_empty();
    let at_most = flushes.and_then(Rise::at_most).zip(swaps.and_then(Rise::at_most)).map(|(a, b)| a.saturating_add(b));
    sheet.set(Fact::FlushesAtMost, if silent { Some(0) } else { at_most });
    let (flushes, swaps) = (flushes.filter(|_| !silent), swaps.filter(|_| !silent));
    sheet.set(Fact::SwapsSeen, swaps.map(|rise| rise.seen));
    sheet.set(Fact::SwapsAtLeast, swaps.map(|rise| rise.at_least));

    let counted_none = flushes.and_then(Rise::at_most) == Some(0);
    let recorded =
        stretch.events().filter(|_| !silent && !counted_none).filter_map(|(piece, event)| match event.what {
            Happening::Flush { all, db: flushed } if all || flushed.is_none_or(|flushed| flushed == db) => {
                Some((piece, event, all, flushed))
            }
            _ => None,
        });
    let sighting = stretch.life().and_then(|life| life.sighting);
    let recorded = recorded.filter(|(piece, event, ..)| sighting.is_none_or(|seen| !seen.is_after(piece, event)));
    // A file's records are dated to the second at best, and count as inside unless they are dated earlier.
    let is_inside = |piece: &super::node::Piece<'_>, when: Span| {
        when.from >= interval.inner.from || (stretch.subject.is_none() && piece.kind() == OriginKind::Aof)
    };
    let certain = recorded.clone().any(|(piece, event, ..)| {
        is_inside(piece, event.when)
            || sighting.is_some_and(|seen| seen.is_before(piece, event.when, event.place.as_deref()))
    });
    let recorded =
        recorded.max_by_key(|&(piece, event, all, _)| (event.when.from, all, piece.kind() == OriginKind::Aof));
    let floor = |count: Option<u64>, known: bool| count.map(|count| count.max(known.into())).or(known.then_some(1));
    sheet.set(Fact::FlushesSeen, floor(flushes.map(|rise| rise.seen), recorded.is_some()));
    sheet.set(Fact::FlushesAtLeast, floor(flushes.map(|rise| rise.at_least), certain));
    sheet.set(Fact::FlushesExpected, recorded.map(|_| 1.0).or(flushes.map(|rise| rise.expected)));

    let alls = stretch.rise(Counter::FlushAlls);
    let all = match (recorded, flushes.filter(|rise| rise.seen > 0)) {
        (Some((_, event, all, flushed)), _) => {
            sheet.set(Fact::FlushWhen, event.when);
            sheet.set(Fact::FlushHit, flushed.map(|_| true));
            event.by.iter().for_each(|by| sheet.set(Fact::Actor, record::describe(by)));
            all
        }
        (None, Some(rise)) => {
            sheet.set(Fact::FlushWhen, first_step(stretch, Counter::Flushes).unwrap_or(rise.reach));
            alls.is_some_and(|alls| alls.seen > 0 && (alls.at_least > 0 || rise.at_least == 0))
        }
        (None, None) => return,
    };
    sheet.set(Fact::FlushCommand, if all { "FLUSHALL" } else { "FLUSHDB" });
    if !sheet.holds(Fact::FlushHit) {
        sheet.set(
            Fact::FlushHit,
            if all { Some(true) } else { emptied_our_database(stretch, sheet.period(Fact::FlushWhen)) },
        );
    }
}

/// The first two readings in the stretch between which a counter rose.
fn first_step(stretch: &Stretch<'_, '_>, counter: Counter) -> Option<Span> {
    let steps =
        stretch.owner().readings_around(stretch.span()).windows(2).map(|pair| Span::new(pair[0].at, pair[1].at));
    steps
        .into_iter()
        .find(|&step| stretch.owner().rise(counter, Interval::exactly(step)).is_some_and(|rise| rise.at_least > 0))
}

/// FLUSHDB is counted without its database, so the key counts around it have to tell.
fn emptied_our_database(stretch: &Stretch<'_, '_>, when: Option<Span>) -> Option<bool> {
    let (db, when) = (stretch.inquiry.question.db, when?);
    let sized: Vec<_> =
        stretch.owner().readings_around(when).iter().filter(|reading| reading.keyspace.is_some()).collect();
    let (before, after) = (sized.first()?, sized.last()?);
    let keys = |reading: &Reading, db| reading.db(db).map_or(0, |size| size.keys);
    if keys(after, db) == 0 && stretch.rise(Counter::EVICTED).is_none_or(|evictions| evictions.seen == 0) {
        return Some(true);
    }
    if before.at > when.from {
        return None;
    }
    let went = |counter| {
        stretch.owner().rise(counter, Interval::exactly(Span::new(before.at, after.at))).map_or(0, |rise| rise.seen)
    };
    let halved = |db| keys(after, db) <= keys(before, db) / 2;
    let is_explained = went(Counter::EVICTED).saturating_add(went(Counter::EXPIRED)) >= keys(before, db) / 2;
    // Every key that is there after a flush of this database was written since.
    let writes = stretch
        .owner()
        .rise(Counter::Writes, Interval::exactly(Span::new(before.at, after.at)))
        .and_then(Rise::at_most);
    let others: Vec<_> =
        before.keyspace.iter().flatten().map(|(&other, _)| other).filter(|&other| other != db).collect();
    match halved(db) {
        true => (!is_explained).then_some(true),
        false
            if others.iter().any(|&other| halved(other))
                || writes.is_some_and(|writes| writes < keys(after, db) / 2) =>
        {
            Some(false)
        }
        // Another database can have been filled and flushed between the two readings.
        false => (others.is_empty() && !is_explained && keys(after, db) < keys(before, db) * 9 / 10).then_some(true),
    }
}
