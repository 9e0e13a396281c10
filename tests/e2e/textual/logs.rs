//! The logs that each build writes through restarts, failovers and crashes.

use std::fs;

use keycase::evidence::{Flavour, Loaded, Role};
use tempfile::TempDir;

use super::*;
use crate::support::{
    Process, builds, cluster, cut_link, free_port, on_every_build, replica_of, sentinel_for, wait_until,
};

fn logged(server: &Server) -> Trace {
    read(&server.log(), &[live(server)])
}

#[track_caller]
fn last(trace: &Trace, is_it: fn(&Happening) -> bool) -> &Event {
    trace.events.iter().rfind(|event| is_it(&event.what)).unwrap_or_else(|| panic!("{trace:#?}"))
}

#[test]
fn each_start_says_what_it_loaded_and_each_stop_whether_it_saved() {
    on_every_build(|build| {
        let mut server = Server::start(build, &[]);
        server.run("MSET a 1 b 2");
        let ((), saving) = timed(|| server.run("SAVE"));
        server.stop();
        server.restart();
        server.run("CONFIG SET maxmemory 1000");
        server.run("CONFIG SET save '3600 1'");
        server.stop();
        fs::remove_file(server.dir().join("dump.rdb")).unwrap();
        let ((), starting) = timed(|| server.restart());

        let trace = logged(&server);
        let found = happenings(&trace);
        let Some(Happening::Started { loaded: Loaded::Rdb { saved: Some(saved), keys } }) = found.get(3).cloned()
        else {
            panic!("{found:#?}")
        };
        // The server takes whole seconds from a clock that lags a little.
        assert!(
            saved.overlaps(Span::new(saving.from.plus_ms(-1000), saving.to)) && saved.ms() < 2000 && keys == Some(2),
            "{found:#?}"
        );
        let (empty, lowered) = (Happening::Started { loaded: Loaded::Nothing }, "config set maxmemory".into());
        assert_eq!(found[..3], [empty.clone(), Happening::Saved, Happening::Stopped { saved: false }]);
        assert_eq!(
            found[4..],
            [Happening::Command { name: lowered }, Happening::Saved, Happening::Stopped { saved: true }, empty]
        );
        assert!(starting.encloses(events(&trace)[7].when));
        assert_eq!((trace.version, trace.identity.port), (Some(server.version()), Some(server.port)));
        assert!(trace.identity.process_ids.len() == 3 && trace.identity.process_ids.contains(&server.process_id()));
    });
}

#[test]
fn a_crash_and_the_torn_aof_that_it_left_are_read() {
    on_every_build(|build| {
        let mut server = Server::start(build, &["appendonly yes", "appendfsync always", "crash-memcheck-enabled no"]);
        server.run("SET k hunter2");
        server.signal("SEGV");
        wait_until("the crash", || server.log().contains("crashed by signal"));
        // A server that was stopped at a bad moment never finishes its report, and that is a crash too.
        let crashed = now();
        wait_until("the crash report", || server.log().contains("BUG REPORT END") || now().ms_since(crashed) > 5000);
        let places = ["appendonlydir/appendonly.aof.1.incr.aof", "appendonly.aof"].map(|name| server.dir().join(name));
        let aof = places.iter().find(|path| path.exists()).unwrap();
        fs::File::options().append(true).open(aof).unwrap().write_all(b"*3\r\n$3\r\nSE").unwrap();
        server.restart();

        let trace = logged(&server);
        let after = [
            Happening::Crashed { out_of_memory: false },
            Happening::Started { loaded: Loaded::Aof },
            Happening::AofTruncated,
        ];
        assert_eq!(happenings(&trace)[1..], after, "{}", server.log());
        assert!(events(&trace).iter().all(|event| event.when.ms() < 60_000), "{trace:#?}");
        assert!(!format!("{trace:?}").contains("hunter2"));
    });
}

#[test]
fn a_split_brain_shows_who_asked_and_how_much_was_lost() {
    on_every_build(|build| {
        let old = Server::start(build, &["repl-ping-replica-period 3600"]);
        let new = replica_of(&old, &["repl-diskless-sync-delay 0"]);
        cut_link(&new);
        let had = new.number("master_repl_offset");
        old.run("SET k v");
        let lost = old.number("master_repl_offset") - had;
        let ((), promoting) = timed(|| new.run("REPLICAOF NO ONE"));
        old.run(&format!("REPLICAOF 127.0.0.1 {}", new.port));
        wait_until("the resync", || old.log().contains("Finished with success"));

        let trace = logged(&new);
        let promoted = last(&trace, |what| matches!(what, Happening::Promoted { .. }));
        assert_eq!(promoted.what, Happening::Promoted { offset: Some(had) });
        assert!(promoting.encloses(promoted.when), "{promoted:?}");
        assert!(promoted.by.as_ref().unwrap().address.as_ref().unwrap().starts_with("127.0.0.1:"));
        assert_eq!(
            happenings(&trace)[1..4],
            [Happening::FullResync, promoted.what.clone(), Happening::Diverged { bytes: lost }]
        );
        assert!(trace.identity.replication_ids.contains(new.info().text("master_replid").unwrap()));

        let trace = logged(&old);
        let found: Vec<_> = happenings(&trace).into_iter().filter(|what| *what != Happening::Saved).collect();
        assert_eq!(
            found[1..],
            [Happening::Demoted { primary: Some(format!("127.0.0.1:{}", new.port)) }, Happening::FullResync]
        );
        assert_eq!(trace.role, Some(Role::Replica));
    });
}

