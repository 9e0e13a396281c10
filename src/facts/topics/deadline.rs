//! Facts about the key's own deadline.

use super::upheavals;
use crate::evidence::{Change, Span, Ttl};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, IntendedTtl, Sheet};

/// TTL rounds to the second.
const TTL_ROUNDING_MS: i64 = 500;

#[derive(Clone, Copy)]
enum Deadline {
    Never,
    /// The earliest and the latest that it can be.
    Within(Span),
}

/// What a TTL call said was left, and when.
#[derive(Clone, Copy)]
struct Countdown {
    when: Span,
    left_ms: i64,
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let Some(life) = stretch.life() else { return };
    let (observed, countdown) = (observed_ttl(stretch, life), countdown(life));
    let intended = stretch.inquiry.intended_ttl.filter(|_| matches!(observed, Ttl::Unknown | Ttl::Some));
    let dated_sighting = stretch.seen.filter(|seen| seen.from.bounded().is_some());
    let deadline = match (observed, countdown.and_then(Countdown::end), intended) {
        (Ttl::Until(at), ..) => Some(Deadline::Within(Span::at(at))),
        (Ttl::Some, Some(end), _) => Some(Deadline::Within(end)),
        (Ttl::None, ..) | (Ttl::Unknown, _, Some(IntendedTtl::None)) => Some(Deadline::Never),
        (.., Some(IntendedTtl::Ms(ms))) => {
            dated_sighting.map(|seen| Deadline::Within(Span::new(seen.from.plus_ms(ms), seen.to.plus_ms(ms))))
        }
        _ => None,
    };
    let has_ttl = observed == Ttl::Some || matches!(intended, Some(IntendedTtl::Ms(_)));
    sheet.set(Fact::HasDeadline, deadline.map(|deadline| deadline.span().is_some()).or(has_ttl.then_some(true)));
    sheet.set(Fact::DeadlineFromUser, intended.is_some());
    sheet.set(Fact::Countdown, countdown.map(|countdown| countdown.left_ms));
    if let Some(deadline) = deadline {
        let at = deadline.span().map(|span| span.to);
        let left = at.zip(dated_sighting).map(|(at, seen)| at.ms_since(seen.to));
        sheet.set(Fact::Deadline, at);
        sheet.set(Fact::LifeLeft, left.filter(|&ms| ms > 0));
        sheet.set(Fact::DeadlinePassed, deadline.passed_by_the_end_of(stretch.span()));
        let first_upheaval = upheavals(sheet).min_by_key(|span| span.from);
        sheet.set(Fact::DeadlineOrder, deadline.order_against(first_upheaval.unwrap_or(stretch.span())));
    }
    sheet.set(Fact::DeadlineCurrent, intended.is_none() && every_write_was_recorded(sheet, life));
    sheet.set(Fact::FieldTtls, may_have_field_ttls(sheet, life));
}

fn observed_ttl(stretch: &Stretch<'_, '_>, life: &Life<'_>) -> Ttl {
    let users_sighting = stretch.inquiry.seen.filter(|&seen| stretch.seen == Some(seen));
    match life.ttl() {
        // A key that was seen after its known deadline has been given another since.
        Ttl::Until(deadline) if users_sighting.is_some_and(|seen| seen.from > deadline) => Ttl::Some,
        known => known,
    }
}

/// The last TTL call, unless the TTL was set after it.
fn countdown(life: &Life<'_>) -> Option<Countdown> {
    let last_word = life.last_known(|seen| match seen.change()? {
        &Change::TtlLeft { ms } => Some(Some(Countdown { when: seen.when, left_ms: ms })),
        Change::TtlSet(_) | Change::Written { ttl: Some(_), .. } => Some(None),
        _ => None,
    });
    last_word.flatten()
}

impl Countdown {
    fn end(self) -> Option<Span> {
        let (from, to) =
            (self.when.from.bounded()?.plus_ms(self.left_ms), self.when.to.bounded()?.plus_ms(self.left_ms));
        Some(Span::new(from.plus_ms(-TTL_ROUNDING_MS), to.plus_ms(TTL_ROUNDING_MS)))
    }
}

impl Deadline {
    fn span(self) -> Option<Span> {
        if let Self::Within(span) = self { Some(span) } else { None }
    }

    fn passed_by_the_end_of(self, stretch: Span) -> Option<bool> {
        match self {
            Self::Within(deadline) if deadline.to <= stretch.to => Some(true),
            Self::Within(deadline) if deadline.from <= stretch.to => None,
            _ => Some(false),
        }
    }

    fn order_against(self, upheaval: Span) -> &'static str {
        match self {
            Self::Within(deadline) if deadline.to <= upheaval.from => "before",
            Self::Within(deadline) if deadline.from <= upheaval.to => "unclear",
            _ => "after",
        }
    }
}

fn every_write_was_recorded(sheet: &Sheet, life: &Life<'_>) -> bool {
    let Some(sighting) = life.sighting else { return false };
    let Some(record) = life.record else { return sheet.holds(Fact::WritesCovered) };
    let mut coverage = record.piece.trace.coverage.iter().filter(|part| part.sees.writes);
    coverage.any(|part| part.span.overlaps(sighting.when) && part.span.overlaps(record.when))
}

fn may_have_field_ttls(sheet: &Sheet, life: &Life<'_>) -> bool {
    let shows_one = |seen: &Observation<'_>| {
        matches!(seen.change(), Some(Change::FieldTtlSet(_)))
            || seen.held().is_some_and(|held| held.fields_deadline.is_some())
    };
    let may_be_hash = sheet.text(Fact::KeyType).is_none_or(|name| name == "hash");
    let history_is_whole = sheet.holds(Fact::DeadlineCurrent) || life.sighting.is_some_and(|seen| seen.piece.current);
    life.ever(shows_one) || (may_be_hash && sheet.is_positive(Fact::FieldExpiriesSeen) && !history_is_whole)
}
