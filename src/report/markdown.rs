//! A document as GitHub-flavoured Markdown, in which whatever came from a server or a user stays text.

use super::NodeSummary;
use super::document::{Action, Block, Document};
use crate::phrase::printable;

/// It begins with a second-level heading, to go into a longer document.
pub fn render(document: &Document<'_>) -> String {
    let mut parts = vec![format!("## {}", inline(&document.title)), inline(&document.subtitle)];
    parts.extend(document.urgent.iter().map(|&step| action("> **Now:** ", "> ", step)));
    parts.extend(document.blocks.iter().map(block));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn block(shown: &Block<'_>) -> String {
    match shown {
        Block::Section(title) => format!("### {title}"),
        Block::Subsection(title) => format!("#### {}", inline(title)),
        Block::Paragraph(text) => inline(text),
        Block::List(items) => lines(items.iter().map(|item| format!("- {}", inline(item)))),
        Block::Table(rows) => {
            let row = |cells: &Vec<String>| cells.iter().map(|cell| format!("| {} ", inline(cell))).collect::<String>();
            let rule = rows.first().map(|header| "|---".repeat(header.len()));
            lines(rows.iter().take(1).map(row).chain(rule).chain(rows.iter().skip(1).map(row)).map(|line| line + "|"))
        }
        Block::Actions(steps) => lines(steps.iter().zip(1..).map(|(&step, number)| {
            let label = format!("{number}. ");
            action(&label, &" ".repeat(label.len()), step)
        })),
        Block::Topology(nodes) => block(&Block::table(NodeSummary::HEADER, nodes.iter().map(NodeSummary::row))),
        Block::Charts(_) => String::new(),
        Block::Folded(label, inside) => format!("#### {}\n\n{}", inline(label), lines(inside.iter().map(block))),
    }
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    Vec::from_iter(lines).join("\n")
}

fn action(label: &str, indent: &str, (say, run): Action<'_>) -> String {
    let fenced = run.map(|command| {
        let longest_run = command.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        format!("\n{indent}{fence}sh\n{indent}{}\n{indent}{fence}", printable(command))
    });
    format!("{label}{}{}", inline(say), fenced.unwrap_or_default())
}

/// Plain words stay as they are and all others become code, so no name turns into a link, a mention or an emoji.
fn inline(text: &str) -> String {
    let words: Vec<_> = printable(text).trim_start().split(' ').enumerate().map(|(at, it)| word(it, at == 0)).collect();
    words.join(" ")
}

fn word(word: &str, is_first: bool) -> String {
    let opened = word.trim_start_matches(['(', '"']);
    let core = opened.trim_end_matches([')', '"', ',', '.', ';', ':']);
    let (before, after) = (&word[..word.len() - opened.len()], &opened[core.len()..]);
    let is_made_of = |is_main: fn(char) -> bool, others: &str| core.chars().all(|c| is_main(c) || others.contains(c));
    let is_prose = is_made_of(char::is_alphanumeric, "-'/") && !core.starts_with('-');
    let is_figure = core.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit())
        && is_made_of(|c| c.is_ascii_digit(), ",.:%+-")
        && core.matches('.').count() < 2;
    let opens_a_list = is_first && core.bytes().all(|byte| byte.is_ascii_digit()) && matches!(after, "." | ")");
    if opens_a_list {
        format!("{before}{core}\\{after}")
    } else if is_prose || is_figure {
        word.into()
    } else {
        format!("{before}{}{after}", code(core))
    }
}

/// What would end a code span or a table's cell, or be a tag to a renderer that misses the span, stands outside it.
fn code(word: &str) -> String {
    const OUTSIDE: [char; 4] = ['`', '|', '<', '>'];
    let part = |part: &str| {
        let (inside, outside) = part.split_at(part.find(OUTSIDE).unwrap_or(part.len()));
        let entity = outside.bytes().next().map(|byte| format!("&#{byte};")).unwrap_or_default();
        if inside.is_empty() { entity } else { format!("`{inside}`{entity}") }
    };
    word.split_inclusive(OUTSIDE).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_and_figures_are_left_alone() {
        let text = "It existed at 14:00:00 +08:00 (by a client's word), with 286,103 keys; 1.5 s, 12%.";
        assert_eq!(inline(text), text);
    }

    #[test]
    fn a_name_cannot_become_markup() {
        assert_eq!(inline("cache:key:42, @all and www.x.io"), "`cache:key:42`, `@all` and `www.x.io`");
        assert_eq!(inline("![a](http://x/y)"), "`![a](http://x/y`)");
        assert_eq!(inline("<b> a|b@c.io `c`"), "&#60;`b`&#62; `a`&#124;`b@c.io` &#96;`c`&#96;");
        assert_eq!([inline("# a"), inline("1. a"), inline("    a\nb")], ["`#` a", "1\\. a", "`a\\nb`"]);
    }

    #[test]
    fn a_command_cannot_close_its_fence() {
        assert_eq!(action("1. ", "   ", ("Run", Some("x '```'"))), "1. Run\n   ````sh\n   x '```'\n   ````");
    }
}
