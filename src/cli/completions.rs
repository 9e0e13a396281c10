//! `keycase completions`: shell completions from the definition of the arguments.

use std::process::ExitCode;

use clap::CommandFactory;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keycase completions bash > ~/.local/share/bash-completion/completions/keycase")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "keycase", &mut script);
    super::emit(str::from_utf8(&script)?)?;
    Ok(ExitCode::SUCCESS)
}
