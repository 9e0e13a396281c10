//! Narrowing, following, triggers, retention, and servers that allow little.

use keycase::files::snapshot;
use serde_json::Value;

use super::watch::{ENABLE, Watch, delete_unseen, fill, flags, halve_memory, sets};
use crate::support::{Keycase, Server, free_port, newest_build, on_every_build, wait_until};

#[test]
fn match_narrows_on_the_server_and_other_keys_are_not_covered() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let watch = Watch::start(&server, "--enable-notifications --match 'cart:*'");
        let sent = server.number("total_net_output_bytes");
        server.run_all(sets(&"other".repeat(2000), 500));
        assert!(server.number("total_net_output_bytes") - sent < 2_000_000);
        watch.proves_a_delete(&server, "cart:1");

        let source = watch.read(&["cart:1", "other"]);
        assert_eq!((flags(&server), &source.traces[0].coverage[0].blind_to), ("AK".into(), &vec!["other".into()]));
        watch.reports_gap("only keys that match cart:*");
        assert!(watch.read(&[]).traces[0].coverage.is_empty());
    });
}

#[test]
fn removals_only_adds_few_flags_and_does_not_claim_to_see_writes() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, "--enable-notifications --removals-only");
    watch.proves_a_delete(&server, "k");
    let sees = watch.read(&["k"]).traces[0].coverage[0].sees;
    assert!(sees.commands && sees.expiry && sees.eviction && !sees.writes);
    assert!(watch.changes(&server, "k").len() == 1 && !flags(&server).contains(['A', '$']));
}

#[test]
fn either_family_of_channels_or_both_gives_each_event_once_even_with_config_blocked() {
    for letters in ["AK", "AE", "AKE"] {
        for (blocked, options) in [
            ("", ""),
            ("", "--match 'k*'"),
            ("rename-command CONFIG ''", "--match 'k*'"),
            ("rename-command CONFIG ''", ENABLE),
        ] {
            let server = Server::start(&newest_build(), &[&format!("notify-keyspace-events {letters}"), blocked]);
            let mut watch = Watch::start(&server, options);
            let moment = delete_unseen(&server, "k1");
            delete_unseen(&server, "j");
            watch.catch_up(&server);
            delete_unseen(&server, "k2");
            watch.stop();
            let recorded = ["k1", "k2", "j"].map(|key| watch.changes(&server, key).len());
            assert_eq!(
                recorded,
                [2, 2, if options.contains("match") { 0 } else { 2 }],
                "{letters} {blocked} {options}"
            );
            assert!(watch.covers(&server, moment) || !blocked.is_empty());
            assert_eq!(watch.read(&["k1"]).traces[0].coverage[0].sees.writes, blocked.is_empty());
        }
    }
}

#[test]
fn a_user_who_may_not_subscribe_still_gets_the_counters() {
    let server = Server::start(&newest_build(), &["user default on nopass ~* &* +@all -psubscribe"]);
    let watch = Watch::start(&server, "");
    assert!(watch.said().contains("Recording only the counters") && watch.said().contains("refuses PSUBSCRIBE"));
    wait_until("readings", || watch.read(&[]).traces.first().is_some_and(|trace| trace.readings.len() > 2));
    watch.reports_gap("covers none of the window");
}

#[test]
fn follow_prints_removals_with_any_key_as_text() {
    let server = Server::start(&newest_build(), &["notify-keyspace-events AE"]);
    let (text, json) = (Watch::start(&server, "--follow"), Watch::start(&server, "--follow --format json"));
    server.run_all(["SET 'a\x1b[2J\nb' v", "DEL 'a\x1b[2J\nb'", "FLUSHALL"].map(String::from));
    wait_until("two lines each", || [&text, &json].iter().all(|watch| watch.printed().matches('\n').count() == 2));

    assert!(text.printed().contains(r"db 0 deleted a\x1b[2J\nb") && text.printed().contains(" flush\n"));
    let lines: Vec<Value> = json.printed().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let removal = lines.iter().find(|line| line["event"] == "del").unwrap();
    assert_eq!((&removal["key"], &removal["cause"]), (&r"a\x1b[2J\nb".into(), &"delete".into()));
}

#[test]
fn each_kind_of_incident_saves_one_snapshot_within_the_cool_down() {
    let mut server = Server::start(&newest_build(), &["maxmemory-policy allkeys-random"]);
    let mut watch = Watch::start(&server, "--enable-notifications --trigger");
    for _ in 0..2 {
        server.run("FLUSHALL");
        watch.catch_up(&server);
    }
    fill(&server);
    halve_memory(&server);
    watch.await_words("for the eviction");
    server.restart();
    watch.await_words("for the restart");

    let saved = watch.files(".snapshot.json");
    let kinds: Vec<_> = saved.iter().map(|path| path.to_str().unwrap().rsplit('-').next().unwrap()).collect();
    assert_eq!(kinds, ["flush.snapshot.json", "eviction.snapshot.json", "restart.snapshot.json"]);
    assert!(snapshot::read(&saved[1]).unwrap().traces[0].readings[0].number("evicted_keys") > Some(0));
}

#[test]
fn old_segments_are_deleted_and_other_files_are_not() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    std::fs::write(watch.folder().join("notes.txt"), "mine").unwrap();
    watch.proves_a_delete(&server, "old");
    watch.stop();
    watch.resume(&server, "--enable-notifications --retain 2s");
    let so_far = watch.files(".seg");
    wait_until("the segments of both runs to go", || so_far.iter().all(|segment| !segment.exists()));
    assert_eq!(watch.changes(&server, "old"), []);
    watch.reports_gap("covers nothing before");
    assert_eq!(watch.files("notes.txt").len(), 1);
}

#[test]
fn a_second_recorder_on_the_folder_is_refused_and_disturbs_nothing() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    let refusal = watch.keycase.line(&format!("watch -u {} -o rec {ENABLE}", server.url())).refusal();
    assert!(refusal.contains("another keycase watch is recording to rec"), "{refusal}");
    watch.proves_a_delete(&server, "k");
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    std::fs::write(keycase.path("file"), "").unwrap();
    for (port, options, words) in [
        (free_port(), "-o rec", "connection was refused"),
        (server.port, "-o file", "cannot record to file"),
        (server.port, "-o rec --interval 0s", "from 50ms"),
        (server.port, "-o rec --max-size 5", "at least 1MiB"),
        (server.port, "-o rec --match ''", "--match is empty"),
        (server.port, "-o rec --trigger fire", "eviction, flush, restart, failover"),
    ] {
        let refusal = keycase.line(&format!("watch -p {port} {options}")).refusal();
        assert!(refusal.contains(words) && !keycase.path("rec").exists(), "{refusal}");
    }
}
