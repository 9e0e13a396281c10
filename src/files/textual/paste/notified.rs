//! Turns saved keyspace notifications into events. They carry no time.

use std::collections::BTreeMap;

use super::lists::Notification;
use crate::evidence::{Change, Event, Happening, Key, Question, Reading, Removal, Role, Span};
use crate::files::Context;
use crate::files::glob;
use crate::files::wanted::Wanted;
use crate::recorder::meaning::{self, Around};

/// Of databases and kinds of removal.
const MOST_TALLIES: usize = 1000;

pub struct Notified<'a> {
    question: &'a Question,
    /// What is known of the node. A replica publishes `del` for whatever its primary removed.
    node: Around<'static>,
    /// The latest notification waits for the next, which may come of the same command.
    latest: Option<(Notification, u64)>,
    previous: Option<Notification>,
    tallies: BTreeMap<(u32, String), u64>,
}

impl<'a> Notified<'a> {
    pub fn new(context: &Context<'a>) -> Self {
        let all = |holds: fn(&Reading) -> bool| context.readings().next().is_some() && context.readings().all(holds);
        let on_primary = all(|reading| {
            let never_replicated = reading.number("master_repl_offset") == Some(0);
            reading.role() == Some(Role::Primary) && never_replicated
        });
        let only_clients_delete = all(|reading| {
            let expired_fields = ["expired_subkeys", "expired_fields"].iter().any(|it| reading.number(it) > Some(0));
            reading.text("expired_keys").is_some() && !reading.in_cluster() && !expired_fields
        });
        let node = Around { on_primary, only_clients_delete, ..Around::default() };
        Self { question: context.question, node, latest: None, previous: None, tallies: BTreeMap::new() }
    }

    pub fn absorb(&mut self, notification: Notification, line: u64, wanted: &Wanted<'_>) -> Vec<Event> {
        let Notification { db, key, event } = &notification;
        let is_a_name = event.len() < 40 && event.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_a_name || meaning::is_aside(event) {
            return Vec::new();
        }
        // Only a primary expires and evicts.
        self.node.on_primary |= matches!(event.as_str(), "expired" | "evicted");
        let matches = self.question.pattern.as_ref().is_none_or(|pattern| glob::matches(&pattern.0, key));
        if self.question.keys.is_empty()
            && matches
            && meaning::tells_of_removal(event)
            && self.tallies.len() < MOST_TALLIES
        {
            *self.tallies.entry((*db, event.clone())).or_default() += 1;
        }
        let events = self.settle(Some(&notification), wanted);
        self.latest = Some((notification, line));
        events
    }

    fn settle(&mut self, next: Option<&Notification>, wanted: &Wanted<'_>) -> Vec<Event> {
        let Some((this, line)) = self.latest.take() else { return Vec::new() };
        let mut events = Vec::new();
        if wanted.find(&this.key).is_some() {
            let alike = |other: &&Notification| other.db == this.db && other.key == this.key;
            let arrival = next.filter(|next| matches!(next.event.as_str(), "rename_to" | "move_to"));
            let destination = arrival.map(|next| (next.db, Key(next.key.clone())));
            let around = Around {
                previous: self.previous.as_ref().filter(alike).map(|it| it.event.as_str()),
                next: next.filter(alike).map(|it| it.event.as_str()),
                destination: destination.as_ref().map(|(db, key)| (*db, key)),
                ..self.node
            };
            events.extend(meaning::changes_of(&this.event, &around).into_iter().map(|change| {
                let what = Happening::Key { key: Key(this.key.clone()), db: Some(this.db), change };
                Event { place: Some(format!("line {line}")), ..Event::new(Span::UNBOUNDED, what) }
            }));
        }
        self.previous = Some(this);
        events
    }

    pub fn finish(&mut self, wanted: &Wanted<'_>) -> Vec<Event> {
        let mut events = self.settle(None, wanted);
        for ((db, event), count) in std::mem::take(&mut self.tallies) {
            if let Some(Change::Removed(mut how)) = meaning::changes_of(&event, &self.node).into_iter().next() {
                if let Removal::Unattributed { alike, .. } = &mut how {
                    *alike = count;
                }
                events.push(Event::new(Span::UNBOUNDED, Happening::Removals { db: Some(db), how, count }));
            }
        }
        events
    }
}
