//! Tells quickly whether a name is one of those asked about, however many they are.

use indexmap::IndexSet;

use crate::evidence::Key;

const SIEVE_BITS_LOG: u32 = 18;

pub struct Wanted<'q> {
    names: IndexSet<&'q [u8], foldhash::fast::RandomState>,
    /// A bit for each name's length and last bytes, which turns nearly every other name away at once.
    sieve: Box<[u64; 1 << (SIEVE_BITS_LOG - 6)]>,
    longest: usize,
}

impl<'q> Wanted<'q> {
    pub fn new(keys: &'q [Key]) -> Self {
        let mut sieve = Box::new([0; 1 << (SIEVE_BITS_LOG - 6)]);
        for (word, bit) in keys.iter().map(|key| in_sieve(&key.0)) {
            sieve[word] |= bit;
        }
        let longest = keys.iter().map(|key| key.0.len()).max().unwrap_or(0);
        Self { names: keys.iter().map(|key| key.0.as_slice()).collect(), sieve, longest }
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The name's number, from 0 to [`Self::count`].
    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let (word, bit) = in_sieve(name);
        if self.sieve[word] & bit == 0 { None } else { self.names.get_index_of(name) }
    }

    pub fn key(&self, number: usize) -> Key {
        self.names[number].into()
    }
}

#[inline(always)]
fn in_sieve(name: &[u8]) -> (usize, u64) {
    let ending =
        name.last_chunk().map_or_else(|| name.last().copied().unwrap_or(0).into(), |&end| u64::from_be_bytes(end));
    let index = ending.wrapping_add(name.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SIEVE_BITS_LOG);
    (index as usize / 64, 1 << (index % 64))
}
