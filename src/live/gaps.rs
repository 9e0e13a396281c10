//! What a visit could not see, as sentences for the report.

use std::collections::{BTreeMap, BTreeSet};

use super::request::Verb;
use super::topology::{Member, TOO_MANY};
use crate::evidence::Trace;
use crate::phrase;

const MOST_NAMED_NODES: usize = 30;
const CONFIG_HINT: &str = " --config FILE can supply the settings.";

pub(super) fn of(nodes: &[(Member, Trace)]) -> Vec<String> {
    let mut gaps = unread(nodes);
    let mut blocked: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    let mut shortfalls = BTreeSet::new();
    for (member, trace) in nodes {
        let Ok(session) = &member.session else { continue };
        if session.proxied {
            gaps.push(format!(
                "{} is a proxy that shows no counters or settings. Give the address of the server behind it.",
                member.place.address
            ));
            continue;
        }
        for (verb, how) in &session.blocked {
            blocked.entry(how).or_default().insert(verb);
        }
        let has_settings = trace.readings.iter().any(|reading| reading.settings.contains_key("maxmemory-policy"));
        if session.allows(Verb::ConfigGet) && !has_settings {
            shortfalls.insert(format!("CONFIG GET leaves out some settings.{CONFIG_HINT}"));
        }
        let opening = &session.opening;
        if session.allows(Verb::Info) && opening.run_id().is_none() {
            shortfalls.insert("INFO has no run_id, so this look is not kept for later runs.".into());
        }
        if session.allows(Verb::Info) && opening.calls.is_none() {
            shortfalls.insert("INFO has no commandstats, so deletes and flushes cannot be counted.".into());
        }
    }
    for (how, verbs) in blocked {
        let hint = if verbs.contains("CONFIG GET") { CONFIG_HINT } else { "" };
        gaps.push(format!("Not seen, because {how}: {}.{hint}", Vec::from_iter(verbs).join(", ")));
    }
    gaps.extend(shortfalls);
    gaps
}

fn unread(nodes: &[(Member, Trace)]) -> Vec<String> {
    let sentence = |(member, trace): &(Member, Trace)| {
        let extent = if trace.looks.is_empty() && trace.readings.len() < 2 { "not read" } else { "read only in part" };
        Some(format!("{} was {extent}: {}.", member.place.address, member.session.as_ref().err()?))
    };
    let mut gaps: Vec<_> = nodes.iter().filter_map(sentence).collect();
    if gaps.len() > MOST_NAMED_NODES + 1 {
        let rest = phrase::count((gaps.len() - MOST_NAMED_NODES) as u64);
        let cut_off = gaps[MOST_NAMED_NODES..].iter().find(|gap| gap.contains(TOO_MANY)).cloned();
        gaps.splice(MOST_NAMED_NODES.., [format!("{rest} more nodes were not read; -v lists them.")]);
        gaps.extend(cut_off);
    }
    gaps
}
