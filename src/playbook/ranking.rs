//! Sorts the rules that fired for a case by cause, and finds the cause that leads.

use std::cmp::Reverse;

use super::{Cause, Conclusion, Confidence, Rule, Rules, Support};
use crate::facts::{Fact, Sheet};

type Fired<'r> = &'r Rule<Fact, Conclusion>;

pub struct Candidate<'r> {
    pub cause: Cause,
    /// Strongest first.
    pub supports: Vec<(Fired<'r>, &'r Support)>,
    pub exclusions: Vec<Fired<'r>>,
    pub openings: Vec<Fired<'r>>,
    /// Highest rank first.
    pub explanations: Vec<Fired<'r>>,
}

impl<'r> Candidate<'r> {
    /// A proof outweighs an exclusion; nothing less does.
    pub fn is_ruled_out(&self) -> bool {
        !self.exclusions.is_empty()
            && self.supports.first().is_none_or(|(_, support)| support.confidence < Confidence::Proven)
    }

    pub fn support(&self) -> Option<&'r Support> {
        self.supports.first().map(|(_, support)| *support).filter(|_| !self.is_ruled_out())
    }

    pub fn mechanism(&self) -> Option<&'r str> {
        let explained = self.explanations.iter().find_map(|rule| match &rule.then {
            Conclusion::Explains { mechanism, .. } => mechanism.as_deref(),
            _ => None,
        });
        self.support().and_then(|support| support.mechanism.as_deref()).or(explained)
    }
}

pub struct Ranking<'r> {
    /// One for each cause: the supported ones by strength, then those that stand, then those ruled out.
    pub candidates: Vec<Candidate<'r>>,
    pub fired: Vec<Fired<'r>>,
    /// The rules excluded every way to lose a key that was lost.
    pub is_contradictory: bool,
}

impl<'r> Ranking<'r> {
    pub fn of(rules: &'r Rules, sheet: &Sheet) -> Self {
        let fired = rules.fired(sheet);
        let empty = |cause| Candidate {
            cause,
            supports: Vec::new(),
            exclusions: Vec::new(),
            openings: Vec::new(),
            explanations: Vec::new(),
        };
        let mut candidates = Vec::from(Cause::ALL.map(empty));
        for &rule in &fired {
            match &rule.then {
                Conclusion::Supports(support) => candidates[support.cause as usize].supports.push((rule, support)),
                Conclusion::RulesOut(cause) => candidates[*cause as usize].exclusions.push(rule),
                Conclusion::LeavesOpen(cause) => candidates[*cause as usize].openings.push(rule),
                Conclusion::Explains { cause, .. } => candidates[*cause as usize].explanations.push(rule),
                Conclusion::Warns(_) => {}
            }
        }
        let is_contradictory = leave_no_way_to_lose_it(&candidates, sheet);
        if is_contradictory {
            for loss in candidates.iter_mut().filter(|candidate| Cause::LOSSES.contains(&candidate.cause)) {
                (loss.supports, loss.exclusions) = Default::default();
            }
        }
        let strength = |support: &Support| (support.confidence, support.rank);
        for candidate in &mut candidates {
            candidate.supports.sort_by_key(|(_, support)| Reverse(strength(support)));
            candidate
                .explanations
                .sort_by_key(|rule| Reverse(if let Conclusion::Explains { rank, .. } = rule.then { rank } else { 0 }));
        }
        candidates.sort_by_key(|candidate| (candidate.is_ruled_out(), Reverse(candidate.support().map(strength))));
        Self { candidates, fired, is_contradictory }
    }

    pub fn leader(&self) -> Option<&Candidate<'r>> {
        self.candidates.first().filter(|candidate| candidate.support().is_some())
    }

    pub fn candidate(&self, cause: Cause) -> &Candidate<'r> {
        self.candidates.iter().find(|candidate| candidate.cause == cause).unwrap_or(&self.candidates[0])
    }
}

/// A key that was seen and is gone went somehow, so a source has then missed something and excludes nothing.
fn leave_no_way_to_lose_it(candidates: &[Candidate<'_>], sheet: &Sheet) -> bool {
    let has_gone =
        sheet.holds(Fact::Gone) && sheet.holds(Fact::SightedByEvidence) && sheet.get(Fact::Present).is_some();
    let is_out = |candidate: &Candidate<'_>| match Cause::LOSSES.contains(&candidate.cause) {
        true => candidate.is_ruled_out(),
        false => candidate.support().is_none(),
    };
    has_gone && candidates.iter().all(is_out)
}
