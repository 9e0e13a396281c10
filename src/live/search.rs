//! Looks for missing keys where else they might be on one node: other databases, other names, other slots.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use super::link::{Dialer, LinkError, Reply};
use super::lookalike;
use super::members::Place;
use super::probe::probe;
use super::request::{Request, Verb};
use super::scan::{Scan, ScanBudget};
use super::session::Session;
use crate::evidence::{Census, Copy, Finding, Held, Key, Likeness, Look, PLANTED_KEYS, Search, Span, Trace};

/// Look-alike names are tried for this many missing keys, and SCAN for this many.
pub(super) const MOST_KEYS_WITH_VARIANTS: usize = 100;
const MOST_KEYS_WITH_SCAN: usize = 4;
const MOST_COPIES_BY_SCAN: usize = 12;
const MOST_DATABASE_LOOKS: usize = 50_000;
const MOST_LISTED_NAMES: usize = 1000;
const BATCH_NAMES: usize = 5000;
const TIGHT_BATCH_NAMES: usize = 100;
/// Assumed where INFO does not list the databases.
const USUAL_DATABASES: u32 = 16;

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
    later_replies: Vec<Reply>,
}

impl Searcher<'_> {
    /// Adds to the trace the copies of the `missing` keys, any planted keys, and a count of the names like `counted`.
    pub fn run(&mut self, missing: &[&Key], counted: Option<&Key>, trace: &mut Trace) -> Result<(), LinkError> {
        let (db, when) = (self.db, Span::at(self.session.opening.at));
        let mut databases = self.other_databases();
        let affordable = MOST_DATABASE_LOOKS / missing.len().max(1);
        let tries_all_databases = databases.len() <= affordable;
        databases.truncate(affordable);

        let scanned_for = if missing.len() <= MOST_KEYS_WITH_SCAN { missing } else { &[] };
        let lookalikes = scanned_for.iter().map(|key| lookalike::pattern(key));
        let patterns: Vec<_> = lookalikes.chain(counted.map(|pattern| pattern.0.clone())).collect();
        let (scan, sent) = (Scan::new(self.session, db, &patterns, self.budget), self.dialer.now());
        let listings = self.listings_of_foreign_slots(missing);
        let later = [listings.as_slice(), &scan.requests()].concat();
        let mut tried = self.try_names(&self.guesses(missing, &databases), later)?;
        let listed: Vec<_> = tried.later_replies.drain(..listings.len()).collect();
        let is_planted = |copy: &Copy| copy.db == db && copy.likeness == Likeness::Same;
        let (planted, mut copies): (Vec<_>, Vec<_>) = tried.existing.into_iter().partition(is_planted);

        // Hashes, since the names are other people's and may be millions.
        let (mut matched, hasher) = (HashSet::new(), RandomState::new());
        let share = scan.finish(self.dialer, self.session, (sent, tried.later_replies), |pattern, name| {
            let Some(&key) = scanned_for.get(pattern) else {
                matched.insert(hasher.hash_one(name));
                return;
            };
            let is_new = !copies.iter().any(|copy| copy.of == *key && copy.name.0 == name);
            if is_new && copies.len() < MOST_COPIES_BY_SCAN {
                copies.extend(lookalike::likeness(key, name).map(|likeness| guess(key, name.into(), db, likeness)));
            }
        })?;
        let mut copies = self.described(copies)?;
        let is_whole = |reply: &Reply| reply.error().is_none() && reply.items().len() < MOST_LISTED_NAMES;
        let all_slots = missing.len() <= MOST_KEYS_WITH_VARIANTS && listed.iter().all(is_whole);
        let listed: HashSet<_> = listed.iter().flat_map(Reply::items).filter_map(Reply::bytes).collect();
        let stranded = missing.iter().filter(|key| listed.contains(key.0.as_slice()));
        copies.extend(stranded.map(|&key| guess(key, key.clone(), db, Likeness::Same)));

        let look = |copy: Copy| Look { key: copy.name, db, when, finding: Finding::Present(copy.held), place: None };
        trace.looks.extend(planted.into_iter().map(look));
        trace.search = (!missing.is_empty()).then(|| Search {
            when,
            copies,
            all_databases: tries_all_databases && tried.all_answered && self.session.allows(Verb::Select),
            all_slots,
            scanned: if scanned_for.is_empty() { 0.0 } else { share },
        });
        let matched = matched.len() as u64;
        trace.census = counted.map(|pattern| Census { pattern: pattern.clone(), db, when, matched, scanned: share });
        Ok(())
    }

    /// The exact names to try: variants of the missing keys, those that intruders plant, and the keys in `databases`.
    fn guesses(&self, missing: &[&Key], databases: &[u32]) -> Vec<Copy> {
        let mut guesses = Vec::new();
        for &key in missing.iter().take(MOST_KEYS_WITH_VARIANTS) {
            guesses.extend(lookalike::variants(key).into_iter().map(|(name, how)| guess(key, name, self.db, how)));
        }
        guesses.extend(PLANTED_KEYS.iter().map(|&name| guess(&name.into(), name.into(), self.db, Likeness::Same)));
        for &db in databases {
            guesses.extend(missing.iter().map(|&key| guess(key, key.clone(), db, Likeness::Same)));
        }
        guesses.retain(|guess| self.place.serves(guess.name.slot()));
        guesses
    }

    fn other_databases(&self) -> Vec<u32> {
        let all: Vec<u32> = match &self.session.opening.keyspace {
            _ if !self.session.allows(Verb::Select) => Vec::new(),
            Some(keyspace) => keyspace.keys().copied().collect(),
            None => (0..USUAL_DATABASES).collect(),
        };
        all.into_iter().filter(|&db| db != self.db).collect()
    }

    /// MEMORY USAGE neither reaps a key nor counts as a miss. `later` goes in the last round trip, after the guesses.
    fn try_names(&mut self, guesses: &[Copy], mut later: Vec<Request>) -> Result<Tried, LinkError> {
        let (session, home_db) = (&mut *self.session, self.db);
        let verb = if session.allows(Verb::MemoryUsage) { Verb::MemoryUsage } else { Verb::Pttl };
        let (mut existing, mut all_answered, mut later_replies) = (Vec::new(), true, Vec::new());
        let batch_size = if session.is_tight() { TIGHT_BATCH_NAMES } else { BATCH_NAMES };
        // With no guess to make, `later` must still be sent.
        let mut batches = guesses.chunks(batch_size).chain(guesses.is_empty().then_some(guesses)).peekable();
        while let Some(batch) = batches.next() {
            let groups: Vec<_> = batch.chunk_by(|a, b| a.db == b.db).collect();
            let selects = batch.iter().any(|guess| guess.db != home_db);
            let select = |db: u32| selects.then(|| Verb::Select.with(db.to_string()));
            let looks = |group: &[Copy]| -> Vec<Request> {
                select(group[0].db).into_iter().chain(group.iter().map(|guess| verb.with(&guess.name.0))).collect()
            };
            let mut requests: Vec<_> = groups.iter().flat_map(|group| looks(group)).chain(select(home_db)).collect();
            let (own, is_last) = (requests.len(), batches.peek().is_none());
            if is_last {
                requests.append(&mut later);
            }
            let mut replies = session.insist(&requests)?;
            later_replies = replies.split_off(own);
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

    /// A cluster node can hold a key without owning its slot, and then only lists it.
    fn listings_of_foreign_slots(&self, missing: &[&Key]) -> Vec<Request> {
        let slots = missing.iter().take(MOST_KEYS_WITH_VARIANTS).map(|key| key.slot());
        let foreign: BTreeSet<_> = slots.filter(|&slot| !self.place.serves(slot)).collect();
        foreign
            .into_iter()
            .map(|slot| Verb::ClusterGetkeysinslot.with(slot.to_string()).and(MOST_LISTED_NAMES.to_string()))
            .collect()
    }
}

fn guess(of: &Key, name: Key, db: u32, likeness: Likeness) -> Copy {
    Copy { of: of.clone(), name, db, likeness, held: Held::default() }
}
