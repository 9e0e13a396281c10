//! Tests a cause: it is reproduced if one of its ways fits the evidence, and contradicted only if none does.

mod bench;
mod compare;
mod draft;
mod eviction;
mod premises;
mod ways;

use anyhow::Result;

use super::stage::{Stage, Unsupported};
use super::{Outcome, Reproduction, Trial};
use crate::facts::{Case, Fact, Inquiry, Scene};
use crate::playbook::{Basis, Candidate, Cause, Confidence, Ranking};
use bench::Bench;
use draft::Draft;
use premises::{Premises, Site};
use ways::Way;

/// With more keys than this, numbers are rounded harder so that like cases share a run.
const MOST_KEYS_IN_DETAIL: usize = 100;

pub struct Hypothesis<'a> {
    pub cause: Cause,
    /// The mechanism to try first.
    pub mechanism: Option<&'a str>,
    /// Someone says that it happened, not only that it may have.
    pub is_claimed: bool,
}

impl<'a> Hypothesis<'a> {
    pub fn of(candidate: &Candidate<'a>) -> Self {
        Self { cause: candidate.cause, mechanism: candidate.mechanism(), is_claimed: candidate.support().is_some() }
    }
}

/// Verifies the cases of one question, within one budget.
pub struct Verifier {
    sites: Vec<Site>,
    is_detailed: bool,
    bench: Bench,
}

impl Verifier {
    pub fn new(scene: &Scene<'_>, inquiry: &Inquiry) -> Self {
        Self {
            sites: scene.nodes.iter().map(|node| Site::of(node, inquiry.question.db)).collect(),
            is_detailed: inquiry.question.keys.len() <= MOST_KEYS_IN_DETAIL,
            bench: Bench::default(),
        }
    }

    pub fn verify(&mut self, case: &Case, ranking: &Ranking<'_>) -> Reproduction {
        let leader = ranking.leader();
        let support = leader.and_then(Candidate::support);
        let is_settled = case.sheet.holds(Fact::RecordCertain)
            && support
                .is_some_and(|support| (support.confidence, support.basis) == (Confidence::Proven, Basis::Record));
        let leads = |candidate: &Candidate<'_>| leader.is_some_and(|leader| leader.cause == candidate.cause);
        let has_rivals = !is_settled && leader.is_none_or(|leader| leader.cause != Cause::Present);
        let standing = ranking.candidates.iter().filter(|candidate| {
            Cause::LOSSES.contains(&candidate.cause) && !candidate.is_ruled_out() && (has_rivals || leads(candidate))
        });
        let trials: Vec<_> =
            standing.map(|candidate| self.trial(case, &Hypothesis::of(candidate), leads(candidate))).collect();
        let (status, reason) = match (leader.map(|leader| leader.cause), trials.first()) {
            (Some(cause), Some(trial)) if cause == trial.cause => (trial.status, trial.reason.clone()),
            (Some(_), _) => (Outcome::NotRun, Some("the verdict names no loss to reproduce".into())),
            (None, _) => (Outcome::NotRun, Some("no cause leads".into())),
        };
        Reproduction { status, reason, trials }
    }

    pub fn trial(&mut self, case: &Case, hypothesis: &Hypothesis<'_>, is_leader: bool) -> Trial {
        let (cause, unknown_site) = (hypothesis.cause, Site::default());
        let site = self.sites.get(case.home.owner).unwrap_or(&unknown_site);
        let premises = Premises { sheet: &case.sheet, site, digits: if self.is_detailed { 3 } else { 1 } };
        let mut contradiction: Option<Trial> = None;
        for way in ways::of(hypothesis, premises) {
            match attempt(&mut self.bench, premises, cause, &way, is_leader, self.is_detailed) {
                Ok(trial) if trial.status == Outcome::Reproduced => return trial,
                Ok(trial) => _ = contradiction.get_or_insert(trial),
                Err(error) if error.is::<Unsupported>() => {}
                Err(error) => return Trial::not_run(cause, format!("{error:#}")),
            }
        }
        match (doubt(cause, premises), contradiction) {
            (None, Some(trial)) => trial,
            (doubt, _) => Trial::not_run(cause, doubt.unwrap_or("the engine has no way to stage it")),
        }
    }
}

