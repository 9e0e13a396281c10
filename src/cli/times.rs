//! Times as people type them, and the window that they make.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime};

use crate::evidence::{Moment, Span};
use crate::facts::{Inquiry, IntendedTtl};
use crate::phrase::Calendar;
use crate::zone::Zone;

/// Two clocks this close are taken to agree.
pub const CLOCK_SLACK_MS: i64 = 2000;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "What you know")]
#[group(id = "times")]
pub struct Args {
    /// Start of the window: 20m, 14:07, '2027-01-02 14:07', RFC 3339 or Unix time [default: the earliest evidence
    /// given, else 1h]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// End of the window [default: now]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub until: Option<String>,
    /// The key was written or seen at about this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    seen: Option<String>,
    /// The TTL that the key was meant to have, such as 30m, 1800 or none
    #[arg(long, value_name = "DURATION|none", value_parser = parse_ttl)]
    ttl: Option<IntendedTtl>,
    /// An event of your own for the timeline, such as '14:02 deploy'
    #[arg(long, value_name = "'TIME TEXT'")]
    note: Vec<String>,
    /// The zone of times that you type, of the report, and of logs that nothing else dates [default: local]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub tz: Option<Zone>,
}

/// A typed time: the moment meant, and the span that its precision leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Typed {
    at: Moment,
    about: Span,
    is_relative: bool,
}

impl Args {
    /// Puts what the user said into the inquiry. Evidence is on the server's clock, which is `ahead_ms` ahead of ours.
    pub fn apply(&self, inquiry: &mut Inquiry, now: Moment, ahead_ms: i64) -> Result<()> {
        let zone = self.tz.unwrap_or_default();
        let typed = |option: &str, text: &Option<String>| {
            text.as_deref().map(|text| parse(text, now, zone).with_context(|| format!("{option} {text}"))).transpose()
        };
        let (since, until, seen) =
            (typed("--since", &self.since)?, typed("--until", &self.until)?, typed("--seen", &self.seen)?);

        let calendar = Calendar { zone, day: now };
        let latest = now.plus_ms(CLOCK_SLACK_MS + ahead_ms.max(0));
        let end = until.map_or(latest, |until| until.at);
        for (option, typed) in [("--since", since), ("--seen", seen)] {
            let Some(Typed { at: start, .. }) = typed else { continue };
            let shown = calendar.exact(start);
            ensure!(start <= latest, "{option} is in the future ({shown}); check its date and --tz");
            ensure!(
                start < end || (option == "--seen" && start == end),
                "{option} ({shown}) is not before --until ({}); swap them, or give dates",
                calendar.exact(end)
            );
        }

        // A clock time was read from our clock or from the server's, and nothing says which.
        let on_server = |typed: Typed, span: Span| {
            let shifted = Span::new(span.from.plus_ms(ahead_ms), span.to.plus_ms(ahead_ms));
            if typed.is_relative { shifted } else { span.hull(shifted) }
        };
        let window = &mut inquiry.question.window;
        window.from = since.map_or(window.from, |since| on_server(since, Span::at(since.at)).from);
        window.to =
            until.filter(|until| until.at < now).map_or(window.to, |until| on_server(until, Span::at(until.at)).to);
        let up_to_now = |span: Span| Span::new(span.from, span.to.min(now.plus_ms(ahead_ms)).max(span.from));
        inquiry.seen = seen.map(|seen| up_to_now(on_server(seen, seen.about))).or(inquiry.seen);
        inquiry.intended_ttl = self.ttl.or(inquiry.intended_ttl);
        for note in &self.note {
            let (time, text) = parse_note(note, now, zone)?;
            inquiry.notes.push((on_server(time, Span::at(time.at)), text.to_owned()));
        }
        Ok(())
    }
}

