//! Numbers, times and other people's text, as they are shown to a reader.

use std::borrow::Cow;

use crate::evidence::{Key, Moment, Span};
use crate::zone::Zone;

/// `286,103`
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 key`, `2 keys`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `1.50 MiB`
pub fn bytes(number: u64) -> String {
    indicatif::HumanBytes(number).to_string()
}

/// `28 min`: one unit, since a reader wants the size and the exact times stand elsewhere.
pub fn duration(ms: i64) -> String {
    let seconds = ms.unsigned_abs() as f64 / 1000.0;
    match seconds {
        ..1.0 => format!("{} ms", ms.unsigned_abs()),
        ..10.0 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{} days", count((seconds / 86_400.0).round() as u64)),
    }
}

/// `12%`, never rounding some to none or most to all.
pub fn percent(share: f64) -> String {
    match share {
        _ if 0.0 < share && share < 0.01 => "under 1%".into(),
        _ if 0.99 < share && share < 1.0 => "99%".into(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

/// The valid name that a wrong one most probably stands for: one that holds it, or else the closest in spelling.
pub fn nearest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> &'a str {
    let distance = |known: &&str| (!known.contains(name), strsim::damerau_levenshtein(name, known));
    valid.into_iter().min_by_key(distance).unwrap_or_default()
}

/// Text from a server or a file, with whatever would act on a terminal escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(Key::is_unprintable) {
        return text.into();
    }
    let shown = |c: char| if Key::is_unprintable(c) { Key(c.to_string().into()).to_string() } else { c.into() };
    text.chars().map(shown).collect::<String>().into()
}

/// One word of a suggested shell command.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=:,./@%".contains(&byte)) {
        return text.to_owned();
    }
    format!("'{}'", printable(text).replace('\'', r"'\''"))
}

/// Shows times in one zone, with the date only where it is not that of the day in question.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    pub zone: Zone,
    pub day: Moment,
}

impl Calendar {
    /// `14:07:00`, or `2027-01-01 14:07:00` on another day.
    pub fn time(self, moment: Moment) -> String {
        let civil = self.zone.civil(moment);
        let same_day = civil.date_naive() == self.zone.civil(self.day).date_naive();
        civil.format(if same_day { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
    }

    /// `at 14:07:00`, `between 14:00:00 and 14:10:00`, `before 14:10:00`
    pub fn when(self, span: Span) -> String {
        match (span.from.bounded(), span.to.bounded()) {
            (Some(from), Some(_)) if span.ms() < 1000 => format!("at {}", self.time(from)),
            (Some(from), Some(to)) => format!("between {} and {}", self.time(from), self.time(to)),
            (Some(from), None) => format!("after {}", self.time(from)),
            (None, Some(to)) => format!("before {}", self.time(to)),
            (None, None) => "at an unknown time".into(),
        }
    }

    /// `2027-01-02 14:00:00 to 14:10:00 +08:00`
    pub fn window(self, span: Span) -> String {
        let start = self.zone.civil(span.from).format("%Y-%m-%d %H:%M:%S");
        let end = Self { day: span.from, ..self }.time(span.to);
        format!("{start} to {end} {}", self.zone.civil(span.to).format("%:z"))
    }

    /// RFC 3339 with milliseconds.
    pub fn exact(self, moment: Moment) -> String {
        self.zone.civil(moment).to_rfc3339_opts(chrono::SecondsFormat::Millis, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_word_stays_one_word_whatever_it_holds() {
        for text in ["plain:key", "", "a b", "it's", "$(reboot)", "*", "`x`;\"", "~"] {
            let echoed =
                std::process::Command::new("sh").args(["-c", &format!("printf %s {}", shell_word(text))]).output();
            assert_eq!(echoed.unwrap().stdout, text.as_bytes());
        }
    }

    #[test]
    fn escape_sequences_do_not_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\u{202e}é"), r"a\x1b[2J\xe2\x80\xaeé");
    }
}
