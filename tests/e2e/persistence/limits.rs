//! Hot keys, huge commands and many keys.

use std::io::Read;

use keycase::evidence::{Change, Happening, Moment, Question, Removal, Span, Ttl};
use keycase::files::persistence;

use super::{about, aof_of, changes, read};

const SECOND: i64 = 1_700_000_000;

#[test]
fn a_hot_key_keeps_its_first_write_its_deadline_and_its_end() {
    let updates = std::iter::repeat_n("INCR k", 20_000);
    let lines = ["SET k 1"].into_iter().chain(updates.clone()).chain(["PEXPIREAT k 4102444800000"]).chain(updates);
    let source = read(&aof_of(lines.chain(["del k"])), &about(&["k"]));
    let kept = changes(&source.traces[0], "k", 0);
    assert!(kept.len() < 1000 && source.gaps[0].contains("left out"), "{} {:?}", kept.len(), source.gaps);
    assert!(matches!(&kept[0], Change::Written { command, .. } if command == "SET"));
    assert!(kept.contains(&Change::TtlSet(Ttl::Until(Moment(4_102_444_800_000)))));
    assert_eq!(kept.last(), Some(&Change::Removed(Removal::Command(Some("DEL".into())))));
}

#[test]
fn a_key_with_thousands_of_lives_keeps_those_in_the_window_and_the_odd_one() {
    let life = |index: i64| {
        let ending = if index == 100 { "RENAME k other" } else { "DEL k" };
        [format!("#TS:{}", SECOND + index), "SET k v".into(), ending.into()]
    };
    let question = Question { window: Span::second(SECOND + 5000), ..about(&["k"]) };
    let trace = &read(&aof_of((0..10_000).flat_map(life)), &question).traces[0];
    let at = |index| trace.events.iter().filter(|event| event.when == Span::second(SECOND + index)).count();
    assert!(trace.events.len() < 1500);
    assert_eq!([100, 4999, 5000, 9999].map(at), [2; 4]);
}

#[test]
fn routine_flushes_of_one_database_do_not_hide_the_flush_of_another() {
    let lines = ["FLUSHDB", "SELECT 9"].into_iter().chain(std::iter::repeat_n("FLUSHDB", 5000));
    let events = &read(&aof_of(lines), &about(&[])).traces[0].events;
    assert!(events.len() < 1100);
    assert_eq!(events[1].what, Happening::Flush { all: false, db: Some(0) });
}

#[test]
fn tallies_over_many_marks_are_joined_and_lose_no_count() {
    let lines = (0..20_000).flat_map(|index| [format!("#TS:{}", SECOND + index), "DEL k".into()]);
    let events = &read(&aof_of(lines), &about(&[])).traces[0].events;
    let count = |what: &Happening| if let Happening::Removals { count, .. } = what { *count } else { 0 };
    assert!(events.len() < 5000);
    assert_eq!(events.iter().map(|event| count(&event.what)).sum::<u64>(), 20_000);
}

#[test]
fn a_key_is_found_in_a_command_too_large_to_keep_and_a_value_is_not() {
    let filler = " other 1".repeat(150_000);
    let lines = [format!("MSET{filler} k 1 other j{filler}"), format!("SET big {}", "k".repeat(300_000))];
    let trace =
        &read(&aof_of(lines.into_iter().chain([format!("DEL{filler} k{filler}")])), &about(&["k", "j"])).traces[0];
    assert!(matches!(changes(trace, "k", 0)[..], [Change::Written { .. }, Change::Removed(Removal::Command(_))]));
    assert_eq!(changes(trace, "j", 0), []);
}

#[test]
fn many_busy_keys_each_keep_their_first_write_and_their_end() {
    let names: Vec<_> = (0..5000).map(|index| format!("key:{index}")).collect();
    let verbs = ["SETNX"].into_iter().chain(["APPEND"; 12]).chain(["del"]);
    let aof = aof_of(verbs.flat_map(|verb| names.iter().map(move |name| format!("{verb} {name} v"))));
    let trace = &read(&aof, &about(&names.iter().map(String::as_str).collect::<Vec<_>>())).traces[0];
    let kept = changes(trace, "key:77", 0);
    assert!(trace.events.len() < 40_000, "{}", trace.events.len());
    assert!(matches!(&kept[..], [Change::Written { command, .. }, .., Change::Removed(_)] if command == "SETNX"));
}

/// Yields a few bytes at a time, as a slow pipe does.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..self.1.usize(1..60)])
    }
}

#[test]
fn ten_thousand_keys_take_one_pass_however_the_bytes_arrive() {
    let names: Vec<_> = (0..10_000).map(|index| format!("key:{index}")).collect();
    let aof = aof_of(names.iter().flat_map(|name| [format!("SADD {name} a"), format!("SREM {name} a")]));
    let question = about(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let known = persistence::Circumstances { whole: true, ..Default::default() };
    let source = persistence::read(&mut Trickle(&aof, fastrand::Rng::with_seed(2)), "file", known, &question);
    assert_eq!(source.traces[0].events.len(), 20_001);
    assert!(source == read(&aof, &question));
}
