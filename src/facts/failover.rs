//! Facts about role changes: a promotion that lost a write, and a node that copied a stranger's data.

use super::counter::Counter;
use super::node::Node;
use super::series::{break_between, was_reset};
use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Happening, Moment, OriginKind, Reading, Role, Span};

pub(super) fn fill(sheet: &mut Sheet, stretch: &mut Stretch<'_, '_>) {
    let (owner, span) = (stretch.owner(), stretch.span());
    let reloads = stretch
        .nodes()
        .filter_map(|node| node.rise(Counter::Reloads, stretch.interval))
        .map(|rise| rise.seen)
        .reduce(u64::saturating_add);
    let logged = stretch.events().filter(|(_, event)| event.what == Happening::FullResync).count() as u64;
    sheet.set(Fact::ReloadsSeen, reloads.map(|calls| calls.max(logged)));

    let former = stretch.seen_on.filter(|&node| node != stretch.owner).map(|node| &stretch.scene.nodes[node]);
    let former = former.filter(|node| node.shard == owner.shard && node.role_at(span.from) != Some(Role::Replica));
    let when = dated_promotion(stretch)
        .or_else(|| rejoined(stretch))
        .or(former.filter(|node| !node.readings.is_empty()).map(|_| span));
    let asked = &stretch.scene.nodes[stretch.asked];
    let undated = when.is_none()
        && [owner, asked].into_iter().any(|node| kept_its_role(node, span).is_none() && has_changed_role(node));
    sheet.set(
        Fact::Promoted,
        when.map(|_| true).or(kept_its_role(owner, span).filter(|&kept| kept && !undated).map(|_| false)),
    );
    sheet.set(Fact::PromotionUndated, undated);
    sheet.set(Fact::PromotionWhen, when);
    let resynced = copied_a_stranger(stretch) || logged_a_strangers_data(stretch, when);
    sheet.set(Fact::Resynced, resynced);

    let is_replica = |node: &Node<'_>| node.role_at(Moment::LATEST) == Some(Role::Replica);
    let former_is_known = stretch.primaries().count() > 1;
    stretch.has_unseen_primary = undated || is_replica(owner) || (when.is_some() && !former_is_known);
    if let Some(when) = when.filter(|_| !resynced) {
        lost_write(sheet, stretch, when);
    }
}

/// Whether a reading's run has ever followed a primary; `None` if the reading cannot tell.
pub(super) fn has_been_replica(reading: &Reading) -> Option<bool> {
    if reading.role()? == Role::Replica {
        return Some(true);
    }
    let told = ["replicaof", "slaveof"].iter().any(|command| reading.calls_of(command).is_some_and(|calls| calls > 0));
    match (reading.replication_id("master_replid2"), reading.number("total_net_repl_input_bytes")) {
        (_, Some(1..)) => Some(true),
        // From 7.0 a restart from an RDB file leaves a second id too.
        (Some(_), Some(0)) if !told && was_reset(reading) == Some(false) => Some(false),
        (Some(_), _) => Some(true),
        (None, _) => reading.text("master_replid2").map(|_| told),
    }
}

/// Whether a node shows signs of having had the other role at some time in its latest run.
fn has_changed_role(node: &Node<'_>) -> bool {
    let Some(last) = node.latest(Moment::LATEST, |reading| reading.role().map(|_| reading)) else { return false };
    match last.role() {
        Some(Role::Replica) => ["replicaof", "slaveof", "failover"]
            .iter()
            .any(|command| last.calls_of(command).is_some_and(|calls| calls > 0)),
        _ => has_been_replica(last) == Some(true),
    }
}

/// Whether a node had one role throughout a span; `None` if nothing dates its last change.
fn kept_its_role(node: &Node<'_>, span: Span) -> Option<bool> {
    let readings: Vec<_> =
        node.readings_around(span).iter().copied().filter(|reading| reading.role().is_some()).collect();
    let (first, last) = (readings.first()?, readings.last().filter(|last| last.at >= span.to)?);
    if readings.iter().any(|reading| reading.role() != last.role()) {
        return Some(false);
    }
    // Every promotion moves the current id into the second place; a first replica only changes the current one.
    let ids = |reading: &Reading| {
        ["master_replid", "master_replid2"].map(|field| reading.replication_id(field).map(str::to_owned))
    };
    let same_run = first.at <= span.from && first.run_id() == last.run_id();
    let same_lineage = same_run
        && ids(first)[0].is_some()
        && (ids(first)[0] == ids(last)[0]
            || (ids(last)[1].is_none()
                && first.calls_of("replicaof") == last.calls_of("replicaof")
                && first.calls_of("slaveof") == last.calls_of("slaveof")));
    let is_change = |what: &Happening| {
        matches!(what, Happening::Promoted { .. } | Happening::Switched { .. } | Happening::Demoted { .. })
    };
    // A Sentinel that we asked just now, or the log that the server is writing, knows the last change.
    let last_change = node.events.iter().rfind(|(piece, event)| {
        is_change(&event.what) && !piece.assumed && matches!(piece.kind(), OriginKind::Live | OriginKind::Log)
    });
    let changed_earlier = last_change.is_some_and(|(_, event)| event.when.to < span.from);
    (same_lineage || changed_earlier || (last.role() == Some(Role::Primary) && has_been_replica(last) == Some(false)))
        .then_some(true)
}

