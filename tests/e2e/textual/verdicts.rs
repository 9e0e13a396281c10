//! What the real binary concludes from logs, pastes and metrics.

use std::fs;

use serde_json::json;

use super::scraper::Scraper;
use super::*;
use crate::support::{
    self, Keycase, assert_cause, cut_link, newest_build, on_every_build, replica_of, sentinel_for, wait_until,
};

fn rfc3339(moment: Moment) -> String {
    chrono::DateTime::from_timestamp_millis(moment.0).unwrap().to_rfc3339()
}

/// The arguments that say that the key was there just now, once the server's start is clearly before that.
fn seen_now(server: &Server) -> String {
    wait_until("the start to be well past", || server.number("uptime_in_seconds") >= 2);
    format!("--since {0} --seen {0}", rfc3339(now()))
}

fn evicting_server(build: &support::Build, config: &[&str]) -> Server {
    Server::start(build, &[&["maxmemory 4mb", "maxmemory-policy volatile-ttl"], config].concat())
}

fn evict_the_key(server: &Server) {
    let mut names = 0..;
    while server.holds("k") || server.number("evicted_keys") < 3000 {
        server.run_all(names.by_ref().take(200).map(|n| format!("SET other:{n} {} EX 86400", "x".repeat(1000))));
    }
}

#[test]
fn a_log_shows_a_restart_that_lost_the_key_and_a_guessed_zone_does_not() {
    on_every_build(|build| {
        let (keycase, mut server) = (Keycase::new(), Server::start(build, &[]));
        server.run("SET k v");
        let seen = seen_now(&server);
        let written = now();
        wait_until("a later second", || now().ms_since(written) > 1100);
        server.restart();
        fs::write(keycase.path("copied.log"), server.log()).unwrap();

        let live = keycase.case(&format!("k -u {} {seen} -e {}", server.url(), server.dir().display()));
        assert_cause(&live, "failover_restore", &["likely"]);
        assert!(!live["gaps"].to_string().contains("zone"), "{live:#}");

        let offline = |more: &str| keycase.case(&format!("k --offline --no-state {seen} -e copied.log {more}"));
        assert_cause(&offline("--tz local"), "failover_restore", &["likely", "possible"]);
        let unfixed = offline("");
        assert!(unfixed["confidence"] != "likely" && unfixed["gaps"].to_string().contains("--tz"), "{unfixed:#}");
    });
}

#[test]
fn another_servers_restart_is_not_blamed() {
    let build = newest_build();
    let (keycase, server) = (Keycase::new(), Server::start(&build, &[]));
    server.run("SET k v");
    let seen = seen_now(&server);
    let other = Server::start(&build, &[]);
    server.run("DEL k");
    let case = keycase.case(&format!("k -u {} {seen} --tz local -e {}", server.url(), other.dir().display()));
    assert!(case["cause"] != "failover_restore" && case["gaps"].to_string().contains("another server"), "{case:#}");
}

#[test]
fn the_logs_of_a_sentinel_failover_show_the_write_that_it_lost() {
    on_every_build(|build| {
        let (keycase, mut primary) = (Keycase::new(), Server::start(build, &[]));
        let replica = replica_of(&primary, &[]);
        let sentinel = sentinel_for(&primary);
        cut_link(&replica);
        primary.run("SET k v");
        let seen = seen_now(&primary);
        primary.kill();
        wait_until("the switch", || sentinel.log().contains("+switch-master"));
        let logs = [&primary, &replica, &sentinel].map(|server| format!("-e {}/redis.log", server.dir().display()));
        let case = keycase.case(&format!("k -u {} {seen} {}", sentinel.url(), logs.join(" ")));
        assert_cause(&case, "failover_restore", &["likely", "possible"]);
    });
}

