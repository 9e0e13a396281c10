//! Commands on strings.

use super::Effect::{Grows, Reads, Writes};
use super::call::{Call, Outcome, SYNTAX, integer, wrong_arity};
use super::deadlines::{self, Unit};
use super::{Command, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::keyspace::Access;
use crate::engine::value::Value;
use crate::facts::behaviour::PastSet;

pub(super) const COMMANDS: &[Command] = &[
    command("get", 2, Reads, |call| read(call).map(Answer::or_nil)),
    command("strlen", 2, Reads, |call| Ok(Answer::count(read(call)?.map_or(0, |value| value.size())))),
    command("mget", -2, Reads, mget),
    command("set", -3, Grows, set),
    command("setnx", 3, Grows, setnx),
    command("setex", 4, Grows, |call| setex(call, Unit::SECONDS)),
    command("psetex", 4, Grows, |call| setex(call, Unit::MILLISECONDS)),
    command("mset", -3, Grows, mset),
    command("getset", 3, Grows, getset),
    command("getdel", 2, Writes, getdel),
    command("getex", -2, Writes, getex),
    command("append", 3, Grows, append),
    command("incr", 2, Grows, |call| add(call, 1)),
    command("decr", 2, Grows, |call| add(call, -1)),
    command("incrby", 3, Grows, |call| add(call, integer(&call.words[2])?)),
    command("decrby", 3, Grows, |call| add(call, integer(&call.words[2])?.checked_neg().ok_or(OVERFLOW)?)),
];

pub const OVERFLOW: &str = "ERR increment or decrement would overflow";

/// The options of SET and GETEX.
#[derive(Default)]
struct Options<'a> {
    /// NX or XX: whether the key must exist.
    must_exist: Option<bool>,
    get: bool,
    /// KEEPTTL for SET, PERSIST for GETEX.
    without_time: bool,
    time: Option<(Unit, &'a Word)>,
}

impl<'a> Options<'a> {
    fn parse(call: &Call<'a>, from: usize, without_time: &str) -> Outcome<Self> {
        let (mut options, mut words, setting) = (Self::default(), call.words[from..].iter(), call.name == "set");
        while let Some(word) = words.next() {
            if setting && (word.is("nx") || word.is("xx")) && options.must_exist != Some(word.is("nx")) {
                options.must_exist = Some(word.is("xx"));
            } else if setting && word.is("get") {
                options.get = true;
            } else if word.is(without_time) && options.time.is_none() {
                options.without_time = true;
            } else {
                let unit = Unit::named(word).filter(|unit| options.time.is_none_or(|(given, _)| given == *unit));
                options.time = Some(unit.zip(words.next()).filter(|_| !options.without_time).ok_or(SYNTAX)?);
            }
        }
        let unsupported =
            options.get && options.must_exist == Some(false) && !call.node.behaviour.has_deadline_conditions;
        if unsupported { Err(SYNTAX.into()) } else { Ok(options) }
    }

    fn deadline_ms(&self, call: &Call) -> Outcome<Option<i64>> {
        let Some((unit, word)) = self.time else { return Ok(None) };
        let amount = integer(word)?;
        let deadline_ms = unit.deadline_ms(amount, call.node.now_ms()).filter(|_| amount > 0);
        deadline_ms.map(Some).ok_or_else(|| deadlines::invalid_time(call))
    }
}

fn read(call: &mut Call) -> Outcome<Option<Word>> {
    Ok(call.find::<Word>(call.key(), Access::Read)?.cloned())
}

fn mget(call: &mut Call) -> Outcome {
    let values = call.words[1..].iter().map(|key| call.find::<Word>(key, Access::Read).ok().flatten().cloned());
    Ok(Answer::List(values.map(Answer::or_nil).collect()))
}

fn store(call: &mut Call, key: &Word, value: &Word, deadline_ms: Option<i64>) {
    call.node.put(call.db(), key, Value::String(value.clone()), deadline_ms);
    call.wrote('$', "set", key);
}

fn set(call: &mut Call) -> Outcome {
    let options = Options::parse(call, 3, "keepttl")?;
    set_with(call, &call.words[2], &options)
}

fn setnx(call: &mut Call) -> Outcome {
    let answer = set_with(call, &call.words[2], &Options { must_exist: Some(false), ..Options::default() })?;
    Ok(Answer::flag(answer == Answer::OK))
}

fn setex(call: &mut Call, unit: Unit) -> Outcome {
    set_with(call, &call.words[3], &Options { time: Some((unit, &call.words[2])), ..Options::default() })
}

fn getset(call: &mut Call) -> Outcome {
    let (key, value, old) = (call.key(), &call.words[2], read(call)?);
    store(call, key, value, None);
    call.rewrite(|| vec!["SET".into(), key.clone(), value.clone()]);
    Ok(Answer::or_nil(old))
}

fn set_with(call: &mut Call, value: &Word, options: &Options) -> Outcome {
    let (key, words, deadline_ms) = (call.key(), call.words, options.deadline_ms(call)?);
    let checks_first = !call.node.behaviour.has_deadline_conditions;
    if checks_first && options.must_exist == Some(true) && !call.exists(key, Access::Write) {
        return Ok(Answer::Nil);
    }
    let old = if options.get { Some(Answer::or_nil(read(call)?)) } else { None };
    let found = call.exists(key, Access::Write);
    if options.must_exist.is_some_and(|must_exist| must_exist != found) {
        return Ok(old.unwrap_or(Answer::Nil));
    }
    let answer = Ok(old.unwrap_or(Answer::OK));
    if deadline_ms.is_some_and(|at_ms| call.node.is_already_due(at_ms)) && drop_instead(call, found) {
        return answer;
    }
    let kept_ms = call.store().deadline_ms(key).filter(|_| options.without_time);
    store(call, key, value, deadline_ms.or(kept_ms));
    if let Some((at_ms, (unit, _))) = deadline_ms.zip(options.time) {
        call.node.notify('g', "expire", call.db(), key);
        let behaviour = call.node.behaviour;
        let verb = if behaviour.keeps_case_of_set && words.len() == 5 { words[0].clone() } else { "SET".into() };
        let set = |option: &str, ms: i64| vec![verb.clone(), key.clone(), value.clone(), option.into(), ms.into()];
        if unit != Unit::UNIX_MILLISECONDS || !behaviour.keeps_set_with_deadline {
            call.rewrite(|| set("PXAT", at_ms));
        }
        if unit.relative {
            let ttl_ms = at_ms - call.node.now_ms();
            call.node.replicate_as(|| set("PX", ttl_ms));
        }
    } else if options.get {
        call.rewrite(|| words[..3].iter().chain(words[3..].iter().filter(|word| !word.is("get"))).cloned().collect());
    }
    answer
}

/// Handles a SET whose deadline has passed, on versions that do not store it.
fn drop_instead(call: &mut Call, found: bool) -> bool {
    match call.node.behaviour.set_past_deadline {
        PastSet::Stored => return false,
        PastSet::Deleted => {
            call.node.process.counters.expired_keys += 1;
            if call.node.delete(call.db(), call.key()) {
                call.rewrite_as_removal("lazyfree-lazy-server-del");
            }
        }
        PastSet::Expired if found => deadlines::remove_at_once(call),
        PastSet::Expired => {}
    }
    true
}

fn mset(call: &mut Call) -> Outcome {
    if call.words.len().is_multiple_of(2) {
        return Err(wrong_arity(call.name));
    }
    for pair in call.words[1..].chunks(2) {
        call.exists(&pair[0], Access::Write);
        store(call, &pair[0], &pair[1], None);
    }
    Ok(Answer::OK)
}

fn getdel(call: &mut Call) -> Outcome {
    let (key, value) = (call.key(), read(call)?);
    if value.is_some() && call.node.delete(call.db(), key) {
        match call.node.behaviour.getdel_may_unlink {
            true => call.rewrite_as_removal("lazyfree-lazy-user-del"),
            false => call.rewrite(|| vec!["DEL".into(), key.clone()]),
        }
    }
    Ok(Answer::or_nil(value))
}

fn getex(call: &mut Call) -> Outcome {
    let (key, options) = (call.key(), Options::parse(call, 2, "persist")?);
    let Some(value) = read(call)? else { return Ok(Answer::Nil) };
    if let Some((at_ms, (unit, _))) = options.deadline_ms(call)?.zip(options.time) {
        if deadlines::set(call, at_ms) {
            call.rewrite(|| vec!["PEXPIREAT".into(), key.clone(), at_ms.into()]);
            if unit.relative {
                let ttl_ms = at_ms - call.node.now_ms();
                call.node.replicate_as(|| vec!["PEXPIRE".into(), key.clone(), ttl_ms.into()]);
            }
        }
    } else if options.without_time && deadlines::clear(call) {
        call.rewrite(|| vec!["PERSIST".into(), key.clone()]);
    }
    Ok(Answer::Bulk(value))
}

fn append(call: &mut Call) -> Outcome {
    let key = call.key();
    let mut bytes = call.find::<Word>(key, Access::Write)?.map(Word::to_vec).unwrap_or_default();
    bytes.extend(call.words[2].to_vec());
    call.change(key, |value: &mut Word| *value = Word::from(&bytes));
    call.wrote('$', "append", key);
    Ok(Answer::count(bytes.len()))
}

fn add(call: &mut Call, amount: i64) -> Outcome {
    let key = call.key();
    let sum = call.find::<Word>(key, Access::Write)?.map_or(Ok(0), integer)?.checked_add(amount).ok_or(OVERFLOW)?;
    call.change(key, |value: &mut Word| *value = sum.into());
    call.wrote('$', "incrby", key);
    Ok(Answer::Integer(sum))
}
