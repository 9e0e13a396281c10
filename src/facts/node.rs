//! One server, as all the sources together show it.

use super::counter::{Counter, Interval, Rise};
pub use super::piece::Piece;
use super::role::has_been_replica;
use super::run::Run;
use super::series::Series;
use super::witness::{self, Witness};
use crate::evidence::{Event, Happening, Key, Moment, OriginKind, Reading, Role, Sees, Span, Trace, Version};

/// How far Prometheus's clock may be from the server's before a scrape and a live look are taken in the wrong order.
const SCRAPE_CLOCK_DOUBT_MS: i64 = 2000;
/// From a live look's start until the files have been read. A reading dated later is from before a clock went back.
const MOST_LOOK_MS: i64 = 60_000;

pub struct Node<'e> {
    pub pieces: Vec<Piece<'e>>,
    /// Nodes with the same number replicate one another.
    pub shard: usize,
    pub is_in_cluster: bool,
    /// The dated readings from all sources, oldest first.
    pub readings: Vec<&'e Reading>,
    /// What happened to the server, as opposed to a key.
    pub events: Vec<(Piece<'e>, &'e Event)>,
    pub runs: Vec<Run<'e>>,
    pub series: Vec<Series<'e>>,
    live: Option<&'e Trace>,
    /// The pieces that have readings which nothing dates.
    undated: Vec<Piece<'e>>,
    /// When a record shows it taking a role.
    role_changes: Vec<(Span, Role)>,
    witnesses: Vec<Witness<'e>>,
}

impl<'e> Node<'e> {
    pub(super) fn new(pieces: Vec<Piece<'e>>, shard: usize) -> Self {
        let events = pieces.iter().flat_map(|piece| piece.trace.events.iter().map(|event| (*piece, event)));
        let mut events: Vec<_> = events.filter(|(_, event)| !matches!(event.what, Happening::Key { .. })).collect();
        events.sort_by_key(|(_, event)| event.when.from);
        let role_changes = events.iter().filter_map(|(_, event)| match event.what {
            Happening::Promoted { .. } => Some((event.when, Role::Primary)),
            Happening::Demoted { .. } => Some((event.when, Role::Replica)),
            _ => None,
        });

        let lines = lines(&pieces);
        let runs = Run::all(&lines, events.iter().map(|(_, event)| *event));
        let start_of = |reading: &Reading| {
            let by_uptime = reading.started()?;
            let mut its_runs = runs.iter().filter(|run| run.readings.is_some() && run.id() == reading.run_id());
            Some(its_runs.find_map(|run| run.start.intersection(by_uptime)).unwrap_or(by_uptime))
        };
        Self {
            series: lines.into_iter().map(|line| Series::new(line, start_of)).collect(),
            readings: dated_readings(&pieces),
            live: pieces.iter().find(|piece| piece.is_live()).map(|piece| piece.trace),
            undated: pieces.iter().copied().filter(|piece| piece.undated().next().is_some()).collect(),
            role_changes: role_changes.collect(),
            is_in_cluster: (pieces.iter().map(|piece| piece.trace))
                .any(|trace| !trace.slots.is_empty() || trace.identity.cluster_id.is_some()),
            witnesses: pieces.iter().filter_map(Witness::of).collect(),
            pieces,
            shard,
            events,
            runs,
        }
    }

    pub fn is(&self, other: &Node<'_>) -> bool {
        std::ptr::addr_eq(self, other)
    }

