//! Follows the topology: finds the nodes, gives each a thread, and looks again when a node sees a change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::Scope;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::keeper::Message;
use super::listing::Listing;
use super::{Shared, node};
use crate::live::link::{Address, Dialer};
use crate::live::target::Target;
use crate::live::topology::{self, Member};
use crate::phrase;
use crate::recorder::store::note::{Node, Note};

/// A discovery opens a connection to every node, so after a change they come at doubling intervals.
const SOONEST: Duration = Duration::from_millis(500);
const LATEST: Duration = Duration::from_secs(5 * 60);
const LATEST_WHILE_LOST: Duration = Duration::from_secs(30);
/// A discovery can take a whole timeout, and should not hold up the announcement of the start.
const STARTING: Duration = Duration::from_secs(3);
const MOST_DETOURS: usize = 3;

pub enum Report {
    /// The node's first coverage is on disk, or its subscription has failed.
    Settled { node: u32, live: bool },
    /// The topology may have changed.
    Changed,
}

pub struct Roster<'scope, 'env> {
    shared: &'scope Shared<'scope>,
    threads: &'scope Scope<'scope, 'env>,
    listings: Vec<Arc<Listing>>,
    /// Until the start is announced: whether each first track is live, where that is known.
    starting: Option<BTreeMap<u32, Option<bool>>>,
}

pub fn ensure_recordable(members: &[Member]) -> Result<()> {
    if members.iter().any(|member| member.session.as_ref().is_ok_and(|session| !session.proxied)) {
        return Ok(());
    }
    match members.first().map(|member| (&member.place.address, &member.session)) {
        Some((address, Err(why))) => bail!("cannot record {address}: {why}"),
        Some((address, _)) => {
            bail!("{address} is a proxy that passes on no events; give the address of the server behind it")
        }
        None => bail!("there is no data node to record"),
    }
}

/// A way into the topology by another of its nodes. One that only `--allow-host` admits must not vouch for others.
pub fn detour(target: &Target, by: &Address) -> Option<Target> {
    let is_guest =
        matches!(by, Address::Tcp { host, .. } if target.allowed_hosts.iter().any(|h| h.eq_ignore_ascii_case(host)));
    (!is_guest && *by != target.address).then(|| Target {
        address: by.clone(),
        sentinel_credentials: None,
        ..target.clone()
    })
}

impl<'scope, 'env> Roster<'scope, 'env> {
    pub fn new(shared: &'scope Shared<'scope>, threads: &'scope Scope<'scope, 'env>) -> Self {
        Self { shared, threads, listings: Vec::new(), starting: Some(BTreeMap::new()) }
    }

    pub fn run(mut self, members: Vec<Member>, reports: &Receiver<Report>) {
        let mut delay = if members.iter().all(|member| member.session.is_ok()) { LATEST } else { 2 * SOONEST };
        self.enrol(members, None);
        let mut discovered = Instant::now();
        while !self.shared.control.is_stopping() {
            for report in reports.recv_timeout(Duration::from_millis(50)).into_iter().chain(reports.try_iter()) {
                match report {
                    Report::Changed => delay = SOONEST,
                    Report::Settled { node, live } => self.settle(node, live),
                }
            }
            if discovered.elapsed() >= delay.max(if self.starting.is_some() { STARTING } else { SOONEST }) {
                self.discover();
                let any_lost = self.listings.iter().any(|listing| listing.dialled.is_some() && listing.is_lost());
                (discovered, delay) =
                    (Instant::now(), (delay * 2).min(if any_lost { LATEST_WHILE_LOST } else { LATEST }));
            }
        }
        for listing in self.listings.iter().filter(|listing| listing.dialled.is_none()) {
            self.shared.outbox.send(listing.track(), Message::Close);
        }
    }

