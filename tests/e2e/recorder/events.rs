//! What each way of going leaves in a recording.

use keycase::evidence::{Change, Happening, Removal, Ttl};
use keycase::facts::behaviour::Behaviour;

use super::watch::{ENABLE, Watch, now, sets};
use crate::support::{Server, catch_up, newest_build, on_every_build, replica_of, wait_until};

#[test]
fn each_kind_of_removal_is_told_apart_in_any_database() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let watch = Watch::start(&server, ENABLE);
        let script = "SET expired v PX 1; SET deleted v; UNLINK deleted; RPUSH emptied a; LPOP emptied; SET renamed v; \
                      SET replaced v; RENAME renamed replaced; SET moved v; MOVE moved 3; SET retyped v; SADD s a; \
                      SUNIONSTORE retyped s; SELECT 9; SET far v; DEL far";
        script.split("; ").for_each(|line| server.run(line));
        wait_until("the key to expire", || server.number("expired_keys") == 1);
        watch.catch_up(&server);

        for (key, expected) in [
            ("expired", Some(Removal::Expired)),
            ("deleted", Some(Removal::Command(None))),
            ("emptied", Some(Removal::Emptied("lpop".into()))),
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
        assert_eq!(source.gaps, [""; 0]);
    });
}

#[test]
fn an_events_span_holds_the_moment_it_happened_and_its_deadline_is_noted() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    server.run("SELECT 2");
    let mut noted = false;
    // A deadline is left out when the server was slow to tell it.
    for key in (0..20).map(|n| format!("k{n}")) {
        let before = now();
        server.run(&format!("SET {key} v EX 600"));
        let after = now();
        watch.catch_up(&server);
        let source = watch.read(&[&key]);
        let event = source.traces[0].events.last().unwrap();
        assert!(event.when.from <= after && before <= event.when.to, "{event:?}");
        if let Happening::Key { change: Change::TtlSet(Ttl::Until(deadline)), .. } = event.what {
            assert!(before.plus_ms(599_700) <= deadline && deadline <= after.plus_ms(600_001));
            noted = true;
            break;
        }
    }
    assert!(noted);
}

#[test]
fn the_expiry_of_a_last_field_is_never_taken_for_a_delete() {
    on_every_build(|build| {
        let debug = if build.name.starts_with("redis-6") { "" } else { "enable-debug-command local" };
        let server = Server::start(build, &[debug]);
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
                [Removal::FieldsExpired | Removal::Unattributed { .. }] => {}
                [] => assert_eq!(watch.read(&[key]).traces[0].coverage.last().unwrap().blind_to, [key.into()]),
                ref other => panic!("{key}: {other:?}"),
            }
        }
        watch.proves_a_delete(&server, "plain");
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
        server.run_all(sets("k", 20_000));
        let watch = Watch::start(&server, "--enable-notifications --removals-only");
        server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory") - 300_000));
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
