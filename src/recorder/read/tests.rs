use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use crate::evidence::{Change, Happening, Key, Moment, Question, Reading, Removal, Sees, Source, Span, Ttl};
use crate::recorder::meaning::UNATTRIBUTED;
use crate::recorder::store::batch::{BatchBuilder, Kind};
use crate::recorder::store::folder::{self, TrackId};
use crate::recorder::store::note::{Node, Note};
use crate::recorder::store::sample::{Sample, Turn};
use crate::recorder::store::writer::{Retention, Writer};

const TRACK: TrackId = TrackId { run: Moment(1), node: 0 };
const START: Moment = Moment(1_800_000_000_000);
const PRIMARY: &str = "run_id:a\nrole:master\nconnected_slaves:1\nredis_version:7.2.0";

/// Writes a recording one second at a time.
struct Studio {
    folder: TempDir,
    writer: Writer,
    now: Moment,
}

impl Studio {
    fn new(most_bytes: u64, info: &str) -> Self {
        let folder = TempDir::new().unwrap();
        folder::claim(folder.path()).unwrap();
        let mut writer = Writer::new(folder.path(), Retention { age: Duration::MAX, bytes: most_bytes }).unwrap();
        writer.note(TRACK, &Note::Node(Node { address: "cache:6379".into(), interval_ms: 1000, ..Node::default() }));
        let mut studio = Self { folder, writer, now: START };
        studio.sample(info, Turn::None);
        studio
    }

    fn sample(&mut self, info: &str, turn: Turn) {
        let mut reading = Reading::at(self.now);
        reading.absorb_info(info);
        reading.set("notify-keyspace-events", "AE");
        self.writer.sample(TRACK, &Sample::of(&reading, turn));
    }

    /// Events are written as `name key`.
    fn publish(&mut self, events: &[impl AsRef<str>]) {
        let mut batch = BatchBuilder::default();
        for (name, key) in events.iter().map(|event| event.as_ref().split_once(' ').unwrap()) {
            let symbol = batch.symbol(Kind { db: 0, name });
            batch.push(symbol, key.as_bytes(), self.now.plus_ms(200));
        }
        self.writer.batch(TRACK, &batch.finish(self.now.plus_ms(100)));
        self.writer.flush();
    }

    fn second(&mut self, events: &[impl AsRef<str>], info: &str, turn: Turn) {
        self.publish(events);
        let span = Span::new(self.now, self.now.plus_ms(1000));
        self.now = span.to;
        self.sample(info, turn);
        self.writer.note(TRACK, &Note::Covered { span, sees: Sees { flushes: false, ..Sees::ALL } });
        self.writer.flush();
    }

    /// Each second evicts `cache:SECOND:0` to `cache:SECOND:9`, and then random names.
    fn evict(&mut self, seconds: usize, each: u32) {
        let mut random = fastrand::Rng::with_seed(1);
        for second in 0..seconds {
            let event = |n| format!("evicted cache:{second}:{}", if n < 10 { n } else { random.u32(10..) });
            self.second(&(0..each).map(event).collect::<Vec<_>>(), PRIMARY, Turn::None);
        }
    }

    fn ask(&self, keys: &[&str], pattern: Option<&str>, window: Span) -> Source {
        let keys = keys.iter().map(|&key| key.into()).collect();
        super::read(self.folder.path(), &Question { keys, pattern: pattern.map(Key::from), db: 0, window }, self.now)
            .unwrap()
    }

    fn changes(&self, key: &str) -> Vec<Change> {
        changes(&self.ask(&[key], None, Span::UNBOUNDED))
    }

    fn paths(&self) -> Vec<std::path::PathBuf> {
        folder::segments(self.folder.path()).unwrap().iter().map(|name| name.path(self.folder.path())).collect()
    }
}

fn changes(source: &Source) -> Vec<Change> {
    let events = source.traces.iter().flat_map(|trace| &trace.events);
    events
        .filter_map(|event| if let Happening::Key { change, .. } = &event.what { Some(change.clone()) } else { None })
        .collect()
}

