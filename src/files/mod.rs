//! Evidence from files. Readers only read, and judge nothing.

mod aof;
mod folder;
pub mod glob;
mod input;
mod loader;
mod opened;
pub mod persistence;
mod rdb;
pub mod snapshot;
pub mod text;
pub mod textual;
mod wanted;

pub use loader::load;

use crate::evidence::{Moment, Question, Reading, Source};
use crate::zone::Zone;

/// No server wrote anything before 2009, so an earlier time is a mistake or was made up.
const FIRST_SERVER: Moment = Moment(1_230_768_000_000);

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub question: &'a Question,
    /// The zone that the user named, if any.
    pub zone: Option<Zone>,
    /// Evidence that is already in hand. It dates what carries no zone or no time.
    pub known: &'a [Source],
    pub now: Moment,
    /// Called after each read from a file.
    pub progress: &'a dyn Fn(Progress<'_>),
}

impl<'a> Context<'a> {
    fn readings(&self) -> impl Iterator<Item = &'a Reading> + use<'a> {
        readings(self.known)
    }
}

fn readings<'a>(sources: impl IntoIterator<Item = &'a Source>) -> impl Iterator<Item = &'a Reading> {
    sources.into_iter().flat_map(|source| &source.traces).flat_map(|trace| &trace.readings)
}

#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub name: &'a str,
    pub done_bytes: u64,
    /// Not known of a pipe.
    pub total_bytes: Option<u64>,
}
