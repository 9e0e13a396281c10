//! Replicas, Sentinels and clusters of real servers.

use std::collections::HashMap;

use super::{Build, Server, wait_until};

pub fn replica_of(primary: &Server, config: &[&str]) -> Server {
    let follow = format!("replicaof 127.0.0.1 {}", primary.port);
    let replica = Server::start(&primary.build, &[&[follow.as_str()], config].concat());
    catch_up(&replica, primary);
    replica
}

pub fn catch_up(replica: &Server, primary: &Server) {
    let offset = primary.number("master_repl_offset");
    wait_until("the replica to catch up", || {
        let info = replica.info();
        info.text("master_link_status") == Some("up")
            && info.text("master_replid") == primary.info().text("master_replid")
            && info.number("slave_repl_offset") >= Some(offset)
    });
}

/// Stops replication without changing either role.
pub fn cut_link(replica: &Server) {
    replica.run("CONFIG SET masterauth wrong");
    replica.run("CONFIG SET masteruser nobody");
    replica.run("CLIENT KILL TYPE master");
}

/// A Sentinel that monitors the primary as `main` and knows its replica.
pub fn sentinel_for(primary: &Server) -> Server {
    let monitor = format!("sentinel monitor main 127.0.0.1 {} 1", primary.port);
    let timing = ["sentinel down-after-milliseconds main 2000", "sentinel failover-timeout main 5000"];
    let sentinel = Server::launch(&primary.build, &[&[monitor.as_str()], &timing[..]].concat(), true);
    wait_until("Sentinel to see the replica", || {
        let replicas: Vec<HashMap<String, String>> = sentinel.get("SENTINEL SLAVES main");
        replicas.iter().any(|replica| replica["master-link-status"] == "ok")
    });
    sentinel
}

/// Primaries that share the slots evenly, in order.
pub fn cluster(build: &Build, primaries: usize, config: &[&str]) -> Vec<Server> {
    let config = [&["cluster-enabled yes"], config].concat();
    let nodes: Vec<_> = (0..primaries).map(|_| Server::start(build, &config)).collect();
    for (index, node) in nodes.iter().enumerate() {
        let slots = (index * 16384 / primaries..(index + 1) * 16384 / primaries).map(|slot| slot.to_string());
        node.run(&format!("CLUSTER ADDSLOTS {}", slots.collect::<Vec<_>>().join(" ")));
        node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
    }
    for (index, node) in nodes.iter().enumerate() {
        nodes[..index].iter().for_each(|other| node.run(&format!("CLUSTER MEET 127.0.0.1 {}", other.port)));
    }
    let formed = |node: &Server| node.get::<String>("CLUSTER INFO").contains("cluster_state:ok");
    wait_until("the cluster to form", || nodes.iter().all(formed));
    nodes
}
