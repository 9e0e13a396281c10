//! The verifier, given incidents whose cause is known and hypotheses that are right and wrong.

use keycase::evidence::{Finding, Held, Key, Moment, Ttl};
use keycase::facts::{self, Scene};
use keycase::investigate::investigate;
use keycase::live::ScanBudget;
use keycase::playbook::{Cause, Confidence, File, Rules};
use keycase::reproduce::scenario::Scenario;
use keycase::reproduce::stage::{Evidence, Model, Player};
use keycase::reproduce::{Hypothesis, Outcome, Reproduction, Trial, Verifier};
use keycase::zone::Zone;

fn play(scenario: &Scenario) -> Evidence {
    Player::new(scenario, &mut Model::new(scenario).unwrap(), ScanBudget::DEFAULT).play().unwrap()
}

/// `rest` is the scenario's YAML from `key` on.
fn staged(rest: &str) -> Evidence {
    let text = format!("{{format: 1, about: x, cause: unknown, mechanism: x, {rest}}}");
    play(&Scenario::parse(&File { name: "test".into(), text }).unwrap())
}

fn tried(evidence: &Evidence, cause: Cause, is_claimed: bool) -> Trial {
    let scene = Scene::new(&evidence.sources);
    let case = facts::cases(&scene, &evidence.inquiry).next().unwrap();
    Verifier::new(&scene, &evidence.inquiry).trial(&case, Hypothesis { cause, mechanism: None, is_claimed })
}

fn reproductions(evidence: &Evidence) -> Vec<Reproduction> {
    let report = investigate(&evidence.sources, &evidence.inquiry, &Rules::with(&[]).unwrap(), Zone::UTC);
    report.cases.into_iter().map(|case| case.reproduction).collect()
}

#[track_caller]
fn assert_contradicted(evidence: &Evidence, cause: Cause, difference: &str) {
    let trial = tried(evidence, cause, true);
    assert_eq!((trial.status, trial.reason.as_deref()), (Outcome::Contradicted, Some(difference)), "{trial:#?}");
}

const SURVIVED: &str = "observed key: gone; reproduced: still there";
/// Other keys expire and are evicted, so no counter excludes either.
const BUSY: &str =
    "fill: {prefix: a, keys: 50, ttl: [1s, 2s]}, wait: 1m, fill: {prefix: b, keys: 50, ttl: [1h, 2h]}, evict: 20";

#[test]
fn a_cause_that_leaves_a_trace_is_contradicted_where_there_is_none() {
    let deleted = staged("key: k, steps: [run: 'SET k v', snapshot, wait: 1m, run: 'DEL k']");
    assert_contradicted(&deleted, Cause::FailoverRestore, "observed restart: no; reproduced: yes");

    let expired =
        staged("key: k, settings: {maxmemory-policy: allkeys-lru}, steps: [run: 'SET k v EX 30', snapshot, wait: 1m]");
    assert_contradicted(&expired, Cause::Delete, "observed removing commands: 0; reproduced: 1");
    let evicted = tried(&expired, Cause::Eviction, true);
    assert!(evicted.reason.unwrap().starts_with("observed evictions: 0; reproduced: "));
}

#[test]
fn expiry_is_contradicted_for_a_key_that_was_not_due_unless_it_is_only_a_rival() {
    let policy = "settings: {maxmemory-policy: volatile-ttl}";
    let deleted =
        staged(&format!("key: k, {policy}, steps: [run: 'SET k v EX 90000', snapshot, {BUSY}, run: 'DEL k']"));
    assert_contradicted(&deleted, Cause::Ttl, SURVIVED);
    let rival = tried(&deleted, Cause::Ttl, false);
    assert_eq!(
        (rival.status, rival.assumed),
        (Outcome::Reproduced, vec!["a later write gave it a shorter TTL".into()])
    );
}

#[test]
fn eviction_is_contradicted_for_a_key_that_the_policy_cannot_pick() {
    let policy = "settings: {maxmemory-policy: volatile-lru}";
    let deleted = staged(&format!("key: k, {policy}, steps: [run: 'SET k v', snapshot, {BUSY}, run: 'DEL k']"));
    assert_contradicted(&deleted, Cause::Eviction, SURVIVED);
    assert_eq!(tried(&deleted, Cause::Delete, true).status, Outcome::Reproduced);
}

