//! Live triage beside the manual runbook.

pub fn run() {}
