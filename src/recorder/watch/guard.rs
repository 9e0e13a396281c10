//! Keeps the subscriber's output buffer on the server too small to matter. It counts as used memory there.

use crate::evidence::Reading;

/// What the buffer is measured against where memory has no limit, or plenty of room.
const MOST_ROOM_BYTES: u64 = 64 << 20;
/// A cache in use is always full, so there the buffer is measured against a share of the data.
const SHARE_WHEN_FULL: u64 = 50;
const LEAST_ROOM_BYTES: u64 = 1 << 20;
/// A full server's buffer also swells for a moment in the very bursts that are worth recording.
const CHECKS_OF_GRACE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    Calm,
    Narrow,
    Disconnect,
}

#[derive(Default)]
pub struct Guard {
    last_bytes: u64,
    /// Checks in a row at which the buffer was over half the room and not shrinking.
    strikes: u32,
}

impl Guard {
    /// `memory` was read together with the buffer's size, and so includes it.
    pub fn advise(&mut self, buffer_bytes: u64, memory: &Reading) -> Advice {
        let headroom = memory.headroom().map_or(u64::MAX, |bytes| bytes.saturating_add(buffer_bytes));
        let share = (memory.counted_memory().unwrap_or(0) / SHARE_WHEN_FULL).max(LEAST_ROOM_BYTES);
        let is_full = memory.headroom().is_some_and(|bytes| bytes < share / 2);
        let room = if is_full { share } else { headroom }.min(MOST_ROOM_BYTES);
        let is_growing = buffer_bytes >= std::mem::replace(&mut self.last_bytes, buffer_bytes);
        self.strikes = if buffer_bytes > room / 2 && is_growing { self.strikes + 1 } else { 0 };
        match self.strikes {
            CHECKS_OF_GRACE.. => Advice::Disconnect,
            1.. if !is_full => Advice::Disconnect,
            _ if buffer_bytes > room / 8 => Advice::Narrow,
            _ => Advice::Calm,
        }
    }
}

/// The size of the output buffer in a CLIENT LIST line.
pub fn buffer_bytes(client: &str) -> Option<u64> {
    client.split(' ').find_map(|pair| pair.strip_prefix("omem=")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::Advice::{Calm, Disconnect, Narrow};
    use super::*;

    fn advice(limit_mib: u64, data_mib: u64, buffers_mib: &[u64]) -> Vec<Advice> {
        let mut guard = Guard::default();
        let advise = |buffer: &u64| {
            let (mut memory, used) = (Reading::default(), data_mib + buffer);
            let used = if limit_mib == 0 { used } else { used.min(limit_mib) };
            memory.absorb_info(&format!("maxmemory:{}\nused_memory:{}", limit_mib << 20, used << 20));
            guard.advise(buffer << 20, &memory)
        };
        buffers_mib.iter().map(advise).collect()
    }

    #[test]
    fn it_gives_up_writes_and_then_the_connection_while_half_the_headroom_is_left() {
        assert_eq!(advice(100, 80, &[2, 3, 10, 11]), [Calm, Narrow, Narrow, Disconnect]);
        assert_eq!(advice(0, 80, &[8, 9, 33]), [Calm, Narrow, Disconnect]);
    }

    #[test]
    fn on_a_full_server_a_passing_swell_is_borne_and_a_lasting_one_is_not() {
        assert_eq!(advice(1000, 1000, &[1, 15, 30, 12, 0]), [Calm, Narrow, Narrow, Narrow, Calm]);
        assert_eq!(advice(1000, 1000, &[11, 12, 12, 13]), [Narrow, Narrow, Narrow, Disconnect]);
    }
}
