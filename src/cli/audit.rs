//! `keycase audit`: will keys go missing here, and could we tell why?

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::output::{self, PlainFormat};
use super::why::one_of;
use super::{connection, emit, now, say, state};
use crate::audit::{Audit, Plan, Rules, Severity, Survey};
use crate::live::ScanBudget;
use crate::phrase::{self, Calendar};
use crate::zone::Zone;
use crate::{files, report};

/// Find what will make keys go missing here, and whether the cause could be told
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keycase audit -u redis://10.0.0.5
  keycase audit -u redis://10.0.0.5 --fail-on warning --format json
  keycase audit -u rediss://cache.internal --config redis.conf --sample 30s")]
pub struct Args {
    /// Exit with 1 if a finding is at least this severe, or if one that would be could not be checked
    #[arg(long, value_name = "SEVERITY", value_parser = one_of(&Severity::ALL, Severity::name))]
    fail_on: Option<Severity>,
    /// With --fail-on: pass although some checks could not be made, or some nodes not read
    #[arg(long, requires = "fail_on")]
    allow_unchecked: bool,
    /// The report's form
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    /// Add every prefix and every fact
    #[arg(short = 'v', long)]
    verbose: bool,
    /// The settings, where CONFIG is blocked: a redis.conf or a saved CONFIG GET
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The server time that the sample of keys may take on a node, at 40 keys a millisecond; 0s turns it off
    /// [default: 25ms]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    scan: Option<Duration>,
    /// Take a second reading after this long, for the current hit rate and evictions
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    sample: Option<Duration>,
    /// Audit rules that extend or override the built-in ones
    #[arg(long, value_name = "DIR")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    state: state::Args,
    #[command(flatten)]
    connection: connection::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = Rules::for_audit(&args.playbooks)?;
    let settings = args.config.as_deref().map(files::textual::settings).transpose()?;
    let (network, target) = args.connection.open()?;
    let second_reading = args.sample.filter(|wait| !wait.is_zero());
    if let Some(wait) = second_reading.filter(|_| io::stderr().is_terminal()) {
        say(&format!("The second reading comes {} after the first.", humantime::format_duration(wait)));
    }
    let plan = Plan { scan: args.scan.unwrap_or(ScanBudget::DEFAULT.server_time), second_reading };
    let mut survey = Survey::make(&network, &target, plan)?;
    args.state.keep(&survey.source());
    survey.assume(&settings.unwrap_or_default());

    let audit = Audit::of(&survey, &rules, &args.connection.words()?, Calendar { zone: Zone::default(), day: now() });
    emit(&match args.format {
        PlainFormat::Text => report::audit::render(&audit, output::style(), args.verbose),
        PlainFormat::Json => report::json::render(&audit),
    })?;
    let Some(failure) = args.fail_on.and_then(|least| failure(&audit, least, args.allow_unchecked)) else {
        return Ok(ExitCode::SUCCESS);
    };
    say(&format!("keycase: {failure}"));
    Ok(ExitCode::FAILURE)
}

fn failure(audit: &Audit, least: Severity, allow_unchecked: bool) -> Option<String> {
    let found = audit.findings.iter().filter(|finding| finding.severity >= least).count() as u64;
    let unchecked = audit.unchecked.iter().filter(|rule| rule.severity >= least).count() as u64;
    let unread = audit.nodes.iter().filter(|node| node.unreached.is_some()).count() as u64;
    let (level, hint) = (format!("at {} or above", least.name()), "--allow-unchecked lets that pass");
    match (found, unread, unchecked) {
        (1.., ..) => Some(format!("{} {level}", phrase::counted(found, "finding"))),
        _ if allow_unchecked => None,
        (_, 1.., _) => Some(format!("{} could not be read; {hint}", phrase::counted(unread, "node"))),
        (.., 1..) => Some(format!("{} {level} could not be made; {hint}", phrase::counted(unchecked, "check"))),
        _ => None,
    }
}
