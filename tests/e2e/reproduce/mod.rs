//! Tests of verification, and of the commands that play scenarios.

mod command;
mod demo;
mod hypotheses;
mod throwaway;

use crate::support::{Server, wait_until};

/// Has the policy take every key that it may, which must come to `keys`, and then gives the server room.
pub fn evict_all(server: &Server, keys: u64) {
    server.run("CONFIG SET maxmemory 1");
    wait_until("the evictions", || {
        // Redis 8.8 samples once for each command, and seldom finds the last keys of a table that is nearly empty.
        server.run_all(vec!["PING".to_owned(); 2000]);
        server.number("evicted_keys") == keys
    });
    server.run("CONFIG SET maxmemory 256mb");
}
