//! `keycase why`: collect, classify, verify, report.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::inquiry::{self, Gathered};
use super::output;
use crate::phrase;
use crate::playbook::{Cause, Confidence, Rules};
use crate::report::Report;

/// Explain why keys vanished, or with no key why so many did
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase why cache:product:42 -u redis://10.0.0.5 --seen 14:00 --ttl 30m
  keycase why session:9 -e before.json --format json --expect ttl
  keycase why --since 20m --save case.tar.gz
  keycase why --offline -e case.tar.gz --redact --format html > case.html")]
pub struct Args {
    #[command(flatten)]
    output: output::Args,
    /// Exit with 1 unless every verdict has this cause; repeat it to accept several
    #[arg(long, value_name = "CAUSE", value_delimiter = ',', value_parser = one_of(&Cause::ALL, Cause::name))]
    expect: Vec<Cause>,
    /// Exit with 1 unless every verdict is at least this sure [default with --expect: likely]
    #[arg(long, value_name = "LEVEL", value_parser = one_of(&Confidence::ALL, Confidence::name))]
    min_confidence: Option<Confidence>,
    /// Rules that extend or override the built-in ones
    #[arg(long, value_name = "DIR")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    inquiry: inquiry::Args,
}

pub(super) fn one_of<T: Copy + Send + Sync>(
    values: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let named = move |text: String| values.iter().copied().find(|&value| name(value) == text).ok_or("no such value");
    PossibleValuesParser::new(values.iter().map(|&value| name(value))).try_map(named)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (inquiry, rules) = (args.inquiry.inquiry()?, Rules::with(&args.playbooks)?);
    let has_subject = !inquiry.question.keys.is_empty() || inquiry.question.pattern.is_some();
    let is_check = !args.expect.is_empty() || args.min_confidence.is_some();
    ensure!(
        has_subject || !is_check,
        "--expect and --min-confidence need a key; to check a mass loss, add --match '*'"
    );

    let is_unsure =
        |gathered: &Gathered| gathered.judge(&rules).cases.iter().any(|case| case.confidence < Confidence::Likely);
    let wants_sample = |gathered: &Gathered| io::stdout().is_terminal() && is_unsure(gathered);
    let (gathered, report) = args.inquiry.judge(inquiry, &rules, wants_sample)?;
    // Neither a full disk nor a broken terminal may cost both the report and the bundle.
    let shown = args.output.show(&report, &gathered.sources, &gathered.inquiry, gathered.zone);
    args.inquiry.save(&gathered, &report, &rules).and(shown)?;
    let status = if is_check { args.check(&report) } else { ExitCode::SUCCESS };
    // Freeing weeks of snapshots or thousands of verdicts, piece by piece, would be a tenth of the run.
    std::mem::forget((gathered, report));
    Ok(status)
}

impl Args {
    fn check(&self, report: &Report) -> ExitCode {
        let usual_least = |cause| if cause == Cause::Unknown { Confidence::Unknown } else { Confidence::Likely };
        let least = |cause| self.min_confidence.unwrap_or(usual_least(cause));
        let is_expected = |cause| self.expect.is_empty() || self.expect.contains(&cause);
        let failed: Vec<_> = report
            .cases
            .iter()
            .filter(|case| !is_expected(case.cause) || case.confidence < least(case.cause))
            .collect();
        let Some(first) = failed.first() else { return ExitCode::SUCCESS };
        let count = phrase::counted(failed.len() as u64, "verdict");
        super::say(&format!(
            "keycase: {count} of {} did not meet the expectation: {}",
            report.cases.len(),
            first.headline
        ));
        ExitCode::FAILURE
    }
}
