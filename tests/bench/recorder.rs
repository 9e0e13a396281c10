//! The recorder benchmark.

pub fn run() {}
