//! Commands on hashes.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, integer, wrong_arity};
use super::strings::OVERFLOW;
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::node::Caller;
use crate::engine::value::{Field, Hash};

pub(super) const COMMANDS: &[Command] = &[
    command("hset", -4, Grows, |call| set(call).map(Answer::count)),
    command("hmset", -4, Grows, |call| set(call).map(|_| Answer::OK)),
    command("hincrby", 4, Grows, add),
    command("hsetex", -2, Grows, set_with_deadline).only_if(|behaviour| behaviour.expires_hash_fields),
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

/// A field of the command's key as a write finds it. Some versions let a write change a stale one.
pub fn writable_field(call: &Call, name: &Word) -> Option<Field> {
    held_field(call, name).filter(|_| call.node.behaviour.reaps_fields_on_access || !is_stale(call, name))
}

/// A field of the command's key, unless it is stale. Some versions then remove it, and may leave the hash empty.
fn live_field(call: &mut Call, name: &Word) -> Option<Field> {
    if !is_stale(call, name) {
        return held_field(call, name);
    }
    let (db, key) = (call.db(), call.key());
    if call.node.behaviour.reaps_fields_on_access && !call.node.is_replica() {
        call.node.expire_fields(db, key, std::slice::from_ref(name));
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
    let pairs = call.words[2..].chunks(2);
    drop_hidden(call, pairs.clone().map(|pair| &pair[0]));
    let field = |pair: &[Word]| Field { value: pair[1].clone(), deadline_ms: None };
    let added = call.change(key, |hash: &mut Hash| pairs.filter(|pair| hash.insert(&pair[0], field(pair))).count());
    call.wrote('h', "hset", key);
    Ok(added)
}

/// On versions that hide a stale field from writes, it expires just before it is overwritten.
fn drop_hidden<'a>(call: &mut Call, names: impl Iterator<Item = &'a Word>) {
    let (key, before) = (call.key(), call.node.process.counters.expired_fields);
    for name in names {
        if is_stale(call, name) && writable_field(call, name).is_none() {
            call.change(key, |hash: &mut Hash| hash.remove(name));
            call.node.process.counters.expired_fields += 1;
        }
    }
    if call.node.process.counters.expired_fields > before {
        call.node.notify('h', "hexpired", call.db(), key);
    }
}

fn add(call: &mut Call) -> Outcome {
    let (key, name, amount) = (call.key(), &call.words[2], integer(&call.words[3])?);
    let had_deadlines = call.find::<Hash>(key, Access::Write)?.is_some_and(Hash::has_deadlines);
    let old = live_field(call, name);
    call.node.delete_if_emptied(call.db(), key);
    let held = old.as_ref().map_or(Some(0), |field| field.value.integer()).ok_or("ERR hash value is not an integer")?;
    let sum = held.checked_add(amount).ok_or(OVERFLOW)?;
    let deadline_ms = old.and_then(|field| field.deadline_ms);
    drop_hidden(call, [name].into_iter());
    call.change(key, |hash: &mut Hash| hash.insert(name, Field { value: sum.into(), deadline_ms }));
    call.wrote('h', "hincrby", key);
    // A replica may still hold a field that was hidden here, so it is sent the result.
    if had_deadlines && !call.node.behaviour.reaps_fields_on_access {
        call.rewrite(|| match deadline_ms {
            None => vec!["HSET".into(), key.clone(), name.clone(), sum.into()],
            Some(at_ms) => {
                let deadline = ["PXAT".into(), at_ms.into(), "FIELDS".into(), 1.into()];
                [&["HSETEX".into(), key.clone()], &deadline[..], &[name.clone(), sum.into()]].concat()
            }
        });
    }
    Ok(Answer::Integer(sum))
}

/// Only the form of HSETEX that HINCRBY puts in the stream.
fn set_with_deadline(call: &mut Call) -> Outcome {
    let ([_, key, _, at_ms, _, _, name, value], true) = (call.words, call.node.process.caller != Caller::Client) else {
        return Err("ERR the engine does not model HSETEX; use HSET and HEXPIRE".into());
    };
    let field = Field { value: value.clone(), deadline_ms: Some(integer(at_ms)?) };
    call.find::<Hash>(key, Access::Write)?;
    call.change(key, |hash: &mut Hash| hash.insert(name, field));
    call.wrote('h', "hset", key);
    call.node.notify('h', "hexpire", call.db(), key);
    Ok(Answer::Integer(1))
}

fn delete(call: &mut Call) -> Outcome {
    let key = call.key();
    call.find::<Hash>(key, Access::Write)?;
    let names: Vec<_> = call.words[2..].iter().filter(|name| writable_field(call, name).is_some()).collect();
    if names.is_empty() {
        return Ok(Answer::Integer(0));
    }
    let removed = call.change(key, |hash: &mut Hash| names.iter().filter_map(|name| hash.remove(name)).count());
    call.shrank('h', "hdel", key);
    Ok(Answer::count(removed))
}
