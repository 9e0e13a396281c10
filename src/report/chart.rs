//! The counters across the window, as lines to draw. Where readings say nothing, a line is broken and never zero.

use serde::{Deserialize, Serialize};

use crate::evidence::{Moment, Reading, Span};
use crate::facts::counter::Counter;
use crate::facts::node::Node;
use crate::facts::series::{Epoch, Series};

/// The window is cut into at most this many steps.
const MOST_STEPS: i64 = 240;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    pub title: String,
    pub unit: Unit,
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    Bytes,
    Share,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// A position among the charted nodes.
    pub node: usize,
    /// It shows maxmemory.
    pub is_limit: bool,
    /// Each stroke is drawn without lifting the pen.
    pub strokes: Vec<Stroke>,
}

type Stroke = Vec<(Moment, f64)>;

pub(super) fn charts(nodes: &[&Node<'_>], window: Span) -> Vec<Chart> {
    let lines = |is_limit, draw: &dyn Fn(&Node<'_>, &Epoch<'_>) -> Stroke| -> Vec<Line> {
        let line = |(index, node): (usize, &&Node<'_>)| {
            let strokes = |series: &Series<'_>| {
                Vec::from_iter(series.epochs.iter().map(|epoch| draw(node, epoch)).filter(|stroke| !stroke.is_empty()))
            };
            let fullest = node.series.iter().map(strokes).max_by_key(|all| all.iter().map(Vec::len).sum::<usize>())?;
            (!fullest.is_empty()).then_some(Line { node: index, is_limit, strokes: fullest })
        };
        nodes.iter().enumerate().filter_map(line).collect()
    };
    let rate = |title: &str, counter: Counter| {
        let per_second = |[rise]: [u64; 1], ms: i64| Some(rise as f64 * 1000.0 / ms as f64);
        let lines = lines(false, &|_, epoch| steps(epoch, window, [counter], per_second));
        Chart { title: title.into(), unit: Unit::PerSecond, lines }
    };
    let memory = [
        lines(false, &|_, epoch| levels(epoch, window, Reading::counted_memory)),
        lines(true, &|_, epoch| levels(epoch, window, Reading::memory_limit)),
    ];
    let lookups = ["keyspace_hits", "keyspace_misses"].map(Counter::Field);
    let share =
        |[hits, misses]: [u64; 2], _| (hits > 0 || misses > 0).then(|| hits as f64 / (hits as f64 + misses as f64));
    vec![
        rate("Evictions", Counter::EVICTED),
        rate("Expiries", Counter::EXPIRED),
        rate("Delete commands", Counter::Deletes),
        Chart { title: "Memory against maxmemory".into(), unit: Unit::Bytes, lines: memory.concat() },
        Chart {
            title: "Hit rate".into(),
            unit: Unit::Share,
            lines: lines(false, &|node, epoch| steps(&before_the_look(node, epoch), window, lookups, share)),
        },
    ]
}

/// keycase's own probes of missing keys count as misses.
fn before_the_look<'e>(node: &Node<'_>, epoch: &Epoch<'e>) -> Epoch<'e> {
    let probed = node.live().and_then(|live| live.readings.get(1..)).unwrap_or_default();
    let is_before = |reading: &&Reading| !probed.iter().any(|after| std::ptr::eq(after, *reading));
    Epoch { readings: epoch.readings.iter().copied().filter(is_before).collect(), ..*epoch }
}

