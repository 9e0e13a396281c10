//! Plays a scenario's steps on a stage, and gathers the evidence with the collectors that read any server.

use anyhow::{Context, Result, bail};

use super::balancer::Balancer;
use super::pace::Pace;
use super::recording::Recording;
use super::{Stage, Unsupported};
use crate::engine::{Fill, Usage};
use crate::evidence::{Key, OriginKind, Question, Reading, Source, Span};
use crate::facts::Inquiry;
use crate::facts::counter::REFUSALS;
use crate::live::ScanBudget;
use crate::live::collect::{Plan, Visit};
use crate::reproduce::scenario::{Filler, Millis, Scenario, Step};

/// What an investigation starts from.
pub struct Evidence {
    pub sources: Vec<Source>,
    pub inquiry: Inquiry,
    /// A key was already due at a snapshot that should have seen it alive, so this is not the scenario as written.
    pub is_late: bool,
}

pub struct Player<'a> {
    scenario: &'a Scenario,
    stage: &'a mut dyn Stage,
    scan: ScanBudget,
    pace: Pace,
    key: Option<Key>,
    node: usize,
    /// The other node behind this one's address.
    sibling: Option<usize>,
    recording: Option<Recording>,
    sources: Vec<Source>,
    is_late: bool,
}

impl<'a> Player<'a> {
    pub fn new(scenario: &'a Scenario, stage: &'a mut dyn Stage, scan: ScanBudget) -> Self {
        let (pace, key) = (Pace::new(stage.longest_wait_ms()), scenario.key.as_deref().map(Key::from));
        Self {
            scenario,
            stage,
            scan,
            pace,
            key,
            node: 0,
            sibling: None,
            recording: None,
            sources: Vec::new(),
            is_late: false,
        }
    }

    /// Plays every step, and then takes the look that `why` would.
    pub fn play(mut self) -> Result<Evidence> {
        self.take_steps(|_| true)?;
        let live = self.look()?;
        self.end_recording()?;
        self.sources.insert(0, live);
        let keys = self.key.into_iter().collect();
        let mut inquiry = Inquiry::new(Question { keys, pattern: None, db: 0, window: Span::UNBOUNDED });
        inquiry.close_window(&self.sources, self.stage.dialer().now());
        Ok(Evidence { sources: self.sources, inquiry, is_late: self.is_late })
    }

    /// Whether the key goes once every step is taken, with no evidence gathered.
    pub fn can_lose_the_key(mut self) -> Result<bool> {
        self.take_steps(|step| !matches!(step, Step::Snapshot | Step::Record))?;
        Ok(!self.holds_the_key()?)
    }

    /// Whether the key goes by itself, with no evidence gathered and no eviction beyond the counted ones.
    pub fn loses_the_key(mut self) -> Result<bool> {
        self.take_steps(|step| !matches!(step, Step::Snapshot | Step::Record | Step::EvictUntilGone))?;
        Ok(!self.holds_the_key()?)
    }

    fn take_steps(&mut self, is_wanted: fn(&Step) -> bool) -> Result<()> {
        let steps = &self.scenario.steps;
        for (index, step) in steps.iter().enumerate() {
            if is_wanted(step) {
                self.take(step, &steps[index..]).with_context(|| format!("step {} ({step})", index + 1))?;
            }
            self.hear()?;
            self.stage.settle()?;
        }
        Ok(())
    }

    fn take(&mut self, step: &Step, to_come: &[Step]) -> Result<()> {
        let node = self.node;
        match step {
            Step::On(name) => self.node = self.scenario.node(name)?,
            Step::Run(command) => self.run(command, to_come)?,
            Step::Repeat { times, run } => {
                (0..*times).try_for_each(|n| self.run(&run.replace("{n}", &n.to_string()), to_come))?;
            }
            Step::Fill(filler) => {
                let fill = self.paced(filler, to_come);
                self.stage.fill(node, &fill)?;
            }
            Step::Age { idle, frequency } => {
                self.stage.set_usage(node, &self.key()?, Usage { idle_ms: idle.0, frequency: *frequency })?;
            }
            Step::Wait(time) => self.stage.wait(self.pace.wait_ms(time.0))?,
            Step::LimitMemory { spare_bytes } => {
                let used = self.info("memory")?.counted_memory().context("INFO shows no memory")?;
                self.run(&format!("CONFIG SET maxmemory {}", used.saturating_add_signed(*spare_bytes).max(1)), &[])?;
            }
            Step::HoldReplies(bytes) => self.stage.hold_replies(node, *bytes)?,
            Step::Evict(keys) => _ = self.stage.evict(node, *keys)?,
            Step::EvictUntilGone => while self.holds_the_key()? && self.stage.evict(node, 1)? > 0 {},
            Step::Follow(name) => self.stage.follow(node, self.scenario.node(name)?)?,
            Step::CutLink => self.stage.cut_link(node)?,
            Step::Promote => self.stage.promote(node)?,
            Step::TakeSlot => self.stage.take_slot(node, self.key()?.slot())?,
            Step::SyncDisk => self.stage.sync_disk(node)?,
            Step::Crash | Step::PowerCut => {
                if self.recording.as_ref().is_some_and(|recording| recording.node == node) {
                    self.end_recording()?;
                }
                self.stage.crash(node);
                if *step == Step::PowerCut {
                    self.stage.lose_unsynced(node)?;
                }
            }
            Step::Start | Step::StartEmpty => self.stage.start(node, *step == Step::Start)?,
            Step::JumpClock(time) => self.stage.jump_clock(node, time.0)?,
            Step::ShareAddress(name) => self.sibling = Some(self.scenario.node(name)?),
            Step::Snapshot => {
                let mut snapshot = self.look()?;
                snapshot.origin.kind = OriginKind::Snapshot;
                snapshot.origin.name = format!("snapshot {}", self.sources.len() + 1);
                self.sources.push(snapshot);
                self.is_late |= self.pace.is_late(to_come, self.stage.dialer().now());
            }
            Step::Record => self.begin_recording()?,
        }
        Ok(())
    }

