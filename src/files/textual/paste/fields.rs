//! Finds INFO's headings and fields in lines that have been through a chat, a log or a Python prompt.

use std::sync::LazyLock;

use regex::Regex;

use crate::files::textual::lines::{self, pattern};

/// Fields that are kept if their value is a number. Anything else with a colon in it may be someone's secret.
const NUMBERED: &[&str] = &[
    "acl_access_denied_",
    "aof_",
    "blocked_clients",
    "client_",
    "cluster_enabled",
    "configured_hz",
    "connected_",
    "current_eviction_",
    "evicted_",
    "expired_",
    "keyspace_",
    "lazyfree",
    "loading",
    "lru_clock",
    "master_",
    "maxmemory",
    "mem_",
    "min_slaves_",
    "process_id",
    "pubsub_",
    "rdb_",
    "rejected_",
    "repl_",
    "replica_",
    "second_repl_",
    "server_time_usec",
    "slave_",
    "sync_",
    "tcp_port",
    "total_",
    "uptime_in_",
    "used_cpu_sys",
    "used_memory",
];
const WORDED: &[&str] = &[
    "aof_last_bgrewrite_status",
    "aof_last_write_status",
    "cache_mode",
    "dragonfly_version",
    "master_failover_state",
    "master_host",
    "master_link_status",
    "master_replid",
    "master_replid2",
    "maxmemory_policy",
    "paused_actions",
    "rdb_last_bgsave_status",
    "redis_mode",
    "redis_version",
    "role",
    "run_id",
    "server_mode",
    "server_name",
    "valkey_version",
];
const HEADINGS: &[&str] = &[
    "Server",
    "Clients",
    "Memory",
    "Persistence",
    "Stats",
    "Replication",
    "CPU",
    "Modules",
    "Commandstats",
    "Errorstats",
    "Latencystats",
    "Cluster",
    "Keyspace",
    "Keysizes",
    "Sentinel",
    "Threads",
    "TLS",
    "Cluster Info",
    "Scripting Engines",
];
/// Of a value that is held over until the line that ends it.
const MOST_HELD_BYTES: usize = 4096;

#[derive(Debug, PartialEq)]
pub enum Token {
    Heading(String),
    Field(String, String),
    /// Something of INFO's shape that is not kept.
    Other,
    Cut,
    /// The brace that ends a dictionary.
    End,
}

#[derive(Default)]
pub struct Tokeniser {
    /// The unfinished end of a line of escaped INFO, which was wrapped.
    wrapped: Option<String>,
    /// The unfinished entry of a nested dictionary.
    nested: Option<String>,
}

impl Tokeniser {
    /// Each token with its column. None come of a line of prose.
    pub fn tokens(&mut self, line: &str) -> Vec<(usize, Token)> {
        static ESCAPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\r\\+n|:[0-9a-z.]+\\+n[a-z#\\]"));
        let text = lines::bare(line);
        let goes_on = self.wrapped.is_some() && (text.contains('\\') || !(text.is_empty() || text.contains(' ')));
        if goes_on || (text.contains('\\') && ESCAPED.is_match(text)) {
            return self.escaped(text).into_iter().map(|token| (0, token)).collect();
        }
        let mut tokens: Vec<_> = self.finish().into_iter().map(|token| (0, token)).collect();
        if self.nested.is_some() || text.contains("':") || text.contains("\":") || text == "}" {
            tokens.extend(self.entries(text).into_iter().map(|token| (0, token)));
        } else {
            tokens.extend(plain(line));
        }
        tokens
    }

    /// What was held over.
    pub fn finish(&mut self) -> Vec<Token> {
        let last = self.wrapped.take().unwrap_or_default();
        plain(last.split(['"', '\'', '\\']).next().unwrap_or_default()).into_iter().map(|(_, token)| token).collect()
    }

    fn escaped(&mut self, text: &str) -> Vec<Token> {
        static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\+r)?\\+n"));
        let joined = self.wrapped.take().unwrap_or_default() + text;
        let mut pieces: Vec<_> = BREAK.split(&joined).collect();
        let last = pieces.pop().unwrap_or_default();
        self.wrapped = Some(last.to_owned()).filter(|last| last.len() < MOST_HELD_BYTES);
        let inside = pieces.into_iter().map(|piece| piece.rsplit(['"', '\'']).next().unwrap_or_default());
        let mut tokens: Vec<_> = inside.flat_map(plain).map(|(_, token)| token).chain([Token::Other]).collect();
        if last.contains(['"', '\'']) {
            tokens.extend(self.finish());
        }
        tokens
    }

