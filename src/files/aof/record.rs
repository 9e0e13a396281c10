//! Splits an AOF into commands and time marks, borrowing from the read buffer.

use std::collections::HashSet;
use std::ops::Range;

use crate::evidence::Moment;
use crate::files::input::{Fault, Input, Step, Stop};
use crate::files::wanted::Wanted;

/// What is kept of a command that does not fit the read buffer: of each word, and of them all.
const MOST_WORD_BYTES: usize = 1 << 16;
const MOST_RECORD_BYTES: usize = 4 << 20;
/// Options stand among the first and the last words, which are therefore always kept.
const EDGE_WORDS: u64 = 16;
const MOST_ANNOTATION_BYTES: usize = 1 << 16;

pub struct Record<'a> {
    bytes: &'a [u8],
    words: &'a [Range<usize>],
    /// How many words it has in the file.
    pub count: u64,
    /// If not, long words are cut, or words that are no asked key are left out, two at a time.
    pub whole: bool,
    pub byte: u64,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn verb(&self) -> &'a [u8] {
        self.word(0).unwrap_or_default()
    }

    #[inline]
    pub fn word(&self, index: usize) -> Option<&'a [u8]> {
        self.words.get(index).map(|range| &self.bytes[range.clone()])
    }

    #[inline]
    pub fn words_from(&self, index: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        let bytes = self.bytes;
        self.words.get(index..).unwrap_or_default().iter().map(move |range| &bytes[range.clone()])
    }

    pub fn number<T: std::str::FromStr>(&self, index: usize) -> Option<T> {
        str::from_utf8(self.word(index)?).ok()?.parse().ok()
    }

    /// The index of an option, looked for from index `from` on.
    pub fn option(&self, name: &str, from: usize) -> Option<usize> {
        self.words_from(from).position(|word| word.eq_ignore_ascii_case(name.as_bytes())).map(|index| from + index)
    }
}

