//! One server, as all the sources together show it.

use super::counter::{Counter, Interval, Rise};
use super::series::{Break, Series, break_between};
use crate::evidence::{
    Event, Happening, Key, Loaded, Moment, OriginKind, Reading, Role, Sees, Source, Span, Trace, Version,
};

/// A trace, with the source that it is part of.
#[derive(Clone, Copy)]
pub struct Piece<'e> {
    pub source: &'e Source,
    pub trace: &'e Trace,
    /// Nothing ties it to this node but that the user named it.
    pub assumed: bool,
    /// It is the AOF that the live server is writing, so its silence reaches up to now.
    pub current: bool,
}

impl<'e> Piece<'e> {
    pub fn kind(&self) -> OriginKind {
        self.source.origin.kind
    }

    /// A copy of the data, whose readings hold key counts and no counters.
    pub fn is_dataset(&self) -> bool {
        matches!(self.kind(), OriginKind::Aof | OriginKind::Rdb)
    }

    /// Its readings that nothing dates, as in a paste without the Server section.
    pub fn undated(&self) -> impl DoubleEndedIterator<Item = &'e Reading> + use<'e> {
        let readings = if self.trace.readings.first().is_some_and(|first| first.at.bounded().is_none()) {
            &self.trace.readings[..]
        } else {
            &[]
        };
        readings.iter().filter(|reading| reading.at.bounded().is_none())
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.trace, other.trace)
    }

    /// Where a claim comes from, in words.
    pub fn cite(&self, place: Option<&str>) -> String {
        let name = &self.source.origin.name;
        match (self.kind(), place) {
            (OriginKind::Live | OriginKind::State, Some(place)) => place.to_owned(),
            (OriginKind::Live, None) => "this run's look".into(),
            (OriginKind::State, None) => "an earlier run's look".into(),
            (_, Some(place)) => format!("{name}, {place}"),
            (_, None) => name.clone(),
        }
    }
}

/// One run of a server.
#[derive(Clone)]
pub struct Run<'e> {
    pub start: Span,
    /// Its first and last readings.
    pub readings: Option<(&'e Reading, &'e Reading)>,
    /// What a log says that it began with.
    pub loaded: Option<&'e Loaded>,
}

pub struct Node<'e> {
    pub pieces: Vec<Piece<'e>>,
    /// Nodes with the same number replicate one another.
    pub shard: usize,
    /// The dated readings from all sources, oldest first.
    pub readings: Vec<&'e Reading>,
    /// What happened to the server, as opposed to a key.
    pub events: Vec<(Piece<'e>, &'e Event)>,
    pub runs: Vec<Run<'e>>,
    pub series: Vec<Series<'e>>,
}

impl<'e> Node<'e> {
    pub(super) fn new(pieces: Vec<Piece<'e>>, shard: usize) -> Self {
        let readings_of = |wanted: &dyn Fn(&Piece<'e>) -> bool| {
            let all = pieces.iter().filter(|piece| !piece.is_dataset() && wanted(piece));
            let all = all.flat_map(|piece| {
                piece.trace.readings.iter().map(|reading| (piece.kind() == OriginKind::Live, reading))
            });
            let mut dated: Vec<_> = all.filter(|(_, reading)| reading.at.bounded().is_some()).collect();
            // The live look is the latest even if the server's clock has since gone back.
            dated.sort_by_key(|(live, reading)| (*live, reading.at));
            dated.into_iter().map(|(_, reading)| reading).collect::<Vec<_>>()
        };
        let events = pieces.iter().flat_map(|piece| piece.trace.events.iter().map(|event| (*piece, event)));
        let mut events: Vec<_> = events.filter(|(_, event)| !matches!(event.what, Happening::Key { .. })).collect();
        events.sort_by_key(|(_, event)| event.when.from);

        // Prometheus stamps by its own clock and exported metrics count from an arbitrary zero, so neither can be
        // interleaved with readings that the server stamped.
        let stamped = readings_of(&|piece| !matches!(piece.kind(), OriginKind::Prometheus | OriginKind::Metrics));
        let mut lines = vec![stamped.clone()];
        for piece in pieces.iter().filter(|piece| matches!(piece.kind(), OriginKind::Prometheus | OriginKind::Metrics))
        {
            let mut line = readings_of(&|other| other.is(piece));
            if piece.kind() == OriginKind::Prometheus && !piece.assumed {
                let live = readings_of(&|other| other.kind() == OriginKind::Live);
                line.retain(|reading| live.first().is_none_or(|live| reading.at.plus_ms(2000) < live.at));
                line.extend(live);
            }
            lines.push(line);
        }
        let runs = runs(&lines, &events);
        let start_of = |reading: &Reading| {
            let own = reading.started()?;
            let is_its_run = |run: &&Run<'_>| run.readings.is_some_and(|(first, _)| first.run_id() == reading.run_id());
            Some(runs.iter().filter(is_its_run).find_map(|run| run.start.intersection(own)).unwrap_or(own))
        };
        let series = lines.into_iter().map(|line| Series::new(line, start_of)).collect();
        Self { readings: readings_of(&|_| true), pieces, shard, events, runs, series }
    }

