//! The command's options, its exit status, and what it does where it is not allowed to look.

use super::{SCHEMA, audit, fill, sound};
use crate::bundles::schema;
use crate::support::{Keycase, free_port, newest_build, on_every_build};

#[test]
fn a_sound_server_is_silent_and_is_only_read() {
    on_every_build(|build| {
        let server = sound(build, &[]);
        fill(&server, 300, 100);
        let changes = server.number("rdb_changes_since_last_save");
        server.run("CONFIG RESETSTAT");
        let text = Keycase::new().line(&format!("audit -u {} --scan 5s --fail-on info", server.url())).ok();
        assert!(text.starts_with("No findings on 1 node\n") && !text.contains("Not checked"), "{text}");
        let reads = "info config client slowlog latency memory multi exec time scan pttl type pexpiretime object";
        for command in server.info().calls.unwrap().keys() {
            assert!(reads.split(' ').any(|read| command.split('|').next() == Some(read)), "{command}");
        }
        assert_eq!(server.number("rdb_changes_since_last_save"), changes);
    });
}

#[test]
fn fail_on_goes_by_severity_and_the_report_is_printed_either_way() {
    let (server, keycase) = (sound(&newest_build(), &["maxmemory-samples 1"]), Keycase::new());
    for (option, status) in [("", 0), ("--fail-on critical", 0), ("--fail-on warning", 1), ("--fail-on info", 1)] {
        let outcome = keycase.line(&format!("audit -u {} {option}", server.url()));
        assert_eq!(outcome.status, status, "{outcome:?}");
        let parts =
            ["[eviction-samples-low]", "maxmemory-samples is 1", "Fix:", "CONFIG SET maxmemory-samples 5", "Cost:"];
        assert!(parts.iter().all(|part| outcome.stdout.contains(part)), "{}", outcome.stdout);
    }
    assert!(keycase.line("audit --fail-on severe").refusal().contains("info, warning, critical"));
    assert!(keycase.line(&format!("audit -p {}", free_port())).refusal().contains("refused"));
}

#[test]
fn the_published_schema_is_that_of_an_audit_and_rejects_a_wrong_one() {
    schema::assert_published::<keycase::audit::Audit>("docs/audit.schema.json");
    let mut wrong = audit(&sound(&newest_build(), &["maxmemory-samples 1"]), "").0;
    wrong["findings"][0]["severity"] = "severe".into();
    assert!(!SCHEMA.is_valid(&wrong));
}

#[test]
fn with_config_blocked_settings_are_unchecked_until_a_file_gives_them() {
    on_every_build(|build| {
        let (server, keycase) = (sound(build, &["rename-command CONFIG \"\"", "maxmemory-samples 1"]), Keycase::new());
        let blind = audit(&server, "");
        assert!(blind.ids("findings").is_empty());
        assert!(["eviction-samples-low", "no-password"].iter().all(|id| blind.ids("unchecked").contains(id)));
        assert_eq!(blind.0["readiness"][0]["may_be_higher"], server.version().has_redis(7, 0));
        let check = keycase.line(&format!("audit -u {} --fail-on critical", server.url()));
        assert!(check.status == 1 && check.stdout.contains("--config FILE"), "{check:?}");

        let file = server.dir().with_file_name("redis.conf");
        let mut text = std::fs::read_to_string(&file).unwrap() + "appendfsync everysec\n";
        let with_file = |text: &str| {
            std::fs::write(&file, text).unwrap();
            audit(&server, &format!("--config {}", file.display()))
        };
        with_file(&text).finds(&["eviction-samples-low"]);
        text += "maxmemory 0\n";
        let stale = with_file(&text);
        stale.finds(&["eviction-samples-low"]);
        assert!(stale.0["gaps"].to_string().contains("disagrees with INFO on maxmemory"));
    });
}

#[test]
fn a_user_who_may_not_see_keys_gets_those_checks_listed_as_not_made() {
    on_every_build(|build| {
        let server = sound(build, &["lazyfree-lazy-expire no"]);
        fill(&server, 50, 10);
        for (rights, unchecked) in [
            ("~* +@all -scan", "ttls-missing"),
            ("~other:* +@all", "ttls-missing"),
            ("~* +@all -pttl", "deadlines-bunched"),
            ("~* +@all -memory", "big-keys-block"),
            ("~* +@all -info", "saves-failing"),
        ] {
            server.run(&format!("ACL SETUSER auditor reset on >word {rights}"));
            let partial = audit(&server, "--user auditor -a word");
            assert!(partial.ids("unchecked").contains(&unchecked), "{rights}: {:#}", partial.0);
            assert!(partial.ids("findings").is_empty() && !partial.all("gaps").is_empty(), "{rights}: {:#}", partial.0);
        }
        let manual = include_str!("../../../docs/audit.md");
        let rights =
            manual.lines().find_map(|line| line.strip_prefix("    ACL SETUSER keycase on >PASSWORD ")).unwrap();
        server.run(&format!("ACL SETUSER auditor reset on >word {rights}"));
        assert!(audit(&server, "--user auditor -a word").finds(&[]).all("gaps").is_empty());
    });
}
