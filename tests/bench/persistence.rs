//! Looks for a key in a large RDB and a large AOF, beside redis-check-rdb and redis-check-aof.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use keycase::phrase;

use crate::support::{Keycase, Server, newest_build};
use crate::timing::side_by_side;

const KEYS: u64 = 3_000_000;
const ROUNDS: usize = 3;

fn name(index: u64) -> String {
    format!("{}:{}", ["session", "cache:product", "cart"][index as usize % 3], index * 7919)
}

/// Mostly strings, some collections of each type, and a TTL on one key in three.
fn commands(index: u64, random: &mut fastrand::Rng) -> Vec<String> {
    let key = name(index);
    let mut text = |length| (0..length).map(|_| random.alphanumeric()).collect::<String>();
    let write = match index % 20 {
        0 | 1 => format!("HSET {key} name {} email {} token {} visits {index}", text(20), text(30), text(40)),
        2 => format!("RPUSH {key} {} {} {}", text(30), text(30), text(30)),
        3 => format!("SADD {key} {} {} {} {}", text(16), text(16), text(16), text(16)),
        4 => format!("ZADD {key} 1 {} 2.5 {} {index} {}", text(20), text(20), text(20)),
        5 if index % 100 == 5 => format!("XADD {key} * event {}", text(60)),
        _ => format!("SET {key} {}", text(40 + index % 149)),
    };
    [write].into_iter().chain((index % 3 == 1).then(|| format!("EXPIRE {key} 8640000"))).collect()
}

/// Has a real server write both files. They are kept under `target` for the next run.
fn prepare(folder: &Path) {
    let marks = ["appendonly yes", "appendfsync no", "aof-timestamp-enabled yes", "auto-aof-rewrite-percentage 0"];
    let server = Server::start(&newest_build(), &marks);
    let mut client = Command::new(server.build.program("redis-cli"));
    client.args(["-p", &server.port.to_string(), "--pipe"]).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut client = client.spawn().unwrap();
    let (mut pipe, mut random) = (BufWriter::new(client.stdin.take().unwrap()), fastrand::Rng::with_seed(1));
    for command in (0..KEYS).flat_map(|index| commands(index, &mut random)) {
        writeln!(pipe, "{command}").unwrap();
    }
    drop(pipe);
    assert!(client.wait().unwrap().success());
    server.run("SAVE");
    fs::create_dir_all(folder).unwrap();
    let mut copy = Command::new("cp");
    assert!(copy.arg("-R").arg(server.dir().join(".")).arg(folder).status().unwrap().success());
    let names: String = (0..10_000).map(|index| name(index * (KEYS / 10_000) + index % 20) + "\n").collect();
    File::create(folder.join("keys")).unwrap().write_all(names.as_bytes()).unwrap();
}

pub fn run() {
    let (build, keycase, key) = (newest_build(), Keycase::new(), name(KEYS - 1));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("persistence-{}", build.name));
    if !folder.join("keys").exists() {
        prepare(&folder);
    }
    println!("| File | Command | Time | CPU | Peak memory | Speed |\n|---|---|---|---|---|---|");
    for (file, peer) in [("dump.rdb", "redis-check-rdb"), ("appendonlydir/appendonly.aof.manifest", "redis-check-aof")]
    {
        let path = folder.join(file);
        let asking = |question: &[&str]| {
            let mut command = keycase.command();
            command.args(question).args(["--offline", "-e"]).arg(&path);
            command
        };
        let checking = || {
            let mut command = Command::new(build.program(peer));
            command.arg(&path);
            command
        };
        let timeline = crate::support::Outcome::of(&mut asking(&["timeline", &key, "--format", "json"])).json();
        assert!(timeline["events"].as_array().unwrap().iter().any(|event| event["type"] == "string"), "{timeline}");
        let size = format!("{} MB", timeline["sources"][0]["bytes"].as_u64().unwrap() / 1_000_000);

        let many = folder.join("keys").display().to_string();
        let (one_key, many_keys) = (|| asking(&["timeline", &key]), || asking(&["timeline", "--keys-from", &many]));
        let costs = side_by_side(ROUNDS, [&checking, &one_key, &many_keys]);
        for (label, cost) in [peer, "keycase timeline, 1 key", "keycase timeline, 10,000 keys"].iter().zip(costs) {
            let (wall, cpu, peak) = (cost.wall.as_secs_f64(), cost.cpu.as_secs_f64(), phrase::bytes(cost.peak_bytes));
            let speed = costs[0].wall.as_secs_f64() / wall;
            println!(
                "| {size} {} | {label} | {wall:.2} s | {cpu:.2} s | {peak} | {speed:.1}x |",
                peer[12..].to_uppercase()
            );
        }
    }
}
