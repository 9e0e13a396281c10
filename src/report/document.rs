//! A document as blocks of plain text, which Markdown and HTML each escape and lay out in their own way.

use super::NodeSummary;
use super::exhibits::Exhibits;
use super::timeline::Timeline;

pub struct Document<'r> {
    pub title: String,
    pub subtitle: String,
    /// What stands above even the title.
    pub urgent: Vec<Action<'r>>,
    pub blocks: Vec<Block<'r>>,
}

/// A sentence, and the command that goes with it.
pub type Action<'r> = (&'r str, Option<&'r str>);

pub enum Block<'r> {
    Section(&'static str),
    Subsection(String),
    Paragraph(String),
    List(Vec<String>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    Actions(Vec<Action<'r>>),
    Topology(&'r [NodeSummary]),
    Charts(&'r Exhibits),
    /// Detail that a reader opens by its label.
    Folded(String, Vec<Block<'r>>),
}

impl Block<'_> {
    pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self::Table([header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect())
    }

    pub(super) fn list_or(items: impl IntoIterator<Item = String>, when_empty: &str) -> Self {
        let items = Vec::from_iter(items);
        if items.is_empty() { Self::Paragraph(when_empty.into()) } else { Self::List(items) }
    }

    pub(super) fn events(rows: Vec<Vec<String>>) -> Self {
        if rows.len() > 1 { Self::Table(rows) } else { Self::Paragraph("The evidence shows no event here.".into()) }
    }
}

impl Document<'_> {
    pub fn of_timeline(timeline: &Timeline) -> Self {
        let mut blocks =
            vec![Block::events(timeline.rows()), Block::Section("Sources"), Block::List(timeline.source_lines())];
        if !timeline.gaps.is_empty() {
            blocks.extend([Block::Section("Gaps"), Block::List(timeline.gaps.clone())]);
        }
        Self { title: timeline.title(), subtitle: timeline.window.text.clone(), urgent: Vec::new(), blocks }
    }
}
