//! What a log message means. Only its words count, since levels differ between versions.

use super::line::leading_digits;
use crate::evidence::{Actor, Flavour, Happening, Version};

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    StartUp(Step),
    CannotListen,
    ClusterId(&'a str),
    Forked {
        child: u32,
        to_save: bool,
    },
    Saved,
    SavedInBackground,
    ShuttingDown,
    /// The AOF was synced, or a last RDB is being written.
    SavingToStop,
    Goodbye,
    AllocationFailed,
    Crashed,
    /// The primary that a replica is connecting to.
    Following(&'a str),
    /// One of several lines that speak of one event.
    Part(Happening),
    /// The last of them.
    LastPart(Happening),
    Whole(Happening),
}

/// The steps of a start-up, in their order.
#[derive(Debug, PartialEq)]
pub enum Step {
    Banner,
    Version(Version),
    Port(u16),
    Initialised(Option<Version>),
    ReadingRdb,
    RdbAge { seconds: i64 },
    RdbKeys(u64),
    LoadedRdb,
    LoadedAof,
    Ready(Option<u16>),
}

const TROUBLES: &[(&str, &str)] = &[
    ("Background saving error", "A background save failed"),
    ("Background saving terminated by signal", "A background save was killed"),
    ("Can't save in background", "A background save could not begin"),
    ("Failed opening the RDB file", "A save could not open its file"),
    ("Failed opening the temp RDB file", "A save could not open its file"),
    ("Write error saving DB on disk", "A save could not be written"),
    ("Write error while saving DB", "A save could not be written"),
    ("Error writing to the AOF file", "The AOF could not be written"),
    ("Fatal error loading the DB", "The RDB file could not be loaded"),
    ("Short read or OOM loading DB", "The RDB file could not be loaded"),
    ("Can't handle RDB format version", "The RDB file is of a version that the server cannot load"),
    ("Bad file format reading the append only file", "The AOF could not be loaded"),
    ("Possible SECURITY ATTACK detected", "Someone sent HTTP to the server's port"),
    ("Deleting keys in dirty slot", "It dropped the keys of a slot that it had lost"),
    ("Connection with master lost", "It lost the link to its primary"),
    ("Connection with primary lost", "It lost the link to its primary"),
];

pub fn classify(text: &str) -> Option<Message<'_>> {
    let starts = |words: &str| opens(text, words);
    let any = |openings: &[&str]| openings.iter().any(|words| starts(words));
    let command = |name: &str| Happening::Command { name: name.into() };
    if let Some(step) = step(text) {
        return Some(Message::StartUp(step));
    }
    Some(match () {
        () if starts("DB saved on disk") => Message::Saved,
        () if starts("Background saving terminated with success") => Message::SavedInBackground,
        () if starts("Background ")
            && let Some(child) = number_after(text, " started by pid ") =>
        {
            Message::Forked { child, to_save: starts("Background saving") }
        }
        () if any(&["Failed listening on port", "Could not create server TCP", "Creating Server TCP listening"]) => {
            Message::CannotListen
        }
        () if any(&["No cluster configuration found, I'm ", "Node configuration loaded, I'm "]) => {
            Message::ClusterId(ids(text).next()?)
        }
        () if starts("User requested shutdown") => Message::ShuttingDown,
        () if any(&["Saving the final RDB snapshot", "Calling fsync() on the AOF"]) => Message::SavingToStop,
        () if word(text, 1) == "is" && text.contains(" is now ready to exit") => Message::Goodbye,
        () if starts("Out Of Memory allocating") => Message::AllocationFailed,
        () if any(&["=== ASSERTION FAILED", "!!! Software Failure", "Guru Meditation"]) => Message::Crashed,
        () if word(text, 2) == "crashed" => Message::Crashed,
        () if any(&["!!! Truncating the AOF", "Revert incomplete MULTI/EXEC"]) => {
            Message::Part(Happening::AofTruncated)
        }
        () if starts("AOF ") && text.contains("loaded anyway") => Message::LastPart(Happening::AofTruncated),
        () if starts("WARNING: the new maxmemory value set via CONFIG SET") => {
            Message::Whole(command("config set maxmemory"))
        }
        () if starts("Module ") && (text.contains("' loaded from ") || text.contains(" failed to load")) => {
            Message::Part(command("module load"))
        }
        () if any(&["FAILOVER requested to", "Manual failover user request", "Forced failover user request"]) => {
            Message::Whole(command("failover"))
        }
        () if starts("Executing user requested FAILOVER") => Message::Whole(command("sentinel failover")),
        () => return replication(text).or_else(|| sentinel(text).or_else(|| trouble(text)).map(Message::Whole)),
    })
}

pub fn step(text: &str) -> Option<Step> {
    let starts = |words: &str| opens(text, words);
    let version = |flavour: &str, number| {
        Version::parse(if flavour == "Valkey" { Flavour::Valkey } else { Flavour::Redis }, number)
    };
    Some(match () {
        () if starts("oO0Oo") => Step::Banner,
        () if text.ends_with("just started") => Step::Version(version(word(text, 0), word(text, 1))?),
        () if starts("Running mode=") => Step::Port(number_after(text, "port=")?),
        () if starts("Server initialized") => Step::Initialised(None),
        () if starts("Server started, ") => Step::Initialised(version(word(text, 2), word(text, 4))),
        () if starts("Loading RDB produced by") => Step::ReadingRdb,
        () if starts("RDB age ") => Step::RdbAge { seconds: number_after::<u32>(text, "age ")?.into() },
        () if starts("Done loading RDB") => Step::RdbKeys(number_after(text, "keys loaded: ")?),
        () if starts("DB loaded from disk") => Step::LoadedRdb,
        () if starts("DB loaded from ") || starts("Reading RDB ") || starts("Reading the remaining AOF") => {
            Step::LoadedAof
        }
        () if starts("Ready to accept connections") => Step::Ready(None),
        () if starts("The server is now ready to accept") => Step::Ready(number_after(text, "on port ")),
        () => return None,
    })
}

