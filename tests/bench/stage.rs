//! What the benchmarks of live commands share: filled servers, and command lines for keycase and its peers.

use std::process::Command;

use crate::support::{Keycase, Server};
use crate::timing::shell;

/// Brings the server to this many keys named `cache:product:N`.
pub fn fill(server: &Server, keys: u64) {
    let first = server.get::<u64>("DBSIZE") + 1;
    server.run(&format!("EVAL \"for i = {first}, {keys} do redis.call('set', 'cache:product:' .. i, 'value') end\" 0"));
}

pub fn running(keycase: &Keycase, line: &str) -> Command {
    let mut command = keycase.command();
    command.args(line.split_whitespace());
    command
}

/// A script that runs in keycase's folder, and calls the server's own client as `$CLI`.
pub fn by_hand(keycase: &Keycase, server: &Server, script: &str) -> Command {
    let mut command = shell(script);
    command.current_dir(keycase.path("")).env("CLI", server.build.program("redis-cli"));
    command
}
