//! The recorder changes nothing unasked, and gets out of the way before its buffer evicts keys.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::forwarder::Forwarder;
use super::watch::{ENABLE, Watch, buffered_bytes, delete_unseen, flags, sets};
use crate::support::{Keycase, Server, newest_build, on_every_build, wait_until};

#[test]
fn without_leave_it_changes_nothing_and_says_which_flags_to_add() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, "");
    let unseen = delete_unseen(&server, "k");
    watch.stop();
    assert!(watch.said().contains("Add the flags EA, or use --enable-notifications"), "{}", watch.said());
    assert_eq!((server.info().calls_of("config|set"), watch.covers(&server, unseen)), (Some(0), false));
    watch.reports_gap("covers none of the window: notify-keyspace-events was \"\"");
}

#[test]
fn flags_that_config_get_hides_survive() {
    let server = Server::start(&newest_build(), &["notify-keyspace-events AEn"]);
    let mut watch = Watch::start(&server, "--enable-notifications --match 'k*'");
    watch.proves_a_delete(&server, "k");
    watch.stop();
    assert_eq!(server.info().calls_of("config|set"), Some(0));
}

#[test]
fn a_killed_recorders_flags_are_not_taken_from_another_server_at_that_address() {
    let mut server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    watch.kill();
    server.restart();
    server.run("CONFIG SET notify-keyspace-events AE");
    watch.resume(&server, ENABLE);
    watch.stop();
    assert_eq!((flags(&server), watch.read(&["k"]).traces.last().unwrap().identity.run_ids.len()), ("AE".into(), 1));
}

#[test]
fn it_disconnects_before_it_is_suspended() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::start(&server, ENABLE);
    watch.signal(Signal::TSTP);
    let stopped = rustix::process::waitpid(Some(watch.pid()), rustix::process::WaitOptions::UNTRACED).unwrap();
    assert!(stopped.unwrap().1.stopped());
    wait_until("the subscription to end", || buffered_bytes(&server).is_none());
    let unseen = delete_unseen(&server, "during");
    watch.signal(Signal::CONT);
    watch.await_words("recording again");
    watch.proves_a_delete(&server, "after");
    assert!(!watch.covers(&server, unseen));
    watch.reports_gap("suspended");
}

#[test]
fn a_follower_that_stops_reading_holds_up_neither_the_recording_nor_the_exit() {
    let server = Server::start(&newest_build(), &[]);
    let mut watch = Watch::unread(&server, "--enable-notifications --follow");
    server.run_all(sets("k", 5000).chain((0..5000).map(|n| format!("DEL k:{n}"))));
    watch.proves_a_delete(&server, "last");
    watch.stop();
    assert_eq!(flags(&server), "");
}

#[test]
fn a_growing_buffer_makes_it_drop_writes_and_then_disconnect_before_any_key_is_evicted() {
    on_every_build(|build| {
        let server = Server::start(build, &["maxmemory 12mb", "maxmemory-policy allkeys-lru"]);
        let forwarder = Forwarder::to(&server);
        let mut watch = Watch::at(Keycase::new(), &forwarder.url, ENABLE);
        forwarder.congest(true);
        let key = "k".repeat(2000);
        // There is room for about 10 MB. Each round adds up to 400 KB, and the buffer then waits at its level.
        for (level_bytes, words) in [(2 << 20, "so only removals are recorded"), (6 << 20, "so it disconnected")] {
            wait_until(words, || {
                if buffered_bytes(&server).is_some_and(|bytes| bytes < level_bytes) {
                    server.run_all((0..100).flat_map(|_| [format!("SET {key} v"), format!("DEL {key}")]));
                }
                watch.said().contains(words)
            });
        }
        assert_eq!(server.number("evicted_keys"), 0);

        forwarder.congest(false);
        watch.await_words("recording again");
        watch.proves_a_delete(&server, "after");
        // The write is left out, unless the machine took so long that the recorder has widened again.
        if watch.changes(&server, "after").len() > 1 {
            watch.await_words("writes are recorded again");
        }
        watch.reports_gap("buffer on the server");
    });
}

#[test]
fn a_recording_is_private_and_the_documented_acl_is_enough() {
    let documented = include_str!("../../../docs/watch.md").lines().find(|line| line.contains("ACL SETUSER")).unwrap();
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        server.run(&documented.replace("PASSWORD", "hunter2"));
        let url = server.url().replace("//", "//keycase:hunter2@");
        let mut watch = Watch::at(Keycase::new(), &url, ENABLE);
        watch.proves_a_delete(&server, "k");
        watch.stop();
        assert_eq!((flags(&server), server.get::<Vec<redis::Value>>("ACL LOG")), (String::new(), Vec::new()));
        assert!(!format!("{}{:?}", watch.said(), watch.read(&["k"])).contains("hunter2"));
        for path in watch.files("").into_iter().chain([watch.folder()]) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    });
}
