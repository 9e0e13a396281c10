//! What a series holds and which node it is of, by its label.

use std::sync::LazyLock;

use regex::Regex;

use crate::files::textual::lines::pattern;
use crate::prometheus::names;

/// CloudWatch's counts for each period, and the counters that they are differences of.
const SUMS: &[(&str, &str)] = &[
    ("Evictions", "evicted_keys"),
    ("Reclaimed", "expired_keys"),
    ("CacheHits", "keyspace_hits"),
    ("KeyspaceHits", "keyspace_hits"),
    ("CacheMisses", "keyspace_misses"),
    ("KeyspaceMisses", "keyspace_misses"),
];
const LEVELS: &[(&str, &str)] = &[
    ("BytesUsedForCache", "used_memory"),
    ("BytesUsedForMemoryDB", "used_memory"),
    ("CurrConnections", "connected_clients"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    Counter(&'static str),
    Level(&'static str),
    Calls(String),
    /// Of one database, or of all.
    Keys(Option<u32>),
    KeysWithTtl(Option<u32>),
    PercentOfMemoryLimit,
    IsPrimary,
    /// INFO's fields that hold wherever the series has a value.
    Described(Vec<(&'static str, String)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    pub node: String,
    pub measure: Measure,
    /// CloudWatch's kind: each value stands for the period that begins at its time.
    pub periodic: bool,
}

impl Meaning {
    /// `None` for a rate or any other function of a counter, since its changes cannot be dated.
    pub fn of(label: &str) -> Option<Self> {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\w+)="*([^",}]*)"*"#));
        static DERIVED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)\w\(|\[\d+[smh]\]|(\b|_)(i?rate|increase|delta|per|ratio|samplecount|p\d\d)(\b|_)|/s")
        });
        let pair = |name: &str| PAIR.captures_iter(label).find(|pair| &pair[1] == name).map(|pair| pair[2].to_owned());
        let outside = PAIR.replace_all(label, " ");
        let mut words: Vec<_> =
            outside.split([' ', '{', '}', ',', '"', '(', ')']).filter(|it| !it.is_empty()).collect();
        let named = pair("__name__");
        words.extend(named.as_deref());
        let (at, (measure, periodic)) =
            words.iter().enumerate().find_map(|(at, word)| Some((at, measure(word, &pair)?)))?;
        words.remove(at);
        words.retain(|word| !matches!(*word, "Sum" | "Average" | "Maximum" | "Minimum" | "-"));
        let node = ["CacheClusterId", "pod", "addr", "instance"].into_iter().find_map(pair).unwrap_or(words.join(" "));
        let node = node.rsplit('@').next().unwrap_or_default().to_owned();
        (!DERIVED.is_match(&outside)).then_some(Self { node, measure, periodic })
    }
}

fn measure(word: &str, pair: &impl Fn(&str) -> Option<String>) -> Option<(Measure, bool)> {
    let stem = ["_Sum", "_Average", "_Maximum", "_Minimum"].iter().find_map(|it| word.strip_suffix(it)).unwrap_or(word);
    let of_cloudwatch = |table: &[(&str, &'static str)]| table.iter().find(|(name, _)| *name == stem).map(|it| it.1);
    let periodic = match stem {
        "CurrItems" => Some(Measure::Keys(None)),
        "CurrVolatileItems" => Some(Measure::KeysWithTtl(None)),
        "DatabaseMemoryUsagePercentage" => Some(Measure::PercentOfMemoryLimit),
        "IsMaster" | "IsPrimary" => Some(Measure::IsPrimary),
        _ => of_cloudwatch(SUMS).map(Measure::Counter).or(of_cloudwatch(LEVELS).map(Measure::Level)),
    };
    if let Some(measure) = periodic {
        return Some((measure, true));
    }
    let word = word.to_ascii_lowercase();
    let of_info = |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == word || it.1 == word).map(|it| it.1);
    let db = || pair("db").map(|db| db.trim_start_matches("db").parse().ok()).map_or(Some(None), |db| db.map(Some));
    let measure = match word.as_str() {
        names::CALLS => Measure::Calls(pair("cmd")?),
        names::KEYS => Measure::Keys(db()?),
        names::KEYS_WITH_TTL => Measure::KeysWithTtl(db()?),
        names::INSTANCE => {
            Measure::Described(names::DESCRIPTIONS.iter().filter_map(|&it| Some((it, pair(it)?))).collect())
        }
        _ => of_info(names::COUNTERS).map(Measure::Counter).or(of_info(names::GAUGES).map(Measure::Level))?,
    };
    Some((measure, false))
}

impl Measure {
    pub fn only_rises(&self) -> bool {
        matches!(self, Self::Counter(_) | Self::Calls(_))
    }
}

/// CloudWatch's name for a query's id, such as `evictions`, which must begin in lower case.
pub fn cloudwatch_name(id: &str) -> Option<&'static str> {
    let names = SUMS.iter().chain(LEVELS).map(|(name, _)| *name).chain(["CurrItems", "CurrVolatileItems"]);
    names.into_iter().find(|name| name.eq_ignore_ascii_case(&id.replace('_', "")))
}