pub trait Listener {
    fn record(&mut self, record: &Record<'_>);
    fn mark(&mut self, seconds: i64);
}

/// Reads to the end of the input, or to the first thing that is not a whole record.
pub fn read(input: &mut Input<'_>, wanted: &Wanted<'_>, listener: &mut impl Listener) -> Option<Fault> {
    let (mut words, mut kept) = (Vec::new(), Vec::new());
    input.end_checksum();
    loop {
        let (bytes, start, mut at) = (input.buffered(), input.position(), 0);
        while let Some(next) = split(bytes, at, &mut words) {
            let (count, byte) = (words.len() as u64, start + at as u64);
            listener.record(&Record { bytes, words: &words, count, whole: true, byte });
            at = next;
        }
        input.consume(at);
        let byte = input.position();
        let outcome = match input.peek() {
            Err(Stop::Ended) => return None,
            Ok(b'#') => annotation(input, &mut kept).map(|mark| mark.into_iter().for_each(|at| listener.mark(at))),
            _ => gather(input, wanted, &mut kept, &mut words).map(|(count, whole)| {
                listener.record(&Record { bytes: &kept, words: &words, count, whole, byte });
            }),
        };
        if let Err(stop) = outcome {
            return Some(input.fault(stop, byte));
        }
    }
}

/// The verb of the command that these bytes begin with.
pub fn first_verb(bytes: &[u8]) -> Option<&[u8]> {
    let (_, at) = header(bytes, 0, b'*')?;
    let (length, at) = header(bytes, at, b'$')?;
    bytes.get(at..at + length)
}

/// The quick way, for a well-formed command that lies whole in the buffer. Returns where it ends.
#[inline(always)]
fn split(bytes: &[u8], at: usize, words: &mut Vec<Range<usize>>) -> Option<usize> {
    let (count, mut at) = header(bytes, at, b'*').filter(|&(count, _)| count > 0)?;
    words.clear();
    for _ in 0..count {
        let (length, start) = header(bytes, at, b'$')?;
        at = start + length + 2;
        if bytes.get(at - 2..at)? != b"\r\n" {
            return None;
        }
        words.push(start..at - 2);
    }
    Some(at)
}

/// A line such as `$12`: its number, and where the next line begins.
#[inline(always)]
fn header(bytes: &[u8], at: usize, sign: u8) -> Option<(usize, usize)> {
    let line: &[u8; 9] = bytes.get(at..)?.first_chunk()?;
    let mut number = usize::from(line[1].wrapping_sub(b'0'));
    if line[0] != sign || number > 9 {
        return None;
    }
    for index in 2..8 {
        match line[index] {
            digit @ b'0'..=b'9' => number = number * 10 + usize::from(digit - b'0'),
            b'\r' if line[index + 1] == b'\n' => return Some((number, at + index + 2)),
            _ => return None,
        }
    }
    None
}

/// The careful way, for a command of any size. Returns its count of words, and whether all of it was kept.
#[cold]
fn gather(
    input: &mut Input<'_>,
    wanted: &Wanted<'_>,
    kept: &mut Vec<u8>,
    words: &mut Vec<Range<usize>>,
) -> Step<(u64, bool)> {
    let count = Some(number_line(input, b'*')?).filter(|&count| count > 0).ok_or(Stop::Malformed)?;
    // A word that is cut must stay longer than any key.
    let most_word_bytes = MOST_WORD_BYTES.max(wanted.longest() + 1) as u64;
    let (mut whole, mut named) = (true, HashSet::new());
    kept.clear();
    words.clear();
    for index in 0..count {
        let (length, start) = (number_line(input, b'$')?, kept.len());
        input.append(length.min(most_word_bytes), kept)?;
        input.skip(length.saturating_sub(most_word_bytes))?;
        expect(input, b"\r\n")?;
        whole &= length <= most_word_bytes;
        words.push(start..kept.len());

        let full = kept.len() + size_of_val(words.as_slice()) > MOST_RECORD_BYTES;
        if full && index % 2 == 1 && index > EDGE_WORDS && count - index > EDGE_WORDS {
            let pair = words.len() - 2;
            let news = (0..2).filter_map(|side| Some((side, wanted.find(&kept[words[pair + side].clone()])?)));
            if news.filter(|&key| named.insert(key)).count() == 0 {
                kept.truncate(words[pair].start);
                words.truncate(pair);
                whole = false;
            }
        }
    }
    Ok((count, whole))
}

fn number_line(input: &mut Input<'_>, sign: u8) -> Step<u64> {
    expect(input, &[sign])?;
    let mut number = None::<u64>;
    while let digit @ b'0'..=b'9' = input.peek()? {
        let more = number.unwrap_or(0).checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into()));
        number = Some(more.ok_or(Stop::Malformed)?);
        input.consume(1);
    }
    expect(input, b"\r\n")?;
    number.ok_or(Stop::Malformed)
}

fn expect(input: &mut Input<'_>, bytes: &[u8]) -> Step {
    bytes.iter().try_for_each(|&byte| if input.byte()? == byte { Ok(()) } else { Err(Stop::Malformed) })
}

/// A line that begins with `#`. Returns its Unix time if it is a time mark.
fn annotation(input: &mut Input<'_>, line: &mut Vec<u8>) -> Step<Option<i64>> {
    line.clear();
    while line.last() != Some(&b'\n') {
        line.push(input.byte()?);
        if line.len() > MOST_ANNOTATION_BYTES {
            return Err(Stop::Malformed);
        }
    }
    let Some(digits) = line.strip_prefix(b"#TS:") else { return Ok(None) };
    let seconds = str::from_utf8(digits.trim_ascii_end()).ok().and_then(|digits| digits.parse().ok());
    seconds.filter(|&seconds| Moment::from_seconds(seconds).bounded().is_some()).map(Some).ok_or(Stop::Malformed)
}
