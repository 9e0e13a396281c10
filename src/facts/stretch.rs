//! The time in which a key, or many keys, went, and the nodes on which it happened.

use super::Inquiry;
use super::counter::{Counter, Interval, Rise};
use super::life::Life;
use super::node::{Node, Piece};
use super::scene::Scene;
use crate::evidence::{Event, Happening, Key, Moment, OriginKind, Reading, Role, Sees, Span};

const MOST_OUTAGE_MS: i64 = 10_000;

pub(super) struct Stretch<'a, 'e> {
    pub scene: &'a Scene<'e>,
    pub inquiry: &'a Inquiry,
    /// `None` when the question is about many keys.
    pub subject: Option<(&'a Key, &'a Life<'e>)>,
    pub asked: usize,
    pub owner: usize,
    /// When the keys were last known to exist, and on which node if evidence shows it.
    pub seen: Option<Span>,
    pub seen_on: Option<usize>,
    pub interval: Interval,
    /// Whether a node that we have no counters for may have been the primary.
    pub has_unseen_primary: bool,
}

impl<'a, 'e> Stretch<'a, 'e> {
    pub fn of_key(scene: &'a Scene<'e>, inquiry: &'a Inquiry, key: &'a Key, life: &'a Life<'e>) -> Self {
        let window = inquiry.question.window;
        let seen = life.seen(inquiry);
        let end = life.missed.map_or(Span::at(window.to), |missed| missed.when);
        // What nothing dates counts as inside the window.
        let dated = |span: Span| {
            let to = span.to.bounded().unwrap_or(window.to);
            Span::new(span.from.bounded().unwrap_or(window.from.min(to)), to)
        };
        let interval = match (life.record.filter(|record| record.change().is_some()), seen) {
            (Some(record), _) => Interval::between(dated(record.when), dated(record.when)),
            // What took a key that is back, before the window, is not in question.
            (None, Some(seen)) if life.missed.is_none() && life.present == Some(true) && seen.to < window.from => {
                Interval::exactly(window)
            }
            // The user's word is about a time, so the window's start still bounds what can be ruled out.
            (None, Some(seen)) if life.sighting.is_none() => {
                Interval::between(seen.hull(Span::at(window.from.min(seen.to))), dated(end))
            }
            (None, Some(seen)) => Interval::between(dated(seen), dated(end)),
            (None, None) => Interval::between(Span::at(window.from), dated(end)),
        };
        let interval = Interval {
            inner: Span::new(interval.inner.from, interval.inner.to.min(window.to.plus_ms(slack_ms(window)))),
            ..interval
        };
        let seen_on = life.sighting.map(|sighting| sighting.node);
        Self {
            scene,
            inquiry,
            subject: Some((key, life)),
            asked: life.asked,
            owner: life.owner,
            seen,
            seen_on,
            interval,
            has_unseen_primary: false,
        }
    }

    pub fn life(&self) -> Option<&'a Life<'e>> {
        self.subject.map(|(_, life)| life)
    }

    pub fn span(&self) -> Span {
        self.interval.outer
    }

    pub fn owner(&self) -> &'a Node<'e> {
        &self.scene.nodes[self.owner]
    }

    /// The owner's shard, and the one that the key was seen on if it has moved.
    pub fn nodes(&self) -> impl Iterator<Item = &'a Node<'e>> + Clone + use<'a, 'e> {
        let shards = [Some(self.owner), self.seen_on].map(|node| node.map(|node| self.scene.nodes[node].shard));
        self.scene.nodes.iter().filter(move |node| shards.contains(&Some(node.shard)))
    }

    /// The nodes that may have taken writes in the stretch.
    pub fn primaries(&self) -> impl Iterator<Item = &'a Node<'e>> + Clone + use<'a, 'e> {
        let (span, owner) = (self.span(), self.owner());
        // A node that is gone by the time of the stretch had no part in it.
        let was_around = move |node: &Node<'_>| {
            node.live().is_some() || node.readings.last().is_none_or(|last| last.at >= span.from)
        };
        self.nodes().filter(move |node| std::ptr::eq(*node, owner) || (node.may_have_led(span) && was_around(node)))
    }

