//! Events that look like a cause and leave the key alone.

use std::thread::sleep;
use std::time::Duration;

use super::fleet::Fate;
use super::plan::{Decoy, pick};
use super::stage::{Stage, Staged, require};

/// No plan keeps its key here.
const SPARE_DB: u32 = 15;

impl Stage<'_> {
    pub fn decoy(&mut self, decoy: Decoy) -> Staged {
        let key = &self.plan.key;
        let in_spare = |lines: &[&str]| {
            self.fleet.in_database(SPARE_DB, |server| server.run_all(lines.iter().map(|line| line.replace('@', key))))
        };
        match decoy {
            Decoy::FlushOtherDatabase => in_spare(&["MSET scratch:1 v scratch:2 v", "FLUSHDB"]),
            Decoy::Namesake => in_spare(&["SET @ v"]),
            Decoy::NamesakeDeleted => in_spare(&["SET @ v", "DEL @"]),
            Decoy::FlushOwnDatabase => {
                self.fleet.primary.run("FLUSHDB");
                self.populate(50);
            }
            Decoy::Restart => {
                self.fleet.settle();
                self.fleet.await_children();
                if !self.plan.has_aof() {
                    self.fleet.save();
                }
                if self.rng.bool() {
                    self.fleet.primary.stop();
                }
                self.fleet.restart();
            }
            Decoy::Failover => {
                self.fleet.settle();
                self.fleet.fail_over(pick(&mut self.rng, &[Fate::Dies, Fate::Rejoins]));
            }
            Decoy::ResetStat => self.fleet.primary.run("CONFIG RESETSTAT"),
            Decoy::Evictions => self.evict_others()?,
            Decoy::BulkDelete => {
                let names = self.names("batch", 200);
                let sets = names.iter().map(|name| format!("SET {name} v"));
                self.fleet.primary.run_all(sets.chain(names.iter().map(|name| format!("DEL {name}"))));
            }
            Decoy::MassExpiry => {
                let names = self.names("token", 300);
                self.fleet.primary.run_all(names.iter().map(|name| format!("SET {name} v PX 50")));
            }
            Decoy::Rewrite if self.plan.has_aof() => {
                self.fleet.await_children();
                self.fleet.primary.run("BGREWRITEAOF");
                self.fleet.await_children();
            }
            Decoy::Rewrite => self.fleet.save(),
            Decoy::EarlierLife => {
                self.write(None)?;
                let end = pick(&mut self.rng, &["DEL @", "PEXPIRE @ 50"]).replace('@', key);
                self.note(&end);
                self.fleet.primary.run(&end);
                sleep(Duration::from_millis(100));
                self.fleet.primary.run(&format!("EXISTS {key}"));
            }
        }
        Ok(())
    }

    /// The application keeps using the key, so that LRU and LFU tend to spare it.
    fn evict_others(&mut self) -> Staged {
        let goal = self.fleet.evicted() + pick(&mut self.rng, &[10, 100, 600]);
        let is_in_use = self.is_before_deadline();
        for _ in 0..60 {
            if is_in_use {
                self.fleet.primary.run(&format!("TOUCH {}", self.plan.key));
            }
            self.flood(100);
            if self.fleet.evicted() >= goal {
                break;
            }
        }
        require(self.fleet.evicted() >= goal, "a decoy evicted too little")?;
        if self.rng.bool() {
            self.note("maxmemory is raised");
            self.fleet.set_limit(self.fleet.limit.unwrap() + 500_000);
        }
        Ok(())
    }

    /// Writes keys of a kilobyte with a day to live, in batches too small to swell the client's buffer.
    pub fn flood(&mut self, count: usize) {
        for names in self.names("page", count).chunks(25) {
            let mut batch = redis::pipe();
            for name in names {
                batch.cmd("SET").arg(name).arg(&[b'x'; 1000][..]).arg("EX").arg(86400);
            }
            self.fleet.primary.with_client(|client| batch.ignore_errors().query::<redis::Value>(client)).unwrap();
        }
    }
}
