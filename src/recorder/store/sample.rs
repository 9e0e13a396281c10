//! Readings as flat rows, each stored as its difference from the one before.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::varint::{self, Cursor};
use crate::evidence::{DbSize, Moment, Reading};

/// A field of our own: how many hashes have fields with a TTL, from INFO's keyspace section.
pub const HASHES_WITH_FIELD_TTL: &str = "hashes_with_field_ttl";

/// `None` on a server whose hash fields cannot expire.
pub fn expired_fields(reading: &Reading) -> Option<u64> {
    reading.number("expired_subkeys").or(reading.number("expired_fields"))
}

/// How a reading differs from the one before it, beyond counters that rose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    #[default]
    None,
    /// A setting, a counter reset or the like.
    Minor,
    /// Keys may have come or gone without events: a flush, a swap, a restart, a resync, a change of role.
    Dataset,
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Number(i64),
    Text(Arc<str>),
}

/// A reading that is cheap to copy. Each name starts with a letter that says which part of the reading it is from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub at: Moment,
    pub turn: Turn,
    /// Until then the node was seen to keep its role, and to expire no hash field.
    pub steady_until: Moment,
    names: Arc<[String]>,
    values: Vec<Value>,
}

impl Sample {
    pub fn of(reading: &Reading, turn: Turn) -> Self {
        let mut row = BTreeMap::new();
        let mut put = |part: char, name: &str, text: &str| {
            let number = text.parse().ok().filter(|number: &i64| number.to_string() == text);
            row.insert(format!("{part}{name}"), number.map_or_else(|| Value::Text(text.into()), Value::Number));
        };
        reading.fields.iter().for_each(|(name, text)| put('f', name, text));
        reading.settings.iter().for_each(|(name, text)| put('s', name, text));
        for (part, counts) in [('c', &reading.calls), ('e', &reading.errors)] {
            counts.iter().for_each(|_| put('w', &part.to_string(), ""));
            counts.iter().flatten().for_each(|(name, count)| put(part, name, &count.to_string()));
        }
        reading.keyspace.iter().for_each(|_| put('w', "k", ""));
        for (db, size) in reading.keyspace.iter().flatten() {
            for (part, count) in [('k', size.keys), ('t', size.with_ttl), ('v', size.average_ttl_ms)] {
                put(part, &db.to_string(), &count.to_string());
            }
        }
        reading.clock_ahead_ms.iter().for_each(|ms| put('o', "clock", &ms.to_string()));
        reading.footprint_bytes.iter().for_each(|bytes| put('o', "footprint", &bytes.to_string()));
        let (names, values): (Vec<_>, _) = row.into_iter().unzip();
        Self { at: reading.at, turn, steady_until: reading.at, names: names.into(), values }
    }

    pub fn reading(&self) -> Reading {
        let mut reading = Reading::at(self.at);
        for (name, value) in self.names.iter().zip(&self.values) {
            let (signed, text) = match value {
                Value::Number(number) => (*number, number.to_string()),
                Value::Text(text) => (0, text.to_string()),
            };
            let count = signed.max(0) as u64;
            match name.split_at_checked(1).unwrap_or_default() {
                ("f", name) => reading.set_field(name, text),
                ("s", name) => reading.set(name, &text),
                ("c", name) => _ = reading.calls.get_or_insert_default().insert(name.to_owned(), count),
                ("e", name) => _ = reading.errors.get_or_insert_default().insert(name.to_owned(), count),
                ("w", "c") => _ = reading.calls.get_or_insert_default(),
                ("w", "e") => _ = reading.errors.get_or_insert_default(),
                ("w", "k") => _ = reading.keyspace.get_or_insert_default(),
                ("o", "clock") => reading.clock_ahead_ms = Some(signed),
                ("o", "footprint") => reading.footprint_bytes = Some(count),
                (part @ ("k" | "t" | "v"), db) if let Ok(db) = db.parse() => {
                    let size: &mut DbSize = reading.keyspace.get_or_insert_default().entry(db).or_default();
                    match part {
                        "k" => size.keys = count,
                        "t" => size.with_ttl = count,
                        _ => size.average_ttl_ms = count,
                    }
                }
                _ => {}
            }
        }
        reading
    }

