//! The JSON of `aws cloudwatch get-metric-data` and `get-metric-statistics`.

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::meaning::Meaning;
use super::{Found, Series};
use crate::evidence::Moment;
use crate::files::Context;
use crate::files::text::json_object;
use crate::files::textual::stamp::Stamp;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    metric_data_results: Vec<Metric>,
    next_token: Option<String>,
    label: String,
    datapoints: Vec<Datapoint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Metric {
    id: String,
    label: String,
    timestamps: Vec<Value>,
    values: Vec<f64>,
    status_code: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Datapoint {
    timestamp: Value,
    sum: Option<f64>,
    maximum: Option<f64>,
    average: Option<f64>,
}

pub fn recognises(head: &[u8]) -> bool {
    let has = |name: &str| json_object(head).is_some_and(|json| memchr::memmem::find(json, name.as_bytes()).is_some());
    has("\"MetricDataResults\"") || (has("\"Datapoints\"") && has("\"Label\""))
}

pub fn read(mut text: &[u8], context: &Context<'_>) -> Result<Found> {
    let (mut found, mut goes_on) = (Found::default(), false);
    while let Some(json) = json_object(text) {
        let mut pages = serde_json::Deserializer::from_slice(json).into_iter::<Page>();
        let Some(page) = pages.next() else { break };
        text = &json[pages.byte_offset()..];
        let mut page = page.context("it is not the whole JSON that `aws cloudwatch get-metric-data` writes")?;
        goes_on = page.next_token.is_some();
        if !page.label.is_empty() {
            page.metric_data_results.push(statistics(page.label, page.datapoints));
        }
        for metric in page.metric_data_results {
            add(metric, &mut found, context.now)?;
        }
    }
    found.gaps.extend(goes_on.then(|| "CloudWatch had more pages than were saved".into()));
    Ok(found)
}

fn statistics(label: String, datapoints: Vec<Datapoint>) -> Metric {
    let is_count = Meaning::of(&label).is_some_and(|meaning| meaning.measure.only_rises());
    let point =
        |point: Datapoint| Some((point.timestamp, point.sum.filter(|_| is_count).or(point.maximum).or(point.average)?));
    let (timestamps, values) = datapoints.into_iter().filter_map(point).unzip();
    Metric { label, timestamps, values, ..Metric::default() }
}

fn add(Metric { id, label, timestamps, values, status_code }: Metric, found: &mut Found, now: Moment) -> Result<()> {
    let label = if label.is_empty() { id.clone() } else { label };
    // With several nodes in one query the label may be the node's name alone.
    let names_a_node = label.contains('-') && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let by_id = || Some(Meaning { node: label.clone(), ..Meaning::of(&id).filter(|_| names_a_node)? });
    let Some(meaning) = Meaning::of(&label).or_else(by_id).filter(|meaning| meaning.periodic) else {
        found.unused.push(label);
        return Ok(());
    };
    ensure!(timestamps.len() == values.len(), "`{label:.60}` has not as many values as timestamps; export it again");
    if matches!(status_code.as_str(), "InternalError" | "Forbidden") {
        found.gaps.push(format!("CloudWatch gave the status {status_code} for `{label:.60}`"));
    }
    let moment = |time: &Value| match Stamp::parse(time.to_string().trim_matches('"'), now) {
        Some(Stamp::Exact(span)) => Ok(span.from),
        _ => bail!("`{label:.60}` has the timestamp {:.40}, which is no time with a zone", time.to_string()),
    };
    let points = timestamps.iter().map(moment).collect::<Result<Vec<_>>>()?.into_iter().zip(values);
    // Each page repeats the query's id. Two queries with one label are different nodes, or one twice.
    let label = if id.is_empty() { label } else { format!("{label} ({id})") };
    match found.series.iter_mut().find(|series| series.label == label && series.meaning == meaning) {
        Some(series) => series.points.extend(points),
        None => found.series.push(Series { label, meaning, points: points.collect() }),
    }
    Ok(())
}
