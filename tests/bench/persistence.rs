//! The persistence benchmark.

pub fn run() {}
