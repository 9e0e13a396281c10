//! How sure `why` could be, and the change that raises it.

use std::process::Stdio;

use super::{Audit, audit, sound};
use crate::support::{Keycase, newest_build, on_every_build, wait_until};

/// For ttl, eviction, delete and failover_restore.
fn confidences(audit: &Audit) -> Vec<&str> {
    audit.all("readiness").iter().map(|ready| ready["confidence"].as_str().unwrap()).collect()
}

#[test]
fn a_log_an_aof_and_its_timestamps_each_raise_what_they_should() {
    on_every_build(|build| {
        let bare = audit(&sound(build, &["appendonly no", "logfile \"\""]), "");
        assert_eq!(confidences(&bare), ["possible"; 4]);
        assert!(bare.0["readiness"][3]["raise"]["say"].as_str().unwrap().contains("logfile"));

        let server = sound(build, &["maxmemory-policy noeviction"]);
        let undated = audit(&server, "");
        assert_eq!(confidences(&undated), ["possible", "likely", "likely", "likely"]);
        let change = undated.0["readiness"][0]["raise"]["run"].as_str().unwrap();
        if server.version().has_redis(7, 0) {
            server.run(change);
            assert_eq!(confidences(&audit(&server, "")), ["likely"; 4]);
        } else {
            assert!(change.starts_with("keycase watch"), "{change}");
        }
    });
}

#[test]
fn the_suggested_recorder_runs_as_pasted_and_gives_the_proof_that_is_promised() {
    let (server, keycase) = (sound(&newest_build(), &["appendonly no", "notify-keyspace-events AE"]), Keycase::new());
    let unheard = audit(&server, "");
    assert_eq!(confidences(&unheard)[..3], ["possible"; 3]);
    let words = shlex::split(unheard.0["readiness"][2]["raise"]["run"].as_str().unwrap()).unwrap();
    let recorder = Running(keycase.command().args(&words[1..]).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the recorder to subscribe", || server.number("pubsub_patterns") > 0);
    assert_eq!(confidences(&audit(&server, ""))[..3], ["proven"; 3]);

    server.run_all(["SET cart:1 v", "DEL cart:1"].map(String::from));
    wait_until("the proof", || {
        let case = keycase.case(&format!("cart:1 -u {} -e rec", server.url()));
        case["cause"] == "delete" && case["confidence"] == "proven"
    });
    drop(recorder);
}

struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
