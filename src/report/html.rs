//! A document as one HTML page that loads nothing and runs nothing.

use std::collections::BTreeMap;

use super::document::{Action, Block, Document};
use super::{NodeSummary, plot};
use crate::evidence::Role;
use crate::phrase::{self, printable};

/// Should any text ever get past [`escape`], the browser still refuses to run it or to fetch for it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn render(document: &Document<'_>) -> String {
    let (title, subtitle) = (escape(&document.title), escape(&document.subtitle));
    let urgent = each(&document.urgent, |&step| format!("<aside><strong>Now:</strong> {}</aside>\n", action(step)));
    let (style, body) = (include_str!("page.css"), each(&document.blocks, block));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<main>\n{urgent}\
         <header><h1>{title}</h1><p>{subtitle}</p></header>\n{body}</main>\n</body>\n</html>\n"
    )
}

pub(super) fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(super) fn each<T>(items: impl IntoIterator<Item = T>, render: impl FnMut(T) -> String) -> String {
    items.into_iter().map(render).collect()
}

fn block(shown: &Block<'_>) -> String {
    match shown {
        Block::Section(title) => format!("<h2>{title}</h2>\n"),
        Block::Subsection(title) => format!("<h3>{}</h3>\n", escape(title)),
        Block::Paragraph(text) => format!("<p>{}</p>\n", escape(text)),
        Block::List(items) => format!("<ul>\n{}</ul>\n", each(items, |item| format!("<li>{}</li>\n", escape(item)))),
        Block::Table(rows) => {
            let row = |tag: &str, cells: &[String]| {
                // A short cell, such as a time, is not broken to make room for a long one.
                let class = |cell: &str| if cell.chars().count() <= 22 { " class=\"short\"" } else { "" };
                format!("<tr>{}</tr>\n", each(cells, |cell| format!("<{tag}{}>{}</{tag}>", class(cell), escape(cell))))
            };
            let head = each(rows.iter().take(1), |cells| row("th", cells));
            let body = each(rows.iter().skip(1), |cells| row("td", cells));
            format!("<div class=\"table\"><table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody></table></div>\n")
        }
        Block::Actions(steps) => {
            format!("<ol>\n{}</ol>\n", each(steps, |&step| format!("<li>{}</li>\n", action(step))))
        }
        Block::Topology(nodes) => topology(nodes),
        Block::Charts(exhibits) => plot::render(exhibits),
        Block::Folded(label, inside) => {
            format!("<details><summary>{}</summary>\n{}</details>\n", escape(label), each(inside, block))
        }
    }
}

fn action((say, run): Action<'_>) -> String {
    escape(say) + &each(run, |command| format!("<pre>{}</pre>", escape(command)))
}

/// A tree for each shard, with the replicas under their primary.
fn topology(nodes: &[NodeSummary]) -> String {
    let mut shards: BTreeMap<usize, Vec<&NodeSummary>> = BTreeMap::new();
    nodes.iter().for_each(|node| shards.entry(node.shard).or_default().push(node));
    let shard = |mut members: Vec<&NodeSummary>| {
        members.sort_by_key(|node| node.role != Some(Role::Primary));
        format!("<div class=\"shard\">\n{}</div>\n", each(members, card))
    };
    format!("<div class=\"topology\">\n{}</div>\n", each(shards.into_values(), shard))
}

fn card(node: &NodeSummary) -> String {
    let [_, _, run, _, replication] = node.row();
    let role = node.role.map_or("node".into(), |role| role.to_string());
    let keys = node.keys.map(|keys| phrase::counted(keys, "key"));
    let about = [node.version.clone(), node.run_id.as_ref().map(|_| format!("run {run}")), keys];
    let state = node.unreached.as_ref().map(|why| format!("Not read: {why}"));
    let lines = [
        Some(Vec::from_iter(about.into_iter().flatten()).join(", ")),
        state.or(node.offset.map(|_| format!("replication {replication}"))),
    ];
    let lines = each(lines.iter().flatten(), |line| format!("<small>{}</small>", escape(line)));
    let address = escape(node.address.as_deref().unwrap_or("address not known"));
    let unread = if node.unreached.is_some() { " unread" } else { "" };
    format!("<div class=\"node {role}{unread}\"><strong>{address}</strong> {role}{lines}</div>\n")
}
