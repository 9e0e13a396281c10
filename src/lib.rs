//! Explains why a Redis or Valkey key vanished.
//!
//! Data flows one way: sources, evidence, facts, playbooks, reproduction, verdict, report.

pub mod audit;
pub mod bundle;
pub mod cli;
pub mod engine;
pub mod evidence;
pub mod facts;
pub mod files;
pub mod investigate;
pub mod live;
pub mod phrase;
pub mod playbook;
pub mod prometheus;
pub mod recorder;
pub mod report;
pub mod reproduce;
pub mod state;
pub mod verdict;
pub mod zone;
