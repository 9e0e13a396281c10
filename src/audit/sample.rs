//! A bounded sample of a node's keys, from each of its databases.
//!
//! SCAN reaps the expired keys that it meets and leaves them out of its reply, so they are counted by the rise of
//! `expired_keys` across each step.

use std::collections::HashSet;
use std::time::Duration;

use crate::evidence::{Finding, Held, Key, Reading, Role};
use crate::live::link::{Dialer, LinkError, Reply};
use crate::live::probe;
use crate::live::request::Verb;
use crate::live::session::Session;

/// A generous measure of the server time that it takes to list one key and probe it.
const KEY_COST: Duration = Duration::from_micros(25);
const MOST_KEYS: u64 = 200_000;
const MOST_DATABASES: usize = 16;
const KEYS_A_STEP: u64 = 250;
const KEYS_A_STEP_NEAR_THE_LIMIT: u64 = 50;

#[derive(Default)]
pub(super) struct Sample {
    pub keys: Vec<Sampled>,
    /// `None` if it could not be counted.
    pub backlog: Option<Backlog>,
    /// Every key of the node was looked at.
    pub is_whole: bool,
}

/// Keys past their deadline, and the keys among which those were counted.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    pub stale_keys: u64,
    pub among: u64,
}

pub(super) struct Sampled {
    pub name: Key,
    pub held: Held,
    /// How many of its database's keys it stands for.
    pub weight: f64,
}

impl Sample {
    /// `None` if the node holds keys and showed none. `db` is the session's database.
    pub fn take(
        dialer: &dyn Dialer,
        session: &mut Session,
        reading: &Reading,
        mut db: u32,
        server_time: Duration,
        gaps: &mut Vec<String>,
    ) -> Result<Option<Self>, LinkError> {
        let mut sizes: Vec<_> = match &reading.keyspace {
            Some(keyspace) => keyspace.iter().map(|(db, size)| (Some(size.keys), *db)).collect(),
            None => vec![(None, db)],
        };
        // Smallest first, so that what a small database leaves of its share goes to the larger ones.
        sizes.sort_unstable();
        let mut skipped: Vec<_> = sizes.drain(..sizes.len().saturating_sub(MOST_DATABASES)).map(|(_, db)| db).collect();
        let keys_left = (server_time.div_duration_f64(KEY_COST).round() as u64).min(MOST_KEYS);
        let sample = Self { is_whole: true, backlog: sizes.is_empty().then(Backlog::default), ..Self::default() };
        let mut walk = Walk { dialer, session, sample, keys_left, time_left: server_time, refused: 0 };
        for (index, &(size, wanted)) in sizes.iter().enumerate() {
            if wanted != db && walk.session.insist(&[Verb::Select.with(wanted.to_string())])?[0].error().is_some() {
                skipped.push(wanted);
                continue;
            }
            db = wanted;
            walk.database(size, walk.keys_left / (sizes.len() - index) as u64)?;
        }

        let Walk { mut sample, refused, .. } = walk;
        if !skipped.is_empty() {
            let numbers: Vec<_> = skipped.iter().map(u32::to_string).collect();
            gaps.push(format!("the sample leaves out database {}", numbers.join(", ")));
        }
        if refused > 0 {
            gaps.push(format!("{} could not be looked at", crate::phrase::counted(refused, "sampled key")));
        }
        sample.is_whole &= skipped.is_empty() && refused == 0;
        let met_any = !sample.keys.is_empty() || sample.backlog.is_some_and(|backlog| backlog.stale_keys > 0);
        Ok((met_any || sample.is_whole).then_some(sample))
    }
}

struct Walk<'a> {
    dialer: &'a dyn Dialer,
    session: &'a mut Session,
    sample: Sample,
    keys_left: u64,
    /// For SCAN itself, which is slow where it reaps large keys.
    time_left: Duration,
    refused: u64,
}

/// What one SCAN gave.
struct Listed {
    cursor: Vec<u8>,
    names: Vec<Key>,
    /// The expired keys that it removed, if that is known.
    reaped: Option<u64>,
}

impl Walk<'_> {
    fn database(&mut self, size: Option<u64>, allowance: u64) -> Result<(), LinkError> {
        let step = if self.session.is_tight() { KEYS_A_STEP_NEAR_THE_LIMIT } else { KEYS_A_STEP };
        let first = self.sample.keys.len();
        let (mut cursor, mut seen) = (b"0".to_vec(), HashSet::new());
        let (mut met, mut charged) = (0, 0);
        let mut is_whole = false;
        while !is_whole && charged < allowance && !self.time_left.is_zero() {
            let count = (allowance - charged).min(step);
            let Some(Listed { cursor: next, mut names, reaped }) = self.scan(&cursor, count)? else { break };
            names.retain(|name| seen.insert(name.clone()));
            let mut stale = reaped.unwrap_or(0);
            let in_step = names.len() as u64 + stale;
            let findings = probe(self.dialer, self.session, &names.iter().collect::<Vec<_>>())?;
            for (name, finding) in names.into_iter().zip(findings) {
                match finding {
                    Finding::Present(held) => self.sample.keys.push(Sampled { name, held, weight: 1.0 }),
                    Finding::Stale => stale += 1,
                    Finding::Unknown(_) => self.refused += 1,
                    Finding::Absent | Finding::Redirected(_) => {}
                }
            }
            if reaped.is_some() {
                let backlog = self.sample.backlog.get_or_insert_default();
                backlog.stale_keys += stale;
                backlog.among += in_step;
            }
            met += in_step;
            // A step through a sparse table finds few names and is not free.
            charged += in_step.max(count.div_ceil(10));
            is_whole = next == b"0";
            cursor = next;
        }
        self.keys_left = self.keys_left.saturating_sub(charged);
        self.sample.is_whole &= is_whole || size.is_some_and(|size| met >= size);
        let weight = size.filter(|_| !is_whole).map_or(1.0, |size| (size as f64 / met.max(1) as f64).max(1.0));
        self.sample.keys[first..].iter_mut().for_each(|key| key.weight = weight);
        Ok(())
    }

    /// `None` if SCAN is refused.
    fn scan(&mut self, cursor: &[u8], count: u64) -> Result<Option<Listed>, LinkError> {
        let info = |section| Verb::Info.with(section);
        let scan = Verb::Scan.with(cursor).and("COUNT").and(count.to_string());
        let replies = self.session.insist(&[info("server"), info("stats"), scan, info("stats"), info("server")])?;
        let [next, names] = replies[2].items() else { return Ok(None) };
        let [before, after] = [&replies[..2], &replies[3..]].map(|side| {
            let mut reading = Reading::default();
            side.iter().filter_map(Reply::text).for_each(|text| reading.absorb_info(&text));
            reading
        });
        let rise = |field| after.number(field)?.checked_sub(before.number(field)?);
        self.time_left = self.time_left.saturating_sub(Duration::from_micros(rise("server_time_usec").unwrap_or(0)));
        // The rise is SCAN's own only if no other client's command came between. A replica reaps nothing.
        let is_own = rise("total_commands_processed") == Some(2) && self.session.opening.role() == Some(Role::Primary);
        let names = names.items().iter().filter_map(Reply::bytes).map(Key::from).collect();
        Ok(Some(Listed {
            cursor: next.bytes().unwrap_or(b"0").to_vec(),
            names,
            reaped: rise("expired_keys").filter(|_| is_own),
        }))
    }
}
