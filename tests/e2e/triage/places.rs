//! Keys that are somewhere else, and evidence that is about somewhere else.

use std::time::Duration;

use super::incident::*;
use crate::support::{
    Keycase, Relay, Server, assert_cause, catch_up, cluster, cut_link, newest_build, on_every_build, replica_of,
};

#[test]
fn a_key_in_another_database_is_found_and_a_namesake_excuses_nothing() {
    on_every_build(|build| {
        let server = busy(build, &[]);
        outwait_uptime_rounding();
        let written = now();
        server.run_all(["SELECT 7".into(), format!("SET {KEY} v"), "SELECT 0".into()]);
        let question = format!("{KEY} -u {}", server.url());
        assert_verdict(&Keycase::new().case(&question), ["elsewhere", "other_database", "possible"]);
        let told = Keycase::new().case(&format!("{question} --seen {written}"));
        assert_verdict(&told, ["elsewhere", "other_database", "likely"]);
        assert_eq!(Keycase::new().case(&format!("{question}/7"))["cause"], "present");
        server.run(&format!("SET {KEY} v"));
        assert_eq!(after_snapshot(&server.url(), || server.run(&format!("DEL {KEY}")))["cause"], "delete");
    });
}

#[test]
fn look_alike_names_are_found_and_neighbours_are_not() {
    let server = busy(&newest_build(), &[]);
    server.run_all([format!("SET {KEY}0 v"), format!("SET x{KEY} v")]);
    let ask = || Keycase::new().case(&format!("{KEY} -u {}", server.url()));
    assert_ne!(ask()["cause"], "elsewhere");
    let java = [b"\xac\xed\x00\x05\x74\x00\x10", KEY.as_bytes()].concat();
    for name in [
        format!("shop:{KEY}").into_bytes(),
        java,
        b"Cache:Product:42".to_vec(),
        format!("\"{KEY}\"").into(),
        format!("{KEY}\n").into(),
    ] {
        let send = |verb: &str, more: &[&str]| {
            server.with_client(|client| redis::cmd(verb).arg(&name).arg(more).exec(client)).unwrap()
        };
        send("SET", &["v"]);
        assert_verdict(&ask(), ["elsewhere", "other_name", "likely"]);
        send("DEL", &[]);
    }
}

#[test]
fn a_lagging_replica_is_checked_against_its_primary() {
    on_every_build(|build| {
        let mut primary = busy(build, &[]);
        let replica = replica_of(&primary, &[]);
        cut_link(&replica);
        primary.run(&format!("SET {KEY} v"));
        let ask = || Keycase::new().case(&format!("{KEY} -u {}", replica.url()));
        assert_verdict(&ask(), ["elsewhere", "lagging_replica", "likely"]);
        primary.kill();
        assert_eq!(ask()["state"], "unknown");
    });
}

#[test]
fn two_servers_behind_one_address_are_noticed() {
    let servers = [(); 2].map(|()| Server::start(&newest_build(), &[]));
    servers[1].run(&format!("SET {KEY} v"));
    let balancer = Relay::to(&[servers[0].port, servers[1].port], Duration::ZERO);
    let case = Keycase::new().case(&format!("{KEY} -p {}", balancer.port));
    assert_verdict(&case, ["elsewhere", "other_node", "likely"]);
}

#[test]
fn a_cluster_is_entered_from_any_node_and_a_migrating_key_is_followed() {
    on_every_build(|build| {
        let mut nodes = cluster(build, 3, &[]);
        let source = nodes.remove(nodes.iter().position(|node| node.try_run(&format!("SET {KEY} v")).is_ok()).unwrap());
        let (target, slot) = (&nodes[0], source.get::<u16>(&format!("CLUSTER KEYSLOT {KEY}")));
        let ask = |node: &Server| Keycase::new().case(&format!("{KEY} -c -u {}", node.url()));
        assert_eq!((&ask(&nodes[1])["cause"], &ask(&nodes[1])["slot"]), (&"present".into(), &slot.into()));

        let [source_id, target_id] = [&source, target].map(|node| node.get::<String>("CLUSTER MYID"));
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
        source.run(&format!("MIGRATE 127.0.0.1 {} {KEY} 0 5000", target.port));
        [&source, target, &nodes[1]]
            .into_iter()
            .for_each(|node| assert_verdict(&ask(node), ["present", "unchanged", "proven"]));

        source.run(&format!("CLUSTER SETSLOT {slot} STABLE"));
        assert_verdict(&ask(&nodes[1]), ["elsewhere", "other_node", "likely"]);
    });
}

