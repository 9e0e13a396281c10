//! What replication ids and command counts show of a server's past roles.

use super::series::{break_between, was_reset};
use crate::evidence::{Reading, Role};

/// Whether a reading's run has ever followed a primary; `None` if the reading cannot tell.
pub(super) fn has_been_replica(reading: &Reading) -> Option<bool> {
    if reading.role()? == Role::Replica {
        return Some(true);
    }
    let was_told = has_run(reading, &["replicaof", "slaveof"]);
    match (reading.replication_id("master_replid2"), reading.number("total_net_repl_input_bytes")) {
        (_, Some(1..)) => Some(true),
        // From 7.0 a restart from an RDB file leaves a second id too.
        (Some(_), Some(0)) if !was_told && was_reset(reading) == Some(false) => Some(false),
        (Some(_), _) => Some(true),
        (None, _) => reading.text("master_replid2").map(|_| was_told),
    }
}

fn has_run(reading: &Reading, commands: &[&str]) -> bool {
    commands.iter().any(|command| reading.calls_of(command) > Some(0))
}

/// Whether a reading's run shows signs of having had the other role at some time.
pub(super) fn has_changed(reading: &Reading) -> bool {
    match reading.role() {
        Some(Role::Replica) => has_run(reading, &["replicaof", "slaveof", "failover"]),
        _ => has_been_replica(reading) == Some(true),
    }
}

/// Every promotion moves the current id into the second place; a first replica only changes the current one.
pub(super) fn is_same_lineage(first: &Reading, last: &Reading) -> bool {
    let Some(id) = first.replication_id("master_replid").filter(|_| first.run_id() == last.run_id()) else {
        return false;
    };
    let was_not_told = ["replicaof", "slaveof"].iter().all(|command| first.calls_of(command) == last.calls_of(command));
    last.replication_id("master_replid") == Some(id)
        || (last.replication_id("master_replid2").is_none() && was_not_told)
}

pub(super) fn was_promoted_between(before: &Reading, after: &Reading) -> bool {
    let second_id = after.replication_id("master_replid2");
    let took_new_id = || {
        second_id.is_some()
            && second_id != before.replication_id("master_replid2")
            && break_between(before, after).is_none()
    };
    after.role() == Some(Role::Primary) && (before.role() == Some(Role::Replica) || took_new_id())
}
