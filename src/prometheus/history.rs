//! Rebuilds the INFO replies behind one target's series, each under the time of its own scrape.

use std::collections::BTreeSet;

use anyhow::Result;

use super::api::{Api, Grid, Series};
use super::names::{self, AVERAGE_TTL, CALLS, ERRORS, INSTANCE, KEYS, KEYS_WITH_TTL, MEMORY, UPTIME};
use super::selector::{Labels, Selector};
use super::targets::{Target, exported};
use crate::evidence::{Identity, Moment, Reading, Trace};

pub struct History {
    pub wanted: bool,
    address: Option<String>,
    pod: Option<[String; 4]>,
    /// Never empty.
    readings: Vec<Reading>,
}

impl History {
    pub fn fetch(api: &Api<'_>, target: &Target, all: &[Target], grid: Grid, wanted: bool) -> Result<Option<Self>> {
        let selector = Selector::of(&target.labels);
        let narrower: Vec<_> = all.iter().filter(|it| it.labels != target.labels && target.has(&it.labels)).collect();
        let ask = |query: String| -> Result<Vec<Series>> {
            let mut found = api.range(&query, grid)?;
            found.retain(|series| target.has(&series.labels) && !narrower.iter().any(|it| it.has(&series.labels)));
            Ok(found)
        };
        // The value at a point of the grid is that of the last scrape before it.
        let scrape_times = || -> Result<Vec<Option<Moment>>> {
            let mut times = vec![None; grid.points];
            for series in ask(format!("timestamp({})", selector.series(&[UPTIME])))? {
                series.values.iter().for_each(|&(point, seconds)| times[point] = Some(moment(seconds)));
            }
            Ok(times)
        };
        let mut readings: Vec<_> = scrape_times()?.into_iter().map(|time| time.map(Reading::at)).collect();
        let mut fill = |query, absorb: fn(&mut Reading, &Labels, f64)| -> Result<()> {
            for Series { labels, values } in ask(query)? {
                for (point, value) in values {
                    if let Some(reading) = &mut readings[point] {
                        absorb(reading, &labels, value);
                    }
                }
            }
            Ok(())
        };
        let plain: Vec<_> = names::COUNTERS.iter().chain(names::GAUGES).map(|(metric, _)| *metric).collect();
        fill(selector.series(&[&plain[..], &[KEYS, KEYS_WITH_TTL, AVERAGE_TTL]].concat()), absorb)?;
        fill(format!("timestamp({})", selector.series(&[INSTANCE])), describe)?;
        for metric in [CALLS, ERRORS] {
            // Without staleness marks, a series that a restart ended would linger for five minutes.
            let (series, uptime) = (selector.series(&[metric]), selector.series(&[UPTIME]));
            fill(format!("{series} and (timestamp({series}) >= scalar(min(timestamp({uptime}))))"), absorb)?;
        }
        let mut peaks = vec![0.0; grid.points];
        for series in ask(format!("max_over_time({}[{}s])", selector.series(&[MEMORY]), grid.step_ms / 1000))? {
            series.values.iter().for_each(|&(point, bytes)| peaks[point] = bytes);
        }
        // A scrape that landed between two of these queries would put one's values under another's time.
        for (reading, time) in readings.iter_mut().zip(scrape_times()?) {
            reading.take_if(|reading| Some(reading.at) != time);
        }
        let readings = tidy(readings.into_iter().zip(peaks).filter_map(|(reading, peak)| Some((reading?, peak))));
        let (address, pod) = (target.address().map(str::to_owned), target.pod().map(|pod| pod.map(str::to_owned)));
        Ok((!readings.is_empty()).then_some(Self { wanted, address, pod, readings }))
    }

    fn run_ids(&self) -> BTreeSet<&str> {
        self.readings.iter().filter_map(Reading::run_id).collect()
    }

    fn last(&self) -> Option<Moment> {
        self.readings.last().map(|reading| reading.at)
    }

    fn goes_on_as(&self, later: &Self) -> bool {
        let follows = later.readings.first().map(|reading| reading.at) > self.last();
        !self.run_ids().is_disjoint(&later.run_ids()) || (follows && self.pod.is_some() && self.pod == later.pod)
    }
}

