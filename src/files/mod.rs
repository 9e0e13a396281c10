//! Evidence from files. Readers only read, and judge nothing.

pub mod snapshot;
pub mod text;
pub mod textual;
