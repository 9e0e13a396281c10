//! What an installed binary offers by itself.

use crate::support::Keycase;

fn commands(keycase: &Keycase, parent: &str) -> Vec<String> {
    let help = keycase.line(&format!("{parent} --help")).ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    names.map(|name| format!("{parent} {name}")).collect()
}

#[test]
fn every_commands_help_has_an_example() {
    let keycase = Keycase::new();
    let all = [commands(&keycase, ""), commands(&keycase, "playbook")].concat();
    assert!(all.len() > 15, "{all:?}");
    for command in all {
        let help = keycase.line(&format!("{command} --help")).ok();
        assert!(help.split_once("Example").is_some_and(|(_, examples)| examples.contains("keycase ")), "{help}");
    }
}

#[test]
fn completions_and_manual_pages_know_the_options() {
    let keycase = Keycase::new();
    ["bash", "zsh", "fish"]
        .iter()
        .for_each(|shell| assert!(keycase.line(&format!("completions {shell}")).ok().contains("min-confidence")));
    assert!(keycase.line("man").ok().contains(".TH keycase 1"));
    keycase.line("man -o pages").ok();
    assert!(std::fs::read_to_string(keycase.path("pages/keycase-why.1")).unwrap().contains(r"min\-confidence"));
}
