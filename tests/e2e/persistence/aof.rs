//! What an AOF can and cannot say of a key.

use std::fs;

use keycase::evidence::{Change, Finding, Happening, Moment, OriginKind, Question, Removal, Sees, Span, Trace, Ttl};

use super::dataset::has_field_ttls;
use super::{about, aof_of, aof_path, changes, finding, is_multi_part, load, logging_server, now, read, rewrite};
use crate::support::{Server, on_every_build, wait_until};

const SECOND: i64 = 1_700_000_000;

fn trace_of(server: &Server, question: &Question) -> Trace {
    let mut source = load(&aof_path(server), question);
    assert_eq!((source.origin.kind, &source.gaps), (OriginKind::Aof, &Vec::new()));
    source.traces.remove(0)
}

fn removals(trace: &Trace, name: &str) -> Vec<Removal> {
    let removal = |change| if let Change::Removed(how) = change { Some(how) } else { None };
    changes(trace, name, 0).into_iter().filter_map(removal).collect()
}

/// The last thing that these commands, split at semicolons, show of `k`.
fn last_change(commands: &str) -> Option<Change> {
    changes(&read(&aof_of(commands.split("; ")), &about(&["k"])).traces[0], "k", 0).pop()
}

#[test]
fn each_way_of_going_is_told_as_far_as_its_record_shows() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        let commands = "SET lower v; del lower; SET several v; DEL several never; HSET emptied a 1 b 2; HDEL emptied a;
            HDEL emptied b; SET renamed v; RENAME renamed new; SET moved v; MOVE moved 3; SADD retyped a;
            SET retyped v; SET upper v; DEL upper; SET expired v PX 1; SET past v; SET past v PXAT 3600; GET past";
        let began = now();
        server.run_all(commands.split(';').map(|line| line.trim().to_owned()));
        wait_until("the expiry", || !server.get::<bool>("EXISTS expired"));
        server.run_all(["SET swapped v", "SWAPDB 0 9", "SET flushed v", "FLUSHDB"].map(String::from));
        let names = "lower several never emptied renamed moved retyped upper expired past swapped flushed";
        let trace = trace_of(&server, &about(&names.split(' ').collect::<Vec<_>>()));

        assert_eq!(removals(&trace, "lower"), [Removal::Command(Some("DEL".into()))]);
        assert_eq!(removals(&trace, "several"), [Removal::Command(Some("DEL".into()))]);
        assert_eq!(changes(&trace, "never", 0), []);
        assert_eq!(removals(&trace, "emptied"), [Removal::Emptied("HDEL".into())]);
        assert_eq!(removals(&trace, "renamed"), [Removal::Renamed(Some("new".into()))]);
        assert_eq!(removals(&trace, "moved"), [Removal::Moved(Some(3))]);
        assert!(matches!(changes(&trace, "moved", 3)[..], [Change::Written { .. }]));
        assert_eq!(removals(&trace, "retyped"), [Removal::Overwritten("SET".into()), Removal::Swapped]);
        assert_eq!(removals(&trace, "swapped"), [Removal::Swapped]);
        assert_eq!(removals(&trace, "flushed"), [Removal::Flushed]);
        for name in ["upper", "expired"] {
            assert!(matches!(removals(&trace, name)[..], [Removal::Unattributed { .. }]), "{name}");
        }
        // Later servers record a plain delete in place of the SET.
        assert!(matches!(removals(&trace, "past")[..], [Removal::PastDeadline | Removal::Unattributed { .. }]));

        let flush = trace.events.iter().find(|event| event.what == Happening::Flush { all: false, db: Some(0) });
        assert!(flush.unwrap().when.overlaps(Span::new(began, now())));
        assert_eq!(flush.unwrap().when.ms() == 999, is_multi_part(build));
        assert_eq!(trace.coverage[0].sees, Sees::ALL);
        assert!(trace.coverage[0].span.from <= began.plus_ms(20) && trace.coverage[0].span.to <= now().plus_ms(20));
    });
}

