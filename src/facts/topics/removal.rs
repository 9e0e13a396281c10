//! Facts from the counts of clients' commands: those that remove keys, and writes that were refused.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::evidence::{Reading, Role, Span};
use crate::facts::commands::Effect;
use crate::facts::counter::{Counter, Interval, REFUSALS, Rise};
use crate::facts::node::Node;
use crate::facts::role::has_been_replica;
use crate::facts::series::break_between;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};
use crate::phrase;

const MOST_COMMANDS_NAMED: usize = 3;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    removals(sheet, stretch);
    refusals(sheet, stretch);
    sheet.set(Fact::RemovalSilent, stretch.is_silent(|sees| sees.commands, Counter::Writes));
    sheet.set(Fact::MovesSeen, stretch.count(Counter::Calls("move")));
    sheet.set(Fact::WritesAtMost, stretch.rise(Counter::Writes).and_then(Rise::at_most));

    let span = stretch.span();
    let epochs = stretch.primaries.iter().flat_map(|node| &node.series).flat_map(|series| &series.epochs);
    let mut resets = epochs.filter(|epoch| epoch.reset == Some(true)).filter_map(|epoch| epoch.zero);
    sheet.set(Fact::CountersReset, resets.any(|zero| zero.to > span.from && zero.from < span.to));
}

fn removals(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let interval = stretch.unrecorded(|sees| sees.commands);
    let unrecorded = |counter| stretch.rise_over(counter, interval);
    let counter = Counter::removals_of(sheet.text(Fact::KeyType));
    let Some(rise) = unrecorded(counter) else { return sheet.set(Fact::RemovalsInflated, false) };
    let is_inflated = rise.seen > 0 && stretch.primaries.iter().any(|node| may_have_replicated(node, stretch.span()));
    sheet.set(Fact::RemovalsInflated, is_inflated);
    sheet.set(Fact::RemovalsSeen, rise.seen);
    sheet.set(Fact::RemovalsAtLeast, if is_inflated { 0 } else { rise.at_least });
    sheet.set(Fact::RemovalsWhen, rise.reach);

    let by_name = [Counter::Removals(None), Counter::TtlCommands].map(unrecorded);
    let wholesale = [Counter::Flushes, Counter::Swaps].map(|counter| stretch.rise(counter));
    sheet.set(Fact::RemovalsAtMost, Rise::at_most_together(by_name.into_iter().chain(wholesale)));

    let calls = growth(stretch, counter, interval, |reading| reading.calls.as_ref());
    let mut ran: Vec<_> = calls.into_iter().filter(|(name, _)| counter.counts(name)).collect();
    ran.sort_by_key(|&(_, calls)| Reverse(calls));
    sheet.set(
        Fact::RemovalsList,
        list(&ran).or((rise.seen > 0).then(|| phrase::counted(rise.seen, "removing command"))),
    );
    let mut kinds = ran.iter().map(|(name, _)| match Effect::of(name) {
        Effect::Shrinks(_) => "emptied",
        Effect::Renames => "renamed",
        _ => "command",
    });
    sheet.set(Fact::RemovalsKind, kinds.next().filter(|&first| kinds.all(|kind| kind == first)));
}

/// Whether the node was a replica in the time that its counts for a span cover.
fn may_have_replicated(node: &Node<'_>, span: Span) -> bool {
    if node.readings.first().is_some_and(|first| first.at <= span.from) {
        return node.was_read_as(Role::Replica, span);
    }
    node.readings.last().is_some_and(|last| has_been_replica(last) == Some(true))
}

fn list(ran: &[(&str, u64)]) -> Option<String> {
    let word = |(name, calls): &(&str, u64)| format!("{} {}", phrase::count(*calls), name.to_uppercase());
    let named: Vec<_> = ran.iter().take(MOST_COMMANDS_NAMED).map(word).collect();
    let rest = if ran.len() > named.len() { " and other removing commands" } else { "" };
    (!ran.is_empty()).then(|| named.join(", ") + rest)
}

fn refusals(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let Some(rise) = stretch.rise(Counter::Refusals) else { return };
    sheet.set(Fact::RefusalsAtLeast, rise.at_least);
    sheet.set(Fact::RefusalsExpected, rise.expected);
    let errors = growth(stretch, Counter::Refusals, stretch.interval, |reading| reading.errors.as_ref());
    let codes: Vec<_> = errors.into_keys().filter(|code| REFUSALS.contains(code)).collect();
    sheet.set(Fact::RefusalCodes, (!codes.is_empty()).then(|| codes.join(", ")));
}

/// The entries of a table of counts that grew with `counter`, and by how much.
fn growth<'e>(
    stretch: &Stretch<'_, 'e>,
    counter: Counter,
    interval: Interval,
    table: fn(&Reading) -> Option<&BTreeMap<String, u64>>,
) -> BTreeMap<&'e str, u64> {
    let mut grown = BTreeMap::<_, u64>::new();
    for node in &stretch.primaries {
        let Some(Rise { reach, seen: 1.., .. }) = node.rise(counter, interval) else { continue };
        let has_table = |reading: &&Reading| reach.contains(reading.at) && table(reading).is_some();
        let mut within = node.readings_around(reach).iter().copied().filter(has_table);
        let Some(first) = within.next() else { continue };
        let last = within.next_back().unwrap_or(first);
        let baseline = table(first).filter(|_| first.at == reach.from && break_between(first, last).is_none());
        for (name, count) in table(last).into_iter().flatten() {
            let rise = count.saturating_sub(baseline.and_then(|baseline| baseline.get(name)).copied().unwrap_or(0));
            if rise > 0 {
                grown.entry(name.as_str()).and_modify(|sum| *sum = sum.saturating_add(rise)).or_insert(rise);
            }
        }
    }
    grown
}
