//! The interface through which the collectors read a server, real or modelled.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::request::Request;
use crate::evidence::{Moment, Reading};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Address {
    pub fn tcp(host: &str, port: u16) -> Self {
        Self::Tcp { host: host.trim_matches(['[', ']']).to_owned(), port }
    }

    /// Reads `host:port`, with or without brackets around an IPv6 address.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(Self::tcp(host, port.parse().ok()?))
    }

    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Tcp { port, .. } => Some(*port),
            Self::Unix(_) => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(out, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(out, "{host}:{port}"),
            Self::Unix(path) => write!(out, "{}", path.display()),
        }
    }
}

/// A RESP2 reply. An error is a reply too, since a blocked command is only a gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Nil,
    Integer(i64),
    Bytes(Vec<u8>),
    List(Vec<Reply>),
    /// The whole line, code first: `NOPERM this user has…`.
    Error(String),
}

impl Reply {
    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => self.text()?.parse().ok(),
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    /// The fields of an INFO reply; none for any other.
    pub fn reading(&self) -> Reading {
        let mut reading = Reading::default();
        reading.absorb_info(&self.text().unwrap_or_default());
        reading
    }

    /// Empty for anything but a list.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// A flat list of names and values, as CONFIG GET and SENTINEL give.
    pub fn pairs(&self) -> impl Iterator<Item = (std::borrow::Cow<'_, str>, &Self)> {
        self.items().chunks_exact(2).filter_map(|pair| Some((pair[0].text()?, &pair[1])))
    }

    pub fn error(&self) -> Option<&str> {
        if let Self::Error(line) = self { Some(line) } else { None }
    }

    pub fn error_code(&self) -> Option<&str> {
        self.error()?.split(' ').next()
    }
}

/// Why a node could not be read. Each message names the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the host name does not resolve; check its spelling and your DNS")]
    Unresolved,
    #[error("the connection was refused; check the address, and that the server or the tunnel is running")]
    Refused,
    #[error("no answer within {}; check the address, any firewall and that it is not paused, add --tls if it expects TLS, or raise -t", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error("it closed the connection without answering; add --tls if it expects TLS, or check the tunnel's far end")]
    Closed,
    #[error("it does not speak the Redis protocol; check the port, and add --tls if it expects TLS")]
    NotRedis,
    #[error("its answer is far larger than any that Redis gives; check what is listening there")]
    Flooding,
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The server answered, and will not serve us.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Other(String),
}

impl LinkError {
    /// For a node that had been answering, where advice about its address or TLS would mislead.
    pub fn part_way(&self) -> String {
        let how = match self {
            Self::Silent(waited) => {
                format!("no answer within {}; it may be paused or hung", humantime::format_duration(*waited))
            }
            Self::Closed => "it closed the connection".into(),
            Self::NotRedis => "its answer is not in the Redis protocol".into(),
            other => other.to_string(),
        };
        format!("it stopped answering part-way ({how})")
    }
}

/// One connection.
pub trait Link: Send {
    /// Sends the requests as one pipeline, and returns a reply for each.
    fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Reply>, LinkError>;

    /// Also one round trip, with a pause after each `burst` of requests: a server runs all that it has read from one
    /// client before it serves another.
    fn exchange_paced(
        &mut self,
        requests: &[Request],
        _burst: usize,
        _pause: Duration,
    ) -> Result<Vec<Reply>, LinkError> {
        self.exchange(requests)
    }

    /// The IP address at the far end, if there is one.
    fn peer(&self) -> Option<IpAddr>;
}

/// A way to reach servers, and the clock of whoever is looking.
pub trait Dialer: Sync {
    fn dial(&self, address: &Address) -> Result<Box<dyn Link>, LinkError>;

    /// The addresses that a host name stands for.
    fn resolve(&self, host: &str) -> Vec<IpAddr>;

    /// Dials only these addresses for a name from now on, so that a second, different answer from DNS cannot lead
    /// credentials past a check.
    fn pin(&self, _host: &str, _ips: &[IpAddr]) {}

    /// Whether a server with this process id runs on the observer's machine.
    fn hosts_process(&self, _process_id: u32) -> bool {
        true
    }

    /// The observer's own address on the way to another.
    fn own_address_towards(&self, _other: IpAddr) -> Option<IpAddr> {
        None
    }

    fn now(&self) -> Moment;

    fn wait(&self, duration: Duration);
}
