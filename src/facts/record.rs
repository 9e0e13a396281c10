//! Facts from records that name the key.

use super::commands::Effect;
use super::counter::{Counter, Interval};
use super::life::Life;
use super::observation::{Observation, Observed};
use super::stretch::Stretch;
use super::{Fact, Sheet};
use crate::evidence::{Actor, Change, Moment, OriginKind, Removal, Sees, Span};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    targeted(sheet, stretch, life);
    let Some((record, removal)) =
        life.record.map(|record| (record, removal_in(&record))).or_else(|| emptied(stretch, life))
    else {
        return;
    };
    let window = stretch.inquiry.question.window;
    let is_back = life.present == Some(true);
    let is_last = is_last(stretch, life, &record);
    let is_dated = record.when.from.bounded().is_some() && record.when.ms() < 2000;
    let node = &stretch.scene.nodes[record.node];
    let cut_off = record.node != life.asked
        && node.latest(Moment::LATEST, |reading| reading.text("master_link_status")) == Some("down")
        && record.change().is_none();
    let inferred = life.record.is_none();

    sheet.set(Fact::RecordKind, kind(removal.as_ref()));
    sheet.set(
        Fact::RecordCertain,
        is_last
            && !record.piece.assumed
            && !cut_off
            && !inferred
            && (!is_back || record.when.from >= window.from.plus_ms(-999)),
    );
    sheet.set(Fact::RecordCurrent, is_last || record.when.to >= window.from);
    sheet.set(Fact::RecordDated, is_dated);
    sheet.set(Fact::RecordWhen, record.when);
    sheet.set(Fact::RecordSource, record.piece.cite(record.place));
    if let Observed::Change(_, event) = record.what
        && let Some(by) = &event.by
    {
        sheet.set(Fact::Actor, describe(by));
    }
    match removal {
        Some(Removal::Command(Some(command)) | Removal::Emptied(command) | Removal::Overwritten(command)) => {
            sheet.set(Fact::RecordCommand, command.to_uppercase());
        }
        Some(Removal::Renamed(name)) => sheet.set(Fact::RecordTarget, name.map(|name| name.to_string())),
        Some(Removal::Moved(db)) => sheet.set(Fact::RecordTarget, db.map(|db| format!("database {db}"))),
        Some(Removal::Unattributed { unlink, in_transaction, alike }) => {
            unattributed(sheet, stretch, record, unlink, in_transaction, alike)
        }
        _ => {}
    }
}

/// Whether the key cannot have been written and lost again since the record, where no source was looking.
fn is_last(stretch: &Stretch<'_, '_>, life: &Life<'_>, record: &Observation<'_>) -> bool {
    let window = stretch.inquiry.question.window;
    let until = |end: Moment| Span::new(record.when.to.min(end), end);
    let later = life.observations.iter().filter(|seen| record.precedes(seen));
    let restarted_after = |when: Span| stretch.owner().runs.iter().any(|run| run.start.from >= when.to);

    let was_caught = record.change().is_none() && record.when.to >= window.from;
    // A restart, failover or flush loses a key without a record, so only a record of writes can speak for it.
    let flushed =
        stretch.rise_over(Counter::Flushes, Interval::exactly(until(window.to))).is_some_and(|rise| rise.at_least > 0);
    match later.clone().find(|seen| seen.shows_it_exists() && !seen.is_live_look() && seen.node == record.node) {
        // An expiry caught in memory is the answer to the question that was asked then.
        _ if was_caught => true,
        Some(refill)
            if stretch.changed_primary_after(refill.when)
                || (restarted_after(refill.when) && !refill.piece.current) =>
        {
            false
        }
        // The new primary's own files say nothing of what was written to the old one.
        _ if stretch.has_unseen_primary => false,
        _ if stretch.changed_primary_after(record.when) => {
            let knows_both = stretch.nodes().filter(|node| node.may_have_led(until(window.to))).count() > 1;
            knows_both && stretch.kept_listening(until(window.to), |sees| sees.writes)
        }
        _ if life.present == Some(true) || record.piece.current => true,
        _ => later.filter(|seen| seen.shows_it_missing()).map(|seen| seen.when.to.min(window.to)).max().is_none_or(
            |end| {
                stretch.kept_listening(
                    until(end),
                    if flushed || restarted_after(record.when) { |sees| sees.writes } else { |_| true },
                )
            },
        ),
    }
}

/// `None` for a key that was caught in memory past its deadline.
pub(super) fn removal_in(record: &Observation<'_>) -> Option<Removal> {
    if let Some(Change::Removed(removal)) = record.change() { Some(removal.clone()) } else { None }
}

