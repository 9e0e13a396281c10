//! Turns a case into a scenario, runs it on the engine, reads it back with the same collectors, and compares.

pub mod scenario;
pub mod stage;
mod verify;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use verify::{Hypothesis, Verifier};

use crate::playbook::{Cause, Confidence};
use scenario::Scenario;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Reproduced,
    Contradicted,
    #[default]
    NotRun,
}

/// What came of trying the leading cause, and its rivals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduction {
    pub status: Outcome,
    /// The observation that differs, or why it was not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// One for each way of losing a key that still stands, strongest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<Trial>,
}

/// One cause, let happen to a small copy of the case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub cause: Cause,
    /// The mechanism that reproduced it, or else the first that was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mechanism: Option<String>,
    pub status: Outcome,
    /// The observation that differs, or why it was not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The inputs that the evidence does not give.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumed: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub odds: Option<Odds>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observations: Vec<Comparison>,
    /// With its seed. Among more than 100 keys, only the first case to use a scenario has it and its details.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Scenario>,
}

/// How often the observed share of evictions took a key with the observed idle time or frequency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Odds {
    pub seeds: u64,
    pub evicted: u64,
}

/// One thing that was observed, beside what the cause alone gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub what: String,
    pub observed: String,
    pub reproduced: String,
    /// False if the evidence excludes what was reproduced.
    pub fits: bool,
}

impl Reproduction {
    /// What the verdict's statement says of it, if anything.
    pub fn sentence(&self, confidence: Confidence) -> Option<String> {
        let odds = self.trials.first().and_then(|trial| trial.odds);
        Some(match (self.status, odds) {
            (Outcome::NotRun, _) => return None,
            (Outcome::Contradicted, _) => format!("The reference engine contradicts it: {}.", self.reason.as_ref()?),
            (Outcome::Reproduced, None) if confidence < Confidence::Likely => {
                "The reference engine reproduced it, which shows only that it fits.".into()
            }
            (Outcome::Reproduced, None) => "The reference engine reproduced it.".into(),
            (Outcome::Reproduced, Some(odds @ Odds { evicted: 0, .. })) => {
                format!("The reference engine reproduced it, but at this rate {odds}.")
            }
            (Outcome::Reproduced, Some(odds)) => format!("The reference engine reproduced it: {odds}."),
        })
    }
}

impl Trial {
    fn not_run(cause: Cause, reason: impl Into<String>) -> Self {
        Self {
            cause,
            mechanism: None,
            status: Outcome::NotRun,
            reason: Some(reason.into()),
            assumed: Vec::new(),
            odds: None,
            observations: Vec::new(),
            scenario: None,
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(["reproduced", "contradicted", "not run"][*self as usize])
    }
}

impl std::fmt::Display for Odds {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "such a key was evicted in {} of {} runs", self.evicted, self.seeds)
    }
}
