//! The language in which an incident is written, for the engine and for real servers alike.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::{Flavour, Version};
use crate::phrase;
use crate::playbook::{Cause, File, files_of};

pub const FORMAT: u32 = 1;
const DEFAULT_PROFILE: &str = "redis-7.4.7";

/// Servers, what happens to them, and what is seen of it. The question is asked after the last step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub format: u32,
    /// The incident in one sentence.
    pub about: String,
    /// What it stages.
    pub cause: Cause,
    pub mechanism: String,
    /// The cause on Valkey, where that server treats the same steps otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_on_valkey: Option<Cause>,
    /// The key that is asked about; without one, the question is why so many went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The server that the engine behaves like, as `redis-7.4.7`.
    #[serde(default = "default_profile")]
    pub profile: String,
    /// Decides every random choice of the engine.
    #[serde(default)]
    pub seed: u64,
    /// Each starts as an empty primary. Steps act on the first until `on` names another.
    #[serde(default = "one_node")]
    pub nodes: Vec<String>,
    /// The nodes form a cluster, in which the first owns every slot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cluster: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    #[serde(with = "serde_yaml::with::singleton_map_recursive")]
    #[schemars(with = "Vec<Step>")]
    pub steps: Vec<Step>,
}

pub(super) fn default_profile() -> String {
    DEFAULT_PROFILE.into()
}

pub(super) fn one_node() -> Vec<String> {
    vec!["server".into()]
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Later steps, and the question, go to this node.
    On(String),
    /// A client's command. A word such as `{30m}` is that time in milliseconds.
    Run(String),
    /// The command many times, with `{n}` counting from 0.
    Repeat {
        times: u64,
        run: String,
    },
    Fill(Filler),
    /// Gives the key a past: how long it has been idle, or its LFU counter.
    Age {
        idle: Millis,
        frequency: Option<u8>,
    },
    Wait(Millis),
    /// Sets maxmemory this far above the memory in use, or below it.
    LimitMemory {
        spare_bytes: i64,
    },
    /// A client leaves this many bytes of replies unread; 0 lets it go.
    HoldReplies(u64),
    /// The policy evicts this many keys.
    Evict(u64),
    /// The policy evicts until the key is gone, or until it may take nothing more.
    EvictUntilGone,
    /// Becomes a replica of this node.
    Follow(String),
    CutLink,
    Promote,
    /// Takes over the key's slot, without its keys.
    TakeSlot,
    /// The AOF so far reaches the disk.
    SyncDisk,
    Crash,
    /// A crash that loses the AOF since `sync_disk`.
    PowerCut,
    /// Starts from what is on its disk.
    Start,
    /// Starts on an empty disk.
    StartEmpty,
    JumpClock(Millis),
    /// Every second connection to this node's address reaches that node.
    ShareAddress(String),
    /// Evidence: what `keycase snapshot` saves.
    Snapshot,
    /// Evidence: the key's keyspace events from now on.
    Record,
}

/// String keys named by a prefix and a number. Each takes a value drawn evenly from every range.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filler {
    pub prefix: String,
    pub keys: u64,
    #[serde(default = "usual_value_bytes")]
    pub value_bytes: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<[Millis; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle: Option<[Millis; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frequency: Option<[u8; 2]>,
}

fn usual_value_bytes() -> usize {
    100
}

impl Filler {
    pub fn new(prefix: impl Into<String>, keys: u64) -> Self {
        Self { prefix: prefix.into(), keys, value_bytes: usual_value_bytes(), ttl: None, idle: None, frequency: None }
    }
}

/// A duration, written as `1m 30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Millis(pub i64);

impl TryFrom<String> for Millis {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let ms = humantime::parse_duration(&text).ok().and_then(|time| time.as_millis().try_into().ok());
        ms.map(Self).ok_or_else(|| format!("{text:?} is not a duration such as 30m"))
    }
}

impl From<Millis> for String {
    fn from(time: Millis) -> Self {
        time.to_string()
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(std::time::Duration::from_millis(self.0.unsigned_abs())).fmt(out)
    }
}

