//! Live triage beside the manual runbook, and at scale.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::support::{Keycase, Relay, Server, cluster, newest_build};
use crate::table::{header, row};
use crate::timing::{shell, side_by_side};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const SECTIONS: [&str; 5] = ["server", "stats", "memory", "replication", "keyspace"];
const SETTINGS: [&str; 7] =
    ["maxmemory", "maxmemory-policy", "maxmemory-samples", "hz", "save", "appendonly", "notify-keyspace-events"];

pub fn run() {
    header();
    beside_the_runbook();
    many_keys();
    clusters();
}

fn keycase_with(keycase: &Keycase, line: &str) -> Command {
    let mut command = keycase.command();
    command.args(line.split(' '));
    command
}

fn beside_the_runbook() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    let relay = Relay::to(&[server.port], ROUND_TRIP);
    let (sections, settings) =
        (SECTIONS.map(|name| format!("INFO {name}\n")), SETTINGS.map(|name| format!("CONFIG GET {name}\n")));
    let runbook =
        format!("TTL cache:product:gone\n{}{}LATENCY LATEST\nSLOWLOG GET\n", sections.concat(), settings.concat());
    fs::write(keycase.path("runbook"), runbook).unwrap();
    let (client, runbook) = (server.build.program("redis-cli"), keycase.path("runbook"));
    let manual = || shell(&format!("exec {client:?} -p {} < {runbook:?}", relay.port));
    for keys in [1000, 5_000_000] {
        server.run(&format!("EVAL \"for i = 1, {keys} do redis.call('set', 'cache:product:' .. i, 'value') end\" 0"));
        let why = || keycase_with(&keycase, &format!("why cache:product:gone -p {}", relay.port));
        let snapshot = || keycase_with(&keycase, &format!("snapshot cache:product:1 -o a.json -p {}", relay.port));
        let [why, snapshot, manual] = side_by_side(21, [&why, &snapshot, &manual]);
        row(&format!("`why`, {keys} keys, 20 ms away"), why, Some(("the runbook", manual)));
        row(&format!("`snapshot`, {keys} keys, 20 ms away"), snapshot, Some(("the runbook", manual)));
    }
}

fn many_keys() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    for keys in [10_000, 100_000] {
        server.run_all((0..keys).map(|index| format!("SET session:{index} v EX 3600")));
        fs::write(keycase.path("keys"), (0..keys).map(|index| format!("session:{index}\n")).collect::<String>())
            .unwrap();
        keycase.line(&format!("snapshot --keys-from keys -u {} -o before.json --no-state", server.url())).ok();
        server.run_all((0..keys).step_by(2).map(|index| format!("DEL session:{index}")));
        let why = || keycase_with(&keycase, &format!("why --keys-from keys -u {} -e before.json", server.url()));
        let [why] = side_by_side(3, [&why]);
        row(&format!("`why` of {keys} keys with a snapshot, loopback"), why, None);
    }
}

fn clusters() {
    let keycase = Keycase::new();
    let [small, large] = [3, 30].map(|primaries| {
        let nodes = cluster(&newest_build(), primaries, &[]);
        let relays: Vec<_> = nodes.iter().map(|node| Relay::to(&[node.port], ROUND_TRIP)).collect();
        let maps = nodes
            .iter()
            .zip(&relays)
            .map(|(node, relay)| format!(" --map 127.0.0.1:{}=127.0.0.1:{}", node.port, relay.port));
        (format!("why gone -t 1 -p {}{}", relays[0].port, maps.collect::<String>()), nodes)
    });
    let [three, thirty] = side_by_side(9, [&|| keycase_with(&keycase, &small.0), &|| keycase_with(&keycase, &large.0)]);
    row("`why` on 30 cluster nodes, 20 ms away", thirty, Some(("3 nodes", three)));
    large.1[25..].iter().for_each(|node| node.signal("STOP"));
    let [hung] = side_by_side(1, [&|| keycase_with(&keycase, &large.0)]);
    row("The same with 5 nodes hung and `-t 1`", hung, None);
}
