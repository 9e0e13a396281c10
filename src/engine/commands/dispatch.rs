//! The way of a command: eviction, refusal, queueing, running, counting, and its records.

use super::call::{Call, Outcome, wrong_arity};
use super::{Command, Effect, command, slow_log};
use crate::engine::answer::Answer;
use crate::engine::node::{Caller, Node};
use crate::engine::{Record, Word};

pub(super) const COMMANDS: &[Command] = &[
    command("multi", 1, Effect::Controls, multi),
    command("exec", 1, Effect::Controls, exec),
    command("discard", 1, Effect::Controls, discard),
];

const OUT_OF_MEMORY: &str = "OOM command not allowed when used memory > 'maxmemory'.";

/// What a node remembers of one connection.
#[derive(Clone, Default)]
pub struct Session {
    pub id: u64,
    pub db: usize,
    pub name: Word,
    pub held_bytes: u64,
    transaction: Option<Transaction>,
}

#[derive(Clone, Default)]
struct Transaction {
    queued: Vec<(&'static Command, Vec<Word>)>,
    spoiled: bool,
}

impl Session {
    pub fn with_id(id: u64) -> Self {
        Self { id, ..Self::default() }
    }

    /// A made-up address, since the model has no network.
    pub fn address(&self) -> String {
        format!("10.0.1.1:{}", 40_000 + self.id % 20_000)
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }
}

/// Runs a client's command.
pub fn execute(node: &mut Node, client: u64, words: &[Word]) -> Answer {
    let Some(held) = node.process.sessions.get_mut(&client) else { return Answer::Nil };
    let mut session = Session { transaction: held.transaction.take(), ..held.clone() };
    let answer = match admit(node, &session, words) {
        Err((command, refusal)) => refuse(node, &mut session, command, refusal),
        Ok(command) => match &mut session.transaction {
            Some(transaction) if command.effect != Effect::Controls => {
                transaction.queued.push((command, words.to_vec()));
                Answer::Status("QUEUED")
            }
            _ => {
                let answer = call(node, &mut session, command, words);
                let several = node.pending_effects() > 1 && command.name != "scan";
                node.commit(if node.behaviour.wraps_by_effects { several } else { command.name == "exec" });
                answer
            }
        },
    };
    node.process.sessions.insert(client, session);
    answer
}

/// Runs a record of the replication stream or the AOF, which is never refused.
pub fn apply(node: &mut Node, record: &Record, caller: Caller) {
    let Ok(command) = resolve(node, &record.words) else { return };
    node.process.caller = caller;
    node.open_db(record.db as usize);
    if command.effect != Effect::Controls {
        call(node, &mut Session { db: record.db as usize, ..Session::default() }, command, &record.words);
    } else if caller == Caller::Primary {
        node.calls(command.name).made += 1;
        node.propagate(record.db as usize, || record.words.clone());
    }
    node.commit(false);
    node.process.caller = Caller::Client;
}

type Refusal = (Option<&'static Command>, String);

fn resolve(node: &Node, words: &[Word]) -> Result<&'static Command, Refusal> {
    let name = words.first().map_or(&[][..], Word::bytes);
    let whole = |subcommand: &Word| Command::named(&[name, b"|", subcommand.bytes()].concat(), &node.behaviour);
    let plain = Command::named(name, &node.behaviour).filter(|_| !name.contains(&b'|'));
    let Some(command) = plain.or_else(|| words.get(1).and_then(whole)) else {
        let shown = crate::evidence::Key::from(&name[..name.len().min(64)]);
        return Err((None, format!("ERR unknown command '{shown}', or a form of it that the engine does not model")));
    };
    if command.accepts(words.len()) { Ok(command) } else { Err((Some(command), wrong_arity(command.name))) }
}

fn admit(node: &mut Node, session: &Session, words: &[Word]) -> Result<&'static Command, Refusal> {
    let command = resolve(node, words)?;
    let queued = session.transaction.iter().filter(|_| command.name == "exec").flat_map(|open| &open.queued);
    let has = |effect| command.effect == effect || queued.clone().any(|(queued, _)| queued.effect == effect);
    let ends_transaction = matches!(command.name, "exec" | "discard");
    let queues = session.in_transaction() && !ends_transaction && node.behaviour.refuses_queueing_when_full;
    let refusal = refusal(node, has(Effect::Grows) || queues, has(Effect::Grows) || has(Effect::Writes));
    refusal.map_or(Ok(command), |refusal| Err((Some(command), refusal.into())))
}

