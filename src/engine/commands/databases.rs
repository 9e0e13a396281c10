//! Commands on whole databases.

use super::Effect::{Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, integer};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::store::Db;
use crate::files::glob;

pub(super) const COMMANDS: &[Command] = &[
    command("select", 2, Reads, select),
    command("dbsize", 1, Reads, |call| Ok(Answer::count(call.store().keys()))),
    command("swapdb", 3, Writes, swap),
    command("flushdb", -1, Writes, |call| flush(call, false)),
    command("flushall", -1, Writes, |call| flush(call, true)),
    command("scan", -2, Reads, scan),
    command("keys", 2, Reads, keys),
];

/// About how many keys a real server frees or lists in a microsecond.
const KEYS_PER_US: u64 = 2;

fn select(call: &mut Call) -> Outcome {
    call.session.db = call.open_db(integer(&call.words[1])?)?;
    Ok(Answer::OK)
}

fn swap(call: &mut Call) -> Outcome {
    let first = call.words[1].integer().ok_or("ERR invalid first DB index")?;
    let second = call.words[2].integer().ok_or("ERR invalid second DB index")?;
    let (first, second) = (call.open_db(first)?, call.open_db(second)?);
    call.node.process.dbs.swap(first, second);
    call.node.process.changes += 1;
    Ok(Answer::OK)
}

fn flush(call: &mut Call, all: bool) -> Outcome {
    let in_background = match &call.words[1..] {
        [] => call.node.settings.is_on("lazyfree-lazy-user-flush"),
        [mode] if mode.is("sync") || mode.is("async") => mode.is("async"),
        _ => return Err(SYNTAX.into()),
    };
    let (selected, before, words) = (call.db(), call.node.keys(), call.words);
    for (_, db) in call.node.process.dbs.iter_mut().enumerate().filter(|(index, _)| all || *index == selected) {
        *db = Db::default();
    }
    let removed = before - call.node.keys();
    call.node.process.changes += removed;
    call.cost_us += if in_background { 0 } else { removed / KEYS_PER_US };
    if all && !call.node.settings.save_points.is_empty() {
        call.node.save();
    }
    if all || removed > 0 || call.node.behaviour.wraps_by_effects {
        call.rewrite(|| words.to_vec());
    }
    Ok(Answer::OK)
}

/// The cursor is the number of places left. A removal only ever moves a key to a lower place, so a walk downwards
/// misses none that stays.
fn scan(call: &mut Call) -> Outcome {
    let cursor: usize = call.words[1].text().parse().map_err(|_| "ERR invalid cursor")?;
    let (mut pattern, mut count, mut type_name) = (None, 10, None);
    for option in call.words[2..].chunks(2) {
        match option {
            [name, value] if name.is("match") => pattern = Some(value),
            [name, value] if name.is("type") => type_name = Some(value),
            [name, value] if name.is("count") && integer(value)? > 0 => count = integer(value)? as usize,
            _ => return Err(SYNTAX.into()),
        }
    }
    let (db, store) = (call.db(), call.store());
    let end = if cursor == 0 { store.keys() } else { cursor.min(store.keys()) };
    let start = end.saturating_sub(count);
    let wanted = (start..end).rev().map(|index| store.at(index)).filter(|(key, entry)| {
        pattern.is_none_or(|pattern| glob::matches(pattern.bytes(), key.bytes()))
            && type_name.is_none_or(|name| name.is(entry.value.type_name()))
    });
    let mut names: Vec<Word> = wanted.map(|(key, _)| key.clone()).collect();
    names.retain(|key| !call.node.reap(db, key, false));
    call.cost_us += (end - start) as u64 / KEYS_PER_US;
    Ok(Answer::List(vec![Answer::bulk(start as i64), Answer::words(names)]))
}

fn keys(call: &mut Call) -> Outcome {
    let store = &call.node.process.dbs[call.db()];
    let listed = (0..store.keys()).map(|index| store.at(index)).filter(|(key, entry)| {
        glob::matches(call.words[1].bytes(), key.bytes()) && !call.node.has_passed(store.deadline_of(entry))
    });
    let answer = Answer::words(listed.map(|(key, _)| key.clone()));
    call.cost_us += store.keys() as u64 / KEYS_PER_US;
    Ok(answer)
}
