//! All that was read of one node.

use std::ops::Range;
use std::path::PathBuf;

use super::hits::{Findings, Hit};
use crate::evidence::{Coverage, Key, Moment, Question, Span};
use crate::files::glob;
use crate::recorder::flags;
use crate::recorder::store::note::Note;
use crate::recorder::store::outline::Outline;
use crate::recorder::store::sample::Turn;

const TRACK_STRETCHES: usize = 500;
const MOST_BLINDED_APART: usize = 16;

#[derive(Default)]
pub struct Chronicle {
    /// The runs of the recorder that it is from.
    pub runs: Vec<Moment>,
    pub outline: Outline,
    pub hits: Vec<Hit>,
    pub deadlines: Vec<Note>,
    /// Keys with so many events that those before a moment were not read.
    pub unread_before: Vec<(Key, Moment)>,
    /// Patterns that the recorder was narrowed to, and that hide some of what was asked.
    pub hiding_patterns: Vec<Key>,
    pub damaged: Vec<PathBuf>,
}

impl Chronicle {
    /// Adds what was found of the keys to a track's outline, and takes back the coverage that does not hold for them.
    pub fn complete(&mut self, Findings { hits, cut, notes }: Findings, question: &Question) {
        (self.hits, self.unread_before) = (hits, cut);
        for note in notes {
            match note {
                Note::Event(event) => self.outline.events.push(event),
                deadline => self.deadlines.push(deadline),
            }
        }
        self.thin(question, TRACK_STRETCHES);
        if let Some(pattern) = self.outline.node.pattern.clone() {
            let missed: Vec<_> =
                question.keys.iter().filter(|key| !glob::matches(&pattern.0, &key.0)).cloned().collect();
            let misses_the_crowd = question.keys.is_empty() && question.pattern.as_ref() != Some(&pattern);
            if (misses_the_crowd || !missed.is_empty()) && self.bears_on(question) {
                self.hiding_patterns.push(pattern);
            }
            self.outline.coverage.retain(|_| !misses_the_crowd);
            self.blind_together(&missed, Span::UNBOUNDED);
            // The event that follows a rename may be of another rename, whose source did not match.
            self.hits.iter_mut().filter(|hit| hit.event == "rename_from").for_each(|hit| hit.destination = None);
        }
        let unread = self.unread_before.iter().map(|(key, moment)| (key.clone(), Span::new(Moment::EARLIEST, *moment)));
        self.blind(unread.collect());
    }

    pub fn thin(&mut self, question: &Question, stretches: usize) {
        self.outline.thin(self.hits.iter().map(|hit| hit.when).chain([question.window]), stretches);
    }

    pub fn append(&mut self, later: Self) {
        self.outline.append(later.outline);
        self.runs.extend(later.runs);
        self.hits.extend(later.hits);
        self.deadlines.extend(later.deadlines);
        self.unread_before.extend(later.unread_before);
        self.hiding_patterns.extend(later.hiding_patterns);
        self.hiding_patterns.dedup();
        self.damaged.extend(later.damaged);
    }

    /// Whether a later run of the recorder found the same server. The address alone does not say so.
    pub fn continues_in(&self, later: &Self) -> bool {
        let (Some(last), Some(first)) = (self.outline.samples.last(), later.outline.samples.first()) else {
            return false;
        };
        let (own, other) = (&self.outline.node, &later.outline.node);
        last.at < first.at
            && match (last.reading().run_id(), first.reading().run_id()) {
                (None, None) => own.address == other.address,
                (one, another) => one == another || (own.cluster_id.is_some() && own.cluster_id == other.cluster_id),
            }
    }

    pub fn bears_on(&self, question: &Question) -> bool {
        !self.hits.is_empty()
            || !self.damaged.is_empty()
            || self.outline.span().is_some_and(|span| span.overlaps(question.window))
    }

    /// Takes back the coverage of each key for its span; of many keys, for one span that holds them all.
    pub fn blind(&mut self, spans: Vec<(Key, Span)>) {
        for group in spans.chunks(if spans.len() > MOST_BLINDED_APART { spans.len() } else { 1 }) {
            let during = group.iter().fold(group[0].1, |all, (_, span)| all.hull(*span));
            self.blind_together(&group.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>(), during);
        }
    }

    fn blind_together(&mut self, keys: &[Key], during: Span) {
        for whole in std::mem::take(&mut self.outline.coverage) {
            let Some(inside) = whole.span.intersection(during) else {
                self.outline.coverage.push(whole);
                continue;
            };
            let part = |from, to| Coverage { span: Span::new(from, to), ..whole.clone() };
            let mut blind = part(inside.from, inside.to);
            blind.blind_to.extend_from_slice(keys);
            blind.blind_to.sort();
            blind.blind_to.dedup();
            let parts = [part(whole.span.from, inside.from), blind, part(inside.to, whole.span.to)];
            self.outline.coverage.extend(parts.into_iter().filter(|part| part.span.ms() > 0));
        }
    }

    /// Whether nothing can have happened to a key between two of its events without an event of its own.
    pub fn saw_all_between(&self, key: &Key, earlier: Span, later: Span) -> bool {
        let Outline { samples, coverage, gaps, .. } = &self.outline;
        let mut reached = earlier.to;
        let whole = |part: &&Coverage| flags::sees_every_event(part.sees) && part.blind_to.binary_search(key).is_err();
        for part in coverage.iter().filter(|part| part.span.overlaps(earlier.hull(later))).filter(whole) {
            reached = if part.span.contains(reached) { part.span.to } else { reached };
        }
        // Coverage is confirmed a little after the events, so a live recording always ends with some unconfirmed.
        let unconfirmed = coverage.last().is_some_and(|last| whole(&last) && last.span.to <= reached)
            && gaps.last().is_none_or(|(at, _)| coverage.last().is_some_and(|last| *at < last.span.to));
        (reached >= later.to || unconfirmed)
            && self.samples_around(earlier.hull(later)).skip(1).all(|index| samples[index].turn != Turn::Dataset)
    }

    /// The indexes from the last sample before the span to the first after it, as far as there are any.
    pub fn samples_around(&self, span: Span) -> Range<usize> {
        let samples = &self.outline.samples;
        let first = samples.partition_point(|sample| sample.at <= span.from).saturating_sub(1);
        let last = samples.partition_point(|sample| sample.at < span.to).max(first);
        first..samples.len().min(last + 1)
    }
}
