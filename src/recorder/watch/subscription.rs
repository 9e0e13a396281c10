//! Keeps one node subscribed: starts its subscriber, narrows and widens it, and starts another when it ends.

use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::channels::{Family, Scope};
use super::clock::Clock;
use super::guard::{Advice, Guard};
use super::post::{End, Errand, Post};
use super::sampler::Sampler;
use super::{Shared, subscriber};
use crate::evidence::Moment;
use crate::live::link::LinkError;
use crate::phrase;

const RETRY_LOST: Duration = Duration::from_millis(200);
const RETRY_REFUSED: Duration = Duration::from_secs(10);
/// After the buffer forced a disconnection.
const RETRY_SWAMPED: Duration = Duration::from_secs(2);
/// How long the buffer must stay small before writes are recorded again.
const CALM: Duration = Duration::from_secs(30);
/// A PING that takes longer than this may be waiting behind a backlog.
const SUSPECT_LAG: Duration = Duration::from_millis(40);
const CERTAIN_LAG: Duration = Duration::from_millis(500);
const LAST_EVENTS_WAIT: Duration = Duration::from_secs(5);

pub struct Subscription<'scope> {
    shared: &'scope Shared<'scope>,
    running: Option<(Arc<Post>, ScopedJoinHandle<'scope, End>)>,
    not_before: Instant,
    guard: Guard,
    /// Writes are left out until then.
    narrow_until: Option<Instant>,
}

impl<'scope> Subscription<'scope> {
    pub fn new(shared: &'scope Shared<'scope>) -> Self {
        Self { shared, running: None, not_before: Instant::now(), guard: Guard::default(), narrow_until: None }
    }

    pub fn post(&self) -> Option<&Post> {
        self.running.as_ref().map(|(post, _)| &**post)
    }

    pub fn is_due(&self) -> bool {
        self.running.is_none() && self.not_before <= Instant::now() && !self.shared.control.is_suspended()
    }

    pub fn postpone(&mut self) {
        self.not_before = self.not_before.max(Instant::now() + RETRY_LOST);
    }

    fn records_writes(&self) -> bool {
        !self.shared.options.removals_only && self.narrow_until.is_none()
    }

    pub fn start(
        &mut self,
        threads: &'scope thread::Scope<'scope, '_>,
        errand: Errand,
        clock: &'scope Clock,
        family: Option<Family>,
    ) {
        let post = Arc::new(Post::new(Scope { family, writes: self.records_writes() }));
        let (shared, own_post) = (self.shared, post.clone());
        self.running = Some((post, threads.spawn(move || subscriber::run(shared, errand, clock, &own_post))));
        self.guard = Guard::default();
    }

    /// Why the subscriber ended, if it has.
    pub fn ended(&mut self) -> Option<End> {
        self.running.as_ref().filter(|(_, thread)| thread.is_finished())?;
        self.join()
    }

    /// Waits for every event from before a moment. Says whether they came.
    pub fn await_drained(&self, until: Moment) -> bool {
        let Some((post, subscriber)) = &self.running else { return false };
        let began = Instant::now();
        while post.state().listening.is_none_or(|listening| listening.drained < until) {
            if subscriber.is_finished() || began.elapsed() >= LAST_EVENTS_WAIT {
                return false;
            }
            thread::sleep(Duration::from_millis(10));
        }
        true
    }

    pub fn hang_up(&mut self, why: &str) -> Option<End> {
        self.post()?.state().hang_up = Some(why.to_owned());
        self.join()
    }

    fn join(&mut self) -> Option<End> {
        let end = self.running.take()?.1.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.not_before = Instant::now() + if matches!(end, End::Refused(_)) { RETRY_REFUSED } else { RETRY_LOST };
        Some(end)
    }

    /// Looks at the buffer if that is due or the subscriber lags, and acts on it.
    pub fn mind_buffer(&mut self, sampler: &mut Sampler, name: &str, is_due: bool) -> Result<Option<End>, LinkError> {
        let Some((post, _)) = &self.running else { return Ok(None) };
        let (client_id, lag, scope) = {
            let state = post.state();
            (state.client_id.clone(), state.unanswered.map_or(Duration::ZERO, |sent| sent.elapsed()), state.wanted)
        };
        if !is_due && lag < SUSPECT_LAG {
            return Ok(None);
        }
        let (bytes, memory) = sampler.buffer(client_id.as_deref(), lag >= CERTAIN_LAG)?;
        let advice = self.guard.advise(bytes, &memory);
        let why = format!("the recorder's buffer on the server reached {}", phrase::bytes(bytes));
        // On a key's own channel, the server cannot leave the writes out.
        let can_narrow = scope.family == Some(Family::Keyevent) && !self.shared.options.removals_only;
        if advice != Advice::Calm && can_narrow {
            if self.narrow_until.replace(Instant::now() + CALM).is_none() {
                self.shared.say(format!("{name}: {why}, so only removals are recorded for now."));
            }
        } else if self.narrow_until.take_if(|until| *until <= Instant::now()).is_some() {
            self.shared.say(format!("{name}: writes are recorded again."));
        }
        post.state().wanted.writes = self.records_writes();
        if advice != Advice::Disconnect {
            return Ok(None);
        }
        let end = self.hang_up(&format!("{why}, so it disconnected"));
        self.not_before = Instant::now() + RETRY_SWAMPED;
        Ok(end)
    }
}

/// A scope waits for its threads, so the subscriber must end even when its node's thread panics.
impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        self.post().into_iter().for_each(|post| post.state().hang_up = Some(String::new()));
    }
}
