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

const FAMILIES: &[&[Command]] = &[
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
            let mut by_name = HashMap::<_, Vec<_>, _>::default();
            for command in FAMILIES.iter().copied().flatten() {
                by_name.entry(command.name.as_bytes()).or_default().push(command);
            }
            by_name
        });
        BY_NAME.get(name.to_ascii_lowercase().as_slice())?.iter().copied().find(|command| (command.exists)(behaviour))
    }

    fn accepts(&self, words: usize) -> bool {
        if self.arity < 0 { words >= self.arity.unsigned_abs() as usize } else { words == self.arity as usize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Engine, PROFILES, Restore, Word};
    use crate::evidence::Moment;

    const ODD_WORDS: &str = "a a a b b c 0 0 1 1 2 5 -1 9223372036854775807 -9223372036854775808 9223372036854775 inf \
                             nan ( [ * fields fields nx xx gt get ex px pxat keepttl replace db left count match";

    #[test]
    fn no_arguments_cause_a_panic_or_part_a_primary_from_its_replica_and_its_aof() {
        let commands: Vec<_> = FAMILIES.iter().copied().flatten().collect();
        let odd: Vec<_> = ODD_WORDS.split(' ').chain([""]).collect();
        for (seed, (_, version)) in (0..).zip(PROFILES) {
            let (mut random, mut engine) = (fastrand::Rng::with_seed(seed), Engine::new(seed, Moment(1 << 40)));
            let [primary, replica] = [(); 2].map(|()| engine.add_node(*version, &[("appendonly", "yes")]).unwrap());
            engine.replicate(replica, primary, 0);
            for _ in 0..40 {
                for _ in 0..1000 {
                    let command = random.choice(&commands).unwrap();
                    let mut words: Vec<Word> = command.name.split('|').map(Word::from).collect();
                    let wanted =
                        command.arity.unsigned_abs() as usize + if command.arity < 0 { random.usize(..3) } else { 0 };
                    while words.len() < wanted {
                        words.push(odd[random.usize(..if words.len() == 1 { 8 } else { odd.len() })].into());
                    }
                    engine.send(primary, words);
                    engine.advance(random.i64(0..3));
                }
                engine.send(primary, ["DISCARD"]);
                let mut restarted = engine.clone();
                restarted.start(primary, Restore::AsConfigured);
                let contents = |engine: &Engine, node| (engine.keys(node), engine.used_memory(node));
                assert_eq!(contents(&engine, replica), contents(&engine, primary), "{version}");
                assert_eq!(contents(&restarted, primary), contents(&engine, primary), "{version}");
            }
        }
    }
}
