//! The slow log. Commands take no time here, so it goes by what each would cost a real server.

use super::Effect::Reads;
use super::call::{Call, Outcome, integer};
use super::{Command, Session, command};
use crate::engine::Word;
use crate::engine::answer::Answer;
use crate::engine::node::Node;

pub(super) const COMMANDS: &[Command] = &[
    command("slowlog|get", -2, Reads, get),
    command("slowlog|len", 2, Reads, |call| Ok(Answer::count(call.node.process.slow_log.len()))),
    command("slowlog|reset", 2, Reads, |call| {
        call.node.process.slow_log.clear();
        Ok(Answer::OK)
    }),
];

const MOST_WORDS: usize = 32;
const MOST_WORD_BYTES: usize = 128;

pub fn note(node: &mut Node, session: &Session, name: &str, words: &[Word], cost_us: u64) {
    if !(0..=cost_us as i64).contains(&node.settings.slow_us) || matches!(name, "exec" | "auth") {
        return;
    }
    let kept = if words.len() > MOST_WORDS { MOST_WORDS - 1 } else { words.len() };
    let more = (kept < words.len()).then(|| format!("... ({} more arguments)", words.len() - kept).into());
    let entry = Answer::List(vec![
        Answer::Integer(node.process.slow_entries),
        Answer::Integer(node.now_ms() / 1000),
        Answer::Integer(cost_us as i64),
        Answer::words(words[..kept].iter().map(shortened).chain(more)),
        Answer::bulk(session.address()),
        Answer::Bulk(session.name.clone()),
    ]);
    node.process.slow_entries += 1;
    node.process.slow_log.push_front(entry);
    node.process.slow_log.truncate(node.settings.number("slowlog-max-len") as usize);
}

fn shortened(word: &Word) -> Word {
    match word.size().saturating_sub(MOST_WORD_BYTES) {
        0 => word.clone(),
        cut => [&word.to_vec()[..MOST_WORD_BYTES], format!("... ({cut} more bytes)").as_bytes()].concat().into(),
    }
}

fn get(call: &mut Call) -> Outcome {
    let count = call.words.get(2).map_or(Ok(10), integer)?;
    Ok(Answer::List(call.node.process.slow_log.iter().take(count.try_into().unwrap_or(usize::MAX)).cloned().collect()))
}
