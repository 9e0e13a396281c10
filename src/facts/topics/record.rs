//! Facts from the record of the key's removal.

use super::policy::Policy;
use super::{describe_actor, finality};
use crate::evidence::{Change, OriginKind, Removal, Sees, Span};
use crate::facts::behaviour::Behaviour;
use crate::facts::commands::Effect;
use crate::facts::counter::{Counter, Interval, Rise};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// A record whose time is less sure than this counts as undated.
const DATED_WITHIN_MS: i64 = 2000;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let inferred = if life.record.is_none() { emptying(stretch, life) } else { None };
    let (record, removal) = match (&life.record, &inferred) {
        (Some(record), _) => (record, record.removal()),
        (None, Some((last_write, removal))) => (last_write, Some(removal)),
        (None, None) => return,
    };
    let is_last = finality::is_last(stretch, life, record) && !sheet.holds(Fact::MayHaveMigrated);
    sheet.set(Fact::RecordKind, kind(removal));
    sheet.set(Fact::RecordCertain, is_last && inferred.is_none() && is_reliable(stretch, life, record));
    let is_recent = is_last || record.when.to >= stretch.window().from;
    sheet.set(Fact::RecordCurrent, is_recent && !is_of_another_copy(sheet, stretch, life, record));
    sheet.set(Fact::RecordMayBeCommand, removal == Some(&Removal::FieldsExpiredOrCommand));
    sheet.set(Fact::RecordDated, record.when.from.bounded().is_some() && record.when.ms() < DATED_WITHIN_MS);
    sheet.set(Fact::RecordWhen, record.when);
    sheet.set(Fact::RecordMayBeLater, may_be_past_its_deadline(sheet, stretch, record));
    sheet.set(Fact::RecordSource, record.cite());
    if let Some(actor) = record.actor() {
        sheet.set(Fact::Actor, describe_actor(actor));
    }
    match removal {
        Some(Removal::Command(Some(command)) | Removal::Emptied(command) | Removal::Overwritten(command)) => {
            sheet.set(Fact::RecordCommand, command.to_uppercase());
        }
        Some(Removal::Renamed(name)) => sheet.set(Fact::RecordTarget, name.as_ref().map(ToString::to_string)),
        Some(Removal::Moved(db)) => sheet.set(Fact::RecordTarget, db.map(|db| format!("database {db}"))),
        Some(&Removal::Unattributed { unlink, in_transaction, alike }) => {
            sheet.set(Fact::RecordCommand, unlink.map(|unlink| if unlink { "UNLINK" } else { "DEL" }));
            sheet.set(Fact::RecordAlike, alike);
            let odds = evictions_per_delete(stretch, unlink, alike);
            sheet.set(Fact::RecordEvictionOdds, odds.map(|odds| odds * exposure(sheet, life, record, alike)));
            writers_of_its_form(sheet, stretch, record, unlink, in_transaction);
        }
        _ => {}
    }
}

/// `None` stands for a key that was caught in memory past its deadline.
pub(in crate::facts) fn kind(removal: Option<&Removal>) -> &'static str {
    match removal {
        None => "lingering",
        Some(Removal::Expired) => "expired",
        Some(Removal::FieldsExpired | Removal::FieldsExpiredOrCommand) => "fields_expired",
        Some(Removal::Evicted) => "evicted",
        Some(Removal::Command(_) | Removal::Migrated) => "command",
        Some(Removal::Emptied(_)) => "emptied",
        Some(Removal::Renamed(_)) => "renamed",
        Some(Removal::Moved(_)) => "moved",
        Some(Removal::Overwritten(_)) => "overwritten",
        Some(Removal::PastDeadline) => "past_deadline",
        Some(Removal::Flushed) => "flushed",
        Some(Removal::Swapped) => "swapped",
        Some(Removal::Unattributed { .. }) => "unattributed",
    }
}

/// Whether the record is of this server's key, and of the window if the key is back.
fn is_reliable(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    // A cut-off replica keeps a key past a deadline that its primary may have put off.
    let is_stale_copy =
        record.change().is_none() && record.node != life.asked && stretch.scene.nodes[record.node].is_cut_off();
    // A time mark stands for its whole second.
    let is_in_window = record.when.from.plus_ms(999) >= stretch.window().from;
    !record.piece.assumed && !is_stale_copy && (is_in_window || !life.is_back())
}

/// A record has the date of the last time mark, however long after it the marks were switched off. That takes a
/// CONFIG SET or a restart.
fn may_be_past_its_deadline(sheet: &Sheet, stretch: &Stretch<'_, '_>, record: &Observation<'_>) -> bool {
    let (node, since) = (&stretch.scene.nodes[record.node], Span::new(record.when.from, stretch.window().to));
    let has_come = sheet.number(Fact::Deadline).is_some_and(|deadline| deadline <= since.to.0 as f64);
    let was_reconfigured = || {
        let last_start = node.runs.last().map(|run| run.start);
        node.rise(Counter::ConfigSets, Interval::exactly(since)).is_some_and(|rise| rise.seen > 0)
            || last_start.is_some_and(|start| start.from > since.from)
    };
    record.piece.kind() == OriginKind::Aof && has_come && was_reconfigured()
}

