//! The one thread that writes the recording, and the bounded queue that leads to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Shared;
use super::ledger::{Checkpoint, Ledger, Listening};
use super::roster::Report;
use crate::evidence::Moment;
use crate::recorder::store::batch::Batch;
use crate::recorder::store::folder::TrackId;
use crate::recorder::store::note::Note;
use crate::recorder::store::sample::Sample;
use crate::recorder::store::writer::Writer;

const FLUSH_EVERY: Duration = Duration::from_millis(100);
const MOST_QUEUED_EVENT_BYTES: usize = 48 << 20;
/// Readings and notes of gaps still fit when events no longer do.
const MOST_QUEUED_BYTES: usize = 64 << 20;
/// Writing has recovered once it has not failed for this long.
const RECOVERY: Duration = Duration::from_secs(2);

pub enum Message {
    Note(Note),
    Sample {
        sample: Sample,
        checkpoint: Checkpoint,
        is_replica: bool,
    },
    Batch(Vec<u8>),
    Drained(Listening),
    /// A snapshot was saved beside the segments.
    Saved(PathBuf),
    Close,
}

impl Message {
    /// About how much memory it takes.
    fn bytes(&self) -> usize {
        match self {
            Self::Batch(bytes) => 256 + bytes.capacity(),
            Self::Sample { .. } => 16 << 10,
            Self::Note(note) => 256 + note.key().map_or(0, |key| key.0.len()),
            _ => 256,
        }
    }
}

pub struct Outbox {
    /// `None` ends the keeper.
    sender: Sender<Option<(TrackId, Message)>>,
    queued_bytes: AtomicUsize,
}

impl Outbox {
    pub fn new() -> (Self, Receiver<Option<(TrackId, Message)>>) {
        let (sender, receiver) = mpsc::channel();
        (Self { sender, queued_bytes: AtomicUsize::new(0) }, receiver)
    }

    /// Never waits. Says whether there was room.
    pub fn send(&self, track: TrackId, message: Message) -> bool {
        let most = match message {
            Message::Batch(_) => MOST_QUEUED_EVENT_BYTES,
            Message::Note(Note::Node(_)) | Message::Saved(_) | Message::Close => usize::MAX,
            _ => MOST_QUEUED_BYTES,
        };
        let grown = |queued: usize| Some(queued + message.bytes()).filter(|&bytes| bytes <= most);
        self.queued_bytes.try_update(Relaxed, Relaxed, grown).is_ok()
            && self.sender.send(Some((track, message))).is_ok()
    }

    pub fn note(&self, track: TrackId, note: Note) {
        self.send(track, Message::Note(note));
    }

    pub fn gap(&self, track: TrackId, at: Moment, why: &str) {
        self.note(track, Note::Gap { at, why: why.to_owned() });
    }

    pub fn finish(&self) {
        let _ = self.sender.send(None);
    }
}

#[derive(Default)]
struct Track {
    ledger: Ledger,
    address: String,
    is_replica: bool,
    is_covered: bool,
}

struct Keeper<'a> {
    shared: &'a Shared<'a>,
    writer: Writer,
    tracks: BTreeMap<TrackId, Track>,
    /// Tracks whose first coverage is waiting to be flushed.
    newly_covered: Vec<TrackId>,
    last_failed: Option<Instant>,
    failed_to_close: Option<String>,
}

pub fn run(shared: &Shared, writer: Writer, inbox: &Receiver<Option<(TrackId, Message)>>) -> Result<()> {
    let _stops = shared.control.stop_on_panic();
    let (tracks, newly_covered) = Default::default();
    let mut keeper = Keeper { shared, writer, tracks, newly_covered, last_failed: None, failed_to_close: None };
    let mut flushed = Instant::now();
    loop {
        match inbox.recv_timeout(FLUSH_EVERY.saturating_sub(flushed.elapsed())) {
            Ok(Some((id, message))) => {
                shared.outbox.queued_bytes.fetch_sub(message.bytes(), Relaxed);
                keeper.take(id, message);
            }
            Ok(None) => break,
            Err(_) => {}
        }
        if flushed.elapsed() >= FLUSH_EVERY {
            keeper.flush();
            flushed = Instant::now();
        }
    }
    match keeper.failed_to_close {
        Some(error) => {
            bail!("the end of the recording could not be written to {}: {error}", shared.options.folder.display())
        }
        None => Ok(()),
    }
}

impl Keeper<'_> {
    fn take(&mut self, id: TrackId, message: Message) {
        let is_alone = self.tracks.len() == 1;
        match (message, self.tracks.get_mut(&id)) {
            (Message::Saved(path), _) => self.writer.adopt(path),
            (Message::Note(Note::Node(node)), _) => {
                let track = self.tracks.entry(id).or_default();
                (track.ledger.narrowed, track.address) = (node.pattern.is_some(), node.address.clone());
                self.writer.note(id, &Note::Node(node));
            }
            (_, None) => {}
            (Message::Note(note), _) => self.writer.note(id, &note),
            (Message::Sample { sample, checkpoint, is_replica }, Some(track)) => {
                track.is_replica = is_replica;
                track.ledger.check(checkpoint);
                self.writer.sample(id, &sample);
            }
            (Message::Batch(bytes), Some(track)) => {
                Batch::parse(&bytes).into_iter().for_each(|batch| track.ledger.count(&batch));
                self.writer.batch(id, &bytes);
                // A replica repeats its primary.
                if let Some(feed) = self.shared.audience.feed.as_ref().filter(|_| is_alone || !track.is_replica) {
                    feed.events(&track.address, !track.is_replica, bytes);
                }
            }
            (Message::Drained(listening), Some(track)) => {
                for note in track.ledger.settle(listening) {
                    self.writer.note(id, &note);
                    if !std::mem::replace(&mut track.is_covered, true) {
                        self.newly_covered.push(id);
                    }
                }
            }
            (Message::Close, _) => {
                self.tracks.remove(&id);
                let failure = self.writer.close(id).filter(|_| self.shared.control.is_stopping());
                self.failed_to_close = failure.or(self.failed_to_close.take());
            }
        }
    }

    fn flush(&mut self) {
        self.writer.flush();
        let folder = self.shared.options.folder.display();
        if let Some(error) = self.writer.failure() {
            if self.last_failed.replace(Instant::now()).is_none() {
                self.shared.say(format!("Cannot write to {folder}: {error}. Events are dropped until there is room."));
            }
        } else if self.last_failed.take_if(|at| at.elapsed() >= RECOVERY).is_some() {
            self.shared.say(format!("Writing to {folder} again."));
        }
        self.newly_covered.drain(..).for_each(|id| self.shared.report(Report::Settled { node: id.node, live: true }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_nobody_writing_events_are_refused_at_the_limit_and_the_gap_still_fits() {
        let (outbox, inbox) = Outbox::new();
        let track = TrackId { run: Moment(1), node: 0 };
        let accepted = (0..100).filter(|_| outbox.send(track, Message::Batch(Vec::with_capacity(1 << 20)))).count();
        outbox.gap(track, Moment(2), "slow");
        assert_eq!(accepted, 47);
        assert!(matches!(inbox.try_iter().last(), Some(Some((_, Message::Note(Note::Gap { .. }))))));
    }
}
