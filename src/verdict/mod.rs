//! The final word on a case: its confidence, the statement, the rivals and the next steps.

mod confidence;
mod statement;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::catalogue::Catalogue;
use crate::facts::{Case, Fact};
use crate::phrase::Calendar;
use crate::playbook::{Basis, Candidate, Cause, Conclusion, Confidence, Ranking, Rule, Step, Warning};
use crate::reproduce::Reproduction;
use confidence::Grounds;

/// More steps than this are not read at 3 a.m.
const MOST_STEPS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// Null for the question why so many keys went. A name that is not UTF-8 has redis-cli's escapes.
    pub key: Option<String>,
    /// The key's exact bytes.
    pub key_hex: Option<String>,
    pub db: u32,
    /// The cluster slot.
    pub slot: Option<u16>,
    pub state: State,
    pub cause: Cause,
    pub mechanism: Option<String>,
    pub confidence: Confidence,
    /// The answer in one line.
    pub headline: String,
    /// The node that answers for the key, in words.
    pub node: String,
    pub statement: String,
    /// Advice that cannot wait.
    pub urgent: Vec<Step>,
    pub candidates: Vec<Rival>,
    /// Other disappearances of the key in the window, latest first.
    pub earlier: Vec<String>,
    pub gaps: Vec<String>,
    /// Each is a sentence; a command that goes with it follows on a line of its own.
    pub next_steps: Vec<String>,
    pub reproduction: Reproduction,
    /// The ids of the rules that fired.
    pub rules: Vec<String>,
    /// Every fact that is known, as the rules' sentences would show it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub facts: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Present,
    Absent,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rival {
    pub cause: Cause,
    pub status: Status,
    pub because: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    Possible,
    RuledOut,
}

/// What a verdict is made from.
pub struct Hearing<'a> {
    pub case: &'a Case,
    pub ranking: &'a Ranking<'a>,
    pub reproduction: Reproduction,
    /// What the sources could not see.
    pub gaps: &'a [String],
    pub calendar: Calendar,
    pub list_facts: bool,
}

