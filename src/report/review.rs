//! Composes the post-incident review: summary, timeline, evidence, what was ruled out, what is not known, actions.

use indexmap::IndexSet;

use super::document::{Block, Document};
use super::exhibits::Exhibits;
use super::summary::{self, Group};
use super::text::{cause_label, status_label};
use super::{Report, kind_label, split_step};
use crate::evidence::Origin;
use crate::facts::Fact;
use crate::facts::catalogue::{Catalogue, Definition};
use crate::phrase;
use crate::playbook::Cause;
use crate::verdict::{Rival, Status, Verdict};

const MOST_SOURCES_OF_A_KIND: usize = 6;

/// How much a review holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What belongs in someone else's document.
    Section,
    /// Also the charts, the facts and a long list of keys.
    Page,
}

pub fn compose<'r>(report: &'r Report, exhibits: &'r Exhibits, depth: Depth) -> Document<'r> {
    let cases: Vec<_> = report.examples().into_iter().map(|index| &report.cases[index]).collect();
    let is_single = report.cases.len() == 1;
    let for_each_case = |blocks_of: &dyn Fn(&'r Verdict) -> Vec<Block<'r>>| -> Vec<Block<'r>> {
        let heading = |case: &Verdict| (!is_single).then(|| Block::Subsection(case.headline.clone()));
        cases.iter().flat_map(|case| heading(case).into_iter().chain(blocks_of(case))).collect()
    };

    let mut blocks = vec![Block::Section("Summary")];
    if report.is_summarised() {
        blocks.push(Block::table(summary::HEADER, report.summary.iter().map(Group::row)));
        blocks.push(Block::Paragraph("What follows shows one key for each of the commonest causes.".into()));
    }
    blocks.extend(for_each_case(&|case| {
        let node = (!is_single).then(|| Block::Paragraph(format!("On {}.", case.node)));
        let earlier = [Block::Paragraph("Earlier in the window:".into()), Block::List(case.earlier.clone())];
        let earlier = earlier.into_iter().filter(|_| !case.earlier.is_empty());
        [Block::Paragraph(case.statement.clone())].into_iter().chain(node).chain(earlier).collect()
    }));
    if depth == Depth::Page {
        blocks.extend([Block::Section("Across the window"), Block::Charts(exhibits)]);
    }
    blocks.extend([Block::Section("Timeline"), Block::events(exhibits.timeline.clone())]);
    if exhibits.events_left_out > 0 {
        let events = phrase::counted(exhibits.events_left_out, "lesser event");
        blocks.push(Block::Paragraph(format!("Left out: {events}. keycase timeline shows them all.")));
    }

    blocks.push(Block::Section("Evidence"));
    blocks.extend(for_each_case(&|case| evidence(case, depth)));
    if !report.nodes.is_empty() {
        blocks.extend([Block::Subsection("Topology".into()), Block::Topology(&report.nodes)]);
    }
    blocks.push(Block::Subsection("Sources".into()));
    blocks.push(Block::table(["Source", "Name", "Size and digest"], source_rows(&report.sources)));

    blocks.push(Block::Section("What was ruled out"));
    blocks.extend(for_each_case(&|case| {
        let excluded = case.candidates.iter().filter(|rival| rival.status == Status::RuledOut);
        let line = |rival: &Rival| format!("{}: {}", cause_label(rival.cause), rival.because.join("; "));
        vec![Block::list_or(excluded.map(line), "No cause could be ruled out.")]
    }));

    let open = cases.iter().filter_map(|case| still_open(case, is_single));
    let gaps: IndexSet<_> = open.chain(cases.iter().flat_map(|case| case.gaps.clone())).collect();
    blocks.extend([Block::Section("What is not known"), Block::list_or(gaps, "No gap in the evidence was found.")]);
    let steps: IndexSet<_> = cases.iter().flat_map(|case| &case.next_steps).map(|step| split_step(step)).collect();
    blocks.push(Block::Section("Actions"));
    blocks.push(if steps.is_empty() {
        Block::Paragraph("None.".into())
    } else {
        Block::Actions(Vec::from_iter(steps))
    });
    if report.is_summarised() {
        blocks.push(Block::Section("Keys"));
        blocks.extend(report.summary.iter().map(|group| keys(report, group, depth)));
    }

    let node = cases.first().filter(|_| is_single).map(|case| format!("{}, ", case.node));
    Document {
        title: report.title(),
        subtitle: node.unwrap_or_default() + &report.window.text,
        urgent: report.urgent().into_iter().map(|step| (step.say.as_str(), step.run.as_deref())).collect(),
        blocks,
    }
}

