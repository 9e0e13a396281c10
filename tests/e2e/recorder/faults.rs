//! Whatever fails, what was flushed stays readable and the gap is reported.

use std::fs;
use std::thread;

use keycase::evidence::Removal;
use rustix::process::Signal;

use super::watch::{ENABLE, Watch, buffered_bytes, delete_unseen, flags, now, sets};
use crate::support::{Server, newest_build, on_every_build, wait_until};

#[test]
fn a_recorder_killed_mid_write_loses_nothing_flushed_and_the_next_puts_the_flags_back() {
    let server = Server::start(&newest_build(), &["notify-keyspace-events Ex"]);
    let mut watch = Watch::start(&server, ENABLE);
    watch.proves_a_delete(&server, "before");
    server.run_all(sets("noise", 200));
    watch.catch_up(&server);
    server.run_all(sets("more", 2000));
    watch.kill();
    // The kill seldom falls inside a write, so the last frame is torn here.
    let segment = fs::File::options().write(true).open(watch.files(".seg").pop().unwrap()).unwrap();
    segment.set_len(segment.metadata().unwrap().len() - 3).unwrap();
    let unseen = delete_unseen(&server, "during");
    assert_eq!(flags(&server), "AE");

    watch.resume(&server, ENABLE);
    watch.proves_a_delete(&server, "after");
    assert_eq!(watch.removals(&server, "before"), [Removal::Command(None)]);
    assert!(watch.read(&[]).traces.len() == 1 && !watch.covers(&server, unseen));
    watch.reports_gap("the recorder was not running");
    watch.stop();
    assert_eq!(flags(&server), "xE");
}

#[test]
fn killed_connections_are_replaced_and_the_gap_is_reported() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let mut watch = Watch::start(&server, ENABLE);
        watch.proves_a_delete(&server, "before");
        watch.signal(Signal::STOP);
        server.run_all(["CLIENT KILL TYPE pubsub", "CLIENT KILL TYPE normal"].map(String::from));
        let unseen = delete_unseen(&server, "during");
        watch.signal(Signal::CONT);
        watch.await_words("recording again");

        watch.proves_a_delete(&server, "after");
        assert_eq!((watch.removals(&server, "before").len(), watch.covers(&server, unseen)), (1, false));
        watch.reports_gap("the connection was lost");
    });
}

#[test]
fn the_time_before_a_lost_connection_stays_covered_however_long_the_interval() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, "--enable-notifications --interval 10m");
    let (moment, pings) = (now(), server.info().calls_of("ping"));
    wait_until("three more PINGs", || server.info().calls_of("ping") > pings.map(|calls| calls + 2));
    server.run("CLIENT KILL TYPE pubsub");
    watch.await_words("recording again");
    watch.stop();
    assert!(watch.covers(&server, moment));
    watch.reports_gap("the connection was lost");
}

#[test]
fn events_that_waited_out_a_stall_are_kept_and_dated_widely() {
    let server = Server::start(&newest_build(), &[]);
    let watch = Watch::start(&server, ENABLE);
    watch.signal(Signal::STOP);
    let moment = delete_unseen(&server, "k");
    thread::sleep(std::time::Duration::from_millis(700));
    watch.signal(Signal::CONT);
    watch.catch_up(&server);

    assert_eq!(watch.removals(&server, "k"), [Removal::Command(None)]);
    assert!(watch.history(&server, "k")[0].0.from <= moment && watch.covers(&server, moment));
}

#[test]
fn a_restarted_server_gets_its_flags_again_and_its_aof_is_not_taken_for_news() {
    on_every_build(|build| {
        let serves_while_loading =
            if build.name.starts_with("redis-6") { "" } else { "loading-process-events-interval-bytes 1024" };
        let config = ["appendonly yes", "appendfsync always", "notify-keyspace-events Eg", "key-load-delay 300"];
        let mut server = Server::start(build, &[&config[..], &[serves_while_loading]].concat());
        let mut watch = Watch::start(&server, ENABLE);
        server.run_all(sets("old", 2500));
        watch.proves_a_delete(&server, "before");
        server.restart();
        watch.await_words("recording again");

        watch.proves_a_delete(&server, "after");
        assert_eq!(watch.removals(&server, "before"), [Removal::Command(None)]);
        let source = watch.read(&[]);
        assert_eq!((source.traces.len(), source.traces[0].identity.run_ids.len()), (1, 2));
        watch.reports_gap("has a gap");
        watch.stop();
        assert_eq!((flags(&server), watch.files("flags.json")), ("gE".into(), Vec::new()));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_drops_events_and_never_stops_the_draining() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    watch.proves_a_delete(&server, "before");
    let roomy = getrlimit(Resource::Fsize);
    // Enough for its messages, and less than any segment begins with.
    prlimit(Some(watch.pid()), Resource::Fsize, Rlimit { current: Some(1000), ..roomy }).unwrap();
    watch.await_words("Cannot write");
    let unseen = delete_unseen(&server, "during");
    (0..20).for_each(|_| server.run_all(sets(&"long".repeat(500), 500)));
    wait_until("the socket to be drained", || buffered_bytes(&server) == Some(0));
    assert_eq!(watch.removals(&server, "before"), [Removal::Command(None)]);

    prlimit(Some(watch.pid()), Resource::Fsize, roomy).unwrap();
    watch.await_words("Writing to rec again");
    watch.proves_a_delete(&server, "after");
    assert!(watch.removals(&server, "during").len() == 1 || !watch.covers(&server, unseen));
    watch.reports_gap("could not write");
    assert!(!watch.said().contains("no events are being recorded"), "{}", watch.said());
}

#[test]
fn flags_that_someone_takes_away_are_a_gap_and_are_left_as_they_set_them() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    server.run("CONFIG SET notify-keyspace-events Kx");
    let unseen = delete_unseen(&server, "k");
    watch.await_words("Add the flags A");
    watch.catch_up(&server);

    assert!(!watch.covers(&server, unseen));
    watch.reports_gap("notify-keyspace-events was \"xK\"");
    watch.stop();
    assert_eq!(flags(&server), "xK");
}

#[test]
fn flags_that_were_off_only_between_two_readings_are_a_gap_too() {
    on_every_build(|build| {
        let server = Server::start(build, &["notify-keyspace-events AE"]);
        let mut watch = Watch::start(&server, "--interval 10m");
        server.run("CONFIG SET notify-keyspace-events ''");
        let unseen = delete_unseen(&server, "k");
        server.run("CONFIG SET notify-keyspace-events AE");
        watch.stop();
        assert!(!watch.covers(&server, unseen));
        watch.reports_gap("may have been off");
    });
}
