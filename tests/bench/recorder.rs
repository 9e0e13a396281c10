//! The recorder beside `redis-cli --csv psubscribe`, its cost to the server, and questions to a recording.

mod questions;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use keycase::evidence::{Happening, Moment, Question, Span};
use keycase::phrase::{bytes, count};

use crate::support::{Keycase, Process, Server, newest_build, wait_until};
use crate::timing::{self, Cost};

const BURST_KEYS: u64 = 1_000_000;
const ROUNDS: usize = 3;

pub fn run() {
    bursts();
    server_cost();
    questions::run();
}

/// A process, and when it started.
struct Running(Process, Instant);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(Process::start(command), Instant::now())
    }

    fn watch(keycase: &Keycase, server: &Server, options: &[&str]) -> Self {
        let (mut command, said) = (keycase.command(), keycase.path("stderr"));
        command.args(["watch", "-u", &server.url(), "-o", "rec"]).args(options).stderr(File::create(&said).unwrap());
        let running = Self::start(&mut command);
        wait_until("the recorder", || fs::read_to_string(&said).unwrap().contains("Recording "));
        running
    }

    fn stop(self) -> Cost {
        timing::stop(self.0.release(), self.1)
    }
}

fn tool(server: &Server, name: &str, arguments: &str) -> Command {
    let mut command = Command::new(server.build.program(name));
    command.args(["-p", &server.port.to_string()]).args(arguments.split(' ')).stdout(Stdio::null());
    command
}

/// A recorder that fell back to removals would be measured doing less than it is said to.
fn assert_kept_up(keycase: &Keycase) {
    let said = fs::read_to_string(keycase.path("stderr")).unwrap();
    assert!(!said.contains("buffer"), "{said}");
}

