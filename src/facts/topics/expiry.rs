//! Facts about the server's expiries and its clock.

use crate::evidence::Change;
use crate::facts::behaviour::Behaviour;
use crate::facts::counter::Counter;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet, diff};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    if let Some(rise) = stretch.unrecorded_rise(Counter::EXPIRED, |sees| sees.expiry) {
        sheet.set(Fact::ExpiriesSeen, rise.seen);
        sheet.set(Fact::ExpiriesAtLeast, rise.at_least);
        sheet.set(Fact::ExpiriesAtMost, rise.at_most());
        sheet.set(Fact::ExpiriesWhen, rise.reach);
    }
    sheet.set(Fact::ExpirySilent, stretch.is_silent(|sees| sees.expiry, Counter::EXPIRED));
    sheet.set(Fact::FieldExpiriesSeen, stretch.count(Counter::FieldExpiries));
    sheet.set(Fact::TtlCommandsSeen, stretch.count(Counter::TtlCommands));
    sheet.set(Fact::FieldTtlCommandsSeen, unrecorded_field_ttl_commands(stretch));
    let behaviour = stretch.owner.version().map(Behaviour::of);
    sheet.set(Fact::PastDeadlineExpires, behaviour.map(|behaviour| behaviour.past_deadline_counts_as_expiry));

    let stamped = stretch.readings().iter().filter(|reading| reading.clock_ahead_ms.is_some());
    let jumps = stamped.clone().zip(stamped.skip(1)).filter_map(|(before, after)| diff::clock_jump_ms(before, after));
    sheet.set(Fact::ClockJump, jumps.max().filter(|&ms| ms > 0));
}

fn unrecorded_field_ttl_commands(stretch: &Stretch<'_, '_>) -> Option<u64> {
    let (rise, life) = (stretch.rise(Counter::FieldTtlCommands)?, stretch.life()?);
    let is_counted = |seen: &&Observation<'_>| {
        matches!(seen.change(), Some(Change::FieldTtlSet(_))) && seen.when.overlaps(rise.reach)
    };
    Some(rise.seen.saturating_sub(life.on(life.owner).filter(is_counted).count() as u64))
}
