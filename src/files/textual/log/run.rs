//! Follows one process through its log lines, and gathers the lines of each event into one.

use std::mem::discriminant;

use super::line::{Line, Writer};
use super::message::{self, Message, Step};
use crate::evidence::{Actor, Event, Happening, Loaded, Role, Span, Version};
use crate::files::textual::clock::{Anchor, Clock};
use crate::files::textual::stamp::{HOUR_MS, Stamp};

/// Of anchors and of replication ids; the latest are kept.
const MOST_MARKS: usize = 32;
/// The lines of one promotion or demotion are written within this time.
const ONE_EVENT_MS: i64 = 2000;
/// A signal is acted on at the next tick of the server's timer, which a slow command delays.
const SIGNAL_LAG_MS: i64 = 5000;
/// How long before its line an RDB's age may have been worked out.
const AGE_LAG_MS: i64 = 250;

/// An event whose zone is not known yet.
pub struct Draft {
    pub from: Stamp,
    pub to: Stamp,
    pub what: Happening,
    pub line: u64,
    pub by: Option<Actor>,
    /// For a start from an RDB: when its age was logged, and that age in seconds.
    pub rdb_age: Option<(Stamp, i64)>,
}

impl Draft {
    pub fn new(stamp: Stamp, what: Happening, line: u64) -> Self {
        Self { from: stamp, to: stamp, what, line, by: None, rdb_age: None }
    }

    pub fn dated(self, clock: &mut Clock) -> Event {
        let mut what = self.what;
        if let (Happening::Started { loaded: Loaded::Rdb { saved, .. } }, Some((logged, age))) =
            (&mut what, self.rdb_age)
        {
            // The age is a difference of whole seconds.
            let logged = clock.span(logged);
            let second = |ms: i64| Span::second(ms.div_euclid(1000) - age);
            *saved = Some(second(logged.from.0 - AGE_LAG_MS).hull(second(logged.to.0)));
        }
        let when = clock.span(self.from).hull(clock.span(self.to));
        Event { when, what, place: Some(format!("line {}", self.line)), by: self.by.map(Box::new) }
    }
}

struct StartUp {
    draft: Draft,
    /// No line can be missing since the server said that it was initialised, which it says before it loads.
    whole: bool,
    initialised: bool,
    cannot_listen: bool,
    loaded: Option<Loaded>,
    keys: Option<u64>,
}

#[derive(Default)]
struct Stopping {
    saved: bool,
    by: Option<Actor>,
}

/// What one text says of one process.
#[derive(Default)]
pub struct Run {
    pub stream: String,
    pub process_id: u32,
    pub first: Stamp,
    pub last: Stamp,
    /// The time of its banner.
    pub began: Option<Stamp>,
    /// It said goodbye or crashed.
    pub ended: bool,
    /// It could not listen, so another process may have been serving all along.
    pub stillborn: bool,
    pub port: Option<u16>,
    pub role: Option<Role>,
    pub version: Option<Version>,
    pub cluster_id: Option<String>,
    pub replication_ids: Vec<String>,
    pub anchors: Vec<Anchor>,
    pub child: Option<u32>,
    /// From the start of its latest save to the end.
    pub last_save: Option<(Stamp, Stamp)>,
    pub finished: Vec<Draft>,
    start_up: Option<StartUp>,
    /// When it said that it was ready.
    ready: Option<Stamp>,
    logs_notices: bool,
    pending: Option<Draft>,
    saving_since: Option<Stamp>,
    signalled: Option<Span>,
    stopping: Option<Stopping>,
    out_of_memory: bool,
}

impl Run {
    pub fn new(stream: &str, line: &Line<'_>) -> Self {
        Self {
            stream: stream.into(),
            process_id: line.process_id,
            first: line.stamp,
            last: line.stamp,
            ..Self::default()
        }
    }

    /// Whether this step belongs to a later run, which in a container has the same process id.
    pub fn is_past(&self, step: Option<&Step>, logged: Stamp) -> bool {
        let Some(step) = step else { return false };
        let initialised = self.start_up.as_ref().is_some_and(|start_up| start_up.initialised);
        match step {
            Step::Banner => true,
            Step::Version(_) | Step::Port(_) | Step::Initialised(_) => {
                self.ready.is_some() || self.ended || initialised
            }
            Step::LoadedRdb => self.ready.is_some() || self.ended,
            // It says so once for each kind of socket.
            Step::Ready(_) if let Some(ms) = self.ready.and_then(|ready| logged.ms_since(ready)) => {
                ms.abs() > ONE_EVENT_MS
            }
            _ => self.ended,
        }
    }

