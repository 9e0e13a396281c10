//! The manifest, which lists the files of a multi-part AOF.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files::text;

const MOST_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub base: bool,
    pub sequence: u64,
}

pub fn recognises(head: &[u8]) -> bool {
    lines(&String::from_utf8_lossy(head)).next().and_then(entry).is_some()
}

/// The base and then the incremental files, in the order in which a server loads them.
pub fn parse(reader: impl Read, name: &str) -> Result<Vec<Listed>> {
    let manifest = text::whole(reader, name, MOST_BYTES)?;
    let mut parts = Vec::new();
    for (index, line) in lines(&String::from_utf8_lossy(&manifest)).enumerate() {
        let damaged = || format!("entry {} of the manifest {name} is damaged; name the AOF's files instead", index + 1);
        let (listed, superseded) = entry(line).with_context(damaged)?;
        parts.extend((!superseded).then_some(listed));
    }
    ensure!(!parts.is_empty(), "the manifest {name} lists no current file; name the AOF's files instead");
    parts.sort_by_key(|part| !part.base);
    Ok(parts)
}

fn lines(manifest: &str) -> impl Iterator<Item = &str> {
    manifest.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A line of pairs, such as `file appendonly.aof.1.incr.aof seq 1 type i`. Later servers add more of them.
fn entry(line: &str) -> Option<(Listed, bool)> {
    let words = shlex::split(line)?;
    let value = |name: &str| words.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1].as_str());
    let (name, kind) = (value("file")?, value("type").filter(|kind| ["b", "i", "h"].contains(kind))?);
    let beside_manifest = Path::new(name).file_name().is_some_and(|file| file == name);
    let listed = Listed { name: name.into(), base: kind == "b", sequence: value("seq")?.parse().ok()? };
    beside_manifest.then_some((listed, kind == "h"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_comes_first_and_superseded_files_and_unknown_pairs_are_passed_over() {
        let manifest = "\u{feff}# note\r\nfile \"a b.2.incr.aof\" seq 2 type i startoffset 9\r\n\
                        file a.1.incr.aof seq 1 type h\rseq 2 type b file a.2.base.rdb\r\n";
        let names: Vec<_> = parse(manifest.as_bytes(), "m").unwrap().into_iter().map(|part| part.name).collect();
        assert_eq!(names, ["a.2.base.rdb", "a b.2.incr.aof"]);
    }

    #[test]
    fn a_manifest_cannot_lead_out_of_its_folder() {
        let error = parse(&b"file a seq 1 type b\nfile ../b seq 1 type i\n"[..], "m").unwrap_err();
        assert!(error.to_string().starts_with("entry 2 of the manifest m is damaged"), "{error}");
    }
}
