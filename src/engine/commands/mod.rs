//! The commands: which exist, and how one gets from a client, a primary or the AOF to its handler.

mod call;
mod databases;
mod deadlines;
mod dispatch;
mod field_deadlines;
mod hashes;
mod keys;
mod lists;
mod server;
mod sets;
mod slow_log;
mod sorted_sets;
mod strings;

use std::collections::HashMap;
use std::sync::LazyLock;

use call::{Call, Outcome};
pub use dispatch::{Session, apply, execute, refuse_write};
use foldhash::fast::FixedState;

use crate::facts::behaviour::Behaviour;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// Refused on a read-only replica.
    Writes,
    /// Also refused when memory is full.
    Grows,
    /// Begins or ends a transaction, so it is never queued.
    Controls,
}

struct Command {
    /// As command statistics give it: `del`, `config|get`.
    name: &'static str,
    /// The number of words, or its negative if that is only the least.
    arity: i32,
    effect: Effect,
    run: fn(&mut Call) -> Outcome,
    exists: fn(&Behaviour) -> bool,
}

const fn command(name: &'static str, arity: i32, effect: Effect, run: fn(&mut Call) -> Outcome) -> Command {
    Command { name, arity, effect, run, exists: |_| true }
}

impl Command {
    const fn only_if(self, exists: fn(&Behaviour) -> bool) -> Self {
        Self { exists, ..self }
    }

    /// Of several forms with one name, the first that this version has.
    fn named(name: &[u8], behaviour: &Behaviour) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<&[u8], Vec<&Command>, FixedState>> = LazyLock::new(|| {
            let families = [
                databases::COMMANDS,
                deadlines::COMMANDS,
                dispatch::COMMANDS,
                field_deadlines::COMMANDS,
                hashes::COMMANDS,
                keys::COMMANDS,
                lists::COMMANDS,
                server::COMMANDS,
                sets::COMMANDS,
                slow_log::COMMANDS,
                sorted_sets::COMMANDS,
                strings::COMMANDS,
            ];
            let mut by_name = HashMap::<_, Vec<_>, _>::default();
            families
                .into_iter()
                .flatten()
                .for_each(|command| by_name.entry(command.name.as_bytes()).or_default().push(command));
            by_name
        });
        BY_NAME.get(name.to_ascii_lowercase().as_slice())?.iter().copied().find(|command| (command.exists)(behaviour))
    }

    fn accepts(&self, words: usize) -> bool {
        if self.arity < 0 { words >= self.arity.unsigned_abs() as usize } else { words == self.arity as usize }
    }
}
