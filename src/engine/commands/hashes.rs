//! Commands on hashes.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, integer, wrong_arity};
use super::strings::OVERFLOW;
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::{Field, Hash};

pub(super) const COMMANDS: &[Command] = &[
    command("hset", -4, Grows, |call| set(call).map(Answer::count)),
    command("hmset", -4, Grows, |call| set(call).map(|_| Answer::OK)),
    command("hincrby", 4, Grows, add),
    command("hdel", -3, Writes, delete),
    command("hget", 3, Reads, |call| read(call).map(Answer::or_nil)),
    command("hexists", 3, Reads, |call| Ok(Answer::flag(read(call)?.is_some()))),
    command("hlen", 2, Reads, |call| call.count_members::<Hash>()),
    command("hgetall", 2, Reads, get_all),
];

/// A field of the command's key, even a stale one.
pub fn held_field(call: &Call, name: &Word) -> Option<Field> {
    call.found::<Hash>(call.key())?.fields().get(name).cloned()
}

/// Whether the command's key holds this field past its deadline.
pub fn is_stale(call: &Call, name: &Word) -> bool {
    held_field(call, name).is_some_and(|field| call.node.has_passed(field.deadline_ms))
}

/// A field of the command's key, unless it is stale. Some versions then remove it, and may leave the hash empty.
fn live_field(call: &mut Call, name: &Word) -> Option<Field> {
    if !is_stale(call, name) {
        return held_field(call, name);
    }
    let (db, key) = (call.db(), call.key());
    if call.node.behaviour.reaps_fields_on_access && !call.node.is_replica() {
        call.node.drop_stale_fields(db, key, std::slice::from_ref(name));
        if call.node.behaviour.announces_last_reaped_field || !call.node.is_emptied(db, key) {
            call.node.notify('h', "hexpired", db, key);
        }
    }
    None
}

fn read(call: &mut Call) -> Outcome<Option<Word>> {
    if call.find::<Hash>(call.key(), Access::Read)?.is_none() {
        return Ok(None);
    }
    let field = live_field(call, &call.words[2]);
    call.node.delete_if_emptied(call.db(), call.key());
    call.rewritten = true;
    Ok(field.map(|field| field.value))
}

fn get_all(call: &mut Call) -> Outcome {
    let found = call.find::<Hash>(call.key(), Access::Read)?.is_some();
    let fields = call.found::<Hash>(call.key()).filter(|_| found).into_iter().flat_map(Hash::fields);
    let live = fields.filter(|(_, field)| !call.node.has_passed(field.deadline_ms));
    Ok(Answer::words(live.flat_map(|(name, field)| [name.clone(), field.value.clone()])))
}

fn set(call: &mut Call) -> Outcome<usize> {
    let key = call.key();
    if !call.words.len().is_multiple_of(2) {
        return Err(wrong_arity(call.name));
    }
    call.find::<Hash>(key, Access::Write)?;
    let mut added = 0;
    for pair in call.words[2..].chunks(2) {
        let field = Field { value: pair[1].clone(), deadline_ms: None };
        added += usize::from(call.change(key, |hash: &mut Hash| hash.insert(&pair[0], field)));
    }
    call.wrote('h', "hset", key);
    Ok(added)
}

fn add(call: &mut Call) -> Outcome {
    let (key, name, amount) = (call.key(), &call.words[2], integer(&call.words[3])?);
    call.find::<Hash>(key, Access::Write)?;
    let old = live_field(call, name);
    call.node.delete_if_emptied(call.db(), key);
    let held = old.as_ref().map_or(Some(0), |field| field.value.integer()).ok_or("ERR hash value is not an integer")?;
    let sum = held.checked_add(amount).ok_or(OVERFLOW)?;
    let field = Field { value: sum.into(), deadline_ms: old.and_then(|field| field.deadline_ms) };
    call.change(key, |hash: &mut Hash| hash.insert(name, field));
    call.wrote('h', "hincrby", key);
    Ok(Answer::Integer(sum))
}

fn delete(call: &mut Call) -> Outcome {
    call.remove_members::<Hash>('h', |hash, name| hash.remove(name).is_some())
}
