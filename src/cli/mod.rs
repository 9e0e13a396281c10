//! Arguments, the clock, the terminal and the exit status. Each command has a file.

pub mod connection;
mod engine;
mod timeline;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::phrase;

#[derive(Parser)]
#[command(version, about, disable_help_flag = true)]
struct Cli {
    /// Print help
    #[arg(long, global = true, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Timeline(timeline::Args),
    Watch(watch::Args),
    Engine(engine::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Timeline(args) => timeline::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Engine(args) => engine::run(args),
    };
    outcome.unwrap_or_else(|error| {
        say(&format!("keycase: {error:#}"));
        ExitCode::from(2)
    })
}

/// Writes a message to standard error, where it stays text whatever a server put in it.
fn say(message: &str) {
    let lines: Vec<_> = message.lines().map(phrase::printable).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Writes a report to standard output. A reader that has gone, as `head` does, is not an error.
pub fn emit(report: &str) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(report.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => anyhow::bail!("cannot write the report: {error}"),
        _ => Ok(()),
    }
}
