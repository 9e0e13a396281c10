//! It only reads, spoils no evidence, and leaks nothing.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use keycase::live::request::Verb;

use super::incident::*;
use crate::support::{Keycase, Outcome, Relay, Server, catch_up, cluster, newest_build, on_every_build, replica_of};

/// The commands that servers counted or refused while `work` ran.
fn commands_received(servers: &[&Server], work: impl FnOnce()) -> BTreeSet<String> {
    servers.iter().for_each(|server| server.run("CONFIG RESETSTAT"));
    work();
    let mut received: BTreeSet<_> =
        servers.iter().flat_map(|server| server.info().calls.unwrap().into_keys()).collect();
    // The reset itself, and the replication link's heartbeat.
    received.retain(|command| !["config|resetstat", "replconf"].contains(&command.as_str()));
    received
}

#[test]
fn every_command_that_a_server_receives_is_on_the_allowlist_and_none_writes() {
    let reads = Verb::ALL.iter().filter(|&&verb| verb != Verb::SetNotifications);
    let allowed: Vec<_> = reads.map(|verb| verb.words().to_lowercase().replace(' ', "|")).collect();
    on_every_build(|build| {
        let (primary, nodes) = (busy(build, &[]), cluster(build, 3, &[]));
        let replica = replica_of(&primary, &[]);
        primary.run_all(["SELECT 3", "SET elsewhere v", "SELECT 0"].map(String::from));
        catch_up(&replica, &primary);
        let changes = primary.number("rdb_changes_since_last_save");
        let received = commands_received(&[&primary, &replica, &nodes[0], &nodes[1]], || {
            for (entry, subject) in [&replica, &nodes[0]]
                .into_iter()
                .flat_map(|entry| ["other:1 missing elsewhere", "--match 'o*'"].map(|s| (entry, s)))
            {
                Keycase::new().line(&format!("why {subject} -u {} --sample 10ms", entry.url())).ok();
            }
        });
        // 6.2 counts a command without its subcommand.
        let is_allowed = |command: &&String| {
            allowed.iter().any(|words| words == *command || words.starts_with(&format!("{command}|")))
        };
        assert_eq!(received.iter().find(|command| !is_allowed(command)), None, "{received:?}");
        assert!(received.contains("scan") && received.contains("pttl"), "{received:?}");
        assert_eq!(primary.number("rdb_changes_since_last_save"), changes);
    });
}

#[test]
fn a_look_raises_no_error_counter_and_leaves_the_idle_time() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        outwait_uptime_rounding();
        Keycase::new().line(&format!("why other:1 missing -u {}", server.url())).ok();
        assert_eq!(server.number("total_error_replies"), 0);
        assert!(server.get::<u64>("OBJECT IDLETIME other:1") >= 1);
    });
}

#[test]
fn a_full_server_gets_one_connection_and_loses_little_to_many_keys() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    limit_memory(&server, "allkeys-lru");
    flood(&server, || true);
    fs::write(keycase.path("keys"), (0..3000).map(|index| format!("gone:{index}\n")).collect::<String>()).unwrap();
    let counts = || ["total_connections_received", "evicted_keys"].map(|field| server.number(field));
    let before = counts();
    keycase.line(&format!("why --keys-from keys -u {}", server.url())).ok();
    let after = counts();
    assert_eq!(after[0] - before[0], 1);
    assert!(after[1] - before[1] < 600, "{before:?} {after:?}");
}

#[test]
fn scan_stops_at_its_budget_and_says_how_far_it_got() {
    let server = Server::start(&newest_build(), &[]);
    server.run("EVAL \"for i = 1, 300000 do redis.call('set', 'filler:' .. i, 1) end\" 0");
    let ask = |more: &str| Keycase::new().case(&format!("{KEY} -u {} {more}", server.url()));
    assert!(ask("")["gaps"].to_string().contains("look-alike names covered"));
    assert!(server.info().calls_of("scan").unwrap() <= 12);
    server.run(&format!("SET tenant-9:{KEY} v"));
    assert_eq!(ask("--scan 60s")["mechanism"], "other_name");
}

