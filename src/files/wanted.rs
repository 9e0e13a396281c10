//! Tells quickly whether a name is one of those asked about, however many they are.

use std::cell::OnceCell;

use indexmap::IndexSet;

use crate::evidence::Key;

/// So that under one other name in a hundred gets through, and the sieve of a few keys stays in the nearest cache.
const SIEVE_WORDS_A_KEY: usize = 2;
const LEAST_SIEVE_WORDS: usize = 256;

pub struct Wanted<'q> {
    names: IndexSet<&'q [u8], foldhash::fast::RandomState>,
    /// A bit for each name's length and last bytes, which turns nearly every other name away at once.
    sieve: Vec<u64>,
    /// The names' numbers, in the order of their bytes.
    sorted: OnceCell<Vec<usize>>,
    longest: usize,
}

impl<'q> Wanted<'q> {
    pub fn new(keys: &'q [Key]) -> Self {
        let mut sieve = vec![0; (keys.len() * SIEVE_WORDS_A_KEY).max(LEAST_SIEVE_WORDS).next_power_of_two()];
        for key in keys {
            let (word, bit) = in_sieve(&key.0, sieve.len());
            sieve[word] |= bit;
        }
        let longest = keys.iter().map(|key| key.0.len()).max().unwrap_or(0);
        Self { names: keys.iter().map(|key| key.0.as_slice()).collect(), sieve, sorted: OnceCell::new(), longest }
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
        let (word, bit) = in_sieve(name, self.sieve.len());
        if self.sieve[word] & bit == 0 { None } else { self.names.get_index_of(name) }
    }

    /// Whether a name of this length that begins with these bytes can be one of them.
    pub fn may_be(&self, bytes: u64, beginning: &[u8]) -> bool {
        let sorted = self.sorted.get_or_init(|| {
            let mut numbers: Vec<_> = (0..self.count()).collect();
            numbers.sort_unstable_by_key(|&number| self.names[number]);
            numbers
        });
        let next = || sorted.get(sorted.partition_point(|&number| self.names[number] < beginning));
        bytes <= self.longest as u64 && next().is_some_and(|&number| self.names[number].starts_with(beginning))
    }

    pub fn key(&self, number: usize) -> Key {
        self.names[number].into()
    }
}

#[inline(always)]
fn in_sieve(name: &[u8], words: usize) -> (usize, u64) {
    let ending =
        name.last_chunk().map_or_else(|| name.last().copied().unwrap_or(0).into(), |&end| u64::from_be_bytes(end));
    // The top bits of the product depend on all of the ending.
    let mixed = ending.wrapping_add(name.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let index = (mixed >> (58 - words.trailing_zeros())) as usize;
    (index / 64, 1 << (index % 64))
}
