//! One authenticated connection to one node, and the readings taken over it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use super::link::{Address, Dialer, Link, LinkError, Reply};
use super::refusal::{NOT_OFFERED, WRONG_PASSWORD, how_blocked, refusal};
use super::request::{Request, Verb};
use super::target::Credentials;
use super::{footprint, slowlog};
use crate::evidence::{Event, Moment, Reading, Role, SETTINGS, Span};

/// Asked for one at a time, since 6.2 takes no more and `everything` is larger than we need.
const SECTIONS: [&str; 9] =
    ["server", "stats", "commandstats", "errorstats", "replication", "memory", "persistence", "keyspace", "clients"];

const TURNED_AWAY: &str = "it turned us away";

pub struct Session {
    link: Box<dyn Link>,
    /// The reading taken on connecting, before any key was touched.
    pub opening: Reading,
    /// It answered without a password.
    pub open: bool,
    /// It is a proxy that hangs up on all but the commands that name a key.
    pub proxied: bool,
    /// Commands that it refused, and how.
    pub blocked: BTreeMap<&'static str, &'static str>,
}

/// A reading with all that goes beyond INFO.
pub struct Inspection {
    pub reading: Reading,
    pub slow_log: Vec<slowlog::Entry>,
    pub latency: Vec<Event>,
}

impl Session {
    /// Connects, authenticates, selects the database and takes a reading, all in one round trip.
    pub fn open(
        dialer: &dyn Dialer,
        address: &Address,
        credentials: Option<&Credentials>,
        db: u32,
    ) -> Result<Self, LinkError> {
        let hung_up = |error: &LinkError| match error {
            LinkError::Denied(words) => words == TURNED_AWAY,
            _ => matches!(error, LinkError::Closed),
        };
        // A proxy hangs up on INFO every time. A server that did so once was failing, and is no proxy.
        for _ in 0..2 {
            match Self::open_server(dialer, address, credentials, db) {
                Err(error) if hung_up(&error) => {}
                opened => return opened,
            }
        }
        let proxy = Self::open_proxy(dialer, address, credentials)?;
        if db != 0 {
            return Err(LinkError::Denied("it is a proxy that has database 0 alone; drop -n or the URL's path".into()));
        }
        Ok(proxy)
    }

    fn open_server(
        dialer: &dyn Dialer,
        address: &Address,
        credentials: Option<&Credentials>,
        db: u32,
    ) -> Result<Self, LinkError> {
        let mut session = Self::over(dialer.dial(address)?);
        let mut requests = Self::reading_requests();
        let multi = requests.len();
        requests.extend([Verb::Multi.bare(), Verb::Exec.bare()]);
        requests.extend((db != 0).then(|| Verb::Select.with(db.to_string())));
        let asked = dialer.now();
        let replies = session.greet(credentials, &requests)?;
        // However the refusal is worded, commands sent after it would run one by one.
        if replies[multi].error_code().is_some_and(|code| code != "OOM") {
            session.blocked.entry(Verb::Multi.words()).or_insert(NOT_OFFERED);
        }
        session.opening = parse_reading(&replies, Span::new(asked, dialer.now()));
        if session.opening.number("loading") == Some(1) {
            let share = session.opening.text("loading_loaded_perc").unwrap_or("?");
            return Err(LinkError::Denied(format!(
                "it is still loading its data ({share:.6}%); ask again when it is ready"
            )));
        }
        if db != 0
            && !session.is_sentinel()
            && let Some(error) = replies.last().and_then(Reply::error)
        {
            return Err(LinkError::Denied(format!("it refuses database {db} ({error}); check -n or the URL's path")));
        }
        Ok(session)
    }

    fn over(link: Box<dyn Link>) -> Self {
        Self { link, opening: Reading::default(), open: false, proxied: false, blocked: BTreeMap::new() }
    }

