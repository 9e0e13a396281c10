//! `keycase watch` on real servers.

mod events;
mod faults;
mod forwarder;
mod harm;
mod options;
mod topologies;
mod verdicts;
pub mod watch;
