//! The servers in question, with the evidence that belongs to each and without the evidence that does not.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::node::{Node, Piece};
use super::observation::{Observation, Observed};
use super::tie::Marks;
use crate::evidence::{Happening, Key, Moment, OriginKind, Role, Source};

pub struct Scene<'e> {
    /// The node that was asked comes first.
    pub nodes: Vec<Node<'e>>,
    /// Evidence that was left out or taken on trust, and what the sources could not see.
    pub gaps: Vec<String>,
    /// The sources that have a part in it.
    pub sources: Vec<&'e Source>,
    observations: HashMap<&'e Key, Vec<Observation<'e>>>,
}

struct Group<'e> {
    pieces: Vec<Piece<'e>>,
    marks: Marks<'e>,
}

impl<'e> Scene<'e> {
    pub fn new(sources: &'e [Source]) -> Self {
        let mut groups = group(sources);
        let mut shards = link(&groups, |a, b| {
            !a.marks.replication_ids.is_disjoint(&b.marks.replication_ids) || together(a, b, true)
        });
        let topologies = link(&groups, |a, b| {
            !a.marks.replication_ids.is_disjoint(&b.marks.replication_ids) || together(a, b, false)
        });
        let mut ours: Vec<bool> = topologies.iter().map(|&topology| topology == 0).collect();
        let gaps = adopt_strays(&mut groups, &mut shards, &mut ours);

        let kept = groups.into_iter().zip(shards).zip(ours).filter(|(_, ours)| *ours);
        let mut nodes: Vec<_> = kept.map(|((group, shard), _)| Node::new(group.pieces, shard)).collect();
        if nodes.is_empty() {
            nodes.push(Node::new(Vec::new(), 0));
        }
        let has_part = |source: &&Source| {
            source.traces.is_empty()
                || nodes.iter().flat_map(|node| &node.pieces).any(|piece| std::ptr::eq(piece.source, *source))
        };
        let sources: Vec<_> = sources.iter().filter(has_part).collect();
        // An earlier look's gaps are about that time, and mostly repeat this one's.
        let is_earlier_look = |source: &Source| matches!(source.origin.kind, OriginKind::State | OriginKind::Snapshot);
        let is_live = sources.iter().any(|source| source.origin.kind == OriginKind::Live);
        let own_gaps = sources
            .iter()
            .filter(|source| !(is_live && is_earlier_look(source)))
            .flat_map(|source| source.gaps.clone());
        let mut listed = BTreeSet::new();
        let gaps = gaps.into_iter().chain(own_gaps).filter(|gap| listed.insert(gap.clone())).collect();
        Self { observations: index(&nodes), nodes, gaps, sources }
    }

    pub fn observations(&self, key: &Key) -> &[Observation<'e>] {
        self.observations.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn shard(&self, shard: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(move |&node| self.nodes[node].shard == shard)
    }

    /// The node that takes a shard's writes at the end; failing that, the first of its nodes.
    pub fn primary(&self, shard: usize) -> usize {
        let standing = |&index: &usize| {
            let node = &self.nodes[index];
            let leads = node.role_at(Moment::LATEST) == Some(Role::Primary);
            (
                leads,
                node.live().is_some(),
                node.live().is_some_and(|live| live.asked),
                node.readings.last().map(|r| r.at),
                Reverse(index),
            )
        };
        let best = self.shard(shard).max_by_key(standing).unwrap_or(0);
        if standing(&best).0 { best } else { self.shard(shard).next().unwrap_or(0) }
    }

    /// The shards that clients of the address given write to: one, or all of a cluster's.
    pub fn shards(&self) -> Vec<usize> {
        let serving =
            self.nodes.iter().filter(|node| node.pieces.first().is_some_and(|piece| !piece.trace.slots.is_empty()));
        let shards: BTreeSet<_> = serving.map(|node| node.shard).collect();
        if shards.is_empty() { vec![self.nodes[0].shard] } else { shards.into_iter().collect() }
    }
}

/// Gathers the traces into nodes, beginning with the best identified so that the others have something to match.
fn group(sources: &[Source]) -> Vec<Group<'_>> {
    let pieces = sources.iter().flat_map(|source| {
        source.traces.iter().map(move |trace| Piece { source, trace, assumed: false, current: false })
    });
    let mut pieces: Vec<_> = pieces.collect();
    pieces.sort_by_cached_key(|piece| {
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
        let latest = piece.source.traces.iter().filter_map(|trace| Some(trace.readings.last()?.at)).max();
        (rank, Reverse(latest), !piece.trace.asked)
    });

    let mut groups: Vec<Group<'_>> = Vec::new();
    for mut piece in pieces {
        let marks = Marks::of(&piece);
        let is_other_trace = |group: &Group<'_>| {
            piece.kind() != OriginKind::Log && group.pieces.iter().any(|known| std::ptr::eq(known.source, piece.source))
        };
        let fit = |(index, group): (usize, &Group<'_>)| {
            let firmness =
                group.marks.firmness(&piece, &marks).filter(|&firmness| firmness == 4 || !is_other_trace(group))?;
            Some((Reverse(firmness), index))
        };
        let mut fits: Vec<_> =
            groups.iter().enumerate().filter(|_| piece.trace.role != Some(Role::Sentinel)).filter_map(fit).collect();
        fits.sort();
        let best = match fits.as_slice() {
            // A port or a folder that several nodes share ties to none of them.
            [(first @ Reverse(1..), _), (second, _), ..] if first == second => None,
            fits => fits.first().map(|&(_, index)| index),
        };
        match best.map(|index| &mut groups[index]) {
            Some(group) => {
                let live = group.pieces.iter().find(|known| known.kind() == OriginKind::Live);
                let appending = live.and_then(|live| live.trace.readings.last()).is_some_and(|now| {
                    now.number("aof_enabled") == Some(1) && now.text("aof_last_write_status") == Some("ok")
                });
                piece.current = piece.kind() == OriginKind::Aof && appending && group.marks.writes(&piece);
                group.marks.add(&piece);
                group.pieces.push(piece);
            }
            None => groups.push(Group { pieces: vec![piece], marks }),
        }
    }
    groups
}

