//! SCAN within a budget of the server's time.

use std::time::Duration;

use super::link::{Dialer, LinkError, Reply};
use super::request::{Request, Verb};
use super::session::Session;
use crate::evidence::{Moment, Reading};

const FIRST_NAMES: u64 = 1500;

#[derive(Clone, Copy, Debug)]
pub struct ScanBudget {
    pub server_time: Duration,
    /// Keeps a distant server from turning a small budget into a long wait.
    pub round_trips: usize,
}

impl ScanBudget {
    pub const DEFAULT: Self = Self { server_time: Duration::from_millis(25), round_trips: 12 };

    /// What the user asked for with `--scan`.
    pub fn allowing(server_time: Duration) -> Self {
        Self { server_time, round_trips: usize::MAX }
    }
}

/// A walk through the session's database that tries several patterns on the same names.
pub struct Scan<'a> {
    pub patterns: &'a [Vec<u8>],
    pub db: u32,
    pub budget: ScanBudget,
}

impl Scan<'_> {
    /// Calls `found` with each match and the index of its pattern. Returns the share of names that were tried.
    pub fn run(
        &self,
        dialer: &dyn Dialer,
        session: &mut Session,
        found: impl FnMut(usize, &[u8]),
    ) -> Result<f64, LinkError> {
        self.resume(dialer, session, None, found)
    }

    /// The first step, for a caller that saves a round trip by sending it after requests of its own.
    pub(super) fn first_step(&self, session: &Session) -> Vec<Request> {
        self.step(session, b"0", most_names(session).min(FIRST_NAMES))
    }

    /// Empty if there is nothing to scan, or no leave to.
    fn step(&self, session: &Session, cursor: &[u8], names: u64) -> Vec<Request> {
        let is_empty = self.patterns.is_empty() || session.opening.db(self.db).is_some_and(|db| db.keys == 0);
        if is_empty || !session.allows(Verb::Scan) || self.budget.server_time.is_zero() {
            return Vec::new();
        }
        let scan = |pattern| Verb::Scan.with(cursor).and("MATCH").and(pattern).and("COUNT").and(names.to_string());
        let clock = session.allows(Verb::Info).then(|| Verb::Info.with("server"));
        clock.iter().cloned().chain(self.patterns.iter().map(scan)).chain(clock.clone()).collect()
    }

    /// Like [`Self::run`], given the replies to [`Self::first_step`] and when it was sent.
    pub(super) fn resume(
        &self,
        dialer: &dyn Dialer,
        session: &mut Session,
        mut begun: Option<(Moment, Vec<Reply>)>,
        mut found: impl FnMut(usize, &[u8]),
    ) -> Result<f64, LinkError> {
        let size = session.opening.db(self.db).map(|db| db.keys);
        if size == Some(0) {
            return Ok(1.0);
        }
        let most_names = most_names(session);
        let mut names = most_names.min(FIRST_NAMES);
        let (mut cursor, mut tried, mut spent) = (b"0".to_vec(), 0, Duration::ZERO);
        for _ in 0..self.budget.round_trips {
            let (sent, replies) = match begun.take() {
                Some(first) => first,
                None => (dialer.now(), session.insist(&self.step(session, &cursor, names))?),
            };
            if replies.is_empty() {
                break;
            }
            let waited = Duration::from_millis(dialer.now().ms_since(sent).max(1) as u64);
            let clocks = usize::from(replies.len() > self.patterns.len());

            for (index, reply) in replies.iter().skip(clocks).take(self.patterns.len()).enumerate() {
                let [next, matches] = reply.items() else { return Ok(share(tried, size)) };
                cursor = next.bytes().unwrap_or_default().to_vec();
                matches.items().iter().filter_map(|name| name.bytes()).for_each(|name| found(index, name));
            }
            if cursor == b"0" {
                return Ok(1.0);
            }
            let [began, ended] = [replies.first(), replies.last()].map(|reply| {
                let mut reading = Reading::default();
                reading.absorb_info(&reply?.text()?);
                reading.number("server_time_usec")
            });
            let took =
                began.zip(ended).map_or(waited, |(began, ended)| Duration::from_micros(ended.saturating_sub(began)));
            (tried, spent) = (tried + names, spent + took);
            // Half of what is left, and never more than 5 ms at once, so that a slower step still fits.
            let allowed = (self.budget.server_time.saturating_sub(spent) / 2).min(Duration::from_millis(5));
            names = ((names as f64 * allowed.as_secs_f64() / took.as_secs_f64().max(1e-6)) as u64).min(most_names);
            if names < 50 {
                break;
            }
        }
        Ok(share(tried, size))
    }
}

fn most_names(session: &Session) -> u64 {
    if session.is_tight() { 500 } else { 5000 }
}

fn share(tried: u64, size: Option<u64>) -> f64 {
    size.map_or(0.0, |size| (tried as f64 / size as f64).min(0.99))
}
