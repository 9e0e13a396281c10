//! Finds the asked keys' events in a segment's records, and thins those of a hot key.

use foldhash::{HashMap, HashSet};

use crate::evidence::{Key, Moment, Span};
use crate::recorder::meaning;
use crate::recorder::store::batch::{Batch, Entry, Kind};
use crate::recorder::store::note::Note;
use crate::recorder::store::records::{Record, Records};

/// A key's latest events are all kept; before this many, repeated writes are left out.
const KEPT_WHOLE: usize = 48;
const MOST_EVENTS: usize = 600;
/// Enough from before the window to tell a key's type and its deadline.
const MOST_EARLIER_EVENTS: usize = 16;
pub const MOST_NOTES: usize = 256;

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

#[derive(Default)]
pub struct Findings {
    pub hits: Vec<Hit>,
    /// Keys whose events before a moment were left out.
    pub cut: Vec<(Key, Moment)>,
    pub notes: Vec<Note>,
}

/// An event with its neighbours in the stream.
#[derive(Clone, Copy)]
struct Found<'a> {
    batch: &'a Batch<'a>,
    before: Option<Entry<'a>>,
    entry: Entry<'a>,
    after: Option<Entry<'a>>,
}

/// The keys that are still looked for.
pub struct Sought<'a> {
    pub names: Vec<&'a [u8]>,
    set: HashSet<&'a [u8]>,
}

impl<'a> Sought<'a> {
    pub fn new(keys: impl Iterator<Item = &'a Key>) -> Self {
        let names: Vec<_> = keys.map(|key| &key.0[..]).collect();
        Self { set: names.iter().copied().collect(), names }
    }

    #[inline]
    fn has(&self, name: &[u8]) -> bool {
        if let [only] = self.names[..] { only == name } else { self.set.contains(name) }
    }
}

pub fn find(records: &Records, sought: &Sought, window: Span) -> Findings {
    let (mut batches, mut notes) = (Vec::new(), Vec::new());
    for record in records.iter() {
        match record {
            Record::Batch(bytes) => batches.extend(Batch::parse(bytes)),
            Record::KeyNote { key, json } if sought.has(key) => notes.push(json),
            _ => {}
        }
    }
    let mut found: Vec<Found> = Vec::new();
    for batch in batches.iter().filter(|batch| batch.span().from <= window.to) {
        let (mut before, mut entries) = (None, batch.entries().peekable());
        while let Some(entry) = entries.next() {
            if sought.has(entry.key) {
                found.push(Found { batch, before, entry, after: entries.peek().copied() });
            }
            before = Some(entry);
        }
    }
    let described =
        found.iter().map(|Found { batch, entry, .. }| (entry.key, batch.kind(*entry), batch.when(entry.index)));
    let (kept, cut) = choose(described, window);
    let latest_notes = notes[notes.len().saturating_sub(MOST_NOTES * sought.names.len())..].iter();
    Findings {
        hits: found.iter().zip(kept).filter(|(_, kept)| *kept).map(|(found, _)| found.hit()).collect(),
        cut,
        notes: latest_notes.filter_map(|json| serde_json::from_slice(json).ok()).collect(),
    }
}

/// Thins the events of several segments as those of one are. Gives the keys that were cut short.
pub fn thin(hits: &mut Vec<Hit>, window: Span) -> Vec<(Key, Moment)> {
    let (kept, cut) =
        choose(hits.iter().map(|hit| (&hit.key.0[..], Kind { db: hit.db, name: &hit.event }, hit.when)), window);
    let mut kept = kept.into_iter();
    hits.retain(|_| kept.next() == Some(true));
    cut
}

/// One key's events, seen from the latest back.
#[derive(Default)]
struct Life<'a> {
    kept: usize,
    kept_before_window: usize,
    latest: Moment,
    earliest_kept: Moment,
    is_cut: bool,
    /// The kinds of write that were kept in this stretch, and when it ends.
    written: Vec<Kind<'a>>,
    stretch_end: Moment,
    /// The event seen last, if it was left out.
    passed_over: Option<usize>,
}

/// Which events to keep. Of a hot key's writes it keeps the first after each removal, and the last of each kind in
/// stretches that lengthen with age, since those tell that it existed, its type and its TTL.
fn choose<'a>(
    events: impl DoubleEndedIterator<Item = (&'a [u8], Kind<'a>, Span)> + ExactSizeIterator,
    window: Span,
) -> (Vec<bool>, Vec<(Key, Moment)>) {
    let mut kept = vec![false; events.len()];
    let mut lives: HashMap<&[u8], Life> = HashMap::default();
    for (index, (key, kind, when)) in events.enumerate().rev() {
        let life = lives.entry(key).or_insert_with(|| Life { latest: when.to, ..Life::default() });
        life.is_cut |= life.kept >= MOST_EVENTS || life.kept_before_window >= MOST_EARLIER_EVENTS;
        if life.is_cut {
            continue;
        }
        let is_before_window = when.to < window.from;
        let ends_a_run = is_turning(kind.name) || (is_before_window && life.kept_before_window == 0);
        if let Some(first_of_run) = life.passed_over.take().filter(|_| ends_a_run) {
            kept[first_of_run] = true;
        }
        // Before the window, only the last of each kind matters.
        if ends_a_run || (!is_before_window && when.to.ms_since(life.stretch_end) < -life.latest.ms_since(when.to) / 4)
        {
            life.written.clear();
        }
        let is_repeated = life.written.contains(&kind);
        if is_repeated && (life.kept >= KEPT_WHOLE || is_before_window) {
            life.passed_over = Some(index);
            continue;
        }
        if life.written.is_empty() {
            life.stretch_end = when.to;
        }
        life.written.extend((!is_repeated).then_some(kind));
        (kept[index], life.earliest_kept) = (true, when.to);
        life.kept += 1;
        life.kept_before_window += usize::from(is_before_window);
    }
    lives.values().filter_map(|life| life.passed_over).for_each(|first| kept[first] = true);
    let mut cut: Vec<_> =
        lives.iter().filter(|(_, life)| life.is_cut).map(|(&key, life)| (key.into(), life.earliest_kept)).collect();
    cut.sort();
    (kept, cut)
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
