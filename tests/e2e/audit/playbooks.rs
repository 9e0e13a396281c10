//! A user's own audit rules, and `keycase playbook` over both kinds.

use super::{audit, sound};
use crate::support::{Keycase, free_port, newest_build};

const AUDIT_RULE: &str = "format: 1
rules:
  - id: our-limit
    about: Our servers get 1 GiB.
    when: memory.limit < 1073741824
    then: {finds: The limit is under our standard, severity: warning, area: headroom, cost: Memory.}
    because: maxmemory is {memory.limit}
    next: [Raise it.]
    examples: {fires: {memory.limit: 5}, lookalike: {memory.limit: 2000000000}, lacks: [memory.limit]}
";
const VERDICT_RULE: &str = "format: 1
rules:
  - id: our-advice
    about: Ours.
    when: key.gone
    then: {warns: urgent}
    because: page the owner
    examples: {fires: {key.gone: true}, lookalike: {key.gone: false}, lacks: [key.gone]}
";

fn with_files(files: &[(&str, &str)]) -> Keycase {
    let keycase = Keycase::new();
    for (name, text) in files {
        std::fs::create_dir_all(keycase.path(name).parent().unwrap()).unwrap();
        std::fs::write(keycase.path(name), text).unwrap();
    }
    keycase
}

#[test]
fn a_folder_adds_and_disables_findings() {
    let server = sound(&newest_build(), &["maxmemory-samples 1"]);
    let quiet = "format: 1\ndisable: [eviction-samples-low]\n";
    let keycase =
        with_files(&[("flat/a.yaml", AUDIT_RULE), ("laid/audit/a.yaml", quiet), ("why/a.yaml", VERDICT_RULE)]);
    let [flat, laid] = ["flat", "laid"].map(|name| format!("--playbooks {}", keycase.path(name).display()));
    audit(&server, &format!("{flat} {laid}")).finds(&["our-limit"]).shows("our-limit", "256.00 MiB");
    assert!(keycase.line(&format!("audit -u {} --playbooks why", server.url())).refusal().contains("why/audit"));
}

#[test]
fn a_broken_file_is_refused_with_its_place_before_any_connection() {
    let keycase =
        with_files(&[("torn/a.yaml", "format: 1\nrules: [\n"), ("typo/a.yaml", "format: 1\ndisable: [no-pasword]")]);
    let refusal = |folder| keycase.line(&format!("audit -p {} --playbooks {folder}", free_port())).refusal();
    assert!(refusal("torn").contains("torn/a.yaml:"));
    assert!(refusal("typo").contains("the nearest is `no-password`"));
}

#[test]
fn the_manuals_rule_passes_its_examples() {
    let manual = include_str!("../../../docs/audit.md");
    let rule = manual.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    with_files(&[("our-audit/a.yaml", rule)]).line("playbook check our-audit/").ok();
}

#[test]
fn check_takes_either_kind_in_any_layout() {
    let keycase = with_files(&[
        ("verdicts/a.yaml", VERDICT_RULE),
        ("audits/a.yaml", AUDIT_RULE),
        ("both/rules/a.yaml", VERDICT_RULE),
        ("both/audit/a.yaml", AUDIT_RULE),
        ("mixed/a.yaml", VERDICT_RULE),
        ("mixed/audit/a.yaml", AUDIT_RULE),
        ("one/audit/a.yaml", AUDIT_RULE),
        ("quiet/a.yaml", "format: 1\ndisable: [no-password]\n"),
    ]);
    let passing = |folder: &str| -> i64 {
        keycase.line(&format!("playbook check {folder}")).ok().split(' ').next().unwrap().parse().unwrap()
    };
    let built_in = passing("");
    let added = ["verdicts", "audits", "both", "mixed", "one", "quiet"].map(|folder| passing(folder) - built_in);
    assert_eq!(added, [1, 1, 2, 2, 1, -1]);
    assert!(keycase.line("playbook check nowhere").refusal().contains("nowhere"));
}

#[test]
fn check_names_the_faults_of_both_kinds_at_once() {
    let misspelt = AUDIT_RULE.replace("when: memory.limit", "when: memory.limt");
    let wrong = VERDICT_RULE.replace("when: key.gone", "when: not key.gone");
    let outcome = with_files(&[("d/audit/a.yaml", &misspelt), ("d/rules/a.yaml", &wrong)]).line("playbook check d");
    assert_eq!(outcome.status, 1);
    assert!(
        outcome.stdout.contains("a.yaml:5: rule our-limit: unknown fact `memory.limt`; the nearest is `memory.limit`")
    );
    assert!(outcome.stdout.contains("rule our-advice: its condition is false"), "{}", outcome.stdout);
}

#[test]
fn list_show_and_facts_cover_both_kinds() {
    let keycase = Keycase::new();
    let has = |line: &str, words: [&str; 2]| {
        let text = keycase.line(line).ok();
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    };
    has("playbook list", ["eviction-fits", "no-room-for-fork"]);
    has("playbook facts", ["key.gone", "sample.stale_share"]);
    has("playbook show no-password", ["# audit/durability.yaml", "severity: critical"]);
    assert!(keycase.line("playbook show no-pasword").refusal().contains("the nearest is no-password"));
}
