//! Settings from a redis.conf or a saved CONFIG GET, as CONFIG GET would give them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::paste::{Items, Settings};
use super::{lines, setting, words};
use crate::files::text;

/// A redis.conf with all its comments takes a hundredth of this.
const MOST_BYTES: u64 = 16 << 20;

pub fn settings(path: &Path) -> Result<BTreeMap<String, String>> {
    parse(&text::read(path, MOST_BYTES)?).with_context(|| format!("cannot take settings from {}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<BTreeMap<String, String>> {
    let (mut conf, mut reply, mut fault) = (Conf::default(), Settings::default(), Ok(()));
    lines::for_each(bytes, |number, line| {
        let line = words::straightened(lines::bare(line));
        if fault.is_ok() {
            fault = conf.absorb(&line).with_context(|| format!("line {number}"));
        }
        Items::of(&line, number).for_each(|item| reply.absorb(&item));
    })?;
    let replied = reply.take();
    if replied.len() > conf.settings.len() {
        return Ok(replied);
    }
    fault?;
    ensure!(
        !conf.settings.is_empty() || conf.is_conf,
        "it holds none; give a redis.conf, or the output of `redis-cli CONFIG GET '*'`"
    );
    Ok(conf.settings)
}

#[derive(Default)]
struct Conf {
    settings: BTreeMap<String, String>,
    /// It has a line of a redis.conf, if only of a setting that is not kept.
    is_conf: bool,
}

impl Conf {
    fn absorb(&mut self, line: &str) -> Result<()> {
        let Some((word, rest)) = line.split_once([' ', '\t', '=']) else { return Ok(()) };
        if word.eq_ignore_ascii_case("include") && !self.settings.is_empty() {
            bail!("an included file may override the lines above; put its content in the place of this line");
        }
        self.is_conf |= matches!(word, "port" | "requirepass" | "daemonize" | "logfile" | "dir");
        let Some(name) = setting::name(word.trim_end_matches(':')) else { return Ok(()) };
        let rest = rest.split(" #").next().unwrap_or_default().trim_start_matches([' ', '=']);
        let given =
            words::split(rest).with_context(|| format!("the value of {name} has a quote that is not closed"))?;
        let mut text = String::from_utf8_lossy(&given.join(&b' ')).into_owned();
        if matches!(name, "save" | "client-output-buffer-limit") && !text.is_empty() {
            text = format!("{} {text}", self.settings.get(name).map_or("", String::as_str));
        }
        match setting::value(name, &text) {
            Some(value) => self.settings.insert(name.into(), value),
            // Where a relative path leads depends on where the server was started.
            None if name == "dir" => self.settings.remove(name),
            None if name == "bind" => self.settings.insert(name.into(), text),
            None => bail!("{name} has a value that no server accepts; correct it or remove the line"),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> String {
        let settings = parse(text.as_bytes()).unwrap();
        settings.iter().map(|(name, value)| format!("{name}={value};")).collect()
    }

    #[test]
    fn a_conf_is_read_as_the_server_reads_it() {
        let conf = "# maxmemory 1\nMaxMemory 1k\nmaxmemory 100MB\nsave 1 1\nsave \"\"\nsave 900 1\nsave 60 5\n\
                    requirepass hunter2\nslave-read-only NO\ndir ./\nnotify-keyspace-events \"KEgA\"";
        assert_eq!(of(conf), "maxmemory=104857600;notify-keyspace-events=AKE;replica-read-only=no;save=900 1 60 5;");
    }

    #[test]
    fn a_saved_reply_is_read_in_every_form_and_no_password_with_it() {
        for reply in [
            "127.0.0.1:6379> config get *\n 7) \"requirepass\"\n 8) \"hz\"\n 9) \"maxmemory\"\n10) \"9\"\n11) \"save\"\n12) \"\"",
            "requirepass\ndbfilename\nmaxmemory\n9\nsave\n\n",
            "1# \"requirepass\" => \"hunter2\"\n2# \"maxmemory\" => \"9\"\n3# \"save\" => \"\"",
            "\"requirepass\",\"hunter2\",\"maxmemory\",\"9\",\"save\",\"\"",
            "{\n  \"requirepass\": \"hunter2\",\n  \"maxmemory\": \"9\",\n  \"save\": \"\"\n}",
            "{'requirepass': 'hunter2', 'maxmemory': '9', 'save': ''}",
            "*4\r\n$9\r\nmaxmemory\r\n$1\r\n9\r\n$4\r\nsave\r\n$0\r\n\r\n",
            r#"{"Parameters": [{"ParameterName": "maxmemory", "ParameterValue": "9"},
               {"ParameterName": "save", "ParameterValue": ""}, {"ParameterName": "dbfilename", "Source": "x"}]}"#,
        ] {
            assert_eq!(of(reply), "maxmemory=9;save=;", "{reply}");
        }
    }

    #[test]
    fn what_cannot_be_trusted_is_refused_by_line() {
        let error = |text: &str| format!("{:#}", parse(text.as_bytes()).unwrap_err());
        assert!(error("port 1\nmaxmemory 1.5gb").starts_with("line 2: maxmemory"));
        assert!(error("hz 10\ninclude more.conf").starts_with("line 2: an included file"));
        assert!(error("hello").contains("CONFIG GET"));
    }
}
