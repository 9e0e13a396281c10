//! Facts about where else the key is: another database, name or node, a replica's primary, a file.

use super::life::Life;
use super::observation::Observed;
use super::stretch::Stretch;
use super::{Fact, IntendedTtl, Sheet};
use crate::evidence::{Copy, Finding, Held, Key, Likeness, Moment, OriginKind, Role, Ttl};
use crate::phrase::shell_word;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) {
    let nodes = &stretch.scene.nodes;
    let (asked, owner) = (&nodes[life.asked], stretch.owner());
    let on_owner = life
        .last_on(life.owner)
        .is_some_and(|seen| seen.shows_it_exists() && (seen.is_live_look() || asked.live().is_none()));
    sheet.set(Fact::OnPrimaryOnly, life.asked != life.owner && life.present == Some(false) && on_owner);
    sheet.set(
        Fact::ReplicaHadIt,
        life.observations.iter().any(|seen| seen.node == life.asked && (seen.shows_it_exists() || seen.is_removal())),
    );
    let is_replica = asked.role_at(Moment::LATEST) == Some(Role::Replica);
    sheet.set(
        Fact::LinkDown,
        is_replica && asked.latest(Moment::LATEST, |reading| reading.text("master_link_status")) == Some("down"),
    );
    let offsets = [(asked, "slave_repl_offset"), (owner, "master_repl_offset")]
        .map(|(node, field)| node.latest(Moment::LATEST, |reading| reading.number(field)));
    sheet.set(
        Fact::ReplicaLag,
        offsets[0]
            .zip(offsets[1])
            .filter(|_| is_replica)
            .map(|(own, primary)| primary.saturating_sub(own))
            .filter(|&lag| lag > 0),
    );

    let redirected = life
        .observations
        .iter()
        .any(|seen| seen.is_live_look() && matches!(seen.what, Observed::Look(Finding::Redirected(_))));
    sheet.set(Fact::Migrated, redirected || stretch.seen_on.is_some_and(|node| nodes[node].shard != owner.shard));
    if life.present == Some(true) {
        return;
    }
    let survivor =
        life.observations.iter().find(|seen| seen.is_live_look() && seen.shows_it_exists() && seen.node != life.owner);
    sheet.set(Fact::Survivor, survivor.and_then(|seen| nodes[seen.node].address()));
    let unexpired = |ttl| !matches!(ttl, Ttl::Until(deadline) if deadline <= stretch.inquiry.question.window.to);
    let in_file = life
        .observations
        .iter()
        .rfind(|seen| seen.piece.kind() == OriginKind::Rdb && seen.held().is_some_and(|held| unexpired(held.ttl)));
    sheet.set(Fact::SurvivorFile, in_file.map(|seen| shell_word(&seen.piece.source.origin.name)));
    copies(sheet, stretch, key, life);
}

/// One place where the key, or something like it, was found.
struct Found {
    kind: &'static str,
    likeness: Likeness,
    place: String,
    held: Held,
    name: Key,
    db: u32,
}

