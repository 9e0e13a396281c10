//! `drill`, and the life of the servers that it starts.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Build, Keycase, Outcome, newest_build, on_every_build, wait_until};

/// Runs `drill` with a temporary folder of its own, and a server program that notes its process ids.
struct Rig(Keycase);

impl Rig {
    fn new(script: &str) -> Self {
        let rig = Self(Keycase::new());
        fs::create_dir(rig.0.path("tmp")).unwrap();
        let noted = rig.0.path("started");
        fs::write(rig.0.path("script"), format!("#!/bin/sh\necho $$ >>'{}'\n{script}\n", noted.display())).unwrap();
        // A file that we have written cannot be run while another test's fork still holds it open. A copy can.
        assert!(Command::new("install").args([rig.0.path("script"), rig.0.path("server")]).status().unwrap().success());
        rig
    }

    fn of(build: &Build) -> Self {
        Self::new(&format!("exec '{}' \"$@\"", build.program("redis-server").display()))
    }

    fn drill(&self, arguments: &str) -> Command {
        let mut command = self.0.command();
        command
            .env("TMPDIR", self.0.path("tmp"))
            .args(["drill", "--server", "server"])
            .args(arguments.split_whitespace());
        command
    }

    fn folders(&self) -> Vec<PathBuf> {
        fs::read_dir(self.0.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn running(&self) -> usize {
        let started = fs::read_to_string(self.0.path("started")).unwrap_or_default();
        // A process that has ended has no command line, even before it is reaped.
        started.lines().filter(|id| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty())).count()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert!(self.0.path("started").exists());
        assert_eq!((self.running(), self.folders()), (0, Vec::new()));
    }
}

#[test]
fn every_scenario_gets_its_cause_on_every_build_and_on_the_engine() {
    // One at a time, since a drill already runs several scenarios at once.
    let turn = std::sync::Mutex::new(());
    let [oldest, newest] = [crate::support::builds().remove(0), newest_build()].map(|build| build.name);
    on_every_build(|build| {
        let is_whole = [&oldest, &newest].contains(&&build.name);
        let _turn = is_whole.then(|| turn.lock());
        let chosen = if is_whole { "" } else { "deadline-passes data-growth moved lost-aof-tail lagging-failover" };
        let rig = Rig::of(build);
        let drill = Outcome::of(&mut rig.drill(&format!("{chosen} --format json"))).json();
        for row in drill["scenarios"].as_array().unwrap() {
            if row["server"]["not_staged"].is_string() {
                assert!(["clock-jump", "last-field-expires"].contains(&row["name"].as_str().unwrap()), "{row:#}");
                continue;
            }
            assert_eq!([&row["server"]["cause"], &row["engine"]["cause"]], [&row["cause"]; 2], "{row:#}");
            assert_ne!(row["server"]["reproduction"], "contradicted", "{row:#}");
        }
        rig.assert_nothing_is_left();
    });
}

#[test]
fn the_table_sets_the_staged_cause_beside_both_verdicts() {
    let text = Outcome::of(&mut Rig::of(&newest_build()).drill("deleted clock-jump")).ok();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.starts_with("1 of 1 verdicts name the staged cause on "), "{text}");
    assert!(words.contains("deleted delete delete (proven) delete (proven)"), "{text}");
    assert!(words.ends_with("clock-jump: a real server's clock cannot be set"), "{text}");
}

#[test]
fn a_signal_ends_the_servers_and_removes_their_folders() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let rig = Rig::of(&newest_build());
        let mut command = rig.drill("split-brain expired-while-down");
        let drill = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the servers", || rig.running() >= 2);
        kill_process(Pid::from_child(&drill), signal).unwrap();
        let output = drill.wait_with_output().unwrap();
        if signal == Signal::KILL {
            wait_until("the kernel to end the servers", || rig.running() == 0);
        } else {
            assert_eq!((output.status.code(), &output.stderr[..]), (Some(2), &b"keycase: interrupted\n"[..]));
            rig.assert_nothing_is_left();
        }
    }
}

#[test]
fn a_program_that_is_no_server_or_does_not_start_is_named_and_leaves_nothing() {
    let chatty = Rig::new("echo hello");
    assert!(Outcome::of(&mut chatty.drill("")).refusal().contains("is not a server; give --server the path"));
    chatty.assert_nothing_is_left();

    let broken = Rig::new("[ \"$1\" = --version ] && echo 'Redis server v=7.4.7 sha=0' || echo 'no licence'");
    let outcome = Outcome::of(&mut broken.drill("deleted"));
    assert!(outcome.status == 2 && outcome.stdout.contains("did not start: no licence"), "{outcome:?}");
    broken.assert_nothing_is_left();

    let keycase = Keycase::new();
    assert!(keycase.line("drill --server ./missing").refusal().contains("cannot run "));
    let none_installed = Outcome::of(keycase.command().arg("drill").env("PATH", keycase.path("")));
    assert!(none_installed.refusal().contains("no server is installed on the PATH"));
}
