//! What to do: the advice that cannot wait, and the next steps.

use super::{CaseRule, Hearing};
use crate::playbook::{Candidate, Cause, Conclusion, Confidence, Step, Warning};

/// More steps than this are not read at 3 a.m.
const MOST_STEPS: usize = 4;
/// Of those, the places kept for ways to learn more.
const KEPT_FOR_INQUIRIES: usize = 2;

pub(super) fn urgent(hearing: &Hearing<'_>) -> Vec<Step> {
    let advice = |rule: &CaseRule| {
        let warning = hearing.because(rule);
        match steps_of(hearing, [rule]).into_iter().next() {
            Some(step) => Step { say: format!("{warning} {}", step.say), run: step.run },
            None => Step { say: warning, run: None },
        }
    };
    hearing.warnings(Warning::Urgent).map(advice).collect()
}

/// The remedies for the leading cause, and below a proof the ways to learn more.
pub(super) fn next(hearing: &Hearing<'_>, confidence: Confidence) -> Vec<String> {
    let ways_to_learn = hearing.ranking.candidate(Cause::Unknown).explanations.iter().copied();
    let inquiries = steps_of(hearing, ways_to_learn.filter(|_| confidence < Confidence::Proven));
    let remedies = steps_of(hearing, hearing.ranking.leader().into_iter().flat_map(rules_behind));
    let most_remedies =
        if confidence < Confidence::Likely { 1 } else { MOST_STEPS - inquiries.len().min(KEPT_FOR_INQUIRIES) };
    let lines = |step: Step| [step.say].into_iter().chain(step.run).collect::<Vec<_>>().join("\n");
    remedies.into_iter().take(most_remedies).chain(inquiries).take(MOST_STEPS).map(lines).collect()
}

/// A cause's strongest rule, and the explanations that fit its mechanism.
fn rules_behind<'r>(leader: &Candidate<'r>) -> impl Iterator<Item = &'r CaseRule> {
    let fits = |rule: &&CaseRule| match &rule.then {
        Conclusion::Explains { mechanism, .. } => mechanism.is_none() || mechanism.as_deref() == leader.mechanism(),
        _ => false,
    };
    let strongest = leader.supports.first().map(|(rule, _)| *rule);
    strongest.into_iter().chain(leader.explanations.iter().copied().filter(fits))
}

fn steps_of<'r>(hearing: &Hearing<'_>, rules: impl IntoIterator<Item = &'r CaseRule>) -> Vec<Step> {
    rules.into_iter().flat_map(|rule| rule.next(&hearing.case.sheet, hearing.calendar)).collect()
}
