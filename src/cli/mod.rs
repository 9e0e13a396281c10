//! Arguments, the clock, the terminal and the exit status. Each command has a file.

mod audit;
mod completions;
mod connection;
mod demo;
mod destination;
mod diff;
mod drill;
mod engine;
mod inquiry;
mod manual;
mod output;
mod playbook;
mod progress;
mod prometheus;
mod report;
mod reproduce;
mod signals;
mod snapshot;
mod state;
mod subject;
mod timeline;
mod times;
mod watch;
mod why;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::evidence::Moment;
use crate::phrase;

#[derive(Parser)]
#[command(version, about, disable_help_flag = true)]
#[command(after_help = "Examples:\n  keycase demo\n  keycase why cache:product:42 -u redis://10.0.0.5")]
struct Cli {
    /// Print help
    #[arg(long, global = true, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, once")]
enum Command {
    Why(why::Args),
    Snapshot(snapshot::Args),
    Diff(diff::Args),
    Timeline(timeline::Args),
    Watch(watch::Args),
    Reproduce(reproduce::Args),
    Demo(demo::Args),
    Drill(drill::Args),
    Engine(engine::Args),
    Report(report::Args),
    Audit(audit::Args),
    Playbook(playbook::Args),
    Completions(completions::Args),
    Man(manual::Args),
}

/// It often runs beside the server, whose cores it must not take.
const MOST_THREADS: usize = 4;

pub fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        say(&format!("keycase: {error:#}"));
        ExitCode::from(2)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    signals::without_interruption(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build_global())?;
    match command {
        Command::Why(args) => why::run(args),
        Command::Snapshot(args) => snapshot::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Timeline(args) => timeline::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Reproduce(args) => reproduce::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Drill(args) => drill::run(args),
        Command::Engine(args) => engine::run(args),
        Command::Report(args) => report::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Playbook(args) => playbook::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => manual::run(args),
    }
}

/// Writes a message to standard error, where it stays text whatever a server put in it.
fn say(message: &str) {
    let lines: Vec<_> = message.lines().map(phrase::printable).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Writes a report to standard output. A reader that has gone, as `head` does, is not an error.
fn emit(report: &str) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(report.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => anyhow::bail!("cannot write the report: {error}"),
        _ => Ok(()),
    }
}

fn now() -> Moment {
    Moment(chrono::Utc::now().timestamp_millis())
}
