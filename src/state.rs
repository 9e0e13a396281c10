//! The state folder: what earlier runs saw, kept because looking can destroy the evidence.
//!
//! Each file is a snapshot of one node. Its name holds its time and digests of what ties it to a server and of its
//! keys, so that a run opens only the few files that bear on its question.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::evidence::{Finding, Key, Moment, OriginKind, Question, Source, Trace};
use crate::files::snapshot;

const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES: usize = 2000;
/// Of one node: the newest files that looked at the keys, and the newest of any kind.
const NEWEST_WITH_KEYS: usize = 12;
const NEWEST: usize = 2;
/// Where no start is given, the window reaches this far back from the newest look.
const USUAL_WINDOW_MS: i64 = 3_600_000;
/// In the name of a file that proves an expiry, so that later looks do not crowd it out.
const PROOF_MARK: &str = "p";
/// Begins the name of a file that is being written. One that is this old was left by a run that was killed.
const UNFINISHED: &str = ".unfinished";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub struct StateFolder(pub PathBuf);

struct Entry {
    name: String,
    at: Moment,
    run: String,
    ties: Vec<String>,
    keys: u64,
    is_proof: bool,
}

impl StateFolder {
    /// Earlier looks at the servers of a live look.
    pub fn recall(&self, live: &Source, question: &Question) -> Vec<Source> {
        let ours: BTreeSet<_> = live.traces.iter().flat_map(ties).collect();
        let mut entries = self.entries();
        entries.retain(|entry| entry.ties.iter().any(|tie| ours.contains(tie)));
        entries.sort_by(|a, b| (&a.run, b.at).cmp(&(&b.run, a.at)));
        let newest = entries.iter().map(|entry| entry.at).max();
        let start = question.window.from.bounded().or(newest.map(|newest| newest.plus_ms(-USUAL_WINDOW_MS)));
        let edges: Vec<_> = start.into_iter().chain(question.window.to.bounded()).collect();
        let wanted = key_bits(&question.keys);

        let runs = entries.chunk_by(|a, b| a.run == b.run);
        let names: BTreeSet<_> =
            runs.flat_map(|run| worth_reading(run, wanted, &edges)).map(|entry| &entry.name).collect();
        // Another run may be pruning, and a damaged file is only a lost memory.
        let read = |name: &String| {
            let mut source = snapshot::read(&self.0.join(name)).ok()?;
            (source.origin.kind, source.origin.name) = (OriginKind::State, name.clone());
            Some(source)
        };
        names.into_iter().filter_map(read).collect()
    }

    pub fn keep(&self, live: &Source) -> io::Result<()> {
        // Pruning comes also after a failure, since it may be what makes room.
        let kept = live.traces.iter().try_for_each(|trace| self.keep_trace(trace, &live.origin.name));
        self.prune();
        kept
    }

    /// Keeps a look that reaped an expired key, which no later run can see again.
    pub fn keep_if_proof(&self, trace: &Trace, origin: &str) -> io::Result<()> {
        if is_proof(trace) { self.keep_trace(trace, origin) } else { Ok(()) }
    }

