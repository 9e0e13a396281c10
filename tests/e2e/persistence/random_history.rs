//! Sends random commands to each build, and holds every event read from its AOF against what the server then had.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use keycase::evidence::{Change, Finding, Happening, Removal, Ttl};

use super::{about, aof_path, load, logging_server, rewrite};
use crate::support::{Server, on_every_build};

const KEYS: [&str; 4] = ["k0", "k1", "k2", "k3"];
const DATABASES: u32 = 2;

/// K is a key, M a member, I an index, N a count, D a database and T a deadline. A build refuses what it lacks.
const COMMANDS: &str = "SET K K; set K v EX 9000; SET K v PXAT T; SET K v KEEPTTL; SET K ex XX GET; SETEX K 9000 v;
    SETNX K v; GETSET K 1; MSET K v K K; MSETNX K 1 K 2; MSETEX 2 K v K v EX 9000; MSETEX 1 K v KEEPTTL; APPEND K 1;
    SET K w IFEQ v PX 9000000; INCR K; INCRBYFLOAT K 0.5; INCREX K EX 9000; INCREX K; SETBIT K 3 1; PFADD K M;
    PFMERGE K K; BITOP AND K K; GETEX K EX 9000; GETEX K PERSIST; GETDEL K; DELEX K; DELIFEQ K v; DEL K; del K;
    UNLINK K K; DEL K K other; EXPIRE K 9000; PEXPIREAT K T; PERSIST K; EXPIRE K 0; RENAME K K; RENAMENX K K;
    MOVE K D; COPY K K REPLACE; COPY K K DB D; SELECT D; SELECT D; RPUSH K M M; RPUSH K M M M; LPUSH K K; LPUSHX K M;
    LPOP K; RPOP K N; BLPOP K K 0.005; LMPOP 2 K K LEFT COUNT N; BLMPOP 0.005 1 K RIGHT; LREM K I M; LTRIM K I I;
    LINSERT K BEFORE M M; LSET K 0 M; LMOVE K K LEFT RIGHT; RPOPLPUSH K K; BLMOVE K K LEFT LEFT 0.005;
    SORT K ALPHA STORE K; SADD K M; SADD K M M; SADD K M M K; SREM K M M; SREM K M; SPOP K; SPOP K N; SMOVE K K M;
    SINTERSTORE K K K; SUNIONSTORE K K; HSET K M 1; HSET K M 1 M K; HSETNX K M 1; HINCRBYFLOAT K M 1; HDEL K M;
    hdel K M M; HGETDEL K FIELDS 1 M; HSETEX K EX 9000 FIELDS 2 M 1 M 2; HSETEX K FIELDS 1 M 1; HEXPIRE K 0 FIELDS 1 M;
    HEXPIRE K 9000 FIELDS 1 M; HGETEX K PERSIST FIELDS 1 M; HGETEX K PXAT 1 FIELDS 1 M; ZADD K 1 M 2 M; ZADD K 3 M;
    ZADD K XX CH 5 M 6 M; ZINCRBY K 1 M; GEOADD K 1 1 M; ZREM K M M; ZPOPMIN K; ZPOPMAX K N; BZPOPMIN K 0.005;
    ZMPOP 1 K MIN COUNT N; ZREMRANGEBYRANK K I I; ZREMRANGEBYSCORE K 0 2; ZREMRANGEBYSCORE K -inf +inf;
    ZUNIONSTORE K 1 K; ZRANGESTORE K K I I; GEORADIUS K 1 1 9 km STORE K; XADD K * f v; XTRIM K MAXLEN 0;
    XGROUP CREATE K g 0 MKSTREAM; XREADGROUP GROUP g c STREAMS K >; ARSET K N v; ARDEL K N; ARRING K 2 v;
    VADD K VALUES 1 1 M; VREM K M; SWAPDB 0 D; FLUSHDB;
    EVAL \"redis.call('restore',KEYS[2],ARGV[1],redis.call('dump',KEYS[1]),'replace')\" 2 K K N000000";

/// The type of each key that exists, and whether it has a TTL.
type Truth = BTreeMap<(u32, String), (String, bool)>;

struct Step {
    command: String,
    truth: Truth,
    aof_bytes: u64,
}