fn last_removal(before: &str, events: &[&str], after: Option<&str>) -> Removal {
    let mut studio = Studio::new(1 << 30, before);
    match after {
        Some(info) => studio.second(events, info, Turn::None),
        None => studio.publish(events),
    }
    match studio.changes("k").pop() {
        Some(Change::Removed(how)) => how,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_del_is_a_clients_only_if_the_node_was_a_primary_on_both_sides_of_it() {
    let replica = &PRIMARY.replace("master", "slave");
    assert_eq!(last_removal(PRIMARY, &["del k"], Some(PRIMARY)), Removal::Command(None));
    assert_eq!(last_removal(PRIMARY, &["del k"], Some(replica)), UNATTRIBUTED);
    assert_eq!(last_removal(replica, &["del k"], Some(PRIMARY)), UNATTRIBUTED);
    assert_eq!(last_removal(PRIMARY, &["del k"], Some(&format!("{PRIMARY}\nmaster_replid2:f"))), UNATTRIBUTED);
    assert_eq!(last_removal(PRIMARY, &["del k"], None), UNATTRIBUTED);
    assert_eq!(last_removal(&PRIMARY.replace("slaves:1", "slaves:0"), &["del k"], None), Removal::Command(None));
}

#[test]
fn a_bare_del_is_doubted_while_fields_expire_unless_the_key_was_no_hash() {
    let info = |expired| format!("{PRIMARY}\nredis_version:8.8.0\nhashes_with_field_ttl:3\nexpired_subkeys:{expired}");
    assert_eq!(last_removal(&info(0), &["del k"], Some(&info(1))), UNATTRIBUTED);
    assert_eq!(last_removal(&info(0), &["hexpire k", "del k"], Some(&info(0))), Removal::Command(None));
    assert_eq!(last_removal(&info(0), &["set k", "del k"], Some(&info(1))), Removal::Command(None));
}

#[test]
fn a_del_after_an_expired_field_is_the_last_fields_only_if_no_deleting_command_was_counted() {
    let info = |calls| format!("{PRIMARY}\nredis_version:7.4.0\ncmdstat_del:calls=7\n{calls}");
    let removal = |calls| last_removal(&info(""), &["hexpired k", "del k"], Some(&info(calls)));
    assert_eq!(removal("cmdstat_hget:calls=1"), Removal::FieldsExpired);
    for calls in ["cmdstat_del:calls=8", "cmdstat_expire:calls=1", "cmdstat_config|resetstat:calls=1"] {
        assert_eq!(removal(calls), Removal::FieldsExpiredOrCommand, "{calls}");
    }
    let alone = info("connected_slaves:0");
    assert_eq!(last_removal(&alone, &["hexpired k", "del k"], None), Removal::FieldsExpiredOrCommand);
}

#[test]
fn a_rename_after_a_flush_overwrites_nothing() {
    for (turn, overwritten) in [(Turn::None, true), (Turn::Dataset, false)] {
        let mut studio = Studio::new(1 << 30, PRIMARY);
        studio.second(&["set k"], PRIMARY, turn);
        studio.second(&["rename_from j", "rename_to k"], PRIMARY, Turn::None);
        assert_eq!(studio.changes("k").contains(&Change::Removed(Removal::Overwritten("rename".into()))), overwritten);
        assert_eq!(studio.changes("j"), [Change::Removed(Removal::Renamed(Some("k".into())))]);
    }
}

#[test]
fn a_noted_deadline_belongs_to_an_event_only_if_no_other_came_between() {
    let mut studio = Studio::new(1 << 30, PRIMARY);
    let ttl = Ttl::Until(START.plus_ms(60_000));
    for (key, ms) in [("k", 300), ("j", 1150)] {
        studio.writer.note(TRACK, &Note::Deadline { db: 0, key: key.into(), when: Span::at(START.plus_ms(ms)), ttl });
    }
    studio.second(&["expire k", "expire j"], PRIMARY, Turn::None);
    studio.second(&["expire j"], PRIMARY, Turn::None);
    assert_eq!(studio.changes("k"), [Change::TtlSet(ttl)]);
    assert_eq!(studio.changes("j"), [Change::TtlSet(Ttl::Some), Change::TtlSet(Ttl::Some)]);
}

#[test]
fn keys_and_counts_are_found_across_many_segments() {
    let mut studio = Studio::new(1 << 20, PRIMARY);
    studio.evict(60, 5000);
    assert!(studio.paths().len() > 2);
    let source =
        studio.ask(&["cache:59:7", "cache:50:0", "absent"], None, Span::new(START.plus_ms(45_000), Moment::LATEST));
    assert_eq!((changes(&source).len(), source.traces[0].coverage.len(), &source.gaps), (2, 1, &Vec::new()));
    let total = |pattern| -> u64 {
        let source = studio.ask(&[], pattern, Span::new(START.plus_ms(40_000), START.plus_ms(58_000)));
        let count = |what: &Happening| if let Happening::Removals { count, .. } = what { *count } else { 0 };
        source.traces[0].events.iter().map(|event| count(&event.what)).sum()
    };
    assert_eq!((total(None), total(Some("*:7"))), (18 * 5000, 18));
}

#[test]
fn the_oldest_segments_go_first_and_take_their_coverage_with_them() {
    let mut studio = Studio::new(256 << 10, PRIMARY);
    studio.evict(300, 1000);
    assert!(studio.paths().iter().map(|path| fs::metadata(path).unwrap().len()).sum::<u64>() <= 256 << 10);
    let source = studio.ask(&["cache:0:0", "cache:299:0"], None, Span::new(START, Moment::LATEST));
    assert_eq!(changes(&source).len(), 1);
    assert!(source.gaps[0].contains("covers nothing before"), "{:?}", source.gaps);
}

#[test]
fn whatever_is_cut_flipped_or_deleted_no_covered_event_is_missing() {
    let mut studio = Studio::new(256 << 10, PRIMARY);
    studio.evict(40, 600);
    let (paths, mut random) = (studio.paths(), fastrand::Rng::with_seed(5));
    assert!(paths.len() > 1);
    for _ in 0..150 {
        let path = &paths[random.usize(..paths.len())];
        let sound = fs::read(path).unwrap();
        let (mut bytes, at) = (sound.clone(), random.usize(..sound.len()));
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at..].fill(0),
            2 => bytes.clear(),
            _ => bytes[at] ^= 1 << random.u8(..8),
        }
        fs::write(path, bytes).unwrap();
        let second = random.i64(0..40);
        let source = studio.ask(&[&format!("cache:{second}:9")], None, Span::new(START, Moment::LATEST));
        let covered = source.traces.iter().flat_map(|trace| &trace.coverage).any(|coverage| {
            coverage.span.overlaps(Span::new(START.plus_ms(second * 1000 + 100), START.plus_ms(second * 1000 + 200)))
        });
        assert!(changes(&source).len() == 1 || (!covered && !source.gaps.is_empty()), "{second} {:?}", source.gaps);
        fs::write(path, sound).unwrap();
    }
}

