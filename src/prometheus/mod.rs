//! Counter history from redis_exporter's metrics, through Prometheus's HTTP API.
//!
//! [`read`] finds the series of the nodes in `known`, or those that the selector names, and gives a trace for each
//! node, with readings under INFO's field names.

mod api;
mod history;
pub mod names;
mod options;
mod selector;
mod targets;

use anyhow::{Context, Result, ensure};
pub use options::{Credentials, Options};
pub use selector::Selector;

use self::api::{Api, Grid};
use self::history::History;
use crate::evidence::{Moment, OriginKind, Question, Source, Span};
use crate::phrase;

const DEFAULT_WINDOW_MS: i64 = 3_600_000;
/// Read on each side, so that a scrape stands at or beyond each end of the window.
const MARGIN_MS: i64 = 120_000;
/// Well under the API's limit of 11,000 points a series.
const MOST_POINTS: usize = 2000;
const MOST_POINTS_OF_ALL_NODES: usize = 20_000;

pub fn read(options: &Options, question: &Question, known: &[Source], now: Moment) -> Result<Source> {
    let name = options.name();
    let to = question.window.to.min(now);
    let window = Span::new(question.window.from.bounded().unwrap_or(to.plus_ms(-DEFAULT_WINDOW_MS)).min(to), to);
    let from = window.from.plus_ms(-window.ms() - MARGIN_MS).max(Moment::EARLIEST);
    let range = Span::new(from, to.plus_ms(MARGIN_MS).min(now));
    let histories = histories(options, range, known).with_context(|| format!("cannot use Prometheus at {name}"))?;
    let mut source = Source::new(OriginKind::Prometheus, &name, &question.keys);
    source.traces = history::traces(histories);
    for trace in &source.traces {
        let times: Vec<_> = trace.readings.iter().map(|reading| reading.at).collect();
        let node = trace.identity.address.as_deref().unwrap_or("the node");
        source.gaps.extend(
            longest_silence_ms(&times, window)
                .map(|ms| format!("Prometheus has no sample of {node} for {} of the window.", phrase::duration(ms))),
        );
    }
    Ok(source)
}

fn histories(options: &Options, range: Span, known: &[Source]) -> Result<Vec<History>> {
    let api = Api::new(options)?;
    let all = targets::find(&api, &options.selector, range)?;
    let chosen = targets::choose(&all, &options.selector, known)?;
    let grid = Grid::over(range, (MOST_POINTS_OF_ALL_NODES / chosen.len()).min(MOST_POINTS));
    let mut histories = Vec::new();
    for (target, wanted) in chosen {
        histories.extend(History::fetch(&api, target, &all, grid, wanted)?);
    }
    ensure!(
        histories.iter().any(|history| history.wanted),
        "it holds no sample of the node near the window; check --since, its retention, and that redis_up is 1"
    );
    Ok(histories)
}

/// The longest stretch of the window without a sample, if it is several times the usual distance between two.
fn longest_silence_ms(times: &[Moment], window: Span) -> Option<i64> {
    let mut distances: Vec<_> = times.windows(2).map(|pair| pair[1].ms_since(pair[0])).collect();
    distances.sort_unstable();
    let usual_ms = distances.get(distances.len() / 2).copied().unwrap_or(0);
    let edges = [&[Moment::EARLIEST], times, &[Moment::LATEST]].concat();
    let silences = edges.windows(2).filter_map(|pair| Span::new(pair[0], pair[1]).intersection(window));
    silences.map(Span::ms).max().filter(|&ms| ms > 3 * usual_ms)
}
