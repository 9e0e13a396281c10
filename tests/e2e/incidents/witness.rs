//! The evidence that the user happens to have, and the question put to the real binary.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;
use std::{env, iter};

use fastrand::Rng;
use rustix::process::Signal;

use super::fleet::Fleet;
use super::plan::{Plan, Topology, chance, pick};
use crate::support::{Keycase, Outcome, Process, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Recording {
    Whole,
    RemovalsOnly,
    CountersOnly,
    BegunAfterWrite,
    EndedBeforeCause,
    DisconnectedAtCause,
}

#[derive(Debug, Default)]
pub struct Evidence {
    since: bool,
    seen: bool,
    ttl: bool,
    snapshot_before_write: bool,
    snapshot: bool,
    /// An earlier `why` left its look in the state folder.
    state: bool,
    aof: bool,
    /// A copy of an RDB that was saved after the write.
    backup: bool,
    /// The RDB in the server's folder, if there is one.
    rdb: bool,
    log: bool,
    /// The files of the other data nodes too.
    every_node: bool,
    recording: Option<Recording>,
    pub blocked: Vec<&'static str>,
}

impl Evidence {
    /// Each part is drawn on its own, and without regard to the cause.
    pub fn draw(rng: &mut Rng, topology: Topology) -> Self {
        use Recording::*;
        let is_restricted = chance(rng, 25) && topology != Topology::Sentinel;
        let commands = ["config", "slowlog", "memory", "client", "scan", "object", "debug"];
        let blocked = commands.into_iter().filter(|_| is_restricted && rng.bool()).collect();
        let since = chance(rng, 85);
        if chance(rng, 10) {
            return Self { since, blocked, ..Self::default() };
        }
        let partial = pick(rng, &[RemovalsOnly, CountersOnly, BegunAfterWrite, EndedBeforeCause, DisconnectedAtCause]);
        Self {
            since,
            seen: chance(rng, 40),
            ttl: chance(rng, 30),
            snapshot_before_write: chance(rng, 15),
            snapshot: chance(rng, 35),
            state: chance(rng, 15),
            aof: chance(rng, 50),
            backup: chance(rng, 10),
            rdb: chance(rng, 25),
            log: chance(rng, 35),
            every_node: rng.bool(),
            recording: chance(rng, 25).then(|| if rng.bool() { Whole } else { partial }),
            blocked,
        }
    }
}

pub struct Answer {
    /// The folder that it ran in, which holds the case as `BUNDLE`.
    pub keycase: Keycase,
    pub line: String,
    /// The first run that failed, or else the question's.
    pub outcome: Outcome,
}

pub const BUNDLE: &str = "case.tar.gz";

pub fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

/// `KEYCASE_BINARY` names another build to ask, such as a release build.
pub fn command(keycase: &Keycase, line: &str) -> Command {
    let usual = keycase.command();
    let mut command = Command::new(env::var_os("KEYCASE_BINARY").unwrap_or(usual.get_program().into()));
    for (name, value) in usual.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.current_dir(keycase.path("")).args(shlex::split(line).unwrap());
    command
}

pub struct Witness<'a> {
    plan: &'a Plan,
    has: &'a Evidence,
    recorder: Option<Process>,
    keycase: Keycase,
    options: Vec<String>,
    failure: Option<(String, Outcome)>,
}

impl<'a> Witness<'a> {
    pub fn open_window(plan: &'a Plan, fleet: &Fleet) -> Self {
        let (has, keycase) = (&plan.evidence, Keycase::new());
        let mut witness = Self { plan, has, recorder: None, keycase, options: Vec::new(), failure: None };
        if has.recording.is_some_and(|recording| recording != Recording::BegunAfterWrite) {
            witness.record(fleet);
        }
        witness.options.extend(has.since.then(|| format!("--since {}", now())));
        let ttl = plan.ttl_s.map_or("none".into(), |seconds| seconds.to_string());
        witness.options.extend(has.ttl.then(|| format!("--ttl {ttl}")));
        witness
    }

    pub fn before_write(&mut self, fleet: &Fleet) {
        if self.has.snapshot_before_write {
            self.snapshot(fleet, "earlier.json");
        }
    }

    /// The user gives the second in which the application wrote, or believes that it did.
    pub fn note_sighting(&mut self) {
        let second = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        self.options.extend(self.has.seen.then(|| format!("--seen {second}")));
    }