#[test]
fn a_hot_key_gives_few_events_and_keeps_its_rare_removal() {
    let mut studio = Studio::new(1 << 30, PRIMARY);
    studio.second(&["evicted k", "hset k", "expire k"], PRIMARY, Turn::None);
    (0..20).for_each(|_| studio.second(&["hset k"; 5000], PRIMARY, Turn::None));
    let changes = studio.changes("k");
    assert!(changes.len() < 100);
    assert!(changes.contains(&Change::Removed(Removal::Evicted)) && changes.contains(&Change::TtlSet(Ttl::Some)));
}

#[test]
fn a_key_that_is_hot_in_many_segments_gives_few_events_and_keeps_its_first() {
    let mut studio = Studio::new(1 << 30, PRIMARY);
    let filler = format!("set {}", "x".repeat(1 << 20));
    (0..80).for_each(|_| studio.second(&[vec!["set k"; 100], vec![&filler]].concat(), PRIMARY, Turn::None));
    let events = &studio.ask(&["k"], None, Span::UNBOUNDED).traces[0].events;
    assert!(studio.paths().len() > 32 && events.len() < 100, "{}", events.len());
    assert_eq!(events[0].when.from, START.plus_ms(100));
}

#[test]
fn a_key_with_more_removals_than_are_read_is_not_covered_before_them() {
    let mut studio = Studio::new(1 << 30, PRIMARY);
    (0..20).for_each(|_| studio.second(&["set k", "expired k"].repeat(100), PRIMARY, Turn::None));
    let source = studio.ask(&["k"], None, Span::new(START, Moment::LATEST));
    assert_eq!(source.traces[0].coverage[0].blind_to, ["k".into()]);
    assert!(source.gaps[0].contains("so many events"), "{:?}", source.gaps);
}

#[test]
fn readings_are_thinned_but_not_around_a_turn_or_at_a_peak() {
    let mut studio = Studio::new(1 << 30, PRIMARY);
    for second in 1..=2000 {
        let info = format!("{PRIMARY}\nused_memory:{}", if second == 777 { 9 } else { 1 });
        studio.second(&[""; 0], &info, if second == 1234 { Turn::Minor } else { Turn::None });
    }
    let source = studio.ask(&["k"], None, Span::UNBOUNDED);
    let seconds: Vec<_> = source.traces[0].readings.iter().map(|reading| reading.at.ms_since(START) / 1000).collect();
    assert!(seconds.len() < 300 && [0, 777, 1233, 1234, 2000].iter().all(|second| seconds.contains(second)));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let studio = Studio::new(1 << 30, PRIMARY);
    fs::write(studio.folder.path().join("keycase-recording.json"), "{\"format\":2}").unwrap();
    assert!(folder::claim(studio.folder.path()).unwrap_err().to_string().contains("format 2"));
}
