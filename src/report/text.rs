//! The report for a terminal: the answer first, on one screen.

use super::terminal::{Page, Style};
use super::{NodeSummary, Report};
use crate::evidence::OriginKind;
use crate::phrase;
use crate::playbook::{Cause, Confidence};
use crate::verdict::{Status, Verdict};

/// With more keys than this, each gets one line unless the user asks for more.
const MOST_CASES_IN_FULL: usize = 3;

pub fn render(report: &Report, style: Style, verbose: bool) -> String {
    let mut page = Page::new(style);
    let mut urgent: Vec<_> = Vec::new();
    for step in report.cases.iter().flat_map(|case| &case.urgent) {
        if urgent.len() < 5 && !urgent.contains(&step) {
            urgent.push(step);
            page.step("NOW: ", &step.say, step.run.as_deref());
            page.blank();
        }
    }
    if report.cases.len() > MOST_CASES_IN_FULL && !verbose {
        page.line(&format!("{}, {}", phrase::counted(report.cases.len() as u64, "key"), report.window.text));
        report.cases.iter().for_each(|case| page.line(&case.headline));
    } else {
        report.cases.iter().for_each(|verdict| case(&mut page, report, verdict, verbose));
    }
    if verbose {
        evidence(&mut page, report);
    }
    page.finish()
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
    if verbose
        || !is_all_said
        || verdict
            .candidates
            .iter()
            .any(|rival| rival.status == Status::RuledOut && !rival.because[0].starts_with("the record"))
    {
        let because = |reasons: &[String]| reasons[..if verbose { reasons.len() } else { 1 }].join("; ");
        page.table(
            ["Cause", "Status", "Because"],
            shown.map(|rival| [cause_label(rival.cause), status_label(rival.status).into(), because(&rival.because)]),
        );
        page.blank();
    }

    list(page, "Earlier: ", verdict.earlier.iter().take(if verbose { usize::MAX } else { 3 }));
    let is_reused = |kind| report.sources.iter().filter(|source| source.kind == kind).count() as u64;
    if is_reused(OriginKind::State) > 0 {
        page.paragraph(
            "Also used: ",
            &format!("what {} saw on this server.", phrase::counted(is_reused(OriginKind::State), "earlier run")),
        );
    }
    list(page, "Not known: ", verdict.gaps.iter());
    page.blank();
    for (index, step) in verdict.next_steps.iter().enumerate() {
        let (say, run) = step.split_once('\n').map_or((step.as_str(), None), |(say, run)| (say, Some(run)));
        page.step(&format!("{}{}. ", if index == 0 { "Next: " } else { "      " }, index + 1), say, run);
    }
    if verbose {
        page.blank();
        page.paragraph("Rules: ", &verdict.rules.join(", "));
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
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let short = |id: &Option<String>| or_dash(id.as_ref().map(|id| format!("{id:.7}")));
    let row = |node: &NodeSummary| {
        let lag = node.lag_bytes.map(|bytes| format!(", {} behind", phrase::bytes(bytes))).unwrap_or_default();
        let position =
            node.offset.map(|offset| format!("{} at {}{lag}", short(&node.replication_id), phrase::count(offset)));
        let replication = node.unreached.as_ref().map(|_| "not read".into()).or(position);
        [
            or_dash(node.address.clone()),
            or_dash(node.role.map(|role| role.to_string())),
            short(&node.run_id),
            or_dash(node.keys.map(phrase::count)),
            or_dash(replication),
        ]
    };
    page.blank();
    page.table(["Node", "Role", "Run", "Keys", "Replication"], report.nodes.iter().map(row));
    page.blank();
    page.table(
        ["Evidence", "From"],
        report.sources.iter().map(|source| [format!("{:?}", source.kind).to_lowercase(), source.name.clone()]),
    );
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
