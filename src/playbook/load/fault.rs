//! What is wrong in a file, and on which line.

use serde::de::DeserializeOwned;

use super::{File, limits};
use crate::phrase;

/// Something wrong in a file, and a word by which its line can be found.
#[derive(Clone, Debug)]
pub struct Fault {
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
    match phrase::nearest(name, valid) {
        "" => String::new(),
        nearest => format!("; the nearest is `{nearest}`"),
    }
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

    /// The fault with its place, which is looked for from the byte `from` on. `within` names the part that has it.
    pub(super) fn locate(&self, from: usize, within: &str, fault: &Fault) -> String {
        let after = self.text[from..].find(&fault.word).map(|at| at + from);
        let at = after.or_else(|| self.text.find(&fault.word)).unwrap_or(from);
        format!("{}:{}: {within}: {}", self.name, self.text[..at].matches('\n').count() + 1, fault.message)
    }

    /// The byte at which the line with a rule's id begins.
    pub(super) fn start_of_rule(&self, id: &str) -> usize {
        let is_whole = |&at: &usize| {
            self.text[at + id.len()..].starts_with(['\n', '\r', ' ', ',', '"', '\''])
                && self.text[..at].trim_end_matches([' ', '"', '\'']).ends_with("id:")
        };
        let at = self.text.match_indices(id).map(|(at, _)| at).find(is_whole);
        at.and_then(|at| self.text[..at].rfind('\n')).map_or(0, |at| at + 1)
    }

    /// A rule as it is written: the line with its id, and those under it.
    pub fn text_of_rule(&self, id: &str) -> &str {
        let text = &self.text[self.start_of_rule(id)..];
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut lines = text.split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let rest = lines.take_while(|line| line.trim().is_empty() || indent(line) > indent(first));
        text[..first.len() + rest.map(str::len).sum::<usize>()].trim_end()
    }
}
