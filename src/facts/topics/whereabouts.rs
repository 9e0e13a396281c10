//! Facts about the other holders of the key: a replica's primary, a cut-off node, a file.

use crate::evidence::{Change, Moment, OriginKind, Ttl};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};
use crate::phrase::shell_word;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    replica(sheet, stretch, life);
    let is_redirected = life.observations.iter().any(|seen| seen.is_live_look() && seen.is_redirection());
    let was_in_another_shard = stretch.seen_on.is_some_and(|node| node.shard != stretch.owner.shard);
    sheet.set(Fact::Migrated, is_redirected || was_in_another_shard || arrived_as_it_left(life));
    if !life.is_back() {
        survivors(sheet, stretch, life);
    }
}

/// Files alone do not show shards, but only MIGRATE within a cluster writes RESTORE-ASKING.
fn arrived_as_it_left(life: &Life<'_>) -> bool {
    let Some(record) = life.record.filter(Observation::is_unattributed) else {
        return false;
    };
    life.observations.iter().any(|seen| {
        let is_arrival = matches!(seen.change(), Some(Change::Written { command, .. }) if command == "RESTORE-ASKING");
        is_arrival && seen.node != record.node && seen.when.overlaps(record.when)
    })
}

fn replica(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let (asked, owner) = (stretch.asked, stretch.owner);
    let is_current = |seen: Observation<'_>| seen.is_live_look() || asked.live().is_none();
    let owner_has_it = life.last_on(life.owner).is_some_and(|seen| seen.shows_it_exists() && is_current(seen));
    sheet.set(Fact::OnPrimaryOnly, !asked.is(owner) && life.is_present() == Some(false) && owner_has_it);
    sheet.set(Fact::ReplicaHadIt, life.on(life.asked).any(|seen| seen.shows_it_exists() || seen.is_removal()));
    let is_replica = asked.is_replica_at(Moment::LATEST);
    sheet.set(Fact::LinkDown, is_replica && asked.is_cut_off());
    if is_replica {
        let sent = owner.last(|reading| reading.number("master_repl_offset"));
        let received = asked.last(|reading| reading.number("slave_repl_offset"));
        let lag = sent.zip(received).map(|(sent, received)| sent.saturating_sub(received));
        sheet.set(Fact::ReplicaLag, lag.filter(|&bytes| bytes > 0));
    }
}

fn survivors(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let on_a_peer = |seen: &&Observation<'_>| seen.is_live_look() && seen.shows_it_exists() && seen.node != life.owner;
    let survivor = life.observations.iter().find(on_a_peer);
    sheet.set(Fact::Survivor, survivor.and_then(|seen| stretch.scene.nodes[seen.node].address()));

    let is_due = |ttl| matches!(ttl, Ttl::Until(deadline) if deadline <= stretch.window().to);
    let in_a_file = |seen: &&Observation<'_>| {
        seen.piece.kind() == OriginKind::Rdb && seen.held().is_some_and(|held| !is_due(held.ttl))
    };
    let file = life.observations.iter().rfind(in_a_file);
    sheet.set(Fact::SurvivorFile, file.map(|seen| shell_word(&seen.piece.source.origin.name)));
}
