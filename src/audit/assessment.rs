//! Applies the rules to each node: what they find, what they cannot decide, and how ready the node is.

use std::cmp::Reverse;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::facts::{self, Fact, Group, Sheet};
use super::rules::{Area, Conclusion, Rules, Severity};
use super::survey::{Node, Survey};
use crate::evidence::Role;
use crate::facts::catalogue::Catalogue;
use crate::phrase::{self, Calendar};
use crate::playbook::{Cause, Confidence, Step, Truth};

const FORMAT: u32 = 1;
const MOST_PREFIXES: usize = 50;

/// What `keycase audit --format json` prints.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Audit {
    pub format: u32,
    /// When it was made, in RFC 3339.
    pub at: String,
    /// The most severe first.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// What else was not seen, as sentences.
    pub gaps: Vec<String>,
    /// One for each primary and cause.
    pub readiness: Vec<Readiness>,
    pub nodes: Vec<NodeSummary>,
}

/// What one rule found on one node.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    pub node: String,
    pub severity: Severity,
    pub area: Area,
    pub title: String,
    pub evidence: String,
    pub fix: Vec<Step>,
    /// What the fix costs.
    pub cost: String,
}

/// A rule that could be neither confirmed nor dismissed on a node.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unchecked {
    pub id: String,
    pub node: String,
    pub severity: Severity,
    /// The facts that it lacks.
    pub lacks: Vec<&'static str>,
    /// Why those are unknown.
    pub because: Vec<&'static str>,
}

/// How sure `why` could be of one cause, from what the node's set-up keeps.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Readiness {
    pub node: String,
    pub cause: Cause,
    pub confidence: Confidence,
    /// Settings that could not be read might allow more.
    pub may_be_higher: bool,
    pub because: String,
    /// The one change that helps most.
    pub raise: Option<Step>,
}

/// Null stands for unknown.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NodeSummary {
    pub address: String,
    pub role: Option<Role>,
    pub version: Option<String>,
    /// Why it was not read, if it was not.
    pub unreached: Option<String>,
    pub used_bytes: Option<u64>,
    /// 0 stands for no limit.
    pub maxmemory_bytes: Option<u64>,
    pub policy: Option<String>,
    /// It has an AOF or save points.
    pub persists: Option<bool>,
    /// The writes that a crash of the host can take, in time.
    pub loss_window_ms: Option<u64>,
    pub keys: Option<u64>,
    pub sampled_keys: Option<u64>,
    pub prefixes: Vec<Group>,
    /// Each known fact's name and value.
    #[serde(skip)]
    pub facts: Vec<[String; 2]>,
}

impl Audit {
    /// `connection` holds the options for the commands that it suggests.
    pub fn of(survey: &Survey, rules: &Rules, connection: &str, calendar: Calendar) -> Self {
        let at = calendar.exact(calendar.day);
        let mut audit = Self { format: FORMAT, at, gaps: survey.gaps.clone(), ..Self::default() };
        for node in &survey.nodes {
            let (sheet, prefixes) = facts::of(node, &survey.nodes, connection);
            if node.is_read() {
                audit.judge(node.address(), &sheet, rules, calendar);
            }
            if node.owns_data {
                let ready = |cause| readiness(node.address(), cause, &sheet, rules, calendar);
                audit.readiness.extend(Cause::LOSSES.map(ready));
            }
            audit.nodes.push(summary(node, &sheet, prefixes, calendar));
        }
        let place = |id: &str| rules.rules.iter().position(|rule| rule.id == id);
        audit.findings.sort_by_cached_key(|finding| (Reverse(finding.severity), place(&finding.id)));
        audit.gaps.extend(partial_sample(&survey.nodes));
        audit
    }

    fn judge(&mut self, node: &str, sheet: &Sheet, rules: &Rules, calendar: Calendar) {
        for rule in &rules.rules {
            let Conclusion::Finds { title, severity, area, cost } = rule.then.clone() else { continue };
            let (id, node) = (rule.id.clone(), node.to_owned());
            match rule.judge(sheet) {
                Truth::True => {
                    let (evidence, fix) = (rule.because(sheet, calendar), rule.next(sheet, calendar));
                    self.findings.push(Finding { id, node, severity, area, title, evidence, fix, cost });
                }
                Truth::Unknown => {
                    let lacking = || rule.lacking(sheet).into_iter().map(Fact::definition);
                    let lacks = distinct(lacking().map(|fact| fact.name));
                    let because = distinct(lacking().map(|fact| fact.unknown));
                    self.unchecked.push(Unchecked { id, node, severity, lacks, because });
                }
                Truth::False => {}
            }
        }
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    IndexSet::<_>::from_iter(texts).into_iter().collect()
}

fn partial_sample(nodes: &[Node]) -> Option<String> {
    let (mut sampled, mut held) = (0, 0_u64);
    for node in nodes {
        if let Some((sample, keys)) = node.sample.as_ref().filter(|sample| !sample.is_whole).zip(node.reading.keys()) {
            sampled += sample.keys.len() as u64;
            held = held.saturating_add(keys);
        }
    }
    (held > 0).then(|| {
        let (sampled, held) = (phrase::count(sampled), phrase::counted(held, "key"));
        format!(
            "The sample holds {sampled} of {held}, so a rare lock, queue or big key can be missed; --scan allows more."
        )
    })
}

/// The highest confidence that a rule allows; among equals, the last rule's, so that a user's own wins.
fn readiness(node: &str, cause: Cause, sheet: &Sheet, rules: &Rules, calendar: Calendar) -> Readiness {
    let judged = |truth| {
        rules.rules.iter().filter_map(move |rule| match &rule.then {
            Conclusion::Allows { causes, confidence } if causes.contains(&cause) && rule.judge(sheet) == truth => {
                Some((*confidence, rule))
            }
            _ => None,
        })
    };
    let best = judged(Truth::True).max_by_key(|(confidence, _)| *confidence);
    let confidence = best.map_or(Confidence::Unknown, |(confidence, _)| confidence);
    Readiness {
        node: node.into(),
        cause,
        confidence,
        may_be_higher: judged(Truth::Unknown).any(|(higher, _)| higher > confidence),
        because: best.map_or("no rule applies".into(), |(_, rule)| rule.because(sheet, calendar)),
        raise: best.and_then(|(_, rule)| rule.next(sheet, calendar).into_iter().next()),
    }
}

fn summary(node: &Node, sheet: &Sheet, mut prefixes: Vec<Group>, calendar: Calendar) -> NodeSummary {
    let number = |fact| sheet.number(fact).map(|number| number as u64);
    let shown = |(fact, _): &(Fact, _)| Some([fact.definition().name.to_owned(), sheet.show(*fact, calendar)?]);
    prefixes.truncate(MOST_PREFIXES);
    NodeSummary {
        address: node.address().into(),
        role: node.trace.role,
        version: node.reading.version().map(|version| version.to_string()),
        unreached: node.trace.unreached.clone(),
        used_bytes: number(Fact::Used),
        maxmemory_bytes: number(Fact::Limit).or(sheet.flag(Fact::Limited).map(|_| 0)),
        policy: sheet.text(Fact::Policy).map(String::from),
        persists: if sheet.holds(Fact::Aof) { Some(true) } else { sheet.flag(Fact::Snapshots) },
        loss_window_ms: number(Fact::LossWindow),
        keys: number(Fact::Keys),
        sampled_keys: number(Fact::Sampled),
        prefixes,
        facts: Fact::ALL.iter().filter(|_| node.is_read()).filter_map(shown).collect(),
    }
}
