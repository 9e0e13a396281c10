//! What the silence of the sources means in a stretch.

use super::Stretch;
use crate::evidence::{OriginKind, Sees, Span};
use crate::facts::counter::{Counter, Interval, Rise};
use crate::facts::node::{Node, Piece};

/// A restart leaves a hole in the counters; in one this short, nothing is taken to have been served.
const MOST_OUTAGE_MS: i64 = 10_000;
/// The recorder's default time between samples.
const SAMPLE_INTERVAL_MS: i64 = 1000;
/// A recorder that covers another node for this long after it lost one has not itself stopped.
const STILL_RECORDING_MS: i64 = 100;

impl Stretch<'_, '_> {
    /// The parts of a span in which no source would have recorded what `sees` asks about, on some primary.
    pub fn blind_spots(&self, span: Span, sees: fn(Sees) -> bool) -> Vec<Span> {
        let Some((key, _)) = self.subject.filter(|_| !self.succession.has_unseen_primary) else { return vec![span] };
        self.primaries.iter().flat_map(|node| node.blind_spots(key, span, sees)).collect()
    }

    /// The rise in those parts of the stretch in which the key's removal would have gone unrecorded.
    pub fn unrecorded_rise(&self, counter: Counter, sees: fn(Sees) -> bool) -> Option<Rise> {
        self.rise_over(counter, self.unrecorded(sees))
    }

    /// The shortest part of the stretch that holds all its blind spots.
    pub fn unrecorded(&self, sees: fn(Sees) -> bool) -> Interval {
        let spots = if self.lacks_record() { self.blind_spots(self.span(), sees) } else { Vec::new() };
        let inner = self.interval.inner;
        let narrowed =
            |outer: Span| Interval { outer, inner: Span::new(inner.from.max(outer.from), inner.to.min(outer.to)) };
        spots.into_iter().reduce(Span::hull).map_or(self.interval, narrowed)
    }

    /// Whether nothing that `counter` counts can have happened to the key without being recorded, up to the moment
    /// that a running recorder has reached.
    pub fn is_covered(&self, sees: fn(Sees) -> bool, counter: Counter) -> bool {
        self.has_no_blind_spot_but(sees, |spot| {
            self.is_quiet(spot, counter) || self.is_recorders_lag(spot, self.span())
        })
    }

    /// Whether such a removal of the key would have been recorded, and was not. It may have come in the last moment.
    pub fn is_silent(&self, sees: fn(Sees) -> bool, counter: Counter) -> bool {
        self.lacks_record() && self.has_no_blind_spot_but(sees, |spot| self.is_quiet(spot, counter))
    }

    fn has_no_blind_spot_but(&self, sees: fn(Sees) -> bool, is_harmless: impl Fn(Span) -> bool) -> bool {
        let spots = self.blind_spots(self.span(), sees);
        !spots.contains(&self.span()) && spots.into_iter().all(is_harmless)
    }

    fn is_quiet(&self, spot: Span, counter: Counter) -> bool {
        self.rise_over(counter, Interval::exactly(spot)).and_then(Rise::at_most) == Some(0)
    }

    /// Whether the key cannot have been written and lost again in the span without some source noticing.
    pub fn kept_listening(&self, span: Span, sees: fn(Sees) -> bool) -> bool {
        let Some((key, _)) = self.subject else { return false };
        let is_harmless = |node: &Node<'_>, spot: Span| {
            let writes = node.rise(Counter::Writes, Interval::exactly(spot));
            let is_quiet = writes.is_some_and(|rise| rise.seen == 0 && (rise.complete || spot.ms() < MOST_OUTAGE_MS));
            is_quiet || self.had_died(node, spot) || self.is_recorders_lag(spot, span)
        };
        let mut leaders = self.nodes.iter().filter(|node| node.may_have_led(span));
        leaders.all(|node| node.blind_spots(key, span, sees).into_iter().all(|spot| is_harmless(node, spot)))
    }

    /// The recorder was at work on the successor when it lost this node, so it was the node that went.
    fn had_died(&self, node: &Node<'_>, spot: Span) -> bool {
        let Some(last) = node.readings.last().filter(|_| !node.is(self.owner)) else { return false };
        let afterwards = Span::new(spot.from, last.at.plus_ms(STILL_RECORDING_MS).max(spot.from));
        let mut coverage = self.recordings().flat_map(|piece| &piece.trace.coverage);
        last.at <= spot.from.plus_ms(SAMPLE_INTERVAL_MS) && coverage.any(|part| part.span.encloses(afterwards))
    }

    /// A running recorder is always a moment behind the live look.
    fn is_recorders_lag(&self, spot: Span, span: Span) -> bool {
        let mut intervals_ms = self.recordings().filter_map(|piece| piece.trace.interval_ms);
        spot.to == span.to && intervals_ms.any(|ms| spot.ms() <= ms.min(SAMPLE_INTERVAL_MS) * 3 / 2)
    }

    fn recordings(&self) -> impl Iterator<Item = &Piece<'_>> {
        self.owner.pieces.iter().filter(|piece| piece.kind() == OriginKind::Recording)
    }
}
