//! A bundle from each kind of evidence gives the same cases offline, and the same verdict when redacted.

use super::*;
use crate::support::{cluster, replica_of};

/// Saves `why LINE`, judges the bundle on a machine in another zone with none of the files, and returns the report.
#[track_caller]
pub fn replays(keycase: &Keycase, line: &str, kind: &str) -> Value {
    let run = |keycase: &Keycase, zone: &str, line: &str| {
        Outcome::of(keycase.command().env("TZ", zone).args(shlex::split(line).unwrap())).json()
    };
    let report = run(keycase, "UTC", &format!("why {line} --format json --save case.tar.gz --force"));
    assert!(report["sources"].as_array().unwrap().iter().any(|source| source["kind"] == kind), "{report:#}");
    schema::assert_valid(&report);

    let colleague = Keycase::new();
    fs::copy(keycase.path("case.tar.gz"), colleague.path("mail")).unwrap();
    assert_eq!(run(&colleague, "Asia/Tokyo", "why --offline -e mail --format json"), report);
    assert_eq!(run(&colleague, "Asia/Tokyo", "report mail --format json"), report);
    let redacted = run(&colleague, "UTC", "why --offline -e mail --format json --redact --save outside");
    assert_eq!(conclusions(&redacted), conclusions(&report), "{redacted:#}\n{report:#}");
    assert_eq!(run(&colleague, "UTC", "why --offline -e outside --format json"), redacted);
    report
}

#[track_caller]
fn assert_cause(report: &Value, cause: &str) {
    assert_eq!(report["cases"][0]["cause"], cause, "{report:#}");
}

#[test]
fn live_looks_snapshots_settings_and_earlier_runs_replay() {
    on_every_build(|build| {
        let (keycase, server) = (Keycase::new(), evicting(build, &[]));
        let target = format!("cart:9 -u {} -n 2", server.url());
        server.run_all(["SELECT 2".into(), "SET cart:9 v EX 600".into()]);
        keycase.line(&format!("snapshot {target} -o before.json --no-state")).ok();
        assert_cause(&replays(&keycase, &target, "live"), "present");
        evict(&server, "cart:9");
        assert_cause(&replays(&keycase, &format!("{target} --note '1s deploy'"), "state"), "eviction");
        fs::write(keycase.path("redis.conf"), "maxmemory 4mb\nmaxmemory-policy allkeys-random\n").unwrap();
        let given = format!("{target} --no-state -e before.json --config redis.conf --tz Europe/Berlin --ttl 10m");
        assert_cause(&replays(&keycase, &given, "config"), "eviction");
    });
}

#[test]
fn an_aof_an_rdb_and_a_log_replay_and_stay_tied_under_unusual_names() {
    on_every_build(|build| {
        let config = ["appendonly yes", "appendfsync always", "appendfilename shop.aof", "dbfilename shop.rdb"];
        let (keycase, server) = (Keycase::new(), Server::start(build, &config));
        server.run_all(["RPUSH jobs:1 v", "SAVE", "LPOP jobs:1"].map(String::from));
        let line = format!("jobs:1 -u {} -e {} --no-state", server.url(), server.dir().display());
        let report = replays(&keycase, &line, "aof");
        assert_cause(&report, "delete");
        assert_eq!(report["cases"][0]["confidence"], "proven");
        let rdb = report["sources"].as_array().unwrap().iter().find(|source| source["kind"] == "rdb").unwrap();
        assert_eq!(rdb["bytes"], server.dir().join("shop.rdb").metadata().unwrap().len());
        assert_eq!(rdb["sha256"].as_str().unwrap().len(), 64);
        replays(&keycase, &format!("jobs:1 --offline -e {}", server.dir().display()), "log");
    });
}

#[test]
fn a_restart_that_lost_the_key_replays_with_its_replica() {
    let keycase = Keycase::new();
    let mut server = Server::start(&newest_build(), &["repl-diskless-sync yes"]);
    let _replica = replica_of(&server, &[]);
    server.run("SET cart:9 v");
    keycase.line(&format!("snapshot cart:9 -u {} -o before.json", server.url())).ok();
    server.restart();
    let line = format!("cart:9 -u {} -e before.json -e {}/redis.log", server.url(), server.dir().display());
    assert_cause(&replays(&keycase, &line, "snapshot"), "failover_restore");
}

