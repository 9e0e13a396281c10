//! `keycase drill`: every scenario on real throwaway servers, beside the engine.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::demo;
use super::output::{self, PlainFormat};
use crate::live::in_parallel;
use crate::playbook::{Cause, Confidence, Rules};
use crate::report::terminal::Page;
use crate::report::{Report, json, text};
use crate::reproduce::Outcome;
use crate::reproduce::scenario::Scenario;
use crate::reproduce::stage::{Model, Program, Throwaway, Unsupported};

const FORMAT: u32 = 1;
/// Scenarios mostly wait.
const AT_ONCE: usize = 8;
const SLOWDOWNS: [i64; 3] = [1, 4, 16];

/// Rehearse the demo's incidents on real servers that keycase starts on loopback and throws away
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase drill
  keycase drill --server /opt/valkey/bin/valkey-server lagging-failover

Exits with 1 if a verdict names another cause than the staged one.")]
pub struct Args {
    /// The incidents, from `keycase demo --list` [default: all]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// The server program to start [default: redis-server or valkey-server on the PATH]
    #[arg(long, value_name = "PATH")]
    server: Option<PathBuf>,
    /// The report's form
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    /// Add each real server's report, with its evidence
    #[arg(short = 'v', long)]
    verbose: bool,
}

#[derive(Serialize)]
struct Drill<'a> {
    format: u32,
    server: String,
    scenarios: Vec<Rehearsal<'a>>,
}

#[derive(Serialize)]
struct Rehearsal<'a> {
    name: &'a str,
    cause: Cause,
    mechanism: &'a str,
    server: Showing,
    engine: Showing,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Showing {
    Verdict {
        cause: Cause,
        mechanism: Option<String>,
        confidence: Confidence,
        reproduction: Outcome,
        #[serde(skip)]
        report: Box<Report>,
    },
    NotStaged {
        not_staged: String,
    },
    Failed {
        error: String,
    },
}

/// A server program whose servers are ended by Ctrl-C and its kin, which no longer end keycase at once.
pub(super) fn program(path: Option<&Path>) -> Result<Program> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGQUIT, SIGHUP] {
        signal_hook::flag::register(signal, interrupted.clone()).context("cannot handle signals")?;
    }
    Program::find(path, interrupted)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (all, rules) = (Scenario::built_in()?, Rules::with(&[])?);
    args.scenarios.iter().try_for_each(|name| demo::named(&all, name).map(drop))?;
    let is_chosen = |name| args.scenarios.is_empty() || args.scenarios.contains(name);
    let chosen: Vec<_> = all.iter().filter(|(name, _)| is_chosen(*name)).collect();
    let program = program(args.server.as_deref())?;

    let bar = ProgressBar::new(chosen.len() as u64).with_finish(ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template("{bar:24} {pos} of {len} scenarios  {wide_msg}")?);
    let next = AtomicUsize::new(0);
    let worker = |_| {
        let turns = std::iter::from_fn(|| chosen.get(next.fetch_add(1, Ordering::Relaxed)));
        let rehearsals = turns.take_while(|_| program.check_interruption().is_ok()).map(|(name, scenario)| {
            bar.set_message((*name).clone());
            let rehearsal = rehearse(name, scenario, &program, &rules);
            bar.inc(1);
            rehearsal
        });
        rehearsals.collect::<Vec<_>>()
    };
    let mut scenarios: Vec<_> = in_parallel(0..AT_ONCE, worker).into_iter().flatten().collect();
    drop(bar);
    program.check_interruption()?;
    scenarios.sort_by_key(|rehearsal| (rehearsal.cause, rehearsal.name));

    let drill = Drill { format: FORMAT, server: program.version.to_string(), scenarios };
    super::emit(&if args.format == PlainFormat::Json { json::render(&drill) } else { drill.text(args.verbose) })?;
    anyhow::ensure!(!drill.scenarios.iter().any(Rehearsal::has_failed), "some scenarios could not be played");
    Ok(if drill.scenarios.iter().any(Rehearsal::is_wrong) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn rehearse<'a>(name: &'a str, scenario: &'a Scenario, program: &Program, rules: &Rules) -> Rehearsal<'a> {
    let alike = Scenario { profile: Scenario::profile_of(program.version), ..scenario.clone() };
    Rehearsal {
        name,
        cause: alike.true_cause(),
        mechanism: &scenario.mechanism,
        server: Showing::of(on_servers(&alike, program, rules)),
        engine: Showing::of(on_engine(&alike, rules)),
    }
}

fn on_engine(scenario: &Scenario, rules: &Rules) -> Result<Report> {
    Ok(demo::investigated(scenario, &mut Model::new(scenario)?, rules)?.0)
}

/// A busy machine can let a short TTL end too early. That stages another incident, so it is played again more slowly.
fn on_servers(scenario: &Scenario, program: &Program, rules: &Rules) -> Result<Report> {
    for slowdown in SLOWDOWNS {
        let mut stage = Throwaway::launch(program, scenario)?.slowed(slowdown);
        let (report, evidence) = demo::investigated(scenario, &mut stage, rules)?;
        if !evidence.is_late || report.cases.iter().all(|case| case.cause == scenario.true_cause()) {
            return Ok(report);
        }
    }
    bail!("this machine is too busy to take a snapshot before a TTL ends")
}

/// Keeps the table within 100 columns.
fn short(cause: Cause) -> &'static str {
    if cause == Cause::FailoverRestore { "failover" } else { cause.name() }
}