#[test]
fn a_failover_is_contradicted_when_the_write_had_reached_the_replica() {
    let deleted = staged(
        "key: k, nodes: [a, b], steps: [on: b, follow: a, on: a, wait: 1m, run: 'SET k v', snapshot, wait: 1m, \
         crash, on: b, promote, run: 'DEL k']",
    );
    let scene = Scene::new(&deleted.sources);
    let case = facts::cases(&scene, &deleted.inquiry).next().unwrap();
    let lag = Hypothesis { cause: Cause::FailoverRestore, mechanism: Some("unreplicated_write"), is_claimed: true };
    let trial = Verifier::new(&scene, &deleted.inquiry).trial(&case, lag);
    assert_eq!((trial.status, trial.reason.as_deref()), (Outcome::Contradicted, Some(SURVIVED)), "{trial:#?}");
}

#[test]
fn a_record_contradicts_the_causes_that_would_have_left_another() {
    let renamed = staged("key: k, steps: [run: 'SET k v', record, wait: 1m, run: 'RENAME k j']");
    assert_contradicted(&renamed, Cause::Ttl, "observed record: renamed; reproduced: expired");
    assert_eq!(tried(&renamed, Cause::Delete, true).mechanism.as_deref(), Some("renamed"));
}

#[test]
fn a_contradiction_never_overrides_a_record() {
    let text = "{format: 1, rules: [{id: misread, about: A wrong rule., when: record.kind == renamed, because: x, \
                then: {supports: ttl, confidence: proven, basis: record}, examples: {fires: {record.kind: renamed}, \
                lookalike: {record.kind: moved}, lacks: [record.kind]}}]}";
    let rules = Rules::load(vec![File { name: "wrong".into(), text: text.into() }]).unwrap();
    let renamed = staged("key: k, steps: [run: 'SET k v', record, wait: 1m, run: 'RENAME k j']");
    let case = investigate(&renamed.sources, &renamed.inquiry, &rules, Zone::UTC).cases.remove(0);
    assert_eq!((case.confidence, case.reproduction.status), (Confidence::Proven, Outcome::Contradicted));
}

#[test]
fn a_few_expiries_do_not_explain_a_deep_fall() {
    let flushed = staged(
        "steps: [fill: {prefix: a, keys: 5000}, fill: {prefix: b, keys: 90, ttl: [1s, 2s]}, snapshot, wait: 1m, \
         run: FLUSHALL]",
    );
    assert_contradicted(&flushed, Cause::Ttl, "observed fall in keys: 100%; reproduced: 2%");
}

#[test]
fn the_true_cause_is_never_contradicted_whatever_evidence_is_taken_away() {
    let scenarios = Scenario::built_in().unwrap();
    let losses = scenarios.iter().filter(|(name, s)| Cause::LOSSES.contains(&s.cause) && *name != "cache-warm-up");
    for (name, scenario) in losses {
        let whole = play(scenario);
        for kept in 1..1_usize << whole.sources.len() {
            let sources = whole.sources.iter().enumerate().filter(|(index, _)| kept >> index & 1 == 1);
            let evidence = Evidence {
                sources: sources.map(|(_, source)| source.clone()).collect(),
                inquiry: whole.inquiry.clone(),
                is_late: false,
            };
            let trials = reproductions(&evidence).remove(0).trials;
            let wronged = trials.iter().find(|t| t.cause == scenario.cause && t.status == Outcome::Contradicted);
            assert!(wronged.is_none(), "{name} with sources {kept:b}: {wronged:#?}");
        }
    }
}

/// A third of 300 keys are evicted, and the key goes one way or the other.
fn pressed(key: &str, policy: &str, age: &str) -> Evidence {
    staged(&format!(
        "key: '{key}', settings: {{maxmemory-policy: {policy}}}, steps: [fill: {{prefix: a, keys: 300}}, \
         run: 'SET {key} v', age: {age}, snapshot, wait: 10m, evict: 100, run: 'DEL {key}']"
    ))
}

