//! The reference engine: a deterministic model of how keys live and die. It never sees a rule or a verdict.
//!
//! One [`Engine`] owns the clock, the seed and every node. Nothing happens between calls, and the same calls with
//! the same seed give the same result.
//!
//! ```
//! use keycase::engine::{Engine, Fill, profile};
//! use keycase::evidence::{Finding, Key, Moment};
//!
//! let mut engine = Engine::new(7, Moment::from_seconds(1_800_000_000));
//! let node = engine.add_node(profile("redis-7.4")?, &[("maxmemory", "2mb"), ("maxmemory-policy", "allkeys-lru")])?;
//! engine.send(node, ["SET", "cart:9", "v", "EX", "1800"]);
//! engine.advance(60_000);
//! engine.fill(node, &Fill { value_bytes: 10_000, ..Fill::new("page:", 0..1000) });
//!
//! assert_eq!(engine.look(node, 0, &Key::from("cart:9")), Finding::Absent);
//! assert!(engine.counters(node).evicted_keys > 800);
//! # Ok::<(), keycase::engine::EngineError>(())
//! ```
//!
//! | To | Call |
//! |---|---|
//! | Act as a client | [`Engine::send`], or [`Engine::connect`] and [`Engine::run`] |
//! | Let time pass | [`Engine::advance`], [`Engine::jump_clock`] |
//! | Stage many keys, or memory pressure | [`Engine::fill`], [`Engine::set_usage`], [`Engine::hold_replies`], [`Engine::evict`] |
//! | Replicate | [`Engine::replicate`], [`Engine::cut_link`], [`Engine::restore_link`], [`Engine::promote`] |
//! | Own slots | [`Engine::form_cluster`], [`Engine::give_slot`] |
//! | Restart | [`Engine::crash`], [`Engine::lose_aof_tail`], [`Engine::start`] |
//! | See without disturbing | [`Engine::look`], [`Engine::counters`], [`Engine::reading`], [`Engine::listen`], [`Engine::aof`] |
//! | Read it as the collectors do | [`Engine::share`], which gives a `Dialer` |
//! | Bound the work | [`Engine::set_budget`], [`Engine::steps`], [`Engine::exhausted`] |

mod answer;
mod buckets;
mod cluster;
mod commands;
mod dial;
mod eviction;
mod expiry;
mod info;
mod journal;
mod keyspace;
mod links;
mod node;
mod observe;
mod persistence;
mod profile;
mod replication;
mod serve;
mod settings;
mod stage;
mod store;
mod usage;
mod value;
mod word;
mod world;

pub use dial::SharedEngine;
pub use journal::{KeyEvent, Record};
pub use node::Counters;
pub use persistence::Restore;
pub use profile::{PROFILES, profile};
pub use serve::serve;
pub use stage::Fill;
pub use usage::Usage;
pub use word::Word;
pub use world::{Client, Engine, EngineError, NodeId};
