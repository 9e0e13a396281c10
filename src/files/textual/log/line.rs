//! One line of a server's log, in any of its formats and behind whatever collected it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::evidence::{Moment, Role, Span};
use crate::files::textual::lines::pattern;
use crate::files::textual::stamp::{self, Stamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writer {
    Server(Role),
    /// A forked child, or Redis itself in its first lines.
    Child,
    SignalHandler,
    /// Logs before Redis 3 do not say.
    Unnamed,
}

#[derive(Debug)]
pub struct Line<'a> {
    /// What a collector put before the line.
    pub prefix: &'a str,
    pub process_id: u32,
    /// A line number from `grep -n`, or KeyDB's process id, after which it writes a thread's.
    pub number_before: Option<u32>,
    pub writer: Writer,
    pub stamp: Stamp,
    pub lacks_year: bool,
    /// It is below the level of a warning, so the log's level hides no notice.
    pub is_notice: bool,
    pub message: Cow<'a, str>,
}

/// Calls `each` for every log line in a line of text: several, if a paste lost its line breaks.
pub fn parse(text: &str, now: Moment, mut each: impl FnMut(Line<'_>)) -> bool {
    let Some((start, mut line, mut rest)) = find(text, now) else { return structured(text, now, each) };
    line.prefix = &text[..start];
    while let Some((start, mut next, after)) = find(rest, now) {
        // A message that ends in a number runs into the next line's process id.
        let (digits, own) = (leading_digits(&rest[start..]), line.process_id.to_string());
        let glued = digits.strip_suffix(&own).map_or(0, str::len);
        next.process_id = digits[glued..].parse().unwrap_or(next.process_id);
        next.prefix = line.prefix;
        line.message = rest[..start + glued].trim_end_matches(['`', ' ']).into();
        each(std::mem::replace(&mut line, next));
        rest = after;
    }
    line.message = rest.into();
    each(line);
    true
}

/// The first head of a line: where it starts, what it says, and the text after it.
fn find(text: &str, now: Moment) -> Option<(usize, Line<'_>, &str)> {
    memchr::memchr2_iter(b':', b']', text.as_bytes()).find_map(|at| {
        let (writer, rest) = match &text.as_bytes()[at..] {
            [b':', b'M', b' ', ..] => (Writer::Server(Role::Primary), &text[at + 3..]),
            [b':', b'S', b' ', ..] => (Writer::Server(Role::Replica), &text[at + 3..]),
            [b':', b'X', b' ', ..] => (Writer::Server(Role::Sentinel), &text[at + 3..]),
            [b':', b'C', b' ', ..] => (Writer::Child, &text[at + 3..]),
            [b':', b's', ..] => (Writer::SignalHandler, text[at..].strip_prefix(":signal-handler (")?),
            [b']', b' ', ..] => (Writer::Unnamed, &text[at + 2..]),
            _ => return None,
        };
        let (start, mut number_before) = (digits_before(text, at)?, None);
        if writer == Writer::Unnamed {
            text[..start].strip_suffix('[')?;
        } else if let Some(first) = text[..start].strip_suffix(':').and_then(|_| digits_before(text, start - 1)) {
            number_before = leading_digits(&text[first..]).parse().ok();
        }
        let process_id = leading_digits(&text[start..]).parse().unwrap_or(0);
        let (stamp, lacks_year, is_notice, rest) = if writer == Writer::SignalHandler {
            let seconds = leading_digits(rest);
            (Stamp::unix(seconds)?, false, false, rest[seconds.len()..].strip_prefix(") ")?)
        } else {
            let (stamp, lacks_year, rest) = time(rest, now)?;
            let (level, rest) = word(rest);
            matches!(level, "." | "-" | "*" | "#").then_some((stamp, lacks_year, level != "#", rest))?
        };
        let line =
            Line { prefix: "", process_id, number_before, writer, stamp, lacks_year, is_notice, message: "".into() };
        Some((start - usize::from(writer == Writer::Unnamed), line, rest))
    })
}

fn digits_before(text: &str, end: usize) -> Option<usize> {
    let count = text.as_bytes()[..end].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| end - count)
}

pub fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let end = text.bytes().take(40).take_while(|byte| byte.is_ascii_graphic()).count();
    (&text[..end], text[end..].trim_ascii_start())
}

/// `03 Feb 2026 10:00:00.120`, the same without a year, or one of Valkey's one-word forms.
fn time(text: &str, now: Moment) -> Option<(Stamp, bool, &str)> {
    let (day, rest) = word(text);
    if day.len() > 2 {
        return Some((Stamp::parse(day, now)?, false, rest));
    }
    let (month, rest) = word(rest);
    let (third, rest) = word(rest);
    let year = third.parse().ok();
    let (clock, rest) = if year.is_some() { word(rest) } else { (third, rest) };
    let shown = stamp::shown(year, stamp::month_number(month)?, day.parse().ok()?, clock, now)?;
    Some((Stamp::Shown(shown), year.is_none(), rest))
}

