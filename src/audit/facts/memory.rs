//! Facts about the eviction policy and the room that is left.

use super::{Fact, Node, Sheet, listed, number_setting, ratio, since_7};
use crate::evidence::Reading;
use crate::facts::counter::Counter;

const CLUSTER_SLOTS: u64 = 16384;
/// A hit rate over fewer lookups is noise.
const LEAST_LOOKUPS: u64 = 100;
const QUEUE_READS: [&str; 9] =
    ["blpop", "brpop", "blmove", "blmpop", "brpoplpush", "rpoplpush", "bzpopmin", "bzmpop", "xreadgroup"];

pub(super) fn fill(sheet: &mut Sheet, node: &Node, all: &[Node]) {
    policy(sheet, &node.reading);
    rates(sheet, &node.reading, node.later.as_ref());
    room(sheet, &node.reading);
    buffers(sheet, &node.reading);
    skew(sheet, node, all);
}

fn policy(sheet: &mut Sheet, reading: &Reading) {
    let name = reading.setting("maxmemory-policy");
    let parts = name.map(|name| match name.split_once('-') {
        _ if name == "noeviction" => ("none", "none"),
        Some(("volatile", order)) => ("volatile", order),
        other => ("all", other.map_or("other", |(_, order)| order)),
    });
    let known = |order| ["none", "lru", "lfu", "lrm", "ttl", "random"].into_iter().find(|known| *known == order);
    sheet.set(Fact::Policy, name);
    sheet.set(Fact::PolicyScope, parts.map(|(scope, _)| scope));
    sheet.set(Fact::PolicyOrder, parts.map(|(_, order)| known(order).unwrap_or("other")));
    sheet.set(Fact::Samples, number_setting(reading, "maxmemory-samples"));
    sheet.set(Fact::LfuFactor, number_setting(reading, "lfu-log-factor"));
    sheet.set(Fact::LfuDecay, number_setting(reading, "lfu-decay-time"));

    let with_ttl = reading.keyspace.as_ref().map(|all| all.values().fold(0, |sum, db| db.with_ttl.saturating_add(sum)));
    sheet.set(Fact::Keys, reading.keys());
    sheet.set(Fact::TtlShare, ratio(with_ttl, reading.keys()).or(reading.keys().map(|_| 1.0)));
    let reads = QUEUE_READS.iter().try_fold(0, |sum, command| Some(reading.calls_of(command)?.saturating_add(sum)));
    sheet.set(Fact::QueueReads, reads);
}

fn rates(sheet: &mut Sheet, first: &Reading, later: Option<&Reading>) {
    let rise = |field| later?.number(field)?.checked_sub(first.number(field)?);
    let hit_rate = |hits: Option<u64>, misses: Option<u64>| {
        ratio(hits, hits?.checked_add(misses?).filter(|&lookups| lookups >= LEAST_LOOKUPS))
    };
    let before = hit_rate(first.number("keyspace_hits"), first.number("keyspace_misses"));
    let now = hit_rate(rise("keyspace_hits"), rise("keyspace_misses"));
    sheet.set(Fact::HitRateBefore, before);
    sheet.set(Fact::HitRateNow, now);
    sheet.set(Fact::HitRateFall, before.zip(now).map(|(before, now)| (before - now).max(0.0)));
    sheet.set(Fact::Evicted, first.number("evicted_keys"));
    let removals = Counter::Removals(None).read(first);
    sheet.set(Fact::EvictedPerRemoval, ratio(first.number("evicted_keys"), removals.map(|calls| calls.max(1))));
    let elapsed_ms = later.and_then(|later| later.at.ms_since(first.at).try_into().ok());
    sheet.set(Fact::EvictedPerSecond, ratio(rise("evicted_keys"), elapsed_ms).map(|per_ms| per_ms * 1000.0));
    sheet.set(Fact::Refused, first.errors.as_ref().and_then(|errors| errors.get("OOM").copied()));
}

fn room(sheet: &mut Sheet, reading: &Reading) {
    let (limit, host) = (reading.memory_limit(), reading.number("total_system_memory").filter(|&bytes| bytes > 0));
    sheet.set(Fact::Limited, number_setting(reading, "maxmemory").map(|limit| limit > 0));
    sheet.set(Fact::Limit, limit);
    sheet.set(Fact::Used, reading.counted_memory());
    sheet.set(Fact::UsedShare, ratio(reading.counted_memory(), limit));
    sheet.set(Fact::Peak, reading.number("used_memory_peak"));
    sheet.set(Fact::Host, host);
    sheet.set(Fact::LimitOfHost, ratio(limit, host));
    let copied = reading.number("rdb_last_cow_size").max(reading.number("aof_last_cow_size"));
    sheet.set(Fact::LastCopy, copied.filter(|&bytes| bytes > 0));

    let (resident, used) = (reading.number("used_memory_rss"), reading.number("used_memory"));
    sheet.set(Fact::Resident, resident);
    sheet.set(Fact::Fragmentation, ratio(resident, used));
    sheet.set(Fact::Wasted, resident.zip(used).map(|(resident, used)| resident.saturating_sub(used)));
}

fn buffers(sheet: &mut Sheet, reading: &Reading) {
    let unbounded: Option<Vec<_>> = reading.setting("client-output-buffer-limit").map(|limits| {
        let words: Vec<_> = limits.split(' ').collect();
        // Replicas' buffers do not count against maxmemory.
        let is_unbounded = |class: &&[&str]| matches!(class, ["normal" | "pubsub", "0", "0", _]);
        words.chunks(4).filter(is_unbounded).map(|class| class[0]).collect()
    });
    let cap = reading.setting("maxmemory-clients");
    let is_capped = since_7(reading, cap.map(|cap| !matches!(cap, "0" | "0%")));
    let is_unbounded = match (unbounded.as_ref().map(|classes| !classes.is_empty()), is_capped) {
        (Some(false), _) | (_, Some(true)) => Some(false),
        (Some(true), Some(false)) => Some(true),
        _ => None,
    };
    sheet.set(Fact::BuffersCap, cap);
    sheet.set(Fact::Unbounded, is_unbounded);
    sheet.set(Fact::UnboundedClasses, unbounded.and_then(|classes| listed(&classes)));
    let used = reading.number("mem_clients_normal");
    sheet.set(Fact::Buffers, used);
    sheet.set(Fact::BuffersShare, ratio(used, reading.memory_limit()));
}

fn skew(sheet: &mut Sheet, node: &Node, all: &[Node]) {
    let slots = |node: &Node| -> u64 {
        node.trace.slots.iter().map(|&(first, last)| u64::from(last.saturating_sub(first)) + 1).sum()
    };
    let is_sharded = (1..CLUSTER_SLOTS).contains(&slots(node));
    sheet.set(Fact::Sharded, is_sharded);
    sheet.set(Fact::Slots, Some(slots(node)).filter(|&slots| slots > 0));
    let others = all.iter().filter(|other| is_sharded && slots(other) > 0 && !std::ptr::eq(*other, node));
    let others: Vec<_> = others.filter_map(|other| Some(other.reading.counted_memory()? as f64)).collect();
    let Some(own) = node.reading.counted_memory().filter(|_| !others.is_empty()) else { return };
    let mean = others.iter().sum::<f64>() / others.len() as f64;
    let excess = (own as f64 - mean).max(0.0);
    sheet.set(Fact::PeersUsed, mean);
    sheet.set(Fact::Skew, own as f64 / mean.max(1.0));
    sheet.set(Fact::Excess, excess);
    sheet.set(Fact::ExcessShare, node.reading.memory_limit().map_or(0.0, |limit| excess / limit as f64));
}
