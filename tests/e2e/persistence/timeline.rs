//! `keycase timeline`, through the real binary.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::dataset::{DEADLINE_MS, write_every_type};
use super::{aof_of, aof_path, leave_this_second, logging_server};
use crate::support::{Keycase, Outcome, Server, cluster, newest_build, on_every_build, replica_of};

fn events(keycase: &Keycase, line: &str) -> Vec<Value> {
    let timeline = keycase.line(&format!("timeline --format json {line}")).json();
    assert_eq!(timeline["format"], 1);
    timeline["events"].as_array().unwrap().clone()
}

/// The kinds of those events that are among `wanted`, in order.
fn kinds<'e>(events: &'e [Value], wanted: &[&str]) -> Vec<&'e str> {
    events.iter().map(|event| event["kind"].as_str().unwrap()).filter(|kind| wanted.contains(kind)).collect()
}

#[track_caller]
fn only<'e>(events: &'e [Value], field: &str, value: &str) -> &'e Value {
    let found: Vec<_> = events.iter().filter(|event| event[field] == value).collect();
    assert_eq!(found.len(), 1, "{value} in {events:#?}");
    found[0]
}

#[test]
fn every_key_of_a_saved_file_is_in_snapshot_with_its_database_type_and_deadline() {
    on_every_build(|build| {
        let (alone, keycase) = (Server::start(build, &[]), Keycase::new());
        alone.run("SELECT 3");
        for (server, db) in [(&alone, 3), (&cluster(build, 1, &[])[0], 0)] {
            let names = write_every_type(server);
            server.run("SAVE");
            let file = server.dir().join("dump.rdb");
            let events = events(&keycase, &format!("--offline -e {} -- {}", file.display(), names.join(" ")));
            let found: Vec<_> = events.into_iter().filter(|event| event["kind"] == "in_snapshot").collect();
            for (index, name) in names.iter().enumerate() {
                let (event, type_name) = (only(&found, "key", name), server.get::<String>(&format!("TYPE {name}")));
                let deadline = json!((index % 2 == 0).then_some(DEADLINE_MS));
                assert_eq!((&event["db"], &event["type"]), (&json!(db), &json!(type_name)));
                assert_eq!((event.get("deadline_ms"), &event["origin"]), (Some(&deadline), &json!(file)));
            }
        }
    });
}

#[test]
fn a_folder_and_a_live_look_make_one_story_in_order() {
    on_every_build(|build| {
        let (server, keycase) = (logging_server(build, &[]), Keycase::new());
        leave_this_second();
        server.run_all(["HSET k a 1", "EXPIRE k 900", "RENAME k other"].map(String::from));
        let events = events(&keycase, &format!("k -u {} -e {}", server.url(), server.dir().display()));
        let story = ["started", "written", "ttl_set", "removed", "absent"];
        assert_eq!(kinds(&events, &story), story);
        let removal = only(&events, "kind", "removed");
        assert_eq!((&removal["how"], &removal["text"]), (&json!("renamed"), &json!("renamed to other")));
        assert!(only(&events, "kind", "started")["place"].as_str().unwrap().starts_with("line "));

        let (part, byte) = removal["place"].as_str().unwrap().rsplit_once("byte ").unwrap();
        let file = if part.is_empty() { aof_path(&server) } else { aof_path(&server).join(part.trim()) };
        assert!(fs::read(file).unwrap()[byte.parse().unwrap()..].starts_with(b"*3\r\n$6\r\nRENAME\r\n"));
    });
}

#[test]
fn a_removal_that_is_dated_to_its_second_stands_between_the_looks_of_that_second() {
    let (server, keycase) = (logging_server(&newest_build(), &[]), Keycase::new());
    let look = |file: &str| keycase.line(&format!("snapshot k -u {} -o {file} --no-state", server.url())).ok();
    server.run("SET k v");
    leave_this_second();
    look("a.json");
    server.run("DEL k");
    look("b.json");
    let events = events(&keycase, &format!("k -u {} -e {} -e a.json -e b.json", server.url(), server.dir().display()));
    let story = ["written", "present", "removed", "absent", "absent"];
    assert_eq!(kinds(&events, &story), story);
}

