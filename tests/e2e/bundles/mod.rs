//! Bundles, the forms of the report, and the runbook examples.

mod archive;
mod browser;
mod evidence;
mod formats;
mod runbooks;
pub mod schema;
mod secrets;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::recorder::watch::{ENABLE, Watch};
use crate::support::{Build, Keycase, Outcome, Server, newest_build, on_every_build, wait_until};

const FORMATS: [&str; 4] = ["text", "json", "markdown", "html"];

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn members(bundle: &Path) -> BTreeMap<String, String> {
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(File::open(bundle).unwrap()));
    let read = |mut entry: tar::Entry<'_, _>| {
        let mut text = String::new();
        entry.read_to_string(&mut text).unwrap();
        (entry.path().unwrap().display().to_string(), text)
    };
    tar.entries().unwrap().map(Result::unwrap).map(read).collect()
}

/// What must not change when names do.
fn conclusions(report: &Value) -> Vec<Value> {
    let conclusion = |case: &Value| {
        let rivals = case["candidates"].as_array().unwrap().iter().map(|rival| [&rival["cause"], &rival["status"]]);
        let own = ["state", "cause", "mechanism", "confidence", "rules", "slot"].map(|field| &case[field]);
        serde_json::json!([own, Vec::from_iter(rivals), case["reproduction"]["status"]])
    };
    report["cases"].as_array().unwrap().iter().map(conclusion).collect()
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    Outcome::of(command).ok()
}

/// A server on which `key` was snapshotted to before.json and then flushed.
fn flushed(keycase: &Keycase, key: &str) -> Server {
    let server = Server::start(&newest_build(), &[]);
    server.with_client(|client| redis::cmd("SET").arg(key).arg("v").exec(client)).unwrap();
    keycase.run(&["snapshot", "-u", &server.url(), "-o", "before.json", "--no-state", "--", key]).ok();
    server.run("FLUSHALL");
    server
}

fn evicting(build: &Build, config: &[&str]) -> Server {
    Server::start(build, &[&["maxmemory 4mb", "maxmemory-policy allkeys-random"], config].concat())
}

fn evict(server: &Server, key: &str) {
    let (value, mut round) = ("x".repeat(4000), 0);
    wait_until("the key to be evicted", || {
        round += 1;
        server.run_all((0..200).map(|index| format!("SET filler:{round}:{index} {value}")));
        !server.holds(key)
    });
}
