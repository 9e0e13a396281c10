//! `keycase why -e` on the files of every build.

use std::fs::{self, OpenOptions};
use std::io::Write;

use serde_json::Value;

use super::dataset::has_field_ttls;
use super::{aof_path, is_multi_part, logging, logging_server, rewrite};
use crate::support::{
    Keycase, Server, assert_cause, assert_honest, catch_up, cluster, newest_build, on_every_build, replica_of, status,
    wait_until,
};

fn send(server: &Server, commands: &str) {
    commands.split(';').for_each(|command| server.run(command.trim()));
}

/// The cases for these keys, from the server's folder alone and then with a live look too.
fn cases(server: &Server, keys: &str) -> [Vec<Value>; 2] {
    ["--offline".to_owned(), format!("-u {}", server.url())].map(|how| {
        let report =
            Keycase::new().line(&format!("why {keys} {how} -e {} --format json", server.dir().display())).json();
        report["cases"].as_array().unwrap().clone()
    })
}

#[test]
fn a_record_that_only_a_client_writes_proves_a_delete_whatever_the_type() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        send(&server, "RPUSH based a b");
        rewrite(&server);
        send(
            &server,
            "LPOP based 2; SET string v; del string; XADD stream * f v; XDEL stream 0-1; UNLINK stream other;
             SADD set a; SPOP set; ZADD zset 1 a; ZPOPMIN zset; HSET hash a 1; HDEL hash a; RPUSH list a; LTRIM list 1 0;
             SET renamed v; RENAME renamed other; SET moved v; MOVE moved 1; SADD retyped a; SET retyped v",
        );
        for case in cases(&server, "based string stream set zset hash list renamed moved retyped").iter().flatten() {
            assert_cause(case, "delete", &["proven", "likely"]);
            assert!(case["confidence"] == "proven" || case["state"] == "present" || !is_multi_part(build), "{case:#}");
        }
    });
}

#[test]
fn a_lone_delete_record_is_read_by_the_deadline_and_never_proves_a_client() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        send(&server, "SET expired v PX 50; SET deleted v EX 9000; DEL deleted");
        wait_until("the expiry", || !server.holds("expired"));
        let [offline, live] = cases(&server, "expired deleted");
        assert_cause(&live[0], "ttl", &["proven", "likely"]);
        assert_cause(&live[1], "delete", &["proven", "likely"]);
        assert_cause(&offline[0], "ttl", &["likely", "possible"]);
        // Offline, nothing shows that the server had no memory limit.
        assert_ne!(offline[1]["confidence"], "proven");
    });
}

#[test]
fn a_hash_whose_last_field_expired_is_not_blamed_on_a_client() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        let expiring = has_field_ttls(&server);
        send(&server, if expiring { "HSET k a 1; HPEXPIRE k 50 FIELDS 1 a" } else { "HSET k a 1; HDEL k a" });
        wait_until("the hash to go", || !server.holds("k"));
        let [offline, live] = cases(&server, "k");
        let cause = if expiring { "ttl" } else { "delete" };
        assert_cause(&live[0], cause, &["proven", "likely"]);
        assert!(
            offline[0]["cause"] == cause
                || ["possible", "unknown"].map(Value::from).contains(&offline[0]["confidence"]),
            "{:#}",
            offline[0]
        );
    });
}

#[test]
fn a_flush_on_a_cluster_node_is_proven_and_the_file_that_still_holds_the_key_is_named() {
    on_every_build(|build| {
        let server = &cluster(build, 1, &logging(build))[0];
        send(server, "XADD k * f v; SAVE; FLUSHDB");
        for case in cases(server, "k").iter().flatten() {
            // Without a time mark, nothing shows that the flush came after the save.
            assert_cause(case, "delete", if is_multi_part(build) { &["proven"] } else { &["proven", "likely"] });
            assert!(case["state"] != "present" && case.to_string().contains("dump.rdb"), "{case:#}");
        }
    });
}

