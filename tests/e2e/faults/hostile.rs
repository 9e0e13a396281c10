//! Whatever listens on the port may answer with anything.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use keycase::live::link::{Address, Dialer};
use keycase::live::socket::Network;

use super::{assert_one_error, capped};
use crate::services::facade::{self, bulk, error};
use crate::support::{Keycase, Server, free_port, newest_build};

/// Answers with `first`, and then with `again` for as long as anyone reads.
fn streaming(first: &'static str, again: &'static str, repeats: usize, pause: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move |mut client: TcpStream| -> io::Result<()> {
        let (chunk, _) = (again.repeat(repeats), client.read(&mut [0; 4096])?);
        client.write_all(first.as_bytes())?;
        loop {
            client.write_all(chunk.as_bytes())?;
            thread::sleep(pause);
        }
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| _ = serve(client)));
    port
}

#[test]
fn an_endless_or_bottomless_reply_is_one_error_within_bounded_memory() {
    let replies = [
        ("$99999999999\r\n", "xxxxxxxx", "far larger"),
        ("*99999999999\r\n", ":1\r\n", "far larger"),
        ("", "*1\r\n", "does not speak the Redis protocol"),
    ];
    for (first, again, expected) in replies {
        let port = streaming(first, again, 8192, Duration::ZERO);
        assert_one_error(capped(&Keycase::new(), &format!("why k -t 120 -p {port}")), expected);
    }
}

#[test]
fn a_reply_that_trickles_or_never_ends_its_line_cannot_outlast_the_timeout() {
    for (first, repeats) in [("$99999\r\n", 1), ("+", 8192)] {
        let port = streaming(first, "x", repeats, Duration::from_millis(5));
        assert_one_error(capped(&Keycase::new(), &format!("why k -t 1 -p {port}")), "no answer within 1s");
    }
}

#[test]
fn deep_nesting_from_an_announced_node_is_a_gap() {
    let (server, deep) = (Server::start(&newest_build(), &[]), streaming("", "*1\r\n", 8192, Duration::ZERO));
    let replication = format!("role:master\r\nslave0:ip=127.0.0.1,port={deep}\r\n");
    let port = facade::before(
        &server,
        move |command, real| if command == "INFO replication" { bulk(&replication) } else { real() },
    );
    let case = Keycase::new().case(&format!("k -t 60 -p {port} --map 127.0.0.1:{deep}=127.0.0.1:{deep}"));
    assert!(case["gaps"].to_string().contains("does not speak the Redis protocol"), "{case:#}");
}

#[test]
fn a_flood_of_announced_nodes_is_cut_off_and_the_node_asked_still_answers() {
    let (server, unused) = (Server::start(&newest_build(), &[]), free_port());
    server.run("SET k v");
    let others =
        (0..20_000).map(|n| format!("n{n} 127.0.{}.{}:{unused}@1 master - 0 0 1 connected\n", n / 250, n % 250 + 1));
    let nodes = others.collect::<String>() + "me 127.0.0.1:1@1 myself,master - 0 0 1 connected 0-16383\n";
    let port = facade::before(&server, move |command, real| match command {
        "CLUSTER NODES" => bulk(&nodes),
        "INFO server" => bulk(&facade::text(real()).replace("_mode:standalone", "_mode:cluster")),
        _ => real(),
    });
    let report = capped(&Keycase::new(), &format!("why k -t 60 -p {port} --format json")).json();
    let (case, gaps) = (&report["cases"][0], report["cases"][0]["gaps"].as_array().unwrap());
    assert_eq!(case["state"], "present");
    assert!(gaps.len() < 50 && case["gaps"].to_string().contains("more than 1000 nodes"), "{case:#}");
}

#[test]
fn a_servers_words_stay_short_and_never_drive_the_terminal() {
    let server = Server::start(&newest_build(), &[]);
    let port = facade::before(&server, |command, real| match command.split(' ').next() {
        Some("MULTI" | "EXEC") => error("ERR no"),
        Some("PTTL" | "TYPE") => error(&format!("ERR \x1b[2J{}", "long ".repeat(50_000))),
        Some("INFO") => bulk(&(facade::text(real()) + "run_id:\x1b[2J\r\nmaxmemory_policy:\x1b]0;x\x07\r\n")),
        _ => real(),
    });
    let outcome = Keycase::new().line(&format!("why k -v -t 60 -p {port}"));
    let said = outcome.stderr.clone() + &outcome.ok();
    assert!(!said.contains(['\x1b', '\x07']) && said.len() < 30_000, "{said:.3000}");
}

#[test]
fn extreme_numbers_in_info_cause_no_panic() {
    let server = Server::start(&newest_build(), &[]);
    for number in [u64::MAX, i64::MAX as u64, 0] {
        let port = facade::before(&server, move |command, real| {
            let extreme = |line: &str| match line.split_once(':') {
                Some((name, value)) if value.parse::<u64>().is_ok() && name != "loading" => {
                    format!("{name}:{number}\r\n")
                }
                _ => format!("{line}\r\n"),
            };
            if command.starts_with("INFO") {
                bulk(&facade::text(real()).lines().map(extreme).collect::<String>())
            } else {
                real()
            }
        });
        let keycase = Keycase::new();
        for line in ["why k -v", "why k --seen 1m --format html", "why", "timeline k"] {
            let outcome = keycase.line(&format!("{line} -t 60 -p {port}"));
            assert_eq!(outcome.status, 0, "{number} {line}: {}", outcome.stderr);
        }
    }
}

#[test]
fn a_name_that_passed_the_check_is_dialled_at_the_addresses_that_were_checked() {
    let server = Server::start(&newest_build(), &[]);
    let network = Network::new(Duration::from_secs(60), None).unwrap();
    let loopback = IpAddr::from([127, 0, 0, 1]);
    network.pin("replica.invalid", &[loopback]);
    assert_eq!(network.dial(&Address::tcp("replica.invalid", server.port)).unwrap().peer(), Some(loopback));
}
