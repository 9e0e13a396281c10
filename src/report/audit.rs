//! An audit as text. What several nodes have in common is said once.

use indexmap::{IndexMap, IndexSet};

use super::terminal::{Page, Style};
use crate::audit::{Audit, Finding, Group, NodeSummary, Readiness, Severity};
use crate::phrase;

/// Without `-v`, longer lists are cut.
const MOST_ROWS: usize = 8;

pub fn render(audit: &Audit, style: Style, verbose: bool) -> String {
    let mut page = Page::new(style);
    let most = if verbose { usize::MAX } else { MOST_ROWS };
    page.heading(&headline(audit));
    for same in audit.findings.chunk_by(|a, b| a.id == b.id) {
        finding(&mut page, same, most);
    }
    unchecked(&mut page, audit);
    readiness(&mut page, audit);
    page.blank();
    page.heading("Nodes");
    page.table(["Node", "Role", "Memory", "A crash loses", "Keys"], audit.nodes.iter().map(node));
    prefixes(&mut page, audit, most);
    for node in audit.nodes.iter().filter(|node| verbose && !node.facts.is_empty()) {
        page.blank();
        page.heading(&format!("Facts of {}", node.address));
        page.table(["Fact", "Value"], node.facts.iter().cloned());
    }
    page.finish()
}

fn headline(audit: &Audit) -> String {
    let count = |severity| audit.findings.iter().filter(|finding| finding.severity == severity).count() as u64;
    let counts = Severity::ALL.into_iter().rev().filter(|&severity| count(severity) > 0);
    let counts: Vec<_> = counts.map(|severity| format!("{} {}", count(severity), severity.name())).collect();
    let unread = audit.nodes.iter().filter(|node| node.unreached.is_some()).count();
    let nodes = phrase::counted((audit.nodes.len() - unread) as u64, "node");
    let mut line = match audit.findings.len() {
        0 => format!("No findings on {nodes}"),
        all => format!("{} on {nodes}: {}", phrase::counted(all as u64, "finding"), counts.join(", ")),
    };
    for (count, noun, fate) in [(audit.unchecked.len(), "check", "not made"), (unread, "node", "not read")] {
        line.extend((count > 0).then(|| format!("; {} {fate}", phrase::counted(count as u64, noun))));
    }
    line
}

/// One rule's findings.
fn finding(page: &mut Page, same: &[Finding], most: usize) {
    let first = &same[0];
    page.blank();
    page.heading(&format!("{}: {} [{}]", first.severity.name(), first.title, first.id));
    let by_evidence = grouped(same.iter().map(|finding| (finding.evidence.as_str(), finding.node.as_str())));
    for (evidence, nodes) in by_evidence.iter().take(most) {
        page.paragraph("  ", &format!("{}: {evidence}.", some_of(nodes)));
    }
    if by_evidence.len() > most {
        page.line(&format!("  and {} more; -v lists them.", by_evidence.len() - most));
    }
    let steps: IndexSet<_> = same.iter().flat_map(|finding| &finding.fix).map(|step| (&step.say, &step.run)).collect();
    for (index, (say, run)) in steps.into_iter().enumerate() {
        page.step(if index == 0 { "  Fix:  " } else { "        " }, say, run.as_deref());
    }
    page.paragraph("  Cost: ", &first.cost);
}

fn unchecked(page: &mut Page, audit: &Audit) {
    if audit.unchecked.is_empty() && audit.gaps.is_empty() {
        return;
    }
    page.blank();
    page.heading("Not checked");
    audit.gaps.iter().for_each(|gap| page.paragraph("  - ", gap));
    let by_rule = grouped(audit.unchecked.iter().map(|rule| ((rule.id.as_str(), &rule.because), rule.node.as_str())));
    for ((because, nodes), ids) in grouped(by_rule.iter().map(|((id, because), nodes)| ((because, nodes), *id))) {
        page.paragraph("  - ", &format!("{} on {}: {}.", ids.join(", "), some_of(nodes), because.join("; ")));
    }
}

