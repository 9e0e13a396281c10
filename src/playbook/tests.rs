//! Loading, judging and filling in one small rule.

use super::*;

const RULE: &str = "format: 1
rules:
  - id: mine
    about: A rule for tests.
    when: [key.gone, evictions.seen > 10]
    then: {supports: eviction, confidence: likely}
    because: '{evictions.seen:key} went[[ under {eviction.policy}]]'
    next:
      - {say: Look, run: 'grep {key.name} log'}
    examples:
      fires: {key.gone: true, evictions.seen: 11}
      lookalike: {evictions.seen: 10}
      lacks: [evictions.seen]
";

fn load(text: &str) -> anyhow::Result<Rules> {
    Rules::load(vec![File { name: "mine.yaml".into(), text: text.into() }])
}

fn fault(right: &str, wrong: &str) -> String {
    load(&RULE.replacen(right, wrong, 1)).err().expect("it should not load").to_string()
}

#[test]
fn every_built_in_rule_passes_its_own_examples() {
    let rules = Rules::with(&[]).unwrap();
    let failures: Vec<_> = rules
        .rules
        .iter()
        .flat_map(|rule| rule.failures().into_iter().map(|failure| format!("{}: {failure}", rule.id)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_misspelt_name_is_given_with_its_line_and_the_nearest_valid_one() {
    assert_eq!(
        fault("evictions.seen >", "eviction.seen >"),
        "mine.yaml:5: rule mine: unknown fact `eviction.seen`; the nearest is `evictions.seen`"
    );
    assert!(
        fault("{eviction.policy}", "{eviction.polcy}")
            .starts_with("mine.yaml:7: rule mine: unknown fact `eviction.polcy`; the nearest is `eviction.policy`")
    );
    let field = fault("because:", "becuase:");
    assert!(field.starts_with("mine.yaml:7:") && field.ends_with("the nearest is `because`"), "{field}");
    assert!(fault("supports: eviction", "supports: evicton").ends_with("the nearest is `eviction`"));
}

#[test]
fn an_inference_cannot_claim_proof() {
    assert!(fault("likely", "proven").contains("`proven` needs the basis"));
}

#[test]
fn named_conditions_in_a_circle_are_refused() {
    assert!(fault("rules:", "conditions: {a: [b, b], b: [a, a]}\nrules:").contains("refer to each other"));
}

#[test]
fn an_unknown_fact_neither_fires_a_rule_nor_its_negation() {
    let mut sheet = Sheet::default();
    sheet.set(Fact::Gone, true);
    let judge = |condition| load(&RULE.replace("evictions.seen > 10", condition)).unwrap().rules[0].judge(&sheet);
    assert_eq!([judge("evictions.seen > 10"), judge("not evictions.seen > 10")], [Truth::Unknown; 2]);
    assert_eq!(judge("unless evictions.seen > 10"), Truth::True);
}

#[test]
fn a_value_may_stand_in_quotes_and_a_fact_of_another_kind_is_refused() {
    let mut sheet = Sheet::default();
    sheet.set(Fact::Gone, true);
    sheet.set(Fact::Policy, "allkeys-lru");
    for value in ["allkeys-lru", "'allkeys-lru'", "\"allkeys-lru\""] {
        let rules = load(&RULE.replace("evictions.seen > 10", &format!("eviction.policy == {value}"))).unwrap();
        assert_eq!(rules.rules[0].judge(&sheet), Truth::True, "{value}");
    }
    assert!(fault("evictions.seen > 10", "eviction.policy == key.gone").ends_with("a fact of another kind"));
}

fn command_for(key: &str, rule: &str) -> Option<String> {
    let mut sheet = Sheet::default();
    sheet.set(Fact::Key, key);
    let calendar = Calendar { zone: crate::zone::Zone::UTC, day: crate::evidence::Moment::EARLIEST };
    load(rule).unwrap().rules[0].next(&sheet, calendar).remove(0).run
}

#[test]
fn a_fact_in_a_command_stays_one_word() {
    assert_eq!(command_for("a; reboot", RULE).unwrap(), "grep 'a; reboot' log");
}

#[test]
fn a_doubled_brace_is_the_character_itself() {
    let rule = RULE.replace(" log'", " ${{LOG}} {{{key.name}}}'");
    assert_eq!(command_for("a", &rule).unwrap(), "grep a ${LOG} {a}");
}

#[test]
fn a_command_that_yaml_takes_for_a_map_is_refused_and_not_dropped() {
    assert!(fault("'grep {key.name} log'", "{key.name}").contains("quote text that begins with `{`"));
}

#[test]
fn examples_catch_a_rule_that_fires_too_easily() {
    assert_eq!(load(&RULE.replace("> 10", "> 9")).unwrap().rules[0].failures(), ["it fires for `lookalike`"]);
}

#[test]
fn exclusions_that_leave_no_way_to_lose_a_lost_key_are_all_dropped() {
    use crate::facts::{Fact, Sheet};
    use crate::playbook::{Cause, Ranking, Rules};

    let (rules, mut sheet) = (Rules::with(&[]).unwrap(), Sheet::default());
    [Fact::Present, Fact::Restarted, Fact::Promoted].into_iter().for_each(|fact| sheet.set(fact, false));
    [Fact::ExpiriesAtMost, Fact::EvictionsAtMost, Fact::RemovalsAtMost]
        .into_iter()
        .for_each(|fact| sheet.set(fact, 0_u64));
    sheet.set(Fact::Gone, true);
    for was_seen in [false, true] {
        sheet.set(Fact::SightedByEvidence, was_seen);
        let ranking = Ranking::of(&rules, &sheet);
        assert_eq!(Cause::LOSSES.map(|cause| ranking.candidate(cause).is_ruled_out()), [!was_seen; 4]);
        assert!(!was_seen || ranking.leader().is_none());
    }
}
