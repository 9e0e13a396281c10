//! History from a real Prometheus.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use keycase::evidence::{Reading, Role};
use keycase::prometheus::{Credentials, Options, read};

use super::scraper::Scraper;
use super::*;
use crate::support::newest_build;

const DAY_MS: i64 = 86_400_000;

fn since(from: Moment) -> Question {
    Question { window: Span::new(from, Moment::LATEST), ..question() }
}

fn refusal(options: &Options, known: &[Source]) -> String {
    format!("{:#}", read(options, &question(), known, now()).unwrap_err())
}

/// A target's samples every 15 s. `evicted` and `memory` are functions of the time.
fn samples(
    labels: &str,
    run: &str,
    span: Span,
    evicted: impl Fn(Moment) -> u64,
    memory: impl Fn(Moment) -> u64,
) -> String {
    let info = format!(",run_id=\"{run}\",role=\"master\",tcp_port=\"6379\"");
    let series = [
        ("redis_up", "", &(|_| 1_u64) as &dyn Fn(Moment) -> u64),
        ("redis_instance_info", &info, &|_| 1),
        ("redis_uptime_in_seconds", "", &|at| at.ms_since(span.from) as u64 / 1000),
        ("redis_evicted_keys_total", "", &evicted),
        ("redis_memory_used_bytes", "", &memory),
    ];
    let lines = series.iter().flat_map(|(metric, more, value)| {
        let line = move |ms| format!("{metric}{{{labels}{more}}} {} {}\n", value(Moment(ms)), ms / 1000);
        (span.from.0..=span.to.0).step_by(15_000).map(line)
    });
    lines.collect()
}

/// A whole second, a while ago.
fn ago(ms: i64) -> Moment {
    Moment::from_seconds((now().0 - ms) / 1000)
}

