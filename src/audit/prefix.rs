//! The part of a key's name that may be shown. The rest is often a session token or a person's name.

use std::collections::{HashMap, HashSet};

pub const NONE: &str = "(no plain prefix)";

/// A prefix that so many sampled keys share is a namespace, not someone's identifier.
const SHARED_BY: usize = 20;
/// More rare first parts than this are identifiers, however much they look like words.
const MOST_RARE: usize = 30;
const LONGEST_WORD: usize = 16;
const LONGEST_PREFIX: usize = 60;

/// For each name, a pattern such as `cache:product:*`, or [`NONE`].
pub fn patterns(names: &[&[u8]]) -> Vec<String> {
    let candidates: Vec<_> = names.iter().map(|name| candidates(name)).collect();
    let mut shares: HashMap<&[u8], usize> = HashMap::new();
    candidates.iter().flatten().for_each(|prefix| *shares.entry(prefix).or_default() += 1);
    let is_shared = |prefix: &&[u8]| shares[prefix] >= SHARED_BY;
    let first_parts = || candidates.iter().map(|all| all.iter().copied().find(|prefix| prefix.ends_with(b":")));
    let rare: HashSet<_> = first_parts().flatten().filter(|prefix| !is_shared(prefix)).collect();

    let pattern = |(all, first_part): (&Vec<&[u8]>, Option<&[u8]>)| {
        let shared = all.iter().copied().rfind(is_shared);
        let prefix = shared.or(first_part.filter(|_| rare.len() <= MOST_RARE));
        prefix.map_or(NONE.into(), |prefix| format!("{}*", String::from_utf8_lossy(prefix)))
    };
    candidates.iter().zip(first_parts()).map(pattern).collect()
}

/// The beginnings of a name that are plain words and end in a separator, up to its second colon.
fn candidates(name: &[u8]) -> Vec<&[u8]> {
    // Django begins every name with `:1:`.
    let mut end = if matches!(name, [b':', b'0'..=b'9', b':', ..]) { 3 } else { 0 };
    let mut found = Vec::from_iter((end > 0 && end < name.len()).then(|| &name[..end]));
    let mut colons = 0;
    for part in name[end..].split_inclusive(|byte| b":_-./|#".contains(byte)) {
        end += part.len();
        let word = &part[..part.len() - 1];
        if end == name.len() || end > LONGEST_PREFIX || colons == 2 || !(word.is_empty() || is_word(word)) {
            break;
        }
        colons += usize::from(!word.is_empty() && part.ends_with(b":"));
        found.extend((!word.is_empty()).then(|| &name[..end]));
    }
    found
}

/// `cache`, `v2`, `userCart` or `PHPREDIS`, and not `9f86d0` or `dGhpcyBp`.
fn is_word(word: &[u8]) -> bool {
    let (letters, digits) = word.split_at(word.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let humps = letters.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    (1..=LONGEST_WORD).contains(&letters.len())
        && humps <= 1
        && digits.len() <= 1
        && digits.iter().all(u8::is_ascii_digit)
}

/// Whether a part of the name is one of `words`, so that `job:lock:7` holds `lock` and `block:7` does not.
pub fn mentions(name: &[u8], words: &[&str]) -> bool {
    let mut parts = name.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(names: impl IntoIterator<Item = String>) -> Vec<String> {
        let names: Vec<_> = names.into_iter().collect();
        let mut all = patterns(&names.iter().map(String::as_bytes).collect::<Vec<_>>());
        all.sort();
        all.dedup();
        all
    }

    #[test]
    fn a_namespace_is_shown_to_its_second_part() {
        for (stem, pattern) in [
            ("cache:product:eu:", "cache:product:*"),
            ("sess_", "sess_*"),
            ("PHPREDIS_SESSION:", "PHPREDIS_SESSION:*"),
            (":1:views.", ":1:views.*"),
            ("users::", "users:*"),
        ] {
            assert_eq!(shown((0..40).map(|n| format!("{stem}{n}"))), [pattern]);
        }
    }

    #[test]
    fn a_lone_key_shows_its_first_part_and_never_its_whole_name() {
        let names = ["user:alice:cart", "celery", "mutex:", "alice@example.com:cart", "\x1b[2J:x", ":1:", ""];
        assert_eq!(shown(names.map(String::from)), [NONE, "user:*"]);
    }

    #[test]
    fn no_token_is_shown_wherever_it_stands_and_however_many_keys_share_it() {
        let mut random = fastrand::Rng::with_seed(6);
        let tokens: Vec<String> = (0..50).map(|_| (0..24).map(|_| random.alphanumeric()).collect()).collect();
        let names = tokens
            .iter()
            .flat_map(|token| (0..25).flat_map(move |n| [format!("{token}:{n}"), format!("s:{token}:{n}")]));
        assert_eq!(shown(names), [NONE, "s:*"]);
        let wordlike = (0..100).map(|_| (0..12).map(|_| random.lowercase()).collect::<String>() + ":cart");
        assert_eq!(shown(wordlike), [NONE]);
    }
}