fn evidence(case: &Verdict, depth: Depth) -> Vec<Block<'_>> {
    let standing = case.candidates.iter().filter(|rival| rival.status != Status::RuledOut);
    let row = |rival: &Rival| [cause_label(rival.cause), status_label(rival.status).into(), rival.because.join("; ")];
    let rows: Vec<_> = standing.map(row).collect();
    let mut blocks = Vec::from_iter((!rows.is_empty()).then(|| Block::table(["Cause", "Status", "Because"], rows)));
    if depth == Depth::Section {
        return blocks;
    }
    let mut causes = Cause::ALL;
    causes.sort_by_key(|&cause| cause != case.cause);
    for cause in causes {
        // In the catalogue's order, since one fact's meaning can refer to the fact before it.
        let bearing = Fact::ALL.iter().map(|(_, fact)| fact).filter(|fact| bearing_of(fact.name) == cause);
        let row = |fact: &Definition| {
            Some([fact.name.into(), case.facts.get(fact.name)?.clone(), fact.meaning.replace('`', "")])
        };
        let rows: Vec<_> = bearing.filter_map(row).collect();
        let label = match cause {
            Cause::Unknown => "Facts about the key and its server".into(),
            _ => format!("Facts that bear on the cause {}", cause_label(cause)),
        };
        blocks.extend(
            (!rows.is_empty()).then(|| Block::Folded(label, vec![Block::table(["Fact", "Value", "Meaning"], rows)])),
        );
    }
    for trial in case.reproduction.trials.iter().filter(|trial| !trial.observations.is_empty()) {
        let rows = trial.observations.iter().map(|it| {
            [it.what.as_str(), &it.observed, &it.reproduced, if it.fits { "yes" } else { "no" }].map(str::to_owned)
        });
        let mut inside = vec![Block::table(["What", "Observed", "On the engine", "Fits"], rows)];
        inside.extend(
            (!trial.assumed.is_empty()).then(|| Block::Paragraph(format!("Assumed: {}.", trial.assumed.join("; ")))),
        );
        blocks.push(Block::Folded(
            format!("The cause {}, tried on the reference engine", cause_label(trial.cause)),
            inside,
        ));
    }
    blocks.push(Block::Folded("Rules that fired".into(), vec![Block::list_or(case.rules.clone(), "None.")]));
    blocks
}

/// The cause that a fact speaks of, by the first part of its name.
fn bearing_of(fact: &str) -> Cause {
    match fact.split('.').next().unwrap_or_default() {
        "deadline" | "clock" | "expiries" | "field_expiries" | "ttl_commands" => Cause::Ttl,
        "evictions" | "eviction" | "memory" => Cause::Eviction,
        "targeted" | "removal" | "removals" | "flushes" | "flush" | "moves" | "swaps" => Cause::Delete,
        "restart" | "promotion" | "resync" | "reloads" => Cause::FailoverRestore,
        "replica" | "copy" | "search" => Cause::Elsewhere,
        "writes" | "refusals" => Cause::NeverWritten,
        _ => Cause::Unknown,
    }
}

fn still_open(case: &Verdict, is_single: bool) -> Option<String> {
    let is_open = |rival: &&Rival| rival.status != Status::RuledOut && rival.cause != case.cause;
    let open: Vec<_> = case.candidates.iter().filter(is_open).map(|rival| cause_label(rival.cause)).collect();
    let key = case.key.as_ref().filter(|_| !is_single).map(|key| format!(" for {key}")).unwrap_or_default();
    (!open.is_empty()).then(|| format!("Not ruled out{key}: {}.", open.join(", ")))
}

/// A folder of snapshots, or many earlier runs, take one row.
fn source_rows(sources: &[Origin]) -> impl Iterator<Item = [String; 3]> {
    sources.chunk_by(|a, b| a.kind == b.kind).flat_map(|alike| match alike {
        [first, .., last] if alike.len() > MOST_SOURCES_OF_A_KIND => {
            let names = format!("{} to {}", first.name, last.name);
            vec![[kind_label(first.kind).into(), names, phrase::counted(alike.len() as u64, "file")]]
        }
        _ => alike.iter().map(source_row).collect(),
    })
}

fn source_row(source: &Origin) -> [String; 3] {
    let sha256 = source.sha256.as_ref().map(|digest| format!("SHA-256 {digest:.16}…"));
    let digest = sha256.or(source.crc64.as_ref().map(|digest| format!("CRC-64 {digest}")));
    let details: Vec<_> = source.bytes.map(phrase::bytes).into_iter().chain(digest).collect();
    [kind_label(source.kind).into(), source.name.clone(), details.join(", ")]
}

fn keys<'r>(report: &Report, group: &Group, depth: Depth) -> Block<'r> {
    let most = if depth == Depth::Page { 1000 } else { 10 };
    let mut cases = report.cases.iter().filter(|case| group.holds(case));
    let mut lines: Vec<_> = cases.by_ref().take(most).map(|case| case.headline.clone()).collect();
    let more = cases.count() as u64;
    lines.extend((more > 0).then(|| format!("and {} more, which the JSON report lists", phrase::count(more))));
    let [cause, confidence, ..] = group.row();
    Block::Folded(format!("{cause} ({confidence}): {}", phrase::counted(group.keys, "key")), vec![Block::List(lines)])
}