#[test]
fn scrapes_of_a_real_server_come_back_as_its_own_readings() {
    let build = newest_build();
    let (mut server, other) =
        (Server::start(&build, &["maxmemory 3mb", "maxmemory-policy allkeys-lru"]), Server::start(&build, &[]));
    let scraper = Scraper::of(&[&other, &server]);
    let (first_run, question) = (server.info().run_id().unwrap().to_owned(), since(now()));
    scraper.catch_up(&server);
    let ((), flooding) =
        timed(|| server.run_all((0..4000).map(|n| format!("SET key:{n} {} EX 900", "x".repeat(1000)))));
    server.run_all(["CONFIG SET maxmemory 100mb", "DEL key:1", "SET k v", "LPUSH k x"].map(String::from));
    scraper.catch_up(&server);
    let said = server.info();
    let history = |server: &Server| read(&scraper.options(), &question, &[live(server)], now()).unwrap();

    let source = history(&server);
    let [Trace { readings, .. }] = &source.traces[..] else { panic!("{source:#?}") };
    let last = readings.last().unwrap();
    for field in ["run_id", "evicted_keys", "maxmemory", "maxmemory_policy", "process_id", "keyspace_misses"] {
        assert_eq!(last.text(field), said.text(field), "{field}");
    }
    assert_eq!((last.calls_of("del"), last.calls_of("flushall"), last.role()), (Some(1), Some(0), Some(Role::Primary)));
    assert_eq!((last.keys(), last.errors.as_ref().unwrap().get("WRONGTYPE")), (said.keys(), Some(&1)));
    let rise = |pair: &&[Reading]| pair[1].number("evicted_keys") > pair[0].number("evicted_keys");
    let first_rise = readings.windows(2).find(rise).unwrap();
    assert!(Span::new(question.window.from, flooding.to).contains(first_rise[0].at));

    server.restart();
    scraper.catch_up(&server);
    let source = history(&server);
    let mut runs: Vec<_> = source.traces[0].readings.iter().map(|reading| reading.run_id().unwrap()).collect();
    runs.dedup();
    assert_eq!((source.traces.len(), runs), (1, vec![first_run.as_str(), server.info().run_id().unwrap()]));
    assert_eq!(source.traces[0].readings.last().unwrap().calls_of("del"), Some(0));

    scraper.catch_up(&other);
    assert!(refusal(&scraper.options(), &[]).contains(r#"pod="cache-1"'"#));
    let named = Options { selector: "pod=cache-0".parse().unwrap(), ..scraper.options() };
    assert_eq!(read(&named, &question, &[], now()).unwrap().traces[0].readings[0].run_id(), other.info().run_id());
}

#[test]
fn a_long_range_stays_within_the_point_limit_and_keeps_the_peak_and_the_time_of_the_rise() {
    let (start, end) = (ago(3 * DAY_MS), ago(0));
    let burst = start.plus_ms(15_000 * 12_345);
    let (evicted, memory) = (|at| if at >= burst { 500 } else { 0 }, |at| if at == burst { 999 } else { 100 });
    let scraper =
        Scraper::holding(&samples(r#"instance="a:9121""#, "r1", Span::new(start, end), evicted, memory), |_| {
            String::new()
        });

    let source = read(&scraper.options(), &since(end.plus_ms(-DAY_MS * 3 / 2)), &[], end).unwrap();
    let readings = &source.traces[0].readings;
    assert!(readings.len() <= 2002 && readings[0].at < start.plus_ms(600_000), "{}", readings.len());
    assert!(readings.iter().all(|reading| reading.number("evicted_keys") == Some(evicted(reading.at))));
    assert_eq!(readings.iter().filter_map(|reading| reading.number("used_memory")).max(), Some(999));
    assert_eq!((&readings[0].calls, &source.gaps), (&None, &Vec::new()));

    let last_hour = read(&scraper.options(), &question(), &[], end).unwrap();
    assert!((7_200_000..7_500_000).contains(&end.ms_since(last_hour.traces[0].readings[0].at)));
}

#[test]
fn a_pod_that_came_back_at_another_address_is_one_node_and_its_absence_is_a_gap() {
    let end = ago(0);
    let life = |instance: &str, run, from_ms: i64, to_ms: i64| {
        let labels = format!(r#"instance="{instance}",pod="ca\"}}che-0""#);
        samples(&labels, run, Span::new(end.plus_ms(-from_ms), end.plus_ms(-to_ms)), |_| 0, |_| 1)
    };
    let neighbour =
        samples(r#"instance="redis://me:hunter2@c:6379""#, "r3", Span::new(ago(600_000), ago(0)), |_| 0, |_| 1);
    let held = life("a:9121", "r1", 3_000_000, 1_500_000) + &life("b:9121", "r2", 900_000, 0) + &neighbour;
    let scraper = Scraper::holding(&held, |_| String::new());
    let at = |address: &str| {
        let mut trace = Trace::default();
        trace.identity.address = Some(address.into());
        [Source { traces: vec![trace], ..Source::new(OriginKind::Live, address, &[]) }]
    };

    let source = read(&scraper.options(), &since(end.plus_ms(-2_400_000)), &at("b:6379"), end).unwrap();
    let [Trace { readings, .. }] = &source.traces[..] else { panic!("{source:#?}") };
    assert_eq!((readings[0].run_id(), readings.last().unwrap().run_id()), (Some("r1"), Some("r2")));
    assert!(source.gaps[0].contains("no sample of b:9121 for 10 min"), "{:?}", source.gaps);

    let behind_a_url = format!("{:?}", read(&scraper.options(), &question(), &at("c:6379"), now()).unwrap());
    assert!(behind_a_url.contains("r3") && !behind_a_url.contains("hunter2"));
    let unknown = refusal(&scraper.options(), &at("d:6379"));
    assert!(unknown.contains("--selector") && !unknown.contains("hunter2"), "{unknown}");
}

/// Behind TLS under `cert.pem`, for the user `me` with the password `hunter2`.
pub fn guarded() -> Scraper {
    let held = samples(r#"instance="a:9121""#, "r1", Span::new(ago(60_000), ago(0)), |_| 0, |_| 1);
    Scraper::holding(&held, |home| {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        fs::write(home.join("cert.pem"), issued.cert.pem()).unwrap();
        fs::write(home.join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
        let hunter2 = "$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm";
        format!("tls_server_config: {{cert_file: cert.pem, key_file: key.pem}}\nbasic_auth_users: {{me: '{hunter2}'}}")
    })
}

#[test]
fn tls_and_a_password_are_used_and_each_failure_names_its_fix() {
    let scraper = guarded();
    let with = |user: &str| Options {
        cacert: Some(scraper.path("cert.pem")),
        ..Options::at(&scraper.url.replace("://", &format!("://{user}"))).unwrap()
    };
    assert_eq!(read(&with("me:hunter2@"), &question(), &[], now()).unwrap().origin.name, scraper.url);
    assert!(refusal(&scraper.options(), &[]).contains("--prometheus-cacert"));
    assert!(refusal(&with(""), &[]).contains("--prometheus-user"));
    let wrong = refusal(&with("me:hunter3@"), &[]);
    assert!(wrong.contains("rejected the credentials") && !wrong.contains("hunter3"), "{wrong}");
}

#[test]
fn a_token_is_sent_is_not_taken_through_a_redirect_and_is_not_repeated_from_an_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let options = Options {
        credentials: Some(Credentials::Bearer("hunter2".into())),
        ..Options::at(&address.to_string()).unwrap()
    };
    for (status, body, words) in [
        (format!("302 Found\r\nLocation: http://{address}/login"), "", "redirects"),
        ("400 Bad".into(), r#"{"status":"error","error":"no such token: hunter2"}"#, "no such token: ***"),
        ("200 OK".into(), "<html>", "not that of Prometheus's API"),
    ] {
        std::thread::scope(|scope| {
            let asking = scope.spawn(|| refusal(&options, &[]));
            let mut client = listener.accept().unwrap().0;
            let request: Vec<_> =
                BufReader::new(&client).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            write!(client, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
            assert!(request.iter().any(|line| line.eq_ignore_ascii_case("authorization: Bearer hunter2")));
            let refusal = asking.join().unwrap();
            assert!(refusal.contains(words) && !refusal.contains("hunter2"), "{refusal}");
        });
    }
}
