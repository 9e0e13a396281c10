//! The served node and its connections: commands go to the engine, and its keyspace events to the subscribers.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use super::wire;
use crate::engine::answer::Answer;
use crate::engine::{Client, Engine, NodeId, Word};
use crate::evidence::Moment;
use crate::files::glob;

/// A real server's default limit on what may wait for a subscriber.
const MOST_SUBSCRIBER_BYTES: u64 = 32 << 20;

/// The way out to one client.
pub struct Outlet {
    pub socket: Arc<TcpStream>,
    pub sender: mpsc::Sender<Vec<u8>>,
    pub unsent_bytes: Arc<AtomicU64>,
}

impl Outlet {
    fn send(&self, answer: &Answer) {
        let mut bytes = Vec::new();
        wire::write_answer(answer, &mut bytes);
        self.unsent_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        let _ = self.sender.send(bytes);
    }
}

struct Connection {
    client: Client,
    outlet: Outlet,
    /// The unsent bytes that the engine has been told of.
    held_bytes: u64,
    channels: BTreeSet<Word>,
    patterns: BTreeSet<Word>,
}

pub struct Hub {
    engine: Engine,
    node: NodeId,
    connections: BTreeMap<u64, Connection>,
}

impl Hub {
    pub fn new(mut engine: Engine, node: NodeId) -> Self {
        engine.listen(node, &[]);
        Self { engine, node, connections: BTreeMap::new() }
    }

    pub fn join(&mut self, outlet: Outlet) -> Client {
        let (client, channels, patterns) = (self.engine.connect(self.node), BTreeSet::new(), BTreeSet::new());
        self.connections.insert(client.id, Connection { client, outlet, held_bytes: 0, channels, patterns });
        client
    }

    pub fn leave(&mut self, client: Client, farewell: Option<Answer>) {
        self.engine.disconnect(client);
        if let Some((connection, farewell)) = self.connections.remove(&client.id).zip(farewell) {
            connection.outlet.send(&farewell);
        }
    }

    /// Moves the clock on, and counts replies that are still unsent as memory in use.
    pub fn catch_up(&mut self, now: Moment) {
        if now <= self.engine.now() {
            return;
        }
        self.engine.advance_to(now);
        self.publish_events();
        self.engine.node_mut(self.node).rewrite_aof_if_grown();
        for connection in self.connections.values_mut() {
            let unsent_bytes = connection.outlet.unsent_bytes.load(Ordering::Relaxed);
            if unsent_bytes > MOST_SUBSCRIBER_BYTES && connection.subscriptions() > 0 {
                let _ = connection.outlet.socket.shutdown(Shutdown::Both);
            }
            if std::mem::replace(&mut connection.held_bytes, unsent_bytes) != unsent_bytes {
                self.engine.hold_replies(connection.client, unsent_bytes);
            }
        }
    }

    pub fn handle(&mut self, client: Client, words: &[Word]) {
        let Some(connection) = self.connections.get_mut(&client.id) else { return };
        let verbs = ["subscribe", "psubscribe", "unsubscribe", "punsubscribe"];
        if let Some(verb) = verbs.into_iter().find(|verb| words[0].is(verb)) {
            return connection.change_subscriptions(verb, &words[1..]);
        }
        connection.outlet.send(&match connection.subscriptions() {
            0 => self.engine.answer(client, words),
            _ if words[0].is("ping") => Answer::words(["pong".into(), words.get(1).cloned().unwrap_or_default()]),
            _ => {
                Answer::Error("ERR only (P)SUBSCRIBE / (P)UNSUBSCRIBE / PING / QUIT are allowed in this context".into())
            }
        });
        self.publish_events();
    }

    fn publish_events(&mut self) {
        for event in self.engine.take_events(self.node) {
            let (settings, key, name) =
                (&self.engine.node(self.node).settings, &event.key.0[..], event.name.as_bytes());
            for (kind, space, subject, message) in [('K', "keyspace", key, name), ('E', "keyevent", name, key)] {
                if settings.publishes(kind, event.class) {
                    let channel = Word::from([format!("__{space}@{}__:", event.db).as_bytes(), subject].concat());
                    self.connections.values().for_each(|connection| connection.deliver(&channel, &message.into()));
                }
            }
        }
    }
}

impl Connection {
    fn subscriptions(&self) -> usize {
        self.channels.len() + self.patterns.len()
    }

    fn change_subscriptions(&mut self, verb: &str, names: &[Word]) {
        let (by_pattern, leaving) = (verb.starts_with('p'), verb.ends_with("unsubscribe"));
        let held = if by_pattern { &self.patterns } else { &self.channels };
        let names: Vec<Word> =
            if names.is_empty() && leaving { held.iter().cloned().collect() } else { names.to_vec() };
        if names.is_empty() && leaving {
            self.confirm(verb, Answer::Nil);
        } else if names.is_empty() {
            self.outlet.send(&Answer::Error(format!("ERR wrong number of arguments for '{verb}' command")));
        }
        for name in names {
            let held = if by_pattern { &mut self.patterns } else { &mut self.channels };
            _ = if leaving { held.remove(&name) } else { held.insert(name.clone()) };
            self.confirm(verb, Answer::Bulk(name));
        }
    }

    fn confirm(&self, verb: &str, name: Answer) {
        self.outlet.send(&Answer::List(vec![Answer::bulk(verb), name, Answer::count(self.subscriptions())]));
    }

    fn deliver(&self, channel: &Word, message: &Word) {
        if self.channels.contains(channel) {
            self.outlet.send(&Answer::words(["message".into(), channel.clone(), message.clone()]));
        }
        for pattern in self.patterns.iter().filter(|pattern| glob::matches(pattern.bytes(), channel.bytes())) {
            self.outlet.send(&Answer::words(["pmessage".into(), pattern.clone(), channel.clone(), message.clone()]));
        }
    }
}
