//! Chooses which of a track's segments to open, and how deeply, and reads them on all cores.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::Path;
use std::thread;

use foldhash::HashSet;

use super::chronicle::Chronicle;
use super::hits::{self, Findings, Sought};
use crate::evidence::{Key, Moment, Question, Span};
use crate::live;
use crate::recorder::pattern::Pattern;
use crate::recorder::store::batch::Batch;
use crate::recorder::store::folder::SegmentName;
use crate::recorder::store::outline::Outline;
use crate::recorder::store::records::{Ending, Record, Records};
use crate::recorder::store::segment::Segment;
use crate::recorder::store::tally::{self, Tally};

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
    findings: Findings,
}

/// Reads one track; `None` if nothing of it is left.
pub fn track(folder: &Path, names: &[SegmentName], question: &Question) -> io::Result<Option<Chronicle>> {
    let window = question.window;
    let (mut pieces, findings) = search_back(folder, names, question)?;

    // One more segment on each side holds the readings around the window's ends.
    let start = findings.hits.iter().map(|hit| hit.when.from).fold(window.from, Moment::min);
    let last = pieces.iter().rposition(|piece| piece.span.is_some_and(|span| span.from <= window.to));
    let last = (last.map_or(0, |last| last + 1)).min(pieces.len() - 1);
    let first = pieces.iter().position(|piece| piece.span.is_some_and(|span| span.to >= start));
    let first = first.unwrap_or(pieces.len()).saturating_sub(1).min(last);
    let lacking: Vec<_> = (first..=last).filter(|&index| pieces[index].outline.is_none()).collect();
    let digests =
        on_all_cores(&lacking, |&index| open(folder, names[index])?.map(|segment| digest(&segment)).transpose())?;
    for (index, digest) in lacking.into_iter().zip(digests) {
        let piece = &mut pieces[index];
        piece.whole &= digest.as_ref().is_some_and(|(_, ending)| *ending == Ending::Whole);
        piece.damaged |= digest.as_ref().is_some_and(|(_, ending)| *ending == Ending::Damaged);
        piece.outline = digest.map(|(outline, _)| outline);
    }

    let mut chronicle = Chronicle { runs: vec![names[0].track.run], ..Chronicle::default() };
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
        outline.tallies.retain(|tally| question.keys.is_empty() && tally.span.overlaps(window));
        chronicle.append(Chronicle { outline, ..Chronicle::default() });
    }
    chronicle.complete(findings, question);
    Ok((!chronicle.outline.node.address.is_empty() || !chronicle.damaged.is_empty()).then_some(chronicle))
}

/// Goes through the segments from the latest back, looking for each key until it has enough of its events.
fn search_back(folder: &Path, names: &[SegmentName], question: &Question) -> io::Result<(Vec<Piece>, Findings)> {
    let (mut pieces, mut all) = (Vec::with_capacity(names.len()), Findings::default());
    let mut cut: BTreeMap<Key, Moment> = BTreeMap::new();
    for round in names.rchunks(SEGMENTS_A_ROUND) {
        let sought = Sought::new(question.keys.iter().filter(|key| !cut.contains_key(*key)));
        let seen: HashSet<_> = all.hits.iter().map(|hit| &hit.key).collect();
        let read = on_all_cores(round, |name| {
            open(folder, *name)?.map_or(Ok(Piece::default()), |segment| examine(&segment, &sought, &seen, question))
        })?;
        let mut hits = Vec::new();
        for mut piece in read.into_iter().rev() {
            let found = std::mem::take(&mut piece.findings);
            hits.extend(found.hits.into_iter().rev().filter(|hit| !cut.contains_key(&hit.key)));
            found.cut.into_iter().for_each(|(key, moment)| _ = cut.entry(key).or_insert(moment));
            let room = (2 * hits::MOST_NOTES * question.keys.len()).saturating_sub(all.notes.len());
            all.notes.extend(found.notes.into_iter().rev().take(room));
            pieces.push(piece);
        }
        if !hits.is_empty() {
            all.hits.splice(..0, hits.into_iter().rev());
            cut.extend(hits::thin(&mut all.hits, question.window));
        }
    }
    pieces.reverse();
    all.notes.reverse();
    Ok((pieces, Findings { cut: cut.into_iter().collect(), ..all }))
}

/// `None` if retention has just deleted it.
fn open(folder: &Path, name: SegmentName) -> io::Result<Option<Segment>> {
    match File::open(name.path(folder)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Segment::new(file?).map(Some),
    }
}

fn examine(segment: &Segment, sought: &Sought, seen: &HashSet<&Key>, question: &Question) -> io::Result<Piece> {
    let (window, span, keyless) = (question.window, segment.span(), question.keys.is_empty());
    let mut piece = Piece { span, whole: span.is_some(), ..Piece::default() };
    let on_an_edge = span.is_none_or(|span| span.overlaps(window) && !window.encloses(span));
    // A digest counts all keys, and by the minute: too coarse to tell what was deleted on which side of a failover.
    let to_count = keyless
        && span.is_none_or(|span| span.overlaps(window))
        && (on_an_edge
            || question.pattern.is_some()
            || segment.digest()?.is_none_or(|digest| digest.has_dataset_turn()));
    let keys = &sought.names;
    let may_hold = !keys.is_empty() && span.is_none_or(|span| span.from <= window.to) && segment.may_hold(keys)?;
    if !(on_an_edge || to_count || may_hold) {
        return Ok(piece);
    }
    let records = segment.records()?;
    (piece.whole, piece.damaged) = (records.ending == Ending::Whole, records.ending == Ending::Damaged);
    if may_hold {
        piece.findings = hits::find(&records, sought, window);
    }
    if to_count {
        piece.tallies = Some(count(&records, question));
    }
    // A key's removals and its last events need the readings next to them; for older writes the digest's will do.
    let needs_readings = piece.findings.hits.iter().any(|hit| hit.is_turning() || !seen.contains(&hit.key));
    if on_an_edge || to_count || !piece.whole || needs_readings {
        let mut outline = Outline::of(&records);
        let hits = piece.findings.hits.iter().map(|hit| hit.when);
        piece.span = span.or_else(|| hits.clone().chain(outline.span()).reduce(Span::hull));
        outline.thin(hits.chain([window]), STRETCHES_A_SEGMENT);
        piece.outline = Some(outline);
    }
    Ok(piece)
}

fn count(records: &Records, question: &Question) -> Vec<Tally> {
    let (mut tallies, pattern) = (Vec::new(), question.pattern.as_ref().map(|glob| Pattern::new(&glob.0)));
    for record in records.iter() {
        if let Record::Batch(bytes) = record
            && let Some(batch) = Batch::parse(bytes).filter(|batch| batch.span().overlaps(question.window))
        {
            let all_inside = batch.when(0).overlaps(question.window);
            tally::add(&mut tallies, &batch, TALLY_MS, |entry| {
                pattern.as_ref().is_none_or(|pattern| pattern.matches(entry.key))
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
