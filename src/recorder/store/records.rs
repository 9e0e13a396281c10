//! A stream of records, compressed as one and cut into checksummed frames, so that any prefix can be read.

use std::io::{self, Read, Write};

use super::note::Note;
use super::sample::Sample;
use super::varint::{self, Cursor};

const NOTE: u8 = 1;
const KEY_NOTE: u8 = 2;
const SAMPLE: u8 = 3;
const BATCH: u8 = 4;

/// A frame without a payload ends the stream.
pub const END: [u8; 8] = [0; 8];

/// Far more than a segment is ever given.
const MOST_RAW_BYTES: u64 = 64 << 20;

pub struct Encoder {
    zstd: zstd::stream::write::Encoder<'static, Vec<u8>>,
    last_sample: Sample,
    pub raw_bytes: u64,
}

impl Encoder {
    pub fn new() -> io::Result<Self> {
        let mut zstd = zstd::stream::write::Encoder::new(Vec::new(), 1)?;
        // Each node has an encoder, and a wider window gains little on key names.
        zstd.window_log(17)?;
        Ok(Self { zstd, last_sample: Sample::default(), raw_bytes: 0 })
    }

    pub fn note(&mut self, note: &Note) -> io::Result<()> {
        let mut payload = Vec::new();
        note.key().into_iter().for_each(|key| varint::put_bytes(&mut payload, &key.0));
        serde_json::to_writer(&mut payload, note)?;
        self.put(if note.key().is_some() { KEY_NOTE } else { NOTE }, &payload)
    }

    pub fn sample(&mut self, sample: &Sample) -> io::Result<()> {
        let difference = sample.encode(&self.last_sample);
        self.last_sample = sample.clone();
        self.put(SAMPLE, &difference)
    }

    pub fn batch(&mut self, batch: &[u8]) -> io::Result<()> {
        self.put(BATCH, batch)
    }

    fn put(&mut self, tag: u8, payload: &[u8]) -> io::Result<()> {
        let mut head = vec![tag];
        varint::put(&mut head, payload.len() as u64);
        self.raw_bytes += (head.len() + payload.len()) as u64;
        self.zstd.write_all(&head)?;
        self.zstd.write_all(payload)
    }

    /// The records since the last frame, as a frame; empty if there were none.
    pub fn frame(&mut self) -> io::Result<Vec<u8>> {
        self.zstd.flush()?;
        let payload = std::mem::take(self.zstd.get_mut());
        if payload.is_empty() {
            return Ok(payload);
        }
        let (length, checksum) = (payload.len() as u32, crc_fast::crc32_iscsi(&payload));
        Ok([&length.to_le_bytes()[..], &checksum.to_le_bytes(), &payload].concat())
    }
}

pub enum Record<'a> {
    Note(&'a [u8]),
    /// A note about one key, which comes first so that a search parses no other key's notes.
    KeyNote {
        key: &'a [u8],
        json: &'a [u8],
    },
    Sample(&'a [u8]),
    Batch(&'a [u8]),
}

/// How a stream ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    /// It is being written, or its writer was killed or ran out of space.
    Open,
    Damaged,
}

pub struct Records {
    raw: Vec<u8>,
    pub ending: Ending,
}

impl Records {
    /// Decodes the frames up to the first that is incomplete or damaged.
    pub fn decode(mut frames: &[u8]) -> Self {
        let mut compressed = Vec::with_capacity(frames.len());
        let mut ending = loop {
            let Some((&[a, b, c, d, ref checksum @ ..], rest)) = frames.split_first_chunk::<8>() else {
                break Ending::Open;
            };
            match rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize) {
                None => break Ending::Open,
                Some((payload, _)) if crc_fast::crc32_iscsi(payload).to_le_bytes() != *checksum => {
                    break Ending::Damaged;
                }
                Some(([], _)) => break Ending::Whole,
                Some((payload, rest)) => {
                    compressed.extend_from_slice(payload);
                    frames = rest;
                }
            }
        };
        let mut raw = Vec::with_capacity(compressed.len() * 8);
        let decoded = zstd::stream::read::Decoder::with_buffer(&compressed[..])
            .and_then(|decoder| decoder.take(MOST_RAW_BYTES).read_to_end(&mut raw));
        // The compressed stream is flushed and never finished, so running out of it is its normal end.
        if !decoded.is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof) && !compressed.is_empty() {
            ending = Ending::Damaged;
        }
        Self { raw, ending }
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let mut input = Cursor(&self.raw);
        std::iter::from_fn(move || match (input.byte()?, input.bytes()?) {
            (NOTE, bytes) => Some(Record::Note(bytes)),
            (KEY_NOTE, bytes) => {
                let mut payload = Cursor(bytes);
                Some(Record::KeyNote { key: payload.bytes()?, json: payload.0 })
            }
            (SAMPLE, bytes) => Some(Record::Sample(bytes)),
            (BATCH, bytes) => Some(Record::Batch(bytes)),
            _ => None,
        })
    }
}