/// Makes room for a write that needs memory, and says why it is refused if it is.
pub fn refuse_write(node: &mut Node) -> Option<&'static str> {
    refusal(node, true, true)
}

fn refusal(node: &mut Node, needs_memory: bool, writes: bool) -> Option<&'static str> {
    if !node.make_room() && needs_memory {
        Some(OUT_OF_MEMORY)
    } else if !writes {
        None
    } else if node.is_replica() {
        node.settings.is_on("replica-read-only").then_some("READONLY You can't write against a read only replica.")
    } else {
        lacks_replicas(node).then_some("NOREPLICAS Not enough good replicas to write.")
    }
}

/// A 0 in either setting turns the requirement off.
fn lacks_replicas(node: &Node) -> bool {
    if node.settings.min_replicas == 0 {
        return false;
    }
    let most_lag_seconds = node.settings.number("min-replicas-max-lag");
    let in_step = node.followers.iter().filter(|replica| replica.lag_ms / 1000 <= most_lag_seconds);
    most_lag_seconds > 0 && in_step.count() < node.settings.min_replicas
}

fn refuse(node: &mut Node, session: &mut Session, command: Option<&'static Command>, mut refusal: String) -> Answer {
    node.steps += 1;
    if let Some(command) = command {
        node.calls(command.name).rejected += 1;
        if command.name == "exec" {
            session.transaction = None;
            refusal = format!("EXECABORT Transaction discarded because of: {}", refusal.trim_start_matches("ERR "));
        }
    }
    if let Some(transaction) = &mut session.transaction {
        transaction.spoiled = true;
    }
    node.count_error(&refusal);
    Answer::Error(refusal)
}

fn call(node: &mut Node, session: &mut Session, command: &'static Command, words: &[Word]) -> Answer {
    node.steps += 1;
    let changes = node.process.changes;
    let mut call = Call { node, session, name: command.name, words, rewritten: false, cost_us: 1 };
    let outcome = (command.run)(&mut call);
    let Call { rewritten, cost_us, .. } = call;
    if node.process.changes != changes && !rewritten {
        node.propagate(session.db, || words.to_vec());
    }
    node.note_peak();
    if node.process.caller != Caller::Loader {
        let calls = node.calls(command.name);
        calls.made += 1;
        calls.failed += u64::from(outcome.is_err());
        calls.spent_us += cost_us;
        match &outcome {
            Ok(_) => slow_log::note(node, session, command.name, words, cost_us),
            Err(line) => node.count_error(line),
        }
    }
    outcome.unwrap_or_else(Answer::Error)
}

fn multi(call: &mut Call) -> Outcome {
    if call.session.in_transaction() {
        return Err("ERR MULTI calls can not be nested".into());
    }
    call.session.transaction = Some(Transaction::default());
    Ok(Answer::OK)
}

fn exec(running: &mut Call) -> Outcome {
    let transaction = running.session.transaction.take().ok_or("ERR EXEC without MULTI")?;
    if transaction.spoiled {
        return Err("EXECABORT Transaction discarded because of previous errors.".into());
    }
    running.rewritten = true;
    let answers = transaction.queued.iter().map(|(command, words)| call(running.node, running.session, command, words));
    Ok(Answer::List(answers.collect()))
}

fn discard(call: &mut Call) -> Outcome {
    call.session.transaction.take().map(|_| Answer::OK).ok_or("ERR DISCARD without MULTI".into())
}
