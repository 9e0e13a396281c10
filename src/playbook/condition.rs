//! Conditions over facts: reading them from YAML, and judging them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_yaml::Value as Yaml;

use super::Truth;
use super::load::Fault;
use crate::facts::Sheet;
use crate::facts::catalogue::{Catalogue, Kind, Value};

/// Deeper than this, named conditions are taken to refer to one another in a circle.
const MOST_DEPTH: usize = 24;

pub(super) enum Condition<C> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// Holds when the inner one is false or unknown.
    Unless(Box<Self>),
    Known(C),
    Named(Arc<Self>),
    Compare(C, &'static [Ordering], Operand<C>),
}

pub(super) enum Operand<C> {
    Fact(C),
    Literal(Value),
}

impl<C: Catalogue> Condition<C> {
    pub fn judge(&self, sheet: &Sheet<C>) -> Truth {
        match self {
            Self::All(parts) => Truth::all(parts.iter().map(|part| part.judge(sheet))),
            Self::Any(parts) => Truth::any(parts.iter().map(|part| part.judge(sheet))),
            Self::Not(inner) => !inner.judge(sheet),
            Self::Unless(inner) => Some(inner.judge(sheet) != Truth::True).into(),
            Self::Known(fact) => Some(sheet.get(*fact).is_some()).into(),
            Self::Named(inner) => inner.judge(sheet),
            Self::Compare(fact, accepted, operand) => {
                let right = match operand {
                    Operand::Fact(other) => sheet.get(*other),
                    Operand::Literal(value) => Some(value),
                };
                sheet.get(*fact).zip(right).and_then(order).map(|order| accepted.contains(&order)).into()
            }
        }
    }

    pub fn lacking(&self, sheet: &Sheet<C>, facts: &mut Vec<C>) {
        match self {
            _ if self.judge(sheet) != Truth::Unknown => {}
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.lacking(sheet, facts)),
            Self::Not(inner) => inner.lacking(sheet, facts),
            Self::Named(inner) => inner.lacking(sheet, facts),
            Self::Compare(fact, _, Operand::Fact(other)) if sheet.get(*fact).is_some() => facts.push(*other),
            Self::Compare(fact, ..) => facts.push(*fact),
            Self::Unless(_) | Self::Known(_) => {}
        }
    }
}

