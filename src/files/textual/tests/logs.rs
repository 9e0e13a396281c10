//! What a log says happened, and to which node.

use super::*;
use crate::evidence::{Loaded, Role};

/// A start at 10:00 from an RDB that is a minute old.
const START: &str = "\
1:C 03 Feb 2026 10:00:00.100 * oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo
1:C 03 Feb 2026 10:00:00.100 * Redis version=7.4.7, bits=64, commit=00000000, modified=0, pid=1, just started
1:M 03 Feb 2026 10:00:00.101 * Running mode=standalone, port=6379.
1:M 03 Feb 2026 10:00:00.102 * Server initialized
1:M 03 Feb 2026 10:00:00.402 * Loading RDB produced by version 7.4.7
1:M 03 Feb 2026 10:00:00.402 * RDB age 60 seconds
1:M 03 Feb 2026 10:00:00.500 * Done loading RDB, keys loaded: 12, keys expired: 0.
1:M 03 Feb 2026 10:00:00.500 * DB loaded from disk: 0.098 seconds
1:M 03 Feb 2026 10:00:00.500 * Ready to accept connections tcp
";

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn empty_start() -> String {
    without(&without(START, "RDB"), "DB loaded")
}

fn started(loaded: Loaded) -> Happening {
    Happening::Started { loaded }
}