    /// A write that the server turns away is part of the story; any other error is a fault in it.
    fn run(&mut self, command: &str, to_come: &[Step]) -> Result<()> {
        let mut words = shlex::split(command).context("its quotes do not close")?;
        for word in &mut words {
            if let Some(time) = word.strip_prefix('{').and_then(|word| word.strip_suffix('}')) {
                let time = Millis::try_from(time.to_owned()).map_err(anyhow::Error::msg)?;
                *word = self.ttl_ms(time, to_come).to_string();
            }
        }
        let reply = self.stage.send(self.node, &words.iter().map(String::as_str).collect::<Vec<_>>())?;
        match reply.error() {
            Some(error) if error.starts_with("ERR unknown command") => {
                bail!(Unsupported(format!("this version has no {}", words[0])))
            }
            Some(error) if !REFUSALS.iter().any(|code| error.starts_with(code)) => bail!("the server said {error}"),
            _ => Ok(()),
        }
    }

    fn ttl_ms(&mut self, time: Millis, to_come: &[Step]) -> i64 {
        self.pace.ttl_ms(time.0, to_come, self.stage.dialer().now())
    }

    fn paced(&mut self, filler: &Filler, to_come: &[Step]) -> Fill {
        Fill {
            value_bytes: filler.value_bytes,
            ttl_ms: filler.ttl.map(|[from, to]| self.ttl_ms(from, to_come)..=self.ttl_ms(to, to_come)),
            idle_ms: filler.idle.map_or(0..=0, |[from, to]| from.0..=to.0),
            frequency: filler.frequency.map(|[from, to]| from..=to),
            ..Fill::new(&filler.prefix, 0..filler.keys)
        }
    }

    fn key(&self) -> Result<Key> {
        self.key.clone().context("the scenario names no `key`")
    }

    /// MEMORY USAGE neither reaps the key nor counts as a use.
    fn holds_the_key(&mut self) -> Result<bool> {
        let key = self.scenario.key.as_deref().context("the scenario names no `key`")?;
        Ok(self.stage.send(self.node, &["MEMORY", "USAGE", key])?.integer().is_some())
    }

    fn info(&mut self, section: &str) -> Result<Reading> {
        Ok(self.stage.send(self.node, &["INFO", section])?.reading())
    }

    fn look(&self) -> Result<Source> {
        let mut target = self.stage.target(self.node);
        target.discover = self.scenario.nodes.len() > 1;
        let balancer = self.sibling.map(|sibling| Balancer {
            dialer: self.stage.dialer(),
            servers: [self.node, sibling].map(|node| self.stage.target(node).address),
            dialled: 0.into(),
        });
        let dialer = balancer.as_ref().map_or(self.stage.dialer(), |balancer| balancer);
        let plan = Plan { keys: self.key.as_slice(), pattern: None, scan: self.scan };
        Ok(Visit::make(dialer, &target, plan)?.source())
    }

    fn begin_recording(&mut self) -> Result<()> {
        let (node, key, was_held) = (self.node, self.key()?, self.holds_the_key()?);
        let run_id = self.info("server")?.run_id().context("INFO shows no run id")?.to_owned();
        self.stage.listen(node, &key)?;
        let began = self.stage.dialer().now();
        self.recording = Some(Recording { node, key, run_id, began, was_held, heard: Vec::new() });
        Ok(())
    }

    fn hear(&mut self) -> Result<()> {
        if let Some(recording) = &mut self.recording {
            recording.heard.extend(self.stage.heard(recording.node)?);
        }
        Ok(())
    }

    fn end_recording(&mut self) -> Result<()> {
        self.hear()?;
        self.sources.extend(self.recording.take().map(|recording| recording.source(self.stage.dialer().now())));
        Ok(())
    }
}
