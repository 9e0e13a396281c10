//! Imports go one way, from sources to the report.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each module may import those before it.
const LAYERS: &[&str] = &[
    "evidence",
    "zone",
    "phrase",
    "live",
    "files",
    "state",
    "prometheus",
    "recorder",
    "facts",
    "playbook",
    "engine",
    "audit",
    "reproduce",
    "verdict",
    "report",
    "investigate",
    "bundle",
    "cli",
];

/// The sources share readers with one another.
const SOURCES: &[&str] = &["files", "prometheus", "recorder"];

/// From `facts` on, the same evidence must always give the same verdict.
const PURE: &[&str] = &["facts", "playbook", "verdict", "report", "investigate"];

fn sources(module: &str) -> Vec<(PathBuf, String)> {
    fn walk(path: PathBuf) -> Vec<PathBuf> {
        fs::read_dir(&path)
            .map_or(vec![path], |entries| entries.flat_map(|entry| walk(entry.unwrap().path())).collect())
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files =
        [root.join(module), root.join(format!("{module}.rs"))].into_iter().filter(|path| path.exists()).flat_map(walk);
    let product =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "rs") && !path.ends_with("tests.rs"));
    let without_tests = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        (path, code.collect::<Vec<_>>().join("\n"))
    };
    product.map(without_tests).collect()
}

fn imports(code: &str) -> Vec<&'static str> {
    let paths = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let words: Vec<_> = paths
        .captures_iter(code)
        .flat_map(|path| path.get(1).unwrap().as_str().split(|c: char| !c.is_alphanumeric()))
        .collect();
    LAYERS.iter().copied().filter(|module| words.contains(module)).collect()
}

#[test]
fn every_module_has_a_layer_and_imports_none_above_it() {
    let declared =
        include_str!("../../src/lib.rs").lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    declared.for_each(|module| assert!(LAYERS.contains(&module), "{module} has no layer"));
    let mut upward = Vec::new();
    for (layer, module) in LAYERS.iter().enumerate() {
        for (path, code) in sources(module) {
            let forbidden = |import: &&str| {
                (LAYERS[layer + 1..].contains(import) && !(SOURCES.contains(module) && SOURCES.contains(import)))
                    || (*module == "engine" && *import == "playbook")
            };
            upward.extend(
                imports(&code)
                    .into_iter()
                    .filter(forbidden)
                    .map(|import| format!("{} imports {import}", path.display())),
            );
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn judging_touches_neither_the_network_nor_the_clock() {
    for (path, code) in PURE.iter().flat_map(|module| sources(module)) {
        for impure in ["crate::live", "::now()", "TcpStream", "env::var"] {
            assert!(!code.contains(impure), "{} uses {impure}", path.display());
        }
    }
}
