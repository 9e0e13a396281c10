//! Assertions on one case of a JSON report.

use serde_json::Value;

/// The cause, the mechanism and the confidence.
#[track_caller]
pub fn assert_verdict(case: &Value, expected: [&str; 3]) {
    let said = ["cause", "mechanism", "confidence"].map(|field| case[field].as_str().unwrap_or("-"));
    assert_eq!(said, expected, "{case:#}");
    assert!(!case.to_string().contains("(unknown)"), "a sentence lacks a fact: {case:#}");
}

/// The cause, at one of these levels of confidence.
#[track_caller]
pub fn assert_cause(case: &Value, cause: &str, confidences: &[&str]) {
    assert!(case["cause"] == cause && confidences.iter().any(|level| case["confidence"] == *level), "{case:#}");
}

/// The evidence is too thin to be sure: no other cause is claimed, and the true one is not excluded.
#[track_caller]
pub fn assert_honest(case: &Value, truth: &str) {
    let is_sure = ["likely", "proven"].contains(&case["confidence"].as_str().unwrap());
    assert!(case["cause"] == truth || !is_sure, "{case:#}");
    assert_ne!(status(case, truth), "ruled_out", "{case:#}");
}

/// A cause's status in the table of rivals.
pub fn status<'a>(case: &'a Value, cause: &str) -> &'a str {
    let candidate = case["candidates"].as_array().unwrap().iter().find(|candidate| candidate["cause"] == cause);
    candidate.map_or("unlisted", |candidate| candidate["status"].as_str().unwrap())
}