#[test]
fn a_start_reads_the_same_behind_every_prefix_and_in_every_state_of_repair() {
    let json = |line: &str| serde_json::json!(format!("{line}\n"));
    let forms = [
        START.to_owned(),
        each_line(START, |line| format!("\x1b[36mcache_1  |\x1b[0m {line}")),
        each_line(START, |line| format!("2026-02-03T10:00:00.612345678Z stdout F {line}")),
        each_line(START, |line| format!("[pod/cache-0/redis] {line}")),
        each_line(START, |line| format!("cache-0 redis {line}")),
        each_line(START, |line| format!("Feb 03 10:00:00 host redis-server[1]: {line}")),
        each_line(START, |line| {
            format!(r#"{{"log":{},"stream":"stdout","time":"2026-02-03T10:00:00.6Z"}}"#, json(line))
        }),
        each_line(START, |line| format!(r#"{{"__REALTIME_TIMESTAMP":"1770112800600000","MESSAGE":{}}}"#, json(line))),
        each_line(START, |line| format!("/var/log/redis.log.1:{line}")),
        START.lines().enumerate().map(|(index, line)| format!("{}:{line}\n", index + 40)).collect(),
        each_line(START, |line| format!("> `{line}`\n")),
        each_line(START, |line| format!(" 10:00:00.12 INFO  ==> starting\n{line}\r")),
        each_line(START, |line| line.replacen("1:", "1:12:", 1)),
        START.replace('\n', ""),
        START.replace(" 2026", ""),
    ];
    for form in forms {
        let source = Case::in_utc().read(&form);
        let [trace] = &source.traces[..] else { panic!("{form}{source:#?}") };
        let saved = Some(Span::second(TEN.0 / 1000 - 60));
        assert_eq!(happenings(&source), [started(Loaded::Rdb { saved, keys: Some(12) })], "{form}");
        assert_eq!(trace.events[0].when, Span::new(TEN.plus_ms(100), TEN.plus_ms(102)), "{form}");
        assert_eq!((trace.identity.port, trace.role), (Some(6379), Some(Role::Primary)), "{form}");
        assert_eq!(trace.identity.process_ids, [1].into(), "{form}");
    }
}

#[test]
fn a_start_is_empty_only_if_no_line_of_it_can_be_missing() {
    let loaded = |text: &str| happenings(&Case::in_utc().read(text));
    assert_eq!(loaded(&empty_start()), [started(Loaded::Nothing)]);
    let cut = empty_start().replace("initialized\n", "initialized\n[...]\n");
    let newest_first: String = empty_start().lines().rev().map(|line| format!("{line}\n")).collect();
    for unsure in [cut, without(&empty_start(), "initialized"), without(START, "DB loaded"), newest_first] {
        assert!(loaded(&unsure).iter().all(|it| *it == started(Loaded::Unknown)), "{unsure}");
    }
}

#[test]
fn starts_that_were_picked_out_with_grep_count_once_each() {
    let ready = |time, socket| format!("1:M 03 Feb 2026 {time}.500 * Ready to accept connections {socket}\n");
    let picked = ready("10:00:00", "tcp") + &ready("10:00:00", "unix") + &ready("10:20:00", "tcp");
    assert_eq!(happenings(&Case::in_utc().read(&picked)), [started(Loaded::Unknown), started(Loaded::Unknown)]);
}

#[test]
fn the_oldest_format_is_read_and_its_children_are_no_nodes() {
    let source = Case::in_utc().read(
        "[81] 03 Feb 10:00:00 * Server started, Redis version 2.4.6
         [81] 03 Feb 10:00:00 * The server is now ready to accept connections on port 6380
         [81] 03 Feb 10:05:00 * Background saving started by pid 90
         [90] 03 Feb 10:05:01 * DB saved on disk
         [81] 03 Feb 10:05:02 * Background saving terminated with success",
    );
    assert_eq!(happenings(&source), [started(Loaded::Nothing), Happening::Saved]);
    assert_eq!(events(&source)[1].when, Span::new(TEN.plus_ms(300_000), TEN.plus_ms(302_999)));
    assert_eq!((source.traces.len(), source.traces[0].identity.port), (1, Some(6380)));
    assert!(has_gap(&source, "no year"));
}

#[test]
fn a_second_server_that_finds_the_port_taken_is_no_restart() {
    let second = "\
        9:C 03 Feb 2026 11:00:00.100 * oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo
        9:M 03 Feb 2026 11:00:00.101 * Running mode=standalone, port=6379.
        9:M 03 Feb 2026 11:00:00.101 # Failed listening on port 6379 (tcp), aborting.";
    assert_eq!(happenings(&Case::in_utc().read(&(empty_start() + second))), [started(Loaded::Nothing)]);
}

#[test]
fn nodes_in_one_text_are_told_apart_by_prefix_port_or_overlap_and_runs_of_one_node_are_not() {
    let later = |text: &str| text.replace("10:00:00", "10:30:00");
    let saved = "1:M 03 Feb 2026 10:40:00.000 * DB saved on disk\n";
    let nodes = |text: String| Case::in_utc().read(&text).traces.len();
    assert_eq!(nodes(START.to_owned() + &later(START)), 1);
    assert_eq!(nodes(START.to_owned() + &later(START).replace("6379", "6380")), 2);
    assert_eq!(nodes(START.to_owned() + saved + &later(START)), 2);
    assert_eq!(nodes(each_line(START, |line| format!("a_1 | {line}\nb_1 | {line}"))), 2);
}

#[test]
fn rotated_logs_share_their_node_and_another_servers_log_does_not() {
    let saved = "1:M 03 Feb 2026 12:00:00.000 * DB saved on disk\n";
    let sources = Case::in_utc().read_all(&[("redis.log", saved), ("redis.log.2.gz", START), ("other.log", saved)]);
    let ports: Vec<_> = sources.iter().map(|source| source.traces[0].identity.port).collect();
    assert_eq!(ports, [Some(6379), Some(6379), None]);
}

#[test]
fn modules_of_a_start_up_are_no_command_and_one_loaded_later_is() {
    let module = |time| format!("1:M 03 Feb 2026 {time}.101 * Module 'system' loaded from ./exp.so\n");
    let at_start = module("10:00:00") + &without(&without(&empty_start(), "tart"), "Running");
    assert_eq!(happenings(&Case::in_utc().read(&at_start)), [started(Loaded::Nothing)]);
    let later = happenings(&Case::in_utc().read(&(empty_start() + &module("11:00:00"))));
    assert_eq!(later[1], Happening::Command { name: "module load".into() });
}

#[test]
fn the_kernel_kills_the_node_with_that_process_id_and_a_child_or_another_program_is_not_it() {
    let log = empty_start().replace("1:C", "81:C").replace("1:M", "81:M")
        + "81:M 03 Feb 2026 10:05:00.000 * Background saving started by pid 90\n";
    let kernel = "\
        syslog.1:Feb  3 10:05:01 host kernel: [12.3] Out of memory: Killed process 90 (redis-server) total-vm:9kB
        syslog.1:Feb  3 10:05:02 host kernel: [12.4] Out of memory: Killed process 70 (java) total-vm:9kB
        syslog.1:Feb  3 10:05:03 host kernel: [12.5] Out of memory: Kill process 81 (redis-server) score 900
        syslog.1:Feb  3 10:05:03 host kernel: [12.5] Killed process 81 (redis-server) total-vm:9kB";
    let source = Case::in_utc().read_all(&[("redis.log", &log), ("kern", kernel)]).remove(1);
    assert_eq!(happenings(&source), [Happening::Crashed { out_of_memory: true }]);
    assert_eq!(events(&source)[0].when, Span::second(TEN.0 / 1000 + 303));
    assert_eq!(source.traces[0].identity.port, Some(6379));

    let french = "[mar. févr.  3 10:05:03 2026] Memory cgroup out of memory: Killed process 81 (valkey-server) x";
    let source = Case::in_utc().read(french);
    assert!(events(&source)[0].when == Span::UNBOUNDED && has_gap(&source, "without a date"));
}

#[test]
fn kubernetes_kills_count_for_the_servers_container_and_not_for_a_sidecar() {
    let container = |name: &str, image: &str, minute: u8| {
        format!(
            "  {name}:\n    Image:  {image}\n    State:  Running\n      Started:  Tue, 03 Feb 2026 11:09:00 +0100
                Last State:     Terminated
                  Reason:       OOMKilled
                  Finished:     Tue, 03 Feb 2026 11:0{minute}:00 +0100
                Environment:\n      REDIS_PASSWORD:  hunter2\n"
        )
    };
    let described = [("sentinel", "bitnami/redis:7", 1), ("cache", "bitnami/redis:7", 2), ("m", "a/redis_exporter", 3)];
    let described = described.map(|(name, image, minute)| container(name, image, minute)).concat();
    let yaml = "  - containerID: x\n    image: valkey/valkey:9\n    lastState:\n      terminated:\n        \
                finishedAt: \"2026-02-03T10:02:00Z\"\n        reason: OOMKilled\n    name: cache\n    state:\n";
    for text in [&described, yaml] {
        let source = Case::new().read(text);
        assert_eq!(happenings(&source), [Happening::Crashed { out_of_memory: true }], "{text}");
        assert!(events(&source)[0].when.contains(TEN.plus_ms(120_000)) && events(&source)[0].when.ms() < 10_000);
    }
}

#[test]
fn a_value_that_looks_like_a_log_line_is_not_one() {
    let forged = "1:M 03 Feb 2026 10:00:00.102 * Server initialized";
    for text in [
        format!("1770112800.1 [0 10.0.0.7:5123] \"SET\" \"x\" \"{forged}\""),
        format!("127.0.0.1:6379> lrange x 0 -1\n1) \"a\"\n2) \"{forged}\""),
        format!("127.0.0.1:6379> get x\n\"{forged}\""),
    ] {
        assert_eq!(happenings(&Case::in_utc().read(&text)), [], "{text}");
    }
}

#[test]
fn a_crash_loop_of_any_length_keeps_the_starts_in_the_window() {
    let start = |run: i64| {
        let time = Zone::UTC.civil(TEN.plus_ms(run * 60_000)).format("%d %b %Y %H:%M:%S.000");
        format!("{0}:M {time} * Server initialized\n{0}:M {time} * Ready to accept connections\n", run + 2)
    };
    let mut case = Case::in_utc();
    case.question.window = Span::new(TEN.plus_ms(HOUR), TEN.plus_ms(HOUR + 9 * 60_000));
    let source = case.read(&(0..60_000).map(start).collect::<String>());
    assert!(events(&source).len() <= 20_000 && has_gap(&source, "were kept"));
    assert_eq!(events(&source).iter().filter(|event| case.question.window.encloses(event.when)).count(), 10);
}
