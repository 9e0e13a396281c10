//! Keeps the events that an AOF yields, in bounded memory: a hot key is written millions of times.

use std::mem::{Discriminant, discriminant};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::clock::{Side, Tick};
use crate::evidence::{Change, Event, Happening, Key, Moment, Removal, Span, Ttl};

/// Events to keep in full: for all keys together, and the least and most for one key.
const BUDGET: usize = 40_000;
const BUDGET_OF_KEY: (usize, usize) = (8, 500);
const MOST_FLUSHES: usize = 500;

/// A key, by its number, in a database.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub db: u32,
    pub key: usize,
}

/// Where and when a record stands.
#[derive(Clone)]
pub struct Stamp {
    pub tick: Rc<Tick>,
    pub part: usize,
    pub byte: u64,
    /// The clock's count of them.
    pub lone_removals: u64,
}

struct Entry<T> {
    order: u64,
    stamp: Stamp,
    what: T,
}

#[derive(Default)]
struct Story {
    entries: Vec<Entry<Change>>,
    /// How many the last thinning left. The next one waits for twice that, which keeps the work linear.
    thinned_to: usize,
}

pub struct Journal {
    window: Span,
    budget: usize,
    stories: HashMap<Slot, Story>,
    /// Flushes and swaps.
    general: HashMap<Side, Vec<Entry<Happening>>>,
    written: u64,
}

impl Journal {
    pub fn new(window: Span, keys: usize) -> Self {
        let budget = (BUDGET / keys.max(1)).clamp(BUDGET_OF_KEY.0, BUDGET_OF_KEY.1);
        Self { window, budget, stories: HashMap::default(), general: HashMap::default(), written: 0 }
    }

    fn entry<T>(&mut self, stamp: Stamp, what: T) -> Entry<T> {
        self.written += 1;
        Entry { order: self.written, stamp, what }
    }

    pub fn change(&mut self, slot: Slot, stamp: Stamp, change: Change) {
        let entry = self.entry(stamp, change);
        let story = self.stories.entry(slot).or_default();
        story.entries.push(entry);
        if story.entries.len() >= 2 * self.budget.max(story.thinned_to) {
            thin(&mut story.entries, self.budget, self.window);
            story.thinned_to = story.entries.len();
        }
    }

    pub fn general(&mut self, stamp: Stamp, what: Happening) {
        let side = Side::of(stamp.tick.when(), self.window);
        let entry = self.entry(stamp, what);
        let entries = self.general.entry(side).or_default();
        entries.push(entry);
        if entries.len() >= 2 * MOST_FLUSHES {
            // The latest of each kind stays, so that routine flushes of one database do not hide another's.
            let mut later = entries.split_off(MOST_FLUSHES);
            for entry in entries.drain(..).rev() {
                if later.len() < MOST_FLUSHES * 3 / 2 && later.iter().all(|kept| kept.what != entry.what) {
                    later.insert(0, entry);
                }
            }
            *entries = later;
        }
    }

    /// The events in the order of the file, and how many were left out.
    pub fn finish(mut self, key: impl Fn(usize) -> Key, place: impl Fn(usize, u64) -> String) -> (Vec<Event>, u64) {
        if self.stories.values().map(|story| story.entries.len()).sum::<usize>() > BUDGET {
            for story in self.stories.values_mut().filter(|story| story.entries.len() > self.budget) {
                thin(&mut story.entries, self.budget, self.window);
                story.entries.shrink_to_fit();
            }
        }
        let mut entries: Vec<_> = self.general.into_values().flatten().collect();
        for (slot, story) in self.stories {
            // A burst of evictions says nothing of a key that was written after it. Thinning keeps a life's last write.
            let mut lone_at_write = 0;
            entries.extend(story.entries.into_iter().map(|Entry { order, stamp, what: mut change }| {
                if let Change::Removed(Removal::Unattributed { alike, .. }) = &mut change {
                    *alike = stamp.tick.alike(lone_at_write);
                }
                lone_at_write = stamp.lone_removals;
                Entry { order, stamp, what: Happening::Key { key: key(slot.key), db: Some(slot.db), change } }
            }));
        }
        entries.sort_unstable_by_key(|entry| entry.order);
        let left_out = self.written - entries.len() as u64;
        let event = |Entry { stamp, what, .. }: Entry<Happening>| Event {
            place: Some(place(stamp.part, stamp.byte)),
            ..Event::new(stamp.tick.when(), what)
        };
        (entries.into_iter().map(event).collect(), left_out)
    }
}

/// Keeps the latest entries as they are. Of older ones, it keeps the latest few lives for each way of ending and each
/// side of the window; and of such a life, its beginning and the last entry of each kind on each side.
fn thin(entries: &mut Vec<Entry<Change>>, budget: usize, window: Span) {
    let side = |entry: &Entry<Change>| Side::of(entry.stamp.tick.when(), window);
    let (recent, lives_of_a_kind) = (entries.len() - budget / 2, (budget / 16).max(1));
    let (mut keep, mut endings, mut end) = (vec![false; entries.len()], HashMap::default(), entries.len());
    for life in entries.split_inclusive(|entry| matches!(entry.what, Change::Removed(_))).rev() {
        let (start, last) = (end - life.len(), &life[life.len() - 1]);
        let later_alike: &mut usize = endings.entry((side(&life[0]), side(last), ending(life))).or_default();
        *later_alike += 1;
        if end > recent || *later_alike <= lives_of_a_kind {
            let mut kinds = HashSet::default();
            for (index, entry) in life.iter().enumerate().rev() {
                let sets_ttl = matches!(entry.what, Change::Written { ttl: Some(_), .. });
                let last_of_kind = kinds.insert((side(entry), discriminant(&entry.what), sets_ttl));
                keep[start + index] = last_of_kind || index == 0 || start + index >= recent;
            }
        }
        end = start;
    }
    let mut keep = keep.into_iter();
    entries.retain(|_| keep.next() == Some(true));
}

/// How a life ended, and whether its deadline may have passed by then.
fn ending(life: &[Entry<Change>]) -> Option<(Discriminant<Removal>, bool)> {
    let Entry { what: Change::Removed(removal), stamp, .. } = life.last()? else { return None };
    let ttl = life.iter().rev().find_map(|entry| match entry.what {
        Change::Written { ttl, .. } => ttl,
        Change::TtlSet(ttl) => Some(ttl),
        _ => None,
    });
    let deadline = if let Some(Ttl::Until(deadline)) = ttl { deadline } else { Moment::LATEST.plus_ms(1) };
    Some((discriminant(removal), deadline <= stamp.tick.when().to))
}
