//! A scenario in the making: the case's server and keys at a small scale, and the list of what had to be assumed.

use super::particulars::Life;
use super::premises::Premises;
use crate::facts::Fact;
use crate::phrase;
use crate::playbook::Cause;
use crate::reproduce::scenario::{self, Filler, Millis, Scenario, Step};

/// The key's name in every scenario, so that no result depends on the real one.
pub const KEY: &str = "key";
const MOST_KEYS: u64 = 100;
const FEWEST_KEYS: u64 = 10;
const DAY_MS: i64 = 86_400_000;

pub struct Draft<'a> {
    pub premises: Premises<'a>,
    pub scenario: Scenario,
    pub assumed: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(premises: Premises<'a>, cause: Cause, mechanism: &str) -> Self {
        let version = premises.site.version;
        let scenario = Scenario {
            format: scenario::FORMAT,
            about: "The case at a small scale, with one cause let happen.".into(),
            cause,
            mechanism: mechanism.into(),
            cause_on_valkey: None,
            key: (!premises.is_mass()).then(|| KEY.into()),
            profile: version.map_or_else(scenario::default_profile, Scenario::profile_of),
            seed: 1,
            nodes: scenario::one_node(),
            cluster: false,
            settings: premises.site.tuning.clone(),
            steps: Vec::new(),
        };
        let mut draft = Self { premises, scenario, assumed: Vec::new() };
        draft.assume_if(version.is_none(), "the server behaves like Redis 7.4");
        let is_unseen = !premises.is_mass() && !premises.sheet.holds(Fact::Sighted);
        draft.assume_if(is_unseen, "the key existed at the start of the window");
        draft
    }

    pub fn assume(&mut self, what: impl Into<String>) {
        self.assumed.push(what.into());
    }

    pub fn assume_if(&mut self, must: bool, what: &str) {
        self.assumed.extend(must.then(|| what.to_owned()));
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.scenario.settings.insert(name.into(), value.into());
    }

    pub fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.scenario.steps.extend(steps);
    }

    pub fn run(&mut self, command: impl Into<String>) {
        self.add([Step::Run(command.into())]);
    }

    pub fn wait(&mut self, ms: i64) {
        self.add([Step::Wait(Millis(ms))]);
    }

    /// Takes the evidence that the later look is compared with.
    pub fn observe(&mut self) {
        self.add([Step::Snapshot]);
        self.add((!self.premises.is_mass()).then_some(Step::Record));
    }

    /// A time after the sighting at which the key is not yet due.
    pub fn early_ms(&self) -> i64 {
        let life_ms = if let Life::Ms(ms) = self.premises.times.life { ms } else { i64::MAX };
        self.premises.times.elapsed_ms.min(life_ms / 2)
    }

    /// How many keys stand for the count in this fact.
    pub fn scaled(&self, fact: Fact) -> u64 {
        let keys = self.premises.sheet.number(fact);
        keys.map_or(MOST_KEYS, |keys| (self.premises.rounded(keys) as u64).clamp(FEWEST_KEYS, MOST_KEYS))
    }

    pub fn population(&self) -> u64 {
        if self.premises.is_mass() { MOST_KEYS } else { self.scaled(Fact::ServerKeys) }
    }

    /// TTLs around the server's average that all outlast this time.
    pub fn other_ttls(&self, outlast_ms: i64) -> [Millis; 2] {
        let average_ms = self.premises.site.average_ttl_ms.map_or(DAY_MS, |ms| self.premises.rounded(ms as f64));
        [0, 2 * average_ms].map(|ms| Millis(outlast_ms + 5000 + ms))
    }

    /// Writes other keys like `model`, with a TTL on as large a share of them as in the case.
    pub fn others(&mut self, model: Filler, outlast_ms: i64) {
        let share = self.premises.sheet.number(Fact::TtlShare).unwrap_or(0.0).clamp(0.0, 1.0);
        let with_ttl = model.keys * (share * 10.0).round() as u64 / 10;
        let ttl = Some(self.other_ttls(outlast_ms));
        let expiring = Filler { prefix: format!("expiring:{}", model.prefix), keys: with_ttl, ttl, ..model.clone() };
        let fillers = [Filler { keys: model.keys - with_ttl, ..model }, expiring];
        self.add(fillers.into_iter().filter(|filler| filler.keys > 0).map(Step::Fill));
    }

    /// Writes the keys that stay, given how many go.
    pub fn bystanders(&mut self, going: u64) {
        let keys = self.population().saturating_sub(going).max(1);
        self.others(Filler::new("other:", keys), 2 * self.premises.times.elapsed_ms);
    }

    /// How many keys go: the key, or the fall of a question about many as far as the count in `bound` allows.
    pub fn going(&mut self, bound: Option<Fact>) -> u64 {
        if !self.premises.is_mass() {
            return 1;
        }
        let sheet = self.premises.sheet;
        let keys = sheet.number(Fact::KeysBefore).or(sheet.number(Fact::ServerKeys));
        let allowed = bound.and_then(|fact| Some(sheet.number(fact)? / keys?.max(1.0)));
        let share = match (self.premises.fall(), allowed) {
            (Some(fall), allowed) => fall.min(allowed.unwrap_or(1.0)),
            (None, Some(allowed)) => allowed.min(0.5),
            (None, None) => {
                self.assume("half of the keys went");
                0.5
            }
        };
        ((share * MOST_KEYS as f64).ceil() as u64).clamp(1, MOST_KEYS - 1)
    }

    /// The key's type as it was seen, or else `usual`.
    pub fn type_name(&mut self, usual: &'static str) -> &'static str {
        let seen = self.premises.sheet.text(Fact::KeyType);
        let known = ["string", "hash", "list", "set", "zset"].into_iter().find(|&known| Some(known) == seen);
        if known.is_none() && !self.premises.is_mass() {
            self.assume(format!("the key {} a {usual}", if seen.is_some() { "goes like" } else { "was" }));
        }
        known.unwrap_or(usual)
    }

    /// Writes the key, or `going` keys for a question about many.
    pub fn subject(&mut self, type_name: &str, life: Life, going: u64) {
        let ttl = if let Life::Ms(ms) = life { Some(Millis(ms)) } else { None };
        if self.premises.is_mass() {
            return self.add([Step::Fill(Filler { ttl: ttl.map(|ttl| [ttl; 2]), ..Filler::new("lost:", going) })]);
        }
        self.run(creation(type_name, KEY));
        self.add(ttl.map(|ttl| Step::Run(format!("PEXPIRE {KEY} {}", placeholder(ttl.0)))));
    }

    /// Writes it with the type and TTL that it was seen with, for a cause that does not need it to be due.
    pub fn subject_as_seen(&mut self, usual_type: &'static str, going: u64) -> &'static str {
        let (type_name, life) = (self.type_name(usual_type), self.premises.times.life);
        self.assume_if(life == Life::Unknown && !self.premises.is_mass(), "its TTL, if it had one, did not end first");
        self.subject(type_name, life, going);
        type_name
    }

    pub fn assume_deadline(&mut self, life_ms: i64) {
        self.assume(format!("it had a TTL that ended in that time, here after {}", phrase::duration(life_ms)));
    }
}

/// A duration as a word of a command.
pub fn placeholder(ms: i64) -> String {
    format!("{{{}}}", Millis(ms).to_string().replace(' ', ""))
}

pub fn creation(type_name: &str, name: &str) -> String {
    match type_name {
        "hash" => format!("HSET {name} member value"),
        "list" => format!("RPUSH {name} member"),
        "set" => format!("SADD {name} member"),
        "zset" => format!("ZADD {name} 1 member"),
        _ => format!("SET {name} value"),
    }
}
