//! Evidence that is tied to none of our nodes: it is left out if it shows another server, and else taken on trust.

use super::group::Group;
use crate::evidence::{OriginKind, Role};
use crate::facts::piece::Piece;

/// Gives a sentence for each source that was left out or is trusted.
pub(super) fn adopt(groups: &mut [Group<'_>]) -> Vec<String> {
    let (ours, strays): (Vec<_>, Vec<_>) = (0..groups.len()).partition(|&index| groups[index].is_ours);
    let leads = |&index: &usize| groups[index].pieces[0].trace.role != Some(Role::Replica);
    let mut primaries: Vec<_> = ours.into_iter().filter(leads).collect();
    if primaries.is_empty() {
        primaries.push(0);
    }
    strays.into_iter().filter_map(|stray| adopt_one(groups, stray, &primaries)).collect()
}

fn adopt_one(groups: &mut [Group<'_>], stray: usize, primaries: &[usize]) -> Option<String> {
    // The user did not name the state folder, so nothing in it is taken on trust.
    groups[stray].pieces.retain(|piece| piece.kind() != OriginKind::State);
    let first = *groups[stray].pieces.first()?;
    let (name, home, marks) = (&first.source.origin.name, &groups[primaries[0]], &groups[stray].marks);
    let fits_any_node = first.kind() == OriginKind::Config || first.trace.role == Some(Role::Sentinel);
    let is_another_node = !fits_any_node && (home.marks.ran_beside(marks) || home.marks.has_other_port(marks));
    if is_another_node && !may_be_peer(&first, &home.pieces[0]) {
        return Some(format!("{name} was left out: it comes from another server."));
    }

    let (shard, assumed) = (home.shard, groups[0].pieces[0].is_live() && !fits_any_node);
    groups[stray].pieces.iter_mut().for_each(|piece| piece.assumed = assumed);
    if is_another_node {
        (groups[stray].is_ours, groups[stray].shard) = (true, shard);
    } else {
        for piece in std::mem::take(&mut groups[stray].pieces) {
            // Counters describe one node; a record of a key can come from whichever primary owns the key.
            let takers = if piece.trace.readings.is_empty() || fits_any_node { primaries } else { &primaries[..1] };
            takers.iter().for_each(|&taker| groups[taker].pieces.push(Piece { loose: true, ..piece }));
        }
    }
    assumed.then(|| format!("Nothing ties {name} to this server, so it is assumed to belong and proves nothing."))
}

/// A primary that was promoted had a predecessor, and without a reading nothing says which node is ours.
fn may_be_peer(stray: &Piece<'_>, home: &Piece<'_>) -> bool {
    let readings = &home.trace.readings;
    let was_promoted = readings.iter().any(|reading| reading.replication_id("master_replid2").is_some());
    stray.trace.readings.is_empty() && (was_promoted || readings.is_empty())
}
