//! Turns a node's series into cumulative readings, such that each rise lies between the readings that show it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::Series;
use super::meaning::Measure;
use crate::evidence::{DbSize, Identity, Moment, Question, Reading, Span, Trace};
use crate::files::textual::MOST_TRACES;

const MOST_READINGS: usize = 2000;
/// How much older than its stamp an exported value may be: it is that of the last scrape, or of the last minute's INFO.
const LAG_MS: i64 = 60_000;
/// What is left of a count of keys after a fall that is more than noise.
const NOTABLE_FALL: f64 = 0.98;

pub fn traces(all: Vec<Series>, question: &Question, gaps: &mut Vec<String>) -> Result<Vec<Trace>> {
    let mut nodes: BTreeMap<String, Vec<Series>> = BTreeMap::new();
    for mut series in all {
        put_in_order(&mut series)?;
        nodes.entry(series.meaning.node.clone()).or_default().push(series);
    }
    let mut traces = Vec::new();
    for (node, mut series) in nodes {
        for (index, one) in series.iter().enumerate() {
            if let Some(twin) = series[..index].iter().find(|other| other.meaning.measure == one.meaning.measure) {
                bail!(
                    "`{:.60}` and `{:.60}` measure the same; keep one, or put each node's name in its labels",
                    twin.label,
                    one.label
                );
            }
        }
        if series.iter().any(|series| series.meaning.measure == Measure::Keys(None)) {
            gaps.push(format!("keys are counted over all databases, and stand here for db {}", question.db));
        }
        let holes = accumulate(&mut series, gaps)?;
        let times = thinned(&series, &holes, question.window);
        let identity = Identity { address: Some(node).filter(|node| !node.is_empty()), ..Identity::default() };
        for readings in split(readings(&series, &times, question.db), &holes) {
            traces.push(Trace { identity: identity.clone(), readings, ..Trace::default() });
        }
        ensure!(traces.len() <= MOST_TRACES, "it has too many nodes or holes; export one node, and a shorter range");
    }
    Ok(traces)
}

fn put_in_order(Series { label, meaning, points }: &mut Series) -> Result<()> {
    points.sort_by_key(|(at, _)| *at);
    points.dedup();
    ensure!(
        points.windows(2).all(|pair| pair[0].0 < pair[1].0),
        "`{label:.60}` has two values for one time; export one node a series, and keep the seconds"
    );
    if meaning.measure.only_rises() {
        ensure!(
            points.iter().all(|(_, value)| *value >= 0.0),
            "`{label:.60}` has a negative count; export the raw counter"
        );
        let falls = points.windows(2).filter(|pair| pair[1].1 < pair[0].1).count();
        let falls_on = points.windows(3).any(|three| three[2].1 < three[1].1 && three[1].1 < three[0].1);
        ensure!(
            meaning.periodic || !(falls_on || falls > 2 + points.len() / 20),
            "`{label:.60}` falls too often to be a counter; export the raw counter, not its rate or increase"
        );
    }
    Ok(())
}

/// The times at which counters resume after a period without data, which leaves their rise unknown.
type Holes = BTreeMap<Moment, Vec<&'static str>>;

/// Stamps each periodic value with the end of its period, and adds up the counts.
fn accumulate(all: &mut [Series], gaps: &mut Vec<String>) -> Result<Holes> {
    let distance = |series: &Series| series.points.windows(2).map(|pair| pair[1].0.ms_since(pair[0].0)).min();
    let shortest = all.iter().filter_map(distance).min();
    let mut holes = Holes::new();
    for series in all.iter_mut().filter(|series| series.meaning.periodic) {
        // Where every other period is missing, the series' own distances would hide that.
        let Some(period_ms) = distance(series).filter(|_| series.points.len() > 3).or(shortest) else {
            bail!("`{:.60}` has one point, which does not show its period; export a longer range", series.label)
        };
        let Measure::Counter(field) = series.meaning.measure else {
            series.points.iter_mut().for_each(|(at, _)| *at = at.plus_ms(period_ms));
            if let Measure::Keys(_) = series.meaning.measure {
                drop_edges_of_falls(&mut series.points);
            }
            continue;
        };
        if series.points.iter().any(|(_, count)| count.fract() != 0.0) {
            gaps.push(format!("`{:.60}` is an average, so its counts are too low; export its Sum", series.label));
        }
        let (mut total, mut points) = (0.0, Vec::<(Moment, f64)>::new());
        for &(start, count) in &series.points {
            if points.last().is_none_or(|(end, _)| *end < start) {
                if !points.is_empty() {
                    holes.entry(start).or_default().push(field);
                }
                points.push((start, total));
            }
            total += count.ceil();
            points.push((start.plus_ms(period_ms), total));
        }
        series.points = points;
    }
    gaps.extend((!holes.is_empty()).then(|| "some periods have no data, and what happened in them is unknown".into()));
    Ok(holes)
}

/// A period's maximum or average still shows keys that went near its end, so a fall may have begun a period earlier.
fn drop_edges_of_falls(points: &mut Vec<(Moment, f64)>) {
    let falls = |pair: &[(Moment, f64)]| pair[1].1 < pair[0].1 * NOTABLE_FALL;
    let edges = points.windows(3).filter(|three| !falls(&three[..2]) && falls(&three[1..]));
    let edges: BTreeSet<_> = edges.map(|three| three[1].0).collect();
    points.retain(|(at, _)| !edges.contains(at));
}

