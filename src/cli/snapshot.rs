//! `keycase snapshot`: save a live look for later.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::destination::Destination;
use super::{connection, state, subject};
use crate::files::{snapshot, text};
use crate::phrase;

/// Save the state of the topology and of some keys, for `why -e` and `diff`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keycase snapshot cache:product:42 -u redis://10.0.0.5 -o before.json")]
pub struct Args {
    /// The file to write; a folder gets a file named by the time, and - is standard output
    #[arg(short = 'o', long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    subject: subject::Args,
    #[command(flatten)]
    state: state::Args,
    #[command(flatten)]
    connection: connection::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let question = args.subject.question(&args.connection)?;
    let destination = Destination::new(&args.output, "snapshot", "json");
    let path = destination.0.as_path();
    let to_stdout = [Path::new("-"), Path::new("/dev/stdout")].contains(&path);
    if !to_stdout {
        ensure!(is_replaceable(path), "{} exists and is not a snapshot; choose another name", path.display());
        destination.check()?;
    }

    let (network, target) = args.connection.open()?;
    let live = args.state.visit(&network, &target, args.subject.plan(&question))?.source();
    args.state.keep(&live);
    let mut json = Vec::new();
    snapshot::write(&live, &mut json)?;
    live.gaps.iter().for_each(|gap| super::say(gap));
    if to_stdout {
        return super::emit(str::from_utf8(&json)?).map(|()| ExitCode::SUCCESS);
    }
    destination.write(true, |file| file.write_all(&json))?;

    let nodes = live.traces.iter().filter(|trace| trace.unreached.is_none()).count();
    let [nodes, keys] =
        [(nodes, "node"), (question.keys.len(), "key")].map(|(count, noun)| phrase::counted(count as u64, noun));
    super::say(&format!("Saved {nodes} and {keys} to {}", path.display()));
    Ok(ExitCode::SUCCESS)
}

fn is_replaceable(path: &Path) -> bool {
    let mut head = Vec::new();
    let mut read = || text::open(path).is_ok_and(|file| text::decoded(file).take(256).read_to_end(&mut head).is_ok());
    !path.exists() || (path.is_file() && read() && (head.is_empty() || snapshot::recognises(&head)))
}
