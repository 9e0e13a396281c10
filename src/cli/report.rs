//! `keycase report`: check a saved case and show it again.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{self, Format};
use crate::bundle::{Altered, Bundle, Manifest};

/// Check a bundle's digests and show its saved verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase report case.tar.gz
  keycase report case.tar.gz --format html > case.html

To judge its evidence again: keycase why --offline -e case.tar.gz")]
pub struct Args {
    /// A file written by --save, or - for standard input
    bundle: PathBuf,
    #[command(flatten)]
    output: output::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let bundle = match Bundle::open(&args.bundle) {
        Err(error) if error.is::<Altered>() => {
            super::say(&format!("keycase: {error}"));
            return Ok(ExitCode::FAILURE);
        }
        opened => opened?,
    };
    match args.output.format {
        Format::Json => super::emit(&bundle.report_json()?)?,
        // Drawn from the saved data: the pages in a stranger's bundle could hold anything.
        _ => args.output.show_with(&bundle.report()?, || bundle.exhibits())?,
    }
    let Manifest { keycase, created, redacted, .. } = &bundle.manifest;
    let redacted = if *redacted { ", redacted" } else { "" };
    super::say(&format!("Saved by keycase {keycase} at {created}{redacted}; every digest matches."));
    Ok(ExitCode::SUCCESS)
}
