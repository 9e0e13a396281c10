//! Runs scenarios on the engine within one budget of steps, and each scenario only once.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::facts::{self, Scene, Sheet};
use crate::live::ScanBudget;
use crate::reproduce::Odds;
use crate::reproduce::scenario::{Scenario, Step};
use crate::reproduce::stage::{Evidence, Model, Player, Stage};

/// For a whole question, however many keys it has.
const BUDGET_STEPS: u64 = 800_000;
/// What the collectors and the facts cost for one scenario, in the time of the engine's steps.
const READ_BACK_STEPS: u64 = 2000;
const SETUP_STEPS: u64 = 50;
const SEEDS: u64 = 20;
const NO_SCAN: ScanBudget = ScanBudget::allowing(std::time::Duration::ZERO);

/// What came of one scenario.
pub struct Run {
    pub sheet: Sheet,
    pub seed: u64,
    /// For an eviction. The seeds stop at the first that takes the key, unless the odds were asked for.
    pub odds: Option<Odds>,
}

#[derive(Debug, thiserror::Error)]
#[error("the engine's budget of steps went to earlier keys; ask about this one alone")]
pub struct Spent;

#[derive(Default)]
pub struct Bench {
    spent_steps: u64,
    runs: HashMap<(Scenario, bool), Rc<Run>>,
}

impl Bench {
    /// The run, and whether this is its first use. Rivals get only the first half of the budget, which keeps the
    /// rest for leading causes.
    pub fn run(&mut self, scenario: &Scenario, wants_odds: bool, is_leader: bool) -> Result<(Rc<Run>, bool)> {
        let entry = (scenario.clone(), wants_odds);
        if let Some(run) = self.runs.get(&entry) {
            return Ok((run.clone(), false));
        }
        if self.spent_steps >= if is_leader { BUDGET_STEPS } else { BUDGET_STEPS / 2 } {
            return Err(Spent.into());
        }
        let (seed, odds) = self.seek_seed(scenario, wants_odds)?;
        self.spent_steps += READ_BACK_STEPS;
        let sheet = self.on_engine(scenario, seed, |model| facts_after(scenario, model))?;
        Ok((self.runs.entry(entry).or_insert(Rc::new(Run { sheet, seed, odds })).clone(), true))
    }

    /// The first seed under which the counted evictions take the key, or else the scenario's own.
    fn seek_seed(&mut self, scenario: &Scenario, wants_odds: bool) -> Result<(u64, Option<Odds>)> {
        // No seed helps where the policy cannot pick the key at all.
        let can_be_evicted = scenario.steps.contains(&Step::EvictUntilGone)
            && self
                .on_engine(scenario, scenario.seed, |model| Player::new(scenario, model, NO_SCAN).can_lose_the_key())?;
        if !can_be_evicted {
            return Ok((scenario.seed, None));
        }
        let (mut first, mut odds) = (None, Odds { seeds: 0, evicted: 0 });
        while odds.seeds < SEEDS && (wants_odds || first.is_none()) {
            odds.seeds += 1;
            if self.on_engine(scenario, odds.seeds, |model| Player::new(scenario, model, NO_SCAN).loses_the_key())? {
                first.get_or_insert(odds.seeds);
                odds.evicted += 1;
            }
        }
        Ok((first.unwrap_or(scenario.seed), Some(odds)))
    }

    fn on_engine<T>(&mut self, scenario: &Scenario, seed: u64, play: impl Fn(&mut Model) -> Result<T>) -> Result<T> {
        let mut model = Model::seeded(scenario, seed)?;
        model.engine().set_budget(BUDGET_STEPS.saturating_sub(self.spent_steps));
        let result = play(&mut model);
        self.spent_steps += model.engine().steps() + SETUP_STEPS;
        if model.engine().exhausted() { Err(Spent.into()) } else { result }
    }
}

/// Plays the scenario, and reads it back as any case is read.
pub fn facts_after(scenario: &Scenario, stage: &mut dyn Stage) -> Result<Sheet> {
    let Evidence { sources, inquiry, .. } = Player::new(scenario, stage, NO_SCAN).play()?;
    let scene = Scene::new(&sources);
    Ok(facts::cases(&scene, &inquiry).next().context("it asks no question")?.sheet)
}
