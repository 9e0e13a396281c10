//! Chooses which of a track's segments to open, and how deeply, and reads them on all cores.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::Path;
use std::thread;

use super::chronicle::Chronicle;
use super::hits::{self, Hit};
use crate::evidence::{Key, Moment, Question, Span};
use crate::files::glob;
use crate::live;
use crate::recorder::store::batch::Batch;
use crate::recorder::store::folder::SegmentName;
use crate::recorder::store::note::Note;
use crate::recorder::store::outline::Outline;
use crate::recorder::store::records::{Ending, Record, Records};
use crate::recorder::store::segment::Segment;
use crate::recorder::store::tally::{self, Tally};

/// The search back for a key stops after this many removals and overwrites,
const MOST_TURNING_EVENTS: usize = 200;
/// or this many events from before the window, which is enough to tell its type and its deadline.
const MOST_EARLIER_EVENTS: usize = 16;
const MOST_EVENTS_A_SEGMENT: usize = 600;
const SEGMENTS_A_ROUND: usize = 32;
const STRETCHES_A_SEGMENT: usize = 50;
const TALLY_MS: i64 = 1000;

/// What was read of one segment.
#[derive(Default)]
struct Piece {
    span: Option<Span>,
    /// It is sealed, and no damage was found.
    whole: bool,
    damaged: bool,
    outline: Option<Outline>,
    /// Counted from the events themselves, in place of the digest's.
    tallies: Option<Vec<Tally>>,
    hits: Vec<Hit>,
    /// Keys whose earlier events in it were left out.
    cut: Vec<Key>,
    notes: Vec<Note>,
}

/// How much of a key's past has been found.
#[derive(Clone, Copy, Default)]
struct Progress {
    events: usize,
    turning: usize,
    earlier: usize,
    reaches: Moment,
}

/// Reads one track; `None` if nothing of it is left.
pub fn track(folder: &Path, names: &[SegmentName], question: &Question) -> io::Result<Option<Chronicle>> {
    let window = question.window;
    let mut chronicle = Chronicle { runs: vec![names[0].track.run], ..Chronicle::default() };
    let mut sought: BTreeMap<Key, Progress> =
        question.keys.iter().map(|key| (key.clone(), Progress::default())).collect();
    let mut pieces: Vec<Piece> = Vec::with_capacity(names.len());
    for round in names.rchunks(SEGMENTS_A_ROUND) {
        let keys: Vec<_> = sought.keys().cloned().collect();
        let any_unseen = sought.values().any(|progress| progress.events == 0);
        let read = on_all_cores(round, |name| {
            open(folder, *name)?.map_or(Ok(Piece::default()), |segment| examine(&segment, &keys, question, any_unseen))
        })?;
        for mut piece in read.into_iter().rev() {
            piece.hits.retain(|hit| sought.contains_key(&hit.key));
            for hit in piece.hits.iter().rev() {
                sought.entry(hit.key.clone()).or_default().count(hit, window);
            }
            let enough = sought.extract_if(.., |key, progress| {
                progress.turning >= MOST_TURNING_EVENTS
                    || progress.earlier >= MOST_EARLIER_EVENTS
                    || piece.cut.contains(key)
            });
            chronicle.unread_before.extend(enough.map(|(key, progress)| (key, progress.reaches)));
            pieces.push(piece);
        }
    }
    pieces.reverse();

    // One more segment on each side holds the readings around the window's ends.
    let last = pieces.iter().rposition(|piece| piece.span.is_some_and(|span| span.from <= window.to));
    let last = (last.map_or(0, |last| last + 1)).min(pieces.len() - 1);
    let matters = |piece: &Piece| !piece.hits.is_empty() || piece.span.is_some_and(|span| span.to >= window.from);
    let first = pieces.iter().position(matters).unwrap_or(pieces.len()).saturating_sub(1).min(last);
    let lacking: Vec<_> = (first..=last).filter(|&index| pieces[index].outline.is_none()).collect();
    let digests =
        on_all_cores(&lacking, |&index| open(folder, names[index])?.map(|segment| digest(&segment)).transpose())?;
    for (index, digest) in lacking.into_iter().zip(digests) {
        let piece = &mut pieces[index];
        piece.whole &= digest.as_ref().is_some_and(|(_, ending)| *ending == Ending::Whole);
        piece.damaged |= digest.as_ref().is_some_and(|(_, ending)| *ending == Ending::Damaged);
        piece.outline = digest.map(|(outline, _)| outline);
    }

    for index in first..=last {
        let follows_whole = index > 0 && pieces[index - 1].whole && names[index - 1].number + 1 == names[index].number;
        let piece = &mut pieces[index];
        if piece.damaged {
            chronicle.damaged.push(names[index].path(folder));
        }
        let Some(mut outline) = piece.outline.take().filter(|outline| !outline.node.address.is_empty()) else {
            continue;
        };
        if !follows_whole {
            let start = outline.follows.plus_ms(1);
            outline.coverage.retain(|coverage| coverage.span.to > start);
            outline.coverage.iter_mut().for_each(|coverage| coverage.span.from = coverage.span.from.max(start));
        }
        outline.tallies = piece.tallies.take().unwrap_or(outline.tallies);
        outline.tallies.retain(|tally| tally.span.overlaps(window));
        chronicle.add(outline, std::mem::take(&mut piece.hits), std::mem::take(&mut piece.notes), question);
    }
    chronicle.hide_unread();
    Ok((!chronicle.outline.node.address.is_empty() || !chronicle.damaged.is_empty()).then_some(chronicle))
}

