//! A server program, and the processes started from it. None outlives its handle.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tempfile::TempDir;

use crate::evidence::{Flavour, Version};

const USUAL_NAMES: [&str; 2] = ["redis-server", "valkey-server"];
const WHAT_TO_GIVE: &str = "give --server the path of redis-server or valkey-server";
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

pub struct Program {
    pub path: PathBuf,
    pub version: Version,
    interrupted: Arc<AtomicBool>,
}

impl Program {
    /// The program at `path`, or else the first server on the search path. Once `interrupted` is set, every wait on
    /// its servers fails, so that they are ended.
    pub fn find(path: Option<&Path>, interrupted: Arc<AtomicBool>) -> Result<Self> {
        let search = std::env::var_os("PATH").unwrap_or_default();
        let installed =
            |name: &Path| std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file());
        let path = match path {
            Some(path) if path.components().count() == 1 && !path.exists() => installed(path).unwrap_or(path.into()),
            Some(path) => path.into(),
            None => (USUAL_NAMES.iter().find_map(|name| installed(Path::new(name))))
                .with_context(|| format!("no server is installed on the PATH; {WHAT_TO_GIVE}"))?,
        };
        let path = std::path::absolute(&path)?;
        let folder = private_folder()?;
        let asked = Process::spawn(&path, "--version", folder.path())
            .map_err(|error| anyhow::anyhow!("cannot run {}: {error}; {WHAT_TO_GIVE}", path.display()))?;
        let began = Instant::now();
        while !asked.has_ended() && began.elapsed() < PATIENCE && !interrupted.load(Ordering::Relaxed) {
            thread::sleep(POLL);
        }
        ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
        let version = version_in(&asked.output());
        let version = version.with_context(|| format!("{} is not a server; {WHAT_TO_GIVE}", path.display()))?;
        ensure!(version.has_redis(6, 2), "{} is {version}; scenarios need 6.2 or later", path.display());
        Ok(Self { path, version, interrupted })
    }

    pub fn check_interruption(&self) -> Result<()> {
        ensure!(!self.interrupted.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }

    pub(super) fn wait_until(&self, what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        loop {
            self.check_interruption()?;
            if holds()? {
                return Ok(());
            }
            ensure!(began.elapsed() < PATIENCE, "waited {} s for {what}", PATIENCE.as_secs());
            thread::sleep(POLL);
        }
    }

    /// Returns once the server's own output says that it listens, so the port is known to be its.
    pub(super) fn serve(&self, folder: &Path, config: &str) -> Result<Process> {
        fs::write(folder.join("server.conf"), config)?;
        let process = Process::spawn(&self.path, "./server.conf", folder)?;
        self.wait_until("the server to start", || {
            if process.has_ended() {
                bail!("the server did not start: {}", process.output().trim().lines().last().unwrap_or("no output"));
            }
            Ok(process.output().to_lowercase().contains("ready to accept connections"))
        })?;
        Ok(process)
    }
}

/// Reads `Redis server v=7.4.7 sha=…`.
fn version_in(banner: &str) -> Option<Version> {
    let (name, rest) = banner.split_once(" v=")?;
    let flavour = if name.contains("Valkey") { Flavour::Valkey } else { Flavour::Redis };
    Version::parse(flavour, rest.split_whitespace().next()?)
}

pub(super) fn private_folder() -> Result<TempDir> {
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("keycase-").permissions(owner_only).tempdir();
    folder.context("cannot make a folder for a throwaway server; check TMPDIR")
}

/// It leads a process group, so that the children it forks to save end with it.
pub(super) struct Process {
    child: Child,
    output: PathBuf,
}

impl Process {
    fn spawn(program: &Path, argument: &str, folder: &Path) -> std::io::Result<Self> {
        let output = folder.join("output");
        let file = File::create(&output)?;
        let mut command = Command::new(program);
        command.arg(argument).current_dir(folder).process_group(0);
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        #[cfg(target_os = "linux")]
        end_with_keycase(&mut command);
        Ok(Self { child: command.spawn()?, output })
    }

    /// It is not reaped here, so its id cannot pass to another process before the group is killed.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap_or_default()).into_owned()
    }
}

/// For when keycase is killed outright, and no destructor runs.
#[cfg(target_os = "linux")]
fn end_with_keycase(command: &mut Command) {
    let keycase = rustix::process::getpid();
    let arm = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // No signal comes for a parent that has died since the fork.
        if rustix::process::getppid() == Some(keycase) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(arm) };
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
