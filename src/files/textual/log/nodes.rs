//! Joins the processes in a set of logs into nodes, and gives each text a dated trace for each of its nodes.

use std::collections::{BTreeMap, HashMap};

use super::anchors::History;
use super::kills::Kill;
use super::run::{Draft, Run};
use super::{Log, line};
use crate::evidence::{Event, Happening, Identity, Reading, Role, Trace};
use crate::files::Context;
use crate::files::textual::clock::{Anchor, Clock};
use crate::files::textual::stamp::Stamp;

/// The latest runs whose ids are given for a node. Older process ids may since have gone to other servers.
const MOST_NAMED_RUNS: usize = 64;
/// The nodes of one stream that a run is tried against.
const MOST_NEIGHBOURS: usize = 64;

/// What one text's log lines came to.
#[derive(Default)]
pub struct Logged {
    pub traces: Vec<Trace>,
    pub gaps: Vec<String>,
}

struct Fragment {
    text: usize,
    run: Run,
    drafts: Vec<Draft>,
}

/// Fragments that follow one another, oldest first.
struct Node {
    fragments: Vec<Fragment>,
    port: Option<u16>,
    is_sentinel: bool,
}

/// One answer for each log, in order. `pasted` are the readings in the same texts.
pub fn traces(logs: Vec<(String, Log)>, pasted: &[&Reading], context: &Context<'_>) -> Vec<Logged> {
    let (names, logs): (Vec<_>, Vec<_>) = logs.into_iter().unzip();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let (mut answers, mut kills) = (Vec::new(), Vec::new());
    let mut families: BTreeMap<_, Vec<Fragment>> = BTreeMap::new();
    for (text, (&name, mut log)) in names.iter().zip(logs).enumerate() {
        log.close();
        let undated = log.lacks_year.then(|| format!("{name} gives no year, so the last twelve months are assumed."));
        let gaps = [log.drafts.gap(name), log.kills.gap(name), undated].into_iter().flatten().collect();
        answers.push(Logged { traces: Vec::new(), gaps });
        kills.extend(log.kills.into_records().map(|kill| (text, kill)));
        let mut drafts: HashMap<u64, Vec<Draft>> = HashMap::new();
        log.drafts.into_records().for_each(|(run, draft)| drafts.entry(run).or_default().push(draft));
        let family = line::family(name);
        for (id, run) in log.runs.into_iter().filter(|(_, run)| !run.stillborn) {
            let drafts = drafts.remove(&id).unwrap_or_default();
            families.entry((family, run.stream.clone())).or_default().push(Fragment { text, run, drafts });
        }
    }
    let mut nodes: Vec<_> = families.into_values().flat_map(join).collect();
    let strays = attribute(kills, &mut nodes);
    let readings = distinct_runs(context.readings().chain(pasted.iter().copied()));
    for node in nodes {
        let anchors = node.anchors(&readings, &names, context);
        node.write(anchors, &names, context, &mut answers);
    }
    for (text, kill) in strays {
        let mut clock = Clock::new(&[], context);
        let identity = Identity { process_ids: kill.process_id.into_iter().collect(), ..Identity::default() };
        let events = vec![crash(&kill).dated(&mut clock)];
        let undated = (kill.stamp == Stamp::Missing).then(|| {
            format!(
                "{} reports a kill without a date that can be read; `journalctl -k -o short-iso` gives one.",
                names[text]
            )
        });
        answers[text].traces.push(Trace { identity, events, ..Trace::default() });
        answers[text].note(clock.gap(names[text]).or(undated));
    }
    answers
}

impl Logged {
    fn note(&mut self, gap: Option<String>) {
        let new = gap.filter(|gap| !self.gaps.contains(gap));
        self.gaps.extend(new);
    }
}

/// The latest reading of each run, of which a recording or Prometheus holds thousands.
fn distinct_runs<'a>(readings: impl Iterator<Item = &'a Reading>) -> Vec<&'a Reading> {
    let by_run: BTreeMap<_, _> = readings.map(|it| ((it.run_id(), it.text("process_id")), it)).collect();
    by_run.into_values().collect()
}

/// Processes that ran at one time, or on different ports, are different nodes.
fn join(mut fragments: Vec<Fragment>) -> Vec<Node> {
    fragments.sort_by_key(|fragment| match fragment.run.first {
        Stamp::Exact(span) | Stamp::Shown(span) => Some(span.from),
        Stamp::Missing => None,
    });
    let mut nodes: Vec<Node> = Vec::new();
    for fragment in fragments {
        let run = &fragment.run;
        let is_sentinel = run.role == Some(Role::Sentinel);
        let fit = |node: &Node| {
            let last = &node.fragments.last()?.run;
            let follows = run.first.ms_since(last.last).is_none_or(|ms| ms >= 0);
            let same_port = node.port.zip(run.port).is_none_or(|(known, port)| known == port);
            let same_process = run.began.is_none() && last.process_id == run.process_id;
            let rank = (same_process, node.port.is_some() && node.port == run.port);
            // Of two that fit, one that names neither the process nor the port cannot be told from the other.
            (follows && same_port && node.is_sentinel == is_sentinel).then_some(rank)
        };
        let recent = nodes.len().saturating_sub(MOST_NEIGHBOURS)..nodes.len();
        let fitting: Vec<_> = recent.filter_map(|index| Some((fit(&nodes[index])?, index))).collect();
        match fitting.iter().max().filter(|(rank, _)| fitting.len() == 1 || *rank != (false, false)) {
            Some(&(_, index)) => {
                nodes[index].port = nodes[index].port.or(run.port);
                nodes[index].fragments.push(fragment);
            }
            None => nodes.push(Node { port: run.port, is_sentinel, fragments: vec![fragment] }),
        }
    }
    nodes
}

