//! Commands that set, clear and read a key's deadline.

use super::Effect::{Reads, Writes};
use super::call::{Call, Outcome, integer};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;

pub(super) const COMMANDS: &[Command] = &[
    command("expire", 3, Writes, |call| expire(call, Unit::SECONDS)).only_if(|b| !b.has_deadline_conditions),
    command("expire", -3, Writes, |call| expire(call, Unit::SECONDS)),
    command("pexpire", 3, Writes, |call| expire(call, Unit::MILLISECONDS)).only_if(|b| !b.has_deadline_conditions),
    command("pexpire", -3, Writes, |call| expire(call, Unit::MILLISECONDS)),
    command("expireat", 3, Writes, |call| expire(call, Unit::UNIX_SECONDS)).only_if(|b| !b.has_deadline_conditions),
    command("expireat", -3, Writes, |call| expire(call, Unit::UNIX_SECONDS)),
    command("pexpireat", 3, Writes, |call| expire(call, Unit::UNIX_MILLISECONDS))
        .only_if(|b| !b.has_deadline_conditions),
    command("pexpireat", -3, Writes, |call| expire(call, Unit::UNIX_MILLISECONDS)),
    command("persist", 2, Writes, |call| Ok(Answer::flag(call.exists(call.key(), Access::Write) && clear(call)))),
    command("ttl", 2, Reads, |call| ttl(call, Unit::SECONDS)),
    command("pttl", 2, Reads, |call| ttl(call, Unit::MILLISECONDS)),
    command("expiretime", 2, Reads, |call| ttl(call, Unit::UNIX_SECONDS)).only_if(|b| b.has_deadline_conditions),
    command("pexpiretime", 2, Reads, |call| ttl(call, Unit::UNIX_MILLISECONDS)).only_if(|b| b.has_deadline_conditions),
];

/// One of the four ways to give a deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    pub ms: i64,
    pub relative: bool,
}

impl Unit {
    pub const SECONDS: Self = Self { ms: 1000, relative: true };
    pub const MILLISECONDS: Self = Self { ms: 1, relative: true };
    pub const UNIX_SECONDS: Self = Self { ms: 1000, relative: false };
    pub const UNIX_MILLISECONDS: Self = Self { ms: 1, relative: false };

    pub fn named(option: &Word) -> Option<Self> {
        let relative = [("ex", Self::SECONDS), ("px", Self::MILLISECONDS)];
        let absolute = [("exat", Self::UNIX_SECONDS), ("pxat", Self::UNIX_MILLISECONDS)];
        relative.into_iter().chain(absolute).find(|(name, _)| option.is(name)).map(|(_, unit)| unit)
    }

    /// `None` if it overflows.
    pub fn deadline_ms(self, amount: i64, now_ms: i64) -> Option<i64> {
        amount.checked_mul(self.ms)?.checked_add(if self.relative { now_ms } else { 0 })
    }

    /// A deadline in this unit, after `rounding_ms` is added.
    pub fn express(self, deadline_ms: i64, now_ms: i64, rounding_ms: i64) -> i64 {
        let ms = if self.relative { deadline_ms.saturating_sub(now_ms).max(0) } else { deadline_ms };
        ms.saturating_add(rounding_ms) / self.ms
    }
}

/// NX, XX, GT or LT.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Unset,
    Set,
    Later,
    Earlier,
}

impl Condition {
    pub fn named(word: &Word) -> Option<Self> {
        let all = [("nx", Self::Unset), ("xx", Self::Set), ("gt", Self::Later), ("lt", Self::Earlier)];
        all.into_iter().find(|(name, _)| word.is(name)).map(|(_, condition)| condition)
    }

    /// No deadline counts as the latest of all.
    pub fn allows(self, old_ms: Option<i64>, new_ms: i64) -> bool {
        match self {
            Self::Unset => old_ms.is_none(),
            Self::Set => old_ms.is_some(),
            Self::Later => old_ms.is_some_and(|old_ms| new_ms > old_ms),
            Self::Earlier => old_ms.is_none_or(|old_ms| new_ms < old_ms),
        }
    }
}

pub fn invalid_time(call: &Call) -> String {
    match call.node.behaviour.has_deadline_conditions {
        true => format!("ERR invalid expire time in '{}' command", call.name),
        false => format!("ERR invalid expire time in {}", call.name),
    }
}

fn conditions(call: &Call) -> Outcome<Vec<Condition>> {
    let named = |word: &Word| Condition::named(word).ok_or_else(|| format!("ERR Unsupported option {}", word.text()));
    let given = call.words[3..].iter().map(named).collect::<Outcome<Vec<_>>>()?;
    if given.contains(&Condition::Unset) && given.iter().any(|other| *other != Condition::Unset) {
        Err("ERR NX and XX, GT or LT options at the same time are not compatible".into())
    } else if given.contains(&Condition::Later) && given.contains(&Condition::Earlier) {
        Err("ERR GT and LT options at the same time are not compatible".into())
    } else {
        Ok(given)
    }
}

fn expire(call: &mut Call, unit: Unit) -> Outcome {
    let (key, words, conditions) = (call.key(), call.words, conditions(call)?);
    let at_ms = unit.deadline_ms(integer(&words[2])?, call.node.now_ms()).ok_or_else(|| invalid_time(call))?;
    let (found, old_ms) = (call.exists(key, Access::Write), call.store().deadline_ms(key));
    let allowed = found && conditions.iter().all(|condition| condition.allows(old_ms, at_ms));
    if allowed && set(call, at_ms) && unit != Unit::UNIX_MILLISECONDS {
        call.rewrite(|| [&["PEXPIREAT".into(), key.clone(), at_ms.into()], &words[3..]].concat());
        call.node.replicate_as(|| words.to_vec());
    }
    Ok(Answer::flag(allowed))
}

/// Gives the command's key a deadline. Whether the key is still there.
pub fn set(call: &mut Call, at_ms: i64) -> bool {
    let key = call.key();
    if call.node.is_already_due(at_ms) {
        remove_at_once(call);
        return false;
    }
    call.node.set_deadline(call.db(), key, Some(at_ms));
    call.wrote('g', "expire", key);
    true
}

/// Removes the command's key, which was given a deadline in the past.
pub fn remove_at_once(call: &mut Call) {
    if call.node.behaviour.past_deadline_counts_as_expiry {
        call.node.expire(call.db(), call.key());
        call.node.process.changes += 1;
        call.rewritten = true;
    } else {
        call.node.delete(call.db(), call.key());
        call.rewrite_as_removal("lazyfree-lazy-expire");
    }
}

/// Whether the command's key had a deadline.
pub fn clear(call: &mut Call) -> bool {
    let key = call.key();
    let had_one = call.store().deadline_ms(key).is_some();
    if had_one {
        call.node.set_deadline(call.db(), key, None);
        call.wrote('g', "persist", key);
    }
    had_one
}

fn ttl(call: &mut Call, unit: Unit) -> Outcome {
    let (key, now_ms) = (call.key(), call.node.now_ms());
    if !call.exists(key, Access::Peek) {
        return Ok(Answer::Integer(-2));
    }
    Ok(Answer::Integer(call.store().deadline_ms(key).map_or(-1, |at_ms| unit.express(at_ms, now_ms, unit.ms / 2))))
}
