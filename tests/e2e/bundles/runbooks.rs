//! The scripts, unit and alert rules under docs/deploy, run as they are shipped.

use super::*;
use crate::recorder::watch::flags;

fn script(keycase: &Keycase, name: &str) -> Command {
    let folder = Path::new(env!("CARGO_BIN_EXE_keycase")).parent().unwrap();
    let mut command = Command::new(in_project(&format!("docs/deploy/{name}")));
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    command.current_dir(keycase.path("")).env("XDG_STATE_HOME", keycase.path("state")).env_remove("REDISCLI_AUTH");
    command
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_triage_step_branches_on_the_cause() {
    let keycase = Keycase::new();
    let mut server = Server::start(&newest_build(), &[]);
    let url = server.url();
    server.run_all(["SET '-cart 9' v", "SET here v", "SELECT 3", "SET astray v"].map(String::from));
    keycase.line(&format!("snapshot -u {url} -o before.json --no-state -- '-cart 9'")).ok();
    let status =
        |key| Outcome::of(script(&keycase, "keycase-triage.sh").args([key, "-u", &url, "-e", "before.json"])).status;
    assert_eq!(["here", "astray"].map(status), [0, 13]);
    server.run_all(["FLUSHALL", "SET later v"].map(String::from));
    assert_eq!(["-cart 9", "unheard-of"].map(status), [11, 20]);
    server.kill();
    assert_eq!(status("here"), 2);
}

#[test]
fn the_cron_snapshot_is_quiet_keeps_a_day_and_serves_as_evidence() {
    let (keycase, mut server) = (Keycase::new(), Server::start(&newest_build(), &[]));
    let (folder, url) = (keycase.path("my snapshots"), server.url());
    let take = || Outcome::of(script(&keycase, "keycase-snapshot.sh").arg(&folder).args(["cart:9", "-u", &url]));
    server.run("SET cart:9 v");
    let first = take();
    assert_eq!((first.status, first.stdout + &first.stderr), (0, String::new()));
    server.run("FLUSHALL");
    assert_eq!(keycase.case(&format!("cart:9 -u {url} -e 'my snapshots'"))["mechanism"], "flush");

    let old = |n: usize| folder.join(format!("snapshot-2020{n:04}.json"));
    (0..300).for_each(|n| fs::write(old(n), "").unwrap());
    take().ok();
    assert!(files(&folder).len() == 288 && !old(13).exists() && old(14).exists());
    server.kill();
    assert!(take().refusal().contains(&server.port.to_string()));
}

#[test]
fn the_alert_handler_saves_one_bundle_for_each_listed_server_that_is_firing() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    fs::write(keycase.path("servers"), format!("calm:9121 {0}\r\ncache:9121 {0}\r\n", server.url())).unwrap();
    let handle = |alerts: &[(&str, &str)]| {
        let alert =
            |(status, instance): &(_, _)| serde_json::json!({"status": status, "labels": {"instance": instance}});
        let notification = serde_json::json!({"version": "4", "alerts": Vec::from_iter(alerts.iter().map(alert))});
        fs::write(keycase.path("alert.json"), notification.to_string()).unwrap();
        let mut handler = script(&keycase, "keycase-on-alert.sh");
        Outcome::of(handler.args(["servers", "cases"]).stdin(File::open(keycase.path("alert.json")).unwrap()))
    };
    let shown = handle(&[("firing", "cache:9121"), ("firing", "cache:9121"), ("resolved", "calm:9121")]).ok();
    let saved = files(&keycase.path("cases"));
    assert_eq!(saved.len(), 1);
    assert_eq!(keycase.run(&[Path::new("report"), &saved[0]]).ok(), shown);

    let connections = server.number("total_connections_received");
    assert!(handle(&[("firing", &format!("127.0.0.1:{}", server.port))]).refusal().contains("does not list"));
    assert_eq!(server.number("total_connections_received"), connections);
}

#[test]
fn the_systemd_units_command_records_with_a_password_from_the_environment() {
    let (keycase, server) = (Keycase::new(), Server::start(&newest_build(), &["user keycase on >hunter2 ~* &* +@all"]));
    // Under DynamicUser, the state directory is a link.
    fs::create_dir(keycase.path("private")).unwrap();
    std::os::unix::fs::symlink("private", keycase.path("rec")).unwrap();
    let unit = fs::read_to_string(in_project("docs/deploy/keycase-watch.service")).unwrap();
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/keycase ")).unwrap();
    let url = server.url().replace("//", "//keycase@");
    let line = line.replace("${KEYCASE_URL}", &url).replace("/var/lib/keycase-watch", "rec");
    let mut command = keycase.command();
    command.args(line.split(' ')).env("REDISCLI_AUTH", "hunter2");

    let mut watch = Watch::run(keycase, command);
    watch.proves_a_delete(&server, "k");
    server.run("FLUSHALL");
    watch.await_words("Saved rec/");
    watch.stop();
    assert_eq!(flags(&server), "");
}

#[test]
fn promtool_accepts_the_alert_rules_and_each_fires_when_it_should() {
    succeeds(Command::new("promtool").args(["check", "rules"]).arg(in_project("docs/deploy/alerts.yml")));
    succeeds(Command::new("promtool").args(["test", "rules"]).arg(in_project("tests/e2e/bundles/alerts.test.yml")));
}
