//! One visit to a topology: every node's readings, the keys, and where else missing keys might be.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::link::{Address, Dialer, LinkError};
use super::members::Place;
use super::probe::Prober;
use super::scan::ScanBudget;
use super::search::{MOST_KEYS_WITH_VARIANTS, Searcher};
use super::session::Session;
use super::target::Target;
use super::topology::{Member, explore};
use super::{gaps, in_parallel, slowlog};
use crate::evidence::{Finding, Key, Look, OriginKind, Role, Source, Span, Trace};

/// Further connections that show whether one address leads to several servers.
const EXTRA_CONNECTIONS: usize = 3;

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub keys: &'a [Key],
    /// Count the names that match this.
    pub pattern: Option<&'a Key>,
    pub scan: ScanBudget,
}

/// The evidence so far, and the connections, kept open for a later sample.
pub struct Visit<'a> {
    dialer: &'a dyn Dialer,
    target: &'a Target,
    plan: Plan<'a>,
    nodes: Vec<(Member, Trace)>,
    gaps: Vec<String>,
}

impl<'a> Visit<'a> {
    pub fn make(dialer: &'a dyn Dialer, target: &'a Target, plan: Plan<'a>) -> Result<Self> {
        Self::make_telling(dialer, target, plan, |_| {})
    }

    /// Hands over each node's trace as soon as its keys have been looked at, while slower nodes are still awaited.
    pub fn make_telling(
        dialer: &'a dyn Dialer,
        target: &'a Target,
        plan: Plan<'a>,
        tell: impl Fn(&Trace) + Sync,
    ) -> Result<Self> {
        let mut visit = Self { dialer, target, plan, nodes: Vec::new(), gaps: Vec::new() };
        let examiner = Examiner { dialer, db: target.db, plan };
        visit.nodes = explore(dialer, target, |member| {
            let trace = examiner.examine(member);
            tell(&trace);
            trace
        })?;
        if let [(member, Trace { unreached: Some(why), looks, .. })] = visit.nodes.as_slice()
            && looks.is_empty()
            && member.dialled.as_ref() == Some(&target.address)
        {
            anyhow::bail!("cannot read {}: {why}", target.address);
        }
        visit.follow_redirections(examiner);
        visit.look_elsewhere(examiner);
        Ok(visit)
    }

    /// Waits, and takes another reading of every node.
    pub fn sample(&mut self, after: Duration) {
        self.dialer.wait(after);
        in_parallel(&mut self.nodes, |(member, trace)| {
            attempt(member, trace, |session, _, trace| session.read(self.dialer).map(|now| trace.readings.push(now)));
        });
    }

    pub fn source(&self) -> Source {
        let mut source = Source::new(OriginKind::Live, self.target.address.to_string(), self.plan.keys);
        source.traces = self.nodes.iter().map(|(_, trace)| trace.clone()).collect();
        source.gaps.clone_from(&self.gaps);
        source.gaps.extend(gaps::of(&self.nodes));
        source
    }

    /// A slot that is migrating, or has just moved, sends its keys to another node.
    fn follow_redirections(&mut self, examiner: Examiner<'_>) {
        let mut sent: BTreeMap<Address, BTreeSet<Key>> = BTreeMap::new();
        for look in self.nodes.iter().flat_map(|(_, trace)| &trace.looks) {
            if let Finding::Redirected(address) = &look.finding
                && let Some(to) = Address::parse(address)
            {
                sent.entry(to).or_default().insert(look.key.clone());
            }
        }
        // The node that we came in by is listed under the user's address for it, not the one it announces.
        let listed: HashSet<_> = self.nodes.iter().map(|(member, _)| member.place.address.clone()).collect();
        in_parallel(self.nodes.iter_mut().filter(|_| !sent.is_empty()), |(member, trace)| {
            let leads_here = |to: &Address| *to == member.place.address || (member.place.asked && !listed.contains(to));
            let keys = sent.iter().filter(|(to, _)| leads_here(to)).flat_map(|(_, keys)| keys);
            let keys: Vec<_> = keys.filter(|key| !member.place.serves(key.slot())).collect();
            if !keys.is_empty() {
                attempt(member, trace, |session, _, trace| examiner.look(session, trace, &keys, true));
            }
        });
    }

