//! Times as texts write them, with or without a zone.

use std::sync::LazyLock;

use chrono::{Datelike, Month, NaiveDate};
use regex::Regex;

use super::lines::pattern;
use crate::evidence::{Moment, Span};
use crate::zone::Zone;

pub const HOUR_MS: i64 = 3_600_000;
/// The offsets from UTC that are in use.
pub const OFFSETS_MS: (i64, i64) = (-12 * HOUR_MS, 14 * HOUR_MS);

/// Each span is as wide as the text's last digit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stamp {
    Exact(Span),
    /// What a clock in an unnamed zone showed, counted as if that zone were UTC.
    Shown(Span),
    #[default]
    Missing,
}

impl Stamp {
    /// Holds it whatever the zone.
    pub fn rough(self) -> Span {
        match self {
            Self::Exact(span) => span,
            Self::Shown(span) => Span::new(span.from.plus_ms(-OFFSETS_MS.1), span.to.plus_ms(-OFFSETS_MS.0)),
            Self::Missing => Span::UNBOUNDED,
        }
    }

    /// `None` unless the two are on one scale.
    pub fn ms_since(self, earlier: Self) -> Option<i64> {
        match (self, earlier) {
            (Self::Exact(later), Self::Exact(earlier)) | (Self::Shown(later), Self::Shown(earlier)) => {
                Some(later.from.ms_since(earlier.from))
            }
            _ => None,
        }
    }

    /// Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by size: from 2001 to 2286.
    pub fn unix(text: &str) -> Option<Self> {
        let (seconds, rest) = text.as_bytes().split_at_checked(10)?;
        let (below_seconds, fraction) = at_point(rest, b".");
        let decimals = if below_seconds.is_empty() { fraction } else { below_seconds };
        let ms = number(seconds)? * 1000 + milliseconds(decimals)?;
        let is_a_unit = matches!(below_seconds.len(), 0 | 3 | 6 | 9) && fraction.iter().all(u8::is_ascii_digit);
        is_a_unit.then(|| Self::Exact(last_digit(ms, decimals.len())))
    }

    /// The first date and time in a text: ISO 8601, RFC 2822, or that of syslog, `date` or `dmesg -T`.
    /// A missing year is the latest that does not put it after `before`.
    pub fn find(text: &str, before: Moment) -> Option<Self> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x-u)
                (?: (?<y1>\d{4})[-/.](?<m1>\d\d?)[-/.](?<d1>\d\d?)(?:[Tt_]|,?\ +)
                  | \b(?<d2>\d\d?)[\ -](?<m2>[A-Za-z]{3})[\ -](?<y2>\d{4}),?\ +
                  | \b(?<m3>[A-Za-z]{3})\ +(?<d3>\d\d?),?\ +(?:(?<y3>\d{4}),?\ +)? )
                (?<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) (?:\ ?(?<half>[AaPp])[Mm]\b)?
                (?: \ ?(?<zone> (?:(?:UTC|GMT)\ ?[+-]\d\d? | [+-]\d\d)(?::?\d\d)? | [Zz] | UTC | GMT )\b | \ [A-Z]{3,4}\b )?
                (?:\ (?<y4>20\d\d)\b)?",
            )
        });
        let found = TIME.captures(text)?;
        let part = |names: &[&str]| names.iter().find_map(|name| found.name(name)).map(|part| part.as_str());
        let month = part(&["m1", "m2", "m3"]).and_then(|month| month.parse().ok().or_else(|| month_number(month)))?;
        let year = part(&["y1", "y2", "y3", "y4"]).and_then(|year| year.parse().ok());
        let mut shown = shown(year, month, part(&["d1", "d2", "d3"])?.parse().ok()?, &found["clock"], before)?;
        if let Some(half) = part(&["half"]) {
            let hour: i64 = found["clock"].split(':').next()?.parse().ok()?;
            let meant = hour % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 };
            shown = shifted(shown, (meant - hour) * HOUR_MS);
        }
        Some(match part(&["zone"]) {
            Some(zone) => Self::Exact(shifted(shown, -offset_ms(zone))),
            None => Self::Shown(shown),
        })
    }

    /// A field that holds a time and nothing else.
    pub fn parse(text: &str, before: Moment) -> Option<Self> {
        Self::unix(text).or_else(|| Self::find(text, before))
    }
}

pub fn shifted(span: Span, ms: i64) -> Span {
    Span::new(span.from.plus_ms(ms), span.to.plus_ms(ms))
}

pub fn month_number(name: &str) -> Option<u32> {
    name.parse().ok().map(|month: Month| month.number_from_month())
}

