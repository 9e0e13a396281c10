//! Where a scenario is played: the engine, or real servers that keycase starts and ends.

mod balancer;
mod model;
mod pace;
mod play;
mod recording;
mod throwaway;

use anyhow::Result;

pub use model::Model;
pub use play::{Evidence, Player};
pub use throwaway::{Program, Throwaway, is_port_free};

use crate::engine::{Fill, Usage};
use crate::evidence::{Key, Span};
use crate::live::link::{Dialer, Reply};
use crate::live::target::Target;

/// The stage cannot do what a step asks. That is no fault of the scenario or of the server.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

/// A keyspace event of the key that is listened to.
pub struct Heard {
    pub when: Span,
    pub db: u32,
    pub event: String,
}

/// What the steps of a scenario are made of. Nodes are numbered as the scenario lists them.
pub trait Stage {
    /// The collectors' way in.
    fn dialer(&self) -> &dyn Dialer;
    fn target(&self, node: usize) -> Target;

    /// A longer wait is cut to this.
    fn longest_wait_ms(&self) -> i64;
    fn wait(&mut self, ms: i64) -> Result<()>;
    /// Lets what a step set off come to rest, and the clock move on.
    fn settle(&mut self) -> Result<()>;
    fn jump_clock(&mut self, node: usize, ms: i64) -> Result<()>;

    fn send(&mut self, node: usize, words: &[&str]) -> Result<Reply>;
    fn fill(&mut self, node: usize, fill: &Fill) -> Result<()>;
    fn set_usage(&mut self, node: usize, key: &Key, usage: Usage) -> Result<()>;
    fn hold_replies(&mut self, node: usize, bytes: u64) -> Result<()>;
    /// Returns how many keys went, which is none when the policy may take nothing.
    fn evict(&mut self, node: usize, keys: u64) -> Result<u64>;

    fn follow(&mut self, replica: usize, primary: usize) -> Result<()>;
    fn cut_link(&mut self, replica: usize) -> Result<()>;
    fn promote(&mut self, replica: usize) -> Result<()>;
    fn take_slot(&mut self, node: usize, slot: u16) -> Result<()>;

    fn sync_disk(&mut self, node: usize) -> Result<()>;
    fn crash(&mut self, node: usize);
    /// Cuts the AOF of a node that is down back to its last `sync_disk`.
    fn lose_unsynced(&mut self, node: usize) -> Result<()>;
    fn start(&mut self, node: usize, keeps_disk: bool) -> Result<()>;

    fn listen(&mut self, node: usize, key: &Key) -> Result<()>;
    /// The events since the last call.
    fn heard(&mut self, node: usize) -> Result<Vec<Heard>>;
}
