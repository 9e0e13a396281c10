//! What `-e PATH` takes, and what it says of the rest.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flate2::{Compression, write::GzEncoder};
use keycase::evidence::{Change, Finding, Moment, OriginKind, Source};
use keycase::files::snapshot;
use tempfile::TempDir;

use super::{about, aof_of, aof_path, changes, finding, load, logging_server, try_load};
use crate::support::{Keycase, Server, newest_build, on_every_build};

fn gzip(from: &Path, to: &Path) {
    let mut encoder = GzEncoder::new(File::create(to).unwrap(), Compression::fast());
    encoder.write_all(&fs::read(from).unwrap()).unwrap();
    encoder.finish().unwrap();
}

fn refusal(path: &Path) -> String {
    format!("{:#}", try_load(&[path.to_owned()], &about(&["k"])).unwrap_err())
}

fn server_with_key() -> Server {
    let server = logging_server(&newest_build(), &[]);
    server.run_all(["SET k v", "SAVE"].map(String::from));
    server
}

#[test]
fn a_folder_yields_each_file_once_with_the_nodes_folder_and_names_what_it_skipped() {
    on_every_build(|build| {
        let server = logging_server(build, &[]);
        server.run_all(["SET k v", "SAVE"].map(String::from));
        fs::write(server.dir().join("core"), [0, 1, 2]).unwrap();
        fs::create_dir(server.dir().join("lost+found")).unwrap();
        let paths = [aof_path(&server), server.dir(), server.dir().join("dump.rdb"), server.dir()];
        let sources = try_load(&paths, &about(&["k"])).unwrap();
        let of_kind = |kind| sources.iter().filter(|source| source.origin.kind == kind).count();
        assert_eq!([OriginKind::Aof, OriginKind::Rdb].map(of_kind), [1, 1]);
        let folder = Some(server.dir().canonicalize().unwrap().display().to_string());
        assert!(sources.iter().flat_map(|source| &source.traces).all(|trace| trace.identity.folder == folder));
        let skipped: Vec<_> =
            sources.iter().flat_map(|source| &source.gaps).filter(|gap| gap.contains("core")).collect();
        assert!(matches!(skipped[..], [gap] if gap.contains("core, lost+found")), "{skipped:?}");
    });
}

#[test]
fn a_file_is_known_by_its_content_and_may_be_gzipped() {
    let (server, elsewhere) = (server_with_key(), TempDir::new().unwrap());
    gzip(&server.dir().join("dump.rdb"), &elsewhere.path().join("redis.log"));
    let source = load(&elsewhere.path().join("redis.log"), &about(&["k"]));
    assert_eq!(source.origin.kind, OriginKind::Rdb);
    assert!(matches!(finding(&source.traces[0], "k", 0), Finding::Present(_)));
}

#[test]
fn the_manifest_a_part_and_the_folder_give_the_same_history_gzipped_or_not() {
    let (server, question) = (server_with_key(), about(&["k"]));
    let folder = aof_path(&server);
    let whole = load(&folder, &question).traces;
    for name in ["appendonly.aof.manifest", "appendonly.aof.1.incr.aof"] {
        assert_eq!(load(&folder.join(name), &question).traces, whole);
    }
    for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>() {
        gzip(&path, &path.with_added_extension("gz"));
        fs::remove_file(path).unwrap();
    }
    assert_eq!(changes(&load(&folder, &question).traces[0], "k", 0), changes(&whole[0], "k", 0));
}

#[test]
fn a_missing_part_is_a_gap_and_a_manifest_alone_is_an_error() {
    let server = server_with_key();
    let folder = aof_path(&server);
    fs::remove_file(folder.join("appendonly.aof.1.incr.aof")).unwrap();
    let source = load(&folder, &about(&["k"]));
    assert!(source.gaps[0].contains("appendonly.aof.1.incr.aof"), "{:?}", source.gaps);
    assert_eq!((&source.traces[0].coverage, &source.origin.sha256), (&Vec::new(), &None));
    fs::remove_file(folder.join("appendonly.aof.1.base.rdb")).unwrap();
    assert!(refusal(&folder.join("appendonly.aof.manifest")).contains("copy the whole folder"));
}

