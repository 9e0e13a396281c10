//! What each build's own redis-cli prints.

use keycase::evidence::{Change, Finding, Removal, Ttl};

use super::*;
use crate::support::{on_every_build, wait_until};

fn changes(trace: &Trace) -> Vec<Change> {
    let change = |what| if let Happening::Key { change, .. } = what { Some(change) } else { None };
    happenings(trace).into_iter().filter_map(change).collect()
}

#[test]
fn a_pasted_info_says_what_the_server_said_and_no_cut_of_it_says_anything_else() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        server.run_all(["SET k v EX 900", "DEL x", "LPUSH k v", "NONSENSE", "SELECT 3", "SET k v"].map(String::from));
        let text = printed(&server, "info everything", "");
        let mut said = keycase::evidence::Reading::default();
        said.absorb_info(&text);

        let pasted = read(&text, &[]).readings.remove(0);
        assert_eq!((&pasted.calls, &pasted.errors, &pasted.keyspace), (&said.calls, &said.errors, &said.keyspace));
        assert!(pasted.fields.iter().all(|(name, value)| said.text(name) == Some(value)));
        assert_eq!(
            (pasted.version(), pasted.role(), pasted.counted_memory()),
            (said.version(), said.role(), said.counted_memory())
        );
        assert!(pasted.run_id().is_some() && pasted.started().unwrap().to <= now());

        let lines: Vec<_> = text.lines().collect();
        let stats = lines.iter().position(|line| line.starts_with("evicted_keys")).unwrap();
        for end in stats..lines.len() {
            let cut = read(&(lines[..end].join("\n") + "\n..."), &[]).readings.remove(0);
            assert!(cut.calls.is_none() || cut.calls == said.calls, "line {end}");
            assert!(cut.errors.is_none() || cut.errors == said.errors, "line {end}");
            assert!(cut.keyspace.is_none() || cut.keyspace == said.keyspace, "line {end}");
        }
    });
}

#[test]
fn a_transcript_gives_looks_and_changes_between_its_times() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let commands = [
            "time",
            "hset k f hunter2",
            "type k",
            "get k",
            "hgetall k",
            "expire k 9000",
            "pttl k",
            "rename k j",
            "exists k",
            "smembers k",
            "info",
        ];
        let (text, typing) = timed(|| transcript(&server, &commands));
        let trace = read(&text, &[]);
        let present: Vec<_> = trace.looks.iter().map(|look| matches!(look.finding, Finding::Present(_))).collect();
        assert_eq!(present, [true, true, true, true, false, false], "{text}");
        let [_, set, Change::TtlLeft { ms: 1..=9_000_000 }, renamed] = &changes(&trace)[..] else {
            panic!("{trace:?}")
        };
        assert_eq!([set, renamed], [&Change::TtlSet(Ttl::Some), &Change::Removed(Removal::Renamed(Some("j".into())))]);
        assert!(trace.looks.iter().all(|look| look.when.overlaps(typing) && look.when.ms() < typing.ms() + 1002));
        assert!(!format!("{trace:?}").contains("hunter2"));
    });
}

#[test]
fn a_slow_log_is_read_in_every_output_mode() {
    on_every_build(|build| {
        let server = Server::start(build, &["slowlog-log-slower-than 0"]);
        server.run_all(
            ["CLIENT SETNAME sweeper", "SET k hunter2", "HSET h k ''", "DEL a b c k", "FLUSHDB"].map(String::from),
        );
        for mode in modes(&server) {
            let text = printed(&server, &format!("{mode} slowlog get 100"), "");
            let trace = read(&text, &[]);
            let found = events(&trace);
            assert!(found.len() == 3 && found[2].what == Happening::Flush { all: false, db: None }, "{text}{found:#?}");
            assert_eq!(changes(&trace)[1], Change::Targeted { command: "del".into() }, "{text}");
            assert!(found.iter().all(|event| event.by.as_ref().unwrap().name.as_deref() == Some("sweeper")), "{text}");
            assert!(trace.readings.is_empty() && !format!("{trace:?}").contains("hunter2"), "{text}");
        }
    });
}

#[test]
fn monitor_output_is_dated_and_names_the_client() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let commands = ["SELECT 2", "SET k 'a \"b\"\n' PX 60000", "EVAL \"redis.call('del', 'k')\" 0"];
        let (text, watching) = timed(|| streamed(&server, "monitor", || server.run_all(commands.map(String::from))));
        let trace = read(&text, &[]);
        let [written, deleted] = events(&trace)[..] else { panic!("{text}") };
        let change = Change::Written {
            command: "set".into(),
            type_name: Some("string".into()),
            ttl: Some(Ttl::Until(written.when.from.plus_ms(60_000))),
        };
        assert_eq!(written.what, Happening::Key { key: "k".into(), db: Some(2), change });
        assert!(watching.encloses(deleted.when) && deleted.by.is_some(), "{text}");
    });
}

#[test]
fn saved_notifications_tell_expiry_from_a_command() {
    on_every_build(|build| {
        let server = Server::start(build, &["notify-keyspace-events KEA"]);
        for mode in ["--no-raw", "--raw", "--csv"] {
            let text = streamed(&server, &format!("{mode} psubscribe __key*"), || {
                server.run("SET k v PX 1");
                wait_until("the expiry", || !server.get::<bool>("EXISTS k"));
                server.run_all(["SADD k m", "SREM k m"].map(String::from));
            });
            let removal = |change| if let Change::Removed(how) = change { Some(how) } else { None };
            let removals: Vec<_> = changes(&read(&text, &[])).into_iter().filter_map(removal).collect();
            assert_eq!(removals, [Removal::Expired, Removal::Emptied("srem".into())], "{text}");
        }
    });
}
