//! Facts about memory, the eviction policy and its candidates, and how likely it was to pick this key.

use super::counter::{Counter, Interval, Rise};
use super::node::Node;
use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Happening, OriginKind, Reading, Span};

/// Which keys a policy may pick, and how it chooses among them.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Never,
    Picks { volatile: bool, order: Order },
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    LeastRecentlyUsed,
    LeastRecentlyModified,
    LeastFrequentlyUsed,
    Random,
    SoonestToExpire,
}

impl Policy {
    fn named(name: &str) -> Option<Self> {
        let Some((scope, order)) = name.split_once('-') else { return (name == "noeviction").then_some(Self::Never) };
        let order = match order {
            "lru" => Order::LeastRecentlyUsed,
            "lrm" => Order::LeastRecentlyModified,
            "lfu" => Order::LeastFrequentlyUsed,
            "random" => Order::Random,
            "ttl" => Order::SoonestToExpire,
            _ => return None,
        };
        matches!(scope, "allkeys" | "volatile").then_some(Self::Picks { volatile: scope == "volatile", order })
    }

    fn words(self) -> String {
        let Self::Picks { volatile, order } = self else { return "evicts nothing".into() };
        let preference = match order {
            Order::LeastRecentlyUsed => "idle ones first",
            Order::LeastRecentlyModified => "long unchanged ones first",
            Order::LeastFrequentlyUsed => "seldom used ones first",
            Order::Random => "at random",
            Order::SoonestToExpire => "the nearest deadline first",
        };
        format!("{}, {preference}", if volatile { "picks only keys with a TTL" } else { "may pick any key" })
    }

    fn candidates(self, reading: &Reading) -> Option<u64> {
        let volatile = matches!(self, Self::Picks { volatile: true, .. });
        Some(
            reading
                .keyspace
                .as_ref()?
                .values()
                .fold(0, |sum, db| if volatile { db.with_ttl } else { db.keys }.saturating_add(sum)),
        )
    }
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let readings = stretch.owner().readings_around(stretch.span());
    memory(sheet, stretch, readings);
    let rise = stretch.unrecorded_rise(Counter::EVICTED, |sees| sees.eviction);
    rise.into_iter().for_each(|rise| counts(sheet, stretch, rise));
    let has_no_record = stretch.life().is_some_and(|life| life.record.is_none());
    sheet.set(
        Fact::EvictionSilent,
        has_no_record && stretch.is_covered(stretch.span(), |sees| sees.eviction, Counter::EVICTED),
    );

    // If the policy changed, the one that could do the most is the one in question.
    let on_primaries = stretch.primaries().flat_map(|node| node.readings_around(stretch.span()));
    let names = on_primaries
        .filter_map(|reading| reading.setting("maxmemory-policy"))
        .chain(stretch.at_end(|r| r.setting("maxmemory-policy")));
    let name = names.max_by_key(|name| (*name != "noeviction", name.starts_with("allkeys")));
    sheet.set(Fact::Policy, name);
    let Some(policy) = name.and_then(Policy::named) else { return };
    sheet.set(Fact::PolicyPicks, policy.words());

    let more_than_zero = |fact| sheet.number(fact).is_some_and(|count| count > 0.0);
    let reconfigured = stretch.rise(Counter::ConfigSets).is_some_and(|rise| rise.at_least > 0);
    let eligible = match policy {
        Policy::Never => (!more_than_zero(Fact::EvictionsSeen)).then_some(false),
        Policy::Picks { volatile: false, .. } => Some(true),
        Policy::Picks { .. } => {
            let may_have_got_one = more_than_zero(Fact::TtlCommandsSeen) && !sheet.holds(Fact::DeadlineCurrent);
            sheet.flag(Fact::HasDeadline).filter(|&has_ttl| has_ttl || !(reconfigured || may_have_got_one))
        }
    };
    // A former primary that was never read may have had another policy.
    let knows_every_policy = sheet.flag(Fact::Limited).is_some();
    sheet.set(Fact::Eligible, eligible.filter(|&eligible| eligible || knows_every_policy));
    let candidates = readings.iter().filter_map(|reading| policy.candidates(reading)).max();
    sheet.set(Fact::Candidates, candidates);
    if let Some((rise, candidates)) = rise.zip(candidates) {
        chances(sheet, stretch, policy, rise, candidates);
    }
}

