//! Proxies, managed services and compatible servers: keycase says what it cannot see, and claims nothing false.

pub mod facade;
mod managed;
mod shapes;
mod twemproxy;

use serde_json::Value;

use crate::support::{Keycase, Server, wait_until};

/// Through `port`, asks about a key that lives, one that was deleted and one that expired, each seen before in a
/// snapshot. Every report must name the `gaps`. Returns the cases in that order.
fn assert_honest_through(port: u16, server: &Server, gaps: &[&str]) -> [Value; 3] {
    let keycase = Keycase::new();
    let truths = [("living", "present"), ("deleted", "delete"), ("expired", "ttl")];
    let question = format!("living deleted expired -t 60 -p {port}");
    server.run_all(["SET living v", "SET deleted v EX 86400"].map(String::from));
    // On a slow machine the key may be gone before the snapshot is taken.
    let mut life_ms = 500;
    wait_until("a snapshot that holds the key", || {
        life_ms *= 2;
        server.run(&format!("SET expired v PX {life_ms}"));
        keycase.line(&format!("snapshot {question} -o before.json --no-state")).ok();
        server.get("EXISTS expired")
    });
    server.run("DEL deleted");
    wait_until("the key to expire", || !server.get::<bool>("EXISTS expired"));

    let report = keycase.line(&format!("why {question} -e before.json --format json")).json();
    keycase.line(&format!("why -t 60 -p {port}")).ok();
    truths.map(|(key, truth)| {
        let case = report["cases"].as_array().unwrap().iter().find(|case| case["key"] == key).unwrap();
        assert_eq!(case["state"], if truth == "present" { "present" } else { "absent" }, "{case:#}");
        let is_sure = case["confidence"] == "likely" || case["confidence"] == "proven";
        let is_excluded = |candidate: &Value| candidate["cause"] == truth && candidate["status"] == "ruled_out";
        assert!(case["cause"] == truth || !is_sure, "{case:#}");
        assert!(!case["candidates"].as_array().unwrap().iter().any(is_excluded), "{case:#}");
        gaps.iter().for_each(|gap| assert!(case["gaps"].to_string().contains(gap), "wanted {gap}: {case:#}"));
        case.clone()
    })
}

#[track_caller]
fn assert_causes_found(cases: &[Value; 3]) {
    assert_eq!(cases.each_ref().map(|case| &case["cause"]), ["present", "delete", "ttl"], "{cases:#?}");
}
