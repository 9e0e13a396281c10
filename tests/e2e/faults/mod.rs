//! Faults in the middle of a run give a partial report or one clear error: no panic, hang, torn file or false verdict.

mod clocks;
mod hostile;
mod limits;
mod machine;
mod nodes;
mod tripwire;

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Build, Keycase, Outcome, Server, wait_until};
use crate::triage::incident::with_lingering_keys;

/// A server that holds `stale` past its deadline, and `moved` in another database.
fn staged(build: &Build, config: &[&str]) -> Server {
    let server = with_lingering_keys(build, config);
    let setup = ["SELECT 3", "SET moved v", "SELECT 0", "SET other v", "SET stale v PX 1"];
    server.run_all(setup.map(String::from));
    wait_until("the deadline to pass", || server.get::<Vec<String>>("KEYS stale").is_empty());
    server
}

/// keycase as a shell would run it after `prelude`, which sets limits or redirects output.
fn under(keycase: &Keycase, prelude: &str, line: &str) -> Command {
    let (plain, mut shell) = (keycase.command(), Command::new("sh"));
    shell.args(["-c", &format!("{prelude} \"$0\" {line}")]).arg(plain.get_program()).current_dir(keycase.path(""));
    for (name, value) in plain.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
}

/// Runs with 512 MiB of memory, past which it would be killed.
fn capped(keycase: &Keycase, line: &str) -> Outcome {
    Outcome::of(&mut under(keycase, "ulimit -d 524288; exec", line))
}

fn begin(keycase: &Keycase, line: &str) -> Child {
    let mut command = keycase.command();
    // A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    let heed_ctrl_c = || {
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: the closure neither allocates nor locks.
    unsafe { command.pre_exec(heed_ctrl_c) };
    command.args(line.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(run: Child) -> Outcome {
    let output = run.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().expect("keycase was killed by a signal"), stdout, stderr }
}

fn case<'a>(report: &'a Value, key: &str) -> &'a Value {
    report["cases"].as_array().unwrap().iter().find(|case| case["key"] == key).unwrap()
}

fn verdict(case: &Value) -> [&str; 2] {
    ["cause", "confidence"].map(|field| case[field].as_str().unwrap())
}

#[track_caller]
fn assert_one_error(outcome: Outcome, expected: &str) {
    let message = outcome.refusal();
    assert!(message.contains(expected) && message.lines().count() == 1, "wanted {expected}: {message}");
}