/// Whether a failover or restart lost the key that was seen, so that the record is of an earlier key of that name, or
/// of a copy on the old primary that no client read any more.
fn is_of_another_copy(sheet: &Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    let by_failover = sheet.flag(Fact::PromotionKeptKey) == Some(false)
        && (record.node == life.owner || !stretch.owner.was_still_replica(record.when));
    let by_restart =
        sheet.flag(Fact::AofKept) == Some(false) && life.sighting.is_some_and(|seen| !seen.precedes(record));
    by_failover || by_restart
}

/// An AOF has no record for a collection's end: its last record takes members, and nothing follows.
fn emptying<'e>(stretch: &Stretch<'_, 'e>, life: &Life<'e>) -> Option<(Observation<'e>, Removal)> {
    let is_gone = life.missed.is_some() || (life.latest.is_none() && stretch.owner.live().is_none());
    let last = life.sighting.filter(|_| is_gone)?;
    let Change::Shrunk { command } = last.change()? else { return None };
    let file_tells_the_rest =
        !last.piece.trace.coverage.is_empty() && life.missed.is_none_or(|missed| missed.piece.is(&last.piece));
    let nothing_followed =
        last.piece.current || file_tells_the_rest || stretch.is_covered(|sees| sees == Sees::ALL, Counter::Writes);
    let shows_a_due_field = |seen: &Observation<'_>| match seen.change() {
        Some(Change::FieldTtlSet(deadline)) => deadline.is_none_or(|deadline| deadline <= last.when.to),
        _ => seen.held().and_then(|held| held.fields_deadline).is_some_and(|deadline| deadline <= last.when.to),
    };
    let no_field_expired = || stretch.rise(Counter::FieldExpiries).and_then(Rise::at_most) == Some(0);
    let removal = match command.as_str() {
        "HDEL" if life.ever(shows_a_due_field) && !no_field_expired() => Removal::FieldsExpired,
        "SWAPDB" => Removal::Swapped,
        _ if matches!(Effect::of(&command.to_lowercase()), Effect::Shrinks(_)) => Removal::Emptied(command.clone()),
        _ => Removal::Command(Some(command.clone())),
    };
    nothing_followed.then_some((last, removal))
}

/// What the form of a lone DEL or UNLINK says of who wrote it.
fn writers_of_its_form(
    sheet: &mut Sheet,
    stretch: &Stretch<'_, '_>,
    record: &Observation<'_>,
    unlink: Option<bool>,
    in_transaction: bool,
) {
    let node = &stretch.scene.nodes[record.node];
    // The settings are today's, so they speak for the record only if none has been changed since.
    let since = Interval::exactly(Span::new(stretch.span().from, stretch.window().to));
    let is_settled = stretch.rise_over(Counter::ConfigSets, since).and_then(Rise::at_most) == Some(0);
    let writes_the_other_verb = |setting| {
        let is_lazy = node.latest(record.when.to, |reading| reading.setting(setting)).map(|value| value == "yes");
        is_settled && is_lazy.zip(unlink).is_some_and(|(is_lazy, unlink)| is_lazy != unlink)
    };
    let never_wraps_evictions = record.piece.kind() == OriginKind::Aof
        && node.version().is_some_and(|version| Behaviour::of(version).wraps_by_effects);
    let not_eviction = writes_the_other_verb("lazyfree-lazy-eviction") || (in_transaction && never_wraps_evictions);
    sheet.set(Fact::RecordNotEviction, not_eviction);
    sheet.set(Fact::RecordByClient, not_eviction && writes_the_other_verb("lazyfree-lazy-expire"));
}

/// Of the `alike` records around it, those that only evictions explain, for each that a client may have caused.
fn evictions_per_delete(stretch: &Stretch<'_, '_>, unlink: Option<bool>, alike: u64) -> Option<f64> {
    let deletes = stretch.count(Counter::Removals(None))?;
    let unexplained = alike.saturating_sub(stretch.count(Counter::EXPIRED)?).saturating_sub(deletes);
    let evictions = unexplained.min(stretch.count(Counter::EVICTED)?);
    // GETDEL, EXPIRE and others are written as either verb, but a client's DEL never as UNLINK, nor the reverse.
    let other_verb = unlink.and_then(|unlink| stretch.count(Counter::Calls(if unlink { "del" } else { "unlink" })));
    Some(evictions as f64 / (deletes.saturating_sub(other_verb.unwrap_or(0)) as f64).max(0.5))
}

/// How far a key was at risk from the `alike` removals since its write, against an average key. A policy that goes by
/// recency reaches one that was only just written after it has been through most of the others.
fn exposure(sheet: &Sheet, life: &Life<'_>, record: &Observation<'_>, alike: u64) -> f64 {
    let goes_by_recency = sheet.text(Fact::Policy).and_then(Policy::named).is_some_and(Policy::goes_by_recency);
    let was_just_written = life.sighting.is_some_and(|seen| seen.when.hull(record.when).ms() < DATED_WITHIN_MS);
    let candidates = sheet.number(Fact::Candidates).filter(|_| goes_by_recency && was_just_written);
    candidates.map_or(1.0, |candidates| (alike as f64 / candidates.max(1.0)).min(1.0))
}
