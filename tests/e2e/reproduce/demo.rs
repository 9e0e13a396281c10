//! The built-in scenarios on the engine.

use std::collections::BTreeSet;

use keycase::engine::PROFILES;
use keycase::investigate::investigate;
use keycase::live::ScanBudget;
use keycase::playbook::{Cause, Conclusion, File, Rules, Support};
use keycase::reproduce::Outcome;
use keycase::reproduce::scenario::Scenario;
use keycase::reproduce::stage::{Model, Player, Unsupported};
use keycase::zone::Zone;

use crate::support::Keycase;

#[test]
fn the_default_demo_is_an_eviction_that_is_likely_and_says_why_that_is_not_proof() {
    let report = Keycase::new().line("demo --format json").json();
    let case = &report["cases"][0];
    assert_eq!(case["headline"], "cache:product:42 was evicted (likely)");
    assert_eq!([&case["mechanism"], &case["reproduction"]["status"]], ["client_buffers", "reproduced"]);
    assert!(case["statement"].as_str().unwrap().contains("not proof"), "{case:#}");
    assert!(report["window"]["text"].as_str().unwrap().contains("14:00:00 to 14:10:00"));
    let facts = ["evictions.seen", "expiries.seen", "eviction.policy", "restart.happened", "deadline.life_left"];
    assert_eq!(facts.map(|fact| &case["facts"][fact]), ["286,103", "12,840", "allkeys-lru", "no", "28 min"]);
}

#[test]
fn a_demo_gives_the_same_report_every_time_in_every_format() {
    let keycase = Keycase::new();
    for format in ["text", "json", "markdown", "html"] {
        let [first, second] = [(); 2].map(|()| keycase.line(&format!("demo split-brain -v --format {format}")).ok());
        assert!(first.contains("was lost in a failover"), "{first}");
        assert_eq!(first, second);
    }
}

#[test]
fn the_list_has_one_scenario_a_line_with_its_name_first() {
    let list = Keycase::new().line("demo --list").ok();
    let names: Vec<_> = list.lines().map(|line| line.split_once("  ").unwrap().0).collect();
    assert_eq!(names, Vec::from_iter(Scenario::built_in().unwrap().keys()));
}

#[test]
fn a_misspelt_scenario_is_refused_with_the_nearest_name() {
    for command in ["demo", "drill"] {
        let message = Keycase::new().line(&format!("{command} split-brian")).refusal();
        assert!(message.contains("the nearest is split-brain"), "{message}");
    }
}

#[test]
fn every_mechanism_that_a_rule_can_name_has_a_scenario() {
    let scenarios = Scenario::built_in().unwrap();
    let staged: BTreeSet<_> = scenarios.values().map(|scenario| (scenario.cause, &scenario.mechanism)).collect();
    let rules = Rules::with(&[]).unwrap();
    let named = rules.rules.iter().filter_map(|rule| match &rule.then {
        Conclusion::Supports(Support { cause, mechanism, .. }) | Conclusion::Explains { cause, mechanism, .. } => {
            Some((*cause, mechanism.as_ref()?))
        }
        _ => None,
    });
    assert_eq!(named.collect::<BTreeSet<_>>(), staged);
}

#[test]
fn every_scenario_gets_its_cause_and_mechanism_on_every_profile_and_each_loss_is_reproduced() {
    let (rules, mut unsupported) = (Rules::with(&[]).unwrap(), Vec::new());
    // The default demo is large, and has a test of its own.
    for (name, mut scenario) in Scenario::built_in().unwrap().into_iter().filter(|(name, _)| name != "cache-warm-up") {
        for (profile, version) in PROFILES {
            scenario.profile = Scenario::profile_of(*version);
            let evidence = match Player::new(&scenario, &mut Model::new(&scenario).unwrap(), ScanBudget::DEFAULT).play()
            {
                Err(error) if error.is::<Unsupported>() => {
                    unsupported.push(format!("{name} {profile}"));
                    continue;
                }
                evidence => evidence.unwrap(),
            };
            let case = investigate(&evidence.sources, &evidence.inquiry, &rules, Zone::UTC).cases.remove(0);
            let told = format!("{name} on {profile}: {}", case.statement);
            assert_eq!(case.cause, scenario.true_cause(), "{told}");
            assert!(case.cause != scenario.cause || case.mechanism.as_ref() == Some(&scenario.mechanism), "{told}");
            let is_loss = Cause::LOSSES.contains(&case.cause);
            assert_eq!(case.reproduction.status, if is_loss { Outcome::Reproduced } else { Outcome::NotRun }, "{told}");
            assert!(!is_loss || case.reproduction.trials[0].mechanism == case.mechanism, "{told}");
        }
    }
    assert_eq!(unsupported, ["6.2", "7.0", "7.2"].map(|version| format!("last-field-expires redis-{version}")));
}

#[test]
fn a_fault_in_a_scenario_is_named_with_its_place() {
    let fault = |text: &str| {
        let text = format!("about: x\ncause: ttl\nmechanism: expired\n{text}");
        Scenario::parse(&File { name: "own.yaml".into(), text }).unwrap_err().to_string()
    };
    let misspelt = fault("format: 1\nsteps:\n  - wiat: 5m");
    assert!(misspelt.starts_with("own.yaml:6: ") && misspelt.contains("wait"), "{misspelt}");
    assert!(fault("format: 1\nsteps: [wait: soon]").contains("\"soon\" is not a duration"));
    assert_eq!(fault("format: 2\nsteps: []"), "own.yaml: format 2 is not 1");
}
