//! Drains one subscription. It waits for nothing but its socket, since a stalled subscriber evicts keys.
//!
//! It sends PING ten times a second. Replies keep their place among the events, so a reply proves that every event
//! from before the PING was sent has arrived, and that every later one happened after.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use super::Shared;
use super::channels::{self, Published, Scope};
use super::clock::Clock;
use super::deadlines::MOST_DEADLINES;
use super::keeper::Message;
use super::ledger::Listening;
use super::post::{End, Errand, Post};
use super::push::{self, Fault, Push};
use crate::evidence::{Key, Moment};
use crate::live::request::{Request, Verb};
use crate::live::socket::Stream;
use crate::recorder::meaning;
use crate::recorder::pattern::Pattern;
use crate::recorder::store::batch::{BatchBuilder, Kind};

const PING_EVERY: Duration = Duration::from_millis(100);
const READ_WAIT: Duration = Duration::from_millis(25);
/// Reads in a row that find nothing while a reply is owed, before the connection counts as dead: 15 seconds.
const MOST_SILENT_READS: u32 = 600;
const BUFFER_BYTES: usize = 256 << 10;
const MOST_BUFFER_BYTES: usize = 8 << 20;
/// After a small read, events gather in the kernel for a moment, which saves most of the system calls.
const GATHER: Duration = Duration::from_millis(2);
const SMALL_READ_BYTES: usize = 48 << 10;

enum Awaited {
    Authentication,
    Identity,
    ClientId,
    Subscription(Scope),
    Unsubscription,
    Pong(Moment),
}

/// What to do with a kind of event, worked out once a batch.
#[derive(Clone, Copy)]
struct Handling {
    symbol: u8,
    retimes: bool,
    is_del: bool,
}

struct Subscriber<'a> {
    shared: &'a Shared<'a>,
    errand: Errand,
    clock: &'a Clock,
    post: &'a Post,
    stream: Stream,
    keys: Option<Pattern<'a>>,
    awaited: VecDeque<Awaited>,
    /// The scope last asked for, and the patterns of the scope in force.
    requested: Scope,
    patterns: Vec<Vec<u8>>,
    listening: Option<Listening>,
    /// Every event still to come happened at or after this.
    drained: Moment,
    batch: BatchBuilder,
    kinds: Vec<(u32, Vec<u8>, Handling)>,
    retimed: Vec<(u32, Key)>,
    saw_del: bool,
    last_ping: Instant,
    last_batch: Instant,
}

pub fn run(shared: &Shared, errand: Errand, clock: &Clock, post: &Post) -> End {
    let _counted = shared.control.count_subscription();
    let stream = match shared.network.connect(&errand.address) {
        Ok(stream) => stream,
        Err(error) => return End::Lost(error.to_string()),
    };
    let requested = post.state().wanted;
    let mut subscriber = Subscriber {
        drained: clock.earliest().max(errand.sampled),
        shared,
        errand,
        clock,
        post,
        stream,
        keys: shared.options.pattern.as_ref().map(|glob| Pattern::new(&glob.0)),
        awaited: VecDeque::new(),
        requested,
        patterns: Vec::new(),
        listening: None,
        batch: BatchBuilder::default(),
        kinds: Vec::new(),
        retimed: Vec::new(),
        saw_del: false,
        last_ping: Instant::now(),
        last_batch: Instant::now(),
    };
    let Err(end) = subscriber.greet().and_then(|()| subscriber.drain());
    subscriber.hand_over();
    end
}