    pub fn live(&self) -> Option<&'e Trace> {
        self.pieces.iter().find(|piece| piece.kind() == OriginKind::Live).map(|piece| piece.trace)
    }

    pub fn address(&self) -> Option<&'e str> {
        self.pieces.iter().find_map(|piece| piece.trace.identity.address.as_deref())
    }

    pub fn version(&self) -> Option<Version> {
        self.latest(Moment::LATEST, Reading::version).or(self.pieces.iter().find_map(|piece| piece.trace.version))
    }

    /// What the last reading up to `at` that knows says; failing that the next one, or an undated one.
    pub fn latest<T>(&self, at: Moment, read: impl Fn(&'e Reading) -> Option<T>) -> Option<T> {
        let (before, after) = self.readings.split_at(self.readings.partition_point(|reading| reading.at <= at));
        let undated = self.pieces.iter().flat_map(|piece| piece.undated().rev());
        before.iter().rev().chain(after).copied().chain(undated).find_map(read)
    }

    /// The readings in a span, with the nearest one on each side.
    pub fn readings_around(&self, span: Span) -> &[&'e Reading] {
        let first = self.readings.partition_point(|reading| reading.at <= span.from).saturating_sub(1);
        let last = self.readings.partition_point(|reading| reading.at < span.to);
        &self.readings[first.min(last)..self.readings.len().min(last + 1)]
    }

    pub fn role_at(&self, at: Moment) -> Option<Role> {
        let is_change = |event: &Event| matches!(event.what, Happening::Promoted { .. } | Happening::Demoted { .. });
        let read = self.latest(at, |reading| Some((reading.at, reading.role()?)));
        // A change between the moment and the reading that we have means the other role.
        let between = |(_, event): &&(_, &Event)| {
            read.is_some_and(|(then, _)| Span::at(then).hull(Span::at(at)).encloses(event.when))
        };
        let changes = self.events.iter().filter(|(_, event)| is_change(event)).filter(between);
        let promoted = |(_, event): &(_, &Event)| matches!(event.what, Happening::Promoted { .. });
        let is_primary = match read {
            Some((then, _)) if then > at => changes.map(promoted).next().map(|promoted| !promoted),
            _ => changes.map(promoted).next_back(),
        };
        let told = is_primary.map(|is_primary| if is_primary { Role::Primary } else { Role::Replica });
        told.or(read.map(|(_, role)| role)).or(self.pieces.iter().find_map(|piece| piece.trace.role))
    }

    /// Whether it may have been taking writes at some point in the span.
    pub fn may_have_led(&self, span: Span) -> bool {
        self.role_at(span.from) != Some(Role::Replica)
            || self.readings_around(span).iter().any(|reading| reading.role() == Some(Role::Primary))
    }

    pub fn rise(&self, counter: Counter, interval: Interval) -> Option<Rise> {
        let dated = self.series.iter().filter_map(|series| series.rise(counter, interval)).reduce(Rise::narrowed);
        // Undated readings may be from the interval, so they show what is possible and bound nothing.
        let undated = |piece: &Piece<'_>| {
            let mut values = piece.undated().filter_map(|reading| counter.read(reading));
            let (last, first) = (values.next_back()?, values.next().unwrap_or(0));
            let seen = last.checked_sub(first).unwrap_or(last);
            Some(Rise { at_least: 0, seen, reach: Span::UNBOUNDED, complete: false, expected: seen as f64 })
        };
        dated.or_else(|| self.pieces.iter().find_map(undated))
    }

    /// The parts of a span in which no source would have recorded what `sees` asks about for the key.
    pub fn blind_spots(&self, key: &Key, span: Span, sees: impl Fn(Sees) -> bool) -> Vec<Span> {
        let mut covered = Vec::new();
        for piece in
            self.pieces.iter().filter(|piece| !piece.trace.coverage.is_empty() && piece.source.keys.contains(key))
        {
            let useful =
                piece.trace.coverage.iter().filter(|coverage| sees(coverage.sees) && !coverage.blind_to.contains(key));
            let is_last = |coverage| piece.trace.coverage.last().is_some_and(|last| std::ptr::eq(last, coverage));
            covered.extend(useful.map(|coverage| match piece.current && is_last(coverage) {
                true => Span::new(coverage.span.from, Moment::LATEST),
                false => coverage.span,
            }));
        }
        covered.sort_by_key(|span| span.from);
        let (mut spots, mut from) = (Vec::new(), span.from);
        for part in covered.into_iter().filter(|part| part.overlaps(span)) {
            spots.extend((part.from > from).then(|| Span::new(from, part.from)));
            from = from.max(part.to.plus_ms(1));
        }
        spots.extend((from <= span.to).then(|| Span::new(from, span.to)));
        spots
    }
}

