//! Live triage: `why`, `snapshot`, `diff` and `playbook` against real servers.

mod bad_input;
mod causes;
mod diff;
mod failovers;
pub mod incident;
mod many_keys;
mod options;
mod places;
mod promises;
mod restricted;
mod transports;
