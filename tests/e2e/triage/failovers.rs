//! Restarts, promotions and resyncs, and incidents that only look like them.

use std::collections::HashMap;
use std::fs;

use keycase::evidence::{Change, Event, Happening, Moment, Span, Ttl};
use keycase::files::snapshot;

use super::incident::*;
use crate::support::{
    Keycase, Server, assert_cause, catch_up, cluster, cut_link, newest_build, on_every_build, replica_of, sentinel_for,
    wait_until,
};

/// The file that a server which has never rewritten its AOF is appending to.
fn open_aof(server: &Server) -> fs::File {
    let paths = ["appendonlydir/appendonly.aof.1.incr.aof", "appendonly.aof"].map(|name| server.dir().join(name));
    paths.iter().find_map(|path| fs::File::options().write(true).open(path).ok()).unwrap()
}

#[test]
fn a_restart_without_persistence_is_likely_on_the_users_word_alone() {
    on_every_build(|build| {
        let mut server = busy(build, &[]);
        let seen = now();
        server.run(&format!("SET {KEY} v"));
        outwait_uptime_rounding();
        server.restart();
        let case = Keycase::new().case(&format!("{KEY} -u {} --seen {seen}", server.url()));
        assert_verdict(&case, ["failover_restore", "restart_without_data", "likely"]);
    });
}

#[test]
fn a_look_at_the_refill_does_not_hide_the_restart_before_it() {
    let (mut server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let question = format!("{KEY} -u {} --seen {}", server.url(), now());
    server.run(&format!("SET {KEY} v"));
    outwait_uptime_rounding();
    server.restart();
    server.run(&format!("SET {KEY} v"));
    for _ in 0..2 {
        assert_verdict(&keycase.case(&question), ["failover_restore", "restart_without_data", "likely"]);
    }
}

#[test]
fn a_crash_that_loads_an_older_snapshot_is_named() {
    on_every_build(|build| {
        let mut server = busy(build, &[]);
        server.run("SAVE");
        server.run(&format!("SET {KEY} v"));
        assert_verdict(
            &after_snapshot(&server.url(), || server.restart()),
            ["failover_restore", "older_snapshot", "likely"],
        );
    });
}

#[test]
fn an_aof_that_lost_its_tail_is_told_from_one_that_kept_the_key() {
    on_every_build(|build| {
        let mut server = busy(build, &["appendonly yes", "appendfsync always"]);
        let aof = open_aof(&server);
        let length = aof.metadata().unwrap().len();
        server.run(&format!("SET {KEY} v"));
        let lost = after_snapshot(&server.url(), || {
            server.kill();
            aof.set_len(length + 5).unwrap();
            server.restart();
        });
        assert_verdict(&lost, ["failover_restore", "lost_aof_tail", "likely"]);

        server.run(&format!("SET {KEY} v"));
        let kept = after_snapshot(&server.url(), || {
            server.restart();
            server.run(&format!("DEL {KEY}"));
        });
        assert_verdict(&kept, ["delete", "command", "likely"]);
    });
}

#[test]
fn a_deadline_that_passed_while_the_server_was_down_is_an_expiry() {
    on_every_build(|build| {
        let mut server = busy(build, &["save 3600 1"]);
        server.run(&format!("SET {KEY} v PX 5000"));
        let written = std::time::Instant::now();
        let case = after_snapshot(&server.url(), || {
            server.stop();
            wait_until("the deadline", || written.elapsed().as_millis() > 6200);
            server.restart();
        });
        assert_verdict(&case, ["ttl", "expired_while_down", "likely"]);
    });
}

#[test]
fn a_key_that_a_restore_brought_back_is_resurrected() {
    let (mut server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let question = format!("{KEY} -u {}", server.url());
    server.run_all([format!("SET {KEY} v"), "SAVE".into()]);
    keycase.case(&question);
    server.run(&format!("DEL {KEY}"));
    keycase.case(&question);
    outwait_uptime_rounding();
    server.restart();
    assert_verdict(&keycase.case(&question), ["present", "resurrected", "likely"]);
}

#[test]
fn sentinel_promoting_a_lagging_replica_loses_the_write() {
    on_every_build(|build| {
        let mut primary = busy(build, &[]);
        let replica = replica_of(&primary, &[]);
        let sentinel = sentinel_for(&primary);
        cut_link(&replica);
        let seen = now();
        primary.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&sentinel.url(), || {
            primary.kill();
            wait_until("the failover", || {
                sentinel.get::<HashMap<String, String>>("SENTINEL MASTER main")["port"] == replica.port.to_string()
            });
        });
        assert_verdict(&case, ["failover_restore", "unreplicated_write", "likely"]);
        let cold = Keycase::new().case(&format!("{KEY} -u {} --seen {seen}", sentinel.url()));
        assert_verdict(&cold, ["failover_restore", "unreplicated_write", "possible"]);
    });
}

#[test]
fn a_promoted_replicas_delete_count_is_not_held_against_clients() {
    on_every_build(|build| {
        let mut primary = busy(build, &["repl-backlog-size 64kb"]);
        let replica = replica_of(&primary, &[]);
        limit_memory(&primary, "volatile-ttl");
        primary.run(&format!("SET {KEY} v EX 1800"));
        catch_up(&replica, &primary);
        let case = after_snapshot(&replica.url(), || {
            flood(&primary, || !primary.holds(KEY));
            catch_up(&replica, &primary);
            primary.kill();
            replica.run("REPLICAOF NO ONE");
        });
        assert_honest(&case, "eviction");
        assert!(case["gaps"].to_string().contains("former primary's expiries and evictions"), "{case:#}");
    });
}

#[test]
fn writes_to_a_deposed_primary_are_lost_when_it_rejoins() {
    on_every_build(|build| {
        let old = busy(build, &[]);
        let new = replica_of(&old, &[]);
        old.run("SET earlier 1");
        catch_up(&new, &old);
        new.run("REPLICAOF NO ONE");
        old.run(&format!("SET {KEY} v"));
        let keycase = Keycase::new();
        [&new, &old].into_iter().for_each(|node| _ = keycase.case(&format!("{KEY} -u {}", node.url())));
        old.run(&format!("REPLICAOF 127.0.0.1 {}", new.port));
        catch_up(&old, &new);
        assert_verdict(
            &keycase.case(&format!("{KEY} -u {}", new.url())),
            ["failover_restore", "split_brain", "proven"],
        );
    });
}

#[test]
fn copying_an_empty_server_is_a_full_resync_though_the_run_id_stays() {
    on_every_build(|build| {
        let (server, empty) = (busy(build, &[]), Server::start(build, &[]));
        server.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&server.url(), || {
            server.run(&format!("REPLICAOF 127.0.0.1 {}", empty.port));
            catch_up(&server, &empty);
            server.run("REPLICAOF NO ONE");
        });
        assert_verdict(&case, ["failover_restore", "full_resync", "likely"]);
    });
}

