//! Reaches every node of the topology that an address belongs to, each on a thread of its own.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::{self, Scope};

use anyhow::{Context, Result, anyhow};

use super::link::{Address, Dialer};
use super::members::{self, MOST_NODES, Place};
use super::request::Verb;
use super::session::Session;
use super::target::Target;
use super::trust::Trust;
use crate::evidence::{Identity, Reading, Role, Trace};

pub(super) const TOO_MANY: &str = "nodes were announced, and the rest are left out";

/// A data node, reached or not.
pub struct Member {
    pub place: Place,
    /// Where it was dialled, which differs from its place behind `--map`.
    pub dialled: Option<Address>,
    /// Its connection, or why there is none.
    pub session: Result<Session, String>,
}

impl Member {
    /// Its own word for its role, or else what others said.
    pub fn role(&self) -> Option<Role> {
        self.session.as_ref().ok().and_then(|session| session.opening.role()).or(self.place.role)
    }

    /// A trace that says who the node is, and no more.
    pub fn trace(&self) -> Trace {
        let place = &self.place;
        let identity = Identity {
            address: Some(place.address.to_string()),
            cluster_id: place.cluster_id.clone(),
            run_ids: place.run_id.iter().filter(|_| self.session.is_err()).cloned().collect(),
            port: place.address.port().filter(|_| self.session.is_err()),
            ..Identity::default()
        };
        Trace {
            identity,
            asked: place.asked,
            unreached: self.session.as_ref().err().cloned(),
            open: self.session.as_ref().is_ok_and(|session| session.open),
            role: self.role(),
            shard: Some(place.shard.clone()),
            slots: if self.role() == Some(Role::Primary) { place.slots.clone() } else { Vec::new() },
            events: place.hearsay.clone(),
            ..Trace::default()
        }
    }
}

/// Finds the data nodes and runs `work` on each as soon as it is reached, so that a dead one delays no other.
/// The node that was asked for comes first. Only a failure at the address given is an error.
pub fn explore<T: Send>(
    dialer: &dyn Dialer,
    target: &Target,
    work: impl Fn(&mut Member) -> T + Sync,
) -> Result<Vec<(Member, T)>> {
    let unusable = || format!("cannot read {}", target.address);
    let credentials = target.sentinel_credentials.as_ref().or(target.credentials.as_ref());
    let mut entry = Session::open(dialer, &target.address, credentials, target.db).with_context(unusable)?;
    let explorer = Explorer {
        dialer,
        target,
        trust: Trust::new(dialer, target, entry.peer(), &entry.opening),
        entry: entry.opening.clone(),
        work: &work,
        announced: Mutex::default(),
        runs: Mutex::new(entry.opening.run_id().map(str::to_owned).into_iter().collect()),
        found: Mutex::default(),
    };
    let mut places = if entry.is_sentinel() {
        members::of_sentinel(&mut entry, target.master.as_deref()).with_context(unusable)?
    } else if entry.opening.in_cluster() || (entry.opening.fields.len() < 2 && !entry.proxied) {
        // With INFO blocked, only asking tells whether it is in a cluster.
        let replies = entry.insist(&[Verb::ClusterNodes.bare()]).map_err(|error| anyhow!(error.part_way()));
        let nodes = replies.with_context(unusable)?.remove(0);
        members::of_cluster(&nodes.text().unwrap_or_default(), target.tls)
    } else {
        Vec::new()
    };

    let own = (!entry.is_sentinel()).then(|| {
        let listed = places.iter().position(|place| place.asked).map(|index| places.remove(index));
        let place = listed.unwrap_or_else(|| Place::new(target.address.clone(), "", None));
        let place = Place { address: target.address.clone(), asked: true, ..place };
        Member { place, dialled: Some(target.address.clone()), session: Ok(entry) }
    });
    thread::scope(|scope| {
        explorer.visit_all(scope, places);
        own.into_iter().for_each(|member| explorer.admit(scope, member));
    });

    let mut found = explorer.found.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    found.sort_by(|(a, _), (b, _)| (!a.place.asked, &a.place.address).cmp(&(!b.place.asked, &b.place.address)));
    Ok(found)
}

struct Explorer<'a, T> {
    dialer: &'a dyn Dialer,
    target: &'a Target,
    trust: Trust<'a>,
    entry: Reading,
    work: &'a (dyn Fn(&mut Member) -> T + Sync),
    announced: Mutex<HashSet<Address>>,
    /// One node can go by several addresses.
    runs: Mutex<HashSet<String>>,
    found: Mutex<Vec<(Member, T)>>,
}

impl<T: Send> Explorer<'_, T> {
    fn visit_all<'s>(&'s self, scope: &'s Scope<'s, '_>, places: Vec<Place>) {
        for place in places.into_iter().filter(|place| !self.trust.is_entry(&place.address, &self.entry)) {
            let Ok(mut announced) = self.announced.lock() else { return };
            if announced.len() > MOST_NODES || !announced.insert(place.address.clone()) {
                continue;
            }
            let is_past_limit = announced.len() > MOST_NODES;
            drop(announced);
            if is_past_limit {
                let why = format!("not followed: more than {MOST_NODES} {TOO_MANY}");
                return self.admit(scope, Member { place, dialled: None, session: Err(why) });
            }
            let own_copy = place.clone();
            if thread::Builder::new().spawn_scoped(scope, move || self.visit(scope, own_copy)).is_err() {
                self.visit(scope, place);
            }
        }
    }

    fn visit<'s>(&'s self, scope: &'s Scope<'s, '_>, place: Place) {
        let route = self.trust.route(&place.address).map_err(|why| format!("not followed: {why}"));
        let (credentials, db) = (self.target.credentials.as_ref(), self.target.db);
        let open = |address| Session::open(self.dialer, &address, credentials, db).map_err(|e| e.to_string());
        let member = Member { place, dialled: route.clone().ok(), session: route.and_then(open) };
        let run = member.session.as_ref().ok().and_then(|session| session.opening.run_id());
        if run.is_none_or(|run| self.runs.lock().is_ok_and(|mut runs| runs.insert(run.to_owned()))) {
            self.admit(scope, member);
        }
    }

    fn admit<'s>(&'s self, scope: &'s Scope<'s, '_>, mut member: Member) {
        if let Ok(session) = &member.session
            && member.place.cluster_id.is_none()
        {
            self.visit_all(scope, members::by_replication(&session.opening, &member.place.shard));
        }
        let result = (self.work)(&mut member);
        if let Ok(mut found) = self.found.lock() {
            found.push((member, result));
        }
    }
}
