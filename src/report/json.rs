//! Any report as JSON that is also safe to print.

use schemars::JsonSchema;
use serde::Serialize;

use crate::evidence::Key;

pub fn render(report: &impl Serialize) -> String {
    printable(serde_json::to_string_pretty(report).unwrap_or_default() + "\n")
}

/// The same JSON document, whoever wrote it.
pub fn printable(json: String) -> String {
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

/// The JSON Schema of a report, as published under docs.
pub fn schema<T: JsonSchema>() -> String {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    render(&generator.into_root_schema_for::<T>())
}
