//! Parses what a subscribed connection receives, borrowing from the buffer.

#[derive(Debug, PartialEq, Eq)]
pub enum Push<'a> {
    Message {
        pattern: &'a [u8],
        channel: &'a [u8],
        payload: &'a [u8],
    },
    /// Any other list, by its first word: `pong`, `psubscribe`, `punsubscribe`.
    Other(&'a [u8]),
    /// A string or a number.
    Value(&'a [u8]),
    Error(&'a [u8]),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Incomplete,
    Malformed,
}

/// The first reply in the input, and what follows it.
#[inline]
pub fn parse(input: &[u8]) -> Result<(Push<'_>, &[u8]), Fault> {
    if let Some(rest) = input.strip_prefix(b"*4\r\n$8\r\npmessage\r\n") {
        let (pattern, rest) = bulk(rest)?;
        let (channel, rest) = bulk(rest)?;
        let (payload, rest) = bulk(rest)?;
        return Ok((Push::Message { pattern, channel, payload }, rest));
    }
    match input {
        [b'*', rest @ ..] => {
            let (count, rest) = length(rest)?;
            let (first, mut rest) = scalar(rest)?;
            for _ in 1..count {
                rest = scalar(rest)?.1;
            }
            Ok((Push::Other(first), rest))
        }
        [b'-', rest @ ..] => line(rest).map(|(text, rest)| (Push::Error(text), rest)),
        _ => scalar(input).map(|(value, rest)| (Push::Value(value), rest)),
    }
}

fn scalar(input: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    match input {
        [b'+' | b':', rest @ ..] | [b'$', b'-', rest @ ..] => line(rest),
        _ => bulk(input),
    }
}

fn line(input: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let end = memchr::memmem::find(input, b"\r\n").ok_or(Fault::Incomplete)?;
    Ok((&input[..end], &input[end + 2..]))
}

#[inline]
fn bulk(input: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let (length, rest) = match input {
        [b'$', rest @ ..] => length(rest)?,
        [] => return Err(Fault::Incomplete),
        _ => return Err(Fault::Malformed),
    };
    match rest.split_at_checked(length) {
        Some((bytes, [b'\r', b'\n', rest @ ..])) => Ok((bytes, rest)),
        None | Some((_, [] | [b'\r'])) => Err(Fault::Incomplete),
        Some(_) => Err(Fault::Malformed),
    }
}

#[inline]
fn length(mut input: &[u8]) -> Result<(usize, &[u8]), Fault> {
    let mut number = 0;
    loop {
        match input {
            [digit @ b'0'..=b'9', rest @ ..] if number < 1 << 28 => {
                (number, input) = (number * 10 + usize::from(digit - b'0'), rest);
            }
            [b'\r', b'\n', rest @ ..] => return Ok((number, rest)),
            [] | [b'\r'] => return Err(Fault::Incomplete),
            _ => return Err(Fault::Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_incomplete_wherever_it_is_cut_and_whole_at_its_end() {
        let message = Push::Message { pattern: b"*", channel: b"c", payload: b"a\r\n$b" };
        for (wire, push) in [
            (&b"*4\r\n$8\r\npmessage\r\n$1\r\n*\r\n$1\r\nc\r\n$5\r\na\r\n$b\r\n"[..], message),
            (b"*3\r\n$12\r\npunsubscribe\r\n$-1\r\n:0\r\n", Push::Other(b"punsubscribe")),
            (b"*2\r\n$4\r\npong\r\n$0\r\n\r\n", Push::Other(b"pong")),
            (b"-NOPERM no\r\n", Push::Error(b"NOPERM no")),
            (b":12\r\n", Push::Value(b"12")),
        ] {
            (0..wire.len()).for_each(|cut| assert_eq!(parse(&wire[..cut]), Err(Fault::Incomplete), "{push:?} {cut}"));
            assert_eq!(parse(wire), Ok((push, &[][..])));
        }
    }

    #[test]
    fn other_protocols_and_absurd_lengths_are_malformed() {
        for wire in [&b"HTTP/1.1 400"[..], b"$99999999999999999999\r\n", b"$1\r\nabc\r\n", b"*2\r\n*1\r\n"] {
            assert_eq!(parse(wire), Err(Fault::Malformed));
        }
    }
}
