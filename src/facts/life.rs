//! Follows one key through the evidence: where it is, when it was last seen, and its latest disappearance.

use super::Inquiry;
use super::counter::{Counter, Interval};
use super::observation::{Observation, Observed, last};
use super::scene::Scene;
use super::stretch::slack_ms;
use crate::evidence::{Change, Finding, Happening, Key, Moment, Removal, Role, Span, Ttl};

/// A sighting, the first miss after it, and the record of the removal.
type Disappearance<'e> = (Option<Observation<'e>>, Option<Observation<'e>>, Option<Observation<'e>>);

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
        life.find_state(scene, inquiry.question.window.to);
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
        last(self.observations.iter().filter(|seen| seen.node == node && seen.tells_state()))
    }

    fn sightings(&self) -> impl Iterator<Item = &Observation<'e>> + Clone {
        self.observations.iter().filter(|seen| seen.shows_it_exists())
    }

    /// Whether something after a sighting may have taken the key, so that it no longer tells the present.
    fn is_outdated(&self, scene: &Scene<'_>, sighting: &Observation<'e>, now: Moment) -> bool {
        let targeted =
            |seen: &Observation<'e>| matches!(seen.change(), Some(Change::Targeted { .. })) && sighting.precedes(seen);
        let wiped = scene.nodes[sighting.node].events.iter().any(|(piece, event)| {
            matches!(event.what, Happening::Flush { .. } | Happening::Started { .. })
                && sighting.is_before(piece, event.when, event.place.as_deref())
        });
        let is_due = matches!(self.ttl(), Ttl::Until(deadline) if sighting.when.to < deadline && deadline <= now);
        let may_be_empty = matches!(sighting.change(), Some(Change::Shrunk { .. }));
        !sighting.is_live_look() && (wiped || may_be_empty || is_due || self.observations.iter().any(targeted))
    }

    fn find_state(&mut self, scene: &Scene<'_>, now: Moment) {
        let is_live = scene.nodes[0].live().is_some();
        let on = |node| self.last_on(node).filter(|seen| !is_live || seen.is_live_look());
        let (here, at_owner) = (on(self.asked), on(self.owner));
        let was_here = self.observations.iter().any(|seen| seen.node == self.asked && seen.shows_it_exists());
        // A replica's word that a key is missing counts only with its primary's, or if the replica itself lost it.
        self.latest = here
            .filter(|here| here.shows_it_exists() || here.is_removal() || at_owner.is_some() || was_here)
            .or(at_owner);
        self.latest = self.latest.filter(|seen| !(seen.shows_it_exists() && self.is_outdated(scene, seen, now)));
        self.present = self.latest.map(|seen| seen.shows_it_exists());
    }

    fn find_disappearance(&mut self, scene: &Scene<'e>, inquiry: &Inquiry) {
        let window = inquiry.question.window;
        let trusted: Vec<_> =
            self.observations.iter().filter(|seen| self.is_authoritative(scene, seen)).copied().collect();
        let last_sighting = last(trusted.iter().filter(|seen| seen.shows_it_exists()));
        // A key that was seen at or after the end of a past window was there then, whatever happened later.
        let is_back = self.present == Some(true)
            || last_sighting.is_some_and(|seen| seen.is_live_look() || (seen.when.from > window.to));

        let is_superseded = |removal: &Observation<'_>| {
            trusted.iter().any(|seen| seen.shows_it_exists() && removal.precedes(seen))
                || (inquiry.seen.is_some_and(|seen| seen.from > removal.when.to) && !removal.piece.current)
        };
        let bears = |removal: &&Observation<'_>| match is_back {
            true => removal.when.to >= window.from && !removal.is_live_look(),
            false => !is_superseded(removal),
        };
        let removals = self.observations.iter().filter(|seen| seen.is_removal() && seen.when.from <= window.to);
        let record = best_record(removals.filter(bears), |seen| self.is_authoritative(scene, seen));

        (self.sighting, self.missed, self.record) = match record {
            _ if is_back => self.lapse(scene, inquiry, &trusted, record),
            Some(record) => (self.sighting_before(scene, &record), Some(record), Some(record)),
            None => {
                let sighting = last_sighting.or(last(self.sightings()));
                (sighting, self.first_miss(scene, inquiry, sighting), None)
            }
        };
    }

    fn sighting_before(&self, scene: &Scene<'_>, end: &Observation<'e>) -> Option<Observation<'e>> {
        let may_precede = |seen: &&Observation<'e>| {
            seen.precedes(end) || !(end.precedes(seen) || seen.is_live_look() || seen.piece.is(&end.piece))
        };
        let earlier = self.sightings().filter(may_precede);
        last(earlier.clone().filter(|seen| self.is_authoritative(scene, seen))).or(last(earlier))
    }

    /// The first look that missed a key that is gone.
    fn first_miss(
        &self,
        scene: &Scene<'_>,
        inquiry: &Inquiry,
        sighting: Option<Observation<'e>>,
    ) -> Option<Observation<'e>> {
        let mut misses = self.observations.iter().filter(|seen| {
            seen.shows_it_missing()
                && (self.is_authoritative(scene, seen) || sighting.is_some_and(|sighting| sighting.node == seen.node))
                && sighting.is_none_or(|sighting| sighting.precedes(seen) || seen.is_live_look())
                && inquiry.seen.is_none_or(|user| seen.when.to >= user.to)
        });
        // With no sighting, an earlier miss says nothing of what came after it.
        if sighting.is_some() || inquiry.seen.is_some() { misses.next() } else { misses.next_back() }.copied()
    }

    /// The sighting, the miss and the record of the latest disappearance of a key that is back.
    fn lapse(
        &self,
        scene: &Scene<'_>,
        inquiry: &Inquiry,
        trusted: &[Observation<'e>],
        record: Option<Observation<'e>>,
    ) -> Disappearance<'e> {
        let window = inquiry.question.window;
        // Sightings since the recorded removal, or all of them.
        let since =
            trusted.iter().filter(|seen| seen.shows_it_exists() && record.is_none_or(|record| record.precedes(seen)));
        let (mut lapse, mut typed, mut previous) = (None, None::<&Observation<'e>>, None);
        for seen in trusted {
            let follows_a_sighting = || {
                since.clone().any(|sighting| sighting.precedes(seen))
                    || (record.is_none() && inquiry.seen.is_some_and(|user| user.to < seen.when.from))
            };
            let replaces = seen.type_name().zip(typed).is_some_and(|(new, old)| {
                old.type_name() != Some(new) && old.precedes(seen) && record.is_none_or(|record| record.precedes(old))
            });
            if seen.when.overlaps(window) && (replaces || seen.shows_it_missing()) && follows_a_sighting() {
                lapse = Some((
                    if replaces { typed.copied() } else { self.sighting_before(scene, seen) },
                    Some(*seen),
                    None,
                ));
            }
            let emptied =
                previous.replace(seen).filter(|shrunk| shrunk.piece.is(&seen.piece) && was_made_anew(shrunk, seen));
            if emptied.is_some() && seen.when.overlaps(window) && record.is_none_or(|record| record.precedes(seen)) {
                lapse = Some((emptied.copied(), Some(*seen), None));
            }
            typed = if seen.is_removal() || seen.shows_it_missing() {
                None
            } else {
                seen.type_name().map(|_| seen).or(typed)
            };
        }

        // With no lapse, the whole time in which it may have gone and been refilled.
        let earlier = since.filter(|seen| !seen.is_live_look());
        let first = last(earlier.clone().filter(|seen| seen.when.to <= window.from)).or(earlier.copied().next());
        let flushed_since = first.is_some_and(|seen| {
            let flushes =
                scene.nodes[self.owner].rise(Counter::Flushes, Interval::between(seen.when, Span::at(window.to)));
            !seen.piece.current && flushes.is_some_and(|rise| rise.at_least > 0)
        });
        // A sighting well into the window may be of the refill, unless something that takes keys came after it.
        let restarted_since =
            |seen: &Observation<'_>| scene.nodes[self.owner].runs.iter().any(|run| run.start.from >= seen.when.to);
        let is_early = |seen: &Observation<'_>| seen.when.from <= window.from.plus_ms(slack_ms(window));
        let is_live = self.latest.is_some_and(|seen| seen.is_live_look());
        let first = first.filter(|seen| !is_live || is_early(seen) || flushed_since || restarted_since(seen));
        let recorded = record
            .filter(|_| !flushed_since)
            .map(|record| (self.sighting_before(scene, &record), Some(record), Some(record)));
        lapse.or(recorded).unwrap_or((first, None, None))
    }

    /// What was observed up to the sighting, from one trace or from all.
    fn history(&self, only: Option<Observation<'e>>) -> impl DoubleEndedIterator<Item = &Observation<'e>> {
        let end = self.missed;
        self.observations.iter().filter(move |seen| {
            let in_time = end.is_none_or(|end| {
                seen.precedes(&end) || (!end.precedes(seen) && seen.shows_it_exists() && !seen.piece.is(&end.piece))
            });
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

/// A write that keeps a TTL is only known to leave none when it created the key.
fn was_made_anew(before: &Observation<'_>, write: &Observation<'_>) -> bool {
    let is_creation = matches!(write.change(), Some(Change::Written { ttl: Some(Ttl::None), type_name: Some(name), .. }) if name != "string");
    is_creation && matches!(before.change(), Some(Change::Shrunk { .. }))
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
