//! The eviction policy against the data.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::{audit, fill, finds_until_fixed, repeat, sound};
use crate::support::{on_every_build, wait_until};

#[test]
fn a_volatile_policy_needs_keys_with_ttls() {
    on_every_build(|build| {
        let server = sound(build, &["maxmemory-policy volatile-lru"]);
        fill(&server, 60, 10);
        repeat(&server, 90, "redis.call('SET', 'user:' .. i, 'v')");
        audit(&server, "").finds(&[]);
        repeat(&server, 540, "redis.call('SET', 'user:' .. i, 'v')");
        let id = "volatile-policy-few-ttls";
        audit(&server, "").finds(&[id]).shows(id, "10% of 600 keys").fix(id, &server);
        audit(&server, "").finds(&["cache-without-ttls"]).shows("cache-without-ttls", "user:* (540 of 540 sampled)");
    });
}

#[test]
fn noeviction_is_found_near_the_limit_and_past_it() {
    on_every_build(|build| {
        let server = sound(build, &["maxmemory-policy noeviction"]);
        fill(&server, 200, 50_000);
        audit(&server, "").finds(&[]);
        server.run(&format!("CONFIG SET maxmemory {}", server.info().counted_memory().unwrap() * 108 / 100));
        audit(&server, "").finds(&["noeviction-near-limit"]);
        server.run("CONFIG SET maxmemory 8mb");
        assert!(server.try_run("SET one more").is_err());
        let full = audit(&server, "");
        full.finds(&["noeviction-near-limit"]).shows("noeviction-near-limit", "has refused");
        assert_eq!(full.0["nodes"][0]["sampled_keys"], 200);
    });
}

#[test]
fn random_eviction_is_found_only_while_the_hit_rate_falls() {
    on_every_build(|build| {
        let id = "random-eviction-hit-rate-falling";
        let server = sound(build, &["maxmemory-policy allkeys-random"]);
        audit(&server, "").finds(&[]);
        fill(&server, 200, 50_000);
        server.run("CONFIG SET maxmemory 8mb");
        wait_until("evictions", || server.number("evicted_keys") > 0);
        server.run("CONFIG SET maxmemory 256mb");
        server.run("SET hot v");
        repeat(&server, 200_000, "redis.call('GET', 'hot')");
        assert_eq!(audit(&server, "").ids("unchecked"), [id]);

        let while_reading = |key: &str| {
            let done = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| {
                    while !done.load(Ordering::Relaxed) {
                        repeat(&server, 200, &format!("redis.call('GET', '{key}')"));
                        thread::sleep(std::time::Duration::from_millis(50));
                    }
                });
                // A reader that stalls for the whole sample leaves the rule unchecked.
                let with_traffic =
                    || (0..10).map(|_| audit(&server, "--sample 2s")).find(|all| all.ids("unchecked") != [id]);
                let audited = scope.spawn(with_traffic).join();
                done.store(true, Ordering::Relaxed);
                audited.unwrap().expect("no sample saw the reader")
            })
        };
        while_reading("hot").finds(&["evicted-despite-room"]);
        while_reading("gone").finds(&[id, "evicted-despite-room"]).shows(id, "the hit rate is 0%, down from");
    });
}

#[test]
fn extreme_sampling_and_lfu_settings_are_found_where_the_policy_uses_them() {
    on_every_build(|build| {
        let server = sound(build, &["maxmemory-policy allkeys-lfu"]);
        for (setting, value, id) in [
            ("maxmemory-samples", 1, "eviction-samples-low"),
            ("maxmemory-samples", 64, "eviction-samples-high"),
            ("lfu-decay-time", 0, "lfu-never-forgets"),
            ("lfu-log-factor", 0, "lfu-factor-extreme"),
            ("lfu-log-factor", 1000, "lfu-factor-extreme"),
        ] {
            server.run(&format!("CONFIG SET {setting} {value}"));
            finds_until_fixed(&server, id, &format!("{setting} is {}", keycase::phrase::count(value)));
        }
        let unused = sound(build, &["maxmemory-policy noeviction", "maxmemory-samples 1", "lfu-decay-time 0"]);
        audit(&unused, "").finds(&[]);
    });
}

#[test]
fn locks_and_queues_are_found_only_where_the_policy_can_take_them() {
    on_every_build(|build| {
        let (locks, queues) = ("locks-can-be-evicted", "queues-can-be-evicted");
        let server = sound(build, &[]);
        server.run_all(["SET block:1 v", "SET clock v", "RPUSH recent:1 a", "SET job:1 v"].map(String::from));
        audit(&server, "").finds(&[]);
        server.run_all(["SET lock:order:7 me EX 600", "RPUSH queue:mail a"].map(String::from));
        audit(&server, "").finds(&[locks, queues]).shows(locks, "lock:*").shows(queues, "queue:*");
        server.run("CONFIG SET maxmemory-policy volatile-lru");
        audit(&server, "").finds(&[locks]);
        server.run("CONFIG SET maxmemory-policy noeviction");
        audit(&server, "").finds(&[]);

        server.run_all(
            ["DEL lock:order:7", "BRPOP queue:mail 1", "CONFIG SET maxmemory-policy allkeys-lru"].map(String::from),
        );
        audit(&server, "").finds(&[queues]).shows(queues, "1 call to BLPOP");
    });
}