#[test]
fn a_first_replica_changes_the_replication_id_and_is_no_failover() {
    on_every_build(|build| {
        let (server, mut replica) = (busy(build, &[]), None);
        server.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&server.url(), || {
            replica = Some(replica_of(&server, &[]));
            server.run(&format!("DEL {KEY}"));
            catch_up(replica.as_ref().unwrap(), &server);
        });
        assert_verdict(&case, ["delete", "command", "proven"]);
    });
}

#[test]
fn a_cluster_failover_loses_an_unreplicated_write() {
    let build = newest_build();
    let (mut nodes, replica) = (cluster(&build, 3, &[]), Server::start(&build, &["cluster-enabled yes"]));
    let mut owner = nodes.remove(nodes.iter().position(|node| node.try_run(&format!("EXISTS {KEY}")).is_ok()).unwrap());
    replica.run(&format!("CLUSTER MEET 127.0.0.1 {}", owner.port));
    wait_until("the replica to join", || {
        replica.try_run(&format!("CLUSTER REPLICATE {}", owner.get::<String>("CLUSTER MYID"))).is_ok()
    });
    catch_up(&replica, &owner);
    let sees_a_replica = || nodes[0].get::<String>("CLUSTER NODES").contains("slave");
    wait_until("the others to see it", sees_a_replica);
    cut_link(&replica);
    owner.run(&format!("SET {KEY} v"));
    let case = after_snapshot(&nodes[0].url(), || {
        owner.kill();
        replica.run("CLUSTER FAILOVER TAKEOVER");
        wait_until("the takeover", || !sees_a_replica());
    });
    assert_verdict(&case, ["failover_restore", "unreplicated_write", "likely"]);
}

#[test]
fn an_earlier_delete_in_the_new_primarys_aof_is_no_proof_after_a_failover() {
    let mut primary = busy(&newest_build(), &[]);
    let replica = replica_of(&primary, &["appendonly yes"]);
    wait_until("the AOF to begin", || {
        replica.info().number("aof_rewrite_in_progress") == Some(0) && replica.number("aof_rewrite_scheduled") == 0
    });
    primary.run_all([format!("SET {KEY} v"), format!("del {KEY}")]);
    catch_up(&replica, &primary);
    cut_link(&replica);
    primary.run(&format!("SET {KEY} v"));
    primary.kill();
    replica.run("REPLICAOF NO ONE");
    let case = Keycase::new().case(&format!("{KEY} -u {} -e {}", replica.url(), replica.dir().display()));
    assert_ne!(case["confidence"], "proven", "{case:#}");
    assert_ne!(status(&case, "failover_restore"), "ruled_out", "{case:#}");
}

