//! Facts about what may be the key in another database, under another name, or on a node that does not own it.

use crate::evidence::{Copy, Held, Key, Likeness, Reading, Search, Ttl};
use crate::facts::life::Life;
use crate::facts::node::Node;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Inquiry, IntendedTtl, Sheet};

/// One place where the key, or something like it, was found.
struct Found {
    /// One of the values of `copy.kind`.
    kind: &'static str,
    place: String,
    copy: Copy,
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) {
    if life.is_back() {
        return;
    }
    let (scene, inquiry) = (stretch.scene, stretch.inquiry);
    let searches: Vec<_> =
        scene.nodes.iter().filter_map(|node| Some((node, latest_search(node, scene.is_live())?))).collect();
    sheet.set(Fact::Searched, !searches.is_empty() && searches.iter().all(|(_, search)| search.all_databases));
    sheet.set(Fact::Scanned, searches.iter().map(|(_, search)| search.scanned).reduce(f64::min));

    let mut found = Vec::new();
    for (node, search) in searches {
        let copies = search.copies.iter().filter(|copy| copy.of == *key);
        found.extend(copies.map(|copy| by_search(copy, node, inquiry.question.db)));
    }
    add_sighted(&mut found, stretch, key);
    let Some(best) = found.iter().min_by_key(|found| (is_older(&found.copy, inquiry), found.copy.likeness)) else {
        return;
    };
    let copy = &best.copy;
    let has_rivals = found.iter().filter(|other| other.copy.likeness == copy.likeness).count() > 1;
    let is_vague = copy.likeness == Likeness::Unprefixed || (copy.likeness == Likeness::Prefixed && has_rivals);
    sheet.set(Fact::CopyKind, best.kind);
    sheet.set(Fact::CopyPlace, best.place.clone());
    sheet.set(Fact::CopyConvincing, !is_vague && !is_older(copy, inquiry) && !has_another_ttl(copy, inquiry));
    sheet.set(Fact::CopyIsOld, life.sighting.is_some_and(|sighting| was_there_by(copy, &sighting, stretch)));
}

pub(super) fn latest_search<'e>(node: &Node<'e>, is_live: bool) -> Option<&'e Search> {
    match is_live {
        true => node.live()?.search.as_ref(),
        false => node.pieces.iter().find_map(|piece| piece.trace.search.as_ref()),
    }
}

fn by_search(copy: &Copy, node: &Node<'_>, db: u32) -> Found {
    let other_name = |how| ("other_name", format!("under the name \"{}\", {how}", copy.name));
    let (kind, place) = match copy.likeness {
        Likeness::Same if copy.db != db => return in_other_database(copy.clone()),
        Likeness::Same => {
            ("other_node", format!("on {}, which does not own its slot", node.address().unwrap_or("another node")))
        }
        Likeness::JavaSerialised => other_name("as Java's serialiser writes it"),
        Likeness::WhiteSpace => other_name("which differs in white space"),
        Likeness::Quotes => other_name("which differs in quotes"),
        Likeness::Case => other_name("which differs in case"),
        Likeness::Prefixed => other_name("behind a prefix"),
        Likeness::Unprefixed => other_name("without its prefix"),
    };
    Found { kind, place, copy: copy.clone() }
}

fn in_other_database(copy: Copy) -> Found {
    Found { kind: "other_database", place: format!("in database {}", copy.db), copy }
}

/// Adds the namesakes that files show in other databases, and those on other servers behind the same address.
fn add_sighted(found: &mut Vec<Found>, stretch: &Stretch<'_, '_>, key: &Key) {
    let (scene, db) = (stretch.scene, stretch.inquiry.question.db);
    let observations = scene.observations(key);
    let namesake = |db, held| Copy { of: key.clone(), name: key.clone(), db, likeness: Likeness::Same, held };
    let has_gone_since = |seen: &Observation<'_>| {
        observations.iter().rev().any(|later| later.db == seen.db && later.shows_it_gone() && seen.precedes(later))
    };
    for seen in observations.iter().filter(|seen| seen.shows_it_exists()) {
        let node = &scene.nodes[seen.node];
        let is_new = |other: &u32| *other != db && !found.iter().any(|known| known.copy.db == *other);
        if let Some(other) = seen.db.filter(|other| !scene.is_live() && is_new(other) && !has_gone_since(seen)) {
            found.push(in_other_database(namesake(other, Held::default())));
        } else if seen.is_live_look() && node.shard != stretch.owner.shard {
            let run = node.last(Reading::run_id).unwrap_or_default();
            let place = format!("on another server behind the same address (run {run:.7})");
            let copy = namesake(db, seen.held().cloned().unwrap_or_default());
            found.push(Found { kind: "other_node", place, copy });
        }
    }
}

/// A copy that nobody has touched since well before the user saw the key is not the key that they saw.
fn is_older(copy: &Copy, inquiry: &Inquiry) -> bool {
    let Some((seen, idle_ms)) = inquiry.seen.zip(copy.held.idle_ms) else { return false };
    let since_seen_ms = inquiry.question.window.to.ms_since(seen.from);
    // Idle time comes in whole seconds, and the user's memory is rougher the further back it goes.
    idle_ms.saturating_sub(1000) > since_seen_ms.saturating_add(since_seen_ms / 2)
}

/// Whether a copy's TTL cannot be the one that the user says the key was given.
fn has_another_ttl(copy: &Copy, inquiry: &Inquiry) -> bool {
    match (inquiry.intended_ttl, copy.held.ttl) {
        (Some(IntendedTtl::None), Ttl::Until(_)) | (Some(IntendedTtl::Ms(_)), Ttl::None) => true,
        (Some(IntendedTtl::Ms(ms)), Ttl::Until(deadline)) => {
            deadline.ms_since(inquiry.question.window.to) > ms.saturating_add(1000)
        }
        _ => false,
    }
}

fn was_there_by(copy: &Copy, sighting: &Observation<'_>, stretch: &Stretch<'_, '_>) -> bool {
    (stretch.scene.nodes.iter().flat_map(|node| &node.pieces).filter(|piece| !piece.is_live()))
        .filter_map(|piece| piece.trace.search.as_ref())
        .filter(|search| search.when.from <= sighting.when.to)
        .flat_map(|search| &search.copies)
        .any(|earlier| earlier.name == copy.name && earlier.db == copy.db)
}