    pub fn events(&self) -> impl Iterator<Item = &'a (Piece<'e>, &'e Event)> + Clone + use<'a, 'e> {
        let span = self.span();
        self.primaries().flat_map(|node| &node.events).filter(move |(_, event)| event.when.overlaps(span))
    }

    /// What the owner's readings say at the end of the stretch.
    pub fn at_end<T>(&self, read: impl Fn(&'e Reading) -> Option<T>) -> Option<T> {
        let closing = self.owner().readings_around(self.span()).last().map_or(Moment::LATEST, |reading| reading.at);
        self.owner().latest(closing, read)
    }

    /// A reading taken with the sighting, or the last one before it.
    pub fn reading_at_sighting(&self) -> Option<&'e Reading> {
        let (node, seen) = (&self.scene.nodes[self.seen_on?], self.seen?);
        let earlier =
            || node.readings.iter().rev().find(|reading| reading.at <= seen.from && reading.role().is_some()).copied();
        self.reading_with_sighting().or_else(earlier)
    }

    /// Only the look's own source can vouch that a reading is of the same run; another's may share just its second.
    pub fn reading_with_sighting(&self) -> Option<&'e Reading> {
        let is_with_it =
            |reading: &&Reading| self.seen.is_some_and(|seen| seen.contains(reading.at)) && reading.role().is_some();
        match self.life() {
            Some(life) => life.sighting?.piece.trace.readings.iter().rfind(is_with_it),
            None => self.scene.nodes[self.seen_on?].readings.iter().copied().rfind(is_with_it),
        }
    }

    pub fn rise(&self, counter: Counter) -> Option<Rise> {
        self.rise_over(counter, self.interval)
    }

    pub fn rise_over(&self, counter: Counter, interval: Interval) -> Option<Rise> {
        // Nodes are read at once, so one that is a replica by now may have been read a moment before the owner.
        let until_read = |node: &Node<'_>| match node.live().and_then(|live| live.readings.last()) {
            Some(last) if last.role() == Some(Role::Replica) => {
                Interval { outer: Span::new(interval.outer.from, interval.outer.to.min(last.at)), ..interval }
            }
            _ => interval,
        };
        let rises: Vec<_> = self.primaries().map(|node| node.rise(counter, until_read(node))).collect();
        // A replica counts its primary's commands again, but only its own expiries and evictions.
        let is_own_doing = counter == Counter::EVICTED || counter == Counter::EXPIRED;
        let asked = &self.scene.nodes[self.asked];
        let on_replica = asked
            .rise(counter, until_read(asked))
            .filter(|_| is_own_doing && !self.primaries().any(|node| std::ptr::eq(node, asked)));
        let sum = rises.iter().flatten().copied().chain(on_replica).reduce(Rise::plus)?;
        Some(Rise { complete: sum.complete && !self.has_unseen_primary && rises.iter().all(Option::is_some), ..sum })
    }

    /// The rise in those parts of the stretch in which the key's removal would have gone unrecorded.
    pub fn unrecorded_rise(&self, counter: Counter, sees: fn(Sees) -> bool) -> Option<Rise> {
        let unrecorded = self
            .life()
            .filter(|life| life.record.is_none())
            .and_then(|_| self.blind_spots(self.span(), sees).into_iter().reduce(Span::hull));
        let inner = self.interval.inner;
        let narrowed =
            |outer: Span| Interval { outer, inner: Span::new(inner.from.max(outer.from), inner.to.min(outer.to)) };
        self.rise_over(counter, unrecorded.map_or(self.interval, narrowed))
    }

    pub fn blind_spots(&self, span: Span, sees: fn(Sees) -> bool) -> Vec<Span> {
        let Some((key, _)) = self.subject.filter(|_| !self.has_unseen_primary) else { return vec![span] };
        self.primaries().flat_map(|node| node.blind_spots(key, span, sees)).collect()
    }

    /// Whether nothing that `counter` counts can have happened to the key in the span without being recorded.
    pub fn is_covered(&self, span: Span, sees: fn(Sees) -> bool, counter: Counter) -> bool {
        let is_quiet = |spot| self.rise_over(counter, Interval::exactly(spot)).and_then(Rise::at_most) == Some(0);
        let spots = self.blind_spots(span, sees);
        !spots.contains(&span) && spots.into_iter().all(|spot| is_quiet(spot) || self.is_recorders_lag(spot, span))
    }

    /// Whether another node than the owner may have taken writes after something happened.
    pub fn changed_primary_after(&self, when: Span) -> bool {
        let (owner, since) = (self.owner(), Span::new(when.to, Moment::LATEST));
        let was_promoted = owner
            .events
            .iter()
            .any(|(_, event)| matches!(event.what, Happening::Promoted { .. }) && event.when.to >= when.from);
        let was_replica = owner.readings_around(since).iter().any(|reading| reading.role() == Some(Role::Replica));
        let led_since = |node: &Node<'_>| {
            node.readings.iter().any(|reading| reading.role() == Some(Role::Primary) && reading.at >= when.from)
        };
        (was_promoted || was_replica) && owner.role_at(Moment::LATEST) == Some(Role::Primary)
            || self.nodes().any(|node| node.shard == owner.shard && !std::ptr::eq(node, owner) && led_since(node))
    }

    /// Whether the key cannot have been written and lost again in the span without some source noticing.
    pub fn kept_listening(&self, span: Span, sees: fn(Sees) -> bool) -> bool {
        let Some((key, _)) = self.subject else { return false };
        let is_quiet = |node: &Node<'_>, spot: Span| match node.rise(Counter::Writes, Interval::exactly(spot)) {
            // Across a restart the counters have a hole too, but a short one in which nothing was served.
            Some(writes) => writes.seen == 0 && (writes.complete || spot.ms() < MOST_OUTAGE_MS),
            None => false,
        };
        let has_died = |node: &Node<'_>, spot: Span| {
            let silent_since = node.readings.last().is_some_and(|last| last.at <= spot.from.plus_ms(1000));
            // The recorder was at work on the successor when it lost this node, so it was the node that went.
            let at_work = |piece: &Piece<'_>| {
                piece.kind() == OriginKind::Recording
                    && piece
                        .trace
                        .coverage
                        .iter()
                        .any(|coverage| coverage.span.encloses(Span::new(spot.from, spot.from.plus_ms(100))))
            };
            silent_since && !std::ptr::eq(node, self.owner()) && self.owner().pieces.iter().any(at_work)
        };
        self.nodes().filter(|node| node.may_have_led(span)).all(|node| {
            let mut spots = node.blind_spots(key, span, sees).into_iter();
            spots.all(|spot| is_quiet(node, spot) || has_died(node, spot) || self.is_recorders_lag(spot, span))
        })
    }

    /// A running recorder is always a moment behind the live look.
    fn is_recorders_lag(&self, spot: Span, span: Span) -> bool {
        let recordings = self.owner().pieces.iter().filter(|piece| piece.kind() == OriginKind::Recording);
        let gaps =
            recordings.flat_map(|piece| piece.trace.readings.windows(2).map(|pair| pair[1].at.ms_since(pair[0].at)));
        let interval_ms = gaps.filter(|&ms| ms > 50).min().unwrap_or(0).min(1000);
        spot.to == span.to && spot.ms() <= interval_ms * 3 / 2
    }
}

/// How far from an end of the window a reading may be and still stand for it.
pub(super) fn slack_ms(window: Span) -> i64 {
    (window.ms() / 10).max(250)
}
