//! `keycase demo`: an incident on the engine, investigated as any other.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use super::output;
use crate::engine::{self, PROFILES};
use crate::investigate::investigate;
use crate::live::ScanBudget;
use crate::phrase;
use crate::playbook::Rules;
use crate::report::Report;
use crate::reproduce::scenario::Scenario;
use crate::reproduce::stage::{Evidence, Model, Player, Stage};
use crate::zone::Zone;

/// A reserved name, so that a suggested command that is pasted reaches nobody's server.
const CONNECTION: &str = "-u redis://cache.example";

/// Stage an incident on the reference engine and investigate it; needs no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase demo
  keycase demo --list
  keycase demo lagging-failover -v")]
pub struct Args {
    /// The incident
    #[arg(default_value = "cache-warm-up")]
    scenario: String,
    /// List the incidents
    #[arg(long, conflicts_with = "scenario")]
    list: bool,
    /// The server version to behave like [default: redis-7.4]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(PROFILES.iter().map(|(name, _)| name)))]
    profile: Option<String>,
    #[command(flatten)]
    output: output::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let scenarios = Scenario::built_in()?;
    if args.list {
        let width = scenarios.keys().map(String::len).max().unwrap_or(0);
        let lines = scenarios.iter().map(|(name, scenario)| format!("{name:width$}  {}\n", scenario.about));
        return super::emit(&lines.collect::<String>()).map(|()| ExitCode::SUCCESS);
    }
    let mut scenario = named(&scenarios, &args.scenario)?.clone();
    if let Some(profile) = &args.profile {
        scenario.profile = Scenario::profile_of(engine::profile(profile)?);
    }
    let (report, evidence) = investigated(&scenario, &mut Model::new(&scenario)?, &Rules::with(&[])?)?;
    super::say(&format!("Staged on the reference engine: {}\n\n", scenario.about));
    args.output.show(&report, &evidence.sources, &evidence.inquiry, Zone::UTC)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn named<'s>(scenarios: &'s BTreeMap<String, Scenario>, name: &str) -> Result<&'s Scenario> {
    scenarios.get(name).with_context(|| {
        let nearest = phrase::nearest(name, scenarios.keys().map(String::as_str));
        format!("there is no scenario {name:?}; the nearest is {nearest}, and `keycase demo --list` shows all")
    })
}

pub(super) fn investigated(scenario: &Scenario, stage: &mut dyn Stage, rules: &Rules) -> Result<(Report, Evidence)> {
    let mut evidence = Player::new(scenario, stage, ScanBudget::DEFAULT).play()?;
    evidence.inquiry.connection = Some(CONNECTION.into());
    Ok((investigate(&evidence.sources, &evidence.inquiry, rules, Zone::UTC), evidence))
}
