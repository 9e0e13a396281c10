//! Commands that set, clear and read the deadlines of hash fields.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, integer};
use super::deadlines::{Condition, Unit, invalid_time};
use super::hashes::{held_field, is_stale};
use super::{Command, Effect, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::Hash;

pub(super) const COMMANDS: &[Command] = &[
    field_command("hexpire", -6, Grows, |call| expire(call, Unit::SECONDS)),
    field_command("hpexpire", -6, Grows, |call| expire(call, Unit::MILLISECONDS)),
    field_command("hexpireat", -6, Grows, |call| expire(call, Unit::UNIX_SECONDS)),
    field_command("hpexpireat", -6, Grows, |call| expire(call, Unit::UNIX_MILLISECONDS)),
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
    let due = call.node.is_already_due(at_ms);
    let (mut answers, mut changed) = (Vec::new(), Vec::new());
    for name in names {
        let hidden = is_stale(call, name) && !call.node.behaviour.reaps_fields_on_access;
        answers.push(match held_field(call, name).filter(|_| !hidden) {
            None => NO_FIELD,
            Some(field) if condition.is_some_and(|condition| !condition.allows(field.deadline_ms, at_ms)) => NOT_MET,
            Some(_) => {
                changed.push(name.clone());
                call.change(
                    key,
                    |hash: &mut Hash| {
                        if due { _ = hash.remove(name) } else { hash.set_deadline(name, Some(at_ms)) }
                    },
                );
                if due { REMOVED } else { CHANGED }
            }
        });
    }
    if changed.is_empty() {
        return Ok(codes(answers));
    }
    if due {
        let as_expiry = call.node.behaviour.past_deadline_counts_as_expiry;
        call.node.process.counters.expired_fields += if as_expiry { changed.len() as u64 } else { 0 };
        call.wrote('h', if as_expiry { "hexpired" } else { "hdel" }, key);
        call.node.delete_if_emptied(db, key);
        call.rewrite(|| [vec!["HDEL".into(), key.clone()], changed].concat());
    } else {
        call.wrote('h', "hexpire", key);
        let count = Word::from(changed.len() as i64);
        call.rewrite(|| {
            [vec!["HPEXPIREAT".into(), key.clone(), at_ms.into(), "FIELDS".into(), count], changed].concat()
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
