//! All that a segment holds besides its keys, and how that is thinned to what bears on a question.

use std::io;

use super::note::{Node, Note};
use super::records::{Encoder, Record, Records};
use super::sample::{Sample, Turn};
use super::tally::Tally;
use crate::evidence::{Coverage, Event, Happening, Moment, Span};

/// Slow-log entries that no verdict rests on are kept only up to this many at a time.
const MOST_PLAIN_EVENTS: usize = 64;
/// A server that is flushed every second turns at every sample.
const MOST_TURNS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub node: Node,
    pub follows: Moment,
    pub samples: Vec<Sample>,
    pub coverage: Vec<Coverage>,
    pub gaps: Vec<(Moment, String)>,
    pub events: Vec<Event>,
    pub tallies: Vec<Tally>,
}

impl Outline {
    pub fn of(records: &Records) -> Self {
        let (mut outline, blank) = (Self::default(), Sample::default());
        for record in records.iter() {
            match record {
                Record::Sample(bytes) => match Sample::decode(bytes, outline.samples.last().unwrap_or(&blank)) {
                    Some(sample) => outline.samples.push(sample),
                    None => break,
                },
                Record::Note(json) => serde_json::from_slice(json).into_iter().for_each(|note| outline.absorb(note)),
                Record::KeyNote { .. } | Record::Batch(_) => {}
            }
        }
        outline
    }

    fn absorb(&mut self, note: Note) {
        match note {
            Note::Node(node) => self.node = node,
            Note::Follows(moment) => self.follows = moment,
            Note::Covered { span, sees } => self.cover(Coverage { span, sees, blind_to: Vec::new() }),
            Note::Gap { at, why } => {
                let covered_until = self.coverage.last().map_or(Moment::EARLIEST, |last| last.span.to);
                if !self.gaps.last().is_some_and(|(since, old)| *old == why && covered_until <= *since) {
                    self.gaps.push((at, why));
                }
            }
            Note::Steady(at) => self.samples.last_mut().into_iter().for_each(|sample| sample.steady_until = at),
            Note::Event(event) => self.events.push(event),
            Note::Tally(tally) => self.tallies.push(tally),
            Note::Deadline { .. } => {}
        }
    }

    pub fn append(&mut self, later: Self) {
        self.node = later.node;
        self.samples.extend(later.samples);
        later.coverage.into_iter().for_each(|coverage| self.cover(coverage));
        self.gaps.extend(later.gaps);
        self.events.extend(later.events);
        self.tallies.extend(later.tallies);
    }

    /// Adds coverage, joined to the last if it continues it.
    fn cover(&mut self, next: Coverage) {
        match self.coverage.last_mut() {
            Some(last)
                if last.span.to == next.span.from && last.sees == next.sees && last.blind_to == next.blind_to =>
            {
                last.span.to = next.span.to;
            }
            _ => self.coverage.push(next),
        }
    }

    pub fn has_dataset_turn(&self) -> bool {
        self.samples.iter().any(|sample| sample.turn == Turn::Dataset)
    }

    pub fn span(&self) -> Option<Span> {
        let samples = self.samples.iter().map(|sample| Span::at(sample.at));
        let coverage = self.coverage.iter().map(|coverage| coverage.span);
        let gaps = self.gaps.iter().map(|(at, _)| Span::at(*at));
        let events = self.events.iter().map(|event| event.when);
        samples.chain(coverage).chain(gaps).chain(events).reduce(Span::hull)
    }

    /// Keeps the samples around the ends of each mark, each turn and each stretch of coverage. Of the others it
    /// keeps, in each of `stretches` equal stretches, the first and the one with the most memory in use.
    pub fn thin(&mut self, marks: impl IntoIterator<Item = Span>, stretches: usize) {
        let samples = &self.samples;
        let mut kept = vec![false; samples.len()];
        let mut keep_around = |index: usize| kept[index.saturating_sub(2)..samples.len().min(index + 2)].fill(true);
        let coverage = self.coverage.iter().rev().take(MOST_TURNS).map(|coverage| coverage.span);
        for moment in marks.into_iter().chain(coverage).flat_map(|span| [span.from, span.to]) {
            keep_around(samples.partition_point(|sample| sample.at <= moment));
        }
        [0, samples.len()].into_iter().for_each(&mut keep_around);
        for turn in [Turn::Minor, Turn::Dataset] {
            let turns = (0..samples.len()).rev().filter(|&index| samples[index].turn == turn);
            turns.take(MOST_TURNS).for_each(&mut keep_around);
        }
        let length = samples.len().div_ceil(stretches).max(1);
        for start in (0..samples.len()).step_by(length) {
            let stretch = start..samples.len().min(start + length);
            kept[start] = true;
            kept[stretch.max_by_key(|&index| samples[index].number("used_memory")).unwrap_or(start)] = true;
        }
        let (mut kept, mut turn) = (kept.into_iter(), Turn::None);
        self.samples.retain_mut(|sample| {
            let keep = kept.next() == Some(true);
            sample.turn = sample.turn.max(turn);
            turn = if keep { Turn::None } else { sample.turn };
            keep
        });

        let plain = |event: &Event| matches!(event.what, Happening::Command { .. });
        let mut surplus = self.events.iter().filter(|event| plain(event)).count().saturating_sub(MOST_PLAIN_EVENTS);
        self.events.retain(|event| {
            let drop = surplus > 0 && plain(event);
            surplus -= usize::from(drop);
            !drop
        });
    }

    /// As one frame, which [`Self::of`] reads back.
    pub fn encode(self) -> io::Result<Vec<u8>> {
        let mut encoder = Encoder::new()?;
        for sample in &self.samples {
            encoder.sample(sample)?;
            if sample.steady_until > sample.at {
                encoder.note(&Note::Steady(sample.steady_until))?;
            }
        }
        [Note::Node(self.node), Note::Follows(self.follows)]
            .into_iter()
            .chain(self.coverage.into_iter().map(|Coverage { span, sees, .. }| Note::Covered { span, sees }))
            .chain(self.gaps.into_iter().map(|(at, why)| Note::Gap { at, why }))
            .chain(self.events.into_iter().map(Note::Event))
            .chain(self.tallies.into_iter().map(Note::Tally))
            .try_for_each(|note| encoder.note(&note))?;
        encoder.frame()
    }
}