#[test]
fn a_tail_that_is_still_being_written_changes_no_verdict_and_is_a_gap() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        send(&server, "SET k v; del k");
        let folder = aof_path(&server);
        let file = if is_multi_part(build) { folder.join("appendonly.aof.1.incr.aof") } else { folder };
        OpenOptions::new().append(true).open(file).unwrap().write_all(b"*3\r\n$3\r\nSET\r\n$5\r\noth").unwrap();
        for case in cases(&server, "k").iter().flatten() {
            assert_cause(case, "delete", &["proven"]);
            assert!(case["gaps"].to_string().contains("cut short"), "{case:#}");
        }
    });
}

#[test]
fn a_key_that_went_before_a_rewrite_or_past_damage_is_not_called_never_written() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        send(&server, "SET rewritten v; del rewritten");
        rewrite(&server);
        let unsure = |key| {
            let line = format!("{key} --since 10m -u {} -e {}", server.url(), server.dir().display());
            let case = Keycase::new().case(&line);
            assert!(case["cause"] != "never_written" || case["confidence"] == "possible", "{case:#}");
        };
        unsure("rewritten");

        send(&server, "SET hidden v; del hidden");
        let folder = aof_path(&server);
        let file = if is_multi_part(build) { folder.join("appendonly.aof.2.incr.aof") } else { folder };
        let mut bytes = fs::read(&file).unwrap();
        let select = bytes.windows(6).position(|word| word == b"SELECT").unwrap();
        bytes[select - 4] = b'?';
        fs::write(&file, bytes).unwrap();
        unsure("hidden");
    });
}

#[test]
fn a_hash_that_went_with_its_last_field_and_was_refilled_is_not_called_unchanged() {
    let server = Server::start(&crate::support::newest_build(), &["appendonly yes"]);
    if server.try_run("HPEXPIRE k 50 FIELDS 1 a").is_err() {
        return assert!(!keycase::facts::behaviour::Behaviour::of(server.version()).expires_hash_fields);
    }
    for expiry in ["HPEXPIRE k 50 FIELDS 1 a", "PING"] {
        wait_until("the hash to go", || !server.holds("k"));
        send(&server, &format!("HSET k a 1; {expiry}"));
    }
    let [_, live] = cases(&server, "k");
    assert_cause(&live[0], "ttl", &["likely", "proven"]);
    assert_eq!(live[0]["state"], "present");
}

#[test]
fn a_renamed_flush_is_found_by_its_count_and_no_new_name_is_shown() {
    on_every_build(|build| {
        let renamed = ["rename-command FLUSHALL hush4e1", "rename-command DEL hush7c2", "slowlog-log-slower-than 0"];
        let (server, keycase) = (logging_server(build, &renamed), Keycase::new());
        send(&server, "SET k v; SET other v");
        keycase.line(&format!("snapshot k -u {} -o before.json", server.url())).ok();
        send(&server, "hush7c2 other; hush4e1");
        let question = format!("k other -u {} -e before.json -e {}", server.url(), server.dir().display());
        let case = &keycase.line(&format!("why {question} --format json")).json()["cases"][0];
        assert_cause(case, "delete", &["proven", "likely"]);
        assert_eq!(case["mechanism"], "flush");
        for line in [
            format!("why -v {question}"),
            format!("timeline {question}"),
            format!("snapshot other -u {} -o -", server.url()),
        ] {
            let said = keycase.line(&line).ok();
            assert!(!said.to_lowercase().contains("hush"), "{said}");
        }
    });
}

#[test]
fn a_record_in_an_aof_that_was_then_switched_off_is_no_proof() {
    let server = logging_server(&newest_build(), &[]);
    super::leave_this_second();
    send(&server, "SET k v; del k; CONFIG SET appendonly no");
    std::thread::sleep(std::time::Duration::from_millis(50));
    send(&server, "SET k v PX 1");
    wait_until("the expiry", || !server.get::<bool>("EXISTS k"));
    let [_, live] = cases(&server, "k");
    assert_ne!(live[0]["confidence"], "proven", "{live:#?}");
}

