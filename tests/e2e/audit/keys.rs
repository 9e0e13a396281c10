//! What the sample of keys shows, what it costs, and what it keeps to itself.

use super::{audit, fill, repeat, sound};
use crate::support::{Keycase, Server, newest_build, on_every_build};

#[test]
fn missing_ttls_are_found_by_prefix_in_every_database() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        fill(&server, 400, 10);
        repeat(&server, 50, "redis.call('SET', 'config:' .. i, 'v')");
        server.run("SET page:index v");
        audit(&server, "").finds(&[]);
        repeat(&server, 40, "redis.call('SET', 'page:' .. i, 'a plain SET drops the TTL')");
        server.run("SELECT 3");
        repeat(&server, 30, "redis.call('SET', 'session:' .. i, 'v')");
        let evidence = "page:* (41 of 401 sampled), session:* (30 of 30 sampled)";
        audit(&server, "").finds(&["ttls-missing"]).shows("ttls-missing", evidence);
    });
}

#[test]
fn deadlines_in_one_second_are_found_and_jittered_ones_are_not() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        fill(&server, 500, 10);
        audit(&server, "").finds(&[]);
        let deadline = chrono::Utc::now().timestamp() + 7200;
        repeat(&server, 300, &format!("redis.call('SET', 'feed:' .. i, 'v', 'EXAT', {deadline})"));
        audit(&server, "")
            .finds(&["deadlines-bunched"])
            .shows("deadlines-bunched", "about 300 keys under feed:*, 100%");
    });
}

#[test]
fn a_backlog_of_expired_keys_is_counted_although_scan_hides_them() {
    on_every_build(|build| {
        let debug: &[&str] = if build.name.contains("-6.") { &[] } else { &["enable-debug-command local"] };
        let server = sound(build, debug);
        server.run("DEBUG SET-ACTIVE-EXPIRE 0");
        fill(&server, 600, 10);
        audit(&server, "").finds(&[]);
        repeat(&server, 400, "redis.call('SET', 'old:' .. i, 'v', 'PX', 1)");
        std::thread::sleep(std::time::Duration::from_millis(20));
        let id = "expired-backlog";
        audit(&server, "").finds(&[id]).shows(id, "SCAN met 400 (40% of the sample)").fix(id, &server);
    });
}

#[test]
fn a_big_collection_is_found_unless_it_is_freed_lazily() {
    on_every_build(|build| {
        let server = sound(build, &["lazyfree-lazy-expire no"]);
        server.run("SETRANGE blob:1 3000000 x");
        audit(&server, "").finds(&[]);
        repeat(&server, 30_000, "redis.call('HSET', 'index:all', i, string.rep('x', 70))");
        audit(&server, "").finds(&["big-keys-block"]).shows("big-keys-block", "a hash under index:*");
        for kind in ["expire", "eviction", "user-del", "server-del"] {
            server.run(&format!("CONFIG SET lazyfree-lazy-{kind} yes"));
        }
        audit(&server, "").finds(&[]);
    });
}

fn probes(server: &Server) -> u64 {
    server.info().calls_of("pttl").unwrap()
}

#[test]
fn the_sample_is_bounded_and_says_so() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        fill(&server, 30_000, 10);
        let bounded = audit(&server, "--scan 25ms");
        assert!((1..1100).contains(&probes(&server)), "{}", probes(&server));
        assert!(bounded.0["gaps"][0].as_str().unwrap().contains("of 30,000 keys"));
        assert_eq!(bounded.0["nodes"][0]["prefixes"][0]["estimated_keys"], 30_000);

        let before = probes(&server);
        let blind = audit(&server, "--scan 0s");
        assert_eq!(probes(&server), before);
        assert!(
            ["ttls-missing", "locks-can-be-evicted", "expired-backlog"]
                .iter()
                .all(|id| blind.ids("unchecked").contains(id))
        );
    });
}

#[test]
fn a_full_cache_loses_few_keys_to_the_audit() {
    on_every_build(|build| {
        let server = sound(build, &["appendonly no", "maxmemory 8mb"]);
        for batch in 0..30 {
            server.run_all((0..1000).map(|n| format!("SET page:{batch}:{n} {}", "x".repeat(300))));
        }
        // From 7.0, the first call of any command allocates its latency histogram, which is not the sample's doing.
        audit(&server, "--scan 1ms");
        let before = server.number("evicted_keys");
        audit(&server, "--scan 25ms").finding("memory-near-limit");
        let evicted = server.number("evicted_keys") - before;
        assert!(before > 0 && evicted < 600, "{before}, then {evicted}");
    });
}

#[test]
fn no_whole_name_value_or_password_is_shown_or_kept() {
    let server = sound(&newest_build(), &["lazyfree-lazy-expire no", "slowlog-log-slower-than 0"]);
    repeat(&server, 60, "redis.call('SET', 'session:7SECRET' .. i, 'SECRETvalue')");
    repeat(&server, 30, "redis.call('SET', 'aSeCrEtSECRET:' .. i, 'v')");
    repeat(&server, 30_000, "redis.call('RPUSH', 'queue:SECRET', string.rep('x', 70))");
    server.run_all(["SET lock:SECRET v", "SET SECRET v", "CONFIG SET requirepass SECRETword"].map(String::from));
    let keycase = Keycase::new();
    for form in ["-v", "--format json"] {
        let outcome = keycase.line(&format!("audit -u {} -a SECRETword --scan 5s {form}", server.url()));
        assert!(["session:*", "queue:*", "lock:*"].iter().all(|prefix| outcome.stdout.contains(prefix)), "{outcome:?}");
        assert!(!format!("{outcome:?}").contains("SECRET"), "{outcome:?}");
    }
    let kept: Vec<_> = keycase.path("state/keycase").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!kept.is_empty());
    for path in kept {
        let bytes = std::fs::read(path).unwrap();
        let text = String::from_utf8(zstd::decode_all(&bytes[..]).unwrap_or(bytes)).unwrap();
        assert!(text.contains("evicted_keys") && !text.contains("SECRET"));
    }
}
