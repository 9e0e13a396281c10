//! `keycase man`: manual pages from the definition of the arguments.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

/// Print the manual page, or write one for every command into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keycase man -o ~/.local/share/man/man1")]
pub struct Args {
    /// The folder to write the pages into
    #[arg(short = 'o', long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let command = super::Cli::command();
    if let Some(folder) = args.output {
        let written = std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder));
        written.with_context(|| format!("cannot write into {}", folder.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        super::emit(str::from_utf8(&page)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
