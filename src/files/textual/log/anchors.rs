//! Finds moments that a log shows on its own clock and that other evidence gives exactly.

use std::collections::BTreeSet;
use std::path::Path;

use super::run::Run;
use crate::evidence::{Happening, Moment, OriginKind, Reading, Source, Span};
use crate::files::textual::clock::Anchor;
use crate::files::textual::stamp::{Stamp, shifted};

/// How long a server may take from its banner to the moment from which it counts its uptime.
const START_UP_MS: i64 = 5000;
/// How long the server may have gone on writing while its files were being read.
const READING_MS: i64 = 600_000;

/// A node's runs, oldest first, with the times at which its saves began and ended.
pub struct History<'a> {
    pub runs: Vec<&'a Run>,
    pub saves: Vec<(Stamp, Stamp)>,
    pub now: Moment,
}

impl History<'_> {
    /// Anchors from a reading of one of these processes, each with the index of its run.
    pub fn anchors_from(&self, reading: &Reading) -> Vec<(usize, Anchor)> {
        let is_it = |run: &Run| {
            let port = reading.number("tcp_port").zip(run.port);
            reading.number("process_id") == Some(run.process_id.into())
                && port.is_none_or(|(read, logged)| read == u64::from(logged))
        };
        let mut found: Vec<_> = (0..self.runs.len())
            .filter(|&index| is_it(self.runs[index]))
            .filter_map(|index| Some((index, self.by_start(index, reading)?)))
            .collect();
        if found.iter().any(|(_, anchor)| anchor.offset_ms != found[0].1.offset_ms) {
            found.clear();
        }
        if found.is_empty()
            && let Some(run) = self.runs.last().filter(|run| is_it(run))
        {
            // Until the first save, the field holds the time of the start.
            let saved = reading.number("rdb_last_save_time").and_then(|seconds| i64::try_from(seconds).ok());
            let saved = saved.map(Span::second).filter(|saved| reading.started().is_some_and(|it| it.to < saved.from));
            let anchor = saved.filter(|_| !run.ended).and_then(|saved| self.by_save(run, saved, |save| save.1));
            found.extend(anchor.map(|anchor| (self.runs.len() - 1, anchor)));
        }
        found
    }

    fn by_start(&self, index: usize, reading: &Reading) -> Option<Anchor> {
        let (started, run) = (reading.at.bounded().and(reading.started())?, self.runs[index]);
        let anchor =
            Anchor::matching(run.began?, Span::new(started.from.plus_ms(-START_UP_MS), started.to.plus_ms(1000)))?;
        // In a container every run has one process id, so the run must also have lasted until the reading.
        let next = self.runs[index + 1..].iter().find_map(|later| later.began);
        let over = next.or(run.ended.then_some(run.last));
        let meant =
            |stamp| if let Stamp::Shown(shown) = stamp { Some(shifted(shown, -anchor.offset_ms)) } else { None };
        let ended_earlier = over.and_then(meant).is_some_and(|over| over.to.plus_ms(1000) < reading.at);
        let latest = self.now.max(reading.at).plus_ms(READING_MS);
        let in_the_future = meant(self.runs.last()?.last).is_some_and(|last| last.from > latest);
        (!ended_earlier && !in_the_future).then_some(anchor)
    }

    /// An anchor from the RDB file that lies beside the log.
    pub fn anchor_from(&self, source: &Source, log_name: &str) -> Option<(usize, Anchor)> {
        let beside = Path::new(&source.origin.name).parent() == Path::new(log_name).parent();
        if source.origin.kind != OriginKind::Rdb || !beside {
            return None;
        }
        let mut events = source.traces.iter().flat_map(|trace| &trace.events);
        let saved = events.find(|event| event.what == Happening::Saved && event.when.ms() < 2000)?.when;
        let index = self.runs.iter().rposition(|run| run.last_save.is_some())?;
        Some((index, self.by_save(self.runs[index], saved, |save| save.0)?))
    }

    /// The last save must fit, and no other: saves on a schedule fit many zones.
    fn by_save(&self, run: &Run, saved: Span, end: fn((Stamp, Stamp)) -> Stamp) -> Option<Anchor> {
        let around = Span::new(saved.from.plus_ms(-500), saved.to.plus_ms(500));
        let anchor = Anchor::matching(end(run.last_save?), around)?;
        let others = self.saves.iter().filter_map(|&save| Anchor::matching(end(save), around));
        let offsets: BTreeSet<_> = others.chain([anchor]).map(|anchor| anchor.offset_ms).collect();
        (offsets.len() == 1).then_some(anchor)
    }
}
