//! Seeded damage to every form of text.

use super::*;

const SAMPLES: &[&str] = &[
    "c_1 | 2026-02-03T10:00:00.1Z 1:M 03 Feb 2026 10:00:00.102 * Server initialized\n1:M 03 Feb 10:00:00.402 * RDB age 60 seconds\n\
     1:M 1770112800402 * DB loaded from disk: 0 seconds\n1:signal-handler (1770112801) Received SIGTERM\n\
     [7] 03 Feb 10:00:01 # User requested shutdown... (user request from 'id=3 addr=1.2.3.4:5 name=ops')\n\
     1:S 03 Feb 2026 10:00:02.1 * Setting secondary replication ID to a, valid up to offset: 52. New\n\
     9:X 03 Feb 2026 10:00:01.000 # +switch-master main 10.0.0.5 6379 10.0.0.6 6379\n",
    "pid=1 role=primary timestamp=\"03 Feb 2026 10:00:00.277\" level=notice message=\"DB saved on disk\"\n\
     {\"pid\":1,\"role\":\"replica\",\"timestamp\":\"2026-02-03T10:00:00.278+08:00\",\"level\":\"notice\",\"message\":\"Server initialized\"}\n\
     Feb  3 10:05:03 host kernel: Killed process 81 (redis-server)\nReason: OOMKilled\nFinished: Tue, 03 Feb 2026 11:00:00 +0100\n",
    "h:1[2]> info\n# Server\nrun_id:0a46bd213238d26b3bd44336634e88aaa3d6eb96\nuptime_in_seconds:50\nlru_clock:8500\nprocess_id:1\n\
     rdb_last_save_time:1770112000\n# Keyspace\ndb0:keys=9,expires=1\nserver_time_usec:1770112800000000\n\
     \"evicted_keys:4\\r\\nkeyspace_hits:9\"\n{'evicted_keys': 4, 'db0': {'keys': 5,\n'expires': 1}}\n",
    "h:1> set k SECRET ex 60\nOK\nh:1> get k\n\"SECRET\"\n$ redis-cli -a SECRET -n 2 pexpiretime k\n1770112800000\nh:1> del k\n(integer) 1\nh:1> time\n1) \"1770112800\"\n\
     1770112800.000001 [0 1.2.3.4:5] \"setex\" \"k\" \"60\" \"SECRET\"\n1770112801.000001 [0 lua] \"expireat\" \"k\" \"1770112900\"\n",
    "1) 1) (integer) 9\n2) (integer) 1770112800\n3) (integer) 63\n4) 1) \"set\"\n2) \"k\"\n3) \"SECRET\"\n5) \"1.2.3.4:5\"\n6) \"\"\n\
     1) \"requirepass\"\n2) \"SECRET\"\n3) \"save\"\n4) \"60 1\"\npmessage\n*\n__keyspace@0__:k\nrename_from\n",
    "{\"time\":1770112800.5,\"key\":\"k\",\"command\":\"DEL\",\"db\":1,\"value\":\"SECRET\"}\n",
    "Time,evicted_keys,Evictions,\"redis_db_keys{db=db0}\"\n1770112800000,1,2,3\n2026-02-03 10:01:00,4,5,6\n13/02/2026 10:02,7,8,9\n",
    "{\"MetricDataResults\":[{\"Id\":\"a\",\"Label\":\"Evictions\",\"Timestamps\":[1770112800,\"2026-02-03T10:01:00Z\"],\"Values\":[1,2e3]}]}",
];
const SPLINTERS: &[&str] = &[
    "\n",
    "\r",
    "\"",
    "'",
    "\\",
    " ",
    ":",
    "-",
    "{",
    "}",
    "é",
    "“",
    "\0",
    "9",
    "99999999999",
    "9223372036854775807",
    "18446744073709551615",
    "e308",
    "...",
    "1) ",
];

fn damaged(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = random.choice(SAMPLES).unwrap().as_bytes().to_vec();
    for _ in 0..random.usize(1..5) {
        let at = random.usize(..=bytes.len());
        let digits = bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let end = bytes.len().min(at + random.choice([0, 0, 1, digits, digits, 30]).unwrap());
        let other = random.choice(SAMPLES).unwrap().as_bytes();
        let splinter = match random.u8(..8) {
            0 => &other[random.usize(..other.len())..],
            1 => &[random.u8(..)][..],
            2 => &[],
            _ => random.choice(SPLINTERS).unwrap().as_bytes(),
        };
        bytes.splice(at..end, splinter.to_vec());
    }
    bytes
}

/// `KEYCASE_FUZZ_ROUNDS` makes a long run of it.
#[test]
fn no_damage_makes_a_reader_panic_or_give_a_backward_span() {
    let rounds = std::env::var("KEYCASE_FUZZ_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
    let cases = [Case::in_utc(), Case::knowing(SAMPLES[2])];
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let (text, case) = (damaged(&mut random), &cases[random.usize(..2)]);
        let read = std::panic::catch_unwind(|| {
            let Outcome::Read(source) = case.outcomes(&[("it", &text)]).remove(0) else { return };
            assert!(events(&source).iter().all(|event| event.when.from <= event.when.to));
            assert!(source.traces.iter().all(|trace| trace.coverage.is_empty()));
        });
        assert!(read.is_ok(), "seed {seed}: {}", String::from_utf8_lossy(&text));
    }
}

#[test]
fn no_number_is_too_large_for_a_reader() {
    let number = super::super::lines::pattern("[0-9]+");
    for (sample, found) in SAMPLES.iter().flat_map(|sample| number.find_iter(sample).map(move |found| (sample, found)))
    {
        for extreme in ["0", "-9223372036854775808", "9223372036854775807", "9223372036854775808", "4294967295"] {
            let text = [&sample[..found.start()], extreme, &sample[found.end()..]].concat();
            let Outcome::Read(source) = Case::in_utc().outcomes(&[("it", text.as_bytes())]).remove(0) else { continue };
            assert!(events(&source).iter().all(|event| event.when.from <= event.when.to), "{text}");
        }
    }
}

#[test]
fn wherever_a_text_is_cut_no_value_or_password_is_kept() {
    let case = Case::in_utc();
    for sample in SAMPLES.iter().filter(|sample| sample.contains("SECRET")).map(|sample| sample.as_bytes()) {
        assert!(matches!(case.outcomes(&[("it", sample)])[..], [Outcome::Read(_)]));
        for (start, end) in (0..sample.len()).map(|at| sample.split_at(at)) {
            for outcome in case.outcomes(&[("start", start), ("end", end)]) {
                let Outcome::Read(source) = outcome else { continue };
                assert!(!format!("{source:?}").to_uppercase().contains("SECRET"), "{source:#?}");
            }
        }
    }
}
