//! The alias of each kind of name. It keeps what rules compare: equality, a key's slot, a file's place and ending.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::evidence::{Key, PLANTED_KEYS};
use crate::report::summary::prefix_of;

/// Parts of paths that are the same everywhere, among them those by which an intrusion is known.
const COMMON_NAMES: &str = "var lib log tmp etc run data home root spool www html .ssh cron crontab crontabs cron.d \
    cron.hourly cron.daily cron.weekly cron.monthly profile.d authorized_keys dump.rdb appendonly.aof appendonlydir . ..";
const COMMON_ENDINGS: &str = "manifest rdb aof base incr log gz tar json txt csv conf sock so php";
const SLOTS: usize = 16384;

pub(super) struct Aliases {
    salt: [u8; 32],
    /// For each cluster slot, a hash tag that leads to it. Empty outside a cluster.
    tags: Vec<String>,
    /// What has been replaced, as it would stand in a sentence.
    known: HashMap<String, String>,
}

impl Aliases {
    pub fn new(keeps_slots: bool) -> Result<Self> {
        let mut salt = [0; 32];
        let filled = File::open("/dev/urandom").and_then(|mut random| random.read_exact(&mut salt));
        filled.context("cannot redact without random numbers from /dev/urandom")?;
        let mut tags = vec![String::new(); if keeps_slots { SLOTS } else { 0 }];
        let (mut missing, mut number) = (tags.len(), 0_u32);
        while missing > 0 {
            let tag = format!("{number:x}");
            let place = &mut tags[usize::from(Key::from(tag.as_str()).slot())];
            if place.is_empty() {
                (*place, missing) = (format!("{{{tag}}}"), missing - 1);
            }
            number += 1;
        }
        Ok(Self { salt, tags, known: HashMap::new() })
    }

    pub fn known(&self, name: &str) -> Option<&str> {
        self.known.get(name).map(String::as_str)
    }

