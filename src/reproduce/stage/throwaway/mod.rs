//! Real servers as a stage. They listen on loopback behind a random password, and go with their folders on drop.

mod cluster;
mod memory;
mod port;
mod process;
mod server;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

pub use port::is_port_free;
pub use process::Program;
use server::{Server, Wire, command};

use super::{Heard, Stage, Unsupported};
use crate::engine::{Fill, Usage};
use crate::evidence::{Key, Moment, Span};
use crate::live::link::{Address, Dialer, Reply};
use crate::live::socket::Network;
use crate::live::target::{Credentials, Target};
use crate::reproduce::scenario::Scenario;

const HOST: &str = "127.0.0.1";
/// Uptime and idle time come in whole seconds, and a wait must show in both.
const USUAL_WAIT_MS: i64 = 2200;

pub struct Throwaway<'a> {
    program: &'a Program,
    longest_wait_ms: i64,
    network: Network,
    password: String,
    random: fastrand::Rng,
    servers: Vec<Server>,
    /// The primary of each replica whose link is not cut.
    links: BTreeMap<usize, usize>,
    slow_clients: BTreeMap<usize, Wire>,
    /// Each subscription, and when it was last read to its end.
    listeners: BTreeMap<usize, (Wire, Moment)>,
    /// The length of each AOF file at `sync_disk`.
    synced: BTreeMap<usize, Vec<(PathBuf, u64)>>,
}

impl<'a> Throwaway<'a> {
    pub fn launch(program: &'a Program, scenario: &Scenario) -> Result<Self> {
        let mut secret = [0; 16];
        fs::File::open("/dev/urandom")?.read_exact(&mut secret)?;
        let password = hex::encode(secret);
        let mut settings: String =
            scenario.settings.iter().map(|(name, value)| format!("{name} {value:?}\n")).collect();
        settings += if scenario.cluster { "cluster-enabled yes\n" } else { "" };
        let servers = scenario.nodes.iter().map(|_| Server::launch(program, &password, &settings));
        let mut servers = servers.collect::<Result<Vec<_>>>()?;
        if scenario.cluster {
            cluster::form(program, &mut servers)?;
        }
        Ok(Self {
            servers,
            program,
            longest_wait_ms: USUAL_WAIT_MS,
            network: Network::new(process::PATIENCE, None)?,
            password,
            random: fastrand::Rng::with_seed(scenario.seed),
            links: BTreeMap::new(),
            slow_clients: BTreeMap::new(),
            listeners: BTreeMap::new(),
            synced: BTreeMap::new(),
        })
    }

    /// With waits, and the TTLs that end in them, this many times as long.
    pub fn slowed(self, times: i64) -> Self {
        Self { longest_wait_ms: self.longest_wait_ms * times, ..self }
    }

    fn catch_up(&mut self, replica: usize, primary: usize) -> Result<()> {
        self.program.wait_until("a replica to catch up", || {
            let (sent, got) = (self.servers[primary].info()?, self.servers[replica].info()?);
            Ok(got.text("master_link_status") == Some("up")
                && got.text("master_replid") == sent.text("master_replid")
                && got.number("slave_repl_offset") >= sent.number("master_repl_offset"))
        })
    }
}