    pub fn live(&self) -> Option<&'e Trace> {
        self.live
    }

    pub fn address(&self) -> Option<&'e str> {
        self.pieces.iter().find_map(|piece| piece.trace.identity.address.as_deref())
    }

    pub fn version(&self) -> Option<Version> {
        self.last(Reading::version).or_else(|| self.pieces.iter().find_map(|piece| piece.trace.version))
    }

    /// The cluster slots that it serves, as inclusive ranges.
    pub fn slots(&self) -> &'e [(u16, u16)] {
        self.pieces.first().map_or(&[], |piece| &piece.trace.slots)
    }

    pub fn happenings(&self) -> impl DoubleEndedIterator<Item = &'e Event> + Clone {
        self.events.iter().map(|(_, event)| *event)
    }

    /// What the last reading up to `at` that knows says; failing that the next one, or an undated one.
    pub fn latest<T>(&self, at: Moment, read: impl Fn(&'e Reading) -> Option<T>) -> Option<T> {
        let (before, after) = self.readings.split_at(self.readings.partition_point(|reading| reading.at <= at));
        let undated = self.undated.iter().flat_map(|piece| piece.undated().rev());
        before.iter().rev().chain(after).copied().chain(undated).find_map(read)
    }

    /// What the last reading that knows says.
    pub fn last<T>(&self, read: impl Fn(&'e Reading) -> Option<T>) -> Option<T> {
        self.latest(Moment::LATEST, read)
    }

    pub fn setting(&self, name: &str) -> Option<&'e str> {
        self.last(|reading| reading.setting(name))
    }

    /// The last reading that has the Replication section.
    pub fn last_with_role(&self) -> Option<&'e Reading> {
        self.last(|reading| reading.role().map(|_| reading))
    }

    /// The last reading up to `at` that has the Replication section.
    pub fn with_role_before(&self, at: Moment) -> Option<&'e Reading> {
        let before = &self.readings[..self.readings.partition_point(|reading| reading.at <= at)];
        before.iter().copied().rfind(|reading| reading.role().is_some())
    }

    /// The readings in a span, with the nearest one on each side.
    pub fn readings_around(&self, span: Span) -> &[&'e Reading] {
        let first = self.readings.partition_point(|reading| reading.at <= span.from).saturating_sub(1);
        let last = self.readings.partition_point(|reading| reading.at < span.to);
        &self.readings[first.min(last)..self.readings.len().min(last + 1)]
    }

    pub fn role_at(&self, at: Moment) -> Option<Role> {
        let Some((read_at, role)) = self.latest(at, |reading| Some((reading.at, reading.role()?))) else {
            return self.pieces.iter().find_map(|piece| piece.trace.role);
        };
        let unread = Span::at(read_at).hull(Span::at(at));
        let mut changes = self.role_changes.iter().filter(|(when, _)| unread.encloses(*when)).map(|(_, role)| *role);
        let by_change = match read_at > at {
            true => changes.next().map(|taken| if taken == Role::Primary { Role::Replica } else { Role::Primary }),
            false => changes.next_back(),
        };
        by_change.or(Some(role))
    }

    pub fn is_replica_at(&self, at: Moment) -> bool {
        self.role_at(at) == Some(Role::Replica)
    }

    /// Whether a record or a reading shows that it had taken over as primary before a moment.
    pub fn was_promoted_by(&self, at: Moment) -> bool {
        let has_taken_over =
            |reading: &Reading| reading.role() == Some(Role::Primary) && has_been_replica(reading) == Some(true);
        match self.role_changes.iter().rfind(|(when, _)| when.to < at) {
            Some((_, role)) => *role == Role::Primary,
            None => self.with_role_before(at).is_some_and(has_taken_over),
        }
    }

    /// Whether it certainly had yet to be promoted when something happened.
    pub fn was_still_replica(&self, when: Span) -> bool {
        let next_change = self.role_changes.iter().find(|(change, _)| change.to >= when.from);
        let changed_later = next_change.map(|(change, _)| change.from > when.to);
        self.is_replica_at(when.to) && changed_later.unwrap_or(!self.was_read_as(Role::Primary, when))
    }

    /// Whether one of the readings around a span shows it in a role.
    pub fn was_read_as(&self, role: Role, span: Span) -> bool {
        self.readings_around(span).iter().any(|reading| reading.role() == Some(role))
    }

    /// Whether it may have been taking writes at some point in the span.
    pub fn may_have_led(&self, span: Span) -> bool {
        !self.is_replica_at(span.from) || self.was_read_as(Role::Primary, span)
    }

    /// Whether a run certainly began after something happened.
    pub fn restarted_after(&self, when: Span) -> bool {
        self.runs.last().is_some_and(|run| run.start.from >= when.to)
    }

    pub fn is_cut_off(&self) -> bool {
        self.last(|reading| reading.text("master_link_status")) == Some("down")
    }

    /// Whether the AOF that it is writing is among the evidence.
    pub fn has_current_aof(&self) -> bool {
        self.pieces.iter().any(|piece| piece.current)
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
        dated.or_else(|| self.undated.iter().find_map(undated))
    }

    /// The parts of a span in which no source would have recorded what `sees` asks about for the key.
    pub fn blind_spots(&self, key: &Key, span: Span, sees: fn(Sees) -> bool) -> Vec<Span> {
        witness::blind_spots(&self.witnesses, key, span, sees)
    }
}

/// The readings in lists that can each be compared. Prometheus stamps by its own clock and exported metrics count from
/// an arbitrary zero, so neither can be interleaved with readings that the server stamped.
fn lines<'e>(pieces: &[Piece<'e>]) -> Vec<Vec<&'e Reading>> {
    let (metrics, stamped): (Vec<_>, Vec<_>) =
        pieces.iter().partition(|piece| matches!(piece.kind(), OriginKind::Prometheus | OriginKind::Metrics));
    let live = dated_readings(stamped.iter().filter(|piece: &&Piece<'e>| piece.is_live()));
    let mut lines = vec![dated_readings(&stamped)];
    for piece in metrics {
        let scrapes = dated_readings([&piece]);
        // Only a line that ends with the live look reaches the end of the window, and only the whole line shows
        // what the last scrapes counted.
        if let Some(look) = live.first().filter(|_| piece.kind() == OriginKind::Prometheus && !piece.assumed) {
            let earlier = scrapes.iter().take_while(|scrape| scrape.at.plus_ms(SCRAPE_CLOCK_DOUBT_MS) < look.at);
            lines.push(earlier.chain(&live).copied().collect());
        }
        lines.push(scrapes);
    }
    lines
}

fn dated_readings<'a, 'e: 'a>(pieces: impl IntoIterator<Item = &'a Piece<'e>>) -> Vec<&'e Reading> {
    let mut readings: Vec<_> = (pieces.into_iter().filter(|piece| !piece.is_dataset()))
        .flat_map(|piece| piece.trace.readings.iter().map(|reading| (piece.is_live(), reading)))
        .filter(|(_, reading)| reading.at.bounded().is_some())
        .collect();
    // A recorder's reading from during the live look, or just after it, would make the counters seem to fall.
    if let Some(look) = readings.iter().filter(|(is_live, _)| *is_live).map(|(_, reading)| reading.at).min() {
        let meanwhile = Span::new(look, look.plus_ms(MOST_LOOK_MS));
        readings.retain(|(is_live, reading)| *is_live || !meanwhile.contains(reading.at));
    }
    // The live look is the latest even if the server's clock has since gone back.
    readings.sort_by_key(|(is_live, reading)| (*is_live, reading.at));
    readings.into_iter().map(|(_, reading)| reading).collect()
}
