//! redis_exporter's metrics, and the INFO fields that they come from.

/// Those that only rise, until a restart or a reset.
pub const COUNTERS: &[(&str, &str)] = &[
    ("redis_evicted_keys_total", "evicted_keys"),
    ("redis_evicted_clients_total", "evicted_clients"),
    ("redis_expired_keys_total", "expired_keys"),
    ("redis_expired_subkeys_total", "expired_subkeys"),
    ("redis_expired_fields_total", "expired_fields"),
    ("redis_keyspace_hits_total", "keyspace_hits"),
    ("redis_keyspace_misses_total", "keyspace_misses"),
    ("redis_commands_processed_total", "total_commands_processed"),
    ("redis_connections_received_total", "total_connections_received"),
    ("redis_total_error_replies", "total_error_replies"),
    ("redis_replica_resyncs_full", "sync_full"),
    ("redis_replica_partial_resync_accepted", "sync_partial_ok"),
    ("redis_replica_partial_resync_denied", "sync_partial_err"),
    (UPTIME, "uptime_in_seconds"),
];

pub const GAUGES: &[(&str, &str)] = &[
    (MEMORY, "used_memory"),
    ("redis_memory_used_peak_bytes", "used_memory_peak"),
    ("redis_memory_used_dataset_bytes", "used_memory_dataset"),
    ("redis_memory_used_overhead_bytes", "used_memory_overhead"),
    ("redis_memory_max_bytes", "maxmemory"),
    ("redis_mem_not_counted_for_eviction_bytes", "mem_not_counted_for_evict"),
    ("redis_mem_clients_normal", "mem_clients_normal"),
    ("redis_client_recent_max_output_buffer_bytes", "client_recent_max_output_buffer"),
    ("redis_connected_clients", "connected_clients"),
    ("redis_connected_slaves", "connected_slaves"),
    ("redis_master_repl_offset", "master_repl_offset"),
    ("redis_second_repl_offset", "second_repl_offset"),
    ("redis_aof_enabled", "aof_enabled"),
    ("redis_rdb_last_save_timestamp_seconds", "rdb_last_save_time"),
    ("redis_rdb_changes_since_last_save", "rdb_changes_since_last_save"),
    ("redis_process_id", "process_id"),
];

/// The labels of [`INSTANCE`], which are INFO's own names.
pub const DESCRIPTIONS: &[&str] = &[
    "run_id",
    "role",
    "master_replid",
    "maxmemory_policy",
    "process_id",
    "tcp_port",
    "redis_mode",
    "redis_version",
    "valkey_version",
];

pub const UP: &str = "redis_up";
pub const INSTANCE: &str = "redis_instance_info";
pub const UPTIME: &str = "redis_uptime_in_seconds";
pub const MEMORY: &str = "redis_memory_used_bytes";
/// By the label `cmd`.
pub const CALLS: &str = "redis_commands_total";
/// By the label `err`.
pub const ERRORS: &str = "redis_errors_total";
/// These three by the label `db`.
pub const KEYS: &str = "redis_db_keys";
pub const KEYS_WITH_TTL: &str = "redis_db_keys_expiring";
pub const AVERAGE_TTL: &str = "redis_db_avg_ttl_seconds";

pub fn field(metric: &str) -> Option<&'static str> {
    COUNTERS.iter().chain(GAUGES).find_map(|&(name, field)| (name == metric).then_some(field))
}