    fn settle(&mut self, node: u32, live: bool) {
        self.starting.iter_mut().filter_map(|nodes| nodes.get_mut(&node)).for_each(|settled| *settled = Some(live));
        let Some(nodes) = self.starting.take_if(|nodes| nodes.values().all(Option::is_some)) else { return };
        let live = nodes.values().filter(|live| **live == Some(true)).count();
        let (options, all) = (self.shared.options, phrase::counted(nodes.len() as u64, "node"));
        let what = if options.removals_only { "removals" } else { "all events" };
        let of = options.pattern.as_ref().map_or(String::new(), |pattern| format!(" for {pattern}"));
        let subject = match (live, &self.listings[..]) {
            (0, _) => format!("only the counters of {all}"),
            (_, [only]) => format!("{what}{of} on {}", only.name()),
            _ if live == nodes.len() => format!("{what}{of} on {all}"),
            _ => format!("{what}{of} on {live} of {all}"),
        };
        self.shared.say(format!("Recording {subject} to {}", options.folder.display()));
    }

    fn discover(&mut self) {
        let explore = |target: &Target| -> Option<Vec<Member>> {
            let found = topology::explore(self.shared.network, target, |_| ()).ok()?;
            Some(found.into_iter().map(|(member, ())| member).collect())
        };
        let by_another = || {
            self.listings.iter().filter(|listing| !listing.is_lost()).take(MOST_DETOURS).find_map(|listing| {
                Some((explore(&detour(self.shared.target, listing.dialled.as_ref()?)?)?, listing.node().shard))
            })
        };
        let Some((members, shard)) = explore(self.shared.target).map(|members| (members, None)).or_else(by_another)
        else {
            return;
        };
        self.enrol(members, shard);
        self.listings.retain(|listing| listing.dialled.is_none() || !listing.retire_if_gone());
    }

    /// `detour_shard` is set if the members were found through another node than the user's, and is that node's.
    fn enrol(&mut self, members: Vec<Member>, detour_shard: Option<String>) {
        let (shared, options) = (self.shared, self.shared.options);
        // A cluster shard goes by its primary's id, and keeps its first label through a failover.
        let labels: BTreeMap<_, _> = self
            .listings
            .iter()
            .map(|listing| listing.node())
            .filter_map(|node| node.cluster_id.zip(node.shard))
            .collect();
        for member in members {
            let (trace, place) = (member.trace(), &member.place);
            let listing = self.listings.iter().find(|listing| listing.is(&member));
            let old = listing.map(|listing| listing.node());
            let shard = if place.cluster_id.is_some() { labels.get(&place.shard) } else { detour_shard.as_ref() };
            let node = Node {
                address: old.as_ref().map_or_else(|| place.address.to_string(), |old| old.address.clone()),
                asked: if detour_shard.is_none() { trace.asked } else { old.as_ref().is_some_and(|old| old.asked) },
                open: if member.session.is_ok() { trace.open } else { old.as_ref().is_some_and(|old| old.open) },
                shard: shard.cloned().or(trace.shard),
                slots: trace.slots,
                cluster_id: place.cluster_id.clone(),
                pattern: options.pattern.clone(),
                interval_ms: options.interval.as_millis() as i64,
            };
            if let Some(listing) = listing {
                if node.asked && old.is_some_and(|old| !old.asked) {
                    trace
                        .events
                        .into_iter()
                        .for_each(|switch| shared.outbox.note(listing.track(), Note::Event(switch)));
                }
                listing.update(shared, &member, node);
                continue;
            }
            let listing = Arc::new(Listing::new(shared, &member, node));
            let (track, name) = (listing.track(), listing.name());
            match &mut self.starting {
                Some(nodes) => _ = nodes.insert(track.node, member.session.is_err().then_some(false)),
                None => shared.say(format!("{name} has joined the topology.")),
            }
            self.listings.push(listing.clone());
            match (member.dialled, member.session) {
                (Some(address), session) => {
                    _ = self.threads.spawn(move || node::run(shared, &listing, address, session.ok()))
                }
                (None, session) => {
                    let why = session.err().unwrap_or_default();
                    shared.outbox.gap(track, shared.network.now(), &why);
                    shared.say(format!("{name} is {why}."));
                }
            }
        }
    }
}
