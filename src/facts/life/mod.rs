//! Follows one key through the evidence: where it is, when it was last seen, and its latest disappearance.

mod history;
mod lapse;
mod locate;
mod loss;

use super::Inquiry;
use super::observation::{Observation, last};
use super::scene::Scene;
use crate::evidence::{Change, Happening, Key, Moment, Span, Ttl};
use loss::Loss;

pub(super) struct Life<'e> {
    /// What is known of the key in the database asked about, roughly in order.
    pub observations: Vec<Observation<'e>>,
    /// The node that was asked for it.
    pub asked: usize,
    /// The node that takes its writes.
    pub owner: usize,
    /// What says whether it is there now.
    pub latest: Option<Observation<'e>>,
    /// The last thing that shows it before its latest disappearance, or before the time in which one could have gone
    /// unseen.
    pub sighting: Option<Observation<'e>>,
    /// The first thing after the sighting that shows it gone or replaced.
    pub missed: Option<Observation<'e>>,
    /// The record of that removal.
    pub record: Option<Observation<'e>>,
}

impl<'e> Life<'e> {
    pub fn follow(scene: &Scene<'e>, inquiry: &Inquiry, key: &Key) -> Self {
        let in_db = |seen: &&Observation<'_>| seen.db.is_none_or(|db| db == inquiry.question.db);
        let mut observations: Vec<_> = scene.observations(key).iter().filter(in_db).copied().collect();
        let locate::Route { asked, owner } = locate::route(scene, key, &observations);
        // In a cluster a key can have been on any node; elsewhere another shard is another server.
        observations.retain(|seen| {
            let node = &scene.nodes[seen.node];
            node.shard == scene.nodes[owner].shard || node.is_in_cluster
        });
        // Where times do not tell, a key was on its present shard last.
        let is_at_home = |seen: &Observation<'_>| scene.nodes[seen.node].shard == scene.nodes[owner].shard;
        observations.sort_by_key(|seen| (seen.is_live_look(), seen.when.from, is_at_home(seen)));

        let mut life = Self { observations, asked, owner, latest: None, sighting: None, missed: None, record: None };
        life.latest = life.find_latest(scene, inquiry.question.window.to);
        let Loss { sighting, missed, record } = Loss::latest(&life, scene, inquiry);
        Self { sighting, missed, record, ..life }
    }

    pub fn is_present(&self) -> Option<bool> {
        self.latest.map(|seen| seen.shows_it_exists())
    }

    pub fn is_back(&self) -> bool {
        self.is_present() == Some(true)
    }

    pub fn on(&self, node: usize) -> impl DoubleEndedIterator<Item = &Observation<'e>> + Clone {
        self.observations.iter().filter(move |seen| seen.node == node)
    }

    pub fn last_on(&self, node: usize) -> Option<Observation<'e>> {
        last(self.on(node).filter(|seen| seen.tells_state()))
    }

    /// When it was last known to exist, by evidence or by the user's word.
    pub fn seen(&self, inquiry: &Inquiry) -> Option<Span> {
        let users = inquiry.seen.filter(|user| self.missed.is_none_or(|missed| user.from <= missed.when.to));
        let Some(sighting) = self.sighting else { return users };
        if sighting.is_live_look() {
            // A replica that still holds it only shows that it existed at some time.
            return users.or(Some(Span::new(Moment::EARLIEST, sighting.when.to)));
        }
        let is_undated = sighting.when.from.bounded().is_none();
        let is_later = |user: &Span| user.from > sighting.when.to && user.from <= inquiry.question.window.to;
        users.filter(|user| is_undated || is_later(user)).or(Some(sighting.when))
    }

    fn find_latest(&self, scene: &Scene<'_>, now: Moment) -> Option<Observation<'e>> {
        let on = |node| self.last_on(node).filter(|seen| !scene.is_live() || seen.is_live_look());
        let at_owner = on(self.owner);
        // A replica's word that a key is missing counts only with its primary's, or if the replica itself lost it.
        let counts = |here: &Observation<'_>| {
            here.is_removal() || at_owner.is_some() || self.on(self.asked).any(Observation::shows_it_exists)
        };
        let latest = on(self.asked).filter(counts).or(at_owner)?;
        let is_outdated = latest.shows_it_exists() && !latest.is_live_look() && self.may_have_gone(scene, &latest, now);
        (!is_outdated).then_some(latest)
    }

    /// Whether something after a sighting may have taken the key, so that the sighting no longer tells the present.
    fn may_have_gone(&self, scene: &Scene<'_>, sighting: &Observation<'e>, now: Moment) -> bool {
        let may_have_taken_it = |seen: &Observation<'e>| match seen.change() {
            Some(Change::Targeted { .. }) => sighting.precedes(seen),
            // An undated AOF cannot say whether its removal came before an RDB file was saved or after.
            _ => seen.is_removal() && seen.node == sighting.node && !seen.is_undone_in(&self.observations),
        };
        let was_wiped = scene.nodes[sighting.node].events.iter().any(|(piece, event)| {
            matches!(event.what, Happening::Flush { .. } | Happening::Started { .. })
                && sighting.is_before(piece, event.when, event.place.as_deref())
        });
        let is_due = matches!(self.ttl(), Ttl::Until(deadline) if sighting.when.to < deadline && deadline <= now);
        let may_be_empty = matches!(sighting.change(), Some(Change::Shrunk { .. }));
        was_wiped || may_be_empty || is_due || self.observations.iter().any(may_have_taken_it)
    }
}
