//! What a running recorder shows: its messages, live rates on a terminal, and the removals for `--follow`.
//!
//! Each stream is written by a thread of its own, so that a pipe that nobody reads holds up nothing else.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::cli::say;
use crate::evidence::{Key, Moment, Removal};
use crate::phrase::{self, Calendar};
use crate::recorder::watch::feed::{Feed, Item, News, Removed};
use crate::recorder::watch::{Audience, Control};
use crate::zone::Zone;

const RATES_EVERY: Duration = Duration::from_secs(1);
const LAST_WORDS_WAIT: Duration = Duration::from_secs(2);
const CAUSES: [(&str, &str); 3] = [("ttl", "expired"), ("eviction", "evicted"), ("delete", "deleted")];

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// JSON Lines
    #[value(alias = "jsonl")]
    Json,
}

pub struct View {
    status: ProgressBar,
    /// Disconnects when every thread has written all that it had.
    finished: Receiver<()>,
}

impl View {
    pub fn open(follow: Option<Format>, zone: Zone, control: Arc<Control>) -> (Self, Audience) {
        let shows_rates = io::stderr().is_terminal();
        let status = if shows_rates { ProgressBar::no_length() } else { ProgressBar::hidden() };
        status.set_style(ProgressStyle::with_template("{wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar()));
        let ((working, finished), (messages, told)) = (mpsc::channel(), mpsc::sync_channel::<String>(4096));
        let feed = (shows_rates || follow.is_some()).then(|| {
            let (feed, items) = Feed::new();
            let onlooker =
                Onlooker { status: status.clone(), follow, calendar: Calendar { zone, day: Moment::EARLIEST } };
            let working = working.clone();
            thread::spawn(move || {
                // A reader that has gone, as `head` does, ends the recording.
                if let Err(error) = onlooker.look_on(&items) {
                    if error.kind() != io::ErrorKind::BrokenPipe {
                        say(&format!("Stopping, because --follow cannot write: {error}."));
                    }
                    control.stop();
                }
                drop(working);
            });
            feed
        });
        let own_status = status.clone();
        thread::spawn(move || {
            told.iter().for_each(|message| aside(&own_status, || say(&message)));
            drop(working);
        });
        (Self { status, finished }, Audience { messages, feed })
    }

    pub fn close(self) {
        if self.finished.recv_timeout(LAST_WORDS_WAIT) == Err(RecvTimeoutError::Disconnected) {
            self.status.finish_and_clear();
        }
    }
}

/// Writes without tearing the line of rates. A hidden one is not locked, since the write may block for ever.
fn aside<T>(status: &ProgressBar, write: impl FnOnce() -> T) -> T {
    if status.is_hidden() { write() } else { status.suspend(write) }
}

struct Onlooker {
    status: ProgressBar,
    follow: Option<Format>,
    calendar: Calendar,
}

impl Onlooker {
    fn look_on(&self, items: &Receiver<Item>) -> io::Result<()> {
        let (mut since, mut events, mut removals) = (Instant::now(), 0, BTreeMap::<&str, u64>::new());
        loop {
            let mut lines = String::new();
            match items.recv_timeout(RATES_EVERY.saturating_sub(since.elapsed())) {
                Ok(Item { node, missed, news }) => {
                    if missed > 0 && self.follow.is_some() {
                        let missed = phrase::counted(missed, "event");
                        aside(&self.status, || {
                            say(&format!("--follow fell behind and skipped {missed}, which are recorded."))
                        });
                    }
                    match news {
                        News::Events(batch) => {
                            events += batch.count();
                            batch.each_removal(|removed| {
                                *removals.entry(cause(&removed.how)).or_default() += 1;
                                self.removal(&mut lines, &node, &removed);
                            });
                        }
                        News::Incident(incident, at) => self.incident(&mut lines, &node, incident.name(), at),
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if !lines.is_empty() {
                let print = || io::stdout().write_all(lines.as_bytes());
                if io::stdout().is_terminal() { aside(&self.status, print) } else { print() }?;
            }
            if since.elapsed() >= RATES_EVERY {
                let rate = |count: u64| phrase::count((count as f64 / since.elapsed().as_secs_f64()).ceil() as u64);
                let rates =
                    CAUSES.map(|(cause, word)| format!("{} {word}", rate(removals.get(cause).copied().unwrap_or(0))));
                self.status.set_message(format!("Each second: {}, of {} events", rates.join(", "), rate(events)));
                (since, events, removals) = (Instant::now(), 0, BTreeMap::new());
            }
        }
    }

    fn removal(&self, lines: &mut String, node: &str, removed: &Removed) {
        let Some(format) = self.follow else { return };
        let Removed { at, db, key, event, how } = removed;
        let (time, key) = (self.calendar.exact(*at), Key::from(*key));
        let _ = match format {
            Format::Text => writeln!(lines, "{time} {} db {db} {} {key}", phrase::printable(node), verb(how)),
            Format::Json => {
                let line = json!({"format": 1, "time": time, "node": node, "db": db, "key": key, "event": event, "cause": cause(how)});
                writeln!(lines, "{line}")
            }
        };
    }

    fn incident(&self, lines: &mut String, node: &str, event: &str, at: Moment) {
        let (time, cause) = (self.calendar.exact(at), if event == "flush" { "delete" } else { "failover_restore" });
        let _ = match self.follow {
            Some(Format::Text) => writeln!(lines, "{time} {} {event}", phrase::printable(node)),
            Some(Format::Json) => {
                let line = json!({"format": 1, "time": time, "node": node, "db": null, "key": null, "event": event, "cause": cause});
                writeln!(lines, "{line}")
            }
            None => Ok(()),
        };
    }
}

fn cause(how: &Removal) -> &'static str {
    match how {
        Removal::Expired | Removal::FieldsExpired => "ttl",
        Removal::Evicted => "eviction",
        Removal::Unattributed { .. } => "unknown",
        _ => "delete",
    }
}

fn verb(how: &Removal) -> &'static str {
    match how {
        Removal::Expired | Removal::FieldsExpired => "expired",
        Removal::Evicted => "evicted",
        Removal::Emptied(_) => "emptied",
        Removal::Renamed(_) => "renamed",
        Removal::Moved(_) => "moved",
        Removal::Overwritten(_) => "overwritten",
        Removal::Unattributed { .. } => "removed",
        _ => "deleted",
    }
}
