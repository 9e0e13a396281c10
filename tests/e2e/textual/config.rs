//! `--config`, against what each build says of its own settings.

use std::collections::BTreeMap;
use std::fs;

use keycase::evidence::SETTINGS;

use super::*;
use crate::support::on_every_build;

#[test]
fn a_conf_and_a_saved_reply_in_any_mode_give_what_config_get_gives() {
    on_every_build(|build| {
        let conf = [
            "maxmemory 100MB",
            "MAXMEMORY-POLICY Volatile-TTL",
            "repl-backlog-size 2m",
            "save 900 1",
            "save 60 500",
            "hz 900",
            "slave-read-only no",
            "min-slaves-to-write 1",
            "masterauth hunter2",
            "dbfilename \"my.rdb\"",
            "notify-keyspace-events xKge",
            "client-output-buffer-limit replica 1gb 64mb 5",
            "client-output-buffer-limit normal 1k 0 0",
            "client-output-buffer-limit normal 0 0 0",
        ];
        let server = Server::start(build, &conf);
        let mut said: BTreeMap<String, String> = server.get("CONFIG GET *");
        said.retain(|name, _| SETTINGS.contains(&name.as_str()));

        let from_conf = textual::settings(&server.dir().with_file_name("redis.conf")).unwrap();
        assert_eq!(from_conf.len(), 12, "{from_conf:#?}");
        from_conf.iter().for_each(|(name, value)| assert_eq!(&said[name], value, "{name}"));

        for mode in modes(&server) {
            let (path, text) = (server.dir().join("saved"), printed(&server, &format!("{mode} config get *"), ""));
            fs::write(&path, &text).unwrap();
            assert_eq!(textual::settings(&path).unwrap(), said, "{mode}");
            assert_eq!(read(&text, &[]).readings[0].settings, said, "{mode}");
        }
    });
}
