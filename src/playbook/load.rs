//! Reads playbook files strictly: every fault is listed with its file, its line and the nearest valid name.

mod limits;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_yaml::Value as Yaml;

use super::condition::{Condition, Reader};
use super::examples::{self, Examples};
use super::template::{StepTemplate, Template};
use super::{BUILT_IN, Playbook, Rule};
use crate::facts::catalogue::Catalogue;
use crate::files::text;

const FORMAT: u64 = 1;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub text: String,
}

/// The built-in files of one kind (`rules`, `audit`), and then those of each folder. A folder that is laid out
/// like `playbooks/` gives its subfolder of that kind.
pub fn files_of(kind: &str, folders: &[PathBuf]) -> Result<Vec<File>> {
    let built_in = BUILT_IN.get_dir(kind).into_iter().flat_map(|folder| folder.files());
    let file = |file: &include_dir::File<'_>| File {
        name: file.path().display().to_string(),
        text: file.contents_utf8().unwrap_or_default().into(),
    };
    let mut files: Vec<_> = built_in.map(file).collect();
    files.sort_by(|a, b| a.name.cmp(&b.name));
    for folder in folders {
        let own = folder.join(kind);
        match files_in(if own.is_dir() { &own } else { folder }) {
            Err(_) if !own.is_dir() && holds_only_other_kinds(folder) => {}
            found => files.extend(found?),
        }
    }
    Ok(files)
}

fn holds_only_other_kinds(folder: &Path) -> bool {
    let has_kind = BUILT_IN.dirs().any(|kind| folder.join(kind.path()).is_dir());
    has_kind && folder.read_dir().is_ok_and(|mut entries| !entries.any(|entry| entry.is_ok_and(|e| is_yaml(&e.path()))))
}

fn is_yaml(path: &Path) -> bool {
    let is_hidden = path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    !is_hidden
        && path.extension().is_some_and(|ending| ["yaml", "yml"].iter().any(|yaml| ending.eq_ignore_ascii_case(yaml)))
}

/// A YAML file, or those in a folder, by name.
pub fn files_in(path: &Path) -> Result<Vec<File>> {
    let mut paths = vec![path.to_owned()];
    if !path.is_file() {
        let entries = path.read_dir().with_context(|| format!("cannot read the playbook folder {}", path.display()))?;
        paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| is_yaml(path));
        paths.sort();
        ensure!(!paths.is_empty(), "{} holds no .yaml or .yml file", path.display());
    }
    let read = |path: &PathBuf| {
        Ok(File {
            name: path.display().to_string(),
            text: String::from_utf8_lossy(&text::read(path, MOST_BYTES)?).into(),
        })
    };
    paths.iter().map(read).collect()
}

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

/// Something wrong in a file, and a word by which its line can be found.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    word: String,
    message: String,
}

impl Fault {
    pub fn about(word: &str, message: &str) -> Self {
        Self { word: word.into(), message: message.into() }
    }

    pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        Self::about(name, &format!("unknown {what} `{name}`{}", suggestion(name, valid)))
    }
}

fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let nearest = valid.into_iter().min_by_key(|valid| strsim::damerau_levenshtein(name, valid));
    nearest.map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default()
}

impl File {
    /// The file as `T`, or a message with its name, the place and the nearest valid name.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        limits::check_text(&self.text).map_err(|why| format!("{}: {why}", self.name))?;
        serde_yaml::from_str(&self.text).map_err(|error| {
            let message = error.to_string();
            // serde's message is "unknown field `x`, expected one of `a`, `b`".
            let mut quoted = message.split('`').skip(1).step_by(2).filter(|_| message.contains("unknown "));
            let nearest = quoted.next().map(|name| suggestion(name, quoted)).unwrap_or_default();
            format!("{}:{}: {message}{nearest}", self.name, error.location().map_or(1, |place| place.line()))
        })
    }

    fn locate(&self, from: usize, within: &str, fault: &Fault) -> String {
        let at =
            self.text[from..].find(&fault.word).map(|at| at + from).or(self.text.find(&fault.word)).unwrap_or(from);
        format!("{}:{}: {within}: {}", self.name, self.text[..at].matches('\n').count() + 1, fault.message)
    }

    /// Where a rule's text begins, and the text.
    fn rule(&self, id: &str) -> (usize, &str) {
        let is_whole = |&(at, _): &(usize, &str)| {
            self.text[at + id.len()..].starts_with(['\n', '\r', ' ', ',', '"', '\''])
                && self.text[..at].trim_end_matches([' ', '"', '\'']).ends_with("id:")
        };
        let start = self
            .text
            .match_indices(id)
            .find(is_whole)
            .and_then(|(at, _)| self.text[..at].rfind('\n'))
            .map_or(0, |at| at + 1);
        let mut lines = self.text[start..].split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let rest: usize =
            lines.take_while(|line| line.trim().is_empty() || indent(line) > indent(first)).map(str::len).sum();
        (start, self.text[start..start + first.len() + rest].trim_end())
    }
}

