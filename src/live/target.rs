//! Where the user pointed us, with which credentials, and how far we may go from there.

use super::link::Address;
use super::request::{Request, Verb};

/// It has no `Debug`, so that the password cannot be printed by accident.
#[derive(Clone)]
pub struct Credentials {
    pub user: Option<String>,
    pub password: Vec<u8>,
}

impl Credentials {
    pub fn request(&self) -> Request {
        match &self.user {
            Some(user) => Verb::Auth.with(user).and(&self.password),
            None => Verb::Auth.with(&self.password),
        }
    }
}

#[derive(Clone)]
pub struct Target {
    pub address: Address,
    pub db: u32,
    pub credentials: Option<Credentials>,
    /// Used for the address given in place of `credentials`, which then serve the data nodes.
    pub sentinel_credentials: Option<Credentials>,
    /// Which of a Sentinel's primaries.
    pub master: Option<String>,
    pub tls: bool,
    /// The name that the server's certificate was checked against, unless `--insecure` skipped the check.
    pub verified_name: Option<String>,
    pub discover: bool,
    pub allowed_hosts: Vec<String>,
    /// Announced addresses, and where to dial for each.
    pub mapped: Vec<(Address, Address)>,
}

impl Target {
    /// Database 0 of a plain server without a password.
    pub fn at(address: Address) -> Self {
        Self {
            address,
            db: 0,
            credentials: None,
            sentinel_credentials: None,
            master: None,
            tls: false,
            verified_name: None,
            discover: true,
            allowed_hosts: Vec::new(),
            mapped: Vec::new(),
        }
    }
}
