//! Tests a cause: it is reproduced if one of its ways fits the evidence, and contradicted only if none does.

mod bench;
mod compare;
mod draft;
mod eviction;
mod particulars;
mod premises;
mod ways;

use anyhow::Result;

use super::scenario::Scenario;
use super::stage::{Stage, Unsupported};
use super::{Outcome, Reproduction, Trial};
use crate::facts::{Case, Fact, Inquiry, Scene, Sheet};
use crate::playbook::{Basis, Candidate, Cause, Confidence, Ranking};
use bench::Bench;
use draft::Draft;
use particulars::Particulars;
use premises::{Precision, Premises, Site};
use ways::Way;

/// With more keys than this, numbers are rounded harder so that like cases share a run.
const MOST_KEYS_IN_DETAIL: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

/// What decides a case's trials: its node, its particulars, and each hypothesis with whether it leads.
type Likeness<'r> = (usize, Particulars, Vec<(Hypothesis<'r>, bool)>);

/// Verifies the cases of one question, within one budget.
pub struct Verifier<'r> {
    sites: Vec<Site>,
    is_detailed: bool,
    bench: Bench,
    /// Among many keys, the trials so far, in brief.
    tried: foldhash::HashMap<Likeness<'r>, Vec<Trial>>,
}

impl<'r> Verifier<'r> {
    pub fn new(scene: &Scene<'_>, inquiry: &Inquiry) -> Self {
        let sites = scene.nodes.iter().map(|node| Site::of(node, inquiry.question.db));
        Self {
            // The last stands for a node of which nothing is known.
            sites: sites.chain([Site::default()]).collect(),
            is_detailed: inquiry.question.keys.len() <= MOST_KEYS_IN_DETAIL,
            bench: Bench::default(),
            tried: foldhash::HashMap::default(),
        }
    }

    pub fn verify(&mut self, case: &Case, ranking: &Ranking<'r>) -> Reproduction {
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
        let trials =
            self.trials(case, standing.map(|candidate| (Hypothesis::of(candidate), leads(candidate))).collect());
        let (status, reason) = match (leader.map(|leader| leader.cause), trials.first()) {
            (Some(cause), Some(trial)) if cause == trial.cause => (trial.status, trial.reason.clone()),
            (Some(_), _) => (Outcome::NotRun, Some("the verdict names no loss to reproduce".into())),
            (None, _) => (Outcome::NotRun, Some("no cause leads".into())),
        };
        Reproduction { status, reason, trials }
    }

    /// Tries one cause as if it led.
    pub fn trial(&mut self, case: &Case, hypothesis: Hypothesis<'r>) -> Trial {
        self.trials(case, vec![(hypothesis, true)]).remove(0)
    }

