//! RDB and AOF files that real servers wrote, the loader, and `timeline`.

mod aof;
mod damage;
mod dataset;
mod limits;
mod loader;
mod random_history;
mod rdb;
mod timeline;
mod verdicts;

use std::path::{Path, PathBuf};

use keycase::evidence::{Change, Finding, Happening, Moment, Question, Source, Span, Trace};
use keycase::files::{self, persistence};

use crate::support::{Build, Server, wait_until};

fn about(keys: &[&str]) -> Question {
    Question { keys: keys.iter().map(|&key| key.into()).collect(), pattern: None, db: 0, window: Span::UNBOUNDED }
}

fn try_load(paths: &[PathBuf], question: &Question) -> anyhow::Result<Vec<Source>> {
    files::load(paths, &files::Context { question, zone: None, known: &[], now: now(), progress: &|_| {} })
}

fn now() -> Moment {
    Moment(chrono::Utc::now().timestamp_millis())
}

/// The one source that a path yields.
#[track_caller]
fn load(path: &Path, question: &Question) -> Source {
    let mut sources = try_load(&[path.to_owned()], question).unwrap();
    assert_eq!(sources.len(), 1, "{sources:#?}");
    sources.remove(0)
}

/// Reads bytes as an RDB file or a whole AOF.
fn read(mut bytes: &[u8], question: &Question) -> Source {
    let known = persistence::Circumstances { whole: true, ..Default::default() };
    persistence::read(&mut bytes, "file", known, question)
}

/// An AOF of these commands, whose words are split at spaces. A line that begins with `#` stands as it is.
fn aof_of<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Vec<u8> {
    let record = |line: S| match line.as_ref() {
        mark if mark.starts_with('#') => format!("{mark}\r\n").into_bytes(),
        line => redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).get_packed_command(),
    };
    lines.into_iter().flat_map(record).collect()
}

fn is_multi_part(build: &Build) -> bool {
    !build.name.starts_with("redis-6")
}

/// Settings for an AOF, with time marks where the build has them.
fn logging(build: &Build) -> [&'static str; 3] {
    ["appendonly yes", "appendfsync no", if is_multi_part(build) { "aof-timestamp-enabled yes" } else { "" }]
}

fn logging_server(build: &Build, config: &[&str]) -> Server {
    Server::start(build, &[&logging(build), config].concat())
}

fn aof_path(server: &Server) -> PathBuf {
    server.dir().join(if is_multi_part(&server.build) { "appendonlydir" } else { "appendonly.aof" })
}

fn rewrite(server: &Server) {
    server.run("BGREWRITEAOF");
    wait_until("the rewrite", || {
        let info = server.info();
        ["aof_rewrite_in_progress", "aof_rewrite_scheduled"].iter().all(|field| info.number(field) == Some(0))
    });
}

/// Waits until all so far lies in an earlier second, since a time in a file stands for its whole second.
fn leave_this_second() {
    let began = now();
    wait_until("a later second", || now().ms_since(began) > 1100);
}

fn changes(trace: &Trace, name: &str, in_db: u32) -> Vec<Change> {
    let of_key = trace.events.iter().filter_map(|event| match &event.what {
        Happening::Key { key, db, change } if *key == name.into() && *db == Some(in_db) => Some(change.clone()),
        _ => None,
    });
    of_key.collect()
}

#[track_caller]
fn finding<'t>(trace: &'t Trace, name: &str, db: u32) -> &'t Finding {
    &trace.looks.iter().find(|look| look.key == name.into() && look.db == db).expect(name).finding
}