    fn keep_trace(&self, trace: &Trace, origin: &str) -> io::Result<()> {
        let Some(reading) = trace.readings.last().filter(|reading| reading.run_id().is_some()) else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let keys: Vec<Key> = trace.looks.iter().map(|look| look.key.clone()).collect();
        // Two runs can read a node in the same millisecond.
        let writer = format!("{}{}", std::process::id(), if is_proof(trace) { PROOF_MARK } else { "" });
        let name = format!("{}.{writer}-{:x}-{}.json", reading.at.0, key_bits(&keys), ties(trace).join("-"));
        let source = Source { traces: vec![trace.clone()], ..Source::new(OriginKind::State, origin, &[]) };
        let mut json = Vec::new();
        snapshot::write(&source, &mut json)?;
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.0)?;
        file.as_file_mut().write_all(&json)?;
        file.persist(self.0.join(name))?;
        Ok(())
    }

    /// Goes by our clock, as the files' own dates do, since servers' clocks can be far apart.
    fn prune(&self) {
        let ours = |file: io::Result<fs::DirEntry>| {
            let file = file.ok()?;
            let (name, about) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
            let written = about.modified().ok()?;
            if name.starts_with(UNFINISHED) && written.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(file.path());
            }
            Entry::named(name).map(|_| (written, about.len(), file.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.0).into_iter().flatten().filter_map(ours).collect();
        files.sort();
        let (mut count, mut bytes) = (0, 0);
        for (_, size, path) in files.into_iter().rev() {
            if count < MOST_FILES && bytes + size <= MOST_BYTES {
                (count, bytes) = (count + 1, bytes + size);
            } else {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let names =
            fs::read_dir(&self.0).into_iter().flatten().filter_map(|file| file.ok()?.file_name().into_string().ok());
        names.filter_map(Entry::named).collect()
    }
}

impl Entry {
    fn named(name: String) -> Option<Self> {
        let mut parts = name.strip_suffix(".json")?.split('-');
        let (stamp, keys) = (parts.next()?, u64::from_str_radix(parts.next()?, 16).ok()?);
        let (at, is_proof) = (Moment(stamp.split('.').next()?.parse().ok()?), stamp.ends_with(PROOF_MARK));
        let ties: Vec<_> = parts.map(str::to_owned).collect();
        Some(Self { run: ties.first()?.clone(), at, keys, is_proof, ties, name })
    }
}

/// Of one run's files, newest first: the newest, the proofs, and those on either side of the window's `edges`.
fn worth_reading<'a>(run: &'a [Entry], key_bits: u64, edges: &[Moment]) -> Vec<&'a Entry> {
    let all: Vec<_> = run.iter().collect();
    let with_keys: Vec<_> = run.iter().filter(|entry| entry.keys & key_bits != 0).collect();
    let mut chosen: Vec<_> = with_keys.iter().copied().filter(|entry| entry.is_proof).take(NEWEST_WITH_KEYS).collect();
    for (entries, newest) in [(all, NEWEST), (with_keys, NEWEST_WITH_KEYS)] {
        chosen.extend(entries.iter().take(newest));
        for &edge in edges {
            chosen.extend(entries.iter().find(|entry| entry.at <= edge));
            chosen.extend(entries.iter().rfind(|entry| entry.at >= edge));
        }
    }
    chosen
}

fn is_proof(trace: &Trace) -> bool {
    trace.looks.iter().any(|look| look.finding == Finding::Stale)
}

/// Digests of the run id, first, and of all else by which a later run may know the node.
fn ties(trace: &Trace) -> Vec<String> {
    let digest_of = |id: &str| format!("{:x}", digest(id.as_bytes()));
    let with_settings = trace.readings.iter().rfind(|reading| !reading.settings.is_empty());
    let Some(reading) = with_settings.or(trace.readings.last()) else {
        return trace.identity.run_ids.iter().chain(&trace.identity.cluster_id).map(|id| digest_of(id)).collect();
    };
    let home = reading.setting("dir").zip(reading.text("tcp_port")).map(|(dir, port)| format!("{dir}:{port}"));
    let ids = [
        reading.run_id(),
        home.as_deref(),
        trace.identity.cluster_id.as_deref(),
        reading.replication_id("master_replid"),
        reading.replication_id("master_replid2"),
    ];
    ids.into_iter().flatten().map(digest_of).collect()
}

/// A filter of one bit a key: two sets that share a key share a bit.
fn key_bits(keys: &[Key]) -> u64 {
    keys.iter().fold(0, |bits, key| bits | 1 << (digest(&key.0) % 64))
}

fn digest(bytes: &[u8]) -> u64 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, bytes)
}
