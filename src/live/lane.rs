//! Stretches of a database that SCAN can walk side by side.
//!
//! Redis and Valkey walk a hash table in the order of its buckets' numbers with the bits reversed. A cursor, reversed,
//! is thus a position between 0 and 1, and a walk can begin at any position. No server promises that, so a walk is
//! split only if its first step ended where it should, and every later step is checked too.

const MOST_LANES: u64 = 5;
/// Keys are spread by a hash, so a stretch holds its share of them to within this.
const TOLERANCE: f64 = 0.15;
/// The same allowance, for a stretch so short that chance matters more.
const SPARE_NAMES: f64 = 50.0;

pub(super) struct Lane {
    pub cursor: Vec<u8>,
    pub is_done: bool,
    /// `None` for a walk of the whole database, whose cursor need mean nothing to us.
    stretch: Option<Stretch>,
}

#[derive(Clone, Copy)]
struct Stretch {
    at: f64,
    end: f64,
    database_keys: f64,
}

impl Lane {
    pub fn whole() -> Self {
        Self { cursor: b"0".into(), is_done: false, stretch: None }
    }

    /// Divides the rest of a walk that has `tried` some of `size` names and needs this many more steps.
    pub fn split(&self, tried: u64, size: u64, steps_needed: u64) -> Option<Vec<Self>> {
        let (at, lanes, database_keys) = (position(&self.cursor)?, steps_needed.min(MOST_LANES), size as f64);
        if lanes < 2 || (at * database_keys / tried as f64 - 1.0).abs() > TOLERANCE {
            return None;
        }
        let later = (1..lanes).map(|index| cursor_near(at + (1.0 - at) * index as f64 / lanes as f64));
        let cursors: Vec<_> = [self.cursor.clone()].into_iter().chain(later).collect();
        let edges: Vec<_> = cursors.iter().filter_map(|cursor| position(cursor)).chain([1.0]).collect();
        let stretches = edges.windows(2).map(|edges| Some(Stretch { at: edges[0], end: edges[1], database_keys }));
        Some(
            cursors
                .into_iter()
                .zip(stretches)
                .map(|(cursor, stretch)| Self { cursor, is_done: false, stretch })
                .collect(),
        )
    }

    /// A step of this many names all but surely reaches the end.
    pub fn names_to_finish(&self) -> u64 {
        let expected = self.stretch.map_or(f64::INFINITY, |stretch| (stretch.end - stretch.at) * stretch.database_keys);
        (expected * (1.0 + TOLERANCE) + SPARE_NAMES) as u64
    }

    /// Follows a step of `names` to its next cursor. Returns how many names of this lane it tried, or `None` if the
    /// cursor is no position that the step could have reached.
    pub fn advance(&mut self, cursor: &[u8], names: u64) -> Option<u64> {
        (self.cursor, self.is_done) = (cursor.into(), cursor == b"0");
        let Some(stretch) = &mut self.stretch else { return Some(names) };
        let reached = if self.is_done { 1.0 } else { position(cursor)? };
        let passed = (reached - stretch.at) * stretch.database_keys;
        if passed <= 0.0 || passed > 2.0 * names as f64 + SPARE_NAMES {
            return None;
        }
        let within = (reached.min(stretch.end) - stretch.at) * stretch.database_keys;
        (stretch.at, self.is_done) = (reached, reached >= stretch.end);
        Some(within as u64)
    }
}

fn position(cursor: &[u8]) -> Option<f64> {
    let number: u64 = str::from_utf8(cursor).ok()?.parse().ok()?;
    Some(number.reverse_bits() as f64 / 2f64.powi(64))
}

fn cursor_near(position: f64) -> Vec<u8> {
    ((position * 2f64.powi(16)) as u16).reverse_bits().to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_first_step(cursor: &[u8]) -> Lane {
        Lane { cursor: cursor.into(), ..Lane::whole() }
    }

    #[test]
    fn lanes_begin_where_the_first_step_ended_and_leave_no_gap() {
        let mut lanes = after_first_step(&cursor_near(0.25)).split(1000, 4000, 3).unwrap();
        assert_eq!(lanes.iter().map(|lane| position(&lane.cursor).unwrap()).collect::<Vec<_>>(), [0.25, 0.5, 0.75]);
        assert_eq!((lanes[0].advance(&cursor_near(0.375), 500), lanes[0].is_done), (Some(500), false));
        assert_eq!((lanes[1].advance(&cursor_near(0.78), 1200), lanes[1].is_done), (Some(1000), true));
    }

    #[test]
    fn cursors_that_are_not_positions_are_neither_split_nor_credited() {
        assert!(after_first_step(b"3000").split(1000, 4000, 3).is_none());
        let mut lanes = after_first_step(&cursor_near(0.25)).split(1000, 4000, 3).unwrap();
        assert_eq!([lanes[0].advance(b"0", 1200), lanes[1].advance(&cursor_near(0.1), 1200)], [None, None]);
    }
}
