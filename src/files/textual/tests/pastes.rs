//! Transcripts, and saved SLOWLOG, MONITOR and PSUBSCRIBE output.

use super::*;
use crate::evidence::{Change, Finding, Held, Removal, Ttl};

fn findings(source: &Source) -> Vec<(u32, Finding)> {
    source.traces.iter().flat_map(|trace| &trace.looks).map(|look| (look.db, look.finding.clone())).collect()
}

fn changes(text: &str) -> Vec<Change> {
    let change = |what| if let Happening::Key { change, .. } = what { Some(change) } else { None };
    happenings(&Case::new().read(text)).into_iter().filter_map(change).collect()
}

fn with_ttl(ttl: Ttl) -> Finding {
    Finding::Present(Held { ttl, ..Held::default() })
}

fn written(command: &str, ttl: Ttl) -> Change {
    Change::Written { command: command.into(), type_name: Some("string".into()), ttl: Some(ttl) }
}

fn targeted(command: &str) -> Change {
    Change::Targeted { command: command.into() }
}

#[test]
fn ttl_calls_are_looks_behind_every_prompt() {
    for (prompt, db) in [
        ("10.0.0.5:6379[2]> ", 2),
        ("redis 127.0.0.1:6379> ", 0),
        ("> cache.example.com:6380[2]&gt; ", 2),
        ("redis /run/redis.sock[2]> ", 2),
        ("[::1]:6379> ", 0),
        ("not connected> ", 0),
        ("> ", 0),
        ("me@host:~$ redis-cli -h cache -a hunter2 -n 2 ", 2),
        ("kubectl exec cache-0 -- valkey-cli -u redis://me:hunter2@cache/2 ", 2),
    ] {
        let source = Case::new().read(&format!(
            "{prompt}ttl k\n(integer) 30\nand then\n{prompt}TTL other\n(integer) -1\n{prompt}ttl “k\"\n\n(integer) -2"
        ));
        assert_eq!(findings(&source), [(db, with_ttl(Ttl::Some)), (db, Finding::Absent)], "{prompt}");
        assert!(source.traces[0].looks.iter().all(|look| look.when == Span::UNBOUNDED));
        assert!(!format!("{source:?}").contains("hunter2"));
    }
}

#[test]
fn a_redirected_reply_is_that_of_the_other_node() {
    let source = Case::new().read(
        "10.0.0.5:6379> ttl k\n(error) MOVED 77 10.0.0.6:6379
         10.0.0.5:6379> ttl k\n-> Redirected to slot [77] located at 10.0.0.6:6379\n(integer) -1",
    );
    assert_eq!(findings(&source), [(0, Finding::Redirected("10.0.0.6:6379".into())), (0, with_ttl(Ttl::None))]);
    assert_eq!(source.traces[1].identity.address.as_deref(), Some("10.0.0.6:6379"));
}

#[test]
fn a_reply_says_whether_a_command_took_effect_and_no_value_is_kept() {
    let text = "h:1> set k hunter2 EX 60\nOK\nh:1> set k hunter2 nx\n(nil)\nh:1> get k\n\"hunter2\"
        h:1> del k\n(error) NOPERM no\nh:1> del k other\n(integer) 1\nh:1> del k\n(integer) 0
        h:1> multi\nOK\nh:1(TX)> set k hunter2\nQUEUED\nh:1(TX)> expireat k 3600\nQUEUED
        h:1(TX)> exec\n1) OK\n2) (integer) 1\nh:1> unlink k\n(integer) 1";
    let removed = [Removal::PastDeadline, Removal::Command(Some("unlink".into()))].map(Change::Removed);
    assert_eq!(
        changes(text),
        [&[written("set", Ttl::Some), targeted("del"), written("set", Ttl::None)][..], &removed].concat()
    );
    assert!(!format!("{:?}", Case::new().read(text)).contains("hunter2"));
}

#[test]
fn time_and_info_date_what_was_typed_between_them_and_not_what_is_pasted_apart() {
    let source = Case::new().read(
        "h:1> time\n1) \"1770112800\"\n2) \"5\"\nh:1> ttl k\n(integer) 9
         h:1> info server\n# Server\nserver_time_usec:1770112860000000\nh:1> ttl k\n(integer) -2
         And yesterday it was\nh:1> ttl k\n(integer) -1",
    );
    let spans: Vec<_> = source.traces[0].looks.iter().map(|look| look.when).collect();
    assert_eq!(
        spans,
        [Span::new(TEN, TEN.plus_ms(60_001)), Span::new(TEN.plus_ms(59_999), Moment::LATEST), Span::UNBOUNDED]
    );
}

#[test]
fn a_slow_log_names_who_asked_in_every_output_mode() {
    let numbered = r#"1) 1) (integer) 9
   2) (integer) 1770112800
   3) (integer) 63
   4) 1) "DEL"
      2) "a"
      3) "b"
      4) "c"
      5) "10.1.1.1:80"
      6) "k"
   5) "10.0.0.7:5123"
   6) "sweeper"
