//! Looks for keys in RDB and AOF files beside redis-check-rdb and redis-check-aof, and in large texts beside grep.

mod inputs;
mod workloads;

use std::path::Path;
use std::process::Command;

use self::workloads::Workload;
use crate::support::{Keycase, Outcome, newest_build};
use crate::table;
use crate::timing::{shell, side_by_side};

const ROUNDS: usize = 3;
const LOG_PATTERN: &str = "Ready to accept|DB loaded|DB saved|with success|MODE enabled|Flushing old|crashed|shutdown";
const SERVER_COMMANDS: &str = "flushall|flushdb|swapdb|config|replicaof|slaveof";

/// A kind of file, where a server puts it, and the program that checks it.
struct Form {
    name: &'static str,
    file: &'static str,
    peer: &'static str,
}

const RDB: Form = Form { name: "RDB", file: "dump.rdb", peer: "redis-check-rdb" };
const AOF: Form = Form { name: "AOF", file: "appendonlydir/appendonly.aof.manifest", peer: "redis-check-aof" };

pub fn run() {
    table::header();
    for form in [RDB, AOF] {
        for workload in [workloads::SMALL, workloads::USUAL].iter().chain(&workloads::UNUSUAL) {
            beside_its_checker(&form, workload, &inputs::written_by_a_server(workload), ROUNDS);
        }
    }
    beside_its_checker(&AOF, &workloads::USUAL, &inputs::tenfold_aof(&workloads::USUAL), 1);

    let key = workloads::USUAL.asked_key();
    beside_grep("log", &inputs::server_log(), &key, &format!("-E '{LOG_PATTERN}'"));
    beside_grep("MONITOR", &inputs::saved_monitor(), &key, &format!("-iE '\"({key}|{SERVER_COMMANDS})\"'"));
}

fn beside_its_checker(form: &Form, workload: &Workload, folder: &Path, rounds: usize) {
    let (keycase, path, key) = (Keycase::new(), folder.join(form.file), workload.asked_key());
    let label = format!("{} {}, {}", size_read(&keycase, &path, &key), form.name, workload.name);
    let peer = || {
        let mut command = Command::new(newest_build().program(form.peer));
        command.arg(&path);
        command
    };
    let why = || offline(&keycase, &["why", &key], &path);
    if workload.name != workloads::USUAL.name {
        let [peer, why] = side_by_side(rounds, [&peer, &why]);
        return table::row(&format!("`why`, {label}"), why, Some((form.peer, peer)));
    }
    let list = folder.join(inputs::KEY_LIST).display().to_string();
    let timeline = || offline(&keycase, &["timeline", &key], &path);
    let timeline_of_many = || offline(&keycase, &["timeline", "--keys-from", &list], &path);
    let why_of_many = || offline(&keycase, &["why", "--keys-from", &list], &path);
    let [peer, ours @ ..] = side_by_side(rounds, [&peer, &timeline, &why, &timeline_of_many, &why_of_many]);
    for (command, cost) in ["`timeline`", "`why`", "`timeline` of 10,000 keys", "`why` of 10,000 keys"].iter().zip(ours)
    {
        table::row(&format!("{command}, {label}"), cost, Some((form.peer, peer)));
    }
}

fn beside_grep(kind: &str, path: &Path, key: &str, pattern: &str) {
    let keycase = Keycase::new();
    // grep stops at its first match if it writes to /dev/null.
    let peer = || shell(&format!("LC_ALL=C grep {pattern} '{}' | wc -l", path.display()));
    let why = || offline(&keycase, &["why", key], path);
    let [peer, why] = side_by_side(ROUNDS, [&peer, &why]);
    table::row(&format!("`why`, {} {kind}", size_read(&keycase, path, key)), why, Some(("grep", peer)));
}

fn offline(keycase: &Keycase, question: &[&str], path: &Path) -> Command {
    let mut command = keycase.command();
    command.args(question).args(["--offline", "--tz", "UTC", "-e"]).arg(path);
    command
}

/// The size of the evidence, once a timeline has shown that keycase finds in it what it holds.
fn size_read(keycase: &Keycase, path: &Path, key: &str) -> String {
    let timeline = Outcome::of(&mut offline(keycase, &["timeline", key, "--format", "json"], path)).json();
    let found = |kind: &str| timeline["events"].as_array().unwrap().iter().any(|event| event["kind"] == kind);
    assert!(found("in_snapshot") || found("written") || found("started"), "{timeline}");
    indicatif::DecimalBytes(timeline["sources"][0]["bytes"].as_u64().unwrap()).to_string()
}
