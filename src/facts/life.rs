//! Follows one key through the evidence: where it is, when it was last seen, and its latest disappearance.

use super::Inquiry;
use super::counter::{Counter, Interval};
use super::scene::{Observation, Observed, Scene};
use crate::evidence::{Change, Finding, Held, Key, Moment, OriginKind, Removal, Role, Span, Ttl};

impl<'e> Observation<'e> {
    pub fn held(&self) -> Option<&'e Held> {
        if let Observed::Look(Finding::Present(held)) = self.what { Some(held) } else { None }
    }

    pub fn change(&self) -> Option<&'e Change> {
        if let Observed::Change(change, _) = self.what { Some(change) } else { None }
    }

    pub fn shows_it_exists(&self) -> bool {
        self.held().is_some()
            || self.change().is_some_and(|change| !matches!(change, Change::Removed(_) | Change::Targeted { .. }))
    }

    pub fn shows_it_missing(&self) -> bool {
        matches!(self.what, Observed::Look(Finding::Absent | Finding::Stale))
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.what, Observed::Look(Finding::Stale))
            || matches!(self.change(), Some(Change::Removed(how)) if *how != Removal::Migrated)
    }

    pub fn type_name(&self) -> Option<&'e str> {
        match self.change() {
            Some(Change::Written { type_name, .. }) => type_name.as_deref(),
            _ => self.held()?.type_name.as_deref(),
        }
    }

    /// Whether it certainly came before the other.
    pub fn precedes(&self, other: &Self) -> bool {
        let (is_look, other_is_look) = (self.change().is_none(), other.change().is_none());
        match self.piece.is(&other.piece) {
            true if is_look == other_is_look => self.order < other.order,
            // An AOF's looks are its base, which all its records follow.
            true if self.piece.kind() == OriginKind::Aof => is_look,
            _ if self.is_live_look() != other.is_live_look()
                && self.piece.kind() != OriginKind::Live
                && self.when.from <= other.when.to =>
            {
                other.is_live_look()
            }
            _ => self.when.to < other.when.from || (other.is_live_look() && is_look && !self.is_live_look()),
        }
    }

    pub fn is_live_look(&self) -> bool {
        self.piece.kind() == OriginKind::Live && self.change().is_none()
    }
}

/// The key's latest disappearance, or the time in which one could have gone unseen.
pub(super) struct Life<'e> {
    /// What is known of the key in the database asked about, roughly in order.
    pub observations: Vec<Observation<'e>>,
    /// The node that was asked for it, and the one that takes its writes.
    pub asked: usize,
    pub owner: usize,
    pub present: Option<bool>,
    /// What says so.
    pub latest: Option<Observation<'e>>,
    pub sighting: Option<Observation<'e>>,
    pub record: Option<Observation<'e>>,
    /// The first thing after the sighting that shows it gone or replaced.
    pub missed: Option<Observation<'e>>,
}

