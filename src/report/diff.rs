//! What changed between two snapshots, node by node.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Window;
use super::terminal::{Page, Style};
use crate::evidence::{Finding, Held, Key, Look, Moment, Reading, Source, Span, Trace, Ttl};
use crate::facts::Scene;
use crate::facts::diff::{self, Covers, Growth, Shift};
use crate::phrase::{self, Calendar};
use crate::zone::Zone;

#[derive(Serialize)]
pub struct Diff {
    format: u32,
    window: Window,
    nodes: Vec<NodeDiff>,
    #[serde(skip)]
    calendar: Calendar,
}

#[derive(Serialize)]
struct NodeDiff {
    address: Option<String>,
    /// Set when only one snapshot has a reading of it.
    only_in: Option<String>,
    changes: Vec<Shift>,
    counters: Vec<Growth>,
    levels: Vec<Pair<u64>>,
    keys: Vec<Pair<String>>,
}

#[derive(Serialize)]
struct Pair<T> {
    name: String,
    before: T,
    after: T,
}

impl Diff {
    /// The snapshots may be given in either order.
    pub fn between(mut sources: [Source; 2], zone: Zone) -> Result<Self> {
        // By the observer's clock, which a jump of the server's does not move.
        let observed = |reading: &Reading| reading.at.plus_ms(reading.clock_ahead_ms.unwrap_or(0).saturating_neg());
        let taken = |source: &Source| {
            source.traces.iter().find_map(|trace| trace.readings.last().map(observed)).unwrap_or(Moment::EARLIEST)
        };
        sources.sort_by_key(taken);
        let (scene, [first, second]) = (Scene::new(&sources), &sources);
        let window = Span::new(taken(first), taken(second));
        let calendar = Calendar { zone, day: window.to };
        let names = [first, second].map(|source| &source.origin.name);
        ensure!(
            scene.sources.len() == 2,
            "{} and {} come from different servers; give two snapshots of the same one",
            names[0],
            names[1]
        );

        let nodes = scene.nodes.iter().filter_map(|node| {
            let trace = |source| {
                node.pieces
                    .iter()
                    .find(|piece| std::ptr::eq(piece.source, source) && !piece.trace.readings.is_empty())
                    .map(|piece| piece.trace)
            };
            let mut diff = NodeDiff {
                address: node.address().map(str::to_owned),
                only_in: None,
                changes: Vec::new(),
                counters: Vec::new(),
                levels: Vec::new(),
                keys: Vec::new(),
            };
            match (trace(first), trace(second)) {
                (Some(before), Some(after)) => diff.compare(before, after, calendar)?,
                (None, None) => return None,
                (before, _) => diff.only_in = Some(names[usize::from(before.is_none())].clone()),
            }
            Some(diff)
        });
        Ok(Self { format: super::FORMAT, window: Window::of(window, calendar), nodes: nodes.collect(), calendar })
    }

    pub fn text(&self, style: Style) -> String {
        let mut page = Page::new(style);
        page.line(&self.window.text);
        for node in &self.nodes {
            page.blank();
            page.heading(node.address.as_deref().unwrap_or("a node"));
            if let Some(name) = &node.only_in {
                page.paragraph("", &format!("Only {name} has a reading of it."));
                continue;
            }
            if node.changes.is_empty() {
                page.line("Same run, role and settings.");
            }
            node.changes.iter().for_each(|shift| page.paragraph("", &describe(shift, self.calendar)));
            let counter = |growth: &Growth| {
                let rate = growth.per_second.map_or("-".into(), |rate| {
                    if rate < 100.0 { format!("{rate:.2}") } else { phrase::count(rate as u64) }
                });
                let covers = match growth.covers {
                    Covers::WholeWindow => "the whole window",
                    Covers::SinceRestart => "only since the restart",
                    Covers::SinceReset => "only since the reset",
                };
                [growth.name.clone(), format!("+{}", phrase::count(growth.rise)), rate, covers.into()]
            };
            page.blank();
            page.table(["Counter", "Rise", "A second", "Covers"], node.counters.iter().map(counter));
            let level = |pair: &Pair<u64>| {
                let show = if pair.name.contains("mem") { phrase::bytes } else { phrase::count };
                [pair.name.clone(), show(pair.before), show(pair.after)]
            };
            page.blank();
            page.table(["State", "Before", "After"], node.levels.iter().map(level));
            page.blank();
            // Names can be wider than the page, and are searched for whole.
            for Pair { name, before, after } in &node.keys {
                page.line(&format!("{name}: {before}, then {}", if before == after { "the same" } else { after }));
            }
        }
        page.finish()
    }
}

