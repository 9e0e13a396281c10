//! Watches one node: reconnects, takes its readings, and sees to its flags and its subscription.

use std::collections::BTreeSet;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::channels::Family;
use super::clock::Clock;
use super::deadlines::Deadlines;
use super::keeper::Message;
use super::ledger::Checkpoint;
use super::listing::Listing;
use super::post::{End, Errand};
use super::roster::Report;
use super::sampler::{Sampler, Taken};
use super::subscription::Subscription;
use super::turn::{self, Incidents};
use super::{Incident, Shared, switch, trigger};
use crate::evidence::{Reading, Role};
use crate::live::link::{Address, LinkError};
use crate::live::session::Session;
use crate::recorder::flags::Flags;
use crate::recorder::store::folder::TrackId;
use crate::recorder::store::note::Note;
use crate::recorder::store::sample::{Sample, Turn};

const TICK: Duration = Duration::from_millis(50);
const REDIAL: Duration = Duration::from_millis(200);
const REDIAL_DENIED: Duration = Duration::from_millis(800);
/// How soon after a `del` the node's role is confirmed, so that it can be attributed before the next reading.
const CONFIRM_EVERY: Duration = Duration::from_millis(200);
/// A cluster as a whole is asked for its members about this often.
const SURVEY_EVERY: Duration = Duration::from_millis(500);

const ANOTHER_SERVER: &str = "its address began to lead to another server";

struct Watcher<'scope, 'env> {
    shared: &'scope Shared<'scope>,
    threads: &'scope Scope<'scope, 'env>,
    listing: &'scope Listing,
    clock: &'scope Clock,
    track: TrackId,
    address: Address,
    name: String,
    subscription: Subscription<'scope>,
    deadlines: Deadlines,
    incidents: Incidents,
    last: Option<Reading>,
    /// The run, and its role, for which the flags have been seen to.
    prepared: Option<(Option<String>, Option<Role>)>,
    cluster_shape: BTreeSet<String>,
    /// The trouble that the user was last told of, until events flow again.
    trouble: Option<String>,
    sample_due: Instant,
    confirm_due: Instant,
    survey_due: Instant,
}

pub fn run(shared: &Shared, listing: &Listing, address: Address, session: Option<Session>) {
    let _stops = shared.control.stop_on_panic();
    let (clock, now) = (&Clock::default(), Instant::now());
    thread::scope(|threads| {
        let watcher = Watcher {
            shared,
            threads,
            listing,
            clock,
            track: listing.track(),
            address,
            name: listing.name(),
            subscription: Subscription::new(shared),
            deadlines: Deadlines::new(),
            incidents: Incidents::default(),
            last: None,
            prepared: None,
            cluster_shape: BTreeSet::new(),
            trouble: None,
            sample_due: now,
            confirm_due: now,
            survey_due: now,
        };
        watcher.watch(session.map(Sampler::new));
    });
}

impl Watcher<'_, '_> {
    fn watch(mut self, mut sampler: Option<Sampler>) {
        let mut dial_due = Instant::now();
        while !self.shared.control.is_stopping() && !self.listing.is_retired() {
            let end = self.subscription.ended();
            self.note_end(end);
            if let Some(mut old) = sampler.take_if(|old| self.listing.has_passed_from(old.session.opening.run_id())) {
                self.leave(&mut old);
            }
            let outcome = match &mut sampler {
                Some(sampler) => self.step(sampler),
                None if dial_due <= Instant::now() => self.dial().map(|new| sampler = Some(new)),
                None => Ok(()),
            };
            if let Err(error) = outcome {
                // A connection that was merely killed is replaced at once, and is no trouble.
                if sampler.take().is_none() {
                    dial_due =
                        Instant::now() + if matches!(error, LinkError::Denied(_)) { REDIAL_DENIED } else { REDIAL };
                    self.listing.lose(self.shared);
                    self.note_end(Some(End::Refused(error.to_string())));
                }
                self.sample_due = Instant::now();
            }
            let until_sample = self.sample_due.saturating_duration_since(Instant::now());
            thread::sleep(if until_sample.is_zero() { TICK } else { TICK.min(until_sample) });
        }
        self.finish(sampler);
    }

    /// Puts the flags back on a server that the address no longer leads to, while it is still on the line.
    fn leave(&mut self, sampler: &mut Sampler) {
        let end = self.subscription.hang_up(ANOTHER_SERVER);
        self.note_end(end);
        self.tell(self.shared.switch.restore(&mut sampler.session, &self.name).ok().flatten());
        (self.prepared, self.sample_due) = (None, Instant::now());
    }

