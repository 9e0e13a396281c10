//! Turns the asked keys' recorded events into changes, claiming a cause only where the record proves it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::bracket::{Brackets, Hash};
use super::chronicle::Chronicle;
use super::hits::Hit;
use crate::evidence::{Change, Event, Happening, Key, Moment, Removal, Span, Ttl};
use crate::recorder::meaning::{self, Around, Before};
use crate::recorder::store::note::Note;
use crate::recorder::store::sample::Sample;

/// How far apart two nodes may date the halves of one migration.
const MIGRATION_MS: i64 = 2000;
/// A TTL that was noted later than this after an event may be the outcome of one that was missed.
const LOOK_DELAY_MS: i64 = 2000;

/// What the events so far say of a key.
#[derive(Default)]
struct Known {
    state: Before,
    type_name: Option<String>,
    has_field_ttl: bool,
    as_of: Option<Span>,
}

pub fn events(chronicle: &Chronicle, arrivals: &Arrivals) -> Vec<Event> {
    let mut lives: HashMap<(&Key, u32), Known> = HashMap::default();
    let (deadlines, mut brackets) = (deadlines(chronicle), Brackets::of(chronicle));
    let mut events = Vec::new();
    for (index, hit) in chronicle.hits.iter().enumerate() {
        let known = lives.entry((&hit.key, hit.db)).or_default();
        if known.as_of.is_some_and(|earlier| !chronicle.saw_all_between(&hit.key, earlier, hit.when)) {
            *known = Known { has_field_ttl: known.has_field_ttl, ..Known::default() };
        }
        // A hash whose fields expire can go without any event.
        if known.has_field_ttl && known.type_name.is_some() {
            (known.state, known.type_name) = (Before::Unknown, None);
        }
        let mut around = Around {
            previous: hit.previous.as_deref(),
            next: hit.next.as_deref(),
            destination: hit.destination.as_ref().map(|(db, name)| (*db, name)),
            before: known.state,
            type_before: known.type_name.as_deref(),
            ..Around::default()
        };
        if hit.event == "del" {
            around = brackets.weigh(hit.when, known.hash(), around);
        }
        let mut changes = meaning::changes_of(&hit.event, &around);
        if hit.event == "del" && arrivals.explain(hit, chronicle) {
            changes = vec![Change::Removed(Removal::Migrated)];
        }
        match (changes.last_mut(), deadlines.get(&index)) {
            (Some(Change::TtlSet(ttl)), Some(noted)) => *ttl = *noted,
            (Some(Change::Written { ttl, .. }), Some(noted)) => *ttl = Some(*noted),
            _ => {}
        }
        known.as_of = Some(hit.when);
        known.has_field_ttl |= hit.event == "hexpired";
        for change in changes {
            known.apply(&change);
            events.push(Event::new(hit.when, Happening::Key { key: hit.key.clone(), db: Some(hit.db), change }));
        }
    }
    events
}

impl Known {
    fn hash(&self) -> Hash {
        match self.type_name.as_deref() {
            None | Some("hash") if self.has_field_ttl => Hash::WithFieldTtl,
            None | Some("hash") => Hash::Perhaps,
            Some(_) => Hash::No,
        }
    }

    fn apply(&mut self, change: &Change) {
        let old_ttl = if let Before::Held(ttl) = self.state { ttl } else { Ttl::Unknown };
        match change {
            Change::Written { type_name, ttl, .. } => {
                self.state = Before::Held(ttl.unwrap_or(old_ttl));
                self.type_name.clone_from(type_name);
                // A key that arrives whole may bring field TTLs with it.
                self.has_field_ttl = self.hash() != Hash::No && (self.has_field_ttl || type_name.is_none());
            }
            Change::TtlSet(ttl) => self.state = Before::Held(*ttl),
            Change::FieldTtlSet(_) => *self = Self { has_field_ttl: true, as_of: self.as_of, ..Self::default() },
            Change::Removed(_) => *self = Self { state: Before::Absent, as_of: self.as_of, ..Self::default() },
            Change::TtlLeft { .. } | Change::Shrunk { .. } | Change::Targeted { .. } => {}
        }
    }
}

