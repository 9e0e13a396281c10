//! Facts from the sample of keys. Names leave this file only as prefixes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Fact, Node, Sheet, listed, switch};
use crate::audit::prefix::{self, mentions};
use crate::audit::sample::Sampled;
use crate::evidence::{Moment, Reading, Ttl};
use crate::phrase;

const LOCK_WORDS: [&str; 7] = ["lock", "locks", "mutex", "redlock", "lease", "semaphore", "leader"];
const QUEUE_WORDS: [&str; 13] =
    ["queue", "queues", "job", "jobs", "task", "tasks", "bull", "celery", "sidekiq", "resque", "rq", "asynq", "outbox"];
const PASSING_WORDS: [&str; 7] = ["cache", "cached", "session", "sessions", "sess", "tmp", "temp"];
const LAZY_SETTINGS: [&str; 4] =
    ["lazyfree-lazy-expire", "lazyfree-lazy-eviction", "lazyfree-lazy-user-del", "lazyfree-lazy-server-del"];

/// Fewer sampled keys than this say nothing of a prefix.
const LEAST_KEYS: usize = 20;
/// Steady writes with a TTL shorter than this put a large share of their deadlines in every second.
const LEAST_BUNCH_WAIT_MS: i64 = 10_000;
const LEAST_BUNCH_SHARE: f64 = 0.25;
const MOST_NAMED_PREFIXES: usize = 4;

/// The sampled keys of one prefix.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Group {
    pub prefix: String,
    pub sampled: u64,
    pub estimated_keys: u64,
    /// Of those sampled.
    pub without_ttl: Option<u64>,
    pub largest_bytes: Option<u64>,
}

type ByPrefix<'a> = BTreeMap<String, Vec<&'a Sampled>>;

pub(super) fn fill(sheet: &mut Sheet, node: &Node) -> Vec<Group> {
    settings(sheet, &node.reading);
    let Some(sample) = &node.sample else { return Vec::new() };
    let names: Vec<_> = sample.keys.iter().map(|key| key.name.0.as_slice()).collect();
    let mut groups = ByPrefix::new();
    for (prefix, key) in prefix::patterns(&names).into_iter().zip(&sample.keys) {
        groups.entry(prefix).or_default().push(key);
    }

    sheet.set(Fact::Sampled, sample.keys.len() as u64);
    sheet.set(Fact::Stale, sample.backlog.map(|backlog| backlog.stale_keys));
    sheet.set(Fact::StaleShare, sample.backlog.map(|backlog| backlog.stale_keys as f64 / backlog.among.max(1) as f64));
    // A blocked command leaves its part of every key unknown.
    let shows = |known: fn(&Sampled) -> bool| sample.keys.is_empty() || sample.keys.iter().any(known);
    let (ttls, types) = (shows(|key| key.held.ttl != Ttl::Unknown), shows(|key| key.held.type_name.is_some()));
    if ttls {
        missing_ttls(sheet, &groups);
        bunches(sheet, &groups, node.later.as_ref().unwrap_or(&node.reading).at);
    }
    if ttls && types {
        locks_and_queues(sheet, &groups);
    }
    if types && shows(|key| key.held.bytes.is_some()) {
        biggest(sheet, &groups);
    }

    let group = |(prefix, keys): (String, Vec<&Sampled>)| Group {
        prefix,
        sampled: keys.len() as u64,
        estimated_keys: estimate(keys.iter().copied()).round() as u64,
        without_ttl: ttls.then(|| keys.iter().filter(|key| lasts(key)).count() as u64),
        largest_bytes: keys.iter().filter_map(|key| key.held.bytes).max(),
    };
    let mut groups: Vec<_> = groups.into_iter().map(group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.estimated_keys));
    groups
}

fn settings(sheet: &mut Sheet, reading: &Reading) {
    let off: Vec<_> = LAZY_SETTINGS.into_iter().filter(|name| switch(reading, name) == Some(false)).collect();
    let is_known = !off.is_empty() || LAZY_SETTINGS.iter().all(|name| reading.setting(name).is_some());
    sheet.set(Fact::Lazy, is_known.then_some(off.is_empty()));
    sheet.set(Fact::NotLazy, listed(&off));
    let percent = reading.text("expired_stale_perc").and_then(|percent| percent.parse::<f64>().ok());
    sheet.set(Fact::StaleEstimate, percent.map(|percent| percent / 100.0));
}

fn lasts(key: &Sampled) -> bool {
    key.held.ttl == Ttl::None
}

fn estimate<'a>(keys: impl Iterator<Item = &'a Sampled>) -> f64 {
    keys.fold(0.0, |sum, key| sum + key.weight)
}

/// Sums `count` over the prefixes, and names those that add the most: `cart:* (12 of 40 sampled)`.
fn tally(groups: &ByPrefix<'_>, count: impl Fn(&str, &[&Sampled]) -> usize) -> (u64, Option<String>) {
    let mut counts: Vec<_> = groups.iter().map(|(prefix, keys)| (count(prefix, keys), prefix, keys.len())).collect();
    counts.retain(|(count, ..)| *count > 0);
    counts.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
    let name = |&(count, prefix, of): &(usize, &String, usize)| {
        format!("{prefix} ({} of {} sampled)", phrase::count(count as u64), phrase::count(of as u64))
    };
    let mut named: Vec<_> = counts.iter().take(MOST_NAMED_PREFIXES).map(name).collect();
    named.extend((counts.len() > named.len()).then(|| format!("and {} more", counts.len() - named.len())));
    (counts.iter().map(|(count, ..)| *count as u64).sum(), listed(&named))
}

