//! One server: all that it holds in memory and on its disk. The mechanisms that act on it have a file each.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::answer::Answer;
use super::cluster::Membership;
use super::commands::Session;
use super::eviction::Pool;
use super::expiry::Cycle;
use super::journal::Journal;
use super::persistence::Disk;
use super::replication::{History, Upstream};
use super::settings::Settings;
use super::store::Db;
use crate::evidence::Version;
use crate::facts::behaviour::Behaviour;

/// About what an empty server uses.
pub const EMPTY_SERVER_BYTES: u64 = 1_000_000;

/// Counts since the node started, or since CONFIG RESETSTAT.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub expired_keys: u64,
    pub expired_keys_active: u64,
    pub expired_fields: u64,
    pub expired_fields_active: u64,
    pub expiry_time_caps: u64,
    pub evicted_keys: u64,
    pub hits: u64,
    pub misses: u64,
    pub connections: u64,
    pub forks: u64,
    pub full_syncs: u64,
    pub partial_syncs: u64,
    pub refused_partial_syncs: u64,
    pub replication_input_bytes: u64,
    pub replication_output_bytes: u64,
    /// Error replies by code.
    pub errors: BTreeMap<String, u64>,
    pub(super) calls: BTreeMap<&'static str, Calls>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    pub made: u64,
    pub rejected: u64,
    pub failed: u64,
    pub spent_us: u64,
}

/// Whose command is running. Only for a client does a deadline take effect.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Caller {
    #[default]
    Client,
    Primary,
    Loader,
}

/// All that a restart loses.
#[derive(Clone, Default)]
pub struct Process {
    pub run_id: String,
    pub id: u32,
    pub started_ms: i64,
    /// Only as many as have been used.
    pub dbs: Vec<Db>,
    pub sessions: BTreeMap<u64, Session>,
    /// The connection that `Engine::send` uses.
    pub standing_client: Option<u64>,
    pub held_reply_bytes: u64,
    pub peak_bytes: u64,
    pub peak_ms: i64,
    pub counters: Counters,
    pub pool: Pool,
    pub cycle: Cycle,
    pub history: History,
    pub slow_log: VecDeque<Answer>,
    pub slow_entries: i64,
    pub last_client_id: u64,
    pub changes: u64,
    pub changes_at_save: u64,
    pub saved_ms: i64,
    pub saves: u64,
    pub rewrites: u64,
    pub loaded_keys: u64,
    pub dropped_at_load: u64,
    pub caller: Caller,
}

/// A replica whose link is up, as its primary knows it.
#[derive(Clone)]
pub struct Follower {
    pub host: String,
    pub port: u16,
    pub offset: u64,
    pub lag_ms: i64,
}

#[derive(Clone)]
pub struct Node {
    pub version: Version,
    pub behaviour: Behaviour,
    pub host: String,
    pub port: u16,
    pub settings: Settings,
    /// What a restart goes back to.
    pub stored_settings: Settings,
    pub random: Rng,
    /// The engine's clock, which may be behind it while this node catches up.
    pub engine_ms: i64,
    pub clock_ahead_ms: i64,
    pub steps: u64,
    pub running: bool,
    /// How many times it has started.
    pub runs: u64,
    pub process: Process,
    pub disk: Disk,
    pub journal: Journal,
    pub upstream: Option<Upstream>,
    pub followers: Vec<Follower>,
    pub cluster: Option<Membership>,
}

impl Node {
    pub fn new(version: Version, settings: Settings, host: String, random: Rng, engine_ms: i64) -> Self {
        Self {
            version,
            behaviour: Behaviour::of(version),
            host,
            port: 6379,
            stored_settings: settings.clone(),
            settings,
            random,
            engine_ms,
            clock_ahead_ms: 0,
            steps: 0,
            running: false,
            runs: 0,
            process: Process::default(),
            disk: Disk::default(),
            journal: Journal::default(),
            upstream: None,
            followers: Vec::new(),
            cluster: None,
        }
    }

    /// The node's own wall clock.
    pub fn now_ms(&self) -> i64 {
        self.engine_ms.saturating_add(self.clock_ahead_ms)
    }

    pub fn is_replica(&self) -> bool {
        self.upstream.is_some()
    }

    /// Makes sure that this database exists.
    pub fn open_db(&mut self, db: usize) {
        if self.process.dbs.len() <= db {
            self.process.dbs.resize_with(db + 1, Db::default);
        }
    }

    pub fn keys(&self) -> u64 {
        self.process.dbs.iter().map(|db| db.keys() as u64).sum()
    }

    pub fn dataset_bytes(&self) -> u64 {
        self.process.dbs.iter().map(Db::bytes).sum()
    }

    pub fn used_bytes(&self) -> u64 {
        EMPTY_SERVER_BYTES.saturating_add(self.process.held_reply_bytes).saturating_add(self.dataset_bytes())
    }

    pub fn note_peak(&mut self) {
        let used = self.used_bytes();
        if used > self.process.peak_bytes {
            (self.process.peak_bytes, self.process.peak_ms) = (used, self.now_ms());
        }
    }

    /// Forty hexadecimal digits, as run and replication ids have.
    pub fn new_id(&mut self) -> String {
        format!("{:032x}{:08x}", self.random.u128(..), self.random.u32(..))
    }

    pub fn connect(&mut self) -> u64 {
        let process = &mut self.process;
        process.counters.connections += 1;
        process.last_client_id += 1;
        process.sessions.insert(process.last_client_id, Session::with_id(process.last_client_id));
        process.last_client_id
    }

    pub fn calls(&mut self, command: &'static str) -> &mut Calls {
        let whole = command.split_once('|').filter(|_| !self.behaviour.counts_subcommands);
        self.process.counters.calls.entry(whole.map_or(command, |(parent, _)| parent)).or_default()
    }

    pub fn count_error(&mut self, line: &str) {
        let code = line.split(' ').next().unwrap_or_default();
        *self.process.counters.errors.entry(code.to_owned()).or_default() += 1;
    }
}
