//! Expiry and eviction on one node, and the engine's own promises: determinism, cheap idleness and a budget.

use keycase::engine::{Engine, Fill, Usage, profile};
use keycase::evidence::{Finding, Key, SETTINGS};
use keycase::live::link::Reply;

use super::model::{START, Shorthand, engine};

const DAY_MS: i64 = 86_400_000;

fn lasting(count: u64) -> Fill {
    Fill { ttl_ms: Some(DAY_MS..=DAY_MS), ..Fill::new("lasting:", 0..count) }
}

#[test]
fn a_seed_replays_a_run_and_another_seed_does_not() {
    let run = |seed| {
        let mut engine = Engine::new(seed, START);
        let settings = [("maxmemory", "1100000"), ("maxmemory-policy", "allkeys-lfu")];
        let node = engine.add_node(profile("redis-7.4").unwrap(), &settings).unwrap();
        engine.listen(node, &[]);
        engine.fill(node, &Fill { ttl_ms: Some(1..=9000), ..Fill::new("k", 0..2000) });
        engine.advance(5000);
        (engine.take_events(node), engine.reading(node))
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1).0, run(2).0);
}

#[test]
fn a_year_in_which_one_key_expires_takes_a_few_steps() {
    let (mut engine, node) = engine("redis-7.4", &[]);
    engine.line(node, "SET k v EX 8000000");
    engine.listen(node, &[]);
    engine.advance(365 * DAY_MS);
    let late_ms = engine.take_events(node)[0].at.ms_since(START) - 8_000_000_000;
    assert!((1..=100).contains(&late_ms) && engine.steps() < 10, "{late_ms} ms late, {} steps", engine.steps());
}

#[test]
fn a_few_stale_keys_among_many_linger_until_the_cycle_comes_round() {
    let left_after = |settings, ms| {
        let (mut engine, node) = engine("redis-7.4", settings);
        engine.fill(node, &lasting(20_000));
        engine.fill(node, &Fill { ttl_ms: Some(1..=1), ..Fill::new("brief:", 0..200) });
        engine.advance(ms);
        engine.keys(node) - 20_000
    };
    assert!((165..=192).contains(&left_after(&[], 10_000)));
    assert!((60..=140).contains(&left_after(&[("hz", "50")], 10_000)));
    assert!(left_after(&[("active-expire-effort", "10")], 10_000) < 150);
    assert_eq!(left_after(&[], 250_000), 0);
}

#[test]
fn a_mass_expiry_is_spread_over_ticks_by_the_time_budget() {
    let (mut engine, node) = engine("redis-7.4", &[("hz", "100")]);
    engine.fill(node, &Fill { ttl_ms: Some(0..=0), ..Fill::new("k", 0..20_000) });
    engine.advance(10);
    assert!((2500..4000).contains(&engine.counters(node).expired_keys));
    engine.advance(100);
    assert_eq!(engine.keys(node), 0);
    assert!(engine.number(node, "expired_time_cap_reached_count") > 0);
}

#[test]
fn a_clock_that_jumps_forward_expires_keys_and_one_that_jumps_back_keeps_them() {
    for (jump_ms, kept) in [(3_600_000, false), (-3_600_000, true)] {
        let (mut engine, node) = engine("redis-7.4", &[]);
        engine.line(node, &format!("SET k v EX {}", if kept { 1 } else { 1800 }));
        engine.jump_clock(node, jump_ms);
        engine.advance(2000);
        assert_eq!((engine.keys(node) == 1, engine.clock(node).ms_since(engine.now())), (kept, jump_ms));
    }
}

#[test]
fn replies_that_a_client_does_not_read_evict_keys_and_leave_memory_looking_fine() {
    let (mut engine, node) = engine("redis-7.4", &[("maxmemory", "2000000"), ("maxmemory-policy", "allkeys-lru")]);
    engine.fill(node, &Fill::new("k", 1000..4000));
    let client = engine.connect(node);
    engine.hold_replies(client, 900_000);
    engine.line(node, "PING");
    engine.disconnect(client);
    let key_bytes = 56 + "k1000".len() as u64 + 100;
    assert_eq!(engine.keys(node), 100_000 / key_bytes);
    assert!(engine.used_memory(node) <= 1_100_000 && engine.number(node, "used_memory_peak") > 2_000_000);
}

