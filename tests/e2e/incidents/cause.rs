//! Makes the true cause happen, and makes sure that nothing else took the key.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::fleet::Fate;
use super::plan::{Kind, Mechanism::*, pick};
use super::stage::{Stage, Staged, require};
use crate::support::{Server, catch_up, cut_link};

const WENT_EARLY: &str = "the key went by another cause";

/// A persistence file and its content before the write.
pub type Rollback = Option<(PathBuf, Vec<u8>)>;

impl Stage<'_> {
    /// What must be in place before the key is written.
    pub fn prepare_cause(&mut self) -> Rollback {
        let key = &self.plan.key;
        let file = match self.plan.mechanism {
            OlderSnapshot => {
                self.fleet.save();
                self.pause();
                Some(self.fleet.dump())
            }
            LostAofTail => {
                self.fleet.await_children();
                Some(self.fleet.open_aof())
            }
            UnreplicatedWrite | LaggingReplica => {
                self.fleet.settle();
                cut_link(self.fleet.replica.as_ref().unwrap());
                self.fleet.is_cut = true;
                None
            }
            OtherDatabase => {
                self.written.0 = (self.plan.db + self.rng.u32(1..15)) % 15;
                None
            }
            OtherName => {
                let names = [format!("app:{key}"), format!(":1:{key}"), key.to_uppercase(), format!("'{key} '")];
                self.written.1 = self.rng.choice(names).unwrap();
                None
            }
            _ => None,
        };
        file.map(|path| (path.clone(), fs::read(path).unwrap()))
    }

    pub fn cause(&mut self, rollback: Rollback) -> Staged {
        if !self.plan.is_loss() {
            return Ok(());
        }
        self.fleet.settle();
        let evicted = self.fleet.evicted();
        require(self.holds() && self.is_before_deadline(), WENT_EARLY)?;
        match self.plan.cause {
            "ttl" => return self.expire(evicted),
            "eviction" => self.evict(evicted)?,
            "delete" => {
                self.delete();
                require(self.fleet.evicted() == evicted, WENT_EARLY)?;
            }
            _ => self.replace_dataset(rollback),
        }
        require(self.is_before_deadline(), WENT_EARLY)?;
        require(self.holds() == (self.plan.mechanism == Overwritten), "the cause missed the key")
    }

    fn expire(&mut self, evicted: u64) -> Staged {
        let key = &self.plan.key;
        match self.plan.mechanism {
            // This stands in for a large keyspace, where a pass of active expiry takes minutes.
            Lingers => self.fleet.primary.run("DEBUG SET-ACTIVE-EXPIRE 0"),
            TtlShortened | LastFieldExpires => {
                let of_field = format!("HPEXPIRE {key} 800 FIELDS 1 a");
                // A server without field expiry gets the key's own TTL shortened.
                if self.plan.mechanism == TtlShortened || self.fleet.primary.try_run(&of_field).is_err() {
                    self.note("PEXPIRE 800");
                    self.fleet.primary.run(&format!("PEXPIRE {key} 800"));
                }
                self.deadline = Some(Instant::now() + Duration::from_millis(800));
            }
            ExpiresWhileDown => {
                self.fleet.await_children();
                require(self.holds(), WENT_EARLY)?;
                self.fleet.primary.stop();
                require(self.is_before_deadline(), WENT_EARLY)?;
                self.outwait_deadline();
                self.fleet.restart();
                return Ok(());
            }
            _ => {}
        }
        self.outwait_deadline();
        require(self.fleet.evicted() == evicted, WENT_EARLY)?;
        if self.plan.mechanism == LastFieldExpires {
            self.fleet.primary.run(&format!("HGET {key} a"));
            crate::support::wait_until("the field to expire", || !self.holds());
        } else if self.plan.mechanism != Lingers && self.rng.bool() {
            self.fleet.primary.run(&format!("EXISTS {key}"));
        }
        Ok(())
    }

    /// The pressure lasts until the key has gone, and then a random while longer.
    fn evict(&mut self, evicted: u64) -> Staged {
        let limit = self.fleet.limit.unwrap();
        match self.plan.mechanism {
            DataGrowth => {
                for _ in 0..150 {
                    self.flood(100);
                    if !self.holds() {
                        break;
                    }
                }
                let more = pick(&mut self.rng, &[0, 200, 1000]);
                self.flood(more);
            }
            LimitLowered => {
                self.flood(200);
                let used = self.fleet.used_memory();
                for step in 1..40 {
                    self.fleet.set_limit(used.saturating_sub(step * 60_000).max(1));
                    if !self.holds() {
                        break;
                    }
                }
                self.fleet.limit = Some(limit);
                // A server left under its own overhead would refuse whatever is planned next.
                if self.plan.is_refilled || !self.plan.decoys[2].is_empty() || self.rng.bool() {
                    self.fleet.set_limit(limit);
                }
            }
            _ => {
                let mut client = TcpStream::connect(("127.0.0.1", self.fleet.primary.port)).unwrap();
                client.write_all(b"*3\r\n$3\r\nSET\r\n$6\r\nupload\r\n$4000000\r\n").unwrap();
                client.write_all(&vec![b'x'; 2_000_000]).unwrap();
                for _ in 0..20 {
                    sleep(Duration::from_millis(50));
                    if !self.holds() {
                        break;
                    }
                }
            }
        }
        require(self.fleet.evicted() > evicted, "the cause missed the key")
    }

    fn delete(&mut self) {
        let commands: &[&str] = match (self.plan.mechanism, self.plan.kind) {
            (Command, Kind::String) => &["DEL @", "UNLINK @", "GETDEL @", "DEL {@}:a @"],
            (Command, _) => &["DEL @", "UNLINK @"],
            (Script, _) => &["EVAL \"return redis.call('del', KEYS[1])\" 1 @"],
            (Emptied, Kind::Hash) => &["HDEL @ a"],
            (Emptied, Kind::List) => &["LPOP @", "LTRIM @ 1 0", "LREM @ 0 a"],
            (Emptied, Kind::Set) => &["SREM @ a", "SPOP @"],
            (Emptied, _) => &["ZREM @ a", "ZPOPMIN @", "ZREMRANGEBYSCORE @ 0 5"],
            (Renamed, _) if self.fleet.tag.is_empty() => &["RENAME @ archive:7"],
            (Renamed, _) => &["RENAME @ {@}:old"],
            (Moved, _) => &["MOVE @ #"],
            (Overwritten, _) => &["SET @ v"],
            (PastDeadline, _) => &["EXPIREAT @ 3600", "EXPIRE @ 0", "PEXPIRE @ -1"],
            _ => &["FLUSHDB", "FLUSHALL", "FLUSHDB ASYNC"],
        };
        let other_db = ((self.plan.db + 1) % 15).to_string();
        let line = pick(&mut self.rng, commands).replace('@', &self.plan.key).replace('#', &other_db);
        self.note(&line);
        self.fleet.primary.run(&line);
    }

    fn replace_dataset(&mut self, rollback: Rollback) {
        match self.plan.mechanism {
            UnreplicatedWrite => {
                let fate = pick(&mut self.rng, &[Fate::Dies, Fate::Dies, Fate::Rejoins, Fate::CarriesOn]);
                self.note(&format!("the old primary: {fate:?}"));
                self.fleet.fail_over(fate);
            }
            FullResync => {
                let stranger = Server::start(&self.fleet.primary.build, &[]);
                stranger.run("MSET theirs:1 v theirs:2 v");
                self.fleet.primary.run(&format!("REPLICAOF 127.0.0.1 {}", stranger.port));
                catch_up(&self.fleet.primary, &stranger);
                self.fleet.primary.run("REPLICAOF NO ONE");
            }
            _ => {
                self.fleet.await_children();
                self.fleet.primary.kill();
                match rollback {
                    Some((path, before)) if self.plan.mechanism == LostAofTail => {
                        File::options().write(true).open(path).unwrap().set_len(before.len() as u64).unwrap();
                    }
                    // If a backup has been saved since, the older file is restored by hand.
                    Some((path, before)) if fs::read(&path).unwrap() != before => fs::write(path, before).unwrap(),
                    Some(_) => {}
                    None => {
                        let dir = self.fleet.primary.dir();
                        let _ = fs::remove_file(dir.join("dump.rdb"));
                        let _ = fs::remove_file(dir.join("appendonly.aof"));
                        let _ = fs::remove_dir_all(dir.join("appendonlydir"));
                    }
                }
                self.fleet.restart();
            }
        }
    }
}
