//! Seeded damage to real files: it never panics a reader, and never turns into "absent".

use std::fs;

use keycase::evidence::{Finding, Happening, Source};

use super::dataset::write_every_type;
use super::{about, aof_of, finding, read};
use crate::support::{Server, on_every_build};

fn damaged(whole: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let (mut bytes, at) = (whole.to_vec(), random.usize(9..whole.len()));
    match random.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << random.u8(..8),
        2 => _ = bytes.remove(at),
        // A length of nearly 2^64.
        _ => _ = bytes.splice(at..=at, [0x81].into_iter().chain([0xff; 8])),
    }
    bytes
}

#[test]
fn a_damaged_rdb_cannot_tell_and_never_says_absent() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let names = write_every_type(&server);
        server.run("SAVE");
        let whole = fs::read(server.dir().join("dump.rdb")).unwrap();
        let question = about(&names.iter().map(String::as_str).chain(["missing"]).collect::<Vec<_>>());
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..400 {
            let source = read(&damaged(&whole, &mut random), &question);
            let found = finding(&source.traces[0], "missing", 0);
            assert!(matches!(found, Finding::Unknown(why) if why.starts_with("cannot tell, from byte ")), "{found:?}");
        }
    });
}

fn sample_aof() -> Vec<u8> {
    let commands = "#TS:1700000000; SELECT 0; HSET k a 1 b 2; HPEXPIREAT k 4102444800000 FIELDS 1 a; HDEL k a b;
        MULTI; RPUSH k a b c; LTRIM k 1 -1; LMOVE k j LEFT LEFT; EXEC; #TS:1700000001; RENAME k j; COPY j k DB 0;
        MSETEX 2 k v j v PXAT 4102444800000; SWAPDB 0 1; ZADD k NX 1 a; ZREMRANGEBYRANK k 0 0; FLUSHALL; DEL k j";
    aof_of(commands.split(';').map(str::trim))
}

fn happenings(source: &Source) -> Vec<&Happening> {
    source.traces[0].events.iter().map(|event| &event.what).collect()
}

#[test]
fn an_aof_cut_anywhere_gives_the_beginning_of_its_story_and_keeps_its_coverage() {
    let (whole, question) = (sample_aof(), about(&["k", "j"]));
    let story = read(&whole, &question);
    for length in 16..whole.len() {
        let cut = read(&whole[..length], &question);
        assert!(happenings(&story).starts_with(&happenings(&cut)), "at {length}");
        assert_eq!(cut.traces[0].coverage.len(), 1);
        let between_records = b"*#".contains(&whole[length]);
        assert_eq!(cut.gaps.iter().any(|gap| gap.contains("cut short")), !between_records, "at {length}");
    }
}

#[test]
fn an_aof_that_is_damaged_within_covers_nothing() {
    let (whole, mut random) = (sample_aof(), fastrand::Rng::with_seed(7));
    let mut reported = 0;
    for _ in 0..3000 {
        let source = read(&damaged(&whole, &mut random), &about(&["k", "j"]));
        if source.gaps.iter().any(|gap| gap.contains("damaged")) {
            assert_eq!(source.traces[0].coverage, []);
            reported += 1;
        }
    }
    assert!(reported > 1000, "{reported}");
}

#[test]
fn any_words_in_any_order_are_read_without_a_panic() {
    let verbs = "SET MSET MSETEX HSETEX HPEXPIREAT RESTORE RPUSH SADD ZADD GEOADD LTRIM LREM LPOP SMOVE LMOVE COPY MOVE \
        RENAME SORT DEL SWAPDB SELECT TRIMSLOTS CLUSTER ZREMRANGEBYRANK EXPIREAT XGROUP BITOP JSON.DEL GETEX HDEL";
    let words = "k k k j 0 1 2 -1 FIELDS DB STORE IFEQ PXAT EXAT 9223372036854775807 -9223372036854775808 \
        18446744073709551615 flushslot ";
    let (verbs, words): (Vec<_>, Vec<_>) = (verbs.split(' ').collect(), words.split(' ').collect());
    let mut random = fastrand::Rng::with_seed(9);
    let mut command = || {
        let verb = verbs[random.usize(..verbs.len())];
        (0..random.usize(..7)).fold(verb.to_owned(), |line, _| line + " " + words[random.usize(..words.len())])
    };
    let aof = aof_of((0..30_000).map(|_| command()));
    for keys in [&["k", "j"][..], &[]] {
        assert!(read(&aof, &about(keys)).traces[0].events.len() > 1);
    }
}
