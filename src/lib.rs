//! Explains why a Redis or Valkey key vanished.
//!
//! Data flows one way: sources, evidence, facts, playbooks, reproduction, verdict, report.

pub mod cli;
pub mod engine;
pub mod evidence;
pub mod facts;
pub mod files;
pub mod live;
pub mod phrase;
pub mod prometheus;
pub mod recorder;
pub mod zone;
