//! Loads, checks and evaluates rules, in three-valued logic.
//!
//! A [`Playbook`] is generic over its catalogue of facts and over what its rules conclude. [`Rules`] is the one
//! that classifies a vanished key, and [`Ranking`] is what it makes of a case.

mod conclusion;
mod condition;
mod examples;
mod load;
mod ranking;
mod template;
mod truth;

pub use conclusion::{Basis, Cause, Conclusion, Confidence, Support, Warning};
pub use load::{File, files_in, files_of};
pub use ranking::{Candidate, Ranking};
pub use template::Step;
pub use truth::Truth;

use crate::facts::catalogue::Catalogue;
use crate::facts::{Fact, Sheet};
use crate::phrase::Calendar;

pub type Rules = Playbook<Fact, Conclusion>;

pub struct Playbook<C, T> {
    pub rules: Vec<Rule<C, T>>,
    /// The texts that it was loaded from.
    pub files: Vec<File>,
    /// The named conditions, as written.
    pub conditions: std::collections::BTreeMap<String, serde_yaml::Value>,
}

pub struct Rule<C, T> {
    pub id: String,
    pub file: String,
    pub about: String,
    pub then: T,
    when: condition::Condition<C>,
    because: template::Template<C>,
    next: Vec<template::StepTemplate<C>>,
    examples: examples::Examples<C>,
}

impl<C: Catalogue, T> Playbook<C, T> {
    /// The rules whose conditions are known to hold.
    pub fn fired(&self, sheet: &Sheet<C>) -> Vec<&Rule<C, T>> {
        self.rules.iter().filter(|rule| rule.judge(sheet) == Truth::True).collect()
    }
}

impl<C: Catalogue, T> Rule<C, T> {
    pub fn judge(&self, sheet: &Sheet<C>) -> Truth {
        self.when.judge(sheet)
    }

    /// The unknown facts that keep it from being decided.
    pub fn lacking(&self, sheet: &Sheet<C>) -> Vec<C> {
        let mut facts = Vec::new();
        self.when.lacking(sheet, &mut facts);
        facts
    }

    pub fn because(&self, sheet: &Sheet<C>, calendar: Calendar) -> String {
        self.because.fill_or_say_unknown(sheet, calendar)
    }

    /// Its next steps, without those that need a fact that is unknown.
    pub fn next(&self, sheet: &Sheet<C>, calendar: Calendar) -> Vec<Step> {
        self.next.iter().filter_map(|step| step.fill(sheet, calendar)).collect()
    }
}

impl Rules {
    /// The built-in rules, extended or overridden by those in `folders`.
    pub fn with(folders: &[std::path::PathBuf]) -> anyhow::Result<Self> {
        Self::load(files_of("rules", folders)?)
    }
}

#[cfg(test)]
mod tests;