    /// A Python dictionary, or JSON.
    fn entries(&mut self, text: &str) -> Vec<Token> {
        static ENTRY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"['"]([\w|.-]+)['"]\s*:\s*(\{[^{}]*\}|'[^']*'|"[^"]*"|[^,{}\s]+)|\.\.\.|…|\}"#));
        static OPEN: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"['"](?:db[0-9]*|slave[0-9]+|(?:cmd|error)stat_[^'"]+)['"]\s*:\s*\{[^}]*$"#));
        let joined = self.nested.take().unwrap_or_default() + text;
        let open = OPEN.find(&joined).map_or(joined.len(), |open| open.start());
        self.nested = Some(joined[open..].to_owned()).filter(|held| (1..MOST_HELD_BYTES).contains(&held.len()));
        let token = |entry: regex::Captures<'_>| match entry.get(1).zip(entry.get(2)) {
            Some((name, value)) => match value.as_str().strip_prefix('{') {
                Some(parts) => field(name.as_str(), &parts.replace(['\'', '"', ' ', '}'], "").replace(':', "=")),
                None => field(name.as_str(), value.as_str().trim_matches(['\'', '"'])),
            },
            None if &entry[0] == "}" => Token::End,
            None => Token::Cut,
        };
        ENTRY.captures_iter(&joined[..open]).map(token).chain([Token::Other]).collect()
    }
}

fn plain(line: &str) -> Vec<(usize, Token)> {
    let text = lines::bare(line);
    if lines::marks_a_cut(text) {
        return vec![(0, Token::Cut)];
    }
    if let Some(heading) = HEADINGS.iter().find(|heading| **heading == text.trim_matches(['*', '\\', '#', ' '])) {
        return vec![(0, Token::Heading((*heading).into()))];
    }
    let column = |word: &str| word.as_ptr() as usize - line.as_ptr() as usize;
    let (mut tokens, mut words) = (Vec::new(), line.split_ascii_whitespace().peekable());
    while let Some(word) = words.next() {
        let token = match word.trim_matches(['`', '*', '>', '|', '"']).split_once(':') {
            None if word == "#" && words.peek().is_some_and(|next| next.starts_with(char::is_uppercase)) => {
                let title = std::iter::from_fn(|| words.next_if(|next| next.starts_with(char::is_uppercase)));
                Token::Heading(title.collect::<Vec<_>>().join(" "))
            }
            None if matches!(word, "..." | "…") => Token::Cut,
            Some((name, value)) if name.starts_with(|c: char| c.is_ascii_lowercase()) => {
                let name = if name.contains('\\') { &name.replace("\\_", "_") } else { name };
                match (value, words.peek().map(|next| field(name, next))) {
                    ("", Some(spaced @ Token::Field(..))) if name.contains('_') || name.starts_with("db") => spaced,
                    ("", _) if !name.contains('_') => continue,
                    _ => field(name, value),
                }
            }
            _ => continue,
        };
        tokens.push((column(word), token));
    }
    tokens
}

fn field(name: &str, value: &str) -> Token {
    let value = value.trim_end_matches([',', ';']);
    let numbered = |prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.bytes().all(|it| it.is_ascii_digit()));
    let is_table = numbered("db") || name.starts_with("cmdstat_") || name.starts_with("errorstat_");
    let is_word = !value.is_empty() && value.len() < 300 && !value.contains("..") && value.is_ascii();
    let kept = match name {
        "run_id" | "master_replid" | "master_replid2" => {
            value.len() == 40 && value.bytes().all(|it| it.is_ascii_hexdigit())
        }
        _ if is_table || numbered("slave") => is_word && value.contains('='),
        _ if WORDED.contains(&name) => is_word,
        _ => value.parse::<f64>().is_ok() && NUMBERED.iter().any(|family| name.starts_with(family)),
    };
    match () {
        () if kept => Token::Field(name.into(), value.into()),
        () if is_table => Token::Cut,
        () => Token::Other,
    }
}