/// What `value` makes of the counters' rises, level from each reading to the next: only the average is known.
fn steps<const N: usize>(
    epoch: &Epoch<'_>,
    window: Span,
    counters: [Counter; N],
    value: impl Fn([u64; N], i64) -> Option<f64>,
) -> Stroke {
    let read = |reading: &&Reading| {
        let counts = counters.map(|counter| counter.read(reading));
        counts.iter().all(Option::is_some).then(|| (reading.at, counts.map(Option::unwrap_or_default)))
    };
    let zero = epoch.zero.filter(|zero| window.contains(zero.from)).map(|zero| (zero.from, [0; N]));
    let mut points: Vec<_> = zero.into_iter().chain(epoch.readings.iter().filter_map(read)).collect();
    // A look takes readings milliseconds apart, and a rate between those would dwarf the rest.
    let (last, least_ms) = (points.last().copied(), (window.ms() / MOST_STEPS).max(1));
    points.dedup_by(|later, kept| later.0.ms_since(kept.0) < least_ms);
    if let ([_, .., end], Some(last)) = (points.as_mut_slice(), last) {
        *end = last;
    }
    let step = |pair: &[(Moment, [u64; N])]| {
        let span = Span::new(pair[0].0, pair[1].0);
        // An average over a time that lies mostly outside the window says little of the window.
        let inside = span.intersection(window).filter(|inside| span.ms() > 0 && inside.ms() >= span.ms() / 2)?;
        let level = value(std::array::from_fn(|index| pair[1].1[index].saturating_sub(pair[0].1[index])), span.ms())?;
        Some([(inside.from, level), (inside.to, level)])
    };
    points.windows(2).filter_map(step).flatten().collect()
}

/// A gauge at each reading in the window; of readings that share a step, the highest.
fn levels(epoch: &Epoch<'_>, window: Span, read: fn(&Reading) -> Option<u64>) -> Stroke {
    let inside = epoch.readings.iter().filter(|reading| window.contains(reading.at));
    let points: Stroke = inside.filter_map(|reading| Some((reading.at, read(reading)? as f64))).collect();
    let step = |at: Moment| at.ms_since(window.from) / (window.ms() / MOST_STEPS).max(1);
    let highest = |same: &[(Moment, f64)]| same.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
    points.chunk_by(|a, b| step(a.0) == step(b.0)).filter_map(highest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::{OriginKind, Source, Trace};
    use crate::facts::Scene;

    /// The evictions a second, as `(from, to, rate)` in seconds, from readings of `(ms, run's start, total)`.
    fn evictions(readings: &[(i64, i64, u64)], from: i64, to: i64) -> Vec<Vec<(i64, i64, f64)>> {
        let reading = |&(ms, start, total): &(i64, i64, u64)| {
            let mut reading = Reading::at(Moment(ms));
            let run = format!("run_id:{start}\nserver_time_usec:1\nuptime_in_seconds:{}", ms / 1000 - start);
            reading.absorb_info(&format!("{run}\nevicted_keys:{total}\ncmdstat_info:calls=1"));
            reading
        };
        let mut sources = [Source::new(OriginKind::Recording, "rec", &[])];
        sources[0].traces.push(Trace { readings: readings.iter().map(reading).collect(), ..Trace::default() });
        let window = Span::new(Moment::from_seconds(from), Moment::from_seconds(to));
        let chart = charts(&[&Scene::new(&sources).nodes[0]], window).remove(0);
        let step = |ends: &[(Moment, f64)]| (ends[0].0.0 / 1000, ends[1].0.0 / 1000, ends[0].1);
        chart.lines.iter().flat_map(|line| &line.strokes).map(|stroke| stroke.chunks(2).map(step).collect()).collect()
    }

    #[test]
    fn a_restart_breaks_the_line_and_the_new_run_counts_from_zero() {
        let readings = [(1_000_000, 5, 100), (1_010_000, 5, 150), (1_030_000, 1020, 20)];
        assert_eq!(evictions(&readings, 1000, 1030), [[(1000, 1010, 5.0)], [(1020, 1030, 2.0)]]);
    }

    #[test]
    fn a_total_since_start_and_two_readings_of_one_look_draw_nothing() {
        assert!(evictions(&[(9_000_000, 5, 100_000), (9_000_002, 5, 100_007)], 5400, 9001).is_empty());
    }
}
