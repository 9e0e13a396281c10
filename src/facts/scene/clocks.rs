//! Looks from before the server's clock was set back, whose times cannot be compared with later ones.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::evidence::{Moment, OriginKind, Reading, Source};
use crate::facts::diff::CLOCK_NOISE_MS;
use crate::facts::piece::Piece;

/// Removes such looks from a node's pieces, and gives a sentence for each that the user named.
pub(super) fn leave_out_overtaken(pieces: &mut Vec<Piece<'_>>) -> Vec<String> {
    let mut looks: Vec<_> = pieces.iter().filter_map(|piece| Some((piece.source, opening(piece)?))).collect();
    // Client ids only grow within a run, whatever its clock does.
    looks.sort_by_cached_key(|(_, reading)| Reverse(reading.number("own_client_id")));
    let (mut earliest_later_look, mut overtaken) = (HashMap::<_, Moment>::default(), Vec::new());
    for (source, reading) in looks {
        let later = earliest_later_look.entry(reading.run_id()).or_insert(reading.at);
        if reading.at.ms_since(*later) > CLOCK_NOISE_MS {
            overtaken.push(source);
        }
        *later = reading.at.min(*later);
    }
    let left_out: HashSet<*const Source> = overtaken.iter().copied().map(std::ptr::from_ref).collect();
    pieces.retain(|piece| !left_out.contains(&std::ptr::from_ref(piece.source)));
    let named = overtaken.into_iter().filter(|source| source.origin.kind == OriginKind::Snapshot);
    named
        .map(|source| format!("{} was left out: the server's clock was set back after it.", source.origin.name))
        .collect()
}

/// The first reading of one of keycase's own looks, if it can be put in order without the clock.
fn opening<'e>(piece: &Piece<'e>) -> Option<&'e Reading> {
    let can_be_ordered = |reading: &&Reading| reading.run_id().is_some() && reading.number("own_client_id").is_some();
    piece.trace.readings.first().filter(|_| piece.is_own_look()).filter(can_be_ordered)
}
