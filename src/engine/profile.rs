//! The server builds that the engine is checked against, by name.

use super::EngineError;
use crate::evidence::{Flavour, Version};

pub const PROFILES: &[(&str, Version)] = &[
    ("redis-6.2", Version { flavour: Flavour::Redis, number: (6, 2, 6) }),
    ("redis-7.0", Version { flavour: Flavour::Redis, number: (7, 0, 12) }),
    ("redis-7.2", Version { flavour: Flavour::Redis, number: (7, 2, 11) }),
    ("redis-7.4", Version { flavour: Flavour::Redis, number: (7, 4, 7) }),
    ("redis-8.8", Version { flavour: Flavour::Redis, number: (8, 8, 0) }),
    ("valkey-9.1", Version { flavour: Flavour::Valkey, number: (9, 1, 0) }),
];

/// The version that a name such as `redis-7.4` stands for.
pub fn profile(name: &str) -> Result<Version, EngineError> {
    let found = PROFILES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, version)| *version).ok_or_else(|| EngineError::Profile {
        name: name.to_owned(),
        known: PROFILES.iter().map(|(known, _)| *known).collect::<Vec<_>>().join(", "),
    })
}