impl<'e> Life<'e> {
    pub fn follow(scene: &Scene<'e>, inquiry: &Inquiry, key: &Key) -> Self {
        let all = scene.observations(key).iter().filter(|seen| seen.db.is_none_or(|db| db == inquiry.question.db));
        let (asked, owner) = locate(scene, key, all.clone());
        // In a cluster a key can have been on any node; elsewhere another shard is another server.
        let in_reach = |seen: &&Observation<'_>| {
            scene.nodes[seen.node].shard == scene.nodes[owner].shard
                || !seen.piece.trace.slots.is_empty()
                || seen.piece.trace.identity.cluster_id.is_some()
        };
        let mut observations: Vec<_> = all.filter(in_reach).copied().collect();
        observations.sort_by_key(|seen| (seen.is_live_look(), seen.when.from));
        let mut life = Self {
            observations,
            asked,
            owner,
            present: None,
            latest: None,
            sighting: None,
            record: None,
            missed: None,
        };
        life.find_state(scene);
        life.find_disappearance(scene, inquiry);
        life
    }

    /// Whether an observation speaks for the shard. A replica's may be out of date.
    fn is_authoritative(&self, scene: &Scene<'_>, seen: &Observation<'_>) -> bool {
        let node = &scene.nodes[seen.node];
        let deposed = seen.is_live_look() && seen.node != self.owner;
        let alone = scene.shard(node.shard).count() == 1;
        alone || (!deposed && node.role_at(seen.when.to) != Some(Role::Replica))
    }

    pub fn last_on(&self, node: usize) -> Option<Observation<'e>> {
        let tells = |seen: &&Observation<'_>| {
            seen.node == node && (seen.shows_it_exists() || seen.shows_it_missing() || seen.is_removal())
        };
        last(self.observations.iter().filter(tells))
    }

    fn find_state(&mut self, scene: &Scene<'_>) {
        let is_live = scene.nodes[0].live().is_some();
        let on = |node| self.last_on(node).filter(|seen| !is_live || seen.is_live_look());
        let (here, at_owner) = (on(self.asked), on(self.owner));
        let was_here = self.observations.iter().any(|seen| seen.node == self.asked && seen.shows_it_exists());
        // A replica's word that a key is missing counts only with its primary's, or if the replica itself lost it.
        self.latest = here
            .filter(|here| here.shows_it_exists() || here.is_removal() || at_owner.is_some() || was_here)
            .or(at_owner);
        self.present = self.latest.map(|seen| seen.shows_it_exists());
    }

    fn find_disappearance(&mut self, scene: &Scene<'e>, inquiry: &Inquiry) {
        let window = inquiry.question.window;
        let trusted: Vec<_> =
            self.observations.iter().filter(|seen| self.is_authoritative(scene, seen)).copied().collect();
        let in_time = |seen: &&Observation<'_>| seen.when.from <= window.to;
        // What the key was like at the end of the window, which for a past window is not what it is like now.
        let at_end = last(
            trusted
                .iter()
                .filter(in_time)
                .filter(|seen| seen.shows_it_exists() || seen.shows_it_missing() || seen.is_removal()),
        );
        let went_later = self.present == Some(false) && at_end.is_some_and(|seen| seen.shows_it_exists());
        let is_back = if went_later {
            last(trusted.iter().filter(|s| s.shows_it_exists())).is_some_and(|s| s.when.to >= window.to)
        } else {
            self.present == Some(true)
                || (self.present.is_some() && self.last_on(self.owner).is_some_and(|s| s.shows_it_exists()))
        };

        let removals = self.observations.iter().filter(|seen| seen.is_removal()).filter(in_time);
        let followed = |removal: &Observation<'_>| {
            let again = |seen: &Observation<'_>| seen.shows_it_exists() && removal.precedes(seen);
            trusted.iter().any(again)
                || (inquiry.seen.is_some_and(|seen| seen.from > removal.when.to) && !removal.piece.current)
        };
        let relevant = |removal: &&Observation<'_>| {
            if is_back { removal.when.to >= window.from && !removal.is_live_look() } else { !followed(removal) }
        };
        self.record = best_record(removals.filter(relevant), |seen| self.is_authoritative(scene, seen));

        let sightings = || self.observations.iter().filter(|seen| seen.shows_it_exists());
        let before = |end: &Observation<'e>| {
            let earlier =
                || sightings().filter(|seen| seen.precedes(end) || (!end.precedes(seen) && !seen.is_live_look()));
            last(earlier().filter(|seen| self.is_authoritative(scene, seen))).or(last(earlier()))
        };
        let (sighting, missed) = if is_back {
            let after_record = |seen: &&Observation<'_>| {
                self.record.is_none_or(|record| {
                    record.precedes(seen) && sightings().any(|s| record.precedes(s) && s.precedes(seen))
                })
            };
            let was_seen = |seen: &&Observation<'e>| {
                before(seen).is_some() || inquiry.seen.is_some_and(|user| user.to < seen.when.from)
            };
            let replaced = |seen: &&Observation<'e>| {
                seen.type_name().zip(before(seen).and_then(|old| old.type_name())).is_some_and(|(new, old)| new != old)
            };
            let lapses = trusted.iter().filter(|seen| seen.when.overlaps(window)).filter(after_record);
            let lapse = last(lapses.filter(|seen| (seen.shows_it_missing() && was_seen(seen)) || replaced(seen)));
            // With no lapse, the whole time that it was not watched; it may have gone and been refilled.
            let earliest = trusted
                .iter()
                .filter(|s| s.shows_it_exists() && !s.is_live_look() && self.record.is_none_or(|r| r.precedes(s)));
            let earliest =
                last(earliest.clone().filter(|seen| seen.when.to <= window.from)).or(earliest.copied().next());
            let flushed = |seen: &Observation<'_>| {
                let since = Interval::between(seen.when, Span::at(window.to));
                !seen.piece.current
                    && scene.nodes[self.owner].rise(Counter::Flushes, since).is_some_and(|rise| rise.at_least > 0)
            };
            match (lapse, self.record) {
                (Some(lapse), _) => (before(&lapse), Some(lapse)),
                (None, Some(record)) if !earliest.as_ref().is_some_and(flushed) => (before(&record), Some(record)),
                (None, _) => (earliest, None),
            }
        } else if let Some(record) = self.record {
            (before(&record), Some(record))
        } else {
            let sighting = last(trusted.iter().filter(|seen| seen.shows_it_exists())).or(last(sightings()));
            let after = |seen: &&Observation<'_>| {
                sighting.is_none_or(|sighting| sighting.precedes(seen) || seen.is_live_look())
                    && inquiry.seen.is_none_or(|user| seen.when.to >= user.to)
            };
            let counts = |seen: &&Observation<'_>| {
                self.is_authoritative(scene, seen) || sighting.is_some_and(|sighting| sighting.node == seen.node)
            };
            let mut misses =
                self.observations.iter().filter(|seen| seen.shows_it_missing()).filter(counts).filter(after);
            // With no sighting, an earlier miss says nothing of what came after it.
            (
                sighting,
                if sighting.is_some() || inquiry.seen.is_some() { misses.next() } else { misses.next_back() }.copied(),
            )
        };
        (self.sighting, self.missed) = (sighting, missed);
        self.record = self.record.filter(|record| {
            missed.is_some_and(|missed| {
                missed.piece.is(&record.piece) && missed.order == record.order && missed.is_removal()
            })
        });
    }

    /// What was observed up to the sighting, from one trace or from all.
    fn history(&self, only: Option<Observation<'e>>) -> impl DoubleEndedIterator<Item = &Observation<'e>> {
        let end = self.missed;
        self.observations.iter().filter(move |seen| {
            let in_time = end.is_none_or(|end| seen.precedes(&end) || (!end.precedes(seen) && seen.shows_it_exists()));
            in_time && only.is_none_or(|only| only.piece.is(&seen.piece))
        })
    }

    /// The TTL that it was last known to have before it went.
    pub fn ttl(&self) -> Ttl {
        let fold = |only| {
            let (mut ttl, mut existed) = (Ttl::Unknown, None);
            for seen in self
                .history(only)
                .filter(|seen| self.missed.is_some() || !seen.is_live_look() || self.sighting.is_none())
            {
                ttl = match (seen.held(), seen.change()) {
                    (Some(held), _) if held.ttl != Ttl::Unknown => held.ttl,
                    (_, Some(Change::TtlSet(ttl) | Change::Written { ttl: Some(ttl), .. })) => *ttl,
                    (_, Some(Change::Written { .. })) if existed == Some(false) => Ttl::None,
                    _ => ttl,
                };
                existed = if seen.is_removal() || seen.shows_it_missing() { Some(false) } else { Some(true) };
            }
            ttl
        };
        // The order within one trace is certain, and between traces it is not.
        match self.record.or(self.sighting).map(|anchor| fold(Some(anchor))) {
            Some(own @ (Ttl::None | Ttl::Until(_))) => own,
            _ => fold(None),
        }
    }

    /// The latest thing that was known of it before it went.
    pub fn last_known<T>(&self, read: impl Fn(&Observation<'e>) -> Option<T>) -> Option<T> {
        self.history(None)
            .rev()
            .take_while(|seen| !seen.is_removal() || self.sighting.is_none_or(|s| s.precedes(seen)))
            .find_map(read)
    }

    /// When it was last known to exist, by evidence or by the user's word.
    pub fn seen(&self, inquiry: &Inquiry) -> Option<Span> {
        let window = inquiry.question.window;
        let users = inquiry.seen.filter(|user| self.missed.is_none_or(|missed| user.from <= missed.when.to));
        match self.sighting {
            // A replica that still holds it only shows that it existed at some time.
            Some(seen) if seen.is_live_look() => users.or(Some(Span::new(Moment::EARLIEST, seen.when.to))),
            Some(seen) if seen.when.from.bounded().is_none() => users.or(Some(seen.when)),
            Some(seen) => {
                Some(users.filter(|user| user.from > seen.when.to && user.from <= window.to).unwrap_or(seen.when))
            }
            None => users,
        }
    }
}

/// The one that nothing else certainly follows.
fn last<'a, 'e: 'a>(observations: impl Iterator<Item = &'a Observation<'e>>) -> Option<Observation<'e>> {
    observations.copied().reduce(|known, next| if next.precedes(&known) { known } else { next })
}

/// Several sources can record one removal; the latest removal's most telling record is taken.
fn best_record<'a, 'e: 'a>(
    removals: impl Iterator<Item = &'a Observation<'e>> + Clone,
    is_authoritative: impl Fn(&Observation<'e>) -> bool,
) -> Option<Observation<'e>> {
    let is_echo = |seen: &Observation<'e>| !is_authoritative(seen) && seen.change().is_some();
    let latest = last(removals.clone().filter(|seen| !is_echo(seen))).or(last(removals.clone()))?;
    let telling =
        |seen: &&Observation<'e>| !matches!(seen.change(), Some(Change::Removed(Removal::Unattributed { .. })));
    let same_removal =
        |seen: &&Observation<'e>| !seen.piece.is(&latest.piece) && seen.when.overlaps(latest.when) && !is_echo(seen);
    Some(if telling(&&latest) { latest } else { last(removals.filter(same_removal).filter(telling)).unwrap_or(latest) })
}

