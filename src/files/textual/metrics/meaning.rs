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
    ("CacheMisses", "keyspace_misses"),
];
const LEVELS: &[(&str, &str)] = &[
    ("BytesUsedForCache", "used_memory"),
    ("BytesUsedForMemoryDB", "used_memory"),
    ("CurrConnections", "connected_clients"),
];
/// Of a name that is written with spaces.
const MOST_WORDS: usize = 7;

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
        let named = pair("__name__");
        let words = named.as_deref().into_iter().chain(outside.split([' ', '{', '}', ',', '"', '(', ')']));
        let mut words: Vec<_> =
            words.map(without_statistic).filter(|word| !matches!(*word, "" | "-")).take(32).collect();
        // The longest name wins, so that `Used memory peak` is not taken for `used_memory`.
        let mut runs = (1..=MOST_WORDS).rev().flat_map(|count| (count..=words.len()).map(move |end| end - count..end));
        let (run, (measure, periodic)) =
            runs.find_map(|run| Some((run.clone(), measure(&words[run].join("_"), &pair)?)))?;
        words.drain(run);
        let node = ["CacheClusterId", "pod", "addr", "instance"].into_iter().find_map(pair).unwrap_or(words.join(" "));
        let node = node.rsplit('@').next().unwrap_or_default().to_owned();
        (!DERIVED.is_match(&outside)).then_some(Self { node, measure, periodic })
    }
}

fn without_statistic(word: &str) -> &str {
    let (name, last) = word.rsplit_once('_').unwrap_or(("", word));
    if ["sum", "average", "maximum", "minimum"].iter().any(|it| it.eq_ignore_ascii_case(last)) { name } else { word }
}

fn measure(word: &str, pair: &impl Fn(&str) -> Option<String>) -> Option<(Measure, bool)> {
    let letters = |text: &str| text.replace('_', "").to_ascii_lowercase();
    let own = letters(word);
    let is = |name: &str| letters(name) == own;
    let of_info = |table: &[(&str, &'static str)]| table.iter().find(|it| is(it.0) || is(it.1)).map(|it| it.1);
    let of_cloudwatch = |table: &[(&str, &'static str)]| table.iter().find(|it| is(it.0)).map(|it| it.1);
    let db = || pair("db").map(|db| db.trim_start_matches("db").parse().ok()).map_or(Some(None), |db| db.map(Some));
    Some(match () {
        // Only their spelling tells MemoryDB's counts from INFO's totals.
        () if word == "KeyspaceHits" => (Measure::Counter("keyspace_hits"), true),
        () if word == "KeyspaceMisses" => (Measure::Counter("keyspace_misses"), true),
        () if let Some(field) = of_cloudwatch(SUMS) => (Measure::Counter(field), true),
        () if let Some(field) = of_cloudwatch(LEVELS) => (Measure::Level(field), true),
        () if is("CurrItems") => (Measure::Keys(None), true),
        () if is("CurrVolatileItems") => (Measure::KeysWithTtl(None), true),
        () if is("DatabaseMemoryUsagePercentage") => (Measure::PercentOfMemoryLimit, true),
        () if is("IsMaster") || is("IsPrimary") => (Measure::IsPrimary, true),
        () if is(names::CALLS) => (Measure::Calls(pair("cmd")?), false),
        () if is(names::KEYS) => (Measure::Keys(db()?), false),
        () if is(names::KEYS_WITH_TTL) => (Measure::KeysWithTtl(db()?), false),
        () if is(names::INSTANCE) => {
            (Measure::Described(names::DESCRIPTIONS.iter().filter_map(|&it| Some((it, pair(it)?))).collect()), false)
        }
        () => (of_info(names::COUNTERS).map(Measure::Counter).or(of_info(names::GAUGES).map(Measure::Level))?, false),
    })
}

impl Measure {
    pub fn only_rises(&self) -> bool {
        matches!(self, Self::Counter(_) | Self::Calls(_))
    }
}
