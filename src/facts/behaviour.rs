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
    /// What SET does with a deadline in the past.
    pub set_past_deadline: PastSet,
    /// Reading a stale hash field removes it, and a write finds it still there. Otherwise it is hidden from every
    /// command until the active cycle or an overwrite removes it.
    pub reaps_fields_on_access: bool,
    /// HGET publishes `hexpired` before `del` when it reaps a hash's last field.
    pub announces_last_reaped_field: bool,
    /// EXPIRE takes NX, XX, GT and LT, SET takes NX with GET, and EXPIRETIME exists.
    pub has_deadline_conditions: bool,
    /// INFO takes several sections, and CONFIG several settings.
    pub takes_several_names: bool,
    /// INFO says how many keys the last load kept and dropped.
    pub reports_loads: bool,
    /// INFO counts active expiry apart, and dates the memory peak.
    pub reports_active_expiry: bool,
    /// Replicas get the primary's deadline, not a TTL that starts when it arrives.
    pub replicates_absolute_deadlines: bool,
    /// The stream wraps a command in MULTI when it had several effects, not when the client sent MULTI.
    pub wraps_by_effects: bool,
    /// SET with PXAT reaches the stream as typed.
    pub keeps_set_with_deadline: bool,
    /// SET with a TTL and no other option reaches the stream with its verb in the client's own letter case.
    pub keeps_case_of_set: bool,
    /// GETDEL reaches the stream as UNLINK when `lazyfree-lazy-user-del` is on.
    pub getdel_may_unlink: bool,
    /// SPOP that empties a set reaches the stream as UNLINK when `lazyfree-lazy-server-del` is on.
    pub spop_may_unlink: bool,
    /// Over `maxmemory` with nothing to evict, even a read is refused inside MULTI.
    pub refuses_queueing_when_full: bool,
    /// HEXPIRE and its like are refused when memory is full.
    pub field_ttls_need_memory: bool,
    /// The `new` event exists.
    pub publishes_new: bool,
    /// The `overwritten` and `type_changed` events exist.
    pub publishes_overwrites: bool,
    /// The `allkeys-lrm` and `volatile-lrm` policies exist.
    pub evicts_by_modification: bool,
    /// How eviction draws keys from the hash table.
    pub sampling: Sampling,
    /// A primary that restarts from an RDB file keeps the file's replication id as its second one.
    pub resumes_history_from_snapshot: bool,
    /// The replication offset survives a restart from the AOF.
    pub resumes_offset_from_aof: bool,
    /// CLUSTER GETKEYSINSLOT lists keys in a slot that the node neither owns nor imports.
    pub lists_stranded_keys: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PastSet {
    /// The key is stored, already stale.
    Stored,
    /// An existing key is published as `del`, and `expired_keys` rises whether or not there was one.
    Deleted,
    /// An existing key goes as it does when EXPIRE gives it a deadline in the past.
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// Of a chain that is too long for the sample, the first keys.
    ChainHeads,
    /// Of such a chain, a fair draw.
    WholeChains,
    /// A fair draw from buckets of several keys, oldest first. So among keys that rank alike, older ones go first.
    WideBuckets,
}

impl Behaviour {
    pub fn of(version: Version) -> Self {
        let redis = |major, minor| version.has_redis(major, minor);
        let valkey = |major, minor| version.is_valkey_from(major, minor);
        Self {
            past_deadline_counts_as_expiry: valkey(8, 1),
            frees_lazily_by_default: valkey(8, 0),
            expires_hash_fields: redis(7, 4) || valkey(9, 0) || version.flavour == Flavour::Dragonfly,
            counts_subcommands: redis(7, 0),
            set_past_deadline: match () {
                () if valkey(8, 0) => PastSet::Expired,
                () if redis(8, 8) => PastSet::Deleted,
                () => PastSet::Stored,
            },
            reaps_fields_on_access: redis(7, 4),
            announces_last_reaped_field: !redis(8, 8),
            has_deadline_conditions: redis(7, 0),
            takes_several_names: redis(7, 0),
            reports_loads: redis(7, 0),
            reports_active_expiry: redis(8, 6),
            replicates_absolute_deadlines: redis(7, 0),
            wraps_by_effects: redis(7, 0),
            keeps_set_with_deadline: redis(7, 2),
            keeps_case_of_set: redis(8, 6) || valkey(9, 1),
            getdel_may_unlink: !redis(7, 2),
            spop_may_unlink: redis(7, 2),
            refuses_queueing_when_full: !redis(7, 4) && !valkey(8, 0),
            field_ttls_need_memory: redis(7, 4) && !redis(8, 0),
            publishes_new: redis(7, 0),
            publishes_overwrites: redis(8, 2),
            evicts_by_modification: redis(8, 6),
            sampling: match () {
                () if valkey(8, 1) => Sampling::WideBuckets,
                () if redis(7, 0) => Sampling::WholeChains,
                () => Sampling::ChainHeads,
            },
            resumes_history_from_snapshot: redis(7, 0),
            lists_stranded_keys: !redis(8, 0),
            resumes_offset_from_aof: redis(8, 0),
        }
    }
}
