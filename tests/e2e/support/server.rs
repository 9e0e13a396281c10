//! One real server process, which ends when its handle is dropped.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use keycase::evidence::{Reading, Version};
use redis::{Connection, ConnectionLike, FromRedisValue, RedisResult, Value};
use tempfile::TempDir;

use super::{Process, free_port};

/// An installed server, such as `redis-7.4.7`.
#[derive(Clone, Debug)]
pub struct Build {
    pub name: String,
    folder: PathBuf,
}

impl Build {
    pub fn program(&self, name: &str) -> PathBuf {
        self.folder.join("bin").join(name)
    }
}

pub fn builds() -> Vec<Build> {
    let folders = env::var_os("KEYCASE_SERVERS").expect("these tests need real servers: run them with tests/run");
    let build = |folder: PathBuf| Build { name: folder.file_name().unwrap().to_string_lossy().into(), folder };
    env::split_paths(&folders).map(build).collect()
}

/// For behaviour that does not depend on the version.
pub fn newest_build() -> Build {
    builds().pop().unwrap()
}

/// Runs a test on all builds at once; a failure's thread is named after its build.
pub fn on_every_build(test: impl Fn(&Build) + Sync) {
    let builds = builds();
    let name = thread::current().name().unwrap_or_default().to_owned();
    thread::scope(|scope| {
        for build in &builds {
            let named = thread::Builder::new().name(format!("{name} on {}", build.name));
            named.spawn_scoped(scope, || test(build)).unwrap();
        }
    });
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    assert!(eventually(holds), "timed out waiting for {what}");
}

/// Whether it holds within a minute.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

pub struct Server {
    pub build: Build,
    pub port: u16,
    /// It ends before its folder goes.
    process: Process,
    home: TempDir,
    sentinel: bool,
    client: Mutex<Option<Connection>>,
}

impl Server {
    /// `config` holds lines of a redis.conf. Without a `save` line nothing is saved.
    pub fn start(build: &Build, config: &[&str]) -> Self {
        Self::launch(build, &[&["save \"\"", "repl-diskless-sync-delay 0"], config].concat(), false)
    }

    pub(super) fn launch(build: &Build, config: &[&str], sentinel: bool) -> Self {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        let dir = home.path().join("data");
        fs::create_dir(&dir).unwrap();
        let base = format!("bind 127.0.0.1\nport {port}\ndir {}\nlogfile redis.log\n", dir.display());
        fs::write(home.path().join("redis.conf"), base + &config.join("\n") + "\n").unwrap();
        let process = spawn(build, home.path(), sentinel);
        let mut server = Self { build: build.clone(), port, home, sentinel, process, client: Mutex::new(None) };
        server.await_ready();
        server
    }

    fn await_ready(&mut self) {
        wait_until("the server to start", || {
            assert!(!self.process.has_ended(), "the server ended: {}", self.log());
            *self.client.lock().unwrap() = None;
            self.try_run("PING").map_or_else(|error| error.code() == Some("NOAUTH"), |_| true)
        });
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The server's `dir`, which holds its log and persistence files.
    pub fn dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join("redis.log")).unwrap_or_default()
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// A further connection.
    pub fn connect(&self) -> RedisResult<Connection> {
        let settings = redis::RedisConnectionInfo::default().set_skip_set_lib_name();
        let info = redis::IntoConnectionInfo::into_connection_info(self.url())?.set_redis_settings(settings);
        redis::Client::open(info)?.get_connection()
    }

    /// Uses the handle's own connection, which keeps its database and user between calls.
    pub fn with_client<T>(&self, work: impl FnOnce(&mut Connection) -> RedisResult<T>) -> RedisResult<T> {
        let mut client = self.client.lock().unwrap();
        if client.as_ref().is_none_or(|client| !client.is_open()) {
            *client = Some(self.connect()?);
        }
        work(client.as_mut().unwrap())
    }

    /// Sends a command that is split as a shell would split it.
    pub fn try_run(&self, line: &str) -> RedisResult<Value> {
        self.with_client(|client| command(line).query(client))
    }

    #[track_caller]
    pub fn get<T: FromRedisValue>(&self, line: &str) -> T {
        redis::from_redis_value(self.try_run(line).expect(line)).expect(line)
    }

    #[track_caller]
    pub fn run(&self, line: &str) {
        self.get::<Value>(line);
    }

    /// Sends the commands as one pipeline, and ignores those that are refused.
    pub fn run_all(&self, lines: impl IntoIterator<Item = String>) {
        let mut pipeline = redis::pipe();
        lines.into_iter().for_each(|line| _ = pipeline.add_command(command(&line)));
        self.with_client(|client| pipeline.ignore_errors().query::<Value>(client)).unwrap();
    }

    pub fn info(&self) -> Reading {
        let mut reading = Reading::default();
        reading.absorb_info(&self.get::<String>(if self.sentinel { "INFO" } else { "INFO everything" }));
        reading
    }

    pub fn number(&self, field: &str) -> u64 {
        self.info().number(field).expect(field)
    }

    pub fn version(&self) -> Version {
        self.info().version().unwrap()
    }

    /// Looks without reaping an expired key or touching its idle time.
    pub fn holds(&self, key: &str) -> bool {
        self.get::<Option<u64>>(&format!("MEMORY USAGE {key}")).is_some()
    }

    /// Sends a signal by name, such as `STOP`.
    pub fn signal(&self, name: &str) {
        assert!(Command::new("kill").args(["-s", name, &self.process.id().to_string()]).status().unwrap().success());
    }

    pub fn kill(&mut self) {
        self.process.end();
    }

    /// An orderly stop.
    pub fn stop(&mut self) {
        self.signal("TERM");
        self.process.wait().unwrap();
    }

    /// Kills it if it is running, and starts it on the same port and folder.
    pub fn restart(&mut self) {
        self.restart_without_waiting();
        self.await_ready();
    }

    pub fn restart_without_waiting(&mut self) {
        self.kill();
        *self.client.lock().unwrap() = None;
        self.process = spawn(&self.build, self.home.path(), self.sentinel);
    }
}

fn spawn(build: &Build, home: &Path, sentinel: bool) -> Process {
    let mut command = Command::new(build.program("redis-server"));
    command.arg(home.join("redis.conf")).args(sentinel.then_some("--sentinel"));
    Process::start(command.stdout(Stdio::null()))
}

fn command(line: &str) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    command.arg(shlex::split(line).expect(line));
    command
}
