//! The table of causes, each with its standing and the reason for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confidence::Grounds;
use super::{CaseRule, Hearing};
use crate::facts::Fact;
use crate::playbook::{Basis, Candidate, Cause, Confidence};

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

/// Every cause of loss, and the other causes that a rule spoke of.
pub(super) fn table(hearing: &Hearing<'_>, confidence: Confidence, grounds: Grounds) -> Vec<Rival> {
    let is_settled_by_record = confidence == Confidence::Proven && grounds == Grounds::Rule(Basis::Record);
    let is_worth_a_row = |candidate: &&Candidate<'_>| {
        Cause::LOSSES.contains(&candidate.cause)
            || !(candidate.supports.is_empty() && candidate.exclusions.is_empty() && candidate.openings.is_empty())
    };
    let row = |candidate: &Candidate<'_>| {
        let (status, mut because) = standing(hearing, candidate, is_settled_by_record);
        because.dedup();
        if because.is_empty() {
            because.push("nothing that was seen bears on it".into());
        }
        Rival { cause: candidate.cause, status, because }
    };
    let mut rivals: Vec<_> = hearing.ranking.candidates.iter().filter(is_worth_a_row).map(row).collect();
    rivals.sort_by_key(|rival| rival.status);
    rivals
}

fn standing(hearing: &Hearing<'_>, candidate: &Candidate<'_>, is_settled_by_record: bool) -> (Status, Vec<String>) {
    let because = |rule: &&CaseRule| hearing.because(rule);
    if candidate.is_ruled_out() {
        // The exclusions reach only up to the record, and the key may have come and gone again since.
        let may_have_gone_again = hearing.case.sheet.flag(Fact::RecordCertain) == Some(false);
        if may_have_gone_again && Cause::LOSSES.contains(&candidate.cause) {
            return (Status::Possible, vec!["only if the record is not of this key's last disappearance here".into()]);
        }
        return (Status::RuledOut, candidate.exclusions.iter().map(because).collect());
    }
    let leads = hearing.ranking.leader().is_some_and(|leader| leader.cause == candidate.cause);
    if is_settled_by_record && !leads {
        return (Status::RuledOut, vec!["the record names another cause".into()]);
    }
    let strongest = candidate.supports.first().map(|(rule, _)| rule).into_iter();
    if leads || candidate.support().is_some_and(|support| support.confidence >= Confidence::Likely) {
        return (Status::Supported, strongest.map(because).collect());
    }
    (Status::Possible, strongest.chain(&candidate.openings).map(because).collect())
}
