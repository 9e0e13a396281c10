//! What a written review shows beside the verdict: the timeline, the charts and their marks.
//!
//! Bundles store this, so that an old case looks as it did whatever a later release makes of its evidence.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Report;
use super::chart::{self, Chart};
use super::timeline::{Line, Timeline};
use crate::evidence::{Happening, Moment, Question, Source, Span};
use crate::facts::node::Node;
use crate::facts::series::Series;
use crate::facts::{self, Case, Fact, Inquiry, Scene};
use crate::phrase::{self, Calendar};
use crate::zone::Zone;

const MOST_TIMELINE_ROWS: usize = 25;
const MOST_CHARTED_NODES: usize = 6;
const MOST_MARKS_OF_A_KIND: usize = 5;
/// Readings that are this many times further apart than usual leave a gap.
const GAP_FACTOR: i64 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exhibits {
    /// A header, and then the events.
    pub timeline: Vec<Vec<String>>,
    pub events_left_out: u64,
    pub window: Span,
    /// The labels of evenly spaced times, from one end of the window to the other.
    pub ticks: Vec<String>,
    pub charted_nodes: Vec<String>,
    pub nodes_left_out: u64,
    pub charts: Vec<Chart>,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub kind: MarkKind,
    pub when: Span,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkKind {
    Sighting,
    Loss,
    Restart,
    Failover,
    Flush,
    Gap,
    Note,
}

impl Exhibits {
    /// They follow the keys that the report shows in full.
    pub fn new(report: &Report, sources: &[Source], inquiry: &Inquiry, zone: Zone) -> Self {
        let keys = report.examples().into_iter().filter_map(|index| inquiry.question.keys.get(index).cloned());
        let question = Question { keys: keys.collect(), ..inquiry.question.clone() };
        let inquiry = Inquiry { question, ..inquiry.clone() };
        let (scene, window) = (Scene::new(sources), inquiry.question.window);
        let calendar = Calendar { zone, day: window.to };
        let cases: Vec<_> = facts::cases(&scene, &inquiry).collect();

        let owns = |index: &usize| cases.iter().any(|case| case.home.owner == *index);
        let has_led =
            |&index: &usize| !scene.nodes[index].readings.is_empty() && scene.nodes[index].may_have_led(window);
        let mut charted: Vec<_> = (0..scene.nodes.len()).filter(|index| owns(index) || has_led(index)).collect();
        charted.sort_by_key(|index| !owns(index));
        let nodes: Vec<_> = charted.iter().take(MOST_CHARTED_NODES).map(|&index| &scene.nodes[index]).collect();

        // What the verdict rests on may be older than the window.
        let sightings = cases.iter().filter_map(|case| case.sheet.period(Fact::SightingWhen));
        let since = sightings.filter_map(|seen| seen.to.bounded()).fold(window.from, Moment::min);
        let mut timeline = Timeline::new(&inquiry, sources, Span::new(since, window.to), zone);
        let events_left_out = shorten(&mut timeline, &nodes);
        let tick = |quarter| calendar.time(window.from.plus_ms(window.ms() / 4 * quarter));
        Self {
            timeline: timeline.rows(),
            events_left_out,
            window,
            ticks: (0..=4).map(tick).collect(),
            charted_nodes: nodes.iter().map(|node| name(node).into()).collect(),
            nodes_left_out: (charted.len() - nodes.len()) as u64,
            charts: chart::charts(&nodes, window),
            marks: marks(&cases, &nodes, &inquiry, calendar),
        }
    }
}

/// Keeps the events that matter most: the key's own and the turning points, then the largest counts, then the latest.
/// Returns how many went.
fn shorten(timeline: &mut Timeline, leaders: &[&Node<'_>]) -> u64 {
    let events = &timeline.events;
    let is_central =
        |line: &Line| line.node.as_ref().is_none_or(|node| leaders.iter().any(|leader| name(leader) == node));
    // Of a key's repeated writes and looks, only the last of each kind tells anything.
    let central = events.iter().enumerate().filter(|(_, line)| line.key.is_some() && is_central(line));
    let last: HashMap<_, _> = central.map(|(index, line)| ((line.kind, &line.key), index)).collect();
    let weight = |index: usize| {
        let line = &events[index];
        let rank = match line.kind {
            "removed" | "stale" | "flush" | "swap" | "promoted" | "switched" | "crashed" | "note" | "seen" => 4,
            _ if !is_central(line) => 0,
            "saved" | "latency" | "not_in_snapshot" => 1,
            _ if last.get(&(line.kind, &line.key)) == Some(&index) => 5,
            _ if line.key.is_some() => 1,
            _ if line.count.is_some() => 2,
            _ => 3,
        };
        (rank, line.count, index)
    };
    let mut order: Vec<_> = (0..timeline.events.len()).collect();
    order.sort_by_cached_key(|&index| Reverse(weight(index)));
    let left_out = order.len().saturating_sub(MOST_TIMELINE_ROWS);
    order.truncate(MOST_TIMELINE_ROWS);
    order.sort_unstable();
    timeline.events = order.into_iter().map(|index| timeline.events[index].clone()).collect();
    left_out as u64
}

fn name<'e>(node: &Node<'e>) -> &'e str {
    node.address().unwrap_or("the server")
}

