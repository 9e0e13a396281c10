//! Pairs the commands of a redis-cli session with their replies.

use std::collections::VecDeque;

use super::commands::{Command, Reply};
use super::items::{Item, Items, numbered};
use super::story::{Record, Scene, Story};
use crate::evidence::{Change, Event, Happening, Look, Span};
use crate::files::textual::words::lower;
use crate::files::wanted::Wanted;

/// The longest transaction that is followed.
const MOST_QUEUED: usize = 1000;

struct Typed {
    words: Vec<Vec<u8>>,
    db: u32,
    line: u64,
}

#[derive(Default)]
enum Awaiting {
    #[default]
    Nothing,
    Reply(Typed),
    /// The replies to a transaction's commands.
    Results,
    /// The rest of a list, which holds values.
    RestOfList,
}

#[derive(Default)]
pub struct Transcript {
    awaiting: Awaiting,
    queued: VecDeque<Typed>,
    /// The database that a SELECT chose, for prompts that do not show one.
    pub selected: Option<u32>,
    pub recognised: bool,
}

impl Transcript {
    /// `None` for a command whose reply is known by its own shape, or is of no use.
    pub fn expect(&mut self, words: Option<Vec<Vec<u8>>>, db: u32, line: u64) {
        let verb = words.iter().flatten().next().map(|verb| lower(verb));
        if matches!(verb.as_deref(), Some("multi" | "discard")) {
            self.queued.clear();
        }
        self.awaiting = match (verb.as_deref(), words) {
            (Some("exec"), _) => Awaiting::Results,
            (Some(_), Some(words)) => Awaiting::Reply(Typed { words, db, line }),
            _ => Awaiting::Nothing,
        };
    }

    /// Whether the bare line was part of an awaited reply.
    pub fn absorb(&mut self, text: &str, wanted: &Wanted<'_>, scene: &mut Scene, story: &mut Story) -> bool {
        if matches!(self.awaiting, Awaiting::Nothing) {
            return false;
        }
        if let Some((_, address)) = text.strip_prefix("-> Redirected to slot").and_then(|it| it.split_once(" at ")) {
            scene.address = Some(address.into());
            return true;
        }
        let Some(item) = Items::of(text, 0).next().filter(|_| !text.is_empty()) else { return true };
        let in_list = numbered(text).is_some();
        let (typed, reply) = match std::mem::take(&mut self.awaiting) {
            Awaiting::Reply(typed) => (Some(typed), Reply::of(&item, 0)),
            Awaiting::Results if in_list => {
                // Without indentation, nothing tells the items of an inner list from the results after it.
                self.awaiting = if item.depth > 1 { Awaiting::RestOfList } else { Awaiting::Results };
                (self.queued.pop_front(), Reply::of(&item, 1))
            }
            _ => (None, None),
        };
        if in_list && matches!(self.awaiting, Awaiting::Nothing) {
            self.awaiting = Awaiting::RestOfList;
        }
        let Some((typed, reply)) = typed.zip(reply) else { return in_list };
        self.recognised = true;
        if reply != Reply::Queued {
            self.record(&typed, &reply, &item, wanted).into_iter().for_each(|record| story.add(scene, record, true));
        } else if self.queued.len() < MOST_QUEUED {
            self.queued.push_back(typed);
        }
        true
    }

    fn record(&mut self, typed: &Typed, reply: &Reply, item: &Item, wanted: &Wanted<'_>) -> Vec<Record> {
        let command = Command { words: &typed.words, db: Some(typed.db), when: Span::UNBOUNDED, wanted };
        let (verb, place) = (command.verb(), Some(format!("line {}", typed.line)));
        let event = |what| Record::Event(Event { place: place.clone(), ..Event::new(Span::UNBOUNDED, what) });
        let mut records: Vec<_> = command.answered(reply).into_iter().map(event).collect();
        let named = if matches!(verb.as_str(), "exists" | "del" | "unlink") { typed.words.len() } else { 2 };
        for (key, finding) in (1..named).filter_map(|index| command.key(index).zip(command.finding(reply))) {
            if let ("ttl" | "pttl", &Reply::Integer(left @ 0..)) = (verb.as_str(), reply) {
                let change = Change::TtlLeft { ms: left.saturating_mul(if verb == "ttl" { 1000 } else { 1 }) };
                records.push(event(Happening::Key { key: key.clone(), db: command.db, change }));
            }
            records.push(Record::Look(Look {
                key,
                db: typed.db,
                when: Span::UNBOUNDED,
                finding,
                place: place.clone(),
            }));
        }
        match (verb.as_str(), reply) {
            ("select", Reply::Ok) => self.selected = typed.words.get(1).and_then(|db| lower(db).parse().ok()),
            ("time", _) => {
                let seconds = item.as_str().filter(|text| text.len() == 10).and_then(|text| text.parse().ok());
                records.extend(seconds.map(|seconds| Record::Time(Span::second(seconds))));
            }
            _ => {}
        }
        records
    }
}
