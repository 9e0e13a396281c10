//! The INFO and the refusals of servers that cannot be run here, laid over a real server's counters.

use keycase::live::link::Reply;

use super::facade::{self, bulk, error, text};
use super::{assert_causes_found, assert_honest_through};
use crate::support::{Keycase, Server, newest_build};

/// The real reply with only the fields that the fixture lists. A line is fixed, unless it ends in `*`, which takes
/// the real fields that begin so. A section that the fixture lacks is its heading alone.
fn reshaped(fixture: &str, real: Reply) -> Reply {
    let real = text(real);
    let heading = real.lines().next().unwrap_or_default();
    let listed = fixture.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.starts_with('#'));
    let lines = listed.flat_map(|line| match line.strip_suffix('*') {
        Some(start) => real.lines().skip(1).filter(|field| field.starts_with(start)).collect(),
        None => vec![line],
    });
    bulk(&[heading].into_iter().chain(lines).map(|line| format!("{line}\r\n")).collect::<String>())
}

fn posing(fixture: &'static str, own_answer: fn(&str) -> Option<Reply>) -> (u16, Server) {
    let server = Server::start(&newest_build(), &[]);
    let port = facade::before(&server, move |command, real| match own_answer(command) {
        Some(reply) => reply,
        None if command.starts_with("INFO") => reshaped(fixture, real()),
        None => real(),
    });
    (port, server)
}

fn unknown(command: &str, blocked: &[&str]) -> Option<Reply> {
    blocked.iter().find(|name| command.starts_with(**name)).map(|name| error(&format!("ERR unknown command '{name}'")))
}

#[test]
fn elasticaches_valkey_is_not_taken_for_the_redis_that_it_poses_as() {
    let (port, server) = posing(include_str!("info/elasticache.txt"), |command| unknown(command, &["CONFIG"]));
    assert_causes_found(&assert_honest_through(port, &server, &["CONFIG GET"]));
    assert!(Keycase::new().line(&format!("why k -p {port}")).ok().contains("Valkey 8.0.1"));
}

#[test]
fn redis_cloud_refuses_most_settings_and_has_fewer_fields() {
    let refusal = |command: &str| match command.starts_with("CONFIG") {
        true => Some(error("ERR Unsupported CONFIG parameter: maxmemory")),
        false => unknown(command, &["LATENCY", "MEMORY STATS"]),
    };
    let (port, server) = posing(include_str!("info/redis-cloud.txt"), refusal);
    assert_honest_through(port, &server, &["CONFIG GET", "no run_id"]);
}

#[test]
fn upstashs_empty_answers_are_unknown_and_not_zero() {
    let answer = |command: &str| match command.starts_with("CONFIG") {
        true => Some(Reply::List(Vec::new())),
        false => unknown(command, &["SLOWLOG", "LATENCY", "MEMORY STATS"]),
    };
    let (port, server) = posing(include_str!("info/upstash.txt"), answer);
    assert_honest_through(port, &server, &["leaves out some settings", "no commandstats", "SLOWLOG GET"]);
    let snapshot = Keycase::new().line(&format!("snapshot -p {port} -o -")).json();
    let reading = &snapshot["source"]["traces"][0]["readings"][0];
    assert!(reading["calls"].is_null() && reading["errors"].is_null() && reading["fields"].is_object(), "{reading:#}");
}

#[test]
fn dragonfly_has_no_run_id_and_no_idle_time() {
    let (port, server) = posing(include_str!("info/dragonfly.txt"), |command| unknown(command, &["LATENCY", "OBJECT"]));
    assert_honest_through(port, &server, &["no run_id", "OBJECT IDLETIME"]);
    assert!(Keycase::new().line(&format!("why k -p {port}")).ok().contains("Dragonfly 1.34.0"));
}

#[test]
fn where_info_has_no_clock_a_deadline_is_on_ours_like_the_readings() {
    let (port, server) = posing(include_str!("info/dragonfly.txt"), |command| {
        (command == "TIME").then(|| Reply::List(vec![bulk("1000000000"), bulk("0")]))
    });
    assert_honest_through(port, &server, &[]);
}

#[test]
fn keydbs_active_replica_counts_as_a_primary() {
    let (port, server) = posing(include_str!("info/keydb.txt"), |_| None);
    assert_causes_found(&assert_honest_through(port, &server, &[]));
}

#[test]
fn envoy_passes_on_only_the_commands_that_name_a_key() {
    let (port, server) = posing("", |command| match command.split_once(' ') {
        Some(("PTTL" | "TYPE", _)) => None,
        Some((name, _)) => Some(error(&format!("unsupported command '{name}'"))),
        None => Some(error("invalid request")),
    });
    assert_honest_through(port, &server, &["INFO", "MULTI"]);
}
