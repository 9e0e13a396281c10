//! What changed on a node between two readings, without a negative or meaningless difference.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::counter::Counter;
use super::series::{Break, break_between};
use crate::evidence::{Reading, Role, Span};

/// Less than this is the noise of two clocks and a network.
pub(super) const CLOCK_NOISE_MS: i64 = 2000;

/// A change that bears on how the counters are read.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shift {
    Restart {
        run_before: Option<String>,
        run_after: Option<String>,
        started: Option<Span>,
    },
    CountersReset,
    Role {
        before: Role,
        after: Role,
    },
    /// This node dropped its data for its primary's.
    FullResync,
    /// This node sent all its data to this many replicas.
    FullResyncServed {
        count: u64,
    },
    /// The server's clock moved against the observer's; either of them may have jumped.
    ClockJump {
        ms: i64,
    },
    Setting {
        name: String,
        before: String,
        after: String,
    },
}

pub fn shifts(before: &Reading, after: &Reading) -> Vec<Shift> {
    let broke = break_between(before, after);
    let run = |reading: &Reading| reading.run_id().map(str::to_owned);
    let mut shifts = Vec::from_iter(broke.map(|broke| match broke {
        Break::Restart => Shift::Restart { run_before: run(before), run_after: run(after), started: after.started() },
        Break::Reset => Shift::CountersReset,
    }));
    shifts.extend(
        before.role().zip(after.role()).filter(|(a, b)| a != b).map(|(before, after)| Shift::Role { before, after }),
    );

    // After a partial resync a replica keeps its former id, in the first place or the second.
    let new_lineage = before.replication_id("master_replid").is_some_and(|former| !after.descends_from(former));
    let differs = |field| before.number(field) != after.number(field);
    let reloaded =
        broke != Some(Break::Restart) && (differs("rdb_last_load_keys_loaded") || backlog_began_again(before, after));
    let is_following = after.role() == Some(Role::Replica) && after.text("master_link_status") == Some("up");
    shifts.extend((is_following && (new_lineage || reloaded)).then_some(Shift::FullResync));
    let served = after
        .number("sync_full")
        .map(|now| now.saturating_sub(before.number("sync_full").filter(|_| broke.is_none()).unwrap_or(0)));
    shifts.extend(served.filter(|&count| count > 0).map(|count| Shift::FullResyncServed { count }));
    shifts.extend(clock_jump_ms(before, after).map(|ms| Shift::ClockJump { ms }));

    let names: BTreeSet<&str> =
        after.settings.keys().map(String::as_str).chain(["maxmemory", "maxmemory-policy", "appendonly"]).collect();
    let changed = names
        .into_iter()
        .filter_map(|name| Some((name, before.setting(name)?, after.setting(name)?)))
        .filter(|(_, a, b)| a != b);
    shifts.extend(changed.map(|(name, before, after)| Shift::Setting {
        name: name.into(),
        before: before.into(),
        after: after.into(),
    }));
    shifts
}

/// A backlog only drops its beginning once it is full, or when a full resync empties it.
fn backlog_began_again(before: &Reading, after: &Reading) -> bool {
    let first_byte = |reading: &Reading| reading.number("repl_backlog_first_byte_offset").filter(|&offset| offset > 0);
    let has_room = after
        .number("repl_backlog_histlen")
        .zip(after.number("repl_backlog_size"))
        .is_some_and(|(held, size)| held < size / 2);
    has_room && first_byte(before).zip(first_byte(after)).is_some_and(|(before, after)| after > before)
}

pub(super) fn clock_jump_ms(before: &Reading, after: &Reading) -> Option<i64> {
    Some(after.clock_ahead_ms?.saturating_sub(before.clock_ahead_ms?))
        .filter(|ms| ms.unsigned_abs() > CLOCK_NOISE_MS.unsigned_abs())
}

/// How far one counter rose, and over which part of the time between the readings.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Growth {
    pub name: String,
    pub rise: u64,
    /// `None` where the counters began again at an unknown time.
    pub per_second: Option<f64>,
    pub covers: Covers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Covers {
    WholeWindow,
    SinceRestart,
    SinceReset,
}

const FIELDS: [&str; 12] = [
    "evicted_keys",
    "expired_keys",
    "expired_subkeys",
    "expired_fields",
    "keyspace_hits",
    "keyspace_misses",
    "total_commands_processed",
    "total_connections_received",
    "rejected_connections",
    "evicted_clients",
    "client_output_buffer_limit_disconnections",
    "total_error_replies",
];

/// Expiries and evictions always, and whatever else rose: INFO's counters, removing commands and error codes.
pub fn growth(before: &Reading, after: &Reading) -> Vec<Growth> {
    let (covers, span) = match break_between(before, after) {
        None => (
            Covers::WholeWindow,
            Some(Span::new(before.at, after.at.plus_ms(-clock_jump_ms(before, after).unwrap_or(0)))),
        ),
        Some(Break::Restart) if super::series::was_reset(after) != Some(true) => {
            (Covers::SinceRestart, after.started().map(|start| Span::new(start.from, after.at)))
        }
        Some(_) => (Covers::SinceReset, None),
    };
    let grown = |name: String, then: Option<u64>, now: Option<u64>| {
        let rise = now?.checked_sub(if covers == Covers::WholeWindow { then? } else { 0 })?;
        let per_second = span.filter(|span| span.ms() > 0).map(|span| rise as f64 * 1000.0 / span.ms() as f64);
        (rise > 0 || FIELDS[..2].contains(&name.as_str())).then_some(Growth { name, rise, per_second, covers })
    };
    let matters = |command: &&String| {
        [Counter::Removals(None), Counter::TtlCommands, Counter::Flushes, Counter::Swaps, Counter::Reloads]
            .iter()
            .any(|counter| counter.counts(command))
    };
    let errors = |reading: &Reading, code: &str| Some(reading.errors.as_ref()?.get(code).copied().unwrap_or(0));

    let fields = FIELDS.iter().filter_map(|&name| grown(name.into(), before.number(name), after.number(name)));
    let commands = after.calls.iter().flat_map(|calls| calls.keys()).filter(matters).filter_map(|name| {
        grown(format!("{} calls", name.to_uppercase()), before.calls_of(name), after.calls_of(name))
    });
    let codes = after
        .errors
        .iter()
        .flat_map(|errors| errors.keys())
        .filter_map(|code| grown(format!("{code} errors"), errors(before, code), errors(after, code)));
    fields.chain(commands).chain(codes).collect()
}
