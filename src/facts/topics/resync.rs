//! Facts about a node that dropped its data for a stranger's.

use crate::evidence::{Happening, Reading, Role};
use crate::facts::counter::Counter;
use crate::facts::node::Node;
use crate::facts::role::has_been_replica;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let rises = stretch.nodes.iter().filter_map(|node| node.rise(Counter::Reloads, stretch.interval));
    let counted = rises.map(|rise| rise.seen).reduce(u64::saturating_add);
    let logged = stretch.events().filter(|(_, event)| event.what == Happening::FullResync).count() as u64;
    sheet.set(Fact::ReloadsSeen, counted.map(|calls| calls.max(logged)));
    sheet.set(Fact::Resynced, shown_by_readings(stretch) || shown_by_a_log(stretch));
}

/// Whether the node on which the keys were seen has since been given the data of a server that never had them.
fn shown_by_readings(stretch: &Stretch<'_, '_>) -> bool {
    let Some((node, then)) = stretch.seen_on.zip(stretch.reading_at_sighting()) else { return false };
    let now = node.readings_around(stretch.span()).iter().rfind(|reading| reading.role().is_some());
    let Some((now, lineage)) = now.zip(then.replication_id("master_replid")) else { return false };
    let followed_another = then.run_id() == now.run_id()
        && then.role() == Some(Role::Primary)
        && (now.role() == Some(Role::Replica) || now.replication_id("master_replid2").is_some());
    let owner_is_its_heir =
        stretch.owner.last(|reading| Some(reading.replication_id("master_replid2") == Some(lineage))) == Some(true);
    let had_no_replica = then.number("connected_slaves") == Some(0);
    let was_halved = then.keys().zip(now.keys()).is_some_and(|(then, now)| now <= then / 2);
    followed_another
        && !now.descends_from(lineage)
        && !owner_is_its_heir
        && (had_no_replica || was_halved || follows_a_stranger(node, stretch))
}

/// Whether a log shows the node that was asked turning replica and dropping its data, with no failover behind it.
fn shown_by_a_log(stretch: &Stretch<'_, '_>) -> bool {
    let (node, Some(seen)) = (stretch.asked, stretch.seen) else { return false };
    let resync = (node.happenings().filter(|event| (seen.to..=stretch.span().to).contains(&event.when.from)))
        .skip_while(|event| !matches!(event.what, Happening::Demoted { .. }))
        .find(|event| event.what == Happening::FullResync);
    resync.is_some_and(|resync| {
        let came_first = stretch.succession.promotion.is_none_or(|when| when.from >= resync.when.from);
        follows_a_stranger(node, stretch) || (node.last(Reading::keys) == Some(0) && came_first)
    })
}

fn follows_a_stranger(node: &Node<'_>, stretch: &Stretch<'_, '_>) -> bool {
    !node.is(stretch.owner) && stretch.owner.last(has_been_replica) == Some(false)
}
