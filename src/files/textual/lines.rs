//! Splits a stream into lines in bounded memory, without what a terminal or a chat added to them.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::Regex;

/// The rest of a longer line is passed over. A whole escaped INFO takes a hundredth of this.
const MOST_LINE_BYTES: usize = 1 << 20;
const ESCAPE: u8 = 0x1b;

/// Calls `each` with every line's number and text. LF, CR LF, CR CR LF and a lone CR each end one line.
pub fn for_each(mut reader: impl BufRead, each: impl FnMut(u64, &str)) -> io::Result<()> {
    let mut splitter = Splitter { each, number: 0, held: Vec::new(), returns: 0 };
    loop {
        let buffer = match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        if buffer.is_empty() {
            splitter.finish();
            return Ok(());
        }
        let first_end = memchr::memchr(b'\n', buffer).map_or(0, |at| at + 1);
        let last_end = memchr::memrchr(b'\n', buffer).map_or(0, |at| at + 1);
        splitter.any_bytes(&buffer[..first_end]);
        splitter.whole_lines(&buffer[first_end..last_end]);
        splitter.any_bytes(&buffer[last_end..]);
        let used = buffer.len();
        reader.consume(used);
    }
}

struct Splitter<F> {
    each: F,
    number: u64,
    /// The line so far.
    held: Vec<u8>,
    /// The CRs that came after it, which end one line if an LF follows and else one each.
    returns: u64,
}

impl<F: FnMut(u64, &str)> Splitter<F> {
    /// Nearly all of a large text needs no cleaning, and is quicker to check at once than line by line.
    fn whole_lines(&mut self, bytes: &[u8]) {
        let is_clean = bytes.is_ascii() && memchr::memchr3(b'\r', ESCAPE, 0, bytes).is_none();
        let Some(text) = str::from_utf8(bytes).ok().filter(|_| is_clean) else { return self.any_bytes(bytes) };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.number += 1;
            (self.each)(self.number, &text[start..end.min(start + MOST_LINE_BYTES)]);
            start = end + 1;
        }
    }

    fn any_bytes(&mut self, mut bytes: &[u8]) {
        while let Some(at) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.hold(&bytes[..at]);
            if bytes[at] == b'\r' {
                self.returns += 1;
            } else {
                self.returns = 0;
                self.end_line();
            }
            bytes = &bytes[at + 1..];
        }
        self.hold(bytes);
    }

    fn hold(&mut self, mut text: &[u8]) {
        if !text.is_empty() {
            self.end_returns();
        }
        // A log that was truncated under a running server begins with a run of zero bytes.
        while let (true, [0, rest @ ..]) = (self.held.is_empty(), text) {
            text = rest;
        }
        self.held.extend_from_slice(&text[..text.len().min(MOST_LINE_BYTES - self.held.len())]);
    }

    fn end_returns(&mut self) {
        (0..std::mem::take(&mut self.returns)).for_each(|_| self.end_line());
    }

    fn end_line(&mut self) {
        self.number += 1;
        let text = str::from_utf8(&self.held).map_or_else(|_| String::from_utf8_lossy(&self.held), Cow::from);
        (self.each)(self.number, &plain(&text));
        self.held.clear();
    }

    fn finish(&mut self) {
        self.end_returns();
        if !self.held.is_empty() {
            self.end_line();
        }
    }
}

fn plain(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    if line.is_ascii() && memchr::memchr(ESCAPE, line.as_bytes()).is_none() {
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
        let [trickled, at_once] = [3, bytes.len()].map(|capacity| {
            let mut lines = Vec::new();
            for_each(io::BufReader::with_capacity(capacity, bytes), |_, line| lines.push(line.to_owned())).unwrap();
            lines
        });
        assert_eq!(trickled, at_once);
        at_once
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