fn memory(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, readings: &[&Reading]) {
    let limits: Vec<u64> = readings.iter().filter_map(|reading| reading.setting("maxmemory")?.parse().ok()).collect();
    let configured = stretch.at_end(|reading| reading.setting("maxmemory")?.parse::<u64>().ok());
    let is_limited = |node: &Node<'_>| {
        let ever = node.readings_around(stretch.span()).iter().any(|reading| reading.memory_limit().is_some());
        node.latest(stretch.span().to, |reading| reading.setting("maxmemory")).map(|limit| ever || limit != "0")
    };
    let limited = stretch.primaries().try_fold(false, |any, node| Some(any || is_limited(node)?));
    sheet.set(Fact::Limited, limited.filter(|&limited| limited || !stretch.has_unseen_primary));
    let effective = |limit: &u64| if *limit == 0 { u64::MAX } else { *limit };
    let steps: Vec<_> = limits.windows(2).map(|pair| effective(&pair[1]).cmp(&effective(&pair[0]))).collect();
    let logged = stretch.events().any(|(piece, event)| {
        piece.kind() == OriginKind::Log
            && matches!(&event.what, Happening::Command { name } if name == "config set maxmemory")
    });
    let change = match (steps.iter().any(|step| step.is_lt()) || logged, steps.iter().any(|step| step.is_gt())) {
        (true, _) => Some("lowered"),
        (_, true) => Some("raised"),
        _ => readings.first().is_some_and(|first| first.at <= stretch.span().from).then_some("none"),
    };
    sheet.set(Fact::LimitChange, change);
    sheet.set(Fact::LimitBefore, limits.first().copied().filter(|&limit| limit > 0));

    let Some(limit) = limits.iter().copied().chain(configured).filter(|&limit| limit > 0).min() else { return };
    let share = |bytes: Option<u64>| bytes.map(|bytes| bytes as f64 / limit as f64);
    sheet.set(Fact::MemoryLimit, limit);
    sheet.set(Fact::MemoryShare, share(stretch.at_end(Reading::counted_memory)));
    let peak = readings
        .iter()
        .flat_map(|reading| [reading.number("used_memory_peak"), reading.number("used_memory")])
        .flatten()
        .max();
    sheet.set(Fact::MemoryPeakShare, share(peak));
    let buffers = |reading: &&Reading| {
        Some(reading.number("mem_clients_normal")?.saturating_sub(reading.footprint_bytes.unwrap_or(0)))
    };
    sheet.set(Fact::ClientShare, share(readings.iter().filter_map(buffers).max()));
}

