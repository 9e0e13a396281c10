//! Sentences with facts in them: `{fact}`, `{fact:noun}` for a count and its noun, `[[ optional {fact} ]]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition;
use super::load::Fault;
use crate::facts::Sheet;
use crate::facts::catalogue::{Catalogue, Kind};
use crate::phrase::{self, Calendar};

pub struct Template<C> {
    runs: Vec<Run<C>>,
    /// It is a shell command, so each value must stay one word.
    is_command: bool,
}

struct Run<C> {
    pieces: Vec<Piece<C>>,
    /// It is dropped whole if a fact in it is unknown.
    is_optional: bool,
}

enum Piece<C> {
    Words(String),
    Fact(C, Option<String>),
}

impl<C: Catalogue> Template<C> {
    pub(super) fn read(text: &str, is_command: bool) -> Result<Self, Fault> {
        let mut runs = Vec::new();
        for (index, part) in text.trim().split("[[").enumerate() {
            let (optional, required) = match part.split_once("]]") {
                Some(halves) if index > 0 => halves,
                None if index == 0 => ("", part),
                _ => return Err(Fault::about("[[", "`[[` and `]]` do not pair up")),
            };
            runs.push(Run { pieces: pieces(optional)?, is_optional: true });
            runs.push(Run { pieces: pieces(required)?, is_optional: false });
        }
        Ok(Self { runs, is_command })
    }

    /// `None` if a fact outside brackets is unknown.
    pub fn fill(&self, sheet: &Sheet<C>, calendar: Calendar) -> Option<String> {
        self.fill_with(sheet, calendar, None)
    }

    pub(super) fn fill_or_say_unknown(&self, sheet: &Sheet<C>, calendar: Calendar) -> String {
        self.fill_with(sheet, calendar, Some("(unknown)")).unwrap_or_default()
    }

    fn fill_with(&self, sheet: &Sheet<C>, calendar: Calendar, unknown: Option<&str>) -> Option<String> {
        let mut text = String::new();
        let is_unknown = |piece: &Piece<C>| matches!(piece, Piece::Fact(fact, _) if sheet.get(*fact).is_none());
        for Run { pieces, is_optional } in &self.runs {
            if *is_optional && pieces.iter().any(is_unknown) {
                continue;
            }
            for piece in pieces {
                match piece {
                    Piece::Words(words) => text += words,
                    Piece::Fact(fact, noun) => {
                        text += self.show(sheet, *fact, noun.as_deref(), calendar).as_deref().or(unknown)?
                    }
                }
            }
        }
        Some(text)
    }

    fn show(&self, sheet: &Sheet<C>, fact: C, noun: Option<&str>, calendar: Calendar) -> Option<String> {
        let shown = match noun {
            Some(noun) => phrase::counted(sheet.number(fact)?.round() as u64, noun),
            None => sheet.show(fact, calendar)?,
        };
        Some(if self.is_command && fact.definition().kind != Kind::Words { phrase::shell_word(&shown) } else { shown })
    }
}

fn pieces<C: Catalogue>(text: &str) -> Result<Vec<Piece<C>>, Fault> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((words, after)) = rest.split_once('{') {
        pieces.push(Piece::Words(words.replace("}}", "}")));
        if let Some(after) = after.strip_prefix('{') {
            pieces.push(Piece::Words("{".into()));
            rest = after;
            continue;
        }
        let unclosed = || Fault::about("{", "a `{` is not closed; write `{{` for the character itself");
        let (placeholder, after) = after.split_once('}').ok_or_else(unclosed)?;
        let (name, noun) =
            placeholder.split_once(':').map_or((placeholder, None), |(name, noun)| (name, Some(noun.to_owned())));
        let fact = condition::fact::<C>(name)?;
        if noun.is_some() && !fact.definition().kind.is_number() {
            return Err(Fault::about(placeholder, &format!("`{name}` is not a number, so it takes no noun")));
        }
        pieces.push(Piece::Fact(fact, noun));
        rest = after;
    }
    pieces.push(Piece::Words(rest.replace("}}", "}")));
    Ok(pieces)
}

/// Something to do, and a command that does it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub say: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

pub(super) struct StepTemplate<C> {
    pub say: Template<C>,
    pub run: Option<Template<C>>,
}

impl<C: Catalogue> StepTemplate<C> {
    pub fn fill(&self, sheet: &Sheet<C>, calendar: Calendar) -> Option<Step> {
        let run = match &self.run {
            Some(command) => Some(command.fill(sheet, calendar)?),
            None => None,
        };
        Some(Step { say: self.say.fill(sheet, calendar)?, run })
    }
}