#[test]
fn readings_show_restarts_changes_of_role_and_counters_that_rose() {
    let (primary, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    let mut replica = replica_of(&primary, &[]);
    let snapshot =
        |server: &Server, name| keycase.line(&format!("snapshot k --no-discover -u {} -o {name}", server.url())).ok();
    snapshot(&replica, "first.json");
    replica.run("REPLICAOF NO ONE");
    replica.run_all((0..200).map(|index| format!("SET key:{index} v")).chain(["SET k v".into()]));
    snapshot(&replica, "second.json");
    replica.run("FLUSHALL");
    let ask = |server: &Server| {
        events(&keycase, &format!("k --no-discover -u {} -e first.json -e second.json", server.url()))
    };
    let events = ask(&replica);
    for story in [["role_changed", "keys_fell"], ["present", "absent"]] {
        assert!(kinds(&events, &story).ends_with(&story), "{events:#?}");
    }
    assert_eq!(only(&events, "how", "flushes")["count"], 1);
    assert_eq!(only(&events, "kind", "keys_fell")["count"], 201);

    replica.restart();
    assert_eq!(kinds(&ask(&replica), &["started"]).len(), 2);
}

#[test]
fn a_log_and_an_older_rdb_tell_of_a_restore() {
    let (mut server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    server.run("SAVE");
    leave_this_second();
    server.restart();
    let events = events(&keycase, &format!("k --offline --tz local -e {}", server.dir().display()));
    assert_eq!(kinds(&events, &["not_in_snapshot", "started"]).last(), Some(&"started"));
    assert!(events.iter().any(|event| event["text"].as_str().unwrap().starts_with("the server started from an RDB")));
}

fn with_old_aof() -> Keycase {
    let keycase = Keycase::new();
    let lines = "#TS:1700000000; SET k secret PXAT 1700001800000; #TS:1700000060; SELECT 2; SADD k secret; \
                 #TS:1700000600; SELECT 0; RENAME k \x1b[2J";
    fs::write(keycase.path("incident.aof"), aof_of(lines.split("; "))).unwrap();
    keycase
}

#[test]
fn the_text_has_a_line_for_each_event_with_its_origin_and_no_value() {
    let text = with_old_aof().line("timeline k --offline -e incident.aof --note '2023-11-14 22:20:00 deploy'").ok();
    let expected = r"Timeline of k in db 0
2023-11-14 22:13:20 to 22:23:20 +00:00

 Time             What                                                     Source
 before 22:13:20  the AOF's history begins, without the data before it     incident.aof
 22:13:20         written by SET: string, deadline 22:43:20 (in 30 min)    incident.aof byte 16
 22:14:20         db 2: written by SADD: set                               incident.aof byte 117
 22:20:00         deploy                                                   --note
 22:23:20         renamed to \x1b[2J                                       incident.aof byte 189
";
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(&text).starts_with(&words(expected)), "{text}");
    assert!(text.contains("SHA-256") && !text.contains("secret"), "{text}");
}

#[test]
fn a_window_hides_what_lies_outside_it_and_says_so() {
    let line = "timeline k --offline -e incident.aof --since '2023-11-14 22:20' --format json";
    let timeline = with_old_aof().line(line).json();
    assert_eq!(kinds(timeline["events"].as_array().unwrap(), &["written", "removed"]), ["removed"]);
    assert_eq!(timeline["gaps"], json!(["Not shown, as outside the window: 3 events."]));
}

#[test]
fn a_file_can_come_down_a_pipe_and_a_cut_one_cannot_tell() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    server.run_all(["SET k v", "SAVE"].map(String::from));
    let whole = fs::read(server.dir().join("dump.rdb")).unwrap();
    fs::write(keycase.path("cut"), &whole[..whole.len() - 3]).unwrap();
    let mut command = keycase.command();
    command.args(["timeline", "k", "other", "--offline", "-e", "-"]).stdin(File::open(keycase.path("cut")).unwrap());
    let outcome = Outcome::of(&mut command);
    assert_eq!(outcome.stderr, "");
    let text = outcome.ok();
    assert!(text.contains("in the file: string, no TTL") && text.contains("standard input byte "), "{text}");
    assert!(text.contains("cannot tell, from byte ") && !text.contains("not in the file"), "{text}");
}

#[test]
fn an_old_file_without_time_marks_is_shown_when_no_window_is_given() {
    let keycase = Keycase::new();
    fs::write(keycase.path("appendonly.aof"), aof_of(["SET k v", "del k"])).unwrap();
    let file = File::open(keycase.path("appendonly.aof")).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(1_700_000_000)).unwrap();
    let events = events(&keycase, "k --offline -e appendonly.aof");
    let removal = only(&events, "kind", "removed");
    assert_eq!((&removal["from_ms"], &removal["to_ms"]), (&Value::Null, &json!(1_700_000_002_000_i64)));
}

#[test]
fn names_stay_text_in_every_format_and_redaction_hides_them() {
    let keycase = Keycase::new();
    fs::write(keycase.path("appendonly.aof"), aof_of(["SET token:hunter2 v", "RENAME token:hunter2 <img>"])).unwrap();
    let shown =
        |options: &str| keycase.line(&format!("timeline token:hunter2 --offline -e appendonly.aof {options}")).ok();
    assert!(shown("--format markdown").contains("renamed to &#60;`img`&#62;"));
    assert!(shown("--format html").contains("renamed to &lt;img&gt;"));
    let redacted = shown("--redact");
    assert!(
        redacted.contains("renamed to") && !redacted.contains("hunter2") && !redacted.contains("<img>"),
        "{redacted}"
    );
}
