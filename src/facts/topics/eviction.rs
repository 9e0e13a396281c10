//! Facts about evictions, and how likely they were to pick this key.

use super::policy::{Order, Policy};
use crate::evidence::{Reading, Span};
use crate::facts::counter::{Counter, Interval, Rise};
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// The most that one of keycase's looks sends and receives.
const LOOK_INPUT_BYTES: u64 = 24 << 10;
const LOOK_OUTPUT_BYTES: u64 = 96 << 10;
const SMALLEST_KEY_BYTES: u64 = 50;
/// Readings closer than this are one look's, and no `--sample`.
const SHORTEST_SAMPLE_MS: i64 = 100;

/// How much more, or less, often than an average key a policy picks one that it prefers or spares.
const PREFERRED: f64 = 5.0;
const SPARED: f64 = 0.02;
/// A key that was used within this time is not yet among those that a policy prefers.
const IN_USE_MS: i64 = 60_000;
/// A new key's LFU counter is 5.
const POPULAR_FREQUENCY: f64 = 10.0;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let rise = stretch.unrecorded_rise(Counter::EVICTED, |sees| sees.eviction);
    if let Some(rise) = rise {
        counts(sheet, stretch, rise);
        own_footprint(sheet, stretch, rise);
    }
    sheet.set(Fact::EvictionSilent, stretch.is_silent(|sees| sees.eviction, Counter::EVICTED));

    let name = widest_policy(stretch);
    sheet.set(Fact::Policy, name);
    let Some(policy) = name.and_then(Policy::named) else { return };
    sheet.set(Fact::PolicyPicks, policy.words());
    sheet.set(Fact::Eligible, is_eligible(sheet, stretch, policy));
    let candidates = stretch.readings().iter().filter_map(|reading| policy.candidates(reading)).max();
    sheet.set(Fact::Candidates, candidates);
    if let Some((rise, candidates)) = rise.zip(candidates) {
        chances(sheet, stretch, policy, rise, candidates);
    }
}

fn counts(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, rise: Rise) {
    sheet.set(Fact::EvictionsSeen, rise.seen);
    sheet.set(Fact::EvictionsAtLeast, rise.at_least);
    sheet.set(Fact::EvictionsAtMost, rise.at_most());
    sheet.set(Fact::EvictionsExpected, rise.expected);
    sheet.set(Fact::EvictionsWhen, rise.reach);
    sheet.set(Fact::EvictionsNow, sampled_rate(stretch));
    let span = stretch.span();
    let as_long_before = Interval::exactly(Span::new(span.from.plus_ms(-span.ms()), span.from));
    let earlier = stretch.rise_over(Counter::EVICTED, as_long_before);
    let comparable = earlier.filter(|rise| rise.reach.ms() <= span.ms() * 3 / 2);
    sheet.set(Fact::EvictionsEarlier, comparable.and_then(Rise::at_most));
}

fn sampled_rate(stretch: &Stretch<'_, '_>) -> Option<f64> {
    let [.., _, before, after] = stretch.owner.live()?.readings.as_slice() else { return None };
    let evicted = Counter::EVICTED.read(after)?.checked_sub(Counter::EVICTED.read(before)?)?;
    let ms = after.at.ms_since(before.at);
    (ms >= SHORTEST_SAMPLE_MS).then(|| evicted as f64 * 1000.0 / ms as f64)
}

/// On a full server each of keycase's own connections evicts keys.
fn own_footprint(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, rise: Rise) {
    let looks = (stretch.owner.pieces.iter().filter(|piece| piece.is_own_look()))
        .filter_map(|piece| piece.trace.readings.first())
        .filter(|reading| rise.reach.contains(reading.at));
    let displaced = || looks.clone().filter_map(keys_displaced).fold(0, u64::saturating_add);
    let are_few = rise.seen > 0 && sheet.text(Fact::LimitChange) != Some("lowered") && rise.seen <= displaced();
    let is_only_ours = |field, bytes_a_look: u64| {
        stretch.count(Counter::Field(field)).is_some_and(|bytes| bytes < looks.clone().count() as u64 * bytes_a_look)
    };
    let are_own = are_few
        && rise.complete
        && is_only_ours("total_net_input_bytes", LOOK_INPUT_BYTES)
        && is_only_ours("total_net_output_bytes", LOOK_OUTPUT_BYTES);
    sheet.set(Fact::EvictionsFew, are_few);
    sheet.set(Fact::EvictionsOwn, are_own);
}

/// How many keys had to go to make room for the connection that took a reading.
fn keys_displaced(reading: &Reading) -> Option<u64> {
    let footprint = reading.footprint_bytes?;
    let key_bytes = (reading.number("used_memory_dataset")? / reading.keys()?.max(1)).max(SMALLEST_KEY_BYTES);
    (reading.headroom()? < footprint).then_some(footprint / key_bytes + 1)
}

