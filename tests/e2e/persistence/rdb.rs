//! What is read from the RDB files of every build.

use std::collections::BTreeSet;

use keycase::evidence::{Finding, Happening, Held, Moment, OriginKind, Question, Span, Trace, Ttl};
use keycase::files::glob;
use sha2::{Digest, Sha256};

use super::dataset::{DEADLINE_MS, has_field_ttls, write_every_type};
use super::{about, finding, load, now, read};
use crate::support::{Server, cluster, newest_build, on_every_build, replica_of, wait_until};

fn saved(server: &Server, question: &Question) -> Trace {
    wait_until("a save to be allowed", || server.try_run("SAVE").is_ok());
    let mut source = load(&server.dir().join("dump.rdb"), question);
    assert_eq!((source.origin.kind, &source.gaps), (OriginKind::Rdb, &Vec::new()));
    source.traces.remove(0)
}

#[track_caller]
fn held<'t>(trace: &'t Trace, name: &str, db: u32) -> &'t Held {
    let Finding::Present(held) = finding(trace, name, db) else { panic!("{name} was not found") };
    held
}

fn assert_every_type_is_found(server: &Server, db: u32) {
    let names = write_every_type(server);
    let asked: Vec<_> = names.iter().map(String::as_str).chain(["missing"]).collect();
    let trace = saved(server, &about(&asked));
    for (index, name) in names.iter().enumerate() {
        let held = held(&trace, name, db);
        assert_eq!(held.type_name, Some(server.get(&format!("TYPE {name}"))), "{name}");
        assert_eq!(held.ttl, if index % 2 == 0 { Ttl::Until(Moment(DEADLINE_MS)) } else { Ttl::None }, "{name}");
        assert_eq!(held.fields_deadline, name.ends_with(":all").then_some(Moment(DEADLINE_MS)), "{name}");
    }
    assert_eq!(names.iter().any(|name| name.ends_with(":all")), has_field_ttls(server));
    // Asked for none of them, it skips them all, which is other code.
    let trace = saved(server, &about(&["missing"]));
    assert_eq!(finding(&trace, "missing", 0), &Finding::Absent);
    assert_eq!(trace.readings[0].db(db).unwrap().keys, names.len() as u64);
    assert_eq!(trace.readings[0].db(db).unwrap().with_ttl, names.len().div_ceil(2) as u64);
}

#[test]
fn every_type_is_found_with_its_database_and_deadline() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        server.run("SELECT 11");
        assert_every_type_is_found(&server, 11);
    });
}

#[test]
fn the_slot_markers_of_a_cluster_node_are_passed_over() {
    on_every_build(|build| assert_every_type_is_found(&cluster(build, 1, &[])[0], 0));
}

#[test]
fn the_file_tells_its_time_version_replication_position_and_digest() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let _replica = replica_of(&server, &[]);
        server.run("SET k v");
        let (before, began) = (server.number("master_repl_offset"), now());
        let trace = saved(&server, &about(&["k"]));
        let info = server.info();
        assert_eq!(trace.version, Some(server.version()));
        assert!(trace.identity.replication_ids.contains(info.text("master_replid").unwrap()));
        assert!((Some(before)..=info.number("master_repl_offset")).contains(&trace.offset));
        assert_eq!(trace.identity.folder, Some(server.dir().canonicalize().unwrap().display().to_string()));
        assert_eq!((&trace.events[0].what, trace.events[0].when), (&Happening::Saved, trace.looks[0].when));
        // The server takes whole seconds from a clock that lags a little.
        assert!(
            trace.looks[0].when.ms() == 999 && trace.looks[0].when.overlaps(Span::new(began.plus_ms(-1000), now()))
        );

        let path = server.dir().join("dump.rdb");
        let (origin, bytes) = (load(&path, &about(&["k"])).origin, std::fs::read(&path).unwrap());
        assert_eq!(origin.bytes, Some(bytes.len() as u64));
        assert_eq!(origin.crc64, Some(format!("{:016x}", crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Xz, &bytes))));
        assert_eq!(origin.sha256, Some(hex::encode(Sha256::digest(&bytes))));
    });
}

#[test]
fn idle_time_or_frequency_is_read_under_the_policy_that_saves_it() {
    on_every_build(|build| {
        let server = Server::start(build, &["maxmemory-policy allkeys-lru", "lfu-decay-time 0"]);
        server.run("SET original v");
        let payload: Vec<u8> = server.get("DUMP original");
        let restore = |option: (&str, u32)| {
            let mut command = redis::cmd("RESTORE");
            server.with_client(|client| command.arg(("k", 0, &payload, "REPLACE", option)).exec(client)).unwrap();
            held(&saved(&server, &about(&["k"])), "k", 0).clone()
        };
        assert!((49_000_000..51_000_000).contains(&restore(("IDLETIME", 50_000)).idle_ms.unwrap()));
        server.run("CONFIG SET maxmemory-policy allkeys-lfu");
        assert_eq!(restore(("FREQ", 77)).frequency, Some(77));
    });
}