/// Whether one look at a topology saw both nodes, and with `in_one_shard` saw them replicate one another.
fn together(a: &Group<'_>, b: &Group<'_>, in_one_shard: bool) -> bool {
    let with_shard = |group: &Group<'_>| -> Vec<(*const Source, String)> {
        group
            .pieces
            .iter()
            .filter_map(|piece| Some((std::ptr::from_ref(piece.source), piece.trace.shard.clone()?)))
            .collect()
    };
    let theirs = with_shard(b);
    with_shard(a)
        .iter()
        .any(|ours| theirs.iter().any(|theirs| ours.0 == theirs.0 && (!in_one_shard || ours.1 == theirs.1)))
}

/// Numbers each group after the first group that it is linked to, directly or not.
fn link(groups: &[Group<'_>], linked: impl Fn(&Group<'_>, &Group<'_>) -> bool) -> Vec<usize> {
    let mut numbers: Vec<usize> = (0..groups.len()).collect();
    for b in 0..groups.len() {
        for a in 0..b {
            let (keep, replace) = (numbers[a].min(numbers[b]), numbers[a].max(numbers[b]));
            if keep != replace && linked(&groups[a], &groups[b]) {
                numbers.iter_mut().filter(|number| **number == replace).for_each(|number| *number = keep);
            }
        }
    }
    numbers
}

/// Evidence that is tied to none of our nodes is left out if it shows another server, and else taken on trust.
fn adopt_strays(groups: &mut [Group<'_>], shards: &mut [usize], ours: &mut [bool]) -> Vec<String> {
    let leads = |group: &Group<'_>| group.pieces[0].trace.role != Some(Role::Replica);
    let mut homes: Vec<_> = (0..groups.len()).filter(|&index| ours[index] && leads(&groups[index])).collect();
    if homes.is_empty() {
        homes.push(0);
    }
    let is_live = groups.first().is_some_and(|group| group.pieces[0].kind() == OriginKind::Live);
    let mut gaps = Vec::new();
    for stray in (0..groups.len()).filter(|&index| !ours[index]).collect::<Vec<_>>() {
        groups[stray].pieces.retain(|piece| piece.kind() != OriginKind::State);
        let Some(first) = groups[stray].pieces.first().copied() else { continue };
        let (name, home) = (&first.source.origin.name, &groups[homes[0]]);
        let is_neutral = first.kind() == OriginKind::Config || first.trace.role == Some(Role::Sentinel);
        let is_another_node = !is_neutral
            && (home.marks.ran_beside(&groups[stray].marks) || home.marks.has_other_port(&groups[stray].marks));
        // A primary that was promoted had a predecessor, and without a live look nothing says which node is ours.
        let promoted =
            home.pieces[0].trace.readings.iter().any(|reading| reading.replication_id("master_replid2").is_some());
        let may_be_peer = first.trace.readings.is_empty() && (promoted || home.pieces[0].trace.readings.is_empty());
        if is_another_node && !may_be_peer {
            gaps.push(format!("{name} was left out: it comes from another server."));
            continue;
        }
        if is_live && !is_neutral {
            gaps.push(format!("Nothing ties {name} to this server, so it is assumed to belong and proves nothing."));
        }
        groups[stray].pieces.iter_mut().for_each(|piece| piece.assumed = is_live && !is_neutral);
        if is_another_node {
            (ours[stray], shards[stray]) = (true, shards[homes[0]]);
            continue;
        }
        for piece in groups[stray].pieces.clone() {
            // Counters describe one node; a record of a key can come from whichever primary owns the key.
            let takers = if piece.trace.readings.is_empty() || is_neutral { homes.len() } else { 1 };
            homes[..takers].iter().for_each(|&home| groups[home].pieces.push(piece));
        }
    }
    gaps
}

fn index<'e>(nodes: &[Node<'e>]) -> HashMap<&'e Key, Vec<Observation<'e>>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    for (node, &piece) in
        nodes.iter().enumerate().flat_map(|(index, node)| node.pieces.iter().map(move |piece| (index, piece)))
    {
        for (order, look) in piece.trace.looks.iter().enumerate() {
            let (what, place) = (Observed::Look(&look.finding), look.place.as_deref());
            index.entry(&look.key).or_default().push(Observation {
                node,
                piece,
                order,
                when: look.when,
                db: Some(look.db),
                what,
                place,
            });
        }
        for (order, event) in piece.trace.events.iter().enumerate() {
            if let Happening::Key { key, db, change } = &event.what {
                let (what, place) = (Observed::Change(change, event), event.place.as_deref());
                index.entry(key).or_default().push(Observation {
                    node,
                    piece,
                    order,
                    when: event.when,
                    db: *db,
                    what,
                    place,
                });
            }
        }
    }
    index
}