/// Each noted TTL, by the index of the event that it is the outcome of: the key's last before the look, provided
/// that its next certainly came after the look.
fn deadlines(chronicle: &Chronicle) -> BTreeMap<usize, Ttl> {
    let mut lives: HashMap<(&Key, u32), Vec<(usize, Span)>> = HashMap::default();
    for (index, hit) in chronicle.hits.iter().enumerate() {
        lives.entry((&hit.key, hit.db)).or_default().push((index, hit.when));
    }
    let outcome = |note: &Note| {
        let Note::Deadline { db, key, when, ttl } = note else { return None };
        let life = lives.get(&(key, *db))?;
        let (index, last) = life[..life.partition_point(|(_, event)| event.from <= when.to)].last()?;
        (last.to <= when.to && when.to.ms_since(last.to) <= LOOK_DELAY_MS).then_some((*index, *ttl))
    };
    chronicle.deadlines.iter().filter_map(outcome).collect()
}

/// When keys were restored on a cluster's nodes, which is how a migration arrives.
pub struct Arrivals<'a>(HashMap<&'a Key, Vec<(&'a Chronicle, Span)>>);

impl<'a> Arrivals<'a> {
    pub fn in_cluster(chronicles: &'a [Chronicle]) -> Self {
        let mut arrivals: HashMap<_, Vec<_>> = HashMap::default();
        for chronicle in chronicles.iter().filter(|chronicle| chronicle.outline.node.cluster_id.is_some()) {
            for hit in chronicle.hits.iter().filter(|hit| hit.event == "restore") {
                arrivals.entry(&hit.key).or_default().push((chronicle, hit.when));
            }
        }
        Self(arrivals)
    }

    /// Whether the key arrived on another shard as it left this one.
    fn explain(&self, removal: &Hit, own: &Chronicle) -> bool {
        let near = Span::new(removal.when.from.plus_ms(-MIGRATION_MS), removal.when.to.plus_ms(MIGRATION_MS));
        let mut arrivals = self.0.get(&removal.key).into_iter().flatten().filter(|(_, when)| when.overlaps(near));
        let here = arrivals.clone().filter(|(node, when)| std::ptr::eq(*node, own) && when.to <= removal.when.to);
        let came_here = here.map(|(_, when)| when.to).max();
        own.outline.node.cluster_id.is_some()
            && arrivals
                .any(|(node, when)| node.outline.node.shard != own.outline.node.shard && Some(when.to) > came_here)
    }
}

/// On Redis 7.4, HMGET can reap a hash's last field, and so the hash, without any event. So a key with field TTLs
/// that was not seen to go is not covered from the time that some field expired.
pub fn mind_silent_field_expiry(chronicle: &mut Chronicle) {
    let mut since: BTreeMap<(Key, u32), Moment> = BTreeMap::new();
    for hit in &chronicle.hits {
        match hit.event.as_str() {
            "hexpire" => _ = since.entry((hit.key.clone(), hit.db)).or_insert(hit.when.from),
            "hexpired" => {}
            _ if hit.is_turning() => _ = since.remove(&(hit.key.clone(), hit.db)),
            _ => {}
        }
    }
    let expired = |sample: &Sample| sample.number("expired_subkeys");
    let rises: Vec<_> =
        chronicle.outline.samples.windows(2).filter(|pair| expired(&pair[0]) != expired(&pair[1])).collect();
    let doubted = since.into_iter().filter_map(|((key, _), since)| {
        let rise = rises.get(rises.partition_point(|pair| pair[1].at < since))?;
        Some((key, Span::new(rise[0].at, Moment::LATEST)))
    });
    chronicle.blind(doubted.collect());
}
