//! Settings from a redis.conf or a saved CONFIG GET, as CONFIG GET would give them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::evidence::Reading;
use crate::files::text;

pub fn settings(path: &Path) -> Result<BTreeMap<String, String>> {
    let mut reading = Reading::default();
    for line in String::from_utf8_lossy(&text::read(path, text::MOST_BYTES)?).lines() {
        if let Some((name, value)) = line.trim().split_once(' ') {
            reading.set(name, value.trim());
        }
    }
    Ok(reading.settings)
}
