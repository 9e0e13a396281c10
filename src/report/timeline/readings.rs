//! What a node's readings show between them: changes of role and settings, and stretches in which a counter rose.

use super::Line;
use crate::evidence::{Reading, Span};
use crate::facts::counter::Counter;
use crate::facts::diff::{Shift, shifts};
use crate::facts::series::{Epoch, Series};
use crate::phrase::{self, Calendar};
use crate::report::diff;

/// Each counter, its name for programs, and what it counts.
const COUNTERS: [(Counter, &str, &str); 7] = [
    (Counter::EVICTED, "evictions", "eviction"),
    (Counter::EXPIRED, "expiries", "expired key"),
    (Counter::FieldExpiries, "field_expiries", "expired hash field"),
    (Counter::Deletes, "deletes", "delete command"),
    (Counter::Flushes, "flushes", "flush command"),
    (Counter::Swaps, "swaps", "SWAPDB command"),
    (Counter::Refusals, "refusals", "refused write"),
];

/// Rises are joined across pauses shorter than this share of the readings' time, which bounds their number.
const MOST_EPISODES: i64 = 20;
/// A fall in the number of keys is shown from this share, and this many keys.
const NOTABLE_FALL: (u64, u64) = (10, 50);

/// Each line comes with the reading that shows it.
pub(super) fn lines<'e>(series: &Series<'e>, window: Span, calendar: Calendar) -> Vec<(&'e Reading, Line)> {
    let readings: Vec<_> = series.epochs.iter().flat_map(|epoch| &epoch.readings).copied().collect();
    let mut lines = Vec::new();
    for pair in readings.windows(2) {
        let found = shifts(pair[0], pair[1])
            .into_iter()
            .filter_map(|found| shift(&found, calendar))
            .chain(fall(pair[0], pair[1]));
        lines.extend(found.map(|line| (pair[1], line.at(between(pair[0], pair[1])))));
    }
    for (index, epoch) in series.epochs.iter().enumerate() {
        for (counter, name, noun) in COUNTERS {
            let steps = steps(epoch, counter, index > 0, window);
            let all = steps.iter().map(|step| step.when).reduce(Span::hull);
            let longest_pause_ms = all.map_or(0, |all| all.ms() / MOST_EPISODES);
            let episodes = steps.chunk_by(|before, after| after.when.from.ms_since(before.when.to) <= longest_pause_ms);
            lines.extend(
                episodes.map(|steps| (steps[0].reading, Line { how: Some(name), ..episode(steps, noun, calendar) })),
            );
        }
    }
    lines
}

fn between(before: &Reading, after: &Reading) -> Span {
    Span::at(before.at).hull(Span::at(after.at))
}

fn shift(shift: &Shift, calendar: Calendar) -> Option<Line> {
    let kind = match shift {
        // The node's runs tell it, more closely dated.
        Shift::Restart { .. } => return None,
        Shift::CountersReset => "counters_reset",
        Shift::Role { .. } => "role_changed",
        Shift::FullResync => "full_resync",
        Shift::FullResyncServed { .. } => "full_resync_served",
        Shift::ClockJump { .. } => "clock_jump",
        Shift::Setting { .. } => "setting_changed",
    };
    // The other lines are phrases, and not sentences.
    let sentence = diff::describe(shift, calendar);
    let phrase = sentence.trim_end_matches('.');
    Some(Line::new(kind, phrase.strip_prefix("It").map_or(phrase.into(), |rest| format!("it{rest}"))))
}

fn fall(before: &Reading, after: &Reading) -> Option<Line> {
    let (before, after) = (before.keys()?, after.keys()?);
    let lost = before.checked_sub(after).filter(|&lost| lost >= (before / NOTABLE_FALL.0).max(NOTABLE_FALL.1))?;
    let text = format!("keys fell from {} to {}", phrase::count(before), phrase::count(after));
    Some(Line { count: Some(lost), ..Line::new("keys_fell", text) })
}

/// A rise between two readings.
struct Step<'e> {
    when: Span,
    rise: u64,
    reading: &'e Reading,
}

/// A total since a start or reset is a rise too, if that lies among the readings or in the window.
fn steps<'e>(epoch: &Epoch<'e>, counter: Counter, follows_readings: bool, window: Span) -> Vec<Step<'e>> {
    let zero = epoch.zero.filter(|zero| follows_readings || window.contains(zero.from));
    let mut last = zero.map(|zero| (zero.from, 0));
    let step = |&reading: &&'e Reading| {
        let value = counter.read(reading)?;
        let (at, before) = last.replace((reading.at, value))?;
        Some(Step { when: Span::at(at).hull(Span::at(reading.at)), rise: value.checked_sub(before)?, reading })
    };
    epoch.readings.iter().filter_map(step).filter(|step| step.rise > 0 && step.when.overlaps(window)).collect()
}

fn episode(steps: &[Step<'_>], noun: &str, calendar: Calendar) -> Line {
    let when = steps[0].when.hull(steps[steps.len() - 1].when);
    let total = steps.iter().fold(0, |sum: u64, step| sum.saturating_add(step.rise));
    let mut text = phrase::counted(total, noun);
    let rate = |rise: u64, when: Span| rise as f64 / when.ms().max(100) as f64;
    let fastest = steps.iter().max_by(|a, b| rate(a.rise, a.when).total_cmp(&rate(b.rise, b.when)));
    if let Some(peak) = fastest.filter(|peak| peak.rise >= 10 && rate(peak.rise, peak.when) > 5.0 * rate(total, when)) {
        text += &format!(", {} of them {}", phrase::count(peak.rise), calendar.when(peak.when));
    }
    Line { count: Some(total), ..Line::new("counter_rose", text).at(when) }
}
