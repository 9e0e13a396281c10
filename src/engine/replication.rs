//! Asynchronous replication: a stream with an id and an offset, and a backlog, as one node keeps them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::journal::Record;
use super::node::{Caller, Node};
use super::{NodeId, commands};

const PING_PERIOD_MS: i64 = 10_000;
const PING_BYTES: u64 = 14;

/// A piece of the stream: one record, or some pings.
#[derive(Clone)]
pub struct Frame {
    record: Option<Arc<Record>>,
    pub bytes: u64,
}

#[derive(Clone, Default)]
pub struct History {
    pub id: String,
    pub offset: u64,
    /// The id that it had before, and the last offset under that id.
    pub former: Option<(String, u64)>,
    backlog: Option<VecDeque<Frame>>,
    pub backlog_bytes: u64,
    pub selected: Option<u32>,
    /// Frames for the replicas, each with the engine's time when it was written.
    pub outbox: Vec<(i64, Frame)>,
    /// When it last had a replica, on the engine's clock.
    pub followed_ms: i64,
}

impl History {
    pub fn has_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    /// Takes up another history from this point.
    pub fn adopt(&mut self, id: String, offset: u64) {
        *self = Self { id, offset, backlog: Some(VecDeque::new()), ..Self::default() };
    }

    pub fn free_backlog(&mut self) {
        *self = Self { id: std::mem::take(&mut self.id), offset: self.offset, ..Self::default() };
    }

    /// What a replica at this point lacks, if the backlog has all of it.
    pub fn since(&self, id: &str, offset: u64) -> Option<Vec<Frame>> {
        let shared =
            id == self.id || self.former.as_ref().is_some_and(|(former, last)| former == id && offset <= *last);
        let mut missing = self.offset.checked_sub(offset).filter(|&bytes| shared && bytes <= self.backlog_bytes)?;
        let mut frames = Vec::new();
        for frame in self.backlog.as_ref()?.iter().rev() {
            if missing == 0 {
                break;
            }
            frames.push(Frame { bytes: frame.bytes.min(missing), ..frame.clone() });
            missing = missing.saturating_sub(frame.bytes);
        }
        frames.reverse();
        Some(frames)
    }
}

/// A replica's link to its primary.
#[derive(Clone)]
pub struct Upstream {
    pub primary: NodeId,
    pub host: String,
    pub port: u16,
    pub lag_ms: i64,
    pub up: bool,
    pub cut: bool,
    /// When the link last carried something or went down, on the engine's clock.
    pub heard_ms: i64,
    /// Frames on their way, each with the engine's time when it arrives.
    pub in_flight: VecDeque<(i64, Frame)>,
}

impl Node {
    /// Adds a record to this node's own stream.
    pub fn stream(&mut self, record: Record) {
        if self.process.history.has_backlog() {
            let bytes = record.bytes_after(&mut self.process.history.selected);
            self.relay(Frame { record: Some(Arc::new(record)), bytes });
        }
    }

    fn relay(&mut self, frame: Frame) {
        let history = &mut self.process.history;
        let Some(backlog) = &mut history.backlog else { return };
        history.offset += frame.bytes;
        history.backlog_bytes += frame.bytes;
        history.outbox.push((self.engine_ms, frame.clone()));
        backlog.push_back(frame);
        while backlog.len() > 1 && history.backlog_bytes - backlog[0].bytes >= self.settings.backlog_bytes {
            history.backlog_bytes -= backlog.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }

    /// Goes on under a new id, and remembers where the old one ended.
    pub fn branch_history(&mut self) {
        let id = self.new_id();
        let history = &mut self.process.history;
        history.former = Some((std::mem::replace(&mut history.id, id), history.offset));
        (history.selected, history.followed_ms) = (None, self.engine_ms);
    }

    /// Runs a primary up to this time: its ticks, its pings, and the end of a backlog that nobody needs.
    pub fn run_until(&mut self, until_ms: i64, step_limit: u64) {
        let pings = until_ms.div_euclid(PING_PERIOD_MS) - self.engine_ms.div_euclid(PING_PERIOD_MS);
        if pings > 0 && !self.followers.is_empty() && !self.is_replica() {
            self.run_ticks(until_ms - until_ms.rem_euclid(PING_PERIOD_MS), step_limit);
            self.relay(Frame { record: None, bytes: pings as u64 * PING_BYTES });
        }
        self.run_ticks(until_ms, step_limit);
        if !self.followers.is_empty() || self.is_replica() {
            self.process.history.followed_ms = until_ms;
        } else if self.process.history.has_backlog() {
            let kept_ms = self.settings.number("repl-backlog-ttl") * 1000;
            if kept_ms > 0 && until_ms - self.process.history.followed_ms > kept_ms {
                self.process.history.id = self.new_id();
                self.process.history.free_backlog();
            }
        }
    }

    /// Applies what has arrived by this time. Whether there was anything.
    pub fn receive(&mut self, until_ms: i64) -> bool {
        let mut received = false;
        while let Some(link) = &mut self.upstream
            && let Some((due_ms, frame)) = link.in_flight.pop_front_if(|(due_ms, _)| *due_ms <= until_ms)
        {
            received = true;
            link.heard_ms = due_ms;
            let now_ms = self.engine_ms;
            self.engine_ms = due_ms.min(now_ms);
            self.process.counters.replication_input_bytes += frame.bytes;
            match &frame.record {
                Some(record) => commands::apply(self, record, Caller::Primary),
                None => self.calls("ping").made += frame.bytes / PING_BYTES,
            }
            self.relay(frame);
            self.engine_ms = now_ms;
        }
        received
    }
}
