//! Everything that the evidence says of a key and its servers, as one ordered story. It draws no conclusion.

mod line;
mod order;
mod readings;
mod render;
mod story;
mod wording;

use schemars::JsonSchema;
use serde::Serialize;

pub use line::Line;

use super::Window;
use crate::evidence::{Key, Moment, Origin, OriginKind, Source, Span};
use crate::facts::{Inquiry, Scene};
use crate::phrase::{self, Calendar};
use crate::zone::Zone;

#[derive(Serialize, JsonSchema)]
pub struct Timeline {
    pub format: u32,
    pub keys: Vec<Key>,
    pub db: u32,
    /// As given, or else the time that the events cover.
    pub window: Window,
    /// Oldest first. The order within one source is certain; between sources it is only as good as their times.
    pub events: Vec<Line>,
    pub sources: Vec<Described>,
    pub gaps: Vec<String>,
    #[serde(skip)]
    calendar: Calendar,
}

#[derive(Serialize, JsonSchema)]
pub struct Described {
    #[serde(flatten)]
    pub origin: Origin,
    /// Of the server that wrote an RDB or an AOF's base, and where its data stood in the replication stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_offset: Option<u64>,
}

impl Timeline {
    /// Only the ends that the user gave to the window, `given`, hide anything.
    pub fn new(inquiry: &Inquiry, sources: &[Source], given: Span, zone: Zone) -> Self {
        let (scene, question) = (Scene::new(sources), &inquiry.question);
        let calendar = Calendar { zone, day: question.window.to };
        let mut events = story::tell(&scene, inquiry, calendar);
        let (told, mut gaps) = (events.len(), scene.gaps.clone());
        // A file that holds the key is the way to get it back, however old.
        events.retain(|line| line.when().overlaps(given) || line.kind == "in_snapshot");
        if events.len() < told {
            let hidden = phrase::counted((told - events.len()) as u64, "event");
            gaps.push(format!("Not shown, as outside the window: {hidden}."));
        }
        let dates = || events.iter().flat_map(|line| [line.from_ms, line.to_ms]).flatten().map(Moment);
        let from = given.from.bounded().or(dates().min()).unwrap_or(question.window.from);
        let to = given.to.bounded().or(dates().max()).unwrap_or(question.window.to).max(from);
        Self {
            format: super::FORMAT,
            keys: question.keys.clone(),
            db: question.db,
            window: Window::of(Span::new(from, to), calendar),
            events,
            sources: scene.sources.iter().copied().map(describe).collect(),
            gaps,
            calendar,
        }
    }
}

fn describe(source: &Source) -> Described {
    let file = source.traces.first().filter(|_| is_persistence(source.origin.kind));
    Described {
        origin: source.origin.clone(),
        version: file.and_then(|trace| trace.version).map(|version| version.to_string()),
        replication_id: file.and_then(|trace| trace.identity.replication_ids.first().cloned()),
        replication_offset: file.and_then(|trace| trace.offset),
    }
}

fn is_persistence(kind: OriginKind) -> bool {
    matches!(kind, OriginKind::Rdb | OriginKind::Aof)
}
