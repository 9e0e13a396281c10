//! Eviction, which runs before every command while memory is over `maxmemory`.
//!
//! No policy keeps its keys in order. Each round samples a few from every database into a small pool of the best
//! victims seen so far, and takes the best. A score in the pool is not refreshed, so a key that was used since it
//! was sampled can still go. It stops when memory is under the limit, or when the policy may take nothing.

use super::Word;
use super::node::Node;
use super::settings::Rank;
use super::store::{Db, pick};

const POOL_SIZE: usize = 16;

#[derive(Clone)]
struct Candidate {
    /// The highest goes first.
    score: i64,
    db: usize,
    key: Word,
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
    fn offer(&mut self, score: i64, db: usize, key: &Word) {
        let mut place = self.candidates.partition_point(|candidate| candidate.score < score);
        if self.candidates.len() == POOL_SIZE {
            let Some(below) = place.checked_sub(1) else { return };
            self.candidates.remove(0);
            place = below;
        }
        self.candidates.insert(place, Candidate { score, db, key: key.clone() });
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
        let Some((db, key)) = victim else { return false };
        self.steps += 1;
        self.process.dbs[db].remove(&key);
        self.process.counters.evicted_keys += 1;
        self.notify('e', "evicted", db, &key);
        self.propagate_removal(db, &key, "lazyfree-lazy-eviction");
        self.commit(false);
        true
    }

    fn eligible(&self, db: &Db) -> usize {
        if self.settings.volatile_only { db.deadlines().len() } else { db.keys() }
    }

    fn random_victim(&mut self) -> Option<(usize, Word)> {
        let count = self.process.dbs.len();
        let mut turns = (1..=count).map(|turn| (self.process.pool.last_db + turn) % count);
        let db = turns.find(|&db| self.eligible(&self.process.dbs[db]) > 0)?;
        self.process.pool.last_db = db;
        let eligible = self.eligible(&self.process.dbs[db]);
        let number = pick(&mut self.random, eligible);
        let store = &self.process.dbs[db];
        let index = if self.settings.volatile_only { store.deadlines()[number].index } else { number };
        Some((db, store.at(index).0.clone()))
    }

    fn best_victim(&mut self) -> Option<(usize, Word)> {
        while self.process.dbs.iter().any(|db| self.eligible(db) > 0) {
            (0..self.process.dbs.len()).for_each(|db| self.sample(db));
            while let Some(Candidate { db, key, .. }) = self.process.pool.candidates.pop() {
                let Some(store) = self.process.dbs.get(db) else { continue };
                if store.get(&key).is_some_and(|held| !self.settings.volatile_only || store.deadline_of(held).is_some())
                {
                    return Some((db, key));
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
            let (key, entry) = store.at(index);
            let score = match settings.rank {
                Rank::Frequency => 255 - i64::from(entry.stamp.frequency(settings, now_ms)),
                Rank::Deadline => i64::MAX.saturating_sub(store.deadline_of(entry).unwrap_or(i64::MAX)),
                _ => i64::from(entry.stamp.idle_seconds(now_ms)) * 1000,
            };
            self.process.pool.offer(score, db, key);
        }
        self.process.pool.drawn = drawn;
    }
}
