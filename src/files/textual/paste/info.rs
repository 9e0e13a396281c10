//! Gathers pasted INFO fields into readings, and works out which of their tables are whole.
//!
//! A whole table says that what it lacks is zero, so the doubt goes against it: the lines of any other table stay
//! among the fields, under their own names.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{Token, Tokeniser};
use crate::evidence::Reading;

/// Parts of the names that show a text to be INFO. Other programs print a role, a port and a heading too.
const TELLING: &[&str] =
    &["_keys", "stat_", "used_memory", "run_id", "_version", "uptime_in_s", "keyspace_", "repl", "maxmemory"];

/// How a reply was asked for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Asked {
    #[default]
    Unseen,
    AtAPrompt,
    ThroughAFilter,
}

pub struct Pasted {
    pub reading: Reading,
    pub prompted: bool,
    /// The tables that it has lines of, and perhaps not all.
    pub partial: Vec<&'static str>,
}

#[derive(Default)]
struct Draft {
    line: u64,
    asked: Asked,
    fields: BTreeMap<String, String>,
    headings: BTreeSet<String>,
    section: String,
    /// Sections with lines missing, and sections whose end was seen.
    cut: BTreeSet<String>,
    ended: BTreeSet<String>,
    dictionary_ended: bool,
}

#[derive(Default)]
pub struct Info {
    tokeniser: Tokeniser,
    left: Draft,
    /// A second sample that stands beside the first, and the column at which it begins.
    right: Option<(usize, Draft)>,
    asked: Asked,
    pub finished: Vec<Pasted>,
}

impl Info {
    /// Whether the line had anything of INFO's shape.
    pub fn absorb(&mut self, line: &str, number: u64) -> bool {
        let tokens = self.tokeniser.tokens(line);
        if let [(_, first), (column, second)] = &tokens[..]
            && self.right.is_none()
            && name(first).is_some_and(|first| Some(first) == name(second))
        {
            self.right = Some((*column, Draft::default()));
        }
        let (found, is_pair) = (!tokens.is_empty(), tokens.len() == 2);
        for (index, (column, token)) in tokens.into_iter().enumerate() {
            let on_the_right = |start: usize| if is_pair { index == 1 } else { column + 2 >= start };
            self.token(token, self.right.as_ref().is_some_and(|(start, _)| on_the_right(*start)), number);
        }
        found
    }

    fn token(&mut self, token: Token, on_the_right: bool, number: u64) {
        if self.side(on_the_right).repeats(&token) {
            if let Token::Heading(_) = token {
                self.left.end_section();
            }
            let column = self.right.as_ref().map(|(column, _)| *column);
            self.close_drafts();
            self.right = column.map(|column| (column, Draft::default()));
        }
        let asked = if self.right.is_some() { Asked::ThroughAFilter } else { self.asked };
        self.side(on_the_right).absorb(token, asked, number);
    }

    fn side(&mut self, on_the_right: bool) -> &mut Draft {
        self.right.as_mut().filter(|_| on_the_right).map_or(&mut self.left, |(_, right)| right)
    }

    /// A prompt has come. The sections that follow are of the same reading if it asks the same node for more.
    pub fn prompt(&mut self, asked: Asked, same_reading: bool) {
        self.left.end_section();
        if !same_reading {
            self.close();
        }
        self.asked = asked;
    }

    pub fn close(&mut self) {
        self.tokeniser.finish().into_iter().for_each(|token| self.token(token, false, self.left.line));
        self.close_drafts();
        self.asked = Asked::Unseen;
    }

    fn close_drafts(&mut self) {
        let drafts = [Some(std::mem::take(&mut self.left)), self.right.take().map(|(_, right)| right)];
        self.finished.extend(drafts.into_iter().flatten().filter_map(Draft::finish));
    }
}

fn name(token: &Token) -> Option<&str> {
    match token {
        Token::Heading(name) | Token::Field(name, _) => Some(name),
        _ => None,
    }
}

impl Draft {
    fn repeats(&self, token: &Token) -> bool {
        name(token)
            .is_some_and(|name| self.dictionary_ended || self.fields.contains_key(name) || self.headings.contains(name))
    }

