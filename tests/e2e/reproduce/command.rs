//! `why` and `reproduce` on real servers.

use keycase::facts::counter::Counter;
use serde_json::Value;

use super::evict_all;
use crate::support::{Build, Keycase, Server, newest_build, on_every_build, wait_until};

/// Says that whatever went has expired.
const WRONG_RULE: &str = "
format: 1
rules:
  - id: always-expiry
    about: A wrong rule.
    when: key.gone
    then: {supports: ttl, confidence: likely, rank: 99}
    because: it is said so
    examples: {fires: {key.gone: true}, lookalike: {key.gone: false}, lacks: [key.gone]}
";

/// A key with a day to live is seen and then deleted, while another expires.
fn deleted(build: &Build, keycase: &Keycase) -> Server {
    let server = Server::start(build, &["maxmemory-policy volatile-ttl"]);
    server.run("SET cart:9 v EX 86400");
    keycase.line(&format!("snapshot cart:9 -u {} -o before.json", server.url())).ok();
    server.run("SET other v PX 1");
    wait_until("the other key to expire", || server.number("expired_keys") > 0);
    server.run("DEL cart:9");
    server
}

#[test]
fn a_contradiction_lowers_a_wrong_rules_likely_to_possible() {
    let keycase = Keycase::new();
    let server = deleted(&newest_build(), &keycase);
    let question = format!("cart:9 -u {} -e before.json", server.url());
    let right = keycase.case(&question);
    assert_eq!([&right["cause"], &right["reproduction"]["status"]], ["delete", "reproduced"]);

    std::fs::write(keycase.path("wrong.yaml"), WRONG_RULE).unwrap();
    let wrong = keycase.case(&format!("{question} --playbooks wrong.yaml"));
    assert_eq!(
        [&wrong["cause"], &wrong["confidence"], &wrong["reproduction"]["status"]],
        ["ttl", "possible", "contradicted"]
    );
    assert!(wrong["statement"].as_str().unwrap().ends_with("observed key: gone; reproduced: still there."));
}

fn statuses(replay: &Value) -> Vec<[&str; 3]> {
    let trials = replay["cases"][0]["reproduction"]["trials"].as_array().unwrap().iter();
    trials.map(|t| [&t["cause"], &t["status"], &t["on_server"]["status"]].map(|word| word.as_str().unwrap())).collect()
}

#[test]
fn a_throwaway_server_agrees_with_the_engine_and_the_server_asked_about_gets_no_write() {
    on_every_build(|build| {
        let keycase = Keycase::new();
        let server = deleted(build, &keycase);
        let writes = Counter::Writes.read(&server.info()).unwrap();
        let program = build.program("redis-server");
        let line = format!("reproduce cart:9 -u {} -e before.json --server {}", server.url(), program.display());
        let replay = keycase.line(&format!("{line} --cause delete,ttl,eviction --format json")).json();
        let expected = [("delete", "reproduced"), ("ttl", "contradicted"), ("eviction", "contradicted")];
        assert_eq!(statuses(&replay), expected.map(|(cause, status)| [cause, status, status]), "{replay:#}");
        assert_eq!(Counter::Writes.read(&server.info()), Some(writes));
    });
}

#[test]
fn an_eviction_is_shown_with_its_steps_and_is_reproduced_on_a_real_server() {
    on_every_build(|build| {
        let keycase = Keycase::new();
        let server = Server::start(build, &["maxmemory-policy volatile-lfu"]);
        server.run("SET cart:9 v EX 86400");
        server.run_all((0..2000).map(|n| format!("SET page:{n} {} EX 9000", "x".repeat(500))));
        keycase.line(&format!("snapshot cart:9 -u {} -o before.json", server.url())).ok();
        evict_all(&server, 2001);

        let program = build.program("redis-server");
        let line = format!("reproduce cart:9 -u {} -e before.json --server {}", server.url(), program.display());
        let text = keycase.line(&line).ok();
        let both = format!("reproduced on the engine, and reproduced on {}", server.version());
        for part in [&both, "Assumed:", "maxmemory-policy volatile-lfu", "the policy evicts", "2,001", "Real server"] {
            assert!(text.contains(part), "no {part:?} in\n{text}");
        }
    });
}

#[test]
fn a_replay_comes_in_every_format_and_from_a_bundle() {
    let keycase = Keycase::new();
    let server = deleted(&newest_build(), &keycase);
    let live = keycase.line(&format!("reproduce cart:9 -u {} -e before.json --save case.keycase", server.url())).ok();
    drop(server);
    assert_eq!(keycase.line("reproduce cart:9 --offline -e case.keycase").ok(), live);
    for format in ["markdown", "html"] {
        let page = keycase.line(&format!("reproduce cart:9 --offline -e case.keycase --format {format}")).ok();
        assert!(page.contains("reproduced on the engine") && page.contains("DEL key"), "{page}");
    }
}

#[test]
fn a_key_that_is_there_has_nothing_to_reproduce() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    server.run("SET cart:9 v");
    let text = keycase.line(&format!("reproduce cart:9 -u {}", server.url())).ok();
    assert!(text.ends_with("Not run: the verdict names no loss to reproduce.\n"), "{text}");
}
