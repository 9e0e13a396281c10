//! Refuses a small playbook that would grow without bound, through nesting, YAML aliases or named conditions.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::Fault;
use crate::playbook::condition::Condition;

pub const MOST_ENTRIES: usize = 2000;
const MOST_BRACKET_DEPTH: usize = 200;
/// Roughly the memory that a file takes once its aliases are expanded.
const MOST_EXPANDED_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 64;
const MOST_CONDITION_PARTS: usize = 2000;

pub fn check_text(text: &str) -> Result<(), String> {
    // The YAML scanner's time grows with the square of the depth, before its own limit applies.
    let mut depth = 0_usize;
    for byte in text.bytes() {
        depth = (depth + usize::from(matches!(byte, b'[' | b'{'))).saturating_sub(matches!(byte, b']' | b'}').into());
        if depth > MOST_BRACKET_DEPTH {
            return Err(format!("brackets are nested deeper than the limit of {MOST_BRACKET_DEPTH}"));
        }
    }
    let size = Cell::new(0);
    if text.contains('&') && text.contains('*') {
        // Any other fault is reported by the real parse.
        let _ = Measure(&size).deserialize(serde_yaml::Deserializer::from_str(text));
    }
    match size.get() {
        ..=MOST_EXPANDED_BYTES => Ok(()),
        _ => Err(format!("its aliases expand past the limit of {} MiB", MOST_EXPANDED_BYTES >> 20)),
    }
}

pub fn check_condition<C>(condition: &Condition<C>) -> Result<(), Fault> {
    let mut waiting = vec![condition];
    for _ in 0..MOST_CONDITION_PARTS {
        match waiting.pop() {
            None => return Ok(()),
            Some(Condition::All(parts) | Condition::Any(parts)) => waiting.extend(parts),
            Some(Condition::Not(inner) | Condition::Unless(inner)) => waiting.push(inner),
            Some(Condition::Named(inner)) => waiting.push(inner),
            Some(Condition::Known(_) | Condition::Compare(..)) => {}
        }
    }
    Err(Fault::about(
        "",
        &format!("with its named conditions written out, it passes the limit of {MOST_CONDITION_PARTS} parts"),
    ))
}

/// Walks a document, aliases and all, adding up its size without building it.
#[derive(Clone, Copy)]
struct Measure<'a>(&'a Cell<usize>);

impl Measure<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > MOST_EXPANDED_BYTES { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.add(VALUE_BYTES)?;
        value.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?),)*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    accept! {
        visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64),
        visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128),
    }

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any YAML value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