#[test]
fn a_name_inside_a_value_is_no_match_and_each_database_gets_its_look() {
    let server = Server::start(&newest_build(), &[]);
    server.run_all(["SET other k", "SADD members k", "SELECT 2", "SET k v", "SELECT 5", "SADD k v"].map(String::from));
    let trace = saved(&server, &about(&["k"]));
    let found: Vec<_> = trace.looks.iter().map(|look| (look.db, look.finding == Finding::Absent)).collect();
    assert_eq!(found, [(2, false), (5, false), (0, true)]);
}

#[test]
fn compressed_names_that_begin_alike_are_told_apart() {
    let (server, mut random) = (Server::start(&newest_build(), &[]), fastrand::Rng::with_seed(6));
    let name = |_| (0..random.usize(..40)).map(|_| random.char('a'..='d')).collect::<String>() + &"x".repeat(30);
    let names: BTreeSet<_> = (0..600).map(name).collect();
    server.run_all(names.iter().step_by(2).map(|name| format!("SET {name} v")));
    let asked: Vec<_> = names.iter().map(String::as_str).step_by(3).collect();
    let trace = saved(&server, &about(&asked));
    asked
        .iter()
        .for_each(|name| assert_eq!(finding(&trace, name, 0) != &Finding::Absent, server.holds(name), "{name}"));
}

#[test]
fn a_census_counts_what_keys_would_list() {
    let server = Server::start(&newest_build(), &[]);
    let mut random = fastrand::Rng::with_seed(5);
    let mut word = |parts: &[&str]| (0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]).collect();
    let names: Vec<String> = (0..300).map(|_| word(&["a", "b", "c", "1", "*", "["])).collect();
    server.run_all(names.iter().map(|name| format!("SET {name} v")));
    let names: Vec<String> = server.get("KEYS *");
    for round in 0..300 {
        let pattern: String = word(&["a", "b", "1", "*", "*", "?", "[a-b]", "[^a]", "[c1]", "\\*", "\\[", "[c-a]"]);
        let listed = server.get::<Vec<String>>(&format!("KEYS '{pattern}'")).len();
        let matched = names.iter().filter(|name| glob::matches(pattern.as_bytes(), name.as_bytes())).count();
        assert_eq!(matched, listed, "{pattern}");
        if round < 10 {
            let question = Question { pattern: Some(pattern.as_str().into()), ..about(&[]) };
            assert_eq!(saved(&server, &question).census.unwrap().matched, listed as u64, "{pattern}");
        }
    }
    assert_eq!(saved(&server, &about(&[])).census.unwrap().matched, names.len() as u64);
}

#[test]
fn a_file_without_a_checksum_is_read_and_says_so() {
    let server = Server::start(&newest_build(), &["rdbchecksum no"]);
    server.run("SAVE");
    let source = load(&server.dir().join("dump.rdb"), &about(&["k"]));
    assert_eq!(finding(&source.traces[0], "k", 0), &Finding::Absent);
    assert!(source.gaps[0].contains("has no checksum"), "{:?}", source.gaps);
}

#[test]
fn an_end_without_a_checksum_in_the_midst_of_a_file_is_damage() {
    let trace = &read(b"REDIS0012\xff\0\0\0\0\0\0\0\0\x00\x01k\x01v\xff", &about(&["k"])).traces[0];
    assert!(matches!(finding(trace, "k", 0), Finding::Unknown(_)), "{trace:?}");
}

#[test]
fn a_file_of_version_3_has_deadlines_in_seconds_scores_as_text_and_no_date() {
    let file = b"REDIS0003\xfe\x01\x03\x01z\x02\x01a\x031.5\x01b\xfe\xfd\x00\x00\x00\x50\x00\x01k\x01v\xff";
    let trace = &read(file, &about(&["k"])).traces[0];
    assert_eq!(held(trace, "k", 1).ttl, Ttl::Until(Moment::from_seconds(0x5000_0000)));
    assert_eq!((trace.looks[0].when, trace.looks[0].place.as_deref()), (Span::UNBOUNDED, Some("byte 24")));
    assert!(trace.readings.is_empty() && trace.events.is_empty());
}

#[test]
fn opcode_243_means_one_thing_to_redis_and_another_to_valkey() {
    let key_metadata = b"REDIS0013\xfc\x07\0\0\0\0\0\0\0\xf3\x01name\x05\x02xy\x00\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0";
    assert_eq!(held(&read(key_metadata, &about(&["k"])).traces[0], "k", 0).ttl, Ttl::Until(Moment(7)));
    let slot_import = b"VALKEY080\xf3\x03job\x01\x05\x09\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0";
    assert_eq!(held(&read(slot_import, &about(&["k"])).traces[0], "k", 0).ttl, Ttl::None);
}

#[test]
fn an_unknown_type_hides_what_follows_it() {
    let trace = &read(b"REDIS0099\x00\x01a\x01v\x63\x01b\x01v\xff", &about(&["a", "b"])).traces[0];
    held(trace, "a", 0);
    let Finding::Unknown(reason) = finding(trace, "b", 0) else { panic!("{trace:?}") };
    assert!(reason.starts_with("cannot tell, from byte 14: type 99 is unknown"), "{reason}");
}
