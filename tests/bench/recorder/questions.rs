//! Questions to a recording that is half removals, beside a search of the same events in a subscriber's log; and
//! saving and showing a case, beside tar.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::process::Command;

use keycase::phrase::{bytes, count};

use super::{ROUNDS, Running, assert_kept_up, folder_bytes, recorded_removals};
use crate::stage::running;
use crate::support::{Keycase, Server, newest_build};
use crate::table;
use crate::timing::{shell, side_by_side};

const USUAL_EVENTS: usize = 5_000_000;
const NAMES: usize = 1_000_000;
/// The events of one round then fit in what the server sends to a client in one turn.
const KEYS_A_COMMAND: usize = 250;
const LISTED_KEYS: usize = 10_000;

/// What is asked, the command, and the arguments with which grep finds the same events.
const QUESTIONS: [(&str, &str, &str); 8] = [
    ("`why`, a key deleted at the very start", "why early", r#"-F '"early"'"#),
    ("`why`, a key that is in no segment", "why absent", r#"-F '"absent"'"#),
    ("`why`, a key that is in every segment", "why hot", r#"-F '"hot"'"#),
    ("`why`, an ordinary key", "why cache:product:42", r#"-F '"cache:product:42"'"#),
    ("`timeline`, an ordinary key", "timeline cache:product:42", r#"-F '"cache:product:42"'"#),
    ("`why` with no key", "why", r#"-cF ':del"'"#),
    ("`why --match`", "why --match cache:product:*7", r#"-c ':del","cache:product:.*7"'"#),
    ("`why`, 10,000 keys", "why --keys-from keys", "-Ff quoted-keys"),
];

pub fn run() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &["notify-keyspace-events AE"]));
    let mut names: Vec<_> = (0..NAMES).map(|n| format!("cache:product:{n}")).collect();
    fs::write(keycase.path("keys"), names[..LISTED_KEYS].join("\n")).unwrap();
    let quoted: String = names[..LISTED_KEYS].iter().map(|name| format!("\"{name}\"\n")).collect();
    fs::write(keycase.path("quoted-keys"), quoted).unwrap();
    fastrand::Rng::with_seed(1).shuffle(&mut names);

    println!();
    table::header();
    let usual_bytes = record(&keycase, &server, &names, 0..USUAL_EVENTS);
    write_log(&keycase, &names);
    for (what, line, search) in QUESTIONS {
        // grep stops at the first match when its output is /dev/null, and fails when there is none.
        let grep = || in_folder(&keycase, &format!("grep {search} events.csv > found || [ $? = 1 ]"));
        let [ours, theirs] = side_by_side(ROUNDS, [&|| ask(&keycase, line), &grep]);
        table::row(&format!("{what}, 5 million events"), ours, Some(("grep of a psubscribe log", theirs)));
    }
    let log_bytes = keycase.path("events.csv").metadata().unwrap().len();
    fs::remove_file(keycase.path("events.csv")).unwrap();
    bundles(&keycase);

    let large_bytes = record(&keycase, &server, &names, USUAL_EVENTS..10 * USUAL_EVENTS);
    for (what, line, _) in QUESTIONS {
        let [ours] = side_by_side(ROUNDS, [&|| ask(&keycase, line)]);
        table::row(&format!("{what}, 50 million events"), ours, None);
    }
    let [usual, log, large] = [usual_bytes, log_bytes, large_bytes].map(bytes);
    println!("\n5 million events take {usual}, and {log} as a log. 50 million take {large}.");
}

/// The keys of each round, which writes them and deletes them.
fn rounds(names: &[String], events: Range<usize>) -> impl Iterator<Item = &[String]> {
    let [first, end] = [events.start, events.end].map(|events| events / (2 * KEYS_A_COMMAND));
    names.chunks(KEYS_A_COMMAND).cycle().take(end).skip(first)
}

/// Adds these events to the recording, and gives its size.
fn record(keycase: &Keycase, server: &Server, names: &[String], events: Range<usize>) -> u64 {
    let watch = Running::watch(keycase, server, &[]);
    if events.start == 0 {
        server.run_all(["SET early v", "DEL early"].map(String::from));
    }
    for keys in rounds(names, events.clone()) {
        let mut round = redis::pipe();
        keys.iter().fold(round.cmd("MSET"), |command, key| command.arg(key).arg("v"));
        round.cmd("DEL").arg(keys).cmd("SET").arg(&["hot", "v"]);
        server.with_client(|client| round.exec(client)).unwrap();
    }
    watch.stop();
    assert_kept_up(keycase);
    let removals = recorded_removals(&keycase.path("rec"));
    assert_eq!(removals, events.end as u64 / 2 + 1, "only {} removals were recorded", count(removals));
    let case = keycase.case("cache:product:42 --offline -e rec");
    assert_eq!([&case["cause"], &case["confidence"]], ["delete", "proven"], "{case:#}");
    folder_bytes(&keycase.path("rec"))
}

/// What `redis-cli --csv psubscribe` would have written, had it kept up.
fn write_log(keycase: &Keycase, names: &[String]) {
    let mut log = BufWriter::new(File::create(keycase.path("events.csv")).unwrap());
    let mut line = |event: &str, key: &str| {
        writeln!(log, r#""pmessage","__keyevent@*__:*","__keyevent@0__:{event}","{key}""#).unwrap();
    };
    line("set", "early");
    line("del", "early");
    for keys in rounds(names, 0..USUAL_EVENTS) {
        keys.iter().for_each(|key| line("set", key));
        keys.iter().for_each(|key| line("del", key));
        line("set", "hot");
    }
}

fn bundles(keycase: &Keycase) {
    for (what, keys) in [("1 key", "cache:product:42"), ("10,000 keys", "--keys-from keys")] {
        let save = || ask(keycase, &format!("why {keys} --save case.tar.gz --force"));
        let pack = || in_folder(keycase, "sha256sum rec/* > sums && tar czf rec.tar.gz rec sums");
        let [ours, theirs] = side_by_side(ROUNDS, [&save, &pack]);
        table::row(&format!("`why --save`, {what}"), ours, Some(("sha256sum and tar czf of the recording", theirs)));

        for format in ["text", "json", "markdown", "html"] {
            let show = || running(keycase, &format!("report case.tar.gz --format {format}"));
            let check = || in_folder(keycase, "tar xzOf case.tar.gz | sha256sum");
            let [ours, theirs] = side_by_side(ROUNDS, [&show, &check]);
            table::row(&format!("`report` as {format}, {what}"), ours, Some(("tar xz and sha256sum", theirs)));
        }
    }
}

fn ask(keycase: &Keycase, line: &str) -> Command {
    running(keycase, &format!("{line} --offline -e rec"))
}

fn in_folder(keycase: &Keycase, script: &str) -> Command {
    let mut command = shell(script);
    command.current_dir(keycase.path("")).env("LC_ALL", "C");
    command
}