fn replication(text: &str) -> Option<Message<'_>> {
    let starts = |words: &str| opens(text, words);
    Some(match (word(text, 0), word(text, 1)) {
        _ if starts("Failover election won") => Message::Part(Happening::Promoted { offset: None }),
        _ if starts("Setting secondary replication ID") => {
            // The log gives the first byte that the node lacks.
            let offset = number_after::<u64>(text, "offset: ").map(|next| next.saturating_sub(1));
            Message::Part(Happening::Promoted { offset })
        }
        ("MASTER" | "PRIMARY", "MODE") => Message::LastPart(Happening::Promoted { offset: None }),
        _ if starts("Before turning into a ") || starts("Configuration change detected. Reconfiguring myself") => {
            Message::Part(Happening::Demoted { primary: None })
        }
        ("Connecting", "to") if matches!(word(text, 2), "MASTER" | "PRIMARY") => Message::Following(word(text, 3)),
        ("REPLICAOF" | "SLAVEOF", primary) if word(text, 2) == "enabled" => {
            Message::LastPart(Happening::Demoted { primary: Some(primary.into()) })
        }
        ("SLAVE" | "REPLICA", "OF") if word(text, 3) == "enabled" => {
            Message::LastPart(Happening::Demoted { primary: Some(word(text, 2).into()) })
        }
        _ if text.ends_with("Flushing old data") || text.ends_with("sync: Loading DB in memory") => {
            Message::Part(Happening::FullResync)
        }
        _ if text.ends_with("sync: Finished with success") || starts("DB reloaded by DEBUG RELOAD") => {
            Message::LastPart(Happening::FullResync)
        }
        _ if starts("Partial resynchronization not accepted: Requested offset for second ID") => {
            let bytes = number_after::<u64>(text, " was ")?.checked_sub(number_after(text, " up to ")?)?;
            Message::Whole(Happening::Diverged { bytes })
        }
        _ => return None,
    })
}

fn sentinel(text: &str) -> Option<Happening> {
    let words: Vec<_> = text.starts_with(['+', '-']).then(|| text.split(' ').collect())?;
    let remark = |text| Some(Happening::Remark { text });
    match words[..] {
        ["+switch-master", name, old_host, old_port, host, port, ..] => Some(Happening::Switched {
            name: name.into(),
            from: format!("{old_host}:{old_port}"),
            to: format!("{host}:{port}"),
        }),
        ["+sdown", "master", name, host, port, ..] => remark(format!("Sentinel lost {host}:{port}, primary of {name}")),
        ["+reboot", _, _, host, port, ..] => remark(format!("Sentinel saw that {host}:{port} had restarted")),
        ["+convert-to-slave", _, _, host, port, ..] => remark(format!("Sentinel made {host}:{port} a replica")),
        [event, "master", name, ..] if event.starts_with("-failover-abort") => {
            remark(format!("Sentinel gave up a failover of {name}"))
        }
        _ => None,
    }
}

fn trouble(text: &str) -> Option<Happening> {
    let closed = (text.starts_with("Client id=") && text.contains("output buffer limits"))
        .then_some("A client was closed for the size of its output buffer");
    let known = TROUBLES.iter().find(|(opening, _)| opens(text, opening)).map(|(_, said)| *said);
    known.or(closed).map(|said| Happening::Remark { text: said.into() })
}

/// The replication ids that a message gives as this node's own.
pub fn replication_ids(text: &str) -> impl Iterator<Item = &str> {
    const OPENINGS: &[&str] = &[
        "Setting secondary replication ID",
        "Replication backlog created",
        "Full resync from ",
        "Trying a partial resynchronization",
        "Master replication ID changed",
        "Primary replication ID changed",
    ];
    ids(if OPENINGS.iter().any(|words| opens(text, words)) { text } else { "" })
}

fn ids(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_hexdigit()).filter(|id| id.len() == 40 && id.bytes().any(|digit| digit != b'0'))
}

/// The client in `(user request from 'id=3 addr=10.0.0.7:5123 name=ops user=default')`.
pub fn requester(text: &str) -> Option<Actor> {
    let client = after(text, " request from '")?;
    let field = |name| {
        let value = client.trim_end_matches([')', '\'']).split(' ').find_map(|pair| pair.strip_prefix(name))?;
        (!value.is_empty() && value != "*redacted*").then(|| value.to_owned())
    };
    Some(Actor { address: field("addr="), name: field("name="), user: field("user="), ..Actor::default() })
}

/// Every line is tried against dozens of openings, and the first byte turns nearly all away without a call.
#[inline(always)]
fn opens(text: &str, words: &str) -> bool {
    text.as_bytes().first() == words.as_bytes().first() && text.starts_with(words)
}

fn word(text: &str, index: usize) -> &str {
    text.split_ascii_whitespace().nth(index).unwrap_or_default()
}

fn number_after<N: std::str::FromStr>(text: &str, words: &str) -> Option<N> {
    leading_digits(after(text, words)?).parse().ok()
}

/// As `split_once`, whose set-up costs more than a search of one line.
fn after<'t>(text: &'t str, words: &str) -> Option<&'t str> {
    Some(&text[memchr::memmem::find(text.as_bytes(), words.as_bytes())? + words.len()..])
}