#[test]
fn a_rewrite_in_either_form_leaves_the_data_and_drops_the_history() {
    on_every_build(|build| {
        // 6.2 leaves no trace of where a rewrite without a preamble ends.
        for form in ["yes", "no"].into_iter().filter(|&form| form == "yes" || is_multi_part(build)) {
            let server = logging_server(build, &[&format!("aof-use-rdb-preamble {form}")]);
            server.run_all(["SET old v", "del old", "RPUSH k a b", "PEXPIREAT k 4102444800000"].map(String::from));
            let began = now();
            rewrite(&server);
            server.run("LPOP k 2");
            let trace = trace_of(&server, &about(&["old", "k"]));
            assert_eq!((finding(&trace, "old", 0), changes(&trace, "old", 0)), (&Finding::Absent, Vec::new()));
            let Finding::Present(held) = finding(&trace, "k", 0) else { panic!("{trace:#?}") };
            assert_eq!((held.type_name.as_deref(), held.ttl), (Some("list"), Ttl::Until(Moment(4_102_444_800_000))));
            assert_eq!(changes(&trace, "k", 0), [Change::Removed(Removal::Emptied("LPOP".into()))]);
            assert!(trace.coverage[0].span.from >= began.plus_ms(-1000), "{:?}", trace.coverage);
        }
    });
}

#[test]
fn the_expiry_of_a_last_field_is_never_put_down_to_a_client() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        server.run("HSET k a 1");
        let expiring = has_field_ttls(&server);
        server.run(if expiring { "HPEXPIRE k 30 FIELDS 1 a" } else { "HDEL k a" });
        wait_until("the hash to go", || !server.holds("k"));
        match (expiring, changes(&trace_of(&server, &about(&["k"])), "k", 0).pop().unwrap()) {
            (true, Change::Shrunk { .. } | Change::Removed(Removal::FieldsExpired)) => {}
            (false, Change::Removed(Removal::Emptied(_))) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn a_part_without_its_base_claims_nothing_of_what_came_before() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        server.run("HSET k old 1");
        rewrite(&server);
        server.run_all(["HSET k a 1", "HDEL k a", "DEL other k"].map(String::from));
        let lone = server.dir().join("incident.aof");
        let whole = fs::read(server.dir().join("appendonlydir/appendonly.aof.2.incr.aof"));
        fs::write(&lone, whole.unwrap_or_else(|_| aof_of(["HSET k a 1", "HDEL k a", "DEL other k"]))).unwrap();
        let trace = &load(&lone, &about(&["k"])).traces[0];
        let expected = [Change::Shrunk { command: "HDEL".into() }, Change::Targeted { command: "DEL".into() }];
        assert_eq!(changes(trace, "k", 0)[1..], expected);
        assert!(trace.coverage.iter().all(|coverage| coverage.span.from.bounded().is_some()));
    });
}

#[test]
fn a_name_in_a_value_or_in_another_database_is_no_match() {
    assert_eq!(last_change("SET other k; SADD other k; MSET a k b k; SUNIONSTORE other k; COPY k2 k3"), None);
    assert_eq!(last_change("SELECT 1; SET k v; del k; SELECT 0; FLUSHDB"), None);
    assert_eq!(last_change("SET other *2\r\n$3\r\ndel\r\n$1\r\nk\r\n; SORT other GET store BY k"), None);
}

#[test]
fn a_value_to_compare_with_is_not_taken_for_an_option() {
    let ttl = |commands| if let Some(Change::Written { ttl, .. }) = last_change(commands) { ttl } else { panic!() };
    assert_eq!(ttl("SET k v IFEQ keepttl"), Some(Ttl::None));
    assert_eq!(ttl("SET k v IFEQ ex PXAT 4102444800000"), Some(Ttl::Until(Moment(4_102_444_800_000))));
}

