//! The engine beside real servers. The suite runs a share; `tests/conformance` runs it all and prints the figures.

mod commands;
mod eviction;
mod failures;
mod sequence;
mod twins;

fn is_full_run() -> bool {
    std::env::var_os("KEYCASE_FULL_CONFORMANCE").is_some()
}
