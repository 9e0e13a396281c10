//! The story that leads to a verdict: when the key was there, what took it, and how sure that is.

use super::Hearing;
use super::confidence::Grounds;
use crate::facts::{Fact, Sheet};
use crate::phrase::Calendar;
use crate::playbook::{Basis, Candidate, Cause, Conclusion, Confidence};

pub(super) fn statement(hearing: &Hearing<'_>, cause: Cause, confidence: Confidence, grounds: Grounds) -> String {
    let tells_a_loss = hearing.case.key.is_some() && (Cause::LOSSES.contains(&cause) || cause == Cause::Unknown);
    let mut sentences = Vec::from_iter(story(&hearing.case.sheet, hearing.calendar).filter(|_| tells_a_loss));
    sentences.extend(hearing.ranking.leader().into_iter().flat_map(|leader| reasons(hearing, leader)));
    sentences.extend(caveat(hearing, cause, grounds));
    sentences.extend(hearing.reproduction.sentence(confidence));
    sentences.join(" ")
}

/// The strongest rule's reason, and the one for the mechanism if that rule names none.
fn reasons(hearing: &Hearing<'_>, leader: &Candidate<'_>) -> Vec<String> {
    let Some((strongest, support)) = leader.supports.first() else { return Vec::new() };
    let mut explanations = leader.explanations.iter().filter(|_| support.mechanism.is_none());
    let for_mechanism = explanations.find(|rule| matches!(rule.then, Conclusion::Explains { mechanism: Some(_), .. }));
    let clauses = [strongest].into_iter().chain(for_mechanism).map(|rule| hearing.because(rule));
    clauses.filter(|clause| !clause.is_empty()).map(|clause| sentence(&clause)).collect()
}

/// What the confidence rests on, or what keeps it from being higher.
fn caveat(hearing: &Hearing<'_>, cause: Cause, grounds: Grounds) -> Option<String> {
    let words = match grounds {
        Grounds::Nothing if hearing.ranking.is_contradictory => {
            "No cause fits the evidence, so a source has missed something."
        }
        Grounds::Nothing => match standing_rivals(hearing, cause) {
            Some(rivals) => return Some(format!("Nothing sets one cause ahead; it could be {rivals}.")),
            None => "No cause fits the window, so it went before it or was never here.",
        },
        Grounds::Rule(Basis::Inference) if Cause::LOSSES.contains(&cause) => return on_an_inference(hearing, cause),
        Grounds::Rule(_) | Grounds::Contradicted => return None,
        Grounds::DoubtfulRecord => {
            "It is not proof, since the evidence may not show this server or this key's last disappearance."
        }
        Grounds::Exclusion if hearing.case.sheet.holds(Fact::SightingCertain) => "Every other cause is ruled out.",
        Grounds::Exclusion => "If it was there as stated, every other cause is ruled out.",
        Grounds::Contested => "Another cause fits as well.",
        Grounds::OutsideWindow => "Nothing places this loss inside the window, so it may not be the one that you mean.",
    };
    Some(words.into())
}

fn on_an_inference(hearing: &Hearing<'_>, cause: Cause) -> Option<String> {
    let is_known = |fact| hearing.case.sheet.get(fact).is_some();
    if hearing.ranking.leader()?.support()?.confidence < Confidence::Likely {
        return Some(format!("That leads, but it could also be {}.", standing_rivals(hearing, cause)?));
    }
    if cause == Cause::Delete && is_known(Fact::Targeted) {
        return Some("That does not show whether the command found it, so it is not proof.".into());
    }
    let lack =
        if is_known(Fact::RecordKind) { "The record does not name the cause" } else { "No record names this key" };
    hearing.case.key.is_some().then(|| format!("{lack}, so that is a correlation, not proof."))
}

/// `expiry, eviction or a client's delete`
fn standing_rivals(hearing: &Hearing<'_>, cause: Cause) -> Option<String> {
    let candidate = |rival| hearing.ranking.candidate(rival);
    // Any loss stands until it is ruled out; the other two only if something speaks for them.
    let unlost =
        [Cause::Elsewhere, Cause::NeverWritten].into_iter().filter(|&rival| candidate(rival).support().is_some());
    let stands = |&rival: &Cause| rival != cause && !candidate(rival).is_ruled_out();
    let nouns: Vec<_> = Cause::LOSSES.into_iter().chain(unlost).filter(stands).map(noun).collect();
    match nouns.split_last()? {
        (only, []) => Some(only.to_string()),
        (last, others) => Some(format!("{} or {last}", others.join(", "))),
    }
}

fn noun(cause: Cause) -> &'static str {
    match cause {
        Cause::Ttl => "expiry",
        Cause::Delete => "a client's delete",
        Cause::FailoverRestore => "a change of dataset",
        Cause::Elsewhere => "a mix-up of name or place",
        Cause::NeverWritten => "a write that was never stored",
        _ => cause.name(),
    }
}

/// When it was last there and when it was first missed.
fn story(sheet: &Sheet, calendar: Calendar) -> Option<String> {
    let show = |fact| sheet.show(fact, calendar);
    let has_record = sheet.get(Fact::RecordKind).is_some();
    let gone = show(Fact::GoneBy).filter(|_| !has_record && !sheet.holds(Fact::TypeChanged));
    let Some(seen) = sheet.period(Fact::SightingWhen) else {
        return gone.map(|gone| format!("It was missing at {gone}, and nothing shows that it existed before."));
    };
    let life = match (show(Fact::LifeLeft), sheet.flag(Fact::HasDeadline)) {
        (Some(left), _) => format!(" with {left} to live"),
        (None, Some(false)) => " with no TTL".into(),
        _ => String::new(),
    };
    let on_word = if sheet.holds(Fact::DeadlineFromUser) && !life.is_empty() { " (by your --ttl)" } else { "" };
    let subject = if sheet.text(Fact::SightingSource) == Some("your word") { "By your word it" } else { "It" };
    let gone = gone.map(|gone| format!(" and was gone by {gone}")).unwrap_or_default();
    Some(format!("{subject} existed {}{life}{on_word}{gone}.", calendar.when(seen)))
}

/// A rule's clause as a sentence.
fn sentence(clause: &str) -> String {
    let mut characters = clause.chars();
    let is_plain_word = clause.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let first: String = characters
        .next()
        .map(|first| if is_plain_word { first.to_ascii_uppercase() } else { first })
        .into_iter()
        .collect();
    format!("{first}{}{}", characters.as_str(), if clause.ends_with('.') { "" } else { "." })
}
