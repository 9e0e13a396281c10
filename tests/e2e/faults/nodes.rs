//! A real node fails between two round trips.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::Value;

use super::tripwire::{PROBE, SEARCH, Tripwire};
use super::{assert_one_error, begin, case, finish, staged, verdict};
use crate::support::{Build, Keycase, Outcome, Server, cluster, newest_build, on_every_build, replica_of, wait_until};

type Fault = fn(&mut Server);

/// Asks about `stale` and `moved`, with the fault striking just before a step.
fn struck(build: &Build, step: &'static str, timeout_seconds: u32, fault: Fault) -> Outcome {
    let (mut server, keycase) = (staged(build, &["lua-time-limit 1", "rdbcompression no"]), Keycase::new());
    let wire = Tripwire::before(step, server.port);
    let run = begin(&keycase, &format!("why stale moved -p {} -t {timeout_seconds} --format json", wire.port));
    wire.strike(|| fault(&mut server));
    finish(run)
}

fn assert_survived(build: &Build, timeout_seconds: u32, fault: Fault, named: &str) {
    assert_one_error(struck(build, PROBE, timeout_seconds, fault), named);

    let report = struck(build, SEARCH, timeout_seconds, fault).json();
    assert_eq!(verdict(case(&report, "stale")), ["ttl", "proven"], "{report:#}");
    let moved = case(&report, "moved");
    assert!(moved["gaps"].to_string().contains(named), "{moved:#}");
    assert!(["possible", "unknown"].contains(&verdict(moved)[1]), "{moved:#}");
    let is_excluded = |candidate: &Value| candidate["cause"] == "elsewhere" && candidate["status"] == "ruled_out";
    assert!(!moved["candidates"].as_array().unwrap().iter().any(is_excluded), "{moved:#}");
}

/// Sends a command that takes the server over, and waits until it refuses others with this code.
fn occupy(server: &Server, inline: &str, code: &str) {
    let mut client = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    client.write_all(format!("{inline}\r\n").as_bytes()).unwrap();
    wait_until(code, || server.try_run("TYPE other").is_err_and(|error| error.code() == Some(code)));
}

fn keep_busy(server: &mut Server) {
    occupy(server, "EVAL 'while true do end' 0", "BUSY");
}

#[test]
fn a_node_that_dies_costs_only_what_was_not_yet_seen() {
    on_every_build(|build| assert_survived(build, 60, Server::kill, "part-way (it closed the connection)"));
}

#[test]
fn a_node_that_hangs_is_given_up_after_the_timeout() {
    assert_survived(&newest_build(), 4, |server| server.signal("STOP"), "part-way (no answer within 4s");
}

#[test]
fn a_paused_node_is_given_up_after_the_timeout() {
    assert_survived(&newest_build(), 4, |server| server.run("CLIENT PAUSE 600000 ALL"), "it may be paused");
}

#[test]
fn a_busy_nodes_refusals_are_not_read_as_missing_keys() {
    assert_survived(&newest_build(), 60, keep_busy, "running a script");
}

#[test]
fn a_loading_nodes_refusals_are_not_read_as_missing_keys() {
    let reload = |server: &mut Server| {
        server.run_all((0..3000).map(|index| format!("SETRANGE key:{index} 2000 x")));
        server.run("CONFIG SET key-load-delay 30000");
        server.run("CONFIG SET loading-process-events-interval-bytes 1024");
        occupy(server, "DEBUG RELOAD", "LOADING");
    };
    assert_survived(&newest_build(), 60, reload, "still loading");
}

#[test]
fn a_node_that_fills_up_or_stops_taking_writes_gives_the_same_verdicts() {
    let faults: [Fault; 3] = [
        |server| server.run("CONFIG SET maxclients 1"),
        |server| server.run("CONFIG SET maxmemory 1"),
        |server| server.run("CLIENT PAUSE 600000 WRITE"),
    ];
    on_every_build(|build| {
        for (index, fault) in faults.into_iter().enumerate() {
            let report = struck(build, PROBE, 30, fault).json();
            assert_eq!(verdict(case(&report, "stale")), ["ttl", "proven"], "fault {index}: {report:#}");
            assert_eq!(case(&report, "moved")["mechanism"], "other_database", "fault {index}: {report:#}");
        }
    });
}

