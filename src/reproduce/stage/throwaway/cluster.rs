//! Forms a cluster of throwaway servers, and moves a slot in it.

use anyhow::Result;

use super::HOST;
use super::process::Program;
use super::server::{Server, command};

fn text(server: &mut Server, subcommand: &str) -> Result<String> {
    Ok(server.run(&["CLUSTER", subcommand])?.text().unwrap_or_default().into_owned())
}

/// The first server owns every slot.
pub fn form(program: &Program, servers: &mut [Server]) -> Result<()> {
    let mut claim = command(&["CLUSTER", "ADDSLOTS"]);
    claim.arg(Vec::from_iter(0..16_384));
    servers[0].demand(claim)?;
    let (first_port, members) = (servers[0].port.to_string(), servers.len());
    for (epoch, server) in (1..).zip(servers.iter_mut()) {
        server.run(&["CLUSTER", "SET-CONFIG-EPOCH", &epoch.to_string()])?;
    }
    servers[1..].iter_mut().try_for_each(|server| server.run(&["CLUSTER", "MEET", HOST, &first_port]).map(drop))?;
    servers.iter_mut().try_for_each(|server| {
        program.wait_until("the cluster to form", || {
            let met = text(server, "NODES")?.lines().filter(|line| line.contains("master")).count();
            Ok(met == members && text(server, "INFO")?.contains("cluster_state:ok"))
        })
    })
}

/// The taker's epoch is the highest, so the former owner gives way and drops the slot's keys.
pub fn take_slot(program: &Program, servers: &mut [Server], taker: usize, slot: u16) -> Result<()> {
    let (id, slot) = (text(&mut servers[taker], "MYID")?, slot.to_string());
    servers[taker].run(&["CLUSTER", "BUMPEPOCH"])?;
    servers[taker].run(&["CLUSTER", "SETSLOT", &slot, "NODE", &id])?;
    let shows_it = |line: &str| line.starts_with(&id) && line.split(' ').skip(8).any(|owned| owned == slot);
    servers.iter_mut().try_for_each(|server| {
        program.wait_until("the cluster to learn of the move", || Ok(text(server, "NODES")?.lines().any(shows_it)))
    })
}
