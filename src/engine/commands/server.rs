//! Commands about the server and the connection.

use super::Effect::Reads;
use super::call::{Call, Outcome, SYNTAX, integer, wrong_arity};
use super::{Command, Session, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::node::{Counters, EMPTY_SERVER_BYTES};
use crate::engine::settings::Settings;
use crate::files::glob;

pub(super) const COMMANDS: &[Command] = &[
    command("ping", -1, Reads, ping),
    command("echo", 2, Reads, |call| Ok(Answer::Bulk(call.words[1].clone()))),
    command("auth", -2, Reads, auth),
    command("time", 1, Reads, time),
    command("info", -1, Reads, info),
    command("command", -1, Reads, |_| Err("ERR the engine does not describe its commands".into())),
    command("client|id", 2, Reads, |call| Ok(Answer::Integer(call.session.id as i64))),
    command("client|list", -2, Reads, list_clients),
    command("client|setname", 3, Reads, set_name),
    command("client|setinfo", 4, Reads, |_| Ok(Answer::OK)),
    command("config|get", -3, Reads, config_get),
    command("config|set", -4, Reads, config_set),
    command("config|resetstat", 2, Reads, reset_counters),
    command("config|rewrite", 2, Reads, keep_settings),
    command("latency|latest", 2, Reads, |_| Ok(Answer::List(Vec::new()))),
    command("memory|stats", 2, Reads, memory_stats),
    command("save", 1, Reads, |call| save(call, false)),
    command("bgsave", -1, Reads, |call| save(call, true)),
    command("lastsave", 1, Reads, |call| Ok(Answer::Integer(call.node.process.saved_ms / 1000))),
    command("bgrewriteaof", 1, Reads, rewrite_aof),
    command("debug|set-active-expire", 3, Reads, switch_active_expiry),
    command("cluster", -2, Reads, cluster),
    command("readonly", 1, Reads, cluster),
    command("asking", 1, Reads, cluster),
];

fn cluster(call: &mut Call) -> Outcome {
    let membership = call.node.cluster.as_ref().ok_or("ERR This instance has cluster support disabled")?;
    match call.words {
        [_] => Ok(Answer::OK),
        [_, what] if what.is("nodes") => Ok(Answer::bulk(membership.describe())),
        [_, what, slot, most] if what.is("getkeysinslot") => {
            let keys = call.node.keys_in_slot(integer(slot)? as u16);
            Ok(Answer::words(keys.into_iter().take(integer(most)? as usize)))
        }
        _ => Err("ERR the engine models only CLUSTER NODES and CLUSTER GETKEYSINSLOT".into()),
    }
}

fn ping(call: &mut Call) -> Outcome {
    match call.words {
        [_] => Ok(Answer::Status("PONG")),
        [_, message] => Ok(Answer::Bulk(message.clone())),
        _ => Err(wrong_arity(call.name)),
    }
}

/// There is only the default user, which has no password.
fn auth(call: &mut Call) -> Outcome {
    match call.words {
        [_, _] => Err("ERR AUTH <password> called without any password configured for the default user.".into()),
        [_, user, _] if user.bytes() == b"default" => Ok(Answer::OK),
        [_, _, _] => Err("WRONGPASS invalid username-password pair or user is disabled.".into()),
        _ => Err(SYNTAX.into()),
    }
}

fn time(call: &mut Call) -> Outcome {
    let now_ms = call.node.now_ms();
    Ok(Answer::words([now_ms.div_euclid(1000), now_ms.rem_euclid(1000) * 1000].map(Word::from)))
}

fn info(call: &mut Call) -> Outcome {
    if call.words.len() > 2 && !call.node.behaviour.takes_several_names {
        return Err(SYNTAX.into());
    }
    Ok(Answer::bulk(call.node.info(&call.words[1..])))
}

fn list_clients(call: &mut Call) -> Outcome {
    let ids = match &call.words[2..] {
        [] => Vec::new(),
        [filter, ids @ ..] if filter.is("id") && !ids.is_empty() => ids.iter().map(integer).collect::<Outcome<_>>()?,
        _ => return Err("ERR the engine's CLIENT LIST filters only by ID".into()),
    };
    let listed =
        call.node.process.sessions.values().filter(|client| ids.is_empty() || ids.contains(&(client.id as i64)));
    let line = |client: &Session| {
        let Session { id, db, name, held_bytes, .. } = client;
        format!(
            "id={id} addr={} name={} db={db} omem={held_bytes} tot-mem={held_bytes}\n",
            client.address(),
            name.text()
        )
    };
    Ok(Answer::bulk(listed.map(line).collect::<String>()))
}

fn set_name(call: &mut Call) -> Outcome {
    if !call.words[2].bytes().iter().all(u8::is_ascii_graphic) {
        return Err("ERR Client names cannot contain spaces, newlines or special characters.".into());
    }
    call.session.name = call.words[2].clone();
    Ok(Answer::OK)
}

fn config_get(call: &mut Call) -> Outcome {
    if call.words.len() > 3 && !call.node.behaviour.takes_several_names {
        return Err(wrong_arity(call.name));
    }
    let patterns: Vec<_> = call.words[2..].iter().map(|pattern| pattern.bytes().to_ascii_lowercase()).collect();
    let names = Settings::names().filter(|name| patterns.iter().any(|pattern| glob::matches(pattern, name.as_bytes())));
    Ok(Answer::words(names.flat_map(|name| [name.into(), call.node.settings.text(name).into()])))
}

fn config_set(call: &mut Call) -> Outcome {
    if !call.words.len().is_multiple_of(2) || (call.words.len() > 4 && !call.node.behaviour.takes_several_names) {
        return Err(wrong_arity(call.name));
    }
    let mut settings = call.node.settings.clone();
    for pair in call.words[2..].chunks(2) {
        let outcome = match pair[0].is("databases") {
            true => Err("databases is fixed at start".into()),
            false => settings.set(&pair[0].text(), &pair[1].text(), &call.node.behaviour),
        };
        outcome.map_err(|reason| format!("ERR CONFIG SET failed: {reason}"))?;
    }
    call.node.settings = settings;
    call.node.switch_aof();
    // Within a transaction, eviction waits for the next command.
    if call.node.pending_effects() == 0 && call.words[2..].iter().any(|word| word.is("maxmemory")) {
        call.node.make_room();
    }
    Ok(Answer::OK)
}

fn reset_counters(call: &mut Call) -> Outcome {
    call.node.process.counters = Counters::default();
    Ok(Answer::OK)
}

fn keep_settings(call: &mut Call) -> Outcome {
    call.node.stored_settings = call.node.settings.clone();
    Ok(Answer::OK)
}

fn memory_stats(call: &mut Call) -> Outcome {
    let node = &call.node;
    let figures = [
        ("peak.allocated", node.process.peak_bytes),
        ("total.allocated", node.used_bytes()),
        ("startup.allocated", EMPTY_SERVER_BYTES),
        ("replication.backlog", 0),
        ("clients.slaves", 0),
        ("clients.normal", node.process.held_reply_bytes),
        ("aof.buffer", 0),
        ("overhead.total", node.used_bytes() - node.dataset_bytes()),
        ("keys.count", node.keys()),
        ("dataset.bytes", node.dataset_bytes()),
    ];
    Ok(Answer::List(figures.iter().flat_map(|(name, n)| [Answer::bulk(name), Answer::Integer(*n as i64)]).collect()))
}

fn save(call: &mut Call, in_background: bool) -> Outcome {
    call.node.save();
    call.node.process.counters.forks += u64::from(in_background);
    Ok(if in_background { Answer::Status("Background saving started") } else { Answer::OK })
}

fn rewrite_aof(call: &mut Call) -> Outcome {
    // What this transaction has done so far is in the new base, and must not follow it as well.
    call.node.commit(false);
    call.node.rewrite_aof();
    call.node.process.rewrites += 1;
    call.node.process.counters.forks += 1;
    Ok(Answer::Status("Background append only file rewriting started"))
}

fn switch_active_expiry(call: &mut Call) -> Outcome {
    call.node.process.cycle.paused = integer(&call.words[2])? == 0;
    Ok(Answer::OK)
}
