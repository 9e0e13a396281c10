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
fn a_fact_in_a_command_stays_one_word() {
    let mut sheet = Sheet::default();
    sheet.set(Fact::Key, "a; reboot");
    let calendar = Calendar { zone: crate::zone::Zone::UTC, day: crate::evidence::Moment::EARLIEST };
    assert_eq!(load(RULE).unwrap().rules[0].next(&sheet, calendar)[0].run.as_deref(), Some("grep 'a; reboot' log"));
}

#[test]
fn examples_catch_a_rule_that_fires_too_easily() {
    assert_eq!(load(&RULE.replace("> 10", "> 9")).unwrap().rules[0].failures(), ["it fires for `lookalike`"]);
}
