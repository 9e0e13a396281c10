//! Joins the files of one AOF into one trace, and says from when to when it would have recorded a change.

use super::journal::Slot;
use super::keyspace::State;
use super::members::Members;
use super::record;
use super::replay::Replay;
use crate::evidence::{
    Coverage, Event, Finding, Happening, Held, Look, Moment, OriginKind, Question, Sees, Source, Span, Trace,
};
use crate::files::input::{Input, Stop};
use crate::files::rdb::Dump;
use crate::files::wanted::Wanted;
use crate::phrase;

/// What the data was before the first record.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Beginning {
    Empty,
    /// As in a base, at this time.
    Base(Span),
    Unknown,
}

/// One file of the AOF.
#[derive(Clone, Copy)]
pub struct Part<'p> {
    pub name: &'p str,
    pub modified: Option<Span>,
}

pub struct History<'a> {
    question: &'a Question,
    wanted: &'a Wanted<'a>,
    replay: Replay<'a>,
    beginning: Beginning,
    trace: Trace,
    gaps: Vec<String>,
    /// The names of the files, if there are several.
    parts: Option<Vec<String>>,
    modified: Option<Span>,
    /// Records are missing, or may be, from the midst of it.
    broken: bool,
    /// The last file so far ends within a record, which is only to be expected of the very last.
    cut_short: bool,
}

impl<'a> History<'a> {
    /// Of all the files that a manifest lists.
    pub fn of_set(question: &'a Question, wanted: &'a Wanted<'a>) -> Self {
        Self { parts: Some(Vec::new()), ..Self::of_file(question, wanted, true) }
    }

    /// `from_empty` says that there was no data before the file's first record.
    pub fn of_file(question: &'a Question, wanted: &'a Wanted<'a>, from_empty: bool) -> Self {
        Self {
            question,
            wanted,
            replay: Replay::new(question, wanted, from_empty, Moment::EARLIEST),
            beginning: if from_empty { Beginning::Empty } else { Beginning::Unknown },
            trace: Trace::default(),
            gaps: Vec::new(),
            parts: None,
            modified: None,
            broken: false,
            cut_short: false,
        }
    }

    fn enter(&mut self, part: Part<'_>) {
        if let Some(parts) = &mut self.parts {
            self.replay.part = parts.len();
            parts.push(part.name.to_owned());
        }
        if std::mem::take(&mut self.cut_short) {
            self.lose_track();
        }
        self.modified = part.modified;
    }

    fn lose_track(&mut self) {
        self.broken = true;
        self.replay.keyspace.forget();
    }

    pub fn missing(&mut self, base: bool, error: &anyhow::Error) {
        self.gaps.push(format!("Part of the AOF is missing: {error:#}."));
        self.replay.keyspace.forget();
        self.broken |= !base;
        self.beginning = if base { Beginning::Unknown } else { self.beginning };
    }

    /// A base in RDB form, which is also how a single file's preamble is read.
    pub fn rdb_base(&mut self, dump: &Dump, part: Part<'_>) {
        self.enter(part);
        let when = written_by(dump.saved(), part.modified);
        let index = self.replay.part;
        self.trace = dump.trace(self.wanted, self.question, when, |byte| place(&self.parts, index, byte));
        self.gaps.extend(dump.gap(part.name));
        self.replay = Replay::new(self.question, self.wanted, dump.fault.is_none(), when.from);
        self.beginning = Beginning::Base(when);
        for (&(db, key), found) in &dump.found {
            let mut state = State::holding(found.held.type_name.clone().map(Into::into), found.held.ttl);
            state.members = found.shape.members.map_or(Members::UNKNOWN, Members::counted);
            state.fields_expire_from = found.shape.first_field_deadline.unwrap_or(Moment::LATEST);
            *self.replay.keyspace.state(Slot { db, key }) = state;
        }
        // A single file cannot be followed past a fault in its preamble.
        self.broken |= dump.fault.is_some() && self.parts.is_none();
    }

    /// A base written as commands, which are the data at one moment and not its history.
    pub fn command_base(&mut self, input: &mut Input<'_>, part: Part<'_>, first_ever: bool) {
        self.enter(part);
        let fault = record::read(input, self.wanted, &mut self.replay);
        if first_ever && input.position() == 0 {
            return;
        }
        let when = written_by(self.replay.clock.first_mark.unwrap_or(Span::UNBOUNDED), part.modified);
        let look = |Slot { db, key }, finding| Look {
            key: self.wanted.key(key),
            db,
            when,
            finding,
            place: Some(part.name.to_owned()),
        };
        for (slot, state) in self.replay.keyspace.existing() {
            let held =
                Held { type_name: state.type_name.as_deref().map(Into::into), ttl: state.ttl, ..Held::default() };
            self.trace.looks.push(look(slot, Finding::Present(held)));
        }
        for slot in (0..self.wanted.count()).map(|key| Slot { db: self.question.db, key }) {
            self.trace.looks.extend(match (self.replay.keyspace.state(slot).exists, &fault) {
                (Some(true), _) | (None, None) => None,
                (_, Some(fault)) => Some(look(slot, Finding::Unknown(fault.to_string()))),
                (Some(false), None) => Some(look(slot, Finding::Absent)),
            });
        }
        if let Some(fault) = fault {
            self.gaps.push(format!("{}: {fault}.", part.name));
            self.replay.keyspace.forget();
        }
        self.replay.begin_history(when.from);
        self.beginning = Beginning::Base(when);
    }

