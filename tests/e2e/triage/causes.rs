//! Expiry, eviction and clients' deletes on one server.

use std::io::Write;

use keycase::facts::behaviour::Behaviour;

use super::incident::*;
use crate::support::{Keycase, Server, builds, newest_build, on_every_build, wait_until};

#[test]
fn an_expired_key_still_in_memory_is_proven_and_a_second_run_remembers() {
    on_every_build(|build| {
        let (server, keycase) = (with_lingering_keys(build, &[]), Keycase::new());
        let question = format!("{KEY} -u {}", server.url());
        assert_verdict(&keycase.case(&question), ["ttl", "expired", "proven"]);
        assert!(!server.holds(KEY), "the probe reaps it");
        churn(&server);
        assert_verdict(&keycase.case(&question), ["ttl", "expired", "proven"]);
        assert!(keycase.line(&format!("why {question}")).ok().contains("earlier run"));
        assert_ne!(keycase.case(&format!("{question} --no-state"))["confidence"], "proven");
    });
}

#[test]
fn expiry_is_proven_on_a_server_that_is_out_of_memory() {
    on_every_build(|build| {
        let server = with_lingering_keys(build, &[]);
        server.run("CONFIG SET maxmemory 1");
        assert_verdict(&Keycase::new().case(&format!("{KEY} -u {}", server.url())), ["ttl", "expired", "proven"]);
    });
}

#[test]
fn a_deadline_that_passed_is_likely_among_deletes() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        server.run(&format!("SET {KEY} v PX 6000"));
        let case = after_snapshot(&server.url(), || {
            churn(&server);
            await_miss(&server);
        });
        assert_verdict(&case, ["ttl", "expired", "likely"]);
        assert_eq!(["delete", "eviction"].map(|cause| status(&case, cause)), ["possible", "ruled_out"]);
    });
}

#[test]
fn a_ttl_that_a_later_write_shortened_is_not_called_a_delete() {
    let server = busy(&newest_build(), &[]);
    let shorten = |command: &str, noise: fn(&Server)| {
        server.run(&format!("SET {KEY} v EX 1800"));
        after_snapshot(&server.url(), || {
            server.run(command);
            noise(&server);
            await_miss(&server);
        })
    };
    assert_verdict(&shorten(&format!("SET {KEY} v PX 50"), |_| {}), ["ttl", "shortened", "proven"]);
    assert_honest(&shorten(&format!("PEXPIRE {KEY} 50"), churn), "ttl");
}

#[test]
fn a_hash_goes_with_its_last_field_where_fields_can_expire() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        let expire = format!("HPEXPIRE {KEY} 20 FIELDS 1 field");
        if !Behaviour::of(server.version()).expires_hash_fields {
            return assert!(server.try_run(&expire).is_err());
        }
        server.run(&format!("HSET {KEY} field v"));
        let case = after_snapshot(&server.url(), || {
            server.run(&expire);
            await_miss(&server);
        });
        assert_verdict(&case, ["ttl", "fields_expired", "likely"]);
    });
}

#[test]
fn every_evicting_policy_is_blamed_for_a_key_that_it_took() {
    let orders = [
        "allkeys-lru",
        "allkeys-lfu",
        "allkeys-random",
        "allkeys-lrm",
        "volatile-lru",
        "volatile-lfu",
        "volatile-random",
        "volatile-lrm",
        "volatile-ttl",
    ];
    let builds = builds();
    for (turn, policy) in orders.into_iter().enumerate() {
        // Each policy runs on the next build that has it; only Redis 8.6 and later have the `lrm` ones.
        let servers = builds.iter().cycle().skip(turn).take(builds.len()).map(|build| busy(build, &[]));
        let Some(server) =
            servers.into_iter().find(|server| server.try_run(&format!("CONFIG SET maxmemory-policy {policy}")).is_ok())
        else {
            assert!(policy.ends_with("lrm"));
            eprintln!("no build here has {policy}");
            continue;
        };
        limit_memory(&server, policy);
        server.run(&format!("SET {KEY} v EX 1800"));
        let case = after_snapshot(&server.url(), || {
            churn(&server);
            flood(&server, || !server.holds(KEY));
        });
        assert_verdict(&case, ["eviction", "data_growth", "likely"]);
        assert!(case["statement"].as_str().unwrap().contains(policy));
    }
}

#[test]
fn evictions_under_a_volatile_policy_do_not_explain_a_key_without_a_ttl() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        limit_memory(&server, "volatile-lru");
        server.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&server.url(), || {
            flood(&server, || true);
            server.run(&format!("DEL {KEY}"));
        });
        assert_verdict(&case, ["delete", "command", "likely"]);
    });
}

