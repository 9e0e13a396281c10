//! Appends records to each node's segment, starts new segments, and deletes old ones.
//!
//! A failed write abandons its segment unsealed. That is how a reader knows that records after it are missing.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::batch::Batch;
use super::folder::{self, SegmentName, TrackId};
use super::note::{Node, Note};
use super::records::Encoder;
use super::sample::Sample;
use super::segment::{HEADER, Segment};
use crate::evidence::Moment;

/// A lookup decompresses whole segments, so they stay small.
const SEGMENT_RAW_BYTES: u64 = 2 << 20;
const MOST_UNFLUSHED_BYTES: u64 = 128 << 10;
const SEGMENT_AGE: Duration = Duration::from_secs(15 * 60);
const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
}

pub struct Writer {
    folder: PathBuf,
    retention: Retention,
    tracks: BTreeMap<TrackId, Track>,
    /// Oldest first.
    closed: VecDeque<Closed>,
}

struct Closed {
    path: PathBuf,
    bytes: u64,
    at: SystemTime,
}

#[derive(Default)]
struct Track {
    node: Node,
    next_number: u64,
    open: Option<Open>,
    /// When the latest event was received, whether or not it could be written.
    latest_event: Moment,
    latest_sample: Moment,
    failure: Option<Failure>,
}

struct Failure {
    since: Moment,
    error: String,
    retry_at: Instant,
}

struct Open {
    path: PathBuf,
    file: File,
    encoder: Encoder,
    bytes: u64,
    flushed_raw_bytes: u64,
    began: Instant,
}

impl Writer {
    pub fn new(folder: &Path, retention: Retention) -> io::Result<Self> {
        let mut closed = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(folder::is_ours_to_prune) {
                let metadata = entry.metadata()?;
                closed.push(Closed { path: entry.path(), bytes: metadata.len(), at: metadata.modified()? });
            }
        }
        closed.sort_by(|one, other| (one.at, &one.path).cmp(&(other.at, &other.path)));
        Ok(Self { folder: folder.to_owned(), retention, tracks: BTreeMap::new(), closed: closed.into() })
    }

    pub fn note(&mut self, id: TrackId, note: &Note) {
        if let Note::Node(node) = note {
            self.tracks.entry(id).or_default().node = node.clone();
        }
        self.append(id, |encoder| encoder.note(note));
    }

    pub fn sample(&mut self, id: TrackId, sample: &Sample) {
        self.append(id, |encoder| encoder.sample(sample)).latest_sample = sample.at;
    }

    pub fn batch(&mut self, id: TrackId, bytes: &[u8]) {
        let track = self.append(id, |encoder| encoder.batch(bytes));
        track.latest_event =
            track.latest_event.max(Batch::parse(bytes).map_or(Moment::EARLIEST, |batch| batch.span().to));
        // In a burst, a segment would otherwise grow far past its size before the next flush.
        if track
            .open
            .as_ref()
            .is_some_and(|open| open.encoder.raw_bytes - open.flushed_raw_bytes >= MOST_UNFLUSHED_BYTES)
        {
            self.flush();
        }
    }

    /// Puts a file that was written beside the segments under the same retention.
    pub fn adopt(&mut self, path: PathBuf) {
        adopt(&mut self.closed, path);
    }

    /// Why writing fails, while it does.
    pub fn failure(&self) -> Option<&str> {
        self.tracks.values().find_map(|track| Some(track.failure.as_ref()?.error.as_str()))
    }

    fn append(&mut self, id: TrackId, put: impl FnOnce(&mut Encoder) -> io::Result<()>) -> &mut Track {
        let track = self.tracks.entry(id).or_default();
        if track.open.is_some() || track.failure.as_ref().is_none_or(|failure| failure.retry_at <= Instant::now()) {
            let outcome = track.opened(id, &self.folder).and_then(|open| put(&mut open.encoder));
            outcome.unwrap_or_else(|error| track.fail(&error, &mut self.closed));
        }
        track
    }

    /// Makes everything so far readable, and applies the retention.
    pub fn flush(&mut self) {
        // Open segments cannot be deleted, so together they get a small share of each limit.
        let most_bytes = self.retention.bytes / 8 / self.tracks.len().max(1) as u64;
        let oldest = SEGMENT_AGE.min(self.retention.age / 4);
        let mut open_bytes = 0;
        for track in self.tracks.values_mut() {
            let is_due = |open: &Open| {
                open.encoder.raw_bytes >= SEGMENT_RAW_BYTES
                    || open.bytes >= most_bytes
                    || open.began.elapsed() >= oldest
            };
            track.flush(is_due, &mut self.closed).unwrap_or_else(|error| track.fail(&error, &mut self.closed));
            open_bytes += track.open.as_ref().map_or(0, |open| open.bytes);
        }
        let mut total = open_bytes + self.closed.iter().map(|file| file.bytes).sum::<u64>();
        // The room that is left lets the next writes stay within the limit too.
        let allowed = self.retention.bytes - (self.retention.bytes / 8).min(SEGMENT_RAW_BYTES);
        let too_old = |file: &Closed| file.at.elapsed().is_ok_and(|age| age > self.retention.age);
        while let Some(file) = self.closed.pop_front_if(|file| total > allowed || too_old(file)) {
            let _ = fs::remove_file(&file.path);
            total -= file.bytes;
        }
    }

    /// Seals a track's last segment. Gives the reason if that failed.
    pub fn close(&mut self, id: TrackId) -> Option<String> {
        let mut track = self.tracks.remove(&id)?;
        track.flush(|_| true, &mut self.closed).unwrap_or_else(|error| track.fail(&error, &mut self.closed));
        track.failure.map(|failure| failure.error)
    }
}

