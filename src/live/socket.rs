//! Real connections: TCP, Unix sockets and TLS, each wait with a deadline.
//!
//! The `redis` crate packs and parses. The socket is ours because its connection cannot send a TLS name other than
//! the host dialled, which a tunnel needs, and it times each read where we must time the whole exchange.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use super::link::{Address, Dialer, Link, LinkError};
use super::tls::{self, TlsOptions};
use super::wire::Connection;
use crate::evidence::Moment;

pub struct Network {
    timeout: Duration,
    tls: Option<(Arc<ClientConfig>, Option<String>)>,
    pinned: Mutex<HashMap<String, Vec<IpAddr>>>,
}

impl Network {
    pub fn new(timeout: Duration, tls: Option<&TlsOptions>) -> anyhow::Result<Self> {
        let tls = tls.map(|options| options.config().map(|config| (config, options.sni.clone()))).transpose()?;
        Ok(Self { timeout, tls, pinned: Mutex::default() })
    }

    /// A connection as a byte stream, for those who read more than replies.
    pub fn connect(&self, address: &Address) -> Result<Stream, LinkError> {
        let deadline = Instant::now() + self.timeout;
        let failed = |error| describe(&error, self.timeout);
        let (host, port) = match address {
            Address::Tcp { host, port } => (host, *port),
            Address::Unix(path) => {
                // This blocks once a hung server's backlog is full.
                let path = path.clone();
                let unix = within(self.timeout, || UnixStream::connect(path)).ok_or(LinkError::Silent(self.timeout))?;
                let socket = Socket::Unix(unix.map_err(failed)?);
                return Ok(Stream { socket: Timed { socket, deadline }, tls: None });
            }
        };
        let pinned = self.pinned.lock().ok().and_then(|pinned| pinned.get(host).cloned());
        let candidates = pinned.unwrap_or_else(|| self.resolve(host));
        let mut connected = Err(LinkError::Unresolved);
        for (tried, ip) in candidates.iter().enumerate() {
            let share = deadline.saturating_duration_since(Instant::now()) / (candidates.len() - tried) as u32;
            let share = share.max(Duration::from_millis(1));
            connected = TcpStream::connect_timeout(&SocketAddr::new(*ip, port), share).map_err(failed);
            if connected.is_ok() {
                break;
            }
        }
        let tcp = connected?;
        tcp.set_nodelay(true).map_err(failed)?;
        let mut socket = Timed { socket: Socket::Tcp(tcp), deadline };
        let Some((config, sni)) = &self.tls else { return Ok(Stream { socket, tls: None }) };

        let name = ServerName::try_from(sni.as_ref().unwrap_or(host).clone())
            .map_err(|_| LinkError::Tls("that is not a valid server name; check --sni".into()))?;
        let mut session = ClientConnection::new(config.clone(), name).map_err(|e| LinkError::Tls(tls::explain(&e)))?;
        session.complete_io(&mut socket).map_err(|error| match failed(error) {
            LinkError::Silent(_) | LinkError::Closed => LinkError::Tls(tls::NOT_TLS.into()),
            other => other,
        })?;
        Ok(Stream { socket, tls: Some(Box::new(session)) })
    }
}

impl Dialer for Network {
    fn dial(&self, address: &Address) -> Result<Box<dyn Link>, LinkError> {
        Ok(Box::new(Connection::new(self.connect(address)?, self.timeout)))
    }