#[test]
fn a_proof_from_an_early_batch_outlives_a_node_that_dies_before_the_last() {
    let (mut server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let filler: String = (0..999).map(|index| format!("gone:{index}\n")).collect();
    fs::write(keycase.path("keys"), format!("stale\n{filler}last-key\n")).unwrap();
    let wire = Tripwire::before("last-key", server.port);
    let run = begin(&keycase, &format!("why --keys-from keys -p {} -t 60 --format json", wire.port));
    wire.strike(|| server.kill());
    let report = finish(run).json();
    assert_eq!(verdict(case(&report, "stale")), ["ttl", "proven"]);
    assert_eq!(case(&report, "last-key")["state"], "unknown");
}

#[test]
fn a_node_that_dies_during_a_long_scan_or_before_a_second_reading_keeps_its_verdict() {
    // The second step of SCAN, and the third reading.
    for (word, earlier, options) in [("SCAN", 1, "--scan 60s"), ("commandstats", 2, "--sample 1ms --no-discover")] {
        let (mut server, keycase) = (staged(&newest_build(), &[]), Keycase::new());
        server.run_all((0..4000).map(|index| format!("SET filler:{index} v")));
        let wire = Tripwire::before_repeat(word, earlier, server.port);
        let run = begin(&keycase, &format!("why stale {options} -p {} -t 60 --format json", wire.port));
        wire.strike(|| server.kill());
        let report = finish(run).json();
        assert_eq!(verdict(case(&report, "stale")), ["ttl", "proven"], "{report:#}");
        assert!(case(&report, "stale")["gaps"].to_string().contains("part-way"), "{report:#}");
    }
}

#[test]
fn an_audit_whose_node_fails_while_keys_are_sampled_does_not_pass() {
    let faults: [(Fault, &str); 2] = [(Server::kill, "closed"), (keep_busy, "script")];
    for (fault, named) in faults {
        let (mut server, keycase) = (staged(&newest_build(), &["lua-time-limit 1"]), Keycase::new());
        let wire = Tripwire::before("SCAN", server.port);
        let run = begin(&keycase, &format!("audit --fail-on warning -p {} -t 60", wire.port));
        wire.strike(|| fault(&mut server));
        let outcome = finish(run);
        let said = outcome.stdout + &outcome.stderr;
        assert!([1, 2].contains(&outcome.status), "{said}");
        assert!(said.contains(named), "{said}");
    }
}

#[test]
fn a_replica_that_dies_is_a_gap_and_changes_no_verdict() {
    let (primary, keycase) = (staged(&newest_build(), &[]), Keycase::new());
    let mut replica = replica_of(&primary, &[]);
    let wire = Tripwire::before(PROBE, replica.port);
    let map = format!("--map 127.0.0.1:{}=127.0.0.1:{}", replica.port, wire.port);
    let run = begin(&keycase, &format!("why stale -p {} {map} -t 60 --format json", primary.port));
    wire.strike(|| replica.kill());
    let report = finish(run).json();
    assert_eq!(verdict(case(&report, "stale")), ["ttl", "proven"]);
    assert!(
        case(&report, "stale")["gaps"].to_string().contains(&format!("{} was not read", replica.port)),
        "{report:#}"
    );
}

#[test]
fn when_a_keys_owner_dies_its_state_is_unknown_and_other_shards_still_answer() {
    let (mut nodes, keycase) = (cluster(&newest_build(), 2, &[]), Keycase::new());
    // Slots 3300 and 15495.
    nodes[0].run("SET b v");
    nodes[1].run("SET a v");
    let wire = Tripwire::before(PROBE, nodes[1].port);
    let map = format!("--map 127.0.0.1:{}=127.0.0.1:{}", nodes[1].port, wire.port);
    let run = begin(&keycase, &format!("why a b -p {} {map} -t 60 --format json", nodes[0].port));
    wire.strike(|| nodes[1].kill());
    let report = finish(run).json();
    assert_eq!([&case(&report, "a")["state"], &case(&report, "b")["state"]], ["unknown", "present"], "{report:#}");
    assert_eq!(verdict(case(&report, "a")), ["unknown", "unknown"]);
}
