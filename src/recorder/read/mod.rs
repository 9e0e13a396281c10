//! Reads a recording back as evidence, also while it is being written.

mod bracket;
mod chronicle;
mod gaps;
mod hits;
mod removals;
mod search;
mod story;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};

use self::chronicle::Chronicle;
use self::story::Arrivals;
use super::store::folder;
use crate::evidence::{Event, Identity, Moment, OriginKind, Question, Reading, Source, Span, Trace};

/// Besides those that must be kept, a node's readings are thinned to two in each of this many stretches.
const STRETCHES: usize = 100;

/// `now` is on this machine's clock.
pub fn read(path: &Path, question: &Question, now: Moment) -> Result<Source> {
    folder::check_format(path)?;
    let unreadable = || format!("cannot read the recording {}; it is private to the user who made it", path.display());
    let mut chronicles: Vec<Chronicle> = Vec::new();
    for names in folder::segments(path).with_context(unreadable)?.chunk_by(|one, other| one.track == other.track) {
        let Some(track) = search::track(path, names, question).with_context(unreadable)? else { continue };
        match chronicles.iter_mut().rfind(|earlier| earlier.continues_in(&track)) {
            Some(earlier) => earlier.append(track),
            None => chronicles.push(track),
        }
    }
    // What was recorded only at other times would add nothing but noise.
    let bearing = chronicles.iter().filter(|chronicle| chronicle.bears_on(question));
    let runs: Vec<_> = bearing.flat_map(|chronicle| chronicle.runs.clone()).collect();
    chronicles.retain(|chronicle| runs.is_empty() || chronicle.runs.iter().any(|run| runs.contains(run)));

    let mut source = Source::new(OriginKind::Recording, path.display().to_string(), &question.keys);
    if chronicles.is_empty() {
        source.gaps.push(format!("The recording {} is empty.", path.display()));
    }
    let arrivals = Arrivals::in_cluster(&chronicles);
    let events = |chronicle| match question.keys[..] {
        [] => removals::events(chronicle),
        _ => story::events(chronicle, &arrivals),
    };
    let happened: Vec<_> = chronicles.iter().map(events).collect();
    for (mut chronicle, events) in chronicles.into_iter().zip(happened) {
        let (sentences, remarks) = gaps::describe(&chronicle, question, now);
        source.gaps.extend(sentences);
        story::mind_silent_field_expiry(&mut chronicle);
        chronicle.thin(question, STRETCHES);
        let others = chronicle.outline.events.drain(..).chain(remarks).collect();
        source.traces.push(Trace { events: interleave(events, others), ..trace(chronicle, question) });
    }
    Ok(source)
}

/// Places other events by their time among the recorded ones, whose own order is certain whatever the clock did.
fn interleave(recorded: Vec<Event>, mut others: Vec<Event>) -> Vec<Event> {
    others.sort_by_key(|event| event.when.from);
    let (mut others, mut all) = (others.into_iter().peekable(), Vec::new());
    for event in recorded {
        all.extend(std::iter::from_fn(|| others.next_if(|other| other.when.from < event.when.to)));
        all.push(event);
    }
    all.extend(others);
    all
}

fn trace(chronicle: Chronicle, question: &Question) -> Trace {
    let Chronicle { outline, .. } = chronicle;
    let readings: Vec<Reading> = outline.samples.iter().map(|sample| sample.reading()).collect();
    let each = |field: &'static str| readings.iter().filter_map(move |reading| reading.text(field));
    let replication_ids = ["master_replid", "master_replid2"]
        .into_iter()
        .flat_map(|field| readings.iter().filter_map(move |reading| reading.replication_id(field)));
    let identity = Identity {
        address: Some(outline.node.address),
        run_ids: each("run_id").map(str::to_owned).collect(),
        replication_ids: replication_ids.map(str::to_owned).collect(),
        cluster_id: outline.node.cluster_id,
        process_ids: each("process_id").filter_map(|id| id.parse().ok()).collect(),
        port: each("tcp_port").next_back().and_then(|port| port.parse().ok()),
        folder: None,
    };
    // Events after the window are not all read, so nothing is claimed of that time.
    let read_span = Span::new(Moment::EARLIEST, question.window.to);
    let mut coverage = outline.coverage;
    coverage.retain_mut(|coverage| coverage.span.intersection(read_span).map(|span| coverage.span = span).is_some());
    Trace {
        identity,
        asked: outline.node.asked,
        unreached: outline.gaps.last().filter(|_| readings.is_empty()).map(|(_, why)| why.clone()),
        open: outline.node.open,
        shard: outline.node.shard,
        slots: outline.node.slots,
        interval_ms: Some(outline.node.interval_ms),
        readings,
        coverage,
        ..Trace::default()
    }
}
