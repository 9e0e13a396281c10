//! Faults on our own side: the disk, the terminal and other runs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};

use super::tripwire::{PROBE, SEARCH, Tripwire};
use super::{assert_one_error, begin, finish, staged, under, verdict};
use crate::support::{Keycase, Outcome, newest_build};

/// A write fails after its first bytes, as it does when a disk fills up.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1; exec";

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn interrupt(mut run: Child) {
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
}

#[test]
fn a_full_disk_leaves_no_torn_file_and_still_gives_the_report() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let on_full_disk = |line: &str| Outcome::of(&mut under(&keycase, FULL_DISK, &format!("{line} -p {}", server.port)));
    keycase.line(&format!("snapshot -p {} -o kept.json --no-state", server.port)).ok();
    let kept = fs::read(keycase.path("kept.json")).unwrap();

    let outcome = on_full_disk("why stale --format json");
    assert!(outcome.stderr.starts_with("warning: cannot keep"), "{outcome:?}");
    assert_eq!(verdict(&outcome.json()["cases"][0]), ["ttl", "proven"]);
    assert_one_error(on_full_disk("snapshot -o kept.json --no-state"), "cannot write kept.json");
    let outcome = on_full_disk("why other --save case.tar.gz --no-state");
    assert!(outcome.status == 2 && outcome.stderr.contains("case.tar.gz") && !outcome.stdout.is_empty(), "{outcome:?}");
    assert_one_error(on_full_disk("why other --no-state >/dev/full"), "cannot write the report");

    assert_eq!(fs::read(keycase.path("kept.json")).unwrap(), kept);
    assert_eq!(names_in(&keycase.path("")), ["kept.json", "state"]);
    assert_eq!(names_in(&keycase.path("state/keycase")), [""; 0]);
}

#[test]
fn ctrl_c_leaves_no_file_behind() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    for line in ["snapshot k -o before.json", "why k --save case.tar.gz", "audit"] {
        let wire = Tripwire::before(PROBE, server.port);
        let run = begin(&keycase, &format!("{line} -t 60 -p {}", wire.port));
        wire.strike(|| interrupt(run));
        assert_eq!(names_in(&keycase.path("")), [""; 0], "{line}");
    }
}

#[test]
fn ctrl_c_after_the_look_does_not_lose_the_proof_that_it_destroyed() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let wire = Tripwire::before(SEARCH, server.port);
    let run = begin(&keycase, &format!("snapshot stale -o before.json -t 60 -p {}", wire.port));
    wire.strike(|| interrupt(run));
    assert!(!server.holds("stale"));
    assert_eq!(verdict(&keycase.case(&format!("stale -p {}", server.port))), ["ttl", "proven"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    for (line, status) in [
        ("why other", 0),
        ("snapshot other -o -", 0),
        ("timeline other", 0),
        ("reproduce other", 0),
        ("audit", 0),
        ("why other --expect ttl", 1),
    ] {
        let wire = Tripwire::before(PROBE, server.port);
        let mut run = begin(&keycase, &format!("{line} -t 60 -p {}", wire.port));
        wire.strike(|| drop((run.stdout.take(), run.stderr.take_if(|_| status == 1))));
        let outcome = finish(run);
        assert_eq!((outcome.status, outcome.stderr.as_str()), (status, ""), "{line}");
    }
}

#[test]
fn commands_without_a_server_are_as_quiet_about_a_closed_pipe() {
    for line in ["playbook list", "playbook check", "demo --list", "completions bash", "man", "why --help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::of(Keycase::new().command().args(line.split(' ')).stdout(writer));
        assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""), "{line}");
    }
}

#[test]
fn runs_at_once_share_a_state_folder_and_the_one_proof_among_them_survives_later_looks() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let line = format!("why stale -p {} -t 60", server.port);
    let state = keycase.path("state/keycase");
    for _ in 0..2 {
        let runs: Vec<_> = (0..8).map(|_| begin(&keycase, &line)).collect();
        runs.into_iter().map(finish).for_each(|run| assert_eq!((run.status, run.stderr.as_str()), (0, "")));
    }
    assert_eq!(names_in(&state).len(), 16);
    names_in(&state).iter().for_each(|name| _ = keycase::files::snapshot::read(&state.join(name)).unwrap());
    assert_eq!(verdict(&keycase.case(&format!("stale -p {}", server.port))), ["ttl", "proven"]);
}

#[test]
fn the_state_folder_sheds_its_oldest_files_and_what_killed_runs_left() {
    let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let state = keycase.path("state/keycase");
    fs::create_dir_all(&state).unwrap();
    // Their server's clock was centuries ahead, which must not make them outlast newer files.
    let old = (0..2000).map(|index| format!("9999999999999.{index}-0-abc.json"));
    for name in old.chain([".unfinished123".into(), "notes.txt".into()]) {
        fs::File::create(state.join(name))
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(7200))
            .unwrap();
    }
    for _ in 0..2 {
        assert_eq!(verdict(&keycase.case(&format!("stale -p {}", server.port))), ["ttl", "proven"]);
    }
    let names = names_in(&state);
    assert!(names.len() == 2001 && names.contains(&"notes.txt".into()), "{}", names.len());
}
