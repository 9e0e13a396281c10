//! Puts a real server's memory into the state that the engine can simply be given.

use anyhow::{Context, Result};
use fastrand::Rng;
use redis::Cmd;

use super::process::Program;
use super::server::{Server, Wire, command};
use crate::engine::{Fill, Usage};
use crate::evidence::Key;
use crate::live::link::Reply;

const BATCH: usize = 500;
/// Less than any key takes, so that a lower limit evicts no more keys than were asked for.
const LEAST_KEY_BYTES: u64 = 50;
/// Small enough to be copied into the reply buffer, as later versions do not do for large values.
const REPLY_BYTES: usize = 8000;
const MOST_REPLIES_AT_ONCE: usize = 128;
/// If nothing goes with the limit this far under the memory in use, the policy may take nothing.
const MOST_SLACK_BYTES: u64 = 256 << 10;
/// A server at rest is over its limit by no more than the buffers of the command that asks.
const RESTING_EXCESS_BYTES: u64 = 64 << 10;

struct Memory {
    used_bytes: u64,
    /// 0 stands for no limit.
    limit_bytes: u64,
    evicted_keys: u64,
}

impl Memory {
    fn of(server: &mut Server) -> Result<Self> {
        let info = server.info()?;
        Ok(Self {
            used_bytes: info.counted_memory().context("INFO shows no memory")?,
            limit_bytes: info.memory_limit().unwrap_or(0),
            evicted_keys: info.number("evicted_keys").context("INFO shows no evictions")?,
        })
    }
}

/// RESTORE is the one command that sets a key's idle time or frequency.
fn restore(name: &[u8], dump: &Reply, ttl_ms: i64, usage: Usage) -> Cmd {
    let mut restore = command(&["RESTORE"]);
    restore.arg(name).arg(ttl_ms.max(0)).arg(dump.bytes().unwrap_or_default()).arg("REPLACE");
    match usage.frequency {
        Some(frequency) => restore.arg("FREQ").arg(frequency),
        None => restore.arg("IDLETIME").arg(usage.idle_ms / 1000),
    };
    restore
}

pub fn fill(program: &Program, server: &mut Server, fill: &Fill, random: &mut Rng) -> Result<()> {
    let value = "x".repeat(fill.value_bytes);
    let name = |number: u64| format!("{}{number}", fill.prefix);
    let has_past = (fill.idle_ms != (0..=0) || fill.frequency.is_some()) && !fill.numbers.is_empty();
    let mut dump = None;
    if has_past {
        server.run(&["SET", &name(fill.numbers.start), &value])?;
        dump = Some(server.run(&["DUMP", &name(fill.numbers.start)])?);
    }
    let mut writes = fill.numbers.clone().map(|number| {
        let (ttl_ms, usage) = fill.draw(random);
        match (&dump, ttl_ms) {
            (Some(dump), _) => restore(name(number).as_bytes(), dump, ttl_ms.unwrap_or(0), usage),
            (None, Some(ttl_ms)) => command(&["SET", &name(number), &value, "PX", &ttl_ms.to_string()]),
            (None, None) => command(&["SET", &name(number), &value]),
        }
    });
    loop {
        let batch: Vec<_> = writes.by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(());
        }
        program.check_interruption()?;
        server.pipeline(&batch)?;
    }
}

pub fn set_usage(server: &mut Server, key: &Key, usage: Usage) -> Result<()> {
    let name = String::from_utf8_lossy(&key.0);
    let (dump, ttl) = (server.run(&["DUMP", &name])?, server.run(&["PTTL", &name])?);
    server.demand(restore(&key.0, &dump, ttl.integer().unwrap_or(0), usage)).map(drop)
}

/// Asks for replies and reads none. The kernel takes some of them, so the server is asked how many it holds.
pub fn hold_replies(program: &Program, server: &mut Server, slow_client: &mut Wire, bytes: u64) -> Result<()> {
    let echo = command(&["ECHO", &"x".repeat(REPLY_BYTES)]);
    program.wait_until("replies to pile up", || {
        let clients = server.run(&["CLIENT", "LIST"])?;
        let clients = clients.text().unwrap_or_default();
        let held = clients.split_whitespace().filter_map(|field| field.strip_prefix("omem=")?.parse::<u64>().ok());
        let lacking = bytes.saturating_sub(held.sum()) as usize;
        slow_client.post(&vec![echo.clone(); lacking.div_ceil(REPLY_BYTES).min(MOST_REPLIES_AT_ONCE)])?;
        Ok(lacking == 0)
    })
}

/// Lowers the limit little by little until enough keys have gone, and puts it back.
pub fn evict(program: &Program, server: &mut Server, keys: u64) -> Result<u64> {
    let mut memory = Memory::of(server)?;
    let Memory { evicted_keys: at_first, limit_bytes, .. } = memory;
    // INFO counts its own reply, which is gone by the time the limit is applied.
    let (mut evicted, mut slack_bytes) = (0, 0);
    while evicted < keys && slack_bytes < MOST_SLACK_BYTES {
        program.check_interruption()?;
        let lowered = memory.used_bytes.saturating_sub(slack_bytes + (keys - evicted) * LEAST_KEY_BYTES).max(1);
        let set = |limit: u64| command(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);
        server.pipeline(&[set(lowered), command(&["PING"]), set(limit_bytes)])?;
        memory = Memory::of(server)?;
        if memory.evicted_keys - at_first == evicted {
            slack_bytes += 100 + slack_bytes / 20;
        }
        evicted = memory.evicted_keys - at_first;
    }
    Ok(evicted)
}

/// A server far over its limit evicts in slices, between commands.
pub fn finish_evicting(program: &Program, server: &mut Server) -> Result<()> {
    let mut evicted = None;
    program.wait_until("eviction to end", || {
        let Memory { used_bytes, limit_bytes, evicted_keys } = Memory::of(server)?;
        let is_far_over = limit_bytes > 0 && used_bytes > limit_bytes + RESTING_EXCESS_BYTES;
        Ok(evicted.replace(evicted_keys) == Some(evicted_keys) || !is_far_over)
    })
}
