//! A stream of bytes behind one fixed buffer, which is all the memory that a binary file of any size takes.

use std::fmt;
use std::io::{ErrorKind, Read};

use crc_fast::{CrcAlgorithm, Digest};

/// Small enough to stay in a core's cache between the read, the parse and the checksum.
const BUFFER_BYTES: usize = 128 << 10;

/// Why reading cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Ended,
    Unreadable,
    Malformed,
    UnknownType(u8),
    WrongChecksum,
}

pub type Step<T = ()> = Result<T, Stop>;

/// The first byte that is not understood, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub stop: Stop,
    pub byte: u64,
    cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot tell, from byte {}: {}", self.byte, self.cause)
    }
}

pub struct Input<'a> {
    reader: &'a mut dyn Read,
    buffer: Box<[u8]>,
    at: usize,
    filled: usize,
    /// How many bytes came before the buffer's.
    passed: u64,
    /// Of the bytes before the buffer's, for as long as it is wanted.
    checksum: Option<Digest>,
    failure: Option<String>,
}

impl<'a> Input<'a> {
    pub fn new(reader: &'a mut dyn Read) -> Self {
        let (buffer, checksum) = (vec![0; BUFFER_BYTES].into(), Some(Digest::new(CrcAlgorithm::Crc64Redis)));
        Self { reader, buffer, at: 0, filled: 0, passed: 0, checksum, failure: None }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// What has been read ahead, which may be nothing.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.at..self.filled]
    }

    /// Passes bytes that [`Self::buffered`] showed.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.at += bytes;
    }

    #[inline]
    pub fn peek(&mut self) -> Step<u8> {
        if self.at == self.filled {
            self.refill()?;
        }
        Ok(self.buffer[self.at])
    }

    #[inline]
    pub fn byte(&mut self) -> Step<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Ok(byte)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        if let Some(&bytes) = self.buffered().first_chunk() {
            self.at += N;
            return Ok(bytes);
        }
        let mut bytes = [0; N];
        for byte in &mut bytes {
            *byte = self.byte()?;
        }
        Ok(bytes)
    }

    #[inline]
    pub fn skip(&mut self, bytes: u64) -> Step {
        if bytes <= (self.filled - self.at) as u64 {
            self.at += bytes as usize;
            return Ok(());
        }
        self.pieces(bytes, &mut |_| {})
    }

    /// Grows `to` as bytes arrive, so a declared length allocates nothing.
    pub fn append(&mut self, bytes: u64, to: &mut Vec<u8>) -> Step {
        self.pieces(bytes, &mut |piece| to.extend_from_slice(piece))
    }

    fn pieces(&mut self, mut bytes: u64, take: &mut dyn FnMut(&[u8])) -> Step {
        while bytes > 0 {
            self.peek()?;
            let piece = bytes.min(self.buffered().len() as u64) as usize;
            take(&self.buffered()[..piece]);
            self.at += piece;
            bytes -= piece as u64;
        }
        Ok(())
    }

    /// The CRC-64 of all that has been passed. It is not kept up after this.
    pub fn end_checksum(&mut self) -> Option<u64> {
        let mut checksum = self.checksum.take()?;
        checksum.update(&self.buffer[..self.at]);
        Some(checksum.finalize())
    }

    #[cold]
    fn refill(&mut self) -> Step {
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&self.buffer[..self.filled]);
        }
        self.passed += self.filled as u64;
        (self.at, self.filled) = (0, 0);
        while self.failure.is_none() {
            match self.reader.read(&mut self.buffer) {
                Ok(0) => return Err(Stop::Ended),
                Ok(filled) => {
                    self.filled = filled;
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.failure = Some(error.to_string()),
            }
        }
        Err(Stop::Unreadable)
    }

    /// Describes a stop in the item that began at `byte`.
    pub fn fault(&self, stop: Stop, byte: u64) -> Fault {
        let cause = match stop {
            Stop::Ended => "the file ends in the middle of a record; it was cut short or is still being written".into(),
            Stop::Unreadable => format!("reading failed ({})", self.failure.as_deref().unwrap_or_default()),
            Stop::Malformed => "the file is damaged there".into(),
            Stop::UnknownType(code) => {
                format!("type {code} is unknown; the file is damaged, or newer than this keycase")
            }
            Stop::WrongChecksum => "the checksum is wrong, so the file is damaged somewhere".into(),
        };
        Fault { stop, byte, cause }
    }
}