    fn resolve(&self, host: &str) -> Vec<IpAddr> {
        if let Ok(ip) = host.parse() {
            return vec![ip];
        }
        let host = host.to_owned();
        let look_up = || (host, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect();
        within(self.timeout, look_up).unwrap_or_default()
    }

    fn pin(&self, host: &str, ips: &[IpAddr]) {
        if let Ok(mut pinned) = self.pinned.lock() {
            pinned.insert(host.to_owned(), ips.to_vec());
        }
    }

    fn hosts_process(&self, process_id: u32) -> bool {
        if cfg!(target_os = "linux") {
            let name = std::fs::read_to_string(format!("/proc/{process_id}/comm")).unwrap_or_default();
            return ["redis", "valkey", "keydb", "dragonfly"].iter().any(|server| name.contains(server));
        }
        let process = i32::try_from(process_id).ok().filter(|&id| id > 1).and_then(rustix::process::Pid::from_raw);
        process.is_some_and(|id| rustix::process::test_kill_process(id) != Err(rustix::io::Errno::SRCH))
    }

    fn own_address_towards(&self, other: IpAddr) -> Option<IpAddr> {
        // Connecting a UDP socket asks the routing table and sends nothing.
        let socket = UdpSocket::bind(if other.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
        socket.connect((other, 6379)).ok()?;
        Some(socket.local_addr().ok()?.ip())
    }

    fn now(&self) -> Moment {
        Moment(chrono::Utc::now().timestamp_millis())
    }

    fn wait(&self, duration: Duration) {
        thread::sleep(duration);
    }
}

/// Gives up on a system call that has no timeout of its own.
fn within<T: Send + 'static>(timeout: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || _ = sender.send(call())).ok()?;
    receiver.recv_timeout(timeout).ok()
}

/// What a failed read or write means to the user.
pub fn describe(error: &io::Error, timeout: Duration) -> LinkError {
    if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        return LinkError::Tls(tls::explain(error));
    }
    match error.kind() {
        ErrorKind::ConnectionRefused => LinkError::Refused,
        ErrorKind::TimedOut | ErrorKind::WouldBlock => LinkError::Silent(timeout),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => LinkError::Closed,
        ErrorKind::NotFound => LinkError::Other("there is no such socket; check the path".into()),
        _ => LinkError::Other(error.to_string()),
    }
}

/// A connection's bytes, after TLS.
pub struct Stream {
    socket: Timed,
    tls: Option<Box<ClientConnection>>,
}

impl Stream {
    /// Lets reads and writes go on for this long from now.
    pub fn allow(&mut self, time: Duration) {
        self.socket.deadline = Instant::now() + time;
    }

    pub(super) fn peer(&self) -> Option<IpAddr> {
        match &self.socket.socket {
            Socket::Tcp(tcp) => tcp.peer_addr().ok().map(|peer| peer.ip()),
            Socket::Unix(_) => None,
        }
    }

    pub fn close(&self) {
        let _ = match &self.socket.socket {
            Socket::Tcp(tcp) => tcp.shutdown(Shutdown::Both),
            Socket::Unix(unix) => unix.shutdown(Shutdown::Both),
        };
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(session) = &mut self.tls else { return self.socket.read(buffer) };
        // Reads without flushing first, so that an alert is seen even after a write has failed.
        while session.wants_read() && session.read_tls(&mut self.socket)? > 0 {
            session.process_new_packets().map_err(io::Error::other)?;
        }
        session.reader().read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let Some(session) = &mut self.tls else { return self.socket.write(buffer) };
        let written = session.writer().write(buffer)?;
        self.flush()?;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(session) = self.tls.as_mut().filter(|session| session.wants_write()) {
            session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}

enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

struct Timed {
    socket: Socket,
    deadline: Instant,
}

impl Timed {
    fn time_left(&self) -> io::Result<Option<Duration>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(Some(left)) }
    }
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let left = self.time_left()?;
            let read = match &mut self.socket {
                Socket::Tcp(tcp) => tcp.set_read_timeout(left).and_then(|()| tcp.read(buffer)),
                Socket::Unix(unix) => unix.set_read_timeout(left).and_then(|()| unix.read(buffer)),
            };
            if !read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
                return read;
            }
        }
    }
}

impl Write for Timed {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let left = self.time_left()?;
        match &mut self.socket {
            Socket::Tcp(tcp) => tcp.set_write_timeout(left).and_then(|()| tcp.write(buffer)),
            Socket::Unix(unix) => unix.set_write_timeout(left).and_then(|()| unix.write(buffer)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
