//! The collectors, as a library, against real servers.

use std::time::Duration;

use keycase::evidence::{Census, Key};
use keycase::live::ScanBudget;
use keycase::live::collect::{Plan, Visit};
use keycase::live::link::{Address, Dialer, Reply};
use keycase::live::request::Verb;
use keycase::live::socket::Network;
use keycase::live::target::Target;

use crate::services::facade;
use crate::support::{Server, newest_build, on_every_build};

const PATIENCE: Duration = Duration::from_secs(60);

fn fill(server: &Server, keys: u64) {
    server.run(&format!("EVAL \"for i = 1, {keys} do redis.call('set', 'filler:' .. i, 1) end\" 0"));
}

fn census(port: u16, scan: ScanBudget) -> Census {
    let (network, target) = (Network::new(PATIENCE, None).unwrap(), Target::at(Address::tcp("127.0.0.1", port)));
    let plan = Plan { keys: &[], pattern: Some(&Key::from("*")), scan };
    Visit::make(&network, &target, plan).unwrap().source().traces.remove(0).census.unwrap()
}

#[test]
fn an_error_in_a_pipeline_leaves_the_other_replies_readable() {
    on_every_build(|build| {
        let server = Server::start(build, &["rename-command SLOWLOG \"\""]);
        let network = Network::new(PATIENCE, None).unwrap();
        let mut link = network.dial(&Address::tcp("127.0.0.1", server.port)).unwrap();
        let replies = link.exchange(&[Verb::SlowlogGet.bare(), Verb::Pttl.with("absent")]).unwrap();
        assert_eq!((replies[0].error_code(), &replies[1]), (Some("ERR"), &Reply::Integer(-2)));
    });
}

#[test]
fn a_scan_with_time_enough_meets_every_name_once_at_any_size() {
    on_every_build(|build| {
        let server = Server::start(build, &["activerehashing no"]);
        // Just past a power of two, the table is part-way through growing.
        for keys in [1, 1501, 9000, 16_400, 66_000] {
            fill(&server, keys);
            let Census { matched, scanned, .. } = census(server.port, ScanBudget::allowing(PATIENCE));
            assert_eq!((matched, scanned), (keys, 1.0));
        }
    });
}

#[test]
fn a_scan_that_is_cut_short_reports_the_share_that_it_met() {
    on_every_build(|build| {
        let server = Server::start(build, &[]);
        fill(&server, 150_000);
        let Census { matched, scanned, .. } =
            census(server.port, ScanBudget { server_time: PATIENCE, ..ScanBudget::DEFAULT });
        let estimate = matched as f64 / scanned;
        assert!(scanned < 1.0 && (135_000.0..165_000.0).contains(&estimate), "{matched} in {scanned}");
    });
}

#[test]
fn a_server_whose_cursors_are_not_positions_is_given_only_its_own() {
    let (server, keys) = (Server::start(&newest_build(), &[]), 30_000);
    fill(&server, keys);
    // Its cursor counts the names that it has given.
    let port = facade::before(&server, move |command, real| {
        let ["SCAN", cursor, .., count] = command.split(' ').collect::<Vec<_>>()[..] else { return real() };
        let [from, count] = [cursor, count].map(|number| number.parse::<u64>().unwrap());
        let names = (from..keys.min(from + count)).map(|index| facade::bulk(&index.to_string()));
        let next = if from + count < keys { from + count } else { 0 };
        Reply::List(vec![facade::bulk(&next.to_string()), Reply::List(names.collect())])
    });
    let Census { matched, scanned, .. } = census(port, ScanBudget::allowing(PATIENCE));
    assert_eq!((matched, scanned), (keys, 1.0));
}