    pub fn records(&mut self, input: &mut Input<'_>, part: Part<'_>) {
        self.enter(part);
        self.replay.clock.unmarked(part.modified.map(|modified| modified.to));
        self.replay.in_transaction = false;
        match record::read(input, self.wanted, &mut self.replay) {
            Some(fault) => {
                self.gaps.push(format!("{}: {fault}.", part.name));
                self.cut_short = fault.stop == Stop::Ended;
                if !self.cut_short {
                    self.lose_track();
                }
            }
            None if self.replay.in_transaction => {
                self.gaps.push(format!("{} ends within a transaction, which a server that loads it drops.", part.name));
            }
            None => {}
        }
    }

    /// `marks_off` says that the server no longer writes time marks.
    pub fn finish(mut self, name: &str, marks_off: bool) -> Source {
        if marks_off {
            self.replay.clock.stretch_last_mark(self.modified.map(|modified| modified.to));
        }
        self.trace.coverage.extend(self.coverage());
        self.note_limits(name);
        let remark = self.remark();
        let Self { question, wanted, replay, mut trace, mut gaps, parts, .. } = self;
        let (mut events, left_out) =
            replay.keyspace.journal.finish(|key| wanted.key(key), |part, byte| place(&parts, part, byte));
        if left_out > 0 {
            let records = phrase::counted(left_out, "repetitive record");
            gaps.push(format!("Of {name}, {records} are left out; --since and --until choose which are kept."));
        }
        if question.keys.is_empty() {
            events.extend(replay.tally.events(question.window));
            events.sort_by_key(|event| event.when.from);
        }
        trace.events = [remark].into_iter().chain(events).collect();
        Source { traces: vec![trace], gaps, ..Source::new(OriginKind::Aof, name, &question.keys) }
    }

    /// A copied or abandoned file says nothing past its last record.
    fn coverage(&self) -> Option<Coverage> {
        let Replay { clock, scripts, renamed_wipes, blind_to, .. } = &self.replay;
        let from = match self.beginning {
            Beginning::Empty => Moment::EARLIEST,
            Beginning::Base(when) => when.to.bounded()?,
            Beginning::Unknown => clock.first_mark?.to,
        };
        let modified = self.modified.map(|modified| modified.from);
        let to = match clock.last_mark {
            Some(mark) => modified.unwrap_or(mark.from).clamp(mark.from, mark.to),
            None => modified?,
        };
        let unscripted = *scripts == 0;
        (!self.broken).then(|| Coverage {
            span: Span::new(from, to.max(from)),
            sees: Sees {
                writes: unscripted,
                commands: unscripted,
                flushes: unscripted && *renamed_wipes == 0,
                ..Sees::ALL
            },
            blind_to: blind_to.iter().map(|&key| self.wanted.key(key)).collect(),
        })
    }

    fn note_limits(&mut self, name: &str) {
        let Replay { scripts, unknown_command, renamed_wipes, tally, .. } = &self.replay;
        if *renamed_wipes > 0 {
            let calls = phrase::counted(*renamed_wipes, "call");
            self.gaps.push(format!("{name} holds {calls} of what looks like a renamed FLUSHALL or FLUSHDB."));
        }
        if *scripts > 0 {
            let scripts = phrase::counted(*scripts, "script");
            self.gaps.push(format!("{name} holds {scripts} as sent, so it does not show what they changed."));
        }
        if let Some(command) = unknown_command {
            let command = phrase::printable(command);
            self.gaps.push(format!("In {name}, {command} names an asked key, and keycase does not know what it does."));
        }
        if tally.generous {
            self.gaps.push(format!("In {name}, a delete of several keys counts them all; some may not have existed."));
        }
    }

    fn remark(&self) -> Event {
        let clock = &self.replay.clock;
        let first = clock.first_mark.map(|mark| mark.to).or(self.modified.map(|modified| modified.to));
        let before_records = Span::new(Moment::EARLIEST, first.unwrap_or(Moment::LATEST));
        let (when, text) = match self.beginning {
            Beginning::Base(when) => (when, "the AOF's history begins here; nothing older is in it"),
            Beginning::Empty => (before_records, "the AOF's history begins, with no data"),
            Beginning::Unknown => (before_records, "the AOF's history begins, without the data before it"),
        };
        Event::new(when, Happening::Remark { text: text.into() })
    }
}

/// Narrows a base's date by its file's, unless the two are from clocks that disagree.
fn written_by(when: Span, modified: Option<Span>) -> Span {
    modified.and_then(|modified| when.intersection(Span::new(Moment::EARLIEST, modified.to))).unwrap_or(when)
}

fn place(parts: &Option<Vec<String>>, part: usize, byte: u64) -> String {
    match parts.as_ref().and_then(|parts| parts.get(part)) {
        Some(name) => format!("{name} byte {byte}"),
        None => format!("byte {byte}"),
    }
}