impl Progress {
    fn count(&mut self, hit: &Hit, window: Span) {
        self.events += 1;
        self.turning += usize::from(hit.is_turning());
        self.earlier += usize::from(hit.when.to < window.from);
        self.reaches = hit.when.to;
    }
}

/// `None` if retention has just deleted it.
fn open(folder: &Path, name: SegmentName) -> io::Result<Option<Segment>> {
    match File::open(name.path(folder)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Segment::new(file?).map(Some),
    }
}

fn examine(segment: &Segment, keys: &[Key], question: &Question, any_unseen: bool) -> io::Result<Piece> {
    let (window, span, keyless) = (question.window, segment.span(), question.keys.is_empty());
    let mut piece = Piece { span, whole: span.is_some(), ..Piece::default() };
    let on_an_edge = span.is_none_or(|span| span.overlaps(window) && !window.encloses(span));
    // A digest counts all keys, and by the minute: too coarse to tell what was deleted on which side of a failover.
    let to_count = keyless
        && span.is_none_or(|span| span.overlaps(window))
        && (on_an_edge
            || question.pattern.is_some()
            || segment.digest()?.is_none_or(|digest| digest.has_dataset_turn()));
    let may_hold = !keys.is_empty() && span.is_none_or(|span| span.from <= window.to) && segment.may_hold(keys)?;
    if !(on_an_edge || to_count || may_hold) {
        return Ok(piece);
    }
    let records = segment.records()?;
    (piece.whole, piece.damaged) = (records.ending == Ending::Whole, records.ending == Ending::Damaged);
    if may_hold {
        (piece.hits, piece.cut, piece.notes) = hits::find(&records, keys, window, MOST_EVENTS_A_SEGMENT);
    }
    if to_count {
        piece.tallies = Some(count(&records, question));
    }
    if on_an_edge || to_count || !piece.whole || piece.hits.iter().any(|hit| any_unseen || hit.is_turning()) {
        let mut outline = Outline::of(&records);
        let hits = piece.hits.iter().map(|hit| hit.when);
        piece.span = span.or_else(|| hits.clone().chain(outline.span()).reduce(Span::hull));
        outline.thin(hits.chain([window]), STRETCHES_A_SEGMENT);
        piece.outline = Some(outline);
    }
    Ok(piece)
}

fn count(records: &Records, question: &Question) -> Vec<Tally> {
    let mut tallies = Vec::new();
    for record in records.iter() {
        if let Record::Batch(bytes) = record
            && let Some(batch) = Batch::parse(bytes).filter(|batch| batch.span().overlaps(question.window))
        {
            let all_inside = batch.when(0).overlaps(question.window);
            tally::add(&mut tallies, &batch, TALLY_MS, |entry| {
                question.pattern.as_ref().is_none_or(|pattern| glob::matches(&pattern.0, entry.key))
                    && (all_inside || batch.when(entry.index).overlaps(question.window))
            });
        }
    }
    tallies
}

fn digest(segment: &Segment) -> io::Result<(Outline, Ending)> {
    match segment.digest()? {
        Some(outline) => Ok((outline, Ending::Whole)),
        None => segment.records().map(|records| (Outline::of(&records), records.ending)),
    }
}

fn on_all_cores<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> io::Result<R> + Sync) -> io::Result<Vec<R>> {
    let share = items.len().div_ceil(thread::available_parallelism().map_or(1, NonZero::get)).max(4);
    live::in_parallel(items.chunks(share), |chunk| chunk.iter().map(&work).collect::<Vec<_>>())
        .into_iter()
        .flatten()
        .collect()
}
