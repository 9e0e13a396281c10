//! One node's readings in order, cut wherever its counters began again.

use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use rayon::prelude::*;

use super::counter::{Counter, Interval, Rise};
use crate::evidence::{Moment, Reading, Span};

/// Why two readings' counters cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    Restart,
    Reset,
}

/// Counters that only a restart or CONFIG RESETSTAT lowers.
const MONOTONIC: [&str; 6] = [
    "total_commands_processed",
    "total_connections_received",
    "evicted_keys",
    "expired_keys",
    "keyspace_hits",
    "keyspace_misses",
];

pub fn break_between(before: &Reading, after: &Reading) -> Option<Break> {
    let fell = |field| before.number(field).zip(after.number(field)).is_some_and(|(before, after)| after < before);
    let restarted = match before.run_id().zip(after.run_id()) {
        Some((before, after)) => before != after,
        None => {
            fell("uptime_in_seconds")
                || after.started().is_some_and(|start| before.at.bounded().is_some_and(|at| start.from > at))
        }
    };
    let calls_fell =
        before.calls.iter().flatten().any(|(command, &calls)| after.calls_of(command).is_some_and(|now| now < calls));
    let resets = [before, after].map(|reading| reading.calls_of("config|resetstat"));
    let ids_outran_connections =
        uncounted_clients(before).zip(uncounted_clients(after)).is_some_and(|(a, b)| b > a + 1000);
    let reset = MONOTONIC.into_iter().any(fell) || calls_fell || resets == [Some(0), Some(1)] || ids_outran_connections;
    if restarted { Some(Break::Restart) } else { reset.then_some(Break::Reset) }
}

/// Client ids go on through a RESETSTAT while the count of connections begins again.
fn uncounted_clients(reading: &Reading) -> Option<u64> {
    Some(reading.number("own_client_id")?.saturating_sub(reading.number("total_connections_received")?))
}

/// Whether the counters have been reset in this run; `None` if the reading cannot tell.
pub fn was_reset(reading: &Reading) -> Option<bool> {
    if reading.calls_of("config|resetstat")? > 0 {
        return Some(true);
    }
    // 6.2 counts RESETSTAT as plain `config`, and takes two client ids for itself.
    match (reading.calls_of("config")?, uncounted_clients(reading)) {
        (0, _) | (_, Some(..=2)) => Some(false),
        _ => None,
    }
}

/// Readings whose counters can be compared.
pub struct Epoch<'e> {
    pub readings: Vec<&'e Reading>,
    /// When the counters were zero.
    pub zero: Option<Span>,
    /// Whether they may have begun with a RESETSTAT and not with the run.
    pub reset: Option<bool>,
}

/// Fewer readings than this are not worth another thread.
const READINGS_A_THREAD: usize = 250;

type Points = Arc<Vec<Vec<(Moment, u64)>>>;

pub struct Series<'e> {
    pub epochs: Vec<Epoch<'e>>,
    /// Each epoch's values of a counter, read from the text once however many keys are asked about.
    points: RwLock<HashMap<Counter, Points>>,
}

impl<'e> Series<'e> {
    /// `start_of` dates the run that a reading belongs to, as closely as all the evidence allows.
    pub fn new(readings: Vec<&'e Reading>, start_of: impl Fn(&Reading) -> Option<Span>) -> Self {
        let mut epochs: Vec<Epoch<'e>> = Vec::new();
        for reading in readings {
            let previous = epochs.last().and_then(|epoch| epoch.readings.last().copied());
            let (zero, reset) = match (previous, previous.and_then(|previous| break_between(previous, reading))) {
                (Some(_), None) => {
                    epochs.last_mut().into_iter().for_each(|epoch| epoch.readings.push(reading));
                    continue;
                }
                (Some(previous), Some(Break::Reset)) => (Some(Span::new(previous.at, reading.at)), Some(true)),
                _ => {
                    let (start, reset) = (start_of(reading), was_reset(reading));
                    // Two runs can begin within one second, and the later one began after the earlier was last read.
                    let between = previous.map(|previous| Span::new(previous.at.plus_ms(1), reading.at));
                    let start = start
                        .zip(between)
                        .and_then(|(start, between)| start.intersection(between))
                        .or(between)
                        .or(start);
                    let latest = |start: Span| if reset == Some(false) { start.to.min(reading.at) } else { reading.at };
                    (start.map(|start| Span::new(start.from, latest(start))), reset)
                }
            };
            epochs.push(Epoch { readings: vec![reading], zero, reset });
        }
        Self { epochs, points: RwLock::default() }
    }

    fn points(&self, counter: Counter) -> Points {
        let known = self.points.read().unwrap_or_else(PoisonError::into_inner).get(&counter).cloned();
        known.unwrap_or_else(|| {
            let read = |epoch: &Epoch<'_>| {
                let readings = epoch.readings.par_iter().with_min_len(READINGS_A_THREAD);
                readings.filter_map(|reading| Some((reading.at, counter.read(reading)?))).collect()
            };
            let points: Points = Arc::new(self.epochs.iter().map(read).collect());
            self.points.write().unwrap_or_else(PoisonError::into_inner).insert(counter, points.clone());
            points
        })
    }

    pub fn rise(&self, counter: Counter, interval: Interval) -> Option<Rise> {
        let points = self.points(counter);
        let rises: Vec<_> = self
            .epochs
            .iter()
            .zip(points.iter())
            .filter_map(|(epoch, points)| rise(epoch.zero, points, interval))
            .collect();
        rises.iter().copied().find(|rise| rise.complete).or(rises.into_iter().reduce(Rise::plus))
    }
}