    fn trials(&mut self, case: &Case, hypotheses: Vec<(Hypothesis<'r>, bool)>) -> Vec<Trial> {
        if hypotheses.is_empty() {
            return Vec::new();
        }
        let owner = case.home.owner.min(self.sites.len() - 1);
        let (site, precision) = (&self.sites[owner], Precision(if self.is_detailed { 3 } else { 1 }));
        let likeness = (owner, Particulars::of(&case.sheet, site, precision), hypotheses);
        if let Some(trials) = self.tried.get(&likeness) {
            return trials.clone();
        }
        let (_, particulars, hypotheses) = &likeness;
        let premises = Premises { sheet: &particulars.sheet(), site, times: particulars.times, precision };
        let (mut trials, mut briefs) = (Vec::new(), Vec::new());
        for &(hypothesis, is_leader) in hypotheses {
            let (trial, is_new) = try_each_way(&mut self.bench, premises, hypothesis, is_leader);
            let brief = trial.in_brief(is_leader);
            trials.push(if self.is_detailed || is_new { trial } else { brief.clone() });
            briefs.push(brief);
        }
        if !self.is_detailed {
            self.tried.insert(likeness, briefs);
        }
        trials
    }
}

/// The trial, and whether no earlier case has run its scenario.
fn try_each_way(
    bench: &mut Bench,
    premises: Premises<'_>,
    hypothesis: Hypothesis<'_>,
    is_leader: bool,
) -> (Trial, bool) {
    let (cause, mut contradiction) = (hypothesis.cause, None);
    for way in ways::of(&hypothesis, premises) {
        match attempt(bench, premises, cause, &way, is_leader) {
            Ok((trial, is_new)) if trial.status == Outcome::Reproduced => return (trial, is_new),
            Ok(contradicted) => _ = contradiction.get_or_insert(contradicted),
            Err(error) if error.is::<Unsupported>() => {}
            Err(error) => return (Trial::not_run(cause, format!("{error:#}")), false),
        }
    }
    match (doubt(cause, premises), contradiction) {
        (None, Some(contradicted)) => contradicted,
        (doubt, _) => (Trial::not_run(cause, doubt.unwrap_or("the engine has no way to stage it")), false),
    }
}

fn attempt(
    bench: &mut Bench,
    premises: Premises<'_>,
    cause: Cause,
    way: &Way,
    is_leader: bool,
) -> Result<(Trial, bool)> {
    let (sheet, mut draft) = (premises.sheet, Draft::new(premises, cause, way.mechanism));
    (way.stage)(&mut draft);
    let known = |fact| sheet.get(fact).is_some();
    // With a record, the counters speak of its moment alone and not of the time since the sighting.
    let wants_odds = cause == Cause::Eviction
        && (premises.times.idle_ms.is_some() || known(Fact::KeyFrequency))
        && premises.counted(Fact::EvictionsSeen)
        && known(Fact::Candidates)
        && !known(Fact::RecordKind);
    let (run, is_new) = bench.run(&draft.scenario, wants_odds, is_leader)?;
    let compared = Trial::comparing(cause, sheet, &run.sheet);
    let took_more = compared.status == Outcome::Reproduced && run.odds.is_some_and(|odds| odds.evicted == 0);
    draft.assume_if(took_more, "it was one of the few that went: the copy had to evict a larger share to take it");
    let trial = Trial {
        mechanism: Some(way.mechanism.into()),
        odds: run.odds.filter(|_| wants_odds),
        assumed: draft.assumed,
        scenario: Some(Scenario { seed: run.seed, ..draft.scenario }),
        ..compared
    };
    Ok((trial, is_new))
}

/// Why the cause may be true although none of its ways fits.
fn doubt(cause: Cause, premises: Premises<'_>) -> Option<&'static str> {
    let sheet = premises.sheet;
    let is_nil = |fact| sheet.number(fact) == Some(0.0);
    let only_expiry_reaps = is_nil(Fact::EvictionsAtMost)
        && is_nil(Fact::FlushesAtMost)
        && !premises.counted(Fact::ReloadsSeen)
        && [Fact::Restarted, Fact::Promoted].iter().all(|&fact| sheet.flag(fact) == Some(false));
    match cause {
        _ if sheet.holds(Fact::Migrated) => Some("its slot has moved, so it may have changed where nothing was read"),
        Cause::Ttl if sheet.flag(Fact::DeadlinePassed) == Some(true) && !only_expiry_reaps => {
            Some("it may have lingered past its deadline until something else took it, which leaves no trace")
        }
        Cause::Ttl if sheet.holds(Fact::DeadlinePassed) && sheet.get(Fact::Present).is_none() => {
            Some("nothing looked for it, so it may still linger past its deadline")
        }
        Cause::Ttl if premises.counted(Fact::ReloadsSeen) && premises.counted(Fact::TtlCommandsSeen) => {
            Some("it may have got a deadline unseen, and a reload drops an expired key without counting it")
        }
        Cause::Ttl if premises.is_mass() && premises.counted(Fact::FieldExpiriesSeen) => {
            Some("hash fields expired, and nothing counts the hashes that went with them")
        }
        Cause::Delete if sheet.holds(Fact::OnPrimaryOnly) => {
            Some("only a replica lacks it, and it may have taken commands of its own")
        }
        Cause::Delete if premises.record() == Some("fields_expired") && premises.counted(Fact::TtlCommandsSeen) => {
            Some("a client may have given its last field a deadline in the past, which is not staged")
        }
        Cause::FailoverRestore if premises.times.restarts > 1 && sheet.holds(Fact::Restarted) => {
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
        Ok(Self { mechanism: self.mechanism.clone(), ..Self::comparing(self.cause, &case.sheet, &sheet) })
    }

    fn comparing(cause: Cause, observed: &Sheet, reproduced: &Sheet) -> Self {
        let observations = compare::compare(observed, reproduced);
        let reason = compare::difference(&observations);
        let status = if reason.is_none() { Outcome::Reproduced } else { Outcome::Contradicted };
        Self { status, reason, observations, ..Self::not_run(cause, "") }
    }

    /// Without what an earlier case has shown in full.
    fn in_brief(&self, is_leader: bool) -> Self {
        let assumed = if is_leader { self.assumed.clone() } else { Vec::new() };
        Self { assumed, observations: Vec::new(), scenario: None, ..self.clone() }
    }
}
