//! Logs of servers, Sentinels and the kernel. A [`Log`] sorts one text's lines by process; [`traces`] joins the
//! processes of several texts into nodes and dates their events.

mod anchors;
mod kills;
mod line;
mod message;
mod nodes;
mod run;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
pub use line::unwrapped;
pub use nodes::traces;
use serde_json::{Map, Value};

use self::kills::{Kill, Kills};
use self::line::{Line, Writer};
use self::message::Message;
use self::run::{Draft, Run};
use super::clock::Anchor;
use super::kept::{Kept, MOST_RECORDS};
use super::stamp::{HOUR_MS, Stamp, shifted};
use crate::evidence::{Happening, Moment, Span};

/// How long after a line was written a collector may have stamped it.
const COLLECTOR_LAG_MS: i64 = 60_000;
/// Processes without events that are remembered, besides those with events.
const MOST_QUIET_RUNS: u64 = 1000;
/// The latest runs, whose lines a cut in the text may have taken.
const MOST_INTERLEAVED_RUNS: usize = 16;
/// Each kill that no log accounts for becomes a node of its own.
const MOST_KILLS: usize = 200;

pub struct Log {
    now: Moment,
    runs: BTreeMap<u64, Run>,
    next_run: u64,
    streams: HashMap<String, Stream>,
    drafts: Kept<(u64, Draft)>,
    kill_reader: Kills,
    kills: Kept<Kill>,
    recognised: bool,
    lacks_year: bool,
    /// Words that are no log line came since the last that was.
    interrupted: bool,
    last_number_before: Option<u32>,
    names_threads: bool,
}

#[derive(Default)]
struct Stream {
    /// The latest run of each process id.
    runs: HashMap<u32, u64>,
    latest: u64,
}

impl Log {
    pub fn new(window: Span, now: Moment) -> Self {
        Self {
            now,
            runs: BTreeMap::new(),
            next_run: 0,
            streams: HashMap::default(),
            drafts: Kept::new(window),
            kill_reader: Kills::default(),
            kills: Kept::at_most(MOST_KILLS, window),
            recognised: false,
            lacks_year: false,
            interrupted: false,
            last_number_before: None,
            names_threads: false,
        }
    }

    pub fn recognised(&self) -> bool {
        self.recognised || self.kill_reader.recognised
    }

    /// Whether it was a server's line.
    pub fn absorb(&mut self, text: &str, number: u64) -> bool {
        line::parse(text, self.now, |line| self.line(line, number))
    }

    pub fn absorb_json(&mut self, prefix: &str, record: &Map<String, Value>, number: u64) -> bool {
        line::from_json(prefix, record, self.now).map(|line| self.line(line, number)).is_some()
    }

    /// Takes a line that no server wrote.
    pub fn absorb_other(&mut self, text: &str, number: u64) {
        self.interrupted |= !text.is_empty();
        if super::lines::marks_a_cut(text) {
            self.runs.values_mut().rev().take(MOST_INTERLEAVED_RUNS).for_each(Run::lines_are_missing);
        }
        let kill = self.kill_reader.absorb(text, number, self.now);
        self.keep_kill(kill);
    }

    fn keep_kill(&mut self, kill: Option<Kill>) {
        if let Some(kill) = kill {
            let when = kill.stamp.rough();
            self.kills.push(kill, when, false);
        }
    }

    /// Line numbers never repeat, so a number that does is KeyDB's process id.
    fn settle_process_id(&mut self, line: &mut Line<'_>) {
        let Some(before) = line.number_before else { return };
        if !self.names_threads && self.last_number_before.replace(before) == Some(before) {
            self.names_threads = true;
            let first_line = self.runs.last_entry().map(|run| (*run.key(), run.into_mut()));
            if let Some((id, run)) = first_line {
                run.process_id = before;
                self.streams.entry(run.stream.clone()).or_default().runs.insert(before, id);
            }
        }
        if self.names_threads {
            line.process_id = before;
        }
    }