/// `clock` is `10:00`, `10:00:00` or `10:00:00.120`.
pub fn shown(year: Option<i32>, month: u32, day: u32, clock: &str, before: Moment) -> Option<Span> {
    let (whole, fraction) = at_point(clock.as_bytes(), b".,");
    let mut parts = whole.split(|&byte| byte == b':').map(|part| u32::try_from(number(part)?).ok());
    let (hour, minute, second) = (parts.next()??, parts.next()??, parts.next());
    let ms = milliseconds(fraction)? as u32;
    let in_year = |year| {
        let date = NaiveDate::from_ymd_opt(year, month, day)?;
        Some(date.and_hms_milli_opt(hour, minute, second.unwrap_or(Some(0))?, ms)?.and_utc().timestamp_millis())
    };
    let from = match year {
        Some(year) => in_year(year)?,
        None => {
            let latest = before.plus_ms(24 * HOUR_MS);
            let this_year = Zone::UTC.civil(latest).year();
            (this_year - 4..=this_year).rev().filter_map(in_year).find(|&ms| ms <= latest.0)?
        }
    };
    Some(match second {
        Some(_) => last_digit(from, fraction.len()),
        None => Span::new(Moment(from), Moment(from + 59_999)),
    })
}

/// What stands before and after a decimal mark.
fn at_point<'t>(text: &'t [u8], marks: &[u8]) -> (&'t [u8], &'t [u8]) {
    let point = text.iter().position(|byte| marks.iter().any(|mark| mark == byte));
    point.map_or((text, &[]), |point| (&text[..point], &text[point + 1..]))
}

/// Of one to ten digits.
fn number(digits: &[u8]) -> Option<i64> {
    let is_number = (1..=10).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_number.then(|| digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
}

/// Of the decimals of a second.
fn milliseconds(decimals: &[u8]) -> Option<i64> {
    let first_three = [0, 1, 2].map(|place| decimals.get(place).copied().unwrap_or(b'0'));
    number(&first_three).filter(|_| decimals.iter().all(u8::is_ascii_digit))
}

fn last_digit(from_ms: i64, decimals: usize) -> Span {
    Span::new(Moment(from_ms), Moment(from_ms + [999, 99, 9].get(decimals).unwrap_or(&0)))
}

/// Of `Z`, `+05:30`, `-0800` or `UTC+1`.
fn offset_ms(zone: &str) -> i64 {
    let digits: Vec<_> = zone.bytes().filter(u8::is_ascii_digit).collect();
    let written = number(&digits).unwrap_or(0);
    let minutes = if digits.len() > 2 { written / 100 * 60 + written % 100 } else { written * 60 };
    minutes * if zone.contains('-') { -60_000 } else { 60_000 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-02-03 10:00:00 UTC
    const TEN: i64 = 1_770_112_800;

    #[test]
    fn one_second_is_read_alike_in_every_spelling() {
        let read = |text| Stamp::parse(text, Moment::from_seconds(TEN + 330 * 86_400));
        for exact in [
            "1770112800",
            "2026-02-03T10:00:00Z",
            "2026-02-03 15:30:00+05:30",
            "2026-02-03T02:00:00-0800",
            "Tue, 03 Feb 2026 11:00:00 +0100",
            "Tue Feb  3 10:00:00 UTC 2026",
            "Tue Feb 03 2026 11:00:00 GMT+0100 (Central European Standard Time)",
            "2026-02-03 15:30:00 UTC+5:30",
            "2026-02-03 02:00:00 UTC-8",
        ] {
            assert_eq!(read(exact), Some(Stamp::Exact(Span::second(TEN))), "{exact}");
        }
        for shown in [
            "2026/02/03 10:00:00",
            "syslog.1:Feb  3 10:00:00 host",
            "[Di Feb  3 10:00:00 2026]",
            "Feb 3, 2026 10:00:00 AM",
        ] {
            assert_eq!(read(shown), Some(Stamp::Shown(Span::second(TEN))), "{shown}");
        }
        for unreadable in ["[mar. févr.  3 10:00:00 2026]", "2026-02-30 10:00:00", "03/02/2026 10:00:00", "12.3"] {
            assert_eq!(read(unreadable), None, "{unreadable}");
        }
    }

    #[test]
    fn unix_time_is_told_by_its_size() {
        for text in ["1770112800.120", "1770112800120", "1770112800120456", "1770112800.120456"] {
            assert_eq!(Stamp::unix(text), Some(Stamp::Exact(Span::at(Moment(TEN * 1000 + 120)))));
        }
    }
}