    fn look_elsewhere(&mut self, examiner: Examiner<'_>) {
        let looks = self.nodes.iter().flat_map(|(_, trace)| &trace.looks);
        let found: HashSet<_> =
            looks.filter(|look| matches!(look.finding, Finding::Present(_))).map(|look| &look.key).collect();
        let missing: Vec<&Key> = self.plan.keys.iter().filter(|key| !found.contains(key)).collect();
        if missing.is_empty() && !self.plan.keys.is_empty() {
            return;
        }
        if missing.len() > MOST_KEYS_WITH_VARIANTS {
            self.gaps
                .push(format!("Look-alike names were tried for the first {MOST_KEYS_WITH_VARIANTS} missing keys."));
        }
        let addresses = if missing.is_empty() { Vec::new() } else { self.further_addresses() };
        let runs = self.nodes.iter().filter_map(|(_, trace)| Some(trace.readings.first()?.run_id()?.to_owned()));
        let mut known: HashSet<_> = runs.collect();
        let is_primary = |member: &Member| member.session.is_ok() && member.role() != Some(Role::Replica);
        let no_primary = !self.nodes.iter().any(|(member, _)| is_primary(member));
        let (dialer, target, plan) = (self.dialer, self.target, self.plan);

        let further = std::thread::scope(|scope| {
            let open = |address: &Address| Session::open(dialer, address, target.credentials.as_ref(), target.db).ok();
            let further = scope.spawn(move || in_parallel(&addresses, open));
            let searched =
                self.nodes.iter_mut().filter(|(member, _)| is_primary(member) || (no_primary && member.place.asked));
            in_parallel(searched, |(member, trace)| {
                attempt(member, trace, |session, place, trace| {
                    Searcher { dialer, session, place, db: target.db, budget: plan.scan }.run(
                        &missing,
                        plan.pattern,
                        trace,
                    )
                });
            });
            further.join().unwrap_or_default()
        });

        let is_new = |session: &Session| session.opening.run_id().is_some_and(|run| known.insert(run.to_owned()));
        let siblings: Vec<_> = further.into_iter().flatten().filter(is_new).collect();
        if !siblings.is_empty() {
            let count = siblings.len() + 1;
            self.gaps.push(format!("{} leads to at least {count} different servers.", target.address));
        }
        self.nodes.extend(in_parallel(siblings, |session| {
            let place = Place::new(target.address.clone(), session.opening.run_id().unwrap_or_default(), None);
            let mut member = Member { place, dialled: Some(target.address.clone()), session: Ok(session) };
            let trace = examiner.examine(&mut member);
            (member, trace)
        }));
    }

    /// Where to dial to see whether the address given always leads to the same server.
    fn further_addresses(&self) -> Vec<Address> {
        let (Some((entry, _)), Address::Tcp { host, port }) = (self.nodes.first(), &self.target.address) else {
            return Vec::new();
        };
        let Ok(session) = &entry.session else { return Vec::new() };
        let is_plain_entry = entry.dialled.as_ref() == Some(&self.target.address) && entry.place.cluster_id.is_none();
        if !is_plain_entry || !self.target.discover || session.is_tight() || session.opening.run_id().is_none() {
            return Vec::new();
        }
        let peer = session.peer();
        let mut others = if self.target.tls { Vec::new() } else { self.dialer.resolve(host) };
        others.retain(|ip| peer.is_some_and(|peer| peer != *ip && peer.is_ipv4() == ip.is_ipv4()));
        let others = others.into_iter().map(|ip| Address::tcp(&ip.to_string(), *port));
        others.chain(std::iter::repeat(self.target.address.clone())).take(EXTRA_CONNECTIONS).collect()
    }
}

/// Runs a step on a node that is still connected. If the node fails, what was seen so far is kept.
fn attempt(
    member: &mut Member,
    trace: &mut Trace,
    step: impl FnOnce(&mut Session, &Place, &mut Trace) -> Result<(), LinkError>,
) {
    let Ok(session) = &mut member.session else { return };
    if let Err(error) = step(session, &member.place, trace) {
        let why = error.part_way();
        if trace.readings.len() < 2 {
            trace.unreached = Some(why.clone());
        }
        member.session = Err(why);
    }
}

/// The steps taken on one node.
#[derive(Clone, Copy)]
struct Examiner<'a> {
    dialer: &'a dyn Dialer,
    db: u32,
    plan: Plan<'a>,
}

impl Examiner<'_> {
    fn examine(self, member: &mut Member) -> Trace {
        let mut trace = member.trace();
        attempt(member, &mut trace, |session, place, trace| {
            trace.readings.push(session.opening.clone());
            let keys: Vec<_> = self.plan.keys.iter().filter(|key| place.serves(key.slot())).collect();
            self.look(session, trace, &keys, false)
        });
        trace
    }

    /// Probes keys between two readings, so that counters can be compared on either side of the look.
    fn look(self, session: &mut Session, trace: &mut Trace, keys: &[&Key], asking: bool) -> Result<(), LinkError> {
        let opened = trace.readings.last().map_or(session.opening.at, |reading| reading.at);
        let mut prober = Prober::new(self.dialer, session, keys.len());
        prober.asking = asking;
        let mut findings = vec![None; keys.len()];
        let outcome = prober.run(keys, true, &mut findings);
        let closed = match &outcome {
            Ok(Some(inspection)) => inspection.reading.at,
            _ => self.dialer.now().plus_ms(session.opening.clock_ahead_ms.unwrap_or(0)),
        };
        let when = Span::at(opened).hull(Span::at(closed));
        let look = |(key, finding): (&&Key, Option<_>)| {
            Some(Look { key: (*key).clone(), db: self.db, when, finding: finding?, place: None })
        };
        trace.looks.extend(keys.iter().zip(findings).filter_map(look));
        let Some(inspection) = outcome? else { return Ok(()) };
        trace.readings.push(inspection.reading);
        if !asking {
            trace.events.extend(slowlog::events(&inspection.slow_log, self.plan.keys));
            trace.events.extend(inspection.latency);
            trace.events.sort_by_key(|event| event.when.from);
        }
        Ok(())
    }
}
