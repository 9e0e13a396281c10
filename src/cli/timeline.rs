//! `keycase timeline`: everything that the evidence says about a key and its servers, in order.

use std::process::ExitCode;

use anyhow::Result;

use super::inquiry;
use super::output::{self, Format};
use crate::report::timeline::Timeline;

/// Show everything that the evidence says about a key and its servers, in order
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase timeline cart:9 --offline -e /var/lib/redis
  keycase timeline cart:9 -u redis://10.0.0.5 -e rec --since 20m --note '14:05 deploy'")]
pub struct Args {
    /// The timeline's form
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inquiry: inquiry::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gathered = args.inquiry.gather(args.inquiry.inquiry()?, |_| false)?;
    let timeline = Timeline::new(&gathered.inquiry, &gathered.sources, gathered.given_window, gathered.zone);
    // The evidence for thousands of keys is as large as their timeline.
    drop(gathered);
    output::show_timeline(args.format, &timeline)?;
    Ok(ExitCode::SUCCESS)
}
