//! Whether the key may have left for another node of its cluster. MIGRATE leaves the traces of a DEL behind it.

use super::copies::latest_search;
use crate::evidence::Moment;
use crate::facts::behaviour::Behaviour;
use crate::facts::counter::Counter;
use crate::facts::life::Life;
use crate::facts::node::Node;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let names_no_cause = life.record.is_none_or(|record| record.is_unattributed());
    let is_in_question = !life.is_back() && names_no_cause && stretch.owner.is_in_cluster;
    let calls = is_in_question.then(|| stretch.count(Counter::Calls("migrate"))).flatten().unwrap_or(0);
    let is_unsearched = calls > 0 && !searched_other_shards(stretch);
    let has_arrived = sheet.holds(Fact::Migrated) || sheet.text(Fact::CopyKind) == Some("other_node");
    sheet.set(Fact::Migrations, calls);
    sheet.set(Fact::MayBeStranded, is_unsearched);
    // A node also writes DEL for the keys of a slot that it has lost.
    let went_with_its_slot = names_no_cause && life.record.is_some() && sheet.holds(Fact::Migrated);
    sheet.set(Fact::MayHaveMigrated, is_unsearched || (calls > 0 && has_arrived) || went_with_its_slot);
    sheet.set(Fact::SlotMoves, stretch.count(Counter::SlotMoves));
}

fn searched_other_shards(stretch: &Stretch<'_, '_>) -> bool {
    let is_other_primary = |node: &&Node<'_>| node.shard != stretch.owner.shard && !node.is_replica_at(Moment::LATEST);
    let others = stretch.scene.nodes.iter().filter(is_other_primary);
    let was_searched = |node: &Node<'_>| {
        node.version().is_some_and(|version| Behaviour::of(version).lists_stranded_keys)
            && latest_search(node, stretch.scene.is_live()).is_some_and(|search| search.all_slots)
    };
    let slots = others.clone().chain([stretch.owner]).flat_map(|node| node.slots());
    let served: usize = slots.map(|&(first, last)| (first..=last).len()).sum();
    served >= 16_384 && others.into_iter().all(was_searched)
}
