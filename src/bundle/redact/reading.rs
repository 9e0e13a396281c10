//! Keeps of a reading the numbers and the server's own fixed words, and drops every field that it does not know.

use std::net::IpAddr;

use super::alias::Aliases;
use crate::evidence::Reading;

/// The first words of the server's own fields. A module may name its fields after the user's indexes.
const FAMILIES: &str = "acl active allocator aof async blocked client clients cluster cmdstat configured connected \
    current db dragonfly evicted expire expired hz instantaneous io keyspace latest lazyfree lazyfreed loading lru \
    master maxclients maxmemory mem min own process pubsub rdb redis rejected repl replica role run second server slave \
    sync tcp total tracking uptime used valkey";
const WORDED_FIELDS: [&str; 5] = ["role", "_mode", "_policy", "_status", "_state"];

pub(super) fn redact(reading: &mut Reading, aliases: &mut Aliases) {
    reading.fields =
        reading.fields.iter().filter_map(|(name, value)| Some((name, field(name, value, aliases)?))).collect();
    for (name, value) in &mut reading.settings {
        *value = setting(name, value, aliases);
    }
    // A script can reply with any text as its error code.
    if let Some(errors) = &mut reading.errors {
        errors.retain(|code, _| ERROR_CODES.split_ascii_whitespace().any(|known| known == code));
    }
}

const ERROR_CODES: &str = "ASK BUSY BUSYKEY CLUSTERDOWN CROSSSLOT ERR EXECABORT LOADING MASTERDOWN MISCONF MOVED NOAUTH \
    NOPERM NOREPLICAS NOSCRIPT OOM READONLY REDIRECT TRYAGAIN WRONGPASS WRONGTYPE";

fn is_number(value: &str) -> bool {
    value.trim_end_matches('%').parse::<f64>().is_ok_and(f64::is_finite) && value.len() <= 24
}

fn is_word(value: &str) -> bool {
    value.len() <= 32 && value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
}

fn field(name: &str, value: &str, aliases: &mut Aliases) -> Option<String> {
    let family = name.split('_').next()?.trim_end_matches(|c: char| c.is_ascii_digit());
    FAMILIES.split_ascii_whitespace().find(|known| *known == family)?;
    let is_version = name.ends_with("_version") && value.trim_start_matches("df-v").split('.').all(is_number);
    match name {
        "run_id" | "master_replid" | "master_replid2" => Some(aliases.id(value)),
        "master_host" => Some(aliases.host(value)),
        _ if is_number(value) || is_version => Some(value.into()),
        _ if is_word(value) && WORDED_FIELDS.iter().any(|ending| name.ends_with(ending)) => Some(value.into()),
        _ => {
            let part = |pair: &str| match pair.split_once('=')? {
                ("ip", host) => Some(format!("ip={}", aliases.host(host))),
                ("state", state) if is_word(state) => Some(pair.into()),
                (name, number) => (is_word(name) && is_number(number)).then(|| pair.into()),
            };
            Some(Vec::from_iter(value.split(',').filter_map(part)).join(",")).filter(|parts| !parts.is_empty())
        }
    }
}

fn setting(name: &str, value: &str, aliases: &mut Aliases) -> String {
    let is_loopback = |host: &str| host.trim_start_matches('-').parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    match name {
        "dir" | "dbfilename" | "appendfilename" | "appenddirname" => aliases.path(value),
        // Rules ask only whether it listens on loopback alone.
        "bind" if value.split(' ').all(is_loopback) => "::1".into(),
        "bind" => aliases.opaque("host", value),
        "notify-keyspace-events" => value.into(),
        _ if value
            .split(' ')
            .all(|word| is_word(word.trim_start_matches(|c: char| c.is_ascii_digit())) || is_number(word)) =>
        {
            value.into()
        }
        _ => aliases.opaque("name", value),
    }
}
