//! Turns times without a zone into spans that certainly hold them.
//!
//! An anchor gives the offset at one moment only. So a clock keeps every zone that agrees with its anchors, and a time
//! on the far side of a possible clock change is widened to hold what each of them would mean by it.

use std::collections::HashMap;

use chrono::FixedOffset;

use super::Context;
use super::stamp::{HOUR_MS, OFFSETS_MS, Stamp, shifted};
use crate::evidence::{Moment, Span};
use crate::zone::Zone;

/// Offsets, and the times at which they change, are multiples of this.
const QUARTER_MS: i64 = HOUR_MS / 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Anchor {
    pub at: Moment,
    pub offset_ms: i64,
}

impl Anchor {
    /// If some zone's clock showed `shown` at a moment in `truth`, which is much shorter than a quarter of an hour.
    pub fn matching(shown: Stamp, truth: Span) -> Option<Self> {
        let Stamp::Shown(shown) = shown else { return None };
        let offset_ms =
            shown.from.ms_since(truth.from).saturating_add(QUARTER_MS / 2).div_euclid(QUARTER_MS) * QUARTER_MS;
        let meant = (OFFSETS_MS.0..=OFFSETS_MS.1).contains(&offset_ms).then(|| shifted(shown, -offset_ms))?;
        meant.overlaps(truth).then_some(Self { at: meant.from, offset_ms })
    }

    fn fits(self, zone: Zone) -> bool {
        i64::from(zone.civil(self.at).offset().local_minus_utc()) * 1000 == self.offset_ms
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Basis {
    Anchors { against_the_user: bool },
    User,
    Nothing,
}

pub struct Clock {
    zones: Vec<Zone>,
    basis: Basis,
    /// Nothing that has been written down happened after this.
    latest: Moment,
    offsets_by_quarter: HashMap<i64, (i64, i64)>,
    used: bool,
}

impl Clock {
    /// Anchors outrank `--tz`, which also names the zone of the report and may not be meant for this text.
    pub fn new(anchors: &[Anchor], context: &Context<'_>) -> Self {
        let (zones, basis) = match context.zone {
            Some(zone) if anchors.is_empty() => (vec![zone], Basis::User),
            None if anchors.is_empty() => (Vec::new(), Basis::Nothing),
            Some(zone) if anchors.iter().all(|anchor| anchor.fits(zone)) => {
                (vec![zone], Basis::Anchors { against_the_user: false })
            }
            named => {
                let mut zones = zones_fitting(anchors);
                if zones.is_empty() {
                    zones = anchors.chunks(1).flat_map(zones_fitting).collect();
                }
                (zones, Basis::Anchors { against_the_user: named.is_some() })
            }
        };
        let ahead_ms = context.readings().filter_map(|reading| reading.clock_ahead_ms).fold(0, i64::max);
        Self { zones, basis, latest: context.now.plus_ms(ahead_ms), offsets_by_quarter: HashMap::new(), used: false }
    }

    /// Whether one zone explains them all.
    pub fn agree(anchors: &[Anchor]) -> bool {
        !zones_fitting(anchors).is_empty()
    }

    pub fn span(&mut self, stamp: Stamp) -> Span {
        let Stamp::Shown(shown) = stamp else { return stamp.rough() };
        self.used = true;
        let quarter = shown.from.0.div_euclid(QUARTER_MS);
        let (least, most) = *self.offsets_by_quarter.entry(quarter).or_insert_with(|| offsets(&self.zones, shown.from));
        let span = Span::new(shown.from.plus_ms(-most), shown.to.plus_ms(-least));
        if least < most && span.contains(self.latest) { Span::new(span.from, self.latest) } else { span }
    }

    /// What a reader should know of the times that were read with this clock.
    pub fn gap(&self, name: &str) -> Option<String> {
        match self.basis {
            _ if !self.used => None,
            Basis::Nothing => Some(format!(
                "{name} names no time zone and nothing fixes it, so each of its times is widened to cover every zone; \
                 give its zone with --tz."
            )),
            Basis::User => Some(format!("{name} names no time zone, so its times were read in the zone of --tz.")),
            Basis::Anchors { against_the_user: true } => {
                Some(format!("{name} was written in another zone than that of --tz, and was read in its own."))
            }
            Basis::Anchors { against_the_user: false } => None,
        }
    }
}

fn zones_fitting(anchors: &[Anchor]) -> Vec<Zone> {
    let fixed = anchors.first().and_then(|anchor| FixedOffset::east_opt((anchor.offset_ms / 1000) as i32));
    let zones = chrono_tz::TZ_VARIANTS.iter().map(|&zone| Zone::Named(zone)).chain(fixed.map(Zone::Fixed));
    zones.filter(|&zone| anchors.iter().all(|anchor| anchor.fits(zone))).collect()
}

/// The least and the most that these zones were ahead of UTC when they showed this time.
fn offsets(zones: &[Zone], shown: Moment) -> (i64, i64) {
    let civil = Zone::UTC.civil(shown).naive_utc();
    let each = zones.iter().flat_map(|zone| zone.moments(civil)).map(|moment| shown.ms_since(moment));
    each.map(|offset| (offset, offset)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or(OFFSETS_MS)
}
