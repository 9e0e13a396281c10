//! Turns evidence into a closed catalogue of typed, named facts, each known or unknown with a reason.
//!
//! [`Scene`] ties the evidence to nodes. [`cases`] then follows each key's `life` to the `stretch` in which it went,
//! and the `topics` fill a [`Sheet`] with what the counters, records and topology say of that stretch. Nothing from
//! here on touches the network or the clock.

pub mod behaviour;
mod case;
pub mod catalogue;
mod commands;
pub mod counter;
pub mod diff;
mod fall;
mod inquiry;
mod life;
mod names;
pub mod node;
pub mod observation;
mod piece;
mod role;
mod run;
mod scene;
pub mod series;
mod stretch;
mod topics;
mod witness;

pub use case::{Case, Disappearance, Home, cases, subjects};
pub use catalogue::Sheet;
pub use inquiry::{Inquiry, IntendedTtl};
pub use names::Fact;
pub use scene::Scene;
pub use topics::describe_actor;
