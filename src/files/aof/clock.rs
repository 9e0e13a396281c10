//! Dates the records of an AOF, by its time marks or else by what bounds them.

use std::cell::Cell;
use std::rc::Rc;

use crate::evidence::{Moment, Span};

/// Records that share a date. What follows them can narrow the date and raise the count.
#[derive(Default)]
pub struct Tick {
    from: Moment,
    to: Cell<Moment>,
    marked: bool,
    /// The clock's count of lone removals when it began.
    lone_before: u64,
    /// That count at the start of the second before, and at the end of the second after.
    lone_around: Cell<(u64, u64)>,
}

impl Tick {
    pub fn when(&self) -> Span {
        Span::new(self.from, self.to.get())
    }

    /// Lone upper-case removals here and in the seconds on either side, after the clock had counted `since`.
    pub fn alike(&self, since: u64) -> u64 {
        let (first, last) = self.lone_around.get();
        last.saturating_sub(first.max(since))
    }
}

pub struct Clock {
    pub now: Rc<Tick>,
    /// The tick before, if it is the second before.
    neighbour: Option<Rc<Tick>>,
    /// Lone upper-case removals so far, of any key.
    pub lone_removals: u64,
    pub first_mark: Option<Span>,
    pub last_mark: Option<Span>,
}

impl Clock {
    pub fn starting(from: Moment) -> Self {
        let now = Rc::new(Tick { from, to: Moment::LATEST.into(), ..Tick::default() });
        Self { now, neighbour: None, lone_removals: 0, first_mark: None, last_mark: None }
    }

    /// A file, or a stretch of one, begins without a mark. Its records were written by `until`.
    pub fn unmarked(&mut self, until: Option<Moment>) {
        let from = self.now.from;
        // A file time before the content is from a wrong clock.
        let to = until.filter(|&until| until >= from).unwrap_or(Moment::LATEST);
        if self.now.marked {
            self.advance(Span::new(from, to), false);
        } else {
            self.now.to.set(to);
        }
    }

    pub fn mark(&mut self, seconds: i64) {
        let second = Span::second(seconds);
        self.first_mark.get_or_insert(second);
        self.last_mark = Some(second);
        if !self.now.marked && second.to >= self.now.from {
            self.now.to.set(second.to);
        }
        if !self.now.marked || self.now.when() != second {
            self.advance(second, true);
        }
    }

    /// The server has since stopped writing marks, so the last one only bounds what follows it.
    pub fn stretch_last_mark(&self, until: Option<Moment>) {
        self.now.to.set(self.now.to.get().max(until.unwrap_or(Moment::LATEST)));
    }

    fn advance(&mut self, Span { from, to }: Span, marked: bool) {
        let (adjacent, lone_before) = ((0..=1000).contains(&from.ms_since(self.now.from)), self.lone_removals);
        let lone_around = (if adjacent { self.now.lone_before } else { lone_before }, lone_before).into();
        let next = Rc::new(Tick { from, to: to.into(), marked, lone_before, lone_around });
        self.neighbour = adjacent.then_some(std::mem::replace(&mut self.now, next));
    }

    #[inline]
    pub fn count_lone_removal(&mut self) {
        self.lone_removals += 1;
        for tick in self.neighbour.iter().chain([&self.now]) {
            tick.lone_around.update(|(first, _)| (first, self.lone_removals));
        }
    }
}

/// Where a date lies in relation to the window.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    Within,
    After,
}

impl Side {
    pub fn of(when: Span, window: Span) -> Self {
        if when.to < window.from {
            Self::Before
        } else if when.from > window.to {
            Self::After
        } else {
            Self::Within
        }
    }
}
