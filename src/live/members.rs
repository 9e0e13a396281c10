//! What a node says of the other members of its topology.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};

use super::link::{Address, Reply};
use super::request::Verb;
use super::session::Session;
use crate::evidence::{Event, Happening, Reading, Role, Span};
use crate::phrase::shell_word;

/// More than any real topology; a server that announces without end stops here.
pub(super) const MOST_NODES: usize = 1000;
const MOST_SLOT_RANGES: usize = 16384;
/// A Sentinel's timers and its clock are read in different round trips.
const SWITCH_SLACK_MS: i64 = 250;

/// A node's place in the topology, as others describe it.
#[derive(Clone, Debug)]
pub struct Place {
    /// As announced, or as the user gave it.
    pub address: Address,
    /// Nodes with the same label replicate one another.
    pub shard: String,
    pub role: Option<Role>,
    /// The cluster slots of its shard.
    pub slots: Vec<(u16, u16)>,
    pub cluster_id: Option<String>,
    pub run_id: Option<String>,
    /// The node that the user's address leads to.
    pub asked: bool,
    /// What others said happened to it.
    pub hearsay: Vec<Event>,
}

impl Place {
    pub fn new(address: Address, shard: &str, role: Option<Role>) -> Self {
        let (slots, hearsay) = (Vec::new(), Vec::new());
        Self { address, shard: shard.to_owned(), role, slots, cluster_id: None, run_id: None, asked: false, hearsay }
    }

    pub fn serves(&self, slot: u16) -> bool {
        self.cluster_id.is_none() || self.slots.iter().any(|&(first, last)| (first..=last).contains(&slot))
    }
}

/// A node's primary and its replicas.
pub(super) fn by_replication(reading: &Reading, shard: &str) -> Vec<Place> {
    let place = |host: Option<&str>, port: Option<&str>, role| {
        Some(Place::new(Address::tcp(host?, port?.parse().ok().filter(|&port| port != 0)?), shard, Some(role)))
    };
    let primary = place(reading.text("master_host"), reading.text("master_port"), Role::Primary);
    let lines = (0..).map_while(|index| reading.text(&format!("slave{index}")));
    let replicas =
        lines.filter_map(|line| place(Reading::part(line, "ip"), Reading::part(line, "port"), Role::Replica));
    primary.into_iter().chain(replicas).collect()
}

/// The members in a CLUSTER NODES reply. `asked` marks the node that gave it.
pub(super) fn of_cluster(nodes: &str, prefer_names: bool) -> Vec<Place> {
    let member = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let [id, endpoint, flags, primary, _, _, _, _, slots @ ..] = words.as_slice() else { return None };
        let flagged = |flag| flags.split(',').any(|set| set == flag);
        let (socket, extras) = endpoint.split_once('@').unwrap_or((endpoint, ""));
        let (ip, port) = socket.rsplit_once(':')?;
        let name = extras.split(',').nth(1).filter(|name| !name.is_empty() && (prefer_names || ip.is_empty()));
        let (role, shard) = if *primary == "-" { (Role::Primary, id) } else { (Role::Replica, primary) };
        let range = |text: &&str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            first.parse().ok().zip(last.parse().ok())
        };
        (!flagged("handshake") && (flagged("myself") || !flagged("noaddr"))).then_some(Place {
            slots: slots.iter().filter_map(range).take(MOST_SLOT_RANGES).collect(),
            cluster_id: Some((*id).to_owned()),
            asked: flagged("myself"),
            ..Place::new(Address::tcp(name.unwrap_or(ip), port.parse().ok()?), shard, Some(role))
        })
    };
    let (own, others): (Vec<Place>, Vec<_>) = nodes.lines().filter_map(member).partition(|member| member.asked);
    let mut members: Vec<_> = own.into_iter().take(1).chain(others.into_iter().take(MOST_NODES + 1)).collect();
    let primaries = members.iter().filter(|member| member.role == Some(Role::Primary));
    let slots: HashMap<_, _> = primaries.map(|primary| (primary.shard.clone(), primary.slots.clone())).collect();
    for member in &mut members {
        member.slots = slots.get(&member.shard).unwrap_or(&member.slots).clone();
    }
    members
}

