//! One segment file: a header, the records and, once it is sealed, a key filter, a digest and a trailer.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::batch::Batch;
use super::filter::{self, LINE_BYTES};
use super::note::Note;
use super::outline::Outline;
use super::records::{END, Ending, Record, Records};
use super::tally;
use crate::evidence::{Moment, Span};

/// The last byte is the format's version.
pub const HEADER: &[u8; 8] = b"KEYCASE\x01";
const TRAILER_BYTES: usize = 48;
const MOST_FILE_BYTES: u64 = 64 << 20;
const DIGEST_STRETCHES: usize = 8;
const DIGEST_TALLY_MS: i64 = 60_000;

#[derive(Clone, Copy)]
struct Trailer {
    filter_at: u64,
    digest_at: u64,
    end: u64,
    span: Span,
}

pub struct Segment {
    file: File,
    bytes: u64,
    trailer: Option<Trailer>,
}

impl Segment {
    pub fn new(file: File) -> io::Result<Self> {
        let bytes = file.metadata()?.len().min(MOST_FILE_BYTES);
        let mut segment = Self { file, bytes, trailer: None };
        segment.trailer = segment.read_trailer();
        Ok(segment)
    }

    fn read(&self, from: u64, to: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (to - from) as usize];
        self.file.read_exact_at(&mut bytes, from).map(|()| bytes)
    }

    fn read_trailer(&self) -> Option<Trailer> {
        let end = self.bytes.checked_sub(TRAILER_BYTES as u64)?;
        let bytes = self.read(end, self.bytes).ok()?;
        let words: Vec<_> = bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let [filter_at, digest_at, from, to, checksum, _] = words[..] else { return None };
        let sound = bytes.ends_with(HEADER)
            && checksum == u64::from(crc_fast::crc32_iscsi(&bytes[..32]))
            && filter_at.saturating_add(LINE_BYTES as u64) <= digest_at
            && digest_at <= end;
        sound.then(|| Trailer { filter_at, digest_at, end, span: Span::new(Moment(from as i64), Moment(to as i64)) })
    }

    /// The time that it speaks of, if it is sealed.
    pub fn span(&self) -> Option<Span> {
        self.trailer.map(|trailer| trailer.span)
    }

    pub fn may_hold(&self, keys: &[&[u8]]) -> io::Result<bool> {
        let Some(Trailer { filter_at, digest_at, .. }) = self.trailer else { return Ok(true) };
        let lines = (digest_at - filter_at) as usize / LINE_BYTES;
        for key in keys {
            let hash = filter::hash(key);
            let at = filter_at + (filter::line_of(hash, lines) * LINE_BYTES) as u64;
            if filter::may_hold(&self.read(at, at + LINE_BYTES as u64)?, hash) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn records(&self) -> io::Result<Records> {
        let bytes = self.read(0, self.trailer.map_or(self.bytes, |trailer| trailer.filter_at))?;
        let mut records = Records::decode(bytes.strip_prefix(HEADER).unwrap_or_default());
        let foreign = !bytes.starts_with(HEADER) && !HEADER.starts_with(&bytes);
        records.ending = match (self.trailer, records.ending) {
            (Some(_), Ending::Open) => Ending::Damaged,
            _ if foreign => Ending::Damaged,
            // A crash can leave zeros, which read as an orderly end.
            (None, Ending::Whole) => Ending::Open,
            (_, ending) => ending,
        };
        Ok(records)
    }

    /// The thinned outline with tallies of its removals, if it is sealed and the digest is sound.
    pub fn digest(&self) -> io::Result<Option<Outline>> {
        let Some(trailer) = self.trailer else { return Ok(None) };
        let records = Records::decode(&self.read(trailer.digest_at, trailer.end)?);
        Ok((records.ending == Ending::Whole).then(|| Outline::of(&records)))
    }

    /// Appends the index, made from what is really on disk. Gives the file's final size.
    pub fn seal(mut self) -> io::Result<u64> {
        let records = self.records()?;
        if records.ending == Ending::Damaged {
            return Err(io::Error::other("a segment did not read back as it was written"));
        }
        let mut outline = Outline::of(&records);
        let (mut hashes, mut spans) = (Vec::new(), Vec::from_iter(outline.span()));
        for record in records.iter() {
            match record {
                Record::Batch(bytes) if let Some(batch) = Batch::parse(bytes) => {
                    hashes.extend(batch.entries().map(|entry| filter::hash(entry.key)));
                    tally::add(&mut outline.tallies, &batch, DIGEST_TALLY_MS, |_| true);
                    spans.push(batch.span());
                }
                Record::KeyNote { key, json } if let Ok(note) = serde_json::from_slice::<Note>(json) => {
                    hashes.push(filter::hash(key));
                    spans.extend(note.span());
                }
                _ => {}
            }
        }
        hashes.dedup();
        outline.thin([], DIGEST_STRETCHES);
        let span = spans.into_iter().reduce(Span::hull).unwrap_or(Span::at(outline.follows));

        let filter = filter::build(&hashes);
        let filter_at = self.bytes + END.len() as u64;
        let words = [filter_at, filter_at + filter.len() as u64, span.from.0 as u64, span.to.0 as u64];
        let trailer = words.map(u64::to_le_bytes).concat();
        let checksum = u64::from(crc_fast::crc32_iscsi(&trailer)).to_le_bytes();
        let index = [&END[..], &filter, &outline.encode()?, &END, &trailer, &checksum, HEADER].concat();
        self.file.write_all(&index)?;
        Ok(self.bytes + index.len() as u64)
    }
}
