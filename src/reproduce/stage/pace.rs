//! Shortens a scenario's waits for a real server, and its TTLs with them, so that things keep their order.

use crate::evidence::Moment;
use crate::reproduce::scenario::Step;

/// A TTL that outlasts the scenario must also outlast the time that its steps take.
const SAFE_TTL_MS: i64 = 600_000;

pub struct Pace {
    longest_wait_ms: i64,
    deadlines: Vec<Deadline>,
}

struct Deadline {
    at: Moment,
    /// From the wait in which it should pass, to the end.
    steps_to_come: usize,
}

impl Pace {
    pub fn new(longest_wait_ms: i64) -> Self {
        Self { longest_wait_ms, deadlines: Vec::new() }
    }

    pub fn wait_ms(&self, ms: i64) -> i64 {
        ms.min(self.longest_wait_ms)
    }

    /// A TTL that ends at the same point of the same wait among the steps to come.
    pub fn ttl_ms(&mut self, ms: i64, to_come: &[Step], now: Moment) -> i64 {
        if self.longest_wait_ms == i64::MAX {
            return ms;
        }
        let (mut left, mut paced) = (ms, 0);
        for (passed, step) in to_come.iter().enumerate() {
            let Step::Wait(wait) = step else { continue };
            if left <= wait.0 {
                let ttl_ms = (paced + left.saturating_mul(self.wait_ms(wait.0)) / wait.0.max(1)).max(1);
                self.deadlines.push(Deadline { at: now.plus_ms(ttl_ms), steps_to_come: to_come.len() - passed });
                return ttl_ms;
            }
            (left, paced) = (left - wait.0, paced + self.wait_ms(wait.0));
        }
        ms.saturating_add(SAFE_TTL_MS)
    }

    /// Whether the steps have been so slow that a TTL has ended before the wait that it belongs in.
    pub fn is_late(&self, to_come: &[Step], now: Moment) -> bool {
        self.deadlines.iter().any(|deadline| deadline.at <= now && deadline.steps_to_come < to_come.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reproduce::scenario::Millis;

    const STEPS: [Step; 3] = [Step::Wait(Millis(500)), Step::Snapshot, Step::Wait(Millis(60_000))];

    #[test]
    fn steps_are_late_once_a_ttl_has_ended_ahead_of_its_wait() {
        let mut pace = Pace::new(2000);
        assert_eq!(pace.ttl_ms(30_500, &STEPS, Moment(0)), 1500);
        assert_eq!([1499, 1500].map(|now| pace.is_late(&STEPS[1..], Moment(now))), [false, true]);
        assert!(!pace.is_late(&STEPS[2..], Moment(9000)));
    }

    #[test]
    fn a_ttl_ends_in_the_same_wait_or_outlasts_them_all() {
        let paced = [250, 30_500, 60_500, 61_000].map(|ms| Pace::new(2000).ttl_ms(ms, &STEPS, Moment(0)));
        assert_eq!(paced, [250, 1500, 2500, 661_000]);
        assert_eq!(Pace::new(i64::MAX).ttl_ms(61_000, &STEPS, Moment(0)), 61_000);
    }
}
