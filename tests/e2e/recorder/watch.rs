//! A running `keycase watch`, and what its recording says.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use keycase::evidence::{Change, Event, Happening, Moment, Question, Removal, Source, Span, Trace};
use rustix::process::{Pid, Signal};

use crate::support::{Keycase, Process, Server, wait_until};

pub const ENABLE: &str = "--enable-notifications";

pub struct Watch {
    process: Process,
    pub keycase: Keycase,
    /// When it first said that it was recording.
    pub began: Moment,
}

pub fn now() -> Moment {
    Moment(chrono::Utc::now().timestamp_millis())
}

/// Sentinel disconnects a node's clients when it changes the node's role, so one try may not be enough.
pub fn flags(server: &Server) -> String {
    let line = "CONFIG GET notify-keyspace-events";
    let reply = server.try_run(line).or_else(|_| server.try_run(line)).unwrap();
    redis::from_redis_value::<(String, String)>(reply).unwrap().1
}

fn command(keycase: &Keycase, url: &str, options: &str) -> Command {
    let interval = if options.contains("--interval") { "" } else { "--interval 200ms" };
    let mut command = keycase.command();
    command.args(shlex::split(&format!("watch -u {url} -o rec -t 30 {interval} {options}")).unwrap());
    command.stdout(File::create(keycase.path("stdout")).unwrap());
    command
}

fn spawn(keycase: &Keycase, mut command: Command) -> Process {
    Process::start(command.stderr(File::create(keycase.path("stderr")).unwrap()))
}

impl Watch {
    pub fn start(server: &Server, options: &str) -> Self {
        Self::at(Keycase::new(), &server.url(), options)
    }

    pub fn at(keycase: Keycase, url: &str, options: &str) -> Self {
        let command = command(&keycase, url, options);
        Self::run(keycase, command)
    }

    /// Its standard output is a pipe that nobody reads.
    pub fn unread(server: &Server, options: &str) -> Self {
        let keycase = Keycase::new();
        let mut command = command(&keycase, &server.url(), options);
        command.stdout(Stdio::piped());
        Self::run(keycase, command)
    }

    /// The command must record to `rec`.
    pub fn run(keycase: Keycase, command: Command) -> Self {
        let mut watch = Self { process: spawn(&keycase, command), keycase, began: now() };
        watch.await_words("Recording ");
        watch.began = now();
        watch
    }

    /// Starts another recorder on the same folder, after `stop` or `kill`.
    pub fn resume(&mut self, server: &Server, options: &str) {
        self.process = spawn(&self.keycase, command(&self.keycase, &server.url(), options));
        self.await_words("Recording ");
    }

    pub fn folder(&self) -> PathBuf {
        self.keycase.path("rec")
    }

    pub fn files(&self, suffix: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect();
        paths.sort();
        paths
    }

    pub fn said(&self) -> String {
        fs::read_to_string(self.keycase.path("stderr")).unwrap()
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(self.keycase.path("stdout")).unwrap()
    }

