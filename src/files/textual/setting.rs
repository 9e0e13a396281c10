//! A setting's name and value, as CONFIG GET gives them.

use crate::evidence::SETTINGS;

const BUFFER_LIMITS: [(&str, &str); 3] =
    [("normal", "0 0 0"), ("slave", "268435456 67108864 60"), ("pubsub", "33554432 8388608 60")];
/// The classes of keyspace events that `A` stands for on every version.
const EVENT_CLASSES: &str = "g$lshzxet";

/// The name of a setting that evidence may hold, also under its older name.
pub fn name(text: &str) -> Option<&'static str> {
    let today = text.contains("slave").then(|| text.replace("slave", "replica"));
    SETTINGS.iter().copied().find(|name| name.eq_ignore_ascii_case(today.as_deref().unwrap_or(text)))
}

/// `None` if the setting cannot have this value. That keeps a stray line, such as a password, from passing for one.
pub fn value(name: &str, text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    let words: Vec<_> = lower.split_whitespace().collect();
    let number = || text.parse::<i64>().ok();
    match name {
        "maxmemory-clients" if text.strip_suffix('%').is_some_and(|share| share.parse::<u8>().is_ok()) => Some(lower),
        "maxmemory" | "maxmemory-clients" | "repl-backlog-size" => bytes(&lower).map(|bytes| bytes.to_string()),
        "maxmemory-policy" => {
            (lower.ends_with("eviction") || lower.starts_with("allkeys-") || lower.starts_with("volatile-"))
                .then_some(lower.clone())
                .filter(|policy| policy.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))
        }
        "appendfsync" => matches!(lower.as_str(), "always" | "everysec" | "no").then_some(lower),
        "appendonly" | "aof-timestamp-enabled" | "protected-mode" => switch(lower),
        _ if name.starts_with("lazyfree-") || name.starts_with("replica-") => switch(lower),
        "save" => (words.len() % 2 == 0 && words.iter().all(|it| it.parse::<u64>().is_ok())).then(|| words.join(" ")),
        "client-output-buffer-limit" => buffer_limits(&words),
        "notify-keyspace-events" => event_flags(text),
        "dir" => text.starts_with('/').then(|| format!("/{}", text.trim_matches('/'))),
        "dbfilename" | "appendfilename" | "appenddirname" => {
            (!text.is_empty() && !text.contains(['/', ' ']) && self::name(text).is_none()).then(|| text.into())
        }
        "bind" => {
            let is_address = |word: &&str| word.contains(['.', ':', '*']) || *word == "localhost";
            words.iter().all(is_address).then(|| words.join(" "))
        }
        "hz" => number().map(|hz| hz.clamp(1, 500).to_string()),
        _ => number().map(|number| number.to_string()),
    }
}

fn switch(lower: String) -> Option<String> {
    matches!(lower.as_str(), "yes" | "no").then_some(lower)
}

/// `1k` is a thousand and `1kb` is 1,024.
fn bytes(lower: &str) -> Option<u64> {
    let (digits, unit) = lower.split_at(lower.bytes().take_while(u8::is_ascii_digit).count());
    let base: u64 = if unit.ends_with('b') { 1024 } else { 1000 };
    let power = ["", "k", "m", "g"].iter().position(|letter| *letter == unit.strip_suffix('b').unwrap_or(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(base.pow(power as u32))
}

fn buffer_limits(words: &[&str]) -> Option<String> {
    let mut limits = BUFFER_LIMITS.map(|(class, limit)| format!("{class} {limit}"));
    for group in words.chunks(4) {
        let &[class, hard, soft, seconds] = group else { return None };
        let class = if class == "replica" { "slave" } else { class };
        let index = BUFFER_LIMITS.iter().position(|(name, _)| *name == class)?;
        limits[index] = format!("{class} {} {} {}", bytes(hard)?, bytes(soft)?, seconds.parse::<u64>().ok()?);
    }
    (!words.is_empty()).then(|| limits.join(" "))
}

fn event_flags(text: &str) -> Option<String> {
    const ORDER: &str = "Ag$lshzxetdanocSTIVKEm";
    let implied = |flag| text.contains('A') && (EVENT_CLASSES.contains(flag) || flag == 'd');
    let flags = ORDER.chars().filter(|&flag| text.contains(flag) && !implied(flag));
    text.chars().all(|flag| ORDER.contains(flag)).then(|| flags.collect())
}
