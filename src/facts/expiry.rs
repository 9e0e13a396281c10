//! Facts about the key's deadline and the server's expiries.

use super::behaviour::Behaviour;
use super::counter::Counter;
use super::life::Life;
use super::stretch::Stretch;
use super::{Fact, IntendedTtl, Sheet, diff};
use crate::evidence::{Change, Span, Ttl};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    if let Some(rise) = stretch.unrecorded_rise(Counter::EXPIRED, |sees| sees.expiry) {
        sheet.set(Fact::ExpiriesSeen, rise.seen);
        sheet.set(Fact::ExpiriesAtLeast, rise.at_least);
        sheet.set(Fact::ExpiriesAtMost, rise.at_most());
        sheet.set(Fact::ExpiriesWhen, rise.reach);
    }
    sheet.set(Fact::FieldExpiriesSeen, stretch.rise(Counter::FieldExpiries).map(|rise| rise.seen));
    sheet.set(Fact::TtlCommandsSeen, stretch.rise(Counter::TtlCommands).map(|rise| rise.seen));
    let behaviour = stretch.owner().version().map(Behaviour::of);
    sheet.set(Fact::PastDeadlineExpires, behaviour.map(|behaviour| behaviour.past_deadline_counts_as_expiry));
    let readings = stretch.owner().readings_around(stretch.span());
    let stamped: Vec<_> = readings.iter().filter(|reading| reading.clock_ahead_ms.is_some()).collect();
    let jumps = stamped.windows(2).filter_map(|pair| diff::clock_jump_ms(pair[0], pair[1]));
    sheet.set(Fact::ClockJump, jumps.max().filter(|&ms| ms > 0));
    if let Some(life) = stretch.life() {
        deadline(sheet, stretch, life);
    }
}

fn deadline(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let span = stretch.span();
    // A key that was seen after its known deadline has been given another since.
    let observed = match life.ttl() {
        Ttl::Until(deadline)
            if stretch.inquiry.seen.is_some_and(|seen| stretch.seen == Some(seen) && seen.from > deadline) =>
        {
            Ttl::Some
        }
        known => known,
    };
    let users = stretch.inquiry.intended_ttl.filter(|_| matches!(observed, Ttl::Unknown | Ttl::Some));
    let countdown = life.last_known(|seen| match seen.change()? {
        Change::TtlLeft { ms } => Some(Some((seen.when, *ms))),
        Change::TtlSet(_) | Change::Written { ttl: Some(_), .. } => Some(None),
        _ => None,
    });
    sheet.set(Fact::Countdown, countdown.flatten().map(|(_, ms)| ms));
    // TTL rounds to the second.
    let dated = countdown.flatten().filter(|(when, _)| when.from.bounded().and(when.to.bounded()).is_some());
    let counted_down =
        dated.map(|(when, ms)| Span::new(when.from.plus_ms(ms).plus_ms(-500), when.to.plus_ms(ms).plus_ms(500)));
    // The earliest and latest that the deadline can be; `None` for a key without one.
    let deadline: Option<Option<Span>> = match (observed, users) {
        (Ttl::Until(at), _) => Some(Some(Span::at(at))),
        (Ttl::Some, _) if counted_down.is_some() => counted_down.map(Some),
        (Ttl::None, _) | (Ttl::Unknown, Some(IntendedTtl::None)) => Some(None),
        (_, Some(IntendedTtl::Ms(ms))) => stretch
            .seen
            .filter(|seen| seen.from.bounded().is_some())
            .map(|seen| Some(Span::new(seen.from.plus_ms(ms), seen.to.plus_ms(ms)))),
        _ => None,
    };
    let has_ttl = observed == Ttl::Some || matches!(users, Some(IntendedTtl::Ms(_)));
    sheet.set(Fact::HasDeadline, deadline.map(|deadline| deadline.is_some()).or(has_ttl.then_some(true)));
    sheet.set(Fact::DeadlineFromUser, users.is_some());
    sheet.set(Fact::Deadline, deadline.flatten().map(|deadline| deadline.to));
    let left = deadline.flatten().zip(stretch.seen).filter(|(_, seen)| seen.from.bounded().is_some());
    sheet.set(Fact::LifeLeft, left.map(|(deadline, seen)| deadline.to.ms_since(seen.to)).filter(|&ms| ms > 0));
    let passed = |deadline: Span| (deadline.to <= span.to || deadline.from > span.to).then_some(deadline.to <= span.to);
    sheet.set(Fact::DeadlinePassed, deadline.and_then(|deadline| deadline.map_or(Some(false), passed)));

    // The earliest thing that could have taken the key with everything else.
    let restart = sheet.period(Fact::RestartWhen).filter(|_| sheet.holds(Fact::Restarted));
    let upheaval = [restart, sheet.period(Fact::PromotionWhen), sheet.period(Fact::FlushWhen)]
        .into_iter()
        .flatten()
        .min_by_key(|span| span.from);
    let order = |deadline: Option<Span>| match (deadline, upheaval.unwrap_or(span)) {
        (Some(deadline), upheaval) if deadline.to <= upheaval.from => "before",
        (Some(deadline), upheaval) if deadline.from <= upheaval.to => "unclear",
        _ => "after",
    };
    sheet.set(Fact::DeadlineOrder, deadline.map(order));

    let from_record = life.record.zip(life.sighting).is_some_and(|(record, sighting)| {
        record.piece.trace.coverage.iter().any(|coverage| {
            coverage.sees.writes && coverage.span.overlaps(sighting.when) && coverage.span.overlaps(record.when)
        })
    });
    let watched = life.record.is_none()
        && life.sighting.is_some()
        && stretch.is_covered(span, |sees| sees.writes, Counter::Writes);
    sheet.set(Fact::DeadlineCurrent, users.is_none() && (from_record || watched));
    sheet.set(
        Fact::ExpirySilent,
        life.record.is_none() && stretch.is_covered(span, |sees| sees.expiry, Counter::EXPIRED),
    );

    let had_field_ttls = life.last_known(|seen| {
        (matches!(seen.change(), Some(Change::FieldTtlSet(_)))
            || seen.held().is_some_and(|held| held.fields_deadline.is_some()))
        .then_some(())
    });
    let may_be_hash = sheet.text(Fact::KeyType).is_none_or(|name| name == "hash");
    let fields_expired = sheet.number(Fact::FieldExpiriesSeen).is_some_and(|count| count > 0.0);
    let history_is_whole =
        sheet.holds(Fact::DeadlineCurrent) || life.sighting.is_some_and(|sighting| sighting.piece.current);
    sheet.set(Fact::FieldTtls, had_field_ttls.is_some() || (may_be_hash && fields_expired && !history_is_whole));
}
