//! Input past a stated limit is refused, under a memory cap and before any server is dialled.

use std::fs::{self, File};
use std::io::Write;

use super::{assert_one_error, capped};
use crate::support::{Keycase, Server, free_port, newest_build};

const SNAPSHOT_HEAD: &str = r#"{"kind":"keycase-snapshot","format":1,"source":"#;

fn assert_refused(option: &str, name: &str, content: &str, expected: &str) {
    let keycase = Keycase::new();
    fs::write(keycase.path(name), content).unwrap();
    let message = capped(&keycase, &format!("why {option} {name} -p {}", free_port())).refusal();
    assert!(message.contains(expected), "wanted {expected}: {message:.2000}");
}

#[test]
fn a_key_list_past_a_limit_is_refused() {
    assert_refused("--keys-from", "keys", &"k\n".repeat(100_001), "more than 100000 keys");
    assert_refused("--keys-from", "keys", &"k".repeat(65_537), "longer than the limit of 64 KiB");
    let endless = capped(&Keycase::new(), &format!("why --keys-from - -p {} </dev/zero", free_port()));
    assert_one_error(endless, "larger than the limit of 32 MiB");
}

#[test]
fn white_space_around_a_listed_key_is_refused_unless_quotes_settle_it() {
    assert_refused("--keys-from", "keys", "a\r\n\r\nb \r\n", "keys line 3 begins or ends with white space");
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    server.run("SET 'b ' v");
    fs::write(keycase.path("keys"), "  \"b \" \n").unwrap();
    assert_eq!(keycase.case(&format!("--keys-from keys --quoted-input -p {}", server.port))["state"], "present");
}

#[test]
fn a_snapshot_that_is_too_large_or_too_deep_is_refused() {
    let deep = format!("{SNAPSHOT_HEAD}{}", "[".repeat(2_000_000));
    assert_refused("k --offline -e", "deep.json", &deep, "not a whole keycase snapshot");
    let keycase = Keycase::new();
    let mut huge = File::create(keycase.path("huge.json")).unwrap();
    huge.write_all(SNAPSHOT_HEAD.as_bytes()).and_then(|()| huge.set_len(20 << 30)).unwrap();
    let outcome =
        crate::support::Outcome::of(&mut super::under(&keycase, "ulimit -d 1048576; exec", "diff huge.json huge.json"));
    assert_one_error(outcome, "larger than the limit of 256 MiB");
}

#[test]
fn a_playbook_that_would_grow_without_bound_is_refused() {
    let refused =
        |body: String, expected| assert_refused("k --playbooks", "ours.yaml", &format!("format: 1\n{body}"), expected);
    let conditions = |count: usize, each: fn(usize) -> String| {
        let lines: String = (1..count).map(|index| format!("  c{index:05}: {}\n", each(index - 1))).collect();
        format!("conditions:\n  c00000: &c0 known restart.persists\n{lines}")
    };
    refused("# filler\n".repeat(120_000), "larger than the limit of 1 MiB");
    refused(format!("when: {}", "[".repeat(500_000)), "nested deeper than the limit");
    refused(format!("when:\n {}x", "- ".repeat(5000)), "recursion limit");
    // Aliases of aliases, and many aliases of one large value.
    refused(conditions(40, |last| format!("&c{} [*c{last}, *c{last}]", last + 1)), "limit");
    refused(format!("when: [&a [{}], {}]", "x,".repeat(20_000), "*a,".repeat(20_000)), "aliases expand past");
    refused(format!("when: [&a {}, {}]", "x".repeat(400_000), "*a,".repeat(20_000)), "aliases expand past");
    // The same without aliases.
    refused(conditions(64, |last| format!("[c{last:05}, c{last:05}]")), "limit of 2000 parts");
    refused(conditions(5000, |last| format!("c{last:05}")), "limit of 2000 rules");
}

#[test]
fn a_playbook_folder_with_only_audit_rules_adds_nothing_to_a_verdict() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    fs::create_dir_all(keycase.path("ours/audit")).unwrap();
    fs::write(keycase.path("ours/audit/own.yaml"), "format: 1\n").unwrap();
    assert_eq!(keycase.case(&format!("k --playbooks ours -p {}", server.port))["state"], "absent");
}
