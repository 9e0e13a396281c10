//! The published JSON Schema is current, and real output conforms to it.

use std::sync::LazyLock;

use jsonschema::Validator;
use keycase::report::{Report, json};
use schemars::JsonSchema;

use super::*;

static VALIDATOR: LazyLock<Validator> = LazyLock::new(validator::<Report>);

/// Of the current types, so that one test alone fails when the published file is stale.
pub fn validator<T: JsonSchema>() -> Validator {
    jsonschema::validator_for(&serde_json::from_str(&json::schema::<T>()).unwrap()).unwrap()
}

pub fn assert_published<T: JsonSchema>(path: &str) {
    let current = json::schema::<T>();
    if std::env::var_os("KEYCASE_UPDATE").is_some() {
        fs::write(in_project(path), &current).unwrap();
    }
    let is_current = fs::read_to_string(in_project(path)).unwrap() == current;
    assert!(is_current, "{path} is stale; run KEYCASE_UPDATE=1 tests/run --test e2e published_schema");
}

#[track_caller]
pub fn assert_valid(report: &Value) {
    let faults: Vec<_> = VALIDATOR.iter_errors(report).map(|fault| fault.to_string()).collect();
    assert!(faults.is_empty(), "{faults:?}");
}

#[test]
fn the_published_schema_is_that_of_the_report() {
    assert_published::<Report>("docs/report.schema.json");
}

#[test]
fn the_schema_accepts_a_real_report_and_rejects_a_wrong_one() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    let report = keycase.line(&format!("why cart:9 -u {} -e before.json --format json", server.url())).json();
    assert_valid(&report);
    let (mut misspelt, mut incomplete) = (report.clone(), report);
    misspelt["cases"][0]["cause"] = "flush".into();
    incomplete["cases"][0].as_object_mut().unwrap().remove("confidence");
    assert!(!VALIDATOR.is_valid(&misspelt) && !VALIDATOR.is_valid(&incomplete));
}
