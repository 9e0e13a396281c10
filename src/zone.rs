//! The time zone in which times are read and shown.

use std::str::FromStr;

use chrono::{DateTime, FixedOffset, Local, NaiveDateTime, TimeZone};

use crate::evidence::Moment;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Zone {
    /// This machine's.
    #[default]
    Local,
    Fixed(FixedOffset),
    Named(chrono_tz::Tz),
}

impl Zone {
    pub const UTC: Self = Self::Named(chrono_tz::UTC);

    pub fn civil(self, moment: Moment) -> DateTime<FixedOffset> {
        let utc = DateTime::from_timestamp_millis(moment.clamp(Moment::EARLIEST, Moment::LATEST).0).unwrap_or_default();
        match self {
            Self::Local => utc.with_timezone(&Local).fixed_offset(),
            Self::Fixed(offset) => utc.with_timezone(&offset),
            Self::Named(zone) => utc.with_timezone(&zone).fixed_offset(),
        }
    }

    /// The moments at which clocks here show this time, earliest first: none or two around a clock change.
    pub fn moments(self, shown: NaiveDateTime) -> Vec<Moment> {
        let found = match self {
            Self::Local => Local.from_local_datetime(&shown).map(|time| time.timestamp_millis()),
            Self::Fixed(offset) => offset.from_local_datetime(&shown).map(|time| time.timestamp_millis()),
            Self::Named(zone) => zone.from_local_datetime(&shown).map(|time| time.timestamp_millis()),
        };
        let mut moments: Vec<_> = found.earliest().into_iter().chain(found.latest()).map(Moment).collect();
        moments.sort();
        moments.dedup();
        moments
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = chrono_tz::TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text));
        match (text, text.parse(), named) {
            ("local", ..) => Ok(Self::Local),
            (_, Ok(offset), _) => Ok(Self::Fixed(offset)),
            (.., Some(zone)) => Ok(Self::Named(*zone)),
            _ => Err("expected a zone such as UTC, Europe/Berlin, +08:00 or local".into()),
        }
    }
}
