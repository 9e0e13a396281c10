//! Gathers traces into nodes, and nodes into shards and topologies.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::tie::{Firmness, Marks};
use crate::evidence::{Moment, OriginKind, Role, Source};
use crate::facts::piece::Piece;

/// The traces of one node.
pub(super) struct Group<'e> {
    /// The best identified comes first.
    pub pieces: Vec<Piece<'e>>,
    pub marks: Marks<'e>,
    pub shard: usize,
    /// It is in the topology of the first group, which is the node in question.
    pub is_ours: bool,
    sources: HashSet<*const Source>,
    /// Each look at a topology that saw it, with the shard that it was in then.
    memberships: HashSet<(*const Source, &'e str)>,
}

pub(super) fn by_node(sources: &[Source]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for piece in best_identified_first(sources) {
        match home_of(&piece, &groups) {
            Some((firmness, index)) => {
                let current = groups[index].is_appending_to(&piece);
                groups[index].add(Piece { current, loose: firmness == Firmness::Shard, ..piece });
            }
            None => groups.push(Group::of(piece)),
        }
    }
    let shards = components(&groups, Group::shares_shard);
    let topologies = components(&groups, Group::shares_topology);
    for (index, group) in groups.iter_mut().enumerate() {
        (group.shard, group.is_ours) = (shards[index], topologies[index] == 0);
    }
    groups
}

impl<'e> Group<'e> {
    fn of(piece: Piece<'e>) -> Self {
        let mut group = Self {
            pieces: Vec::new(),
            marks: Marks::default(),
            shard: 0,
            is_ours: false,
            sources: HashSet::default(),
            memberships: HashSet::default(),
        };
        group.add(piece);
        group
    }

    fn add(&mut self, piece: Piece<'e>) {
        self.marks.add(&piece);
        self.sources.insert(piece.source);
        self.memberships.extend(piece.trace.shard.as_deref().map(|shard| (std::ptr::from_ref(piece.source), shard)));
        self.pieces.push(piece);
    }

    fn is_appending_to(&self, piece: &Piece<'_>) -> bool {
        let now = Some(self.pieces[0]).filter(Piece::is_live).and_then(|live| live.trace.readings.last());
        let appends = now
            .is_some_and(|now| now.number("aof_enabled") == Some(1) && now.text("aof_last_write_status") == Some("ok"));
        piece.kind() == OriginKind::Aof && appends && self.marks.writes(piece)
    }

    fn shares_shard(&self, other: &Self) -> bool {
        self.marks.shares_history(&other.marks) || !self.memberships.is_disjoint(&other.memberships)
    }

    fn shares_topology(&self, other: &Self) -> bool {
        let looks = |group: &Self| group.memberships.iter().map(|(source, _)| *source).collect::<HashSet<_>>();
        self.marks.shares_history(&other.marks) || !looks(self).is_disjoint(&looks(other))
    }
}

/// In this order the later ones have something to match.
fn best_identified_first(sources: &[Source]) -> Vec<Piece<'_>> {
    let mut pieces: Vec<(Option<Moment>, Piece<'_>)> = Vec::new();
    for source in sources {
        let latest = source.traces.iter().filter_map(|trace| Some(trace.readings.last()?.at)).max();
        let piece = |trace| Piece { source, trace, assumed: false, loose: false, current: false };
        pieces.extend(source.traces.iter().map(|trace| (latest, piece(trace))));
    }
    pieces.sort_by_key(|(latest, piece)| {
        let rank = match piece.kind() {
            _ if piece.trace.role == Some(Role::Sentinel) => 7,
            OriginKind::Live => 0,
            OriginKind::Snapshot | OriginKind::Recording => 1,
            OriginKind::State => 2,
            OriginKind::Paste | OriginKind::Prometheus if !piece.trace.readings.is_empty() => 3,
            OriginKind::Log => 4,
            OriginKind::Aof | OriginKind::Rdb => 5,
            _ => 6,
        };
        (rank, Reverse(*latest), !piece.trace.asked)
    });
    pieces.into_iter().map(|(_, piece)| piece).collect()
}

/// The group that a piece is most firmly tied to.
fn home_of(piece: &Piece<'_>, groups: &[Group<'_>]) -> Option<(Firmness, usize)> {
    if piece.trace.role == Some(Role::Sentinel) {
        return None;
    }
    let marks = Marks::of(piece);
    let fit = |(index, group): (usize, &Group<'_>)| {
        let firmness = group.marks.firmness(piece, &marks)?;
        // A source's traces are of different nodes, except that a log has one for each run.
        let has_sibling = piece.kind() != OriginKind::Log && group.sources.contains(&std::ptr::from_ref(piece.source));
        (firmness == Firmness::Id || !has_sibling).then_some((Reverse(firmness), index))
    };
    let mut fits: Vec<_> = groups.iter().enumerate().filter_map(fit).collect();
    fits.sort();
    match fits.as_slice() {
        // A port or a folder that several nodes share ties to none of them.
        [(best, _), (next, _), ..] if best == next && best.0 > Firmness::Shard => None,
        fits => fits.first().map(|&(Reverse(firmness), index)| (firmness, index)),
    }
}

/// Numbers each group after the first group that it is linked to, directly or not.
fn components<'e>(groups: &[Group<'e>], are_linked: fn(&Group<'e>, &Group<'e>) -> bool) -> Vec<usize> {
    let mut numbers: Vec<usize> = (0..groups.len()).collect();
    for later in 0..groups.len() {
        for earlier in 0..later {
            let (keep, replace) = (numbers[earlier].min(numbers[later]), numbers[earlier].max(numbers[later]));
            if keep != replace && are_linked(&groups[earlier], &groups[later]) {
                numbers.iter_mut().filter(|number| **number == replace).for_each(|number| *number = keep);
            }
        }
    }
    numbers
}
