//! What a paste has shown so far, in its order, and how that becomes dated traces.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::info::Pasted;
use crate::evidence::{Change, Event, Happening, Identity, Look, Moment, Reading, Source, Span, Trace};
use crate::files::Context;
use crate::files::textual::kept::Kept;

const MOST_READINGS: usize = 4000;
/// The nodes that a record is tried against.
const MOST_NODES: usize = 200;
/// `lru_clock` is Unix time in seconds, modulo this: 194 days.
const LRU_CYCLE_SECONDS: i64 = 1 << 24;

/// Where in a paste something stands.
#[derive(Clone, Default)]
pub struct Scene {
    pub address: Option<String>,
    /// Lines of one session follow one another in time. Anything else between them begins another.
    pub session: u64,
}

pub enum Record {
    Reading(Box<Reading>),
    Settings(BTreeMap<String, String>),
    Look(Look),
    Event(Event),
    /// The reply to TIME.
    Time(Span),
}

struct Entry {
    order: u64,
    scene: Scene,
    /// It answered a prompt, so its neighbours in the session date it.
    prompted: bool,
    record: Record,
}

pub struct Story {
    readings: Kept<Entry>,
    others: Kept<Entry>,
    count: u64,
    partial: BTreeSet<&'static str>,
}

impl Story {
    pub fn new(window: Span) -> Self {
        Self {
            readings: Kept::at_most(MOST_READINGS, window),
            others: Kept::new(window),
            count: 0,
            partial: BTreeSet::new(),
        }
    }

    pub fn add_reading(&mut self, scene: &Scene, Pasted { mut reading, prompted, partial }: Pasted) {
        self.partial.extend(partial);
        let micros = reading.number("server_time_usec").and_then(|micros| i64::try_from(micros / 1000).ok());
        reading.at = micros.and_then(|ms| Moment(ms).bounded()).unwrap_or(Moment::EARLIEST);
        self.add(scene, Record::Reading(Box::new(reading)), prompted);
    }

    pub fn add(&mut self, scene: &Scene, record: Record, prompted: bool) {
        self.count += 1;
        let (kept, when, routine) = match &record {
            Record::Reading(reading) => {
                (&mut self.readings, reading.at.bounded().map_or(Span::UNBOUNDED, Span::at), false)
            }
            Record::Event(Event { when, what, .. }) => {
                let routine = matches!(what, Happening::Key { change: Change::Written { .. } | Change::TtlSet(_), .. });
                (&mut self.others, *when, routine)
            }
            _ => (&mut self.others, Span::UNBOUNDED, false),
        };
        kept.push(Entry { order: self.count, scene: scene.clone(), prompted, record }, when, routine);
    }

    pub fn finish(self, source: &mut Source, context: &Context<'_>) {
        let name = source.origin.name.clone();
        source.gaps.extend([self.readings.gap(&name), self.others.gap(&name)].into_iter().flatten());
        source.gaps.extend(self.partial.iter().map(|section| {
            format!("{section} in {name} may be cut, so what it lacks is unknown; paste `INFO everything` whole.")
        }));
        let mut entries: Vec<_> = self.readings.into_records().chain(self.others.into_records()).collect();
        entries.sort_by_key(|entry| entry.order);
        if date_readings(&mut entries, context) {
            source.gaps.push(format!("An INFO in {name} is dated by its lru_clock, which repeats every 194 days."));
        }
        entries.chunk_by_mut(|a, b| a.scene.session == b.scene.session).for_each(date_by_neighbours);
        let undated = |entry: &Entry| match &entry.record {
            Record::Reading(reading) => reading.at == Moment::EARLIEST,
            Record::Look(Look { when, .. }) | Record::Event(Event { when, .. }) => *when == Span::UNBOUNDED,
            Record::Settings(_) | Record::Time(_) => false,
        };
        if entries.iter().any(undated) {
            source.gaps.push(format!(
                "Some of {name} carries no time, so only its order is known; TIME or a whole INFO would date it."
            ));
        }
        let mut traces = Vec::new();
        entries.into_iter().for_each(|entry| place(entry, &mut traces));
        traces.iter_mut().for_each(put_in_order);
        source.traces.extend(traces);
    }
}

/// Dates each INFO that has no time of its own from a dated one of its run. Returns whether any had only `lru_clock`.
fn date_readings(entries: &mut [Entry], context: &Context<'_>) -> bool {
    let mut readings: Vec<_> = entries
        .iter_mut()
        .filter_map(|entry| if let Record::Reading(reading) = &mut entry.record { Some(reading) } else { None })
        .collect();
    let start =
        |reading: &Reading| Some((reading.run_id()?.to_owned(), reading.at.bounded()?.plus_ms(-uptime_ms(reading)?)));
    let starts: HashMap<_, _> = context.readings().chain(readings.iter().map(|it| &***it)).filter_map(start).collect();
    let mut by_lru_clock = false;
    for reading in readings.iter_mut().filter(|reading| reading.at == Moment::EARLIEST) {
        let by_run = reading.run_id().and_then(|run| starts.get(run)?.plus_ms(uptime_ms(reading)?).bounded());
        let by_clock = lru_clock_time(reading, context.now);
        by_lru_clock |= by_run.is_none() && by_clock.is_some();
        reading.at = by_run.or(by_clock).unwrap_or(Moment::EARLIEST);
    }
    by_lru_clock
}

fn uptime_ms(reading: &Reading) -> Option<i64> {
    signed(reading, "uptime_in_seconds")?.checked_mul(1000)
}

