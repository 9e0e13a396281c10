//! What was observed, with its source, node, time and coverage. Plain data that judges nothing.
//!
//! A [`Source`] is one thing that was read: a live look, a file, a recording. It holds a [`Trace`] for each node
//! that it speaks of. No type here can hold a password or a value.

mod event;
mod fields;
mod key;
mod look;
mod reading;
mod source;
mod time;

pub use event::{Actor, Change, Coverage, Event, Happening, Loaded, Removal, Sees, Ttl};
pub use fields::Fields;
pub use key::Key;
pub use look::{Census, Copy, Finding, Held, Likeness, Look, PLANTED_KEYS, Search};
pub use reading::{DbSize, Flavour, Reading, Role, SETTINGS, Version};
pub use source::{Identity, Origin, OriginKind, Question, Source, Trace};
pub use time::{Moment, Span};
