//! Expectations, windows, samples and the user's own playbooks.

use std::fs;

use super::incident::*;
use crate::support::{Keycase, Server, newest_build};

#[test]
fn expectations_decide_the_exit_status() {
    let server = busy(&newest_build(), &[]);
    let status = |arguments: &str| Keycase::new().line(&format!("why -u {} {arguments}", server.url())).status;
    assert_eq!(status("other:1 other:2 --expect present"), 0);
    assert_eq!(status("other:1 missing --expect present"), 1);
    assert_eq!(status("other:1 --expect ttl --expect present --min-confidence proven"), 0);
    assert_eq!(status("missing --min-confidence likely"), 1);
    assert_eq!(status("missing"), 0);
    assert_eq!([status("--expect present"), status("'' --expect present"), status("k --expect gone")], [2; 3]);
}

#[test]
fn todays_probe_does_not_describe_a_past_window() {
    let (server, keycase) = (busy(&newest_build(), &["slowlog-log-slower-than -1"]), Keycase::new());
    let since = now();
    server.run(&format!("SET {KEY} v"));
    keycase.line(&format!("snapshot {KEY} -u {} -o before.json", server.url())).ok();
    churn(&server);
    let question = format!("{KEY} -u {} -e before.json --no-state --since {since} --until {}", server.url(), now());
    outwait_uptime_rounding();
    assert_ne!(keycase.case(&question)["confidence"], "proven");
    server.run(&format!("DEL {KEY}"));
    assert_eq!(keycase.case(&question)["confidence"], "possible");
}

#[test]
fn what_an_earlier_run_saw_before_the_window_does_not_decide_the_verdict() {
    let (server, keycase) = (busy(&newest_build(), &["slowlog-log-slower-than -1"]), Keycase::new());
    let question = format!("{KEY} -u {}", server.url());
    server.run(&format!("SET {KEY} v PX 3000"));
    assert_eq!(keycase.case(&question)["state"], "present");
    await_miss(&server);
    server.run("FLUSHALL");
    outwait_uptime_rounding();
    keycase.case(&format!("another -u {}", server.url()));

    let since = now();
    server.run(&format!("SET {KEY} v"));
    churn(&server);
    server.run(&format!("DEL {KEY}"));
    assert_honest(&keycase.case(&format!("{question} --since {since}")), "delete");
    assert_honest(&keycase.case(&format!("{question} --since {since} --seen {since}")), "delete");
    server.run(&format!("SET {KEY} v"));
    assert_eq!(keycase.case(&format!("{question} --since {}", now()))["cause"], "present");
}

#[test]
fn the_window_is_echoed_with_its_date_and_zone() {
    let server = Server::start(&newest_build(), &[]);
    let line =
        format!("why k -u {} --since '2026-03-01 14:00' --until '2026-03-01 14:10' --tz Asia/Singapore", server.url());
    let report = Keycase::new().line(&line).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(report.contains("2026-03-01 14:00:00 to 14:10:00 +08:00"), "{report}");
}

#[test]
fn a_sample_shows_that_eviction_is_still_going_on() {
    let server = busy(&newest_build(), &[]);
    limit_memory(&server, "allkeys-lru");
    flood(&server, || true);
    let case = std::thread::scope(|scope| {
        let asking = scope.spawn(|| Keycase::new().case(&format!("{KEY} -u {} --sample 2s", server.url())));
        flood(&server, || asking.is_finished());
        asking.join().unwrap()
    });
    assert_ne!(case["facts"]["evictions.per_second_now"].as_str().unwrap(), "0");
}

const OUR_RULE: &str = "format: 1
disable: [next-record]
rules:
  - id: present-now
    about: Ours replaces the built-in rule.
    when: key.present
    then: {supports: present, confidence: likely, basis: look}
    because: our own words about {key.name}
    examples: {fires: {key.present: true, key.name: k}, lookalike: {key.present: false}, lacks: [key.present]}
";

#[test]
fn a_users_playbook_overrides_a_built_in_rule() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    fs::create_dir(keycase.path("ours")).unwrap();
    fs::write(keycase.path("ours/site.yaml"), format!("\u{feff}{}", OUR_RULE.replace('\n', "\r\n"))).unwrap();
    let case = keycase.case(&format!("other:1 -u {} --playbooks ours", server.url()));
    assert!(case["statement"].as_str().unwrap().starts_with("Our own words about other:1"), "{case:#}");
    assert!(keycase.line("playbook show present-now --playbooks ours").ok().contains("Ours replaces"));
    assert!(keycase.line("playbook list").ok().contains("next-record"));
    assert!(!keycase.line("playbook list --playbooks ours").ok().contains("next-record"));
    assert!(keycase.line("playbook check ours").ok().contains("pass their examples"));

    fs::write(keycase.path("ours/site.yaml"), OUR_RULE.replace("when: key.present", "when: key.presnt")).unwrap();
    let fault =
        "ours/site.yaml:6: rule present-now: unknown fact or condition `key.presnt`; the nearest is `key.present`";
    assert!(keycase.line(&format!("why k -u {} --playbooks ours", server.url())).refusal().contains(fault));
    let check = keycase.line("playbook check ours");
    assert_eq!((check.status, check.stdout.contains(fault)), (1, true), "{check:?}");
}
