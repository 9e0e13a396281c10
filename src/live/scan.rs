//! SCAN within a budget of the server's time.
//!
//! The first step shows how fast the server scans. Each later round trip takes a step in every [`Lane`], with pauses
//! between the steps in which the server turns to its other clients.

use std::time::Duration;

use super::lane::Lane;
use super::link::{Dialer, LinkError, Reply};
use super::request::{Request, Verb};
use super::session::Session;
use crate::evidence::{Flavour, Moment};

const FIRST_STEP_NAMES: u64 = 1500;
const FEWEST_STEP_NAMES: u64 = 50;
/// Well under the 10 ms at which a step would enter the slow log, and push evidence out of it.
const STEP_TIME: Duration = Duration::from_millis(4);
/// The share of the time left that one round trip plans to use, so that slower steps still fit.
const PLANNED_SHARE: f64 = 0.8;
/// A pause outlasts the step before it, or the next step would be waiting when that ends.
const PAUSE_IN_STEPS: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub struct ScanBudget {
    pub server_time: Duration,
    /// Keeps a distant server from turning a small budget into a long wait.
    pub steps: usize,
}

impl ScanBudget {
    pub const DEFAULT: Self = Self { server_time: Duration::from_millis(25), steps: 12 };

    /// What the user asked for with `--scan`.
    pub const fn allowing(server_time: Duration) -> Self {
        Self { server_time, steps: usize::MAX }
    }
}

/// A walk through the session's database that tries several patterns on the same names.
pub(super) struct Scan<'a> {
    patterns: &'a [Vec<u8>],
    budget: ScanBudget,
    /// The keys in the database.
    size: Option<u64>,
    most_step_names: u64,
    /// Each step goes between two readings of the server's clock.
    is_timed: bool,
    /// Those that have yet to reach their end, each with the names that its next step tries.
    lanes: Vec<(Lane, u64)>,
    steps: usize,
    tried: u64,
    spent: Duration,
}

impl<'a> Scan<'a> {
    pub fn new(session: &Session, db: u32, patterns: &'a [Vec<u8>], budget: ScanBudget) -> Self {
        let most_step_names = if session.is_tight() { 500 } else { 10_000 };
        Self {
            patterns: if session.allows(Verb::Scan) { patterns } else { &[] },
            budget,
            size: session.opening.db(db).map(|db| db.keys),
            most_step_names,
            is_timed: session.allows(Verb::Info),
            lanes: vec![(Lane::whole(), most_step_names.min(FIRST_STEP_NAMES))],
            steps: 0,
            tried: 0,
            spent: Duration::ZERO,
        }
    }

    /// The next step in each lane. The caller sends the first after requests of its own, which saves a round trip.
    pub fn requests(&self) -> Vec<Request> {
        if self.patterns.is_empty() || self.size == Some(0) || self.budget.server_time.is_zero() {
            return Vec::new();
        }
        let clock = || self.is_timed.then(|| Verb::Info.with("server"));
        let mut requests = Vec::new();
        for (lane, names) in &self.lanes {
            let scan =
                |pattern| Verb::Scan.with(&lane.cursor).and("MATCH").and(pattern).and("COUNT").and(names.to_string());
            requests.extend(clock().into_iter().chain(self.patterns.iter().map(scan)).chain(clock()));
        }
        requests
    }

    /// Goes on from the replies to the first step, and calls `found` with each match and the index of its pattern.
    /// As with any SCAN, a name can come twice. Returns the share of names that were tried.
    pub fn finish(
        mut self,
        dialer: &dyn Dialer,
        session: &mut Session,
        (mut sent, mut replies): (Moment, Vec<Reply>),
        mut found: impl FnMut(usize, &[u8]),
    ) -> Result<f64, LinkError> {
        if self.size == Some(0) {
            return Ok(1.0);
        }
        let waited_since = |sent| Duration::from_millis(dialer.now().ms_since(sent).max(1) as u64);
        while self.absorb(&replies, waited_since(sent), &mut found).is_some() {
            if self.lanes.is_empty() {
                return Ok(1.0);
            }
            if self.steps == 1 && has_one_table(session) {
                self.spread();
            }
            let Some(step_time) = self.plan() else { break };
            sent = dialer.now();
            replies =
                session.insist_paced(&self.requests(), self.requests_a_step(), step_time.mul_f64(PAUSE_IN_STEPS))?;
        }
        Ok(self.size.map_or(0.0, |size| (self.tried as f64 / size as f64).min(0.99)))
    }

