//! The engine as a stage. Its clock is virtual, so a scenario always gives the same evidence.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Heard, Stage};
use crate::engine::{Client, Engine, Fill, NodeId, Restore, SharedEngine, Usage};
use crate::evidence::{Key, Moment, Span};
use crate::live::link::{Dialer, Reply};
use crate::live::target::Target;
use crate::reproduce::scenario::{Scenario, Step};

/// When a scenario's first evidence is taken: 14:00 UTC on 4 January 2027.
const FIRST_EVIDENCE: Moment = Moment(1_799_071_200_000);

pub struct Model {
    engine: SharedEngine,
    nodes: Vec<NodeId>,
    slow_clients: BTreeMap<usize, Client>,
    synced: BTreeMap<usize, Moment>,
}

impl Model {
    pub fn new(scenario: &Scenario) -> Result<Self> {
        Self::seeded(scenario, scenario.seed)
    }

    pub fn seeded(scenario: &Scenario, seed: u64) -> Result<Self> {
        let prelude = scenario.steps.iter().take_while(|step| !matches!(step, Step::Snapshot | Step::Record));
        let prelude_ms: i64 = prelude.map(|step| if let Step::Wait(time) = step { time.0 } else { 0 }).sum();
        let mut engine = Engine::new(seed, FIRST_EVIDENCE.plus_ms(-prelude_ms));
        let settings: Vec<_> = scenario.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let version = scenario.version()?;
        let nodes = scenario.nodes.iter().map(|_| engine.add_node(version, &settings)).collect::<Result<_, _>>()?;
        if scenario.cluster {
            engine.form_cluster();
        }
        Ok(Self { engine: engine.share(), nodes, slow_clients: BTreeMap::new(), synced: BTreeMap::new() })
    }

    pub fn engine(&self) -> std::sync::MutexGuard<'_, Engine> {
        self.engine.lock()
    }

    fn with<T>(&self, node: usize, act: impl FnOnce(&mut Engine, NodeId) -> T) -> Result<T> {
        Ok(act(&mut self.engine(), self.nodes[node]))
    }
}

impl Stage for Model {
    fn dialer(&self) -> &dyn Dialer {
        &self.engine
    }

    fn target(&self, node: usize) -> Target {
        Target::at(self.engine().address(self.nodes[node]))
    }

    fn longest_wait_ms(&self) -> i64 {
        i64::MAX
    }

    fn wait(&mut self, ms: i64) -> Result<()> {
        self.engine().advance(ms);
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.wait(1)
    }

    fn jump_clock(&mut self, node: usize, ms: i64) -> Result<()> {
        self.with(node, |engine, node| engine.jump_clock(node, ms))
    }

    fn send(&mut self, node: usize, words: &[&str]) -> Result<Reply> {
        self.with(node, |engine, node| engine.send(node, words.iter().copied()))
    }

    fn fill(&mut self, node: usize, fill: &Fill) -> Result<()> {
        self.with(node, |engine, node| _ = engine.fill(node, fill))
    }

    fn set_usage(&mut self, node: usize, key: &Key, usage: Usage) -> Result<()> {
        self.with(node, |engine, node| engine.set_usage(node, key, usage))
    }

    fn hold_replies(&mut self, node: usize, bytes: u64) -> Result<()> {
        let mut engine = self.engine.lock();
        let client = *self.slow_clients.entry(node).or_insert_with(|| engine.connect(self.nodes[node]));
        engine.hold_replies(client, bytes);
        engine.run(client, ["PING"]);
        Ok(())
    }

    fn evict(&mut self, node: usize, keys: u64) -> Result<u64> {
        self.with(node, |engine, node| engine.evict(node, keys))
    }

    fn follow(&mut self, replica: usize, primary: usize) -> Result<()> {
        self.with(replica, |engine, replica| engine.replicate(replica, self.nodes[primary], 0))
    }

    fn cut_link(&mut self, replica: usize) -> Result<()> {
        self.with(replica, Engine::cut_link)
    }

    fn promote(&mut self, replica: usize) -> Result<()> {
        self.with(replica, Engine::promote)
    }

    fn take_slot(&mut self, node: usize, slot: u16) -> Result<()> {
        self.with(node, |engine, node| engine.give_slot(slot, node))
    }

    fn sync_disk(&mut self, node: usize) -> Result<()> {
        self.synced.insert(node, self.with(node, |engine, node| engine.clock(node))?);
        Ok(())
    }

    fn crash(&mut self, node: usize) {
        self.engine().crash(self.nodes[node]);
    }

    fn lose_unsynced(&mut self, node: usize) -> Result<()> {
        let synced = *self.synced.get(&node).context("no `sync_disk` came before it")?;
        self.with(node, |engine, node| engine.lose_aof_tail(node, synced))
    }

    fn start(&mut self, node: usize, keeps_disk: bool) -> Result<()> {
        let restore = if keeps_disk { Restore::AsConfigured } else { Restore::Nothing };
        self.with(node, |engine, node| engine.start(node, restore))
    }

    fn listen(&mut self, node: usize, key: &Key) -> Result<()> {
        self.with(node, |engine, node| engine.listen(node, std::slice::from_ref(key)))
    }

    fn heard(&mut self, node: usize) -> Result<Vec<Heard>> {
        let events = self.with(node, Engine::take_events)?.into_iter();
        Ok(events.map(|event| Heard { when: Span::at(event.at), db: event.db, event: event.name.into() }).collect())
    }
}