#[test]
fn a_lowered_limit_and_reply_buffers_are_told_from_data_growth() {
    on_every_build(|build| {
        let server = busy(build, &["maxmemory-policy volatile-ttl"]);
        server.run(&format!("SET big {}", "x".repeat(8000)));
        server.run(&format!("SET {KEY} v EX 600"));
        let lowered = after_snapshot(&server.url(), || {
            server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory") - 100_000));
            wait_until("the eviction", || !server.holds(KEY));
        });
        assert_verdict(&lowered, ["eviction", "limit_lowered", "proven"]);

        server.run("CONFIG SET maxmemory 10mb");
        server.run(&format!("SET {KEY} v EX 600"));
        let mut stalled = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        let buffered = after_snapshot(&server.url(), || {
            stalled.write_all("GET big\r\n".repeat(5000).as_bytes()).unwrap();
            wait_until("the eviction", || !server.holds(KEY));
            drop(stalled);
            wait_until("the buffer to go", || server.number("used_memory") < 5_000_000);
        });
        assert_verdict(&buffered, ["eviction", "client_buffers", "proven"]);
    });
}

#[test]
fn our_own_evictions_on_a_full_server_are_not_the_incident() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        limit_memory(&server, "volatile-ttl");
        flood(&server, || true);
        server.run(&format!("SET {KEY} v EX 900000"));
        let case = after_snapshot(&server.url(), || assert_eq!(server.get::<u8>(&format!("DEL {KEY}")), 1));
        assert_eq!(case["cause"], "delete", "{case:#}");
        assert_ne!(case["confidence"], "possible", "{case:#}");
    });
}

#[test]
fn each_way_for_a_client_to_remove_a_key_is_named() {
    let ways = [
        ("SET KEY v EX 1800", "UNLINK KEY", "command", "proven"),
        ("SET KEY v", "EVAL \"return redis.call('del', KEYS[1])\" 1 KEY", "command", "proven"),
        ("RPUSH KEY job", "LPOP KEY", "emptied", "proven"),
        ("SET KEY v", "RENAME KEY archive", "renamed", "proven"),
        ("HSET KEY field v", "SET KEY v", "overwritten", "proven"),
        ("SET KEY v", "MOVE KEY 3", "moved", "likely"),
        ("SET KEY v", "SWAPDB 0 5", "moved", "likely"),
        ("SET KEY v", "FLUSHDB", "flush", "proven"),
    ];
    on_every_build(|build| {
        for (write, removal, mechanism, confidence) in ways {
            let server = Server::start(build, &["slowlog-log-slower-than -1"]);
            server.run(&write.replace(" KEY", &format!(" {KEY}")));
            let removal = removal.replace(" KEY ", &format!(" {KEY} "));
            let removal = removal.strip_suffix("KEY").map_or(removal.clone(), |start| format!("{start}{KEY}"));
            assert_verdict(&after_snapshot(&server.url(), || server.run(&removal)), ["delete", mechanism, confidence]);
        }
    });
}

#[test]
fn a_duration_passed_as_a_deadline_follows_what_the_server_calls_it() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        server.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&server.url(), || server.run(&format!("EXPIREAT {KEY} 3600")));
        match Behaviour::of(server.version()).past_deadline_counts_as_expiry {
            true => assert_verdict(&case, ["ttl", "shortened", "likely"]),
            false => assert_verdict(&case, ["delete", "past_deadline", "proven"]),
        }
    });
}

#[test]
fn a_slow_delete_names_its_client() {
    on_every_build(|build| {
        let server = busy(build, &["slowlog-log-slower-than 0"]);
        let seen = now();
        server.run_all(["CLIENT SETNAME janitor".into(), format!("SET {KEY} v"), format!("DEL other:1 {KEY}")]);
        let case = Keycase::new().case(&format!("{KEY} -u {} --seen {seen}", server.url()));
        assert_verdict(&case, ["delete", "command", "likely"]);
        assert!(case["statement"].as_str().unwrap().contains("janitor at 127.0.0.1:"), "{case:#}");
    });
}

#[test]
fn a_flush_that_clears_an_expired_key_away_does_not_rule_expiry_out() {
    let server = with_lingering_keys(&newest_build(), &[]);
    server.run(&format!("SET {KEY} v"));
    let case = after_snapshot(&server.url(), || {
        server.run(&format!("PEXPIRE {KEY} 1"));
        std::thread::sleep(std::time::Duration::from_millis(20));
        server.run("FLUSHDB");
    });
    assert_verdict(&case, ["delete", "flush", "likely"]);
    assert_eq!(status(&case, "ttl"), "possible");
}

