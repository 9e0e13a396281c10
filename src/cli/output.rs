//! The form of a report, and the terminal that it is shown on.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::evidence::Source;
use crate::facts::Inquiry;
use crate::report::document::Document;
use crate::report::exhibits::Exhibits;
use crate::report::review::{self, Depth};
use crate::report::terminal::Style;
use crate::report::timeline::Timeline;
use crate::report::{Report, html, json, markdown, text};
use crate::zone::Zone;

#[derive(clap::Args, Clone)]
#[group(id = "output")]
pub struct Args {
    /// The report's form
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Add the evidence: facts, rules, nodes and sources
    #[arg(short = 'v', long)]
    pub verbose: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    /// A post-incident section to paste
    #[value(alias = "md")]
    Markdown,
    /// One self-contained page, with charts
    Html,
}

/// The forms of output that is not a verdict.
#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum PlainFormat {
    Text,
    Json,
}

impl Args {
    /// The other arguments are those that the report was made from.
    pub fn show(&self, report: &Report, sources: &[Source], inquiry: &Inquiry, zone: Zone) -> Result<()> {
        self.show_with(report, || Ok(Exhibits::new(report, sources, inquiry, zone)))
    }

    pub fn show_with(&self, report: &Report, exhibits: impl FnOnce() -> Result<Exhibits>) -> Result<()> {
        super::emit(&match self.format {
            Format::Text => text::render(report, style(), self.verbose),
            Format::Json => json::render(report),
            Format::Markdown => markdown::render(&review::compose(report, &exhibits()?, Depth::Section)),
            Format::Html => html::render(&review::compose(report, &exhibits()?, Depth::Page)),
        })
    }
}

pub fn show_timeline(format: Format, timeline: &Timeline) -> Result<()> {
    super::emit(&match format {
        Format::Text => timeline.text(style()),
        Format::Json => json::render(timeline),
        Format::Markdown => markdown::render(&Document::of_timeline(timeline)),
        Format::Html => html::render(&Document::of_timeline(timeline)),
    })
}

pub fn style() -> Style {
    let set = |variable| std::env::var(variable).ok().filter(|value| !value.is_empty());
    let measured = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.min(120));
    let width = set("COLUMNS").and_then(|columns| columns.parse().ok()).or(measured).unwrap_or(100);
    let bold = io::stdout().is_terminal() && set("NO_COLOR").is_none() && set("TERM").is_none_or(|term| term != "dumb");
    Style { width: width.max(50), bold }
}
