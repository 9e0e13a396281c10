//! The deepest fall in the number of keys, which is what a question about many keys is about.

use super::counter::{Counter, Interval};
use super::node::Node;
use super::stretch::{Bounds, slack_ms};
use super::{Inquiry, Scene};
use crate::evidence::{Question, Reading, Span};

/// A smaller fall than this is ordinary turnover.
const NOTABLE_SHARE: f64 = 0.1;
/// Counts closer than this come from one look.
const SAME_LOOK_MS: i64 = 50;

#[derive(Clone, Copy)]
pub(super) struct Size {
    when: Span,
    node: usize,
    pub keys: u64,
}

#[derive(Default)]
pub(super) struct Fall {
    shard: usize,
    pub before: Option<Size>,
    pub after: Option<Size>,
    /// The count at the start of the window.
    pub baseline: Option<Size>,
}

impl Fall {
    /// The fall on the shard that lost most.
    pub fn deepest(scene: &Scene<'_>, inquiry: &Inquiry) -> Self {
        let window = inquiry.question.window;
        let upheaval = |fall: &Self| {
            let primary = &scene.nodes[scene.primary(fall.shard)];
            let count = |counter| primary.rise(counter, Interval::exactly(window)).map(|rise| rise.seen);
            let restarted = primary.restarted_after(Span::at(window.from));
            (fall.lost().filter(|_| fall.is_notable()), restarted, count(Counter::Flushes), count(Counter::EVICTED))
        };
        scene.shards().into_iter().map(|shard| Self::on(scene, inquiry, shard)).max_by_key(upheaval).unwrap_or_default()
    }

    fn on(scene: &Scene<'_>, inquiry: &Inquiry, shard: usize) -> Self {
        let (window, slack) = (inquiry.question.window, slack_ms(inquiry.question.window));
        let mut sizes = sizes(scene, &inquiry.question, shard);
        sizes.retain(|size| size.when.from <= window.to.plus_ms(slack));
        sizes.drain(..sizes.iter().rposition(|size| size.when.to <= window.from).unwrap_or(0));

        let start = inquiry.seen.map_or(window.from, |seen| seen.to.max(window.from));
        // A reading that is the look at the end is no baseline, however short the window.
        let is_baseline = |size: &Size| {
            size.keys > 0
                && size.when.from <= start.plus_ms(slack.max(1000))
                && size.when.to.plus_ms(SAME_LOOK_MS) < window.to
        };
        let mut fall = Self { shard, baseline: sizes.first().copied().filter(is_baseline), ..Self::default() };
        let Some(&(mut peak)) = sizes.first() else { return fall };
        for size in sizes {
            let is_apart = peak.when.to.plus_ms(SAME_LOOK_MS) < size.when.from;
            if is_apart && fall.lost() < Some(peak.keys.saturating_sub(size.keys)) {
                (fall.before, fall.after) = (Some(peak), Some(size));
            }
            if size.keys >= peak.keys {
                peak = size;
            }
        }
        fall
    }

    pub fn lost(&self) -> Option<u64> {
        Some(self.before?.keys.saturating_sub(self.after?.keys))
    }

    pub fn share(&self) -> Option<f64> {
        Some(self.lost()? as f64 / self.before?.keys.max(1) as f64)
    }

    fn is_notable(&self) -> bool {
        self.share() >= Some(NOTABLE_SHARE)
    }

    /// The fall's own time if it is notable, and else the whole window.
    pub fn bounds(&self, scene: &Scene<'_>, inquiry: &Inquiry) -> Bounds {
        let window = inquiry.question.window;
        let (before, after) = if self.is_notable() { (self.before, self.after) } else { (self.baseline, None) };
        let start = before.map_or(Span::at(window.from), |size| size.when);
        let owner = scene.primary(self.shard);
        Bounds {
            asked: if scene.nodes[0].shard == self.shard { 0 } else { owner },
            owner,
            seen: before.map(|size| size.when).or(inquiry.seen),
            seen_on: before.map(|size| size.node),
            interval: Interval::between(start, after.map_or(Span::at(window.to), |size| size.when)),
        }
    }
}

/// How many keys the question is about, over time.
fn sizes(scene: &Scene<'_>, question: &Question, shard: usize) -> Vec<Size> {
    let mut readings = scene.shard(shard).flat_map(|node| &scene.nodes[node].readings);
    // A user who names no database, on a server that keeps its keys in another, means the whole server.
    let db_is_used = readings.any(|reading| reading.db(question.db).is_some_and(|db| db.keys > 0));
    let keys_in = |reading: &Reading| if db_is_used { Some(reading.db(question.db)?.keys) } else { reading.keys() };
    let primary = scene.primary(shard);
    let mut sizes = Vec::new();
    for index in scene.shard(shard) {
        let node = &scene.nodes[index];
        let stands_in = index == primary || (index == 0 && scene.nodes[primary].readings.is_empty());
        let counts = match question.pattern {
            Some(_) => matching(node, question),
            None => counted(node, question.window, stands_in, keys_in),
        };
        sizes.extend(counts.into_iter().map(|(when, keys)| Size { when, node: index, keys }));
    }
    sizes.sort_by_key(|size| size.when.from);
    sizes
}

fn matching(node: &Node<'_>, question: &Question) -> Vec<(Span, u64)> {
    (node.pieces.iter().filter_map(|piece| piece.trace.census.as_ref()))
        .filter(|census| Some(&census.pattern) == question.pattern.as_ref() && census.db == question.db)
        .filter(|census| census.scanned > 0.0)
        .map(|census| (census.when, (census.matched as f64 / census.scanned) as u64))
        .collect()
}

/// The counts in readings and files. A replica's are used only where it `stands_in` for the shard.
fn counted(
    node: &Node<'_>,
    window: Span,
    stands_in: bool,
    keys_in: impl Fn(&Reading) -> Option<u64>,
) -> Vec<(Span, u64)> {
    let in_files = node.pieces.iter().filter(|piece| piece.is_dataset()).flat_map(|piece| &piece.trace.readings);
    let mut dated =
        node.readings.iter().copied().chain(in_files).filter(|reading| reading.at.bounded().is_some()).peekable();
    if dated.peek().is_some() {
        let speaking = dated.filter(|reading| stands_in || !node.is_replica_at(reading.at));
        return speaking.filter_map(|reading| Some((Span::at(reading.at), keys_in(reading)?))).collect();
    }
    // Two pastes without times stand for the two ends of the window.
    let ends = node.pieces.iter().filter(|piece| !piece.is_dataset()).filter_map(|piece| {
        let mut pasted = piece.undated().filter_map(&keys_in);
        Some([(Span::at(window.from), pasted.next()?), (Span::at(window.to), pasted.next_back()?)])
    });
    ends.flatten().collect()
}