#[test]
fn a_recording_replays_for_a_key_and_for_a_pattern() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    server.run_all((0..500).map(|n| format!("SET cart:{n} v")).chain((0..500).map(|n| format!("DEL cart:{n}"))));
    watch.catch_up(&server);
    assert_cause(&replays(&watch.keycase, &format!("cart:9 -u {} -e rec", server.url()), "recording"), "delete");
    replays(&watch.keycase, &format!("--match 'cart:*' -u {} -e rec", server.url()), "recording");
}

#[test]
fn pastes_delete_logs_and_exported_metrics_replay() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    server.run_all((0..100).map(|n| format!("SET cart:{n} v")));
    let before: String = server.get("INFO everything");
    server.run("FLUSHALL");
    fs::write(keycase.path("pasted"), before + &server.get::<String>("INFO everything")).unwrap();
    replays(&keycase, "--offline -e pasted", "paste");

    let deleted = r#"{"time":"2026-02-03T10:00:00Z","command":"DEL","key":"cart:9","caller":"checkout"}"#;
    fs::write(keycase.path("deletes"), deleted).unwrap();
    replays(&keycase, "cart:9 --offline -e deletes", "delete_log");
    let rows = (0..20_u64).map(|n| format!("{},{},0\n", 1_770_112_800_000 + n * 60_000, n.saturating_sub(10) * 9000));
    let export = "Time,redis_evicted_keys_total,redis_expired_keys_total\n".to_owned() + &String::from_iter(rows);
    fs::write(keycase.path("export.csv"), export).unwrap();
    replays(&keycase, "cart:9 --offline -e export.csv --seen 2026-02-03T10:05:00Z", "metrics");
}

#[test]
fn prometheus_history_replays_without_prometheus() {
    let (keycase, server) = (Keycase::new(), evicting(&newest_build(), &[]));
    let scraper = crate::textual::scraper::Scraper::of(&[&server]);
    crate::triage::incident::outwait_uptime_rounding();
    server.run("SET cart:9 v");
    let seen = chrono::Utc::now().timestamp_millis();
    scraper.catch_up(&server);
    evict(&server, "cart:9");
    scraper.catch_up(&server);
    let line = format!("cart:9 -u {} --seen {seen} --prometheus {}", server.url(), scraper.url);
    assert_cause(&replays(&keycase, &line, "prometheus"), "eviction");
}

#[test]
fn a_redacted_key_stays_on_its_own_cluster_node() {
    let (keycase, nodes) = (Keycase::new(), cluster(&newest_build(), 3, &[]));
    let keys: Vec<_> = (0..12).map(|n| format!("cart:{n}")).collect();
    nodes.iter().for_each(|node| node.run_all(keys.iter().map(|key| format!("SET {key} v"))));
    let target = format!("{} -u {}", keys.join(" "), nodes[0].url());
    keycase.line(&format!("snapshot {target} -o before.json")).ok();
    nodes[1].run("FLUSHALL");
    let report = replays(&keycase, &format!("{target} -e before.json"), "live");
    let causes: Vec<_> = report["summary"].as_array().unwrap().iter().map(|group| &group["cause"]).collect();
    assert_eq!(causes, ["delete", "present"]);
}

#[test]
fn an_intrusion_is_still_named_when_redacted() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &["dbfilename shell.php"]));
    server.run_all(["FLUSHALL", "SET backup1 x", "SET backup2 x"].map(String::from));
    replays(&keycase, &format!("cart:9 -u {}", server.url()), "live");
    let text = keycase.line("why --offline -e case.tar.gz --redact").ok().replace("\n     ", " ");
    assert!(text.contains("intrusion") && text.contains("backup1, backup2") && text.contains(".php"), "{text}");
}

#[test]
fn beside_a_new_look_the_saved_one_is_an_earlier_sighting() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    let target = format!("-u {} --no-state", server.url());
    server.run("SET cart:9 v");
    keycase.line(&format!("why cart:9 {target} --save then.tar.gz")).ok();
    server.run("FLUSHALL");
    let report = replays(&keycase, &format!("{target} -e then.tar.gz"), "snapshot");
    let case = &report["cases"][0];
    assert_eq!([&case["key"], &case["state"], &case["mechanism"]], ["cart:9", "absent", "flush"], "{report:#}");
    assert_eq!(report["sources"].as_array().unwrap().iter().filter(|source| source["kind"] == "live").count(), 1);
    let both = keycase.case("--offline -e then.tar.gz -e case.tar.gz");
    assert_eq!([&both["state"], &both["mechanism"]], ["absent", "flush"], "{both:#}");
}

