//! Commands that remove, move or describe a key of any type.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, integer};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::node::Caller;
use crate::engine::settings::Rank;
use crate::engine::store::Detached;
use crate::engine::value::{Hash, Kind};

pub(super) const COMMANDS: &[Command] = &[
    command("del", -2, Writes, delete),
    command("unlink", -2, Writes, delete),
    command("exists", -2, Reads, |call| count_existing(call, Access::Peek)),
    command("touch", -2, Reads, |call| count_existing(call, Access::Read)),
    command("type", 2, Reads, type_of),
    command("rename", 3, Writes, |call| rename(call, true).map(|_| Answer::OK)),
    command("renamenx", 3, Writes, |call| rename(call, false).map(Answer::flag)),
    command("copy", -3, Grows, copy),
    command("move", 3, Writes, move_to_db),
    command("object|idletime", 3, Reads, |call| usage(call, false)),
    command("object|freq", 3, Reads, |call| usage(call, true)),
    command("memory|usage", -3, Reads, memory_usage),
];

const SAME_KEY: &str = "ERR source and destination objects are the same";

fn delete(call: &mut Call) -> Outcome {
    let db = call.db();
    let deleted = call.words[1..].iter().filter(|key| !call.node.reap(db, key, true) && call.node.delete(db, key));
    Ok(Answer::count(deleted.count()))
}

fn count_existing(call: &mut Call, access: Access) -> Outcome {
    Ok(Answer::count(call.words[1..].iter().filter(|key| call.exists(key, access)).count()))
}

fn type_of(call: &mut Call) -> Outcome {
    let entry = call.node.find(call.db(), call.key(), Access::Peek);
    Ok(Answer::Status(entry.map_or("none", |entry| entry.value.type_name())))
}

/// Puts a key in the place of whatever has its name. Whether that changed the type, if there was something.
fn displace(call: &mut Call, db: usize, key: &Word, state: Detached) -> Option<bool> {
    let type_changed =
        call.node.process.dbs[db].remove(key).map(|old| old.value.type_name() != state.value.type_name());
    call.node.add(db, key, state);
    type_changed
}

fn rename(call: &mut Call, replace: bool) -> Outcome<bool> {
    let (db, from, to) = (call.db(), call.key(), &call.words[2]);
    if !call.exists(from, Access::Write) {
        return Err("ERR no such key".into());
    }
    if from == to || (call.exists(to, Access::Write) && !replace) {
        return Ok(false);
    }
    let overwrote = call.store().remove(from).and_then(|state| displace(call, db, to, state));
    call.node.notify('g', "rename_from", db, from);
    call.wrote('g', "rename_to", to);
    if let Some(type_changed) = overwrote {
        call.node.announce_overwrite(db, to, type_changed);
    }
    Ok(true)
}

fn copy(call: &mut Call) -> Outcome {
    let (from, to, mut target, mut replace) = (call.key(), &call.words[2], call.db(), false);
    let mut options = call.words[3..].iter();
    while let Some(option) = options.next() {
        if option.is("replace") {
            replace = true;
        } else {
            target = call.open_db(integer(options.next().filter(|_| option.is("db")).ok_or(SYNTAX)?)?)?;
        }
    }
    if from == to && target == call.db() {
        return Err(SAME_KEY.into());
    }
    let access = if call.node.behaviour.has_deadline_conditions { Access::Read } else { Access::Write };
    let Some(mut value) = call.node.find(call.db(), from, access).map(|entry| entry.value.clone()) else {
        return Ok(Answer::flag(false));
    };
    if call.node.find(target, to, Access::Write).is_some() && !replace {
        return Ok(Answer::flag(false));
    }
    let hides_fields = !call.node.behaviour.reaps_fields_on_access && call.node.process.caller == Caller::Client;
    if let Some(hash) = Hash::of_mut(&mut value).filter(|_| hides_fields) {
        hash.stale_fields(call.node.now_ms()).iter().for_each(|name| _ = hash.remove(name));
    }
    let state = Detached { value, stamp: call.node.fresh_stamp(), deadline_ms: call.store().deadline_ms(from) };
    let overwrote = displace(call, target, to, state);
    call.node.wrote('g', "copy_to", target, to);
    if let Some(type_changed) = overwrote {
        call.node.announce_overwrite(target, to, type_changed);
    }
    Ok(Answer::flag(true))
}

fn move_to_db(call: &mut Call) -> Outcome {
    let (key, target) = (call.key(), call.open_db(integer(&call.words[2])?)?);
    if target == call.db() {
        return Err(SAME_KEY.into());
    }
    let movable = call.exists(key, Access::Write) && call.node.find(target, key, Access::Write).is_none();
    if movable && let Some(state) = call.store().remove(key) {
        call.node.add(target, key, state);
        call.node.notify('g', "move_from", call.db(), key);
        call.node.wrote('g', "move_to", target, key);
    }
    Ok(Answer::flag(movable))
}

fn usage(call: &mut Call, frequency: bool) -> Outcome {
    let Some(stamp) = call.node.find(call.db(), &call.words[2], Access::Inspect).map(|entry| entry.stamp) else {
        return Ok(Answer::Nil);
    };
    let (settings, now_ms) = (&call.node.settings, call.node.now_ms());
    match (frequency, settings.rank == Rank::Frequency) {
        (true, true) => Ok(Answer::Integer(stamp.frequency(settings, now_ms).into())),
        (false, false) => Ok(Answer::Integer(stamp.idle_seconds(now_ms).into())),
        (true, false) => Err("ERR An LFU maxmemory policy is not selected, access frequency not tracked.".into()),
        (false, true) => Err("ERR An LFU maxmemory policy is selected, idle time not tracked.".into()),
    }
}

/// The one look that leaves a stale key in place.
fn memory_usage(call: &mut Call) -> Outcome {
    match &call.words[3..] {
        [] => {}
        [option, samples] if option.is("samples") => _ = integer(samples)?,
        _ => return Err(SYNTAX.into()),
    }
    let key = &call.words[2];
    Ok(call.store().get(key).map_or(Answer::Nil, |entry| Answer::Integer(entry.bytes(key) as i64)))
}