#[test]
fn a_backup_of_the_old_primary_does_not_show_that_the_new_one_had_the_key() {
    let (mut old, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let new = replica_of(&old, &[]);
    cut_link(&new);
    old.run_all([format!("SET {KEY} v"), "SAVE".into()]);
    fs::copy(old.dir().join("dump.rdb"), keycase.path("backup.rdb")).unwrap();
    outwait_uptime_rounding();
    keycase.line(&format!("snapshot {KEY} -u {} -o before.json", new.url())).ok();
    old.kill();
    new.run("REPLICAOF NO ONE");
    churn(&new);
    let case = keycase.case(&format!("{KEY} -u {} -e before.json -e backup.rdb", new.url()));
    assert_verdict(&case, ["failover_restore", "unreplicated_write", "likely"]);
}

#[test]
fn a_reading_within_the_span_of_a_recorded_write_does_not_show_that_the_replica_had_it() {
    let (mut old, keycase) = (busy(&newest_build(), &["repl-ping-replica-period 3600"]), Keycase::new());
    let new = replica_of(&old, &[]);
    outwait_uptime_rounding();
    cut_link(&new);
    keycase.line(&format!("snapshot -u {} -o before.json --no-state", old.url())).ok();
    old.run(&format!("SET {KEY} v"));
    // As a recorder dates a write that comes just after one of its samples.
    let mut recorded = snapshot::read(&keycase.path("before.json")).unwrap();
    let trace = recorded.traces.iter_mut().find(|trace| trace.asked).unwrap();
    let when = Span::new(trace.readings[0].at, Moment(chrono::Utc::now().timestamp_millis()));
    let change = Change::Written { command: "set".into(), type_name: Some("string".into()), ttl: Some(Ttl::None) };
    trace.events.push(Event::new(when, Happening::Key { key: KEY.into(), db: Some(0), change }));
    snapshot::write(&recorded, fs::File::create(keycase.path("before.json")).unwrap()).unwrap();
    old.kill();
    new.run("REPLICAOF NO ONE");
    churn(&new);
    let case = keycase.case(&format!("{KEY} -u {} -e before.json", new.url()));
    assert_cause(&case, "failover_restore", &["likely", "possible"]);
}

#[test]
fn a_backup_that_holds_the_key_is_not_taken_for_the_file_that_a_restart_loaded() {
    let (mut server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let _replica = replica_of(&server, &[]);
    let dump = server.dir().join("dump.rdb");
    server.run("SAVE");
    let older = fs::read(&dump).unwrap();
    outwait_uptime_rounding();
    server.run_all([format!("SET {KEY} v"), "SAVE".into()]);
    fs::copy(&dump, keycase.path("backup.rdb")).unwrap();
    outwait_uptime_rounding();
    fs::write(&dump, older).unwrap();
    server.restart();
    churn(&server);
    for log in [String::new(), format!("-e {}", server.dir().join("redis.log").display())] {
        let case = keycase.case(&format!("{KEY} -u {} --no-state -e backup.rdb {log}", server.url()));
        assert_honest(&case, "failover_restore");
    }
}

#[test]
fn the_commands_that_a_statement_names_are_those_that_were_counted() {
    let mut old = busy(&newest_build(), &["slowlog-log-slower-than -1"]);
    let new = replica_of(&old, &["slowlog-log-slower-than -1"]);
    old.run(&format!("SET {KEY} v"));
    catch_up(&new, &old);
    let case = after_snapshot(&new.url(), || {
        old.kill();
        new.run_all(["REPLICAOF NO ONE".into(), format!("DEL {KEY}")]);
    });
    assert_eq!([&case["facts"]["removals.seen"], &case["facts"]["removals.commands"]], ["1", "1 DEL"], "{case:#}");
}

#[test]
fn a_record_from_before_a_crash_is_no_proof_since_the_aof_may_have_lost_a_later_write() {
    let mut server = busy(&newest_build(), &["appendonly yes", "appendfsync always"]);
    let aof = open_aof(&server);
    server.run_all([format!("SET {KEY} v"), format!("del {KEY}")]);
    let length = aof.metadata().unwrap().len();
    server.run(&format!("SET {KEY} v"));
    outwait_uptime_rounding();
    server.kill();
    aof.set_len(length).unwrap();
    server.restart();
    let case = Keycase::new().case(&format!("{KEY} -u {} -e {}", server.url(), server.dir().display()));
    assert!(case["confidence"] != "proven" && status(&case, "failover_restore") != "ruled_out", "{case:#}");
}

#[test]
fn a_clean_restart_does_not_excuse_the_one_before_it() {
    let mut server = busy(&newest_build(), &[]);
    server.run("SAVE");
    server.run(&format!("SET {KEY} v"));
    let keycase = Keycase::new();
    keycase.line(&format!("snapshot {KEY} -u {} -o before.json", server.url())).ok();
    for _ in 0..2 {
        outwait_uptime_rounding();
        server.restart();
        server.run("SAVE");
    }
    let log = server.dir().join("redis.log");
    let case = keycase.case(&format!("{KEY} -u {} -e before.json -e {}", server.url(), log.display()));
    assert_honest(&case, "failover_restore");
}

#[test]
fn a_replica_that_copied_an_emptied_primary_is_not_taken_to_have_kept_the_key() {
    let mut old = busy(&newest_build(), &[]);
    let new = replica_of(&old, &[]);
    old.run(&format!("SET {KEY} v"));
    catch_up(&new, &old);
    let case = after_snapshot(&new.url(), || {
        old.restart();
        catch_up(&new, &old);
        old.kill();
        new.run("REPLICAOF NO ONE");
        churn(&new);
    });
    assert_honest(&case, "failover_restore");
}
