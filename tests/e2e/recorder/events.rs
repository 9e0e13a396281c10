//! What each way of going leaves in a recording.

use keycase::evidence::{Change, Happening, Removal, Ttl};
use keycase::facts::behaviour::Behaviour;

use super::watch::{ENABLE, Watch, delete_unseen, fill, halve_memory, now};
use crate::support::{Build, Server, catch_up, newest_build, on_every_build, replica_of, wait_until};

#[test]
fn each_kind_of_removal_is_told_apart_in_any_database() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let watch = Watch::start(&server, ENABLE);
        let script = "SET expired v PX 1; SET deleted v; UNLINK deleted; SET renamed v; \
                      SET replaced v; RENAME renamed replaced; SET moved v; MOVE moved 3; SET retyped v; SADD s a; \
                      SUNIONSTORE retyped s; SELECT 9; SET far v; DEL far";
        script.split("; ").for_each(|line| server.run(line));
        wait_until("the key to expire", || server.number("expired_keys") == 1);
        watch.catch_up(&server);

        for (key, expected) in [
            ("expired", Some(Removal::Expired)),
            ("deleted", Some(Removal::Command(None))),
            ("renamed", Some(Removal::Renamed(Some("replaced".into())))),
            ("replaced", Some(Removal::Overwritten("rename".into()))),
            ("moved", Some(Removal::Moved(Some(3)))),
            ("retyped", Some(Removal::Overwritten("sunionstore".into()))),
            ("s", None),
        ] {
            assert_eq!(watch.removals(&server, key), Vec::from_iter(expected), "{key}");
        }
        let source = watch.read(&["far"]);
        assert!(source.traces[0].events.iter().any(|event| matches!(event.what, Happening::Key { db: Some(9), .. })));
        // How far a live recording trails the present depends on the machine.
        assert!(source.gaps.iter().all(|gap| gap.contains("covers nothing after")), "{:?}", source.gaps);
    });
}

#[test]
fn a_list_that_loses_its_last_member_was_emptied() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let watch = Watch::start(&server, ENABLE);
        // After a stall, two events are no longer known to be of one command.
        wait_until("the pop and its del to be paired", || {
            server.run_all(["RPUSH k a", "LPOP k"].map(String::from));
            watch.catch_up(&server);
            watch.removals(&server, "k").pop().unwrap() == Removal::Emptied("lpop".into())
        });
    });
}

#[test]
fn an_events_span_holds_the_moment_it_happened_and_its_deadline_is_noted() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    server.run("SELECT 2");
    let mut keys = (0..).map(|n| format!("k{n}"));
    // A deadline is left out when the server was slow to tell it.
    wait_until("a deadline to be noted", || {
        let (key, before) = (keys.next().unwrap(), now());
        server.run(&format!("SET {key} v EX 600"));
        let after = now();
        watch.catch_up(&server);
        let (when, change) = watch.history(&server, &key).pop().unwrap();
        assert!(when.from <= after && before <= when.to, "{when:?} {change:?}");
        let Change::TtlSet(Ttl::Until(deadline)) = change else { return false };
        assert!(before.plus_ms(599_700) <= deadline && deadline <= after.plus_ms(600_001));
        true
    });
}

fn debuggable(build: &Build) -> Server {
    Server::start(build, &[if build.name.starts_with("redis-6") { "" } else { "enable-debug-command local" }])
}

#[test]
fn the_expiry_of_a_last_field_is_never_taken_for_a_delete() {
    on_every_build(|build| {
        let server = debuggable(build);
        if !Behaviour::of(server.version()).expires_hash_fields {
            return assert!(server.try_run("HPEXPIRE h 1 FIELDS 1 f").is_err());
        }
        let keys = ["HGET", "HMGET", "left"];
        server.run("DEBUG SET-ACTIVE-EXPIRE 0");
        server.run_all(keys.map(|key| format!("HSET {key} f v")));
        let watch = Watch::start(&server, ENABLE);
        server.run_all(keys.map(|key| format!("HPEXPIRE {key} 20 FIELDS 1 f")));
        watch.catch_up(&server);
        server.run_all(["HGET HGET f", "HMGET HMGET f", "DEBUG SET-ACTIVE-EXPIRE 1"].map(String::from));
        wait_until("the hashes to go", || server.get::<u64>("DBSIZE") == 0);
        watch.catch_up(&server);

        for key in keys {
            match watch.removals(&server, key)[..] {
                [Removal::FieldsExpired | Removal::FieldsExpiredOrCommand | Removal::Unattributed { .. }] => {}
                [] => assert_eq!(watch.read(&[key]).traces[0].coverage.last().unwrap().blind_to, [key.into()]),
                ref other => panic!("{key}: {other:?}"),
            }
        }
        watch.proves_a_delete(&server, "plain");
    });
}