fn moment(seconds: f64) -> Moment {
    Moment((seconds * 1000.0).round() as i64)
}

fn absorb(reading: &mut Reading, labels: &Labels, value: f64) {
    let metric = labels.get("__name__").map_or("", String::as_str);
    let label = |name| exported(labels, name).map(str::to_owned);
    match (metric, exported(labels, "db").and_then(|db| db.strip_prefix("db")?.parse().ok())) {
        (CALLS, _) => reading.calls.get_or_insert_default().extend(label("cmd").zip(Some(value as u64))),
        (ERRORS, _) => reading.errors.get_or_insert_default().extend(label("err").zip(Some(value as u64))),
        (KEYS | KEYS_WITH_TTL | AVERAGE_TTL, Some(db)) => {
            let size = reading.keyspace.get_or_insert_default().entry(db).or_default();
            match metric {
                KEYS => size.keys = value as u64,
                KEYS_WITH_TTL => size.with_ttl = value as u64,
                _ => size.average_ttl_ms = (value * 1000.0) as u64,
            }
        }
        _ => reading.fields.extend(names::field(metric).map(|field| (field, (value as i64).to_string()))),
    }
}

fn describe(reading: &mut Reading, labels: &Labels, scraped_seconds: f64) {
    if moment(scraped_seconds) == reading.at {
        let fields = names::DESCRIPTIONS.iter().filter_map(|&name| Some((name, exported(labels, name)?)));
        reading.fields.extend(fields);
    }
}

/// One reading a scrape. Its `used_memory` is the peak since the reading before, so that a long range hides none.
fn tidy(points: impl Iterator<Item = (Reading, f64)>) -> Vec<Reading> {
    let mut readings: Vec<Reading> = Vec::new();
    for (mut reading, peak) in points {
        let before = readings.last();
        if before.is_some_and(|before| before.at >= reading.at) {
            continue;
        }
        let alike = |field| before.is_some_and(|before| before.text(field) == reading.text(field));
        if alike("run_id") && alike("maxmemory") && reading.number("used_memory").is_some_and(|it| it < peak as u64) {
            reading.set_field("used_memory", peak as u64);
        }
        reading.keyspace.iter_mut().for_each(|databases| databases.retain(|_, size| size.keys > 0));
        if reading.number("total_error_replies") == Some(0) {
            reading.errors.get_or_insert_default();
        }
        readings.push(reading);
    }
    readings
}

/// One trace a node, though a node may be several targets and a target several nodes.
pub fn traces(mut histories: Vec<History>) -> Vec<Trace> {
    histories.sort_by_key(|history| history.readings.first().map(|reading| reading.at));
    let mut nodes: Vec<History> = Vec::new();
    for history in histories {
        match nodes.iter_mut().find(|node| node.goes_on_as(&history)) {
            Some(node) => {
                // Two scrapers' samples, if interleaved, could make a counter seem to fall.
                let last = node.last();
                node.readings.extend(history.readings.into_iter().filter(|reading| Some(reading.at) > last));
                (node.wanted, node.address) = (node.wanted || history.wanted, history.address);
            }
            None => nodes.push(history),
        }
    }
    nodes.into_iter().filter(|node| node.wanted).flat_map(servers_behind).collect()
}

/// An address that follows the primary leads, after a failover, to a server that was running all along.
fn servers_behind(history: History) -> Vec<Trace> {
    let mut traces: Vec<Trace> = Vec::new();
    for reading in history.readings {
        let same_run = |trace: &Trace| trace.readings.last().is_some_and(|last| last.run_id() == reading.run_id());
        let restarted = |trace: &Trace| {
            let last = trace.readings.last().zip(reading.started());
            last.is_none_or(|(last, started)| last.at <= started.to.plus_ms(1000))
        };
        let place = traces.iter().rposition(same_run).or_else(|| traces.iter().rposition(restarted));
        let place = place.unwrap_or_else(|| {
            let identity = Identity { address: history.address.clone(), ..Identity::default() };
            traces.push(Trace { identity, ..Trace::default() });
            traces.len() - 1
        });
        traces[place].readings.push(reading);
    }
    traces
}