fn dated_promotion(stretch: &Stretch<'_, '_>) -> Option<Span> {
    let (owner, span) = (stretch.owner(), stretch.span());
    let readings: Vec<_> = owner.readings_around(span).iter().filter(|reading| reading.role().is_some()).collect();
    let was_promoted = |pair: &&[&&Reading]| {
        let (before, after) = (pair[0], pair[1]);
        let took_new_id = break_between(before, after).is_none()
            && after
                .replication_id("master_replid2")
                .is_some_and(|id| before.replication_id("master_replid2") != Some(id));
        after.role() == Some(Role::Primary) && (before.role() == Some(Role::Replica) || took_new_id)
    };
    let between_readings = readings.windows(2).find(was_promoted).map(|pair| Span::new(pair[0].at, pair[1].at));
    let logged = |wanted: fn(&Happening) -> bool| {
        stretch
            .nodes()
            .flat_map(|node| &node.events)
            .filter(|(_, event)| wanted(&event.what) && event.when.overlaps(span))
            .map(|(_, event)| event.when)
            .last()
    };
    let dates = [
        logged(|what| matches!(what, Happening::Promoted { .. })),
        between_readings,
        logged(|what| matches!(what, Happening::Switched { .. })),
    ];
    dates.into_iter().flatten().reduce(|best, other| best.intersection(other).unwrap_or(best))
}

/// A deposed primary that only rejoins in the stretch loses its writes then, however long ago it was replaced.
fn rejoined(stretch: &Stretch<'_, '_>) -> Option<Span> {
    let mut events = stretch.owner().events.iter().map(|(_, event)| event);
    events
        .clone()
        .find(|event| matches!(event.what, Happening::Diverged { .. }) && event.when.overlaps(stretch.span()))?;
    events.rfind(|event| matches!(event.what, Happening::Promoted { .. })).map(|event| event.when)
}

/// Whether a log shows the node that was asked turning replica and dropping its data, with no failover behind it.
fn logged_a_strangers_data(stretch: &Stretch<'_, '_>, promotion: Option<Span>) -> bool {
    let (node, Some(seen)) = (&stretch.scene.nodes[stretch.asked], stretch.seen) else { return false };
    let mut events = node
        .events
        .iter()
        .map(|(_, event)| event)
        .filter(|event| event.when.from >= seen.to && event.when.from <= stretch.span().to);
    let demoted = events.any(|event| matches!(event.what, Happening::Demoted { .. }));
    let Some(resync) = events.find(|event| event.what == Happening::FullResync).filter(|_| demoted) else {
        return false;
    };
    let from_a_stranger =
        stretch.asked != stretch.owner && stretch.owner().latest(Moment::LATEST, has_been_replica) == Some(false);
    let left_empty = node.latest(Moment::LATEST, Reading::keys) == Some(0)
        && promotion.is_none_or(|when| when.from >= resync.when.from);
    from_a_stranger || left_empty
}

