//! Matches names against the patterns of KEYS and SCAN.

pub fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // Only the latest star needs another try, which keeps the work polynomial.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            (pattern, retry) = (rest, Some((rest, name)));
            continue;
        }
        let Some((&byte, shorter)) = name.split_first() else { return pattern.is_empty() };
        (pattern, name) = match (after_one(pattern, byte), retry) {
            (Some(rest), _) => (rest, shorter),
            (None, Some((rest, [_, later @ ..]))) => *retry.insert((rest, later)),
            (None, _) => return false,
        };
    }
}

/// The rest of the pattern, if its first item takes this byte.
fn after_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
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
            [b'\\', only, rest @ ..] => (only, only, rest),
            [one, b'-', other, rest @ ..] => (one.min(other), one.max(other), rest),
            [only, rest @ ..] => (only, only, rest),
        };
        found |= (*low..=*high).contains(&byte);
        class = rest;
    }
}