fn crash(kill: &Kill) -> Draft {
    Draft::new(kill.stamp, Happening::Crashed { out_of_memory: true }, kill.line)
}

/// Gives each kill to the node whose process it names, and returns the rest. The kill of a saving child is no crash.
fn attribute(kills: Vec<(usize, Kill)>, nodes: &mut [Node]) -> Vec<(usize, Kill)> {
    let mut owners = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        owners.extend(node.fragments.iter().filter_map(|fragment| Some((fragment.run.child?, None))));
        owners.extend(node.fragments.iter().map(|fragment| (fragment.run.process_id, Some(index))));
    }
    let mut strays = Vec::new();
    for (text, kill) in kills {
        match kill.process_id.and_then(|id| Some((id, *owners.get(&id)?))) {
            Some((_, None)) => {}
            Some((process_id, Some(index))) => {
                let mut run = Run::default();
                run.process_id = process_id;
                nodes[index].fragments.insert(0, Fragment { text, run, drafts: vec![crash(&kill)] });
            }
            None => strays.push((text, kill)),
        }
    }
    strays
}

impl Node {
    /// For each fragment.
    fn anchors(&self, readings: &[&Reading], names: &[&str], context: &Context<'_>) -> Vec<Vec<Anchor>> {
        let drafts = self.fragments.iter().flat_map(|fragment| &fragment.drafts);
        let history = History {
            now: context.now,
            runs: self.fragments.iter().map(|fragment| &fragment.run).collect(),
            saves: drafts.filter(|draft| draft.what == Happening::Saved).map(|draft| (draft.from, draft.to)).collect(),
        };
        let mut anchors: Vec<_> = history.runs.iter().map(|run| run.anchors.clone()).collect();
        let mut found: Vec<_> = readings.iter().flat_map(|reading| history.anchors_from(reading)).collect();
        if found.is_empty()
            && anchors.iter().all(Vec::is_empty)
            && let Some(last) = self.fragments.last()
        {
            found.extend(context.known.iter().filter_map(|source| history.anchor_from(source, names[last.text])));
        }
        found.into_iter().for_each(|(index, anchor)| anchors[index].push(anchor));
        anchors
    }

    fn outline(&self) -> Trace {
        let latest = || self.fragments.iter().rev().map(|fragment| &fragment.run).take(MOST_NAMED_RUNS);
        let identity = Identity {
            address: latest().next().map(|run| run.stream.clone()).filter(|stream| !stream.is_empty()),
            replication_ids: latest().flat_map(|run| run.replication_ids.iter().cloned()).collect(),
            cluster_id: latest().find_map(|run| run.cluster_id.clone()),
            process_ids: latest().map(|run| run.process_id).collect(),
            port: self.port,
            ..Identity::default()
        };
        let (role, version) = (latest().find_map(|run| run.role), latest().find_map(|run| run.version));
        Trace { identity, role, version, ..Trace::default() }
    }

    fn write(self, anchors: Vec<Vec<Anchor>>, names: &[&str], context: &Context<'_>, answers: &mut [Logged]) {
        let all: Vec<_> = anchors.iter().rev().flatten().copied().take(MOST_NAMED_RUNS).collect();
        let (mut shared, one_zone) = (Clock::new(&all, context), Clock::agree(&all));
        let outline = self.outline();
        let mut by_text: BTreeMap<usize, Vec<Event>> = BTreeMap::new();
        for (Fragment { text, mut drafts, .. }, own) in self.fragments.into_iter().zip(anchors) {
            let mut own = (!one_zone && !own.is_empty() && !drafts.is_empty()).then(|| Clock::new(&own, context));
            let clock = own.as_mut().unwrap_or(&mut shared);
            // A Sentinel holds no keys, so its own starts and stops must not be taken for a data node's.
            drafts.retain(|draft| !self.is_sentinel || !is_about_the_process(&draft.what));
            drafts.sort_by_key(|draft| draft.line);
            by_text.entry(text).or_default().extend(drafts.into_iter().map(|draft| draft.dated(clock)));
            answers[text].note(clock.gap(names[text]));
        }
        for (text, mut events) in by_text {
            events.sort_by_key(|event| event.when.from);
            answers[text].traces.push(Trace { events, ..outline.clone() });
        }
    }
}

fn is_about_the_process(what: &Happening) -> bool {
    matches!(what, Happening::Started { .. } | Happening::Stopped { .. } | Happening::Crashed { .. })
}
