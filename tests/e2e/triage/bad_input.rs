//! Each bad input gets one message that names the cause and the fix, and never the password.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use super::incident::*;
use crate::support::{Keycase, Server, free_port, newest_build, on_every_build, wait_until};

#[track_caller]
fn assert_refused(keycase: &Keycase, line: &str, expected: &str) {
    let message = keycase.line(line).refusal();
    assert!(
        message.contains(expected) && message.lines().count() == 1 && !message.contains("hunter2"),
        "{line}: {message}"
    );
}

/// A port on which every connection gets this answer.
fn answering(answer: &'static [u8]) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(answer));
        }
    });
    port
}

#[test]
fn an_address_that_leads_to_no_redis_is_named_for_what_it_is() {
    let (keycase, frozen) = (Keycase::new(), Server::start(&newest_build(), &[]));
    frozen.signal("STOP");
    let ports = [
        (free_port(), "the connection was refused"),
        (answering(b"HTTP/1.1 400 Bad Request\r\n\r\n"), "does not speak the Redis protocol"),
        (answering(b"SSH-2.0-OpenSSH_9.2\r\n"), "does not speak the Redis protocol"),
        (answering(b"$9999999999\r\nshort"), "closed the connection"),
        (answering(b"-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n"), "turned us away"),
    ];
    for (port, expected) in ports {
        assert_refused(&keycase, &format!("why k -t 60 -u redis://:hunter2@127.0.0.1:{port}"), expected);
    }
    assert_refused(&keycase, &format!("why k -t 1 -a hunter2 -p {}", frozen.port), "no answer within 1s");
    assert_refused(&keycase, "why k -s nowhere.sock", "no such socket");
    assert_refused(&keycase, "why k -u redis://:hunter2/x@127.0.0.1:1", "percent-encode");
}

#[test]
fn a_server_that_will_not_serve_says_why() {
    on_every_build(|build| {
        let keycase = Keycase::new();
        let guarded = Server::start(build, &["requirepass right"]);
        assert_refused(&keycase, &format!("why k -u {}", guarded.url()), "it wants a password");
        assert_refused(&keycase, &format!("why k -u {} -a hunter2", guarded.url()), "rejected the password");
        assert_refused(&keycase, &format!("why k -u {}/99 -a right", guarded.url()), "refuses database 99");
        let full = Server::start(build, &["maxclients 1"]);
        assert_refused(&keycase, &format!("why k -u {}", full.url()), "maxclients");
    });
}

#[test]
fn a_loading_server_is_not_asked_about_a_key_that_it_has_yet_to_load() {
    on_every_build(|build| {
        let mut server = Server::start(build, &["key-load-delay 100000", "rdbcompression no"]);
        server.run_all((0..400).map(|index| format!("SETRANGE key:{index} 200000 x")));
        server.run("SAVE");
        server.restart_without_waiting();
        wait_until("loading to begin", || server.try_run("PING").is_err_and(|error| error.code() == Some("LOADING")));
        assert_refused(&Keycase::new(), &format!("why k -t 30 -u {}", server.url()), "still loading");
    });
}

#[test]
fn a_broken_snapshot_or_an_impossible_window_is_refused_and_no_file_is_lost() {
    let (server, keycase) = (busy(&newest_build(), &[]), Keycase::new());
    let why = format!("why {KEY} -u {}", server.url());
    keycase.line(&format!("snapshot -u {} -o good.json", server.url())).ok();
    let good = fs::read_to_string(keycase.path("good.json")).unwrap();
    fs::write(keycase.path("cut.json"), &good[..good.len() / 2]).unwrap();
    fs::write(keycase.path("newer.json"), good.replace("\"format\":1", "\"format\":2")).unwrap();
    fs::write(keycase.path("notes.txt"), "precious").unwrap();

    assert_refused(&keycase, &format!("{why} -e cut.json"), "cut.json is not a whole keycase snapshot");
    assert_refused(&keycase, "diff good.json newer.json", "upgrade keycase");
    assert_refused(&keycase, &format!("{why} -e absent.json"), "cannot read absent.json");
    assert_refused(&keycase, &format!("{why} --since 5m --until 10m"), "is not before --until");
    assert_refused(&keycase, &format!("{why} --since '2999-01-01 00:00'"), "in the future");
    assert_refused(&keycase, &format!("{why} --since yesterday"), "expected 20m");
    assert_refused(&keycase, "why k --offline", "--offline needs evidence");
    assert_refused(&keycase, &format!("snapshot -u {} -o notes.txt", server.url()), "is not a snapshot");
    assert_refused(&keycase, &format!("snapshot -p {} -o good.json", free_port()), "refused");
    assert_eq!(
        [keycase.path("notes.txt"), keycase.path("good.json")].map(|file| fs::read_to_string(file).unwrap()),
        ["precious", &good]
    );
}