    fn dial(&self) -> Result<Sampler, LinkError> {
        Session::open(self.shared.network, &self.address, self.shared.target.credentials.as_ref(), 0).map(Sampler::new)
    }

    fn step(&mut self, sampler: &mut Sampler) -> Result<(), LinkError> {
        if !self.listing.vouches_for(self.shared, sampler.session.opening.run_id()) {
            return Ok(());
        }
        let now = Instant::now();
        let listening = self.subscription.post().and_then(|post| post.state().listening);
        // Coverage needs a reading from after the subscription began.
        let awaits_reading = listening.is_some_and(|listening| {
            self.last.as_ref().is_some_and(|last| last.at <= listening.since) && self.clock.earliest() > listening.since
        });
        let is_sample_due = self.sample_due <= now || awaits_reading || self.subscription.is_due();
        if is_sample_due && !self.sample(sampler)? {
            self.subscription.postpone();
            return Ok(());
        }
        let Some(last) = &self.last else { return Ok(()) };
        let (run, role) = (last.run_id().map(str::to_owned), last.role());
        if self.prepared.as_ref().is_none_or(|prepared| *prepared != (run.clone(), role)) {
            self.prepare(sampler)?;
            self.prepared = Some((run, role));
        }
        self.subscribe();
        if listening.is_some() && self.subscription.post().is_some() && self.trouble.take().is_some() {
            self.tell(Some("recording again.".into()));
        }
        let end = self.subscription.mind_buffer(sampler, &self.name, is_sample_due)?;
        self.note_end(end);
        self.follow_up(sampler)?;
        self.survey(sampler)
    }

    /// Takes and records a reading. Says whether the node is serving.
    fn sample(&mut self, sampler: &mut Sampler) -> Result<bool, LinkError> {
        let now = Instant::now();
        let interval = self.shared.options.interval;
        self.sample_due = Some(self.sample_due + interval)
            .filter(|due| now < *due && *due <= now + interval)
            .unwrap_or(now + interval);
        let Some(Taken { reading, until, slow }) = sampler.sample(self.clock, self.shared.options)? else {
            return Ok(false);
        };
        let previous = self.last.take();
        if let Some(previous) = &previous {
            self.compare(previous, &reading);
        }
        // A server that loads an AOF publishes its old commands as if they were new.
        let is_loading = reading.number("loading") == Some(1) && reading.role() != Some(Role::Replica);
        if is_loading {
            let end = self.subscription.hang_up("the server was loading its data");
            self.note_end(end);
        }
        let turn = previous.as_ref().map_or(Turn::None, |previous| turn::between(previous, &reading));
        let (sample, checkpoint) = (Sample::of(&reading, turn), Checkpoint::new(&reading, until, previous.as_ref()));
        let is_replica = reading.role() == Some(Role::Replica);
        self.shared.outbox.send(self.track, Message::Sample { sample, checkpoint, is_replica });
        slow.into_iter().for_each(|event| self.shared.outbox.note(self.track, Note::Event(event)));
        self.last = Some(reading);
        Ok(!is_loading)
    }

    /// Acts on what changed between two readings.
    fn compare(&mut self, old: &Reading, new: &Reading) {
        let (shared, options) = (self.shared, self.shared.options);
        let family = |reading| Flags::of(reading).map(|flags| Family::best(options, &flags));
        if old.run_id() != new.run_id() {
            let end = self.subscription.hang_up("the server restarted");
            self.note_end(end);
            if turn::is_another_server(old, new) {
                shared.outbox.gap(self.track, old.at, ANOTHER_SERVER);
                self.track = self.listing.start_new_track(shared);
            } else {
                shared.switch.forget(&self.name, old);
            }
        } else if Flags::of(old) != Flags::of(new) {
            if family(old) != family(new) {
                let end = self.subscription.hang_up("notify-keyspace-events changed");
                self.note_end(end);
            }
            self.tell(self.prepared.as_ref().and_then(|_| switch::advice(options, new)));
        }
        if ["role", "master_host", "master_port", "connected_slaves"]
            .iter()
            .any(|field| old.text(field) != new.text(field))
        {
            shared.report(Report::Changed);
        }
        for incident in self.incidents.between(old, new) {
            if let Some(feed) = shared.audience.feed.as_ref().filter(|_| incident != Incident::Eviction) {
                feed.incident(&self.name, incident, new.at);
            }
            if options.triggers.contains(&incident) {
                let _ = shared.incidents.try_send(trigger::Call {
                    incident,
                    track: self.track,
                    address: self.address.clone(),
                });
            }
        }
    }