    /// One of INFO's numbers, without building the reading.
    pub fn number(&self, field: &str) -> Option<i64> {
        let found = self.names.binary_search_by(|name| name.split_at_checked(1).cmp(&Some(("f", field))));
        if let Value::Number(number) = self.values[found.ok()?] { Some(number) } else { None }
    }

    pub fn encode(&self, previous: &Self) -> Vec<u8> {
        let mut out = vec![self.turn as u8];
        varint::put_signed(&mut out, self.at.ms_since(previous.at));
        let same_names = self.names == previous.names;
        out.push(same_names.into());
        if !same_names {
            varint::put(&mut out, self.names.len() as u64);
            self.names.iter().for_each(|name| varint::put_bytes(&mut out, name.as_bytes()));
        }
        let mut last_changed = 0;
        for (index, value) in self.values.iter().enumerate() {
            let old = if same_names { &previous.values[index] } else { &Value::Number(0) };
            if value == old {
                continue;
            }
            let step = ((index - last_changed) as u64) << 1;
            last_changed = index;
            match value {
                Value::Number(number) => {
                    varint::put(&mut out, step);
                    varint::put_signed(&mut out, number.wrapping_sub(old.base()));
                }
                Value::Text(text) => {
                    varint::put(&mut out, step | 1);
                    varint::put_bytes(&mut out, text.as_bytes());
                }
            }
        }
        out
    }

    pub fn decode(bytes: &[u8], previous: &Self) -> Option<Self> {
        let mut input = Cursor(bytes);
        let turn = *[Turn::None, Turn::Minor, Turn::Dataset].get(usize::from(input.byte()?))?;
        let at = previous.at.plus_ms(input.signed()?);
        let (names, mut values) = if input.byte()? == 1 {
            (previous.names.clone(), previous.values.clone())
        } else {
            let names: Arc<[String]> =
                (0..input.number()?).map(|_| input.text().map(Into::into)).collect::<Option<_>>()?;
            let zeros = vec![Value::Number(0); names.len()];
            (names, zeros)
        };
        let mut index = 0_usize;
        while let Some(step) = input.number() {
            index = index.checked_add((step >> 1) as usize)?;
            let value = values.get_mut(index)?;
            *value = match step & 1 {
                0 => Value::Number(value.base().wrapping_add(input.signed()?)),
                _ => Value::Text(input.text()?.into()),
            };
        }
        Some(Self { at, turn, steady_until: at, names, values })
    }
}

impl Value {
    fn base(&self) -> i64 {
        if let Self::Number(number) = self { *number } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_come_back_exactly_whatever_changes_between_them() {
        let mut previous = Sample::default();
        for info in [
            "run_id:007\nevicted_keys:9\nratio:1.50\n# Commandstats\n# Keyspace",
            "run_id:12\nevicted_keys:-1\nratio:18446744073709551615\n# Commandstats\n# Keyspace",
            "run_id:a\nevicted_keys:0\ncmdstat_del:calls=4\nerrorstat_OOM:count=2\ndb3:keys=5,expires=1,avg_ttl=7",
        ] {
            let mut reading = Reading { clock_ahead_ms: Some(-3), ..Reading::at(Moment(5)) };
            reading.absorb_info(info);
            reading.set("maxmemory", "0");
            let sample = Sample::decode(&Sample::of(&reading, Turn::Minor).encode(&previous), &previous).unwrap();
            assert_eq!((sample.reading(), sample.turn), (reading.clone(), Turn::Minor));
            assert_eq!(sample.number("evicted_keys"), reading.text("evicted_keys").unwrap().parse().ok());
            previous = sample;
        }
    }
}