impl<C: Catalogue, T: DeserializeOwned> Playbook<C, T> {
    /// A later file's rule or named condition replaces an earlier one's of the same name.
    pub fn load(files: Vec<File>) -> Result<Self> {
        let mut faults = Vec::new();
        let mut documents: Vec<(&File, Document<T>)> = Vec::new();
        for file in &files {
            match file.parse::<Document<T>>() {
                Ok(document) if document.format == FORMAT => documents.push((file, document)),
                Ok(document) => faults.push(format!(
                    "{}: format {} is not known to this keycase, which reads {FORMAT}",
                    file.name, document.format
                )),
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
        let mut reader = Reader::<C>::new(&conditions);
        let mut rules: Vec<Rule<C, T>> = Vec::new();
        for (file, document) in documents {
            for name in document.conditions.keys() {
                let from = file.text.find(&format!("{name}:")).unwrap_or(0);
                faults.extend(
                    reader
                        .phrase(&[name], 0)
                        .and_then(|condition| limits::check_condition(&condition))
                        .err()
                        .map(|fault| file.locate(from, &format!("condition {name}"), &fault)),
                );
            }
            for id in &document.disable {
                match rules.iter().position(|rule| rule.id == *id) {
                    Some(index) => _ = rules.remove(index),
                    None => faults.push(file.locate(
                        0,
                        "disable",
                        &Fault::unknown("rule", id, rules.iter().map(|rule| rule.id.as_str())),
                    )),
                }
            }
            let mut ids = BTreeSet::new();
            for written in document.rules {
                let (id, from) = (written.id.clone(), file.rule(&written.id).0);
                let repeated =
                    (!ids.insert(id.clone())).then(|| Fault::about(&id, "this file has two rules with this id"));
                match repeated
                    .map_or_else(|| read_rule(file, &mut reader, document.when.as_ref(), &document.given, written), Err)
                {
                    Ok(rule) => {
                        rules.retain(|earlier| earlier.id != id);
                        rules.push(rule);
                    }
                    Err(fault) => faults.push(file.locate(from, &format!("rule {id}"), &fault)),
                }
            }
        }
        if !faults.is_empty() {
            bail!("{}", faults.join("\n"));
        }
        Ok(Self { rules, files, conditions })
    }
}

fn read_rule<C: Catalogue, T>(
    file: &File,
    reader: &mut Reader<'_, C>,
    scope: Option<&Yaml>,
    given: &examples::Facts,
    written: WrittenRule<T>,
) -> Result<Rule<C, T>, Fault> {
    let when = scope.into_iter().chain([&written.when]).map(|yaml| reader.read(yaml, 0)).collect::<Result<_, _>>()?;
    let when = Condition::All(when);
    limits::check_condition(&when)?;
    Ok(Rule {
        when,
        because: Template::read(&written.because, false)?,
        next: written.next.iter().map(read_step).collect::<Result<_, _>>()?,
        examples: Examples::read(given, &written.examples)?,
        written: file.rule(&written.id).1.to_owned(),
        file: file.name.clone(),
        about: written.about.trim().to_owned(),
        id: written.id,
        then: written.then,
    })
}

fn read_step<C: Catalogue>(yaml: &Yaml) -> Result<StepTemplate<C>, Fault> {
    let names = yaml.as_mapping().into_iter().flat_map(|map| map.keys()).filter_map(Yaml::as_str);
    if let Some(name) = names.into_iter().find(|name| !["say", "run"].contains(name)) {
        return Err(Fault::unknown("field of a step (quote a sentence that holds a colon)", name, ["say", "run"]));
    }
    let say = yaml
        .as_str()
        .or(yaml["say"].as_str())
        .ok_or_else(|| Fault::about("next", "a step is a sentence, or `say` and `run`"))?;
    let run = yaml.get("run").and_then(Yaml::as_str).map(|command| Template::read(command, true)).transpose()?;
    Ok(StepTemplate { say: Template::read(say, false)?, run })
}
