//! Prints costs as the Markdown table that the manual holds.

use std::time::Duration;

use keycase::phrase;

use crate::timing::Cost;

pub fn header() {
    println!("| Case | Time | CPU | Peak memory | Peer | Its time | Times faster |\n|---|---|---|---|---|---|---|");
}

pub fn row(case: &str, ours: Cost, peer: Option<(&str, Cost)>) {
    let beside = peer.map_or("| |".into(), |(name, theirs)| {
        format!("{name} | {} | {:.1}", time(theirs.wall), theirs.wall.div_duration_f64(ours.wall))
    });
    println!("| {case} | {} | {} | {} | {beside} |", time(ours.wall), time(ours.cpu), phrase::bytes(ours.peak_bytes));
}

fn time(taken: Duration) -> String {
    match taken.as_millis() {
        ..10 => format!("{:.1} ms", taken.as_secs_f64() * 1e3),
        millis @ 10..1000 => format!("{millis} ms"),
        _ => format!("{:.2} s", taken.as_secs_f64()),
    }
}
