//! Numbers as dashboards and spreadsheets write them. One that could mean two things, or was rounded, is refused.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::meaning::Meaning;
use crate::files::textual::lines::pattern;

const BLANKS: &[&str] = &["", "-", "null", "nan", "undefined", "n/a", "#n/a", "na", "none"];
const FIX: &str = "export it with \"Formatted data\" off";

/// `None` for a cell that says that there is no value.
pub fn parse(text: &str, delimiter: u8, meaning: &Meaning) -> Result<Option<f64>> {
    if BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(text)) {
        return Ok(None);
    }
    let Some(value) = plain(text, delimiter, meaning)?.parse().ok().filter(|value: &f64| value.is_finite()) else {
        bail!("`{text:.40}` is not a plain number; {FIX}")
    };
    // Only CloudWatch's averages have fractions. Elsewhere one shows a rate.
    if !meaning.periodic && value.fract() != 0.0 {
        bail!("`{text:.40}` is not a whole number; export the raw counter, not its rate or average");
    }
    let digits = text.split_once(['e', 'E']).map(|(mantissa, _)| mantissa.matches(char::is_numeric).count());
    if meaning.measure.only_rises() && digits.is_some_and(|digits| value >= 10_f64.powi(digits as i32)) {
        bail!("`{text:.40}` is rounded, which hides a counter's rises; {FIX}");
    }
    Ok(Some(value))
}

/// Without thousands marks, and with a point before its fraction.
fn plain(text: &str, delimiter: u8, meaning: &Meaning) -> Result<String> {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) ^ [1-9][0-9]{0,2} (?: (,[0-9]{3})+ (?:\.[0-9]+)?
                                       | (\.[0-9]{3})+ (?:,[0-9]+)?
                                       | (['’\s][0-9]{3})+ (?:[.,][0-9]+)? ) $",
        )
    });
    let found = text.contains(|c: char| !c.is_ascii_digit()).then(|| GROUPED.captures(text)).flatten();
    let Some(mark) = found.and_then(|found| found.iter().skip(1).flatten().next()?.as_str().chars().next()) else {
        return Ok(text.replace(',', "."));
    };
    match (mark, delimiter) {
        (',', b',') => {}
        (',' | '.', _) if text.matches([',', '.']).count() > 1 => {}
        ('.', b',') if meaning.periodic => return Ok(text.into()),
        (',' | '.', _) => bail!("`{text}` may hold a fraction or thousands; {FIX}"),
        _ => {}
    }
    Ok(text.replace(mark, "").replace(',', "."))
}
