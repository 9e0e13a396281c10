//! Where server versions differ in how keys go. The classifier and the reference engine read this one table.

use crate::evidence::{Flavour, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Behaviour {
    /// EXPIRE with a deadline in the past is published and counted as an expiry, not as a delete.
    pub past_deadline_counts_as_expiry: bool,
    /// The `lazyfree-*` settings default to `yes`.
    pub frees_lazily_by_default: bool,
    /// Hash fields can have TTLs of their own.
    pub expires_hash_fields: bool,
    /// Command statistics count `config|set` apart from `config|get`.
    pub counts_subcommands: bool,
}

impl Behaviour {
    pub fn of(version: Version) -> Self {
        Self {
            past_deadline_counts_as_expiry: version.is_valkey_from(8, 1),
            frees_lazily_by_default: version.is_valkey_from(8, 0),
            expires_hash_fields: version.has_redis(7, 4)
                || version.is_valkey_from(9, 0)
                || version.flavour == Flavour::Dragonfly,
            counts_subcommands: version.has_redis(7, 0),
        }
    }
}
