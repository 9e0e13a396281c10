//! Times keycase beside its peers: `tests/benchmark [NAME...]`.

#[path = "../e2e/support/mod.rs"]
mod support;

mod persistence;
mod recorder;
mod timing;
mod triage;

// A child inherits this process's peak memory, so those that report it come before `triage`, which raises it.
const BENCHMARKS: &[(&str, fn())] =
    &[("persistence", persistence::run), ("recorder", recorder::run), ("triage", triage::run)];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name)) {
        println!("\n## {name}\n");
        run();
    }
}
