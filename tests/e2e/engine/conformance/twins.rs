//! A real primary and replica, their twins on the engine, and all that can be seen of a step on either side.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use keycase::engine::{Client, Engine, NodeId};
use keycase::evidence::{Moment, Reading};
use keycase::live::link::Reply;
use redis::Connection;

use super::sequence::Words;
use crate::support::{Build, Server, replica_of};

const MARK: &str = "mark";

/// What one step did.
#[derive(Debug, Default)]
pub struct Seen {
    pub replies: Vec<Reply>,
    pub events: Vec<String>,
    pub replica_events: Vec<String>,
}

pub struct Real {
    pub primary: Server,
    pub replica: Server,
    client: Connection,
    subscribers: [Connection; 2],
    aof: File,
    aof_db: String,
}

pub struct Modelled {
    pub engine: Engine,
    pub primary: NodeId,
    pub replica: NodeId,
    client: Client,
    records_read: usize,
}

pub fn now() -> Moment {
    Moment(chrono::Utc::now().timestamp_millis())
}

/// Both sides begin with active expiry off.
pub fn twins(build: &Build, seed: u64) -> (Real, Modelled) {
    let real = Real::start(build);
    let (mut engine, version) = (Engine::new(seed, now()), real.primary.version());
    let primary = engine.add_node(version, &[("appendonly", "yes"), ("hz", "200")]).unwrap();
    let replica = engine.add_node(version, &[]).unwrap();
    engine.replicate(replica, primary, 0);
    engine.send(primary, ["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    [primary, replica].into_iter().for_each(|node| engine.listen(node, &[]));
    (real, Modelled { client: engine.connect(primary), engine, primary, replica, records_read: 0 })
}

pub fn start_with_debug(build: &Build, config: &[&str]) -> Server {
    let debug: &[&str] = if build.name.starts_with("redis-6") { &[] } else { &["enable-debug-command local"] };
    Server::start(build, &[config, debug].concat())
}

fn connect(server: &Server) -> Connection {
    let connection = server.connect().unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection
}

impl Real {
    fn start(build: &Build) -> Self {
        let config = ["appendonly yes", "appendfsync no", "auto-aof-rewrite-percentage 0", "hz 200"];
        let primary = start_with_debug(build, &config);
        let replica = replica_of(&primary, &[]);
        primary.run("DEBUG SET-ACTIVE-EXPIRE 0");
        let subscribers = [&primary, &replica].map(|server| {
            let accepted = |flags: &&str| server.try_run(&format!("CONFIG SET notify-keyspace-events {flags}")).is_ok();
            ["EAmnoc", "EAmn", "EAm"].into_iter().find(accepted).unwrap();
            let mut subscriber = connect(server);
            subscriber.send_packed_command(&redis::cmd("PSUBSCRIBE").arg("*").get_packed_command()).unwrap();
            subscriber.recv_response().unwrap();
            subscriber
        });
        let paths = ["appendonly.aof", "appendonlydir/appendonly.aof.1.incr.aof"];
        let aof = paths.iter().find_map(|path| File::open(primary.dir().join(path)).ok()).unwrap();
        Self { client: connect(&primary), primary, replica, subscribers, aof, aof_db: String::new() }
    }

    /// Sends the steps as one pipeline. A message published after each, which replicas relay, divides the events.
    pub fn run(&mut self, steps: &[Vec<Words>]) -> Vec<Seen> {
        let mut packed = Vec::new();
        for step in steps {
            step.iter().for_each(|words| redis::Cmd::new().arg(words).write_packed_command(&mut packed));
            redis::cmd("PUBLISH").arg(MARK).arg("").write_packed_command(&mut packed);
        }
        self.client.send_packed_command(&packed).unwrap();
        let seen = steps.iter().map(|step| {
            let mut replies: Vec<Reply> = (0..=step.len())
                .map(|_| self.client.recv_response().unwrap_or_else(|error| panic!("{step:?}: {error}")).into())
                .collect();
            assert_eq!(replies.pop().unwrap().error(), None);
            let [events, replica_events] = self.subscribers.each_mut().map(events_until_mark);
            Seen { replies, events, replica_events }
        });
        seen.collect()
    }

    /// The AOF's new records, each led by its database. The file is written before any reply is sent.
    pub fn records(&mut self) -> Vec<Words> {
        let (mut bytes, mut records, mut parser) = (Vec::new(), Vec::new(), redis::Parser::new());
        self.aof.read_to_end(&mut bytes).unwrap();
        let mut rest = &bytes[..];
        while let Ok(value) = parser.parse_value(&mut rest) {
            let words: Words = redis::from_redis_value(value).unwrap();
            match words[0].as_str() {
                "SELECT" => self.aof_db.clone_from(&words[1]),
                _ => records.push([vec![self.aof_db.clone()], words].concat()),
            }
        }
        records
    }
}

fn events_until_mark(subscriber: &mut Connection) -> Vec<String> {
    let messages =
        std::iter::repeat_with(|| redis::from_redis_value::<Words>(subscriber.recv_response().unwrap()).unwrap());
    messages.take_while(|message| message[2] != MARK).map(|message| message[2..].join(" ")).collect()
}

impl Modelled {
    pub fn run(&mut self, step: &[Words]) -> Seen {
        let replies = step.iter().map(|words| self.engine.run(self.client, words)).collect();
        let [events, replica_events] = [self.primary, self.replica].map(|node| {
            let events = self.engine.take_events(node).into_iter();
            events.map(|event| format!("__keyevent@{}__:{} {}", event.db, event.name, event.key)).collect()
        });
        Seen { replies, events, replica_events }
    }

    pub fn records(&mut self) -> Vec<Words> {
        let records = &self.engine.aof(self.primary)[self.records_read..];
        self.records_read += records.len();
        let words = |record: &keycase::engine::Record| {
            [record.db.to_string()].into_iter().chain(record.words.iter().map(|word| word.text().into())).collect()
        };
        records.iter().map(words).collect()
    }
}

/// The counters that must agree.
pub fn counters(reading: &Reading) -> String {
    let names = ["expired_keys", "expired_keys_active", "expired_subkeys", "expired_subkeys_active", "expired_fields"];
    let counts = names.iter().chain(&["keyspace_hits", "keyspace_misses"]);
    let counts = counts.filter_map(|name| Some(format!("{name}={}", reading.number(name)?)));
    let sizes = reading.keyspace.iter().flatten().map(|(db, size)| format!("db{db}={}/{}", size.keys, size.with_ttl));
    counts.chain(sizes).collect::<Vec<_>>().join(" ")
}
