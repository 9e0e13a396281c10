//! Reads playbook files strictly: every fault is listed with its file, its line and the nearest valid name.

mod fault;
mod files;
mod limits;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::Value as Yaml;

pub(super) use fault::Fault;
pub use files::{File, files_in, files_of};

use super::condition::{Condition, Reader};
use super::examples::{self, Examples};
use super::template::{StepTemplate, Template};
use super::{Playbook, Rule};
use crate::facts::catalogue::Catalogue;

const FORMAT: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<T> {
    format: u64,
    /// A condition on every rule in the file.
    when: Option<Yaml>,
    /// Facts that every example in the file starts from.
    #[serde(default)]
    given: examples::Facts,
    #[serde(default)]
    conditions: BTreeMap<String, Yaml>,
    /// Ids of earlier rules to drop.
    #[serde(default)]
    disable: Vec<String>,
    #[serde(default = "Vec::new")]
    rules: Vec<WrittenRule<T>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule<T> {
    id: String,
    about: String,
    when: Yaml,
    then: T,
    because: String,
    #[serde(default)]
    next: Vec<Yaml>,
    examples: examples::Written,
}

impl<C: Catalogue, T: DeserializeOwned> Playbook<C, T> {
    /// A later file's rule or named condition replaces an earlier one's of the same name.
    pub fn load(files: Vec<File>) -> Result<Self> {
        let mut faults = Vec::new();
        let mut documents: Vec<(&File, Document<T>)> = Vec::new();
        for file in &files {
            match file.parse::<Document<T>>() {
                Ok(document) if document.format == FORMAT => documents.push((file, document)),
                Ok(Document { format, .. }) => {
                    faults.push(format!(
                        "{}: format {format} is not known to this keycase, which reads {FORMAT}",
                        file.name
                    ));
                }
                Err(message) => faults.push(message),
            }
        }
        let conditions: BTreeMap<_, _> =
            documents.iter().flat_map(|(_, document)| document.conditions.clone()).collect();
        let entries = conditions.len() + documents.iter().map(|(_, document)| document.rules.len()).sum::<usize>();
        ensure!(
            entries <= limits::MOST_ENTRIES,
            "the playbooks hold more than the limit of {} rules and named conditions",
            limits::MOST_ENTRIES
        );
        let mut loader = Loader { reader: Reader::new(&conditions), rules: Vec::new(), faults };
        for (file, document) in documents {
            document.conditions.keys().for_each(|name| loader.check_condition(file, name));
            document.disable.iter().for_each(|id| loader.disable(file, id));
            loader.add_rules(file, document);
        }
        let Loader { rules, faults, .. } = loader;
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(Self { rules, files, conditions })
    }
}

/// The rules and the faults so far.
struct Loader<'a, C, T> {
    reader: Reader<'a, C>,
    rules: Vec<Rule<C, T>>,
    faults: Vec<String>,
}

impl<C: Catalogue, T> Loader<'_, C, T> {
    fn check_condition(&mut self, file: &File, name: &str) {
        if let Err(fault) = self.reader.phrase(&[name], 0).and_then(|condition| limits::check_condition(&condition)) {
            let from = file.text.find(&format!("{name}:")).unwrap_or(0);
            self.faults.push(file.locate(from, &format!("condition {name}"), &fault));
        }
    }

    fn disable(&mut self, file: &File, id: &str) {
        if let Some(index) = self.rules.iter().position(|rule| rule.id == id) {
            self.rules.remove(index);
        } else {
            let fault = Fault::unknown("rule", id, self.rules.iter().map(|rule| rule.id.as_str()));
            self.faults.push(file.locate(0, "disable", &fault));
        }
    }

    fn add_rules(&mut self, file: &File, document: Document<T>) {
        let mut ids = BTreeSet::new();
        for written in document.rules {
            let id = written.id.clone();
            let read = match ids.insert(id.clone()) {
                true => self.read_rule(file, document.when.as_ref(), &document.given, written),
                false => Err(Fault::about(&id, "this file has two rules with this id")),
            };
            match read {
                Ok(rule) => {
                    self.rules.retain(|earlier| earlier.id != id);
                    self.rules.push(rule);
                }
                Err(fault) => self.faults.push(file.locate(file.start_of_rule(&id), &format!("rule {id}"), &fault)),
            }
        }
    }

    fn read_rule(
        &mut self,
        file: &File,
        scope: Option<&Yaml>,
        given: &examples::Facts,
        written: WrittenRule<T>,
    ) -> Result<Rule<C, T>, Fault> {
        let parts = scope.into_iter().chain([&written.when]).map(|yaml| self.reader.read(yaml, 0));
        let when = Condition::All(parts.collect::<Result<_, _>>()?);
        limits::check_condition(&when)?;
        Ok(Rule {
            when,
            because: Template::read(&written.because, false)?,
            next: written.next.iter().map(read_step).collect::<Result<_, _>>()?,
            examples: Examples::read(given, &written.examples)?,
            file: file.name.clone(),
            about: written.about.trim().to_owned(),
            id: written.id,
            then: written.then,
        })
    }
}

fn read_step<C: Catalogue>(yaml: &Yaml) -> Result<StepTemplate<C>, Fault> {
    const FIELDS: [&str; 2] = ["say", "run"];
    let mut names = yaml.as_mapping().into_iter().flat_map(|map| map.keys()).filter_map(Yaml::as_str);
    if let Some(name) = names.find(|name| !FIELDS.contains(name)) {
        return Err(Fault::unknown("field of a step (quote a sentence that holds a colon)", name, FIELDS));
    }
    let template = |text: &Yaml, is_command| match text.as_str() {
        Some(text) => Template::read(text, is_command),
        None => Err(Fault::about("next", "a step is a sentence, or `say` and `run`; quote text that begins with `{`")),
    };
    Ok(StepTemplate {
        say: template(yaml.get("say").unwrap_or(yaml), false)?,
        run: yaml.get("run").map(|command| template(command, true)).transpose()?,
    })
}