fn signed(reading: &Reading, field: &str) -> Option<i64> {
    reading.number(field)?.try_into().ok()
}

/// The middle of the latest second in which `lru_clock` can have had its value.
fn lru_clock_time(reading: &Reading, now: Moment) -> Option<Moment> {
    let tomorrow = now.0 / 1000 + 86_400;
    // The last save, or else the start, was within this run.
    let saved = signed(reading, "rdb_last_save_time").filter(|_| uptime_ms(reading) < Some(LRU_CYCLE_SECONDS * 1000));
    let latest = saved.map_or(tomorrow, |saved| tomorrow.min(saved.saturating_add(LRU_CYCLE_SECONDS - 2)));
    let seconds_before = latest.saturating_sub(signed(reading, "lru_clock")?).rem_euclid(LRU_CYCLE_SECONDS);
    Moment::from_seconds(latest - seconds_before).plus_ms(500).bounded()
}

/// What was typed between two dated replies happened between them.
fn date_by_neighbours(session: &mut [Entry]) {
    let mark = |entry: &Entry| match &entry.record {
        Record::Time(span) => Some(*span),
        Record::Reading(reading) if entry.prompted => {
            let slack_ms = if reading.text("server_time_usec").is_some() { 1 } else { 1000 };
            reading.at.bounded().map(|at| Span::new(at.plus_ms(-slack_ms), at.plus_ms(slack_ms)))
        }
        _ => None,
    };
    if !session.iter().filter_map(mark).is_sorted_by(|earlier, later| earlier.from <= later.to) {
        return;
    }
    let mut from = Moment::EARLIEST;
    for stretch in session.split_inclusive_mut(|entry| mark(entry).is_some()) {
        let end = stretch.last().and_then(mark);
        for entry in stretch.iter_mut().filter(|entry| entry.prompted) {
            if let Record::Look(Look { when, .. }) | Record::Event(Event { when, .. }) = &mut entry.record {
                *when = Span::new(from, end.map_or(Moment::LATEST, |end| end.to));
            }
        }
        from = end.map_or(from, |end| end.from);
    }
}

fn place(Entry { scene, record, .. }: Entry, traces: &mut Vec<Trace>) {
    let recent = || traces.iter().enumerate().rev().take(MOST_NODES);
    let here = |trace: &Trace| trace.identity.address == scene.address;
    let found = match &record {
        Record::Time(_) => return,
        Record::Reading(reading) => {
            let same_run = |trace: &Trace| {
                reading.run_id().is_some() && last_named(trace).and_then(Reading::run_id) == reading.run_id()
            };
            let may_be = |trace: &Trace| {
                last_named(trace).or(trace.readings.last()).is_none_or(|last| may_be_one_node(last, reading))
            };
            recent()
                .find(|(_, trace)| same_run(trace))
                .or_else(|| recent().find(|(_, trace)| here(trace) && may_be(trace)))
        }
        _ => recent().find(|(_, trace)| here(trace)),
    };
    let index = found.map(|(index, _)| index).unwrap_or_else(|| {
        traces.push(Trace { identity: Identity { address: scene.address, ..Identity::default() }, ..Trace::default() });
        traces.len() - 1
    });
    let trace = &mut traces[index];
    match record {
        Record::Reading(mut reading) => {
            let settings_alone =
                trace.readings.pop_if(|last| last.fields.is_empty() && last.keyspace.is_none() && last.calls.is_none());
            reading.settings = settings_alone.map(|it| it.settings).unwrap_or_default();
            trace.readings.push(*reading);
        }
        Record::Settings(settings) => match trace.readings.last_mut() {
            Some(last) => last.settings.extend(settings),
            None => trace.readings.push(Reading { settings, ..Reading::at(Moment::EARLIEST) }),
        },
        Record::Look(look) => trace.looks.push(look),
        Record::Event(event) => trace.events.push(event),
        Record::Time(_) => {}
    }
}

fn last_named(trace: &Trace) -> Option<&Reading> {
    trace.readings.iter().rev().take(8).find(|reading| reading.run_id().is_some())
}

/// Two runs are of one node only if one began after the other was read.
fn may_be_one_node(a: &Reading, b: &Reading) -> bool {
    let differ = |field| a.text(field).zip(b.text(field)).is_some_and(|(a, b)| a != b);
    let began_after =
        |later: &Reading, earlier: &Reading| later.started().is_some_and(|it| earlier.at <= it.to.plus_ms(1000));
    match a.at.bounded().and(b.at.bounded()) {
        _ if differ("tcp_port") => false,
        Some(_) if differ("run_id") => began_after(a, b) || began_after(b, a),
        None if differ("run_id") => !differ("role") && b.number("uptime_in_seconds") < a.number("uptime_in_seconds"),
        _ => !differ("role"),
    }
}

/// Times outrank the order of a paste, where there are times for all.
fn put_in_order(trace: &mut Trace) {
    let readings = &mut trace.readings;
    let one_run = readings.iter().all(|it| it.run_id().is_some() && it.run_id() == readings[0].run_id());
    if readings.iter().all(|reading| reading.at > Moment::EARLIEST) {
        readings.sort_by_key(|reading| reading.at);
    } else if one_run && readings.iter().all(|reading| reading.text("uptime_in_seconds").is_some()) {
        readings.sort_by_key(|reading| reading.number("uptime_in_seconds"));
    }
    if trace.events.iter().all(|event| event.when.to < Moment::LATEST) {
        trace.events.sort_by_key(|event| event.when.to);
    }
}
