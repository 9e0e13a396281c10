//! Eviction, which runs before every command while memory is over `maxmemory`.
//!
//! No policy keeps its keys in order. Each round samples a few from every database into a small pool of the best
//! victims seen so far, and takes the best. A score in the pool is not refreshed, so a key that was used since it
//! was sampled can still go. It stops when memory is under the limit, or when the policy may take nothing.

use super::node::Node;
use super::settings::Rank;
use super::store::{Db, pick};

const POOL_SIZE: usize = 16;

/// It holds no name, because reading one for every key sampled would be most of the work.
#[derive(Clone, Copy)]
struct Candidate {
    /// The highest goes first.
    score: i64,
    db: usize,
    index: usize,
    id: u32,
}

#[derive(Clone, Default)]
pub struct Pool {
    /// By rising score.
    candidates: Vec<Candidate>,
    /// The random policies take the databases in turn.
    last_db: usize,
    /// The latest sample, kept for its allocation.
    drawn: Vec<usize>,
}

impl Pool {
    fn offer(&mut self, offered: Candidate) {
        let mut place = self.candidates.partition_point(|candidate| candidate.score < offered.score);
        if self.candidates.len() == POOL_SIZE {
            let Some(below) = place.checked_sub(1) else { return };
            self.candidates.remove(0);
            place = below;
        }
        self.candidates.insert(place, offered);
    }
}

impl Node {
    /// Evicts until memory is within the limit. False if that is not possible.
    pub fn make_room(&mut self) -> bool {
        if self.settings.maxmemory == 0 || (self.is_replica() && self.settings.is_on("replica-ignore-maxmemory")) {
            return true;
        }
        while self.used_bytes() > self.settings.maxmemory {
            if !self.evict_one() {
                return false;
            }
        }
        true
    }

    /// False if the policy may take nothing.
    pub fn evict_one(&mut self) -> bool {
        let victim = match self.settings.rank {
            Rank::Never => None,
            Rank::Random => self.random_victim(),
            _ => self.best_victim(),
        };
        let Some((db, index)) = victim else { return false };
        self.steps += 1;
        let (key, _) = self.process.dbs[db].remove_at(index);
        let last = (db, self.process.dbs[db].keys());
        let moved = self.process.pool.candidates.iter_mut().filter(|candidate| (candidate.db, candidate.index) == last);
        moved.for_each(|candidate| candidate.index = index);
        self.process.counters.evicted_keys += 1;
        self.notify('e', "evicted", db, &key);
        self.propagate_removal(db, &key, "lazyfree-lazy-eviction");
        self.commit(false);
        true
    }

    fn eligible(&self, db: &Db) -> usize {
        if self.settings.volatile_only { db.deadlines().len() } else { db.keys() }
    }

    /// A database, and an index in it.
    fn random_victim(&mut self) -> Option<(usize, usize)> {
        let count = self.process.dbs.len();
        let mut turns = (1..=count).map(|turn| (self.process.pool.last_db + turn) % count);
        let db = turns.find(|&db| self.eligible(&self.process.dbs[db]) > 0)?;
        self.process.pool.last_db = db;
        let eligible = self.eligible(&self.process.dbs[db]);
        let number = pick(&mut self.random, eligible);
        let store = &self.process.dbs[db];
        let index = if self.settings.volatile_only { store.deadlines()[number].index } else { number };
        Some((db, index))
    }

    fn best_victim(&mut self) -> Option<(usize, usize)> {
        while self.process.dbs.iter().any(|db| self.eligible(db) > 0) {
            (0..self.process.dbs.len()).for_each(|db| self.sample(db));
            while let Some(Candidate { db, index, id, .. }) = self.process.pool.candidates.pop() {
                let held = self.process.dbs.get(db).filter(|store| index < store.keys()).map(|store| store.at(index).1);
                if held.is_some_and(|held| held.id == id && (held.is_volatile() || !self.settings.volatile_only)) {
                    return Some((db, index));
                }
            }
        }
        None
    }

    fn sample(&mut self, db: usize) {
        let (now_ms, settings, store) = (self.now_ms(), &self.settings, &self.process.dbs[db]);
        let (buckets, mut drawn) =
            (store.buckets(settings.volatile_only), std::mem::take(&mut self.process.pool.drawn));
        buckets.sample(settings.samples as usize, self.behaviour.sampling, &mut self.random, &mut drawn);
        for &index in &drawn {
            let (_, entry) = store.at(index);
            let score = match settings.rank {
                Rank::Frequency => 255 - i64::from(entry.stamp.frequency(settings, now_ms)),
                Rank::Deadline => i64::MAX.saturating_sub(store.deadline_of(entry).unwrap_or(i64::MAX)),
                _ => i64::from(entry.stamp.idle_seconds(now_ms)) * 1000,
            };
            self.process.pool.offer(Candidate { score, db, index, id: entry.id });
        }
        self.process.pool.drawn = drawn;
    }
}
