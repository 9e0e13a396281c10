//! Restarts, failovers and resyncs leave the same keys and the same traces in INFO on the engine as on real servers.

use std::thread::sleep;
use std::time::Duration;

use keycase::engine::{Engine, NodeId, Restore};
use keycase::evidence::Reading;

use super::twins::start_with_debug;
use crate::engine::model::START;
use crate::support::{Build, Server, catch_up, cut_link, on_every_build, wait_until};

#[derive(Clone, Copy, Debug)]
enum Step {
    Run(usize, &'static str),
    /// The first node follows the second.
    Follow(usize, usize),
    CatchUp(usize, usize),
    Cut(usize),
    Promote(usize),
    /// A crash, and a start once brief deadlines have passed.
    Restart(usize),
}

use Step::{CatchUp, Cut, Follow, Promote, Restart, Run};

const WRITES: [Step; 2] = [Run(0, "DEBUG SET-ACTIVE-EXPIRE 0"), Run(0, "SET kept v")];
const PING_BYTES: u64 = 14;
const BRIEF: Step = Run(0, "SET brief v PX 100");

#[test]
fn a_restart_from_an_older_snapshot_conforms() {
    conforms("no", &[BRIEF, Run(0, "SAVE"), Run(0, "SET late v"), Restart(0)]);
}

#[test]
fn a_restart_from_a_snapshot_with_a_replication_history_conforms() {
    conforms("no", &[Follow(1, 0), BRIEF, Run(0, "SAVE"), CatchUp(1, 0), Cut(1), Restart(0)]);
}

#[test]
fn a_restart_from_the_aof_conforms() {
    conforms("yes", &[Run(0, "DEL kept"), Run(0, "RPUSH list a"), Restart(0)]);
}

#[test]
fn a_replica_that_copies_a_primary_restarted_empty_conforms() {
    conforms("no", &[Follow(1, 0), Run(0, "SET more v"), CatchUp(1, 0), Restart(0), CatchUp(1, 0)]);
}

#[test]
fn a_failover_that_loses_a_write_conforms() {
    let loss = [Cut(1), Run(0, "SET lost v"), Promote(1), Follow(0, 1)];
    conforms("no", &[&[Follow(1, 0), Run(0, "SET more v"), CatchUp(1, 0)], &loss[..]].concat());
}

#[test]
fn a_failover_that_loses_nothing_conforms() {
    conforms("no", &[Follow(1, 0), Run(0, "SET more v"), CatchUp(1, 0), Promote(1), Follow(0, 1)]);
}

fn conforms(appendonly: &str, steps: &[Step]) {
    on_every_build(|build| {
        let mut pair = Pair::start(build, appendonly);
        let mut ids = [Vec::new(), Vec::new()];
        for (index, &step) in WRITES.iter().chain(steps).enumerate() {
            pair.take(step);
            // After a restart, a real replica may or may not have noticed yet.
            if !matches!(step, Run(..)) && !matches!(steps.get(index + 1 - WRITES.len()), Some(CatchUp(..))) {
                let real = pair.servers.each_ref().map(|server| outline(&server.info(), &mut ids[0]));
                let modelled = pair.nodes.map(|node| outline(&pair.engine.reading(node), &mut ids[1]));
                assert_eq!(modelled, real, "after {step:?}");
            }
        }
    });
}

struct Pair {
    servers: [Server; 2],
    engine: Engine,
    nodes: [NodeId; 2],
}

impl Pair {
    fn start(build: &Build, appendonly: &str) -> Self {
        let quiet = "repl-ping-replica-period 3600";
        let config = [&format!("appendonly {appendonly}"), "appendfsync always", "repl-diskless-sync yes", quiet];
        let servers = [(); 2].map(|()| start_with_debug(build, &config));
        // However rare pings are, one is due at the first tick, which must pass before there is a replica to send it to.
        wait_until("the first tick", || servers.iter().all(|server| server.number("uptime_in_seconds") > 1));
        let mut engine = Engine::new(1, START);
        let nodes = [(); 2].map(|()| engine.add_node(servers[0].version(), &[("appendonly", appendonly)]).unwrap());
        Self { servers, engine, nodes }
    }

    fn take(&mut self, step: Step) {
        let Self { servers, engine, nodes } = self;
        match step {
            Run(node, line) => {
                wait_until("the sync's child to end", || servers[node].number("rdb_bgsave_in_progress") == 0);
                servers[node].run(line);
                assert_eq!(engine.send(nodes[node], line.split(' ')).error(), None);
            }
            Follow(replica, primary) => {
                servers[replica].run(&format!("REPLICAOF 127.0.0.1 {}", servers[primary].port));
                engine.replicate(nodes[replica], nodes[primary], 0);
                self.take(CatchUp(replica, primary));
            }
            CatchUp(replica, primary) => {
                catch_up(&servers[replica], &servers[primary]);
                engine.restore_link(nodes[replica]);
            }
            Cut(replica) => {
                cut_link(&servers[replica]);
                engine.cut_link(nodes[replica]);
            }
            Promote(replica) => {
                servers[replica].run("REPLICAOF NO ONE");
                engine.promote(nodes[replica]);
            }
            Restart(node) => {
                servers[node].kill();
                engine.crash(nodes[node]);
                sleep(Duration::from_millis(150));
                engine.advance(150);
                servers[node].restart();
                engine.start(nodes[node], Restore::AsConfigured);
            }
        }
    }
}

/// Ids are random, so each is replaced by the order in which it was first seen.
fn outline(reading: &Reading, ids: &mut Vec<String>) -> Vec<String> {
    let mut lines = vec![format!("keys {:?}", reading.keys())];
    for name in ["run_id", "master_replid", "master_replid2"] {
        if let Some(id) = reading.replication_id(name).map(str::to_owned) {
            ids.push(id.clone());
            lines.push(format!("{name} {:?}", ids.iter().position(|known| *known == id)));
        }
    }
    // A real primary sends a ping when it sees fit.
    let offset = |name| reading.number(name).map(|offset| offset % PING_BYTES);
    lines.push(format!("offsets {:?}", ["master_repl_offset", "second_repl_offset"].map(offset)));
    let traces = ["role", "sync_full", "sync_partial_ok", "expired_keys"];
    let loads = ["rdb_last_load_keys_loaded", "rdb_last_load_keys_expired"];
    lines.extend(traces.iter().chain(&loads).filter_map(|name| Some(format!("{name} {}", reading.text(name)?))));
    lines
}
