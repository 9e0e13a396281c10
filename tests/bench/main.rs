//! Times keycase beside its peers: `tests/benchmark [NAME...]`.

#[path = "../e2e/support/mod.rs"]
mod support;

mod persistence;
mod recorder;
mod table;
mod timing;
mod triage;

const BENCHMARKS: &[(&str, fn())] =
    &[("persistence", persistence::run), ("recorder", recorder::run), ("triage", triage::run)];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|word| word == timing::MEASURE) {
        return timing::measure(&words[1..]);
    }
    let wanted: Vec<_> = words.into_iter().filter(|word| !word.starts_with('-')).collect();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name)) {
        println!("\n## {name}\n");
        run();
    }
}
