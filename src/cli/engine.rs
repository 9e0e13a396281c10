//! `keycase engine`

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::builder::PossibleValuesParser;

use super::say;
use crate::engine::{self, Engine, PROFILES};
use crate::evidence::Moment;

/// Serve the reference engine on a loopback port, to try redis-cli and keycase without a server
#[derive(clap::Args)]
#[command(after_help = "Example:
  keycase engine --port 7000 --set maxmemory=2mb --set maxmemory-policy=allkeys-lru
  redis-cli -p 7000 SET cart:9 v EX 5
  keycase why -p 7000 cart:9")]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(short, long, default_value_t = 6379)]
    port: u16,
    /// The server version to behave like
    #[arg(long, default_value = "redis-7.4", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(PROFILES.iter().map(|(name, _)| name)))]
    profile: String,
    /// A setting, as CONFIG SET takes it; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.settings.iter().map(|setting| {
        setting.split_once('=').with_context(|| format!("--set takes NAME=VALUE, as in maxmemory=2mb, not {setting:?}"))
    });
    let (settings, version) = (settings.collect::<Result<Vec<_>, _>>()?, engine::profile(&args.profile)?);
    let clock = || Moment(chrono::Utc::now().timestamp_millis());
    // Evidence is tied to a server by its run id, so no two runs may share a seed.
    let mut engine = Engine::new(fastrand::u64(..), clock());
    let node = engine.add_node(version, &settings)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("port {} is in use; choose another with --port", args.port),
        _ => anyhow!("cannot listen on port {}: {error}; choose another with --port", args.port),
    })?;
    let address = listener.local_addr()?;
    engine.set_address(node, &address.ip().to_string(), address.port());
    say(&format!("The engine is listening on {address} as {version}. It keeps nothing on disk; Ctrl-C stops it."));
    engine::serve(engine, node, &listener, clock)
}
