//! What `why` concludes from a recording that is still being written.

use rustix::process::Signal;
use serde_json::Value;

use super::watch::{ENABLE, Watch, sets};
use crate::support::{Server, newest_build, on_every_build, wait_until};

fn verdict(case: &Value) -> [&str; 2] {
    ["cause", "confidence"].map(|field| case[field].as_str().unwrap())
}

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
        server.run("CONFIG SET maxmemory 0");
        watch.catch_up(&server);

        for (key, cause) in [("expired", "ttl"), ("evicted", "eviction"), ("deleted", "delete")] {
            for place in [format!("-u {}", server.url()), "--offline".into()] {
                let case = watch.keycase.case(&format!("{key} -e rec {place}"));
                assert_eq!(verdict(&case), [cause, "proven"], "{place} {case:#}");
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
    let delete =
        case["candidates"].as_array().unwrap().iter().find(|candidate| candidate["cause"] == "delete").unwrap();
    assert!(delete["status"] != "ruled_out" && case["gaps"].to_string().contains("has a gap"), "{case:#}");
}
