//! Runs commands in turn, so that each meets the same machine, and takes the median of each.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

/// The first argument of the benchmark's own program when it is started to measure one command.
pub const MEASURE: &str = "--measure";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

/// Waits for a child and reads what it used. Its peak memory is never less than this process's was at the spawn.
pub fn cost_of(child: Child, began: Instant) -> (i32, Cost) {
    // SAFETY: `rusage` is plain data, and `wait4` only writes through the two pointers.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cpu = time(usage.ru_utime) + time(usage.ru_stime);
    (status, Cost { wall: began.elapsed(), cpu, peak_bytes: usage.ru_maxrss as u64 * 1024 })
}

/// Ends a child that runs until it is stopped, and reads its own peak memory first.
pub fn stop(child: Child, began: Instant) -> Cost {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let peak_kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let (_, cost) = cost_of(child, began);
    Cost { peak_bytes: peak_kib.map_or(cost.peak_bytes, |kib| kib << 10), ..cost }
}

/// Runs the command after `MEASURE` and prints its cost.
pub fn measure(words: &[String]) {
    let began = Instant::now();
    let child = Command::new(&words[0]).args(&words[1..]).stdout(Stdio::null()).spawn().unwrap();
    let (status, cost) = cost_of(child, began);
    assert_eq!(status, 0);
    println!("{}", serde_json::to_string(&cost).unwrap());
}

/// A child inherits its parent's peak memory, so a fresh copy of this program, which holds next to none, is the parent.
/// The command keeps its arguments, environment and folder, but not its streams: use `shell` to redirect those.
pub fn once(command: &Command) -> Cost {
    let mut parent = Command::new(env::current_exe().unwrap());
    parent.arg(MEASURE).arg(command.get_program()).args(command.get_args());
    parent.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => parent.env(name, value),
            None => parent.env_remove(name),
        };
    }
    let output = parent.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A peer that is a pipeline, or that reads a file.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// The median cost of each command over `rounds`, after one round to warm the caches.
pub fn side_by_side<const N: usize>(rounds: usize, commands: [&dyn Fn() -> Command; N]) -> [Cost; N] {
    let mut costs: [Vec<Cost>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..=rounds {
        for (make, costs) in commands.iter().zip(&mut costs) {
            costs.push(once(&make()));
        }
    }
    costs.map(|mut costs| {
        costs[1..].sort();
        costs[1 + rounds / 2]
    })
}
