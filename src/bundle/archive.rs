//! The container: a gzipped tar with a manifest of digests. Reading it writes nothing to disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::evidence::Moment;
use crate::phrase::{self, Calendar};
use crate::zone::Zone;

const FORMAT: u64 = 1;
const KIND: &str = "keycase-bundle";
const MANIFEST: &str = "manifest.json";
/// Unpacked. The largest question, of 100,000 keys, comes to about a third of it.
const MOST_BYTES: u64 = 1 << 30;
const MOST_MEMBERS: usize = 1000;
const BLOCK_BYTES: u64 = 512;

pub(super) type Members = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    kind: String,
    format: u64,
    /// The release that wrote it.
    pub keycase: String,
    /// RFC 3339.
    pub created: String,
    pub redacted: bool,
    members: Vec<Listed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Listed {
    name: String,
    bytes: u64,
    sha256: String,
}

/// The archive is whole, and is not what its manifest lists.
#[derive(Debug, thiserror::Error)]
#[error("{bundle} is not as it was saved: {}. Get the original again", differences.join("; "))]
pub struct Altered {
    bundle: String,
    differences: Vec<String>,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(super) fn write(members: &[(String, String)], redacted: bool, now: Moment, out: impl Write) -> io::Result<()> {
    let unpacked: u64 = members.iter().map(|(_, text)| text.len() as u64 + 4 * BLOCK_BYTES).sum();
    if unpacked >= MOST_BYTES || members.len() >= MOST_MEMBERS {
        let limit = phrase::bytes(MOST_BYTES);
        return Err(io::Error::other(format!("it would pass the limit of {limit}; ask about fewer keys or less time")));
    }
    let list = |(name, text): &(String, String)| Listed {
        name: name.clone(),
        bytes: text.len() as u64,
        sha256: digest(text.as_bytes()),
    };
    let manifest = Manifest {
        kind: KIND.into(),
        format: FORMAT,
        keycase: env!("CARGO_PKG_VERSION").into(),
        created: Calendar { zone: Zone::UTC, day: now }.exact(now),
        redacted,
        members: members.iter().map(list).collect(),
    };
    let manifest = (MANIFEST.to_owned(), crate::report::json::render(&manifest));
    let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    for (name, text) in [&manifest].into_iter().chain(members) {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(u64::try_from(now.0 / 1000).unwrap_or_default());
        tar.append_data(&mut header, name, text.as_bytes())?;
    }
    tar.into_inner()?.finish()?.flush()
}

/// Browsers and mail filters unpack the outer layer, so gzip is optional.
fn unzipped<'a>(mut raw: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(if raw.fill_buf()?.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) })
}

/// The first block, if it is a tar's.
fn first_block(unzipped: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut block = Vec::new();
    unzipped.take(BLOCK_BYTES).read_to_end(&mut block)?;
    Ok(matches!(block.get(257..263), Some(b"ustar\0" | b"ustar ")).then_some(block))
}

/// Whether a file, or standard input for `-`, is an archive. Nothing is consumed.
pub fn recognises(path: &Path) -> bool {
    let block = match path == Path::new("-") {
        true => io::stdin().lock().fill_buf().and_then(|head| first_block(unzipped(head)?)),
        false if path.is_file() => File::open(path).and_then(|file| first_block(unzipped(BufReader::new(file))?)),
        false => return false,
    };
    matches!(block, Ok(Some(_)))
}

