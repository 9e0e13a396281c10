//! The lines that open a report: the answer, and the node that it is about.

use crate::facts::{Case, Disappearance, Fact};
use crate::phrase::Calendar;
use crate::playbook::{Cause, Confidence};

pub(super) fn headline(case: &Case, cause: Cause, mechanism: Option<&str>, confidence: Confidence) -> String {
    let sheet = &case.sheet;
    let Some(key) = &case.key else {
        let keys = sheet.text(Fact::Key).map_or("Keys".into(), |pattern| format!("Keys matching {pattern}"));
        return match cause {
            Cause::Unknown => format!("{keys} may have gone; the evidence does not say why"),
            Cause::Present => format!("{keys} show no unusual loss ({})", confidence.name()),
            Cause::Elsewhere => format!("{keys} are in another database ({})", confidence.name()),
            _ => format!("{keys} {} ({})", fate(cause, mechanism).replace("was ", "were "), confidence.name()),
        };
    };
    let name = if key.0.is_empty() || key.0.contains(&b' ') { format!("\"{key}\"") } else { key.to_string() };
    let is_present = sheet.flag(Fact::Present);
    if cause == Cause::Unknown {
        return match is_present {
            Some(true) => format!("{name} is there now; the evidence does not say what happened to it in the window"),
            Some(false) => format!("{name} is not there; the evidence does not say why"),
            None if sheet.holds(Fact::Gone) => {
                format!("{name} was not looked at, and the evidence does not say what became of it")
            }
            None => format!("{name} could not be looked at on the node that owns it"),
        };
    }
    let is_loss = Cause::LOSSES.contains(&cause);
    let rider = match is_present {
        Some(true) if is_loss && mechanism != Some("overwritten") => ", and is back",
        _ if is_loss && !sheet.holds(Fact::Sighted) => ", if it existed",
        None if is_loss => ", if it is gone",
        _ => "",
    };
    let unusual = case
        .earlier
        .iter()
        .find(|earlier| !matches!(earlier.kind, "expired" | "lingering"))
        .filter(|_| cause == Cause::Ttl);
    let before = unusual.map(|earlier| format!("; earlier it {}", recorded_fate(earlier.kind))).unwrap_or_default();
    format!("{name} {}{rider} ({}){before}", fate(cause, mechanism), confidence.name())
}

fn fate(cause: Cause, mechanism: Option<&str>) -> &'static str {
    match (cause, mechanism.unwrap_or_default()) {
        (Cause::Ttl, "fields_expired") => "went when its last hash field expired",
        (Cause::Ttl, "clock_jumped") => "expired when the clock jumped",
        (Cause::Ttl, _) => "expired",
        (Cause::Eviction, _) => "was evicted",
        (Cause::Delete, "flush") => "was flushed",
        (Cause::Delete, "emptied") => "was emptied by a client",
        (Cause::Delete, "renamed") => "was renamed by a client",
        (Cause::Delete, "moved" | "swapped") => "was moved to another database by a client",
        (Cause::Delete, "overwritten") => "was overwritten by a client",
        (Cause::Delete, "past_deadline") => "was given a deadline in the past",
        (Cause::Delete, _) => "was deleted by a client",
        (Cause::FailoverRestore, "restart_without_data" | "older_snapshot" | "lost_aof_tail") => {
            "was lost in a restart"
        }
        (Cause::FailoverRestore, "full_resync") => "was lost in a full resync",
        (Cause::FailoverRestore, "unreplicated_write" | "split_brain") => "was lost in a failover",
        (Cause::FailoverRestore, _) => "was lost when the dataset changed",
        (Cause::Elsewhere, "other_database") => "is in another database",
        (Cause::Elsewhere, "other_name") => "is stored under another name",
        (Cause::Elsewhere, "lagging_replica") => "is on the primary and not on this replica",
        (Cause::Elsewhere, _) => "is on another node",
        (Cause::NeverWritten, "write_refused") => "was not stored: writes were refused",
        (Cause::NeverWritten, _) => "was not written in the window",
        (Cause::Present, "resurrected") => "is back from an older copy of the data",
        (Cause::Present | Cause::Unknown, _) => "is there",
    }
}

fn recorded_fate(kind: &str) -> &'static str {
    match kind {
        "expired" | "lingering" | "fields_expired" => fate(Cause::Ttl, Some(kind)),
        "evicted" => fate(Cause::Eviction, None),
        "unattributed" => "was removed",
        "flushed" => fate(Cause::Delete, Some("flush")),
        _ => fate(Cause::Delete, Some(kind)),
    }
}

pub(super) fn disappearance(earlier: &Disappearance, calendar: Calendar) -> String {
    format!("It {} {} ({}).", recorded_fate(earlier.kind), calendar.when(earlier.when), earlier.source)
}

/// `10.0.0.5:6379 db 0, primary, Redis 7.4.7, run 3f9a12c`
pub(super) fn node(case: &Case) -> String {
    let home = &case.home;
    let db = format!("db {}", case.sheet.number(Fact::Db).unwrap_or_default());
    let parts = [
        Some(home.address.as_ref().map_or(db.clone(), |address| format!("{address} {db}"))),
        home.slot.map(|slot| format!("slot {slot}")),
        home.role.map(|role| role.to_string()),
        home.version.map(|version| version.to_string()),
        home.run_id.as_ref().map(|run| format!("run {run:.7}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
