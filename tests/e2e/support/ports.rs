//! Ports that no other test, in this run or another, is using.

use std::collections::VecDeque;
use std::env;
use std::fs::{self, File};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use keycase::reproduce::stage::is_port_free;

/// Enough for the servers that run at once, and within the usual limit on open files.
const CLAIMS_HELD: usize = 300;

/// A port below the ephemeral range whose cluster bus port is free too. A file lock keeps other test runs off it.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    static CLAIMS: Mutex<VecDeque<File>> = Mutex::new(VecDeque::new());
    let locks = env::temp_dir().join("keycase-test-ports");
    fs::create_dir_all(&locks).unwrap();
    loop {
        let port = 1100 + ((std::process::id() * 131 + NEXT.fetch_add(1, Ordering::Relaxed)) % 8800) as u16;
        let claim = File::create(locks.join(port.to_string())).unwrap();
        if claim.try_lock().is_ok() && is_port_free(port) {
            let mut claims = CLAIMS.lock().unwrap();
            claims.push_back(claim);
            if claims.len() > CLAIMS_HELD {
                claims.pop_front();
            }
            return port;
        }
    }
}
