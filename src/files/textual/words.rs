//! Words as redis-cli and redis.conf quote them.

use std::borrow::Cow;

use crate::evidence::Key;

/// The string that opens the text with a quote, and what follows it. `None` if it is not closed.
pub fn quoted(text: &str) -> Option<(Cow<'_, [u8]>, &str)> {
    let (&quote, inside) = text.as_bytes().split_first().filter(|(first, _)| matches!(first, b'"' | b'\''))?;
    let (mut end, mut has_escapes) = (0, false);
    loop {
        end += memchr::memchr2(quote, b'\\', inside.get(end..)?)?;
        if inside[end] == quote {
            break;
        }
        (end, has_escapes) = (end + 2, true);
    }
    let word = match quote {
        _ if !has_escapes => inside[..end].into(),
        b'"' => Key::unescape(&inside[..end]).0.into(),
        _ => text[1..=end].replace("\\'", "'").into_bytes().into(),
    };
    Some((word, &text[end + 2..]))
}

/// `None` if a quote is not closed.
pub fn split(text: &str) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (word, after) = if rest.starts_with(['"', '\'']) {
            quoted(rest)?
        } else {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            (word.as_bytes().into(), after)
        };
        words.push(word.into_owned());
        rest = after.trim_start();
    }
    Some(words)
}

/// Undoes what a chat or a word processor does to quotes.
pub fn straightened(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.replace(['“', '”', '„'], "\"").replace(['‘', '’'], "'").into()
    }
}

pub fn lower(word: &[u8]) -> String {
    String::from_utf8_lossy(word).to_ascii_lowercase()
}

/// The first word of a text, and the words after it.
#[inline]
pub fn first(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.bytes().position(|byte| byte == b' ').unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}
