//! Tests of the real binary against real servers. They share one executable to keep linking quick.

mod engine;
mod link;
mod persistence;
mod recorder;
mod support;
mod textual;
