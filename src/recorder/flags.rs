//! The letters of `notify-keyspace-events`, and what each lets a subscriber see.

use crate::evidence::{Reading, Sees};

pub const SETTING: &str = "notify-keyspace-events";

/// The classes that `A` stands for.
const ALL_CLASSES: &str = "g$lshzxetda";
const WRITE_CLASSES: &str = "g$lshzt";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub String);

impl Flags {
    /// `None` where CONFIG is blocked.
    pub fn of(reading: &Reading) -> Option<Self> {
        reading.setting(SETTING).map(|letters| Self(letters.to_owned()))
    }

    pub fn has(&self, letter: char) -> bool {
        self.0.contains(letter) || (self.0.contains('A') && ALL_CLASSES.contains(letter))
    }

    /// Those of the letters that are not set.
    pub fn lacking(&self, letters: &str) -> String {
        letters.chars().filter(|&letter| !self.has(letter)).collect()
    }

    /// What is published on one family of channels, `K` or `E`.
    pub fn sees(&self, family: char) -> Sees {
        let all = |letters| self.has(family) && self.lacking(letters).is_empty();
        Sees { writes: all(WRITE_CLASSES), expiry: all("x"), eviction: all("e"), commands: all("g"), flushes: false }
    }
}

/// What both see.
pub fn common(one: Sees, other: Sees) -> Sees {
    Sees {
        writes: one.writes && other.writes,
        expiry: one.expiry && other.expiry,
        eviction: one.eviction && other.eviction,
        commands: one.commands && other.commands,
        flushes: one.flushes && other.flushes,
    }
}

pub fn sees_every_event(sees: Sees) -> bool {
    sees.writes && sees.commands && sees.expiry && sees.eviction
}

/// `writes or evictions`: what is not seen, if anything.
pub fn unseen(sees: Sees) -> Option<String> {
    let classes =
        [(sees.writes, "writes"), (sees.commands, "deletes"), (sees.expiry, "expiries"), (sees.eviction, "evictions")];
    let names: Vec<_> = classes.iter().filter(|(seen, _)| !seen).map(|(_, name)| *name).collect();
    let (last, others) = names.split_last()?;
    Some(if others.is_empty() { (*last).to_owned() } else { format!("{} or {last}", others.join(", ")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_without_a_family_of_channels_publish_nothing() {
        assert_eq!(Flags("A".into()).sees('E'), Sees::default());
        assert_eq!(Flags("AK".into()).sees('E'), Sees::default());
        assert_eq!(unseen(Flags("AK".into()).sees('K')), None);
        assert_eq!(unseen(Flags("$xE".into()).sees('E')).unwrap(), "writes, deletes or evictions");
    }
}
