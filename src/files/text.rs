//! Opens a file or standard input as text, however an editor or a shell saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The most that is read of a file that is held in memory whole.
pub const MOST_BYTES: u64 = 256 << 20;

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass as they are, since keys are bytes.
pub fn decoded(raw: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(raw)
}

/// The whole of a text file, refused past `most_bytes`.
pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    whole(open(path)?, &path.display().to_string(), most_bytes)
}

/// As [`read`], of a file that is open.
pub(super) fn whole(raw: impl Read, name: &str, most_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decoded(raw).take(most_bytes + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= most_bytes, "{name} is larger than the limit of {} MiB", most_bytes >> 20);
    Ok(bytes)
}

/// From the first line that opens a JSON object: a command line or a code fence may stand above it.
pub(super) fn json_object(text: &[u8]) -> Option<&[u8]> {
    const MOST_LINES_ABOVE: usize = 10;
    let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text).take(MOST_LINES_ABOVE));
    starts.map(|start| text[start..].trim_ascii_start()).find(|rest| rest.starts_with(b"{"))
}
