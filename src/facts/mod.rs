//! Turns evidence into a closed catalogue of typed, named facts, each known or unknown with a reason.
//!
//! [`Scene`] ties the evidence to nodes. [`cases`] then follows each key's life to the interval in which it went,
//! and fills a [`Sheet`] with what the counters, records and topology say of that interval. Nothing from here on
//! touches the network or the clock.

pub mod behaviour;
mod case;
pub mod catalogue;
mod commands;
pub mod counter;
pub mod diff;
mod eviction;
mod expiry;
mod failover;
mod inquiry;
mod intrusion;
mod life;
mod mass;
mod names;
pub mod node;
pub mod observation;
mod record;
mod removal;
mod restart;
mod scene;
pub mod series;
mod stretch;
mod tie;
mod whereabouts;

pub use case::{Case, Disappearance, Home, cases};
pub use catalogue::Sheet;
pub use inquiry::{Inquiry, IntendedTtl};
pub use names::Fact;
pub use record::describe as describe_actor;
pub use scene::Scene;