pub(super) fn kind(removal: Option<&Removal>) -> &'static str {
    match removal {
        None => "lingering",
        Some(Removal::Expired) => "expired",
        Some(Removal::FieldsExpired) => "fields_expired",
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

/// An AOF has no record for a collection's end: its last record takes members, and nothing follows.
fn emptied<'e>(stretch: &Stretch<'_, 'e>, life: &Life<'e>) -> Option<(Observation<'e>, Option<Removal>)> {
    let last = life
        .sighting
        .filter(|_| life.missed.is_some() || (life.present.is_none() && stretch.owner().live().is_none()))?;
    let Change::Shrunk { command } = last.change()? else { return None };
    let file_tells_the_rest =
        !last.piece.trace.coverage.is_empty() && life.missed.is_none_or(|missed| missed.piece.is(&last.piece));
    let nothing_followed = last.piece.current
        || file_tells_the_rest
        || stretch.is_covered(stretch.span(), |sees| sees == Sees::ALL, Counter::Writes);
    let field_was_due = life.last_known(|seen| match seen.change() {
        Some(Change::FieldTtlSet(deadline)) => deadline.is_none_or(|deadline| deadline <= last.when.to).then_some(()),
        _ => seen.held()?.fields_deadline.filter(|&deadline| deadline <= last.when.to).map(drop),
    });
    let removal = match command.as_str() {
        "HDEL" if field_was_due.is_some() => Removal::FieldsExpired,
        "SWAPDB" => Removal::Swapped,
        _ if matches!(Effect::of(&command.to_lowercase()), Effect::Shrinks(_)) => Removal::Emptied(command.clone()),
        _ => Removal::Command(Some(command.clone())),
    };
    nothing_followed.then_some((last, Some(removal)))
}

/// What the form of a lone DEL or UNLINK, and the records around it, say of who wrote it.
fn unattributed(
    sheet: &mut Sheet,
    stretch: &Stretch<'_, '_>,
    record: Observation<'_>,
    unlink: Option<bool>,
    wrapped: bool,
    alike: u64,
) {
    let node = &stretch.scene.nodes[record.node];
    // The settings are today's, so they speak for the record only if none has been changed since.
    let settled = stretch.rise_over(
        Counter::ConfigSets,
        Interval::exactly(Span::new(stretch.span().from, stretch.inquiry.question.window.to)),
    );
    let settled = settled.and_then(|rise| rise.at_most()) == Some(0);
    let differs = |setting| {
        let lazy = node
            .latest(record.when.to, |reading| reading.setting(setting))
            .filter(|_| settled)
            .map(|value| value == "yes");
        lazy.zip(unlink).is_some_and(|(lazy, unlink)| lazy != unlink)
    };
    let never_wraps_evictions =
        record.piece.kind() == OriginKind::Aof && node.version().is_some_and(|version| version.has_redis(7, 0));
    let not_eviction = differs("lazyfree-lazy-eviction") || (wrapped && never_wraps_evictions);
    sheet.set(Fact::RecordNotEviction, not_eviction);
    sheet.set(Fact::RecordByClient, not_eviction && differs("lazyfree-lazy-expire"));
    sheet.set(Fact::RecordCommand, unlink.map(|unlink| if unlink { "UNLINK" } else { "DEL" }));

    let seen = |counter| Some(stretch.rise(counter)?.seen);
    let (evicted, expired, deletes) = (seen(Counter::EVICTED), seen(Counter::EXPIRED), seen(Counter::Removals(None)));
    // GETDEL, EXPIRE and others are written as either verb, but a client's DEL never as UNLINK, nor the reverse.
    let other_verb = unlink.and_then(|unlink| seen(Counter::Calls(if unlink { "del" } else { "unlink" }))).unwrap_or(0);
    if let (Some(evicted), Some(expired), Some(deletes)) = (evicted, expired, deletes) {
        let evictions = alike.saturating_sub(expired).saturating_sub(deletes).min(evicted);
        sheet.set(Fact::RecordEvictionOdds, evictions as f64 / (deletes.saturating_sub(other_verb) as f64).max(0.5));
    }
}

/// A slow log, MONITOR or an application's log shows a command that names the key, without its outcome.
fn targeted(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let span = Span::new(stretch.span().from.plus_ms(-1000), stretch.span().to.plus_ms(1000));
    let in_time = |seen: &&Observation<'_>| {
        seen.when.overlaps(if life.record.is_some() { span } else { stretch.span() })
            && life.sighting.is_none_or(|sighting| !seen.precedes(&sighting))
    };
    // A command that came after the deadline found nothing to remove.
    let deadline = sheet.number(Fact::Deadline).map_or(Moment::LATEST, |ms| Moment(ms as i64));
    let on_primary = |seen: &&Observation<'_>| stretch.scene.nodes[seen.node].may_have_led(seen.when);
    for seen in life.observations.iter().filter(in_time).filter(on_primary).filter(|seen| seen.when.from <= deadline) {
        if let Observed::Change(Change::Targeted { command }, event) = seen.what {
            sheet.set(Fact::Targeted, seen.when);
            sheet.set(Fact::TargetedCommand, command.to_uppercase());
            sheet.set(Fact::TargetedSource, seen.piece.cite(seen.place));
            sheet.set(Fact::Actor, event.by.as_ref().map(describe));
        }
    }
}

pub fn describe(actor: &Actor) -> String {
    let labelled = [("user", &actor.user), ("request", &actor.request_id), ("reason", &actor.reason)];
    let details: Vec<_> =
        labelled.into_iter().filter_map(|(label, text)| Some(format!("{label} {}", text.as_ref()?))).collect();
    let who = match (&actor.name, &actor.address) {
        (Some(name), Some(address)) => format!("{name} at {address}"),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => "a client".into(),
    };
    if details.is_empty() { who } else { format!("{who} ({})", details.join(", ")) }
}
