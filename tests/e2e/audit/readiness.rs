//! How sure `why` could be, and the change that raises it. Each promise is tried on a key that nobody had looked at.

use std::process::Stdio;

use keycase::playbook::{Cause, Confidence};
use serde_json::Value;

use super::{Audit, audit, repeat, sound};
use crate::reproduce::evict_all;
use crate::support::{
    Build, Keycase, Process, Server, cut_link, eventually, newest_build, on_every_build, replica_of, wait_until,
};

use Cause::{Delete, Eviction, FailoverRestore, Ttl};
use Confidence::{Likely, Possible, Proven};

/// It takes the keys with the nearest deadlines, so a test can choose them.
const EVICTING: &str = "maxmemory-policy volatile-ttl";

fn readiness(audit: &Audit, cause: Cause) -> &Value {
    audit.all("readiness").iter().find(|ready| ready["cause"] == cause.name()).unwrap()
}

fn promise(audit: &Audit, cause: Cause) -> Confidence {
    serde_json::from_value(readiness(audit, cause)["confidence"].clone()).unwrap()
}

fn change(audit: &Audit, cause: Cause) -> &str {
    readiness(audit, cause)["raise"]["run"].as_str().unwrap()
}

/// How sure the verdict is of this cause; `possible` also if it stands behind another.
fn given(case: &Value, cause: Cause) -> Confidence {
    let stands = |rival: &Value| rival["cause"] == cause.name() && rival["status"] != "ruled_out";
    match case["candidates"].as_array().unwrap().iter().any(stands) {
        true if case["cause"] == cause.name() => serde_json::from_value(case["confidence"].clone()).unwrap(),
        true => Possible,
        false => Confidence::Unknown,
    }
}

/// Asks about the key that is named after the cause.
fn ask(server: &Server, cause: Cause, evidence: &str) -> Value {
    Keycase::new().case(&format!("{} -u {} -t 30 {evidence}", cause.name(), server.url()))
}

/// Tries each promise on the files in the server's folder.
#[track_caller]
fn assert_kept(server: &Server, promises: &[(Cause, Confidence)]) {
    let audit = audit(server, "--scan 0s");
    for &(cause, confidence) in promises {
        assert_eq!(promise(&audit, cause), confidence, "{cause:?}");
        let case = ask(server, cause, &format!("-e {}", server.dir().display()));
        assert!(given(&case, cause) >= confidence, "{cause:?} is not {confidence:?}: {case:#}");
    }
}

/// Loses a key to expiry and one to a client, each among twenty others that go the same way.
fn expire_and_delete(server: &Server) {
    let expired = server.number("expired_keys");
    repeat(server, 20, "redis.call('SET', 'brief:' .. i, 'v', 'PX', 50)");
    server.run("SET ttl v PX 50");
    wait_until("the expiries", || server.number("expired_keys") == expired + 21);
    delete_others(server, 20);
    server.run("SET delete v EX 90000");
    server.run("DEL delete");
}

fn delete_others(server: &Server, count: u32) {
    server.run_all((0..count).flat_map(|n| [format!("SET job:{n} v"), format!("DEL job:{n}")]));
}

/// Loses a key among 2,000 evictions.
fn evict(server: &Server) {
    server.run("SET eviction v EX 9000");
    repeat(server, 2000, "redis.call('SET', 'page:' .. i, 'v', 'EX', 9000 + i)");
    evict_all(server, 2001);
}

#[test]
fn counters_and_a_log_leave_each_cause_possible() {
    on_every_build(|build| {
        let mut server = sound(build, &[EVICTING, "appendonly no"]);
        server.run("SET failover_restore v");
        server.restart();
        expire_and_delete(&server);
        evict(&server);
        assert_kept(&server, &Cause::LOSSES.map(|cause| (cause, Possible)));
        for cause in Cause::LOSSES {
            assert_eq!(given(&ask(&server, cause, ""), cause), Possible, "{cause:?}");
        }
    });
}

#[test]
fn an_aof_tells_a_delete_where_nothing_is_evicted() {
    on_every_build(|build| {
        let server = sound(build, &["maxmemory-policy noeviction"]);
        expire_and_delete(&server);
        assert_kept(&server, &[(Ttl, Possible), (Delete, Likely)]);
    });
}

