//! Fills a node's sheet of facts from the survey.

mod durability;
mod keys;
mod memory;
mod names;

pub(super) use durability::is_protected;
pub use keys::Group;
pub use names::Fact;

use super::survey::Node;
use crate::evidence::{Reading, Role};
use crate::recorder::flags::Flags;

pub(super) type Sheet = crate::facts::Sheet<Fact>;

/// The node's facts, and its sampled keys by prefix. `all` is the topology that it belongs to.
pub(super) fn of(node: &Node, all: &[Node], connection: &str) -> (Sheet, Vec<Group>) {
    let (mut sheet, reading) = (Sheet::default(), &node.reading);
    sheet.set(Fact::Connection, connection);
    sheet.set(Fact::Primary, reading.role().map(|role| role == Role::Primary));
    sheet.set(Fact::OwnsData, node.owns_data);
    sheet.set(Fact::Uptime, seconds(reading.number("uptime_in_seconds")));
    memory::fill(&mut sheet, node, all);
    durability::fill(&mut sheet, node, all);
    let groups = keys::fill(&mut sheet, node);

    let publishes = |flags: Flags| (flags.has('K') || flags.has('E')) && flags.lacking("gxe").is_empty();
    sheet.set(Fact::Publishes, Flags::of(reading).map(publishes));
    sheet.set(Fact::Subscribed, reading.number("pubsub_patterns").map(|patterns| patterns > 0));
    sheet.set(Fact::KeepsLog, node.keeps_log);
    (sheet, groups)
}

fn number_setting(reading: &Reading, name: &str) -> Option<u64> {
    reading.setting(name)?.parse().ok()
}

fn switch(reading: &Reading, name: &str) -> Option<bool> {
    reading.setting(name).map(|value| value == "yes")
}

/// A setting that came with Redis 7.0, and so is off before it.
fn since_7(reading: &Reading, is_on: Option<bool>) -> Option<bool> {
    is_on.or(reading.version().filter(|version| !version.has_redis(7, 0)).map(|_| false))
}

/// As a duration's value.
fn seconds(count: Option<u64>) -> Option<u64> {
    Some(count?.saturating_mul(1000))
}

fn ratio(part: Option<u64>, whole: Option<u64>) -> Option<f64> {
    Some(part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
}

fn listed(items: &[impl std::borrow::Borrow<str>]) -> Option<String> {
    (!items.is_empty()).then(|| items.join(", "))
}
