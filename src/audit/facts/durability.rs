//! Facts about persistence, replication and who may connect.

use std::net::IpAddr;

use super::{Fact, Node, Sheet, listed, number_setting, seconds, since_7, switch};
use crate::evidence::{Reading, Role};

/// Linux writes a dirty page out after this long, by default.
const KERNEL_FLUSH_SECONDS: u64 = 30;
/// Unacknowledged bytes are turned into time at the node's output rate, and at no less than this.
const LEAST_BYTES_PER_SECOND: f64 = (1 << 20) as f64;
const SAVE_STATUS: &str = "rdb_last_bgsave_status";
const AOF_STATUSES: [&str; 2] = ["aof_last_write_status", "aof_last_bgrewrite_status"];

pub(super) fn fill(sheet: &mut Sheet, node: &Node, all: &[Node]) {
    persistence(sheet, &node.reading);
    replication(sheet, node, all);
    sheet.set(Fact::Passwordless, node.passwordless);
    sheet.set(Fact::Protected, is_protected(&node.reading));
    sheet.set(Fact::Bind, node.reading.setting("bind").map(|bind| if bind.is_empty() { "*" } else { bind }));
}

/// Before 7.0, any `bind` line turns protected mode off.
pub(in crate::audit) fn is_protected(reading: &Reading) -> Option<bool> {
    let is_on = switch(reading, "protected-mode")?;
    if !is_on || reading.version()?.has_redis(7, 0) {
        return Some(is_on);
    }
    let is_local = |host: &str| host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    Some(reading.setting("bind")?.split_whitespace().all(|host| is_local(host.trim_start_matches('-'))))
}

fn persistence(sheet: &mut Sheet, reading: &Reading) {
    let (aof, save) = (switch(reading, "appendonly"), reading.setting("save"));
    let fsync = reading.setting("appendfsync").filter(|when| ["always", "everysec", "no"].contains(when));
    sheet.set(Fact::Aof, aof);
    sheet.set(Fact::Fsync, fsync);
    sheet.set(Fact::AofTimestamps, since_7(reading, switch(reading, "aof-timestamp-enabled")));
    sheet.set(Fact::AofCanDate, reading.version().map(|version| version.has_redis(7, 0)));
    sheet.set(Fact::Snapshots, save.map(|points| !points.is_empty()));
    sheet.set(Fact::SavePoints, save);
    sheet.set(Fact::Unsaved, reading.number("rdb_changes_since_last_save"));
    let saved = reading.number("rdb_last_save_time").and_then(|at| i64::try_from(at).ok()?.checked_mul(1000));
    sheet.set(Fact::SaveAge, saved.map(|saved| reading.at.0.saturating_sub(saved).max(0)));
    let window = match (aof, fsync) {
        (Some(true), Some("always")) => Some(0),
        // A write waits up to two seconds for an fsync that is still running.
        (Some(true), Some("everysec")) => Some(2),
        (Some(true), Some(_)) => Some(KERNEL_FLUSH_SECONDS),
        (Some(false), _) => save.and_then(longest_wait_seconds),
        _ => None,
    };
    sheet.set(Fact::LossWindow, seconds(window));

    // The AOF's statuses outlive its being switched off.
    let statuses = [SAVE_STATUS].into_iter().chain(AOF_STATUSES.into_iter().filter(|_| aof != Some(false)));
    let failed: Vec<_> = statuses.filter(|field| reading.text(field) == Some("err")).collect();
    sheet.set(Fact::Failing, reading.text(SAVE_STATUS).map(|_| !failed.is_empty()));
    sheet.set(Fact::Failures, listed(&failed));
}

/// The time of the save point that needs the fewest changes, which is the one that a quiet server waits for.
fn longest_wait_seconds(points: &str) -> Option<u64> {
    let numbers: Vec<u64> = points.split(' ').map(|word| word.parse().ok()).collect::<Option<_>>()?;
    numbers.chunks_exact(2).map(|point| (point[1], point[0])).min().map(|(_, seconds)| seconds)
}

fn replication(sheet: &mut Sheet, node: &Node, all: &[Node]) {
    let reading = &node.reading;
    let follows = |other: &&Node| other.trace.role == Some(Role::Replica) && other.trace.shard == node.trace.shard;
    let known = if reading.role() == Some(Role::Primary) { all.iter().filter(follows).count() as u64 } else { 0 };
    sheet.set(Fact::Replicas, reading.number("connected_slaves").map(|connected| connected.max(known)));

    let lines = (0..).map_while(|index| reading.text(&format!("slave{index}")));
    let online: Vec<_> = lines.filter(|line| Reading::part(line, "state") == Some("online")).collect();
    let parts = |name| online.iter().filter_map(move |line| Reading::part(line, name)?.parse::<u64>().ok());
    // A replica that has just synchronised has acknowledged nothing yet.
    let acknowledged = parts("offset").filter(|&offset| offset > 0).min();
    let behind = reading.number("master_repl_offset").zip(acknowledged).map(|(own, least)| own.saturating_sub(least));
    let kib_per_second = reading.text("instantaneous_output_kbps").and_then(|rate| rate.parse::<f64>().ok());
    let rate = (kib_per_second.unwrap_or(0.0) * 1024.0).max(LEAST_BYTES_PER_SECOND);
    let lag_seconds = (behind.unwrap_or(0) as f64 / rate).max(parts("lag").max().unwrap_or(0) as f64);
    sheet.set(Fact::ReplicaBehind, behind);
    sheet.set(Fact::ReplicaLag, reading.number("connected_slaves").map(|_| lag_seconds * 1000.0));

    // A min-replicas-max-lag of 0 turns the requirement off.
    let is_off = number_setting(reading, "min-replicas-max-lag") == Some(0);
    sheet.set(Fact::MinReplicas, if is_off { Some(0) } else { number_setting(reading, "min-replicas-to-write") });
    sheet.set(Fact::GoodReplicas, reading.number("min_slaves_good_slaves"));
    sheet.set(Fact::LinkDown, reading.role().map(|_| reading.text("master_link_status") == Some("down")));
    sheet.set(Fact::LinkDownFor, seconds(reading.number("master_link_down_since_seconds")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_server_waits_for_the_save_point_with_the_fewest_changes() {
        assert_eq!(longest_wait_seconds("3600 1 300 100 60 10000"), Some(3600));
        assert_eq!(longest_wait_seconds("900 1 60 1"), Some(60));
        assert_eq!(longest_wait_seconds(""), None);
    }

    #[test]
    fn a_public_bind_line_defeats_protected_mode_before_redis_7() {
        let protected = |version, bind| {
            let mut reading = Reading::default();
            reading.absorb_field("redis_version", version);
            reading.set("protected-mode", "yes");
            reading.set("bind", bind);
            is_protected(&reading).unwrap()
        };
        assert!(!protected("6.2.6", "0.0.0.0"));
        assert!(protected("6.2.6", "") && protected("6.2.6", "127.0.0.1 -::1") && protected("7.0.12", "0.0.0.0"));
    }
}
