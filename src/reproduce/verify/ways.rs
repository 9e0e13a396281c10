//! The ways in which expiry, a client or a change of dataset can take a key, each as the steps that stage it.

use super::draft::{Draft, KEY, creation, placeholder};
use super::particulars::Life;
use super::premises::Premises;
use super::{Hypothesis, eviction};
use crate::facts::Fact;
use crate::playbook::Cause;
use crate::reproduce::scenario::{Filler, Millis, Step};

/// Time for the active cycle to reach a key that is due.
const REAPING_MS: i64 = 1000;
/// Uptime comes in whole seconds, so a node that is any younger would seem to have restarted after the sighting.
const UPTIME_MS: i64 = 3000;
/// About what one filler key takes in the replication stream.
const WRITE_BYTES: f64 = 130.0;

pub struct Way {
    pub mechanism: &'static str,
    pub stage: fn(&mut Draft<'_>),
}

/// The ways that the evidence leaves room for, the hypothesis's own mechanism first.
pub fn of(hypothesis: &Hypothesis<'_>, premises: Premises<'_>) -> Vec<Way> {
    let (sheet, record, one) = (premises.sheet, premises.record(), !premises.is_mass());
    // A claim is held to the TTL that was seen. A mere rival may rest on a write that nobody saw.
    let may_differ = !hypothesis.is_claimed && !sheet.holds(Fact::DeadlineCurrent);
    let is_named = |mechanism| hypothesis.mechanism == Some(mechanism);
    let rests_on_another_change =
        hypothesis.is_claimed && (sheet.holds(Fact::Restarted) || sheet.holds(Fact::Promoted));
    let offered: &[(_, _, fn(&mut Draft<'_>))] = match hypothesis.cause {
        Cause::Ttl => &[
            ("expired", true, expired),
            ("clock_jumped", one && is_named("clock_jumped"), clock_jumped),
            ("expired_while_down", sheet.holds(Fact::Restarted), expired_while_down),
            ("fields_expired", sheet.holds(Fact::FieldTtls) || record == Some("fields_expired"), fields_expired),
            (
                "shortened",
                one && (may_differ || is_named("shortened") || matches!(record, Some("expired" | "lingering"))),
                shortened,
            ),
        ],
        Cause::Eviction => &[
            (eviction::mechanism(hypothesis), true, eviction::as_seen),
            (
                eviction::mechanism(hypothesis),
                one && (may_differ || sheet.flag(Fact::Eligible) != Some(false) || record == Some("evicted")),
                eviction::made_eligible,
            ),
        ],
        Cause::Delete => &[
            ("command", true, command),
            ("emptied", one && sheet.text(Fact::KeyType) != Some("string") || record == Some("emptied"), emptied),
            ("renamed", one, |draft| by_client(draft, &format!("RENAME {KEY} renamed"))),
            ("moved", one, |draft| by_client(draft, &format!("MOVE {KEY} 1"))),
            ("overwritten", sheet.holds(Fact::TypeChanged) || record == Some("overwritten"), overwritten),
            ("past_deadline", true, past_deadline),
            ("flush", sheet.flag(Fact::FlushHit) != Some(false) || record == Some("flushed"), flush),
            ("swapped", true, |draft| by_client(draft, "SWAPDB 0 1")),
        ],
        Cause::FailoverRestore => &[
            ("restart_without_data", true, restart_without_data),
            ("older_snapshot", true, older_snapshot),
            ("lost_aof_tail", true, lost_aof_tail),
            ("unreplicated_write", true, unreplicated_write),
            ("split_brain", is_named("split_brain"), split_brain),
            (
                "full_resync",
                is_named("full_resync") || sheet.holds(Fact::Resynced) || !rests_on_another_change,
                full_resync,
            ),
            ("slot_moved", sheet.holds(Fact::Migrated), slot_moved),
        ],
        _ => &[],
    };
    let mut ways: Vec<_> = offered
        .iter()
        .filter(|(_, has_room, _)| *has_room)
        .map(|&(mechanism, _, stage)| Way { mechanism, stage })
        .collect();
    // For one key, the rules call a swap a move.
    ways.sort_by_key(|way| (!is_named(way.mechanism), !(is_named("moved") && way.mechanism == "swapped")));
    ways
}

/// Writes what is to expire, with the TTL that it was seen with. Returns the time to let pass.
fn await_deadline(draft: &mut Draft<'_>) -> i64 {
    let (elapsed_ms, going) = (draft.premises.times.elapsed_ms, draft.going(Some(Fact::ExpiriesAtMost)));
    let mut life = draft.premises.times.life;
    if life == Life::Unknown {
        life = Life::Ms(elapsed_ms);
        draft.assume_deadline(elapsed_ms);
    }
    draft.bystanders(going);
    let type_name = draft.type_name("string");
    draft.subject(type_name, life, going);
    if let Life::Ms(life_ms) = life { life_ms.min(elapsed_ms) } else { elapsed_ms }
}

fn expired(draft: &mut Draft<'_>) {
    let passing_ms = await_deadline(draft);
    if draft.premises.record() == Some("lingering") {
        draft.assume("the active cycle had not reached it");
        draft.run("DEBUG SET-ACTIVE-EXPIRE 0");
        draft.add([Step::Snapshot]);
    } else {
        draft.observe();
    }
    draft.wait(passing_ms);
    draft.wait(REAPING_MS);
}

fn clock_jumped(draft: &mut Draft<'_>) {
    let passing_ms = await_deadline(draft);
    draft.observe();
    draft.add([Step::JumpClock(Millis(passing_ms))]);
    draft.wait(REAPING_MS);
}

fn expired_while_down(draft: &mut Draft<'_>) {
    let passing_ms = await_deadline(draft);
    let appends = draft.premises.sheet.text(Fact::RestartLoaded) == Some("aof");
    draft.set("appendonly", if appends { "yes" } else { "no" });
    draft.add([Step::Run("SAVE".into()), Step::Snapshot, Step::Crash]);
    draft.wait(passing_ms);
    draft.add([Step::Start]);
    draft.wait(REAPING_MS);
}

fn fields_expired(draft: &mut Draft<'_>) {
    let early_ms = draft.early_ms();
    draft.assume("every field of the hash had a TTL that ended in that time");
    draft.bystanders(1);
    draft.subject("hash", draft.premises.times.life, 1);
    draft.run(format!("HPEXPIRE {KEY} {} FIELDS 1 member", placeholder(early_ms)));
    draft.observe();
    draft.wait(early_ms);
    draft.wait(REAPING_MS / 2);
}

fn shortened(draft: &mut Draft<'_>) {
    draft.assume("a later write gave it a shorter TTL");
    let by_expire = draft.premises.counted(Fact::TtlCommandsSeen);
    by_client(
        draft,
        &if by_expire { format!("PEXPIRE {KEY} {{100ms}}") } else { format!("SET {KEY} value PX {{100ms}}") },
    );
    draft.wait(REAPING_MS);
}

/// Writes the subject as it was seen, and lets some time pass. Returns its type and how many keys it is.
fn prelude(draft: &mut Draft<'_>, usual_type: &'static str) -> (&'static str, u64) {
    let going = draft.going(None);
    draft.bystanders(going);
    let type_name = draft.subject_as_seen(usual_type, going);
    draft.observe();
    draft.wait(draft.early_ms());
    (type_name, going)
}

fn by_client(draft: &mut Draft<'_>, command: &str) {
    prelude(draft, "string");
    draft.run(command);
}

/// Sends the command to the key, or to each of the keys that go.
fn to_each(draft: &mut Draft<'_>, verb: &str, arguments: &str) {
    let (_, times) = prelude(draft, "string");
    draft.add([match draft.premises.is_mass() {
        true => Step::Repeat { times, run: format!("{verb} lost:{{n}}{arguments}") },
        false => Step::Run(format!("{verb} {KEY}{arguments}")),
    }]);
}

fn command(draft: &mut Draft<'_>) {
    let sheet = draft.premises.sheet;
    let named = sheet.text(Fact::RecordCommand).or(sheet.text(Fact::TargetedCommand));
    draft.assume_if(named.is_none() && draft.premises.record().is_none(), "a client's command named it");
    to_each(draft, if named == Some("UNLINK") { "UNLINK" } else { "DEL" }, "");
}

fn past_deadline(draft: &mut Draft<'_>) {
    draft.assume_if(draft.premises.record().is_none(), "a client gave it a deadline that had passed");
    to_each(draft, "EXPIREAT", " 1");
}

fn emptied(draft: &mut Draft<'_>) {
    draft.assume_if(draft.premises.record().is_none(), "clients took its last member");
    let removal = match prelude(draft, "hash").0 {
        "list" => format!("LPOP {KEY}"),
        "set" => format!("SREM {KEY} member"),
        "zset" => format!("ZREM {KEY} member"),
        "hash" => format!("HDEL {KEY} member"),
        _ => {
            draft.assume("it had since been written again as a list");
            draft.run(format!("DEL {KEY}"));
            draft.run(creation("list", KEY));
            format!("LPOP {KEY}")
        }
    };
    draft.run(removal);
}

fn overwritten(draft: &mut Draft<'_>) {
    let (old_type, _) = prelude(draft, "hash");
    let new_type = draft.premises.sheet.text(Fact::NewType).unwrap_or("string");
    if new_type == "string" && old_type != "string" {
        return draft.run(creation("string", KEY));
    }
    draft.run(creation(new_type, "replacement"));
    draft.run(format!("COPY replacement {KEY} REPLACE"));
}

fn flush(draft: &mut Draft<'_>) {
    let sheet = draft.premises.sheet;
    let is_placed = sheet.holds(Fact::FlushHit) || draft.premises.record() == Some("flushed");
    draft.assume_if(!is_placed, "a flush emptied its database");
    by_client(draft, if sheet.text(Fact::FlushCommand) == Some("FLUSHALL") { "FLUSHALL" } else { "FLUSHDB" });
}

/// Writes the subject before `safeguard` if the evidence says that it was kept, and else after.
fn around(draft: &mut Draft<'_>, safeguard: &[Step], was_kept: bool) {
    let going = draft.going(None);
    draft.bystanders(going);
    draft.add(safeguard.iter().filter(|_| !was_kept).cloned());
    draft.subject_as_seen("string", going);
    draft.add(safeguard.iter().filter(|_| was_kept).cloned());
    draft.add([Step::Snapshot]);
    draft.wait(draft.early_ms().min(5000));
}

fn restart(draft: &mut Draft<'_>, steps: [Step; 2]) {
    draft.assume_if(!draft.premises.sheet.holds(Fact::Restarted), "the server restarted in that time");
    draft.add(steps);
}

fn restart_without_data(draft: &mut Draft<'_>) {
    draft.assume_if(draft.premises.sheet.text(Fact::RestartLoaded).is_none(), "it loaded nothing");
    around(draft, &[], false);
    restart(draft, [Step::Crash, Step::StartEmpty]);
}

fn older_snapshot(draft: &mut Draft<'_>) {
    let is_known = draft.premises.sheet.flag(Fact::FileHasKey).is_some();
    draft.assume_if(!is_known, "the RDB file that it loaded was older than the write");
    around(draft, &[Step::Run("SAVE".into())], draft.premises.file_kept_it(Fact::FileHasKey));
    restart(draft, [Step::Crash, Step::Start]);
}

fn lost_aof_tail(draft: &mut Draft<'_>) {
    let was_kept = draft.premises.file_kept_it(Fact::AofKept);
    draft.assume_if(!was_kept, "the write was in a part of the AOF that was lost");
    draft.set("appendonly", "yes");
    around(draft, &[Step::SyncDisk], was_kept);
    restart(draft, [Step::PowerCut, Step::Start]);
}

fn on(node: &str) -> Step {
    Step::On(node.into())
}

fn with_replica(draft: &mut Draft<'_>) {
    draft.assume_if(!draft.premises.sheet.holds(Fact::Promoted), "a replica became primary in that time");
    draft.scenario.nodes = vec!["primary".into(), "replica".into()];
    draft.add([on("replica"), Step::Follow("primary".into()), on("primary")]);
    draft.wait(UPTIME_MS);
}

fn unreplicated_write(draft: &mut Draft<'_>) {
    let sheet = draft.premises.sheet;
    with_replica(draft);
    draft.assume_if(sheet.flag(Fact::PromotionKeptKey).is_none(), "the write had not reached the replica");
    around(draft, &[on("replica"), Step::CutLink, on("primary")], sheet.holds(Fact::PromotionKeptKey));
    if let Some(bytes) = sheet.number(Fact::BytesBehind).filter(|_| !draft.premises.is_mass()) {
        let writes = (draft.premises.rounded(bytes / WRITE_BYTES) as u64).clamp(1, draft.population());
        draft.add([Step::Fill(Filler::new("unreplicated:", writes))]);
    }
    draft.add([Step::Crash, on("replica"), Step::Promote]);
}

fn split_brain(draft: &mut Draft<'_>) {
    with_replica(draft);
    let parting = [Step::Snapshot, on("replica"), Step::Promote, on("primary")];
    around(draft, &parting, draft.premises.sheet.holds(Fact::PromotionKeptKey));
    draft.add([Step::Follow("replica".into()), on("replica")]);
}

fn slot_moved(draft: &mut Draft<'_>) {
    draft.assume("its slot moved without its keys");
    (draft.scenario.nodes, draft.scenario.cluster) = (vec!["old owner".into(), "new owner".into()], true);
    draft.wait(UPTIME_MS);
    around(draft, &[], false);
    draft.add([on("new owner"), Step::TakeSlot]);
}

fn full_resync(draft: &mut Draft<'_>) {
    let is_seen = draft.premises.sheet.holds(Fact::Resynced);
    draft.assume_if(!is_seen, "the node's data was replaced by that of a server that never had it");
    draft.scenario.nodes.push("stranger".into());
    draft.wait(UPTIME_MS);
    around(draft, &[], false);
    draft.add([Step::Follow("stranger".into())]);
}