fn random_command(random: &mut fastrand::Rng) -> String {
    let templates: Vec<_> = COMMANDS.split(';').map(str::trim).collect();
    let template = templates[random.usize(..templates.len())];
    let words = template.split(' ').map(|word| match word {
        "K" => KEYS[random.usize(..KEYS.len())].to_owned(),
        "M" => format!("m{}", random.u8(..2)),
        "I" => random.i8(-3..3).to_string(),
        "N" => random.u8(1..3).to_string(),
        "N000000" => (random.u32(..2) * 9_000_000).to_string(),
        "D" => random.u32(..DATABASES).to_string(),
        "T" => "4102444800000".into(),
        other => other.into(),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn truth(observer: &mut redis::Connection) -> Truth {
    let slots: Vec<_> = (0..DATABASES).flat_map(|db| KEYS.map(|key| (db, key.to_owned()))).collect();
    let mut pipeline = redis::pipe();
    for (db, key) in &slots {
        pipeline.cmd("SELECT").arg(db).ignore().cmd("TYPE").arg(key).cmd("PTTL").arg(key);
    }
    let replies: Vec<(String, i64)> = pipeline.query(observer).unwrap();
    let existing = slots.into_iter().zip(replies).filter(|(_, (_, ttl))| *ttl != -2);
    existing.map(|(slot, (type_name, ttl))| (slot, (type_name, ttl > 0))).collect()
}

fn growing_file(server: &Server) -> PathBuf {
    let Ok(entries) = fs::read_dir(aof_path(server)) else { return aof_path(server) };
    entries.map(|entry| entry.unwrap().path()).find(|path| path.to_string_lossy().ends_with(".incr.aof")).unwrap()
}

/// The first step is the state that the others start from.
fn send(server: &Server, random: &mut fastrand::Rng, count: usize) -> Vec<Step> {
    let (mut observer, file) = (server.connect().unwrap(), growing_file(server));
    let commands = std::iter::once("PING".to_owned()).chain((0..count).map(|_| random_command(random)));
    let step = |command: String| {
        let _ = server.try_run(&command);
        Step { command, truth: truth(&mut observer), aof_bytes: fs::metadata(&file).unwrap().len() }
    };
    commands.map(step).collect()
}

/// Returns how many removals were read with certainty.
fn check(server: &Server, steps: &[Step]) -> usize {
    let source = load(&aof_path(server), &about(&KEYS));
    assert_eq!(source.gaps, Vec::<String>::new());
    let trace = &source.traces[0];
    let in_base = trace.looks.iter().filter(|look| look.finding != Finding::Absent);
    let in_base: Vec<_> = in_base.map(|look| (look.db, look.key.to_string())).collect();
    assert_eq!(in_base, steps[0].truth.keys().cloned().collect::<Vec<_>>());

    let mut told = BTreeMap::<_, Vec<_>>::new();
    for event in &trace.events {
        if let Happening::Key { key, db, change } = &event.what {
            let byte: u64 = event.place.as_ref().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
            let step = steps.partition_point(|step| step.aof_bytes <= byte);
            told.entry((step, (db.unwrap(), key.to_string()))).or_default().push(change);
        }
    }
    for (index, pair) in steps.windows(2).enumerate() {
        for slot in (0..DATABASES).flat_map(|db| KEYS.map(|key| (db, key.to_owned()))) {
            let (before, after) = (pair[0].truth.get(&slot), pair[1].truth.get(&slot));
            let changes = told.get(&(index + 1, slot.clone())).map_or(&[][..], Vec::as_slice);
            let command = &pair[1].command;
            assert!(agrees(changes, before, after), "{command}: {slot:?} {before:?} to {after:?}, read {changes:?}");
        }
    }
    told.values().flatten().filter(|change| matches!(change, Change::Removed(_))).count()
}

fn agrees(changes: &[&Change], before: Option<&(String, bool)>, after: Option<&(String, bool)>) -> bool {
    let has_ttl = |ttl: Ttl| (ttl != Ttl::Unknown).then_some(ttl != Ttl::None);
    let mut expected_ttl = before.map(|before| before.1);
    for change in changes {
        match change {
            Change::Removed(_) if before.is_none() => return false,
            Change::Written { ttl: Some(ttl), .. } | Change::TtlSet(ttl) => expected_ttl = has_ttl(*ttl),
            _ => {}
        }
    }
    match (changes.last(), after) {
        (None, _) => before == after,
        // What a *STORE leaves in place of another type cannot be told.
        (Some(Change::Shrunk { .. } | Change::Removed(Removal::Overwritten(_))), _) => true,
        (Some(Change::Targeted { .. } | Change::Removed(_)), _) => after.is_none(),
        (Some(_), None) => false,
        (Some(last), Some((type_name, expires))) => {
            let wrong_type = matches!(last, Change::Written { type_name: Some(read), .. } if read != type_name);
            !wrong_type && expected_ttl.is_none_or(|expected| expected == *expires)
        }
    }
}

#[test]
fn no_event_contradicts_the_server_and_no_change_goes_unreported() {
    on_every_build(|build| {
        let (server, mut random) = (logging_server(build, &[]), fastrand::Rng::with_seed(11));
        let rounds = std::env::var("KEYCASE_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap());
        for _ in 0..rounds {
            let steps = send(&server, &mut random, 600);
            assert!(check(&server, &steps) > 20);
            rewrite(&server);
        }
    });
}
