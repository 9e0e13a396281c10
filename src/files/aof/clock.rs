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
    own_lone_removals: Cell<u64>,
    /// Lone upper-case removals here and in the seconds on either side.
    alike: Cell<u64>,
}

impl Tick {
    fn new(span: Span, marked: bool) -> Rc<Self> {
        Rc::new(Self { from: span.from, to: span.to.into(), marked, ..Self::default() })
    }

    pub fn when(&self) -> Span {
        Span::new(self.from, self.to.get())
    }

    pub fn alike(&self) -> u64 {
        self.alike.get()
    }
}

pub struct Clock {
    pub now: Rc<Tick>,
    /// The tick before, if it is the second before.
    neighbour: Option<Rc<Tick>>,
    pub first_mark: Option<Span>,
    pub last_mark: Option<Span>,
}

impl Clock {
    pub fn starting(from: Moment) -> Self {
        let now = Tick::new(Span::new(from, Moment::LATEST), false);
        Self { now, neighbour: None, first_mark: None, last_mark: None }
    }

    /// A file, or a stretch of one, begins without a mark. Its records were written by `until`.
    pub fn unmarked(&mut self, until: Option<Moment>) {
        let from = self.now.from;
        // A file time before the content is from a wrong clock.
        let to = until.filter(|&until| until >= from).unwrap_or(Moment::LATEST);
        if self.now.marked {
            self.advance(Tick::new(Span::new(from, to), false));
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
            self.advance(Tick::new(second, true));
        }
    }

    /// The server has since stopped writing marks, so the last one only bounds what follows it.
    pub fn stretch_last_mark(&self, until: Option<Moment>) {
        self.now.to.set(self.now.to.get().max(until.unwrap_or(Moment::LATEST)));
    }

    fn advance(&mut self, next: Rc<Tick>) {
        let adjacent = (0..=1000).contains(&next.from.ms_since(self.now.from));
        let before = std::mem::replace(&mut self.now, next);
        self.neighbour = adjacent.then_some(before);
        self.now.alike.set(self.neighbour.as_ref().map_or(0, |tick| tick.own_lone_removals.get()));
    }

    #[inline]
    pub fn count_lone_removal(&self) {
        self.now.own_lone_removals.update(|count| count + 1);
        self.neighbour.iter().chain([&self.now]).for_each(|tick| tick.alike.update(|count| count + 1));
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
        match () {
            () if when.to < window.from => Self::Before,
            () if when.from > window.to => Self::After,
            () => Self::Within,
        }
    }
}
