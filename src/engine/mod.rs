//! The reference engine: a deterministic model of how keys live and die. It never sees a rule or a verdict.
