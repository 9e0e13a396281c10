//! Turns the asked keys' recorded events into changes, claiming a cause only where the record proves it.

use std::collections::BTreeMap;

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

pub fn events(chronicle: &Chronicle, all: &[Chronicle]) -> Vec<Event> {
    let mut lives: BTreeMap<(&Key, u32), Known> = BTreeMap::new();
    let deadlines = deadlines(chronicle);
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
            let bracket = chronicle.bracket(hit.when);
            let fields_expired = known.may_be_a_hash() && bracket.may_be_field_expiry(known.has_field_ttl);
            around.on_primary = bracket.on_primary();
            around.only_clients_delete = !fields_expired && !bracket.may_be_migration();
        }
        let mut changes = meaning::changes_of(&hit.event, &around);
        if hit.event == "del" && migrated(hit, chronicle, all) {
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
    fn may_be_a_hash(&self) -> bool {
        self.type_name.as_ref().is_none_or(|name| name == "hash")
    }

    fn apply(&mut self, change: &Change) {
        let old_ttl = if let Before::Held(ttl) = self.state { ttl } else { Ttl::Unknown };
        match change {
            Change::Written { type_name, ttl, .. } => {
                self.state = Before::Held(ttl.unwrap_or(old_ttl));
                self.type_name.clone_from(type_name);
                // A key that arrives whole may bring field TTLs with it.
                self.has_field_ttl = self.may_be_a_hash() && (self.has_field_ttl || type_name.is_none());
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
    let mut lives: BTreeMap<(&Key, u32), Vec<(usize, Span)>> = BTreeMap::new();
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

/// Whether the key arrived on another shard of the cluster as it left this one.
fn migrated(removal: &Hit, own: &Chronicle, all: &[Chronicle]) -> bool {
    let node = &own.outline.node;
    let near = Span::new(removal.when.from.plus_ms(-MIGRATION_MS), removal.when.to.plus_ms(MIGRATION_MS));
    let arrivals = |chronicle: &Chronicle| -> Vec<Moment> {
        let arrived = |hit: &&Hit| hit.event == "restore" && hit.key == removal.key && hit.when.overlaps(near);
        chronicle.hits.iter().filter(arrived).map(|hit| hit.when.to).collect()
    };
    let came_here = arrivals(own).into_iter().filter(|at| *at <= removal.when.to).max();
    let mut others =
        all.iter().filter(|other| other.outline.node.cluster_id.is_some() && other.outline.node.shard != node.shard);
    node.cluster_id.is_some() && others.any(|other| arrivals(other).into_iter().any(|at| Some(at) > came_here))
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
