//! What one source says of one node, and how far it can be relied on.

use crate::evidence::{OriginKind, Reading, Source, Trace};

/// A trace, with the source that it is part of.
#[derive(Clone, Copy)]
pub struct Piece<'e> {
    pub source: &'e Source,
    pub trace: &'e Trace,
    /// Nothing ties it to this node but that the user named it.
    pub assumed: bool,
    /// It comes from this node or from another of its shard, and nothing says which.
    pub loose: bool,
    /// It is the AOF that the live server is writing, so its silence reaches up to now.
    pub current: bool,
}

impl<'e> Piece<'e> {
    pub fn kind(&self) -> OriginKind {
        self.source.origin.kind
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.trace, other.trace)
    }

    pub fn is_live(&self) -> bool {
        self.kind() == OriginKind::Live
    }

    /// One of keycase's own looks: this run's, an earlier run's or a snapshot.
    pub fn is_own_look(&self) -> bool {
        matches!(self.kind(), OriginKind::Live | OriginKind::State | OriginKind::Snapshot)
    }

    /// A copy of the data, whose readings hold key counts and no counters.
    pub fn is_dataset(&self) -> bool {
        matches!(self.kind(), OriginKind::Aof | OriginKind::Rdb)
    }

    /// Its readings that nothing dates, as in a paste without the Server section.
    pub fn undated(&self) -> impl DoubleEndedIterator<Item = &'e Reading> + use<'e> {
        let is_undated = |reading: &&Reading| reading.at.bounded().is_none();
        let has_any = self.trace.readings.first().as_ref().is_some_and(is_undated);
        let readings = if has_any { &self.trace.readings[..] } else { &[] };
        readings.iter().filter(is_undated)
    }

    /// Where a claim comes from, in words.
    pub fn cite(&self, place: Option<&str>) -> String {
        let name = &self.source.origin.name;
        match (self.kind(), place) {
            (OriginKind::Live | OriginKind::State, Some(place)) => place.to_owned(),
            (OriginKind::Live, None) => "this run's look".into(),
            (OriginKind::State, None) => "an earlier run's look".into(),
            (_, Some(place)) => format!("{name}, {place}"),
            (_, None) => name.clone(),
        }
    }
}
