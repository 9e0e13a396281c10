//! `keycase watch` on real servers.

mod events;
mod faults;
mod harm;
mod options;
mod topologies;
mod watch;
