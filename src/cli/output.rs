//! The form of a report, and the terminal that it is shown on.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::report::terminal::Style;
use crate::report::{self, Report};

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
}

/// The forms of output that is not a verdict.
#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum PlainFormat {
    Text,
    Json,
}

impl Args {
    pub fn show(&self, report: &Report) -> Result<()> {
        super::emit(&match self.format {
            Format::Text => report::text::render(report, style(), self.verbose),
            Format::Json => report::json::render(report),
        })
    }
}

pub fn style() -> Style {
    let set = |variable| std::env::var(variable).ok().filter(|value| !value.is_empty());
    let measured = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.min(120));
    let width = set("COLUMNS").and_then(|columns| columns.parse().ok()).or(measured).unwrap_or(100);
    let bold = io::stdout().is_terminal() && set("NO_COLOR").is_none() && set("TERM").is_none_or(|term| term != "dumb");
    Style { width: width.max(50), bold }
}
