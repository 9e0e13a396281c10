//! INFO, with the fields that the model gives a meaning to, under the names that each version uses.

use std::fmt::{Display, Write};

use super::node::{EMPTY_SERVER_BYTES, Node};
use super::{Word, usage};
use crate::evidence::Flavour;

type Section = (&'static str, fn(&Node, &mut Page));

const SECTIONS: &[Section] = &[
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", replication),
    ("Commandstats", commands),
    ("Errorstats", errors),
    ("Cluster", |node, page| page.add("cluster_enabled", u8::from(node.cluster.is_some()))),
    ("Keyspace", keyspace),
];

struct Page(String);

impl Page {
    fn add(&mut self, name: impl Display, value: impl Display) {
        let _ = write!(self.0, "{name}:{value}\r\n");
    }
}

impl Node {
    pub fn info(&self, asked: &[Word]) -> String {
        let named = |name| asked.iter().any(|word| word.is(name));
        let (all, usual) = (named("all") || named("everything"), asked.is_empty() || named("default"));
        let mut page = Page(String::new());
        for (name, write) in
            SECTIONS.iter().filter(|(name, _)| all || named(name) || (usual && *name != "Commandstats"))
        {
            let _ = write!(page.0, "{}# {name}\r\n", if page.0.is_empty() { "" } else { "\r\n" });
            write(self, &mut page);
        }
        page.0
    }

    fn is_valkey(&self) -> bool {
        self.version.flavour == Flavour::Valkey
    }
}

fn server(node: &Node, page: &mut Page) {
    let (major, minor, patch) = node.version.number;
    let version = format!("{major}.{minor}.{patch}");
    let mode = if node.cluster.is_some() { "cluster" } else { "standalone" };
    if node.is_valkey() {
        page.add("redis_version", "7.2.4");
        page.add("server_name", "valkey");
        page.add("valkey_version", version);
        page.add("server_mode", mode);
    } else {
        page.add("redis_version", version);
        page.add("redis_mode", mode);
    }
    let uptime = node.now_ms().div_euclid(1000) - node.process.started_ms.div_euclid(1000);
    page.add("os", "keycase reference engine");
    page.add("arch_bits", 64);
    page.add("process_id", node.process.id);
    page.add("run_id", &node.process.run_id);
    page.add("tcp_port", node.port);
    page.add("server_time_usec", node.now_ms().saturating_mul(1000));
    page.add("uptime_in_seconds", uptime);
    page.add("uptime_in_days", uptime / 86_400);
    page.add("hz", node.settings.hz);
    page.add("configured_hz", node.settings.hz);
    page.add("lru_clock", usage::second(node.now_ms()));
}

fn clients(node: &Node, page: &mut Page) {
    let sessions = &node.process.sessions;
    page.add("connected_clients", sessions.len() + usize::from(node.upstream.as_ref().is_some_and(|link| link.up)));
    page.add("maxclients", 10_000);
    page.add("client_recent_max_input_buffer", 0);
    page.add("client_recent_max_output_buffer", sessions.values().map(|client| client.held_bytes).max().unwrap_or(0));
    page.add("blocked_clients", 0);
}

fn memory(node: &Node, page: &mut Page) {
    page.add("used_memory", node.used_bytes());
    page.add("used_memory_rss", node.used_bytes());
    page.add("used_memory_peak", node.process.peak_bytes);
    if node.behaviour.reports_active_expiry {
        page.add("used_memory_peak_time", node.process.peak_ms / 1000);
    }
    page.add("used_memory_overhead", node.used_bytes() - node.dataset_bytes());
    page.add("used_memory_startup", EMPTY_SERVER_BYTES);
    page.add("used_memory_dataset", node.dataset_bytes());
    page.add("maxmemory", node.settings.maxmemory);
    page.add("maxmemory_policy", node.settings.text("maxmemory-policy"));
    page.add("mem_not_counted_for_evict", 0);
    page.add("mem_clients_slaves", 0);
    page.add("mem_clients_normal", node.process.held_reply_bytes);
}

fn persistence(node: &Node, page: &mut Page) {
    let process = &node.process;
    page.add("loading", 0);
    page.add("rdb_changes_since_last_save", process.changes - process.changes_at_save);
    page.add("rdb_bgsave_in_progress", 0);
    page.add("rdb_last_save_time", process.saved_ms / 1000);
    page.add("rdb_last_bgsave_status", "ok");
    if node.behaviour.reports_loads {
        page.add("rdb_saves", process.saves);
        page.add("rdb_last_load_keys_expired", process.dropped_at_load);
        page.add("rdb_last_load_keys_loaded", process.loaded_keys);
        page.add("aof_rewrites", process.rewrites);
    }
    page.add("aof_enabled", u8::from(node.disk.appending));
    page.add("aof_rewrite_in_progress", 0);
    page.add("aof_last_bgrewrite_status", "ok");
    page.add("aof_last_write_status", "ok");
    if let Some(aof) = node.disk.aof.as_ref().filter(|_| node.disk.appending) {
        page.add("aof_current_size", aof.bytes);
        page.add("aof_base_size", aof.base.bytes);
    }
}

fn stats(node: &Node, page: &mut Page) {
    let (counters, behaviour) = (&node.process.counters, &node.behaviour);
    page.add("total_connections_received", counters.connections);
    page.add("total_commands_processed", counters.calls.values().map(|calls| calls.made).sum::<u64>());
    if behaviour.reports_loads {
        page.add("total_net_repl_input_bytes", counters.replication_input_bytes);
        page.add("total_net_repl_output_bytes", counters.replication_output_bytes);
    }
    page.add("rejected_connections", 0);
    page.add("sync_full", counters.full_syncs);
    page.add("sync_partial_ok", counters.partial_syncs);
    page.add("sync_partial_err", counters.refused_partial_syncs);
    page.add("expired_keys", counters.expired_keys);
    if behaviour.expires_hash_fields {
        page.add(if node.is_valkey() { "expired_fields" } else { "expired_subkeys" }, counters.expired_fields);
    }
    if behaviour.reports_active_expiry {
        page.add("expired_keys_active", counters.expired_keys_active);
        page.add("expired_subkeys_active", counters.expired_fields_active);
    }
    page.add("expired_stale_perc", format_args!("{:.2}", node.process.cycle.stale_percent));
    page.add("expired_time_cap_reached_count", counters.expiry_time_caps);
    page.add("evicted_keys", counters.evicted_keys);
    if behaviour.reports_loads {
        page.add("evicted_clients", 0);
    }
    page.add("keyspace_hits", counters.hits);
    page.add("keyspace_misses", counters.misses);
    page.add("total_forks", counters.forks);
    page.add("total_error_replies", counters.errors.values().sum::<u64>());
}

fn replication(node: &Node, page: &mut Page) {
    let history = &node.process.history;
    page.add("role", if node.is_replica() { "slave" } else { "master" });
    if let Some(link) = &node.upstream {
        let silent_seconds = (node.engine_ms - link.heard_ms).max(0) / 1000;
        page.add("master_host", &link.host);
        page.add("master_port", link.port);
        page.add("master_link_status", if link.up { "up" } else { "down" });
        page.add("master_last_io_seconds_ago", if link.up { silent_seconds } else { -1 });
        page.add("master_sync_in_progress", 0);
        page.add("slave_read_repl_offset", history.offset);
        page.add("slave_repl_offset", history.offset);
        if !link.up {
            page.add("master_link_down_since_seconds", silent_seconds);
        }
        page.add("slave_priority", 100);
        page.add("slave_read_only", u8::from(node.settings.is_on("replica-read-only")));
    }
    page.add("connected_slaves", node.followers.len());
    for (index, replica) in node.followers.iter().enumerate() {
        let (host, port, offset, lag) = (&replica.host, replica.port, replica.offset, replica.lag_ms / 1000);
        page.add(
            format_args!("slave{index}"),
            format_args!("ip={host},port={port},state=online,offset={offset},lag={lag}"),
        );
    }
    page.add("master_failover_state", "no-failover");
    page.add("master_replid", &history.id);
    page.add("master_replid2", format_args!("{:0>40}", history.former.as_ref().map_or("", |(id, _)| id)));
    page.add("master_repl_offset", history.offset);
    page.add("second_repl_offset", history.former.as_ref().map_or(-1, |(_, last)| *last as i64 + 1));
    page.add("repl_backlog_active", u8::from(history.has_backlog()));
    page.add("repl_backlog_size", node.settings.backlog_bytes);
    let first_byte = if history.has_backlog() { history.offset - history.backlog_bytes + 1 } else { 0 };
    page.add("repl_backlog_first_byte_offset", first_byte);
    page.add("repl_backlog_histlen", history.backlog_bytes);
}

fn commands(node: &Node, page: &mut Page) {
    for (name, calls) in &node.process.counters.calls {
        let (made, spent, each) = (calls.made, calls.spent_us, calls.spent_us as f64 / calls.made.max(1) as f64);
        let timing = format!("calls={made},usec={spent},usec_per_call={each:.2}");
        let line = format!("{timing},rejected_calls={},failed_calls={}", calls.rejected, calls.failed);
        page.add(format_args!("cmdstat_{name}"), line);
    }
}

fn errors(node: &Node, page: &mut Page) {
    for (code, count) in &node.process.counters.errors {
        page.add(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn keyspace(node: &Node, page: &mut Page) {
    for (index, db) in node.process.dbs.iter().enumerate().filter(|(_, db)| db.keys() > 0) {
        // The table is in random order, so its start is a fair sample.
        let sample = db.deadlines().iter().take(1000).map(|deadline| deadline.at_ms.saturating_sub(node.now_ms()));
        let (sum, count) =
            sample.filter(|&ttl_ms| ttl_ms > 0).fold((0, 0), |(sum, n), ms| (sum + i128::from(ms), n + 1));
        let mut line = format!("keys={},expires={},avg_ttl={}", db.keys(), db.deadlines().len(), sum / count.max(1));
        if node.behaviour.expires_hash_fields {
            let name = if node.is_valkey() { "keys_with_volatile_items" } else { "subexpiry" };
            let _ = write!(line, ",{name}={}", db.field_deadlines().len());
        }
        page.add(format_args!("db{index}"), line);
    }
}