    #[track_caller]
    pub fn await_words(&mut self, words: &str) {
        wait_until(words, || {
            let has_ended = self.process.has_ended();
            let has_said = self.said().contains(words);
            assert!(has_said || !has_ended, "the recorder ended: {}", self.said());
            has_said
        });
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn kill(&mut self) {
        self.process.end();
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        wait_until("the recorder to end", || self.process.has_ended());
        assert!(self.process.wait().unwrap().success(), "{}", self.said());
    }

    /// What the recording says of the keys since it began.
    pub fn read(&self, keys: &[&str]) -> Source {
        let keys = keys.iter().map(|&key| key.into()).collect();
        let question = Question { keys, pattern: None, db: 0, window: Span::new(self.began, Moment::LATEST) };
        keycase::recorder::read(&self.folder(), &question, now()).unwrap()
    }

    /// Waits until the recording of the server has caught up with the present.
    #[track_caller]
    pub fn catch_up(&self, server: &Server) {
        let present = now();
        wait_until("the recording to catch up", || {
            let source = self.read(&["any"]);
            let mut traces = source.traces.iter().filter(|trace| trace.identity.port == Some(server.port));
            traces.any(|trace| trace.coverage.last().is_some_and(|last| last.span.to > present))
        });
    }

    /// The key's keyspace events, without the slow log's: a loaded machine puts any command there.
    pub fn history(&self, server: &Server, key: &str) -> Vec<(Span, Change)> {
        let traces = self.read(&[key]).traces.into_iter().filter(|trace| trace.identity.port == Some(server.port));
        let published = |event: Event| match event.what {
            Happening::Key { change: Change::Targeted { .. }, .. } => None,
            Happening::Key { change, .. } => Some((event.when, change)),
            _ => None,
        };
        traces.flat_map(|trace| trace.events).filter_map(published).collect()
    }

    pub fn changes(&self, server: &Server, key: &str) -> Vec<Change> {
        self.history(server, key).into_iter().map(|(_, change)| change).collect()
    }

    pub fn removals(&self, server: &Server, key: &str) -> Vec<Removal> {
        let removal = |change| if let Change::Removed(how) = change { Some(how) } else { None };
        self.changes(server, key).into_iter().filter_map(removal).collect()
    }

    /// Deletes a new key, which the recording must then show.
    #[track_caller]
    pub fn proves_a_delete(&self, server: &Server, key: &str) {
        self.catch_up(server);
        server.run_all([format!("SET {key} v"), format!("DEL {key}")]);
        self.catch_up(server);
        assert_eq!(self.removals(server, key), [Removal::Command(None)], "{}", self.said());
    }

    #[track_caller]
    pub fn reports_gap(&self, words: &str) {
        let mut last = Vec::new();
        wait_until(words, || {
            let gaps = self.read(&["any"]).gaps;
            if gaps != last {
                eprintln!("{gaps:?}");
            }
            last = gaps;
            last.iter().any(|gap| gap.contains(words))
        });
    }

    /// Whether the recording claims that it would have seen a delete at that moment.
    pub fn covers(&self, server: &Server, moment: Moment) -> bool {
        let covers = |trace: &Trace| trace.coverage.iter().any(|part| part.sees.commands && part.span.contains(moment));
        self.read(&["any"]).traces.iter().any(|trace| trace.identity.port == Some(server.port) && covers(trace))
    }

    pub fn tally(&self, wanted: &Removal) -> u64 {
        let events = self.read(&[]).traces.into_iter().flat_map(|trace| trace.events);
        let count = |what| match what {
            Happening::Removals { how, count, .. } if how == *wanted => count,
            _ => 0,
        };
        events.map(|event| count(event.what)).sum()
    }
}

/// Writes and deletes a key, and gives a moment between the two whose millisecond nothing else shares.
pub fn delete_unseen(server: &Server, key: &str) -> Moment {
    server.run(&format!("SET {key} v"));
    thread::sleep(Duration::from_millis(2));
    let moment = now();
    thread::sleep(Duration::from_millis(2));
    server.run(&format!("DEL {key}"));
    moment
}

/// The size of the subscriber's output buffer, if there is a subscriber.
pub fn buffered_bytes(server: &Server) -> Option<u64> {
    server.get::<String>("CLIENT LIST TYPE pubsub").split(' ').find_map(|pair| pair.strip_prefix("omem=")?.parse().ok())
}

pub fn sets(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |n| format!("SET {prefix}:{n} v"))
}

/// The values are large, so that the events of their eviction take too little memory to evict more.
pub fn fill(server: &Server) {
    let value = "v".repeat(2000);
    server.run_all((0..4000).map(|n| format!("SET k:{n} {value}")));
}

pub fn halve_memory(server: &Server) {
    server.run(&format!("CONFIG SET maxmemory {}", server.number("used_memory") / 2));
}
