//! What `why` concludes from a recording that is still being written.

use rustix::process::Signal;

use super::watch::{ENABLE, Watch, sets};
use crate::support::{
    Server, assert_cause, assert_honest, cut_link, newest_build, on_every_build, replica_of, status, wait_until,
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