    fn line(&mut self, mut line: Line<'_>, number: u64) {
        self.settle_process_id(&mut line);
        let line = &line;
        self.recognised = true;
        self.lacks_year |= line.lacks_year;
        let text = line.message.trim_end_matches([' ', '"']);
        // Of a child's lines only the steps of a start-up count, which Redis writes under that letter.
        let message = if line.writer == Writer::Child {
            message::step(text).map(Message::StartUp)
        } else {
            message::classify(text)
        };
        let Some(id) = self.run_of(line, message.as_ref()) else { return };
        let Some(run) = self.runs.get_mut(&id) else { return };
        let mut stamp = line.stamp;
        if let (Some(_), Stamp::Shown(shown)) = (&message, stamp)
            && !line.prefix.is_empty()
            && let Some(Stamp::Exact(collected)) = Stamp::find(line.prefix, self.now)
            && let around = Span::new(collected.from.plus_ms(-COLLECTOR_LAG_MS), collected.to.plus_ms(1000))
            && let Some(anchor) = Anchor::matching(stamp, around)
        {
            stamp = Stamp::Exact(shifted(shown, -anchor.offset_ms));
            run.anchor(anchor);
        }
        run.absorb(line, stamp, message, number);
        self.collect(id);
    }

    /// The run that a line belongs to, which is begun if need be. A child's lines belong to none.
    fn run_of(&mut self, line: &Line<'_>, message: Option<&Message<'_>>) -> Option<u64> {
        let step = if let Some(Message::StartUp(step)) = message { Some(step) } else { None };
        if line.writer == Writer::Child && step.is_none() {
            return None;
        }
        let (name, interrupted) = (line::stream(line.prefix), std::mem::take(&mut self.interrupted));
        let stream = self.streams.get(name.as_ref());
        let own = stream.and_then(|stream| stream.runs.get(&line.process_id)).copied();
        let latest = stream.map(|stream| stream.latest).filter(|_| own.is_none());
        if let Some((id, run)) = own.and_then(|id| Some((id, self.runs.get_mut(&id)?))) {
            // Clocks go back by an hour at most. Further than that, or after a caption, another node's log has begun.
            let back_ms = run.last.ms_since(line.stamp).unwrap_or(0);
            let other_log = back_ms > HOUR_MS + 60_000 || (interrupted && back_ms > 1000);
            if !other_log && !run.is_past(step, line.stamp) {
                return Some(id);
            }
            run.close();
            self.collect(id);
        }
        let id = match latest.and_then(|id| Some((id, self.runs.get_mut(&id)?))) {
            Some((_, run)) if run.child == Some(line.process_id) => return None,
            Some((id, run)) if run.has_daemonised(line) && !run.is_past(step, line.stamp) => {
                run.process_id = line.process_id;
                id
            }
            _ => self.begin(Run::new(&name, line)),
        };
        let stream = self.streams.entry(name.into_owned()).or_default();
        stream.runs.insert(line.process_id, id);
        stream.latest = id;
        Some(id)
    }

    fn begin(&mut self, run: Run) -> u64 {
        if self.runs.len() >= MOST_RECORDS + 5 * MOST_QUIET_RUNS as usize {
            self.forget_old_runs();
        }
        self.next_run += 1;
        self.runs.insert(self.next_run, run);
        self.next_run
    }

    fn forget_old_runs(&mut self) {
        let recent = self.next_run - MOST_QUIET_RUNS;
        self.close_runs_before(recent);
        let eventful: HashSet<_> = self.drafts.iter().map(|(run, _)| *run).collect();
        self.runs.retain(|id, _| *id >= recent || eventful.contains(id));
        self.streams.retain(|_, stream| {
            stream.runs.retain(|_, id| *id >= recent);
            !stream.runs.is_empty()
        });
    }

    fn close_runs_before(&mut self, end: u64) {
        for id in self.runs.range(..end).map(|(id, _)| *id).collect::<Vec<_>>() {
            self.runs.entry(id).and_modify(Run::close);
            self.collect(id);
        }
    }

    fn collect(&mut self, id: u64) {
        for draft in self.runs.get_mut(&id).map(|run| std::mem::take(&mut run.finished)).unwrap_or_default() {
            let (when, routine) = (draft.to.rough(), matches!(draft.what, Happening::Saved | Happening::Remark { .. }));
            self.drafts.push((id, draft), when, routine);
        }
    }

    /// The text has ended.
    fn close(&mut self) {
        self.close_runs_before(u64::MAX);
        let kill = self.kill_reader.close();
        self.keep_kill(kill);
    }
}
