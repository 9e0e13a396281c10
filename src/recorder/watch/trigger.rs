//! Saves a snapshot of the whole topology when an incident calls for one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::keeper::Message;
use super::{Incident, Shared, roster};
use crate::files::snapshot;
use crate::live::ScanBudget;
use crate::live::collect::{Plan, Visit};
use crate::live::link::{Address, Dialer};
use crate::recorder::store::folder::{self, TrackId};

pub struct Call {
    pub incident: Incident,
    pub track: TrackId,
    /// The node that showed it, which is a way in if the address given is down.
    pub address: Address,
}

pub fn run(shared: &Shared, calls: &Receiver<Call>) {
    let mut saved: BTreeMap<Incident, Instant> = BTreeMap::new();
    while !shared.control.is_stopping() {
        let Ok(call) = calls.recv_timeout(Duration::from_millis(100)) else { continue };
        if saved.get(&call.incident).is_some_and(|at| at.elapsed() < shared.options.cool_down) {
            continue;
        }
        saved.insert(call.incident, Instant::now());
        let (name, address) = (call.incident.name(), &call.address);
        match save(shared, &call) {
            Ok(path) => {
                shared.say(format!("Saved {} for the {name} on {address}.", path.display()));
                shared.outbox.send(call.track, Message::Saved(path));
            }
            Err(error) => shared.say(format!("No snapshot was saved for the {name} on {address}: {error:#}.")),
        }
    }
}

fn save(shared: &Shared, call: &Call) -> Result<PathBuf> {
    let plan = Plan { keys: &[], pattern: None, scan: ScanBudget::DEFAULT };
    let look = |target| Visit::make(shared.network, target, plan).map(|visit| visit.source());
    let detour = roster::detour(shared.target, &call.address);
    let source = look(shared.target).or_else(|error| detour.as_ref().map_or(Err(error), look))?;
    let mut json = Vec::new();
    snapshot::write(&source, &mut json)?;
    let path = folder::snapshot_path(&shared.options.folder, shared.network.now(), call.incident.name());
    folder::replace(&path, &json)?;
    Ok(path)
}
