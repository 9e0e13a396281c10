//! Plays a plan on real servers, and checks at each step, without keycase, that it went as planned.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::fleet::Fleet;
use super::plan::{BRIEF_S, Kind, Mechanism, Plan, chance, pick};
use super::witness::{Answer, Witness, now};
use crate::support::Build;

/// The error says why an incident is discarded.
pub type Staged<T = ()> = Result<T, &'static str>;

pub fn require(holds: bool, otherwise: &'static str) -> Staged {
    holds.then_some(()).ok_or(otherwise)
}

pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub rng: Rng,
    pub fleet: Fleet,
    /// The earliest moment at which the key's TTL can run out, if it is a brief one.
    pub deadline: Option<Instant>,
    /// The database and the quoted name that the application wrote to.
    pub written: (u32, String),
    /// What was done, and when.
    story: Vec<String>,
    /// Which kinds of command the background traffic has.
    habits: [bool; 5],
    serial: usize,
}

/// Gives what keycase said, and the story of the incident.
pub fn play(build: &Build, plan: &Plan, mut rng: Rng) -> Staged<(Answer, Vec<String>)> {
    let (fleet, habits) = (Fleet::start(build, plan), [(); 5].map(|()| chance(&mut rng, 65)));
    let written = (plan.db, plan.key.clone());
    let mut stage = Stage { plan, rng, fleet, deadline: None, written, story: Vec::new(), habits, serial: 0 };
    stage.furnish();
    let mut witness = Witness::open_window(plan, &stage.fleet);
    stage.note("the window opens");
    stage.decoys(0)?;
    witness.before_write(&stage.fleet);
    let rollback = stage.prepare_cause();
    witness.note_sighting();
    stage.first_write()?;
    witness.after_write(&stage.fleet);
    stage.decoys(1)?;
    witness.before_cause(&stage.fleet);
    stage.note(&format!("the cause begins: {:?}", plan.mechanism));
    stage.cause(rollback)?;
    stage.note("the cause is over");
    witness.after_cause();
    stage.decoys(2)?;
    if stage.deadline.is_some() && chance(&mut stage.rng, 70) {
        stage.outwait_deadline();
    }
    if plan.is_refilled {
        stage.note("the key is written again");
        stage.write(plan.ttl_s.map(|seconds| seconds.max(1800)))?;
    }
    stage.fleet.settle();
    stage.note("keycase is asked");
    let answer = witness.ask(&stage.fleet);
    stage.check_end()?;
    Ok((answer, stage.story))
}

