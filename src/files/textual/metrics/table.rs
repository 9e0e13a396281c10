//! CSV with a column of times, and either a column for each series or a column of names and one of values.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context as _, Result, bail};
use csv::{ByteRecord, ReaderBuilder};
use regex::Regex;

use super::meaning::Meaning;
use super::{Found, Series, number};
use crate::evidence::Moment;
use crate::files::Context;
use crate::files::textual::lines::pattern;
use crate::files::textual::stamp::Stamp;
use crate::zone::Zone;

/// A title and notes may stand above the header.
const MOST_ROWS_ABOVE: usize = 10;
const MOST_SERIES: usize = 2000;

pub struct Layout {
    delimiter: u8,
    header_row: usize,
    time: usize,
    /// The columns of names and of values, where each row is one point.
    long: Option<(usize, usize)>,
}

fn rows(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = ByteRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(bytes).into_byte_records().map_while(Result::ok)
}

fn cell(row: &ByteRecord, column: usize) -> String {
    String::from_utf8_lossy(row.get(column).unwrap_or_default()).trim().trim_matches('"').to_owned()
}

pub fn layout(head: &[u8]) -> Option<Layout> {
    let with = |delimiter| {
        rows(head, delimiter).take(MOST_ROWS_ABOVE).enumerate().find_map(|(header_row, row)| {
            let column =
                |names: &[&str]| (0..row.len()).find(|&at| names.contains(&cell(&row, at).to_lowercase().as_str()));
            let time = column(&["time", "timestamp", "date", "datetime"])?;
            let long = column(&["metric", "series", "name"]).zip(column(&["value"]));
            let is_log = column(&["message", "line", "log"]).is_some();
            (row.len() > 1 && !is_log).then_some(Layout { delimiter, header_row, time, long })
        })
    };
    b",;\t".iter().copied().find_map(with)
}

pub fn read(bytes: &[u8], layout: &Layout, context: &Context<'_>) -> Result<Found> {
    let body = || rows(bytes, layout.delimiter).skip(layout.header_row);
    let header = body().next().unwrap_or_default();
    let mut found = Found::default();
    let mut by_label = HashMap::new();
    let wide: Vec<_> = (0..header.len())
        .filter(|&column| layout.long.is_none() && column != layout.time)
        .filter_map(|column| Some((column, found.begin(cell(&header, column))?)))
        .collect();
    if layout.long.is_none() && wide.is_empty() {
        return Ok(found);
    }
    let times = || body().map(|row| cell(&row, layout.time));
    let mut dates = Dates { day_first: day_first(times()), zone: context.zone, now: context.now, zoneless: false };
    // Blank rows, a repeated header and a row of totals have no time.
    for row in body().skip(1).filter(|row| cell(row, layout.time).contains(|c: char| c.is_ascii_digit())) {
        let line = || format!("line {}", row.position().map_or(0, csv::Position::line));
        let at = dates.moment(&cell(&row, layout.time)).with_context(line)?;
        let long = layout.long.and_then(|(name, value)| {
            Some((value, (*by_label.entry(cell(&row, name)).or_insert_with_key(|label| found.begin(label.clone())))?))
        });
        if row.len() > header.len() && row.iter().skip(header.len()).any(|extra| !extra.is_empty()) {
            bail!("{} has more cells than the header; quote the numbers that hold a comma", line());
        }
        for (column, index) in wide.iter().copied().chain(long) {
            let series = &mut found.series[index];
            let value = number::parse(&cell(&row, column), layout.delimiter, &series.meaning);
            series
                .points
                .extend(value.with_context(|| format!("{}, `{:.60}`", line(), series.label))?.map(|it| (at, it)));
        }
    }
    found.series.iter().try_for_each(check_sums)?;
    found.gaps.extend(dates.zoneless.then(|| "the times name no zone and were read in that of --tz".into()));
    Ok(found)
}

/// Any panel may be titled Evictions, and a running total read as counts would show evictions in every period.
fn check_sums(Series { label, meaning, points }: &Series) -> Result<()> {
    let counts = points.iter().filter(|(_, count)| *count > 0.0).count();
    let in_time = |a: &(Moment, f64), b: &(Moment, f64)| a.1 == b.1 || (a.0 < b.0) == (a.1 < b.1);
    let may_be_total = counts > 1 && points.is_sorted_by(in_time) && !label.to_lowercase().contains("sum");
    if meaning.periodic && meaning.measure.only_rises() && may_be_total {
        bail!(
            "`{label:.60}` may be a running total or a count for each period; give a total INFO's name, such as \
             evicted_keys, or put Sum after the name of CloudWatch's counts"
        );
    }
    Ok(())
}

impl Found {
    fn begin(&mut self, label: String) -> Option<usize> {
        let Some(meaning) = Meaning::of(&label).filter(|_| self.series.len() < MOST_SERIES) else {
            self.unused.extend((!label.is_empty() && self.unused.len() < MOST_SERIES).then_some(label));
            return None;
        };
        self.series.push(Series { label, meaning, points: Vec::new() });
        Some(self.series.len() - 1)
    }
}

static YEAR_LAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4})\b(.*)"));

/// Whether dates such as 13/02/2026 begin with the day, if any of them shows it.
fn day_first(mut times: impl Iterator<Item = String>) -> Option<bool> {
    times.find_map(|time| {
        let (_, [first, separator, second, ..]) = YEAR_LAST.captures(&time)?.extract::<5>();
        let [first, second] = [first, second].map(|part| part.parse::<u8>().is_ok_and(|part| part > 12));
        (first || second || separator == ".").then_some(!second)
    })
}

struct Dates {
    day_first: Option<bool>,
    zone: Option<Zone>,
    now: Moment,
    zoneless: bool,
}

impl Dates {
    fn moment(&mut self, text: &str) -> Result<Moment> {
        const FIX: &str = "export it with \"Formatted data\" off, which writes Unix time";
        let ordered = match (YEAR_LAST.captures(text).map(|found| found.extract().1), self.day_first) {
            (None, _) => text.to_owned(),
            (Some([day, _, month, year, clock]), Some(true)) | (Some([month, _, day, year, clock]), Some(false)) => {
                format!("{year}-{month}-{day}{clock}")
            }
            (Some([day, _, month, year, clock]), None) if day == month => format!("{year}-{month}-{day}{clock}"),
            (Some(_), None) => bail!("`{text:.40}` may begin with the day or with the month; {FIX}"),
        };
        match (Stamp::parse(&ordered, self.now), self.zone) {
            (Some(Stamp::Exact(span)), _) => Ok(span.from),
            (Some(Stamp::Shown(_)), None) => {
                bail!("`{text:.40}` names no time zone; give the dashboard's with --tz, or {FIX}")
            }
            (Some(Stamp::Shown(span)), Some(zone)) => {
                self.zoneless = true;
                match zone.moments(Zone::UTC.civil(span.from).naive_utc())[..] {
                    [moment] => Ok(moment),
                    _ => bail!("`{text:.40}` falls in a clock change in the zone of --tz; {FIX}"),
                }
            }
            _ => bail!("`{text:.40}` is not a date and time; {FIX}"),
        }
    }
}