    fn absorb(&mut self, token: Token, asked: Asked, number: u64) {
        /// No server has a tenth as many.
        const MOST_NAMES: usize = 10_000;
        if name(&token).is_some() && self.line == 0 {
            (self.line, self.asked) = (number, asked);
        }
        if asked == Asked::ThroughAFilter {
            self.asked = asked;
        }
        match token {
            Token::Heading(_) | Token::Field(..) if self.fields.len() + self.headings.len() > MOST_NAMES => {}
            Token::Heading(heading) => {
                self.end_section();
                self.headings.insert(heading.clone());
                self.section = heading;
            }
            Token::Field(name, value) => _ = self.fields.insert(name, value),
            Token::Cut if self.line > 0 => _ = self.cut.insert(self.section.clone()),
            Token::End => self.dictionary_ended = self.line > 0,
            Token::Cut | Token::Other => {}
        }
    }

    fn end_section(&mut self) {
        self.ended.insert(std::mem::take(&mut self.section));
    }

    fn finish(self) -> Option<Pasted> {
        let telling = |name: &String| name.starts_with("db") || TELLING.iter().any(|part| name.contains(part));
        let prompted = self.asked == Asked::AtAPrompt;
        if !(self.fields.keys().any(telling) || (prompted && self.line > 0)) {
            return None;
        }
        let mut tables = Reading::default();
        self.fields.iter().for_each(|(name, value)| tables.absorb_field(name, value));
        let calls = tables.calls.take().unwrap_or_default();
        let errors = tables.errors.take().unwrap_or_default();
        let keyspace = tables.keyspace.take().unwrap_or_default();
        let whole_calls =
            !calls.is_empty() && self.adds_up("Commandstats", &calls, tables.number("total_commands_processed"));
        let whole_errors = self.adds_up("Errorstats", &errors, tables.number("total_error_replies"));
        let whole_keyspace = self.has_whole_keyspace();
        let mut reading = Reading {
            calls: whole_calls.then_some(calls),
            errors: whole_errors.then_some(errors),
            keyspace: whole_keyspace.then_some(keyspace),
            ..tables
        };
        let mut partial = Vec::new();
        for (section, prefix, whole) in [
            ("Commandstats", "cmdstat_", whole_calls),
            ("Errorstats", "errorstat_", whole_errors),
            ("Keyspace", "db", whole_keyspace),
        ] {
            let lines: Vec<_> = self.fields.iter().filter(|(name, _)| !whole && name.starts_with(prefix)).collect();
            partial.extend((!lines.is_empty()).then_some(section));
            for (name, value) in lines {
                reading.set_field(if name == "db" { "db0" } else { name }, value);
            }
        }
        Some(Pasted { reading, prompted, partial })
    }

    /// Nobody who picks lines picks these.
    fn is_unfiltered(&self) -> bool {
        let has_dull_lines = ["used_cpu_sys", "cluster_enabled"].iter().any(|name| self.fields.contains_key(*name));
        self.asked == Asked::AtAPrompt || (self.asked == Asked::Unseen && has_dull_lines)
    }

    fn is_intact(&self, section: &str) -> bool {
        self.headings.contains(section) && !self.cut.contains(section) && self.asked != Asked::ThroughAFilter
    }

    /// The Stats section totals the calls and the errors. A table from a later call of INFO may come to more.
    fn adds_up(&self, section: &str, table: &BTreeMap<String, u64>, total: Option<u64>) -> bool {
        let sum = table.values().fold(0, |sum, count| count.saturating_add(sum));
        match total {
            Some(total) => sum == total || (sum > total && self.is_intact(section)),
            None => self.is_intact(section) && self.is_unfiltered() && self.ended.contains(section),
        }
    }

    /// It is INFO's last section, so nothing shows its end.
    fn has_whole_keyspace(&self) -> bool {
        let lines: Vec<_> = self.fields.iter().filter(|(name, _)| name.starts_with("db")).collect();
        let intact = self.is_intact("Keyspace") && (!lines.is_empty() || self.is_unfiltered());
        let in_a_dictionary = self.dictionary_ended && self.cut.is_empty() && self.is_unfiltered();
        (intact || in_a_dictionary)
            && lines.iter().all(|(_, value)| Reading::part(value, "expires").is_some_and(|it| !it.is_empty()))
    }
}
