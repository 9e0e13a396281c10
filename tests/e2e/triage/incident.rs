//! Stages incidents.

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Build, Keycase, Server, wait_until};
pub use crate::support::{assert_honest, assert_verdict, status};

pub const KEY: &str = "cache:product:42";

/// A server in use: it holds other keys, and some have expired and been deleted.
pub fn busy(build: &Build, config: &[&str]) -> Server {
    let server = Server::start(build, config);
    server.run_all(
        (0..300).map(|index| format!("SET other:{index} value{}", if index % 2 == 0 { " EX 86400" } else { "" })),
    );
    churn(&server);
    server
}

pub fn churn(server: &Server) {
    server.run_all((0..20).flat_map(|index| [format!("SET brief:{index} 1 PX 1"), format!("SET doomed:{index} 1")]));
    sleep(Duration::from_millis(5));
    server.run_all((0..20).flat_map(|index| [format!("GET brief:{index}"), format!("DEL doomed:{index}")]));
}

pub fn limit_memory(server: &Server, policy: &str) {
    server.run(&format!("CONFIG SET maxmemory-policy {policy}"));
    server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory") + 2_000_000));
}

/// Writes keys with a day to live until `done`, and until thousands have been evicted.
pub fn flood(server: &Server, done: impl Fn() -> bool) {
    let (value, mut round) = ("x".repeat(1000), 0);
    wait_until("the flood to take effect", || {
        round += 1;
        (0..4).for_each(|part| {
            server.run_all((0..200).map(|index| format!("SET flood:{round}:{part}:{index} {value} EX 86400")))
        });
        server.number("evicted_keys") > 4000 && done()
    });
}

pub fn await_miss(server: &Server) {
    wait_until("the key to go", || server.get::<u8>(&format!("EXISTS {KEY}")) == 0);
}

/// Uptime comes in whole seconds, so a start is only clearly apart from a moment this long after it.
pub fn outwait_uptime_rounding() {
    sleep(Duration::from_millis(2100));
}

pub fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

/// Takes a snapshot through `entry` while the key exists, lets the incident happen, and asks.
pub fn after_snapshot(entry: &str, incident: impl FnOnce()) -> Value {
    let keycase = Keycase::new();
    keycase.line(&format!("snapshot {KEY} -u {entry} -o before.json")).ok();
    incident();
    keycase.case(&format!("{KEY} -u {entry} -e before.json"))
}

/// A server on which expired keys stay in memory, as they do for minutes in a large keyspace.
pub fn with_lingering_keys(build: &Build, config: &[&str]) -> Server {
    let debug: &[&str] =
        if Server::start(build, &[]).version().has_redis(7, 0) { &["enable-debug-command local"] } else { &[] };
    let server = Server::start(build, &[debug, config].concat());
    server.run("DEBUG SET-ACTIVE-EXPIRE 0");
    server.run(&format!("SET {KEY} v PX 1"));
    sleep(Duration::from_millis(20));
    server
}
