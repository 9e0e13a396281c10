//! One line of a timeline.

use schemars::JsonSchema;
use serde::Serialize;

use crate::evidence::{Actor, Key, Moment, Span, Ttl};

const MOST_INSTANT_MS: i64 = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Line {
    /// What happened, such as `written`, `removed` or `in_snapshot`.
    pub kind: &'static str,
    /// It happened between these two, in Unix milliseconds. An end that nothing dates is null.
    pub from_ms: Option<i64>,
    pub to_ms: Option<i64>,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub db: Option<u32>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// Null if the key has no TTL; missing if the source does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<Option<i64>>,
    /// When the last field of a hash expires, if every field has a TTL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields_deadline_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u8>,
    /// The way in which keys were removed, or the counter that rose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Box<Actor>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The name of one of the timeline's sources, or the option that the user gave.
    pub origin: String,
    /// Where in the source, such as `byte 4096` or `line 12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

impl Line {
    pub(super) fn new(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), ..Self::default() }
    }

    pub(super) fn at(self, when: Span) -> Self {
        let [from_ms, to_ms] = [when.from, when.to].map(|end| end.bounded().map(|moment| moment.0));
        Self { from_ms, to_ms, ..self }
    }

    pub(super) fn with_ttl(self, ttl: Option<Ttl>) -> Self {
        let deadline_ms = match ttl {
            Some(Ttl::None) => Some(None),
            Some(Ttl::Until(deadline)) => Some(Some(deadline.0)),
            _ => None,
        };
        Self { deadline_ms, ..self }
    }

    /// Its time, if that is known to a fraction of a second. A recorder hears of an event at the end of its span.
    pub(super) fn instant(&self) -> Option<Moment> {
        let when = self.when();
        (when.ms() < MOST_INSTANT_MS && when.from.0 % 1000 != 0).then_some(when.to)
    }

    pub fn when(&self) -> Span {
        let mut when = Span::UNBOUNDED;
        (when.from.0, when.to.0) = (self.from_ms.unwrap_or(when.from.0), self.to_ms.unwrap_or(when.to.0));
        when
    }
}
