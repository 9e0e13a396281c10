//! Splits a stream into lines in bounded memory, without what a terminal or a chat added to them.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::Regex;

/// The rest of a longer line is passed over. A whole escaped INFO takes a hundredth of this.
const MOST_LINE_BYTES: usize = 1 << 20;

/// Calls `each` with every line's number and text. LF, CR LF, CR CR LF and a lone CR each end one line.
pub fn for_each(mut reader: impl BufRead, mut each: impl FnMut(u64, &str)) -> io::Result<()> {
    let (mut line, mut number, mut returns) = (Vec::new(), 0, 0);
    let mut end = |line: &mut Vec<u8>| {
        number += 1;
        match std::str::from_utf8(line) {
            Ok(text) => each(number, &plain(text)),
            Err(_) => each(number, &plain(&String::from_utf8_lossy(line))),
        }
        line.clear();
    };
    loop {
        let buffer = match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        let stop = memchr::memchr2(b'\n', b'\r', buffer);
        let mut text = &buffer[..stop.unwrap_or(buffer.len())];
        if !text.is_empty() || buffer.is_empty() {
            (0..std::mem::take(&mut returns)).for_each(|_| end(&mut line));
        }
        if buffer.is_empty() {
            if !line.is_empty() {
                end(&mut line);
            }
            return Ok(());
        }
        // A log that was truncated under a running server begins with a run of zero bytes.
        while let (true, [0, rest @ ..]) = (line.is_empty(), text) {
            text = rest;
        }
        line.extend_from_slice(&text[..text.len().min(MOST_LINE_BYTES - line.len())]);
        match stop.map(|at| buffer[at]) {
            Some(b'\r') => returns += 1_u64,
            Some(_) => {
                returns = 0;
                end(&mut line);
            }
            None => {}
        }
        let used = stop.map_or(buffer.len(), |at| at + 1);
        reader.consume(used);
    }
}

fn plain(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    if line.is_ascii() && memchr::memchr(0x1b, line.as_bytes()).is_none() {
        return line.into();
    }
    COLOUR.replace_all(line, "").replace(['\u{a0}', '\u{202f}'], " ").replace(['\u{feff}', '\u{200b}'], "").into()
}

/// A line without its indentation, Markdown's quote marks and the backticks around it.
pub fn bare(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '>', '`']).trim_end_matches([' ', '\t', '`'])
}

/// Whether a bare line stands for lines that were left out.
pub fn marks_a_cut(line: &str) -> bool {
    if line.len() > 40 {
        return false;
    }
    let inside = line.trim_matches(['[', ']', '(', ')', '<', '>', '#', '-', ' ']).to_ascii_lowercase();
    line == "--"
        || ["..", "…"].iter().any(|dots| inside.starts_with(dots))
        || ["snip", "cut", "truncated", "omitted", "skipped"].iter().any(|word| inside.ends_with(word))
}

/// Compiles one of the patterns that are written in this crate.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for_each(io::BufReader::with_capacity(3, bytes), |_, line| lines.push(line.to_owned())).unwrap();
        lines
    }

    #[test]
    fn every_line_ending_gives_the_same_lines() {
        for ending in ["\n", "\r\n", "\r\r\n", "\r"] {
            assert_eq!(split(["save", "", "hz", "10"].join(ending).as_bytes()), ["save", "", "hz", "10"]);
        }
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_read() {
        let lines = split(&[vec![b'x'; MOST_LINE_BYTES + 9], b"\n\0\0\x1b[36mnext\x1b[0m".to_vec()].concat());
        assert_eq!((lines[0].len(), lines[1].as_str()), (MOST_LINE_BYTES, "next"));
    }
}