/// The times to give readings for. Leaving one out loses no rise, and only dates it less closely.
fn thinned(all: &[Series], holes: &Holes, window: Span) -> Vec<Moment> {
    let mut times: BTreeSet<_> = all.iter().flat_map(|series| &series.points).map(|(at, _)| *at).collect();
    let mut needed: BTreeSet<_> = holes.keys().copied().collect();
    for Series { points, meaning, .. } in all {
        needed.extend([points.first(), points.last()].into_iter().flatten().map(|(at, _)| *at));
        for pair in points.windows(2).filter(|_| meaning.measure.only_rises()) {
            if pair[1].1 < pair[0].1 || holes.contains_key(&pair[1].0) {
                needed.extend([pair[0].0, pair[1].0]);
            }
        }
    }
    for series in all.iter().filter(|series| series.meaning.measure.only_rises()) {
        // A rise out of quiet may have begun before the last quiet value was stamped.
        for flat in series.points.chunk_by(|a, b| a.1 == b.1).rev().skip(1) {
            let last = flat[flat.len() - 1].0;
            flat[1..].iter().filter(|(at, _)| last.ms_since(*at) < LAG_MS).for_each(|(at, _)| _ = times.remove(at));
        }
    }
    let near = Span::new(window.from.plus_ms(-window.ms()), window.to);
    let (inside, outside): (Vec<_>, Vec<_>) = times.into_iter().partition(|at| near.contains(*at));
    for (times, most) in [(inside, MOST_READINGS), (outside, MOST_READINGS / 4)] {
        let step = times.len().div_ceil(most).max(1);
        needed.extend(times.into_iter().step_by(step));
    }
    needed.into_iter().collect()
}

fn readings(all: &[Series], times: &[Moment], db: u32) -> Vec<Reading> {
    let mut readings: Vec<_> = times.iter().map(|&at| Reading::at(at)).collect();
    let mut sizes = vec![BTreeMap::<Option<u32>, (Option<u64>, Option<u64>)>::new(); times.len()];
    for Series { meaning, points, .. } in all {
        let mut peak = 0.0_f64;
        for &(at, value) in points {
            peak = peak.max(value);
            let Ok(index) = times.binary_search(&at) else { continue };
            let (peak, whole) = (std::mem::take(&mut peak), value.round() as i64);
            let mut set = |name: &str, value: String| readings[index].set_field(name, value);
            match &meaning.measure {
                Measure::Level(field @ "used_memory") => set(field, (peak as u64).to_string()),
                Measure::Counter(field) | Measure::Level(field) => set(field, whole.to_string()),
                Measure::Calls(command) => set(&format!("cmdstat_{command}"), format!("calls={whole}")),
                Measure::Keys(db) => sizes[index].entry(*db).or_default().0 = Some(whole.max(0) as u64),
                Measure::KeysWithTtl(db) => sizes[index].entry(*db).or_default().1 = Some(value.ceil() as u64),
                Measure::IsPrimary if value == 1.0 => set("role", "master".into()),
                Measure::IsPrimary if value == 0.0 => set("role", "slave".into()),
                Measure::Described(fields) => fields.iter().for_each(|(name, value)| set(name, value.clone())),
                Measure::IsPrimary | Measure::PercentOfMemoryLimit => {}
            }
        }
    }
    let limit = memory_limit(all);
    for (reading, sizes) in readings.iter_mut().zip(sizes) {
        if let Some(limit) = limit {
            reading.set_field("maxmemory", limit);
        }
        for (own_db, size) in sizes {
            let line = match (own_db, size) {
                (None, (Some(keys), Some(with_ttl))) => {
                    reading.keyspace = Some([(db, DbSize { keys, with_ttl, average_ttl_ms: 0 })].into());
                    continue;
                }
                (_, (Some(keys), Some(with_ttl))) => format!("keys={keys},expires={with_ttl}"),
                (_, (Some(keys), None)) => format!("keys={keys}"),
                (_, (None, _)) => continue,
            };
            reading.set_field(&format!("db{}", own_db.unwrap_or(db)), line);
        }
    }
    readings
}

/// CloudWatch gives the bytes in use and their share of the limit. If the two agree on one limit, that is it.
fn memory_limit(all: &[Series]) -> Option<u64> {
    let points = |measure| all.iter().find(|series| series.meaning.measure == measure).map(|series| &series.points);
    let (bytes, percents) = (points(Measure::Level("used_memory"))?, points(Measure::PercentOfMemoryLimit)?);
    let limit = |&(at, percent): &(Moment, f64)| {
        let used = bytes[bytes.binary_search_by_key(&at, |(at, _)| *at).ok()?].1;
        (percent >= 1.0).then_some(used / percent * 100.0)
    };
    let mut limits: Vec<_> = percents.iter().filter_map(limit).collect();
    limits.sort_by(f64::total_cmp);
    (limits.last()? / limits[0] < 1.01).then(|| limits[limits.len() / 2].round() as u64)
}

fn split(readings: Vec<Reading>, holes: &Holes) -> Vec<Vec<Reading>> {
    let (mut stretches, mut stretch) = (Vec::new(), Vec::new());
    for reading in readings {
        if let Some(resumed) = holes.get(&reading.at) {
            // The other series go on through the hole, so the stretch before ends with their values.
            let mut others = reading.clone();
            others.fields.retain(|name| !resumed.contains(&name));
            stretch.extend((!others.fields.is_empty()).then_some(others));
            stretches.push(std::mem::take(&mut stretch));
        }
        stretch.push(reading);
    }
    stretches.push(stretch);
    stretches
}