/// Whether the write that made the key had reached the node that was promoted.
fn lost_write(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, when: Span) {
    let owner = stretch.owner();
    let offset = |reading: &Reading| reading.number("slave_repl_offset").or(reading.number("master_repl_offset"));
    let at_sighting = stretch.reading_at_sighting();
    // The new primary had its predecessor's stream up to here.
    let received = owner.readings.iter().rev().find_map(|reading| {
        let inherited = reading.replication_id("master_replid2")?;
        (at_sighting?.replication_id("master_replid") == Some(inherited))
            .then_some(reading.number("second_repl_offset")?.checked_sub(1)?)
    });
    let sighted_offset = at_sighting.and_then(offset);
    let diverged = stretch.nodes().flat_map(|node| &node.events).find_map(|(_, event)| match event.what {
        Happening::Diverged { bytes } if event.when.to >= when.from => Some(bytes),
        _ => None,
    });
    sheet.set(
        Fact::BytesBehind,
        diverged
            .or(sighted_offset.zip(received).map(|(sent, received)| sent.saturating_sub(received)))
            .filter(|&bytes| bytes > 0),
    );
    let two_primaries = stretch
        .nodes()
        .filter(|node| node.live().is_some_and(|live| live.unreached.is_none() && live.role == Some(Role::Primary)))
        .count()
        > 1;
    let written_late = stretch.seen_on.map_or(diverged.is_some(), |node| node != stretch.owner)
        && stretch.seen.is_some_and(|seen| seen.from > when.to);
    let led_already = |reading: &&Reading| {
        reading.role() == Some(Role::Primary) && stretch.seen.is_some_and(|seen| reading.at < seen.from)
    };
    let both_led = stretch.seen_on.is_some_and(|node| node != stretch.owner)
        && owner.readings_around(stretch.span()).first().is_some_and(led_already);
    sheet.set(Fact::SplitBrain, two_primaries || written_late || both_led);

    let Some((key, life)) = stretch.subject else { return };
    let Some(sighting) = life.sighting else {
        // The user saw it written, and the new primary's own record has no such write.
        // An AOF's base is dated to the second, and would hold a key that came within that second.
        let unrecorded = |seen: Span| {
            let spots = owner.blind_spots(key, Span::new(seen.from, stretch.span().to), |sees| sees.writes);
            let is_before_the_base =
                |spot: &Span| spot.to < seen.from.plus_ms(1000) && owner.pieces.iter().any(|piece| piece.current);
            spots.iter().all(is_before_the_base)
        };
        let may_have_missed_it = |seen: Span| seen.to <= when.to || diverged.is_some();
        return sheet.set(
            Fact::PromotionKeptKey,
            stretch.seen.filter(|&seen| may_have_missed_it(seen) && unrecorded(seen)).map(|_| false),
        );
    };
    let on_new = || life.observations.iter().filter(|seen| seen.node == stretch.owner && !seen.is_live_look());
    let is_write = sighting.change().is_some();
    // A look comes with a reading of its own; a write comes after the last reading before it.
    let sent_by = if is_write {
        stretch.scene.nodes[sighting.node]
            .readings
            .iter()
            .find(|reading| reading.at >= sighting.when.to)
            .and_then(|reading| offset(reading))
    } else {
        sighted_offset
    };
    let had_it = sighting.node == stretch.owner
        || on_new().next_back().is_some_and(|seen| seen.shows_it_exists())
        || sent_by.zip(received).is_some_and(|(sent, received)| received >= sent);
    let lacked_it_then = on_new()
        .rfind(|seen| seen.shows_it_missing() && !seen.precedes(&sighting))
        .and_then(|seen| owner.latest(seen.when.to, offset));
    let stalled_before = lacked_it_then
        .or(sighted_offset.filter(|_| is_write))
        .zip(received)
        .is_some_and(|(then, received)| received <= then);
    // Replication had stalled before the sighting, so no later removal on the old primary explains the loss either.
    let is_long_idle = sighting.held().and_then(|held| held.idle_ms).is_some_and(|ms| ms >= 60_000);
    let never_caught_up = !is_long_idle && sighted_offset.zip(received).is_some_and(|(sent, received)| received < sent);
    let until_promotion = Span::new(sighting.when.to.min(when.from), when.from);
    let never_recorded = on_new().all(|seen| !seen.shows_it_exists())
        && owner.blind_spots(key, until_promotion, |sees| sees.writes).is_empty();
    sheet.set(
        Fact::PromotionKeptKey,
        had_it
            .then_some(true)
            .or((stalled_before || never_caught_up || never_recorded || written_late).then_some(false)),
    );
}

/// Whether the node on which the keys were seen has since been given the data of a server that never had them.
fn copied_a_stranger(stretch: &Stretch<'_, '_>) -> bool {
    let Some((node, then)) = stretch.seen_on.map(|node| &stretch.scene.nodes[node]).zip(stretch.reading_at_sighting())
    else {
        return false;
    };
    let Some(now) = node.readings_around(stretch.span()).iter().rfind(|reading| reading.role().is_some()) else {
        return false;
    };
    let lineage = then.replication_id("master_replid");
    let replaced = lineage.is_some()
        && ["master_replid", "master_replid2"].iter().all(|field| now.replication_id(field) != lineage);
    let followed_another = then.run_id() == now.run_id()
        && then.role() == Some(Role::Primary)
        && (now.role() == Some(Role::Replica) || now.replication_id("master_replid2").is_some());
    let owner = stretch.owner();
    let owner_is_stranger = !std::ptr::eq(owner, node) && owner.latest(Moment::LATEST, has_been_replica) == Some(false);
    let halved = then.keys().zip(now.keys()).is_some_and(|(then, now)| now <= then / 2);
    let inherited =
        owner.latest(Moment::LATEST, |reading| Some(reading.replication_id("master_replid2") == lineage)) == Some(true);
    replaced
        && followed_another
        && !inherited
        && (then.number("connected_slaves") == Some(0) || halved || owner_is_stranger)
}
