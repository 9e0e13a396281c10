//! Facts about the memory limit and how close the server came to it.

use crate::evidence::{Happening, OriginKind, Reading};
use crate::facts::node::Node;
use crate::facts::stretch::Stretch;
use crate::facts::{Fact, Sheet};

pub(super) fn fill(sheet: &mut Sheet, stretch: &Stretch<'_, '_>) {
    let readings = stretch.readings();
    let limits: Vec<u64> = readings.iter().copied().filter_map(maxmemory).collect();
    sheet.set(Fact::Limited, is_limited(stretch));
    sheet.set(Fact::LimitChange, limit_change(stretch, &limits));
    sheet.set(Fact::LimitBefore, limits.first().copied().filter(|&limit| limit > 0));

    let Some(limit) = limits.into_iter().chain(stretch.at_end(maxmemory)).filter(|&limit| limit > 0).min() else {
        return;
    };
    let share = |bytes: u64| bytes as f64 / limit as f64;
    let most = |read: fn(&Reading) -> Option<u64>| readings.iter().copied().filter_map(read).max();
    sheet.set(Fact::MemoryLimit, limit);
    sheet.set(Fact::MemoryShare, stretch.at_end(Reading::counted_memory).map(share));
    sheet.set(Fact::MemoryPeakShare, most(peak_bytes).map(share));
    sheet.set(Fact::ClientShare, most(others_buffer_bytes).map(share));
}

/// 0 stands for no limit.
fn maxmemory(reading: &Reading) -> Option<u64> {
    reading.setting("maxmemory")?.parse().ok()
}

fn peak_bytes(reading: &Reading) -> Option<u64> {
    reading.number("used_memory_peak").max(reading.number("used_memory"))
}

fn others_buffer_bytes(reading: &Reading) -> Option<u64> {
    Some(reading.number("mem_clients_normal")?.saturating_sub(reading.footprint_bytes.unwrap_or(0)))
}

fn is_limited(stretch: &Stretch<'_, '_>) -> Option<bool> {
    let span = stretch.span();
    let on = |node: &Node<'_>| {
        let at_the_end = node.latest(span.to, maxmemory)?;
        Some(at_the_end > 0 || node.readings_around(span).iter().any(|reading| reading.memory_limit().is_some()))
    };
    let on_any = stretch.primaries.iter().try_fold(false, |any, node| Some(any || on(node)?))?;
    (on_any || !stretch.succession.has_unseen_primary).then_some(on_any)
}

fn limit_change(stretch: &Stretch<'_, '_>, limits: &[u64]) -> Option<&'static str> {
    let room = |limit: u64| if limit == 0 { u64::MAX } else { limit };
    let mut steps = limits.windows(2).map(|pair| room(pair[1]).cmp(&room(pair[0])));
    // The server logs a new limit only when it is below the memory in use.
    let was_logged = stretch.events().any(|(piece, event)| {
        piece.kind() == OriginKind::Log
            && matches!(&event.what, Happening::Command { name } if name == "config set maxmemory")
    });
    if was_logged || steps.clone().any(|step| step.is_lt()) {
        Some("lowered")
    } else if steps.any(|step| step.is_gt()) {
        Some("raised")
    } else {
        stretch.readings().first().filter(|first| first.at <= stretch.span().from).map(|_| "none")
    }
}