impl Showing {
    fn of(report: Result<Report>) -> Self {
        match report {
            // A scenario asks one question.
            Ok(report) => Self::Verdict {
                cause: report.cases[0].cause,
                mechanism: report.cases[0].mechanism.clone(),
                confidence: report.cases[0].confidence,
                reproduction: report.cases[0].reproduction.status,
                report: report.into(),
            },
            Err(error) if error.is::<Unsupported>() => Self::NotStaged { not_staged: error.root_cause().to_string() },
            Err(error) => Self::Failed { error: format!("{error:#}") },
        }
    }

    fn cell(&self) -> String {
        match self {
            Self::Verdict { cause, confidence, .. } => format!("{} ({})", short(*cause), confidence.name()),
            Self::NotStaged { .. } => "not staged".into(),
            Self::Failed { .. } => "failed".into(),
        }
    }

    fn remark(&self, staged: &Rehearsal<'_>) -> Option<String> {
        match self {
            Self::NotStaged { not_staged: why } | Self::Failed { error: why } => Some(why.clone()),
            Self::Verdict { cause, .. } if *cause != staged.cause => Some("the verdict names another cause".into()),
            Self::Verdict { mechanism, .. } => (mechanism.as_deref().filter(|&named| named != staged.mechanism))
                .map(|named| format!("the verdict's mechanism is {named}, not {}", staged.mechanism)),
        }
    }
}

impl Rehearsal<'_> {
    fn has_failed(&self) -> bool {
        [&self.server, &self.engine].iter().any(|showing| matches!(showing, Showing::Failed { .. }))
    }

    fn is_wrong(&self) -> bool {
        let names_another =
            |showing: &&Showing| matches!(showing, Showing::Verdict { cause, .. } if *cause != self.cause);
        [&self.server, &self.engine].iter().any(names_another)
    }
}

impl Drill<'_> {
    fn text(&self, verbose: bool) -> String {
        let played = self.scenarios.iter().filter(|row| matches!(row.server, Showing::Verdict { .. }));
        let right = played.clone().filter(|row| !row.is_wrong()).count();
        let mut page = Page::new(output::style());
        page.heading(&format!("{right} of {} verdicts name the staged cause on {}", played.count(), self.server));
        page.blank();
        let cells =
            |row: &Rehearsal<'_>| [row.name.into(), short(row.cause).into(), row.server.cell(), row.engine.cell()];
        page.table(["Scenario", "Staged", "Real server", "Engine"], self.scenarios.iter().map(cells));
        page.blank();
        for row in &self.scenarios {
            let on_engine = || row.engine.remark(row).map(|remark| format!("on the engine, {remark}"));
            if let Some(remark) = row.server.remark(row).or_else(on_engine) {
                page.paragraph(&format!("{}: ", row.name), &remark);
            }
        }
        let report = |row: &Rehearsal<'_>| match &row.server {
            Showing::Verdict { report, .. } if verbose => {
                format!("\n{}:\n{}", row.name, text::render(report, output::style(), true))
            }
            _ => String::new(),
        };
        page.finish() + &self.scenarios.iter().map(report).collect::<String>()
    }
}
