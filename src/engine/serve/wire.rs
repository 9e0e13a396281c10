//! The server's side of RESP2: commands in, answers out.

use std::io::{BufRead, Read, Write};

use crate::engine::Word;
use crate::engine::answer::Answer;

const MOST_LINE_BYTES: u64 = 64 << 10;
const MOST_WORDS: u64 = 1 << 24;
const MOST_WORD_BYTES: u64 = 512 << 20;

/// `None` once the client has gone. A line that is not an array is a command typed by hand.
pub fn read_command(input: &mut impl BufRead) -> Result<Option<Vec<Word>>, &'static str> {
    let Some(first) = read_line(input)? else { return Ok(None) };
    if !first.starts_with(b"*") {
        let words = shlex::bytes::split(&first).ok_or("unbalanced quotes in request")?;
        return Ok(Some(words.into_iter().map(Word::from).collect()));
    }
    let mut words = Vec::new();
    for _ in 0..length(&first, b'*', MOST_WORDS).ok_or("invalid multibulk length")? {
        let Some(header) = read_line(input)? else { return Ok(None) };
        let size = length(&header, b'$', MOST_WORD_BYTES).ok_or("invalid bulk length")?;
        let mut bytes = Vec::new();
        if input.take(size + 2).read_to_end(&mut bytes).is_err() || (bytes.len() as u64) < size + 2 {
            return Ok(None);
        }
        words.push(Word::from(bytes.strip_suffix(b"\r\n").ok_or("a bulk string is longer than announced")?));
    }
    Ok(Some(words))
}

fn read_line(input: &mut impl BufRead) -> Result<Option<Vec<u8>>, &'static str> {
    let mut line = Vec::new();
    match input.take(MOST_LINE_BYTES).read_until(b'\n', &mut line) {
        Ok(_) if line.ends_with(b"\n") => Ok(Some(line.trim_ascii_end().to_vec())),
        Ok(size) if size as u64 == MOST_LINE_BYTES => Err("too big inline request"),
        _ => Ok(None),
    }
}

fn length(line: &[u8], marker: u8, most: u64) -> Option<u64> {
    str::from_utf8(line.strip_prefix(&[marker])?).ok()?.parse().ok().filter(|&length| length <= most)
}

pub fn write_answer(answer: &Answer, out: &mut Vec<u8>) {
    let _ = match answer {
        Answer::Nil => write!(out, "$-1\r\n"),
        Answer::NilList => write!(out, "*-1\r\n"),
        Answer::Status(text) => write!(out, "+{text}\r\n"),
        Answer::Integer(number) => write!(out, ":{number}\r\n"),
        Answer::Error(line) => write!(out, "-{}\r\n", line.replace(['\r', '\n'], " ")),
        Answer::Bulk(word) => {
            write!(out, "${}\r\n", word.size()).and(out.write_all(&word.to_vec())).and(write!(out, "\r\n"))
        }
        Answer::List(items) => {
            write!(out, "*{}\r\n", items.len()).map(|()| items.iter().for_each(|i| write_answer(i, out)))
        }
    };
}