fn readiness(page: &mut Page, audit: &Audit) {
    let row = |ready: &Readiness| {
        let confidence = format!("{}{}", ready.confidence.name(), if ready.may_be_higher { " or more" } else { "" });
        let raise = ready.raise.as_ref().map(|step| (step.say.clone(), step.run.clone()));
        (ready.cause.name(), confidence, ready.because.clone(), raise)
    };
    let by_node = audit.readiness.chunk_by(|a, b| a.node == b.node);
    for (rows, nodes) in grouped(by_node.map(|all| (all.iter().map(row).collect::<Vec<_>>(), all[0].node.as_str()))) {
        page.blank();
        page.heading(&format!("Could we tell why, on {}?", some_of(&nodes)));
        let cells =
            rows.iter().map(|(cause, confidence, because, _)| [cause.to_string(), confidence.clone(), because.clone()]);
        page.table(["Cause", "Confidence", "Because"], cells);
        for ((say, run), causes) in
            grouped(rows.iter().filter_map(|(cause, _, _, raise)| Some((raise.as_ref()?, *cause))))
        {
            page.step("  - ", &format!("For {}: {say}", causes.join(", ")), run.as_deref());
        }
    }
}

fn node(node: &NodeSummary) -> [String; 5] {
    let unknown = || "?".to_owned();
    let role = node.role.map(|role| role.to_string()).into_iter().chain(node.version.clone()).collect::<Vec<_>>();
    let memory = node.used_bytes.map(|used| match node.maxmemory_bytes {
        Some(0) => format!("{}, no limit", phrase::bytes(used)),
        limit => format!("{} of {}", phrase::bytes(used), limit.map_or_else(unknown, phrase::bytes)),
    });
    let loss = match (node.persists, node.loss_window_ms) {
        (Some(false), _) => "everything".into(),
        (_, Some(0)) => "nothing".into(),
        (_, window) => window.map_or_else(unknown, |ms| phrase::duration(ms as i64)),
    };
    let keys = node.keys.map_or_else(unknown, phrase::count);
    [node.address.clone(), role.join(", "), memory.unwrap_or_else(unknown), loss, keys]
}

fn prefixes(page: &mut Page, audit: &Audit, most: usize) {
    let groups = audit.nodes.iter().flat_map(|node| &node.prefixes);
    let mut merged = grouped(groups.map(|group| (&group.prefix, group)));
    if merged.is_empty() {
        return;
    }
    let sum = |groups: &[&Group], part: fn(&Group) -> u64| {
        groups.iter().map(|group| part(group)).fold(0, u64::saturating_add)
    };
    merged.sort_by_cached_key(|_, groups| std::cmp::Reverse(sum(groups, |group| group.estimated_keys)));
    let row = |(prefix, groups): (&&String, &Vec<&Group>)| {
        let sampled = sum(groups, |group| group.sampled);
        let lasting: Option<u64> = groups.iter().map(|group| group.without_ttl).sum();
        [
            prefix.to_string(),
            phrase::count(sampled),
            phrase::count(sum(groups, |group| group.estimated_keys)),
            lasting.map_or("?".into(), |lasting| phrase::percent(lasting as f64 / sampled as f64)),
            groups.iter().filter_map(|group| group.largest_bytes).max().map_or("?".into(), phrase::bytes),
        ]
    };
    page.blank();
    page.table(["Prefix", "Sampled", "Estimated", "No TTL", "Largest"], merged.iter().take(most).map(row));
    if merged.len() > most {
        page.line(&format!(" and {} more; -v lists them.", merged.len() - most));
    }
}

/// The values of each key, in the order in which the keys first came.
fn grouped<K: std::hash::Hash + Eq, V>(pairs: impl Iterator<Item = (K, V)>) -> IndexMap<K, Vec<V>> {
    let mut groups: IndexMap<K, Vec<V>> = IndexMap::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn some_of(nodes: &[&str]) -> String {
    match nodes {
        [first, second, _, _, _, ..] => format!("{first}, {second} and {} more nodes", nodes.len() - 2),
        few => few.join(", "),
    }
}
