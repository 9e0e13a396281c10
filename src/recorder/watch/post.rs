//! What a subscriber and its node's sampler tell each other.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::channels::Scope;
use super::ledger::Listening;
use crate::evidence::{Key, Moment};
use crate::live::link::Address;
use crate::recorder::store::folder::TrackId;

pub struct Post(Mutex<State>);

pub struct State {
    /// Set by the sampler. The subscriber fills in an unknown family.
    pub wanted: Scope,
    /// Set by the sampler, with the reason, to end the subscription.
    pub hang_up: Option<String>,
    pub client_id: Option<String>,
    pub listening: Option<Listening>,
    /// When the PING that is still unanswered was sent.
    pub unanswered: Option<Instant>,
    pub saw_del: bool,
    /// Keys whose TTL may have changed, up to one more than is cheap to look at.
    pub retimed: Vec<(u32, Key)>,
}

impl Post {
    pub fn new(wanted: Scope) -> Self {
        Self(Mutex::new(State {
            wanted,
            hang_up: None,
            client_id: None,
            listening: None,
            unanswered: None,
            saw_del: false,
            retimed: Vec::new(),
        }))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a subscription ended.
pub enum End {
    Lost(String),
    /// Trying again soon will not help.
    Refused(String),
}

/// The node to subscribe to, as its sampler last saw it.
pub struct Errand {
    pub track: TrackId,
    pub address: Address,
    pub run_id: Option<String>,
    pub sampled: Moment,
}
