//! Reads every node of a topology: its counters, its settings and a sample of its keys.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail};

use super::sample::Sample;
use crate::evidence::{OriginKind, Reading, Role, Source, Trace};
use crate::live::in_parallel;
use crate::live::link::{Dialer, LinkError};
use crate::live::request::Verb;
use crate::live::session::Session;
use crate::live::target::Target;
use crate::live::topology::{Member, explore};

#[derive(Clone, Copy)]
pub struct Plan {
    /// The server time that the sample of keys may take on a node.
    pub scan: Duration,
    /// How long to wait for a second reading.
    pub second_reading: Option<Duration>,
}

pub struct Survey {
    pub(super) nodes: Vec<Node>,
    /// What could not be seen, each as a sentence.
    pub(super) gaps: Vec<String>,
    name: String,
}

#[derive(Default)]
pub(super) struct Node {
    pub trace: Trace,
    /// The first reading, with the settings.
    pub reading: Reading,
    pub later: Option<Reading>,
    /// Its keys stand for its shard's: it is a primary, or the one replica read in place of a primary.
    pub owns_data: bool,
    pub sample: Option<Sample>,
    /// It serves a client that gives no password.
    pub passwordless: Option<bool>,
    /// It writes a log file, or to syslog.
    pub keeps_log: Option<bool>,
    gaps: Vec<String>,
}

impl Node {
    pub fn address(&self) -> &str {
        self.trace.identity.address.as_deref().unwrap_or_default()
    }

    pub fn is_read(&self) -> bool {
        self.trace.unreached.is_none()
    }
}

impl Survey {
    pub fn make(dialer: &dyn Dialer, target: &Target, plan: Plan) -> Result<Self> {
        let mut nodes = explore(dialer, target, |member| inspect(dialer, target, member))?;
        if !nodes.iter().any(|(_, node)| node.is_read()) {
            let why =
                |(_, node): &(Member, Node)| Some(format!("{}: {}", node.address(), node.trace.unreached.as_ref()?));
            bail!("cannot audit {}", nodes.iter().filter_map(why).collect::<Vec<_>>().join("; nor "));
        }
        mark_owners(&mut nodes);
        // The second reading comes before the sample, whose own lookups count as hits.
        if let Some(wait) = plan.second_reading {
            dialer.wait(wait);
        }
        in_parallel(nodes.iter_mut().filter(|(_, node)| node.is_read()), |(member, node)| {
            let Ok(session) = &mut member.session else { return };
            if let Err(error) = look_further(dialer, session, node, target.db, plan) {
                node.gaps.push(format!("it stopped answering part-way ({error})"));
            }
        });
        let gaps = gaps(&nodes);
        Ok(Self { nodes: nodes.into_iter().map(|(_, node)| node).collect(), gaps, name: target.address.to_string() })
    }

    /// The readings as evidence for a later `why`. No key name is in it.
    pub fn source(&self) -> Source {
        let traces = self.nodes.iter().map(|node| node.trace.clone()).collect();
        Source { traces, ..Source::new(OriginKind::Live, self.name.clone(), &[]) }
    }

    /// Fills in the settings that the nodes did not show. A node's own word wins.
    pub fn assume(&mut self, settings: &BTreeMap<String, String>) {
        let mut contradicted = BTreeSet::new();
        for node in self.nodes.iter_mut().filter(|node| node.is_read()) {
            for (name, value) in settings {
                match node.reading.setting(name) {
                    None => node.reading.set(name, value),
                    // CONFIG GET may spell a value otherwise than a file does; INFO's twins are plain.
                    Some(own) if own != value && !node.reading.settings.contains_key(name) => {
                        contradicted.insert(name.as_str());
                    }
                    Some(_) => {}
                }
            }
        }
        if !contradicted.is_empty() {
            let names = Vec::from_iter(contradicted).join(", ");
            self.gaps
                .push(format!("--config disagrees with INFO on {names}, so its other settings may be out of date."));
        }
    }
}

fn inspect(dialer: &dyn Dialer, target: &Target, member: &mut Member) -> Node {
    let mut node = Node { trace: member.trace(), ..Node::default() };
    let Ok(session) = &mut member.session else { return node };
    if session.proxied {
        node.trace.unreached =
            Some("it is a proxy that shows no counters or settings; give the server behind it".into());
        return node;
    }
    let logging = ["logfile", "syslog-enabled"].map(|name| Verb::ConfigGet.with(name));
    let (logging, inspection) = match session.inspect(dialer, logging.into()) {
        Ok(found) => found,
        Err(error) => {
            node.trace.unreached = Some(format!("it stopped answering part-way ({error})"));
            return node;
        }
    };
    let value = |index: usize| logging.get(index)?.pairs().next()?.1.text();
    let (file, uses_syslog) = (value(0), value(1).is_some_and(|on| on == "yes"));
    node.keeps_log = file.map(|file| uses_syslog || !(file.is_empty() || file.starts_with("/dev/")));
    node.trace.readings = vec![session.opening.clone(), inspection.reading.clone()];
    node.reading = inspection.reading;

    // That a named user got in says nothing of the default user; only a connection without credentials does.
    let is_named_user = target.credentials.as_ref().is_some_and(|credentials| credentials.user.is_some());
    node.passwordless = match &member.dialled {
        _ if session.open || !is_named_user => Some(session.open),
        Some(address) if !session.is_tight() && super::facts::is_protected(&node.reading) != Some(true) => {
            let replies = dialer.dial(address).and_then(|mut link| link.exchange(&[Verb::Ping.bare()]));
            replies.ok().and_then(|replies| Some(replies.first()?.error().is_none()))
        }
        _ => None,
    };
    node
}

fn mark_owners(nodes: &mut [(Member, Node)]) {
    let read = nodes.iter_mut().filter(|(_, node)| node.is_read());
    let (replicas, primaries): (Vec<_>, Vec<_>) = read.partition(|(member, _)| member.role() == Some(Role::Replica));
    let mut owned_shards = BTreeSet::new();
    for (member, node) in primaries {
        owned_shards.insert(member.place.shard.clone());
        node.owns_data = true;
    }
    for (member, node) in replicas {
        node.owns_data = owned_shards.insert(member.place.shard.clone());
    }
}

fn look_further(
    dialer: &dyn Dialer,
    session: &mut Session,
    node: &mut Node,
    db: u32,
    plan: Plan,
) -> Result<(), LinkError> {
    if plan.second_reading.is_some() {
        node.later = Some(session.read(dialer)?);
        node.trace.readings.extend(node.later.clone());
    }
    if node.owns_data && !plan.scan.is_zero() {
        node.sample = Sample::take(dialer, session, &node.reading, db, plan.scan, &mut node.gaps)?;
    }
    Ok(())
}

fn gaps(nodes: &[(Member, Node)]) -> Vec<String> {
    let mut gaps = Vec::new();
    let mut blocked = BTreeSet::new();
    for (member, node) in nodes {
        gaps.extend(node.trace.unreached.iter().map(|why| format!("{} was not audited: {why}.", node.address())));
        gaps.extend(node.gaps.iter().map(|gap| format!("{}: {gap}.", node.address())));
        blocked.extend(member.session.iter().flat_map(|session| session.blocked.keys().copied()));
    }
    blocked.retain(|verb| ["INFO", "CONFIG GET", "SCAN", "PTTL", "TYPE", "MEMORY USAGE"].contains(verb));
    if !blocked.is_empty() {
        gaps.push(format!("Refused by the server: {}.", Vec::from_iter(blocked).join(", ")));
    }
    gaps
}