2) 1) (integer) 8
   2) (integer) 1770112800
   3) (integer) 12
   4) 1) "config"
      2) "set"
      3) "maxmemory"
      4) "1000"
   5) "10.0.0.8:1"
   6) """#;
    for form in [
        numbered.to_owned(),
        "9\n1770112800\n63\nDEL\nk\n10.0.0.7:5123\nsweeper\n2\n\
         8\n1770112800\n12\nconfig\nset\nmaxmemory\n1000\n10.0.0.8:1\n\n4\n".into(),
        numbered.replace('\n', "\n\n").replace("  ", "") + "\n\nwho is that?",
        "9\n1770112800\n63\nDEL\nk\n10.0.0.7:5123\nsweeper\n8\n1770112800\n12\nconfig\nset\nmaxmemory\n1000\n10.0.0.8:1\n\n".into(),
        r#"9,1770112800,63,"DEL","k","10.0.0.7:5123","sweeper",8,1770112800,12,"config","set","maxmemory","1000","10.0.0.8:1","""#.into(),
        r#"[[9,1770112800,63,["DEL","k"],"10.0.0.7:5123","sweeper"],[8,1770112800,12,["config","set","maxmemory","1000"],"10.0.0.8:1",""]]"#.into(),
    ] {
        let source = Case::new().read(&form);
        let deleted = Happening::Key { key: "k".into(), db: None, change: targeted("del") };
        assert_eq!(happenings(&source), [Happening::Command { name: "config set maxmemory".into() }, deleted], "{form}");
        let Event { when, by: Some(by), .. } = events(&source)[1] else { panic!("{form}") };
        assert_eq!((by.address.as_deref(), by.name.as_deref()), (Some("10.0.0.7:5123"), Some("sweeper")), "{form}");
        assert_eq!((*when, source.traces[0].readings.len()), (Span::second(TEN.0 / 1000), 0), "{form}");
    }
}

#[test]
fn a_clients_name_in_a_slow_log_is_not_a_key() {
    assert_eq!(changes("9\n1770112800\n63\nDEL\nother\n10.0.0.7:5123\nk\n"), []);
}

#[test]
fn a_value_after_a_word_that_looks_like_an_address_is_not_a_clients_name() {
    let entry = |client| format!("9\n1770112800\n63\nHSET\nk\n1.2.3.4:80\nhunter2\nf\nv\n{client}\n");
    let source = Case::new().read(&(entry("\n") + &entry("10.0.0.7:5123\nsweeper") + "\n# Stats\nevicted_keys:4"));
    let names: Vec<_> = events(&source).iter().map(|event| event.by.as_ref()?.name.as_deref()).collect();
    assert_eq!((names, source.traces[0].readings.len()), (vec![Some("sweeper"), None], 1));
}

#[test]
fn monitor_shows_what_was_sent_and_not_what_was_found() {
    let text = r#"OK
1770112800.000000 [0 10.0.0.7:5123] "expire" "k" "5"
1770112800.000000 [0 10.0.0.7:5123] "SET" "k" "v" "XX"
1770112800.000000 [0 10.0.0.7:5123] "SET" "other" "k"
1770112800.000000 [0 10.0.0.7:5123] "set" "k" "ex"
+1770112801.000000 [0 [::1]:5123] "PEXPIRE" "k" "500"
1770112802.000000 [0 lua] "DEL" "k"   <-- here!
"UNLINK" "x" "k""#;
    let deadline = Change::TtlSet(Ttl::Until(TEN.plus_ms(1500)));
    assert_eq!(changes(text), [written("set", Ttl::None), deadline, targeted("del"), targeted("unlink")]);
}

#[test]
fn monitor_shows_the_commands_that_take_keys_without_naming_them() {
    for command in [
        "FLUSHALL",
        "flushdb",
        "SWAPDB 0 1",
        "REPLICAOF NO ONE",
        "SLAVEOF h 1",
        "CONFIG SET maxmemory 1",
        "MODULE LOAD x",
        "DEBUG RELOAD",
        "CLUSTER RESET",
    ] {
        let line = format!("1770112800.000000 [0 10.0.0.7:5123] \"{}\"", command.replace(' ', "\" \""));
        assert_eq!(happenings(&Case::new().read(&line)).len(), 1, "{command}");
    }
}

#[test]
fn notifications_count_once_in_every_output_mode_and_on_both_kinds_of_channel() {
    let messages =
        [["__keyspace@0__:k", "evicted"], ["__keyevent@0__:evicted", "k"], ["__keyevent@0__:expired", "other"]];
    let forms: [fn([&str; 2]) -> String; 3] = [
        |[channel, payload]| format!("1) \"pmessage\"\n2) \"__key*\"\n3) \"{channel}\"\n4) \"{payload}\"\n"),
        |[channel, payload]| format!("pmessage\n__key*\n{channel}\n{payload}\n"),
        |[channel, payload]| format!("\"message\",\"{channel}\",\"{payload}\"\n"),
    ];
    for form in forms {
        let text = messages.map(form).concat();
        assert_eq!(changes(&text), [Change::Removed(Removal::Evicted)], "{text}");
        let mut keyless = Case::new();
        keyless.question.keys.clear();
        let counts = [Removal::Evicted, Removal::Expired].map(|how| Happening::Removals { db: Some(0), how, count: 1 });
        assert_eq!(happenings(&keyless.read(&text)), counts);
    }
}

#[test]
fn a_del_event_of_a_node_that_may_be_a_replica_blames_no_client() {
    let [Change::Removed(how)] = &changes("\"message\",\"__keyevent@0__:del\",\"k\"")[..] else { panic!() };
    assert!(matches!(how, Removal::Unattributed { .. }));
}

#[test]
fn a_hash_with_the_names_of_settings_is_not_the_servers_settings() {
    let source =
        Case::new().read("h:1> hgetall x\n1) \"hz\"\n2) \"5\"\nh:1> config get max*\n1) \"maxmemory\"\n2) \"9\"");
    assert_eq!(source.traces[0].readings[0].settings, [("maxmemory".into(), "9".into())].into());
}
