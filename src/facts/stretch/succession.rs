//! Whether and when another node became primary.

use super::Stretch;
use crate::evidence::{Event, Happening, Moment, OriginKind, Role, Span};
use crate::facts::node::Node;
use crate::facts::role::{has_been_replica, has_changed, is_same_lineage, was_promoted_between};

#[derive(Default)]
pub(in crate::facts) struct Succession {
    /// When the owner became primary, if that bears on the stretch.
    pub promotion: Option<Span>,
    /// A node in question changed its role in this run, and nothing says when.
    pub is_undated: bool,
    /// The owner is known to have had one role throughout.
    pub is_steady: bool,
    /// A node that we have no counters for may have been the primary.
    pub has_unseen_primary: bool,
}

impl Succession {
    pub(super) fn during(stretch: &Stretch<'_, '_>) -> Self {
        let (owner, span) = (stretch.owner, stretch.span());
        let led_at_sighting =
            |node: &Node<'_>| node.shard == owner.shard && !node.is_replica_at(span.from) && !node.readings.is_empty();
        let kept_role = kept_its_role(owner, span) == Some(true);
        // The stretch of a record can lie well after the sighting, and after a failover between the two.
        let is_over = kept_role && stretch.seen.is_some_and(|seen| seen.to < span.from);
        let promotion = dated_promotion(stretch)
            .or_else(|| promotion_before_rejoining(stretch))
            .or(stretch.former_holder().is_some_and(led_at_sighting).then_some(span))
            .filter(|_| !is_over);
        let changed_at_some_time =
            |node: &Node<'_>| node.last_with_role().is_some_and(has_changed) && kept_its_role(node, span).is_none();
        let is_undated = promotion.is_none() && [owner, stretch.asked].into_iter().any(changed_at_some_time);
        let knows_predecessor = stretch.primaries.len() > 1;
        Self {
            promotion,
            is_undated,
            is_steady: !is_undated && kept_role,
            has_unseen_primary: is_undated
                || owner.is_replica_at(Moment::LATEST)
                || (promotion.is_some() && !knows_predecessor),
        }
    }
}

impl Stretch<'_, '_> {
    /// Whether another node than the owner may have taken writes after something happened.
    pub fn changed_primary_after(&self, when: Span) -> bool {
        let owner = self.owner;
        let was_promoted = owner.happenings().any(|event| is_promotion(event) && event.when.to >= when.from)
            || owner.was_read_as(Role::Replica, Span::new(when.to, Moment::LATEST));
        let led_since = |node: &Node<'_>| {
            let mut later = node.readings.iter().rev().take_while(|reading| reading.at >= when.from);
            later.any(|reading| reading.role() == Some(Role::Primary))
        };
        (was_promoted && owner.role_at(Moment::LATEST) == Some(Role::Primary))
            || self.nodes.iter().any(|node| node.shard == owner.shard && !node.is(owner) && led_since(node))
    }
}

fn is_promotion(event: &Event) -> bool {
    matches!(event.what, Happening::Promoted { .. })
}

/// Whether a node had one role throughout a span; `None` if nothing dates its last change.
fn kept_its_role(node: &Node<'_>, span: Span) -> Option<bool> {
    let mut readings = node.readings_around(span).iter().filter(|reading| reading.role().is_some());
    let last = readings.clone().next_back().filter(|last| last.at >= span.to)?;
    if readings.clone().any(|reading| reading.role() != last.role()) {
        return Some(false);
    }
    let kept_its_lineage = readings.next().is_some_and(|first| first.at <= span.from && is_same_lineage(first, last));
    // A Sentinel that we asked just now, or the log that the server is writing, knows the last change.
    let last_change = node.events.iter().rfind(|(piece, event)| {
        matches!(event.what, Happening::Promoted { .. } | Happening::Switched { .. } | Happening::Demoted { .. })
            && !piece.assumed
            && matches!(piece.kind(), OriginKind::Live | OriginKind::Log)
    });
    let changed_earlier = last_change.is_some_and(|(_, event)| event.when.to < span.from);
    let has_always_led = last.role() == Some(Role::Primary) && has_been_replica(last) == Some(false);
    (kept_its_lineage || changed_earlier || has_always_led).then_some(true)
}

/// The date that a server's log, the readings and a Sentinel agree on, in that order of trust.
fn dated_promotion(stretch: &Stretch<'_, '_>) -> Option<Span> {
    let readings = stretch.readings().iter().filter(|reading| reading.role().is_some());
    let mut pairs = readings.clone().zip(readings.skip(1));
    let between_readings = pairs.find(|(before, after)| was_promoted_between(before, after));
    let logged = |is_wanted: fn(&Event) -> bool| {
        let mut events = stretch.nodes.iter().flat_map(|node| node.happenings());
        events.rfind(|event| is_wanted(event) && event.when.overlaps(stretch.span())).map(|event| event.when)
    };
    let dates = [
        logged(is_promotion),
        between_readings.map(|(before, after)| Span::new(before.at, after.at)),
        logged(|event| matches!(event.what, Happening::Switched { .. })),
    ];
    dates.into_iter().flatten().reduce(|best, other| best.intersection(other).unwrap_or(best))
}

/// A deposed primary that only rejoins in the stretch loses its writes then, however long ago it was replaced.
fn promotion_before_rejoining(stretch: &Stretch<'_, '_>) -> Option<Span> {
    let mut events = stretch.owner.happenings();
    let is_rejoining =
        |event: &Event| matches!(event.what, Happening::Diverged { .. }) && event.when.overlaps(stretch.span());
    let has_rejoined = events.clone().any(is_rejoining);
    events.rfind(|event| has_rejoined && is_promotion(event)).map(|event| event.when)
}
