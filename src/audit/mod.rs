//! Will keys go missing here, and could we tell why?
//!
//! A [`Survey`] reads every node and samples its keys. From there on nothing touches the network: each node gets a
//! sheet of [`Fact`]s, and the rules under `playbooks/audit` turn the sheets into an [`Audit`].

mod assessment;
mod facts;
mod prefix;
mod rules;
mod sample;
mod survey;

pub use assessment::{Audit, Finding, NodeSummary, Readiness, Unchecked};
pub use facts::{Fact, Group};
pub use rules::{Area, Conclusion, Kind, Rules, Severity};
pub use survey::{Plan, Survey};
