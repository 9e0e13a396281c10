//! `keycase diff`.

use std::fs;

use serde_json::Value;

use super::incident::*;
use crate::support::{Keycase, Server, catch_up, newest_build, on_every_build};

/// The first node's part of the diff across an incident.
fn diff(url: &str, incident: impl FnOnce()) -> Value {
    let keycase = Keycase::new();
    keycase.line(&format!("snapshot {KEY} -u {url} -o a.json")).ok();
    incident();
    keycase.line(&format!("snapshot {KEY} -u {url} -o b.json")).ok();
    assert_eq!(keycase.line("diff a.json b.json").ok(), keycase.line("diff b.json a.json").ok());
    keycase.line("diff a.json b.json --format json").json()["nodes"][0].take()
}

fn changes(node: &Value) -> Vec<&str> {
    node["changes"].as_array().unwrap().iter().map(|change| change["kind"].as_str().unwrap()).collect()
}

fn expiries(node: &Value) -> (u64, &str) {
    let counter =
        node["counters"].as_array().unwrap().iter().find(|counter| counter["name"] == "expired_keys").unwrap();
    (counter["rise"].as_u64().unwrap(), counter["covers"].as_str().unwrap())
}

#[test]
fn each_break_is_named_and_each_rise_says_what_it_covers() {
    on_every_build(|build| {
        let mut server = busy(build, &[]);
        let url = server.url();
        let plain = diff(&url, || {
            churn(&server);
            server.run("CONFIG SET maxmemory-policy allkeys-lfu");
        });
        assert_eq!((changes(&plain), expiries(&plain)), (vec!["setting"], (20, "whole_window")));

        let reset = diff(&url, || {
            server.run("CONFIG RESETSTAT");
            churn(&server);
        });
        assert_eq!((changes(&reset), expiries(&reset)), (vec!["counters_reset"], (20, "since_reset")));

        let restarted = diff(&url, || server.restart());
        assert_eq!((changes(&restarted), expiries(&restarted)), (vec!["restart", "setting"], (0, "since_restart")));

        let other = Server::start(build, &[]);
        let demoted = diff(&url, || {
            server.run(&format!("REPLICAOF 127.0.0.1 {}", other.port));
            catch_up(&server, &other);
        });
        assert_eq!(changes(&demoted), ["role", "full_resync"]);
    });
}

#[test]
fn a_clock_that_jumped_is_named_by_diff_and_by_why() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    server.run(&format!("SET {KEY} v PX 4000"));
    keycase.line(&format!("snapshot {KEY} -u {} -o a.json", server.url())).ok();
    // As if the server's clock had then been an hour behind ours, and the key had had half an hour to live.
    let mut earlier: Value = serde_json::from_slice(&fs::read(keycase.path("a.json")).unwrap()).unwrap();
    let trace = &mut earlier["source"]["traces"][0];
    let hour_earlier = [
        "/readings/0/at",
        "/readings/1/at",
        "/readings/0/clock_ahead_ms",
        "/readings/1/clock_ahead_ms",
        "/looks/0/when/from",
        "/looks/0/when/to",
    ];
    for path in hour_earlier {
        let time = trace.pointer_mut(path).unwrap();
        *time = (time.as_i64().unwrap() - 3_600_000).into();
    }
    let deadline = trace.pointer_mut("/looks/0/finding/present/ttl/until").unwrap();
    *deadline = (deadline.as_i64().unwrap() - 1_800_000).into();
    fs::write(keycase.path("a.json"), earlier.to_string()).unwrap();
    await_miss(&server);
    let case = keycase.case(&format!("{KEY} -u {} -e a.json --no-state", server.url()));
    assert_verdict(&case, ["ttl", "clock_jumped", "proven"]);
    keycase.line(&format!("snapshot -u {} -o b.json", server.url())).ok();
    assert!(keycase.line("diff a.json b.json").ok().contains("clock jumped 60 min ahead"));
}

#[test]
fn snapshots_of_different_servers_are_not_compared() {
    let (servers, keycase) = ([(); 2].map(|()| Server::start(&newest_build(), &[])), Keycase::new());
    servers
        .iter()
        .zip(["a", "b"])
        .for_each(|(server, name)| _ = keycase.line(&format!("snapshot -u {} -o {name}", server.url())).ok());
    assert!(keycase.line("diff a b").refusal().contains("different servers"));
}

#[test]
fn a_name_wider_than_the_page_stays_on_one_line_with_what_became_of_it() {
    let (server, keycase, long) = (Server::start(&newest_build(), &[]), Keycase::new(), "n".repeat(200));
    server.run(&format!("MSET {long} v kept v"));
    let save = |file| keycase.line(&format!("snapshot {long} kept -u {} -o {file}", server.url())).ok();
    save("a.json");
    server.run(&format!("DEL {long}"));
    save("b.json");
    let text = keycase.line("diff a.json b.json").ok();
    let expected = format!("{long}: string with no TTL, then absent\nkept: string with no TTL, then the same\n");
    assert!(text.ends_with(&expected), "{text}");
}
