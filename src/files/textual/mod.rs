//! Evidence in text: logs, pastes, delete logs and exported metrics.
//!
//! [`read`] takes the texts of one folder or argument together, since rotated logs share a node and a time zone, and
//! answers for each text in order. [`settings`] reads the file of `--config`.

mod clock;
mod config;
mod deletes;
mod kept;
mod lines;
mod log;
mod metrics;
mod paste;
mod scan;
mod setting;
mod stamp;
#[cfg(test)]
mod tests;
mod words;

use std::io::{BufReader, Read};

use anyhow::{Context as _, Result};
pub use config::settings;

use self::log::Log;
use self::scan::Scan;
use super::{Context, readings, text};
use crate::evidence::{OriginKind, Source, Trace};

/// Enough to hold the header of an export with a few hundred series.
const HEAD_BYTES: u64 = 64 << 10;
/// Of one text. Tying them to nodes compares each with every other.
const MOST_TRACES: usize = 500;

/// A text that is already unzipped and decoded. It is read once, as a stream, and perhaps not to its end.
pub struct Text<'a> {
    pub name: String,
    pub reader: Box<dyn Read + 'a>,
}

pub enum Outcome {
    /// The caller adds the origin's size and digest, and each trace's folder.
    Read(Source),
    /// It is none of the kinds that are read here.
    Foreign,
    /// It is one of them and cannot be used. The error names the text, the cause and the fix.
    Faulty(anyhow::Error),
}

pub fn read(texts: Vec<Text<'_>>, context: &Context<'_>) -> Vec<Outcome> {
    let (mut sources, mut logs) = (Vec::new(), Vec::new());
    for text in texts {
        sources.push(read_one(text, context).map(|found| {
            let (source, log) = found?;
            logs.extend(log.map(|log| (source.origin.name.clone(), log)));
            Some(source)
        }));
    }
    // Logs come last, since an INFO that was pasted beside one can fix its zone.
    let pasted: Vec<_> = readings(sources.iter().flatten().flatten()).collect();
    let logged = log::traces(logs, &pasted, context);
    let with_logs = sources.iter_mut().flatten().flatten().filter(|source| source.origin.kind == OriginKind::Log);
    for (source, logged) in with_logs.zip(logged) {
        let pasted = std::mem::replace(&mut source.traces, logged.traces);
        pasted.into_iter().for_each(|trace| add_to_log(trace, &mut source.traces));
        source.gaps.extend(logged.gaps);
    }
    let outcome = |source: Result<Option<Source>>| match source {
        Ok(source) => source.map(within_bounds).map_or(Outcome::Foreign, Outcome::Read),
        Err(error) => Outcome::Faulty(error),
    };
    sources.into_iter().map(outcome).collect()
}

fn within_bounds(mut source: Source) -> Source {
    if source.traces.len() > MOST_TRACES {
        source.traces.drain(..source.traces.len() - MOST_TRACES);
        source
            .gaps
            .push(format!("{} speaks of more than {MOST_TRACES} nodes; the last were kept.", source.origin.name));
    }
    source
}

/// A source of kind `Log` comes with its log lines, which are yet to be dated.
fn read_one(Text { name, mut reader }: Text<'_>, context: &Context<'_>) -> Result<Option<(Source, Option<Log>)>> {
    let mut head = Vec::new();
    reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head).with_context(|| format!("cannot read {name}"))?;
    let whole = head.as_slice().chain(reader);
    if let Some(export) = metrics::Export::recognise(&head) {
        return Ok(Some((export.read(whole, &name, context)?, None)));
    }
    if is_binary(&head) {
        return Ok(None);
    }
    let mut scan = Scan::new(context);
    let outcome = lines::for_each(BufReader::with_capacity(1 << 16, whole), |number, line| scan.line(line, number));
    let found =
        scan.finish(&name)?.filter(|(source, _)| source.origin.kind == OriginKind::DeleteLog || !is_our_json(&head));
    match (found, outcome) {
        (None, Err(error)) => Err(error).with_context(|| format!("cannot read {name}")),
        (Some((mut source, log)), Err(error)) => {
            source.gaps.push(format!("{name} could not be read to its end: {error}."));
            Ok(Some((source, log)))
        }
        (found, Ok(())) => Ok(found),
    }
}

/// Our own reports hold fields and settings, some of them a reproduction's, which would pass for a pasted INFO.
fn is_our_json(head: &[u8]) -> bool {
    text::json_object(head).is_some_and(|json| json[1..].trim_ascii_start().starts_with(b"\"format\""))
}

/// Zero bytes alone do not count: a crash or a truncation leaves runs of them in a log.
fn is_binary(head: &[u8]) -> bool {
    head.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26)).count() > head.len() / 50 + 8
}

/// An INFO in a crash report, or pasted with a log, is of the node whose process it names.
fn add_to_log(pasted: Trace, traces: &mut Vec<Trace>) {
    let is_its_node = |trace: &&mut Trace| {
        let identity = &trace.identity;
        pasted.readings.iter().any(|reading| {
            reading.number("process_id").is_some_and(|id| id > 1 && identity.process_ids.contains(&(id as u32)))
                && reading.number("tcp_port").zip(identity.port).is_none_or(|(read, logged)| read == u64::from(logged))
        })
    };
    match traces.iter_mut().find(is_its_node).filter(|_| pasted.looks.is_empty() && pasted.events.is_empty()) {
        Some(trace) => trace.readings.extend(pasted.readings),
        None => traces.push(pasted),
    }
}
