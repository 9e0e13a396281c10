//! Bounds on what a server's clock shows now, from the times in its readings.

use std::sync::{Mutex, PoisonError};

use crate::evidence::Moment;

/// NTP slews a clock by at most one part in this many.
const DRIFT: i64 = 1000;

#[derive(Default)]
pub struct Clock(Mutex<Option<Offset>>);

/// How far the server's clock is ahead of ours, in microseconds.
#[derive(Clone, Copy, Default)]
struct Offset {
    least: i64,
    most: i64,
    as_of: i64,
}

pub fn local_micros() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

impl Clock {
    /// The server showed this time at some point between `sent` and `received`.
    pub fn observe(&self, sent: i64, server: i64, received: i64) {
        let mut offset = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh =
            Offset { least: server.saturating_sub(received), most: server.saturating_sub(sent), as_of: received };
        // A slow reply says little, so earlier bounds are kept unless it contradicts them, as after a jump.
        let narrowed = offset.map(|old| {
            let drift = (received - old.as_of).abs() / DRIFT;
            let (least, most) = (old.least.saturating_sub(drift), old.most.saturating_add(drift));
            Offset { least: fresh.least.max(least), most: fresh.most.min(most), ..fresh }
        });
        *offset = narrowed.filter(|narrowed| narrowed.least <= narrowed.most).or(Some(fresh));
    }

    fn offset(&self) -> Offset {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or_default()
    }

    /// The server's clock shows at least this.
    pub fn earliest(&self) -> Moment {
        Moment(local_micros().saturating_add(self.offset().least) / 1000)
    }

    /// The server's clock shows at most this.
    pub fn latest(&self) -> Moment {
        Moment(local_micros().saturating_add(self.offset().most) / 1000 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reply_hardly_widens_the_bounds_and_a_jump_replaces_them() {
        let clock = Clock::default();
        clock.observe(0, 5_000_100, 200);
        clock.observe(1_000_000, 6_000_100, 1_400_000);
        assert_eq!((clock.offset().least, clock.offset().most), (4_999_900 - 1399, 5_000_100));
        clock.observe(2_000_000, 100, 2_000_200);
        assert_eq!(clock.offset().most, -1_999_900);
    }
}