impl NodeDiff {
    fn compare(&mut self, before: &Trace, after: &Trace, calendar: Calendar) -> Option<()> {
        // The readings that hold the settings.
        let [then, now] = [before, after]
            .map(|trace| trace.readings.iter().rfind(|reading| !reading.settings.is_empty()).or(trace.readings.last()));
        let (then, now) = then.zip(now)?;
        (self.changes, self.counters) = (diff::shifts(then, now), diff::growth(then, now));
        let mut level = |name: String, read: &dyn Fn(&Reading) -> Option<u64>| {
            self.levels.extend(read(then).zip(read(now)).map(|(before, after)| Pair { name, before, after }));
        };
        for db in [then, now]
            .iter()
            .flat_map(|reading| reading.keyspace.iter().flatten())
            .map(|(&db, _)| db)
            .collect::<BTreeSet<_>>()
        {
            level(format!("db{db} keys"), &|reading| Some(reading.db(db)?.keys));
            level(format!("db{db} keys with a TTL"), &|reading| Some(reading.db(db)?.with_ttl));
        }
        for field in ["used_memory", "mem_clients_normal", "connected_clients"] {
            level(field.into(), &|reading| reading.number(field));
        }
        let later: std::collections::HashMap<(&Key, u32), &Look> =
            after.looks.iter().map(|look| ((&look.key, look.db), look)).collect();
        let pairs = before.looks.iter().filter_map(|look| Some((look, later.get(&(&look.key, look.db))?)));
        self.keys = pairs
            .map(|(a, b)| Pair {
                name: a.key.to_string(),
                before: finding(&a.finding, calendar),
                after: finding(&b.finding, calendar),
            })
            .collect();
        Some(())
    }
}

/// What a look found, in a few words.
pub fn finding(finding: &Finding, calendar: Calendar) -> String {
    match finding {
        Finding::Present(Held { type_name, ttl, .. }) => {
            let life = match ttl {
                Ttl::Until(deadline) => format!(" until {}", calendar.time(*deadline)),
                Ttl::None => " with no TTL".into(),
                Ttl::Some | Ttl::Unknown => String::new(),
            };
            format!("{}{life}", type_name.as_deref().unwrap_or("present"))
        }
        Finding::Absent => "absent".into(),
        Finding::Stale => "expired, still in memory".into(),
        Finding::Redirected(address) => format!("redirected to {address}"),
        Finding::Unknown(why) => format!("unknown: {why}"),
    }
}

pub fn describe(shift: &Shift, calendar: Calendar) -> String {
    match shift {
        Shift::Restart { run_before, run_after, started } => {
            let when = started.map(|start| format!(" {}", calendar.when(start))).unwrap_or_default();
            let runs = run_before.as_ref().zip(run_after.as_ref()).map(|(a, b)| format!(" (run {a:.7} became {b:.7})"));
            format!("It restarted{when}{}, so its counters began again.", runs.unwrap_or_default())
        }
        Shift::CountersReset => "CONFIG RESETSTAT zeroed its counters; the server does not record when.".into(),
        Shift::Role { before, after } => format!("Its role changed from {before} to {after}."),
        Shift::FullResync => "It dropped its data for a full resync from its primary.".into(),
        Shift::FullResyncServed { count } => {
            format!("It served {} to replicas.", phrase::counted(*count, "full resync"))
        }
        Shift::ClockJump { ms } => format!(
            "Its clock jumped {} {} against the observer's.",
            phrase::duration(*ms),
            if *ms > 0 { "ahead" } else { "back" }
        ),
        Shift::Setting { name, before, after } => format!("{name} changed from \"{before}\" to \"{after}\"."),
    }
}