#[test]
fn an_aof_tells_an_eviction_only_while_evictions_far_outnumber_deletes() {
    on_every_build(|build| {
        let server = sound(build, &[EVICTING]);
        expire_and_delete(&server);
        evict(&server);
        assert_kept(&server, &[(Ttl, Possible), (Eviction, Likely), (Delete, Possible)]);
        delete_others(&server, 2000);
        assert_kept(&server, &[(Eviction, Possible)]);
    });
}

#[test]
fn the_suggested_timestamps_tell_an_expiry_among_evictions_where_the_version_has_them() {
    on_every_build(|build| {
        let server = sound(build, &[EVICTING]);
        let undated = audit(&server, "");
        if !server.version().has_redis(7, 0) {
            return assert!(change(&undated, Ttl).starts_with("keycase watch"));
        }
        server.run(change(&undated, Ttl));
        expire_and_delete(&server);
        evict(&server);
        assert_kept(&server, &[(Ttl, Likely), (Eviction, Likely)]);
    });
}

/// The recorder that an audit suggests, run as it is pasted.
struct Recorder {
    _process: Process,
    home: Keycase,
}

impl Recorder {
    fn suggested_for(server: &Server) -> Self {
        let (home, unheard) = (Keycase::new(), audit(server, ""));
        assert_eq!(Cause::LOSSES.map(|cause| promise(&unheard, cause)), [Possible; 4]);
        let words = shlex::split(change(&unheard, FailoverRestore)).unwrap();
        let process = Process::start(home.command().args(&words[1..]).stderr(Stdio::null()));
        let recorder = Self { _process: process, home };
        wait_until("the recorder to subscribe", || server.number("pubsub_patterns") > 0);
        // Once it has one key's story, it misses no later one.
        wait_until("the recorder to record", || {
            server.run_all(["SET delete v", "DEL delete"].map(String::from));
            recorder.home.path("rec").exists() && recorder.gives(server, Delete) == Proven
        });
        let heard = audit(server, "");
        assert_eq!(Cause::LOSSES.map(|cause| promise(&heard, cause)), [Proven, Proven, Proven, Likely]);
        recorder
    }

    fn ask(&self, server: &Server, cause: Cause) -> Value {
        ask(server, cause, &format!("-e {}", self.home.path("rec").display()))
    }

    fn gives(&self, server: &Server, cause: Cause) -> Confidence {
        given(&self.ask(server, cause), cause)
    }

    /// It writes what it has heard a moment later.
    #[track_caller]
    fn await_verdict(&self, server: &Server, cause: Cause, confidence: Confidence) {
        let mut last = Value::Null;
        let is_reached = eventually(|| {
            last = self.ask(server, cause);
            given(&last, cause) >= confidence
        });
        assert!(is_reached, "{cause:?} is not {confidence:?}: {last:#}");
    }

    /// Writes the key that a restart or failover is to take.
    fn hear_write(&self, server: &Server) {
        // After a burst on a full server it can listen to removals alone for a while.
        wait_until("the write to be recorded", || {
            server.run("SET failover_restore v");
            self.home.line("timeline failover_restore --offline -e rec").ok().contains("written")
        });
        // A start is known only to the second.
        let uptime = server.number("uptime_in_seconds");
        wait_until("the write to be past", || server.number("uptime_in_seconds") > uptime + 2);
    }
}

fn unprepared(build: &Build) -> Server {
    sound(build, &[EVICTING, "appendonly no"])
}

#[test]
fn the_suggested_recorder_proves_three_causes_and_makes_a_restart_likely() {
    on_every_build(|build| {
        let mut server = unprepared(build);
        let recorder = Recorder::suggested_for(&server);
        expire_and_delete(&server);
        evict(&server);
        for cause in [Ttl, Eviction, Delete] {
            recorder.await_verdict(&server, cause, Proven);
        }
        recorder.hear_write(&server);
        server.restart();
        expire_and_delete(&server);
        recorder.await_verdict(&server, FailoverRestore, Likely);
    });
}

#[test]
fn the_suggested_recorder_makes_a_failover_likely() {
    let mut primary = unprepared(&newest_build());
    let replica = replica_of(&primary, &[]);
    let recorder = Recorder::suggested_for(&primary);
    wait_until("the recorder to reach the replica", || replica.number("connected_clients") > 2);
    cut_link(&replica);
    recorder.hear_write(&primary);
    primary.kill();
    replica.run("REPLICAOF NO ONE");
    expire_and_delete(&replica);
    recorder.await_verdict(&replica, FailoverRestore, Likely);
}
