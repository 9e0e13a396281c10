//! Writing a bundle safely, and refusing one that is not as it was saved.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};

use super::*;

/// Written by the first release. It must open in every later one, so it is never regenerated.
const FIXTURE: &str = "tests/e2e/bundles/format-1.tar.gz";

fn with_fixture() -> Keycase {
    let keycase = Keycase::new();
    fs::copy(in_project(FIXTURE), keycase.path("case.tar.gz")).unwrap();
    keycase
}

/// Unpacks case.tar.gz with the system's tar, lets `edit` at the folder, and packs it as edited.tar.gz.
fn repack(keycase: &Keycase, edit: impl FnOnce(&Path)) -> Outcome {
    let folder = tempfile::tempdir_in(keycase.path("")).unwrap();
    succeeds(Command::new("tar").args(["xzf", "../case.tar.gz"]).current_dir(&folder));
    edit(folder.path());
    let name = folder.path().file_name().unwrap();
    succeeds(Command::new("tar").args(["czf", "edited.tar.gz"]).arg(name).current_dir(keycase.path("")));
    keycase.line("report edited.tar.gz")
}

fn replace(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{old}");
    fs::write(file, text.replace(old, new)).unwrap();
}

#[test]
fn a_bundle_of_format_1_opens_whole() {
    let keycase = with_fixture();
    let saved = members(&keycase.path("case.tar.gz"));
    assert_eq!(keycase.line("report case.tar.gz --format json").ok(), saved["report.json"]);
    for format in ["text", "markdown", "html"] {
        let shown = keycase.line(&format!("report case.tar.gz --format {format}")).ok();
        assert!(shown.contains("cart:9") && shown.contains("was evicted (proven)"), "{shown}");
    }
    assert_eq!(keycase.line("report case.tar.gz --format html").ok().matches("<figure>").count(), 5);
    let again = keycase.case("--offline -e case.tar.gz");
    assert_eq!([&again["key"], &again["cause"]], ["cart:9", "eviction"]);
}

#[test]
fn a_bundle_is_private_listed_in_its_manifest_and_shows_what_the_run_showed() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    let shown = keycase.line(&format!("why cart:9 -u {} -e before.json --save case.tar.gz", server.url())).ok();
    assert_eq!(keycase.path("case.tar.gz").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(keycase.line("report case.tar.gz").ok(), shown);

    let saved = members(&keycase.path("case.tar.gz"));
    let manifest: Value = serde_json::from_str(&saved["manifest.json"]).unwrap();
    assert_eq!((&manifest["format"], manifest["members"].as_array().unwrap().len()), (&1.into(), saved.len() - 1));
    for listed in manifest["members"].as_array().unwrap() {
        assert_eq!(listed["sha256"], hex::encode(Sha256::digest(&saved[listed["name"].as_str().unwrap()])));
    }
    let report: Value = serde_json::from_str(&saved["report.json"]).unwrap();
    assert!(report["cases"][0]["reproduction"]["trials"][0]["scenario"]["seed"].is_u64(), "{report:#}");
    assert_eq!(keycase.line("report case.tar.gz --format markdown").ok(), saved["report.md"]);
    assert_eq!(keycase.line("report case.tar.gz --format html").ok(), saved["report.html"]);
}

#[test]
fn a_bad_destination_is_refused_before_the_server_is_touched() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    fs::write(keycase.path("notes"), "mine").unwrap();
    std::os::unix::fs::symlink("nowhere", keycase.path("link")).unwrap();
    let save = |options: &str| keycase.line(&format!("why k -u {} --no-state --save {options}", server.url()));
    let connections = server.number("total_connections_received");
    assert!(save("notes").refusal().contains("--force"));
    assert!(save("link --force").refusal().contains("not a regular file"));
    assert!(save("missing/case").refusal().contains("cannot write missing/case"));
    assert!(save("missing/").refusal().contains("cannot write missing/"));
    assert!(save("-").refusal().contains("needs a file"));
    assert_eq!(server.number("total_connections_received"), connections);
    assert_eq!(fs::read_to_string(keycase.path("notes")).unwrap(), "mine");

    save("notes --force").ok();
    keycase.line("report notes").ok();
    assert_eq!(fs::read_dir(keycase.path("")).unwrap().count(), 2);
}

