//! A command as someone typed it: at redis-cli's prompt, or as its arguments in a shell.

use std::sync::LazyLock;

use regex::Regex;

use crate::files::textual::lines::{self, pattern};
use crate::files::textual::words;

/// After a lone `>`, which also marks a quotation, only these are taken for commands.
const COMMON: &[&str] = &[
    "config", "dbsize", "del", "exists", "expire", "flushall", "flushdb", "get", "hgetall", "hset", "info", "pttl",
    "select", "set", "setex", "slowlog", "time", "ttl", "type", "unlink",
];
/// redis-cli's options that take a value.
const WITH_VALUE: &[&str] = &[
    "-h",
    "-p",
    "-s",
    "-a",
    "-u",
    "-n",
    "-r",
    "-i",
    "-t",
    "-d",
    "-D",
    "-X",
    "--user",
    "--pass",
    "--sni",
    "--cacert",
    "--cacertdir",
    "--cert",
    "--key",
];

/// Its words include values and passwords, so it has no `Debug`.
pub struct Prompt {
    pub address: Option<String>,
    /// `None` if the prompt does not show it.
    pub db: Option<u32>,
    pub words: Vec<Vec<u8>>,
    /// The output went through another program.
    pub filtered: bool,
}

pub fn parse(line: &str) -> Option<Prompt> {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x-u) ^ (?: (?:redis|valkey|keydb)\ )?
              (?: (?<address> [\w.-]+:\d+ | \[?[0-9a-f:]+\]?:\d+ | /[\w./-]+ ) | redis | valkey | not\ connected )
              (?: \[(?<db>\d+)\] )? (?: \([\w\ ]+\) )? (?: > | &gt; )",
        )
    });
    // Every prompt ends in `>` or `&gt;`, and every client's name in `-cli`. Few lines of a log hold any.
    memchr::memchr3(b'>', b'&', b'-', line.as_bytes())?;
    let text = lines::bare(line);
    let typed = |command: &str| {
        words::split(command)
            .filter(|_| !command.contains(['“', '”', '‘', '’']))
            .or_else(|| words::split(&words::straightened(command)))
    };
    if let Some(found) = PROMPT.is_match(text).then(|| PROMPT.captures(text)).flatten() {
        let address = found.name("address").map(|address| address.as_str().to_owned());
        let db = found.name("db").and_then(|db| db.as_str().parse().ok()).or(address.as_ref().map(|_| 0));
        return Some(Prompt {
            address,
            db,
            words: typed(&text[found[0].len()..]).unwrap_or_default(),
            filtered: false,
        });
    }
    let verb = text.split(' ').next().unwrap_or_default();
    if line.trim_start_matches([' ', '`']).starts_with('>') && COMMON.iter().any(|it| it.eq_ignore_ascii_case(verb)) {
        return Some(Prompt { address: None, db: None, words: typed(text)?, filtered: false });
    }
    in_a_shell(text)
}

fn in_a_shell(text: &str) -> Option<Prompt> {
    static PROGRAM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[ /$#%])(?:redis|valkey|keydb)-cli "));
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:[^"']*[$#%❯>](?: [^"']*)?|(?:\.?/|docker |kubectl |sudo )[^"']*|)$"#));
    let program = PROGRAM.find(text)?;
    if !START.is_match(text[..=program.start()].trim_end_matches(|c: char| c.is_alphabetic() || c == ' ')) {
        return None;
    }
    let mut arguments = shlex::split(&words::straightened(&text[program.end()..]))?.into_iter().peekable();
    let (mut host, mut port) = (String::from("127.0.0.1"), String::from("6379"));
    let mut prompt = Prompt { address: None, db: Some(0), words: Vec::new(), filtered: false };
    while let Some(option) = arguments.next_if(|argument| argument.starts_with('-')) {
        let value = if WITH_VALUE.contains(&option.as_str()) { arguments.next()? } else { String::new() };
        match option.as_str() {
            "-h" => host = value,
            "-p" => port = value,
            "-n" => prompt.db = value.parse().ok(),
            "-s" => prompt.address = Some(value),
            "-u" => match url::Url::parse(&value).ok().filter(|url| !url.path().contains('@')) {
                Some(url) => {
                    (host, port) = (url.host_str().unwrap_or_default().into(), url.port().unwrap_or(6379).to_string());
                    prompt.db = url.path().trim_start_matches('/').parse().ok().or(prompt.db);
                }
                None => (host, prompt.db) = (String::new(), None),
            },
            _ => {}
        }
    }
    prompt.address = prompt.address.or_else(|| (!host.is_empty()).then(|| format!("{host}:{port}")));
    let is_shell = |argument: &String| argument.starts_with(['|', '>', ';', '&']) || argument.starts_with("2>");
    let arguments: Vec<_> = arguments.collect();
    prompt.filtered = text[program.end()..].contains('|');
    prompt.words = arguments.into_iter().take_while(|it| !is_shell(it)).map(String::into_bytes).collect();
    if prompt.words.first().is_some_and(|verb| verb.to_ascii_lowercase().starts_with(b"info|")) {
        prompt.words = vec![b"info".to_vec()];
    }
    Some(prompt)
}
