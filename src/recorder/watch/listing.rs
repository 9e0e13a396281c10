//! One node's entry in the roster, which the roster and the node's own thread share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Shared;
use super::keeper::Message;
use super::roster::Report;
use crate::live::link::Address;
use crate::live::topology::Member;
use crate::recorder::store::folder::TrackId;
use crate::recorder::store::note::{Node, Note};

/// A node that is neither reachable nor named by the others for this long has left.
const ABSENCE: Duration = Duration::from_secs(10 * 60);

pub struct Listing {
    /// `None` if the trust policy does not let us follow it.
    pub dialled: Option<Address>,
    state: Mutex<State>,
}

struct State {
    track: TrackId,
    node: Node,
    /// The run that the topology last led to at this address.
    run_id: Option<String>,
    /// Since when the node's thread has not had that run on the line.
    lost: Option<Instant>,
    listed: Instant,
    /// The run that last answered without the topology having led to it.
    doubted: Option<String>,
    /// Discovery found another run than before, and the node's thread has not yet heard.
    run_changed: bool,
    retired: bool,
}

impl Listing {
    pub fn new(shared: &Shared, member: &Member, node: Node) -> Self {
        let (track, now) = (next_track(shared), Instant::now());
        shared.outbox.note(track, Note::Node(node.clone()));
        let state = State {
            track,
            node,
            run_id: run_id(member),
            lost: member.session.is_err().then_some(now),
            listed: now,
            doubted: None,
            run_changed: false,
            retired: false,
        };
        Self { dialled: member.dialled.clone(), state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn track(&self) -> TrackId {
        self.state().track
    }

    pub fn node(&self) -> Node {
        self.state().node.clone()
    }

    pub fn name(&self) -> String {
        self.state().node.address.clone()
    }

    /// Whether a member that discovery found is this node, perhaps under another of its addresses.
    pub fn is(&self, member: &Member) -> bool {
        let state = self.state();
        if self.dialled.is_none() || member.dialled.is_none() {
            return self.dialled == member.dialled && state.node.address == member.place.address.to_string();
        }
        let same_id = member.place.cluster_id.is_some() && member.place.cluster_id == state.node.cluster_id;
        // A cluster node that comes back at a new address needs a new thread to dial it.
        let has_moved = state.lost.is_some() && member.session.is_ok();
        self.dialled == member.dialled
            || (!has_moved && (same_id || (state.run_id.is_some() && state.run_id == run_id(member))))
    }

    pub fn update(&self, shared: &Shared, member: &Member, node: Node) {
        let mut state = self.state();
        if let Some(found) = run_id(member) {
            state.run_changed |= state.run_id.replace(found.clone()) != Some(found);
        }
        state.listed = Instant::now();
        if state.node != node {
            shared.outbox.note(state.track, Note::Node(node.clone()));
            state.node = node;
        }
    }

    /// Whether the server that answers may be watched. An address can pass to a stranger, whose flags are not ours to
    /// change, so a new run counts only at the address that the user gave or once the topology leads to it.
    pub fn vouches_for(&self, shared: &Shared, run_id: Option<&str>) -> bool {
        let mut state = self.state();
        let is_entry = self.dialled.as_ref() == Some(&shared.target.address);
        if !is_entry && state.run_id.as_deref() != run_id {
            if state.doubted.as_deref() != run_id {
                state.doubted = run_id.map(str::to_owned);
                shared.report(Report::Changed);
            }
            state.lost.get_or_insert_with(Instant::now);
            return false;
        }
        if state.lost.take().is_some() {
            shared.report(Report::Changed);
        }
        true
    }

    /// Whether the address now leads to another server than this run, as when a proxy or a DNS name follows a failover
    /// and leaves old connections open.
    pub fn has_passed_from(&self, run_id: Option<&str>) -> bool {
        let mut state = self.state();
        std::mem::take(&mut state.run_changed) && state.run_id.as_deref() != run_id
    }

    pub fn lose(&self, shared: &Shared) {
        let mut state = self.state();
        if state.lost.is_none() {
            state.lost = Some(Instant::now());
            shared.report(Report::Changed);
        }
    }

    pub fn is_lost(&self) -> bool {
        self.state().lost.is_some()
    }

    pub fn is_retired(&self) -> bool {
        self.state().retired
    }

    /// Call after a discovery, which would have listed it.
    pub fn retire_if_gone(&self) -> bool {
        let mut state = self.state();
        state.retired |= state.lost.is_some_and(|since| since.elapsed() > ABSENCE) && state.listed.elapsed() > ABSENCE;
        state.retired
    }

    /// Ends the track and begins another, so that two servers' histories are never read as one.
    pub fn start_new_track(&self, shared: &Shared) -> TrackId {
        let mut state = self.state();
        shared.outbox.send(state.track, Message::Close);
        state.track = next_track(shared);
        shared.outbox.note(state.track, Note::Node(state.node.clone()));
        state.track
    }
}

fn next_track(shared: &Shared) -> TrackId {
    TrackId { run: shared.began, node: shared.tracks.fetch_add(1, Relaxed) }
}

fn run_id(member: &Member) -> Option<String> {
    Some(member.session.as_ref().ok()?.opening.run_id()?.to_owned())
}