#[test]
fn evidence_that_arrives_later_sharpens_the_verdict_and_is_never_counted_twice() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &["appendonly yes", "appendfsync always"]));
    server.run_all(["RPUSH jobs:1 v", "LPOP jobs:1", "RPUSH jobs:1 v", "LPOP jobs:1"].map(String::from));
    let cold = keycase.case(&format!("jobs:1 -u {} --no-state --save cold.tar.gz", server.url()));
    assert_ne!(cold["confidence"], "proven");
    let files = format!("-e {}", server.dir().display());
    let warm = keycase.case(&format!("--offline -e cold.tar.gz {files} --save warm.tar.gz"));
    assert_eq!([&warm["cause"], &warm["mechanism"]], ["delete", "emptied"], "{warm:#}");

    server.run("SET other v");
    let again = keycase.line(&format!("why --offline -e warm.tar.gz -e warm.tar.gz {files} --format json")).json();
    assert_eq!(again["sources"].as_array().unwrap().iter().filter(|source| source["kind"] == "aof").count(), 1);
    assert_eq!(again["cases"][0]["mechanism"], "emptied");
}

#[test]
fn another_key_gets_none_of_what_was_said_of_the_saved_one() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    keycase.line(&format!("why cart:9 -u {} --seen 1m --ttl 1s --save case.tar.gz", server.url())).ok();
    let other = keycase.case("cart:10 --offline -e case.tar.gz");
    assert!(other["gaps"].to_string().contains("saved for other keys"), "{other:#}");
    assert!(other["cause"] != "ttl" && other["confidence"] != "proven", "{other:#}");
}

#[test]
fn what_is_typed_overrides_what_was_saved() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    let saved = format!("why k -u {} -n 2 --since 3h --until 2h --tz +08:00 --save case.tar.gz", server.url());
    keycase.line(&saved).ok();
    let again = |options: &str| keycase.line(&format!("why --offline -e case.tar.gz --format json {options}")).json();
    let (same, other) = (again(""), again("-n 0 --until now"));
    assert_eq!([&same["cases"][0]["db"], &other["cases"][0]["db"]], [2, 0]);
    assert_eq!(other["window"]["from"], same["window"]["from"]);
    assert!(other["window"]["to"].as_str() > same["window"]["to"].as_str());
    for options in ["--since 1h", "--until 4h"] {
        let window = &again(options)["window"];
        assert!(window["from"].as_str() < window["to"].as_str(), "{options}: {window}");
    }
    assert!(again("--tz UTC")["window"]["text"].as_str().unwrap().ends_with("+00:00"));
}

#[test]
fn the_timeline_of_a_bundle_is_that_of_the_day() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    let live = keycase.line(&format!("timeline cart:9 -u {} -e before.json --save case.tar.gz", server.url())).ok();
    assert_eq!(keycase.line("timeline --offline -e case.tar.gz").ok(), live);
    assert!(!keycase.line("timeline --offline -e case.tar.gz --redact").ok().contains("cart"));
}

#[test]
fn own_playbooks_are_saved_and_can_be_given_again() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    let usual = keycase.case(&format!("cart:9 -u {} -e before.json --no-state", server.url()));
    fs::write(keycase.path("acme.yaml"), format!("# acme's own\nformat: 1\ndisable: {}\n", usual["rules"])).unwrap();
    let line = format!("cart:9 -u {} -e before.json --playbooks acme.yaml --save case.tar.gz", server.url());
    let own = keycase.case(&line);
    assert_ne!(own["rules"], usual["rules"]);
    assert!(keycase.line("why --offline -e case.tar.gz").stderr.contains("other playbooks"));

    succeeds(Command::new("tar").args(["xzf", "case.tar.gz", "playbooks"]).current_dir(keycase.path("")));
    let again = keycase.line("why --offline -e case.tar.gz --playbooks playbooks --format json");
    assert_eq!(again.stderr, "");
    assert_eq!(again.json()["cases"][0], own);
    keycase.line("why --offline -e case.tar.gz --playbooks acme.yaml --redact --save outside.tar.gz").ok();
    assert!(!format!("{:?}", members(&keycase.path("outside.tar.gz"))).contains("acme"));
}
