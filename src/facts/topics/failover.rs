//! Facts about a promotion, and whether the key had reached the node that was promoted.

use crate::evidence::{Happening, Key, Reading, Role, Span};
use crate::facts::life::Life;
use crate::facts::node::Node;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// A key that was idle this long when it was seen is older than any lag that its sighting shows.
const LONGER_THAN_LAG_MS: i64 = 60_000;

struct Promotion<'a, 'e> {
    stretch: &'a Stretch<'a, 'e>,
    when: Span,
    /// Where the old primary's stream stood at the sighting.
    sighted_offset: Option<u64>,
    /// The new primary had that stream up to here.
    received_offset: Option<u64>,
    /// What the old primary dropped when it rejoined, by a log.
    diverged_bytes: Option<u64>,
}

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let succession = &stretch.succession;
    sheet.set(Fact::Promoted, succession.promotion.map(|_| true).or(succession.is_steady.then_some(false)));
    sheet.set(Fact::PromotionUndated, succession.is_undated);
    sheet.set(Fact::PromotionWhen, succession.promotion);
    let Some(when) = succession.promotion.filter(|_| !sheet.holds(Fact::Resynced)) else { return };

    let promotion = Promotion::of(stretch, when);
    sheet.set(Fact::BytesBehind, promotion.diverged_bytes.or(promotion.lag()).filter(|&bytes| bytes > 0));
    sheet.set(Fact::SplitBrain, promotion.had_two_primaries());
    if let Some((key, life)) = stretch.subject {
        let kept = match &life.sighting {
            Some(sighting) => promotion.kept_what_was_sighted(key, life, sighting),
            None => stretch.seen.filter(|&seen| promotion.lacks_the_users_write(key, seen)).map(|_| false),
        };
        sheet.set(Fact::PromotionKeptKey, kept);
    }
}

fn offset(reading: &Reading) -> Option<u64> {
    reading.number("slave_repl_offset").or(reading.number("master_repl_offset"))
}

impl<'a, 'e> Promotion<'a, 'e> {
    fn of(stretch: &'a Stretch<'a, 'e>, when: Span) -> Self {
        let at_sighting = stretch.reading_at_sighting();
        let received_offset = at_sighting.and_then(|then| then.replication_id("master_replid")).and_then(|lineage| {
            let mut heirs =
                stretch.owner.readings.iter().rev().filter(|now| now.replication_id("master_replid2") == Some(lineage));
            heirs.find_map(|reading| reading.number("second_repl_offset")?.checked_sub(1))
        });
        let diverged_bytes =
            stretch.nodes.iter().flat_map(|node| node.happenings()).find_map(|event| match event.what {
                Happening::Diverged { bytes } if event.when.to >= when.from => Some(bytes),
                _ => None,
            });
        Self { stretch, when, sighted_offset: at_sighting.and_then(offset), received_offset, diverged_bytes }
    }

    fn lag(&self) -> Option<u64> {
        Some(self.sighted_offset?.saturating_sub(self.received_offset?))
    }

    /// Whether the key was seen on the old primary after the promotion.
    fn was_seen_late(&self) -> bool {
        let stretch = self.stretch;
        let on_the_old = stretch.seen_on.map_or(self.diverged_bytes.is_some(), |node| !node.is(stretch.owner));
        on_the_old && stretch.seen.is_some_and(|seen| seen.from > self.when.to)
    }

    fn had_two_primaries(&self) -> bool {
        let stretch = self.stretch;
        let leads_now = |node: &Node<'_>| {
            node.live().is_some_and(|live| live.unreached.is_none() && live.role == Some(Role::Primary))
        };
        let owner_led_already = (stretch.readings().first().zip(stretch.seen))
            .is_some_and(|(reading, seen)| reading.role() == Some(Role::Primary) && reading.at < seen.from);
        stretch.nodes.iter().filter(|node| leads_now(node)).count() > 1
            || self.was_seen_late()
            || (stretch.former_holder().is_some() && owner_led_already)
    }

    /// Whether the new primary continues another history than the one in which the key was seen, as it does after
    /// copying a primary that came back empty.
    fn may_have_resynced(&self) -> bool {
        let knows_lineage = |reading: &Reading| reading.replication_id("master_replid").is_some();
        self.received_offset.is_none() && self.stretch.reading_at_sighting().is_some_and(knows_lineage)
    }

    /// The user saw it written, and the new primary's own record has no such write.
    fn lacks_the_users_write(&self, key: &Key, seen: Span) -> bool {
        let owner = self.stretch.owner;
        // An AOF's base is dated to the second, and would hold a key that came within that second.
        let is_before_the_base = |spot: &Span| spot.to < seen.from.plus_ms(1000) && owner.has_current_aof();
        let spots = owner.blind_spots(key, Span::new(seen.from, self.stretch.span().to), |sees| sees.writes);
        (seen.to <= self.when.to || self.diverged_bytes.is_some()) && spots.iter().all(is_before_the_base)
    }

    fn kept_what_was_sighted(&self, key: &Key, life: &Life<'_>, sighting: &Observation<'_>) -> Option<bool> {
        let (owner, received) = (self.stretch.owner, self.received_offset);
        let on_new = || life.on(life.owner).filter(|seen| !seen.is_live_look());
        // What the new primary held later may have been written to it since.
        let as_replica = on_new().rfind(|seen| !seen.piece.loose && seen.when.from <= self.when.to);
        let offset_with_it = self
            .stretch
            .seen_on
            .filter(|_| !sighting.piece.loose)
            .and_then(|node| self.stretch.reading_since_sighting(node))
            .and_then(offset);
        if (sighting.node == life.owner && !sighting.piece.loose)
            || as_replica.is_some_and(Observation::shows_it_exists)
            || offset_with_it.is_some_and(|sent| received >= Some(sent))
        {
            return (!self.may_have_resynced()).then_some(true);
        }

        let miss = on_new().rfind(|seen| seen.shows_it_missing() && !seen.piece.loose && !seen.precedes(sighting));
        let offset_before_it = self.sighted_offset.filter(|_| sighting.change().is_some());
        let offset_without_it = miss.and_then(|miss| owner.latest(miss.when.to, offset)).or(offset_before_it);
        let stalled_before_it = offset_without_it.zip(received).is_some_and(|(then, received)| received <= then);
        let is_long_idle = sighting.held().and_then(|held| held.idle_ms) >= Some(LONGER_THAN_LAG_MS);
        let never_caught_up = !is_long_idle && self.lag() > Some(0);
        let until_promotion = Span::new(sighting.when.to.min(self.when.from), self.when.from);
        let never_recorded_it = !on_new().any(Observation::shows_it_exists)
            && owner.blind_spots(key, until_promotion, |sees| sees.writes).is_empty();
        (stalled_before_it || never_caught_up || never_recorded_it || self.was_seen_late()).then_some(false)
    }
}
