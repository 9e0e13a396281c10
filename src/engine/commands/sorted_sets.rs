//! Commands on sorted sets.

use std::ops::{Bound, RangeBounds};

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, count, integer, places};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::SortedSet;

pub(super) const COMMANDS: &[Command] = &[
    command("zadd", -4, Grows, add),
    command("zrem", -3, Writes, |call| call.remove_members('z', SortedSet::remove)),
    command("zpopmin", -2, Writes, |call| pop(call, false)),
    command("zpopmax", -2, Writes, |call| pop(call, true)),
    command("zremrangebyscore", 4, Writes, remove_by_score),
    command("zcard", 2, Reads, |call| call.count_members::<SortedSet>()),
    command("zscore", 3, Reads, score_of),
    command("zrange", -4, Reads, range),
];

type Scored = Vec<(Word, f64)>;

fn score(text: &str) -> Option<f64> {
    // Adding zero turns -0 into 0, which must rank alike.
    text.parse::<f64>().ok().filter(|score| !score.is_nan()).map(|score| score + 0.0)
}

fn owned<'a>(members: impl Iterator<Item = (&'a Word, f64)>) -> Scored {
    members.map(|(member, score)| (member.clone(), score)).collect()
}

fn with_scores(members: Scored) -> Answer {
    Answer::words(members.into_iter().flat_map(|(member, score)| [member, score.to_string().into()]))
}

fn add(call: &mut Call) -> Outcome {
    let is_option = |word: &&Word| ["nx", "xx", "gt", "lt", "ch"].iter().any(|option| word.is(option));
    let (options, pairs) = call.words[2..].split_at(call.words[2..].iter().take_while(is_option).count());
    let [nx, xx, gt, lt, ch] = ["nx", "xx", "gt", "lt", "ch"].map(|name| options.iter().any(|word| word.is(name)));
    if pairs.is_empty() || !pairs.len().is_multiple_of(2) {
        return Err(SYNTAX.into());
    } else if nx && xx {
        return Err("ERR XX and NX options at the same time are not compatible".into());
    } else if (nx && (gt || lt)) || (gt && lt) {
        return Err("ERR GT, LT, and/or NX options at the same time are not compatible".into());
    }
    let scored = pairs.chunks(2).map(|pair| Some((&pair[1], score(&pair[0].text())?)));
    let (key, scored) = (call.key(), scored.collect::<Option<Vec<_>>>().ok_or("ERR value is not a valid float")?);
    call.find::<SortedSet>(key, Access::Write)?;
    let (mut added, mut updated) = (0, 0);
    for (member, new) in scored {
        match call.found::<SortedSet>(key).and_then(|set| set.score(member)) {
            None if !xx => added += 1,
            Some(old) if !nx && ((new > old && !lt) || (new < old && !gt)) => updated += 1,
            _ => continue,
        }
        call.change(key, |set: &mut SortedSet| set.insert(member, new));
    }
    if added + updated > 0 {
        call.wrote('z', "zadd", key);
    }
    Ok(Answer::count(if ch { added + updated } else { added }))
}

fn remove(call: &mut Call, event: &'static str, choose: impl FnOnce(&SortedSet) -> Scored) -> Outcome<Scored> {
    let key = call.key();
    let chosen = call.find::<SortedSet>(key, Access::Write)?.map(choose).unwrap_or_default();
    if !chosen.is_empty() {
        call.change(key, |set: &mut SortedSet| chosen.iter().for_each(|(member, _)| _ = set.remove(member)));
        call.shrank('z', event, key);
    }
    Ok(chosen)
}

fn pop(call: &mut Call, highest: bool) -> Outcome {
    if call.words.len() > 3 {
        return Err(SYNTAX.into());
    }
    let wanted = call.words.get(2).map_or(Ok(1), count)?;
    let choose = |set: &SortedSet| match highest {
        true => owned(set.ranked().rev().take(wanted)),
        false => owned(set.ranked().take(wanted)),
    };
    remove(call, call.name, choose).map(with_scores)
}

fn remove_by_score(call: &mut Call) -> Outcome {
    let bound = |word: &Word| match word.text().strip_prefix('(') {
        Some(open) => score(open).map(Bound::Excluded),
        None => score(&word.text()).map(Bound::Included),
    };
    let range = bound(&call.words[2]).zip(bound(&call.words[3])).ok_or("ERR min or max is not a float")?;
    let removed = remove(call, call.name, |set| owned(set.ranked().filter(|(_, score)| range.contains(score))))?;
    Ok(Answer::count(removed.len()))
}

fn score_of(call: &mut Call) -> Outcome {
    let member = &call.words[2];
    let score = call.find::<SortedSet>(call.key(), Access::Read)?.and_then(|set| set.score(member));
    Ok(Answer::or_nil(score.map(|score| score.to_string().into())))
}

fn range(call: &mut Call) -> Outcome {
    let scores = match &call.words[4..] {
        [] => false,
        [option] if option.is("withscores") => true,
        _ => return Err("ERR the engine's ZRANGE goes by rank, and takes only WITHSCORES".into()),
    };
    let (start, stop) = (integer(&call.words[2])?, integer(&call.words[3])?);
    let members = call.find::<SortedSet>(call.key(), Access::Read)?.map_or_else(Vec::new, |set| {
        let wanted = places(start, stop, set.ranked().len());
        owned(set.ranked().take(wanted.end).skip(wanted.start))
    });
    Ok(if scores { with_scores(members) } else { Answer::words(members.into_iter().map(|(member, _)| member)) })
}
