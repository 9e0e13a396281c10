//! The flight recorder: watches servers, stores what they publish, and reads it back as evidence.

pub mod flags;
pub mod meaning;
mod pattern;
mod read;
pub mod store;
pub mod watch;

pub use read::read;
pub use store::folder::is_recording;