fn counts(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, rise: Rise) {
    sheet.set(Fact::EvictionsSeen, rise.seen);
    sheet.set(Fact::EvictionsAtLeast, rise.at_least);
    sheet.set(Fact::EvictionsAtMost, rise.at_most());
    sheet.set(Fact::EvictionsExpected, rise.expected);
    sheet.set(Fact::EvictionsWhen, rise.reach);
    let span = stretch.span();
    let earlier =
        stretch.rise_over(Counter::EVICTED, Interval::exactly(Span::new(span.from.plus_ms(-span.ms()), span.from)));
    sheet.set(
        Fact::EvictionsEarlier,
        earlier.filter(|rise| rise.reach.ms() <= span.ms() * 3 / 2).and_then(Rise::at_most),
    );

    let looks = stretch
        .owner()
        .pieces
        .iter()
        .filter(|piece| matches!(piece.kind(), OriginKind::Live | OriginKind::State | OriginKind::Snapshot));
    let (mut connections, mut footprint_keys) = (0, 0);
    for reading in
        looks.filter_map(|piece| piece.trace.readings.first()).filter(|reading| rise.reach.contains(reading.at))
    {
        let footprint = reading.footprint_bytes.filter(|&bytes| reading.headroom().is_some_and(|room| room < bytes));
        let key_bytes = reading
            .number("used_memory_dataset")
            .zip(reading.keys())
            .map(|(bytes, keys)| (bytes / keys.max(1)).max(50));
        connections += 1;
        footprint_keys += footprint.zip(key_bytes).map_or(0, |(footprint, key_bytes)| footprint / key_bytes + 1);
    }
    let few = sheet.text(Fact::LimitChange) != Some("lowered") && rise.seen > 0 && rise.seen <= footprint_keys;
    let traffic = |field, most_bytes: u64| {
        stretch.rise(Counter::Field(field)).is_some_and(|rise| rise.seen < connections * most_bytes)
    };
    sheet.set(Fact::EvictionsFew, few);
    sheet.set(
        Fact::EvictionsOwn,
        few && rise.complete
            && traffic("total_net_input_bytes", 24 << 10)
            && traffic("total_net_output_bytes", 96 << 10),
    );

    if let Some([.., _, before, after]) = stretch.owner().live().map(|live| live.readings.as_slice())
        && after.at.ms_since(before.at) >= 100
    {
        let evicted = Counter::EVICTED
            .read(after)
            .zip(Counter::EVICTED.read(before))
            .and_then(|(after, before)| after.checked_sub(before));
        sheet.set(Fact::EvictionsNow, evicted.map(|keys| keys as f64 * 1000.0 / after.at.ms_since(before.at) as f64));
    }
}

/// Rough chances, good for telling "ten times as probable" and no more.
fn chances(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, policy: Policy, rise: Rise, candidates: u64) {
    let hit = |tries_per_key: f64| -(-tries_per_key).exp_m1();
    let own = sheet.holds(Fact::EvictionsOwn);
    let pressure = |evictions: u64| if own { 0.0 } else { evictions as f64 / candidates.max(1) as f64 };
    let average_ttl = stretch
        .at_end(|reading| reading.db(stretch.inquiry.question.db))
        .map(|db| db.average_ttl_ms as f64)
        .filter(|&ms| ms > 0.0);
    let ttl_ratio = sheet.number(Fact::LifeLeft).zip(average_ttl).map(|(left, average)| left / average);
    let is_idle = sheet.number(Fact::KeyIdle).is_some_and(|idle| idle > stretch.span().ms().max(60_000) as f64);
    let is_popular = sheet.number(Fact::KeyFrequency).is_some_and(|frequency| frequency >= 10.0);

    let certain = pressure(rise.at_least);
    let (tries, most_bias) = match policy {
        Policy::Picks { order: Order::SoonestToExpire, .. } => match ttl_ratio {
            Some(..0.7) => (certain * 5.0, 5.0),
            Some(1.5..) => (certain * 0.02, 1.0),
            _ => (certain, 5.0),
        },
        Policy::Picks { order: Order::LeastFrequentlyUsed, .. } if is_popular => (certain * 0.02, 1.0),
        Policy::Picks { order: Order::Random, .. } | Policy::Never => (certain, 1.0),
        Policy::Picks { .. } if is_idle => (certain, 5.0),
        // A key in recent use has to grow old among the others before it is at risk.
        Policy::Picks { .. } => (certain * certain.min(1.0), 1.0),
    };
    let (chance, at_most) = (hit(tries), hit(pressure(rise.seen) * most_bias));
    sheet.set(Fact::EvictionChance, chance);
    sheet.set(Fact::EvictionChanceAtMost, at_most);

    let keys = stretch.at_end(Reading::keys).unwrap_or(candidates).saturating_add(rise.at_least).max(1) as f64;
    let removal_chance = |fact| sheet.number(fact).map(|commands| hit(commands / keys));
    let (most, least) = (removal_chance(Fact::RemovalsSeen), removal_chance(Fact::RemovalsAtLeast));
    let odds = |a: f64, b: f64| (a / b.max(1e-9)).min(1e6);
    sheet.set(Fact::EvictionOdds, most.map(|removal| odds(chance, removal)));
    sheet.set(Fact::RemovalOdds, least.map(|removal| odds(removal, at_most)));
}
