//! Applies a command that names an asked key to what is known of that key.

use super::command::{Command, Deadline, JSON};
use super::journal::Slot;
use super::keyspace::{Keyspace, State};
use super::members::{Gain, Loss, Named};
use super::record::Record;
use crate::evidence::{Moment, Removal, Ttl};
use crate::files::rdb;
use crate::files::wanted::Wanted;

pub struct Effect<'a> {
    pub record: &'a Record<'a>,
    pub db: u32,
    pub wanted: &'a Wanted<'a>,
    pub keyspace: &'a mut Keyspace,
}

impl<'a> Effect<'a> {
    /// Returns nothing as soon as a word that it needs is missing or is no asked key.
    pub fn apply(&mut self, command: Command) -> Option<()> {
        let record = self.record;
        match command {
            Command::Rename | Command::Move | Command::Copy => self.transfer(command)?,
            Command::SetPairs => self.set_pairs(1, record.words_from(1).len(), Some(Ttl::None)),
            Command::SetPairsExpiring => {
                let pairs_end = record.number::<u64>(1)?.checked_mul(2)?.checked_add(2)?;
                let option_words = usize::try_from(record.count.checked_sub(pairs_end)?).ok()?;
                let options = record.words_from(0).len().checked_sub(option_words)?;
                self.set_pairs(2, options, self.ttl_of_set(options));
            }
            Command::UpdateSecond(type_name) => self.keyspace.update(self.slot(2)?, type_name, Gain::Nothing),
            Command::MoveElement if record.word(1) == record.word(2) => {
                self.keyspace.update(self.slot(1)?, "list", Gain::Nothing);
            }
            Command::MoveElement => self.move_one("list", Loss::Popped(1), Gain::Exactly(1)),
            Command::MoveMember => self.move_one("set", Loss::Named(self.named(3, 1)), Gain::Named(self.named(3, 1))),
            Command::Store(type_name, index) => self.keyspace.store(self.slot(index)?, type_name),
            Command::StoreOption(type_name, from) => self.keyspace.store(self.slot(self.stored_at(from)?)?, type_name),
            _ => self.apply_to_first(command, self.slot(1)?)?,
        }
        Some(())
    }

