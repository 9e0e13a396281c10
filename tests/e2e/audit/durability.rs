//! Persistence, replication and access.

use keycase::evidence::Reading;

use super::{SOUND, audit, finds_until_fixed, sound};
use crate::support::{Keycase, Server, cut_link, newest_build, on_every_build, replica_of, sentinel_for, wait_until};

#[test]
fn each_persistence_setting_gets_its_loss_window() {
    on_every_build(|build| {
        let server = sound(build, &["appendfsync no"]);
        let window = || audit(&server, "").0["nodes"][0]["loss_window_ms"].as_u64();
        finds_until_fixed(&server, "aof-never-synced", "about 30 s");
        assert_eq!(window(), Some(2000));
        server.run("CONFIG SET appendonly no");
        audit(&server, "").finds(&["cache-starts-cold"]).fix("cache-starts-cold", &server);
        assert_eq!(window(), Some(900_000));
        finds_until_fixed(&server, "snapshots-only", "unsaved for 15 min");

        let store = sound(build, &["appendonly no", "maxmemory-policy noeviction"]);
        finds_until_fixed(&store, "no-persistence", "no AOF, no save points");
    });
}

#[test]
fn a_failed_save_is_found_until_one_succeeds() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        let saved = |status| wait_until(status, || server.info().text("rdb_last_bgsave_status") == Some(status));
        std::fs::create_dir(server.dir().join("dump.rdb")).unwrap();
        server.run("BGSAVE");
        saved("err");
        let failing = audit(&server, "");
        failing.finds(&["saves-failing"]).shows("saves-failing", "rdb_last_bgsave_status");
        std::fs::remove_dir(server.dir().join("dump.rdb")).unwrap();
        failing.fix("saves-failing", &server);
        saved("ok");
        audit(&server, "").finds(&[]);
    });
}

fn await_good_replicas(primary: &Server, count: u64) {
    wait_until("the count of good replicas", || primary.number("min_slaves_good_slaves") == count);
}

#[test]
fn replication_is_audited_on_both_sides_from_either() {
    on_every_build(|build| {
        let primary = sound(build, &["appendonly no", "min-replicas-max-lag 60"]);
        let replica = replica_of(&primary, &SOUND);
        let ids = ["primary-without-persistence", "min-replicas-unset"];
        let found = audit(&replica, "");
        assert_eq!(found.finds(&ids).finding(ids[0])["node"], format!("127.0.0.1:{}", primary.port));
        ids.iter().for_each(|id| found.fix(id, &primary));
        await_good_replicas(&primary, 1);
        audit(&primary, "").finds(&[]);

        cut_link(&replica);
        await_good_replicas(&primary, 0);
        audit(&replica, "").finds(&["replica-link-down", "min-replicas-unmet"]);
    });
}

#[test]
fn a_stalled_replica_is_found_lagging_and_is_not_taken_for_sound() {
    on_every_build(|build| {
        let primary = sound(build, &["min-replicas-to-write 1", "min-replicas-max-lag 600"]);
        let replica = replica_of(&primary, &SOUND);
        replica.signal("STOP");
        let lag = || Reading::part(primary.info().text("slave0")?, "lag")?.parse::<u64>().ok();
        wait_until("the lag to grow", || lag() >= Some(10));
        audit(&primary, "--no-discover").finds(&["replica-lagging"]);

        let check =
            |more| Keycase::new().line(&format!("audit -u {} --no-discover --fail-on critical {more}", primary.url()));
        let unread = check("");
        assert!(
            unread.status == 1 && unread.stdout.contains(&format!("{} was not audited", replica.port)),
            "{unread:?}"
        );
        check("--allow-unchecked").ok();
    });
}

#[test]
fn a_sentinel_leads_to_its_primary_and_replica_and_only_the_primary_is_sampled() {
    let primary = sound(&newest_build(), &[]);
    let replica = replica_of(&primary, &[&SOUND[..], &["maxmemory 0"]].concat());
    primary.run("SET page:1 v");
    let found = audit(&sentinel_for(&primary), "");
    found.finds(&["no-memory-limit", "min-replicas-unset"]);
    assert_eq!(found.finding("no-memory-limit")["node"], format!("127.0.0.1:{}", replica.port));
    assert_eq!([&primary, &replica].map(|node| node.info().calls_of("scan")), [Some(1), Some(0)]);
}

#[test]
fn a_replica_is_sampled_in_place_of_a_primary_that_is_down() {
    let mut primary = sound(&newest_build(), &[]);
    primary.run("SET lock:a v");
    let replica = replica_of(&primary, &SOUND);
    primary.kill();
    wait_until("the link to break", || replica.info().text("master_link_status") == Some("down"));
    let found = audit(&replica, "");
    assert_eq!(found.ids("findings"), ["replica-link-down", "locks-can-be-evicted"]);
    assert_eq!(found.ids("unchecked"), ["expired-backlog"]);
}

#[test]
fn no_password_is_found_only_with_protected_mode_off_even_by_a_named_user() {
    on_every_build(|build| {
        let server = sound(build, &["protected-mode no", "user auditor on >word ~* +@all"]);
        let named = "--user auditor -a word";
        for credentials in ["", "-a needless", named] {
            audit(&server, credentials).finds(&["no-password"]).shows("no-password", "listens on 127.0.0.1");
        }
        server.run("CONFIG SET requirepass other");
        for credentials in ["-a other", named] {
            audit(&server, credentials).finds(&[]);
        }
    });
}