#[test]
fn a_kill_for_lack_of_memory_is_named_as_how_the_run_ended() {
    let (keycase, mut server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    server.run("SET k v");
    let seen = seen_now(&server);
    let written = now();
    wait_until("a later second", || now().ms_since(written) > 1100);
    let kill =
        format!("{} host kernel: Out of memory: Killed process {} (redis-server)", rfc3339(now()), server.process_id());
    fs::write(server.dir().join("kern.log"), kill).unwrap();
    server.restart();
    let case = keycase.case(&format!("k -u {} {seen} -e {}", server.url(), server.dir().display()));
    assert!(case["statement"].as_str().unwrap().contains("lack of memory"), "{case:#}");
}

#[test]
fn two_pasted_infos_make_a_window_without_the_server() {
    on_every_build(|build| {
        let (keycase, server) = (Keycase::new(), evicting_server(build, &[]));
        let before = transcript(&server, &["set k v ex 1800", "info everything", "ttl k"]);
        evict_the_key(&server);
        let after = transcript(&server, &["ttl k", "info everything"]);
        fs::write(keycase.path("chat.txt"), format!("{before}{after}")).unwrap();
        assert_cause(&keycase.case("k --offline -e chat.txt"), "eviction", &["likely", "possible"]);

        for (name, text) in [("before.txt", before), ("after.txt", after)] {
            fs::write(keycase.path(name), text).unwrap();
        }
        assert_cause(&keycase.case("--offline -e after.txt -e before.txt"), "eviction", &["likely", "possible"]);
    });
}

#[test]
fn a_transcript_is_read_in_its_order_though_nothing_dates_it() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    let case = |commands: &[&str]| {
        fs::write(keycase.path("chat.txt"), transcript(&server, commands)).unwrap();
        keycase.case("k --offline -e chat.txt")
    };
    let deleted = case(&["set k v", "ttl k", "del k", "ttl k"]);
    assert_cause(&deleted, "delete", &["proven", "likely"]);
    assert_eq!(deleted["state"], "absent");
    assert_eq!(case(&["ttl k", "set k v", "ttl k"])["state"], "present");

    let flushed = case(&["set k v", "flushall", "get k"]);
    assert!(flushed["mechanism"] == "flush" && flushed["state"] == "absent", "{flushed:#}");
    let before = transcript(&server, &["flushall", "set k v"]);
    server.run("DEL k");
    fs::write(keycase.path("chat.txt"), before + &transcript(&server, &["get k"])).unwrap();
    assert_ne!(keycase.case("k --offline -e chat.txt")["mechanism"], "flush");
}

#[test]
fn monitor_output_names_the_client_whose_command_took_the_key() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    for removal in ["DEL k", "FLUSHALL"] {
        let text = streamed(&server, "monitor", || {
            server.run("SET k v EX 600");
            let written = now();
            wait_until("a later millisecond", || now().ms_since(written) > 50);
            server.run(removal);
        });
        fs::write(keycase.path("monitor.txt"), text).unwrap();
        let case = keycase.case("k --offline -e monitor.txt");
        assert_cause(&case, "delete", &["likely"]);
        assert!(case["state"] != "present" && case["statement"].to_string().contains("from 127.0.0.1:"), "{case:#}");
    }
}

#[test]
fn lines_picked_from_two_undated_infos_point_to_a_cause_and_no_more() {
    let keycase = Keycase::new();
    let sample = |evicted, keys| format!("evicted_keys:{evicted}\nexpired_keys:9\ndb0:keys={keys},expires=0\n");
    fs::write(keycase.path("chat.txt"), format!("{}and later\n{}", sample(4, 90_000), sample(80_004, 10_000))).unwrap();
    assert_cause(&keycase.case("--offline -e chat.txt"), "eviction", &["possible"]);
}

#[test]
fn saved_notifications_name_an_eviction() {
    let (keycase, server) = (Keycase::new(), evicting_server(&newest_build(), &["notify-keyspace-events Ee"]));
    server.run("SET k v EX 1800");
    let text = streamed(&server, "psubscribe __keyevent*", || {
        evict_the_key(&server);
        server.run("CONFIG SET notify-keyspace-events E$");
    });
    fs::write(keycase.path("events.txt"), text).unwrap();
    assert_cause(&keycase.case("k --offline -e events.txt"), "eviction", &["proven", "likely"]);
    assert_cause(&keycase.case(&format!("k -u {} -e events.txt", server.url())), "eviction", &["likely"]);
}

#[test]
fn a_delete_log_on_standard_input_names_who_did_it() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    server.run("SET k v");
    let seen = seen_now(&server);
    server.run("DEL k");
    let record = json!({"time": now().0, "command": "DEL", "key": "k", "caller": "checkout", "request_id": "r-81"});
    fs::write(keycase.path("deletes"), record.to_string()).unwrap();
    let arguments = shlex::split(&format!("why k -u {} {seen} -e - --format json", server.url())).unwrap();
    let input = fs::File::open(keycase.path("deletes")).unwrap();
    let case = &support::Outcome::of(keycase.command().args(arguments).stdin(input)).json()["cases"][0];
    assert_cause(case, "delete", &["likely"]);
    assert!(["checkout", "r-81"].iter().all(|it| case["statement"].as_str().unwrap().contains(it)), "{case:#}");
}

#[test]
fn a_conf_stands_in_for_a_blocked_config_command() {
    let server = Server::start(&newest_build(), &["rename-command CONFIG \"\"", "masterauth hunter2", "hz 17"]);
    let (keycase, conf) = (Keycase::new(), server.dir().with_file_name("redis.conf"));
    let gaps = |more: &str| keycase.case(&format!("k --no-state -u {} {more}", server.url()))["gaps"].to_string();
    assert!(gaps("").contains("--config") && !gaps(&format!("--config {}", conf.display())).contains("hunter2"));
    fs::write(keycase.path("notes.txt"), "hello").unwrap();
    assert!(keycase.line(&format!("why k -u {} --config notes.txt", server.url())).refusal().contains("notes.txt"));
}