impl Stage for Throwaway<'_> {
    fn dialer(&self) -> &dyn Dialer {
        &self.network
    }

    fn target(&self, node: usize) -> Target {
        Target {
            credentials: Some(Credentials { user: None, password: self.password.clone().into() }),
            allowed_hosts: vec![HOST.into()],
            ..Target::at(Address::tcp(HOST, self.servers[node].port))
        }
    }

    fn longest_wait_ms(&self) -> i64 {
        self.longest_wait_ms
    }

    fn wait(&mut self, ms: i64) -> Result<()> {
        let end = Instant::now() + Duration::from_millis(ms.unsigned_abs());
        self.program.wait_until("time to pass", || Ok(Instant::now() >= end))
    }

    fn settle(&mut self) -> Result<()> {
        for server in self.servers.iter_mut().filter(|server| server.is_running()) {
            memory::finish_evicting(self.program, server)?;
        }
        for (replica, primary) in self.links.clone() {
            if self.servers[replica].is_running() && self.servers[primary].is_running() {
                self.catch_up(replica, primary)?;
            }
        }
        self.wait(2)
    }

    fn jump_clock(&mut self, _: usize, _: i64) -> Result<()> {
        bail!(Unsupported("a real server's clock cannot be set".into()))
    }

    fn send(&mut self, node: usize, words: &[&str]) -> Result<Reply> {
        self.program.check_interruption()?;
        Ok(self.servers[node].pipeline(&[command(words)])?.remove(0))
    }

    fn fill(&mut self, node: usize, fill: &Fill) -> Result<()> {
        memory::fill(self.program, &mut self.servers[node], fill, &mut self.random)
    }

    fn set_usage(&mut self, node: usize, key: &Key, usage: Usage) -> Result<()> {
        memory::set_usage(&mut self.servers[node], key, usage)
    }

    fn hold_replies(&mut self, node: usize, bytes: u64) -> Result<()> {
        let (server, earlier) = (&mut self.servers[node], self.slow_clients.remove(&node));
        if bytes > 0 {
            let client = earlier.map_or_else(|| server.connect(), Ok)?;
            memory::hold_replies(self.program, server, self.slow_clients.entry(node).or_insert(client), bytes)?;
        }
        Ok(())
    }

    fn evict(&mut self, node: usize, keys: u64) -> Result<u64> {
        memory::evict(self.program, &mut self.servers[node], keys)
    }

    fn follow(&mut self, replica: usize, primary: usize) -> Result<()> {
        self.links.insert(replica, primary);
        let port = self.servers[primary].port.to_string();
        self.servers[replica].run(&["CONFIG", "SET", "masterauth", &self.password])?;
        self.servers[replica].run(&["REPLICAOF", HOST, &port]).map(drop)
    }

    fn cut_link(&mut self, replica: usize) -> Result<()> {
        self.links.remove(&replica);
        self.servers[replica].run(&["CONFIG", "SET", "masterauth", "wrong"])?;
        self.servers[replica].run(&["CLIENT", "KILL", "TYPE", "master"]).map(drop)
    }

    fn promote(&mut self, replica: usize) -> Result<()> {
        self.links.remove(&replica);
        self.servers[replica].run(&["REPLICAOF", "NO", "ONE"]).map(drop)
    }

    fn take_slot(&mut self, node: usize, slot: u16) -> Result<()> {
        cluster::take_slot(self.program, &mut self.servers, node, slot)
    }

    /// A write is in the file before its reply is sent.
    fn sync_disk(&mut self, node: usize) -> Result<()> {
        let data = self.servers[node].data();
        let entries = [data.join("appendonlydir"), data].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let files = entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "aof"));
        let lengths = files.map(|path| Ok((path.clone(), path.metadata()?.len()))).collect::<Result<_>>()?;
        self.synced.insert(node, lengths);
        Ok(())
    }

    fn crash(&mut self, node: usize) {
        self.links.remove(&node);
        self.servers[node].kill();
    }

    fn lose_unsynced(&mut self, node: usize) -> Result<()> {
        let lengths = self.synced.get(&node).context("no `sync_disk` came before it")?;
        lengths.iter().try_for_each(|(path, bytes)| Ok(fs::File::options().write(true).open(path)?.set_len(*bytes)?))
    }

    fn start(&mut self, node: usize, keeps_disk: bool) -> Result<()> {
        self.crash(node);
        if !keeps_disk {
            fs::remove_dir_all(self.servers[node].data())?;
        }
        self.servers[node].start(self.program)
    }

    fn listen(&mut self, node: usize, key: &Key) -> Result<()> {
        let server = &mut self.servers[node];
        server.run(&["CONFIG", "SET", "notify-keyspace-events", "KA"])?;
        let mut wire = server.connect()?;
        wire.post(&[command(&["SUBSCRIBE", &format!("__keyspace@0__:{}", String::from_utf8_lossy(&key.0))])])?;
        wire.receive()?;
        self.listeners.insert(node, (wire, self.network.now()));
        Ok(())
    }

    /// The answer to a PING comes after every event that was published before it.
    fn heard(&mut self, node: usize) -> Result<Vec<Heard>> {
        let (wire, read_up_to) = self.listeners.get_mut(&node).context("nothing listens")?;
        let from = std::mem::replace(read_up_to, self.network.now());
        wire.post(&[command(&["PING"])])?;
        let mut events = Vec::new();
        while let [_, _, event] = wire.receive()?.items() {
            events.push(event.text().unwrap_or_default().into_owned());
        }
        let when = Span::new(from, self.network.now());
        Ok(events.into_iter().map(|event| Heard { when, db: 0, event }).collect())
    }
}
