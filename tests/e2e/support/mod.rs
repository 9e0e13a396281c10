//! Real servers on loopback, and the real binary.

// Tests and benchmarks share this module, and each uses a part of it.
#![allow(dead_code, unused_imports)]

mod binary;
mod ports;
mod process;
mod relay;
mod server;
mod topology;
mod verdict;

pub use binary::{Keycase, Outcome};
pub use ports::free_port;
pub use process::Process;
pub use relay::Relay;
pub use server::{Build, Server, builds, eventually, newest_build, on_every_build, wait_until};
pub use topology::{catch_up, cluster, cut_link, replica_of, sentinel_for};
pub use verdict::{assert_cause, assert_honest, assert_verdict, status};
