//! The reference engine beside a real server doing the same.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Instant;

use keycase::phrase::count;

use crate::stage::running;
use crate::support::{Keycase, Process, Server, free_port, newest_build, wait_until};
use crate::table::{header, row};
use crate::timing::{Cost, once, side_by_side, stop};

pub fn run() {
    header();
    scenarios();
    replay();
    for (commands, pipeline) in [(100_000, 1), (200_000, 32), (2_000_000, 32)] {
        serving(commands, pipeline);
    }
}

fn on_a_server(keycase: &Keycase, line: &str) -> Command {
    let mut command = running(keycase, line);
    command.arg("--server").arg(newest_build().program("redis-server"));
    command
}

fn scenarios() {
    let keycase = Keycase::new();
    for scenario in ["cache-warm-up", "lagging-failover"] {
        let demo = || running(&keycase, &format!("demo {scenario}"));
        let [demo, drill] = side_by_side(1, [&demo, &|| on_a_server(&keycase, &format!("drill {scenario}"))]);
        row(&format!("`demo {scenario}`"), demo, Some(("`drill`, on real servers", drill)));
    }
    row("`drill`, every scenario", once(&on_a_server(&keycase, "drill")), None);
}

fn replay() {
    let (server, keycase) =
        (Server::start(&newest_build(), &["maxmemory 8mb", "maxmemory-policy allkeys-lru"]), Keycase::new());
    server.run("SET victim v");
    keycase.line(&format!("snapshot victim -p {} -o before.json", server.port)).ok();
    wait_until("the key to be evicted", || {
        server.run_all((0..5000).map(|_| format!("SETRANGE flood:{} 500 x", fastrand::u64(..))));
        !server.holds("victim")
    });
    let line = format!("reproduce victim -p {} -e before.json --no-state", server.port);
    let [engine, real] = side_by_side(1, [&|| running(&keycase, &line), &|| on_a_server(&keycase, &line)]);
    row("`reproduce` of an eviction", engine, Some(("the same with `--server`", real)));
}

/// The time is redis-benchmark's, and the CPU and memory are the engine's.
fn serving(commands: u64, pipeline: u32) {
    let (server, keycase, port) = (Server::start(&newest_build(), &[]), Keycase::new(), free_port());
    let engine = Process::start(running(&keycase, &format!("engine --port {port}")).stderr(Stdio::null()));
    wait_until("the engine to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let load = |port: u16| {
        let mut command = Command::new(server.build.program("redis-benchmark"));
        let options =
            format!("-p {port} -n {commands} -r {commands} -c 10 -P {pipeline} SET key:__rand_int__ v EX 3600");
        command.args(options.split(' '));
        once(&command)
    };
    let (ours, theirs) = (load(port), load(server.port));
    let case = format!("`engine`, {} SETs, {pipeline} at a time", count(commands));
    row(&case, Cost { wall: ours.wall, ..stop(engine.release(), Instant::now()) }, Some(("redis-server", theirs)));
}