#[test]
fn prometheus_dates_an_eviction_that_is_over_and_a_restart_that_hid_it() {
    let (keycase, mut server) = (Keycase::new(), evicting_server(&newest_build(), &[]));
    let scraper = Scraper::of(&[&server]);
    server.run("SET k v EX 1800");
    scraper.catch_up(&server);
    let seen = seen_now(&server);
    scraper.catch_up(&server);
    evict_the_key(&server);
    scraper.catch_up(&server);
    let why = |seen: &str, more: &str| keycase.case(&format!("--no-state {seen} --prometheus {} {more}", scraper.url));
    let live = format!("k -u {}", server.url());
    assert_cause(&why(&seen, &live), "eviction", &["likely"]);
    assert_cause(&why(&seen, "k --offline"), "eviction", &["likely", "possible"]);

    server.restart();
    scraper.catch_up(&server);
    let after_the_restart = why(&seen, &live);
    assert_ne!(support::status(&after_the_restart, "failover_restore"), "ruled_out");
    let eviction = after_the_restart["candidates"].as_array().unwrap().iter().find(|it| it["cause"] == "eviction");
    assert!(eviction.unwrap()["because"].to_string().contains("evicted"), "{after_the_restart:#}");

    server.run_all((0..500).map(|n| format!("SET other:{n} v")));
    let seen = seen_now(&server);
    scraper.catch_up(&server);
    server.restart();
    scraper.catch_up(&server);
    assert_cause(&why(&seen, "--offline --selector pod=cache-0"), "failover_restore", &["likely"]);
}

#[test]
fn prometheus_credentials_come_from_the_environment_and_reach_no_report() {
    let (keycase, scraper) = (Keycase::new(), super::prometheus::guarded());
    let why = |password: &str| {
        let mut command = keycase.command();
        command.args(["why", "k", "--offline", "-v", "--prometheus", &scraper.url, "--prometheus-user", "me"]);
        command.arg("--prometheus-cacert").arg(scraper.path("cert.pem"));
        support::Outcome::of(command.env("KEYCASE_PROMETHEUS_PASSWORD", password))
    };
    assert!(!why("hunter2").ok().contains("hunter2"));
    assert!(why("hunter3").refusal().contains("rejected the credentials"));
}

#[test]
fn cloudwatch_counts_name_eviction_only_in_the_window_that_holds_them() {
    let keycase = Keycase::new();
    let minutes: Vec<_> = (0..120).map(|minute| 1_770_112_800 + minute * 60).collect();
    let series = |label, value: fn(usize) -> u64| {
        let values: Vec<_> = (0..120).map(value).collect();
        json!({"Label": label, "Timestamps": minutes, "Values": values})
    };
    let results = [
        series("Evictions", |minute| if (70..75).contains(&minute) { 40_000 } else { 0 }),
        series("Reclaimed", |_| 0),
        series("CurrItems", |minute| 300_000 - 40_000 * (minute.clamp(69, 74) as u64 - 69)),
        series("CurrVolatileItems", |minute| 300_000 - 40_000 * (minute.clamp(69, 74) as u64 - 69)),
    ];
    fs::write(keycase.path("export.json"), json!({"MetricDataResults": results}).to_string()).unwrap();
    let why = |key: &str, from: usize, to: usize| {
        keycase.case(&format!(
            "{key} --offline -e export.json --since {0} --seen {0} --until {1}",
            minutes[from], minutes[to]
        ))
    };
    assert_cause(&why("k", 60, 90), "eviction", &["likely", "possible"]);
    assert_cause(&why("", 60, 90), "eviction", &["likely", "possible"]);
    assert!(["k", ""].iter().all(|key| why(key, 20, 50)["cause"] != "eviction"));
}

#[test]
fn a_pasted_countdown_points_to_expiry_and_a_delete_after_the_deadline_is_not_the_cause() {
    let keycase = Keycase::new();
    let judged = |paste: &str| {
        fs::write(keycase.path("paste"), paste).unwrap();
        keycase.case("k --offline -e paste")
    };
    let countdown = |left: u32| judged(&format!("h:1> ttl k\n(integer) {left}\nh:1> ttl k\n(integer) -2\n"));
    assert_cause(&countdown(2), "ttl", &["possible"]);
    assert_cause(&countdown(3000), "unknown", &["unknown"]);
    let client = "[0 10.0.0.7:5123]";
    let late = format!(
        "1770112800.000001 {client} \"set\" \"k\" \"v\" \"EX\" \"1\"\n1770112802.000001 {client} \"DEL\" \"k\"\n"
    );
    assert_cause(&judged(&late), "ttl", &["possible", "likely"]);
}
