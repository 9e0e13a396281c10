//! Logs and redis-cli output of real servers, and a real Prometheus.

mod config;
mod logs;
mod pastes;
mod prometheus;
pub mod scraper;
mod verdicts;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use keycase::evidence::{Event, Happening, Moment, OriginKind, Question, Source, Span, Trace};
use keycase::files::Context;
use keycase::files::textual::{self, Outcome, Text};

use crate::support::{Process, Server, wait_until};

fn now() -> Moment {
    Moment(chrono::Utc::now().timestamp_millis())
}

/// The result of some work, and a span that holds it.
fn timed<T>(work: impl FnOnce() -> T) -> (T, Span) {
    let (from, result) = (now(), work());
    (result, Span::new(from, now()))
}

fn question() -> Question {
    Question { keys: vec!["k".into()], pattern: None, db: 0, window: Span::UNBOUNDED }
}

/// A reading of the server as it is now.
fn live(server: &Server) -> Source {
    let mut reading = server.info();
    reading.at = Moment(reading.number("server_time_usec").unwrap() as i64 / 1000);
    let traces = vec![Trace { readings: vec![reading], ..Trace::default() }];
    Source { traces, ..Source::new(OriginKind::Live, server.url(), &[]) }
}

/// The only node of a text.
#[track_caller]
fn read(text: &str, known: &[Source]) -> Trace {
    let texts = vec![Text { name: "it".into(), reader: Box::new(text.as_bytes()) }];
    match textual::read(texts, &Context { question: &question(), zone: None, known, now: now(), progress: &|_| {} })
        .remove(0)
    {
        Outcome::Read(mut source) if source.traces.len() == 1 => source.traces.remove(0),
        Outcome::Read(source) => panic!("not one node: {source:#?}\n{text}"),
        Outcome::Foreign => panic!("not recognised:\n{text}"),
        Outcome::Faulty(error) => panic!("{error:#}\n{text}"),
    }
}

fn events(trace: &Trace) -> Vec<&Event> {
    trace.events.iter().filter(|event| !matches!(event.what, Happening::Remark { .. })).collect()
}

fn happenings(trace: &Trace) -> Vec<Happening> {
    events(trace).into_iter().map(|event| event.what.clone()).collect()
}

fn redis_cli(server: &Server, arguments: &str) -> Command {
    let mut command = Command::new(server.build.program("redis-cli"));
    command.args(["-p", &server.port.to_string()]).args(shlex::split(arguments).unwrap());
    command.env_remove("REDISCLI_AUTH").stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// The output modes that every redis-cli has, and those of 7.0.
fn modes(server: &Server) -> Vec<&'static str> {
    let later = if server.version().has_redis(7, 0) { &["-2 --json", "--json"][..] } else { &[] };
    [&["--no-raw", "--raw", "--csv", "-3 --no-raw"][..], later].concat()
}

/// What redis-cli prints, given these arguments and this input.
fn printed(server: &Server, arguments: &str, input: &str) -> String {
    let mut child = redis_cli(server, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

/// The commands with redis-cli's own replies, each behind the prompt that a terminal shows.
fn transcript(server: &Server, commands: &[&str]) -> String {
    let exchange = |command: &&str| {
        format!("127.0.0.1:{}> {command}\n{}", server.port, printed(server, &format!("--no-raw {command}"), ""))
    };
    commands.iter().map(exchange).collect()
}

/// What a redis-cli that never ends by itself prints during some work.
fn streamed(server: &Server, arguments: &str, work: impl FnOnce()) -> String {
    let path = server.dir().join("streamed");
    let _cli = Process::start(redis_cli(server, arguments).stdout(File::create(&path).unwrap()));
    wait_until("redis-cli to listen", || fs::metadata(&path).unwrap().len() > 0);
    work();
    server.run("SET the-end 1");
    wait_until("redis-cli to print", || fs::read_to_string(&path).unwrap().contains("the-end"));
    fs::read_to_string(path).unwrap()
}
