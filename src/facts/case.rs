//! Puts the facts of one question together.

use super::fall::Fall;
use super::life::Life;
use super::observation::Observation;
use super::scene::Scene;
use super::stretch::Stretch;
use super::{Inquiry, Sheet, topics};
use crate::evidence::{Key, Moment, Reading, Role, Span, Version};

pub struct Case {
    /// `None` for the question why so many keys went.
    pub key: Option<Key>,
    pub sheet: Sheet,
    pub home: Home,
    /// Recorded disappearances in the window before the one that the facts describe, latest first.
    pub earlier: Vec<Disappearance>,
}

/// The node that answers for the key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Home {
    /// An index into [`Scene::nodes`] of the primary.
    pub owner: usize,
    pub address: Option<String>,
    pub role: Option<Role>,
    pub version: Option<Version>,
    pub run_id: Option<String>,
    pub slot: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Disappearance {
    pub when: Span,
    /// One of the values of `record.kind`.
    pub kind: &'static str,
    pub source: String,
}

/// One case for each key, or a single one for a question without keys.
pub fn cases<'a>(scene: &'a Scene<'_>, inquiry: &'a Inquiry) -> impl Iterator<Item = Case> + 'a {
    subjects(inquiry).into_iter().map(|key| Case::of(scene, inquiry, key))
}

/// The keys of a question, or a single `None` if it has none.
pub fn subjects(inquiry: &Inquiry) -> Vec<Option<&Key>> {
    let keys = &inquiry.question.keys;
    keys.iter().map(Some).chain(keys.is_empty().then_some(None)).collect()
}

impl Case {
    pub fn of(scene: &Scene<'_>, inquiry: &Inquiry, key: Option<&Key>) -> Self {
        key.map_or_else(|| of_many(scene, inquiry), |key| of_key(scene, inquiry, key))
    }
}

fn of_many(scene: &Scene<'_>, inquiry: &Inquiry) -> Case {
    let fall = Fall::deepest(scene, inquiry);
    let bounds = fall.bounds(scene, inquiry);
    let (owner, stretch) = (bounds.owner, Stretch::within(scene, inquiry, bounds));
    Case { key: None, sheet: topics::of_many(&stretch, &fall), home: home(&stretch, owner), earlier: Vec::new() }
}

fn of_key(scene: &Scene<'_>, inquiry: &Inquiry, key: &Key) -> Case {
    let life = Life::follow(scene, inquiry, key);
    let stretch = Stretch::of_key(scene, inquiry, key, &life);
    Case {
        key: Some(key.clone()),
        sheet: topics::of_key(&stretch, key, &life),
        home: home(&stretch, life.owner),
        earlier: earlier_disappearances(&life, inquiry.question.window),
    }
}

fn earlier_disappearances(life: &Life<'_>, window: Span) -> Vec<Disappearance> {
    let Some(last) = life.missed else { return Vec::new() };
    let is_earlier = |seen: &&Observation<'_>| seen.is_removal() && seen.when.overlaps(window) && seen.precedes(&last);
    let describe = |seen: &Observation<'_>| Disappearance {
        when: seen.when,
        kind: topics::record_kind(seen.removal()),
        source: seen.cite(),
    };
    life.on(last.node).rev().filter(is_earlier).map(describe).collect()
}

fn home(stretch: &Stretch<'_, '_>, owner: usize) -> Home {
    let node = stretch.asked;
    Home {
        owner,
        address: node.address().map(str::to_owned),
        role: node.role_at(Moment::LATEST),
        version: node.version(),
        run_id: node.last(Reading::run_id).map(str::to_owned),
        slot: stretch.subject.filter(|_| node.is_in_cluster).map(|(key, _)| key.slot()),
    }
}
