//! The time in which a key, or many keys, went, and the nodes on which it happened.

mod coverage;
mod succession;

use super::Inquiry;
use super::counter::{Counter, Interval, Rise};
use super::life::Life;
use super::node::{Node, Piece};
use super::observation::Observation;
use super::scene::Scene;
use crate::evidence::{Event, Key, Moment, Reading, Role, Span};
use succession::Succession;

pub(super) struct Stretch<'a, 'e> {
    pub scene: &'a Scene<'e>,
    pub inquiry: &'a Inquiry,
    /// `None` when the question is about many keys.
    pub subject: Option<(&'a Key, &'a Life<'e>)>,
    pub asked: &'a Node<'e>,
    pub owner: &'a Node<'e>,
    /// When the keys were last known to exist.
    pub seen: Option<Span>,
    /// The node on which evidence shows them then.
    pub seen_on: Option<&'a Node<'e>>,
    pub interval: Interval,
    /// The owner's shard, and the one that the key was seen on if it has moved.
    pub nodes: Vec<&'a Node<'e>>,
    /// Those of them that may have taken writes in the stretch.
    pub primaries: Vec<&'a Node<'e>>,
    pub succession: Succession,
}

/// Where and when to look. The nodes are indices into [`Scene::nodes`].
pub(super) struct Bounds {
    pub asked: usize,
    pub owner: usize,
    pub seen: Option<Span>,
    pub seen_on: Option<usize>,
    pub interval: Interval,
}

impl<'a, 'e> Stretch<'a, 'e> {
    pub fn of_key(scene: &'a Scene<'e>, inquiry: &'a Inquiry, key: &'a Key, life: &'a Life<'e>) -> Self {
        let (seen, seen_on) = (life.seen(inquiry), life.sighting.map(|sighting| sighting.node));
        let interval = interval_of_loss(scene, life, seen, inquiry.question.window);
        let bounds = Bounds { asked: life.asked, owner: life.owner, seen, seen_on, interval };
        Self { subject: Some((key, life)), ..Self::within(scene, inquiry, bounds) }
    }

    pub fn within(scene: &'a Scene<'e>, inquiry: &'a Inquiry, bounds: Bounds) -> Self {
        let Bounds { seen, interval, .. } = bounds;
        let (asked, owner) = (&scene.nodes[bounds.asked], &scene.nodes[bounds.owner]);
        let (seen_on, span) = (bounds.seen_on.map(|node| &scene.nodes[node]), interval.outer);
        let is_in_reach =
            |node: &&Node<'_>| node.shard == owner.shard || seen_on.is_some_and(|holder| holder.shard == node.shard);
        let nodes: Vec<_> = scene.nodes.iter().filter(is_in_reach).collect();
        // A node that is gone by the time of the stretch had no part in it.
        let was_around =
            |node: &Node<'_>| node.live().is_some() || node.readings.last().is_none_or(|last| last.at >= span.from);
        let took_writes = |node: &&Node<'e>| node.is(owner) || (node.may_have_led(span) && was_around(node));
        let primaries = nodes.iter().copied().filter(took_writes).collect();
        let (subject, succession) = (None, Succession::default());
        let stretch =
            Self { scene, inquiry, subject, asked, owner, seen, seen_on, interval, nodes, primaries, succession };
        Self { succession: Succession::during(&stretch), ..stretch }
    }

    pub fn life(&self) -> Option<&'a Life<'e>> {
        self.subject.map(|(_, life)| life)
    }

    /// Whether the question is about one key, and no record shows its removal.
    pub fn lacks_record(&self) -> bool {
        self.life().is_some_and(|life| life.record.is_none())
    }

    pub fn span(&self) -> Span {
        self.interval.outer
    }

    pub fn window(&self) -> Span {
        self.inquiry.question.window
    }

    /// The node on which evidence shows the keys, if that is not their owner now.
    pub fn former_holder(&self) -> Option<&'a Node<'e>> {
        self.seen_on.filter(|node| !node.is(self.owner))
    }

    pub fn events(&self) -> impl Iterator<Item = &'a (Piece<'e>, &'e Event)> + Clone {
        let span = self.span();
        self.primaries.iter().flat_map(|node| &node.events).filter(move |(_, event)| event.when.overlaps(span))
    }

