//! Names under which a key may have been stored by mistake, or by a client library's habit.

use crate::evidence::{Key, Likeness};

/// Prefixes that frameworks add unasked, tried exactly because a large database is only partly scanned.
const FRAMEWORK_PREFIXES: [&str; 4] = [":1:", "laravel_database_", "flask_cache_", "cache:"];
const JAVA_STRING: &[u8] = b"\xac\xed\x00\x05\x74";

/// The exact names worth trying.
pub(super) fn variants(key: &Key) -> Vec<(Key, Likeness)> {
    let name = key.0.as_slice();
    let mut names = vec![name.trim_ascii().to_vec(), name.to_ascii_lowercase(), name.to_ascii_uppercase()];
    names.extend(
        [("\"", "\""), ("'", "'"), ("", "\n"), ("", "\r"), ("", "\r\n"), ("", " "), (" ", "")]
            .map(|(a, b)| [a.as_bytes(), name, b.as_bytes()].concat()),
    );
    names.extend(FRAMEWORK_PREFIXES.map(|prefix| [prefix.as_bytes(), name].concat()));
    names.extend([java_serialised(name), unquoted(name).to_vec()]);
    names.extend(unprefixed(name).map(<[u8]>::to_vec));
    names.sort();
    names.dedup();
    names.into_iter().filter_map(|other| likeness(key, &other).map(|likeness| (Key(other), likeness))).collect()
}

/// A glob for the names that hold the key, in any case.
pub(super) fn pattern(key: &Key) -> Vec<u8> {
    let literal = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphabetic() => vec![b'[', byte.to_ascii_lowercase(), byte.to_ascii_uppercase(), b']'],
        b'*' | b'?' | b'[' | b']' | b'\\' => vec![b'\\', byte],
        _ => vec![byte],
    };
    [b'*'].into_iter().chain(key.0.iter().flat_map(literal)).chain([b'*']).collect()
}

/// How another name differs from the key, if it could be the same key.
pub(super) fn likeness(key: &Key, other: &[u8]) -> Option<Likeness> {
    let name = key.0.as_slice();
    // `superuser:1` is not `user:1` behind a prefix, and a bare `42` ends too many names to mean anything.
    let distinctive = name.len() >= 3 && !name.iter().all(u8::is_ascii_digit);
    let prefixed = other.strip_suffix(name).and_then(<[u8]>::last).is_some_and(|last| !last.is_ascii_alphanumeric());
    [
        (other == java_serialised(name), Likeness::JavaSerialised),
        (other.trim_ascii() == name.trim_ascii(), Likeness::WhiteSpace),
        (unquoted(other) == unquoted(name), Likeness::Quotes),
        (other.eq_ignore_ascii_case(name), Likeness::Case),
        (prefixed && distinctive, Likeness::Prefixed),
        (unprefixed(name) == Some(other), Likeness::Unprefixed),
    ]
    .into_iter()
    .find_map(|(holds, likeness)| (holds && other != name).then_some(likeness))
}

fn java_serialised(name: &[u8]) -> Vec<u8> {
    [JAVA_STRING, &(name.len() as u16).to_be_bytes(), name].concat()
}

fn unquoted(name: &[u8]) -> &[u8] {
    let inside = |(open, close): &(&str, &str)| name.strip_prefix(open.as_bytes())?.strip_suffix(close.as_bytes());
    [("\"", "\""), ("'", "'"), ("“", "”"), ("“", "\""), ("‘", "’"), ("`", "`")].iter().find_map(inside).unwrap_or(name)
}

/// The name without its first segment, if more than an id is left.
fn unprefixed(name: &[u8]) -> Option<&[u8]> {
    Some(&name[memchr::memchr(b':', name)? + 1..]).filter(|rest| rest.contains(&b':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_is_not_a_lookalike() {
        let of = |other: &str| likeness(&"user:1".into(), other.as_bytes());
        assert_eq!([of("user:10"), of("superuser:1"), of("user:1:lock"), of("user:1"), of("1")], [None; 5]);
        assert_eq!([of("app:user:1"), of("USER:1")], [Some(Likeness::Prefixed), Some(Likeness::Case)]);
        assert_eq!(likeness(&"4242".into(), b"order:4242"), None);
    }

    #[test]
    fn glob_characters_in_a_key_stay_literal() {
        assert_eq!(pattern(&"a*[1]".into()), br"*[aA]\*\[1\]*");
    }
}
