//! Commands that read saved snapshots, from two of them to ten weeks of one every five minutes.

use std::fs::{self, File};
use std::io::BufWriter;

use keycase::evidence::{Finding, Moment, Source, Span};
use keycase::files::snapshot;
use keycase::phrase::count;

use crate::stage::{by_hand, fill, running};
use crate::support::{Keycase, Server, newest_build};
use crate::table::{header, row};
use crate::timing::side_by_side;

const KEY: &str = "cache:product:42";
const INTERVAL_SECONDS: i64 = 300;
const SNAPSHOTS_A_WEEK: i64 = 7 * 86_400 / INTERVAL_SECONDS;

pub fn run() {
    let (server, keycase) = (Server::start(&newest_build(), &[]), Keycase::new());
    header();
    for (keys, rounds) in [(1, 21), (10_000, 5)] {
        pair(&server, &keycase, keys, rounds);
    }
    fill(&server, 1000);
    server.run(&format!("SET {KEY} v"));
    keycase.line(&format!("snapshot {KEY} -p {} -o real.json --no-state", server.port)).ok();
    let real = snapshot::read(&keycase.path("real.json")).unwrap();
    for (weeks, rounds) in [(1, 5), (10, 1)] {
        history(&server, &real, weeks * SNAPSHOTS_A_WEEK, rounds);
    }
}

/// Snapshots from before and after the keys are deleted, beside INFO and the keys' TTLs saved at the same times.
fn pair(server: &Server, keycase: &Keycase, keys: u64, rounds: usize) {
    let names: Vec<_> = (0..keys).map(|index| format!("session:{index}")).collect();
    fs::write(keycase.path("keys"), names.join("\n") + "\n").unwrap();
    let save = |name: &str, write: &str| {
        server.run_all(names.iter().map(|key| write.replace('@', key)));
        keycase.line(&format!("snapshot --keys-from keys -p {} -o {name}.json --no-state", server.port)).ok();
        let script = format!("(echo INFO everything; sed 's/^/TTL /' keys) | \"$CLI\" -p {} >{name}.txt", server.port);
        assert!(by_hand(keycase, server, &script).status().unwrap().success());
    };
    save("before", "SET @ v EX 3600");
    save("after", "DEL @");
    let ours = || running(keycase, "diff before.json after.json");
    let manual = || by_hand(keycase, server, "diff before.txt after.txt; [ $? = 1 ]");
    let [ours, manual] = side_by_side(rounds, [&ours, &manual]);
    row(
        &format!("`diff`, {}", keycase::phrase::counted(keys, "key")),
        ours,
        Some(("diff of saved INFO and TTL", manual)),
    );
}

fn history(server: &Server, real: &Source, snapshots: i64, rounds: usize) {
    let keycase = Keycase::new();
    fs::create_dir(keycase.path("saved")).unwrap();
    for index in 0..snapshots {
        let file = File::create(keycase.path(&format!("saved/snapshot-{index:06}.json"))).unwrap();
        snapshot::write(&backdated(real, index, snapshots), BufWriter::new(file)).unwrap();
    }
    let question = format!("{KEY} --offline -e saved");
    assert_eq!(keycase.case(&question)["cause"], "delete");

    let filter = ".source.traces[0] | [.readings[-1] | .at, .fields.evicted_keys, .calls.del] + [.looks[0].finding]";
    let manual = || by_hand(&keycase, server, &format!("jq -c '{filter}' saved/*"));
    let asking = |command: &str| running(&keycase, &format!("{command} {question}"));
    let [why, timeline, reproduce, manual] =
        side_by_side(rounds, [&|| asking("why"), &|| asking("timeline"), &|| asking("reproduce"), &manual]);
    for (command, cost) in [("why", why), ("timeline", timeline), ("reproduce", reproduce)] {
        let case = format!("`{command}`, {} snapshots", count(snapshots as u64));
        row(&case, cost, Some(("jq, four fields of each", manual)));
    }
}

/// The real snapshot as one of a series that ends now, on a server in steady use. The key is gone from the last tenth.
fn backdated(real: &Source, index: i64, snapshots: i64) -> Source {
    let earlier = |at: Moment| at.plus_ms((index - snapshots) * INTERVAL_SECONDS * 1000);
    let mut source = real.clone();
    let trace = &mut source.traces[0];
    trace.events.clear();
    for reading in &mut trace.readings {
        reading.at = earlier(reading.at);
        reading.absorb_field("server_time_usec", &(reading.at.0 * 1000).to_string());
        for (field, rise) in
            [("uptime_in_seconds", INTERVAL_SECONDS), ("expired_keys", 40), ("total_commands_processed", 90_000)]
        {
            let total = reading.number(field).unwrap() as i64 + index * rise;
            reading.absorb_field(field, &total.to_string());
        }
        reading.absorb_field("cmdstat_del", &format!("calls={}", index * 7));
    }
    let look = &mut trace.looks[0];
    look.when = Span::new(earlier(look.when.from), earlier(look.when.to));
    if index > snapshots * 9 / 10 {
        look.finding = Finding::Absent;
    }
    source
}