#[test]
fn a_deadline_that_a_lagging_replica_saw_pass_is_no_mistake_of_the_client() {
    let with_deadline = |seconds: i64| last_change(&format!("#TS:{SECOND}; SET k v PXAT {}", seconds * 1000));
    assert!(matches!(with_deadline(SECOND - 30), Some(Change::Written { .. })));
    assert_eq!(with_deadline(SECOND - 7200), Some(Change::Removed(Removal::PastDeadline)));
    assert_eq!(last_change("SET k v PXAT 3600; DEL k"), Some(Change::Removed(Removal::PastDeadline)));
}

#[test]
fn keys_dropped_with_their_cluster_slot_are_followed() {
    assert_eq!(last_change("SET k v; TRIMSLOTS RANGES 2 0 5 7000 8000"), Some(Change::Removed(Removal::Migrated)));
    assert!(matches!(last_change("SET k v; TRIMSLOTS RANGES 1 0 5"), Some(Change::Written { .. })));
    let command = "CLUSTER FLUSHSLOT".into();
    assert_eq!(last_change("SET k v; CLUSTER FLUSHSLOT 7629 ASYNC"), Some(Change::Targeted { command }));
}

#[test]
fn scripts_as_sent_and_unknown_commands_narrow_the_coverage() {
    let source = |line: &str| read(&aof_of([&format!("#TS:{SECOND}"), "SET k v", line]), &about(&["k", "other"]));
    let scripted = source("EVAL script 0");
    assert!(!scripted.traces[0].coverage[0].sees.commands && scripted.gaps[0].contains("1 script as sent"));
    let unknown = source("TS.DEL k 0 9");
    assert!(unknown.traces[0].coverage[0].blind_to == ["k".into()] && unknown.gaps[0].contains("TS.DEL"));
}

fn marked_removals() -> Vec<u8> {
    let lines = "#0; DEL a; #5; DEL b; UNLINK c; #6; del d; DEL e f; MULTI; DEL k; EXEC; #7; DEL g; #8; DEL h";
    let mark = |offset: &str| format!("#TS:{}", SECOND + offset.parse::<i64>().unwrap());
    aof_of(lines.split("; ").map(|line| line.strip_prefix('#').map_or(line.to_owned(), mark)))
}

#[test]
fn a_lone_removal_counts_its_like_in_the_seconds_on_either_side() {
    let trace = &read(&marked_removals(), &about(&["k", "a"])).traces[0];
    assert_eq!(removals(trace, "k"), [Removal::Unattributed { unlink: Some(false), in_transaction: true, alike: 4 }]);
    assert_eq!(removals(trace, "a"), [Removal::Unattributed { unlink: Some(false), in_transaction: false, alike: 1 }]);
    assert_eq!(trace.events.last().unwrap().when, Span::second(SECOND + 6));
}

#[test]
fn removals_before_the_keys_last_write_are_not_its_like() {
    let alike = |commands| match last_change(commands) {
        Some(Change::Removed(Removal::Unattributed { alike, .. })) => alike,
        other => panic!("{other:?}"),
    };
    assert_eq!(alike("DEL a; SET k v; DEL b; DEL c; APPEND k v; DEL d; DEL k; DEL e"), 3);
    assert_eq!(alike("#TS:1700000000; DEL a; SET k v; DEL b; #TS:1700000001; DEL k"), 2);
    assert_eq!(alike("#TS:1700000000; SET k v; DEL b; #TS:1700000005; DEL k"), 1);
}

#[test]
fn without_keys_removals_are_tallied_by_mark_within_the_window_and_pattern() {
    let question = Question { pattern: Some("[a-e]".into()), window: Span::second(SECOND + 6), ..about(&[]) };
    let events = &read(&marked_removals(), &question).traces[0].events[1..];
    let tally = Happening::Removals { db: Some(0), how: Removal::Command(Some("DEL".into())), count: 2 };
    assert_eq!(events.iter().map(|event| (&event.what, event.when)).collect::<Vec<_>>(), [(&tally, question.window)]);
}
