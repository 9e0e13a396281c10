//! How many members a collection has, as far as its records show. An AOF has no record for "that was the last one".

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

#[derive(Clone)]
pub struct Members {
    least: u64,
    most: u64,
    /// Hashes of their names, while every one is known and there are not too many.
    names: Option<HashSet<u64>>,
}

/// Members that a command names.
pub struct Named<'a> {
    pub count: u64,
    /// Missing if the command was too large to keep.
    pub names: Option<Vec<&'a [u8]>>,
}

pub enum Gain<'a> {
    Nothing,
    Exactly(u64),
    /// Some may have been there already.
    Named(Named<'a>),
    Unknown,
}

/// A command is only recorded if it changed something, so each of these took one member at least.
pub enum Loss<'a> {
    Named(Named<'a>),
    /// This many, or all if there are fewer.
    Popped(u64),
    UpTo(u64),
    /// The range of indexes between these two, which count from the end if negative.
    Ranks(i64, i64),
    /// All outside that range. Alone among these, it may have taken nothing.
    OutsideRanks(i64, i64),
}

impl Members {
    pub const UNKNOWN: Self = Self { least: 0, most: u64::MAX, names: None };

    pub fn none() -> Self {
        Self { least: 0, most: 0, names: Some(HashSet::default()) }
    }

    pub fn counted(count: u64) -> Self {
        Self { least: count, most: count, names: None }
    }

    /// Whether any are left, if that is certain.
    pub fn any_left(&self) -> Option<bool> {
        (self.least > 0 || self.most == 0).then_some(self.least > 0)
    }

    pub fn gain(&mut self, gain: Gain<'_>, most_names: usize) {
        let (least, most) = match gain {
            Gain::Nothing => return,
            Gain::Exactly(count) => (count, count),
            Gain::Unknown => (0, u64::MAX),
            Gain::Named(named) => match (&mut self.names, named.names) {
                (Some(known), Some(names)) if known.len() + names.len() <= most_names => {
                    known.extend(names.into_iter().map(hash));
                    return self.recount();
                }
                _ => (0, named.count),
            },
        };
        *self =
            Self { least: self.least.saturating_add(least).max(1), most: self.most.saturating_add(most), names: None };
    }

    pub fn lose(&mut self, loss: Loss<'_>) {
        let (least, most) = (self.least.max(1), self.most.max(1));
        let up_to = |count: u64| (least.saturating_sub(count.max(1)), most - 1);
        let (least, most) = match loss {
            Loss::Named(named) => match (&mut self.names, named.names) {
                (Some(known), Some(names)) if names.iter().any(|name| known.contains(&hash(name))) => {
                    names.into_iter().for_each(|name| _ = known.remove(&hash(name)));
                    return self.recount();
                }
                // It took a member that the file never showed, so the file does not show them all.
                (Some(_), Some(_)) => (0, u64::MAX),
                _ => up_to(named.count),
            },
            Loss::UpTo(count) => up_to(count),
            Loss::Popped(count) => (least.saturating_sub(count), most.saturating_sub(count)),
            Loss::Ranks(0, -1) => (0, 0),
            Loss::Ranks(first, last) if least == most => {
                (least - in_range(first, last, least), most - in_range(first, last, most))
            }
            Loss::Ranks(first, last) => (u64::from(first > 0 || last < -1), most - 1),
            Loss::OutsideRanks(first, last) => {
                let (of_least, of_most) = (in_range(first, last, least), in_range(first, last, most));
                // With its start counted from the end and its end from the start, a longer list can keep less.
                if first < 0 && last >= 0 && least != most { (0, most) } else { (of_least, of_most) }
            }
        };
        *self = Self { least, most, names: None };
    }

    fn recount(&mut self) {
        self.least = self.names.as_ref().map_or(0, |names| names.len() as u64);
        self.most = self.least;
    }
}

fn hash(name: &[u8]) -> u64 {
    FixedState::default().hash_one(name)
}

/// How many of `length` members lie between two indexes, as LTRIM reads them.
fn in_range(first: i64, last: i64, length: u64) -> u64 {
    let length = i128::from(length);
    let absolute = |index: i64| i128::from(index) + if index < 0 { length } else { 0 };
    (absolute(last).min(length - 1) - absolute(first).max(0) + 1).max(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_always_hold_the_true_size() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..50_000 {
            let size = random.u64(1..8);
            let most = if random.bool() { u64::MAX } else { random.u64(size..10) };
            let mut members = Members { least: random.u64(0..=size), most, names: None };
            let (first, last) = (random.i64(-9..9), random.i64(-9..9));
            let signed = size as i64;
            let from_start = |index: i64| if index < 0 { index + signed } else { index };
            let inside = (0..signed).filter(|index| (from_start(first)..=from_start(last)).contains(index)).count();
            let left = if inside > 0 && random.bool() {
                members.lose(Loss::Ranks(first, last));
                size - inside as u64
            } else {
                members.lose(Loss::OutsideRanks(first, last));
                inside as u64
            };
            assert!((members.least..=members.most).contains(&left), "{first} {last} of {size}");
        }
    }
}