#[test]
fn a_replica_that_restarts_from_its_rdb_is_not_demoted() {
    on_every_build(|build| {
        let primary = Server::start(build, &[]);
        let mut replica = replica_of(&primary, &["save 3600 1"]);
        replica.stop();
        replica.restart();
        assert!(!happenings(&logged(&replica)).iter().any(|what| matches!(what, Happening::Demoted { .. })));
    });
}

#[test]
fn a_sentinels_log_gives_the_switch_and_no_start_of_its_own() {
    on_every_build(|build| {
        let primary = Server::start(build, &[]);
        let replica = replica_of(&primary, &[]);
        let sentinel = sentinel_for(&primary);
        // A Sentinel refuses a failover until it has heard from the replica, and gives up on one that takes too long.
        wait_until("the switch", || {
            let _ = sentinel.try_run("SENTINEL FAILOVER main");
            sentinel.log().contains("+switch-master")
        });

        let trace = logged(&sentinel);
        let [from, to] = [&primary, &replica].map(|server| format!("127.0.0.1:{}", server.port));
        let asked = Happening::Command { name: "sentinel failover".into() };
        let switch = events(&trace).into_iter().find(|event| event.what != asked).unwrap();
        assert_eq!((&switch.what, switch.when.ms()), (&Happening::Switched { name: "main".into(), from, to }, 0));
        assert!(trace.role == Some(Role::Sentinel) && happenings(&trace).contains(&asked));
    });
}

#[test]
fn a_cluster_nodes_log_names_it() {
    on_every_build(|build| {
        let node = cluster(build, 1, &[]).remove(0);
        assert_eq!(logged(&node).identity.cluster_id, Some(node.get("CLUSTER MYID")));
    });
}

#[test]
fn valkey_may_change_its_format_in_the_middle_of_a_log() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        let formats: &[_] =
            if server.version().flavour == Flavour::Valkey { &["logfmt", "json", "legacy"] } else { &[] };
        let mut saves = vec![timed(|| server.run("SAVE")).1];
        for (format, stamp) in
            formats.iter().flat_map(|it| ["iso8601", "legacy", "milliseconds"].map(|stamp| (it, stamp)))
        {
            server.run(&format!("CONFIG SET log-format {format} log-timestamp-format {stamp}"));
            saves.push(timed(|| server.run("SAVE")).1);
        }
        let trace = logged(&server);
        assert_eq!(events(&trace).len(), saves.len() + 1);
        assert!(events(&trace)[1..].iter().zip(saves).all(|(event, saving)| saving.encloses(event.when)), "{trace:#?}");
    });
}

#[test]
fn a_server_in_another_zone_is_dated_by_its_rdb_or_its_signal_and_else_is_not() {
    for (build, zone) in builds().iter().zip(["XXX-5:45", "XXX+11", "XXX-13", "XXX+3:30"].iter().cycle()) {
        let (dir, port) = (TempDir::new().unwrap(), free_port().to_string());
        let mut command = Command::new(build.program("redis-server"));
        command.args(["--bind", "127.0.0.1", "--port", &port, "--save", "3600", "1", "--logfile", "redis.log"]);
        let log = || fs::read_to_string(dir.path().join("redis.log")).unwrap_or_default();
        let (mut server, starting) = timed(|| {
            let server = Process::start(command.current_dir(&dir).env("TZ", zone));
            wait_until("the server to start", || log().contains("Ready to accept"));
            server
        });
        let unfixed = read(&log(), &[]).events[0].when;
        assert!(unfixed.overlaps(starting) && unfixed.ms() > 3_000_000, "{zone}");

        server.signal(rustix::process::Signal::TERM);
        server.wait().unwrap();
        assert!(starting.encloses(read(&log(), &[]).events[0].when), "{zone}");

        fs::write(dir.path().join("redis.log"), log().replace("signal-handler", "")).unwrap();
        let context = Context { question: &question(), zone: None, known: &[], now: now(), progress: &|_| {} };
        let sources = keycase::files::load(&[dir.path().into()], &context).unwrap();
        assert!(starting.encloses(sources[1].traces[0].events[0].when), "{zone}: {sources:#?}");
    }
}
