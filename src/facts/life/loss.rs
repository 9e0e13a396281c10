//! Picks the disappearance that a verdict is about.

use super::{Life, lapse};

use crate::facts::observation::{Observation, last};
use crate::facts::{Inquiry, Scene};

/// See the fields of [`Life`].
pub(super) struct Loss<'e> {
    pub sighting: Option<Observation<'e>>,
    pub missed: Option<Observation<'e>>,
    pub record: Option<Observation<'e>>,
}

/// A key's observations, with what is needed to weigh them.
pub(super) struct Testimony<'a, 'e> {
    pub life: &'a Life<'e>,
    pub scene: &'a Scene<'e>,
    pub inquiry: &'a Inquiry,
    /// Those that speak for the shard. A replica's may be out of date.
    pub trusted: Vec<Observation<'e>>,
}

impl<'e> Loss<'e> {
    pub fn latest(life: &Life<'e>, scene: &Scene<'e>, inquiry: &Inquiry) -> Self {
        let window = inquiry.question.window;
        let mut testimony = Testimony { life, scene, inquiry, trusted: Vec::new() };
        testimony.trusted = life.observations.iter().filter(|seen| testimony.is_trusted(seen)).copied().collect();
        let last_sighting = last(testimony.trusted.iter().filter(|seen| seen.shows_it_exists()));
        let removals = (life.observations.iter().filter(|seen| seen.is_removal() && seen.when.from <= window.to))
            .filter(|seen| !testimony.is_on_deposed_primary(seen));

        // A key that was seen after the end of a past window was there then, whatever happened later.
        if life.is_back() || last_sighting.is_some_and(|seen| seen.is_live_look() || seen.when.from > window.to) {
            let in_window = removals.filter(|seen| seen.when.to >= window.from && !seen.is_live_look());
            return lapse::latest(&testimony, testimony.best_record(in_window));
        }
        match testimony.best_record(removals.filter(|seen| !testimony.is_superseded(seen))) {
            Some(record) => testimony.recorded(record),
            None => {
                let sighting = last_sighting.or_else(|| last(testimony.sightings()));
                Self { sighting, missed: testimony.first_miss(sighting), record: None }
            }
        }
    }
}

impl<'e> Testimony<'_, 'e> {
    pub fn recorded(&self, record: Observation<'e>) -> Loss<'e> {
        Loss { sighting: self.sighting_before(&record), missed: Some(record), record: Some(record) }
    }

    pub fn sighting_before(&self, end: &Observation<'e>) -> Option<Observation<'e>> {
        let came_before = |seen: &&Observation<'e>| {
            seen.precedes(end) || (self.life.is_taken_as_before(seen, end) && !seen.is_live_look())
        };
        let earlier = self.sightings().filter(came_before);
        last(earlier.clone().filter(|seen| self.is_trusted(seen))).or_else(|| last(earlier))
    }

    fn sightings(&self) -> impl Iterator<Item = &Observation<'e>> + Clone {
        self.life.observations.iter().filter(|seen| seen.shows_it_exists())
    }

    fn is_trusted(&self, seen: &Observation<'_>) -> bool {
        let node = &self.scene.nodes[seen.node];
        let is_alone = self.scene.shard(node.shard).count() == 1;
        let is_deposed = seen.is_live_look() && seen.node != self.life.owner;
        is_alone || !(is_deposed || node.is_replica_at(seen.when.to))
    }

    /// A primary that carries on after a failover expires and evicts its own copy, which no client reads.
    fn is_on_deposed_primary(&self, seen: &Observation<'_>) -> bool {
        let (node, owner) = (&self.scene.nodes[seen.node], &self.scene.nodes[self.life.owner]);
        let is_peer = node.shard == owner.shard && !node.is(owner);
        is_peer && owner.was_promoted_by(seen.when.from) && !node.is_replica_at(seen.when.to)
    }

    /// Whether the key was there again after a removal.
    fn is_superseded(&self, removal: &Observation<'e>) -> bool {
        // The AOF in use would have the write that the user remembers, unless a restart has cut its end off.
        let is_disproved = |seen| removal.piece.current && !self.scene.nodes[removal.node].restarted_after(seen);
        let by_the_user = self.inquiry.seen.is_some_and(|seen| seen.from > removal.when.to && !is_disproved(seen));
        by_the_user || removal.is_undone_in(&self.trusted)
    }

    /// The first look that missed a key that is gone.
    fn first_miss(&self, sighting: Option<Observation<'e>>) -> Option<Observation<'e>> {
        let users_sighting = self.inquiry.seen;
        let mut misses = self.life.observations.iter().copied().filter(|seen| {
            seen.shows_it_missing()
                && (self.is_trusted(seen) || sighting.is_some_and(|sighting| sighting.node == seen.node))
                && sighting.is_none_or(|sighting| sighting.precedes(seen) || seen.is_live_look())
                && users_sighting.is_none_or(|user| seen.when.to >= user.to)
        });
        // With no sighting, an earlier miss says nothing of what came after it.
        if sighting.is_some() || users_sighting.is_some() { misses.next() } else { misses.next_back() }
    }

    /// Several sources can record one removal; the latest removal's most telling record is taken.
    fn best_record<'a>(&self, removals: impl Iterator<Item = &'a Observation<'e>>) -> Option<Observation<'e>>
    where
        'e: 'a,
    {
        let (echoes, originals): (Vec<_>, Vec<_>) =
            removals.partition(|seen| seen.change().is_some() && !self.is_trusted(seen));
        let latest = last(originals.iter().copied()).or_else(|| last(echoes.into_iter()))?;
        if !latest.is_unattributed() {
            return Some(latest);
        }
        let is_same_removal = |seen: &Observation<'e>| !seen.piece.is(&latest.piece) && seen.when.overlaps(latest.when);
        last(originals.into_iter().filter(|seen| is_same_removal(seen) && !seen.is_unattributed())).or(Some(latest))
    }
}
