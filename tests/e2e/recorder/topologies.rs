//! The recorder follows Sentinels, clusters and replicas as they change.

use std::time::Duration;

use keycase::evidence::{Key, Removal};

use super::watch::{ENABLE, Watch, flags};
use crate::support::{
    Keycase, Relay, Server, catch_up, cluster, newest_build, on_every_build, replica_of, sentinel_for, wait_until,
};

/// A key of the first of two primaries.
fn first_shards_key(name: &str) -> String {
    (0..).map(|n| format!("{name}{n}")).find(|key| Key::from(key.as_str()).slot() < 8192).unwrap()
}

#[test]
fn a_sentinel_failover_is_followed() {
    on_every_build(|build| {
        let mut primary = Server::start(build, &[]);
        let replica = replica_of(&primary, &[]);
        let sentinel = sentinel_for(&primary);
        // A stall must not pass for the failure.
        sentinel.run("SENTINEL SET main down-after-milliseconds 600000");
        let mut watch = Watch::start(&sentinel, "--enable-notifications --trigger failover");
        watch.proves_a_delete(&primary, "before");
        primary.kill();
        sentinel.run("SENTINEL SET main down-after-milliseconds 2000");
        wait_until("the switch to be recorded", || {
            let traces = watch.read(&[]).traces;
            traces.iter().filter(|trace| trace.asked).map(|trace| trace.identity.port).eq([Some(replica.port)])
        });

        // Sentinel disconnects the clients of the node that it promotes.
        wait_until("a new connection", || replica.try_run("PING").is_ok());
        watch.proves_a_delete(&replica, "after");
        assert_eq!(watch.removals(&primary, "before"), [Removal::Command(None)]);
        watch.reports_gap(&format!("127.0.0.1:{} covers nothing after", primary.port));
        watch.await_words("for the failover");
        primary.restart();
        watch.catch_up(&primary);
        assert_eq!((watch.read(&[]).traces.len(), flags(&primary)), (2, "AE".into()));
        watch.stop();
        assert_eq!([flags(&primary), flags(&replica)], [""; 2]);
    });
}

#[test]
fn a_cluster_is_followed_through_a_new_node_a_failover_and_the_loss_of_the_address_given() {
    on_every_build(|build| {
        let mut nodes = cluster(build, 2, &[]);
        let mut watch = Watch::start(&nodes[0], ENABLE);
        let (before, after) = (first_shards_key("before"), first_shards_key("after"));
        watch.proves_a_delete(&nodes[0], &before);
        let join = |known: &Server| {
            let node = Server::start(build, &["cluster-enabled yes"]);
            node.run(&format!("CLUSTER MEET 127.0.0.1 {}", known.port));
            node
        };
        let replica = join(&nodes[0]);
        let replicate = format!("CLUSTER REPLICATE {}", nodes[0].get::<String>("CLUSTER MYID"));
        wait_until("the new node to know its primary", || replica.try_run(&replicate).is_ok());
        catch_up(&replica, &nodes[0]);
        let trace = |port| watch.read(&[]).traces.into_iter().find(|trace| trace.identity.port == Some(port));
        let shard = trace(nodes[0].port).unwrap().shard;
        wait_until("the replica to be recorded", || trace(replica.port).is_some_and(|trace| trace.shard == shard));
        wait_until("the cluster to be known", || replica.get::<String>("CLUSTER INFO").contains("cluster_state:ok"));

        let id: String = replica.get("CLUSTER MYID");
        wait_until("the other primary to know it", || nodes[1].get::<String>("CLUSTER NODES").contains(&id));

        nodes[0].kill();
        replica.run("CLUSTER FAILOVER TAKEOVER");
        wait_until("the new primary's slots", || trace(replica.port).unwrap().slots == [(0, 8191)]);
        watch.proves_a_delete(&replica, &after);
        assert_eq!((trace(replica.port).unwrap().shard, watch.removals(&nodes[0], &before).len()), (shard, 1));
        watch.reports_gap(&format!("127.0.0.1:{} covers nothing after", nodes[0].port));

        let latecomer = join(&replica);
        watch.catch_up(&latecomer);
        assert_eq!(watch.read(&[]).traces.len(), 4);
        watch.stop();
        assert_eq!([&nodes[1], &replica, &latecomer].map(flags), [""; 3]);
    });
}

#[test]
fn a_migrated_key_was_not_deleted() {
    on_every_build(|build| {
        let (nodes, key) = (cluster(build, 2, &[]), first_shards_key("k"));
        let (watch, half_blind) = (Watch::start(&nodes[0], ENABLE), Watch::start(&nodes[0], "--no-discover"));
        let slot = Key::from(key.as_str()).slot();
        nodes[0].run(&format!("SET {key} v"));
        nodes[1].run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", nodes[0].get::<String>("CLUSTER MYID")));
        nodes[0].run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", nodes[1].get::<String>("CLUSTER MYID")));
        nodes[0].run(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000", nodes[1].port));
        nodes.iter().for_each(|node| watch.catch_up(node));
        half_blind.catch_up(&nodes[0]);

        assert_eq!(watch.removals(&nodes[0], &key), [Removal::Migrated]);
        assert!(matches!(half_blind.removals(&nodes[0], &key)[..], [Removal::Unattributed { .. }]));
        half_blind.reports_gap("--no-discover");
    });
}

#[test]
fn a_stranger_at_a_former_nodes_address_is_left_alone() {
    let primary = Server::start(&newest_build(), &[]);
    let mut other = Server::start(&primary.build, &[]);
    let watch = Watch::start(&primary, ENABLE);
    other.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    watch.catch_up(&other);

    other.restart();
    wait_until("the recorder to find it", || other.number("connected_clients") > 1);
    (0..3).for_each(|_| watch.catch_up(&primary));
    assert_eq!(flags(&other), "");
    other.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    watch.catch_up(&other);
    assert_eq!(flags(&other), "AE");
}

#[test]
fn an_address_that_follows_a_failover_gives_two_histories_and_leaves_no_flags_behind() {
    let old = Server::start(&newest_build(), &[]);
    let new = replica_of(&old, &[]);
    wait_until("both to be older than the recording", || new.number("uptime_in_seconds") >= 2);
    let relay = Relay::to(&[old.port], Duration::ZERO);
    let mut watch = Watch::at(Keycase::new(), &format!("redis://127.0.0.1:{}", relay.port), ENABLE);
    watch.proves_a_delete(&old, "before");
    relay.lead_to(&[new.port]);
    new.run("REPLICAOF NO ONE");

    watch.proves_a_delete(&new, "after");
    assert!(watch.read(&[]).traces.iter().all(|trace| trace.identity.run_ids.len() <= 1));
    assert_eq!([flags(&old), flags(&new)], ["", "AE"]);
    watch.stop();
    assert_eq!(flags(&new), "");
}
