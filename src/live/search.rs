//! Looks for missing keys where else they might be on one node: other databases, other names, other slots.

use std::collections::BTreeSet;

use super::link::{Dialer, LinkError, Reply};
use super::lookalike;
use super::members::Place;
use super::probe::probe;
use super::request::{Request, Verb};
use super::scan::{Scan, ScanBudget};
use super::session::Session;
use crate::evidence::{Copy, Finding, Held, Key, Likeness, PLANTED_KEYS, Search, Span};

/// Look-alike names are tried for this many missing keys, and SCAN for this many.
pub(super) const MOST_KEYS_WITH_VARIANTS: usize = 100;
const MOST_KEYS_WITH_SCAN: usize = 4;
const MOST_COPIES_BY_SCAN: usize = 12;
const MOST_DATABASE_LOOKS: usize = 50_000;

pub(super) struct Searcher<'a> {
    pub dialer: &'a dyn Dialer,
    pub session: &'a mut Session,
    pub place: &'a Place,
    pub db: u32,
    pub budget: ScanBudget,
}

struct Tried {
    existing: Vec<Copy>,
    /// No other database refused.
    all_answered: bool,
    later_replies: Option<Vec<Reply>>,
}

impl Searcher<'_> {
    /// The search, and the names of any planted keys.
    pub fn run(&mut self, missing: &[&Key]) -> Result<(Search, Vec<Key>), LinkError> {
        let copy =
            |of: &Key, name: Key, db, likeness| Copy { of: of.clone(), name, db, likeness, held: Held::default() };
        let mut guesses = Vec::new();
        for &key in missing.iter().take(MOST_KEYS_WITH_VARIANTS) {
            guesses.extend(lookalike::variants(key).into_iter().map(|(name, how)| copy(key, name, self.db, how)));
        }
        let planted = PLANTED_KEYS.iter().map(|&name| copy(&name.into(), name.into(), self.db, Likeness::Same));
        guesses.extend(planted);
        let mut databases = self.other_databases();
        let affordable = MOST_DATABASE_LOOKS / missing.len().max(1);
        let all_databases = databases.len() <= affordable;
        databases.truncate(affordable);
        for db in databases {
            guesses.extend(missing.iter().map(|&key| copy(key, key.clone(), db, Likeness::Same)));
        }
        guesses.retain(|guess| self.place.serves(guess.name.slot()));

        let is_planted = |copy: &Copy| copy.db == self.db && copy.likeness == Likeness::Same;
        let is_scanned = missing.len() <= MOST_KEYS_WITH_SCAN;
        let patterns: Vec<_> = missing.iter().filter(|_| is_scanned).map(|key| lookalike::pattern(key)).collect();
        let (scan, sent) = (Scan { patterns: &patterns, db: self.db, budget: self.budget }, self.dialer.now());
        let first_step = scan.first_step(self.session);
        let Tried { existing, all_answered, later_replies } =
            Self::try_names(self.session, self.db, guesses, first_step)?;
        let (planted, mut copies): (Vec<_>, Vec<_>) = existing.into_iter().partition(is_planted);
        let share =
            scan.resume(self.dialer, self.session, later_replies.map(|replies| (sent, replies)), |index, name| {
                let of = missing[index];
                let is_new =
                    copies.len() < MOST_COPIES_BY_SCAN && !copies.iter().any(|c| c.of == *of && c.name.0 == name);
                if let Some(likeness) = lookalike::likeness(of, name).filter(|_| is_new) {
                    copies.push(copy(of, name.into(), self.db, likeness));
                }
            })?;
        let scanned = if is_scanned { share } else { 0.0 };
        let mut copies = self.described(copies)?;
        copies.extend(self.stranded(missing)?.into_iter().map(|key| copy(key, key.clone(), self.db, Likeness::Same)));

        let all_databases = all_databases && all_answered && self.session.allows(Verb::Select);
        let search = Search { when: Span::at(self.session.opening.at), copies, all_databases, scanned };
        Ok((search, planted.into_iter().map(|copy| copy.name).collect()))
    }

    fn other_databases(&self) -> Vec<u32> {
        let all: Vec<u32> = match &self.session.opening.keyspace {
            _ if !self.session.allows(Verb::Select) => Vec::new(),
            Some(keyspace) => keyspace.keys().copied().collect(),
            None => (0..16).collect(),
        };
        all.into_iter().filter(|&db| db != self.db).collect()
    }

    /// MEMORY USAGE neither reaps a key nor counts as a miss. `later` goes in the last round trip, after the guesses.
    fn try_names(
        session: &mut Session,
        home_db: u32,
        guesses: Vec<Copy>,
        mut later: Vec<Request>,
    ) -> Result<Tried, LinkError> {
        let verb = if session.allows(Verb::MemoryUsage) { Verb::MemoryUsage } else { Verb::Pttl };
        let (mut existing, mut all_answered, mut later_replies) = (Vec::new(), true, None);
        let mut batches = guesses.chunks(if session.is_tight() { 100 } else { 5000 });
        while let Some(batch) = batches.next() {
            let groups: Vec<_> = batch.chunk_by(|a, b| a.db == b.db).collect();
            let selects = batch.iter().any(|guess| guess.db != home_db);
            let select = |db: u32| selects.then(|| Verb::Select.with(db.to_string()));
            let looks = |group: &[Copy]| -> Vec<Request> {
                select(group[0].db).into_iter().chain(group.iter().map(|guess| verb.with(&guess.name.0))).collect()
            };
            let mut requests: Vec<_> = groups.iter().flat_map(|group| looks(group)).chain(select(home_db)).collect();
            let (own, is_last) = (requests.len(), batches.len() == 0);
            if is_last {
                requests.append(&mut later);
            }
            let mut replies = session.insist(&requests)?;
            later_replies = is_last.then(|| replies.split_off(own));
            let mut replies = replies.into_iter();
            for group in groups {
                let selected = !selects || replies.next().is_some_and(|reply| reply.error().is_none());
                for (guess, reply) in group.iter().zip(replies.by_ref()) {
                    if guess.db != home_db && (!selected || reply.error().is_some()) {
                        all_answered = false;
                    } else if reply.integer().is_some_and(|number| number != -2) {
                        existing.push(guess.clone());
                    }
                }
            }
        }
        Ok(Tried { existing, all_answered, later_replies })
    }

    /// Probes each copy in full, which also drops those that have expired.
    fn described(&mut self, mut copies: Vec<Copy>) -> Result<Vec<Copy>, LinkError> {
        copies.sort_by_key(|copy| (copy.db != self.db, copy.db));
        let mut described = Vec::new();
        for group in copies.chunk_by(|a, b| a.db == b.db) {
            if group[0].db != self.db {
                self.session.insist(&[Verb::Select.with(group[0].db.to_string())])?;
            }
            let findings = probe(self.dialer, self.session, &group.iter().map(|copy| &copy.name).collect::<Vec<_>>())?;
            described.extend(group.iter().zip(findings).filter_map(|(copy, finding)| match finding {
                Finding::Present(held) => Some(Copy { held, ..copy.clone() }),
                _ => None,
            }));
        }
        if copies.last().is_some_and(|copy| copy.db != self.db) {
            self.session.insist(&[Verb::Select.with(self.db.to_string())])?;
        }
        Ok(described)
    }

    /// The missing keys that this cluster node holds without owning their slot.
    fn stranded<'k>(&mut self, missing: &[&'k Key]) -> Result<Vec<&'k Key>, LinkError> {
        let foreign =
            missing.iter().take(MOST_KEYS_WITH_VARIANTS).map(|key| key.slot()).filter(|&slot| !self.place.serves(slot));
        let list = |slot: u16| Verb::ClusterGetkeysinslot.with(slot.to_string()).and("1000");
        let requests: Vec<_> = foreign.collect::<BTreeSet<_>>().into_iter().map(list).collect();
        let replies = self.session.insist(&requests)?;
        let held: BTreeSet<_> = replies.iter().flat_map(Reply::items).filter_map(Reply::bytes).collect();
        Ok(missing.iter().copied().filter(|key| held.contains(key.0.as_slice())).collect())
    }
}