    fn apply_to_first(&mut self, command: Command, slot: Slot) -> Option<()> {
        let record = self.record;
        match command {
            Command::DeleteJson if record.word(2).is_some_and(|path| path != b"$" && path != b".") => {
                self.keyspace.update(slot, JSON, Gain::Nothing);
            }
            Command::DeleteOne | Command::DeleteJson => {
                self.keyspace.remove(slot, Removal::Command(Some(self.keyspace.command.clone())));
            }
            Command::Restore => {
                let ttl = match (record.number::<i64>(2)?, record.option("absttl", 4)) {
                    (0, _) => Ttl::None,
                    (ms, Some(_)) => Ttl::Until(Moment(ms)),
                    (_, None) => Ttl::Some,
                };
                let type_name = rdb::type_name(*record.word(3)?.first()?);
                self.keyspace.replace(slot, State::holding(type_name.map(Into::into), ttl), true);
            }
            Command::Expire(unit) => self.keyspace.set_ttl(slot, self.deadline(unit, 2).map_or(Ttl::Some, Ttl::Until)),
            Command::Persist => self.keyspace.set_ttl(slot, Ttl::None),
            Command::Set => self.set(slot, self.ttl_of_set(3)),
            Command::SetExpiring => self.set(slot, Some(Ttl::Some)),
            Command::UpdateExpiring => {
                self.keyspace.update(slot, "string", Gain::Nothing);
                self.keyspace.set_ttl(slot, self.ttl_option(2, usize::MAX)?);
            }
            Command::Update(type_name) => self.keyspace.update(slot, type_name, Gain::Nothing),
            Command::Extend(type_name) => self.keyspace.update(slot, type_name, Gain::Unknown),
            Command::Push => self.keyspace.update(slot, "list", Gain::Exactly(record.count - 2)),
            Command::Insert => self.keyspace.update(slot, "list", Gain::Exactly(1)),
            Command::Add { type_name, first, step } => {
                self.keyspace.update(slot, type_name, Gain::Named(self.named(first, step)));
            }
            Command::AddScored { step } => {
                let is_option = |word: &[u8]| {
                    ["nx", "xx", "gt", "lt", "ch", "incr"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
                };
                let scores = 2 + record.words_from(2).take_while(|word| is_option(word)).count();
                let only_updates = record.option("xx", 2).is_some_and(|index| index < scores);
                let gain = if only_updates { Gain::Nothing } else { Gain::Named(self.named(scores + step - 1, step)) };
                self.keyspace.update(slot, "zset", gain);
            }
            Command::SetFields => {
                let fields = record.option("fields", 2)?;
                let count = record.number::<u64>(fields + 1)?;
                // Options may follow the fields too.
                let after = (fields + 2).saturating_add(usize::try_from(count).ok()?.saturating_mul(2));
                let names = self.named(fields + 2, 2).names.map(|all| all.into_iter().take(count as usize).collect());
                self.keyspace.update(slot, "hash", Gain::Named(Named { count, names }));
                match self.ttl_option(2, fields).or(self.ttl_option(after, usize::MAX))? {
                    Ttl::Until(deadline) => self.keyspace.set_field_ttl(slot, Some(deadline)),
                    _ => self.keyspace.set_field_ttl(slot, None),
                }
            }
            Command::ExpireFields(unit) => self.keyspace.set_field_ttl(slot, self.deadline(unit, 2)),
            _ => {
                let (type_name, loss) = self.loss(command)?;
                self.keyspace.shrink(slot, type_name, loss, record.verb() == b"HDEL");
            }
        }
        Some(())
    }

    fn loss(&self, command: Command) -> Option<(&'static str, Loss<'a>)> {
        let record = self.record;
        Some(match command {
            Command::RemoveNamed(type_name) => (type_name, Loss::Named(self.named(2, 1))),
            Command::RemoveFields => ("hash", Loss::Named(self.named(4, 1))),
            Command::Pop(type_name) => (type_name, Loss::Popped(record.number(2).unwrap_or(1))),
            Command::RemoveEqual => {
                let count = record.number::<i64>(2)?.unsigned_abs();
                ("list", Loss::UpTo(if count == 0 { u64::MAX } else { count }))
            }
            Command::RemoveRange(type_name) => match (record.word(2)?, record.word(3)) {
                (b"-inf", Some(b"+inf" | b"inf")) | (b"-", Some(b"+")) => (type_name, Loss::Ranks(0, -1)),
                _ => (type_name, Loss::UpTo(u64::MAX)),
            },
            Command::RemoveRanks => ("zset", Loss::Ranks(record.number(2)?, record.number(3)?)),
            Command::Trim => ("list", Loss::OutsideRanks(record.number(2)?, record.number(3)?)),
            _ => return None,
        })
    }

    fn slot(&self, index: usize) -> Option<Slot> {
        Some(Slot { db: self.db, key: self.wanted.find(self.record.word(index)?)? })
    }

    fn named(&self, first: usize, step: usize) -> Named<'a> {
        let count = self.record.count.saturating_sub(first as u64).div_ceil(step as u64);
        Named { count, names: self.record.whole.then(|| self.record.words_from(first).step_by(step).collect()) }
    }

    fn deadline(&self, unit: Deadline, index: usize) -> Option<Moment> {
        match unit {
            Deadline::Relative => None,
            Deadline::Seconds => self.record.number(index).map(Moment::from_seconds),
            Deadline::Milliseconds => self.record.number(index).map(Moment),
        }
    }

