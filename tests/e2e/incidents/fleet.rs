//! The servers of one incident, and what can be done to them.

use std::fs;
use std::path::PathBuf;

use super::plan::{Persistence, Plan, Topology};
use crate::support::{Build, Server, catch_up, cluster, replica_of, sentinel_for, wait_until};

pub struct Fleet {
    /// The node that owns the key.
    pub primary: Server,
    pub replica: Option<Server>,
    pub sentinel: Option<Server>,
    /// Other cluster nodes, and former primaries.
    pub others: Vec<Server>,
    pub is_cut: bool,
    /// Put in a name, it keeps that key on the primary.
    pub tag: String,
    /// A `maxmemory` that is set again after a restart or a failover.
    pub limit: Option<u64>,
    topology: Topology,
    db: u32,
}

impl Fleet {
    pub fn start(build: &Build, plan: &Plan) -> Self {
        let is_recent = !build.name.starts_with("redis-6");
        let policy = format!("maxmemory-policy {}", plan.policy);
        let blocked: String = plan.evidence.blocked.iter().map(|command| format!(" -{command}")).collect();
        let user = format!("user oncall on >secret ~* &* +@all{blocked}");
        let lines = [
            (policy.as_str(), true),
            (user.as_str(), !blocked.is_empty()),
            ("repl-backlog-size 128kb", true),
            ("enable-debug-command local", is_recent),
            ("save 3600 1", plan.persistence == Persistence::Rdb),
            ("appendonly yes\nappendfsync no", plan.has_aof()),
            ("aof-timestamp-enabled yes", is_recent && plan.persistence == Persistence::MarkedAof),
        ];
        let config: Vec<_> = lines.iter().filter(|line| line.1).map(|line| line.0).collect();
        let (mut others, mut tag) = (Vec::new(), String::new());
        let primary = if plan.topology == Topology::Cluster {
            others = cluster(build, 3, &config);
            let owner = |name: &str| {
                let slot: usize = others[0].get(&format!("CLUSTER KEYSLOT {name}"));
                (1..3).filter(|index| slot >= index * 16384 / 3).count()
            };
            let home = owner(&plan.key);
            tag = (0..).map(|number| format!("{{t{number}}}")).find(|tag| owner(tag) == home).unwrap();
            others.remove(home)
        } else {
            Server::start(build, &config)
        };
        let has_replica = !matches!(plan.topology, Topology::Standalone | Topology::Cluster);
        let replica = has_replica.then(|| replica_of(&primary, &config));
        let sentinel = (plan.topology == Topology::Sentinel).then(|| sentinel_for(&primary));
        let (topology, db) = (plan.topology, plan.db);
        let fleet = Self { primary, replica, sentinel, others, is_cut: false, tag, limit: None, topology, db };
        fleet.resume();
        fleet
    }

    /// The port that the user knows.
    pub fn entry_port(&self) -> u16 {
        let entry = match self.topology {
            Topology::AskedAtReplica => self.replica.as_ref(),
            Topology::Sentinel => self.sentinel.as_ref(),
            Topology::Cluster => self.others.first(),
            _ => None,
        };
        entry.unwrap_or(&self.primary).port
    }

    /// A field of the primary's INFO. One section costs far less than all of them.
    pub fn number(&self, section: &str, field: &str) -> u64 {
        let info: String = self.primary.get(&format!("INFO {section}"));
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.parse().ok()).expect(field)
    }

    pub fn evicted(&self) -> u64 {
        self.number("stats", "evicted_keys")
    }

    pub fn used_memory(&self) -> u64 {
        self.number("memory", "used_memory") - self.number("memory", "mem_not_counted_for_evict")
    }

    pub fn set_limit(&mut self, bytes: u64) {
        self.limit = Some(bytes);
        self.primary.run(&format!("CONFIG SET maxmemory {bytes}"));
    }

    pub fn in_database<T>(&self, db: u32, work: impl FnOnce(&Server) -> T) -> T {
        self.primary.run(&format!("SELECT {db}"));
        let outcome = work(&self.primary);
        self.primary.run(&format!("SELECT {}", self.db));
        outcome
    }

    pub fn settle(&self) {
        if let Some(replica) = self.replica.as_ref().filter(|_| !self.is_cut) {
            catch_up(replica, &self.primary);
        }
    }

    pub fn await_children(&self) {
        let work = ["rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"];
        wait_until("a save to end", || work.iter().all(|field| self.number("persistence", field) == 0));
    }

    pub fn save(&self) {
        self.await_children();
        self.primary.run("SAVE");
    }

    pub fn dump(&self) -> PathBuf {
        self.primary.dir().join("dump.rdb")
    }

    /// The file that the primary appends to.
    pub fn open_aof(&self) -> PathBuf {
        let Ok(parts) = fs::read_dir(self.primary.dir().join("appendonlydir")) else {
            return self.primary.dir().join("appendonly.aof");
        };
        let parts = parts.map(|entry| entry.unwrap().path());
        parts.filter(|path| path.to_string_lossy().ends_with(".incr.aof")).max().unwrap()
    }

    /// Starts the primary again, killing it first if it runs.
    pub fn restart(&mut self) {
        self.primary.restart();
        // Its file still names the primary that it followed before a promotion.
        if self.primary.get::<String>("INFO replication").contains("role:slave") {
            self.primary.run("REPLICAOF NO ONE");
        }
        if self.topology == Topology::Cluster {
            wait_until("the node to serve", || self.primary.get::<String>("CLUSTER INFO").contains("cluster_state:ok"));
        }
        self.resume();
        self.settle();
    }

    /// Promotes the replica. Under Sentinel the old primary always dies.
    pub fn fail_over(&mut self, fate: Fate) {
        let Some(replica) = self.replica.take() else { return };
        let mut old = std::mem::replace(&mut self.primary, replica);
        if self.sentinel.is_some() || fate == Fate::Dies {
            old.kill();
        }
        match &self.sentinel {
            Some(_) => wait_until("Sentinel to fail over", || self.is_led_as_staged()),
            None => self.primary.run("REPLICAOF NO ONE"),
        }
        if self.sentinel.is_none() && fate == Fate::Rejoins {
            old.run(&format!("REPLICAOF 127.0.0.1 {}", self.primary.port));
            self.replica = Some(old);
        } else {
            self.others.push(old);
        }
        self.is_cut = false;
        self.resume();
        self.settle();
    }

    /// On a loaded machine Sentinel can fail over unasked.
    pub fn is_led_as_staged(&self) -> bool {
        let leader = |sentinel: &Server| sentinel.get::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME main").1;
        self.sentinel.as_ref().is_none_or(|sentinel| leader(sentinel) == self.primary.port)
    }

    fn resume(&self) {
        // Sentinel drops the clients of a node that it promotes.
        wait_until("a connection", || self.primary.try_run(&format!("SELECT {}", self.db)).is_ok());
        if let Some(bytes) = self.limit {
            self.primary.run(&format!("CONFIG SET maxmemory {bytes}"));
        }
    }
}

/// What becomes of the old primary in a failover.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Dies,
    Rejoins,
    CarriesOn,
}
