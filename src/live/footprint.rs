//! The memory that looking at a server takes on it, which on a full server evicts keys.

use crate::evidence::Reading;

/// A generous measure of a connection, its queries and its replies.
const CONNECTION_BYTES: u64 = 160 << 10;
/// From 7.0 the server allocates a latency histogram for each command when it is first called.
const HISTOGRAM_BYTES: u64 = 25 << 10;
const USUAL_COMMANDS: &str = "multi exec time client|id memory|usage pttl type pexpiretime object|idletime \
                              config|get slowlog|get latency|latest memory|stats";
/// With less room than this, our own buffers could evict keys.
const TIGHT_BYTES: u64 = 8 << 20;

pub(super) fn bytes(reading: &Reading) -> u64 {
    let has_histograms = reading.version().is_some_and(|version| version.has_redis(7, 0));
    let first_calls =
        USUAL_COMMANDS.split(' ').filter(|command| has_histograms && reading.calls_of(command) == Some(0));
    CONNECTION_BYTES + first_calls.count() as u64 * HISTOGRAM_BYTES
}

pub(super) fn is_tight(reading: &Reading) -> bool {
    reading.headroom().is_some_and(|bytes| bytes < TIGHT_BYTES)
}
