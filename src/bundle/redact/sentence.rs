//! Redacts a sentence about the evidence word by word: aliases, figures and keycase's own words stay.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::alias::Aliases;

const ELIDED: &str = "…";

/// The words that the readers' own sentences are made of. One that is missing here is elided, never leaked.
static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| include_str!("words.txt").split_whitespace().collect());
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([0-9][0-9,]*(\.[0-9]+)?%?|[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2})$")
        .unwrap()
});

/// A word's opening punctuation, the word, and its closing punctuation.
pub(super) fn split(word: &str) -> (&str, &str, &str) {
    let opened = word.trim_start_matches(['(', '`', '"']);
    let core = opened.trim_end_matches([')', '`', '"', ',', '.', ';', ':']);
    (&word[..word.len() - opened.len()], core, &opened[core.len()..])
}

pub(super) fn redact(sentence: &str, aliases: &mut Aliases) -> String {
    // A line's number orders the records of a paste, even if a key has that number as its name.
    if sentence.strip_prefix("line ").is_some_and(|number| number.parse::<u64>().is_ok()) {
        return sentence.into();
    }
    let word = |word| {
        let (before, core, after) = split(word);
        let kept = match aliases.known(core) {
            _ if core.is_empty() => String::new(),
            Some(alias) => alias.into(),
            None if FIGURE.is_match(core) || WORDS.contains(core.to_lowercase().as_str()) => core.into(),
            None if core.rsplit_once(':').is_some_and(|(_, port)| port.len() >= 4 && port.parse::<u16>().is_ok()) => {
                aliases.address(core)
            }
            None if core.contains('/') || core.ends_with(".aof") || core.ends_with(".rdb") => aliases.path(core),
            None => ELIDED.into(),
        };
        format!("{before}{kept}{after}")
    };
    let mut words: Vec<_> = sentence.split(' ').map(word).collect();
    words.dedup();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_keeps_its_sense_and_loses_every_name_known_or_not() {
        let mut aliases = Aliases::new(false).unwrap();
        let (node, key) = (aliases.address("db.acme.io:6379"), aliases.key(&"primary gap".into()));
        let mut redacted = |sentence| redact(sentence, &mut aliases);
        assert_eq!(redacted("db.acme.io:6379 was not read: 3 keys."), format!("{node} was not read: 3 keys."));
        assert_eq!(redacted("DEL was sent for primary gap"), format!("DEL was sent for {key}"));
        assert_eq!(redacted("Skipped: acme.pid, 10.1.2.3 (alice)."), "Skipped: …, … (…).");
    }
}
