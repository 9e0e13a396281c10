//! `why` and `snapshot` on live servers, beside the manual runbook.

use std::fs;
use std::time::Duration;

use keycase::phrase::count;

use crate::stage::{by_hand, fill, running};
use crate::support::{Keycase, Relay, Server, cluster, newest_build};
use crate::table::{header, row};
use crate::timing::side_by_side;

const ROUND_TRIP: Duration = Duration::from_millis(20);
const SECTIONS: [&str; 5] = ["server", "stats", "memory", "replication", "keyspace"];
const SETTINGS: [&str; 7] =
    ["maxmemory", "maxmemory-policy", "maxmemory-samples", "hz", "save", "appendonly", "notify-keyspace-events"];

pub fn run() {
    header();
    beside_the_runbook();
    many_keys();
    mixed_keys();
    clusters();
}

fn beside_the_runbook() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    let port = Relay::to(&[server.port], ROUND_TRIP).port;
    let sections = SECTIONS.map(|name| format!("INFO {name}\n")).concat();
    let settings = SETTINGS.map(|name| format!("CONFIG GET {name}\n")).concat();
    let runbook = format!("TTL cache:product:gone\n{sections}{settings}LATENCY LATEST\nSLOWLOG GET\n");
    fs::write(keycase.path("runbook"), runbook).unwrap();
    let compare = |case: &str, line: &str| {
        let ours = || running(&keycase, &format!("{line} -p {port}"));
        let manual = || by_hand(&keycase, &server, &format!("exec \"$CLI\" -p {port} <runbook"));
        let [ours, manual] = side_by_side(7, [&ours, &manual]);
        row(case, ours, Some(("the runbook", manual)));
    };
    for keys in [1000, 50_000, 5_000_000] {
        fill(&server, keys);
        let size = count(keys);
        compare(&format!("`why KEY`, {size} keys, 20 ms away"), "why cache:product:gone");
        if keys != 50_000 {
            compare(&format!("`why`, {size} keys, 20 ms away"), "why");
            compare(&format!("`why --match`, {size} keys, 20 ms away"), "why --match cache:product:*7");
            compare(&format!("`snapshot`, {size} keys, 20 ms away"), "snapshot cache:product:1 -o a.json");
        }
    }
    server.run("CONFIG SET maxmemory-policy allkeys-lru");
    server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory")));
    compare("`why KEY`, the same server at `maxmemory`", "why cache:product:gone");
}

/// Takes a snapshot of the keys, lets `incident` happen and asks why, each beside a TTL call for every key.
fn ask_about(case: &str, server: &Server, names: &[String], incident: impl FnOnce()) {
    let (keycase, port) = (Keycase::new(), server.port);
    fs::write(keycase.path("keys"), names.join("\n")).unwrap();
    let compare = |command: &str, options: &str| {
        let ours = || running(&keycase, &format!("{command} --keys-from keys -p {port} {options}"));
        let manual = || by_hand(&keycase, server, &format!("sed 's/^/TTL /' keys | \"$CLI\" -p {port}"));
        let [ours, manual] = side_by_side(if names.len() > 10_000 { 1 } else { 3 }, [&ours, &manual]);
        row(
            &format!("`{command}` of {} {case}, loopback", count(names.len() as u64)),
            ours,
            Some(("TTL of each", manual)),
        );
    };
    compare("snapshot", "-o before.json --no-state");
    incident();
    compare("why", "-e before.json");
}

fn many_keys() {
    for keys in [10_000, 100_000] {
        let server = Server::start(&newest_build(), &[]);
        let names: Vec<_> = (0..keys).map(|index| format!("session:{index}")).collect();
        server.run_all(names.iter().map(|name| format!("SET {name} v EX 3600")));
        ask_about("keys", &server, &names, || {
            server.run_all(names.iter().step_by(2).map(|name| format!("DEL {name}")))
        });
    }
}

/// Long random names of four types, each with a TTL of its own, that go in several ways from a server of 16 databases.
fn mixed_keys() {
    let (server, mut random) =
        (Server::start(&newest_build(), &["slowlog-log-slower-than 0"]), fastrand::Rng::with_seed(1));
    server.run_all((0..16).rev().flat_map(|db| [format!("SELECT {db}"), "SET other v".into()]));
    let name = |_| {
        format!("{{tenant-{}}}:заказ:{}", random.u8(..), "0".repeat(random.usize(..150)) + &random.u128(..).to_string())
    };
    let names: Vec<_> = (0..10_000).map(name).collect();
    let writes = ["SET @ v", "HSET @ f v", "RPUSH @ v", "ZADD @ 1 v"].iter().cycle();
    let write = |(name, write): (&String, &&str)| {
        [write.replace('@', name), format!("EXPIRE {name} {}", random.u32(600..900_000))]
    };
    server.run_all(names.iter().zip(writes).flat_map(write));
    let fates = ["DEL @", "PEXPIRE @ 1", "MOVE @ 2", "RENAME @ @:old", "PERSIST @"].iter().cycle();
    ask_about("mixed keys", &server, &names, || {
        server.run_all(names.iter().zip(fates).map(|(name, fate)| fate.replace('@', name)))
    });
}

fn clusters() {
    let keycase = Keycase::new();
    let [(small, _small_nodes), (large, large_nodes)] = [3, 30].map(|primaries| {
        let nodes = cluster(&newest_build(), primaries, &[]);
        let relays: Vec<_> = nodes.iter().map(|node| Relay::to(&[node.port], ROUND_TRIP).port).collect();
        let map = |(node, relay): (&Server, _)| format!(" --map 127.0.0.1:{}=127.0.0.1:{relay}", node.port);
        let maps: String = nodes.iter().zip(&relays).map(map).collect();
        (format!("why gone -t 1 -p {}{maps}", relays[0]), nodes)
    });
    let [three, thirty] = side_by_side(9, [&|| running(&keycase, &small), &|| running(&keycase, &large)]);
    row("`why KEY` on 3 cluster nodes, 20 ms away", three, None);
    row("`why KEY` on 30 cluster nodes, 20 ms away", thirty, None);
    large_nodes[25..].iter().for_each(|node| node.signal("STOP"));
    let [hung] = side_by_side(1, [&|| running(&keycase, &large)]);
    row("The same with 5 nodes hung and `-t 1`", hung, None);
}