#[test]
fn a_volatile_policy_spares_keys_without_a_ttl_and_then_refuses_writes() {
    let (mut engine, node) = engine("redis-7.4", &[("maxmemory", "1050000"), ("maxmemory-policy", "volatile-lru")]);
    engine.fill(node, &lasting(100));
    let stored = engine.fill(node, &Fill::new("plain:", 0..1000));
    assert_eq!((engine.keys(node), engine.counters(node).evicted_keys), (stored, 100));
    assert_eq!(engine.counters(node).errors["OOM"], 1000 - stored);
    assert_eq!(engine.line(node, "DEL plain:0"), Reply::Integer(1));
}

#[test]
fn a_key_given_a_past_is_evicted_as_that_past_deserves() {
    let gone_in_20 = |policy, usage| {
        let gone = (0..20).filter(|&seed| {
            let mut engine = Engine::new(seed, START);
            let node = engine.add_node(profile("redis-7.4").unwrap(), &[("maxmemory-policy", policy)]).unwrap();
            engine.fill(node, &Fill { idle_ms: 0..=50_000, frequency: Some(10..=20), ..Fill::new("k", 0..200) });
            engine.set_usage(node, &Key::from("k7"), usage);
            assert_eq!(engine.evict(node, 120), 120);
            engine.finding(node, "k7") == Finding::Absent
        });
        gone.count()
    };
    assert!(gone_in_20("allkeys-lru", Usage { idle_ms: 600_000, frequency: None }) >= 18);
    assert_eq!(gone_in_20("allkeys-lru", Usage::default()), 0);
    assert_eq!(gone_in_20("allkeys-lfu", Usage { idle_ms: 0, frequency: Some(40) }), 0);
    assert!(gone_in_20("allkeys-lfu", Usage { idle_ms: 3_600_000, frequency: Some(40) }) >= 18);
}

#[test]
fn the_frequency_counter_grows_slowly_and_decays_by_the_minute() {
    let (mut engine, node) = engine("redis-7.4", &[("maxmemory-policy", "allkeys-lfu")]);
    engine.line(node, "SET k v");
    (0..500).for_each(|_| _ = engine.line(node, "GET k"));
    let counter = engine.line(node, "OBJECT FREQ k").integer().unwrap();
    assert!((11..=22).contains(&counter), "{counter}");
    engine.advance(5 * 60_000);
    assert_eq!(engine.line(node, "OBJECT FREQ k"), Reply::Integer(counter - 5));
}

#[test]
fn work_stops_when_the_budget_is_spent() {
    let (mut engine, node) = engine("redis-7.4", &[]);
    engine.set_budget(500);
    assert_eq!(engine.fill(node, &Fill { ttl_ms: Some(1..=1), ..Fill::new("k", 0..u64::MAX) }), 500);
    engine.advance(DAY_MS);
    assert!(engine.exhausted() && engine.steps() == 500);
}

#[test]
fn every_setting_that_evidence_holds_can_be_given_back_to_a_node() {
    let (mut engine, node) = engine("valkey-9.1", &[]);
    let settings = engine.reading(node).settings;
    assert_eq!((settings.len(), settings["lazyfree-lazy-expire"].as_str()), (SETTINGS.len(), "yes"));
    let (version, given) = (profile("valkey-9.1").unwrap(), settings.iter().map(|(name, value)| (&**name, &**value)));
    let twin = engine.add_node(version, &Vec::from_iter(given)).unwrap();
    assert_eq!(engine.reading(twin).settings, settings);
    let refusal = engine.add_node(version, &[("maxmemory-policy", "allkeys-lrm")]).unwrap_err().to_string();
    assert!(refusal.contains("one of volatile-lru"), "{refusal}");
}

#[test]
fn a_scan_finds_every_key_that_stays_while_others_go() {
    let (mut engine, node) = engine("redis-7.4", &[]);
    engine.fill(node, &Fill::new("goes:", 0..100));
    engine.fill(node, &Fill::new("stays:", 0..100));
    let (mut cursor, mut seen) = (0, std::collections::BTreeSet::new());
    for round in 0.. {
        let reply = engine.line(node, &format!("SCAN {cursor} MATCH s[s-u]a?s:* COUNT 7"));
        seen.extend(reply.items()[1].items().iter().map(|name| name.text().unwrap().into_owned()));
        engine.line(node, &format!("DEL goes:{}", round * 3));
        cursor = reply.items()[0].integer().unwrap();
        if cursor == 0 {
            break;
        }
    }
    assert_eq!(seen.len(), 100);
}
