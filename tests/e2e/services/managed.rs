//! A real server with the commands removed that each managed service blocks.

use super::{assert_causes_found, assert_honest_through};
use crate::support::{Server, cluster, newest_build, on_every_build};

fn without(commands: &str) -> Vec<String> {
    commands.split(' ').map(|command| format!("rename-command {command} \"\"")).collect()
}

fn assert_works_without(commands: &str, gaps: &[&str]) {
    let config = [without(commands), vec!["maxmemory 1gb".into(), "maxmemory-policy volatile-lru".into()]].concat();
    let server = Server::start(&newest_build(), &config.iter().map(String::as_str).collect::<Vec<_>>());
    assert_causes_found(&assert_honest_through(server.port, &server, gaps));
}

#[test]
fn elasticache_memorydb_and_azure_hide_only_the_settings() {
    assert_works_without("CONFIG PSYNC SYNC SLAVEOF REPLICAOF DEBUG MODULE MIGRATE", &["CONFIG GET", "--config FILE"]);
}

#[test]
fn memorystore_also_blocks_client() {
    assert_works_without("CONFIG CLIENT", &["CLIENT ID", "CONFIG GET"]);
}

#[test]
fn elasticache_serverless_is_one_cluster_node_with_little_more_than_info() {
    let config = without("CONFIG SLOWLOG PSYNC SYNC PSUBSCRIBE MONITOR KEYS OBJECT MEMORY LATENCY LASTSAVE CLIENT");
    on_every_build(|build| {
        let node = cluster(build, 1, &config.iter().map(String::as_str).collect::<Vec<_>>()).remove(0);
        let gaps = ["CONFIG GET", "SLOWLOG GET", "MEMORY USAGE", "OBJECT IDLETIME", "LATENCY LATEST"];
        assert_causes_found(&assert_honest_through(node.port, &node, &gaps));
    });
}