    /// The TTL that an option between these two indexes gives.
    fn ttl_option(&self, from: usize, to: usize) -> Option<Ttl> {
        let find = |name| self.record.option(name, from).filter(|&index| index < to);
        let units = [
            ("pxat", Deadline::Milliseconds),
            ("exat", Deadline::Seconds),
            ("px", Deadline::Relative),
            ("ex", Deadline::Relative),
        ];
        let given = units.into_iter().find_map(|(name, unit)| Some(self.deadline(unit, find(name)? + 1)));
        given.map(|deadline| deadline.map_or(Ttl::Some, Ttl::Until)).or(find("persist").map(|_| Ttl::None))
    }

    /// `None` keeps the TTL.
    fn ttl_of_set(&self, options: usize) -> Option<Ttl> {
        // A value to compare with is not an option, whatever it spells.
        let condition = ["ifeq", "ifne", "ifdeq", "ifdne"].iter().filter_map(|name| self.record.option(name, options));
        let value = condition.min().map_or(usize::MAX - 1, |index| index + 1);
        let keeps = self.record.option("keepttl", options).is_some_and(|index| index != value)
            || self.record.option("keepttl", value + 1).is_some();
        let given = self.ttl_option(options, value).or(self.ttl_option(value + 1, usize::MAX));
        given.or((!keeps).then_some(Ttl::None))
    }

    fn set(&mut self, slot: Slot, ttl: Option<Ttl>) {
        let old = self.keyspace.state(slot);
        if ttl.is_none() && old.type_name.as_deref().is_none_or(|name| name == "string") {
            return self.keyspace.update(slot, "string", Gain::Nothing);
        }
        let kept = if old.exists.is_some() { old.ttl } else { Ttl::Unknown };
        self.keyspace.replace(slot, State::holding(Some("string".into()), ttl.unwrap_or(kept)), false);
    }

    fn set_pairs(&mut self, from: usize, to: usize, ttl: Option<Ttl>) {
        for index in (from..to).step_by(2) {
            self.slot(index).into_iter().for_each(|slot| self.set(slot, ttl));
        }
    }

    fn move_one(&mut self, type_name: &'static str, loss: Loss<'_>, gain: Gain<'_>) {
        if let Some(from) = self.slot(1) {
            self.keyspace.shrink(from, type_name, loss, false);
        }
        if let Some(to) = self.slot(2) {
            self.keyspace.update(to, type_name, gain);
        }
    }

    /// The index of the key after the last STORE option.
    fn stored_at(&self, from: usize) -> Option<usize> {
        let (mut index, mut stored) = (from, None);
        while let Some(word) = self.record.word(index).map(<[u8]>::to_ascii_lowercase) {
            let is_store = matches!(word.as_slice(), b"store" | b"storedist");
            stored = if is_store { Some(index + 1) } else { stored };
            index += if is_store || matches!(word.as_slice(), b"by" | b"get") { 2 } else { 1 };
        }
        stored
    }

    /// RENAME, MOVE and COPY.
    fn transfer(&mut self, command: Command) -> Option<()> {
        let record = self.record;
        let (name, db) = match command {
            Command::Move => (1, record.number(2)?),
            _ => (2, record.option("db", 3).map_or(Some(self.db), |index| record.number(index + 1))?),
        };
        let (from, to) = (self.slot(1), self.slot(name).map(|slot| Slot { db, ..slot }));
        let value = match (from, command) {
            _ if from == to => return None,
            (None, _) => State::holding(None, Ttl::Unknown),
            (Some(from), Command::Copy) => self.keyspace.existed(from).clone(),
            (Some(from), Command::Move) => self.keyspace.remove(from, Removal::Moved(Some(db))),
            (Some(from), _) => {
                self.keyspace.remove(from, Removal::Renamed(record.word(2).filter(|_| record.whole).map(Into::into)))
            }
        };
        self.keyspace.replace(to?, value, true);
        Some(())
    }
}
