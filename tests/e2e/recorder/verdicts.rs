//! What `why` concludes from a recording that is still being written.

use rustix::process::Signal;

use super::watch::{ENABLE, Watch, sets};
use crate::support::{
    Server, assert_cause, assert_honest, catch_up, cut_link, newest_build, on_every_build, replica_of, status,
    wait_until,
};

#[test]
fn an_expiry_an_eviction_and_a_delete_are_each_proven_live_and_offline() {
    on_every_build(|build| {
        let server = Server::start(build, &["maxmemory-policy volatile-ttl"]);
        server.run_all(sets("filler", 100));
        let watch = Watch::start(&server, ENABLE);
        server.run_all(
            ["SET expired v PX 50", "SET evicted v EX 600", "SET deleted v EX 600", "DEL deleted"].map(String::from),
        );
        wait_until("the expiry", || server.number("expired_keys") == 1);
        server.run("CONFIG SET maxmemory 1");
        wait_until("the eviction", || server.number("evicted_keys") == 1);
        // Two CONFIG SETs between readings are a gap, since they may have turned notifications off and on.
        watch.catch_up(&server);
        server.run("CONFIG SET maxmemory 0");
        watch.catch_up(&server);

        for (key, cause) in [("expired", "ttl"), ("evicted", "eviction"), ("deleted", "delete")] {
            for place in [format!("-u {}", server.url()), "--offline".into()] {
                let case = watch.keycase.case(&format!("{key} -e rec {place}"));
                assert_cause(&case, cause, &["proven"]);
            }
        }
    });
}

#[test]
fn silence_in_a_gap_rules_nothing_out() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    server.run("SET k v EX 600");
    watch.catch_up(&server);
    watch.signal(Signal::STOP);
    server.run_all(["CLIENT KILL TYPE pubsub", "DEL k"].map(String::from));
    watch.signal(Signal::CONT);
    watch.await_words("recording again");
    watch.catch_up(&server);

    let case = watch.keycase.case(&format!("k -e rec -u {}", server.url()));
    assert!(status(&case, "delete") != "ruled_out" && case["gaps"].to_string().contains("has a gap"), "{case:#}");
}

#[test]
fn an_expiry_on_a_deposed_primary_is_not_what_took_the_key_from_its_successor() {
    let old = Server::start(&newest_build(), &[]);
    let new = replica_of(&old, &[]);
    let watch = Watch::start(&new, ENABLE);
    cut_link(&new);
    old.run("SET k v EX 600");
    watch.catch_up(&old);
    new.run("REPLICAOF NO ONE");
    watch.catch_up(&new);
    old.run("PEXPIRE k 50");
    wait_until("the expiry", || old.number("expired_keys") == 1);
    watch.catch_up(&old);
    assert_honest(&watch.keycase.case(&format!("k -e rec -u {}", new.url())), "failover_restore");
}

#[test]
fn a_replicas_record_of_a_key_that_expired_while_its_primary_was_down_is_no_delete() {
    let mut primary = Server::start(&newest_build(), &["save 3600 1"]);
    let replica = replica_of(&primary, &[]);
    let watch = Watch::start(&replica, ENABLE);
    primary.run("SET k v PX 3000");
    catch_up(&replica, &primary);
    primary.stop();
    wait_until("the deadline", || replica.get::<u8>("EXISTS k") == 0);
    primary.restart();
    watch.catch_up(&primary);
    catch_up(&replica, &primary);
    primary.run_all(["SET other v", "DEL other"].map(String::from));
    wait_until("the replica to drop it", || !replica.holds("k"));
    watch.catch_up(&replica);
    assert_honest(&watch.keycase.case(&format!("k -e rec -u {}", replica.url())), "ttl");
}

#[test]
fn a_deadline_in_the_past_is_never_a_proven_expiry_whatever_the_server_calls_it() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        server.run("SET k v EX 600");
        let watch = Watch::start(&server, &format!("{ENABLE} --removals-only"));
        server.run("EXPIREAT k 3600");
        watch.catch_up(&server);
        let case = watch.keycase.case(&format!("k -e rec -u {}", server.url()));
        assert!(case["cause"] == "delete" || case["confidence"] == "likely", "{case:#}");
        assert_ne!(status(&case, "delete"), "ruled_out", "{case:#}");
    });
}

#[test]
fn a_delete_after_a_failover_that_kept_the_key_is_proven() {
    let mut old = Server::start(&newest_build(), &[]);
    let new = replica_of(&old, &[]);
    let watch = Watch::start(&new, ENABLE);
    old.run("SET k v");
    catch_up(&new, &old);
    watch.catch_up(&old);
    old.kill();
    new.run("REPLICAOF NO ONE");
    // The second reading is certainly of a primary.
    (0..2).for_each(|_| watch.catch_up(&new));
    new.run("DEL k");
    watch.catch_up(&new);
    assert_cause(&watch.keycase.case(&format!("k -e rec -u {}", new.url())), "delete", &["proven"]);
}

