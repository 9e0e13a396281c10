//! A real Prometheus on loopback, and a real redis_exporter for it to scrape.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use keycase::prometheus::{self, Options};
use tempfile::TempDir;

use super::*;
use crate::support::{Process, free_port, wait_until};

pub struct Scraper {
    pub url: String,
    _processes: Vec<Process>,
    home: TempDir,
}

impl Scraper {
    /// It scrapes each server each second, under the label `pod="cache-N"`.
    pub fn of(servers: &[&Server]) -> Self {
        let (mut exporters, mut targets) = (Vec::new(), Vec::new());
        for (index, server) in servers.iter().enumerate() {
            let address = format!("127.0.0.1:{}", free_port());
            let mut exporter = Command::new("prometheus-redis-exporter");
            exporter.args(["-redis.addr", &server.url(), "-web.listen-address", &address]).stderr(Stdio::null());
            exporters.push(Process::start(&mut exporter));
            // The exporter has a `role` too, which Prometheus then renames.
            targets.push(format!("{{targets: ['{address}'], labels: {{pod: cache-{index}, role: cache}}}}"));
        }
        // A scrape may take no longer than the interval. At the step of a query, each one is seen whenever it is asked for.
        let jobs = format!("[{{job_name: redis, scrape_interval: 1s, static_configs: [{}]}}]", targets.join(","));
        Self::start(TempDir::new().unwrap(), &jobs, "", exporters)
    }

    /// It holds these samples, in OpenMetrics' format, and scrapes nothing. `web` configures TLS and passwords.
    pub fn holding(samples: &str, web: impl FnOnce(&Path) -> String) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join("samples"), format!("{samples}# EOF\n")).unwrap();
        let mut backfill = Command::new("promtool");
        backfill.args(["tsdb", "create-blocks-from", "--max-block-duration=1000h", "openmetrics", "samples", "data"]);
        let done = backfill.current_dir(&home).output().expect("tests/run installs promtool");
        assert!(done.status.success(), "{done:?}");
        let web = web(home.path());
        Self::start(home, "[]", &web, Vec::new())
    }

    fn start(home: TempDir, jobs: &str, web: &str, mut processes: Vec<Process>) -> Self {
        let (address, log) = (format!("127.0.0.1:{}", free_port()), home.path().join("log"));
        fs::write(home.path().join("prometheus.yml"), format!("scrape_configs: {jobs}")).unwrap();
        fs::write(home.path().join("web.yml"), web).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--web.config.file=web.yml", "--storage.tsdb.path=data"]);
        command.args(["--web.listen-address", &address]).current_dir(&home).stderr(File::create(&log).unwrap());
        processes.push(Process::start(&mut command));
        wait_until("Prometheus to start", || {
            fs::read_to_string(&log).unwrap().contains("ready to receive") && TcpStream::connect(&address).is_ok()
        });
        let scheme = if web.contains("tls_server_config") { "https" } else { "http" };
        Self { url: format!("{scheme}://{address}"), _processes: processes, home }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn options(&self) -> Options {
        Options::at(&self.url).unwrap()
    }

    /// Waits until it gives two readings of the server from after this call.
    pub fn catch_up(&self, server: &Server) {
        let (known, since) = ([live(server)], now());
        let question = Question { window: Span::new(since, Moment::LATEST), ..question() };
        wait_until("a scrape", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            let source = prometheus::read(&self.options(), &question, &known, now());
            source.is_ok_and(|source| source.traces[0].readings.iter().filter(|it| it.at > since).count() >= 2)
        });
    }
}