/// The runs that readings and logs show, each dated as closely as they allow together.
fn runs<'e>(lines: &[Vec<&'e Reading>], events: &[(Piece<'e>, &'e Event)]) -> Vec<Run<'e>> {
    let mut runs: Vec<Run<'e>> = Vec::new();
    for line in lines {
        let mut ended = Moment::EARLIEST;
        for run in line.chunk_by(|before, after| break_between(before, after) != Some(Break::Restart)) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let between = Span::new(ended, first.at);
            let start = run
                .iter()
                .find_map(|reading| reading.started())
                .map(|own| own.intersection(between).unwrap_or(own))
                .or(ended.bounded().map(|_| between));
            let same =
                |known: &&mut Run<'_>| match known.readings.and_then(|(known, _)| known.run_id()).zip(first.run_id()) {
                    Some((a, b)) => a == b,
                    None => start.is_some_and(|start| start.overlaps(known.start)),
                };
            if runs.iter_mut().find(same).is_none() {
                runs.extend(start.map(|start| Run { start, readings: Some((first, last)), loaded: None }));
            }
            ended = last.at;
        }
    }
    for (_, event) in events.iter().rev() {
        let Happening::Started { loaded } = &event.what else { continue };
        // A log's start-up lines follow the process's own start by up to the time that loading takes.
        let near = |run: &&mut Run<'_>| {
            run.loaded.is_none() && Span::new(run.start.from, run.start.to.plus_ms(1000)).overlaps(event.when)
        };
        match runs.iter_mut().rev().find(near) {
            Some(run) => {
                (run.start, run.loaded) = (run.start.intersection(event.when).unwrap_or(run.start), Some(loaded))
            }
            None => runs.push(Run { start: event.when, readings: None, loaded: Some(loaded) }),
        }
    }
    runs.sort_by_key(|run| run.start.from);
    runs
}
