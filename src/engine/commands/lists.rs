//! Commands on lists.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, count, integer, places, wrong_arity};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::{End, List};

pub(super) const COMMANDS: &[Command] = &[
    command("lpush", -3, Grows, |call| push(call, End::Left)),
    command("rpush", -3, Grows, |call| push(call, End::Right)),
    command("lpop", -2, Writes, |call| pop(call, End::Left)),
    command("rpop", -2, Writes, |call| pop(call, End::Right)),
    command("lmove", 5, Grows, |call| move_item(call, end(&call.words[3])?, end(&call.words[4])?)),
    command("rpoplpush", 3, Grows, |call| move_item(call, End::Right, End::Left)),
    command("ltrim", 4, Writes, trim),
    command("lrem", 4, Writes, remove),
    command("llen", 2, Reads, |call| call.count_members::<List>()),
    command("lrange", 4, Reads, range),
];

fn end(word: &Word) -> Outcome<End> {
    let named = [("left", End::Left), ("right", End::Right)].into_iter().find(|(name, _)| word.is(name));
    named.map(|(_, end)| end).ok_or(SYNTAX.into())
}

fn push_event(end: End) -> &'static str {
    if end == End::Left { "lpush" } else { "rpush" }
}

fn pop_event(end: End) -> &'static str {
    if end == End::Left { "lpop" } else { "rpop" }
}

fn push(call: &mut Call, end: End) -> Outcome {
    let (key, items) = (call.key(), &call.words[2..]);
    call.find::<List>(key, Access::Write)?;
    let length = call.change(key, |list: &mut List| {
        items.iter().for_each(|item| list.push(end, item.clone()));
        list.items().len()
    });
    call.wrote('l', push_event(end), key);
    Ok(Answer::count(length))
}

fn pop(call: &mut Call, end: End) -> Outcome {
    if call.words.len() > 3 {
        return Err(wrong_arity(call.name));
    }
    let (key, wanted) = (call.key(), call.words.get(2).map(count).transpose()?);
    if call.find::<List>(key, Access::Write)?.is_none() {
        return Ok(if wanted.is_some() { Answer::NilList } else { Answer::Nil });
    }
    let mut items: Vec<_> =
        call.change(key, |list: &mut List| (0..wanted.unwrap_or(1)).map_while(|_| list.pop(end)).collect());
    if !items.is_empty() {
        call.shrank('l', pop_event(end), key);
    }
    Ok(if wanted.is_some() { Answer::words(items) } else { Answer::or_nil(items.pop()) })
}

fn move_item(call: &mut Call, from_end: End, to_end: End) -> Outcome {
    let (from, to) = (call.key(), &call.words[2]);
    if call.find::<List>(from, Access::Write)?.is_none() {
        return Ok(Answer::Nil);
    }
    call.find::<List>(to, Access::Write)?;
    let item = call.change(from, |list: &mut List| list.pop(from_end)).unwrap_or_default();
    call.change(to, |list: &mut List| list.push(to_end, item.clone()));
    call.wrote('l', push_event(to_end), to);
    call.shrank('l', pop_event(from_end), from);
    Ok(Answer::Bulk(item))
}

fn trim(call: &mut Call) -> Outcome {
    let (key, start, stop) = (call.key(), integer(&call.words[2])?, integer(&call.words[3])?);
    let Some(length) = call.find::<List>(key, Access::Write)?.map(|list| list.items().len()) else {
        return Ok(Answer::OK);
    };
    let kept = places(start, stop, length);
    call.change(key, |list: &mut List| {
        (0..kept.start).for_each(|_| _ = list.pop(End::Left));
        (kept.end..length).for_each(|_| _ = list.pop(End::Right));
    });
    match kept.len() < length {
        true => call.shrank('l', "ltrim", key),
        false => call.node.notify('l', "ltrim", call.db(), key),
    }
    Ok(Answer::OK)
}

fn remove(call: &mut Call) -> Outcome {
    let (key, most, unwanted) = (call.key(), integer(&call.words[2])?, &call.words[3]);
    let list = call.find::<List>(key, Access::Write)?;
    let matching = list.map_or(0, |list| list.items().iter().filter(|item| *item == unwanted).count());
    let removed = if most == 0 { matching } else { matching.min(most.unsigned_abs() as usize) };
    if removed > 0 {
        let doomed = if most < 0 { matching - removed..matching } else { 0..removed };
        let mut spared = (0..).map(|nth| !doomed.contains(&nth));
        call.change(key, |list: &mut List| list.retain(|item| item != unwanted || spared.next() == Some(true)));
        call.shrank('l', "lrem", key);
    }
    Ok(Answer::count(removed))
}

fn range(call: &mut Call) -> Outcome {
    let (start, stop) = (integer(&call.words[2])?, integer(&call.words[3])?);
    let items = call.find::<List>(call.key(), Access::Read)?.map(List::items);
    Ok(Answer::words(items.into_iter().flat_map(|items| items.range(places(start, stop, items.len())).cloned())))
}