impl Scenario {
    /// The scenarios under `playbooks/scenarios`, by name.
    pub fn built_in() -> Result<BTreeMap<String, Self>> {
        let name = |file: &File| file.name.trim_start_matches("scenarios/").trim_end_matches(".yaml").to_owned();
        files_of("scenarios", &[])?.iter().map(|file| Ok((name(file), Self::parse(file)?))).collect()
    }

    pub fn parse(file: &File) -> Result<Self> {
        let scenario: Self = file.parse().map_err(|message| anyhow!(message))?;
        ensure!(scenario.format == FORMAT, "{}: format {} is not {FORMAT}", file.name, scenario.format);
        Ok(scenario)
    }

    pub fn profile_of(version: Version) -> String {
        let (major, minor, patch) = version.number;
        format!("{}-{major}.{minor}.{patch}", if version.flavour == Flavour::Valkey { "valkey" } else { "redis" })
    }

    /// The cause that the steps amount to on its profile.
    pub fn true_cause(&self) -> Cause {
        self.cause_on_valkey.filter(|_| self.profile.starts_with("valkey")).unwrap_or(self.cause)
    }

    pub(super) fn version(&self) -> Result<Version> {
        let version = match self.profile.split_once('-') {
            Some(("redis", number)) => Version::parse(Flavour::Redis, number),
            Some(("valkey", number)) => Version::parse(Flavour::Valkey, number),
            _ => None,
        };
        version.with_context(|| format!("{:?} is not a profile such as {DEFAULT_PROFILE}", self.profile))
    }

    pub(super) fn node(&self, name: &str) -> Result<usize> {
        self.nodes.iter().position(|node| node == name).with_context(|| format!("`nodes` does not list {name:?}"))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::On(node) => write!(out, "on the {node}:"),
            Self::Run(command) => out.write_str(command),
            Self::Repeat { times, run } => write!(out, "{run}, {}", phrase::counted(*times, "time")),
            Self::Fill(filler) => filler.fmt(out),
            Self::Age { frequency: Some(frequency), .. } => write!(out, "the key's LFU counter is {frequency}"),
            Self::Age { idle, .. } => write!(out, "the key has been idle for {idle}"),
            Self::Wait(time) => write!(out, "wait {time}"),
            Self::LimitMemory { spare_bytes } => {
                let side = if *spare_bytes < 0 { "below" } else { "above" };
                write!(out, "set maxmemory {} {side} what is in use", phrase::bytes(spare_bytes.unsigned_abs()))
            }
            Self::HoldReplies(0) => out.write_str("the slow client goes"),
            Self::HoldReplies(bytes) => write!(out, "a client leaves {} of replies unread", phrase::bytes(*bytes)),
            Self::Evict(keys) => write!(out, "the policy evicts {}", phrase::counted(*keys, "key")),
            Self::EvictUntilGone => out.write_str("if the key is still there, the policy evicts on while it can"),
            Self::Follow(node) => write!(out, "become a replica of the {node}"),
            Self::CutLink => out.write_str("the replication link breaks"),
            Self::Promote => out.write_str("become a primary"),
            Self::TakeSlot => out.write_str("take the key's slot, without its keys"),
            Self::SyncDisk => out.write_str("the AOF so far reaches the disk"),
            Self::Crash => out.write_str("crash"),
            Self::PowerCut => out.write_str("crash, and lose the rest of the AOF"),
            Self::Start => out.write_str("start from the disk"),
            Self::StartEmpty => out.write_str("start on an empty disk"),
            Self::JumpClock(time) => write!(out, "the clock jumps {time} ahead"),
            Self::ShareAddress(node) => write!(out, "share the address with the {node}"),
            Self::Snapshot => out.write_str("take a snapshot"),
            Self::Record => out.write_str("record the key's events"),
        }
    }
}

impl fmt::Display for Filler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "write {}", phrase::counted(self.keys, "key"))?;
        for (what, range) in [("to live", self.ttl), ("idle", self.idle)] {
            match range.map(|range| range.map(|time| phrase::duration(time.0))) {
                Some([from, to]) if from == to => write!(out, ", {from} {what}")?,
                Some([from, to]) => write!(out, ", {from} to {to} {what}")?,
                None => {}
            }
        }
        self.frequency.map_or(Ok(()), |[from, to]| write!(out, ", LFU counters {from} to {to}"))
    }
}
