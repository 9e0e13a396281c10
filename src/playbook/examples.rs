//! A rule's own examples, which `playbook check` runs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value as Yaml;

use super::load::Fault;
use super::{Rule, Truth, condition};
use crate::evidence::Moment;
use crate::facts::Sheet;
use crate::facts::catalogue::{Catalogue, Value};
use crate::phrase::Calendar;
use crate::zone::Zone;

pub(super) type Facts = BTreeMap<String, Yaml>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    /// Facts under which the rule fires, on top of the file's `given`.
    fires: Facts,
    /// Changes to those under which it must not.
    lookalike: Facts,
    /// Facts without which it must not.
    lacks: Vec<String>,
}

type Changes<C> = Vec<(C, Option<Value>)>;

pub(super) struct Examples<C> {
    fires: Changes<C>,
    lookalike: Changes<C>,
    lacks: Changes<C>,
}

impl<C: Catalogue> Examples<C> {
    pub fn read(given: &Facts, written: &Written) -> Result<Self, Fault> {
        let lacks =
            written.lacks.iter().map(|name| Ok((condition::fact(name)?, None))).collect::<Result<_, Fault>>()?;
        Ok(Self {
            fires: [changes(given)?, changes(&written.fires)?].concat(),
            lookalike: changes(&written.lookalike)?,
            lacks,
        })
    }
}

fn changes<C: Catalogue>(facts: &Facts) -> Result<Changes<C>, Fault> {
    let change = |(name, yaml): (&String, &Yaml)| {
        let fact = condition::fact::<C>(name)?;
        let text = match yaml {
            Yaml::Null => return Ok((fact, None)),
            Yaml::Bool(flag) => flag.to_string(),
            Yaml::Number(number) => number.to_string(),
            Yaml::String(text) => text.clone(),
            _ => return Err(Fault::about(name, &format!("{name} takes a single value"))),
        };
        Ok((fact, Some(condition::literal(fact, &text)?)))
    };
    facts.iter().map(change).collect()
}

impl<C: Catalogue, T> Rule<C, T> {
    /// What is wrong with the rule by its own examples.
    pub fn failures(&self) -> Vec<String> {
        let sheet = |changes: &[(C, Option<Value>)]| {
            let mut sheet = Sheet::default();
            self.examples.fires.iter().chain(changes).for_each(|(fact, value)| sheet.set(*fact, value.clone()));
            sheet
        };
        let fires = sheet(&[]);
        let lacking: Vec<_> = self.lacking(&fires).into_iter().map(|fact| fact.definition().name).collect();
        let calendar = Calendar { zone: Zone::UTC, day: Moment::EARLIEST };
        let checks = [
            (self.judge(&fires) == Truth::False, "its condition is false for `fires`".to_owned()),
            (!lacking.is_empty(), format!("`fires` leaves it undecided without {}", lacking.join(", "))),
            (self.because.fill(&fires, calendar).is_none(), "`because` needs a fact that `fires` does not give".into()),
            (self.judge(&sheet(&self.examples.lookalike)) == Truth::True, "it fires for `lookalike`".into()),
            (self.judge(&sheet(&self.examples.lacks)) == Truth::True, "it fires without the facts in `lacks`".into()),
        ];
        checks.into_iter().filter_map(|(failed, failure)| failed.then_some(failure)).collect()
    }
}
