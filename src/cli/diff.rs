//! `keycase diff`: what changed between two snapshots.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{self, PlainFormat};
use crate::files::snapshot;
use crate::report::diff::Diff;
use crate::report::json;
use crate::zone::Zone;

/// Show what changed between two snapshots
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keycase diff before.json after.json")]
pub struct Args {
    before: PathBuf,
    after: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    /// The zone in which times are shown [default: local]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<Zone>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let diff =
        Diff::between([snapshot::read(&args.before)?, snapshot::read(&args.after)?], args.tz.unwrap_or_default())?;
    super::emit(&match args.format {
        PlainFormat::Text => diff.text(output::style()),
        PlainFormat::Json => json::render(&diff),
    })?;
    Ok(ExitCode::SUCCESS)
}