#[test]
fn an_idle_or_seldom_used_key_is_evicted_in_most_runs_and_a_busy_one_in_few() {
    let odds = |policy, age| tried(&pressed("k", policy, age), Cause::Eviction, true).odds.unwrap();
    let lru = ["{idle: 5h}", "{idle: 0s}"].map(|age| odds("allkeys-lru", age));
    let lfu = ["{idle: 0s, frequency: 0}", "{idle: 0s, frequency: 200}"].map(|age| odds("allkeys-lfu", age));
    for [cold, hot] in [lru, lfu] {
        assert!(cold.seeds >= 20 && cold.evicted > cold.seeds / 2 && hot.evicted <= 1, "{cold:?} {hot:?}");
    }
    let rare = tried(&pressed("k", "allkeys-lfu", "{idle: 0s, frequency: 200}"), Cause::Eviction, true);
    assert_eq!(rare.status, Outcome::Reproduced, "chance alone contradicts nothing");
    assert!(rare.assumed.iter().any(|assumed| assumed.contains("one of the few")), "{:?}", rare.assumed);
}

#[test]
fn the_result_does_not_depend_on_the_name_and_its_scenario_replays_from_json() {
    let [short, long] =
        ["k", "tenant:9:cart"].map(|key| reproductions(&pressed(key, "allkeys-lru", "{idle: 25m}")).remove(0));
    assert_eq!(short, long);
    assert_eq!(serde_json::from_str::<Reproduction>(&serde_json::to_string(&short).unwrap()).unwrap(), short);

    let evidence = pressed("k", "allkeys-lru", "{idle: 25m}");
    let scene = Scene::new(&evidence.sources);
    let case = facts::cases(&scene, &evidence.inquiry).next().unwrap();
    assert!(short.trials.len() >= 2);
    for trial in short.trials {
        let again = trial.repeat(&case, &mut Model::new(trial.scenario.as_ref().unwrap()).unwrap()).unwrap();
        assert_eq!(again.observations, trial.observations);
    }
}

/// The same evidence for many keys, each seen as `vary` leaves it.
fn multiplied(mut evidence: Evidence, keys: i64, vary: impl Fn(i64, &mut Held)) -> Evidence {
    let names: Vec<_> = (0..keys).map(|number| Key::from(format!("k{number}").as_str())).collect();
    for source in &mut evidence.sources {
        let model = source.traces[0].looks.remove(0);
        for (number, name) in (0..).zip(&names) {
            let mut look = keycase::evidence::Look { key: name.clone(), ..model.clone() };
            if let Finding::Present(held) = &mut look.finding {
                vary(number, held);
            }
            source.traces[0].looks.push(look);
        }
        source.keys.clone_from(&names);
    }
    evidence.inquiry.question.keys = names;
    evidence
}

#[test]
fn like_cases_share_a_run_and_unlike_ones_stop_at_the_budget() {
    let evicted = || {
        staged(
            "key: k, settings: {maxmemory-policy: allkeys-lru}, steps: [run: 'SET k v', wait: 1h, \
             fill: {prefix: a, keys: 300}, snapshot, wait: 10m, evict: 250]",
        )
    };
    let alike = reproductions(&multiplied(evicted(), 1000, |number, held| held.idle_ms = Some(3_600_000 + number)));
    assert!(alike.iter().all(|case| case.status == Outcome::Reproduced));
    assert_eq!(alike.iter().filter(|case| case.trials[0].scenario.is_some()).count(), 1);

    let now = evicted().inquiry.question.window.to;
    let unlike = reproductions(&multiplied(evicted(), 1000, |number, held| {
        held.idle_ms = Some(1000 << (number % 20));
        held.ttl = Ttl::Until(Moment(now.0 + (number / 20 + 1).pow(3) * 600_000));
        held.type_name = Some(["string", "hash", "list"][number as usize % 3].into());
    }));
    let not_run: Vec<_> = unlike.iter().filter(|case| case.status != Outcome::Reproduced).collect();
    assert!(!not_run.is_empty() && not_run.len() < unlike.len());
    assert!(not_run.iter().all(|case| case.status == Outcome::NotRun));
    assert!(not_run.iter().all(|case| case.reason.as_ref().unwrap().contains("budget of steps")));
}
