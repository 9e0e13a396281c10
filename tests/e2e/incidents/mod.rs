//! Random incidents with a known cause, on real servers. tests/incidents runs thousands; see docs/accuracy.md.

mod cause;
mod decoy;
mod fleet;
mod plan;
mod score;
mod stage;
mod witness;

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, panic, thread};

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Outcome, builds};
use plan::Plan;
use score::{Mark, Miss, Score};
use stage::Staged;
use witness::BUNDLE;

const QUICK_SHARE: u64 = 24;
/// Below this many `likely` verdicts, their share says little.
const ENOUGH_VERDICTS: usize = 100;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Each leaves its story, its report and its bundle in the target folder, since timing can differ in a replay.
fn incident(seed: u64, is_replay: bool) -> Staged<Mark> {
    let (mut rng, builds) = (Rng::with_seed(seed), builds());
    let build = &builds[rng.u32(..) as usize % builds.len()];
    let plan = Plan::draw(&mut rng);
    let (answer, story) = stage::play(build, &plan, rng)?;
    let report: Value = serde_json::from_str(&answer.outcome.stdout).unwrap_or_default();
    let mark = Mark::of(&plan, &report["cases"][0]);
    let shown = Outcome::of(&mut witness::command(&answer.keycase, &format!("report {BUNDLE} -v"))).stdout;
    let (story, line, messages) = (story.join("\n"), answer.line, answer.outcome.stderr);
    let account = format!("{}\n{plan:?}\n{story}\nkeycase {line}\n{messages}\n{shown}", build.name);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("incidents");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{seed}.txt")), &account).unwrap();
    let _ = fs::copy(answer.keycase.path(BUNDLE), folder.join(format!("{seed}.tar.gz")));
    if is_replay {
        println!("{account}");
    }
    Ok(mark)
}

/// Tries consecutive seeds, many at once, since an incident mostly waits.
fn run(first_seed: u64, count: u64) -> Score {
    let (next, score) = (AtomicU64::new(first_seed), Mutex::new(Score::default()));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < first_seed + count
        {
            let staged = panic::catch_unwind(|| incident(seed, count == 1)).unwrap_or(Err("a step failed"));
            let mut score = score.lock().unwrap();
            match staged {
                Ok(mark) => _ = score.marks.insert(seed, mark),
                Err(reason) => *score.discards.entry(reason).or_default() += 1,
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..setting("KEYCASE_AT_ONCE").unwrap_or(80).min(count) {
            scope.spawn(work);
            thread::sleep(Duration::from_millis(100));
        }
    });
    score.into_inner().unwrap()
}

#[test]
fn no_proof_is_wrong_and_the_true_cause_is_never_ruled_out() {
    let count = setting("KEYCASE_INCIDENTS").unwrap_or(QUICK_SHARE);
    let score = run(setting("KEYCASE_SEED").unwrap_or(1), count);
    score.print();
    assert!(score.marks.len() as u64 * 2 >= count, "most incidents did not go as staged");
    for miss in [Miss::NoReport, Miss::WrongProven, Miss::TruthRuledOut] {
        assert_eq!(score.seeds_with(miss), [0; 0], "{miss:?}; replay one with tests/incidents 1 SEED");
    }
    let (right, all) = score.right_at("likely");
    assert!(all < ENOUGH_VERDICTS || right * 10 >= all * 9, "`likely` was right {right} times of {all}");
}
