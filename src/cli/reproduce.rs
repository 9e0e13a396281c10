//! `keycase reproduce`: each candidate cause replayed in full, on the engine and on request on a real server.

mod document;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output::{self, Format};
use super::why::one_of;
use super::{drill, inquiry};
use crate::facts::{self, Case, Scene};
use crate::playbook::{Cause, Confidence, Ranking, Rules};
use crate::report::{Window, html, json, markdown};
use crate::reproduce::stage::{Program, Throwaway};
use crate::reproduce::{Hypothesis, Outcome, Trial, Verifier};
use crate::verdict::Verdict;

const FORMAT: u32 = 1;
const MOST_KEYS: usize = 100;

/// Replay a case on the reference engine: the steps, and what was observed beside what each cause gives
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase reproduce cache:product:42 -u redis://10.0.0.5 -e before.json
  keycase reproduce session:9 -e before.json --cause ttl --server /usr/bin/redis-server

The server that is asked about is only read. Scenarios run on the engine, and on servers that keycase starts.")]
pub struct Args {
    /// Also run each scenario on a throwaway server, started from this program on loopback
    #[arg(long, value_name = "PATH")]
    server: Option<PathBuf>,
    /// Try this cause, even if it is ruled out; repeatable [default: those that still stand]
    #[arg(long, value_name = "CAUSE", value_delimiter = ',', value_parser = one_of(&Cause::LOSSES, Cause::name))]
    cause: Vec<Cause>,
    /// The report's form
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Rules that extend or override the built-in ones
    #[arg(long, value_name = "DIR")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    inquiry: inquiry::Args,
}

#[derive(Serialize)]
struct Replay {
    format: u32,
    window: Window,
    /// The version of the throwaway server.
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    cases: Vec<Replayed>,
}

#[derive(Serialize)]
struct Replayed {
    key: Option<String>,
    cause: Cause,
    confidence: Confidence,
    headline: String,
    node: String,
    reproduction: Tried,
}

#[derive(Serialize)]
struct Tried {
    status: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    trials: Vec<Pair>,
}

#[derive(Serialize)]
struct Pair {
    #[serde(flatten)]
    on_engine: Trial,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_server: Option<Trial>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (inquiry, rules) = (args.inquiry.inquiry()?, Rules::with(&args.playbooks)?);
    ensure!(inquiry.question.keys.len() <= MOST_KEYS, "more than {MOST_KEYS} keys; `keycase why` verifies long lists");
    let (gathered, report) = args.inquiry.judge(inquiry, &rules, |_| false)?;
    args.inquiry.save(&gathered, &report, &rules)?;
    let program = args.server.as_deref().map(|path| drill::program(Some(path))).transpose()?;

    let scene = Scene::new(&gathered.sources);
    let mut verifier = Verifier::new(&scene, &gathered.inquiry);
    let replay_case = |(case, mut verdict): (Case, Verdict)| {
        if !args.cause.is_empty() {
            let ranking = Ranking::of(&rules, &case.sheet);
            let claim = |&cause| Hypothesis { is_claimed: true, ..Hypothesis::of(ranking.candidate(cause)) };
            verdict.reproduction.trials = args.cause.iter().map(|cause| verifier.trial(&case, claim(cause))).collect();
        }
        replayed(&case, verdict, program.as_ref())
    };
    let cases = facts::cases(&scene, &gathered.inquiry).zip(report.cases).map(replay_case).collect::<Result<_>>()?;
    let server = program.map(|program| program.version.to_string());
    let replay = Replay { format: FORMAT, window: report.window, server, cases };
    super::emit(&match args.format {
        Format::Json => json::render(&replay),
        Format::Text => document::text(&document::compose(&replay), output::style()),
        Format::Markdown => markdown::render(&document::compose(&replay)),
        Format::Html => html::render(&document::compose(&replay)),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn replayed(case: &Case, verdict: Verdict, program: Option<&Program>) -> Result<Replayed> {
    let pair = |trial: Trial| {
        let on_server = program.zip(trial.scenario.as_ref()).map(|(program, scenario)| {
            super::say(&format!("Trying {} on a throwaway {}.", trial.cause.name(), program.version));
            trial.repeat(case, &mut Throwaway::launch(program, scenario)?)
        });
        Ok(Pair { on_server: on_server.transpose()?, on_engine: trial })
    };
    let Verdict { key, cause, confidence, headline, node, reproduction, .. } = verdict;
    let trials = reproduction.trials.into_iter().map(pair).collect::<Result<_>>()?;
    let reproduction = Tried { status: reproduction.status, reason: reproduction.reason, trials };
    Ok(Replayed { key, cause, confidence, headline, node, reproduction })
}