    fn open_proxy(
        dialer: &dyn Dialer,
        address: &Address,
        credentials: Option<&Credentials>,
    ) -> Result<Self, LinkError> {
        let mut session = Self::over(dialer.dial(address)?);
        session.greet(credentials, &[Verb::Ping.bare()])?;
        session.opening.at = dialer.now();
        session.proxied = true;
        Ok(session)
    }

    fn greet(&mut self, credentials: Option<&Credentials>, requests: &[Request]) -> Result<Vec<Reply>, LinkError> {
        let greeting: Vec<_> = credentials.map(Credentials::request).into_iter().chain(requests.to_vec()).collect();
        let mut replies = self.link.exchange(&greeting).map_err(|error| match error {
            LinkError::Denied(words) => LinkError::Denied(refusal(&words).unwrap_or_else(|| TURNED_AWAY.into())),
            other => other,
        })?;
        let authentication = credentials.map(|_| replies.remove(0));
        // AUTH's error is never quoted: some servers echo the arguments of a command that they refuse.
        self.open = match authentication.as_ref().map(Reply::error) {
            None => true,
            Some(None) => false,
            Some(Some(error)) if error.contains("without any password") || error.contains("no password") => true,
            Some(Some(error)) => {
                return Err(LinkError::Denied(refusal(error).unwrap_or_else(|| WRONG_PASSWORD.into())));
            }
        };
        if let Some(refusal) = replies.first().and_then(Reply::error).and_then(refusal) {
            return Err(LinkError::Denied(refusal));
        }
        self.note_blocked(requests, &replies);
        Ok(replies)
    }