    /// The owner's readings in the stretch, with the nearest one on each side.
    pub fn readings(&self) -> &'a [&'e Reading] {
        self.owner.readings_around(self.span())
    }

    /// What the owner's readings say at the end of the stretch.
    pub fn at_end<T>(&self, read: impl Fn(&'e Reading) -> Option<T>) -> Option<T> {
        self.owner.latest(self.readings().last().map_or(Moment::LATEST, |reading| reading.at), read)
    }

    /// A reading taken with the sighting, or the last one before it.
    pub fn reading_at_sighting(&self) -> Option<&'e Reading> {
        let (node, seen) = self.seen_on.zip(self.seen)?;
        match self.was_seen_changing() {
            true => node.with_role_before(seen.from.plus_ms(-1)),
            false => self.reading_with_sighting().or_else(|| node.with_role_before(seen.from)),
        }
    }

    /// A node's reading from the sighting, or its first one after it, which counts the write that made the key.
    pub fn reading_since_sighting(&self, node: &Node<'e>) -> Option<&'e Reading> {
        let (holder, seen) = self.seen_on.zip(self.seen)?;
        let later = &node.readings[node.readings.partition_point(|reading| reading.at <= seen.to)..];
        let with_it = self.reading_with_sighting().filter(|_| node.is(holder) && !self.was_seen_changing());
        with_it.or_else(|| later.iter().copied().find(|reading| reading.role().is_some()))
    }

    /// A recorded write is dated by a span, and a reading within that span can be from before the write or after it.
    fn was_seen_changing(&self) -> bool {
        self.life().and_then(|life| life.sighting).is_some_and(|sighting| sighting.change().is_some())
    }

    /// Only the look's own source can vouch that a reading is of the same run; another's may share just its second.
    pub fn reading_with_sighting(&self) -> Option<&'e Reading> {
        let seen = self.seen?;
        let is_with_it = |reading: &&Reading| seen.contains(reading.at) && reading.role().is_some();
        match self.life() {
            Some(life) => life.sighting?.piece.trace.readings.iter().rfind(is_with_it),
            None => self.seen_on?.readings.iter().copied().rfind(is_with_it),
        }
    }

    pub fn rise(&self, counter: Counter) -> Option<Rise> {
        self.rise_over(counter, self.interval)
    }

    /// The rise between the readings around the stretch.
    pub fn count(&self, counter: Counter) -> Option<u64> {
        self.rise(counter).map(|rise| rise.seen)
    }

    /// The rise on all primaries together.
    pub fn rise_over(&self, counter: Counter, interval: Interval) -> Option<Rise> {
        let on = |node: &Node<'_>| node.rise(counter, until_read(node, interval));
        let on_primaries: Vec<_> = self.primaries.iter().map(|node| on(node)).collect();
        // A replica counts its primary's commands again, but only its own expiries and evictions.
        let is_own_doing = counter == Counter::EVICTED || counter == Counter::EXPIRED;
        let asked_a_replica = !self.primaries.iter().any(|node| node.is(self.asked));
        let on_replica = if is_own_doing && asked_a_replica { on(self.asked) } else { None };
        let sum = on_primaries.iter().flatten().copied().chain(on_replica).reduce(Rise::plus)?;
        let has_all = !self.succession.has_unseen_primary && on_primaries.iter().all(Option::is_some);
        Some(Rise { complete: sum.complete && has_all, ..sum })
    }
}

/// Nodes are read at once, so one that is a replica by now may have been read a moment before the owner.
fn until_read(node: &Node<'_>, interval: Interval) -> Interval {
    let Interval { outer, inner } = interval;
    match node.live().and_then(|live| live.readings.last()) {
        Some(last) if last.role() == Some(Role::Replica) => {
            Interval { outer: Span::new(outer.from, outer.to.min(last.at)), inner }
        }
        _ => interval,
    }
}

fn interval_of_loss(scene: &Scene<'_>, life: &Life<'_>, seen: Option<Span>, window: Span) -> Interval {
    // What nothing dates counts as inside the window.
    let dated = |span: Span| {
        let to = span.to.bounded().unwrap_or(window.to);
        Span::new(span.from.bounded().unwrap_or(window.from.min(to)), to)
    };
    let end = dated(life.missed.map_or(Span::at(window.to), |missed| missed.when));
    // A replica's record is of when it heard, which can be long after, as when its primary was down.
    let dates_the_loss =
        |record: &Observation<'_>| record.change().is_some() && !scene.nodes[record.node].is_replica_at(record.when.to);
    let Interval { outer, inner } = match (life.record.filter(dates_the_loss), seen) {
        (Some(record), _) => Interval::between(dated(record.when), dated(record.when)),
        // What took a key that is back, before the window, is not in question.
        (None, Some(seen)) if life.missed.is_none() && life.is_back() && seen.to < window.from => {
            Interval::exactly(window)
        }
        // The user's word is about a time, so the window's start still bounds what can be ruled out.
        (None, Some(seen)) if life.sighting.is_none() => {
            Interval::between(seen.hull(Span::at(window.from.min(seen.to))), end)
        }
        (None, Some(seen)) => Interval::between(dated(seen), end),
        (None, None) => Interval::between(Span::at(window.from), end),
    };
    Interval { outer, inner: Span::new(inner.from, inner.to.min(window.to.plus_ms(slack_ms(window)))) }
}

/// How far from an end of the window a reading may be and still stand for it.
pub(super) fn slack_ms(window: Span) -> i64 {
    (window.ms() / 10).max(250)
}
