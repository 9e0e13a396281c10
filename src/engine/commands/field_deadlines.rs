//! Commands that set, clear and read the deadlines of hash fields.

use std::collections::BTreeSet;

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, integer};
use super::deadlines::{Condition, Unit, invalid_time};
use super::hashes::{held_field, is_stale, writable_field};
use super::{Command, Effect, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::Hash;

pub(super) const COMMANDS: &[Command] = &[
    command("hexpire", -6, Grows, |call| expire(call, Unit::SECONDS)).only_if(|b| b.field_ttls_need_memory),
    field_command("hexpire", -6, Writes, |call| expire(call, Unit::SECONDS)),
    command("hpexpire", -6, Grows, |call| expire(call, Unit::MILLISECONDS)).only_if(|b| b.field_ttls_need_memory),
    field_command("hpexpire", -6, Writes, |call| expire(call, Unit::MILLISECONDS)),
    command("hexpireat", -6, Grows, |call| expire(call, Unit::UNIX_SECONDS)).only_if(|b| b.field_ttls_need_memory),
    field_command("hexpireat", -6, Writes, |call| expire(call, Unit::UNIX_SECONDS)),
    command("hpexpireat", -6, Grows, |call| expire(call, Unit::UNIX_MILLISECONDS))
        .only_if(|b| b.field_ttls_need_memory),
    field_command("hpexpireat", -6, Writes, |call| expire(call, Unit::UNIX_MILLISECONDS)),
    field_command("hpersist", -5, Writes, persist),
    field_command("httl", -5, Reads, |call| ttl(call, Unit::SECONDS)),
    field_command("hpttl", -5, Reads, |call| ttl(call, Unit::MILLISECONDS)),
    field_command("hexpiretime", -5, Reads, |call| ttl(call, Unit::UNIX_SECONDS)),
    field_command("hpexpiretime", -5, Reads, |call| ttl(call, Unit::UNIX_MILLISECONDS)),
];

const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const NOT_MET: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

const fn field_command(name: &'static str, arity: i32, effect: Effect, run: fn(&mut Call) -> Outcome) -> Command {
    command(name, arity, effect, run).only_if(|behaviour| behaviour.expires_hash_fields)
}

/// The names after `FIELDS n`.
fn names(words: &[Word]) -> Outcome<&[Word]> {
    match words {
        [keyword, count, names @ ..] if keyword.is("fields") && count.integer() == Some(names.len() as i64) => {
            Ok(names)
        }
        _ => Err("ERR the fields must follow FIELDS and their number".into()),
    }
}

fn codes(codes: impl IntoIterator<Item = i64>) -> Answer {
    Answer::List(codes.into_iter().map(Answer::Integer).collect())
}

fn expire(call: &mut Call, unit: Unit) -> Outcome {
    let (db, key, condition) = (call.db(), call.key(), Condition::named(&call.words[3]));
    call.find::<Hash>(key, Access::Write)?;
    let amount = integer(&call.words[2])?;
    let at_ms =
        unit.deadline_ms(amount, call.node.now_ms()).filter(|_| amount >= 0).ok_or_else(|| invalid_time(call))?;
    let names = names(&call.words[3 + usize::from(condition.is_some())..])?;
    let (due, behaviour) = (call.node.is_already_due(at_ms), call.node.behaviour);
    let (mut answers, mut changed, mut removed) = (Vec::new(), Vec::new(), BTreeSet::new());
    for name in names {
        answers.push(match writable_field(call, name) {
            None => NO_FIELD,
            Some(field) if condition.is_some_and(|condition| !condition.allows(field.deadline_ms, at_ms)) => NOT_MET,
            Some(_) if due && !removed.insert(name) => NO_FIELD,
            Some(_) => {
                changed.push(name.clone());
                if due { REMOVED } else { CHANGED }
            }
        });
    }
    if changed.is_empty() {
        return Ok(codes(answers));
    }
    if due {
        call.node.expire_fields(db, key, &changed);
        call.shrank('h', if behaviour.past_deadline_counts_as_expiry { "hexpired" } else { "hdel" }, key);
        call.rewritten = true;
    } else {
        call.change(key, |hash: &mut Hash| changed.iter().for_each(|name| hash.set_deadline(name, Some(at_ms))));
        call.wrote('h', "hexpire", key);
        let verb = if unit == Unit::UNIX_MILLISECONDS { call.words[0].clone() } else { "HPEXPIREAT".into() };
        let keywords = &call.words[3..call.words.len() - names.len() - 1];
        let listed = if behaviour.reaps_fields_on_access { &changed } else { names };
        call.rewrite(|| {
            [&[verb, key.clone(), at_ms.into()], keywords, &[(listed.len() as i64).into()], listed].concat()
        });
    }
    Ok(codes(answers))
}

/// The field's deadline, or the code that says why it has none.
fn deadline_ms(call: &Call, name: &Word) -> Result<i64, i64> {
    held_field(call, name).filter(|_| !is_stale(call, name)).ok_or(NO_FIELD)?.deadline_ms.ok_or(NO_DEADLINE)
}

fn persist(call: &mut Call) -> Outcome {
    let key = call.key();
    call.find::<Hash>(key, Access::Write)?;
    let mut answers = Vec::new();
    for name in names(&call.words[2..])? {
        answers.push(deadline_ms(call, name).err().unwrap_or_else(|| {
            call.change(key, |hash: &mut Hash| hash.set_deadline(name, None));
            CHANGED
        }));
    }
    if answers.contains(&CHANGED) {
        call.wrote('h', "hpersist", key);
    }
    Ok(codes(answers))
}

fn ttl(call: &mut Call, unit: Unit) -> Outcome {
    let (found, now_ms) = (call.find::<Hash>(call.key(), Access::Read)?.is_some(), call.node.now_ms());
    let rounding_ms = if call.node.behaviour.reaps_fields_on_access { unit.ms - 1 } else { unit.ms / 2 };
    let answer = |name| match deadline_ms(call, name) {
        _ if !found => NO_FIELD,
        Ok(at_ms) => unit.express(at_ms, now_ms, rounding_ms),
        Err(code) => code,
    };
    Ok(codes(names(&call.words[2..])?.iter().map(answer)))
}