    fn hash(&self, kind: &str, name: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.salt).chain_update(kind).chain_update([0]).chain_update(name).finalize().into()
    }

    fn remember(&mut self, name: &str, alias: String) -> String {
        self.known.insert(name.into(), alias.clone());
        alias
    }

    /// `user-3f9a12c0`
    pub fn opaque(&mut self, kind: &str, name: &str) -> String {
        let alias = format!("{kind}-{}", hex::encode(&self.hash(kind, name.as_bytes())[..4]));
        if kind == "note" { alias } else { self.remember(name, alias) }
    }

    /// Keys that share a prefix still do, so that the summary by prefix means the same.
    pub fn key(&mut self, key: &Key) -> Key {
        if PLANTED_KEYS.iter().any(|planted| planted.as_bytes() == key.0) {
            return key.clone();
        }
        let tag = self.tags.get(usize::from(key.slot())).map_or("", String::as_str);
        let alias = format!("{}k{}{tag}", self.prefix(&key.0), hex::encode(&self.hash("key", &key.0)[..8]));
        // A name with spaces stands in a sentence as several words, none of which may be kept.
        for word in key.to_string().split(' ') {
            self.known.entry(super::sentence::split(word).1.into()).or_insert_with(|| alias.clone());
        }
        self.remember(&key.to_string(), alias).as_str().into()
    }

    fn prefix(&self, name: &[u8]) -> String {
        match prefix_of(name) {
            [] => String::new(),
            prefix => format!("p{}:", hex::encode(&self.hash("prefix", prefix)[..4])),
        }
    }

    pub fn pattern(&mut self, pattern: &Key) -> Key {
        let alias = match pattern.0.strip_suffix(b"*") {
            Some(start) if start == prefix_of(start) => self.prefix(start),
            _ => format!("g{}", hex::encode(&self.hash("pattern", &pattern.0)[..4])),
        };
        self.remember(&pattern.to_string(), alias + "*").as_str().into()
    }

    /// Run, replication and cluster ids are random, so they name nothing.
    pub fn id(&mut self, id: &str) -> String {
        if id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            id.into()
        } else {
            self.opaque("id", id)
        }
    }

    /// A public IPv4 address becomes one from the reserved block 240.0.0.0/4, since rules ask whether it is public.
    pub fn host(&mut self, host: &str) -> String {
        let host = host.trim_matches(['[', ']']);
        match host.parse() {
            Ok(IpAddr::V4(ip)) if !ip.is_private() && !ip.is_loopback() => {
                let [a, b, c, d, ..] = self.hash("host", host.as_bytes());
                self.remember(host, Ipv4Addr::new(a | 0xf0, b, c, d).to_string())
            }
            _ => self.opaque("host", host),
        }
    }

    /// The port is kept: it ties a log to its server.
    pub fn address(&mut self, address: &str) -> String {
        let alias = match address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
            _ if address.starts_with('/') => self.path(address),
            Some((host, port)) => format!("{}:{port}", self.host(host)),
            None => self.host(address),
        };
        self.remember(address, alias)
    }

    pub fn path(&mut self, path: &str) -> String {
        if path == "standard input" {
            return path.into();
        }
        let alias = Vec::from_iter(path.split('/').map(|name| self.file(name))).join("/");
        self.remember(path, alias)
    }

    fn file(&mut self, name: &str) -> String {
        let is_among = |list: &str, word: &str| list.split_ascii_whitespace().any(|listed| listed == word);
        let is_common_ending =
            |ending: &str| is_among(COMMON_ENDINGS, ending) || ending.parse::<u8>().is_ok_and(|n| n < 100);
        let mut stem = name;
        while let Some((shorter, ending)) = stem.rsplit_once('.')
            && !is_among(COMMON_NAMES, stem)
            && is_common_ending(ending)
            // The numbers of an address are not a rotated file's.
            && !(shorter.ends_with(|c: char| c.is_ascii_digit()) && ending.parse::<u8>().is_ok())
        {
            stem = shorter;
        }
        let alias = match stem.is_empty() || is_among(COMMON_NAMES, stem) {
            true => name.into(),
            false => format!("file-{}{}", hex::encode(&self.hash("file", stem.as_bytes())[..4]), &name[stem.len()..]),
        };
        // A file may be called as one of keycase's own words is; the sentences then keep the word.
        if name.contains('.') { self.remember(name, alias) } else { alias }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_keeps_its_slot_and_its_kin_and_two_runs_share_nothing() {
        let (mut aliases, mut other) = (Aliases::new(true).unwrap(), Aliases::new(false).unwrap());
        let keys = ["cart:1", "cart:2", "{user}:7", "", "\u{1b}{"].map(Key::from);
        let hidden = keys.clone().map(|key| aliases.key(&key));
        assert_eq!(hidden.each_ref().map(Key::slot), keys.each_ref().map(Key::slot));
        assert_eq!(prefix_of(&hidden[0].0), prefix_of(&hidden[1].0));
        assert_ne!(prefix_of(&hidden[0].0), prefix_of(&hidden[2].0));
        assert!(crate::files::glob::matches(&aliases.pattern(&"cart:*".into()).0, &hidden[0].0));
        assert_ne!(prefix_of(&other.key(&keys[0]).0), prefix_of(&hidden[0].0));
    }

    #[test]
    fn a_file_is_still_the_one_that_its_server_names() {
        let mut aliases = Aliases::new(false).unwrap();
        let (dir, name) = (aliases.path("/srv/acme/data"), aliases.path("acme.aof"));
        assert_eq!(aliases.path("/srv/acme/data/acme.aof.manifest"), format!("{dir}/{name}.manifest"));
        assert!(!format!("{dir}{name}{}", aliases.path("10.1.2.3.log")).contains("acme"));
        assert!(!aliases.path("10.1.2.3.log").contains(".3"));
        assert_eq!(aliases.path("/var/spool/cron"), "/var/spool/cron");
    }
}