#[test]
fn a_changed_missing_or_added_member_is_named() {
    let keycase = with_fixture();
    assert_eq!(repack(&keycase, |_| {}).ok(), keycase.line("report case.tar.gz").ok());
    type Edit = fn(&Path);
    let edits: [(&str, Edit); 4] = [
        ("report.json was changed", |folder| replace(&folder.join("report.json"), "eviction", "ttl")),
        ("evidence.json is missing", |folder| fs::remove_file(folder.join("evidence.json")).unwrap()),
        ("playbooks/x.yaml was added", |folder| fs::write(folder.join("playbooks/x.yaml"), "").unwrap()),
        ("shortcut is a link", |folder| std::os::unix::fs::symlink("report.md", folder.join("shortcut")).unwrap()),
    ];
    for (said, edit) in edits {
        let outcome = repack(&keycase, edit);
        assert!(outcome.status == 1 && outcome.stdout.is_empty() && outcome.stderr.contains(said), "{outcome:?}");
        assert!(keycase.line("why --offline -e edited.tar.gz").refusal().contains(said));
    }
}

#[test]
fn a_newer_damaged_oversized_or_foreign_file_is_refused() {
    let keycase = with_fixture();
    let newer = repack(&keycase, |folder| replace(&folder.join("manifest.json"), "\"format\": 1", "\"format\": 2"));
    assert!(newer.refusal().contains("upgrade keycase"));
    let foreign = repack(&keycase, |folder| fs::remove_file(folder.join("manifest.json")).unwrap());
    assert!(foreign.refusal().contains("not a keycase bundle"));

    let refusal = |bytes: &[u8]| {
        fs::write(keycase.path("bad"), bytes).unwrap();
        keycase.line("report bad").refusal()
    };
    assert!(refusal(b"").contains("not a keycase bundle") && refusal(b"{}").contains("not a keycase bundle"));
    let whole = fs::read(keycase.path("case.tar.gz")).unwrap();
    for at in [30, whole.len() / 3, whole.len() / 2, whole.len() - 6] {
        assert!(refusal(&whole[..at]).contains("damaged"), "cut at {at}");
    }
    for at in [whole.len() / 3, whole.len() / 2, whole.len() - 6] {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x55;
        assert!(refusal(&flipped).contains("damaged"), "flipped at {at}");
    }
    for kind in [tar::EntryType::Regular, tar::EntryType::GNULongName] {
        let mut header = tar::Header::new_gnu();
        header.set_path("evidence.json").unwrap();
        header.set_entry_type(kind);
        header.set_size(2 << 30);
        header.set_cksum();
        assert!(refusal(header.as_bytes()).contains("too large"));
    }
}

#[test]
fn a_bundle_opens_from_a_pipe_or_ungzipped_and_nothing_is_extracted() {
    let keycase = with_fixture();
    let (bundle, shown) = (fs::read(keycase.path("case.tar.gz")).unwrap(), keycase.line("report case.tar.gz").ok());
    let judged = keycase.line("why --offline -e case.tar.gz").ok();
    for (arguments, expected) in [(&["report", "-"][..], &shown), (&["why", "--offline", "-e", "-"], &judged)] {
        let mut command = keycase.command();
        command.args(arguments).env("TMPDIR", keycase.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&bundle).unwrap();
        assert_eq!(&String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), expected);
    }
    succeeds(Command::new("gunzip").arg(keycase.path("case.tar.gz")));
    assert_eq!(keycase.line("report case.tar").ok(), shown);
    assert_eq!(fs::read_dir(keycase.path("")).unwrap().count(), 1);
}
