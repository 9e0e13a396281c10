//! Random command sequences give the same replies, events, counters and AOF on the engine as on a real server.

use std::thread::sleep;
use std::time::{Duration, Instant};

use keycase::evidence::Finding;
use keycase::live::link::Reply;

use super::is_full_run;
use super::sequence::{BRIEF_MS, DATABASES, KEYS, SPACING_SECONDS, Sequence, Words};
use super::twins::{Modelled, Real, Seen, counters, now, twins};
use crate::support::{Build, on_every_build};

/// The two sides run a command at slightly different times, so the deadlines that they work out differ this much.
const SLACK_SECONDS: i64 = SPACING_SECONDS / 10;
const STEPS_A_ROUND: usize = 40;
/// For the active cycle. When it runs out, the comparison names the counter that differs.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn random_commands_do_the_same_on_the_engine_as_on_a_real_server() {
    let seed = std::env::var("KEYCASE_SEED").map_or(1, |seed| seed.parse().unwrap());
    on_every_build(|build| {
        // An old server that stalls for longer than a brief TTL, in the middle of PEXPIRE, takes the deadline for a
        // past one. A difference of the engine's comes back with the same seed; a stall does not.
        let tally = play(build, seed).or_else(|difference| {
            println!("{} is tried again, after {difference}", build.name);
            play(build, seed)
        });
        let Tally { commands, events, expiries, records } =
            tally.unwrap_or_else(|difference| panic!("{} with seed {seed}:\n{difference}", build.name));
        assert!(expiries > 100 && records > 1000, "the sequence exercised too little");
        println!("commands | {} | {commands} | {events} | {expiries} | {records} |", build.name);
    });
}

/// The error describes the first difference.
fn play(build: &Build, seed: u64) -> Result<Tally, String> {
    let (real, modelled) = twins(build, seed);
    let mut trial = Trial { real, modelled, sequence: Sequence::new(seed, now().0 / 1000), tally: Tally::default() };
    while trial.tally.commands < if is_full_run() { 100_000 } else { 5000 } {
        trial.round()?;
    }
    Ok(trial.tally)
}

#[derive(Default)]
struct Tally {
    /// Those that the build does not have are compared too, but not counted.
    commands: usize,
    events: usize,
    expiries: usize,
    records: usize,
}

struct Trial {
    real: Real,
    modelled: Modelled,
    sequence: Sequence,
    tally: Tally,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Exact,
    /// That of a hash table, which differs from run to run.
    Any,
}

impl Trial {
    fn round(&mut self) -> Result<(), String> {
        let mut steps: Vec<_> = (0..STEPS_A_ROUND).map(|_| self.sequence.step()).collect();
        if self.sequence.random.u8(..10) == 0 {
            steps.insert(STEPS_A_ROUND / 2, self.step("CONFIG SET maxmemory 1"));
            steps.push(self.step("CONFIG SET maxmemory 0"));
        }
        steps.push(self.step("CONFIG SET lazyfree-lazy-expire|lazyfree-lazy-user-del|lazyfree-lazy-server-del yes|no"));
        steps.extend(self.sequence.brief_deadlines().into_iter().map(|words| vec![words]));
        self.compare(&steps, Order::Exact)?;

        sleep(Duration::from_millis(BRIEF_MS as u64 + 2));
        self.modelled.engine.advance(BRIEF_MS + 1);
        self.modelled.engine.advance_to(now());
        match self.sequence.random.u8(..10) {
            0 => self.expire_actively(),
            1 => {
                let scan = self.step("SCAN 0 COUNT 1000 |MATCH+*0|MATCH+[h-s]?");
                self.compare(&[scan], Order::Any)
            }
            _ => Ok(()),
        }
    }

    fn step(&mut self, template: &str) -> Vec<Words> {
        vec![self.sequence.expand(template)]
    }

    /// Whether a stale hash or its stale fields go first depends on the tick, so stale hashes are read beforehand.
    fn reap_stale_hashes(&mut self) -> Result<(), String> {
        let Modelled { engine, primary, .. } = &mut self.modelled;
        let mut lines = vec!["SELECT 0".to_owned()];
        for (db, key) in (0..DATABASES).flat_map(|db| KEYS.iter().map(move |key| (db, key))) {
            let stale = engine.look(*primary, db, &(*key).into()) == Finding::Stale;
            engine.jump_clock(*primary, -3_600_000);
            let earlier = engine.look(*primary, db, &(*key).into());
            engine.jump_clock(*primary, 3_600_000);
            if stale && matches!(earlier, Finding::Present(held) if held.type_name.as_deref() == Some("hash")) {
                lines.extend([format!("SELECT {db}"), format!("EXISTS {key}"), "SELECT 0".into()]);
            }
        }
        let steps: Vec<_> = lines.iter().map(|line| self.step(line)).collect();
        self.compare(&steps, Order::Exact)
    }