/// The primary that a Sentinel monitors, and its replicas.
pub(super) fn of_sentinel(sentinel: &mut Session, wanted: Option<&str>) -> Result<Vec<Place>> {
    let monitored = sentinel.ask(Verb::SentinelMasters.bare())?;
    if let Some(error) = monitored.error() {
        bail!("the Sentinel does not list its primaries ({error}); allow `sentinel|masters`, or give a data node");
    }
    let names: Vec<_> = monitored.items().iter().filter_map(|primary| field(primary, "name")).collect();
    let choices = || names.iter().map(|name| shell_word(name)).collect::<Vec<_>>().join(", ");
    let name = match (wanted, names.as_slice()) {
        (_, []) => bail!("this Sentinel monitors nothing; give the address of a data node"),
        (None, [only]) => only.as_str(),
        (None, _) => bail!("this Sentinel monitors several primaries; choose one with --master: {}", choices()),
        (Some(name), _) => name,
    };
    let primary = monitored.items().iter().find(|primary| field(primary, "name").as_deref() == Some(name));
    let primary =
        primary.ok_or_else(|| anyhow!("this Sentinel does not monitor {name}; --master takes {}", choices()))?;
    let place = |node: &Reply, role| {
        let address = Address::tcp(&field(node, "ip")?, field(node, "port")?.parse().ok()?);
        Some(Place {
            run_id: field(node, "runid").filter(|id| !id.is_empty()),
            ..Place::new(address, name, Some(role))
        })
    };
    let mut first = place(primary, Role::Primary).ok_or_else(|| anyhow!("the Sentinel gives no address for {name}"))?;
    first.asked = true;
    first.hearsay.extend(switch(&sentinel.opening, primary, name, &first.address));
    let replicas = sentinel.ask(Verb::SentinelSlaves.with(name))?;
    Ok([first].into_iter().chain(replicas.items().iter().filter_map(|replica| place(replica, Role::Replica))).collect())
}

/// A Sentinel restarts a primary's role timer when it switches to it, which dates the last failover.
fn switch(sentinel: &Reading, primary: &Reply, name: &str, to: &Address) -> Option<Event> {
    let number = |name| field(primary, name)?.parse::<i64>().ok();
    let at = sentinel.at.plus_ms(number("role-reported-time")?.saturating_neg());
    let what = Happening::Switched { name: name.to_owned(), from: "its former primary".into(), to: to.to_string() };
    (number("config-epoch")? > 0 && at > sentinel.started()?.to)
        .then(|| Event::new(Span::new(at.plus_ms(-SWITCH_SLACK_MS), at.plus_ms(SWITCH_SLACK_MS)), what))
}

fn field(record: &Reply, name: &str) -> Option<String> {
    record.pairs().find(|(found, _)| found == name).and_then(|(_, value)| Some(value.text()?.into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_serves_its_primarys_slots_and_a_migrating_slot_is_listed_once() {
        let nodes = "a 10.0.0.1:7000@17000,one.example myself,master - 0 0 1 connected 0-99 200 [5->-b]\n\
                     c 10.0.0.3:7000@17000,,shard-id=9 slave a 0 0 1 connected\n\
                     d :0@0 master,fail,noaddr - 0 0 1 disconnected\n";
        let members = of_cluster(nodes, true);
        let described: Vec<_> = members.iter().map(|m| (m.address.to_string(), m.slots.clone(), m.asked)).collect();
        let slots = vec![(0, 99), (200, 200)];
        assert_eq!(
            described,
            [("one.example:7000".into(), slots.clone(), true), ("10.0.0.3:7000".into(), slots, false)]
        );
    }
}
