//! Finds the asked keys' events in a segment's records.

use foldhash::{HashMap, HashSet};

use crate::evidence::{Key, Span};
use crate::recorder::meaning;
use crate::recorder::store::batch::{Batch, Entry};
use crate::recorder::store::note::Note;
use crate::recorder::store::records::{Record, Records};

/// A key with more events than this in a segment has its repeated writes left out.
const HOT: usize = 64;

#[derive(Clone, Debug)]
pub struct Hit {
    pub key: Key,
    pub db: u32,
    pub event: String,
    pub when: Span,
    /// The events that the same command may have sent for this key.
    pub previous: Option<String>,
    pub next: Option<String>,
    /// Where a rename or a move took it.
    pub destination: Option<(u32, Key)>,
}

impl Hit {
    /// Whether it may end the key's life, as opposed to a write.
    pub fn is_turning(&self) -> bool {
        is_turning(&self.event)
    }
}

fn is_turning(event: &str) -> bool {
    meaning::tells_of_removal(event) || meaning::brings_a_key(event).is_some()
}

/// An event with its neighbours in the stream.
#[derive(Clone, Copy)]
struct Found<'a> {
    batch: &'a Batch<'a>,
    before: Option<Entry<'a>>,
    entry: Entry<'a>,
    after: Option<Entry<'a>>,
}

/// The events of the keys in order, at most about `most` of the latest for each key and those keys that had more,
/// and the notes about them.
pub fn find(records: &Records, keys: &[Key], window: Span, most: usize) -> (Vec<Hit>, Vec<Key>, Vec<Note>) {
    let wanted: HashSet<&[u8]> = keys.iter().map(|key| &key.0[..]).collect();
    let is_wanted = |name: &[u8]| if let [only] = keys { only.0 == name } else { wanted.contains(name) };
    let (mut batches, mut notes) = (Vec::new(), Vec::new());
    for record in records.iter() {
        match record {
            Record::Batch(bytes) => batches.extend(Batch::parse(bytes)),
            Record::KeyNote(json) if let Ok(note) = serde_json::from_slice::<Note>(json) => {
                notes.extend(note.key().is_some_and(|key| is_wanted(&key.0)).then_some(note));
            }
            _ => {}
        }
    }
    let mut found: Vec<Found> = Vec::new();
    for batch in &batches {
        let (mut before, mut entries) = (None, batch.entries().peekable());
        while let Some(entry) = entries.next() {
            if is_wanted(entry.key) {
                found.push(Found { batch, before, entry, after: entries.peek().copied() });
            }
            before = Some(entry);
        }
    }
    let mut lives: HashMap<&[u8], Life> = HashMap::default();
    let mut hits: Vec<_> = found
        .iter()
        .rev()
        .filter(|found| lives.entry(found.entry.key).or_default().keeps(found, window, most))
        .map(Found::hit)
        .collect();
    hits.reverse();
    let cut = lives.into_iter().filter(|(_, life)| life.cut).map(|(key, _)| key.into()).collect();
    (hits, cut, notes)
}

/// One key's events, seen from the latest back.
#[derive(Default)]
struct Life<'a> {
    kept: usize,
    cut: bool,
    /// The kinds of write that were kept since the last turning event or edge of the window.
    written: Vec<(u32, &'a str)>,
    before_window: bool,
}

impl<'a> Life<'a> {
    /// Of a hot key's writes between two removals, the last of each kind tells its type and its TTL.
    fn keeps(&mut self, found: &Found<'a>, window: Span, most: usize) -> bool {
        let (kind, when) = (found.batch.kind(found.entry), found.batch.when(found.entry.index));
        if when.from > window.to {
            return false;
        }
        let crossed = std::mem::replace(&mut self.before_window, when.to < window.from) != self.before_window;
        if is_turning(kind.name) || crossed {
            self.written.clear();
        }
        let repeated = self.written.contains(&(kind.db, kind.name));
        if repeated && self.kept >= HOT {
            return false;
        }
        if !repeated {
            self.written.push((kind.db, kind.name));
        }
        self.cut |= self.kept >= most;
        self.kept += 1;
        !self.cut
    }
}

impl Found<'_> {
    fn hit(&self) -> Hit {
        let Self { batch, before, entry, after } = *self;
        let kind = batch.kind(entry);
        let name = |entry| batch.kind(entry).name.to_owned();
        let arrival = kind.name.strip_suffix("_from").map(|verb| format!("{verb}_to"));
        Hit {
            key: entry.key.into(),
            db: kind.db,
            event: kind.name.to_owned(),
            when: batch.when(entry.index),
            previous: before.filter(|before| batch.together(*before, entry)).map(name),
            next: after.filter(|after| batch.together(entry, *after)).map(name),
            destination: after
                .filter(|after| arrival.as_deref() == Some(batch.kind(*after).name))
                .map(|after| (batch.kind(after).db, after.key.into())),
        }
    }
}
