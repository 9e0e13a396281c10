//! What a node's readings on both sides of a `del` event say of who sent it.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;

use super::chronicle::Chronicle;
use crate::evidence::{Moment, Reading, Role, Span};
use crate::recorder::flags::Flags;
use crate::recorder::meaning::{self, Around};
use crate::recorder::store::sample::{HASHES_WITH_FIELD_TTL, expired_fields};

/// A primary without replicas cannot be made a replica, load another's data and then lose a key from it this soon.
const LONE_PRIMARY_MS: i64 = 3000;

pub struct Brackets<'a> {
    chronicle: &'a Chronicle,
    /// The samples, each unpacked when an event first needs it.
    readings: Vec<OnceCell<Reading>>,
    /// What holds for every event between the same two samples.
    settled: HashMap<Range<usize>, Finding>,
}

#[derive(Clone, Copy)]
struct Finding {
    on_primary: bool,
    may_be_migration: bool,
    any_hash_may_have_expired: bool,
    one_with_field_ttl_may_have_expired: bool,
    no_client_deleted: bool,
}

impl<'a> Brackets<'a> {
    pub fn of(chronicle: &'a Chronicle) -> Self {
        let readings = vec![OnceCell::new(); chronicle.outline.samples.len()];
        Self { chronicle, readings, settled: HashMap::default() }
    }

    /// `around`, with what the readings add to a `del` in this span.
    pub fn weigh<'b>(&mut self, span: Span, hash: Hash, around: Around<'b>) -> Around<'b> {
        let finding = self.finding(span);
        let may_be_field_expiry = match hash {
            Hash::No => false,
            Hash::Perhaps => finding.any_hash_may_have_expired,
            Hash::WithFieldTtl => finding.one_with_field_ttl_may_have_expired,
        };
        Around {
            on_primary: finding.on_primary,
            only_clients_delete: !may_be_field_expiry && !finding.may_be_migration,
            no_client_deleted: finding.no_client_deleted,
            ..around
        }
    }

    fn finding(&mut self, span: Span) -> Finding {
        let indexes = self.chronicle.samples_around(span);
        if let [first, .., last] = &self.chronicle.outline.samples[indexes.clone()]
            && Span::new(first.at, last.at).encloses(span)
            && let Some(finding) = self.settled.get(&indexes)
        {
            return *finding;
        }
        let bracket = self.bracket(span, indexes.clone());
        let finding = Finding {
            on_primary: bracket.on_primary(),
            may_be_migration: bracket.may_be_migration(),
            any_hash_may_have_expired: bracket.may_be_field_expiry(false),
            one_with_field_ttl_may_have_expired: bracket.may_be_field_expiry(true),
            no_client_deleted: bracket.no_client_deleted(),
        };
        if bracket.is_closed() {
            self.settled.insert(indexes, finding);
        }
        finding
    }

    fn bracket(&self, span: Span, indexes: Range<usize>) -> Bracket<'_> {
        let samples = &self.chronicle.outline.samples;
        let reading = |index: usize| self.readings[index].get_or_init(|| samples[index].reading());
        let starts_before = samples.get(indexes.start).is_some_and(|first| first.at <= span.from);
        // A subscription does not outlive its server, so a later run says nothing of the event.
        let is_same_run = |&index: &usize| reading(index).run_id() == reading(indexes.start).run_id();
        let telling = indexes.clone().filter(|_| starts_before).take_while(is_same_run);
        let steady_until = telling.clone().last().map_or(Moment::EARLIEST, |last| samples[last].steady_until);
        Bracket { span, readings: telling.map(reading).collect(), steady_until }
    }
}

/// Whether the key that went was a hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    No,
    Perhaps,
    WithFieldTtl,
}

/// The readings around an event. The first is from before it; there may be none from after it.
struct Bracket<'a> {
    span: Span,
    readings: Vec<&'a Reading>,
    steady_until: Moment,
}

impl Bracket<'_> {
    /// Whether there is a reading from after the event.
    fn is_closed(&self) -> bool {
        self.readings.last().is_some_and(|last| last.at >= self.span.to)
    }

    fn on_primary(&self) -> bool {
        let (Some(first), Some(last)) = (self.readings.first(), self.readings.last()) else { return false };
        // A new second id means that it was promoted, and so was a replica for a moment.
        let was_primary = |reading: &Reading| {
            let second_id = reading.replication_id("master_replid2");
            reading.role() == Some(Role::Primary)
                && reading.number("loading") != Some(1)
                && (second_id.is_none() || second_id == first.replication_id("master_replid2"))
        };
        let alone = last.number("connected_slaves") == Some(0) && self.span.to.ms_since(last.at) <= LONE_PRIMARY_MS;
        // A replica that was promoted with no more of the stream than it had before has only its own removals to show.
        let next_offset = first.number("slave_repl_offset").map(|offset| offset.saturating_add(1));
        let was_cut_off = |reading: &Reading| {
            let offset = match reading.role() {
                Some(Role::Primary) => reading
                    .number("second_repl_offset")
                    .filter(|_| reading.text("master_replid2") == first.text("master_replid")),
                _ => reading.number("slave_repl_offset").map(|offset| offset.saturating_add(1)),
            };
            offset.is_some() && offset == next_offset
        };
        let was_promoted = last.role() == Some(Role::Primary) && self.readings.iter().copied().all(was_cut_off);
        (self.readings.iter().copied().all(was_primary) || was_promoted) && (self.steady_until >= self.span.to || alone)
    }

    /// Whether a counter is the same in all the readings.
    fn still(&self, counter: impl Fn(&Reading) -> Option<u64>) -> bool {
        self.readings.iter().all(|reading| counter(reading).is_some() && counter(reading) == counter(self.readings[0]))
    }

    /// Whether a bare `del` may be the expiry of a hash's last field.
    fn may_be_field_expiry(&self, known_to_have_field_ttl: bool) -> bool {
        let Some(first) = self.readings.first() else { return true };
        if expired_fields(first).is_none() || (self.steady_until >= self.span.to && self.still(expired_fields)) {
            return false;
        }
        let publishes_hashes = |reading: &Reading| Flags::of(reading).is_some_and(|flags| flags.has('h'));
        // From Redis 8, a read that finds the last field expired sends no `hexpired`.
        let always_announced = first.version().is_some_and(|version| !version.has_redis(8, 0));
        let had_none = self.readings.iter().all(|reading| reading.number(HASHES_WITH_FIELD_TTL) == Some(0));
        known_to_have_field_ttl
            || !self.readings.iter().copied().all(publishes_hashes)
            || !(always_announced || had_none)
    }

    /// Whether the counts of commands show that no client can have deleted a hash.
    fn no_client_deleted(&self) -> bool {
        let mut commands = self.readings.iter().flat_map(|reading| reading.calls.iter().flatten());
        let is_still = |command: &str| self.still(|reading| reading.calls_of(command));
        self.is_closed()
            && is_still("config|resetstat")
            && commands.all(|(command, _)| !meaning::may_delete_a_hash(command) || is_still(command))
    }

    fn may_be_migration(&self) -> bool {
        let migrations = |reading: &Reading| reading.calls_of("migrate");
        self.readings.first().is_none_or(|first| first.in_cluster())
            && !(self.is_closed() && self.still(migrations))
            && self.readings.iter().any(|reading| migrations(reading) != Some(0))
    }
}
