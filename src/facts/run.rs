//! The runs of one server, each dated as closely as its readings and logs allow together.

use super::series::{Break, break_between};
use crate::evidence::{Event, Happening, Loaded, Moment, Reading, Span};

/// A log's start-up lines follow the process's own start by up to this.
const LOG_DELAY_MS: i64 = 1000;

#[derive(Clone)]
pub struct Run<'e> {
    pub start: Span,
    /// Its first and last readings.
    pub readings: Option<(&'e Reading, &'e Reading)>,
    /// What a log says that it began with.
    pub loaded: Option<&'e Loaded>,
}

impl<'e> Run<'e> {
    /// Oldest first. Each of `lines` is a list of readings that one clock stamped.
    pub(super) fn all(lines: &[Vec<&'e Reading>], events: impl DoubleEndedIterator<Item = &'e Event>) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for run in lines.iter().flat_map(|line| Self::in_line(line)) {
            if !runs.iter().any(|known| known.is_same(&run)) {
                runs.push(run);
            }
        }
        for event in events.rev() {
            let Happening::Started { loaded } = &event.what else { continue };
            let wrote_it = |run: &&mut Self| {
                run.loaded.is_none()
                    && Span::new(run.start.from, run.start.to.plus_ms(LOG_DELAY_MS)).overlaps(event.when)
            };
            match runs.iter_mut().rfind(wrote_it) {
                Some(run) => {
                    run.start = run.start.intersection(event.when).unwrap_or(run.start);
                    run.loaded = Some(loaded);
                }
                None => runs.push(Self { start: event.when, readings: None, loaded: Some(loaded) }),
            }
        }
        runs.sort_by_key(|run| run.start.from);
        runs
    }

    fn in_line(line: &[&'e Reading]) -> Vec<Self> {
        let (mut runs, mut previous_end) = (Vec::new(), Moment::EARLIEST);
        for readings in line.chunk_by(|before, after| break_between(before, after) != Some(Break::Restart)) {
            let (first, last) = (readings[0], readings[readings.len() - 1]);
            let unread = Span::new(previous_end, first.at);
            let start = match readings.iter().find_map(|reading| reading.started()) {
                Some(by_uptime) => Some(by_uptime.intersection(unread).unwrap_or(by_uptime)),
                None => previous_end.bounded().map(|_| unread),
            };
            runs.extend(start.map(|start| Self { start, readings: Some((first, last)), loaded: None }));
            previous_end = last.at;
        }
        runs
    }

    pub fn first_reading(&self) -> Option<&'e Reading> {
        self.readings.map(|(first, _)| first)
    }

    pub fn id(&self) -> Option<&'e str> {
        self.first_reading()?.run_id()
    }

    fn is_same(&self, other: &Self) -> bool {
        self.id().zip(other.id()).map_or(self.start.overlaps(other.start), |(own, other)| own == other)
    }
}
