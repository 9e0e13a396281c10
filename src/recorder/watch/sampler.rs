//! What is asked of a node over its second connection: readings, the slow log, and our buffer's size.

use std::collections::BTreeSet;

use super::clock::{self, Clock};
use super::{Options, guard};
use crate::evidence::{Event, Moment, Reading, SETTINGS, Span};
use crate::live::link::{LinkError, Reply};
use crate::live::request::{Request, Verb};
use crate::live::session::{self, Session};
use crate::live::slowlog;
use crate::recorder::store::sample::HASHES_WITH_FIELD_TTL;

/// Fields that change at every reading and that no verdict reads, by how their names begin.
const NOISE: [&str; 17] = [
    "active_defrag",
    "allocator_",
    "eventloop_",
    "instantaneous_",
    "io_thread",
    "lru_clock",
    "mem_fragmentation",
    "rss_overhead",
    "total_reads",
    "total_writes",
    "used_memory_dataset_perc",
    "used_memory_peak_perc",
    "reply_buffer_",
    "executable",
    "config_file",
    "avg_pipeline",
    "total_client_processing",
];
/// Entries hold values and can be large, so a flood of them is not fetched whole.
const MOST_SLOW_ENTRIES: i64 = 32;

pub struct Sampler {
    pub session: Session,
    /// The newest slow-log entry that is not news.
    slow_id: Option<i64>,
}

/// A reading, and by when on the server's clock all of it had been read.
pub struct Taken {
    pub reading: Reading,
    pub until: Moment,
    pub slow: Vec<Event>,
}

impl Sampler {
    pub fn new(session: Session) -> Self {
        Self { session, slow_id: None }
    }

    fn exchange_allowed(&mut self, mut requests: Vec<Request>) -> Result<Vec<(Verb, Reply)>, LinkError> {
        requests.retain(|request| self.session.allows(request.verb()));
        Ok(requests.iter().map(Request::verb).zip(self.session.exchange(&requests)?).collect())
    }

    /// `None` while a script keeps the server from answering.
    pub fn sample(&mut self, clock: &Clock, options: &Options) -> Result<Option<Taken>, LinkError> {
        let mut requests = Session::reading_requests();
        requests.retain(|request| request.verb() == Verb::Info);
        if self.session.opening.version().is_some_and(|version| version.has_redis(7, 0)) {
            requests.push(SETTINGS.iter().fold(Verb::ConfigGet.bare(), Request::and));
        } else {
            requests.extend(SETTINGS.iter().map(|name| Verb::ConfigGet.with(name)));
        }
        requests.push(Verb::SlowlogGet.with("1"));
        let sent = clock::local_micros();
        let answers = self.exchange_allowed(requests)?;
        let received = clock::local_micros();
        if answers.iter().any(|(_, reply)| reply.error_code() == Some("BUSY")) {
            return Ok(None);
        }
        let replies_to = |wanted| answers.iter().filter(move |(verb, _)| *verb == wanted).map(|(_, reply)| reply);

        let info: Vec<_> = replies_to(Verb::Info).cloned().collect();
        let mut reading = session::parse_reading(&info, Span::new(Moment(sent / 1000), Moment(received / 1000)));
        reading.fields.retain(|name| !NOISE.iter().any(|noise| name.starts_with(noise)));
        if let Some(count) = hashes_with_field_ttl(&info) {
            reading.set_field(HASHES_WITH_FIELD_TTL, count);
        }
        for (name, value) in replies_to(Verb::ConfigGet).flat_map(Reply::pairs) {
            reading.set(&name, &value.text().unwrap_or_default());
        }
        if let Some(server) = reading.number("server_time_usec") {
            clock.observe(sent, server as i64, received);
        }
        let until = clock.latest();
        let newest = replies_to(Verb::SlowlogGet).flat_map(slowlog::parse).collect();
        Ok(Some(Taken { reading, until, slow: self.slow_events(newest, options)? }))
    }

    fn slow_events(&mut self, mut entries: Vec<slowlog::Entry>, options: &Options) -> Result<Vec<Event>, LinkError> {
        let newest = |entries: &[slowlog::Entry]| entries.last().map_or(-1, |entry| entry.id);
        let known = *self.slow_id.get_or_insert(newest(&entries));
        let fresh = newest(&entries).saturating_sub(known);
        if fresh > 1 {
            // A few more, for those logged since.
            let count = fresh.saturating_add(4).min(MOST_SLOW_ENTRIES);
            entries = slowlog::parse(&self.session.ask(Verb::SlowlogGet.with(count.to_string()))?);
        }
        self.slow_id = Some(known.max(newest(&entries)));
        Ok(entries
            .iter()
            .filter(|entry| entry.id > known)
            .flat_map(|entry| entry.events(|key| options.wants(key)))
            .collect())
    }

    /// Whether nothing has changed since the reading that would cast doubt on a `del`.
    pub fn is_steady(&mut self, last: &Reading) -> Result<bool, LinkError> {
        let (now, _) = self.glance(vec![Verb::Info.with("replication"), Verb::Info.with("stats")])?;
        Ok(["role", "master_replid2", "expired_subkeys", "expired_fields"]
            .iter()
            .all(|field| now.text(field) == last.text(field)))
    }

    /// The size of a client's output buffer, with the memory figures of that moment. Where clients cannot be
    /// listed, the size of all their buffers stands in for it if `is_lagging`.
    pub fn buffer(&mut self, client_id: Option<&str>, is_lagging: bool) -> Result<(u64, Reading), LinkError> {
        let listing = client_id.map(|id| Verb::ClientList.with("ID").and(id));
        let (memory, listed) = self.glance([Verb::Info.with("memory")].into_iter().chain(listing).collect())?;
        let all_clients = memory.number("mem_clients_normal").filter(|_| is_lagging).unwrap_or(0);
        Ok((listed.map_or(all_clients, |line| guard::buffer_bytes(&line).unwrap_or(0)), memory))
    }

    /// The INFO replies as a reading, and the text of the one other reply.
    fn glance(&mut self, requests: Vec<Request>) -> Result<(Reading, Option<String>), LinkError> {
        let (mut reading, mut other) = (Reading::default(), None);
        for (verb, reply) in self.exchange_allowed(requests)? {
            match verb {
                Verb::Info => reading.absorb_info(&reply.text().unwrap_or_default()),
                _ => other = reply.text().map(Into::into),
            }
        }
        Ok((reading, other))
    }

    /// The cluster's members, roles and slots, without what changes at each heartbeat.
    pub fn cluster_shape(&mut self) -> Result<BTreeSet<String>, LinkError> {
        let (_, nodes) = self.glance(vec![Verb::ClusterNodes.bare()])?;
        let lasting = |line: &str| {
            let words = line.split(' ').enumerate().filter(|(index, _)| matches!(index, 0 | 1 | 3 | 8..));
            words.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
        };
        Ok(nodes.unwrap_or_default().lines().map(lasting).collect())
    }
}

fn hashes_with_field_ttl(info: &[Reply]) -> Option<u64> {
    let section = info.iter().filter_map(Reply::text).find(|section| section.starts_with("# Keyspace"))?;
    let of_db = |line| {
        Reading::part(line, "subexpiry").or(Reading::part(line, "keys_with_volatile_items"))?.parse::<u64>().ok()
    };
    Some(section.lines().filter_map(of_db).fold(0, u64::saturating_add))
}
