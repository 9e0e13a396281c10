//! `keycase engine`, with real clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use keycase::live::request::Verb;

use crate::support::{Keycase, Outcome, Process, newest_build, wait_until};

struct Served {
    process: Process,
    port: u16,
}

impl Served {
    fn start(keycase: &Keycase, options: &str) -> Self {
        let mut command = keycase.command();
        command.args(["engine", "--port", "0"]).args(options.split_whitespace());
        let mut served = Self { process: Process::start(command.stderr(Stdio::piped())), port: 0 };
        let mut greeting = String::new();
        BufReader::new(served.process.stderr.take().unwrap()).read_line(&mut greeting).unwrap();
        let port = greeting.split(' ').find_map(|word| word.strip_prefix("127.0.0.1:"));
        served.port = port.expect(&greeting).parse().unwrap();
        served
    }

    fn cli(&self, line: &str) -> String {
        let mut command = Command::new(newest_build().program("redis-cli"));
        Outcome::of(command.args(["-p", &self.port.to_string()]).args(line.split(' '))).ok().trim_end().to_owned()
    }

    fn raw(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.write_all(bytes).unwrap();
        socket
    }
}

#[test]
fn redis_cli_can_write_and_read_and_sees_the_profile() {
    let served = Served::start(&Keycase::new(), "--profile valkey-9.1 --set maxmemory=2mb");
    assert_eq!((served.cli("SET k v EX 100"), served.cli("GET k")), ("OK".into(), "v".into()));
    assert_eq!(served.cli("--scan"), "k");
    assert_eq!(served.cli("CONFIG GET maxmemory"), "maxmemory\n2097152");
    assert!(served.cli("INFO server").contains("valkey_version:9.1.0"));
    assert!(served.cli("XADD s * a b").starts_with("ERR unknown command 'XADD'"));
}

#[test]
fn a_subscriber_hears_a_key_expire_in_real_time_on_the_channels_that_are_on() {
    let served = Served::start(&Keycase::new(), "--set notify-keyspace-events=Ex");
    let mut connection = redis::Client::open(("127.0.0.1", served.port)).unwrap().get_connection().unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut subscriber = connection.as_pubsub();
    subscriber.psubscribe("__key*__:*").unwrap();
    served.cli("-n 3 SET k v PX 50");
    let message = subscriber.get_message().unwrap();
    assert_eq!((message.get_channel_name(), message.get_payload_bytes()), ("__keyevent@3__:expired", &b"k"[..]));
}

#[test]
fn keycase_proves_an_expiry_on_the_served_engine() {
    let keycase = Keycase::new();
    let served = Served::start(&keycase, "");
    served.cli("DEBUG SET-ACTIVE-EXPIRE 0");
    served.cli("SET cart:9 v PX 1");
    wait_until("the deadline", || served.cli("KEYS *").is_empty());
    let case = keycase.case(&format!("-p {} cart:9", served.port));
    assert_eq!((&case["cause"], &case["confidence"]), (&"ttl".into(), &"proven".into()), "{case:#}");
}

#[test]
fn it_knows_every_command_that_keycase_may_send_to_a_data_node() {
    let served = Served::start(&Keycase::new(), "");
    for words in Verb::ALL.iter().map(|verb| verb.words()).filter(|words| !words.starts_with("SENTINEL")) {
        let mut answer = String::new();
        served.raw(format!("{words}\r\nQUIT\r\n").as_bytes()).read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with("\r\n+OK\r\n") && !answer.contains("unknown command"), "{words}: {answer}");
    }
}

#[test]
fn a_client_that_does_not_read_its_replies_evicts_keys() {
    let served = Served::start(&Keycase::new(), "--set maxmemory=24mb --set maxmemory-policy=allkeys-lru");
    served.cli(&format!("SET page {}", "x".repeat(100_000)));
    let _stalled = served.raw("GET page\r\n".repeat(600).as_bytes());
    wait_until("the eviction", || served.cli("DBSIZE") == "0");
    assert!(served.cli("CLIENT LIST").lines().any(|client| !client.contains("omem=0 ")));
}

#[test]
fn a_malformed_request_ends_its_connection_with_a_reason_and_no_other() {
    let served = Served::start(&Keycase::new(), "");
    for (request, reason) in [("PING\r\n*1\r\n$999999999999\r\n", "bulk length"), ("PING\nGET \"k\n", "quotes")] {
        let mut answer = String::new();
        served.raw(request.as_bytes()).read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("+PONG\r\n-ERR Protocol error") && answer.contains(reason), "{answer}");
    }
    assert_eq!(served.cli("PING"), "PONG");
}

#[test]
fn a_taken_port_or_a_bad_setting_is_refused_with_the_fix() {
    let (keycase, taken) = (Keycase::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let refusal = |options: &str| {
        keycase.line(&format!("engine --port {} {options}", taken.local_addr().unwrap().port())).refusal()
    };
    assert!(refusal("").contains("is in use; choose another with --port"));
    assert!(refusal("--set maxmemory").contains("NAME=VALUE"));
    assert!(refusal("--set maxmemory=lots").contains("a size such as 100mb"));
    assert!(refusal("--set maxmemory-polcy=noeviction").contains("the nearest is maxmemory-policy"));
    assert!(refusal("--profile redis-5").contains("redis-7.4"));
}
