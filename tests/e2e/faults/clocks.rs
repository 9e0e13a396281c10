//! Our clock is wrong, or the server's jumps.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{staged, under, verdict};
use crate::support::{Build, Keycase, Outcome, Process, free_port, newest_build, on_every_build, wait_until};
use crate::triage::incident::assert_honest;

/// It is preloaded without its wrapper, which would leave a server running when it is killed, and which fails on what
/// a killed process with the same id left in shared memory.
fn libfaketime() -> String {
    let mut path = String::new();
    wait_until("faketime to name its library", || {
        path = Outcome::of(Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])).stdout;
        !path.is_empty()
    });
    path.trim().into()
}

#[test]
fn our_clock_being_minutes_off_changes_no_verdict_and_is_reported() {
    let ask = |then: &str, now: &str| {
        let (server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
        let at = |offset: &str, line: &str| {
            let prelude = format!("DONT_FAKE_MONOTONIC=1 FAKETIME={offset} LD_PRELOAD='{}' exec", libfaketime());
            Outcome::of(&mut under(&keycase, &prelude, &format!("{line} stale deleted living -p {}", server.port)))
        };
        server.run_all(["SET deleted v EX 300", "SET living v EX 300"].map(String::from));
        at(then, "snapshot -o before.json").ok();
        server.run("DEL deleted");
        at(now, "why -e before.json --since 5m --format json").json()["cases"].take()
    };
    let verdicts =
        |cases: &serde_json::Value| format!("{:?}", cases.as_array().unwrap().iter().map(verdict).collect::<Vec<_>>());
    let true_time = ask("+0", "+0");
    assert!(["ttl", "delete", "present"].iter().all(|cause| verdicts(&true_time).contains(cause)), "{true_time:#}");
    for (then, now, way) in [("+10m", "+10m", "behind"), ("-10m", "-10m", "ahead of"), ("+0", "+10m", "behind")] {
        let cases = ask(then, now);
        assert_eq!(verdicts(&cases), verdicts(&true_time), "{then} {now}: {cases:#}");
        assert!(cases[0]["gaps"].to_string().contains(&format!("{way} this machine's")), "{cases:#}");
    }
}

/// Takes a snapshot, moves the server's clock, deletes `deleted`, and asks about `brief`, `deleted` and `living`.
fn after_a_jump(build: &Build, jump: &str) -> [Value; 3] {
    let (keycase, port) = (Keycase::new(), free_port());
    let set_clock = |offset: &str| {
        fs::write(keycase.path("next"), offset).and_then(|()| fs::rename(keycase.path("next"), keycase.path("offset")))
    };
    set_clock("+0").unwrap();
    let mut server = Command::new(build.program("redis-server"));
    server.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).current_dir(keycase.path(""));
    // A shared jemalloc, as in Debian's build, deadlocks with libfaketime at start, so libc's allocator goes before it.
    server.env("LD_PRELOAD", format!("{}:libc.so.6", libfaketime()));
    server.env("FAKETIME_TIMESTAMP_FILE", keycase.path("offset"));
    server.envs([("FAKETIME_NO_CACHE", "1"), ("DONT_FAKE_MONOTONIC", "1")]);
    let mut server = Process::start(server.stdout(Stdio::null()));
    let send = |line: &str| {
        Outcome::of(Command::new(build.program("redis-cli")).args(format!("-p {port} {line}").split(' '))).stdout
    };
    wait_until("the server to start", || send("PING") == "PONG\n");

    for line in ["SET brief v EX 1800", "SET deleted v EX 86400", "SET living v"] {
        assert_eq!(send(line), "OK\n");
    }
    let question = format!("brief deleted living -t 60 -p {port}");
    keycase.line(&format!("snapshot {question} -o before.json")).ok();
    set_clock(jump).unwrap();
    assert_eq!(send("DEL deleted"), "1\n");
    // As an application would, which leaves no expired key for the look to find.
    send("EXISTS brief");
    let report = keycase.line(&format!("why {question} -e before.json --format json")).json();
    // Only an orderly exit frees libfaketime's shared memory.
    send("SHUTDOWN NOSAVE");
    wait_until("the server to end", || server.has_ended());
    ["brief", "deleted", "living"].map(|key| super::case(&report, key).clone())
}

#[test]
fn a_servers_clock_that_jumps_ahead_is_blamed_only_for_the_keys_that_it_expired() {
    on_every_build(|build| {
        let [brief, deleted, living] = after_a_jump(build, "+2h");
        assert_eq!([&brief["cause"], &brief["mechanism"]], ["ttl", "clock_jumped"], "{brief:#}");
        assert_eq!([&deleted["cause"], &living["cause"]], ["delete", "present"], "{deleted:#}");
    });
}

#[test]
fn a_servers_clock_that_jumps_back_brings_no_false_verdict() {
    let [brief, deleted, living] = after_a_jump(&newest_build(), "-2h");
    assert_eq!([&brief["cause"], &living["cause"], &deleted["state"]], ["present", "present", "absent"]);
    assert_honest(&deleted, "delete");
    let gaps = deleted["gaps"].to_string();
    assert!(gaps.contains("before.json was left out: the server's clock was set back"), "{gaps}");
    assert!(!gaps.contains("RESETSTAT"), "{gaps}");
}
