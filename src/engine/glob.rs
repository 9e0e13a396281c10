//! The patterns of SCAN, KEYS, CONFIG GET and PSUBSCRIBE.

/// Only the latest `*` is ever retried, so the time is at most the product of the two lengths.
pub fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            pattern = rest;
            retry = Some((pattern, name));
            continue;
        }
        let [byte, later @ ..] = name else { return pattern.is_empty() };
        match (step(pattern, *byte), retry) {
            (Some(rest), _) => (pattern, name) = (rest, later),
            (None, Some((after_star, [_, later @ ..]))) => {
                (pattern, name) = (after_star, later);
                retry = Some((pattern, name));
            }
            (None, _) => return false,
        }
    }
}

/// The rest of the pattern, if its first element takes this byte.
fn step(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', rest @ ..] => Some(rest),
        [b'[', b'^', class @ ..] => Some(in_class(class, byte)).filter(|(found, _)| !found).map(|(_, rest)| rest),
        [b'[', class @ ..] => Some(in_class(class, byte)).filter(|(found, _)| *found).map(|(_, rest)| rest),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte).then_some(rest),
    }
}

fn in_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', one, rest @ ..] => (one, one, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [one, rest @ ..] => (one, one, rest),
        };
        found |= (*low..=*high).contains(&byte);
        class = rest;
    }
}