#[test]
fn a_delete_in_the_moment_that_the_recorder_has_yet_to_write_is_not_ruled_out() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, &format!("{ENABLE} --interval 1s"));
    server.run("SET k v");
    watch.catch_up(&server);
    watch.signal(Signal::STOP);
    server.run("DEL k");
    let case = watch.keycase.case(&format!("k -e rec -u {}", server.url()));
    watch.signal(Signal::CONT);
    assert_honest(&case, "delete");
}

#[test]
fn a_deadline_in_the_past_for_a_last_field_is_a_delete_whatever_the_server_calls_it() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let watch = Watch::start(&server, ENABLE);
        server.run("HSET k field v");
        let has_field_ttls = server.try_run("HEXPIRE k 0 FIELDS 1 field").is_ok();
        if !has_field_ttls {
            server.run("HDEL k field");
        }
        watch.catch_up(&server);
        let case = watch.keycase.case(&format!("k -e rec -u {}", server.url()));
        assert_cause(&case, "delete", &["proven", "likely"]);
        assert_ne!(case["reproduction"]["status"], "contradicted", "{case:#}");
    });
}

#[test]
fn a_delete_on_a_writable_replica_is_not_ruled_out_by_its_primarys_counts() {
    let primary = Server::start(&newest_build(), &[]);
    let replica = replica_of(&primary, &["replica-read-only no"]);
    let watch = Watch::start(&replica, ENABLE);
    primary.run("SET k v");
    catch_up(&replica, &primary);
    replica.run("DEL k");
    [&primary, &replica].into_iter().for_each(|node| watch.catch_up(node));
    let case = watch.keycase.case(&format!("k -e rec -u {}", replica.url()));
    assert_ne!(status(&case, "delete"), "ruled_out", "{case:#}");
    assert!(case["cause"] == "delete" || case["cause"] == "elsewhere", "{case:#}");
    assert_ne!(case["reproduction"]["status"], "contradicted", "{case:#}");
}

#[test]
fn a_field_ttl_that_is_later_put_in_the_past_is_no_proven_expiry() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    server.run_all(["HSET k field v", "HEXPIRE k 900 FIELDS 1 field"].map(String::from));
    (0..2).for_each(|_| watch.catch_up(&server));
    server.run("HEXPIRE k 0 FIELDS 1 field");
    watch.catch_up(&server);
    let case = watch.keycase.case(&format!("k -e rec -u {}", server.url()));
    assert_ne!(status(&case, "delete"), "ruled_out", "{case:#}");
}

#[test]
fn a_recording_alone_does_not_vouch_for_a_key_through_a_resync() {
    let (server, stranger) = (Server::start(&newest_build(), &[]), Server::start(&newest_build(), &[]));
    let watch = Watch::start(&server, ENABLE);
    server.run_all(["SET kept v", "SET refilled v", "DEL refilled", "SET refilled v"].map(String::from));
    watch.catch_up(&server);
    server.run(&format!("REPLICAOF 127.0.0.1 {}", stranger.port));
    catch_up(&server, &stranger);
    server.run("REPLICAOF NO ONE");
    watch.catch_up(&server);
    assert_honest(&watch.keycase.case("kept -e rec --offline"), "failover_restore");
    assert_ne!(watch.keycase.case("refilled -e rec --offline")["confidence"], "proven");
}

#[test]
fn a_widely_dated_change_of_ttl_is_not_undone_by_a_look_within_its_span() {
    let primary = Server::start(&newest_build(), &[]);
    let replica = replica_of(&primary, &[]);
    let watch = Watch::start(&primary, ENABLE);
    primary.run("SET k v");
    catch_up(&replica, &primary);
    [&primary, &replica].into_iter().for_each(|node| watch.catch_up(node));
    watch.signal(Signal::STOP);
    watch.keycase.line(&format!("snapshot k -u {} -o before.json", primary.url())).ok();
    primary.run_all(["CLIENT KILL TYPE pubsub", "PEXPIRE k 200"].map(String::from));
    wait_until("the expiry", || !primary.get::<bool>("EXISTS k"));
    catch_up(&replica, &primary);
    watch.signal(Signal::CONT);
    [&primary, &replica].into_iter().for_each(|node| watch.catch_up(node));
    assert_honest(&watch.keycase.case(&format!("k -e rec -e before.json -u {}", primary.url())), "ttl");
}
