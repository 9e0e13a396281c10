//! Runs the real binary in a scratch folder with a state folder of its own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Keycase {
    home: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Keycase {
    pub fn new() -> Self {
        Self { home: TempDir::new().unwrap() }
    }

    /// A path in the folder that it runs in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_keycase"));
        command.current_dir(self.home.path()).env("XDG_STATE_HOME", self.path("state")).env("TZ", "UTC");
        command.env_remove("REDISCLI_AUTH").env_remove("COLUMNS");
        command
    }

    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Outcome {
        Outcome::of(self.command().args(arguments))
    }

    /// Runs a command line that is split as a shell would split it.
    pub fn line(&self, line: &str) -> Outcome {
        self.run(&shlex::split(line).unwrap())
    }

    /// The only case of `why LINE --format json`.
    pub fn case(&self, line: &str) -> Value {
        let report = self.line(&format!("why {line} --format json")).json();
        assert_eq!(report["cases"].as_array().unwrap().len(), 1, "{report:#}");
        report["cases"][0].clone()
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().expect("keycase was killed by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// The message of a run that must have been unable to run.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        self.stderr
    }
}
