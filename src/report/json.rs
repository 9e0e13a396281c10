//! Any report as JSON that is also safe to print.

use serde::Serialize;

use crate::evidence::Key;

pub fn render(report: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(report).unwrap_or_default() + "\n";
    // JSON escapes only ASCII control characters; others can act on a terminal too.
    let acts = |character: char| character > '~' && Key::is_unprintable(character);
    if json.bytes().all(|byte| byte <= b'~') {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut safe, character| {
        match acts(character) {
            true => safe += &format!("\\u{:04x}", u32::from(character)),
            false => safe.push(character),
        }
        safe
    })
}
