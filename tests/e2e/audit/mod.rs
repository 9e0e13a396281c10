//! `keycase audit` on real servers. Each test begins from a sound set-up and gives it one fault at a time.

mod command;
mod durability;
mod headroom;
mod keys;
mod playbooks;
mod policy;
mod readiness;

use std::sync::LazyLock;

use serde_json::Value;

use crate::bundles::schema;
use crate::support::{Build, Keycase, Server};

const SOUND: [&str; 5] = [
    "maxmemory 256mb",
    "maxmemory-policy allkeys-lru",
    "appendonly yes",
    "protected-mode yes",
    "client-output-buffer-limit normal 64mb 0 0",
];

fn sound(build: &Build, changes: &[&str]) -> Server {
    Server::start(build, &[&SOUND, changes].concat())
}

/// Runs a Lua statement for each `i` from 1 to `count`.
fn repeat(server: &Server, count: u32, statement: &str) {
    server.run(&format!("EVAL \"for i = 1, {count} do {statement} end\" 0"));
}

/// Cache entries whose deadlines are spread over hours.
fn fill(server: &Server, count: u32, bytes: u32) {
    repeat(server, count, &format!("redis.call('SET', 'page:' .. i, string.rep('x', {bytes}), 'EX', 3600 + i)"));
}

static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(schema::validator::<keycase::audit::Audit>);

struct Audit(Value);

/// The budget is wide, so that a busy machine cannot cut the sample short.
fn audit(server: &Server, options: &str) -> Audit {
    let scan = if options.contains("--scan") { "" } else { "--scan 5s" };
    let audit = Keycase::new().line(&format!("audit -u {} -t 30 --format json {scan} {options}", server.url())).json();
    SCHEMA.validate(&audit).unwrap();
    Audit(audit)
}

impl Audit {
    fn all(&self, list: &str) -> &[Value] {
        self.0[list].as_array().unwrap()
    }

    fn ids(&self, list: &str) -> Vec<&str> {
        self.all(list).iter().map(|entry| entry["id"].as_str().unwrap()).collect()
    }

    /// These findings and no others, each complete, with nothing left unchecked.
    #[track_caller]
    fn finds(&self, ids: &[&str]) -> &Self {
        assert_eq!((self.ids("findings"), self.ids("unchecked")), (ids.to_vec(), vec![]), "{:#}", self.0);
        for finding in self.all("findings") {
            for text in [&finding["evidence"], &finding["fix"][0]["say"], &finding["cost"]] {
                assert!(
                    text.as_str().is_some_and(|text| !text.is_empty() && !text.contains("(unknown)")),
                    "{finding:#}"
                );
            }
        }
        self
    }

    #[track_caller]
    fn finding(&self, id: &str) -> &Value {
        self.all("findings")
            .iter()
            .find(|finding| finding["id"] == id)
            .unwrap_or_else(|| panic!("no {id}: {:#}", self.0))
    }

    #[track_caller]
    fn shows(&self, id: &str, words: &str) -> &Self {
        assert!(self.finding(id)["evidence"].as_str().unwrap().contains(words), "{:#}", self.finding(id));
        self
    }

    /// Runs the command that a finding suggests.
    #[track_caller]
    fn fix(&self, id: &str, server: &Server) {
        server.run(self.finding(id)["fix"][0]["run"].as_str().unwrap());
    }
}

/// Finds this alone, and nothing once the suggested command has run.
#[track_caller]
fn finds_until_fixed(server: &Server, id: &str, evidence: &str) {
    audit(server, "").finds(&[id]).shows(id, evidence).fix(id, server);
    audit(server, "").finds(&[]);
}
