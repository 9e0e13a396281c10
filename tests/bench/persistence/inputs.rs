//! Makes each input once, and keeps it under `target/tmp` for the next run.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chrono::DateTime;

use super::workloads::{USUAL, Workload};
use crate::support::{Server, newest_build};

/// In each folder: 10,000 of its keys.
pub const KEY_LIST: &str = "keys";
const INCREMENTAL_FILE: &str = "appendonlydir/appendonly.aof.1.incr.aof";
/// When the texts begin: 2024-01-01.
const FIRST_SECOND: i64 = 1_704_067_200;

/// An interrupted run leaves nothing under the final name.
fn cached(name: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("persistence-{}", newest_build().name));
    let path = cache.join(name.replace([' ', ','], "-"));
    if !path.exists() {
        fs::create_dir_all(&cache).unwrap();
        let scratch = tempfile::tempdir_in(&cache).unwrap();
        make(&scratch.path().join("input")).unwrap();
        fs::rename(scratch.path().join("input"), &path).unwrap();
    }
    path
}

fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

/// The folder of a server that has been sent the workload, with its RDB and its AOF.
pub fn written_by_a_server(workload: &Workload) -> PathBuf {
    cached(workload.name, |folder| {
        let aof = ["appendonly yes", "appendfsync no", "aof-timestamp-enabled yes", "auto-aof-rewrite-percentage 0"];
        let server = Server::start(&newest_build(), &aof);
        let mut client = Command::new(server.build.program("redis-cli"));
        client.args(["-p", &server.port.to_string(), "--pipe"]).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut client = client.spawn()?;
        let mut pipe = BufWriter::with_capacity(1 << 16, client.stdin.take().unwrap());
        for command in (0..workload.steps).flat_map(|step| workload.commands_of(step)) {
            pipe.write_all(&redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).get_packed_command())?;
        }
        drop(pipe);
        assert!(client.wait()?.success());
        server.run("SAVE");
        copy_folder(&server.dir(), folder);
        let spread = (0..10_000).map(|index| index * workload.steps / 10_000 + index % 20);
        fs::write(folder.join(KEY_LIST), spread.map(|step| (workload.key)(step) + "\n").collect::<String>())
    })
}

/// A folder whose AOF holds the workload's records ten times over.
pub fn tenfold_aof(workload: &Workload) -> PathBuf {
    let once = written_by_a_server(workload);
    cached("tenfold", |folder| {
        copy_folder(&once, folder);
        fs::remove_file(folder.join("dump.rdb"))?;
        let mut aof = File::options().append(true).open(folder.join(INCREMENTAL_FILE))?;
        (1..10).try_for_each(|_| aof.write_all(&fs::read(once.join(INCREMENTAL_FILE))?))
    })
}

/// Half a year of a server that saves each minute and restarts each week.
pub fn server_log() -> PathBuf {
    const MINUTES_A_WEEK: i64 = 7 * 24 * 60;
    cached("redis.log", |path| {
        let mut log = BufWriter::new(File::create(path)?);
        for minute in 0..26 * MINUTES_A_WEEK {
            let time = DateTime::from_timestamp(FIRST_SECOND + 60 * minute, 0).unwrap().format("%d %b %Y %H:%M:%S");
            let (time, server, child) = (time.to_string(), 100 + minute / MINUTES_A_WEEK, 1000 + minute);
            if minute % MINUTES_A_WEEK == 0 {
                writeln!(log, "{server}:M {time}.010 * Server initialized")?;
                writeln!(log, "{server}:M {time}.020 * DB loaded from disk: 0.010 seconds")?;
                writeln!(log, "{server}:M {time}.020 * Ready to accept connections tcp")?;
            }
            writeln!(log, "{server}:M {time}.100 * 10000 changes in 60 seconds. Saving...")?;
            writeln!(log, "{server}:M {time}.104 * Background saving started by pid {child}")?;
            writeln!(log, "{child}:C {time}.810 * DB saved on disk")?;
            writeln!(log, "{child}:C {time}.812 * Fork CoW for RDB: current 3 MB, peak 3 MB, average 2 MB")?;
            writeln!(log, "{server}:M {time}.905 * Background saving terminated with success")?;
        }
        log.flush()
    })
}

/// What MONITOR shows of the last third of the usual workload, with a read before each step.
pub fn saved_monitor() -> PathBuf {
    cached("monitor.txt", |path| {
        let mut text = BufWriter::new(File::create(path)?);
        for step in USUAL.steps * 2 / 3..USUAL.steps {
            let (seconds, micros) = (FIRST_SECOND + step as i64 / 10_000, step % 10_000 * 100);
            for command in [format!("GET {}", (USUAL.key)(step))].into_iter().chain(USUAL.commands_of(step)) {
                let (port, words) = (40_000 + step % 50, command.replace(' ', "\" \""));
                writeln!(text, "{seconds}.{micros:06} [0 10.0.0.7:{port}] \"{words}\"")?;
            }
        }
        text.flush()
    })
}
