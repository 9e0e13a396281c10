//! Where a line stands among those of other sources, when its own date is rough.

use foldhash::HashMap;

use super::Line;
use crate::evidence::{Finding, Key, Moment, Span};
use crate::facts::node::Node;

/// This run's own looks come last: all else had happened by then.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub live_look: bool,
    pub at: Moment,
}

/// When each of one source's lines stands. Its own order is certain, whatever its dates say.
pub(super) fn moments(lines: &[Line], looks: &Looks<'_>) -> Vec<Moment> {
    let mut moments: Vec<_> = lines.iter().map(moment).collect();
    let mut latest = Moment::LATEST;
    for (line, at) in lines.iter().zip(&mut moments).rev() {
        latest = looks.missed_after(line, *at).map_or(latest, |missed| latest.min(missed.plus_ms(-1)));
        *at = latest.max(line.when().from).min(*at);
    }
    let mut reached = Moment::EARLIEST;
    for at in &mut moments {
        reached = reached.max(*at);
        *at = reached;
    }
    moments
}

/// When snapshots and earlier runs looked for each key on one node, and whether it was absent.
pub(super) struct Looks<'e>(HashMap<(&'e Key, u32), Vec<(Moment, bool)>>);

impl<'e> Looks<'e> {
    pub fn on(node: &Node<'e>) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::default();
        let earlier = node.pieces.iter().filter(|piece| piece.is_own_look() && !piece.is_live());
        for look in earlier.flat_map(|piece| &piece.trace.looks) {
            by_key.entry((&look.key, look.db)).or_default().push((look.when.from, look.finding == Finding::Absent));
        }
        by_key.values_mut().for_each(|looks| looks.sort());
        Self(by_key)
    }

    /// The first look that shows the result of a removal which is dated only to its second.
    fn missed_after(&self, line: &Line, at: Moment) -> Option<Moment> {
        let is_rough_removal = line.kind == "removed" && line.instant().is_none() && line.from_ms.is_some();
        let looks = self.0.get(&(line.key.as_ref().filter(|_| is_rough_removal)?, line.db?))?;
        let up_to_it = looks[..looks.partition_point(|&(when, _)| when <= at)].iter().rev();
        let misses = up_to_it.take_while(|&&(when, is_absent)| is_absent && when > line.when().from);
        misses.last().map(|&(when, _)| when)
    }
}

/// Where in its span a line stands. Within a second, what creates goes first and what destroys goes last, so that
/// another source's sighting falls between them.
fn moment(line: &Line) -> Moment {
    let when = line.when();
    match (line.instant(), when.from.bounded(), line.kind) {
        // A look's own time differs a little from that of its reading, and this happened between two readings.
        (_, Some(from), "counter_rose" | "keys_fell" | "role_changed" | "setting_changed" | "counters_reset") => {
            from.plus_ms((when.ms() / 2).min(500))
        }
        (Some(instant), ..) => instant,
        (_, None, _) => when.to.bounded().unwrap_or(Moment::EARLIEST),
        (_, Some(from), "removed" | "removals" | "targeted" | "flush" | "swap") => {
            when.to.min(Span::second(from.0 / 1000).to)
        }
        // An AOF's base that is dated within its second was written by the end of that time, and before any record.
        (_, Some(_), "remark") if when.ms() < 999 => when.to,
        (_, Some(from), "saved") => from.plus_ms(1),
        (_, Some(from), _) => from,
    }
}