fn missing_ttls(sheet: &mut Sheet, groups: &ByPrefix<'_>) {
    let lasting = |keys: &[&Sampled]| keys.iter().filter(|key| lasts(key)).count();
    let all = || groups.values().flatten().copied();
    sheet.set(Fact::Lasting, estimate(all().filter(|key| lasts(key))) / estimate(all()).max(1.0));
    sheet.set(Fact::LastingPrefixes, tally(groups, |_, keys| lasting(keys)).1);

    let (missing, prefixes) = tally(groups, |prefix, keys| {
        let should_expire = 2 * lasting(keys) <= keys.len() || mentions(prefix.as_bytes(), &PASSING_WORDS);
        // A few lasting keys among many, such as an index or a counter, are by design.
        let is_many = lasting(keys) >= 5 && 50 * lasting(keys) >= keys.len();
        if prefix != prefix::NONE && keys.len() >= LEAST_KEYS && should_expire && is_many { lasting(keys) } else { 0 }
    });
    sheet.set(Fact::Forgotten, missing);
    sheet.set(Fact::ForgottenPrefixes, prefixes);
}

/// Keys of one prefix whose deadlines fall within one second.
struct Bunch {
    estimated_keys: f64,
    /// Of the prefix's keys that have a deadline.
    share: f64,
    at: Moment,
}

impl Bunch {
    fn largest_of(keys: &[&Sampled], now: Moment) -> Option<Self> {
        let dated =
            keys.iter().filter_map(|key| if let Ttl::Until(at) = key.held.ttl { Some((at, *key)) } else { None });
        let mut dated: Vec<_> = dated.collect();
        dated.sort_by_key(|(at, _)| *at);
        let second_from = |start: usize| {
            let rest = &dated[start..];
            &rest[..rest.partition_point(|(at, _)| at.ms_since(rest[0].0) < 1000)]
        };
        let distant = dated.partition_point(|(at, _)| at.ms_since(now) < LEAST_BUNCH_WAIT_MS);
        let members = (distant..dated.len()).map(second_from).max_by_key(|members| members.len())?;
        let share = members.len() as f64 / dated.len() as f64;
        let bunch = Self { estimated_keys: estimate(members.iter().map(|(_, key)| *key)), share, at: members[0].0 };
        (members.len() >= LEAST_KEYS && share >= LEAST_BUNCH_SHARE).then_some(bunch)
    }
}

fn bunches(sheet: &mut Sheet, groups: &ByPrefix<'_>, now: Moment) {
    let bunches = groups.iter().filter_map(|(prefix, keys)| Some((prefix, Bunch::largest_of(keys, now)?)));
    sheet.set(Fact::Bunched, 0.0);
    if let Some((prefix, bunch)) = bunches.max_by_key(|(_, bunch)| bunch.estimated_keys as u64) {
        sheet.set(Fact::Bunched, bunch.estimated_keys);
        sheet.set(Fact::BunchShare, bunch.share);
        sheet.set(Fact::BunchPrefix, prefix.as_str());
        sheet.set(Fact::BunchIn, bunch.at.ms_since(now));
    }
}

fn locks_and_queues(sheet: &mut Sheet, groups: &ByPrefix<'_>) {
    let Some(scope) = sheet.text(Fact::PolicyScope).map(str::to_owned) else { return };
    let is_evictable = |key: &Sampled| scope == "all" || (scope == "volatile" && !lasts(key));
    let count = |is_one: fn(&[u8], &str) -> bool| {
        let is_one = |key: &Sampled| is_one(&key.name.0, key.held.type_name.as_deref().unwrap_or_default());
        tally(groups, |_, keys| keys.iter().filter(|key| is_evictable(key) && is_one(key)).count())
    };
    let (locks, prefixes) = count(|name, kind| matches!(kind, "string" | "hash") && mentions(name, &LOCK_WORDS));
    sheet.set(Fact::Locks, locks);
    sheet.set(Fact::LockPrefixes, prefixes);
    let (queues, prefixes) =
        count(|name, kind| kind == "stream" || (matches!(kind, "list" | "zset") && mentions(name, &QUEUE_WORDS)));
    sheet.set(Fact::Queues, queues);
    sheet.set(Fact::QueuePrefixes, prefixes);
}

/// A string is one allocation, and is freed at once whatever its size.
fn biggest(sheet: &mut Sheet, groups: &ByPrefix<'_>) {
    let keys = groups.iter().flat_map(|(prefix, keys)| keys.iter().map(move |key| (prefix, &key.held)));
    let biggest =
        keys.filter(|(_, held)| held.type_name.as_deref() != Some("string")).max_by_key(|(_, held)| held.bytes);
    sheet.set(Fact::Biggest, biggest.and_then(|(_, held)| held.bytes).unwrap_or(0));
    sheet.set(Fact::BiggestType, biggest.and_then(|(_, held)| held.type_name.clone()));
    sheet.set(Fact::BiggestPrefix, biggest.map(|(prefix, _)| prefix.as_str()));
}
