//! Every policy spares the same share of each decile of age, frequency or TTL on the engine as on a real server.
//!
//! Ten cohorts are written a second apart. LRU then reads them a second apart in the opposite order, so that it
//! cannot be mistaken for LRM, which gets the same reads. LFU reads each cohort more often than the last. A flood of
//! new keys then evicts as many keys as half of all cohorts. The volatile policies have as many keys again without a
//! TTL, of which none may go.

use std::thread;

use keycase::engine::{Engine, NodeId};
use keycase::facts::behaviour::Behaviour;
use keycase::live::link::Reply;

use super::is_full_run;
use crate::engine::model::START;
use crate::support::{Build, Server, builds, wait_until};

const POLICIES: &[&str] = &[
    "allkeys-lru",
    "volatile-lru",
    "allkeys-lfu",
    "volatile-lfu",
    "allkeys-lrm",
    "volatile-lrm",
    "allkeys-random",
    "volatile-random",
    "volatile-ttl",
    "noeviction",
];
const COHORT: usize = 6000;
const MOST_POINTS_APART: f64 = 5.0;
const MOST_RUNS: u8 = 5;
const READS: [usize; 10] = [0, 1, 2, 3, 5, 8, 12, 18, 26, 36];
/// How many keys a command names.
const BATCH: usize = 100;

#[test]
fn each_decile_survives_eviction_on_the_engine_as_on_a_real_server() {
    let builds = builds();
    let mut trials = Vec::new();
    for (index, build) in builds.iter().enumerate() {
        let modifies = Behaviour::of(Server::start(build, &[]).version()).evicts_by_modification;
        // The quick share deals the policies out among the builds.
        let policies = POLICIES.iter().enumerate().filter(|(turn, policy)| match policy.ends_with("lrm") {
            true => modifies,
            false => is_full_run() || turn % builds.len() == index,
        });
        trials.extend(policies.map(|(_, policy)| (build, *policy)));
    }
    let mut apart = Vec::new();
    for group in trials.chunks(10) {
        thread::scope(|scope| {
            let running: Vec<_> = group.iter().map(|trial| scope.spawn(|| points_apart(trial.0, trial.1))).collect();
            apart.extend(running.into_iter().map(|trial| trial.join().unwrap()));
        });
    }
    assert!(apart.iter().all(|points| *points <= MOST_POINTS_APART), "{apart:?}");
}

/// A real server's choices are not seeded. While the sides are too far apart, further runs join the mean on both, which
/// wears a gap down if chance made it and not if the model did.
fn points_apart(build: &Build, policy: &str) -> f64 {
    // Decay would hang on whether the real run happens to cross a minute.
    let settings = [("maxmemory-policy", policy), ("lfu-decay-time", "0")];
    let config = settings.map(|(name, value)| format!("{name} {value}"));
    let (mut real, mut modelled, mut apart) = ([0.0; 10], [0.0; 10], f64::INFINITY);
    for run in 1..=MOST_RUNS {
        let server = Server::start(build, &config.each_ref().map(String::as_str));
        let mut engine = Engine::new(run.into(), START);
        let node = engine.add_node(server.version(), &settings).unwrap();
        let join = |means: &mut [f64; 10], shares: [f64; 10]| {
            means.iter_mut().zip(shares).for_each(|(mean, share)| *mean += (share - *mean) / f64::from(run));
        };
        join(&mut real, survivors(&mut &server, policy));
        join(&mut modelled, survivors(&mut (engine, node), policy));
        apart = real.iter().zip(modelled).map(|(real, modelled)| (real - modelled).abs()).fold(0.0, f64::max);
        if apart <= MOST_POINTS_APART {
            break;
        }
    }
    let row = |shares: [f64; 10]| shares.map(|share| format!("{share:.0}")).join(" ");
    println!("eviction | {policy} | {} | {} | {} | {apart:.1} |", build.name, row(real), row(modelled));
    apart
}

trait Side {
    fn run(&mut self, lines: Vec<String>) -> Vec<Reply>;
    fn number(&mut self, field: &str) -> u64;
    fn await_next_second(&mut self);
}

impl Side for &Server {
    fn run(&mut self, lines: Vec<String>) -> Vec<Reply> {
        let mut pipeline = redis::pipe();
        for line in &lines {
            pipeline.add_command(redis::Cmd::new().arg(Vec::from_iter(line.split(' '))).take());
        }
        let replies = self.with_client(|client| pipeline.ignore_errors().query::<redis::Value>(client)).unwrap();
        Reply::from(replies).items().to_vec()
    }

    fn number(&mut self, field: &str) -> u64 {
        Server::number(self, field)
    }

    fn await_next_second(&mut self) {
        let second = Server::number(self, "lru_clock");
        wait_until("the next second", || Server::number(self, "lru_clock") != second);
    }
}

impl Side for (Engine, NodeId) {
    fn run(&mut self, lines: Vec<String>) -> Vec<Reply> {
        lines.iter().map(|line| self.0.send(self.1, line.split(' '))).collect()
    }

    fn number(&mut self, field: &str) -> u64 {
        self.0.reading(self.1).number(field).unwrap()
    }

    fn await_next_second(&mut self) {
        self.0.advance(1000);
    }
}

/// The percentage of each cohort that is left.
fn survivors(side: &mut impl Side, policy: &str) -> [f64; 10] {
    let names = |cohort: usize| (0..COHORT).map(move |index| format!("c{cohort}:{index:05}"));
    let naming = |verb: &str, cohort| -> Vec<String> {
        names(cohort).collect::<Vec<_>>().chunks(BATCH).map(|names| format!("{verb} {}", names.join(" "))).collect()
    };
    let (value, by_age) = ("x".repeat(200), policy.contains("-lr"));
    let lasting = if policy.starts_with("volatile") { COHORT } else { 0 };
    if lasting > 0 {
        side.run(names(10).map(|name| format!("SET {name} {value}")).collect());
    }
    for cohort in 0..10 {
        if policy.ends_with("lrm") {
            side.await_next_second();
        }
        let set = |(index, name)| format!("SET {name} {value} EX {}", 10_000 + cohort * COHORT + index);
        side.run(names(cohort).enumerate().map(set).collect());
    }
    for cohort in (0..10).rev() {
        if policy.ends_with("lru") {
            side.await_next_second();
        }
        let reads = if policy.ends_with("lfu") { READS[cohort] } else { 1 };
        (0..reads).for_each(|_| _ = side.run(naming("TOUCH", cohort)));
    }
    if by_age {
        side.await_next_second();
    }

    let used = side.number("used_memory");
    side.run(vec![format!("CONFIG SET maxmemory {used}")]);
    for batch in 0..10 * COHORT / BATCH {
        side.run((0..BATCH).map(|index| format!("SET n{:07} {value} EX 900000", batch * BATCH + index)).collect());
        if side.number("evicted_keys") >= 5 * COHORT as u64 {
            break;
        }
    }
    side.run(vec!["CONFIG SET maxmemory 0".into()]);
    let mut left =
        |cohort| side.run(naming("EXISTS", cohort)).iter().map(|reply| reply.integer().unwrap()).sum::<i64>();
    assert_eq!(left(10), lasting as i64, "{policy} took a key without a TTL");
    std::array::from_fn(|cohort| left(cohort) as f64 * 100.0 / COHORT as f64)
}
