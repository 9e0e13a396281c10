//! A bounded store for the records of a text of any size.

use std::cmp::Reverse;

use crate::evidence::Span;
use crate::phrase;

pub const MOST_RECORDS: usize = 20_000;

/// Keeps records in order. When it is full it drops routine ones first, then those far from the window, then old ones.
pub struct Kept<T> {
    window: Span,
    most: usize,
    records: Vec<(Rank, T)>,
    seen: u64,
}

/// The greatest are dropped first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    routine: bool,
    distance_ms: i64,
    age: Reverse<u64>,
}

impl<T> Kept<T> {
    pub fn new(window: Span) -> Self {
        Self::at_most(MOST_RECORDS, window)
    }

    pub fn at_most(most: usize, window: Span) -> Self {
        Self { window, most, records: Vec::new(), seen: 0 }
    }

    pub fn push(&mut self, record: T, when: Span, routine: bool) {
        if self.records.len() == self.most {
            let mut ranks: Vec<_> = self.records.iter().map(|(rank, _)| *rank).collect();
            let first_dropped = *ranks.select_nth_unstable(self.most / 2).1;
            self.records.retain(|(rank, _)| *rank < first_dropped);
        }
        self.seen += 1;
        let distance_ms = when.from.ms_since(self.window.to).max(self.window.from.ms_since(when.to)).max(0);
        self.records.push((Rank { routine, distance_ms, age: Reverse(self.seen) }, record));
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.records.iter().map(|(_, record)| record)
    }

    pub fn into_records(self) -> impl Iterator<Item = T> {
        self.records.into_iter().map(|(_, record)| record)
    }

    pub fn gap(&self, name: &str) -> Option<String> {
        let (kept, seen) = (phrase::count(self.records.len() as u64), phrase::count(self.seen));
        (kept != seen).then(|| {
            format!(
                "{name} holds {seen} records and {kept} were kept, those nearest the window; narrow it with --since \
                 and --until."
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Moment;

    #[test]
    fn what_is_in_the_window_or_is_rare_outlasts_any_number_of_routine_records() {
        let mut kept = Kept::new(Span::new(Moment(500), Moment(600)));
        (0..200_000).for_each(|ms| kept.push(ms, Span::at(Moment(ms)), ms != 90_000));
        assert!(kept.gap("it").is_some());
        let records: Vec<_> = kept.into_records().collect();
        assert!(records.len() <= MOST_RECORDS && records.is_sorted());
        assert!((500..=600).chain([90_000]).all(|ms| records.contains(&ms)));
    }
}