#[test]
fn a_delete_directly_after_the_expiry_of_another_field_is_not_proven_to_be_an_expiry() {
    on_every_build(|build| {
        let server = debuggable(build);
        if !Behaviour::of(server.version()).expires_hash_fields {
            return assert!(server.try_run("HPEXPIRE last 1 FIELDS 1 f").is_err());
        }
        let watch = Watch::start(&server, ENABLE);
        // After a stall, two events are no longer known to be of one command.
        wait_until("a last field's expiry to be recorded as such", || {
            // A delete before the last reading leaves no doubt.
            delete_unseen(&server, "other");
            watch.catch_up(&server);
            server.run_all(["HSET last f v", "HPEXPIRE last 50 FIELDS 1 f"].map(String::from));
            wait_until("the last field to expire", || !server.holds("last"));
            (0..2).for_each(|_| watch.catch_up(&server));
            watch.removals(&server, "last").pop() == Some(Removal::FieldsExpired)
        });
        server.run("HSET deleted f v g v");
        // Redis reaps an expired field when it is read, and Valkey when it is given a TTL of zero.
        let expire_one = if build.name.starts_with("valkey") {
            &["HPEXPIRE deleted 0 FIELDS 1 f"][..]
        } else {
            &["HPEXPIRE deleted 50 FIELDS 1 f", "DEBUG SLEEP 0.1", "HGET deleted f"]
        };
        server.run_all(expire_one.iter().chain(&["DEL deleted"]).map(ToString::to_string));
        watch.catch_up(&server);

        assert!(!server.holds("deleted"));
        let verdict = |key: &str| {
            let case = watch.keycase.case(&format!("{key} -e rec -u {}", server.url()));
            let delete = case["candidates"].as_array().unwrap().iter().find(|rival| rival["cause"] == "delete");
            (case["confidence"] == "proven", delete.unwrap()["status"] == "ruled_out")
        };
        assert_eq!([verdict("last"), verdict("deleted")], [(true, true), (false, false)]);
    });
}

#[test]
fn a_replicas_del_is_not_a_clients_delete() {
    on_every_build(|build| {
        let primary = Server::start(build, &[]);
        let replica = replica_of(&primary, &[]);
        let watch = Watch::start(&replica, ENABLE);
        primary.run("SET k v PX 100");
        wait_until("the key to expire", || primary.number("expired_keys") == 1);
        catch_up(&replica, &primary);
        [&primary, &replica].into_iter().for_each(|server| watch.catch_up(server));

        assert_eq!(watch.removals(&primary, "k"), [Removal::Expired]);
        assert!(matches!(watch.removals(&replica, "k")[..], [Removal::Unattributed { .. }]));
        assert_eq!(watch.tally(&Removal::Command(None)), 0);
    });
}

#[test]
fn a_del_around_a_promotion_is_a_clients_only_if_nothing_was_replicated_meanwhile() {
    on_every_build(|build| {
        for is_replicated in [false, true] {
            let primary = Server::start(build, &["repl-ping-replica-period 3600"]);
            let replica = replica_of(&primary, &[]);
            primary.run("SET k v");
            catch_up(&replica, &primary);
            let mut watch = Watch::start(&replica, "--enable-notifications --interval 10m");
            if is_replicated {
                primary.run("PEXPIRE k 1");
                wait_until("the replica to drop the key", || !replica.holds("k"));
            }
            replica.run_all(["REPLICAOF NO ONE", "DEL k"].map(String::from));
            watch.stop();
            assert_eq!(watch.removals(&replica, "k") == [Removal::Command(None)], !is_replicated);
        }
    });
}

#[test]
fn a_delete_is_attributed_long_before_the_next_reading() {
    let primary = Server::start(&newest_build(), &[]);
    let _replica = replica_of(&primary, &[]);
    primary.run("HSET old f v");
    let watch = Watch::start(&primary, "--enable-notifications --interval 10m");
    primary.run("DEL old");
    wait_until("the delete to be readable", || watch.removals(&primary, "old") == [Removal::Command(None)]);
}

#[test]
fn every_eviction_of_a_burst_is_counted() {
    on_every_build(|build| {
        let server = Server::start(build, &["maxmemory-policy allkeys-random"]);
        fill(&server);
        let watch = Watch::start(&server, "--enable-notifications --removals-only");
        halve_memory(&server);
        wait_until("the evictions", || server.number("evicted_keys") > 1000);
        server.run("CONFIG SET maxmemory 0");
        watch.catch_up(&server);
        assert_eq!(watch.tally(&Removal::Evicted), server.number("evicted_keys"));
    });
}

#[test]
fn a_flush_is_dated_by_the_readings_and_the_slow_log_keeps_no_value() {
    let server = Server::start(&newest_build(), &["slowlog-log-slower-than 0", "slowlog-max-len 1000"]);
    let mut watch = Watch::start(&server, "--enable-notifications --interval 10m");
    server.run_all(["SET k hunter2", "FLUSHDB"].map(String::from));
    watch.stop();

    let source = watch.read(&["k"]);
    let flushes: Vec<_> =
        source.traces[0].readings.iter().map(|reading| reading.calls_of("flushdb").unwrap()).collect();
    assert!(flushes.ends_with(&[0, 1]), "{flushes:?}");
    assert!(source.traces[0].events.iter().any(|event| matches!(event.what, Happening::Flush { all: false, .. })));
    assert!(!format!("{source:?}").contains("hunter2"));
}
