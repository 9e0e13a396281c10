//! What a fact is: a name, a kind of value, and the reason when it is unknown.

use std::marker::PhantomData;

use crate::evidence::{Moment, Span};
use crate::phrase::{self, Calendar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Flag,
    Count,
    /// From 0 to 1.
    Share,
    Ratio,
    Bytes,
    /// In milliseconds.
    Duration,
    Time,
    Period,
    Text,
    /// Text that is already quoted for a shell.
    Words,
    Choice(&'static [&'static str]),
}

impl Kind {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Count | Self::Share | Self::Ratio | Self::Bytes | Self::Duration | Self::Time)
    }
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub kind: Kind,
    pub meaning: &'static str,
    /// Why it is unknown, when it is.
    pub unknown: &'static str,
}

/// A closed set of facts. [`catalogue!`] makes one.
pub trait Catalogue: Copy + PartialEq + Send + Sync + 'static {
    const ALL: &[(Self, Definition)];

    fn index(self) -> usize;

    fn definition(self) -> &'static Definition {
        &Self::ALL[self.index()].1
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, definition)| definition.name == name).map(|(fact, _)| *fact)
    }
}

/// Declares an enum of facts: `Variant "name" Kind, "meaning", "why unknown";`.
#[macro_export]
macro_rules! catalogue {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal $kind:expr, $meaning:literal, $unknown:expr;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $(#[doc = $meaning] $variant,)* }

        impl $crate::facts::catalogue::Catalogue for $name {
            const ALL: &[(Self, $crate::facts::catalogue::Definition)] = {
                use $crate::facts::catalogue::{Definition, Kind::*};
                &[$((Self::$variant, Definition { name: $text, kind: $kind, meaning: $meaning, unknown: $unknown }),)*]
            };

            fn index(self) -> usize {
                self as usize
            }
        }
    };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Flag(bool),
    Number(f64),
    Period(Span),
    Text(String),
}

impl Value {
    pub fn show(&self, kind: Kind, calendar: Calendar) -> String {
        match (self, kind) {
            (Self::Flag(flag), _) => if *flag { "yes" } else { "no" }.into(),
            (Self::Period(span), _) => calendar.when(*span),
            (Self::Text(text), _) => text.clone(),
            (Self::Number(number), Kind::Share) => phrase::percent(*number),
            (Self::Number(number), Kind::Bytes) => phrase::bytes(*number as u64),
            (Self::Number(number), Kind::Duration) => phrase::duration(*number as i64),
            (Self::Number(number), Kind::Time) => calendar.time(Moment(*number as i64)),
            (Self::Number(number), Kind::Ratio) if *number < 10.0 => ((number * 100.0).round() / 100.0).to_string(),
            (Self::Number(number), _) => phrase::count(number.round() as u64),
        }
    }
}

/// Anything that can be a fact's value. `None` leaves the fact unknown.
pub trait IntoValue {
    fn into_value(self) -> Option<Value>;
}

macro_rules! into_value {
    ($($type:ty: $value:ident => $made:expr;)*) => {
        $(impl IntoValue for $type {
            fn into_value(self) -> Option<Value> {
                let $value = self;
                Some($made)
            }
        })*
    };
}

into_value! {
    Value: value => value;
    bool: flag => Value::Flag(flag);
    f64: number => Value::Number(number);
    u64: number => Value::Number(number as f64);
    i64: number => Value::Number(number as f64);
    Moment: moment => Value::Number(moment.0 as f64);
    Span: span => Value::Period(span);
    String: text => Value::Text(text);
    &str: text => Value::Text(text.to_owned());
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Option<Value> {
        self?.into_value()
    }
}

/// The value of every fact in a catalogue, for one case.
#[derive(Clone, Debug)]
pub struct Sheet<C = super::Fact> {
    values: Vec<Option<Value>>,
    catalogue: PhantomData<C>,
}

impl<C: Catalogue> Default for Sheet<C> {
    fn default() -> Self {
        Self { values: vec![None; C::ALL.len()], catalogue: PhantomData }
    }
}

impl<C: Catalogue> Sheet<C> {
    pub fn set(&mut self, fact: C, value: impl IntoValue) {
        let value = value.into_value();
        if let (Kind::Choice(choices), Some(Value::Text(text))) = (fact.definition().kind, &value) {
            debug_assert!(choices.contains(&text.as_str()), "{} cannot be {text}", fact.definition().name);
        }
        self.values[fact.index()] = value;
    }

    pub fn get(&self, fact: C) -> Option<&Value> {
        self.values[fact.index()].as_ref()
    }

    pub fn flag(&self, fact: C) -> Option<bool> {
        if let Value::Flag(flag) = self.get(fact)? { Some(*flag) } else { None }
    }

    /// Whether a flag is known to be true.
    pub fn holds(&self, fact: C) -> bool {
        self.flag(fact) == Some(true)
    }

    pub fn number(&self, fact: C) -> Option<f64> {
        if let Value::Number(number) = self.get(fact)? { Some(*number) } else { None }
    }

    /// Whether a number is known to be above zero.
    pub fn is_positive(&self, fact: C) -> bool {
        self.number(fact) > Some(0.0)
    }

    pub fn moment(&self, fact: C) -> Option<Moment> {
        self.number(fact).map(|ms| Moment(ms as i64))
    }

    pub fn period(&self, fact: C) -> Option<Span> {
        if let Value::Period(span) = self.get(fact)? { Some(*span) } else { None }
    }

    pub fn text(&self, fact: C) -> Option<&str> {
        if let Value::Text(text) = self.get(fact)? { Some(text) } else { None }
    }

    pub fn show(&self, fact: C, calendar: Calendar) -> Option<String> {
        Some(self.get(fact)?.show(fact.definition().kind, calendar))
    }
}
