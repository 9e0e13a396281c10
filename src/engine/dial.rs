//! The engine behind the interface through which the collectors read real servers.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Client, Engine};
use crate::evidence::Moment;
use crate::live::link::{Address, Dialer, Link, LinkError, Reply};
use crate::live::request::Request;

/// An engine that several connections can use. Its clock is the dialer's, and waiting advances it.
#[derive(Clone)]
pub struct SharedEngine(Arc<Mutex<Engine>>);

impl Engine {
    pub fn share(self) -> SharedEngine {
        SharedEngine(Arc::new(Mutex::new(self)))
    }
}

impl SharedEngine {
    /// Let go of the guard before a collector dials, and before a link is dropped.
    pub fn lock(&self) -> MutexGuard<'_, Engine> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Dialer for SharedEngine {
    fn dial(&self, address: &Address) -> Result<Box<dyn Link>, LinkError> {
        let mut engine = self.lock();
        let node = engine.nodes().find(|&node| engine.is_running(node) && engine.address(node) == *address);
        let client = engine.connect(node.ok_or(LinkError::Refused)?);
        let peer = engine.node(client.node).host.parse().ok();
        Ok(Box::new(Connection { engine: self.clone(), client, peer }))
    }

    fn resolve(&self, host: &str) -> Vec<IpAddr> {
        host.parse().into_iter().collect()
    }

    fn now(&self) -> Moment {
        self.lock().now()
    }

    fn wait(&self, duration: Duration) {
        self.lock().advance(duration.as_millis().try_into().unwrap_or(i64::MAX));
    }
}

struct Connection {
    engine: SharedEngine,
    client: Client,
    peer: Option<IpAddr>,
}

impl Link for Connection {
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, LinkError> {
        let mut engine = self.engine.lock();
        if !engine.is_connected(self.client) {
            return Err(LinkError::Closed);
        }
        Ok(requests.iter().map(|request| engine.run(self.client, request.words())).collect())
    }

    fn peer(&self) -> Option<IpAddr> {
        self.peer
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.engine.lock().disconnect(self.client);
    }
}