fn order(values: (&Value, &Value)) -> Option<Ordering> {
    match values {
        (Value::Flag(a), Value::Flag(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => a.partial_cmp(b),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

/// Reads conditions, sharing the named ones.
pub(super) struct Reader<'a, C> {
    written: &'a BTreeMap<String, Yaml>,
    named: BTreeMap<&'a str, Result<Arc<Condition<C>>, Fault>>,
}

impl<'a, C: Catalogue> Reader<'a, C> {
    pub fn new(written: &'a BTreeMap<String, Yaml>) -> Self {
        Self { written, named: BTreeMap::new() }
    }

    pub fn read(&mut self, yaml: &Yaml, depth: usize) -> Result<Condition<C>, Fault> {
        const FORMS: [&str; 4] = ["all", "any", "not", "unless"];
        if depth > MOST_DEPTH {
            return Err(Fault::about("", "conditions are nested too deeply, or named ones refer to each other"));
        }
        let mut list = |parts: &[Yaml]| match parts {
            [] => Err(Fault::about("[]", "a list of conditions is empty")),
            _ => parts.iter().map(|part| self.read(part, depth + 1)).collect::<Result<Vec<_>, _>>(),
        };
        let single = yaml.as_mapping().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
        match (yaml, single.and_then(|(form, inner)| Some((form.as_str()?, inner)))) {
            (Yaml::Sequence(parts), _) | (_, Some(("all", Yaml::Sequence(parts)))) => list(parts).map(Condition::All),
            (_, Some(("any", Yaml::Sequence(parts)))) => list(parts).map(Condition::Any),
            (_, Some(("not", inner))) => Ok(Condition::Not(self.read(inner, depth + 1)?.into())),
            (_, Some(("unless", inner))) => Ok(Condition::Unless(self.read(inner, depth + 1)?.into())),
            (_, Some((form, _))) if !FORMS.contains(&form) => Err(Fault::unknown("form of condition", form, FORMS)),
            (Yaml::String(text), _) => self.phrase(&text.split_whitespace().collect::<Vec<_>>(), depth),
            _ => Err(Fault::about("when", "a condition is a phrase, a list, or one of all, any, not and unless")),
        }
    }

    pub fn phrase(&mut self, words: &[&str], depth: usize) -> Result<Condition<C>, Fault> {
        match words {
            ["not", rest @ ..] if depth < MOST_DEPTH => Ok(Condition::Not(self.phrase(rest, depth + 1)?.into())),
            ["unless", rest @ ..] if depth < MOST_DEPTH => Ok(Condition::Unless(self.phrase(rest, depth + 1)?.into())),
            ["known", name] => Ok(Condition::Known(fact(name)?)),
            [name] => self.named_or_flag(name, depth),
            [name, operator, operand @ ..] if !operand.is_empty() => comparison(name, operator, &operand.join(" ")),
            _ => Err(Fault::about(
                words.first().unwrap_or(&"when"),
                &format!("`{}` is not a condition", words.join(" ")),
            )),
        }
    }

    fn named_or_flag(&mut self, name: &str, depth: usize) -> Result<Condition<C>, Fault> {
        if let Some((name, written)) = self.written.get_key_value(name) {
            if !self.named.contains_key(name.as_str()) {
                let condition = self.read(written, depth + 1).map(Arc::new);
                self.named.insert(name, condition);
            }
            return self.named[name.as_str()].clone().map(Condition::Named);
        }
        match C::named(name) {
            Some(flag) if flag.definition().kind == Kind::Flag => {
                Ok(Condition::Compare(flag, &[Ordering::Equal], Operand::Literal(Value::Flag(true))))
            }
            Some(_) => Err(Fault::about(name, &format!("`{name}` is not a flag; compare it, or write `known {name}`"))),
            None => {
                let valid = names::<C>().chain(self.written.keys().map(String::as_str));
                Err(Fault::unknown("fact or condition", name, valid))
            }
        }
    }
}

fn comparison<C: Catalogue>(name: &str, operator: &str, operand: &str) -> Result<Condition<C>, Fault> {
    use Ordering::{Equal, Greater, Less};
    let left = fact::<C>(name)?;
    let kind = left.definition().kind;
    let refused = |why: &str| Err(Fault::about(name, &format!("`{name}` {why}")));
    let accepted: &[Ordering] = match operator {
        _ if kind == Kind::Period => return refused(&format!("is a period; write `known {name}`")),
        "==" => &[Equal],
        "!=" => &[Less, Greater],
        _ if !kind.is_number() => return refused("is not a number, so it takes only == and !="),
        "<" => &[Less],
        "<=" => &[Less, Equal],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        _ => return Err(Fault::unknown("comparison", operator, ["==", "!=", "<", "<=", ">", ">="])),
    };
    let sort = |kind: Kind| (kind.is_number(), kind == Kind::Flag, kind == Kind::Period);
    let right = match C::named(operand) {
        Some(other) if sort(other.definition().kind) == sort(kind) => Operand::Fact(other),
        Some(_) => return refused(&format!("cannot be compared with `{operand}`, a fact of another kind")),
        None => Operand::Literal(literal(left, unquoted(operand))?),
    };
    Ok(Condition::Compare(left, accepted, right))
}

/// YAML leaves quotes in the middle of a phrase alone.
fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn names<'a, C: Catalogue>() -> impl Iterator<Item = &'a str> {
    C::ALL.iter().map(|(_, definition)| definition.name)
}

pub(super) fn fact<C: Catalogue>(name: &str) -> Result<C, Fault> {
    C::named(name).ok_or_else(|| Fault::unknown("fact", name, names::<C>()))
}

/// A value of the fact's kind, as a rule or an example writes it.
pub(super) fn literal<C: Catalogue>(fact: C, text: &str) -> Result<Value, Fault> {
    let definition = fact.definition();
    let number = || text.parse::<f64>().ok().filter(|number| number.is_finite());
    let (value, wanted) = match definition.kind {
        Kind::Flag => (text.parse().ok().map(Value::Flag), "true or false"),
        Kind::Text | Kind::Words => (Some(Value::Text(text.into())), ""),
        Kind::Choice(choices) if choices.contains(&text) => (Some(Value::Text(text.into())), ""),
        Kind::Choice(choices) => {
            return Err(Fault::unknown(&format!("value of {}", definition.name), text, choices.iter().copied()));
        }
        Kind::Duration => (
            humantime::parse_duration(text).ok().map(|time| Value::Number(time.as_millis() as f64)),
            "a duration such as 90s",
        ),
        Kind::Share => (number().filter(|share| *share >= 0.0).map(Value::Number), "a share such as 0.25"),
        Kind::Time => (number().map(|seconds| Value::Number(seconds * 1000.0)), "Unix seconds"),
        Kind::Period => {
            (number().map(|seconds| Value::Period(crate::evidence::Span::second(seconds as i64))), "Unix seconds")
        }
        Kind::Count | Kind::Ratio | Kind::Bytes => (number().map(Value::Number), "a number"),
    };
    value.ok_or_else(|| Fault::about(text, &format!("{} takes {wanted}, not `{text}`", definition.name)))
}
