//! `keycase snapshot`: save a live look for later.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};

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
    let name = chrono::Utc::now().format("snapshot-%Y%m%dT%H%M%S%.3fZ.json").to_string();
    let path = if args.output.is_dir() { args.output.join(name) } else { args.output };
    let to_stdout = [Path::new("-"), Path::new("/dev/stdout")].contains(&path.as_path());
    let cannot_write = || format!("cannot write {}", path.display());
    ensure!(to_stdout || is_replaceable(&path), "{} exists and is not a snapshot; choose another name", path.display());
    // Tried first, so that a look which cannot be repeated is not taken in vain; nameless, so that Ctrl-C leaves nothing.
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    if !to_stdout {
        tempfile::tempfile_in(folder).map_err(|error| io::Error::from(error.kind())).with_context(cannot_write)?;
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
    write_whole(&json, folder, &path).with_context(cannot_write)?;

    let nodes = live.traces.iter().filter(|trace| trace.unreached.is_none()).count();
    let [nodes, keys] =
        [(nodes, "node"), (question.keys.len(), "key")].map(|(count, noun)| phrase::counted(count as u64, noun));
    super::say(&format!("Saved {nodes} and {keys} to {}", path.display()));
    Ok(ExitCode::SUCCESS)
}

/// Leaves the whole file or what was there before. Ctrl-C is ignored from here on, as the run is about to end.
fn write_whole(json: &[u8], folder: &Path, path: &Path) -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::<AtomicBool>::default())?;
    let mut file = tempfile::NamedTempFile::new_in(folder).map_err(|error| error.kind())?;
    file.as_file_mut().write_all(json)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn is_replaceable(path: &Path) -> bool {
    let mut head = Vec::new();
    let mut read = || text::open(path).is_ok_and(|file| text::decoded(file).take(256).read_to_end(&mut head).is_ok());
    !path.exists() || (path.is_file() && read() && (head.is_empty() || snapshot::recognises(&head)))
}
