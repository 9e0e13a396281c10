//! Finds which of the servers that Prometheus scrapes are the ones asked about.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};

use super::api::Api;
use super::names::{INSTANCE, UP};
use super::selector::{Labels, Selector};
use crate::evidence::{Source, Span, Trace};
use crate::phrase;

const MOST_NODES: usize = 100;
/// More targets than this under one pod's name are an exporter's many servers, not one pod's successive addresses.
const MOST_LIVES_OF_A_POD: usize = 8;

/// One thing that is scraped.
pub struct Target {
    /// The labels that all its series carry.
    pub labels: Labels,
    /// The labels of its `redis_instance_info`, for each run and role.
    descriptions: Vec<Labels>,
}

/// An exporter's label. Prometheus renames it if the target has one of that name.
pub fn exported<'a>(labels: &'a Labels, name: &str) -> Option<&'a str> {
    labels.get(&format!("exported_{name}")).or(labels.get(name)).map(String::as_str).filter(|value| !value.is_empty())
}

pub fn find(api: &Api<'_>, selector: &Selector, range: Span) -> Result<Vec<Target>> {
    let found = api.series(&selector.series(&[UP, INSTANCE]), range)?;
    let (mut targets, mut descriptions) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for mut labels in found {
        if labels.remove("__name__").as_deref() == Some(UP) {
            targets.push(Target { labels, descriptions: Vec::new() });
        } else {
            descriptions.entry(labels.get("instance").cloned()).or_default().push(labels);
        }
    }
    for target in &mut targets {
        let near = descriptions.get(&target.labels.get("instance").cloned()).into_iter().flatten();
        target.descriptions = near.filter(|labels| target.has(labels)).cloned().collect();
    }
    targets.retain(|target| !target.says("redis_mode").any(|mode| mode == "sentinel"));
    match (targets.is_empty(), selector.is_empty()) {
        (true, true) => bail!("it has no {UP} near the window; check that it scrapes redis_exporter, and --since"),
        (true, false) => bail!("no {UP}{{{selector}}} is near the window; leave out --selector to see what is there"),
        (false, _) => Ok(targets),
    }
}

/// The targets to read, each with whether it is wanted for itself or only as what may be another life of one that is.
pub fn choose<'a>(all: &'a [Target], selector: &Selector, known: &[Source]) -> Result<Vec<(&'a Target, bool)>> {
    let nodes: Vec<_> = known.iter().flat_map(|source| &source.traces).map(Node::of).collect();
    let mut wanted = BTreeSet::new();
    for node in &nodes {
        let those = |test: fn(&Target, &Node<'_>) -> bool| (0..all.len()).filter(move |&at| test(&all[at], node));
        let by_run: Vec<_> = those(Target::ran).collect();
        wanted.extend(if by_run.is_empty() { those(Target::is_at).collect() } else { by_run });
    }
    let unnamed = nodes.iter().all(|node| node.run_ids.is_empty());
    if !selector.is_empty() || (wanted.is_empty() && unnamed && all.iter().all(|other| all[0].may_be(other))) {
        wanted.extend(0..all.len());
    }
    let some = || {
        let shown = |target: &Target| format!("--selector {}", phrase::shell_word(&target.handle().to_string()));
        all.iter().take(5).map(shown).collect::<Vec<_>>().join(", ")
    };
    let scraped = phrase::counted(all.len() as u64, "server");
    ensure!(!wanted.is_empty(), "it scrapes {scraped}, and none by the node's run id or address; name it: {}", some());
    ensure!(
        wanted.len() <= MOST_NODES,
        "{} servers match, of {MOST_NODES} at most; name one: {}",
        wanted.len(),
        some()
    );
    let mut chosen = wanted.clone();
    for &at in &wanted {
        let lives: Vec<_> = (0..all.len()).filter(|&other| all[at].may_be(&all[other])).collect();
        if lives.len() <= MOST_LIVES_OF_A_POD {
            chosen.extend(lives);
        }
    }
    Ok(chosen.into_iter().map(|at| (&all[at], wanted.contains(&at))).collect())
}

/// What other evidence says of a node.
struct Node<'a> {
    run_ids: BTreeSet<&'a str>,
    trace: &'a Trace,
}

impl<'a> Node<'a> {
    fn of(trace: &'a Trace) -> Self {
        let read = trace.readings.iter().filter_map(|reading| reading.run_id());
        Self { run_ids: read.chain(trace.identity.run_ids.iter().map(String::as_str)).collect(), trace }
    }
}

impl Target {
    /// Whether a series carries all its labels.
    pub fn has(&self, series: &Labels) -> bool {
        self.labels.iter().all(|(name, value)| series.get(name) == Some(value))
    }

    fn says(&self, name: &str) -> impl Iterator<Item = &str> {
        self.descriptions.iter().filter_map(move |labels| exported(labels, name))
    }

    fn label(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.labels.get(*name)).map(String::as_str)
    }

    /// A pod that is made again keeps its name and gets a new address, and so becomes a new target.
    pub fn pod(&self) -> Option<[&str; 4]> {
        let [job, cluster, namespace] = [&["job"][..], &["cluster"], &["namespace", "kubernetes_namespace"]]
            .map(|names| self.label(names).unwrap_or_default());
        Some([job, cluster, namespace, self.label(&["pod", "kubernetes_pod_name"])?])
    }

    fn may_be(&self, other: &Self) -> bool {
        self.labels == other.labels
            || (self.pod().is_some() && self.pod() == other.pod())
            || self.says("run_id").any(|id| other.says("run_id").any(|theirs| theirs == id))
    }

    /// Host and port of the server or of its exporter, without the password that a target's URL may hold.
    pub fn address(&self) -> Option<&str> {
        let label = self.label(&["addr", "target", "instance"])?;
        let after_scheme = label.split_once("://").map_or(label, |(_, rest)| rest);
        after_scheme.rsplit('@').next()?.split(['/', '?']).next().filter(|address| !address.is_empty())
    }

    /// The shortest selector that is likely to name it alone.
    fn handle(&self) -> Selector {
        let telling = ["namespace", "pod", "instance", "addr"];
        let safe = self.labels.iter().filter(|(_, value)| !value.contains('@'));
        Selector::of(safe.filter(|(name, _)| telling.contains(&name.as_str())))
    }

    fn ran(&self, node: &Node<'_>) -> bool {
        self.says("run_id").any(|id| node.run_ids.contains(id))
    }

    fn is_at(&self, node: &Node<'_>) -> bool {
        let identity = &node.trace.identity;
        let listens_on = |port: &str| self.says("tcp_port").any(|own| own == port);
        let same_process = identity.port.is_some_and(|port| listens_on(&port.to_string()))
            && self
                .says("process_id")
                .any(|id| id.parse().is_ok_and(|id| id > 1 && identity.process_ids.contains(&id)));
        let (own, theirs) =
            (self.address().and_then(host_and_port), identity.address.as_deref().and_then(host_and_port));
        same_process
            || own.zip(theirs).is_some_and(|(own, theirs)| own == theirs || (own.0 == theirs.0 && listens_on(theirs.1)))
    }
}

fn host_and_port(address: &str) -> Option<(&str, &str)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((if matches!(host, "localhost" | "[::1]") { "127.0.0.1" } else { host }, port))
}