fn marks(cases: &[Case], nodes: &[&Node<'_>], inquiry: &Inquiry, calendar: Calendar) -> Vec<Mark> {
    let window = inquiry.question.window;
    let mut marks: Vec<Mark> = Vec::new();
    let mut add = |kind, when: Option<Span>, what: &str| {
        let Some(when) = when.filter(|when| when.from.bounded().is_some() && when.overlaps(window)) else { return };
        let is_known = |mark: &Mark| mark.kind == kind && mark.when.overlaps(when) && mark.text.starts_with(what);
        if !marks.iter().any(is_known) {
            marks.push(Mark { kind, when, text: format!("{what} {}", calendar.when(when)) });
        }
    };
    for Case { key, sheet, .. } in cases {
        if let Some(key) = key {
            add(MarkKind::Sighting, sheet.period(Fact::SightingWhen), &format!("{key} was last seen"));
            let missed = sheet.number(Fact::GoneBy).map(|ms| Span::at(Moment(ms as i64)));
            match sheet.period(Fact::RecordWhen) {
                Some(recorded) => add(MarkKind::Loss, Some(recorded), &format!("{key} went")),
                None => add(MarkKind::Loss, missed, &format!("{key} was found missing")),
            }
        }
        add(MarkKind::Failover, sheet.period(Fact::PromotionWhen), "Failover");
        add(MarkKind::Flush, sheet.period(Fact::FlushWhen), "Flush");
    }
    for node in nodes {
        for (_, event) in node.events.iter().rev() {
            match &event.what {
                Happening::Promoted { .. } | Happening::Switched { .. } => {
                    add(MarkKind::Failover, Some(event.when), "Failover");
                }
                Happening::Flush { .. } => add(MarkKind::Flush, Some(event.when), "Flush"),
                Happening::Remark { text } if text.starts_with("gap in the recording") => {
                    add(MarkKind::Gap, Some(event.when), &format!("Gap in the evidence of {}", name(node)));
                }
                _ => {}
            }
        }
        node.runs.iter().for_each(|run| add(MarkKind::Restart, Some(run.start), &format!("{} started", name(node))));
        for hole in holes(node, window) {
            add(MarkKind::Gap, Some(hole), &format!("Gap in the evidence of {}", name(node)));
        }
    }
    inquiry.notes.iter().for_each(|(when, text)| add(MarkKind::Note, Some(*when), &phrase::printable(text)));

    marks.sort_by_key(|mark| (mark.kind, Reverse(mark.when.from)));
    let latest = marks.chunk_by(|a, b| a.kind == b.kind).flat_map(|alike| alike.iter().take(MOST_MARKS_OF_A_KIND));
    let mut marks: Vec<_> = latest.cloned().collect();
    marks.sort_by_key(|mark| mark.when.from);
    marks
}

/// Where a source that reads a node at a steady pace has no readings.
fn holes(node: &Node<'_>, window: Span) -> Vec<Span> {
    let between = |series: &Series<'_>| -> Vec<Span> {
        let times: Vec<_> = series.epochs.iter().flat_map(|epoch| &epoch.readings).map(|reading| reading.at).collect();
        times.windows(2).map(|pair| Span::new(pair[0], pair[1])).filter(|span| span.overlaps(window)).collect()
    };
    let between = node.series.iter().map(between).max_by_key(Vec::len).unwrap_or_default();
    let mut lengths: Vec<_> = between.iter().map(|span| span.ms()).filter(|&ms| ms >= 100).collect();
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).filter(|_| lengths.len() >= 4);
    between.into_iter().filter(|span| usual.is_some_and(|usual| span.ms() / GAP_FACTOR > *usual)).collect()
}
