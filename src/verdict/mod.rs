//! The final word on a case: its confidence, the statement, the rivals and the next steps.

mod confidence;
mod headline;
mod rivals;
mod statement;
mod steps;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::catalogue::Catalogue;
use crate::facts::{Case, Fact};
use crate::phrase::Calendar;
use crate::playbook::{Candidate, Cause, Conclusion, Confidence, Ranking, Rule, Step, Warning};
use crate::reproduce::Reproduction;
pub use rivals::{Rival, Status};

type CaseRule = Rule<Fact, Conclusion>;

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
        let own_gaps = self.warnings(Warning::Gap).map(|rule| self.because(rule));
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
            headline: headline::headline(case, cause, mechanism, confidence),
            node: headline::node(case),
            statement: statement::statement(&self, cause, confidence, grounds),
            urgent: steps::urgent(&self),
            candidates: rivals::table(&self, confidence, grounds),
            earlier: case.earlier.iter().map(|earlier| headline::disappearance(earlier, self.calendar)).collect(),
            gaps: own_gaps.chain(self.gaps.iter().cloned()).collect(),
            next_steps: steps::next(&self, confidence),
            rules: self.ranking.fired.iter().map(|rule| rule.id.clone()).collect(),
            facts: facts.collect(),
            reproduction: self.reproduction,
        }
    }

    fn warnings(&self, kind: Warning) -> impl Iterator<Item = &CaseRule> {
        self.ranking.fired.iter().copied().filter(move |rule| rule.then == Conclusion::Warns(kind))
    }

    fn because(&self, rule: &CaseRule) -> String {
        rule.because(&self.case.sheet, self.calendar)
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
