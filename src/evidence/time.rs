//! Instants and stretches of time, on the clock of the server that they describe.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Unix time in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Moment(pub i64);

impl Moment {
    /// Stands for "no known beginning".
    pub const EARLIEST: Self = Self(0);
    /// Stands for "no known end": the last millisecond of the year 9999.
    pub const LATEST: Self = Self(253_402_300_799_999);

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    #[must_use]
    pub fn plus_ms(self, ms: i64) -> Self {
        Self(self.0.saturating_add(ms))
    }

    pub fn ms_since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    /// `None` for [`Self::EARLIEST`] and [`Self::LATEST`].
    pub fn bounded(self) -> Option<Self> {
        (Self::EARLIEST < self && self < Self::LATEST).then_some(self)
    }
}

/// A stretch of time with both ends included. As the date of an event it means "at some point in here".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub from: Moment,
    pub to: Moment,
}

impl Span {
    pub const UNBOUNDED: Self = Self { from: Moment::EARLIEST, to: Moment::LATEST };

    pub fn new(from: Moment, to: Moment) -> Self {
        Self { from, to }
    }

    pub fn at(moment: Moment) -> Self {
        Self::new(moment, moment)
    }

    /// The whole second that a Unix timestamp stands for.
    pub fn second(seconds: i64) -> Self {
        let from = Moment::from_seconds(seconds);
        Self::new(from, from.plus_ms(999))
    }

    pub fn ms(self) -> i64 {
        self.to.ms_since(self.from)
    }

    pub fn contains(self, moment: Moment) -> bool {
        self.from <= moment && moment <= self.to
    }

    pub fn encloses(self, inner: Self) -> bool {
        self.from <= inner.from && inner.to <= self.to
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        self.overlaps(other).then(|| Self::new(self.from.max(other.from), self.to.min(other.to)))
    }

    /// The shortest span that holds both.
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.from.min(other.from), self.to.max(other.to))
    }
}
