//! Facts that are only there to be shown: names, the arguments of suggested commands, and who did something.

use crate::evidence::{Actor, Key};
use crate::facts::{Fact, Sheet};
use crate::phrase::shell_word;

pub(super) fn fill_key(sheet: &mut Sheet, key: &Key) {
    sheet.set(Fact::Key, key.to_string());
    sheet.set(Fact::KeyWord, argument(key));
    sheet.set(Fact::MatchWord, kin(key).map(|glob| shell_word(&glob)));
}

pub(super) fn fill_pattern(sheet: &mut Sheet, pattern: Option<&Key>) {
    sheet.set(Fact::Key, pattern.map(Key::to_string));
    sheet.set(Fact::MatchWord, pattern.map(|pattern| shell_word(&pattern.to_string())));
}

/// The key as it must be typed for keycase to read the same bytes.
fn argument(key: &Key) -> String {
    let shown = key.to_string();
    if shown.as_bytes() == key.0 && !shown.starts_with('-') {
        return shell_word(&shown);
    }
    format!("--quoted-input {}", shell_word(&format!("\"{}\"", shown.replace('"', "\\\""))))
}

/// A glob for the names that share the key's prefix.
fn kin(key: &Key) -> Option<String> {
    let name =
        str::from_utf8(&key.0).ok().filter(|name| !name.contains(Key::is_unprintable) && !name.starts_with('-'))?;
    let escaped = |text: &str| {
        text.chars().flat_map(|c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c])).collect::<String>()
    };
    Some(name.rsplit_once(':').map_or_else(|| escaped(name), |(prefix, _)| escaped(prefix) + ":*"))
}

pub fn describe_actor(actor: &Actor) -> String {
    let labelled = [("user", &actor.user), ("request", &actor.request_id), ("reason", &actor.reason)];
    let details: Vec<_> =
        labelled.into_iter().filter_map(|(label, text)| Some(format!("{label} {}", text.as_ref()?))).collect();
    let who = match (&actor.name, &actor.address) {
        (Some(name), Some(address)) => format!("{name} at {address}"),
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => "a client".into(),
    };
    if details.is_empty() { who } else { format!("{who} ({})", details.join(", ")) }
}
