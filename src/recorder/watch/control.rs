//! Stops or suspends a recorder from outside.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

const MOST_TIME_TO_DISCONNECT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Control {
    stopping: AtomicBool,
    suspended: AtomicBool,
    subscriptions: AtomicUsize,
}

/// Runs its action when it is dropped.
pub(super) struct OnExit<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Control {
    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Drops every subscription, so that no buffer grows on a server, for as long as `pause` takes.
    pub fn while_disconnected(&self, pause: impl FnOnce()) {
        self.suspended.store(true, SeqCst);
        let began = Instant::now();
        while self.subscriptions.load(SeqCst) > 0 && began.elapsed() < MOST_TIME_TO_DISCONNECT {
            thread::sleep(Duration::from_millis(5));
        }
        pause();
        self.suspended.store(false, SeqCst);
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.suspended.load(SeqCst)
    }

    pub(super) fn count_subscription(&self) -> OnExit<impl Fn()> {
        self.subscriptions.fetch_add(1, SeqCst);
        OnExit(|| _ = self.subscriptions.fetch_sub(1, SeqCst))
    }

    pub(super) fn stop_on_panic(&self) -> OnExit<impl Fn()> {
        OnExit(|| _ = self.stopping.fetch_or(thread::panicking(), SeqCst))
    }
}
