//! Shortens a scenario's waits for a real server, and its TTLs with them, so that things keep their order.

use crate::reproduce::scenario::Step;

/// A TTL that outlasts the scenario must also outlast the time that its steps take.
const SAFE_TTL_MS: i64 = 600_000;

pub struct Pace {
    longest_wait_ms: i64,
}

impl Pace {
    pub fn new(longest_wait_ms: i64) -> Self {
        Self { longest_wait_ms }
    }

    pub fn wait_ms(&self, ms: i64) -> i64 {
        ms.min(self.longest_wait_ms)
    }

    /// A TTL that ends at the same point of the same wait among the steps to come.
    pub fn ttl_ms(&self, ms: i64, to_come: &[Step]) -> i64 {
        if self.longest_wait_ms == i64::MAX {
            return ms;
        }
        let (mut left, mut paced) = (ms, 0);
        for step in to_come {
            let Step::Wait(wait) = step else { continue };
            if left <= wait.0 {
                return (paced + left.saturating_mul(self.wait_ms(wait.0)) / wait.0.max(1)).max(1);
            }
            (left, paced) = (left - wait.0, paced + self.wait_ms(wait.0));
        }
        ms.saturating_add(SAFE_TTL_MS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reproduce::scenario::Millis;

    #[test]
    fn a_ttl_ends_in_the_same_wait_or_outlasts_them_all() {
        let steps = [Step::Wait(Millis(500)), Step::Snapshot, Step::Wait(Millis(60_000))];
        let paced = [250, 30_500, 60_500, 61_000].map(|ms| Pace::new(2000).ttl_ms(ms, &steps));
        assert_eq!(paced, [250, 1500, 2500, 661_000]);
        assert_eq!(Pace::new(i64::MAX).ttl_ms(61_000, &steps), 61_000);
    }
}
