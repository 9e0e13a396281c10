//! `keycase watch`

mod signals;
mod view;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::view::{Format, View};
use super::connection;
use crate::recorder::store::writer::Retention;
use crate::recorder::watch::{self, Control, Incident, Options};
use crate::zone::Zone;

const LEAST_BYTES: u64 = 1 << 20;

/// Record the events and counters of every data node until stopped, so that `why -e` can prove what happened
#[derive(clap::Args)]
#[command(after_help = "Example:
  keycase watch -u redis://10.0.0.5 --enable-notifications --match 'session:*' -o rec
  keycase why session:81 -u redis://10.0.0.5 -e rec")]
pub struct Args {
    /// The folder to record to; an earlier recording in it is continued
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Add the missing notify-keyspace-events flags, and put the old value back on exit
    #[arg(long)]
    enable_notifications: bool,
    /// Record only the keys that match
    #[arg(long = "match", value_name = "GLOB")]
    pattern: Option<OsString>,
    /// Leave out writes and TTL changes, which costs the server less
    #[arg(long)]
    removals_only: bool,
    /// How often to read counters, settings and the slow log
    #[arg(long, value_name = "D", default_value = "1s", value_parser = between("50ms", "10m"))]
    interval: Duration,
    /// Delete what is older than this
    #[arg(long, value_name = "D", default_value = "7d", value_parser = between("1s", "100years"))]
    retain: Duration,
    /// Delete the oldest when the folder would grow past this
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    max_size: u64,
    /// Save a snapshot in the folder at these incidents, or at all of them if none is named
    #[arg(long, value_name = "KIND", num_args = 0.., value_delimiter = ',', value_parser = incident())]
    trigger: Option<Vec<Incident>>,
    /// The least time between two snapshots for one kind of incident
    #[arg(long, alias = "cooldown", value_name = "D", default_value = "5m", value_parser = between("0s", "100years"))]
    cool_down: Duration,
    /// Print removals as they happen
    #[arg(long)]
    follow: bool,
    /// How --follow prints
    #[arg(long, value_enum, default_value_t, requires = "follow")]
    format: Format,
    /// The time zone for --follow, such as UTC or Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "local")]
    tz: Zone,
    #[command(flatten)]
    connection: Box<connection::Args>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let pattern = args.pattern.map(|typed| args.connection.key(typed.into_vec())).transpose()?;
    ensure!(
        pattern.as_ref().is_none_or(|glob| !glob.0.is_empty()),
        "--match is empty; leave it out to record every key"
    );
    let options = Options {
        folder: args.output,
        pattern: pattern.filter(|glob| glob.0 != b"*"),
        removals_only: args.removals_only,
        interval: args.interval,
        enable_notifications: args.enable_notifications,
        retention: Retention { age: args.retain, bytes: args.max_size },
        triggers: args.trigger.map_or(Vec::new(), |named| if named.is_empty() { Incident::ALL.into() } else { named }),
        cool_down: args.cool_down,
    };
    let (network, target) = args.connection.open()?;
    let control = Arc::new(Control::default());
    signals::forward_to(control.clone())?;
    let (view, audience) = View::open(args.follow.then_some(args.format), args.tz, control.clone());
    let outcome = watch::run(&network, &target, &options, &control, audience);
    view.close();
    outcome.map(|()| ExitCode::SUCCESS)
}

fn between(least: &'static str, most: &'static str) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        let [least_time, time, most_time] = [least, text, most].map(|text| humantime::parse_duration(text).ok());
        let allowed = time.filter(|_| least_time <= time && time <= most_time);
        allowed.ok_or(format!("expected a duration with its unit, from {least} to {most}"))
    }
}

/// As in redis.conf, `m` is a million bytes and `mb` is 2^20.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (prefix, suffix) = unit.split_at_checked(1).unwrap_or(("b", ""));
    let power = ["b", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let base =
        [("", 1000_f64), ("b", 1024.0), ("i", 1024.0), ("ib", 1024.0)].into_iter().find(|(known, _)| *known == suffix);
    let bytes = || Some((number.trim().parse::<f64>().ok()? * base?.1.powi(power? as i32)) as u64);
    bytes().filter(|&bytes| bytes >= LEAST_BYTES).ok_or("expected a size of at least 1MiB, such as 500MiB or 2GiB")
}

fn incident() -> impl TypedValueParser<Value = Incident> {
    PossibleValuesParser::new(Incident::ALL.map(Incident::name))
        .try_map(|name| Incident::ALL.into_iter().find(|incident| incident.name() == name).ok_or("unknown incident"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_are_read_as_redis_conf_and_kubernetes_write_them() {
        let sizes = ["1GiB", "1gb", "1Gi", "1g", "1.5 MB", "2000000", "100", "1x", "-5g", "é"]
            .map(|text| super::parse_size(text).ok());
        let gib = Some(1 << 30);
        assert_eq!(sizes, [gib, gib, gib, Some(1_000_000_000), Some(3 << 19), Some(2_000_000), None, None, None, None]);
    }
}
