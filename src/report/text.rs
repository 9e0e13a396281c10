//! The report for a terminal: the answer first, on one screen.

use indexmap::IndexSet;

use super::summary::{self, Group};
use super::terminal::{Page, Style};
use super::{NodeSummary, Report, kind_label, split_step};
use crate::evidence::{Origin, OriginKind};
use crate::phrase;
use crate::playbook::{Cause, Confidence};
use crate::verdict::{Rival, Status, Verdict};

/// With more keys than this, each group names only a few, so that the summary stays on the screen.
const MOST_KEYS_LISTED: usize = 30;
const FEW_KEYS: usize = 3;

pub fn render(report: &Report, style: Style, verbose: bool) -> String {
    let mut page = Page::new(style);
    for step in report.urgent() {
        page.step("NOW: ", &step.say, step.run.as_deref());
        page.blank();
    }
    if report.is_summarised() {
        page.heading(&report.title());
        page.line(&report.window.text);
        page.blank();
        page.table(summary::HEADER, report.summary.iter().map(Group::row));
    }
    if report.is_summarised() && !verbose {
        digest(&mut page, report);
    } else {
        report.cases.iter().for_each(|verdict| case(&mut page, report, verdict, verbose));
    }
    if verbose {
        evidence(&mut page, report);
    }
    page.finish()
}

/// Some keys of each group, the story of one key of each cause, and then what they have in common.
fn digest(page: &mut Page, report: &Report) {
    let examples: Vec<_> = report.examples().into_iter().map(|index| &report.cases[index]).collect();
    let listed = if report.cases.len() > MOST_KEYS_LISTED { FEW_KEYS } else { MOST_KEYS_LISTED };
    for group in &report.summary {
        page.blank();
        let mut cases = report.cases.iter().filter(|case| group.holds(case));
        for case in cases.by_ref().take(listed) {
            page.line(&case.headline);
            if examples.iter().any(|example| std::ptr::eq(*example, case)) {
                page.paragraph("    ", &case.statement);
            }
        }
        match cases.count() as u64 {
            0 => {}
            more => page.line(&format!("and {} more; -v and --format json show each", phrase::count(more))),
        }
    }
    page.blank();
    let gaps: IndexSet<_> = examples.iter().flat_map(|case| &case.gaps).collect();
    let steps: IndexSet<_> = examples.iter().flat_map(|case| case.next_steps.iter().take(2)).collect();
    closing(page, report, gaps, steps);
}

fn closing<'a>(
    page: &mut Page,
    report: &Report,
    gaps: impl IntoIterator<Item = &'a String>,
    steps: impl IntoIterator<Item = &'a String>,
) {
    let earlier_runs = report.sources.iter().filter(|source| source.kind == OriginKind::State).count() as u64;
    if earlier_runs > 0 {
        let runs = phrase::counted(earlier_runs, "earlier run");
        page.paragraph("Also used: ", &format!("what {runs} saw on this server."));
    }
    list(page, "Not known: ", gaps.into_iter());
    page.blank();
    for (index, (say, run)) in steps.into_iter().map(|step| split_step(step)).enumerate() {
        page.step(&format!("{}{}. ", if index == 0 { "Next: " } else { "      " }, index + 1), say, run);
    }
}

fn case(page: &mut Page, report: &Report, verdict: &Verdict, verbose: bool) {
    page.blank();
    page.heading(&verdict.headline);
    page.paragraph("", &format!("{}, {}", verdict.node, report.window.text));
    page.blank();
    page.paragraph("", &verdict.statement);
    page.blank();

    // The four ways to lose a key always get a row, and the other causes when they are in question.
    let shown = verdict
        .candidates
        .iter()
        .filter(|rival| verbose || rival.status != Status::RuledOut || Cause::LOSSES.contains(&rival.cause));
    let is_all_said = verdict.confidence == Confidence::Proven && verdict.cause != Cause::Present
        || verdict.cause == Cause::Elsewhere && verdict.confidence >= Confidence::Likely;
    let is_out_on_its_own_grounds = |rival: &Rival| {
        rival.status == Status::RuledOut && !rival.because.iter().any(|why| why.starts_with("the record"))
    };
    if verbose || !is_all_said || verdict.candidates.iter().any(is_out_on_its_own_grounds) {
        let because =
            |reasons: &[String]| reasons[..if verbose { reasons.len() } else { reasons.len().min(1) }].join("; ");
        page.table(
            ["Cause", "Status", "Because"],
            shown.map(|rival| [cause_label(rival.cause), status_label(rival.status).into(), because(&rival.because)]),
        );
        page.blank();
    }

    list(page, "Earlier: ", verdict.earlier.iter().take(if verbose { usize::MAX } else { 3 }));
    closing(page, report, &verdict.gaps, &verdict.next_steps);
    if verbose {
        page.blank();
        page.paragraph("Rules: ", &verdict.rules.join(", "));
    }
    if verbose && !verdict.facts.is_empty() {
        page.blank();
        page.table(["Fact", "Value"], verdict.facts.iter().map(|(name, value)| [name.clone(), value.clone()]));
    }
}

fn list<'a>(page: &mut Page, label: &str, items: impl Iterator<Item = &'a String>) {
    for (index, item) in items.enumerate() {
        page.paragraph(&if index == 0 { label.into() } else { " ".repeat(label.len()) }, item);
    }
}

fn evidence(page: &mut Page, report: &Report) {
    page.blank();
    page.table(NodeSummary::HEADER, report.nodes.iter().map(NodeSummary::row));
    page.blank();
    let row = |source: &Origin| [kind_label(source.kind).into(), source.name.clone()];
    page.table(["Evidence", "From"], report.sources.iter().map(row));
}

pub fn cause_label(cause: Cause) -> String {
    if cause == Cause::FailoverRestore { "failover/restore".into() } else { cause.name().replace('_', " ") }
}

pub fn status_label(status: Status) -> &'static str {
    match status {
        Status::Supported => "supported",
        Status::Possible => "possible",
        Status::RuledOut => "ruled out",
    }
}