fn attempt(
    bench: &mut Bench,
    premises: Premises<'_>,
    cause: Cause,
    way: &Way,
    is_leader: bool,
    is_detailed: bool,
) -> Result<Trial> {
    let (sheet, mut draft) = (premises.sheet, Draft::new(premises, cause, way.mechanism));
    (way.stage)(&mut draft);
    let known = |fact| sheet.get(fact).is_some();
    // With a record, the counters speak of its moment alone and not of the time since the sighting.
    let wants_odds = (known(Fact::KeyIdle) || known(Fact::KeyFrequency))
        && premises.counted(Fact::EvictionsSeen)
        && known(Fact::Candidates)
        && !known(Fact::RecordKind);
    let (run, is_first_use) = bench.run(&draft.scenario, wants_odds && cause == Cause::Eviction, is_leader)?;
    let observations = compare::compare(sheet, &run.sheet);
    let reason = compare::difference(&observations);
    let took_more = reason.is_none() && run.odds.is_some_and(|odds| odds.evicted == 0);
    draft.assume_if(took_more, "it was one of the few that went: the copy had to evict a larger share to take it");
    draft.scenario.seed = run.seed;
    let in_full = is_detailed || is_first_use;
    Ok(Trial {
        cause,
        mechanism: Some(way.mechanism.into()),
        status: if reason.is_none() { Outcome::Reproduced } else { Outcome::Contradicted },
        odds: run.odds.filter(|_| wants_odds),
        reason,
        assumed: if in_full || is_leader { draft.assumed } else { Vec::new() },
        observations: if in_full { observations } else { Vec::new() },
        scenario: in_full.then_some(draft.scenario),
    })
}

/// Why the cause may be true although none of its ways fits.
fn doubt(cause: Cause, premises: Premises<'_>) -> Option<&'static str> {
    let sheet = premises.sheet;
    let is_nil = |fact| sheet.number(fact) == Some(0.0);
    let only_expiry_reaps = is_nil(Fact::EvictionsAtMost)
        && is_nil(Fact::FlushesAtMost)
        && [Fact::Restarted, Fact::Promoted].iter().all(|&fact| sheet.flag(fact) == Some(false));
    match cause {
        _ if sheet.holds(Fact::Migrated) => Some("its slot has moved, so it may have changed where nothing was read"),
        Cause::Ttl if sheet.flag(Fact::DeadlinePassed) == Some(true) && !only_expiry_reaps => {
            Some("it may have lingered past its deadline until something else took it, which leaves no trace")
        }
        Cause::Ttl if premises.is_mass() && premises.counted(Fact::FieldExpiriesSeen) => {
            Some("hash fields expired, and nothing counts the hashes that went with them")
        }
        Cause::FailoverRestore if premises.restarts() > 1 && sheet.holds(Fact::Restarted) => {
            Some("the server restarted more than once, and the evidence describes only one of the times")
        }
        _ => None,
    }
}

impl Trial {
    /// Plays this trial's scenario on another stage, and compares that with the case.
    pub fn repeat(&self, case: &Case, stage: &mut dyn Stage) -> Result<Self> {
        let Some(scenario) = &self.scenario else { return Ok(self.clone()) };
        let sheet = match bench::facts_after(scenario, stage) {
            Err(error) if error.is::<Unsupported>() => {
                return Ok(Self::not_run(self.cause, error.root_cause().to_string()));
            }
            sheet => sheet?,
        };
        let observations = compare::compare(&case.sheet, &sheet);
        let reason = compare::difference(&observations);
        let status = if reason.is_none() { Outcome::Reproduced } else { Outcome::Contradicted };
        Ok(Self { status, reason, observations, mechanism: self.mechanism.clone(), ..Self::not_run(self.cause, "") })
    }
}
