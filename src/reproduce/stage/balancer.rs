//! A load balancer in front of two servers that know nothing of each other.

use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::evidence::Moment;
use crate::live::link::{Address, Dialer, Link, LinkError};

/// Sends connections to each server in turn, whatever address is dialled.
pub struct Balancer<'a> {
    pub dialer: &'a dyn Dialer,
    pub servers: [Address; 2],
    pub dialled: AtomicUsize,
}

impl Dialer for Balancer<'_> {
    fn dial(&self, _: &Address) -> Result<Box<dyn Link>, LinkError> {
        self.dialer.dial(&self.servers[self.dialled.fetch_add(1, Ordering::Relaxed) % 2])
    }

    fn resolve(&self, host: &str) -> Vec<IpAddr> {
        self.dialer.resolve(host)
    }

    fn now(&self) -> Moment {
        self.dialer.now()
    }

    fn wait(&self, duration: Duration) {
        self.dialer.wait(duration);
    }
}
