//! The 24 bits in which a key remembers its use: a clock in seconds, or a minute and a logarithmic counter.
//!
//! The policy in force decides how the bits are read, so a change of policy scrambles them, as on a real server.

use fastrand::Rng;

use super::settings::{Rank, Settings};

const CLOCK_MASK: u32 = (1 << 24) - 1;
const MINUTE_MASK: u32 = (1 << 16) - 1;
/// A new key's counter, which keeps it from being the first to go.
const FIRST_FREQUENCY: u8 = 5;

/// How a key has been used so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Time since its last use. Under an LFU policy, the counter decays for this long.
    pub idle_ms: i64,
    /// Its LFU counter at its last use; a new key's if `None`.
    pub frequency: Option<u8>,
}

#[derive(Clone, Copy)]
pub struct Stamp(u32);

impl Stamp {
    pub fn new(settings: &Settings, now_ms: i64, usage: Usage) -> Self {
        let used_ms = now_ms.saturating_sub(usage.idle_ms);
        match settings.rank {
            Rank::Frequency => Self(minute(used_ms) << 8 | u32::from(usage.frequency.unwrap_or(FIRST_FREQUENCY))),
            _ => Self(second(used_ms)),
        }
    }

    pub fn idle_seconds(self, now_ms: i64) -> u32 {
        second(now_ms).wrapping_sub(self.0) & CLOCK_MASK
    }

    pub fn frequency(self, settings: &Settings, now_ms: i64) -> u8 {
        let idle_minutes = minute(now_ms).wrapping_sub(self.0 >> 8) & MINUTE_MASK;
        let decay = u64::from(idle_minutes).checked_div(settings.lfu_decay_minutes).unwrap_or(0);
        u64::from(self.0 as u8).saturating_sub(decay) as u8
    }

    /// Notes a read or a write. The higher the counter, the less likely it is to rise.
    pub fn touch(&mut self, settings: &Settings, now_ms: i64, random: &mut Rng) {
        let frequency = (settings.rank == Rank::Frequency).then(|| {
            let counter = self.frequency(settings, now_ms);
            let odds = u64::from(counter.saturating_sub(FIRST_FREQUENCY)) * settings.lfu_log_factor;
            counter.saturating_add((random.u64(..=odds) == 0).into())
        });
        if settings.rank != Rank::Modification {
            *self = Self::new(settings, now_ms, Usage { idle_ms: 0, frequency });
        }
    }
}

pub fn second(at_ms: i64) -> u32 {
    at_ms.div_euclid(1000) as u32 & CLOCK_MASK
}

fn minute(at_ms: i64) -> u32 {
    at_ms.div_euclid(60_000) as u32 & MINUTE_MASK
}