/// The node that a client asking for the key would get its answer from, and that node's primary.
fn locate<'a, 'e: 'a>(
    scene: &Scene<'e>,
    key: &Key,
    observations: impl Iterator<Item = &'a Observation<'e>> + Clone,
) -> (usize, usize) {
    let slot = key.slot();
    let serves = |node: &&super::node::Node<'_>| {
        node.pieces
            .first()
            .is_some_and(|piece| piece.trace.slots.iter().any(|&(first, last)| (first..=last).contains(&slot)))
    };
    let Some(mut shard) = scene.nodes.iter().find(serves).map(|node| node.shard) else {
        let holder = observations
            .clone()
            .next()
            .filter(|_| scene.nodes[0].pieces.iter().all(|piece| piece.trace.readings.is_empty()));
        let owner = scene.primary(holder.map_or(scene.nodes[0].shard, |seen| scene.nodes[seen.node].shard));
        let was_asked = scene.nodes[0].pieces.first().is_some_and(|piece| piece.trace.asked);
        return (if was_asked { 0 } else { owner }, owner);
    };
    let mut live = observations.filter(|seen| seen.is_live_look());
    let owner = scene.primary(shard);
    if live.clone().any(|seen| seen.node == owner && matches!(seen.what, Observed::Look(Finding::Redirected(_)))) {
        let answered = live
            .find(|seen| scene.nodes[seen.node].shard != shard && (seen.shows_it_exists() || seen.shows_it_missing()));
        shard = answered.map_or(shard, |seen| scene.nodes[seen.node].shard);
    }
    // Cluster clients are sent to the primary, whichever node they ask.
    (scene.primary(shard), scene.primary(shard))
}
