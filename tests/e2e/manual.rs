//! The manual's examples work as written.

use std::fs;
use std::path::Path;

use crate::support::{Keycase, newest_build};
use crate::triage::incident::busy;

fn fenced<'p>(page: &'p str, language: &str) -> &'p str {
    page.split_once(&format!("```{language}\n")).and_then(|(_, rest)| rest.split_once("```")).unwrap().0
}

fn commands(page: &str) -> impl Iterator<Item = &str> {
    page.lines().filter_map(|line| line.strip_prefix("    keycase "))
}

#[test]
fn the_readme_shows_what_the_demo_prints_and_lists_every_page() {
    let readme = include_str!("../../README.md");
    assert!(Keycase::new().line("demo").ok().contains(fenced(readme, "text")));
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let name = page.unwrap().file_name().into_string().unwrap();
        assert!(!name.ends_with(".md") || readme.contains(&format!("(docs/{name})")), "{name} is not listed");
    }
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path()).chain([root.join("README.md")]);
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for target in
            text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()).filter(|to| !to.contains("://"))
        {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}

#[test]
fn the_on_call_guides_commands_run() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    fs::write(keycase.path("keys.txt"), "other:1\n").unwrap();
    let dir = server.dir().display().to_string();
    let mut lines: Vec<_> = commands(include_str!("../../docs/on-call.md")).collect();
    lines.sort_by_key(|line| !line.starts_with("snapshot"));
    assert!(lines.len() > 5);
    for line in lines {
        keycase
            .line(
                &line
                    .replace("redis://10.0.0.5", &server.url())
                    .replace("/var/lib/redis", &dir)
                    .replace("/var/log/redis", &dir),
            )
            .ok();
    }
}

#[test]
fn the_playbook_guides_rule_passes_its_examples() {
    let (page, keycase) = (include_str!("../../docs/playbooks.md"), Keycase::new());
    fs::create_dir(keycase.path("our-rules")).unwrap();
    fs::write(keycase.path("our-rules/janitor.yaml"), fenced(page, "yaml")).unwrap();
    let outputs: Vec<_> = commands(page).map(|line| keycase.line(line).ok()).collect();
    assert!(outputs.last().unwrap().contains("pass their examples"));
}
