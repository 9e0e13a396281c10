//! A real twemproxy, which hangs up on any command that it does not know.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::assert_honest_through;
use crate::support::{Keycase, Process, Server, free_port, newest_build, wait_until};

struct Twemproxy {
    port: u16,
    _process: Process,
    _home: TempDir,
}

impl Twemproxy {
    fn before(server: &Server, more: &str) -> Self {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        let servers = format!("  servers:\n    - 127.0.0.1:{}:1\n", server.port);
        fs::write(
            home.path().join("pool.yml"),
            format!("pool:\n  listen: 127.0.0.1:{port}\n  redis: true\n{more}{servers}"),
        )
        .unwrap();
        let mut command = Command::new("nutcracker");
        let options = format!("-c pool.yml -o proxy.log -p proxy.pid -a 127.0.0.1 -s {}", free_port());
        command.args(options.split(' ')).current_dir(home.path());
        let process = Process::start(command.stderr(Stdio::null()));
        let proxy = Self { port, _process: process, _home: home };
        wait_until("twemproxy to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        proxy
    }
}

#[test]
fn it_says_whether_the_key_is_there_and_that_counters_are_out_of_sight() {
    let server = Server::start(&newest_build(), &[]);
    let proxy = Twemproxy::before(&server, "");
    assert_honest_through(proxy.port, &server, &["is a proxy"]);
    let message = Keycase::new().line(&format!("why k -n 2 -p {}", proxy.port)).refusal();
    assert!(message.contains("database 0 alone"), "{message}");
}

#[test]
fn a_pool_with_a_password_is_read_with_it_and_asks_for_it() {
    let server = Server::start(&newest_build(), &["requirepass right"]);
    server.run_all(["AUTH right", "SET k v"].map(String::from));
    let (proxy, keycase) = (Twemproxy::before(&server, "  redis_auth: right\n"), Keycase::new());
    assert_eq!(keycase.case(&format!("k -a right -p {}", proxy.port))["state"], "present");
    for (option, expected) in [("", "wants a password"), ("-a wrong", "rejected the password")] {
        let message = keycase.line(&format!("why k {option} -p {}", proxy.port)).refusal();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_dead_server_behind_it_does_not_make_the_key_absent() {
    let mut server = Server::start(&newest_build(), &[]);
    let proxy = Twemproxy::before(&server, "");
    server.kill();
    assert_eq!(Keycase::new().case(&format!("k -p {}", proxy.port))["state"], "unknown");
}
