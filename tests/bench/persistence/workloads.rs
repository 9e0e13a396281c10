//! The commands from which the inputs are made.

use std::sync::LazyLock;

pub struct Workload {
    pub name: &'static str,
    pub steps: u64,
    /// The key of a step.
    pub key: fn(u64) -> String,
    /// The commands of a step, given its key. Their words hold no space.
    commands: fn(&str, u64) -> Vec<String>,
}

pub const SMALL: Workload = Workload { name: "1,000 mixed keys", steps: 1000, ..USUAL };
pub const USUAL: Workload = Workload { name: "mixed keys", steps: 3_000_000, key: short_name, commands: mixed };
pub const UNUSUAL: [Workload; 4] = [
    Workload { name: "large values", steps: 500, key: short_name, commands: large_value },
    Workload { name: "large collections", steps: 120, key: short_name, commands: large_collection },
    Workload { name: "long names", steps: 700_000, key: long_name, commands: short_value },
    Workload { name: "transactions on the key", steps: 600_000, key: |_| "jobs".into(), commands: transaction },
];

impl Workload {
    pub fn commands_of(&self, step: u64) -> Vec<String> {
        (self.commands)(&(self.key)(step), step)
    }

    pub fn asked_key(&self) -> String {
        (self.key)(self.steps - 1)
    }
}

/// Letters that do not compress, of up to 1 MiB, and others for each seed.
fn text(length: u64, seed: u64) -> &'static str {
    static LETTERS: LazyLock<String> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(1);
        (0..2 << 20).map(|_| random.alphanumeric()).collect()
    });
    &LETTERS[fastrand::Rng::with_seed(seed).usize(..1 << 20)..][..length as usize]
}

fn short_name(step: u64) -> String {
    format!("{}:{}", ["session", "cache:product", "cart"][step as usize % 3], step * 7919)
}

/// All of one length and with one ending, and compressed in an RDB.
fn long_name(step: u64) -> String {
    format!("views.cache.page.{}.{step:09}.{}en-gb.Europe/London", text(32, step), "filter=none&".repeat(12))
}

/// Mostly strings, some collections of each type, and a TTL on one key in three.
fn mixed(key: &str, step: u64) -> Vec<String> {
    let [one, two, three, four] = [0, 1, 2, 3].map(|part| move |length| text(length, 4 * step + part));
    let write = match step % 20 {
        0 | 1 => format!("HSET {key} name {} email {} token {} visits {step}", one(20), two(30), three(40)),
        2 => format!("RPUSH {key} {} {} {}", one(30), two(30), three(30)),
        3 => format!("SADD {key} {} {} {} {}", one(16), two(16), three(16), four(16)),
        4 => format!("ZADD {key} 1 {} 2.5 {} {step} {}", one(20), two(20), three(20)),
        5 if step % 100 == 5 => format!("XADD {key} * event {}", one(60)),
        _ => format!("SET {key} {}", one(40 + step % 149)),
    };
    [write].into_iter().chain((step % 3 == 1).then(|| format!("EXPIRE {key} 8640000"))).collect()
}

fn large_value(key: &str, step: u64) -> Vec<String> {
    vec![format!("SET {key} {}", text(20_000 + step * 7919 % 780_000, step))]
}

/// 50,000 members, in commands of 1,000.
fn large_collection(key: &str, step: u64) -> Vec<String> {
    let verb = ["HSET", "ZADD", "RPUSH", "SADD"][step as usize % 4];
    let member = |number: u64| match verb {
        "HSET" | "ZADD" => format!(" {number} {}", text(8 + number % 20, step << 20 | number)),
        _ => format!(" {}", text(8 + number % 20, step << 20 | number)),
    };
    let batch =
        |batch: u64| format!("{verb} {key}{}", (batch * 1000..(batch + 1) * 1000).map(member).collect::<String>());
    (0..50).map(batch).collect()
}

fn short_value(key: &str, step: u64) -> Vec<String> {
    vec![format!("SET {key} {} EX 8640000", text(20, step))]
}

/// A queue, which is the key asked about, and which is emptied and filled again all the time.
fn transaction(key: &str, step: u64) -> Vec<String> {
    let change = if step.is_multiple_of(4) { format!("LPOP {key} 3") } else { format!("RPUSH {key} {step}") };
    let job = format!("HSET job:{step} state queued payload {}", text(60, step));
    vec!["MULTI".into(), job, change, "INCR jobs:seen".into(), format!("DEL job:{}", step / 2), "EXEC".into()]
}
