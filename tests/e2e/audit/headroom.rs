//! Use against the limit, and the limit against the host.

use std::io::Write;
use std::net::TcpStream;

use super::{SOUND, audit, fill, finds_until_fixed, repeat, sound};
use crate::support::{Server, cluster, on_every_build, wait_until};

#[test]
fn use_is_measured_against_maxmemory_however_large_the_host() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        fill(&server, 200, 50_000);
        audit(&server, "").finds(&[]);
        server.run("CONFIG SET maxmemory 10mb");
        wait_until("evictions", || server.number("evicted_keys") > 0);
        audit(&server, "").finds(&["memory-near-limit"]).shows("memory-near-limit", "of its 10.00 MiB maxmemory");
        server.run("CONFIG SET maxmemory 256mb");
        audit(&server, "").finds(&["evicted-despite-room"]);
    });
}

#[test]
fn the_limit_must_exist_and_leave_room_for_a_fork() {
    on_every_build(|build| {
        let server = sound(build, &["maxmemory 0"]);
        audit(&server, "").finds(&["no-memory-limit"]);
        let host = server.number("total_system_memory");
        let at = |percent: u64| {
            server.run(&format!("CONFIG SET maxmemory {}", host / 100 * percent));
            audit(&server, "")
        };
        at(45).finds(&[]);
        at(120).finds(&["limit-beyond-host"]).shows("limit-beyond-host", "120% of the host's");
        at(75).finds(&["no-room-for-fork"]);
        server.run("CONFIG SET appendonly no");
        at(75).finds(&["cache-starts-cold"]);
    });
}

#[test]
fn fragmentation_is_found_by_the_bytes_lost_and_not_by_the_ratio_alone() {
    on_every_build(|build| {
        let server = sound(build, &["appendonly no"]);
        audit(&server, "").finds(&["cache-starts-cold"]);
        fill(&server, 32_000, 3500);
        repeat(&server, 32_000, "if i % 8 > 0 then redis.call('DEL', 'page:' .. i) end");
        wait_until("the process's size to be measured", || server.number("used_memory_rss") > 100 << 20);
        audit(&server, "--scan 25ms").shows("fragmentation", "times what it uses");
    });
}

#[test]
fn client_buffers_are_found_when_unbounded_and_when_large() {
    on_every_build(|build| {
        let id = "client-buffers-unbounded";
        let server = sound(build, &["maxmemory 64mb", "client-output-buffer-limit normal 0 0 0"]);
        finds_until_fixed(&server, id, "0 for normal clients");
        server.run(match server.version().has_redis(7, 0) {
            true => "CONFIG SET maxmemory-clients 0",
            false => "CONFIG SET client-output-buffer-limit 'normal 0 0 0'",
        });
        // Small replies, since newer servers send a large value without copying it.
        server.run("SETRANGE blob 4000 x");
        let mut stalled = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stalled.write_all(&b"GET blob\r\n".repeat(8000)).unwrap();
        wait_until("the replies to pile up", || server.number("mem_clients_normal") > 16 << 20);
        audit(&server, "").finds(&["client-buffers-large", id]);
    });
}

#[test]
fn a_cluster_is_audited_whole_and_its_fullest_primary_is_named() {
    on_every_build(|build| {
        let nodes = cluster(build, 3, &[&SOUND[..], &["maxmemory 64mb"]].concat());
        let even = audit(&nodes[0], "");
        even.finds(&[]);
        assert_eq!((even.all("nodes").len(), even.all("readiness").len()), (3, 12));

        let owner = |node: &&Server| node.try_run("SETRANGE blob:a 12000000 x").is_ok();
        let fullest = nodes.iter().find(owner).unwrap();
        let skewed = audit(&nodes[0], "");
        skewed.finds(&["cluster-skew"]);
        assert_eq!(skewed.finding("cluster-skew")["node"], format!("127.0.0.1:{}", fullest.port));
    });
}
