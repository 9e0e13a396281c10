//! The numbers of a case that a scenario is built from. No name of a key or a host is among them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::particulars::Times;
use crate::evidence::{Moment, Span, Version};
use crate::facts::behaviour::Behaviour;
use crate::facts::node::Node;
use crate::facts::{Fact, Sheet};

/// A smaller share of the keys is turnover, and no fall.
pub const LEAST_FALL: f64 = 0.1;
const LONGEST_MS: i64 = 400 * 86_400_000;

/// The settings that steer expiry and eviction. They are read as numbers, so no text from evidence can reach the
/// configuration of a real server.
const TUNING: [(&str, RangeInclusive<u32>); 5] = [
    ("hz", 1..=500),
    ("active-expire-effort", 1..=10),
    ("maxmemory-samples", 1..=64),
    ("lfu-log-factor", 0..=1_000_000),
    ("lfu-decay-time", 0..=1_000_000),
];

/// What all the cases of one node share.
#[derive(Default)]
pub struct Site {
    pub version: Option<Version>,
    pub tuning: BTreeMap<String, String>,
    pub average_ttl_ms: Option<i64>,
    pub starts: Vec<Span>,
}

impl Site {
    pub fn of(node: &Node<'_>, db: u32) -> Self {
        let tuned = |(name, range): &(&str, RangeInclusive<u32>)| {
            let value = node.latest(Moment::LATEST, |reading| reading.setting(name)?.parse::<u32>().ok())?;
            range.contains(&value).then(|| ((*name).to_owned(), value.to_string()))
        };
        let average_ttl = node.latest(Moment::LATEST, |reading| reading.db(db).filter(|db| db.average_ttl_ms > 0));
        Self {
            version: node.version(),
            tuning: TUNING.iter().filter_map(tuned).collect(),
            average_ttl_ms: average_ttl.map(|db| db.average_ttl_ms.min(LONGEST_MS as u64) as i64),
            starts: node.runs.iter().map(|run| run.start).collect(),
        }
    }
}

/// The significant digits that numbers keep. With fewer, more cases come to the same scenario.
#[derive(Clone, Copy)]
pub struct Precision(pub u32);

impl Precision {
    pub fn round(self, number: f64) -> i64 {
        let number = (number as i64).clamp(0, LONGEST_MS);
        let unit = 10_i64.pow((number.max(1).ilog10() + 1).saturating_sub(self.0));
        (number + unit / 2) / unit * unit
    }
}

#[derive(Clone, Copy)]
pub struct Premises<'a> {
    pub sheet: &'a Sheet,
    pub site: &'a Site,
    pub times: Times,
    pub precision: Precision,
}

impl Premises<'_> {
    pub fn is_mass(self) -> bool {
        self.sheet.holds(Fact::Mass)
    }

    pub fn record(&self) -> Option<&str> {
        self.sheet.text(Fact::RecordKind)
    }

    pub fn counted(self, fact: Fact) -> bool {
        self.sheet.number(fact).is_some_and(|count| count > 0.0)
    }

    pub fn rounded(self, number: f64) -> i64 {
        self.precision.round(number)
    }

    /// The policy, if it is one that can evict on this version.
    pub fn policy(&self) -> Option<&str> {
        let policy = self.sheet.text(Fact::Policy)?;
        let has_lrm = self.site.version.is_some_and(|version| Behaviour::of(version).evicts_by_modification);
        let is_real = match policy.split_once('-')? {
            ("volatile", "ttl") | ("volatile" | "allkeys", "lru" | "lfu" | "random") => true,
            ("volatile" | "allkeys", "lrm") => has_lrm,
            _ => false,
        };
        is_real.then_some(policy)
    }

    /// The share of the keys that went, where it was enough to call a fall.
    pub fn fall(self) -> Option<f64> {
        self.sheet.number(Fact::LostShare).filter(|&share| share >= LEAST_FALL)
    }

    /// Whether a file that is said to hold the key can be trusted to, given what the restart lost.
    pub fn file_kept_it(self, fact: Fact) -> bool {
        self.sheet.holds(fact) && self.sheet.number(Fact::RestartLostShare).is_none_or(|share| share < LEAST_FALL)
    }
}
