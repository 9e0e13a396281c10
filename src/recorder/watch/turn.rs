//! What two readings in a row show to have happened between them.

use super::Incident;
use crate::evidence::{Reading, Role};
use crate::recorder::store::sample::Turn;

/// A burst is at least this many evictions in one interval, at this many times the recent rate.
const BURST_KEYS: u64 = 100;
const BURST_FACTOR: f64 = 10.0;
const RECENT_MS: f64 = 60_000.0;

const DATASET_FIELDS: [&str; 6] =
    ["run_id", "role", "master_replid", "master_host", "loading", "rdb_last_load_keys_loaded"];
const MINOR_FIELDS: [&str; 8] = [
    "master_replid2",
    "master_link_status",
    "master_sync_in_progress",
    "connected_slaves",
    "sync_full",
    "maxmemory",
    "maxmemory_policy",
    "aof_enabled",
];

pub fn between(old: &Reading, new: &Reading) -> Turn {
    let differs = |field: &&str| old.text(field) != new.text(field);
    let was_reset = new.number("total_commands_processed") < old.number("total_commands_processed")
        || old.calls_of("config|resetstat") != new.calls_of("config|resetstat");
    // A replica can resync from the same primary, and only its link's state tells.
    let is_resyncing = [old, new].iter().any(|reading| reading.number("master_sync_in_progress") == Some(1));
    let commanded =
        ["flushall", "flushdb", "swapdb", "debug"].iter().any(|name| old.calls_of(name) != new.calls_of(name));
    // A reset can hide a flush.
    if DATASET_FIELDS.iter().any(differs)
        || commanded
        || was_reset
        || (is_resyncing && MINOR_FIELDS.iter().any(differs))
    {
        Turn::Dataset
    } else if MINOR_FIELDS.iter().any(differs) || old.settings != new.settings {
        Turn::Minor
    } else {
        Turn::None
    }
}

/// Whether the address now leads to a server that was already running, and so not to the old one restarted.
pub fn is_another_server(old: &Reading, new: &Reading) -> bool {
    old.run_id() != new.run_id() && new.started().is_some_and(|started| started.to < old.at)
}

#[derive(Default)]
pub struct Incidents {
    /// A moving average; `None` until two readings have been compared.
    evictions_per_ms: Option<f64>,
}

impl Incidents {
    pub fn between(&mut self, old: &Reading, new: &Reading) -> Vec<Incident> {
        if old.run_id() != new.run_id() {
            return vec![if is_another_server(old, new) { Incident::Failover } else { Incident::Restart }];
        }
        let evicted =
            new.number("evicted_keys").unwrap_or(0).saturating_sub(old.number("evicted_keys").unwrap_or(u64::MAX));
        let ms = new.at.ms_since(old.at).max(1) as f64;
        let rate = evicted as f64 / ms;
        let recent = self.evictions_per_ms.unwrap_or(rate);
        self.evictions_per_ms = Some(recent + (rate - recent) * (ms / RECENT_MS).min(1.0));
        let flushed =
            ["flushall", "flushdb"].iter().any(|name| new.calls_of(name) > old.calls_of(name).or(Some(u64::MAX)));
        [
            (Incident::Eviction, evicted >= BURST_KEYS && rate >= BURST_FACTOR * recent),
            (Incident::Flush, flushed && new.role() != Some(Role::Replica)),
            (Incident::Failover, old.role().zip(new.role()).is_some_and(|(old, new)| old != new)),
        ]
        .into_iter()
        .filter_map(|(incident, happened)| happened.then_some(incident))
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Moment;

    #[test]
    fn steady_eviction_is_no_burst_and_a_tenfold_rise_is() {
        let reading = |second: i64, evicted: u64| {
            let mut reading = Reading::at(Moment::from_seconds(second));
            reading.absorb_field("evicted_keys", &evicted.to_string());
            reading
        };
        let readings = [reading(0, 0), reading(1, 500), reading(2, 1200), reading(3, 9000)];
        let mut incidents = Incidents::default();
        let found: Vec<_> = readings.windows(2).map(|pair| incidents.between(&pair[0], &pair[1])).collect();
        assert_eq!(found, [vec![], vec![], vec![Incident::Eviction]]);
    }
}
