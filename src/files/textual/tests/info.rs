//! INFO in the states in which it arrives.

use super::*;
use crate::evidence::Reading;

const RUN: &str = "0a46bd213238d26b3bd44336634e88aaa3d6eb96";

fn info(seconds: i64, evicted: u64) -> String {
    format!(
        "# Server\nredis_version:7.4.7\nos:Linux 6.1 x86_64\nrun_id:{RUN}\ntcp_port:6379\nserver_time_usec:{}\n\
         uptime_in_seconds:{}\nconfig_file:\n\n# Stats\ntotal_commands_processed:12\nevicted_keys:{evicted}\n\
         total_error_replies:0\n\n# CPU\nused_cpu_sys:0.01\n\n# Commandstats\ncmdstat_set:calls=9,usec=1\n\
         cmdstat_del:calls=3,usec=1\n\n# Errorstats\n\n# Cluster\ncluster_enabled:0\n\n# Keyspace\n\
         db0:keys=90,expires=4,avg_ttl=0,subexpiry=0\n",
        (TEN.0 + seconds * 1000) * 1000,
        500 + seconds
    )
}

#[track_caller]
fn readings(text: &str) -> Vec<Reading> {
    let mut source = Case::new().read(text);
    assert_eq!(source.traces.len(), 1, "{text}");
    source.traces.remove(0).readings
}

#[test]
fn every_form_of_a_whole_info_gives_the_same_reading() {
    let clean = info(0, 286_103);
    let escaped = format!("app: INFO reply=\"{}\" took=1ms", clean.replace('\n', r"\\r\\n"));
    let wrapped = |width| escaped.as_bytes().chunks(width).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n");
    let dictionary = format!(
        "{{'redis_version': '7.4.7', 'run_id': '{RUN}', 'tcp_port': 6379, 'server_time_usec': 1770112800000000,
          'uptime_in_seconds': 500, 'total_commands_processed': 12, 'evicted_keys': 286103, 'total_error_replies': 0,
          'used_cpu_sys': 0.01, 'cmdstat_set': {{'calls': 9, 'usec': 1}}, 'cluster_enabled': 0,
          'cmdstat_del': {{'calls': 3,
                          'usec': 1}},
          'db0': {{'keys': 90, 'expires': 4, 'avg_ttl': 0}}}}"
    );
    let mut forms = vec![
        format!("Here it is:\n```\n{clean}```\nThanks!"),
        format!("$1873\r\n{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\n\n    "),
        clean.replace('\n', "\n> ").replace('_', "\\_"),
        clean.replace("# ", ""),
        clean.replace('\n', " "),
        format!("cache_1 | {}", clean.trim_end().replace('\n', "\ncache_1 | ")).replace("cache_1 | \n", "\n"),
        escaped.clone(),
        dictionary.replace('\'', "\""),
        dictionary,
    ];
    forms.extend((40..90).map(wrapped));
    let expected = readings(&clean);
    assert_eq!((expected[0].at, expected[0].number("evicted_keys")), (TEN, Some(286_103)));
    assert_eq!((expected[0].calls_of("flushall"), expected[0].keys()), (Some(0), Some(90)));
    forms.iter().for_each(|form| assert_eq!(readings(form), expected, "{form}"));
}

#[test]
fn a_table_that_may_be_cut_does_not_say_that_what_it_lacks_is_zero() {
    let clean = info(0, 1);
    for cut in [
        without(&clean, "cmdstat_del"),
        without(&clean, "total_commands").replace("cmdstat_del:calls=3,usec=1", "..."),
        "# Commandstats\ncmdstat_set:calls=9,usec=1\n".into(),
        "$ redis-cli info commandstats | head -2\n# Commandstats\ncmdstat_set:calls=9,usec=1\n$ redis-cli ping\n"
            .into(),
    ] {
        let reading = readings(&cut).remove(0);
        assert_eq!((&reading.calls, reading.text("cmdstat_set")), (&None, Some("calls=9,usec=1")), "{cut}");
    }
    for cut in [
        clean.clone() + "...",
        "keyspace_hits:9\n# Keyspace\n".into(),
        "db0:keys=90,expires=0".into(),
        clean.replace("0,expires=4,avg_ttl=0,subexpiry=0", ""),
    ] {
        assert_eq!(readings(&cut)[0].keyspace, None, "{cut}");
    }
    for empty in [without(&clean, "db0"), "127.0.0.1:6379> info keyspace\n# Keyspace\n".into()] {
        assert_eq!(readings(&empty)[0].keys(), Some(0), "{empty}");
    }
}

#[test]
fn two_pastes_make_a_window_in_the_order_of_their_times() {
    let both = readings(&format!("after:\n{}and before:\n{}", info(600, 900), info(0, 4)));
    let seen: Vec<_> = both.iter().map(|reading| (reading.at, reading.number("evicted_keys"))).collect();
    assert_eq!(seen, [(TEN, Some(4)), (TEN.plus_ms(600_000), Some(900))]);
}

#[test]
fn samples_side_by_side_are_two_readings() {
    let both = readings(
        "evicted_keys:4          evicted_keys:900
db0:keys=90,expires=0   db0:keys=3,expires=0
                        db1:keys=1,expires=0",
    );
    let seen: Vec<_> =
        both.iter().map(|it| (it.text("evicted_keys"), it.text("db0"), it.text("db1").is_some())).collect();
    assert_eq!(seen, [(Some("4"), Some("keys=90,expires=0"), false), (Some("900"), Some("keys=3,expires=0"), true)]);
}

#[test]
fn two_servers_that_ran_at_one_time_are_not_a_restart() {
    let other = |uptime: &str| info(60, 0).replace("0a46", "ffff").replace("seconds:560", uptime);
    assert_eq!(Case::new().read(&(info(0, 4) + &other("seconds:9000"))).traces.len(), 2);
    assert_eq!(Case::new().read(&(info(0, 4) + &other("seconds:10"))).traces.len(), 1);
}

#[test]
fn an_info_without_a_time_is_dated_by_its_run_or_its_lru_clock_or_not_at_all() {
    let timeless = without(&info(60, 4), "server_time");
    assert_eq!(Case::knowing(&info(0, 4)).read(&timeless).traces[0].readings[0].at, TEN.plus_ms(60_000));
    let with_clock = format!("lru_clock:{}\n{timeless}", TEN.0 / 1000 % (1 << 24));
    assert!(Span::second(TEN.0 / 1000).contains(readings(&with_clock)[0].at));
    let source = Case::new().read(&timeless);
    assert!(source.traces[0].readings[0].at == Moment::EARLIEST && has_gap(&source, "carries no time"));
}

#[test]
fn words_around_an_info_that_have_its_shape_are_not_kept() {
    let source = Case::new().read("password:hunter2\nmaster_auth:hunter2\nevicted_keys:4\npin:1234\n");
    assert_eq!(serde_json::json!(source.traces[0].readings[0].fields), serde_json::json!({"evicted_keys": "4"}));
}
