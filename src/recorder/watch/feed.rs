//! Removals as they happen, for whoever is looking on. A slow onlooker misses some and delays nothing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::Incident;
use crate::evidence::{Change, Moment, Removal};
use crate::recorder::meaning::{self, Around};
use crate::recorder::store::batch::Batch;
use crate::recorder::store::tally;

const MOST_WAITING: usize = 128;

pub struct Feed {
    sender: SyncSender<Item>,
    missed: AtomicU64,
}

pub struct Item {
    pub node: String,
    /// Events that did not fit since the last item.
    pub missed: u64,
    pub news: News,
}

pub enum News {
    Events(Events),
    Incident(Incident, Moment),
}

pub struct Events {
    on_primary: bool,
    batch: Vec<u8>,
}

pub struct Removed<'a> {
    /// When it was received, on the server's clock.
    pub at: Moment,
    pub db: u32,
    pub key: &'a [u8],
    pub event: &'a str,
    /// As the event alone suggests. `why` weighs it against the readings around it.
    pub how: Removal,
}

impl Feed {
    pub fn new() -> (Self, Receiver<Item>) {
        let (sender, receiver) = mpsc::sync_channel(MOST_WAITING);
        (Self { sender, missed: AtomicU64::new(0) }, receiver)
    }

    pub(super) fn events(&self, node: &str, on_primary: bool, batch: Vec<u8>) {
        let count = Batch::parse(&batch).map_or(0, |batch| batch.events());
        self.offer(node, News::Events(Events { on_primary, batch }), count);
    }

    pub(super) fn incident(&self, node: &str, incident: Incident, at: Moment) {
        self.offer(node, News::Incident(incident, at), 1);
    }

    fn offer(&self, node: &str, news: News, count: u64) {
        let missed = self.missed.swap(0, Relaxed);
        if self.sender.try_send(Item { node: node.to_owned(), missed, news }).is_err() {
            self.missed.fetch_add(missed + count, Relaxed);
        }
    }
}

impl Events {
    pub fn count(&self) -> u64 {
        Batch::parse(&self.batch).map_or(0, |batch| batch.events())
    }

    pub fn each_removal(&self, mut visit: impl FnMut(Removed)) {
        let Some(batch) = Batch::parse(&self.batch) else { return };
        tally::each_removal(&batch, |entry, previous| {
            let (kind, previous) = (batch.kind(entry), previous.map(|previous| batch.kind(previous).name));
            let at_face_value = Around { only_clients_delete: true, no_client_deleted: true, ..Around::default() };
            let around = Around { previous, on_primary: self.on_primary, ..at_face_value };
            if let Some(Change::Removed(how)) = meaning::changes_of(kind.name, &around).into_iter().next() {
                visit(Removed { at: batch.when(entry.index).to, db: kind.db, key: entry.key, event: kind.name, how });
            }
        });
    }
}