#[test]
fn a_flush_of_another_database_is_not_the_cause() {
    let server = busy(&newest_build(), &["slowlog-log-slower-than -1"]);
    server.run_all(["SELECT 2", "SET a 1", "SELECT 0", &format!("SET {KEY} v")].map(String::from));
    let case = after_snapshot(&server.url(), || {
        server.run_all(["SELECT 2", "FLUSHDB", "SELECT 0", &format!("DEL {KEY}")].map(String::from))
    });
    assert_verdict(&case, ["delete", "command", "likely"]);
}

#[test]
fn reset_counters_rule_nothing_out() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        limit_memory(&server, "allkeys-random");
        outwait_uptime_rounding();
        let since = now();
        server.run(&format!("SET {KEY} v"));
        let case = after_snapshot(&server.url(), || {
            flood(&server, || !server.holds(KEY));
            server.run("CONFIG RESETSTAT");
            churn(&server);
        });
        assert_honest(&case, "eviction");
        assert_honest(
            &Keycase::new().case(&format!("{KEY} -u {} --since {since} --seen {since}", server.url())),
            "eviction",
        );
    });
}

#[test]
fn with_nothing_prepared_totals_rule_causes_out_and_the_users_word_settles_the_rest() {
    on_every_build(|build| {
        let server = busy(build, &["slowlog-log-slower-than -1"]);
        outwait_uptime_rounding();
        let since = now();
        server.run_all([format!("SET {KEY} v"), format!("DEL {KEY}")]);
        let question = format!("{KEY} -u {} --no-state --since {since}", server.url());
        let bare = Keycase::new().case(&question);
        assert_verdict(&bare, ["unknown", "-", "unknown"]);
        assert_eq!(
            ["eviction", "failover_restore", "ttl"].map(|cause| status(&bare, cause)),
            ["ruled_out", "ruled_out", "possible"]
        );
        let told = Keycase::new().case(&format!("{question} --seen {since} --ttl none"));
        assert_verdict(&told, ["delete", "command", "likely"]);
        assert!(told["statement"].as_str().unwrap().contains("By your word"));
    });
}

#[test]
fn a_key_that_is_there_is_proven_present_and_one_that_came_back_is_explained() {
    on_every_build(|build| {
        let (server, keycase) = (busy(build, &["slowlog-log-slower-than -1"]), Keycase::new());
        let question = format!("{KEY} -u {}", server.url());
        server.run(&format!("SET {KEY} v"));
        let there = keycase.case(&question);
        assert_verdict(&there, ["present", "unchanged", "proven"]);
        assert!(there["gaps"].to_string().contains("refilled"));
        server.run(&format!("DEL {KEY}"));
        assert_verdict(&keycase.case(&question), ["delete", "command", "proven"]);
        server.run(&format!("SET {KEY} v"));
        let back = keycase.case(&question);
        assert_verdict(&back, ["delete", "command", "proven"]);
        assert_eq!((&back["state"], back["headline"].as_str().unwrap().contains("is back")), (&"present".into(), true));
    });
}

#[test]
fn a_refused_write_is_named_and_a_silent_server_shows_that_none_came() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        assert_verdict(&after_snapshot(&server.url(), || {}), ["never_written", "no_write_recorded", "likely"]);
        let refused = after_snapshot(&server.url(), || {
            server.run("CONFIG SET maxmemory 1");
            assert!(server.try_run(&format!("SET {KEY} v")).is_err());
        });
        assert_eq!(
            (&refused["cause"], &refused["mechanism"]),
            (&"never_written".into(), &"write_refused".into()),
            "{refused:#}"
        );
    });
}

#[test]
fn the_users_word_does_not_make_a_refused_write_a_delete() {
    let server = busy(&newest_build(), &[]);
    outwait_uptime_rounding();
    let seen = now();
    server.run("CONFIG SET maxmemory 1");
    assert!(server.try_run(&format!("SET {KEY} v")).is_err());
    server.run("CONFIG SET maxmemory 0");
    churn(&server);
    let case = Keycase::new().case(&format!("{KEY} -u {} --since {seen} --seen {seen} --ttl none", server.url()));
    assert_honest(&case, "never_written");
}

#[test]
fn signs_of_an_intruder_stand_above_the_verdict() {
    let server = busy(&newest_build(), &["dbfilename root"]);
    server.run_all(["FLUSHALL", "SET backup1 x", "SET backup2 x"].map(String::from));
    let report = Keycase::new().line(&format!("why {KEY} -u {}", server.url())).ok();
    assert!(
        report.starts_with("NOW: This looks like an intrusion: dbfilename is root; it holds the keys backup1, backup2"),
        "{report}"
    );
}
