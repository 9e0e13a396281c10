//! Servers that block commands, as managed services and ACLs do.

use std::fs;

use super::incident::*;
use crate::support::{Keycase, newest_build, on_every_build};

fn blocking(commands: &[&str]) -> Vec<String> {
    commands.iter().map(|command| format!("rename-command {command} \"\"")).collect()
}

#[test]
fn expiry_is_still_proven_with_any_one_way_to_prove_it() {
    on_every_build(|build| {
        for blocked in [
            &["CONFIG", "SLOWLOG", "LATENCY"][..],
            &["MEMORY"],
            &["MULTI"],
            &["MEMORY", "MULTI"],
            &["INFO", "OBJECT", "SCAN", "CLIENT"],
        ] {
            let config = blocking(blocked);
            let server = with_lingering_keys(build, &config.iter().map(String::as_str).collect::<Vec<_>>());
            let case = Keycase::new().case(&format!("{KEY} -u {}", server.url()));
            assert_verdict(&case, ["ttl", "expired", "proven"]);
            assert!(case["gaps"].to_string().contains(blocked[0]), "{case:#}");
        }
    });
}

#[test]
fn with_info_blocked_nothing_is_ruled_out() {
    let server = busy(&newest_build(), &["rename-command INFO \"\""]);
    server.run(&format!("SET {KEY} v"));
    let case = after_snapshot(&server.url(), || server.run(&format!("DEL {KEY}")));
    assert_eq!(case["state"], "absent");
    ["ttl", "eviction", "delete", "failover_restore"]
        .into_iter()
        .for_each(|cause| assert_ne!(status(&case, cause), "ruled_out"));
}

#[test]
fn a_config_file_stands_in_for_a_blocked_config_command() {
    let (mut server, keycase) = (busy(&newest_build(), &["rename-command CONFIG \"\""]), Keycase::new());
    let question = format!("{KEY} -u {} --seen {}", server.url(), now());
    server.restart();
    fs::write(keycase.path("redis.conf"), "save 900 1\nrequirepass secret\n").unwrap();
    assert!(keycase.case(&question)["facts"]["restart.persists"].is_null());
    let case = keycase.case(&format!("{question} --config redis.conf"));
    assert_eq!(case["facts"]["restart.persists"], "yes", "{case:#}");
    assert!(!case.to_string().contains("secret"));
}

#[test]
fn the_documented_acl_leaves_no_gap_and_the_least_one_still_proves_expiry() {
    let documented = include_str!("../../../docs/connecting.md")
        .lines()
        .filter_map(|line| line.trim().strip_prefix("ACL SETUSER keycase "));
    let [full, least] = documented.collect::<Vec<_>>()[..] else { panic!("the page should give two users") };
    on_every_build(|build| {
        for rules in [full, least] {
            let server = with_lingering_keys(build, &[]);
            server.run_all(["SELECT 2", "SET other 1", "SELECT 0"].map(String::from));
            // 6.2 does not know the commands that came later, and needs no leave for them.
            let known =
                rules.split(' ').filter(|rule| server.try_run(&format!("ACL SETUSER keycase '{rule}'")).is_err());
            assert!(known.into_iter().all(|rule| rule == "+pexpiretime"));
            let case = Keycase::new().case(&format!("{KEY} -u {} --user keycase -a PASSWORD", server.url()));
            assert_verdict(&case, ["ttl", "expired", "proven"]);
            assert_eq!(case["gaps"].to_string().contains("denied"), rules == least, "{case:#}");
        }
    });
}