fn parse(text: &str, now: Moment, zone: Zone) -> Result<Typed> {
    let text = text.trim();
    let exact = |at: Moment, precision_ms: i64| Typed {
        at,
        about: Span::new(at, at.plus_ms(precision_ms - 1)),
        is_relative: false,
    };
    let precision_ms = match text.split(['+', 'Z']).next().unwrap_or(text).matches(':').count() {
        _ if text.contains('.') => 1,
        1 => 60_000,
        _ => 1000,
    };
    if let Ok(number) = text.parse::<f64>() {
        ensure!((1e9..1e13).contains(&number), "a bare number is Unix time; for a time ago add a unit, as in {text}m");
        return Ok(if number < 1e10 {
            exact(Moment((number * 1000.0) as i64), precision_ms)
        } else {
            exact(Moment(number as i64), 1)
        });
    }
    let ago = if text == "now" { "0s" } else { text.trim_start_matches('-').trim_end_matches(" ago") };
    if let Ok(ago) = humantime::parse_duration(ago) {
        let ago_ms = i64::try_from(ago.as_millis()).ok().filter(|&ms| ms < now.0).context("that is before 1970")?;
        let at = now.plus_ms(-ago_ms);
        return Ok(Typed {
            at,
            about: Span::new(at.plus_ms(-ago_ms / 10), at.plus_ms(ago_ms / 10)),
            is_relative: true,
        });
    }
    let spaced = text.replacen('T', " ", 1).replace(" UTC", "Z");
    if let Some(zoned) = ["%Y-%m-%d %H:%M:%S%.f %#z", "%Y-%m-%d %H:%M %#z"]
        .iter()
        .find_map(|form| DateTime::parse_from_str(&spaced, form).ok())
    {
        return Ok(exact(Moment(zoned.timestamp_millis()), precision_ms));
    }
    let (date, clock) = spaced.split_once(' ').map_or((None, spaced.as_str()), |(date, clock)| (Some(date), clock));
    let time = ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| NaiveTime::parse_from_str(clock, form).ok());
    let on = |date: NaiveDate, time| zone.moments(NaiveDateTime::new(date, time));
    let moments = match (date.map(str::parse::<NaiveDate>), time, clock.parse::<NaiveDate>()) {
        (None, Some(time), _) => {
            let today = zone.civil(now).date_naive();
            let recent = [today - Days::new(1), today].into_iter().flat_map(|date| on(date, time));
            Vec::from_iter(recent.filter(|&moment| moment <= now).max())
        }
        (Some(Ok(date)), Some(time), _) => on(date, time),
        (None, None, Ok(date)) => {
            return on(date, NaiveTime::MIN)
                .first()
                .map(|&at| exact(at, 86_400_000))
                .context("that day has no midnight in this zone");
        }
        _ => bail!("expected 20m, 14:07, '2027-01-02 14:07', RFC 3339 or Unix time"),
    };
    match moments.as_slice() {
        [at] => Ok(exact(*at, precision_ms)),
        [] => bail!("clocks in this zone skipped that time; check it and --tz"),
        _ => bail!("clocks in this zone showed that time twice; add its offset, as in '{text} +01:00'"),
    }
}

/// A time of two words or of one, and then text.
fn parse_note(note: &str, now: Moment, zone: Zone) -> Result<(Typed, &str)> {
    let split_after = |words: usize| {
        let (end, _) = note.match_indices(' ').nth(words - 1)?;
        Some((parse(&note[..end], now, zone).ok()?, note[end..].trim()))
    };
    let parts = split_after(2).or_else(|| split_after(1));
    parts.with_context(|| format!("--note takes a time and then text, such as '14:02 deploy', not '{note}'"))
}

fn parse_ttl(text: &str) -> Result<IntendedTtl, &'static str> {
    let duration = text.parse().ok().map(std::time::Duration::from_secs).or(humantime::parse_duration(text).ok());
    match (text, duration.and_then(|duration| i64::try_from(duration.as_millis()).ok())) {
        ("none", _) => Ok(IntendedTtl::None),
        (_, Some(ms)) => Ok(IntendedTtl::Ms(ms)),
        _ => Err("expected a duration such as 30m, seconds such as 1800, or none"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-02 12:00:00 UTC.
    const NOON: Moment = Moment(1_798_891_200_000);

    fn shown(text: &str, zone: &str) -> Result<String> {
        let at = parse(text, NOON, zone.parse().unwrap())?.at;
        Ok(Calendar { zone: Zone::UTC, day: NOON }.time(at))
    }

    #[test]
    fn every_form_of_time_is_read() {
        for text in [
            "20m",
            "11:40",
            "2027-01-02 11:40",
            "2027-01-02T19:40:00+08:00",
            "2027-01-02T11:40:00.000Z",
            "1798890000",
            "1798890000000",
            "2027-01-02 19:40:00 +08:00",
        ] {
            assert_eq!(shown(text, "UTC").expect(text), "11:40:00", "{text}");
        }
    }

    #[test]
    fn a_clock_time_is_its_latest_past_occurrence() {
        assert_eq!(shown("14:07", "UTC").unwrap(), "2027-01-01 14:07:00");
        assert_eq!(shown("14:07", "Asia/Singapore").unwrap(), "06:07:00");
    }

    #[test]
    fn an_ambiguous_time_is_refused_with_the_fix() {
        assert!(shown("2026-10-25 02:30", "Europe/Berlin").unwrap_err().to_string().contains("add its offset"));
        assert!(shown("20", "UTC").unwrap_err().to_string().contains("20m"));
    }
}
