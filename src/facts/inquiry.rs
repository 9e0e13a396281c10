//! The question with all that the user said, and the window that it comes to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::{Finding, Moment, OriginKind, Question, Source, Span, Trace};

const DEFAULT_WINDOW_MS: i64 = 3_600_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inquiry {
    pub question: Question,
    /// The user's word that the key was written or seen then.
    pub seen: Option<Span>,
    pub intended_ttl: Option<IntendedTtl>,
    /// The user's own events, for the timeline.
    pub notes: Vec<(Span, String)>,
    /// The options that reach the server, without a password.
    pub connection: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntendedTtl {
    None,
    Ms(i64),
}

impl Inquiry {
    pub fn new(question: Question) -> Self {
        Self { question, seen: None, intended_ttl: None, notes: Vec::new(), connection: None }
    }

    /// Gives the window the ends that the user left open: from the earliest evidence or sighting that they gave,
    /// else an hour back, up to the latest evidence.
    pub fn close_window(&mut self, sources: &[Source], now: Moment) {
        let window = &mut self.question.window;
        let sighting = self.seen.map(|seen| seen.from);
        if window.to.bounded().is_none() {
            let live = sources.iter().filter(|source| source.origin.kind == OriginKind::Live);
            let latest = live.flat_map(dates_in).max().or_else(|| sources.iter().flat_map(dates_in).max());
            window.to = latest.filter(|&latest| latest >= window.from.max(sighting.unwrap_or_default())).unwrap_or(now);
        }
        if window.from.bounded().is_none() {
            // Prometheus is read further back than the window, and the state folder was not given by the user.
            let given = sources.iter().filter(|source| {
                !matches!(source.origin.kind, OriginKind::Live | OriginKind::State | OriginKind::Prometheus)
            });
            let usual = window.to.plus_ms(-DEFAULT_WINDOW_MS);
            // A recent save that lacks the keys is from after their loss, so it must not cut the window short.
            let starts = given
                .filter_map(|source| dates_in(source).min().filter(|&start| start < usual || !lacks_the_keys(source)));
            window.from =
                starts.chain(sighting).min().filter(|&earliest| earliest.plus_ms(20) < window.to).unwrap_or(usual);
        }
    }
}

fn lacks_the_keys(source: &Source) -> bool {
    let is_absent =
        |trace: &Trace| !trace.looks.is_empty() && trace.looks.iter().all(|look| look.finding == Finding::Absent);
    source.origin.kind == OriginKind::Rdb && source.traces.iter().all(is_absent)
}

fn dates_in(source: &Source) -> impl Iterator<Item = Moment> + '_ {
    source.traces.iter().flat_map(dates)
}

fn dates(trace: &Trace) -> impl Iterator<Item = Moment> + '_ {
    let spans = trace.looks.iter().map(|look| look.when).chain(trace.events.iter().map(|event| event.when));
    let spans = spans.chain(trace.coverage.iter().map(|coverage| coverage.span));
    // A span as wide as the world's time zones dates nothing, and an end alone is no beginning.
    let dated = spans.filter(|span| span.from.bounded().is_some() && span.ms() < 12 * 3_600_000);
    dated
        .flat_map(|span| [span.from, span.to])
        .chain(trace.readings.iter().map(|reading| reading.at))
        .filter_map(Moment::bounded)
}
