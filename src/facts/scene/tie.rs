//! Decides which traces speak of the same node. The address that was dialled plays no part.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::evidence::{OriginKind, Reading, Span};
use crate::facts::piece::Piece;

/// In a container every server has one of the first process ids, so those tie nothing.
const CONTAINER_PROCESS_IDS: u64 = 100;

/// What ties a piece of evidence to a node, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Firmness {
    /// A file with its replication id comes from some node of its shard.
    Shard,
    /// A log that names its port.
    Port,
    /// A file that lies beside one of its files.
    Folder,
    /// Its process id, or its own `dir`.
    Process,
    /// Its run id or cluster id.
    Id,
}

/// All that identifies a node, gathered from its traces.
#[derive(Default)]
pub(super) struct Marks<'e> {
    /// Each run, with the time in which it was certainly running.
    runs: BTreeMap<&'e str, Option<Span>>,
    replication_ids: BTreeSet<&'e str>,
    cluster_ids: BTreeSet<&'e str>,
    process_ids: BTreeSet<u64>,
    ports: BTreeSet<u64>,
    /// The server's own `dir`.
    dirs: BTreeSet<&'e str>,
    /// Names of the RDB file and the AOF that it writes there.
    file_names: BTreeSet<&'e str>,
    /// Folders in which its files were found.
    folders: BTreeSet<&'e str>,
}

impl<'e> Marks<'e> {
    pub fn of(piece: &Piece<'e>) -> Self {
        let mut marks = Self::default();
        marks.add(piece);
        marks
    }

    pub fn add(&mut self, piece: &Piece<'e>) {
        let identity = &piece.trace.identity;
        identity.run_ids.iter().for_each(|run| _ = self.runs.entry(run).or_default());
        self.replication_ids.extend(identity.replication_ids.iter().map(String::as_str));
        self.cluster_ids.extend(identity.cluster_id.as_deref());
        self.process_ids.extend(identity.process_ids.iter().map(|&id| u64::from(id)));
        self.ports.extend(identity.port.map(u64::from));
        // A paste or a snapshot can be kept anywhere; only what the server itself writes lies in its folder.
        let own_file = matches!(piece.kind(), OriginKind::Aof | OriginKind::Rdb | OriginKind::Log);
        self.folders.extend(identity.folder.as_deref().filter(|_| own_file));
        piece.trace.readings.iter().for_each(|reading| self.add_reading(reading));
    }

    fn add_reading(&mut self, reading: &'e Reading) {
        if let Some(run) = reading.run_id() {
            let running = reading.at.bounded().map(|at| Span::new(reading.started().map_or(at, |start| start.to), at));
            let known = self.runs.entry(run).or_default();
            *known = known.iter().copied().chain(running).reduce(Span::hull);
        }
        self.replication_ids
            .extend(["master_replid", "master_replid2"].into_iter().filter_map(|field| reading.replication_id(field)));
        self.process_ids.extend(reading.number("process_id"));
        self.ports.extend(reading.number("tcp_port"));
        self.dirs.extend(reading.setting("dir"));
        self.file_names.extend(
            ["dbfilename", "appendfilename", "appenddirname"].into_iter().filter_map(|name| reading.setting(name)),
        );
    }

    /// Whether the two were running at once under different run ids, or are different members of a cluster.
    pub fn ran_beside(&self, other: &Self) -> bool {
        let overlap = |(run, span): (&&str, &Option<Span>)| {
            other.runs.iter().any(|(other_run, other_span)| {
                run != other_run && span.zip(*other_span).is_some_and(|(a, b)| a.overlaps(b))
            })
        };
        self.runs.iter().any(overlap) || differ(&self.cluster_ids, &other.cluster_ids)
    }

    pub fn shares_history(&self, other: &Self) -> bool {
        share(&self.replication_ids, &other.replication_ids)
    }

    pub fn has_other_port(&self, other: &Self) -> bool {
        differ(&self.ports, &other.ports)
    }

    /// Whether a file is one that this server writes.
    pub fn writes(&self, piece: &Piece<'_>) -> bool {
        let in_dir = piece.trace.identity.folder.as_deref().is_some_and(|folder| self.dirs.contains(folder));
        let name = Path::new(&piece.source.origin.name).file_name().unwrap_or_default().to_string_lossy();
        let is_own = |own: &&str| name == *own || name.strip_prefix(own).is_some_and(|rest| rest == ".manifest");
        in_dir && (piece.kind() == OriginKind::Log || self.file_names.iter().any(is_own))
    }

    /// How firmly a piece with the marks `new` belongs to this node; `None` if nothing ties them.
    pub fn firmness(&self, piece: &Piece<'_>, new: &Self) -> Option<Firmness> {
        if new.runs.keys().any(|run| self.runs.contains_key(run)) || share(&self.cluster_ids, &new.cluster_ids) {
            return Some(Firmness::Id);
        }
        if self.ran_beside(new) || self.has_other_port(new) {
            return None;
        }
        let same_port = share(&self.ports, &new.ports);
        let same_process = self.process_ids.intersection(&new.process_ids).any(|&id| id > CONTAINER_PROCESS_IDS);
        let same_folder = share(&self.folders, &new.folders) && !share(&self.dirs, &new.folders);
        [
            (self.writes(piece) || same_process || (same_port && share(&self.dirs, &new.dirs)), Firmness::Process),
            (same_folder, Firmness::Folder),
            (same_port && piece.kind() == OriginKind::Log, Firmness::Port),
            (new.runs.is_empty() && new.ports.is_empty() && self.shares_history(new), Firmness::Shard),
        ]
        .into_iter()
        .find_map(|(holds, firmness)| holds.then_some(firmness))
    }
}

fn share<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> bool {
    !a.is_disjoint(b)
}

fn differ<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> bool {
    !a.is_empty() && !b.is_empty() && a.is_disjoint(b)
}
