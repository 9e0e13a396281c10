//! Facts about the loss of many keys: the deepest fall in their number, and what accounts for it.

use super::counter::{Counter, Interval};
use super::scene::Scene;
use super::stretch::{Stretch, slack_ms};
use super::{Fact, Inquiry, Sheet};
use crate::evidence::{Happening, Reading, Removal, Role, Span};

/// A smaller fall than this is ordinary turnover.
const NOTABLE_SHARE: f64 = 0.1;

#[derive(Clone, Copy)]
struct Size {
    when: Span,
    node: usize,
    keys: u64,
}

pub(super) struct Fall {
    shard: usize,
    before: Option<Size>,
    after: Option<Size>,
    baseline: Option<Size>,
}

impl Fall {
    /// The fall on the shard that lost most.
    pub fn deepest(scene: &Scene<'_>, inquiry: &Inquiry) -> Self {
        let falls = scene.shards().into_iter().map(|shard| Self::on(scene, inquiry, shard));
        let window = Interval::exactly(inquiry.question.window);
        let upheaval = |fall: &Self| {
            let primary = &scene.nodes[scene.primary(fall.shard)];
            let restarted = primary.runs.iter().any(|run| run.start.from >= window.outer.from);
            let [flushes, evictions] =
                [Counter::Flushes, Counter::EVICTED].map(|counter| primary.rise(counter, window).map(|rise| rise.seen));
            (fall.lost().filter(|_| fall.share() >= Some(NOTABLE_SHARE)), restarted, flushes, evictions)
        };
        falls.max_by_key(upheaval).unwrap_or(Self { shard: 0, before: None, after: None, baseline: None })
    }

    fn on(scene: &Scene<'_>, inquiry: &Inquiry, shard: usize) -> Self {
        let (window, slack) = (inquiry.question.window, slack_ms(inquiry.question.window));
        let mut sizes = sizes(scene, inquiry, shard);
        sizes.retain(|size| size.when.from <= window.to.plus_ms(slack));
        let start = inquiry.seen.map_or(window.from, |seen| seen.to.max(window.from));
        let first = sizes.iter().rposition(|size| size.when.to <= window.from).unwrap_or(0);
        let sizes = sizes.get(first..).unwrap_or_default();
        // A reading that is the look at the end is no baseline, however short the window.
        let baseline = sizes
            .first()
            .filter(|size| {
                size.keys > 0
                    && size.when.from <= start.plus_ms(slack.max(1000))
                    && size.when.to.plus_ms(50) < window.to
            })
            .copied();

        let (mut fall, mut peak) = (Self { shard, before: None, after: None, baseline }, None);
        for &size in sizes {
            let before = *peak.get_or_insert(size);
            let is_apart = before.when.to.plus_ms(50) < size.when.from;
            if is_apart && fall.lost().is_none_or(|lost| before.keys.saturating_sub(size.keys) > lost) {
                (fall.before, fall.after) = (Some(before), Some(size));
            }
            peak = Some(if size.keys >= before.keys { size } else { before });
        }
        fall
    }

    fn lost(&self) -> Option<u64> {
        Some(self.before?.keys.saturating_sub(self.after?.keys))
    }

    fn share(&self) -> Option<f64> {
        Some(self.lost()? as f64 / self.before?.keys.max(1) as f64)
    }

    pub fn stretch<'a, 'e>(&self, scene: &'a Scene<'e>, inquiry: &'a Inquiry) -> Stretch<'a, 'e> {
        let window = inquiry.question.window;
        let notable = self.before.zip(self.after).filter(|_| self.share() >= Some(NOTABLE_SHARE));
        let sighting = notable.map(|(before, _)| before).or(self.baseline).filter(|size| size.keys > 0);
        let start = sighting.map_or(Span::at(window.from), |size| size.when);
        let owner = scene.primary(self.shard);
        Stretch {
            scene,
            inquiry,
            subject: None,
            asked: if scene.nodes[0].shard == self.shard { 0 } else { owner },
            owner,
            seen: sighting.map(|size| size.when).or(inquiry.seen),
            seen_on: sighting.map(|size| size.node),
            interval: Interval::between(start, notable.map_or(Span::at(window.to), |(_, after)| after.when)),
            has_unseen_primary: false,
        }
    }