    fn requests_a_step(&self) -> usize {
        self.patterns.len() + 2 * usize::from(self.is_timed)
    }

    /// Takes in one round trip. `None` if a step was not taken, or did not go where it was sent.
    fn absorb(&mut self, replies: &[Reply], waited: Duration, found: &mut impl FnMut(usize, &[u8])) -> Option<()> {
        let (mut steps, mut took) = (replies.chunks(self.requests_a_step().max(1)), Some(Duration::ZERO));
        for (mut lane, names) in std::mem::take(&mut self.lanes) {
            let step = steps.next()?;
            let scans = &step[usize::from(self.is_timed)..][..self.patterns.len()];
            self.tried += lane.advance(scans.last()?.items().first()?.bytes()?, names)?;
            for (index, reply) in scans.iter().enumerate() {
                reply.items().get(1)?.items().iter().filter_map(Reply::bytes).for_each(|name| found(index, name));
            }
            took = took.zip(server_time_of(step)).map(|(earlier, step)| earlier.saturating_add(step));
            self.steps += 1;
            self.lanes.extend((!lane.is_done).then_some((lane, names)));
        }
        self.spent = self.spent.saturating_add(took.unwrap_or(waited));
        Some(())
    }

    fn spread(&mut self) {
        let (Some(size), [(lane, _)]) = (self.size, self.lanes.as_slice()) else { return };
        let steps_needed = size.saturating_sub(self.tried).div_ceil(self.step_names());
        if let Some(lanes) = lane.split(self.tried, size, steps_needed) {
            self.lanes = lanes.into_iter().map(|lane| (lane, 0)).collect();
        }
    }

    /// Sizes the next steps and says how long each should take, or `None` if it is time to stop.
    fn plan(&mut self) -> Option<Duration> {
        let (left, lanes) = (self.budget.server_time.saturating_sub(self.spent), self.lanes.len());
        let affordable = self.names_in(left.mul_f64(PLANNED_SHARE / lanes as f64));
        let names = self.step_names().min(affordable);
        let can_finish = self.size.is_some_and(|size| size.saturating_sub(self.tried) <= names * lanes as u64);
        // The last of the budget is worth a round trip only if that finishes the walk.
        let has_plenty = left >= (STEP_TIME * lanes as u32).min(self.budget.server_time / 3 * 2);
        if names < FEWEST_STEP_NAMES || self.steps + lanes > self.budget.steps || !(has_plenty || can_finish) {
            return None;
        }
        self.lanes.iter_mut().for_each(|(lane, next)| *next = lane.names_to_finish().min(names));
        let largest = self.lanes.iter().map(|&(_, names)| names).max()?;
        Some(STEP_TIME.mul_f64((largest as f64 / self.names_in(STEP_TIME) as f64).min(1.0)))
    }

    fn step_names(&self) -> u64 {
        self.names_in(STEP_TIME).clamp(FEWEST_STEP_NAMES, self.most_step_names)
    }

    /// How many names the server goes through in this time, at its speed so far.
    fn names_in(&self, time: Duration) -> u64 {
        ((self.tried as f64 * time.div_duration_f64(self.spent.max(Duration::from_micros(1)))) as u64).max(1)
    }
}

/// A cluster node can have a table for each slot, and other servers have cursors of their own.
fn has_one_table(session: &Session) -> bool {
    let opening = &session.opening;
    !opening.in_cluster() && opening.version().is_some_and(|version| version.flavour != Flavour::Dragonfly)
}

fn server_time_of(step: &[Reply]) -> Option<Duration> {
    let [began, ended] = [step.first()?, step.last()?].map(|reply| reply.reading().number("server_time_usec"));
    Some(Duration::from_micros(ended?.saturating_sub(began?)))
}