#[test]
fn a_missing_empty_or_foreign_file_is_refused_by_name_and_cause() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("evidence.bin");
    assert!(refusal(folder.path()).contains("holds no evidence"));
    assert!(refusal(&path).starts_with(&format!("cannot read {}: No such file", path.display())));
    for (content, cause) in
        [(&b""[..], "is empty"), (b"\x89PNG\r\n\x1a\n\0\0", "is not evidence"), (b"\x1f\x8bnot gzip at all", "un-gzip")]
    {
        fs::write(&path, content).unwrap();
        let message = refusal(&path);
        assert!(message.contains("evidence.bin") && message.contains(cause), "{message}");
    }
}

#[test]
fn an_unmarked_record_is_dated_by_the_file_unless_an_archive_made_that_time_up() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("appendonly.aof");
    fs::write(&path, aof_of(["SET k v"])).unwrap();
    let latest = |modified_ms| {
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(modified_ms)).unwrap();
        let trace = load(&path, &about(&["k"])).traces.remove(0);
        assert!(matches!(changes(&trace, "k", 0)[..], [Change::Written { .. }]));
        (trace.events[1].when.to, trace.coverage.first().map(|coverage| coverage.span.to))
    };
    assert_eq!(latest(1_700_000_000_500), (Moment(1_700_000_000_520), Some(Moment(1_700_000_000_500))));
    assert_eq!(latest(1_700_000_000_000), (Moment(1_700_000_002_000), Some(Moment(1_700_000_000_000))));
    assert_eq!(latest(1000), (Moment::LATEST, None));
}

#[test]
fn a_file_too_large_for_sha_256_still_has_its_size_and_a_digest() {
    let folder = TempDir::new().unwrap();
    let (path, bytes) = (folder.path().join("appendonly.aof"), aof_of([format!("SET k {}", "v".repeat(33 << 20))]));
    fs::write(&path, &bytes).unwrap();
    let origin = load(&path, &about(&["k"])).origin;
    let crc64 = format!("{:016x}", crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Xz, &bytes));
    assert_eq!((origin.bytes, origin.crc64, origin.sha256), (Some(bytes.len() as u64), Some(crc64), None));
}

#[test]
fn a_folder_may_hold_thousands_of_snapshots_but_not_of_other_files() {
    let (folder, mut json) = (TempDir::new().unwrap(), Vec::new());
    snapshot::write(&Source::new(OriginKind::Live, "server", &[]), &mut json).unwrap();
    (0..2016).for_each(|index| fs::write(folder.path().join(format!("{index}.json")), &json).unwrap());
    assert_eq!(try_load(&[folder.path().into()], &about(&["k"])).unwrap().len(), 2016);
    (0..501).for_each(|index| fs::write(folder.path().join(format!("{index}.txt")), "note").unwrap());
    assert!(refusal(folder.path()).contains("more than 500 logs and other files"));
}

#[test]
fn a_snapshot_out_of_a_chat_is_read_as_one_or_refused_and_never_taken_for_a_paste() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    keycase.line(&format!("snapshot k -u {} -o saved", server.url())).ok();
    let path = keycase.path("saved");
    let (json, clean) = (fs::read_to_string(&path).unwrap(), load(&path, &about(&["k"])).traces);
    let parsed: serde_json::Value = serde_json::from_str(&json).unwrap();
    for wrapped in [format!("Here:\n```json\n{json}```\n"), format!("// before the deploy\r\n{parsed:#}")] {
        fs::write(&path, wrapped).unwrap();
        assert_eq!(load(&path, &about(&["k"])).traces, clean);
    }
    let reordered = format!(r#"{{"source": {:#}, "format": 1, "kind": "keycase-snapshot"}}"#, parsed["source"]);
    for (text, cause) in [(reordered, "reordered"), (json.repeat(2), "not a whole keycase snapshot")] {
        fs::write(&path, text).unwrap();
        assert!(refusal(&path).contains(cause), "{}", refusal(&path));
    }
}