    fn expire_actively(&mut self) -> Result<(), String> {
        self.reap_stale_hashes()?;
        let Modelled { engine, primary, .. } = &mut self.modelled;
        engine.send(*primary, ["DEBUG", "SET-ACTIVE-EXPIRE", "1"]);
        engine.advance(10);
        engine.send(*primary, ["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
        let (expected, began) = (counters(&engine.reading(*primary)), Instant::now());
        self.real.primary.run("DEBUG SET-ACTIVE-EXPIRE 1");
        sleep(Duration::from_millis(10));
        while counters(&self.real.primary.info()) != expected && began.elapsed() < PATIENCE {
            sleep(Duration::from_millis(5));
        }
        self.real.primary.run("DEBUG SET-ACTIVE-EXPIRE 0");
        self.compare(&[Vec::new()], Order::Any)
    }

    fn compare(&mut self, steps: &[Vec<Words>], order: Order) -> Result<(), String> {
        let real = self.real.run(steps);
        let modelled: Vec<_> = steps.iter().map(|step| self.modelled.run(step)).collect();
        let records = [self.real.records(), self.modelled.records()];
        let script = |steps: &[Vec<Words>]| steps.iter().flatten().map(|w| w.join(" ")).collect::<Vec<_>>().join("; ");
        for (index, (real, modelled)) in real.into_iter().zip(modelled).enumerate() {
            self.tally.commands += real.replies.iter().filter(|reply| !is_unknown(reply)).count();
            self.tally.events += real.events.len() + real.replica_events.len();
            self.tally.expiries += real.events.iter().filter(|event| event.contains("expired")).count();
            let context =
                |what| format!("{}: {what}\n  after {}", script(&steps[index..=index]), script(&steps[..index]));
            compare_step(&steps[index], real, modelled, order).map_err(context)?;
        }
        self.tally.records += records[0].len();
        let context = |what| format!("{what}\n  after {}", script(steps));
        compare_records(records, order).map_err(context)?;
        let Modelled { engine, primary, replica, .. } = &self.modelled;
        same("counters", counters(&self.real.primary.info()), counters(&engine.reading(*primary))).map_err(context)?;
        same("replica's counters", counters(&self.real.replica.info()), counters(&engine.reading(*replica)))
            .map_err(context)
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, real: T, modelled: T) -> Result<(), String> {
    if real == modelled { Ok(()) } else { Err(format!("{what} differ\n  real   {real:?}\n  engine {modelled:?}")) }
}

fn is_unknown(reply: &Reply) -> bool {
    reply.error().is_some_and(|line| line.starts_with("ERR unknown command"))
}

fn compare_step(step: &[Words], mut real: Seen, mut modelled: Seen, order: Order) -> Result<(), String> {
    for seen in [&mut real, &mut modelled] {
        // A transaction's replies take the place of its QUEUEDs.
        if let (true, Some(Reply::List(replies))) = (step.len() > 1, seen.replies.last().cloned()) {
            seen.replies.splice(1.., replies);
        }
        if order == Order::Any {
            seen.events.sort();
            seen.replica_events.sort();
        }
    }
    same("numbers of replies", real.replies.len(), modelled.replies.len())?;
    for ((words, real), modelled) in step.iter().zip(real.replies).zip(modelled.replies) {
        let verb = words[0].to_uppercase();
        let (real, modelled) = (comparable(&verb, real), comparable(&verb, modelled));
        let slack = match verb.trim_start_matches('H') {
            "TTL" | "EXPIRETIME" => SLACK_SECONDS,
            "PTTL" | "PEXPIRETIME" => SLACK_SECONDS * 1000,
            _ => 0,
        };
        if !is_close(&real, &modelled, slack) {
            same("replies", real, modelled)?;
        }
    }
    same("events", real.events, modelled.events)?;
    same("replica's events", real.replica_events, modelled.replica_events)
}

/// A reply without what the allocator, the hash table or the speed of the run decides.
fn comparable(verb: &str, reply: Reply) -> Reply {
    let sorted = |items: &[Reply], width| {
        let mut groups: Vec<_> = items.chunks(width).collect();
        groups.sort_by_key(|group| group[0].bytes());
        Reply::List(groups.concat())
    };
    match (verb, reply) {
        (_, reply) if is_unknown(&reply) => Reply::Error("unknown".into()),
        ("MEMORY" | "OBJECT", Reply::Integer(_)) => Reply::Integer(0),
        ("SMEMBERS" | "SPOP" | "KEYS", Reply::List(items)) => sorted(&items, 1),
        ("HGETALL", Reply::List(items)) => sorted(&items, 2),
        ("SCAN", Reply::List(parts)) => Reply::List(vec![parts[0].clone(), sorted(parts[1].items(), 1)]),
        (_, reply) => reply,
    }
}

fn is_close(real: &Reply, modelled: &Reply, slack: i64) -> bool {
    match (real, modelled) {
        (Reply::Integer(a), Reply::Integer(b)) if *a > 0 && *b > 0 => (a - b).abs() <= slack,
        (Reply::List(a), Reply::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_close(a, b, slack)),
        _ => real == modelled,
    }
}

fn compare_records(mut records: [Vec<Words>; 2], order: Order) -> Result<(), String> {
    for side in &mut records {
        // Versions differ on whether SELECT comes before or after MULTI.
        side.iter_mut().filter(|words| words.len() == 2 && words[1] == "MULTI").for_each(|words| words[0].clear());
        if order == Order::Any {
            side.iter_mut().filter(|words| words[1] == "HDEL").for_each(|words| words[3..].sort());
            side.sort();
        }
    }
    let deadline = |word: &String| word.parse::<i64>().ok().filter(|_| word.len() == 13);
    let close =
        |(a, b)| a == b || deadline(a).zip(deadline(b)).is_some_and(|(a, b)| (a - b).abs() <= SLACK_SECONDS * 1000);
    let [real, modelled] = records;
    let agreed =
        real.iter().zip(&modelled).take_while(|(a, b)| a.len() == b.len() && a.iter().zip(*b).all(close)).count();
    let rest = |side: &[Words]| side[agreed..].iter().take(4).map(|words| words.join(" ")).collect::<Vec<_>>();
    same("AOF records", rest(&real), rest(&modelled))
}