#[test]
fn a_key_that_a_former_owner_dropped_with_its_slot_was_written_and_not_deleted() {
    on_every_build(|build| {
        let nodes = cluster(build, 2, &logging(build));
        let [old, new] = if nodes[0].try_run("SET k v").is_ok() { [0, 1] } else { [1, 0] }.map(|at| &nodes[at]);
        let (slot, [old_id, new_id]) =
            (old.get::<u16>("CLUSTER KEYSLOT k"), [old, new].map(|node| node.get::<String>("CLUSTER MYID")));
        old.run("SET k v");
        send(new, &format!("CLUSTER SETSLOT {slot} IMPORTING {old_id}; CLUSTER SETSLOT {slot} NODE {new_id}"));
        wait_until("the old owner to drop it", || old.get::<u64>("DBSIZE") == 0);
        let case =
            Keycase::new().case(&format!("k -u {} -e {} -e {}", new.url(), old.dir().display(), new.dir().display()));
        assert_eq!(case["cause"], "failover_restore", "{case:#}");
        // Without time marks, the new owner's start may have come after the write.
        assert!(case["mechanism"] == "slot_moved" || !is_multi_part(build), "{case:#}");
    });
}

#[test]
fn an_expiry_while_time_marks_were_off_is_not_ruled_out_by_the_last_mark() {
    let server = logging_server(&newest_build(), &[]);
    send(&server, "SET k v PX 2000; CONFIG SET aof-timestamp-enabled no");
    wait_until("the expiry", || !server.get::<bool>("EXISTS k"));
    send(&server, "SET other v; DEL other; CONFIG SET aof-timestamp-enabled yes");
    let [_, live] = cases(&server, "k");
    assert_ne!(status(&live[0], "ttl"), "ruled_out", "{live:#?}");
}

#[test]
fn a_deadline_that_an_overwrite_or_hpersist_took_away_explains_nothing() {
    let server = logging_server(&newest_build(), &[]);
    send(&server, "SET stored v PX 3000; SADD members a; SUNIONSTORE stored members");
    send(&server, "HSET hash a 1; HPEXPIRE hash 3000 FIELDS 1 a; HPERSIST hash FIELDS 1 a; SET clock v PX 3000");
    wait_until("the deadlines to pass", || !server.get::<bool>("EXISTS clock"));
    send(&server, "DEL stored; HDEL hash a");
    let [_, live] = cases(&server, "stored hash");
    live.iter().for_each(|case| assert_honest(case, "delete"));
}

#[test]
fn evictions_under_a_limit_that_a_restart_forgot_are_not_called_deletes() {
    let mut server = logging_server(&newest_build(), &["appendfsync always", "maxmemory-policy volatile-ttl"]);
    server.run_all((0..500).map(|n| format!("SET k:{n} v EX 9000")));
    server.run("CONFIG SET maxmemory 1");
    wait_until("the evictions", || server.get::<u64>("DBSIZE") == 0);
    // A start is known only to the second.
    (0..2).for_each(|_| super::leave_this_second());
    server.stop();
    server.restart();
    let [_, live] = cases(&server, "k:250");
    assert_honest(&live[0], "eviction");
}

#[test]
fn a_dead_primarys_aof_does_not_bring_back_what_its_successor_deleted() {
    let build = newest_build();
    let mut old = logging_server(&build, &[]);
    let new = replica_of(&old, &logging(&build));
    wait_until("the replica's AOF", || new.number("aof_rewrite_in_progress") == 0);
    old.run("SET k v");
    catch_up(&new, &old);
    old.kill();
    new.run("REPLICAOF NO ONE");
    super::leave_this_second();
    new.run("del k");
    let case = Keycase::new().case(&format!("k --offline -e {} -e {}", old.dir().display(), new.dir().display()));
    assert_cause(&case, "delete", &["proven", "likely"]);
}

#[test]
fn a_fresh_save_that_lacks_the_key_does_not_shrink_the_window_past_its_loss() {
    let mut server = Server::start(&newest_build(), &[]);
    server.run("SET k v");
    server.restart();
    super::leave_this_second();
    send(&server, "SAVE; SET k v");
    let case = Keycase::new().case(&format!("k -u {} -e {}", server.url(), server.dir().join("dump.rdb").display()));
    assert_ne!(status(&case, "failover_restore"), "ruled_out", "{case:#}");
}