impl Stage<'_> {
    pub fn note(&mut self, what: &str) {
        self.story.push(format!("{} {what}", now()));
    }

    /// Names that no other key has had.
    pub fn names(&mut self, prefix: &str, count: usize) -> Vec<String> {
        self.serial += count;
        (self.serial - count..self.serial).map(|number| format!("{prefix}:{}{number}", self.fleet.tag)).collect()
    }

    /// Gives the servers other keys and a past.
    fn furnish(&mut self) {
        let count = pick(&mut self.rng, &[20, 100, 400]);
        self.populate(count);
        self.traffic();
        if self.plan.evicts() {
            let headroom = self.rng.u64(700_000..1_500_000);
            self.fleet.set_limit(self.fleet.used_memory() + headroom);
        } else if self.rng.bool() {
            self.fleet.set_limit(100 << 20);
        }
        self.fleet.settle();
        // Uptime comes in whole seconds, and the first start should lie clearly before the window.
        sleep(Duration::from_millis(2100));
    }

    pub fn populate(&mut self, count: usize) {
        let names = self.names("item", count).into_iter().zip(["", " EX 86400"].into_iter().cycle());
        self.fleet.primary.run_all(names.map(|(name, ttl)| format!("SET {name} value{ttl}")));
    }

    fn traffic(&mut self) {
        let habits: [&[&str]; 5] = [
            &["SET @ 1 EX 86400", "GET @"],
            &["SET @ 1 PX 20"],
            &["SET @ 1", "DEL @"],
            &["RPUSH @ job", "LPOP @", "HSET @ a 1", "HDEL @ a"],
            &["INCR @", "EXPIRE @ 600"],
        ];
        let mut lines = Vec::new();
        for (commands, _) in habits.into_iter().zip(self.habits).filter(|habit| habit.1) {
            for name in self.names("work", self.plan.traffic) {
                lines.extend(commands.iter().map(|command| command.replace('@', &name)));
            }
        }
        if !lines.is_empty() {
            self.fleet.primary.run_all(lines);
        }
    }

    pub fn pause(&mut self) {
        self.traffic();
        sleep(Duration::from_millis(pick(&mut self.rng, &[10, 300, 1100, 2100])));
    }

    fn decoys(&mut self, phase: usize) -> Staged {
        for &decoy in &self.plan.decoys[phase] {
            self.pause();
            self.note(&format!("decoy {decoy:?}"));
            self.decoy(decoy)?;
            let is_gone = phase == 2 && self.plan.is_loss() && self.plan.mechanism != Mechanism::Overwritten;
            require(!is_gone || self.plan.cause == "ttl" || !self.holds(), "a decoy brought the key back")?;
        }
        self.pause();
        Ok(())
    }

    pub fn holds(&self) -> bool {
        self.fleet.primary.holds(&self.plan.key)
    }

    pub fn is_before_deadline(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    pub fn outwait_deadline(&self) {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        sleep(left.unwrap_or_default() + Duration::from_millis(300));
    }

    fn first_write(&mut self) -> Staged {
        self.note(&format!("the application's write, to {:?}", self.written));
        match self.plan.mechanism {
            Mechanism::NoWrite => Ok(()),
            Mechanism::WriteRefused => {
                self.fleet.primary.run(&format!("CONFIG SET maxmemory {}", self.fleet.used_memory() - 200_000));
                let is_refused = self.write(self.plan.ttl_s).is_err();
                if self.rng.bool() || !self.plan.decoys.concat().is_empty() {
                    self.fleet.set_limit(100 << 20);
                }
                require(is_refused, "the write was not refused")
            }
            _ => self.write(self.plan.ttl_s),
        }
    }

    pub fn write(&mut self, ttl_s: Option<u64>) -> Staged {
        let (db, key) = &self.written;
        let lines = match (self.plan.kind, ttl_s) {
            (Kind::String, Some(seconds)) => vec![format!("SET {key} v EX {seconds}")],
            (kind, _) => {
                let write = ["SET @ v", "HSET @ a 1", "RPUSH @ a", "SADD @ a", "ZADD @ 1 a"][kind as usize];
                let expire = ttl_s.map(|seconds| format!("EXPIRE {key} {seconds}"));
                [write.replace('@', key)].into_iter().chain(expire).collect()
            }
        };
        let brief = ttl_s.filter(|&seconds| seconds < BRIEF_S);
        self.deadline = brief.map(|seconds| Instant::now() + Duration::from_secs(seconds));
        let is_stored = self.fleet.in_database(*db, |server| lines.iter().all(|line| server.try_run(line).is_ok()));
        require(is_stored, "the write was refused")
    }

    /// Runs after the question, since EXISTS reaps an expired key.
    fn check_end(&self) -> Staged {
        require(self.fleet.is_led_as_staged(), "Sentinel failed over unasked")?;
        let exists = |(db, key): (u32, &str)| self.fleet.in_database(db, |server| server.get(&format!("EXISTS {key}")));
        match self.plan.cause {
            "elsewhere" => require(exists((self.written.0, &self.written.1)), "the key went by another cause"),
            _ => require(
                exists((self.plan.db, &self.plan.key)) == self.plan.ends_present(),
                "the key did not end as planned",
            ),
        }
    }
}