fn copies(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, key: &Key, life: &Life<'_>) {
    let (scene, db) = (stretch.scene, stretch.inquiry.question.db);
    let is_live = scene.nodes[0].live().is_some();
    let newest = |node: &'_ super::node::Node<'_>| {
        node.pieces
            .iter()
            .position(|piece| piece.trace.search.is_some() && (!is_live || piece.kind() == OriginKind::Live))
    };
    let searches: Vec<_> =
        scene.nodes.iter().filter_map(|node| Some((node, node.pieces[newest(node)?].trace.search.as_ref()?))).collect();
    sheet.set(Fact::Searched, !searches.is_empty() && searches.iter().all(|(_, search)| search.all_databases));
    sheet.set(Fact::Scanned, searches.iter().map(|(_, search)| search.scanned).reduce(f64::min));

    let on_node = |address: Option<&str>| format!("on {}", address.unwrap_or("another node"));
    let mut found = Vec::new();
    for (node, search) in searches {
        found.extend(search.copies.iter().filter(|copy| copy.of == *key).map(|copy| {
            let (kind, place) = match copy.likeness {
                Likeness::Same if copy.db != db => ("other_database", format!("in database {}", copy.db)),
                Likeness::Same => ("other_node", format!("{}, which does not own its slot", on_node(node.address()))),
                _ => ("other_name", other_name(copy)),
            };
            Found {
                kind,
                likeness: copy.likeness,
                place,
                held: copy.held.clone(),
                name: copy.name.clone(),
                db: copy.db,
            }
        }));
    }
    let same = |kind, place, db, held| Found { kind, likeness: Likeness::Same, place, held, name: key.clone(), db };
    for seen in scene.observations(key).iter().filter(|seen| seen.shows_it_exists()) {
        let node = &scene.nodes[seen.node];
        let is_last = || {
            !scene.observations(key).iter().any(|later| {
                later.db == seen.db && seen.precedes(later) && (later.is_removal() || later.shows_it_missing())
            })
        };
        match seen.db {
            Some(other) if other != db && !is_live && !found.iter().any(|known| known.db == other) && is_last() => {
                found.push(same("other_database", format!("in database {other}"), other, Held::default()));
            }
            _ if seen.is_live_look() && node.shard != stretch.owner().shard => {
                let run = node.latest(Moment::LATEST, |reading| reading.run_id()).unwrap_or_default();
                let place = format!("on another server behind the same address (run {run:.7})");
                found.push(same("other_node", place, db, seen.held().cloned().unwrap_or_default()));
            }
            _ => {}
        }
    }

    // A copy that nobody has touched since before the user saw the key is not the key that they saw.
    let now = stretch.inquiry.question.window.to;
    let is_older = |copy: &Found| {
        stretch
            .inquiry
            .seen
            .zip(copy.held.idle_ms)
            .is_some_and(|(seen, idle)| now.plus_ms(1000 - idle) < seen.from.plus_ms(-now.ms_since(seen.from) / 2))
    };
    let Some(best) = found.iter().min_by_key(|copy| (is_older(copy), copy.likeness)) else { return };
    let rivals = found.iter().filter(|copy| copy.likeness == best.likeness).count();
    let is_vague = best.likeness == Likeness::Unprefixed || (best.likeness == Likeness::Prefixed && rivals > 1);
    let earlier_searches = scene
        .nodes
        .iter()
        .flat_map(|node| &node.pieces)
        .filter(|piece| piece.kind() != OriginKind::Live)
        .filter_map(|piece| piece.trace.search.as_ref());
    let mut earlier_copies = earlier_searches
        .filter(|search| life.sighting.is_some_and(|seen| search.when.from <= seen.when.to))
        .flat_map(|search| &search.copies);
    sheet.set(Fact::CopyKind, best.kind);
    sheet.set(Fact::CopyPlace, best.place.clone());
    sheet.set(Fact::CopyConvincing, !is_vague && !is_older(best) && !has_another_ttl(best.held.ttl, stretch));
    sheet.set(Fact::CopyIsOld, earlier_copies.any(|copy| copy.name == best.name && copy.db == best.db));
}

/// Whether a copy's TTL cannot be the one that the user says the key was given.
fn has_another_ttl(ttl: Ttl, stretch: &Stretch<'_, '_>) -> bool {
    match (stretch.inquiry.intended_ttl, ttl) {
        (Some(IntendedTtl::None), Ttl::Until(_)) | (Some(IntendedTtl::Ms(_)), Ttl::None) => true,
        (Some(IntendedTtl::Ms(ms)), Ttl::Until(deadline)) => {
            deadline.ms_since(stretch.inquiry.question.window.to) > ms.saturating_add(1000)
        }
        _ => false,
    }
}

fn other_name(copy: &Copy) -> String {
    let how = match copy.likeness {
        Likeness::JavaSerialised => "as Java's serialiser writes it",
        Likeness::WhiteSpace => "which differs in white space",
        Likeness::Quotes => "which differs in quotes",
        Likeness::Case => "which differs in case",
        Likeness::Prefixed => "behind a prefix",
        Likeness::Unprefixed | Likeness::Same => "without its prefix",
    };
    format!("under the name \"{}\", {how}", copy.name)
}
