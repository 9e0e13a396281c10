//! The tests' own support, where a fault would fail other tests at random.

use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::free_port;

#[test]
fn a_free_port_can_be_listened_on_while_other_threads_start_processes() {
    let done = AtomicBool::new(false);
    let taken = thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    Command::new("true").status().unwrap();
                }
            });
        }
        let taken = (0..250).filter(|_| TcpListener::bind(("127.0.0.1", free_port())).is_err()).count();
        done.store(true, Ordering::Relaxed);
        taken
    });
    assert_eq!(taken, 0);
}