#[test]
fn no_password_value_or_unrelated_name_reaches_a_report_a_snapshot_or_the_state() {
    on_every_build(|build| {
        let server = Server::start(
            build,
            &["requirepass secret-password", "masterauth secret-upstream", "slowlog-log-slower-than 0"],
        );
        server.run("AUTH secret-password");
        server.run_all([
            format!("SET {KEY} secret-value"),
            "SET secret-token v".into(),
            format!("DEL secret-token {KEY}"),
        ]);
        let (keycase, url) = (Keycase::new(), format!("redis://:secret-password@127.0.0.1:{}", server.port));
        let runs =
            [format!("snapshot {KEY} -o -"), format!("why {KEY} -v"), format!("why {KEY} --format json"), "why".into()];
        let mut texts: Vec<_> = runs
            .iter()
            .map(|run| keycase.line(&format!("{run} -u {url}")))
            .map(|run| run.stderr.clone() + &run.ok())
            .collect();
        let folder = keycase.path("state/keycase");
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            texts.push(fs::read_to_string(file).unwrap());
        }
        assert!(texts.len() > runs.len());
        texts.iter().for_each(|text| assert!(!text.contains("secret"), "{text}"));
    });
}

#[test]
fn behind_a_tunnel_nothing_is_followed_until_it_is_mapped() {
    let primary = busy(&newest_build(), &[]);
    let replica = replica_of(&primary, &[]);
    let tunnels = [&replica, &primary].map(|server| Relay::to(&[server.port], Duration::ZERO));
    let connections = primary.number("total_connections_received");
    let question = format!("{KEY} -p {}", tunnels[0].port);
    let case = Keycase::new().case(&question);
    assert!(case["gaps"].to_string().contains(&format!("--map 127.0.0.1:{}=", primary.port)), "{case:#}");
    Keycase::new().case(&format!("{KEY} -u {} --no-discover", replica.url()));
    assert_eq!(primary.number("total_connections_received"), connections);
    let mapped =
        Keycase::new().case(&format!("{question} --map 127.0.0.1:{}=127.0.0.1:{}", primary.port, tunnels[1].port));
    assert_eq!((&case["state"], &mapped["state"]), (&"unknown".into(), &"absent".into()));
}

#[test]
fn a_hostile_key_name_stays_text_and_the_suggested_command_asks_about_the_same_bytes() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let quoted = r#""a'b $(touch pwned) \x1b[2J\xff\n\"""#;
    let arguments = ["why", "--quoted-input", quoted, "-u", &server.url()];
    assert!(!keycase.run(&[&arguments[..], &["-v"]].concat()).ok().contains('\x1b'));
    let case = keycase.run(&[&arguments[..], &["--format", "json"]].concat()).json()["cases"][0].take();
    let steps =
        case["next_steps"].as_array().unwrap().iter().filter_map(|step| step.as_str()?.split_once("\nkeycase why"));
    let suggested = format!("\"$0\" why {} --format json --no-state", steps.into_iter().next().unwrap().1);
    let again = Outcome::of(
        Command::new("sh").args(["-c", &suggested, env!("CARGO_BIN_EXE_keycase")]).current_dir(keycase.path("")),
    )
    .json();
    assert_eq!(again["cases"][0]["key_hex"], case["key_hex"]);
    assert!(!keycase.path("pwned").exists());
}

#[test]
fn an_unwritable_state_folder_is_a_warning() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    fs::write(keycase.path("state"), "a file where the folder should be").unwrap();
    let outcome = keycase.line(&format!("why k -u {}", server.url()));
    assert_eq!((outcome.status, outcome.stderr.starts_with("warning: cannot keep")), (0, true), "{outcome:?}");
}