    pub fn fill(&self, sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
        sheet.set(Fact::Baseline, self.baseline.is_some());
        sheet.set(Fact::KeysBefore, self.before.map(|size| size.keys));
        sheet.set(Fact::KeysAfter, self.after.map(|size| size.keys));
        sheet.set(Fact::LostShare, self.share());

        let counts = |facts: [Fact; 3]| facts.map(|fact| sheet.number(fact));
        let certain = counts([Fact::EvictionsAtLeast, Fact::ExpiriesAtLeast, Fact::RemovalsAtLeast]);
        let seen = counts([Fact::EvictionsSeen, Fact::ExpiriesSeen, Fact::RemovalsSeen]);
        let recorded = tallies(stretch, seen);
        let narrowed = recorded.filter(|_| stretch.inquiry.question.pattern.is_some()).map(|counts| counts.map(Some));
        let joined = |index: usize| certain[index].map(|count| count.max(recorded.map_or(0.0, |counts| counts[index])));
        let [evicted, expired, removed] = narrowed.unwrap_or(std::array::from_fn(joined));
        let most = narrowed.unwrap_or(seen);
        let keys = self
            .before
            .map(|size| size.keys)
            .into_iter()
            .chain(stretch.at_end(|reading| size_of(reading, stretch.inquiry, true)))
            .max();
        let per_key = |count: Option<f64>| count.zip(keys).map(|(count, keys)| count / keys.max(1) as f64);
        sheet.set(Fact::EvictedShare, per_key(evicted));
        let turnover = most[0]
            .zip(most[1])
            .map(|(evicted, expired)| evicted + expired + most[2].unwrap_or(0.0).max(removed.unwrap_or(0.0)));
        sheet.set(Fact::TurnoverShare, per_key(turnover));
        // One command can remove many keys, so the fall itself can be more than all that was counted.
        let went = [evicted, expired, removed]
            .into_iter()
            .flatten()
            .sum::<f64>()
            .max(self.lost().unwrap_or(0) as f64)
            .max(1.0);
        sheet.set(Fact::FallByEviction, evicted.map(|evicted| evicted / went));
        sheet.set(Fact::FallByExpiry, expired.map(|expired| expired / went));
    }
}

/// How many keys the question is about, over time.
fn sizes(scene: &Scene<'_>, inquiry: &Inquiry, shard: usize) -> Vec<Size> {
    let question = &inquiry.question;
    let mut sizes = Vec::new();
    let db_is_used = scene
        .shard(shard)
        .flat_map(|node| &scene.nodes[node].readings)
        .any(|reading| reading.db(question.db).is_some_and(|db| db.keys > 0));
    for index in scene.shard(shard) {
        let node = &scene.nodes[index];
        let speaks = |at| {
            node.role_at(at) != Some(Role::Replica)
                || scene.primary(shard) == index
                || (index == 0 && scene.nodes[scene.primary(shard)].readings.is_empty())
        };
        if let Some(pattern) = &question.pattern {
            let counts = node
                .pieces
                .iter()
                .filter_map(|piece| piece.trace.census.as_ref())
                .filter(|census| census.pattern == *pattern && census.db == question.db && census.scanned > 0.0);
            sizes.extend(counts.map(|census| Size {
                when: census.when,
                node: index,
                keys: (census.matched as f64 / census.scanned) as u64,
            }));
        } else {
            let size = |reading: &&Reading| {
                Some(Size { when: Span::at(reading.at), node: index, keys: size_of(reading, inquiry, db_is_used)? })
            };
            let in_files =
                node.pieces.iter().filter(|piece| piece.is_dataset()).flat_map(|piece| &piece.trace.readings);
            let dated: Vec<_> = node
                .readings
                .iter()
                .copied()
                .chain(in_files)
                .filter(|reading| reading.at.bounded().is_some())
                .collect();
            sizes.extend(dated.iter().filter(|reading| speaks(reading.at)).filter_map(size));
            // Two pastes without times stand for the two ends of the window.
            for piece in node.pieces.iter().filter(|piece| dated.is_empty() && !piece.is_dataset()) {
                let mut pasted = piece.undated().filter_map(|reading| size(&reading));
                let ends = pasted
                    .next()
                    .zip(pasted.next_back())
                    .into_iter()
                    .flat_map(|(first, last)| [(first, question.window.from), (last, question.window.to)]);
                sizes.extend(ends.map(|(size, at)| Size { when: Span::at(at), ..size }));
            }
        }
    }
    sizes.sort_by_key(|size| size.when.from);
    sizes
}

fn size_of(reading: &Reading, inquiry: &Inquiry, db_is_used: bool) -> Option<u64> {
    if db_is_used { Some(reading.db(inquiry.question.db)?.keys) } else { reading.keys() }
        .filter(|_| inquiry.question.pattern.is_none())
}

/// The evictions, expiries and other removals that a source recorded one by one. Records that name no cause are
/// put down to one as far as the counts `seen` of the others cannot explain them.
fn tallies(stretch: &Stretch<'_, '_>, seen: [Option<f64>; 3]) -> Option<[f64; 3]> {
    let mut sums = None;
    for (_, event) in stretch.events() {
        let Happening::Removals { db, how, count } = &event.what else { continue };
        let index = match how {
            _ if db.is_some_and(|db| db != stretch.inquiry.question.db) => continue,
            Removal::Evicted => 0,
            Removal::Expired | Removal::FieldsExpired => 1,
            Removal::Unattributed { .. } => 3,
            _ => 2,
        };
        sums.get_or_insert([0.0; 4])[index] += *count as f64;
    }
    let sums = sums?;
    let explained = seen.iter().copied().sum::<Option<f64>>();
    let surplus =
        |index: usize| explained.zip(seen[index]).map_or(0.0, |(all, own)| (sums[3] - (all - own)).clamp(0.0, own));
    Some(std::array::from_fn(|index| sums[index] + surplus(index)))
}
