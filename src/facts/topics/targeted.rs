//! Facts from a slow log, MONITOR or an application's log, which show a command that names the key and not its outcome.

use super::describe_actor;
use crate::evidence::{Change, Moment, Span};
use crate::facts::life::Life;
use crate::facts::observation::Observation;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

/// Two sources can date one command this far apart.
const SAME_COMMAND_MS: i64 = 1000;

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>, life: &Life<'_>) {
    let margin_ms = if life.record.is_some() { SAME_COMMAND_MS } else { 0 };
    let span = Span::new(stretch.span().from.plus_ms(-margin_ms), stretch.span().to.plus_ms(margin_ms));
    // A command that came after the deadline found nothing to remove.
    let deadline = sheet.moment(Fact::Deadline).unwrap_or(Moment::LATEST);
    let may_have_found_it = |seen: &Observation<'_>| {
        seen.when.overlaps(span)
            && seen.when.from <= deadline
            && life.sighting.is_none_or(|sighting| !seen.precedes(&sighting))
            && stretch.scene.nodes[seen.node].may_have_led(seen.when)
    };
    let latest = life.observations.iter().rev().find_map(|seen| match seen.change()? {
        Change::Targeted { command } if may_have_found_it(seen) => Some((seen, command)),
        _ => None,
    });
    if let Some((seen, command)) = latest {
        sheet.set(Fact::Targeted, seen.when);
        sheet.set(Fact::TargetedCommand, command.to_uppercase());
        sheet.set(Fact::TargetedSource, seen.cite());
        sheet.set(Fact::Actor, seen.actor().map(describe_actor));
    }
}
