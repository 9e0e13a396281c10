//! Tells quickly whether a name is one of those asked about, however many they are.

use indexmap::IndexSet;

use crate::evidence::Key;

pub struct Wanted<'q> {
    names: IndexSet<&'q [u8], foldhash::fast::RandomState>,
    /// A bit for each length, modulo 128. It spares most names the hashing.
    lengths: u128,
    longest: usize,
}

impl<'q> Wanted<'q> {
    pub fn new(keys: &'q [Key]) -> Self {
        Self {
            names: keys.iter().map(|key| key.0.as_slice()).collect(),
            lengths: keys.iter().fold(0, |bits, key| bits | 1 << (key.0.len() % 128)),
            longest: keys.iter().map(|key| key.0.len()).max().unwrap_or(0),
        }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    #[inline]
    pub fn has_length(&self, length: u64) -> bool {
        length <= self.longest as u64 && self.lengths >> (length % 128) & 1 == 1
    }

    /// The name's number, from 0 to [`Self::count`].
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.has_length(name.len() as u64).then(|| self.names.get_index_of(name))?
    }

    pub fn key(&self, number: usize) -> Key {
        self.names[number].into()
    }
}