    pub fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, LinkError> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let replies = self.link.exchange(requests)?;
        self.note_blocked(requests, &replies);
        Ok(replies)
    }

    /// An exchange that fails if the node has stopped serving, so that its refusals are never read as empty answers.
    pub fn insist(&mut self, requests: &[Request]) -> Result<Vec<Reply>, LinkError> {
        served(self.exchange(requests)?)
    }

    /// The same over [`Link::exchange_paced`].
    pub(super) fn insist_paced(
        &mut self,
        requests: &[Request],
        burst: usize,
        pause: Duration,
    ) -> Result<Vec<Reply>, LinkError> {
        served(self.link.exchange_paced(requests, burst, pause)?)
    }

    pub fn ask(&mut self, request: Request) -> Result<Reply, LinkError> {
        Ok(self.exchange(&[request])?.remove(0))
    }

    fn note_blocked(&mut self, requests: &[Request], replies: &[Reply]) {
        let mut answered = BTreeSet::new();
        for (request, reply) in requests.iter().zip(replies) {
            let words = request.verb().words();
            match reply.error().and_then(how_blocked) {
                Some(how) if !answered.contains(words) => _ = self.blocked.insert(words, how),
                Some(_) => {}
                None if reply.error().is_none() && answered.insert(words) => _ = self.blocked.remove(words),
                None => {}
            }
        }
    }

    pub fn allows(&self, verb: Verb) -> bool {
        if self.proxied { matches!(verb, Verb::Pttl | Verb::Type) } else { !self.blocked.contains_key(verb.words()) }
    }

    pub fn peer(&self) -> Option<IpAddr> {
        self.link.peer()
    }

    pub fn is_sentinel(&self) -> bool {
        self.opening.role() == Some(Role::Sentinel)
    }

    /// Whether memory is too close to its limit for large batches or further connections.
    pub fn is_tight(&self) -> bool {
        footprint::is_tight(&self.opening)
    }

    /// What to send for a reading; [`parse_reading`] reads the replies.
    pub fn reading_requests() -> Vec<Request> {
        SECTIONS.iter().map(|section| Verb::Info.with(section)).chain([Verb::ClientId.bare()]).collect()
    }

    /// The counters alone.
    pub fn read(&mut self, dialer: &dyn Dialer) -> Result<Reading, LinkError> {
        let (_, reading, _) = self.read_between(dialer, Vec::new(), Vec::new())?;
        Ok(reading)
    }

    /// Sends `first` and then inspects the node, in one round trip.
    pub fn inspect(&mut self, dialer: &dyn Dialer, first: Vec<Request>) -> Result<(Vec<Reply>, Inspection), LinkError> {
        let slow_entries = if self.is_tight() { "16" } else { "128" };
        let mut extras =
            vec![Verb::SlowlogGet.with(slow_entries), Verb::LatencyLatest.bare(), Verb::MemoryStats.bare()];
        if self.opening.version().is_some_and(|version| version.has_redis(7, 0)) {
            extras.push(SETTINGS.iter().fold(Verb::ConfigGet.bare(), Request::and));
        } else {
            extras.extend(SETTINGS.iter().map(|name| Verb::ConfigGet.with(name)));
        }
        extras.retain(|request| self.allows(request.verb()));
        let verbs: Vec<_> = extras.iter().map(Request::verb).collect();
        let (first, mut reading, extras) = self.read_between(dialer, first, extras)?;

        let (mut slow_log, mut latency) = (Vec::new(), Vec::new());
        for (verb, reply) in verbs.into_iter().zip(&extras) {
            match verb {
                Verb::SlowlogGet => slow_log = slowlog::parse(reply),
                Verb::LatencyLatest => latency = reply.items().iter().filter_map(slowlog::latency_spike).collect(),
                Verb::MemoryStats => {
                    let numbers = reply.pairs().filter_map(|(name, value)| Some((name, value.integer()?)));
                    numbers.for_each(|(name, number)| reading.set_field(&format!("memory.{name}"), number));
                }
                _ => reply.pairs().for_each(|(name, value)| reading.set(&name, &value.text().unwrap_or_default())),
            }
        }
        Ok((first, Inspection { reading, slow_log, latency }))
    }

    fn read_between(
        &mut self,
        dialer: &dyn Dialer,
        before: Vec<Request>,
        after: Vec<Request>,
    ) -> Result<(Vec<Reply>, Reading, Vec<Reply>), LinkError> {
        let mut middle = Self::reading_requests();
        middle.retain(|request| self.allows(request.verb()));
        let (starts, ends) = (before.len(), before.len() + middle.len());
        let asked = dialer.now();
        let mut replies = self.insist(&[before, middle, after].concat())?;
        let after = replies.split_off(ends);
        let reading = parse_reading(&replies.split_off(starts), Span::new(asked, dialer.now()));
        Ok((replies, reading, after))
    }
}

fn served(replies: Vec<Reply>) -> Result<Vec<Reply>, LinkError> {
    match replies.iter().filter_map(Reply::error).find_map(refusal) {
        Some(why) => Err(LinkError::Denied(why)),
        None => Ok(replies),
    }
}

/// Reads the replies to [`Session::reading_requests`], which were sent and received within `round_trip`.
pub fn parse_reading(replies: &[Reply], round_trip: Span) -> Reading {
    let mut reading = Reading::at(round_trip.to);
    for reply in replies {
        match reply {
            Reply::Integer(id) => reading.absorb_field("own_client_id", &id.to_string()),
            _ => reading.absorb_info(&reply.text().unwrap_or_default()),
        }
    }
    // A real server has run at least our commands; some services answer an unknown section with its heading alone.
    reading.calls.take_if(|calls| calls.is_empty());
    let had_no_errors = reading.number("total_error_replies") == Some(0);
    reading.errors.take_if(|errors| errors.is_empty() && !had_no_errors);
    reading.footprint_bytes = Some(footprint::bytes(&reading));
    if let Some(micros) = reading.number("server_time_usec") {
        reading.at = Moment((micros / 1000) as i64).min(Moment::LATEST);
        // Only the part of the difference that the round trip cannot explain.
        let nearest = reading.at.clamp(round_trip.from.min(round_trip.to), round_trip.to);
        reading.clock_ahead_ms = Some(reading.at.ms_since(nearest));
    }
    reading
}