impl Track {
    fn opened(&mut self, id: TrackId, folder: &Path) -> io::Result<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let path = SegmentName { track: id, number: self.next_number }.path(folder);
                self.next_number += 1;
                let mut encoder = Encoder::new()?;
                encoder.note(&Note::Node(self.node.clone()))?;
                encoder.note(&Note::Follows(self.latest_event))?;
                if let Some(Failure { since, error, .. }) = &self.failure {
                    encoder.note(&Note::Gap { at: *since, why: format!("the recorder could not write: {error}") })?;
                }
                let file = folder::private().create_new(true).open(&path)?;
                Open { path, file, encoder, bytes: 0, flushed_raw_bytes: 0, began: Instant::now() }
            }
        };
        Ok(self.open.insert(open))
    }

    fn flush(&mut self, is_due: impl Fn(&Open) -> bool, closed: &mut VecDeque<Closed>) -> io::Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        if open.encoder.raw_bytes > open.flushed_raw_bytes {
            let mut frame = open.encoder.frame()?;
            if open.bytes == 0 {
                frame.splice(..0, *HEADER);
            }
            open.file.write_all(&frame)?;
            (open.bytes, open.flushed_raw_bytes) = (open.bytes + frame.len() as u64, open.encoder.raw_bytes);
            self.failure = None;
        }
        if is_due(open) {
            let bytes = Segment::new(open.file.try_clone()?)?.seal()?;
            closed.push_back(Closed { path: open.path.clone(), bytes, at: SystemTime::now() });
            self.open = None;
        }
        Ok(())
    }

    fn fail(&mut self, error: &io::Error, closed: &mut VecDeque<Closed>) {
        match self.open.take() {
            Some(open) if open.bytes == 0 => _ = fs::remove_file(open.path),
            Some(open) => adopt(closed, open.path),
            None => {}
        }
        let since = self.failure.as_ref().map_or(self.latest_sample, |failure| failure.since);
        self.failure = Some(Failure { since, error: error.to_string(), retry_at: Instant::now() + RETRY_AFTER });
    }
}

fn adopt(closed: &mut VecDeque<Closed>, path: PathBuf) {
    let bytes = fs::metadata(&path).map_or(0, |metadata| metadata.len());
    closed.push_back(Closed { path, bytes, at: SystemTime::now() });
}
