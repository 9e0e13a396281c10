//! Times keycase beside its peers: `tests/benchmark [NAME...]`.

#[path = "../e2e/support/mod.rs"]
mod support;

mod audit;
mod engine;
mod persistence;
mod recorder;
mod snapshots;
mod stage;
mod table;
mod timing;
mod triage;

const BENCHMARKS: &[(&str, fn())] = &[
    ("triage", triage::run),
    ("snapshots", snapshots::run),
    ("audit", audit::run),
    ("engine", engine::run),
    ("persistence", persistence::run),
    ("recorder", recorder::run),
];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|word| word == timing::MEASURE) {
        return timing::measure(&words[1..]);
    }
    let wanted: Vec<_> = words.into_iter().filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the benchmarks are {}", names.join(", "));
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n## {name}\n");
        run();
    }
}
