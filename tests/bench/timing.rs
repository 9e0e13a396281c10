//! Runs commands in turn, so that each meets the same machine, and takes the median of each.

#![allow(dead_code)]

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

/// Waits for a child and reads what it used.
pub fn cost_of(child: std::process::Child, began: Instant) -> (i32, Cost) {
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

/// The median cost of each command over `rounds`, after one round to warm the caches.
pub fn side_by_side<const N: usize>(rounds: usize, commands: [&dyn Fn() -> Command; N]) -> [Cost; N] {
    let mut costs: [Vec<Cost>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..=rounds {
        for (make, costs) in commands.iter().zip(&mut costs) {
            let (mut command, began) = (make(), Instant::now());
            let (status, cost) = cost_of(command.stdout(Stdio::null()).spawn().unwrap(), began);
            assert_eq!(status, 0, "{command:?} failed");
            costs.push(cost);
        }
    }
    costs.map(|mut costs| {
        costs[1..].sort();
        costs[1 + rounds / 2]
    })
}
