//! Snapshots, the AOF, and what a node has when it starts again.

use std::sync::Arc;

use super::commands;
use super::journal::Record;
use super::node::{Caller, Node, Process};
use super::store::Db;
use super::{Engine, NodeId};
use crate::evidence::Moment;

/// The size of an RDB file without keys.
const EMPTY_FILE_BYTES: u64 = 88;
const LEAST_REWRITE_BYTES: u64 = 64 << 20;

/// What a node finds on its disk when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restore {
    /// The disk is lost.
    Nothing,
    /// The AOF if `appendonly` is on, else the snapshot.
    AsConfigured,
}

/// Holds stale keys too, as every RDB file does.
pub struct Snapshot {
    dbs: Vec<Db>,
    /// The replication id and offset, if the node had a history.
    history: Option<(String, u64)>,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Aof {
    pub base: Arc<Snapshot>,
    pub records: Vec<Record>,
    pub bytes: u64,
    selected: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Disk {
    snapshot: Option<Arc<Snapshot>>,
    pub aof: Option<Aof>,
    pub appending: bool,
}

impl Disk {
    pub fn keep(&mut self, snapshot: Arc<Snapshot>) {
        self.snapshot = Some(snapshot);
    }

    pub fn append(&mut self, record: &Record) {
        if let Some(aof) = self.aof.as_mut().filter(|_| self.appending) {
            aof.bytes += record.bytes_after(&mut aof.selected);
            aof.records.push(record.clone());
        }
    }
}

impl Node {
    pub fn snapshot(&mut self) -> Arc<Snapshot> {
        self.steps += self.keys();
        let history = &self.process.history;
        Arc::new(Snapshot {
            dbs: self.process.dbs.clone(),
            history: history.has_backlog().then(|| (history.id.clone(), history.offset)),
            bytes: EMPTY_FILE_BYTES + self.dataset_bytes(),
        })
    }

    pub fn save(&mut self) {
        self.disk.snapshot = Some(self.snapshot());
        self.process.saved_ms = self.now_ms();
        self.process.changes_at_save = self.process.changes;
        self.process.saves += 1;
    }

    /// When the first save point is reached, on the node's clock, if nothing more changes.
    pub fn save_due_ms(&self) -> i64 {
        let unsaved = self.process.changes - self.process.changes_at_save;
        let reached = self.settings.save_points.iter().filter(|(_, changes)| unsaved >= (*changes).max(1));
        reached.map(|(seconds, _)| self.process.saved_ms + (seconds + 1) * 1000).min().unwrap_or(i64::MAX)
    }

    /// Starts the AOF afresh from what is in memory, which erases its history.
    pub fn rewrite_aof(&mut self) {
        let base = self.snapshot();
        self.disk.aof = Some(Aof { bytes: base.bytes, base, records: Vec::new(), selected: None });
    }

    /// The rule of a real server's defaults, which keeps a node that is served for long from filling memory.
    pub fn rewrite_aof_if_grown(&mut self) {
        if self.disk.aof.as_ref().is_some_and(|aof| aof.bytes > LEAST_REWRITE_BYTES.max(2 * aof.base.bytes)) {
            self.rewrite_aof();
            self.process.rewrites += 1;
        }
    }

    /// Brings the AOF in line with `appendonly`.
    pub fn switch_aof(&mut self) {
        let wanted = self.settings.is_on("appendonly");
        if wanted && !self.disk.appending {
            self.rewrite_aof();
            self.process.rewrites += 1;
        }
        self.disk.appending = wanted;
    }

    /// Replaces the dataset.
    pub fn load(&mut self, snapshot: &Snapshot, drop_stale: bool) {
        self.process.dbs = snapshot.dbs.clone();
        self.open_db(0);
        self.steps += self.keys();
        self.process.dropped_at_load = 0;
        for db in (0..self.process.dbs.len()).filter(|_| drop_stale) {
            let (store, now_ms) = (&self.process.dbs[db], self.now_ms());
            let stale = store.deadlines().iter().filter(|deadline| deadline.at_ms < now_ms);
            for key in stale.map(|deadline| store.at(deadline.index).0.clone()).collect::<Vec<_>>() {
                self.process.dbs[db].remove(&key);
                self.process.dropped_at_load += 1;
                if self.process.history.has_backlog() {
                    self.propagate_removal(db, &key, "lazyfree-lazy-expire");
                    self.commit(false);
                }
            }
        }
        self.process.loaded_keys = self.keys();
        self.note_peak();
    }

    fn halt(&mut self) {
        self.running = false;
        self.disk.appending = false;
        self.process = Process::default();
    }

    pub fn boot(&mut self, restore: Restore) {
        self.halt();
        self.settings = self.stored_settings.clone();
        (self.running, self.runs) = (true, self.runs + 1);
        self.process.run_id = self.new_id();
        self.process.history.id = self.new_id();
        self.process.id = self.random.u32(1000..60_000);
        (self.process.started_ms, self.process.saved_ms) = (self.now_ms(), self.now_ms());
        self.process.cycle.next_tick_ms = self.engine_ms + self.random.i64(1..=1000 / self.settings.hz);
        self.open_db(0);

        let appending = self.settings.is_on("appendonly");
        match restore {
            Restore::Nothing => self.disk = Disk::default(),
            Restore::AsConfigured if appending => self.replay_aof(),
            Restore::AsConfigured => self.load_snapshot(),
        }
        if appending && self.disk.aof.is_none() {
            self.rewrite_aof();
        }
        self.disk.appending = appending;
        self.note_peak();
    }

    fn load_snapshot(&mut self) {
        self.disk.aof = None;
        let Some(snapshot) = self.disk.snapshot.clone() else { return };
        let resumes = self.behaviour.resumes_history_from_snapshot && !self.is_replica();
        match snapshot.history.clone() {
            Some((id, offset)) if self.is_replica() => self.process.history.adopt(id, offset),
            Some((id, offset)) if resumes => {
                self.process.history.adopt(id, offset);
                self.branch_history();
            }
            // The keys that the load drops move the offset, though there is nobody to tell.
            None if resumes => self.process.history.adopt(self.process.history.id.clone(), 0),
            _ => {}
        }
        self.load(&snapshot, !self.is_replica());
        if snapshot.history.is_none() {
            self.process.history.free_backlog();
        }
    }

    fn replay_aof(&mut self) {
        let Some(aof) = self.disk.aof.take() else { return };
        self.load(&aof.base, false);
        aof.records.iter().for_each(|record| commands::apply(self, record, Caller::Loader));
        self.process.changes = 0;
        if self.behaviour.resumes_offset_from_aof {
            self.process.history.offset = aof.last_offset();
        }
        self.disk.aof = Some(Aof { selected: None, ..aof });
    }
}

impl Aof {
    fn last_offset(&self) -> u64 {
        self.base.history.as_ref().map_or(0, |(_, offset)| *offset) + self.bytes - self.base.bytes
    }
}

impl Engine {
    /// Ends the process at once. What had not yet reached its replicas is lost.
    pub fn crash(&mut self, node: NodeId) {
        self.drop_links(node);
        self.node_mut(node).halt();
        self.settle();
    }

    /// Drops the AOF's records from this moment of the node's clock on, as a power cut does to what was not synced.
    pub fn lose_aof_tail(&mut self, node: NodeId, from: Moment) {
        let Some(aof) = &mut self.node_mut(node).disk.aof else { return };
        let kept = aof.records.iter().rposition(|record| record.at < from).map_or(0, |last| last + 1);
        aof.records.truncate(kept);
        aof.selected = None;
        aof.bytes =
            aof.base.bytes + aof.records.iter().map(|record| record.bytes_after(&mut aof.selected)).sum::<u64>();
    }

    /// Starts a new run, crashing the old one if it is still going. Changes made by CONFIG SET are forgotten.
    /// Links that are not cut come up again at once, so replicas copy whatever it started with.
    pub fn start(&mut self, node: NodeId, restore: Restore) {
        self.crash(node);
        self.node_mut(node).boot(restore);
        self.settle();
    }
}
