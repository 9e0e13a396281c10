//! What one source says of one key, and which of two such things came first.

use super::piece::Piece;
use crate::evidence::{Actor, Change, Event, Finding, Happening, Held, Key, OriginKind, Removal, Span};

/// One thing that one source says of one key.
#[derive(Clone, Copy)]
pub struct Observation<'e> {
    /// An index into [`super::Scene::nodes`].
    pub node: usize,
    pub piece: Piece<'e>,
    /// Its position among the looks, or among the events, of its trace.
    pub order: usize,
    pub when: Span,
    pub db: Option<u32>,
    pub what: Observed<'e>,
    pub place: Option<&'e str>,
}

#[derive(Clone, Copy)]
pub enum Observed<'e> {
    Look(&'e Finding),
    Change(&'e Change, &'e Event),
}

impl<'e> Observation<'e> {
    /// All that a piece says of keys.
    pub(super) fn all_in(piece: Piece<'e>, node: usize) -> impl Iterator<Item = (&'e Key, Self)> {
        let looks = piece.trace.looks.iter().enumerate().map(move |(order, look)| {
            let (what, place) = (Observed::Look(&look.finding), look.place.as_deref());
            (&look.key, Self { node, piece, order, when: look.when, db: Some(look.db), what, place })
        });
        let changes = piece.trace.events.iter().enumerate().filter_map(move |(order, event)| {
            let Happening::Key { key, db, change } = &event.what else { return None };
            let (what, place) = (Observed::Change(change, event), event.place.as_deref());
            Some((key, Self { node, piece, order, when: event.when, db: *db, what, place }))
        });
        looks.chain(changes)
    }

    pub fn held(&self) -> Option<&'e Held> {
        if let Observed::Look(Finding::Present(held)) = self.what { Some(held) } else { None }
    }

    pub fn change(&self) -> Option<&'e Change> {
        if let Observed::Change(change, _) = self.what { Some(change) } else { None }
    }

    /// How a record says that the key went.
    pub fn removal(&self) -> Option<&'e Removal> {
        if let Some(Change::Removed(how)) = self.change() { Some(how) } else { None }
    }

    pub fn actor(&self) -> Option<&'e Actor> {
        if let Observed::Change(_, event) = self.what { event.by.as_deref() } else { None }
    }

    pub fn cite(&self) -> String {
        self.piece.cite(self.place)
    }

    pub fn shows_it_exists(&self) -> bool {
        self.held().is_some()
            || self.change().is_some_and(|change| !matches!(change, Change::Removed(_) | Change::Targeted { .. }))
    }

    pub fn shows_it_missing(&self) -> bool {
        matches!(self.what, Observed::Look(Finding::Absent | Finding::Stale))
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.what, Observed::Look(Finding::Stale))
            || self.removal().is_some_and(|how| *how != Removal::Migrated)
    }

    pub fn shows_it_gone(&self) -> bool {
        self.shows_it_missing() || self.is_removal()
    }

    pub fn is_redirection(&self) -> bool {
        matches!(self.what, Observed::Look(Finding::Redirected(_)))
    }

    pub fn type_name(&self) -> Option<&'e str> {
        match self.change() {
            Some(Change::Written { type_name, .. }) => type_name.as_deref(),
            _ => self.held()?.type_name.as_deref(),
        }
    }

    /// Whether it certainly came before the other.
    pub fn precedes(&self, other: &Self) -> bool {
        let (is_look, other_is_look) = (self.change().is_none(), other.change().is_none());
        match self.piece.is(&other.piece) {
            true if is_look == other_is_look => self.order < other.order,
            // An AOF's looks are its base, which all its records follow.
            true if self.piece.kind() == OriginKind::Aof => is_look,
            false if self.is_live_look() != other.is_live_look() => {
                other.is_live_look() && self.when.from <= other.when.to
            }
            _ => self.is_before(&other.piece, other.when, other.place),
        }
    }

    /// Whether it certainly came before something else in the evidence. Within one text, lines are in order.
    pub fn is_before(&self, piece: &Piece<'_>, when: Span, place: Option<&str>) -> bool {
        match line(self.place).zip(line(place)) {
            Some((own, other)) if self.piece.is(piece) && self.when.overlaps(when) => own < other,
            _ => self.when.to < when.from,
        }
    }

    /// Whether it certainly came after an event of the server's.
    pub fn is_after(&self, piece: &Piece<'_>, event: &Event) -> bool {
        event.when.to < self.when.from
            || (self.piece.is(piece)
                && line(self.place).zip(line(event.place.as_deref())).is_some_and(|(own, other)| own > other))
    }

    /// Whether it says that the key was there, or that it was not.
    pub fn tells_state(&self) -> bool {
        self.shows_it_exists() || self.shows_it_gone()
    }

    /// Whether one of the others shows that the key was there again after this removal.
    pub fn is_undone_in(&self, others: &[Self]) -> bool {
        others.iter().rev().any(|seen| seen.shows_it_exists() && self.precedes(seen))
    }

    /// A recorded removal that does not name its cause.
    pub fn is_unattributed(&self) -> bool {
        matches!(self.removal(), Some(Removal::Unattributed { .. }))
    }

    pub fn is_live_look(&self) -> bool {
        self.piece.is_live() && self.change().is_none()
    }
}

/// The one that nothing else certainly follows.
pub(super) fn last<'a, 'e: 'a>(observations: impl Iterator<Item = &'a Observation<'e>>) -> Option<Observation<'e>> {
    observations.copied().reduce(|known, next| if next.precedes(&known) { known } else { next })
}

/// The line of a text that a place names.
fn line(place: Option<&str>) -> Option<u64> {
    place?.strip_prefix("line ")?.parse().ok()
}
