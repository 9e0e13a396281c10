//! `why` with no key, with a pattern, and with many keys.

use std::fs;

use serde_json::Value;

use super::incident::*;
use crate::support::{Build, Keycase, Server, newest_build, on_every_build, wait_until};

fn mass_loss(build: &Build, arguments: &str, incident: impl FnOnce(&mut Server)) -> Value {
    let (mut server, keycase) = (busy(build, &[]), Keycase::new());
    server.run_all((0..3000).map(|index| format!("SET session:{index} {}", "x".repeat(500))));
    keycase.line(&format!("snapshot {arguments} -u {} -o before.json", server.url())).ok();
    std::thread::sleep(std::time::Duration::from_millis(100));
    incident(&mut server);
    let case = keycase.case(&format!("{arguments} -u {} -e before.json", server.url()));
    assert_eq!(case["key"], Value::Null);
    case
}

fn each_session(server: &Server, command: &str) {
    server.run_all((0..3000).map(|index| command.replace('#', &format!("session:{index}"))));
}

#[test]
fn a_mass_loss_is_put_down_to_its_cause() {
    on_every_build(|build| {
        assert_verdict(&mass_loss(build, "", |server| server.run("FLUSHALL")), ["delete", "flush", "likely"]);
        assert_verdict(&mass_loss(build, "", Server::restart), ["failover_restore", "restart_without_data", "likely"]);
        assert_verdict(&mass_loss(build, "", |server| each_session(server, "DEL #")), ["delete", "command", "likely"]);
        assert_verdict(&mass_loss(build, "", |server| churn(server)), ["present", "routine_turnover", "likely"]);
        let expired = mass_loss(build, "", |server| {
            each_session(server, "PEXPIRE # 5");
            wait_until("the expiries", || server.get::<u64>("DBSIZE") < 400);
        });
        assert_verdict(&expired, ["ttl", "expired", "likely"]);
        let evicted = mass_loss(build, "", |server| {
            server.run("CONFIG SET maxmemory-policy allkeys-lru");
            server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory") - 900_000));
            wait_until("the evictions", || server.get::<u64>("DBSIZE") < 2200);
        });
        assert_verdict(&evicted, ["eviction", "limit_lowered", "likely"]);
    });
}

#[test]
fn a_pattern_finds_a_loss_that_the_whole_count_hides() {
    let replace_all = |server: &mut Server| {
        each_session(server, "DEL #");
        each_session(server, "SET new-# v");
    };
    assert_verdict(
        &mass_loss(&newest_build(), "--match 'session:*' --scan 5s", replace_all),
        ["delete", "command", "likely"],
    );
}

#[test]
fn asking_twice_after_a_loss_does_not_make_it_routine() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    server.run("FLUSHALL");
    server.run("SET refilled 1");
    for _ in 0..2 {
        assert_honest(&keycase.case(&format!("-u {}", server.url())), "delete");
    }
}

#[test]
fn a_list_of_keys_gives_a_case_each_however_it_was_saved() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let names: Vec<_> = (0..2500).map(|index| format!("other:{index}")).collect();
    fs::write(keycase.path("keys.txt"), format!("\u{feff}{}\r\n\r\nother:0\r\n", names.join("\r\n"))).unwrap();
    let report = keycase.line(&format!("why --keys-from keys.txt -u {} --format json", server.url())).json();
    let cases = report["cases"].as_array().unwrap();
    assert_eq!(cases.iter().map(|case| case["key"].as_str().unwrap()).collect::<Vec<_>>(), names);
    assert_eq!(cases.iter().filter(|case| case["state"] == "present").count(), 300);
}
