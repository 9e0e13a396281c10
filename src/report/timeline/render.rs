//! A timeline as text: one line an event, so that it can be searched and pasted.

use std::collections::{HashMap, HashSet};

use super::{Described, Line, Timeline};
use crate::evidence::{Origin, OriginKind};
use crate::phrase::{self, Calendar};
use crate::report::terminal::{Page, Style};

/// A longer cell pushes the rest of its own line along, and not the whole column.
const MOST_PADDED_CHARS: usize = 56;

impl Timeline {
    pub fn text(&self, style: Style) -> String {
        let mut page = Page::new(style);
        page.heading(&self.title());
        page.line(&self.window.text);
        page.blank();
        let rows = self.rows();
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).filter(|&chars| chars <= MOST_PADDED_CHARS).max()
        };
        let widths: Vec<_> = (0..rows[0].len()).map(|column| width(column).unwrap_or(0)).collect();
        for row in rows.iter().filter(|_| !self.events.is_empty()) {
            page.line(&row.iter().zip(&widths).map(|(cell, &width)| format!(" {cell:width$} ")).collect::<String>());
        }
        if self.events.is_empty() {
            page.line("The evidence shows nothing in this window.");
        }
        for (label, sentences) in [("Sources: ", self.source_lines()), ("Gaps:    ", self.gaps.clone())] {
            page.blank();
            for (index, sentence) in sentences.iter().enumerate() {
                page.paragraph(&if index == 0 { label.into() } else { " ".repeat(label.len()) }, sentence);
            }
        }
        page.finish()
    }

    pub fn title(&self) -> String {
        match self.keys.as_slice() {
            [] => format!("Timeline of db {}", self.db),
            [key] => format!("Timeline of {key} in db {}", self.db),
            keys => format!("Timeline of {} in db {}", phrase::counted(keys.len() as u64, "key"), self.db),
        }
    }

    /// The header and then each event, without the columns that would say the same on every line.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let shown = [true, self.events.iter().any(|line| line.node.is_some()), self.keys.len() > 1, true, true];
        let short_names = self.short_names();
        let row = |line: &Line| {
            let origin = short_names.get(line.origin.as_str()).copied().unwrap_or(&line.origin);
            let source = match &line.place {
                // A part of an AOF names itself.
                Some(place) if place.contains(" byte ") => place.clone(),
                Some(place) => format!("{origin} {place}"),
                None => origin.to_owned(),
            };
            let what = match line.db.filter(|&db| db != self.db) {
                Some(db) => format!("db {db}: {}", line.text),
                None => line.text.clone(),
            };
            let key = line.key.as_ref().map(ToString::to_string).unwrap_or_default();
            [time(line, self.calendar), line.node.clone().unwrap_or_default(), key, what, source]
        };
        let rows = [["Time", "Node", "Key", "What", "Source"].map(String::from)].into_iter();
        let kept =
            |row: [String; 5]| row.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell)).collect();
        rows.chain(self.events.iter().map(row)).map(kept).collect()
    }

    /// For each source's name, as much of the end of its path as tells it from the others.
    fn short_names(&self) -> HashMap<&str, &str> {
        fn ends(name: &str) -> impl Iterator<Item = &str> {
            name.rmatch_indices('/').map(|(index, _)| &name[index + 1..]).filter(|end| !end.is_empty()).chain([name])
        }
        let origins = self.sources.iter().map(|source| &source.origin);
        let names: HashSet<_> = origins.clone().map(|origin| origin.name.as_str()).collect();
        let mut sharers: HashMap<&str, usize> = HashMap::new();
        names.into_iter().flat_map(ends).for_each(|end| *sharers.entry(end).or_default() += 1);
        let mut short_names = HashMap::new();
        for Origin { kind, name, .. } in origins {
            short_names.entry(name.as_str()).or_insert(match kind {
                OriginKind::Live => "this run",
                OriginKind::State => "an earlier run",
                OriginKind::Prometheus => "Prometheus",
                _ => ends(name).find(|end| sharers[end] == 1).unwrap_or(name),
            });
        }
        short_names
    }

    pub fn source_lines(&self) -> Vec<String> {
        let describe = |Described { origin, version, replication_id, replication_offset }: &Described| {
            let details = [
                Some(crate::report::kind_label(origin.kind).to_owned()),
                origin.bytes.map(phrase::bytes),
                version.clone(),
                replication_id.as_ref().map(|id| format!("replication id {id}")),
                replication_offset.map(|offset| format!("offset {offset}")),
                origin.sha256.as_ref().map(|digest| format!("SHA-256 {digest}")),
                origin.crc64.as_ref().filter(|_| origin.sha256.is_none()).map(|digest| format!("CRC-64 {digest}")),
            ];
            super::wording::detailed(&origin.name, details)
        };
        let mut lines: Vec<_> = self.sources.iter().map(describe).collect();
        lines.dedup();
        lines
    }
}

/// As exact as the source is.
fn time(line: &Line, calendar: Calendar) -> String {
    let when = line.when();
    if let Some(instant) = line.instant() {
        return format!("{}.{:03}", calendar.time(instant), instant.0 % 1000);
    }
    match (when.from.bounded(), when.to.bounded()) {
        (Some(from), Some(to)) if from.0 / 1000 == to.0 / 1000 => calendar.time(from),
        (Some(from), Some(to)) => format!("{} to {}", calendar.time(from), Calendar { day: from, ..calendar }.time(to)),
        (None, None) => "undated".into(),
        _ => calendar.when(when),
    }
}
