//! Sets the facts of a case beside the facts of its reproduction.
//!
//! The reproduction holds one cause and no other traffic. So it must lose the key, and every trace that it leaves
//! must be one that the evidence has or could have missed.

use super::premises::LEAST_FALL;
use crate::facts::{Fact, Sheet};
use crate::phrase;
use crate::reproduce::Comparison;

/// A cause that gives less than this part of a fall does not explain it.
const LEAST_PART_OF_FALL: f64 = 0.25;

/// What is counted, the fact that counts it, and the fact that is known when the counters cover the whole stretch.
const COUNTS: [(&str, Fact, Fact); 8] = [
    ("expiries", Fact::ExpiriesSeen, Fact::ExpiriesAtMost),
    ("hash field expiries", Fact::FieldExpiriesSeen, Fact::ExpiriesAtMost),
    ("evictions", Fact::EvictionsSeen, Fact::EvictionsAtMost),
    ("removing commands", Fact::RemovalsSeen, Fact::RemovalsAtMost),
    ("MOVE calls", Fact::MovesSeen, Fact::RemovalsAtMost),
    ("EXPIRE calls", Fact::TtlCommandsSeen, Fact::RemovalsAtMost),
    ("flushes", Fact::FlushesSeen, Fact::FlushesAtMost),
    ("SWAPDB calls", Fact::SwapsSeen, Fact::FlushesAtMost),
];

pub fn compare(observed: &Sheet, reproduced: &Sheet) -> Vec<Comparison> {
    let loss = if observed.holds(Fact::Mass) { fall(observed, reproduced) } else { fate(observed, reproduced) };
    let counts = COUNTS.iter().filter_map(|&(what, seen, at_most)| count(what, seen, at_most, observed, reproduced));
    let all = dataset(observed, reproduced).into_iter().chain([loss]).chain(record(observed, reproduced));
    all.chain(counts).collect()
}

/// The first observation that does not fit, as a clause.
pub fn difference(observations: &[Comparison]) -> Option<String> {
    let Comparison { what, observed, reproduced, .. } = observations.iter().find(|row| !row.fits)?;
    Some(format!("observed {what}: {observed}; reproduced: {reproduced}"))
}

fn row(what: &str, observed: impl Into<String>, reproduced: impl Into<String>, fits: bool) -> Comparison {
    Comparison { what: what.into(), observed: observed.into(), reproduced: reproduced.into(), fits }
}

fn fate(observed: &Sheet, reproduced: &Sheet) -> Comparison {
    let went = reproduced.holds(Fact::Gone);
    let seen = if observed.holds(Fact::Gone) { "gone" } else { "in question" };
    row("key", seen, if went { "gone" } else { "still there" }, went)
}

fn fall(observed: &Sheet, reproduced: &Sheet) -> Comparison {
    let (seen, made) = (observed.number(Fact::LostShare), reproduced.number(Fact::LostShare).unwrap_or(0.0));
    let fits = made > 0.0 && seen.is_none_or(|seen| seen < LEAST_FALL || made >= seen * LEAST_PART_OF_FALL);
    row("fall in keys", seen.map_or("not known".into(), phrase::percent), phrase::percent(made), fits)
}

/// What a source that records everything would say of the reproduction.
fn record_of(reproduced: &Sheet) -> Option<&str> {
    let counted = |fact| reproduced.number(fact).is_some_and(|count| count > 0.0);
    let unpublished = [
        (reproduced.holds(Fact::TypeChanged), "overwritten"),
        (counted(Fact::FlushesSeen), "flushed"),
        (counted(Fact::SwapsSeen), "swapped"),
    ];
    reproduced.text(Fact::RecordKind).or(unpublished.into_iter().find_map(|(holds, kind)| holds.then_some(kind)))
}

fn record(observed: &Sheet, reproduced: &Sheet) -> Option<Comparison> {
    let made = record_of(reproduced);
    let shown = |kind: Option<&str>| kind.unwrap_or("none").replace('_', " ");
    let Some(seen) = observed.text(Fact::RecordKind) else {
        let silence = match made? {
            "expired" => Fact::ExpirySilent,
            "evicted" => Fact::EvictionSilent,
            "command" | "emptied" | "renamed" | "moved" => Fact::RemovalSilent,
            _ => return None,
        };
        let seen = "none, though one would have been kept";
        return observed.holds(silence).then(|| row("record", seen, shown(made), false));
    };
    let gave_a_deadline = reproduced.number(Fact::TtlCommandsSeen) > Some(0.0);
    // Sources differ in how much their records tell.
    let is_alike = made.is_some_and(|made| match seen {
        "expired" | "lingering" => matches!(made, "expired" | "lingering"),
        "past_deadline" => gave_a_deadline && matches!(made, "command" | "expired"),
        "emptied" => matches!(made, "emptied" | "fields_expired"),
        "unattributed" => {
            matches!(made, "expired" | "lingering" | "fields_expired" | "evicted" | "command" | "emptied")
        }
        _ => made == seen,
    });
    let is_certain = observed.holds(Fact::RecordCertain);
    let doubt = if is_certain { "" } else { ", perhaps of another loss" };
    Some(row("record", shown(Some(seen)) + doubt, shown(made), is_alike || !is_certain))
}

fn count(what: &str, seen: Fact, at_most: Fact, observed: &Sheet, reproduced: &Sheet) -> Option<Comparison> {
    let made = reproduced.number(seen).filter(|&count| count > 0.0)?;
    // A record is dated by its reader's clock, so the readings around it can miss the count that goes with it.
    let is_named = observed.text(Fact::RecordKind).is_some_and(|kind| kind != "unattributed");
    let bound = observed.number(at_most).filter(|_| !is_named);
    let counted = observed.number(seen).or(bound.filter(|&most| most == 0.0));
    let shown = match (counted, bound) {
        (Some(count), Some(_)) => phrase::count(count as u64),
        (Some(count), None) => format!("{} or more", phrase::count(count as u64)),
        (None, _) => "not known".into(),
    };
    Some(row(what, shown, phrase::count(made as u64), bound.is_none() || counted != Some(0.0)))
}

fn dataset(observed: &Sheet, reproduced: &Sheet) -> Vec<Comparison> {
    let happened = |what, seen: Option<bool>| {
        row(what, seen.map_or("not known", |seen| if seen { "yes" } else { "no" }), "yes", seen != Some(false))
    };
    let mut rows = Vec::new();
    if reproduced.holds(Fact::Restarted) {
        rows.push(happened("restart", observed.flag(Fact::Restarted)));
        if let [Some(seen), Some(made)] = [observed, reproduced].map(|sheet| sheet.text(Fact::RestartLoaded)) {
            rows.push(row("data loaded", seen, made, seen == made));
        }
    }
    if reproduced.holds(Fact::Resynced) {
        let is_excluded =
            observed.flag(Fact::Promoted) == Some(false) && observed.number(Fact::ReloadsSeen) == Some(0.0);
        rows.push(happened("resync", observed.holds(Fact::Resynced).then_some(true).or(is_excluded.then_some(false))));
    } else if reproduced.holds(Fact::Promoted) {
        rows.push(happened("promotion", observed.flag(Fact::Promoted)));
    }
    rows
}
