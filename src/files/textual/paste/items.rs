//! The strings and numbers of a list reply, in order, in whichever of its output modes redis-cli printed them.
//!
//! Nesting is dropped, since a paste rarely keeps the indentation that shows it.

use crate::files::textual::words;

pub struct Item {
    pub text: Vec<u8>,
    pub quoted: bool,
    /// Its number in a numbered list.
    pub index: Option<u32>,
    /// How many lists begin or go on at it: 2 in `4) 1) "del"`.
    pub depth: u8,
    pub line: u64,
}

impl Item {
    pub fn integer(&self) -> Option<i64> {
        self.as_str().filter(|_| !self.quoted)?.parse().ok()
    }

    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(&self.text).ok()
    }
}

/// The items on one bare line.
pub struct Items<'a> {
    rest: Option<&'a str>,
    /// CSV, JSON, a Python value or a map entry, of which a line holds several.
    several: bool,
    index: Option<u32>,
    depth: u8,
    line: u64,
}

/// The number before `7) ` or `1# `, and what follows.
pub fn numbered(text: &str) -> Option<(u32, u8, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match text.as_bytes()[digits..] {
        [mark @ (b')' | b'#' | b'~'), b' ' | b'\t', ..] => {
            Some((text[..digits].parse().ok()?, mark, text[digits + 2..].trim_start()))
        }
        _ => None,
    }
}

impl<'a> Items<'a> {
    pub fn of(mut text: &'a str, line: u64) -> Self {
        let (mut index, mut depth) = (None, 0_u8);
        while let Some((number, mark, rest)) = numbered(text) {
            (index, depth, text) = ((mark == b')').then_some(number), depth.saturating_add(1), rest);
        }
        let after_digits = |text: &'a str| text.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_number = |text: &'a str| !text.is_empty() && after_digits(text.trim_start_matches('-')).is_empty();
        let several = text.starts_with(['"', '\'', '[', '{', ']', '}']) || after_digits(text).starts_with(',');
        let rest = match text.split_at_checked(1) {
            // The protocol's own lengths and integers, as telnet shows them.
            Some(("*" | "$", length)) if is_number(length) => None,
            Some((":", integer)) if is_number(integer) => Some(integer),
            _ => Some(text.strip_prefix("(integer) ").unwrap_or(text)),
        };
        Self { rest, several, index, depth, line }
    }
}

impl Iterator for Items<'_> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        const BETWEEN: [char; 10] = [',', ':', ' ', '\t', '[', ']', '{', '}', '=', '>'];
        let rest = self.rest.take()?;
        let (text, quoted) = if self.several {
            let rest = rest.trim_start_matches(BETWEEN);
            let (word, after) = match words::quoted(rest) {
                Some((word, after)) => (word.into_owned(), after),
                // Words that follow a numbered reply are someone's comment.
                None if rest.is_empty() || self.depth > 0 => return None,
                None => rest.split_once(BETWEEN).map_or((rest.into(), ""), |(word, after)| (word.into(), after)),
            };
            self.rest = Some(after);
            (word, rest.starts_with(['"', '\'']))
        } else {
            (rest.into(), false)
        };
        Some(Item { text, quoted, index: self.index.take(), depth: self.depth, line: self.line })
    }
}