impl Hearing<'_> {
    pub fn verdict(self) -> Verdict {
        let (case, sheet) = (self.case, &self.case.sheet);
        let leader = self.ranking.leader();
        let (confidence, grounds) = confidence::settle(self.ranking, sheet, &self.reproduction);
        let cause = leader.map_or(Cause::Unknown, |leader| leader.cause);
        let mechanism = leader.and_then(Candidate::mechanism);
        let warnings = |kind| self.ranking.fired.iter().filter(move |rule| rule.then == Conclusion::Warns(kind));
        let urgent = warnings(Warning::Urgent).map(|rule| {
            let step = rule.next(sheet, self.calendar).into_iter().next();
            let say = [self.because(rule)].into_iter().chain(step.as_ref().map(|step| step.say.clone()));
            Step { say: say.collect::<Vec<_>>().join(" "), run: step.and_then(|step| step.run) }
        });
        let facts = Fact::ALL
            .iter()
            .filter(|_| self.list_facts)
            .filter_map(|(fact, definition)| Some((definition.name.to_owned(), sheet.show(*fact, self.calendar)?)));
        Verdict {
            key: case.key.as_ref().map(|key| String::from_utf8(key.0.clone()).unwrap_or_else(|_| key.to_string())),
            key_hex: case.key.as_ref().map(|key| hex::encode(&key.0)),
            db: sheet.number(Fact::Db).unwrap_or_default() as u32,
            slot: case.home.slot,
            state: state(case, cause),
            cause,
            mechanism: mechanism.map(str::to_owned),
            confidence,
            headline: statement::headline(case, cause, mechanism, confidence),
            node: statement::node(case),
            statement: statement::statement(&self, cause, grounds),
            urgent: urgent.collect(),
            candidates: self.rivals(confidence, grounds),
            earlier: case.earlier.iter().map(|earlier| statement::disappearance(earlier, self.calendar)).collect(),
            gaps: warnings(Warning::Gap).map(|rule| self.because(rule)).chain(self.gaps.iter().cloned()).collect(),
            next_steps: self.next_steps(confidence),
            rules: self.ranking.fired.iter().map(|rule| rule.id.clone()).collect(),
            facts: facts.collect(),
            reproduction: self.reproduction,
        }
    }

    fn because(&self, rule: &Rule<Fact, Conclusion>) -> String {
        rule.because(&self.case.sheet, self.calendar)
    }

    fn rivals(&self, confidence: Confidence, grounds: Grounds) -> Vec<Rival> {
        let leader = self.ranking.leader();
        let is_settled = confidence == Confidence::Proven && grounds == Grounds::Rule(Basis::Record);
        let may_have_gone_again = self.case.sheet.flag(Fact::RecordCertain) == Some(false);
        let rival = |candidate: &Candidate<'_>| {
            let leads = leader.is_some_and(|leader| leader.cause == candidate.cause);
            let reasons =
                |rules: &[&Rule<Fact, Conclusion>]| rules.iter().map(|rule| self.because(rule)).collect::<Vec<_>>();
            let supports: Vec<_> = candidate.supports.iter().map(|(rule, _)| *rule).take(1).collect();
            let (status, mut because) = match candidate.support() {
                // The exclusions reach only up to the record, and the key may have come and gone again since.
                _ if candidate.is_ruled_out() && may_have_gone_again && Cause::LOSSES.contains(&candidate.cause) => {
                    (Status::Possible, vec!["only if the record is not of this key's last disappearance here".into()])
                }
                _ if candidate.is_ruled_out() => (Status::RuledOut, reasons(&candidate.exclusions)),
                _ if is_settled && !leads => (Status::RuledOut, vec!["the record names another cause".into()]),
                Some(support) if leads || support.confidence >= Confidence::Likely => {
                    (Status::Supported, reasons(&supports))
                }
                _ => (Status::Possible, reasons(&[supports, candidate.openings.clone()].concat())),
            };
            let is_loss = Cause::LOSSES.contains(&candidate.cause);
            let is_worth_a_row = is_loss
                || leads
                || candidate.support().is_some()
                || !(candidate.exclusions.is_empty() && candidate.openings.is_empty());
            because.dedup();
            let because = if because.is_empty() { vec!["nothing that was seen bears on it".into()] } else { because };
            is_worth_a_row.then_some(Rival { cause: candidate.cause, status, because })
        };
        let mut rivals: Vec<_> = self.ranking.candidates.iter().filter_map(rival).collect();
        rivals.sort_by_key(|rival| rival.status);
        rivals
    }

    /// The leading rule's steps, then its cause's, and below a proof the ways to learn more.
    fn next_steps(&self, confidence: Confidence) -> Vec<String> {
        let steps = |rules: &mut dyn Iterator<Item = &&Rule<Fact, Conclusion>>| -> Vec<Step> {
            rules.flat_map(|rule| rule.next(&self.case.sheet, self.calendar)).collect()
        };
        let mut remedies = self.ranking.leader().map_or_else(Vec::new, |leader| {
            let mechanism = leader.mechanism();
            let fits = |rule: &&&Rule<Fact, Conclusion>| matches!(&rule.then, Conclusion::Explains { mechanism: own, .. } if own.is_none() || own.as_deref() == mechanism);
            steps(&mut leader.supports.iter().take(1).map(|(rule, _)| rule).chain(leader.explanations.iter().filter(fits)))
        });
        let unsure =
            self.ranking.candidate(Cause::Unknown).explanations.iter().filter(|_| confidence < Confidence::Proven);
        let inquiries = steps(&mut unsure.into_iter());
        remedies.truncate(if confidence < Confidence::Likely { 1 } else { MOST_STEPS - inquiries.len().min(2) });
        let line = |step: Step| [step.say].into_iter().chain(step.run).collect::<Vec<_>>().join("\n");
        remedies.into_iter().chain(inquiries).take(MOST_STEPS).map(line).collect()
    }
}

fn state(case: &Case, cause: Cause) -> State {
    match (case.sheet.flag(Fact::Present), cause) {
        (Some(true), _) => State::Present,
        (Some(false), _) => State::Absent,
        (None, Cause::Present) if case.key.is_none() => State::Present,
        (None, _) if case.key.is_none() && Cause::LOSSES.contains(&cause) => State::Absent,
        (None, _) => State::Unknown,
    }
}