/// If the policy changed, the one that could do the most is the one in question.
fn widest_policy<'e>(stretch: &Stretch<'_, 'e>) -> Option<&'e str> {
    let policy = |reading: &'e Reading| reading.setting("maxmemory-policy");
    let readings = stretch.primaries.iter().flat_map(|node| node.readings_around(stretch.span()));
    let names = readings.copied().filter_map(policy).chain(stretch.at_end(policy));
    names.max_by_key(|name| (*name != "noeviction", name.starts_with("allkeys")))
}

fn is_eligible(sheet: &Sheet, stretch: &Stretch<'_, '_>, policy: Policy) -> Option<bool> {
    let may_be_otherwise = match policy {
        Policy::Picks { volatile: false, .. } => return Some(true),
        Policy::Picks { .. } if sheet.flag(Fact::HasDeadline)? => return Some(true),
        Policy::Picks { .. } => {
            let may_have_got_a_ttl = sheet.is_positive(Fact::TtlCommandsSeen) && !sheet.holds(Fact::DeadlineCurrent);
            may_have_got_a_ttl || stretch.rise(Counter::ConfigSets).is_some_and(|rise| rise.at_least > 0)
        }
        Policy::Never => sheet.is_positive(Fact::EvictionsSeen),
    };
    // A former primary that was never read may have had another policy.
    let knows_every_policy = sheet.flag(Fact::Limited).is_some();
    (knows_every_policy && !may_be_otherwise).then_some(false)
}

/// Rough chances, good for telling "ten times as probable" and no more.
fn chances(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, policy: Policy, rise: Rise, candidates: u64) {
    let chance_of_a_hit = |tries_per_key: f64| -(-tries_per_key).exp_m1();
    let are_own = sheet.holds(Fact::EvictionsOwn);
    let per_key = |evictions: u64| if are_own { 0.0 } else { evictions as f64 / candidates.max(1) as f64 };
    let (least_bias, most_bias) = bias(sheet, stretch, policy, per_key(rise.at_least));
    let at_least = chance_of_a_hit(per_key(rise.at_least) * least_bias);
    let at_most = chance_of_a_hit(per_key(rise.seen) * most_bias);
    sheet.set(Fact::EvictionChance, at_least);
    sheet.set(Fact::EvictionChanceAtMost, at_most);

    let keys = stretch.at_end(Reading::keys).unwrap_or(candidates).saturating_add(rise.at_least).max(1) as f64;
    let by_commands = |fact| sheet.number(fact).map(|commands| chance_of_a_hit(commands / keys));
    let (removal_at_most, removal_at_least) = (by_commands(Fact::RemovalsSeen), by_commands(Fact::RemovalsAtLeast));
    let odds = |chance: f64, rival: f64| (chance / rival.max(1e-9)).min(1e6);
    sheet.set(Fact::EvictionOdds, removal_at_most.map(|removal| odds(at_least, removal)));
    sheet.set(Fact::RemovalOdds, removal_at_least.map(|removal| odds(removal, at_most)));
}

/// The least and the most by which the policy favours this key over an average one, when it evicts `turnover` times
/// as many keys as it can pick from.
fn bias(sheet: &Sheet, stretch: &Stretch<'_, '_>, policy: Policy, turnover: f64) -> (f64, f64) {
    let is_idle = sheet.number(Fact::KeyIdle) > Some(stretch.span().ms().max(IN_USE_MS) as f64);
    let is_popular = sheet.number(Fact::KeyFrequency) >= Some(POPULAR_FREQUENCY);
    match policy {
        Policy::Never | Policy::Picks { order: Order::Random, .. } => (1.0, 1.0),
        Policy::Picks { order: Order::SoonestToExpire, .. } => match ttl_against_average(sheet, stretch) {
            Some(..0.7) => (PREFERRED, PREFERRED),
            Some(1.5..) => (SPARED, 1.0),
            _ => (1.0, PREFERRED),
        },
        Policy::Picks { order: Order::LeastFrequentlyUsed, .. } if is_popular => (SPARED, 1.0),
        Policy::Picks { .. } if is_idle => (1.0, PREFERRED),
        // A key in recent use has to grow old among the others before it is at risk.
        Policy::Picks { .. } => (turnover.min(1.0), 1.0),
    }
}

fn ttl_against_average(sheet: &Sheet, stretch: &Stretch<'_, '_>) -> Option<f64> {
    let average_ms = stretch.at_end(|reading| reading.db(stretch.inquiry.question.db))?.average_ttl_ms;
    sheet.number(Fact::LifeLeft).filter(|_| average_ms > 0).map(|left_ms| left_ms / average_ms as f64)
}
