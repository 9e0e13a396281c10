//! Notes the deadlines of keys that were just written, while there are few enough for that to be cheap.

use std::time::Instant;

use super::clock::Clock;
use crate::evidence::{Key, Span, Ttl};
use crate::live::link::{LinkError, Reply};
use crate::live::request::Verb;
use crate::live::session::Session;
use crate::recorder::store::note::Note;

/// The most events that are followed up at once.
pub const MOST_DEADLINES: usize = 400;
const LOOKS_A_SECOND: f64 = 50.0;
const LONGEST_KEY_BYTES: usize = 1024;

pub struct Deadlines {
    /// Looks that may be spent now.
    allowance: f64,
    as_of: Instant,
}

impl Deadlines {
    pub fn new() -> Self {
        Self { allowance: MOST_DEADLINES as f64, as_of: Instant::now() }
    }

    /// Looks at all of the keys or none, so that a busy server is left alone altogether.
    pub fn note(
        &mut self,
        session: &mut Session,
        clock: &Clock,
        mut keys: Vec<(u32, Key)>,
    ) -> Result<Vec<Note>, LinkError> {
        let earned = std::mem::replace(&mut self.as_of, Instant::now()).elapsed().as_secs_f64() * LOOKS_A_SECOND;
        self.allowance = (self.allowance + earned).min(MOST_DEADLINES as f64);
        if keys.len() > MOST_DEADLINES {
            return Ok(Vec::new());
        }
        keys.sort();
        keys.dedup();
        keys.retain(|(_, key)| key.0.len() <= LONGEST_KEY_BYTES);
        if keys.len() as f64 > self.allowance || !session.allows(Verb::Pttl) {
            return Ok(Vec::new());
        }
        self.allowance -= keys.len() as f64;
        let mut notes = Vec::new();
        for of_one_db in keys.chunk_by(|one, other| one.0 == other.0) {
            let db = of_one_db[0].0;
            if db != 0
                && !(session.allows(Verb::Select) && session.ask(Verb::Select.with(db.to_string()))?.error().is_none())
            {
                continue;
            }
            let mut requests: Vec<_> = of_one_db.iter().map(|(_, key)| Verb::Pttl.with(&key.0)).collect();
            requests.extend((db != 0).then(|| Verb::Select.with("0")));
            let sent = clock.earliest();
            let replies = session.exchange(&requests)?;
            let when = Span::new(sent, clock.latest());
            notes.extend(of_one_db.iter().zip(&replies).filter_map(|((_, key), reply)| {
                Some(Note::Deadline { db, key: key.clone(), when, ttl: ttl(reply, when)? })
            }));
        }
        Ok(notes)
    }
}

fn ttl(reply: &Reply, when: Span) -> Option<Ttl> {
    /// A slower reply leaves the deadline too vague to state.
    const SLOWEST_MS: i64 = 250;
    match reply.integer()? {
        -1 => Some(Ttl::None),
        left @ 0.. if when.ms() <= SLOWEST_MS => Some(Ttl::Until(when.from.plus_ms(left))),
        _ => None,
    }
}
