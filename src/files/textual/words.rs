//! Words as redis-cli and redis.conf quote them.

use crate::evidence::Key;

/// The string that opens the text with a quote, and what follows it. `None` if it is not closed.
pub fn quoted(text: &str) -> Option<(Vec<u8>, &str)> {
    let (&quote, inside) = text.as_bytes().split_first().filter(|(first, _)| matches!(first, b'"' | b'\''))?;
    let mut end = 0;
    loop {
        end += memchr::memchr2(quote, b'\\', inside.get(end..)?)?;
        if inside[end] == quote {
            break;
        }
        end += 2;
    }
    let word = match quote {
        b'"' => Key::unescape(&inside[..end]).0,
        _ => text[1..=end].replace("\\'", "'").into_bytes(),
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
            (word.into(), after)
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some(words)
}

/// Undoes what a chat or a word processor does to quotes.
pub fn straightened(text: &str) -> std::borrow::Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.replace(['“', '”', '„'], "\"").replace(['‘', '’'], "'").into()
    }
}

pub fn lower(word: &[u8]) -> String {
    String::from_utf8_lossy(word).to_ascii_lowercase()
}
