//! The active cycle, which removes stale keys that nobody reads.
//!
//! `hz` times a second it walks each database's deadline table from where it left off, a round of 20 keys at a time.
//! It goes on while more than a tenth of a round was stale, until a quarter of the tick is spent. Effort widens all
//! three. Commands take no time here, so the budget is spent at a fixed cost for each key.

use super::node::Node;
use super::value::{Hash, Kind};

const CHECK_COST_NS: u64 = 100;
const REMOVAL_COST_NS: u64 = 900;
const FIELDS_A_SECOND: usize = 10_000;
/// The weight of one cycle in the running estimate of stale keys.
const LATEST_WEIGHT: f64 = 0.05;
/// After this many idle ticks, nothing is left of that estimate.
const FADING_TICKS: u64 = 200;

#[derive(Clone, Default)]
pub struct Cycle {
    /// On the engine's clock, which no jump of the node's own moves.
    pub next_tick_ms: i64,
    pub paused: bool,
    /// A running estimate of the share of keys with a TTL that are stale.
    pub stale_percent: f64,
    next_db: usize,
}

impl Node {
    /// Runs the ticks up to this time on the engine's clock. Those that could do nothing are passed over at once.
    pub fn run_ticks(&mut self, until_ms: i64, step_limit: u64) {
        let period_ms = 1000 / self.settings.hz;
        while self.process.cycle.next_tick_ms <= until_ms {
            let tick_ms = self.process.cycle.next_tick_ms;
            let wake_ms = match self.steps < step_limit {
                true => self.expiry_wakes_ms().min(self.save_due_ms()).saturating_sub(self.clock_ahead_ms),
                false => i64::MAX,
            };
            let ticks = if wake_ms > tick_ms {
                let idle_ticks = (wake_ms.min(until_ms + 1) - tick_ms - 1) / period_ms + 1;
                self.pass_over(idle_ticks as u64);
                idle_ticks
            } else {
                self.engine_ms = tick_ms;
                self.tick();
                1
            };
            self.process.cycle.next_tick_ms += ticks * period_ms;
        }
        self.engine_ms = until_ms;
    }

    fn expires_actively(&self) -> bool {
        !self.is_replica() && !self.process.cycle.paused
    }

    fn expiry_wakes_ms(&self) -> i64 {
        let quiet_until_ms = self.process.dbs.iter().map(|db| db.quiet_until_ms()).min();
        quiet_until_ms.filter(|_| self.expires_actively()).map_or(i64::MAX, |at_ms| at_ms.saturating_add(1))
    }

    fn round_size(&self) -> usize {
        20 + 5 * self.settings.extra_effort as usize
    }

    /// The share of stale keys at which the cycle rests.
    fn tolerated_percent(&self) -> u64 {
        10 - self.settings.extra_effort
    }

    fn pass_over(&mut self, ticks: u64) {
        let walked = ticks.saturating_mul(self.round_size() as u64);
        for db in &mut self.process.dbs {
            db.cursor += walked.checked_rem(db.deadlines().len() as u64).unwrap_or(0) as usize;
            db.cursor = db.cursor.checked_rem(db.deadlines().len()).unwrap_or(0);
        }
        self.process.cycle.stale_percent *= (1.0 - LATEST_WEIGHT).powi(ticks.min(FADING_TICKS) as i32);
    }

    fn tick(&mut self) {
        self.steps += 1;
        if self.expires_actively() {
            (0..self.process.dbs.len()).for_each(|db| self.sweep_fields(db));
            let (effort, tick_ns) = (self.settings.extra_effort, 1_000_000_000 / self.settings.hz as u64);
            let (percent_of_tick, short_cycle_us) = (25 + 2 * effort, 1000 + 250 * effort);
            let capped = self.sweep_keys(tick_ns * percent_of_tick / 100);
            // A server that has fallen behind also runs a short cycle before it sleeps.
            if capped || self.process.cycle.stale_percent >= self.tolerated_percent() as f64 {
                self.sweep_keys(short_cycle_us * 1000);
            }
        }
        if self.save_due_ms() <= self.now_ms() {
            self.process.counters.forks += 1;
            self.save();
        }
    }

    /// Whether it ran out of time.
    fn sweep_keys(&mut self, budget_ns: u64) -> bool {
        let (mut checked, mut removed, mut capped) = (0, 0, false);
        for _ in 0..self.process.dbs.len() {
            let db = self.process.cycle.next_db % self.process.dbs.len();
            self.process.cycle.next_db = db + 1;
            while !capped {
                let (round_checked, round_removed) = self.expire_round(db);
                (checked, removed) = (checked + round_checked, removed + round_removed);
                capped = checked * CHECK_COST_NS + removed * REMOVAL_COST_NS > budget_ns;
                if round_removed * 100 <= round_checked * self.tolerated_percent() {
                    break;
                }
            }
            let db = &mut self.process.dbs[db];
            if db.checks_since_floor >= db.deadlines().len() {
                db.raise_floor();
            }
            if capped {
                break;
            }
        }
        let percent = (removed * 100) as f64 / checked.max(1) as f64;
        self.process.cycle.stale_percent += LATEST_WEIGHT * (percent - self.process.cycle.stale_percent);
        self.process.counters.expiry_time_caps += u64::from(capped);
        self.process.counters.expired_keys_active += removed;
        self.steps += removed;
        capped
    }

    /// How many keys it looked at, and how many of them it removed.
    fn expire_round(&mut self, db: usize) -> (u64, u64) {
        let (now_ms, size) = (self.now_ms(), self.round_size().min(self.process.dbs[db].deadlines().len()));
        let mut removed = 0;
        for _ in 0..size {
            let store = &mut self.process.dbs[db];
            if store.cursor >= store.deadlines().len() {
                store.cursor = 0;
            }
            let deadline = store.deadlines()[store.cursor];
            if deadline.at_ms < now_ms {
                // Another key takes its place, so the cursor stays.
                let key = store.at(deadline.index).0.clone();
                self.expire(db, &key);
                self.commit(false);
                removed += 1;
            } else {
                store.cursor += 1;
            }
        }
        self.process.dbs[db].checks_since_floor += size;
        (size as u64, removed)
    }

    /// Field deadlines are kept in order, so no sampling is needed.
    fn sweep_fields(&mut self, db: usize) {
        let (now_ms, mut quota) = (self.now_ms(), FIELDS_A_SECOND / self.settings.hz as usize);
        while let Some((_, key)) = self.process.dbs[db].field_deadlines().first().filter(|(at_ms, _)| *at_ms < now_ms) {
            let key = key.clone();
            let hash = self.process.dbs[db].get(&key).and_then(|entry| Hash::of(&entry.value));
            let names = hash.map(|hash| hash.stale_fields(now_ms)).unwrap_or_default();
            self.expire_fields(db, &key, &names);
            self.process.counters.expired_fields_active += names.len() as u64;
            self.steps += names.len() as u64;
            self.notify('h', "hexpired", db, &key);
            let names_the_key = self.delete_if_emptied(db, &key) && !self.behaviour.reaps_fields_on_access;
            if names_the_key {
                self.propagate_removal(db, &key, "lazyfree-lazy-expire");
            }
            self.commit(names_the_key);
            quota = quota.saturating_sub(names.len());
            if quota == 0 {
                break;
            }
        }
    }
}