    /// Sees to the flags at first sight, and after a restart or a failover.
    fn prepare(&mut self, sampler: &mut Sampler) -> Result<(), LinkError> {
        let (switch, options) = (&self.shared.switch, self.shared.options);
        let mut told = Vec::new();
        if self.prepared.is_none() {
            let restored = switch.restore(&mut sampler.session, &self.name)?;
            told.extend(restored.map(|sentence| format!("the last recorder did not end cleanly; {sentence}")));
        }
        if options.enable_notifications {
            told.extend(switch.apply(&mut sampler.session, &self.name, options)?);
        }
        if !told.is_empty() {
            self.sample(sampler)?;
        }
        told.extend(self.last.as_ref().and_then(|last| switch::advice(options, last)));
        told.into_iter().for_each(|sentence| self.tell(Some(sentence)));
        Ok(())
    }

    fn subscribe(&mut self) {
        let Some(last) = self.last.as_ref().filter(|_| self.subscription.is_due()) else { return };
        if last.number("loading") == Some(1) {
            return self.subscription.postpone();
        }
        let run_id = last.run_id().map(str::to_owned);
        let errand = Errand { track: self.track, address: self.address.clone(), run_id, sampled: last.at };
        let family = Flags::of(last).map(|flags| Family::best(self.shared.options, &flags));
        self.subscription.start(self.threads, errand, self.clock, family);
    }

    /// Does what the latest events call for: confirms the role after a `del`, and notes new deadlines.
    fn follow_up(&mut self, sampler: &mut Sampler) -> Result<(), LinkError> {
        let (Some(post), Some(last)) = (self.subscription.post(), &self.last) else { return Ok(()) };
        let retimed = std::mem::take(&mut post.state().retimed);
        if last.role() != Some(Role::Primary) {
            return Ok(());
        }
        for note in self.deadlines.note(&mut sampler.session, self.clock, retimed)? {
            self.shared.outbox.note(self.track, note);
        }
        if self.confirm_due <= Instant::now() && std::mem::take(&mut post.state().saw_del) {
            self.confirm_due = Instant::now() + CONFIRM_EVERY;
            // Every event received so far is dated no later than this, and happened before the check.
            let received = self.clock.latest();
            if sampler.is_steady(last)? {
                self.shared.outbox.note(self.track, Note::Steady(received));
            } else {
                self.sample_due = Instant::now();
            }
        }
        Ok(())
    }

    fn survey(&mut self, sampler: &mut Sampler) -> Result<(), LinkError> {
        if self.survey_due <= Instant::now() && sampler.session.opening.in_cluster() {
            let shape = sampler.cluster_shape()?;
            self.survey_due = Instant::now() + SURVEY_EVERY * shape.len().max(1) as u32;
            if !self.cluster_shape.is_empty() && shape != self.cluster_shape {
                self.shared.report(Report::Changed);
            }
            self.cluster_shape = shape;
        }
        Ok(())
    }

    fn note_end(&mut self, end: Option<End>) {
        let Some(end) = end else { return };
        let (End::Lost(why) | End::Refused(why)) = &end;
        if self.trouble.as_ref() != Some(why) {
            self.shared.outbox.gap(self.track, self.clock.earliest(), why);
            self.tell(Some(format!("no events are being recorded: {why}.")));
            self.trouble = Some(why.clone());
        }
        self.shared.report(Report::Settled { node: self.track.node, live: false });
    }

    fn tell(&self, sentence: Option<String>) {
        sentence.into_iter().for_each(|sentence| self.shared.say(format!("{}: {sentence}", self.name)));
    }

    /// Extends the coverage to the very end, and puts the flags back.
    fn finish(mut self, mut sampler: Option<Sampler>) {
        // The last events need a reading after them to be attributed, and that reading a drained subscription.
        if let Some(sampler) = &mut sampler
            && self.subscription.await_drained(self.clock.latest())
            && self.sample(sampler).is_ok()
        {
            self.subscription.await_drained(self.clock.latest());
        }
        let why = if self.listing.is_retired() { "it left the topology" } else { "the recorder was stopped" };
        self.subscription.hang_up(why);
        if self.last.as_ref().is_some_and(|last| self.shared.switch.has_altered(&self.name, last)) {
            let restore = |mut sampler: Sampler| self.shared.switch.restore(&mut sampler.session, &self.name);
            let restored =
                sampler.ok_or(LinkError::Closed).and_then(restore).or_else(|_| self.dial().and_then(restore));
            self.tell(restored.unwrap_or_else(|error| {
                Some(format!(
                    "notify-keyspace-events was not put back ({error}); the next run on this folder will try."
                ))
            }));
        }
        if self.last.is_some() {
            self.shared.outbox.gap(self.track, self.clock.latest(), why);
        }
        self.shared.outbox.send(self.track, Message::Close);
    }
}
