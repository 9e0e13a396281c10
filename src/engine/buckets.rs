//! Where a server's hash table would put each key, which decides what eviction gets to see.
//!
//! A sample is a run of neighbours from a random bucket on. A key behind a long gap is therefore seen more often than
//! one in a crowd, and an old key in a crowd outlives newer ones more often than independent draws would let it.

use fastrand::Rng;

use super::store::pick;
use crate::facts::behaviour::Sampling;

const END: u32 = u32::MAX;
const LEAST_BUCKETS: usize = 4;
/// A table of wide buckets doubles when they hold more than this on average.
const KEYS_IN_A_WIDE_BUCKET: usize = 7;

#[derive(Clone, Copy)]
struct Link {
    hash: u32,
    arrival: u32,
    next: u32,
}

/// Chains of some of a database's keys, each known by its index there.
#[derive(Clone, Default)]
pub struct Buckets {
    /// A power of two long.
    heads: Vec<u32>,
    links: Vec<Option<Link>>,
    members: usize,
    arrivals: u32,
}

impl Buckets {
    pub fn insert(&mut self, index: usize, random: &mut Rng) {
        if self.members >= self.heads.len() {
            self.resize();
        }
        if self.links.len() <= index {
            self.links.resize(index + 1, None);
        }
        self.members += 1;
        self.arrivals = self.arrivals.wrapping_add(1);
        self.link(index, Link { hash: random.u32(..), arrival: self.arrivals, next: END });
    }

    pub fn remove(&mut self, index: usize) {
        let Some(link) = self.links.get_mut(index).and_then(Option::take) else { return };
        self.redirect(link.hash, index, link.next);
        self.members -= 1;
        if self.heads.len() > LEAST_BUCKETS && self.members * 8 < self.heads.len() {
            self.resize();
        }
    }

    /// Follows a key to a lower index, which is free.
    pub fn renumber(&mut self, from: usize, to: usize) {
        let Some(link) = self.links.get_mut(from).and_then(Option::take) else { return };
        self.links[to] = Some(link);
        self.redirect(link.hash, from, to as u32);
    }

    /// Draws up to `count` keys, and fewer where the table is sparse.
    pub fn sample(&self, count: usize, sampling: Sampling, random: &mut Rng, drawn: &mut Vec<usize>) {
        drawn.clear();
        let wanted = count.min(self.members);
        // A wide bucket is several neighbouring chains.
        let width = match sampling {
            Sampling::WideBuckets => {
                self.heads.len() / self.members.div_ceil(KEYS_IN_A_WIDE_BUCKET).next_power_of_two()
            }
            _ => 1,
        };
        let (mut last, mut gap) = (None, 0);
        for _ in 0..wanted * 10 {
            let at = last.map_or_else(|| pick(random, self.heads.len()), |last| last + width);
            let (at, before) = (at & (self.heads.len() - width), drawn.len());
            drawn.extend(self.heads[at..at + width].iter().flat_map(|&head| self.chain(head)));
            if sampling == Sampling::WideBuckets {
                drawn[before..].sort_unstable_by_key(|&index| self.links[index].map(|link| link.arrival));
            }
            if drawn.len() >= wanted {
                break;
            }
            gap = if drawn.len() == before { gap + 1 } else { 0 };
            // A long gap is given up for another place.
            (last, gap) = if gap > count.max(4) { (None, 0) } else { (Some(at), gap) };
        }
        for surplus in (wanted..drawn.len()).filter(|_| sampling != Sampling::ChainHeads) {
            let replaced = pick(random, surplus + 1);
            drawn[replaced] = drawn[surplus];
        }
        drawn.truncate(wanted);
    }

    fn chain(&self, head: u32) -> impl Iterator<Item = usize> {
        let member = |index: u32| (index != END).then_some(index as usize);
        std::iter::successors(member(head), move |&index| member(self.links[index]?.next))
    }

    fn link(&mut self, index: usize, link: Link) {
        let bucket = link.hash as usize & (self.heads.len() - 1);
        self.links[index] = Some(Link { next: std::mem::replace(&mut self.heads[bucket], index as u32), ..link });
    }

    /// Makes whatever points at `from` in this hash's chain point at `to`.
    fn redirect(&mut self, hash: u32, from: usize, to: u32) {
        let bucket = hash as usize & (self.heads.len() - 1);
        let mut index = self.heads[bucket];
        if index as usize == from {
            self.heads[bucket] = to;
            return;
        }
        while let Some(Some(link)) = self.links.get_mut(index as usize) {
            if link.next as usize == from {
                link.next = to;
                return;
            }
            index = link.next;
        }
    }

    fn resize(&mut self) {
        let old =
            std::mem::replace(&mut self.heads, vec![END; (self.members + 1).next_power_of_two().max(LEAST_BUCKETS)]);
        for mut index in old {
            while let Some(&Some(link)) = self.links.get(index as usize) {
                self.link(index as usize, link);
                index = link.next;
            }
        }
    }
}