pub(super) fn read(raw: impl Read, name: &str) -> Result<(Manifest, Members)> {
    let members = unpack(raw, name)?;
    // Someone may have unpacked it into a folder and packed that.
    let manifests = members.keys().filter_map(|path| path.strip_suffix(MANIFEST));
    let folder =
        manifests.filter(|folder| folder.is_empty() || folder.ends_with('/')).min_by_key(|folder| folder.len());
    let folder = folder.with_context(|| foreign_archive(name))?.to_owned();
    let inside = |(path, bytes): (String, _)| (path.strip_prefix(&folder).unwrap_or(&path).to_owned(), bytes);
    let mut members: Members = members.into_iter().map(inside).collect();
    let manifest = parse_manifest(&members.remove(MANIFEST).unwrap_or_default(), name)?;

    let changed = manifest.members.iter().filter_map(|listed| match members.get(&listed.name) {
        None => Some(format!("{} is missing", listed.name)),
        Some(bytes) => (digest(bytes) != listed.sha256).then(|| format!("{} was changed", listed.name)),
    });
    let added = members.keys().filter(|path| manifest.members.iter().all(|listed| listed.name != **path));
    let differences: Vec<_> = changed.chain(added.map(|path| format!("{path} was added"))).collect();
    ensure!(differences.is_empty(), Altered { bundle: name.into(), differences });
    Ok((manifest, members))
}

fn foreign_archive(name: &str) -> String {
    format!(
        "{name} is an archive but not a keycase bundle; if it holds a server's files, unpack it and give -e the folder"
    )
}

fn parse_manifest(json: &[u8], name: &str) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Heading {
        kind: Option<String>,
        format: Option<u64>,
    }
    let damaged = || format!("{name} is damaged: its {MANIFEST} cannot be read");
    let heading: Heading = serde_json::from_slice(json).with_context(damaged)?;
    ensure!(heading.kind.as_deref() == Some(KIND), foreign_archive(name));
    if let Some(newer) = heading.format.filter(|&format| format > FORMAT) {
        bail!("{name} is a bundle of the newer format {newer}, and this keycase reads {FORMAT}; upgrade keycase");
    }
    serde_json::from_slice(json).with_context(damaged)
}

fn unpack(raw: impl Read, name: &str) -> Result<Members> {
    let damaged = || format!("{name} is damaged or cut short; copy it again");
    let oversized = || format!("{name} is too large: a bundle holds at most 1 GiB in {MOST_MEMBERS} members");
    let mut stream = unzipped(BufReader::new(raw)).with_context(|| format!("cannot read {name}"))?.take(MOST_BYTES);
    let first = first_block(&mut stream).with_context(damaged)?;
    let first =
        first.with_context(|| format!("{name} is not a keycase bundle; `keycase why --save FILE` writes one"))?;

    let mut tar = tar::Archive::new(first.as_slice().chain(&mut stream));
    let (mut members, mut total_bytes, mut differences) = (Members::new(), 0_u64, Vec::new());
    // Raw, so that the size of every entry is checked before it is read. No member has a name that needs more.
    for (index, entry) in tar.entries().with_context(damaged)?.raw(true).enumerate() {
        let mut entry = entry.with_context(damaged)?;
        total_bytes = total_bytes.saturating_add(entry.size());
        ensure!(total_bytes < MOST_BYTES && index < 3 * MOST_MEMBERS, oversized());
        let path = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        // macOS's tar adds a `._` file for each member.
        let is_metadata = path.rsplit('/').next().is_some_and(|file| file.starts_with("._") || file == ".DS_Store");
        let kind = entry.header().entry_type();
        if kind.is_symlink() || kind.is_hard_link() {
            differences.push(format!("{path} is a link"));
        } else if kind.is_file() && !is_metadata {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).with_context(damaged)?;
            ensure!(bytes.len() as u64 == entry.size(), damaged());
            differences.extend(members.insert(path.clone(), bytes).map(|_| format!("{path} is there twice")));
        }
    }
    // gzip's own checksum comes last, and tells damage from an edit.
    io::copy(&mut stream, &mut io::sink()).with_context(damaged)?;
    ensure!(stream.limit() > 0 && members.len() <= MOST_MEMBERS, oversized());
    let is_bundle = members.keys().any(|path| path.ends_with(MANIFEST));
    ensure!(differences.is_empty() || !is_bundle, Altered { bundle: name.into(), differences });
    Ok(members)
}