/// Valkey's logfmt.
fn structured(text: &str, now: Moment, each: impl FnOnce(Line<'_>)) -> bool {
    static LOGFMT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"pid=([0-9]+) role=(\S+) timestamp="([^"]+)" level=(\w+) message="(.*)""#));
    let Some(found) = LOGFMT.captures(text) else { return false };
    let (prefix, (_, [id, role, time, level, message])) = (&text[..found.get_match().start()], found.extract());
    id.parse().ok().and_then(|id| from_fields(prefix, id, [role, time, level, message], now)).map(each).is_some()
}

/// Valkey's JSON.
pub fn from_json<'a>(prefix: &'a str, record: &'a Map<String, Value>, now: Moment) -> Option<Line<'a>> {
    let text = |name| record.get(name)?.as_str();
    let fields = [text("role")?, text("timestamp")?, text("level")?, text("message")?];
    from_fields(prefix, record.get("pid")?.as_u64()?.try_into().ok()?, fields, now)
}

fn from_fields<'a>(prefix: &'a str, process_id: u32, fields: [&'a str; 4], now: Moment) -> Option<Line<'a>> {
    let [role, stamp, level, message] = fields;
    let writer = match role {
        "primary" | "master" => Writer::Server(Role::Primary),
        "replica" | "slave" => Writer::Server(Role::Replica),
        "sentinel" => Writer::Server(Role::Sentinel),
        "RDB/AOF" => Writer::Child,
        _ => return None,
    };
    let (stamp, lacks_year, _) = time(stamp, now)?;
    let (is_notice, message) = (level != "warning", message.into());
    Some(Line { prefix, process_id, number_before: None, writer, stamp, lacks_year, is_notice, message })
}

/// The line inside a record of Docker's json-file driver, journald or a log service, and the record's time as a prefix.
pub fn unwrapped(record: &Map<String, Value>) -> Option<String> {
    let first = |names: &[&str]| names.iter().find_map(|name| record.get(*name)?.as_str());
    let line = first(&["log", "MESSAGE", "textPayload", "message"])?.trim_end();
    let time = first(&["time", "__REALTIME_TIMESTAMP", "timestamp", "@timestamp"]).unwrap_or_default();
    Some(match Stamp::unix(time) {
        Some(Stamp::Exact(Span { from, .. })) => {
            format!("{} {line}", chrono::DateTime::from_timestamp_millis(from.0)?.to_rfc3339())
        }
        _ => format!("{time} {line}"),
    })
}

/// The name by which a prefix tells one server's lines from another's; empty if it has none.
pub fn stream(prefix: &str) -> Cow<'_, str> {
    let prefix = prefix.trim();
    if prefix.is_empty() {
        return prefix.into();
    }
    if let Some((container, _)) = prefix.split_once('|') {
        return container.trim().into();
    }
    if let Some((pod, _)) = prefix.strip_prefix("[pod/").and_then(|rest| rest.split_once(']')) {
        return pod.into();
    }
    let mut words = prefix.rsplit(' ');
    let (last, before) = (words.next().unwrap_or_default(), words.next());
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    match (last.strip_suffix(':'), before) {
        (Some(unit), Some(host)) if unit.ends_with(']') => {
            format!("{host} {}", unit.split('[').next().unwrap_or_default()).into()
        }
        (Some(file), None) if file.contains(".log") => family(file.split(':').next().unwrap_or_default()).into(),
        _ => match prefix.split(' ').take(2).collect::<Vec<_>>()[..] {
            [pod, container] if is_name(pod) && pod.contains('-') && is_name(container) => pod.into(),
            _ => "".into(),
        },
    }
}

/// A log's name without what rotation added to it. Kubernetes numbers the logs of a container's runs.
pub fn family(name: &str) -> &str {
    static ROTATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) ^ (?: (.*/)? [0-9]+ \.log [^/]*
                       | (.*?) (?: \.[0-9]{1,3} | [-_.]20[0-9-]{6,} )? \.log [^/]*
                       | (.*?) (?: \.[0-9]+ )? (?: \.gz )? ) $",
        )
    });
    ROTATED.captures(name).and_then(|found| found.iter().skip(1).flatten().next()).map_or("", |stem| stem.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_logs_are_one_family_and_other_nodes_are_not() {
        for name in ["a/redis.log.1", "a/redis.log.12.gz", "a/redis.log-20260203.gz", "a/redis.2.log", "a/redis.1"] {
            assert_eq!(family(name), family("a/redis.log"), "{name}");
        }
        assert_eq!(family("pod/0.log"), family("pod/1.log.20260203-100000"));
        assert_ne!(family("redis-6379.log"), family("redis-6380.log"));
        assert_ne!(family("a/redis.log"), family("b/redis.log"));
    }
}
