//! Opens a file or a pipe: un-gzips it, shows its first bytes, and meters what is read.

use std::cell::RefCell;
use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use anyhow::{Context as _, Result};
use crc_fast::CrcAlgorithm;
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use super::{FIRST_SERVER, Progress};
use crate::evidence::{Moment, Origin, Span};

const HEAD_BYTES: u64 = 4096;
/// SHA-256 takes twice as long as all the rest of reading an RDB, so a larger source has its CRC alone.
const MOST_SHA256_BYTES: u64 = 32 << 20;

/// A file as it stood when it was opened. What a server appends later is not read.
pub struct Raw {
    pub name: String,
    pub bytes: Option<u64>,
    /// Holds the last write to the file. A copy can only be later than the original.
    pub modified: Option<Span>,
    reader: Box<dyn Read>,
}

impl Raw {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            let reader = Box::new(io::stdin());
            return Ok(Self { name: "standard input".into(), bytes: None, modified: None, reader });
        }
        let name = path.display().to_string();
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.with_context(|| format!("cannot read {name}"))?;
        let regular = Some(&metadata).filter(|metadata| metadata.is_file());
        let bytes = regular.map(Metadata::len);
        let reader = Box::new(file.take(bytes.unwrap_or(u64::MAX)));
        Ok(Self { name, bytes, modified: regular.and_then(modified), reader })
    }
}

fn modified(metadata: &Metadata) -> Option<Span> {
    let since_epoch = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    let moment = Moment(since_epoch.as_millis().try_into().ok()?).bounded()?;
    // File times lag the clock by a timer tick, and tar, scp and zip round them down to one or two seconds.
    let lag_ms = if since_epoch.subsec_nanos() == 0 { 2000 } else { 20 };
    (moment > FIRST_SERVER).then(|| Span::new(moment, moment.plus_ms(lag_ms)))
}

/// Counts, digests and reports the bytes of one source, as they are on disk.
#[derive(Clone)]
pub struct Meter<'a> {
    name: Rc<str>,
    total_bytes: Option<u64>,
    report: &'a dyn Fn(Progress<'_>),
    passed: Rc<RefCell<Passed>>,
}

struct Passed {
    bytes: u64,
    /// Not the CRC that RDB files end with, which comes to zero over any whole one.
    crc64: crc_fast::Digest,
    sha256: Option<Sha256>,
}

impl<'a> Meter<'a> {
    pub fn new(name: &str, total_bytes: Option<u64>, report: &'a dyn Fn(Progress<'_>)) -> Self {
        let sha256 = total_bytes.is_none_or(|bytes| bytes <= MOST_SHA256_BYTES).then(Sha256::new);
        let passed = Passed { bytes: 0, crc64: crc_fast::Digest::new(CrcAlgorithm::Crc64Xz), sha256 };
        Self { name: name.into(), total_bytes, report, passed: Rc::new(passed.into()) }
    }

    fn pass(&self, bytes: &[u8]) {
        let passed = &mut *self.passed.borrow_mut();
        passed.bytes += bytes.len() as u64;
        passed.crc64.update(bytes);
        passed.sha256.take_if(|_| passed.bytes > MOST_SHA256_BYTES);
        if let Some(sha256) = &mut passed.sha256 {
            sha256.update(bytes);
        }
        (self.report)(Progress { name: &self.name, done_bytes: passed.bytes, total_bytes: self.total_bytes });
    }

    /// Gives the origin the size and digests of what has passed.
    pub fn stamp(&self, origin: &mut Origin) {
        let passed = self.passed.borrow();
        origin.bytes = Some(passed.bytes);
        origin.crc64 = Some(format!("{:016x}", passed.crc64.finalize()));
        origin.sha256 = passed.sha256.clone().map(|sha256| hex::encode(sha256.finalize()));
    }
}

struct Metered<'a> {
    reader: Box<dyn Read>,
    meter: Meter<'a>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.meter.pass(&buffer[..read]);
        Ok(read)
    }
}

pub struct Opened<'a> {
    pub name: String,
    pub modified: Option<Span>,
    /// The first bytes, which `reader` yields too.
    pub head: Vec<u8>,
    pub reader: Box<dyn Read + 'a>,
    meter: Meter<'a>,
}

impl<'a> Opened<'a> {
    pub fn new(raw: Raw, meter: Meter<'a>) -> Result<Self> {
        let Raw { name, modified, reader, .. } = raw;
        let metered = Metered { reader, meter: meter.clone() };
        let (mut head, mut reader) = peek(metered).with_context(|| format!("cannot read {name}"))?;
        if head.starts_with(&[0x1f, 0x8b]) {
            (head, reader) = peek(MultiGzDecoder::new(reader)).with_context(|| format!("cannot un-gzip {name}"))?;
        }
        Ok(Self { name, modified, head, reader, meter })
    }

    /// Reads what the parser left, so that the digest is of the whole file. Returns whether that worked.
    pub fn drain(&mut self) -> bool {
        io::copy(&mut self.reader, &mut io::sink()).is_ok()
    }

    pub fn finish(mut self, origin: &mut Origin) {
        if self.drain() {
            self.meter.stamp(origin);
        }
    }
}

fn peek<'a>(mut reader: impl Read + 'a) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut head = Vec::new();
    reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(reader))))
}
