//! Records a topology until it is told to stop.
//!
//! Each node has a thread that samples it (`node`) and one that drains its subscription (`subscriber`). Both hand
//! their records to the `keeper`, which alone touches the segments, over a queue that drops rather than blocks.
//! The `roster` finds the nodes.

mod channels;
mod clock;
mod control;
mod deadlines;
pub mod feed;
mod guard;
mod keeper;
mod ledger;
mod listing;
mod node;
mod post;
mod push;
mod roster;
mod sampler;
mod subscriber;
mod subscription;
mod switch;
mod trigger;
mod turn;

use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

pub use self::control::Control;
use self::control::OnExit;
use self::feed::Feed;
use self::keeper::Outbox;
use self::roster::{Report, Roster};
use self::switch::Switch;
use super::store::folder;
use super::store::writer::{Retention, Writer};
use crate::evidence::{Key, Moment};
use crate::files::glob;
use crate::live::link::Dialer;
use crate::live::socket::Network;
use crate::live::target::Target;
use crate::live::topology;

pub struct Options {
    pub folder: PathBuf,
    pub pattern: Option<Key>,
    pub removals_only: bool,
    pub interval: Duration,
    pub enable_notifications: bool,
    pub retention: Retention,
    pub triggers: Vec<Incident>,
    pub cool_down: Duration,
}

impl Options {
    fn wants(&self, key: &[u8]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| glob::matches(&pattern.0, key))
    }
}

/// Something that a node's counters show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Incident {
    Eviction,
    Flush,
    Restart,
    Failover,
}

impl Incident {
    pub const ALL: [Self; 4] = [Self::Eviction, Self::Flush, Self::Restart, Self::Failover];

    pub fn name(self) -> &'static str {
        match self {
            Self::Eviction => "eviction",
            Self::Flush => "flush",
            Self::Restart => "restart",
            Self::Failover => "failover",
        }
    }
}

/// Where the recorder tells of itself. It never waits for either: what does not fit is dropped.
pub struct Audience {
    pub messages: SyncSender<String>,
    pub feed: Option<Feed>,
}

/// What all of a recorder's threads share.
struct Shared<'a> {
    network: &'a Network,
    target: &'a Target,
    options: &'a Options,
    control: &'a Control,
    audience: Audience,
    began: Moment,
    /// How many tracks have been started.
    tracks: AtomicU32,
    outbox: Outbox,
    switch: Switch,
    reports: Sender<Report>,
    incidents: SyncSender<trigger::Call>,
}

impl Shared<'_> {
    fn say(&self, message: String) {
        let _ = self.audience.messages.try_send(message);
    }

    fn report(&self, report: Report) {
        let _ = self.reports.send(report);
    }
}

pub fn run(network: &Network, target: &Target, options: &Options, control: &Control, audience: Audience) -> Result<()> {
    // Events come from all databases, whichever the URL names.
    let target = &Target { db: 0, ..target.clone() };
    let members: Vec<_> = topology::explore(network, target, |_| ())?.into_iter().map(|(member, ())| member).collect();
    roster::ensure_recordable(&members)?;
    let _lock = folder::claim(&options.folder)?;
    let writer = Writer::new(&options.folder, options.retention)
        .with_context(|| format!("cannot read {}", options.folder.display()))?;
    let switch = Switch::load(&options.folder)?;

    let (outbox, inbox) = Outbox::new();
    let ((reports, reported), (incidents, called)) = (mpsc::channel(), mpsc::sync_channel(64));
    let (began, tracks) = (network.now(), AtomicU32::new(0));
    let shared =
        &Shared { network, target, options, control, audience, began, tracks, outbox, switch, reports, incidents };
    thread::scope(|scope| {
        let keeper = scope.spawn(move || keeper::run(shared, writer, &inbox));
        let finishes_keeper = OnExit(|| shared.outbox.finish());
        thread::scope(|scope| {
            // A thread that panics must not leave the others running for ever.
            let _stops = control.stop_on_panic();
            scope.spawn(move || trigger::run(shared, &called));
            Roster::new(shared, scope).run(members, &reported);
        });
        drop(finishes_keeper);
        keeper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
