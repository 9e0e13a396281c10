//! The recording on disk: a folder of append-only segments, each of one node. docs/watch.md gives the format.

pub mod batch;
mod filter;
pub mod folder;
pub mod note;
pub mod outline;
pub mod records;
pub mod sample;
pub mod segment;
pub mod tally;
mod varint;
pub mod writer;
