//! Replication, failover and restarts on the engine.

use keycase::engine::{Engine, Fill, NodeId, Restore, profile};
use keycase::evidence::Finding;
use keycase::live::link::Reply;

use super::model::{Shorthand, engine};

fn pair(name: &str, lag_ms: i64) -> (Engine, NodeId, NodeId) {
    let (mut engine, primary) = engine(name, &[("repl-backlog-size", "16kb")]);
    let replica = engine.add_node(profile(name).unwrap(), &[]).unwrap();
    engine.replicate(replica, primary, lag_ms);
    (engine, primary, replica)
}

#[test]
fn a_write_reaches_a_replica_after_the_lag() {
    let (mut engine, primary, replica) = pair("redis-7.4", 500);
    engine.line(primary, "SET k v");
    engine.advance(499);
    assert!(!engine.has(replica, "k"));
    assert_eq!(engine.number(primary, "master_repl_offset") - engine.number(replica, "slave_repl_offset"), 23 + 27);
    engine.advance(1);
    assert!(engine.has(replica, "k"));
    assert_eq!(engine.line(replica, "DEL k").error_code(), Some("READONLY"));
}

#[test]
fn lag_lengthens_a_ttl_on_a_replica_only_where_it_is_sent_relative() {
    for (name, ttl_ms) in [("redis-6.2", 10_000), ("redis-7.0", 7000)] {
        let (mut engine, primary, replica) = pair(name, 3000);
        engine.line(primary, "SET k v EX 10");
        engine.advance(3000);
        assert_eq!(engine.line(replica, "PTTL k"), Reply::Integer(ttl_ms));
    }
}

#[test]
fn a_replica_hides_a_stale_key_and_waits_for_its_primarys_delete() {
    let (mut engine, primary, replica) = pair("redis-7.4", 0);
    engine.line(primary, "SET k v EX 1");
    engine.cut_link(replica);
    engine.listen(replica, &[]);
    engine.advance(5000);
    assert_eq!((engine.line(replica, "TTL k"), engine.finding(replica, "k")), (Reply::Integer(-2), Finding::Stale));
    engine.restore_link(replica);
    assert_eq!(engine.event_names(replica), ["keymiss", "del"]);
    assert_eq!((engine.counters(replica).expired_keys, engine.reading(replica).calls_of("del")), (0, Some(1)));
    assert_eq!(engine.counters(primary).partial_syncs, 1);
}

#[test]
fn a_replica_that_fell_out_of_the_backlog_is_synced_in_full() {
    let (mut engine, primary, replica) = pair("redis-7.4", 0);
    engine.cut_link(replica);
    engine.fill(primary, &Fill::new("k", 0..500));
    engine.restore_link(replica);
    assert_eq!((engine.counters(primary).full_syncs, engine.number(replica, "rdb_last_load_keys_loaded")), (2, 500));
}

#[test]
fn a_failover_loses_the_unreplicated_write_and_leaves_the_old_id_behind() {
    let (mut engine, primary, replica) = pair("redis-7.4", 0);
    engine.line(primary, "SET old v");
    engine.cut_link(replica);
    engine.line(primary, "SET new v");
    let (run, id) = (engine.text(replica, "run_id"), engine.text(primary, "master_replid"));
    engine.promote(replica);
    assert_eq!((engine.text(replica, "run_id"), engine.text(replica, "master_replid2")), (run, id));
    assert_eq!(engine.number(replica, "second_repl_offset"), engine.number(replica, "master_repl_offset") + 1);

    engine.replicate(primary, replica, 0);
    assert_eq!((engine.has(primary, "old"), engine.has(primary, "new")), (true, false));
    assert_eq!(engine.number(replica, "sync_partial_err"), 1);
}

#[test]
fn a_replica_evicts_only_once_it_is_promoted() {
    let (mut engine, primary, replica) = pair("redis-7.4", 0);
    engine.line(replica, "CONFIG SET maxmemory 1010000 maxmemory-policy allkeys-random");
    engine.fill(primary, &Fill::new("k", 0..500));
    engine.line(replica, "PING");
    assert_eq!(engine.keys(replica), 500);
    engine.promote(replica);
    engine.line(replica, "PING");
    assert!(engine.keys(replica) < 100);
}

#[test]
fn a_primary_that_restarts_empty_empties_its_chain_of_replicas() {
    let (mut engine, primary, replica) = pair("redis-7.4", 10);
    let last = engine.add_node(profile("redis-7.4").unwrap(), &[]).unwrap();
    engine.replicate(last, replica, 10);
    engine.line(primary, "SET k v");
    engine.advance(20);
    assert!(engine.has(last, "k"));
    engine.start(primary, Restore::Nothing);
    assert_eq!((engine.keys(replica), engine.keys(last)), (0, 0));
}

#[test]
fn a_snapshot_loses_later_writes_and_drops_keys_that_expired_during_downtime() {
    let (mut engine, node) = engine("redis-7.4", &[]);
    engine.lines(node, &["SET kept v", "SET brief v EX 5", "SAVE", "SET late v"]);
    let (client, run) = (engine.connect(node), engine.text(node, "run_id"));
    engine.crash(node);
    engine.advance(10_000);
    engine.start(node, Restore::AsConfigured);
    assert_eq!((engine.keys(node), engine.has(node, "kept")), (1, true));
    assert_eq!((engine.number(node, "rdb_last_load_keys_expired"), engine.number(node, "expired_keys")), (1, 0));
    assert_ne!(engine.text(node, "run_id"), run);
    assert_eq!(engine.run(client, ["PING"]).error_code(), Some("CLOSED"));
}

#[test]
fn a_crash_goes_back_to_the_last_save_point() {
    let (mut engine, node) = engine("redis-7.4", &[("save", "60 1")]);
    engine.line(node, "SET first v");
    engine.advance(62_000);
    engine.line(node, "SET second v");
    engine.start(node, Restore::AsConfigured);
    assert_eq!((engine.has(node, "first"), engine.has(node, "second")), (true, false));
}

#[test]
fn an_aof_replays_up_to_its_lost_tail_and_its_stale_keys_then_expire() {
    let (mut engine, node) = engine("redis-7.4", &[("appendonly", "yes")]);
    engine.lines(node, &["SET kept v EX 1", "PERSIST kept", "SET brief v EX 5", "SET back v"]);
    engine.advance(2000);
    engine.lines(node, &["SET late v", "DEL back"]);
    engine.crash(node);
    engine.lose_aof_tail(node, engine.now());
    engine.advance(10_000);
    engine.start(node, Restore::AsConfigured);
    assert_eq!(["kept", "back", "late"].map(|key| engine.has(node, key)), [true, true, false]);
    assert_eq!((engine.finding(node, "brief"), engine.reading(node).calls_of("set")), (Finding::Stale, Some(0)));
    engine.advance(100);
    assert_eq!((engine.counters(node).expired_keys, engine.aof(node).len()), (1, 5));
}

#[test]
fn the_aof_names_a_servers_own_removals_by_the_lazyfree_default() {
    for (name, verb) in [("redis-8.8", "DEL"), ("valkey-9.1", "UNLINK")] {
        let (mut engine, node) = engine(name, &[("appendonly", "yes")]);
        engine.line(node, "SET k v PX 1");
        engine.advance(200);
        assert_eq!(engine.aof(node)[1].words, [verb.into(), "k".into()]);
    }
}