    pub fn after_write(&mut self, fleet: &Fleet) {
        if self.has.recording == Some(Recording::BegunAfterWrite) {
            self.record(fleet);
        }
        if self.has.snapshot {
            self.snapshot(fleet, "before.json");
        }
        if self.has.state {
            self.run(format!("why {}", self.subject(fleet)));
        }
        if self.has.backup {
            fleet.save();
            fs::copy(fleet.dump(), self.keycase.path("backup.rdb")).unwrap();
            self.options.push("-e backup.rdb".into());
        }
    }

    pub fn before_cause(&mut self, fleet: &Fleet) {
        let Some(recorder) = &mut self.recorder else { return };
        if self.has.recording == Some(Recording::EndedBeforeCause) {
            recorder.signal(Signal::TERM);
            wait_until("the recorder to end", || recorder.has_ended());
        } else if self.has.recording == Some(Recording::DisconnectedAtCause) {
            recorder.signal(Signal::STOP);
            fleet.primary.run("CLIENT KILL TYPE pubsub");
        }
    }

    pub fn after_cause(&self) {
        if let Some(recorder) = &self.recorder
            && self.has.recording == Some(Recording::DisconnectedAtCause)
        {
            recorder.signal(Signal::CONT);
        }
    }

    pub fn ask(mut self, fleet: &Fleet) -> Answer {
        let others = fleet.replica.iter().chain(&fleet.others).filter(|_| self.has.every_node);
        let has = self.has;
        let files =
            [("appendonlydir", has.aof), ("appendonly.aof", has.aof), ("dump.rdb", has.rdb), ("redis.log", has.log)];
        if has.aof || has.rdb {
            fleet.await_children();
        }
        for node in iter::once(&fleet.primary).chain(others) {
            let paths = files.iter().filter(|file| file.1).map(|file| node.dir().join(file.0));
            self.options.extend(paths.filter(|path| has_content(path)).map(|path| format!("-e {}", path.display())));
        }
        if self.recorder.is_some() {
            sleep(Duration::from_millis(1200));
        }
        let line = format!("why {} {} -v --format json --save {BUNDLE}", self.subject(fleet), self.options.join(" "));
        let outcome = Outcome::of(&mut command(&self.keycase, &line));
        let (line, outcome) = self.failure.unwrap_or((line, outcome));
        Answer { keycase: self.keycase, line, outcome }
    }

    fn subject(&self, fleet: &Fleet) -> String {
        let user = if self.has.blocked.is_empty() { "" } else { "oncall:secret@" };
        format!("{} -u redis://{user}127.0.0.1:{} -n {} -t 30", self.plan.key, fleet.entry_port(), self.plan.db)
    }

    fn run(&mut self, line: String) {
        let outcome = Outcome::of(&mut command(&self.keycase, &line));
        if outcome.status != 0 {
            self.failure.get_or_insert((line, outcome));
        }
    }

    fn snapshot(&mut self, fleet: &Fleet, name: &str) {
        self.run(format!("snapshot {} --no-state -o {name}", self.subject(fleet)));
        self.options.push(format!("-e {name}"));
    }

    fn record(&mut self, fleet: &Fleet) {
        let options = match self.has.recording {
            Some(Recording::CountersOnly) => "",
            Some(Recording::RemovalsOnly) => "--enable-notifications --removals-only",
            _ => "--enable-notifications",
        };
        let (line, said) =
            (format!("watch -p {} -o rec -t 30 {options}", fleet.entry_port()), self.keycase.path("said"));
        let mut watch = command(&self.keycase, &line);
        let mut recorder = Process::start(watch.stdout(Stdio::null()).stderr(File::create(&said).unwrap()));
        let said = || fs::read_to_string(&said).unwrap();
        wait_until("the recorder to begin", || said().contains("Recording ") || recorder.has_ended());
        match recorder.try_wait().unwrap() {
            Some(status) => {
                let outcome = Outcome { status: status.code().unwrap_or(-1), stdout: String::new(), stderr: said() };
                self.failure.get_or_insert((line, outcome));
            }
            None => self.recorder = Some(recorder),
        }
        self.options.push("-e rec".into());
    }
}

fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.len() > 0)
}
