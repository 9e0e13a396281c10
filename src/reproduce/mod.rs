//! Turns a case into a scenario, runs it on the engine, reads it back with the same collectors, and compares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::{Case, Inquiry, Scene};
use crate::playbook::Ranking;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Reproduced,
    Contradicted,
    #[default]
    NotRun,
}

/// What came of trying the leading cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduction {
    pub status: Outcome,
    /// The observation that differs, or why it was not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Reproduction {
    /// What the verdict's statement says of it, if anything.
    pub fn sentence(&self) -> Option<String> {
        None
    }
}

/// Verifies the cases of one question, within one budget.
pub struct Verifier {}

impl Verifier {
    pub fn new(_scene: &Scene<'_>, _inquiry: &Inquiry) -> Self {
        Self {}
    }

    pub fn verify(&mut self, _case: &Case, _ranking: &Ranking<'_>) -> Reproduction {
        Reproduction::default()
    }
}