    /// Whether the line is this run's under a new process id: after the banner, old versions fork into the background.
    pub fn has_daemonised(&self, line: &Line<'_>) -> bool {
        let only_banner = self.start_up.is_some() && self.role.is_none();
        only_banner && line.writer != Writer::Child && self.process_id.abs_diff(line.process_id) < 10
    }

    pub fn lines_are_missing(&mut self) {
        self.start_up.iter_mut().for_each(|start_up| start_up.whole = false);
        self.stopping = None;
    }

    pub fn anchor(&mut self, anchor: Anchor) {
        let repeats = |last: &Anchor| last.offset_ms == anchor.offset_ms && anchor.at.ms_since(last.at) < 24 * HOUR_MS;
        if !self.anchors.last().is_some_and(repeats) {
            remember(&mut self.anchors, anchor);
        }
    }

    pub fn absorb(&mut self, line: &Line<'_>, stamp: Stamp, message: Option<Message<'_>>, number: u64) {
        if line.stamp.ms_since(self.last).is_some_and(|ms| ms < 0) {
            self.lines_are_missing();
        }
        match (line.writer, line.stamp) {
            (Writer::SignalHandler, Stamp::Exact(second)) => self.signalled = Some(second),
            _ => self.last = line.stamp,
        }
        if let Writer::Server(role) = line.writer {
            self.role = Some(role);
        }
        self.logs_notices |= line.is_notice;
        for id in message::replication_ids(&line.message) {
            remember(&mut self.replication_ids, id.to_owned());
        }
        let draft = |what| Draft { by: message::requester(&line.message), ..Draft::new(stamp, what, number) };
        match message {
            None => {}
            Some(Message::StartUp(step)) => {
                self.step(step, line.stamp, draft(Happening::Started { loaded: Loaded::Unknown }));
            }
            Some(Message::CannotListen) => self.start_up.iter_mut().for_each(|start_up| start_up.cannot_listen = true),
            Some(Message::ClusterId(id)) => self.cluster_id = Some(id.into()),
            Some(Message::Forked { child, to_save }) => {
                (self.child, self.saving_since) = (Some(child), to_save.then_some(stamp));
            }
            Some(Message::Saved | Message::SavedInBackground) => {
                let from = self.saving_since.take().unwrap_or(stamp);
                self.last_save = Some((from, stamp));
                self.finished.push(Draft { from, ..draft(Happening::Saved) });
            }
            Some(Message::ShuttingDown) => {
                let soon_after =
                    self.signalled.take().map(|second| Span::new(second.from, second.to.plus_ms(SIGNAL_LAG_MS)));
                if let Some(anchor) = soon_after.and_then(|span| Anchor::matching(line.stamp, span)) {
                    self.anchor(anchor);
                }
                self.stopping = Some(Stopping { saved: false, by: message::requester(&line.message) });
            }
            Some(Message::SavingToStop) => {
                self.saving_since = Some(stamp);
                self.stopping.get_or_insert_default().saved = true;
            }
            Some(Message::Goodbye) => {
                let (what, by) = match self.stopping.take().filter(|_| self.logs_notices) {
                    Some(Stopping { saved, by }) => (Happening::Stopped { saved }, by),
                    None => (Happening::Remark { text: "It stopped; the log does not show if it saved".into() }, None),
                };
                self.end(Draft { by, ..draft(what) });
            }
            Some(Message::AllocationFailed) => self.out_of_memory = true,
            Some(Message::Crashed) if self.ended => {}
            Some(Message::Crashed) => self.end(draft(Happening::Crashed { out_of_memory: self.out_of_memory })),
            Some(Message::Following(address)) => {
                if let Some(Draft { what: Happening::Demoted { primary }, .. }) = &mut self.pending {
                    primary.get_or_insert_with(|| address.into());
                }
            }
            // A start-up loads its configured modules, and a replica's speaks of turning into one.
            Some(Message::Part(what)) if self.is_starting() && what != Happening::AofTruncated => {}
            Some(Message::Part(what)) => self.part(draft(what)),
            Some(Message::LastPart(what)) => {
                self.part(draft(what));
                self.finished.extend(self.pending.take());
            }
            Some(Message::Whole(what)) => self.finished.push(draft(what)),
        }
    }

