//! Stages eviction: the key among others, under the case's policy, with the case's share of keys evicted.

use super::Hypothesis;
use super::draft::Draft;
use super::particulars::Life;
use crate::facts::Fact;
use crate::phrase;
use crate::reproduce::scenario::{Filler, Millis, Step};

const ASSUMED_POLICY: &str = "allkeys-lru";
const ROUNDS: u64 = 3;
/// Past this many evictions for each key that the policy can pick, more would change little and cost time.
const MOST_PRESSURE: f64 = 2.0;
const LONGEST_IDLE_MS: f64 = 86_400_000.0;
/// Around the counter of 5 that a new key starts with.
const OTHERS_FREQUENCY: [u8; 2] = [1, 10];

pub fn mechanism(hypothesis: &Hypothesis<'_>) -> &'static str {
    let named = ["client_buffers", "limit_lowered"].into_iter().find(|&name| hypothesis.mechanism == Some(name));
    named.unwrap_or("data_growth")
}

pub fn as_seen(draft: &mut Draft<'_>) {
    let premises = draft.premises;
    let policy = premises.policy().unwrap_or_else(|| {
        // Evictions under `noeviction` mean that it was changed.
        let is_known = premises.sheet.flag(Fact::Eligible) == Some(false) && premises.record() != Some("evicted");
        draft.assume_if(!is_known, &format!("the policy was {ASSUMED_POLICY} at the time"));
        if is_known { "noeviction" } else { ASSUMED_POLICY }
    });
    let is_volatile = policy.starts_with("volatile");
    match premises.times.life {
        Life::Unknown if is_volatile => with_a_ttl(draft, policy, "it had a TTL that did not end first"),
        life => stage(draft, policy, life),
    }
}

/// For a key that the policy could not pick as it was seen.
pub fn made_eligible(draft: &mut Draft<'_>) {
    let premises = draft.premises;
    let policy = premises.policy().unwrap_or(ASSUMED_POLICY);
    with_a_ttl(draft, policy, "a later write gave it a TTL, or the policy was changed for a time");
}

fn with_a_ttl(draft: &mut Draft<'_>, policy: &str, assumption: &str) {
    draft.assume(assumption);
    let [shortest, longest] = draft.other_ttls(draft.early_ms());
    stage(draft, policy, Life::Ms(shortest.0.midpoint(longest.0)));
}

fn stage(draft: &mut Draft<'_>, policy: &str, life: Life) {
    draft.set("maxmemory-policy", policy);
    let (sheet, early_ms) = (draft.premises.sheet, draft.early_ms());
    let write = |draft: &mut Draft<'_>, filler: Filler| match policy.starts_with("volatile") {
        true => draft.add([Step::Fill(Filler { ttl: Some(draft.other_ttls(early_ms)), ..filler })]),
        false => draft.others(filler, early_ms),
    };
    if draft.premises.is_mass() {
        let going = draft.going(Some(Fact::EvictionsAtMost));
        write(draft, Filler::new("other:", draft.population()));
        draft.observe();
        draft.wait(early_ms);
        return draft.add([Step::Evict(going)]);
    }

    let keys = draft.scaled(Fact::Candidates);
    let counted = sheet.number(Fact::EvictionsSeen).zip(sheet.number(Fact::Candidates));
    let pressure = counted.map(|(evictions, candidates)| evictions / candidates.max(1.0));
    draft.assume_if(pressure.is_none(), "as many keys were evicted as the server holds");
    let pressure = pressure.unwrap_or(1.0);
    let (past, age) = pasts(draft, policy, pressure);
    write(draft, Filler { keys: keys - 1, ..past });
    let type_name = draft.type_name("string");
    draft.subject(type_name, life, 1);
    draft.add(age);
    draft.observe();

    let evictions = draft.premises.rounded((pressure.min(MOST_PRESSURE) * keys as f64).ceil());
    // More evictions than keys need new keys, whatever filled the memory.
    let refills = draft.scenario.mechanism == "data_growth" || evictions as u64 > keys;
    let (evictions, rounds) = (evictions.max(1) as u64, ROUNDS.min(evictions.max(1) as u64));
    for round in 0..rounds {
        let batch = (evictions + round) / rounds;
        draft.wait(early_ms / rounds as i64);
        if refills {
            write(draft, Filler::new(format!("new:{round}:"), batch));
        }
        draft.add([Step::Evict(batch)]);
    }
    draft.add([Step::EvictUntilGone]);
}

/// How the other keys and the key had been used, where the policy minds.
fn pasts(draft: &mut Draft<'_>, policy: &str, pressure: f64) -> (Filler, Option<Step>) {
    let (premises, mut others) = (draft.premises, Filler::new("other:", 0));
    let age = match policy.rsplit('-').next() {
        Some("lru" | "lrm") => {
            // At this rate of eviction, no key stays idle for longer.
            let turnover_ms = premises.rounded((premises.times.elapsed_ms as f64 / pressure).min(LONGEST_IDLE_MS));
            others.idle = Some([Millis(0), Millis(turnover_ms)]);
            draft.assume(format!("other keys had been idle for up to {}", phrase::duration(turnover_ms)));
            premises.times.idle_ms.map(|ms| Step::Age { idle: Millis(ms), frequency: None })
        }
        Some("lfu") => {
            let [least, most] = OTHERS_FREQUENCY;
            others.frequency = Some(OTHERS_FREQUENCY);
            draft.assume(format!("other keys had LFU counters from {least} to {most}"));
            let frequency = premises.sheet.number(Fact::KeyFrequency);
            frequency.map(|frequency| Step::Age { idle: Millis(0), frequency: Some(frequency as u8) })
        }
        Some("ttl") => {
            draft.assume("other keys' TTLs were spread evenly around their average");
            return (others, None);
        }
        _ => return (others, None),
    };
    draft.assume(if age.is_some() { "nobody used it after it was seen" } else { "it was new, and nobody used it" });
    (others, age)
}