impl Subscriber<'_> {
    fn greet(&mut self) -> Result<(), End> {
        let credentials = self.shared.target.credentials.as_ref();
        let mut requests =
            Vec::from_iter(credentials.map(|credentials| (credentials.request(), Awaited::Authentication)));
        requests.extend(self.errand.run_id.is_some().then(|| (Verb::Info.with("server"), Awaited::Identity)));
        requests.extend([(Verb::ClientId.bare(), Awaited::ClientId), self.subscription(self.requested)]);
        self.send(requests)
    }

    fn subscription(&self, scope: Scope) -> (Request, Awaited) {
        let patterns = scope.patterns(self.shared.options);
        (patterns.iter().fold(Verb::Psubscribe.bare(), Request::and), Awaited::Subscription(scope))
    }

    fn send(&mut self, requests: Vec<(Request, Awaited)>) -> Result<(), End> {
        let mut packed = Vec::new();
        for (request, awaited) in requests {
            request.pack(&mut packed);
            self.awaited.push_back(awaited);
        }
        self.stream.allow(Duration::from_secs(1));
        self.stream.write_all(&packed).map_err(|_| lost())
    }

    fn drain(&mut self) -> Result<std::convert::Infallible, End> {
        let (mut buffer, mut held, mut silent_reads) = (vec![0; BUFFER_BYTES], 0, 0);
        loop {
            self.attend()?;
            let until_ping = PING_EVERY.saturating_sub(self.last_ping.elapsed()).max(Duration::from_millis(1));
            self.stream.allow(if self.awaited.is_empty() { until_ping } else { READ_WAIT });
            let count = match self.stream.read(&mut buffer[held..]) {
                Ok(count @ 1..) => count,
                Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock) => {
                    silent_reads += 1;
                    if silent_reads > MOST_SILENT_READS {
                        return Err(End::Lost("the subscription went silent".into()));
                    }
                    continue;
                }
                _ => return Err(lost()),
            };
            let (filled, received) = (held + count, self.clock.latest());
            let mut rest = &buffer[..filled];
            loop {
                match push::parse(rest) {
                    Ok((push, after)) => {
                        self.take(push, received)?;
                        rest = after;
                    }
                    Err(Fault::Incomplete) => break,
                    Err(Fault::Malformed) => return Err(End::Lost("the server sent something unreadable".into())),
                }
            }
            (held, silent_reads) = (rest.len(), 0);
            buffer.copy_within(filled - held..filled, 0);
            if held == MOST_BUFFER_BYTES {
                return Err(End::Lost("a key's name was longer than 8 MiB".into()));
            } else if held == buffer.len() {
                buffer.resize(held * 2, 0);
            } else if count < SMALL_READ_BYTES && !self.shared.target.tls {
                // TLS hands over one record at a time, so a small read does not mean that the socket is empty.
                thread::sleep(GATHER);
            }
        }
    }

    /// Does what is due between two reads.
    fn attend(&mut self) -> Result<(), End> {
        if self.shared.control.is_suspended() {
            return Err(End::Lost("the recorder was suspended".into()));
        }
        let mut state = self.post.state();
        if let Some(why) = state.hang_up.take() {
            return Err(End::Lost(why));
        }
        state.saw_del |= std::mem::take(&mut self.saw_del);
        let room = (MOST_DEADLINES + 1).saturating_sub(state.retimed.len());
        state.retimed.extend(self.retimed.drain(..).take(room));
        state.listening = self.listening;
        state.wanted.family = state.wanted.family.or(self.listening.and_then(|listening| listening.scope.family));
        let is_ping_due = self.awaited.is_empty() && self.last_ping.elapsed() >= PING_EVERY;
        state.unanswered = (!self.awaited.is_empty()).then_some(self.last_ping);
        let wanted = state.wanted;
        drop(state);

        let mut requests = Vec::new();
        if wanted != self.requested {
            // Subscribing first leaves no moment without a subscription.
            let (new, mut old) = (wanted.patterns(self.shared.options), self.requested.patterns(self.shared.options));
            old.retain(|pattern| !new.contains(pattern));
            requests.push(self.subscription(wanted));
            let leaving = old.iter().fold(Verb::Punsubscribe.bare(), Request::and);
            requests.extend((!old.is_empty()).then_some((leaving, Awaited::Unsubscription)));
            self.requested = wanted;
        } else if is_ping_due {
            requests.push((Verb::Ping.bare(), Awaited::Pong(self.clock.earliest())));
            self.last_ping = Instant::now();
        }
        if self.last_batch.elapsed() >= 2 * PING_EVERY {
            self.hand_over();
        }
        if requests.is_empty() { Ok(()) } else { self.send(requests) }
    }

    #[inline]
    fn take(&mut self, push: Push, received: Moment) -> Result<(), End> {
        let Push::Message { pattern, channel, payload } = push else { return self.take_reply(push, received) };
        if self.patterns.iter().any(|own| own == pattern)
            && let Some(published) = channels::read(channel, payload)
            && self.keys.as_ref().is_none_or(|keys| keys.matches(published.key))
        {
            self.record(&published, received);
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, published: &Published, received: Moment) {
        let Published { family, db, event, key } = *published;
        if self.batch.is_full_before(key) {
            self.hand_over();
        }
        let Some(listening) = &mut self.listening else { return };
        // A server that publishes both families sends each event twice.
        if *listening.scope.family.get_or_insert(family) != family {
            return;
        }
        let handling = match self.kinds.iter().find(|(own_db, name, _)| *own_db == db && name == event) {
            Some((.., handling)) => *handling,
            None => {
                let Some(name) = channels::event_name(event).filter(|name| listening.scope.keeps(name)) else { return };
                let retimes = listening.scope.writes
                    && (matches!(name, "set" | "expire") || meaning::brings_a_key(name).is_some());
                let handling =
                    Handling { symbol: self.batch.symbol(Kind { db, name }), retimes, is_del: name == "del" };
                self.kinds.push((db, event.to_vec(), handling));
                handling
            }
        };
        self.batch.push(handling.symbol, key, received);
        self.saw_del |= handling.is_del;
        if handling.retimes && self.retimed.len() <= MOST_DEADLINES {
            self.retimed.push((db, key.into()));
        }
    }

    fn take_reply(&mut self, push: Push, received: Moment) -> Result<(), End> {
        // PSUBSCRIBE and PUNSUBSCRIBE confirm each pattern, and the first confirmation stands for all.
        match (&push, self.awaited.front()) {
            (Push::Other(b"psubscribe"), Some(Awaited::Subscription(_)))
            | (Push::Other(b"punsubscribe"), Some(Awaited::Unsubscription)) => {}
            (Push::Other(b"psubscribe" | b"punsubscribe"), _) => return Ok(()),
            _ => {}
        }
        match (self.awaited.pop_front(), push) {
            (Some(Awaited::Identity), Push::Value(info)) => {
                let expected = format!("run_id:{}\r\n", self.errand.run_id.as_deref().unwrap_or_default());
                if memchr::memmem::find(info, expected.as_bytes()).is_none() {
                    return Err(End::Lost("its address led to another server".into()));
                }
            }
            (Some(Awaited::ClientId), Push::Value(id)) => {
                self.post.state().client_id = Some(String::from_utf8_lossy(id).into())
            }
            (Some(Awaited::Subscription(_)), Push::Error(words)) => {
                let words = String::from_utf8_lossy(words);
                let is_passing = ["LOADING", "BUSY"].iter().any(|code| words.starts_with(code));
                let why = format!("it refuses PSUBSCRIBE ({})", words.trim_end());
                return Err(if is_passing { End::Lost(why) } else { End::Refused(why) });
            }
            (Some(Awaited::Subscription(scope)), _) => {
                self.hand_over();
                self.patterns = scope.patterns(self.shared.options);
                let old =
                    self.listening.filter(|old| old.scope.family.is_none_or(|family| Some(family) == scope.family));
                let writes_since = old.filter(|old| old.scope.writes).map_or(received, |old| old.writes_since);
                let since = old.map_or(received, |old| old.since);
                self.listening = Some(Listening { scope, since, writes_since, drained: self.drained });
            }
            // An error answers a PING as well as a pong does.
            (Some(Awaited::Pong(sent)), _) => {
                self.hand_over();
                self.drained = self.drained.max(sent);
                if let Some(listening) = &mut self.listening {
                    listening.drained = self.drained;
                    self.shared.outbox.send(self.errand.track, Message::Drained(*listening));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Passes the batch on, or drops it if the disk is too far behind.
    fn hand_over(&mut self) {
        self.last_batch = Instant::now();
        if self.batch.is_empty() {
            return;
        }
        self.kinds.clear();
        let batch = Message::Batch(self.batch.finish(self.drained));
        if !self.shared.outbox.send(self.errand.track, batch)
            && let Some(listening) = &mut self.listening
        {
            listening.since = self.clock.latest();
            self.shared.outbox.gap(self.errand.track, self.drained, "the disk was too slow, so events were dropped");
        }
    }
}

fn lost() -> End {
    End::Lost("the connection was lost".into())
}
