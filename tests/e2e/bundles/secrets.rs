//! No password or value reaches a bundle or a report, and no name reaches a redacted one.

use super::*;

/// The report of `why LINE`, every member of its bundle, and every form in which that can be shown.
fn everything(keycase: &Keycase, line: &str) -> BTreeMap<String, String> {
    let forms = FORMATS.map(|format| format!("report case.tar.gz -v --format {format}"));
    let saving = format!("why {line} -v --save case.tar.gz --force");
    let lines = [saving, "timeline --offline -e case.tar.gz --format json".into()].into_iter().chain(forms);
    let run = |line: String| {
        let outcome = keycase.line(&line);
        (line, outcome.stderr.clone() + &outcome.ok())
    };
    let mut texts: BTreeMap<_, _> = lines.map(run).collect();
    texts.extend(members(&keycase.path("case.tar.gz")));
    texts
}

#[track_caller]
fn assert_absent(texts: &BTreeMap<String, String>, secrets: &[&str]) {
    for (name, text) in texts {
        for form in secrets.iter().flat_map(|secret| [secret.to_string(), hex::encode(secret)]) {
            let found = text.find(&form).map(|at| &text[text.floor_char_boundary(at.saturating_sub(80))..at]);
            assert_eq!(found, None, "{name} holds {form}");
        }
    }
}

#[test]
fn passwords_and_values_are_nowhere_and_redaction_leaves_no_name() {
    on_every_build(|build| {
        let keycase = Keycase::new();
        let dir = keycase.path("initech-data");
        fs::create_dir(&dir).unwrap();
        let conf = format!(
            "dir {}\nappendonly yes\nappendfsync always\nappendfilename initech.aof\ndbfilename initech.rdb\n\
             slowlog-log-slower-than 0\nslowlog-max-len 10000\nmasterauth hunter2-master\n\
             user milton on >hunter2-milton allkeys allchannels +@all\n",
            dir.display()
        );
        let server = Server::start(build, &[&conf]);
        let _replica = crate::support::replica_of(&server, &["replica-announce-ip 127.0.0.1"]);
        let url = format!("redis://milton:hunter2-milton@localhost:{}", server.port);
        let watch = Watch::at(keycase, &url, ENABLE);
        let (keycase, target) = (&watch.keycase, format!("-u {url}"));
        let keys = "tps:report7 'tps:cover sheet' stapler";
        let written = [
            "CLIENT SETNAME lumbergh",
            "SET tps:report7 swordfish EX 600",
            "HSET 'tps:cover sheet' marlin swordfish",
            "SET STAPLER swordfish",
            "SET bystander:token swordfish",
            "CONFIG SET masterauth hunter2-changed",
            "ACL SETUSER samir on >hunter2-samir",
            "EVAL \"return redis.error_reply('tps:report7 swordfish')\" 0",
            "SAVE",
        ];
        server.run_all(written.map(String::from));
        keycase.line(&format!("snapshot {keys} {target} -o initech-before.json")).ok();
        let last_logged = [
            "CONFIG SET masterauth hunter2-again",
            "SET tps:report7 swordfish",
            "RENAME tps:report7 archive:report7",
            "DEL 'tps:cover sheet'",
            "CONFIG SET slowlog-log-slower-than 60000000",
        ];
        server.run_all(last_logged.map(String::from));
        watch.catch_up(&server);
        assert!(format!("{:?}", server.try_run("SLOWLOG GET 10")).contains("swordfish"));

        fs::write(dir.join("gibbons.pid"), "1").unwrap();
        fs::write(keycase.path("initech.conf"), conf + "requirepass hunter2-conf\n").unwrap();
        let deleted = r#"{"time":"2026-02-03T10:00:00Z","command":"DEL","key":"stapler","caller":"bolton",
            "request_id":"req-8812","reason":"downsizing","value":"swordfish"}"#;
        fs::write(keycase.path("deletes"), deleted.replace('\n', "")).unwrap();
        let monitor = "1770112800.000001 [0 10.77.66.55:5123] \"set\" \"stapler\" \"swordfish\"\n\
                       1770112801.000001 [0 10.77.66.55:5123] \"del\" \"stapler\"\n";
        fs::write(keycase.path("monitor"), monitor).unwrap();
        let line = format!(
            "{keys} {target} -e initech-data -e rec -e initech-before.json -e deletes -e monitor \
             --config initech.conf --note '1s waddams deployed'"
        );

        let secrets = ["hunter2", "swordfish", "marlin", "bystander"];
        let names = [
            "tps:",
            "report7",
            "cover sheet",
            "stapler",
            "STAPLER",
            "archive:",
            "initech",
            "milton",
            "lumbergh",
            "bolton",
            "req-8812",
            "downsizing",
            "gibbons",
            "waddams",
            "10.77.66.55",
            "127.0.0.1",
            "localhost",
            dir.parent().unwrap().file_name().unwrap().to_str().unwrap(),
            &build.program("redis-server").display().to_string(),
        ];
        let plain = everything(keycase, &line);
        assert_absent(&plain, &secrets);
        for name in names {
            assert!(plain.values().any(|text| text.contains(name)), "the search for {name} would prove nothing");
        }
        let redacted = everything(keycase, &format!("{line} --redact"));
        assert_absent(&redacted, &[&secrets[..], &names].concat());
    });
}

#[test]
fn hashes_differ_from_run_to_run_and_a_redacted_bundle_is_not_mixed_with_real_names() {
    let keycase = Keycase::new();
    let server = flushed(&keycase, "cart:9");
    let line = format!("cart:9 -u {} -e before.json --redact --force --save outside.tar.gz", server.url());
    assert_ne!(keycase.case(&line)["key"], keycase.case(&line)["key"]);
    assert!(keycase.line("report outside.tar.gz").stderr.contains("redacted"));
    for more in ["--offline -e before.json".into(), "--offline cart:9".into(), format!("-u {}", server.url())] {
        assert!(keycase.line(&format!("why -e outside.tar.gz {more}")).refusal().contains("is redacted"));
    }
}