#[test]
fn the_del_that_migrate_leaves_behind_is_not_taken_for_a_clients_delete() {
    on_every_build(|build| {
        let lazy = ["appendonly yes", "appendfsync always", "lazyfree-lazy-expire yes", "lazyfree-lazy-eviction yes"];
        let mut nodes = cluster(build, 2, &[&lazy[..], &["cluster-require-full-coverage no"]].concat());
        outwait_uptime_rounding();
        let source = nodes.remove(nodes.iter().position(|node| node.try_run(&format!("SET {KEY} v")).is_ok()).unwrap());
        let (target, keycase) = (&mut nodes[0], Keycase::new());
        let question = format!("{KEY} -u {} --no-state", source.url());
        keycase.line(&format!("snapshot {question} -o before.json")).ok();
        let slot = source.get::<u16>(&format!("CLUSTER KEYSLOT {KEY}"));
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", source.get::<String>("CLUSTER MYID")));
        source.run(&format!("MIGRATE 127.0.0.1 {} {KEY} 0 30000", target.port));

        let evidence = ["-e before.json".to_owned(), format!("-e before.json -e {}", source.dir().display())];
        let ask =
            |options: &str| evidence.each_ref().map(|given| keycase.case(&format!("{question} {given} {options}")));
        ask("").iter().for_each(|case| assert_verdict(case, ["elsewhere", "other_node", "likely"]));
        let folders = format!("-e {} -e {}", source.dir().display(), target.dir().display());
        assert_honest(&keycase.case(&format!("{KEY} --offline {folders}")), "elsewhere");
        ask("--no-discover").iter().for_each(|case| assert_verdict(case, ["elsewhere", "other_node", "possible"]));
        target.run(&format!("CLUSTER SETSLOT {slot} STABLE"));
        // Some versions no longer list the key then.
        ask("").iter().for_each(|case| assert_cause(case, "elsewhere", &["likely", "possible"]));
        target.kill();
        ask("").iter().for_each(|case| assert_verdict(case, ["elsewhere", "other_node", "possible"]));
    });
}

#[test]
fn a_delete_is_still_proven_in_a_cluster_that_migrates_other_keys_if_every_node_is_searched() {
    let nodes = cluster(&newest_build(), 2, &[]);
    let [source, target] =
        if nodes[0].try_run("MSET {a}1 v {a}2 v").is_ok() { [0, 1] } else { [1, 0] }.map(|at| &nodes[at]);
    source.run("MSET {a}1 v {a}2 v");
    let (keycase, slot) = (Keycase::new(), source.get::<u16>("CLUSTER KEYSLOT a"));
    keycase.line(&format!("snapshot {{a}}1 -u {} -o before.json", source.url())).ok();
    target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", source.get::<String>("CLUSTER MYID")));
    source.run_all([format!("MIGRATE 127.0.0.1 {} {{a}}2 0 30000", target.port), "DEL {a}1".into()]);
    assert_cause(&keycase.case(&format!("{{a}}1 -u {} -e before.json", source.url())), "delete", &["proven"]);
}

#[test]
fn a_key_whose_owner_is_down_has_no_known_state() {
    let mut nodes = cluster(&newest_build(), 3, &[]);
    nodes.remove(nodes.iter().position(|node| node.try_run(&format!("SET {KEY} v")).is_ok()).unwrap());
    let case = Keycase::new().case(&format!("{KEY} -u {}", nodes[0].url()));
    assert_eq!((&case["state"], &case["cause"]), (&"unknown".into(), &"unknown".into()), "{case:#}");
    assert!(case["gaps"].to_string().contains("refused"));
}

#[test]
fn another_servers_snapshot_and_state_are_left_out_even_from_the_same_address() {
    let [staging, production] = [(); 2].map(|()| busy(&newest_build(), &[]));
    outwait_uptime_rounding();
    staging.run(&format!("SET {KEY} v"));
    let (keycase, tunnel) = (Keycase::new(), Relay::to(&[staging.port], Duration::ZERO));
    keycase.line(&format!("snapshot {KEY} -p {} -o staging.json", tunnel.port)).ok();
    tunnel.lead_to(&[production.port]);
    let case = keycase.case(&format!("{KEY} -p {} -e staging.json", tunnel.port));
    assert_eq!(case["facts"]["sighting.exists"], "no");
    assert!(case["gaps"].to_string().contains("staging.json was left out"), "{case:#}");
}

#[test]
fn a_namesake_in_another_database_is_only_possible_after_a_flush() {
    let server = busy(&newest_build(), &["slowlog-log-slower-than -1"]);
    server.run_all(["SELECT 7".into(), format!("SET {KEY} v"), "SELECT 0".into()]);
    server.run_all([format!("SET {KEY} v"), "FLUSHDB".into()]);
    let case = Keycase::new().case(&format!("{KEY} -u {} --since 1h", server.url()));
    assert_honest(&case, "delete");
    let statement = case["statement"].as_str().unwrap();
    assert!(statement.contains("a mix-up of name or place") && statement.contains("only that it fits"), "{case:#}");
}

#[test]
fn a_namesake_is_likely_where_no_key_has_gone() {
    let server = Server::start(&newest_build(), &[]);
    server.run_all(["SET other v".into(), "SELECT 7".into(), format!("SET {KEY} v")]);
    let case = Keycase::new().case(&format!("{KEY} -u {}", server.url()));
    assert_verdict(&case, ["elsewhere", "other_database", "likely"]);
}

#[test]
fn a_replicas_look_at_the_new_value_does_not_hide_that_the_type_changed() {
    let primary = busy(&newest_build(), &[]);
    let replica = replica_of(&primary, &[]);
    primary.run(&format!("HSET {KEY} field v"));
    catch_up(&replica, &primary);
    let case = after_snapshot(&replica.url(), || {
        primary.run(&format!("SET {KEY} v"));
        catch_up(&replica, &primary);
    });
    assert_eq!([&case["facts"]["key.type"], &case["mechanism"]], ["hash", "overwritten"], "{case:#}");
}
