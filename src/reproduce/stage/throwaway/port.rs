//! Finding a loopback port for a server that is about to start.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

/// A cluster's bus is this far above its port.
const BUS_OFFSET: u16 = 10_000;

/// Binds the port, or any for 0, and gives it back. It never listens: a process that another thread starts at that
/// moment shares the socket until it execs, and a listening one would keep the server off the port.
fn probe(port: u16) -> io::Result<Option<SocketAddr>> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())?;
    Ok(socket.local_addr()?.as_socket())
}

/// Whether a server, in a cluster too, could listen there now.
pub fn is_port_free(port: u16) -> bool {
    probe(port).is_ok() && port.checked_add(BUS_OFFSET).is_some_and(|bus| probe(bus).is_ok())
}

pub fn free_port() -> Result<u16> {
    let mut candidates = (0..1000).filter_map(|_| Some(probe(0).ok()??.port()));
    candidates.find(|&port| is_port_free(port)).context("no loopback port is free")
}