fn folder_bytes(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

fn recorded_removals(folder: &Path) -> u64 {
    let question = Question { keys: Vec::new(), pattern: None, db: 0, window: Span::UNBOUNDED };
    let source = keycase::recorder::read(folder, &question, Moment::LATEST).unwrap();
    let events = source.traces.into_iter().flat_map(|trace| trace.events);
    events.map(|event| if let Happening::Removals { count, .. } = event.what { count } else { 0 }).sum()
}

fn filled(name: fn(u64) -> String) -> Server {
    let server = Server::start(&newest_build(), &["notify-keyspace-events AE", "maxmemory-policy allkeys-lru"]);
    let mut loader = tool(&server, "redis-cli", "--pipe").stdin(Stdio::piped()).spawn().unwrap();
    let mut input = BufWriter::new(loader.stdin.take().unwrap());
    (0..BURST_KEYS).for_each(|n| write!(input, "SET {} v\r\n", name(n)).unwrap());
    drop(input);
    assert!(loader.wait().unwrap().success());
    server
}

fn evict_all(server: &Server) {
    server.run("CONFIG SET maxmemory 1");
    while let keys @ 1.. = server.get::<u64>("DBSIZE") {
        // Each command samples the table once, which seldom finds a key when it is nearly empty.
        wait_until("more evictions", || {
            server.run_all(vec!["PING".to_owned(); if keys < 100 { 100 } else { 1 }]);
            server.get::<u64>("DBSIZE") < keys
        });
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(server.number("evicted_keys"), BURST_KEYS);
    wait_until("the events to be sent", || {
        server.get::<String>("CLIENT LIST TYPE pubsub").lines().all(|client| client.contains(" omem=0 "))
    });
    // For what the sockets still hold.
    thread::sleep(Duration::from_millis(700));
}

fn uuid(seed: u64) -> String {
    let digits = format!("{:032x}", fastrand::Rng::with_seed(seed).u128(..));
    format!("{}-{}-4{}-a{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}

fn bursts() {
    println!(
        "| Names | Subscriber | Events lost in each round | CPU an event | Peak memory | Disk an event |\n|---|---|---|---|---|---|"
    );
    for (names, name) in
        [("`cache:product:N`", (|n| format!("cache:product:{n}")) as fn(u64) -> String), ("UUIDs", uuid)]
    {
        let mut rounds: [Vec<(u64, Cost, u64)>; 2] = Default::default();
        for _ in 0..ROUNDS {
            let (keycase, server) = (Keycase::new(), filled(name));
            let watch = Running::watch(&keycase, &server, &[]);
            evict_all(&server);
            let (cost, folder) = (watch.stop(), keycase.path("rec"));
            rounds[0].push((recorded_removals(&folder), cost, folder_bytes(&folder)));

            let (server, csv) = (filled(name), keycase.path("events.csv"));
            let mut command = tool(&server, "redis-cli", "--csv psubscribe __keyevent@*__:*");
            let cli = Running::start(command.stdout(File::create(&csv).unwrap()).stderr(Stdio::null()));
            wait_until("redis-cli", || server.number("pubsub_patterns") == 1);
            evict_all(&server);
            let (cost, lines) = (cli.stop(), fs::read(&csv).unwrap());
            rounds[1].push((memchr::memmem::find_iter(&lines, b":evicted\"").count() as u64, cost, lines.len() as u64));
        }
        for (subscriber, mut rounds) in ["keycase", "redis-cli"].into_iter().zip(rounds) {
            let lost = rounds.iter().map(|(events, ..)| count(BURST_KEYS - events)).collect::<Vec<_>>().join("; ");
            let peak = rounds.iter().map(|(_, cost, _)| cost.peak_bytes).max().unwrap();
            let nanos_each = |(events, cost, _): &(u64, Cost, u64)| cost.cpu.as_nanos() / u128::from(*events.max(&1));
            rounds.sort_by_key(nanos_each);
            let median = &rounds[ROUNDS / 2];
            let disk = median.2 as f64 / median.0 as f64;
            println!("| {names} | {subscriber} | {lost} | {} ns | {} | {disk:.1} B |", nanos_each(median), bytes(peak));
        }
    }
}

/// The server's CPU time for a piece of work, in seconds.
fn server_cpu(server: &Server, work: impl FnOnce()) -> f64 {
    let used = || -> f64 {
        let info = server.info();
        ["used_cpu_sys", "used_cpu_user"].iter().map(|field| info.text(field).unwrap().parse::<f64>().unwrap()).sum()
    };
    let before = used();
    work();
    used() - before
}

fn server_cost() {
    const COMMANDS: u32 = 1_000_000;
    const IDLE: Duration = Duration::from_secs(2);
    let modes: [(&str, Option<&[&str]>); 5] = [
        ("No recorder", None),
        ("Counters only (flags off)", Some(&[])),
        ("`--removals-only`", Some(&["--enable-notifications", "--removals-only"])),
        ("`--match`, for 1% of the keys", Some(&["--enable-notifications", "--match", "cache:product:*00"])),
        ("All events", Some(&["--enable-notifications"])),
    ];
    let mut costs: [[Vec<f64>; 3]; 5] = Default::default();
    for _ in 0..ROUNDS {
        for ((_, options), costs) in modes.iter().zip(&mut costs) {
            let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &[]));
            let _watch = options.map(|options| Running::watch(&keycase, &server, options));
            costs[0].push(server_cpu(&server, || thread::sleep(IDLE)) * 1e3 / IDLE.as_secs_f64());
            for (costs, (commands, pipeline)) in costs[1..].iter_mut().zip([(COMMANDS / 5, 1), (COMMANDS, 32)]) {
                let load = format!("-n {commands} -c 10 -P {pipeline} -r 100000 SET cache:product:__rand_int__ v");
                let work = || assert!(tool(&server, "redis-benchmark", &load).status().unwrap().success());
                costs.push(server_cpu(&server, work) * 1e6 / f64::from(commands));
            }
            options.inspect(|_| assert_kept_up(&keycase));
        }
    }
    println!("\n| Mode | Server CPU when idle | For each SET | For each SET in pipelines of 32 |\n|---|---|---|---|");
    for ((mode, _), costs) in modes.iter().zip(costs) {
        let [idle, plain, pipelined] =
            costs.map(|mut costs| *costs.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        println!("| {mode} | {idle:.1} ms/s | {plain:.2} µs | {pipelined:.2} µs |");
    }
}
