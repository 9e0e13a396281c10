//! When a source would have recorded what happened to a key.

use foldhash::HashSet;

use super::piece::Piece;
use crate::evidence::{Key, Moment, Sees, Span};

/// A source's coverage of one node, indexed by key since a question can name thousands.
pub(super) struct Witness<'e> {
    keys: HashSet<&'e Key>,
    shifts: Vec<Shift<'e>>,
}

struct Shift<'e> {
    span: Span,
    sees: Sees,
    blind_to: HashSet<&'e Key>,
}

impl<'e> Witness<'e> {
    pub fn of(piece: &Piece<'e>) -> Option<Self> {
        let mut shifts: Vec<_> = (piece.trace.coverage.iter())
            .map(|part| Shift { span: part.span, sees: part.sees, blind_to: part.blind_to.iter().collect() })
            .collect();
        let last = shifts.last_mut()?;
        if piece.current {
            last.span.to = Moment::LATEST;
        }
        Some(Self { keys: piece.source.keys.iter().collect(), shifts })
    }
}

/// The parts of a span in which no witness would have recorded what `sees` asks about for the key.
pub(super) fn blind_spots(witnesses: &[Witness<'_>], key: &Key, span: Span, sees: fn(Sees) -> bool) -> Vec<Span> {
    let mut covered: Vec<Span> = (witnesses.iter().filter(|witness| witness.keys.contains(key)))
        .flat_map(|witness| &witness.shifts)
        .filter(|shift| shift.span.overlaps(span) && sees(shift.sees) && !shift.blind_to.contains(key))
        .map(|shift| shift.span)
        .collect();
    covered.sort_by_key(|part| part.from);
    let (mut spots, mut from) = (Vec::new(), span.from);
    for part in covered {
        spots.extend((part.from > from).then(|| Span::new(from, part.from)));
        from = from.max(part.to.plus_ms(1));
    }
    spots.extend((from <= span.to).then(|| Span::new(from, span.to)));
    spots
}
