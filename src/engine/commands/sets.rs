//! Commands on sets.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, count};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::store::pick;
use crate::engine::value::{Kind, Set};

pub(super) const COMMANDS: &[Command] = &[
    command("sadd", -3, Grows, add),
    command("srem", -3, Writes, |call| call.remove_members('s', Set::remove)),
    command("smove", 4, Writes, move_member),
    command("spop", -2, Writes, pop),
    command("sinterstore", -3, Grows, |call| combine(call, |held| held.iter().all(|held| *held))),
    command("sunionstore", -3, Grows, |call| combine(call, |_| true)),
    command("sdiffstore", -3, Grows, |call| combine(call, |held| !held[1..].contains(&true))),
    command("scard", 2, Reads, |call| call.count_members::<Set>()),
    command("smembers", 2, Reads, members),
    command("sismember", 3, Reads, is_member),
];

fn add(call: &mut Call) -> Outcome {
    let (key, members) = (call.key(), &call.words[2..]);
    call.find::<Set>(key, Access::Write)?;
    let added = call.change(key, |set: &mut Set| members.iter().filter(|member| set.insert(member)).count());
    if added > 0 {
        call.wrote('s', "sadd", key);
    }
    Ok(Answer::count(added))
}

fn move_member(call: &mut Call) -> Outcome {
    let (from, to, member) = (call.key(), &call.words[2], &call.words[3]);
    let source = call.find::<Set>(from, Access::Write).map(|set| set.map(|set| set.members().contains(member)));
    let target = call.find::<Set>(to, Access::Write).map(|_| ());
    let Some(held) = source? else { return Ok(Answer::flag(false)) };
    target?;
    if held && from != to {
        call.change(from, |set: &mut Set| set.remove(member));
        call.shrank('s', "srem", from);
        if call.change(to, |set: &mut Set| set.insert(member)) {
            call.wrote('s', "sadd", to);
        }
    }
    Ok(Answer::flag(held))
}

fn pop(call: &mut Call) -> Outcome {
    if call.words.len() > 3 {
        return Err(SYNTAX.into());
    }
    let (key, wanted) = (call.key(), call.words.get(2).map(count).transpose()?);
    let size = call.find::<Set>(key, Access::Write)?.map_or(0, |set| set.members().len());
    if size > 0 && wanted >= Some(size) {
        // A real server reads the whole set for its reply, which counts as a hit.
        call.exists(key, Access::Read);
    }
    let mut popped = Vec::new();
    for taken in 0..wanted.unwrap_or(1).min(size) {
        let index = pick(&mut call.node.random, size - taken);
        call.change(key, |set: &mut Set| {
            popped.push(set.members()[index].clone());
            set.remove(&popped[taken]);
        });
    }
    if !popped.is_empty() {
        call.shrank('s', "spop", key);
        if wanted.is_none() || popped.len() < size {
            call.rewrite(|| [&["SREM".into(), key.clone()], &popped[..]].concat());
        } else if !call.node.behaviour.spop_may_unlink {
            call.rewrite(|| vec!["DEL".into(), key.clone()]);
        } else {
            call.rewrite_as_removal("lazyfree-lazy-server-del");
        }
    }
    Ok(if wanted.is_some() { Answer::words(popped) } else { Answer::or_nil(popped.pop()) })
}

/// Stores the members for which `keep` holds, given which of the sources have them. An empty result deletes.
fn combine(call: &mut Call, keep: fn(&[bool]) -> bool) -> Outcome {
    let (db, target, names) = (call.db(), call.key(), &call.words[2..]);
    let access = if call.node.behaviour.has_deadline_conditions { Access::Read } else { Access::Write };
    names.iter().try_for_each(|name| call.find::<Set>(name, access).map(|_| ()))?;
    let sources: Vec<_> = names.iter().map(|name| call.found::<Set>(name).map(Set::members)).collect();
    let held =
        |member: &Word| sources.iter().map(|set| set.is_some_and(|set| set.contains(member))).collect::<Vec<_>>();
    let mut result = Set::default();
    sources.iter().flatten().copied().flatten().filter(|member| keep(&held(member))).for_each(|m| _ = result.insert(m));

    let size = result.members().len();
    if size == 0 {
        call.node.delete(db, target);
    } else {
        call.exists(target, Access::Write);
        call.node.put(db, target, result.into_value(), None);
        call.wrote('s', call.name, target);
    }
    Ok(Answer::count(size))
}

fn members(call: &mut Call) -> Outcome {
    Ok(Answer::words(call.find::<Set>(call.key(), Access::Read)?.into_iter().flat_map(Set::members).cloned()))
}

fn is_member(call: &mut Call) -> Outcome {
    let member = &call.words[2];
    Ok(Answer::flag(call.find::<Set>(call.key(), Access::Read)?.is_some_and(|set| set.members().contains(member))))
}
