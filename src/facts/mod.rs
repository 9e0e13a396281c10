//! Turns evidence into a closed catalogue of typed, named facts, each known or unknown with a reason.

pub mod behaviour;
