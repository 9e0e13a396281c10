//! Settles how sure a verdict is. Rules propose a confidence; what holds for all of them is applied here.

use crate::facts::{Fact, Sheet};
use crate::playbook::{Basis, Cause, Confidence, Ranking};
use crate::reproduce::{Outcome, Reproduction};

/// Two `likely` causes whose ranks are closer than this are both only `possible`.
const CLEAR_LEAD: u8 = 10;

/// What the confidence rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grounds {
    Nothing,
    Rule(Basis),
    /// A record, which may be another server's or not the key's last.
    DoubtfulRecord,
    /// Every rival is ruled out.
    Exclusion,
    Contested,
    /// The key may have gone before the window or after it.
    OutsideWindow,
    Contradicted,
}

pub(super) fn settle(ranking: &Ranking<'_>, sheet: &Sheet, reproduction: &Reproduction) -> (Confidence, Grounds) {
    let Some(support) = ranking.leader().and_then(|leader| leader.support()) else {
        return (Confidence::Unknown, Grounds::Nothing);
    };
    let others_out = |causes: &[Cause]| {
        causes.iter().all(|&cause| cause == support.cause || ranking.candidate(cause).is_ruled_out())
    };
    let is_last_standing =
        Cause::LOSSES.contains(&support.cause) && others_out(&Cause::LOSSES) && sheet.holds(Fact::Gone);
    let runner_up = ranking.candidates.get(1).and_then(|candidate| candidate.support());
    let is_contested = runner_up
        .is_some_and(|other| other.confidence == support.confidence && support.rank.abs_diff(other.rank) < CLEAR_LEAD);
    let has_certain_premises = sheet.holds(Fact::SightingCertain) && sheet.flag(Fact::RecordCertain) != Some(false);

    let settled = match support.basis {
        Basis::Look => return (support.confidence, Grounds::Rule(Basis::Look)),
        _ if sheet.flag(Fact::RecordCurrent) == Some(false) => (Confidence::Possible, Grounds::DoubtfulRecord),
        Basis::Record if sheet.holds(Fact::RecordCertain) => return (support.confidence, Grounds::Rule(Basis::Record)),
        Basis::Record => return (support.confidence.min(Confidence::Likely), Grounds::DoubtfulRecord),
        Basis::Inference if !sheet.holds(Fact::InWindow) => (Confidence::Possible, Grounds::OutsideWindow),
        Basis::Inference if is_last_standing && has_certain_premises && others_out(&[Cause::Elsewhere]) => {
            (Confidence::Proven, Grounds::Exclusion)
        }
        // The user's word can be wrong about the name, the database or the server, so it proves nothing.
        Basis::Inference if is_last_standing && sheet.holds(Fact::Sighted) && runner_up.is_none() => {
            (Confidence::Likely, Grounds::Exclusion)
        }
        Basis::Inference if is_contested && support.confidence == Confidence::Likely => {
            (Confidence::Possible, Grounds::Contested)
        }
        Basis::Inference => (support.confidence, Grounds::Rule(Basis::Inference)),
    };
    match settled {
        (Confidence::Likely, _) if reproduction.status == Outcome::Contradicted => {
            (Confidence::Possible, Grounds::Contradicted)
        }
        settled => settled,
    }
}