fn rise(zero: Option<Span>, points: &[(Moment, u64)], Interval { outer, inner }: Interval) -> Option<Rise> {
    let (first, last) = (points.first()?, points.last()?);
    if !Span::new(zero.map_or(first.0, |zero| zero.from), last.0).overlaps(outer) {
        return None;
    }
    let before = |moment| points.partition_point(|&(at, _)| at < moment);
    let up_to = |moment| points.partition_point(|&(at, _)| at <= moment);

    // Readings in the same millisecond as an end may fall on either side of it, so the outermost is taken.
    let (start, start_value) = match up_to(outer.from).checked_sub(1) {
        Some(index) => points.get(before(points[index].0)).map(|&(at, value)| (Span::at(at), value))?,
        None => zero.map_or((Span::at(first.0), first.1), |zero| (zero, 0)),
    };
    let end = points.get(before(outer.to)).and_then(|&(at, _)| points.get(up_to(at).checked_sub(1)?)).unwrap_or(last);
    let seen = end.1.saturating_sub(start_value);

    let inner_start = if zero.is_some_and(|zero| zero.from >= inner.from) {
        Some(0)
    } else {
        points.get(before(inner.from)).map(|p| p.1)
    };
    let inner_end = up_to(inner.to).checked_sub(1).map(|index| points[index].1);
    let at_least = inner_end.zip(inner_start).map_or(0, |(end, start)| end.saturating_sub(start));

    let reach = Span::new(start.from, end.0);
    let share = reach.intersection(outer).map_or(0.0, |shared| (shared.ms() + 1) as f64 / (reach.ms() + 1) as f64);
    let complete = start.to <= outer.from && end.0 >= outer.to;
    Some(Rise { at_least, seen, reach, complete, expected: (seen as f64 * share).max(at_least as f64) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(seconds: i64, uptime: i64, evicted: u64, more: &str) -> Reading {
        let mut reading = Reading::at(Moment::from_seconds(seconds));
        let run = seconds - uptime;
        reading.absorb_info(&format!("run_id:{run}\nserver_time_usec:1\nuptime_in_seconds:{uptime}\nevicted_keys:{evicted}\ncmdstat_info:calls=1\n{more}"));
        reading
    }

    fn evictions(readings: &[Reading], from: i64, to: i64) -> (u64, Option<u64>) {
        let span = Span::new(Moment::from_seconds(from), Moment::from_seconds(to));
        let rise = Series::new(readings.iter().collect(), Reading::started)
            .rise(Counter::EVICTED, Interval::exactly(span))
            .unwrap();
        (rise.at_least, rise.at_most())
    }

    #[test]
    fn a_total_since_start_bounds_the_rise_and_is_not_the_rise() {
        assert_eq!(evictions(&[reading(1000, 900, 50, "")], 990, 1000), (0, Some(50)));
    }

    #[test]
    fn a_reset_of_unknown_date_bounds_nothing() {
        assert_eq!(evictions(&[reading(1000, 900, 0, "cmdstat_config|resetstat:calls=1")], 990, 1000), (0, None));
    }

    #[test]
    fn a_restart_gives_the_new_runs_count_and_no_upper_bound() {
        assert_eq!(evictions(&[reading(990, 900, 50, ""), reading(1000, 5, 7, "")], 990, 1000), (7, None));
    }

    #[test]
    fn a_restart_within_the_second_of_the_last_start_is_still_a_break() {
        let mut readings = [reading(1000, 0, 0, "run_id:a"), reading(1000, 0, 0, "run_id:b")];
        (readings[0].at, readings[1].at) = (Moment(1_000_100), Moment(1_000_900));
        let span = Interval::exactly(Span::new(readings[0].at, readings[1].at));
        assert_eq!(
            Series::new(readings.iter().collect(), Reading::started).rise(Counter::EVICTED, span).unwrap().at_most(),
            None
        );
    }

    #[test]
    fn the_true_rise_always_lies_within_the_bounds() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let (mut readings, mut each_second, mut count, mut start) = (Vec::new(), Vec::new(), 0, 900);
            for second in 1000..1040 {
                if random.u8(..25) == 0 {
                    (count, start) = (0, second - 1);
                }
                each_second.push(random.u64(..5));
                count += each_second.last().unwrap();
                if random.u8(..4) == 0 || second == 1039 {
                    readings.push(reading(second, second - start, count, ""));
                }
            }
            let from = random.i64(1000..1030);
            let to = random.i64(from + 1..1040);
            let truth: u64 = each_second[(from - 999) as usize..=(to - 1000) as usize].iter().sum();
            let span = Span::new(Moment::from_seconds(from), Moment::from_seconds(to));
            let rise = Series::new(readings.iter().collect(), Reading::started)
                .rise(Counter::EVICTED, Interval::exactly(span));
            assert!(
                rise.is_none_or(|rise| rise.at_least <= truth && rise.at_most().is_none_or(|most| truth <= most)),
                "{rise:?} {truth}"
            );
        }
    }
}