    /// A log of warnings alone never says that the server is ready.
    fn is_starting(&self) -> bool {
        self.start_up.as_ref().is_some_and(|start_up| self.logs_notices || !start_up.initialised)
    }

    fn step(&mut self, step: Step, logged: Stamp, here: Draft) {
        // A resync and a reload log the reading of an RDB too.
        let in_any_load = matches!(step, Step::ReadingRdb | Step::RdbAge { .. } | Step::RdbKeys(_));
        if self.ready.is_some() || (in_any_load && self.start_up.is_none()) {
            return;
        }
        let stamp = here.to;
        let start_up = self.start_up.get_or_insert_with(|| {
            self.pending.take_if(|pending| matches!(pending.what, Happening::Command { .. }));
            StartUp { draft: here, whole: false, initialised: false, cannot_listen: false, loaded: None, keys: None }
        });
        match step {
            Step::Banner => self.began = Some(logged),
            Step::Version(version) => self.version = Some(version),
            Step::Port(port) => self.port = Some(port).filter(|&port| port > 0),
            Step::Initialised(version) => {
                self.version = version.or(self.version);
                self.began.get_or_insert(logged);
                (start_up.draft.to, start_up.initialised, start_up.whole) = (stamp, true, true);
            }
            Step::ReadingRdb => _ = start_up.loaded.get_or_insert(Loaded::Unknown),
            Step::RdbAge { seconds } => {
                start_up.draft.rdb_age = Some((stamp, seconds));
                start_up.loaded.get_or_insert(Loaded::Unknown);
            }
            Step::RdbKeys(keys) => {
                start_up.keys = Some(keys);
                start_up.loaded.get_or_insert(Loaded::Unknown);
            }
            Step::LoadedRdb => start_up.loaded = Some(Loaded::Rdb { saved: None, keys: start_up.keys }),
            Step::LoadedAof => start_up.loaded = Some(Loaded::Aof),
            Step::Ready(port) => {
                self.port = port.or(self.port);
                start_up.loaded.get_or_insert(if start_up.whole { Loaded::Nothing } else { Loaded::Unknown });
                self.ready = Some(logged);
                self.close_start_up();
            }
        }
    }

    fn close_start_up(&mut self) {
        let Some(start_up) = self.start_up.take() else { return };
        self.stillborn = start_up.cannot_listen && !start_up.initialised && self.ready.is_none();
        let what = Happening::Started { loaded: start_up.loaded.unwrap_or(Loaded::Unknown) };
        self.finished.extend((!self.stillborn).then_some(Draft { what, ..start_up.draft }));
    }

    fn part(&mut self, draft: Draft) {
        let continues = |pending: &mut Draft| {
            let soon = draft.to.ms_since(pending.to).is_some_and(|ms| (0..ONE_EVENT_MS).contains(&ms));
            discriminant(&pending.what) == discriminant(&draft.what) && (soon || draft.what == Happening::FullResync)
        };
        let merged = match self.pending.take_if(continues) {
            Some(first) => {
                let says_more = matches!(
                    draft.what,
                    Happening::Promoted { offset: Some(_) } | Happening::Demoted { primary: Some(_) }
                );
                let what = if says_more { draft.what } else { first.what };
                Draft { to: draft.to, what, by: draft.by.or(first.by), ..first }
            }
            None => draft,
        };
        self.finished.extend(self.pending.replace(merged));
    }

    fn end(&mut self, draft: Draft) {
        self.close();
        self.ended = true;
        self.finished.push(draft);
    }

    /// No more lines will come.
    pub fn close(&mut self) {
        self.close_start_up();
        self.finished.extend(self.pending.take());
    }
}

fn remember<T: PartialEq>(marks: &mut Vec<T>, mark: T) {
    marks.retain(|other| *other != mark);
    marks.push(mark);
    if marks.len() > MOST_MARKS {
        marks.remove(0);
    }
}
