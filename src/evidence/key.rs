//! Key names, which are bytes and not text.

use std::borrow::{Borrow, Cow};
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A key's exact bytes. It is shown and stored with redis-cli's escapes, so it is safe to print and loses nothing.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Vec<u8>);

impl Key {
    /// Reads `\xNN`, `\n`, `\r`, `\t`, `\a`, `\b` and a backslash before any other byte, as redis-cli does.
    pub fn unescape(text: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(text.len());
        let mut rest = text;
        loop {
            let mut decoded = [0];
            let (byte, used) = match rest {
                [] => return Self(bytes),
                [b'\\', b'x', high, low, ..] if hex::decode_to_slice([*high, *low], &mut decoded).is_ok() => {
                    (decoded[0], 4)
                }
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'a', ..] => (0x07, 2),
                [b'\\', b'b', ..] => (0x08, 2),
                [b'\\', other, ..] => (*other, 2),
                [other, ..] => (*other, 1),
            };
            bytes.push(byte);
            rest = &rest[used..];
        }
    }

    /// The cluster hash slot, honouring a `{tag}`.
    pub fn slot(&self) -> u16 {
        let tag = memchr::memchr(b'{', &self.0).and_then(|open| {
            let inside = &self.0[open + 1..];
            memchr::memchr(b'}', inside).filter(|&length| length > 0).map(|length| &inside[..length])
        });
        (crc_fast::checksum(crc_fast::CrcAlgorithm::Crc16Xmodem, tag.unwrap_or(&self.0)) % 16384) as u16
    }

    /// Whether a character would act on a terminal, or hide, if it were printed.
    pub fn is_unprintable(character: char) -> bool {
        if character.is_ascii() {
            return character.is_ascii_control();
        }
        character.is_control()
            || (character.is_whitespace() && character != ' ')
            || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
            || matches!(character, '\u{2060}'..='\u{2069}' | '\u{feff}')
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape =
            |out: &mut fmt::Formatter<'_>, bytes: &[u8]| bytes.iter().try_for_each(|b| write!(out, "\\x{b:02x}"));
        for chunk in self.0.utf8_chunks() {
            let mut rest = chunk.valid();
            while let Some((at, character)) = rest.char_indices().find(|&(_, c)| c == '\\' || Self::is_unprintable(c)) {
                let (plain, special) = (&rest[..at], &rest[at..at + character.len_utf8()]);
                out.write_str(plain)?;
                match character {
                    '\\' => out.write_str("\\\\")?,
                    '\n' => out.write_str("\\n")?,
                    '\r' => out.write_str("\\r")?,
                    '\t' => out.write_str("\\t")?,
                    _ => escape(out, special.as_bytes())?,
                }
                rest = &rest[at + special.len()..];
            }
            out.write_str(rest)?;
            escape(out, chunk.invalid())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{self}\"")
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<&[u8]> for Key {
    fn from(name: &[u8]) -> Self {
        Self(name.into())
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(if text.contains('\\') { Self::unescape(text.as_bytes()) } else { Self(text.into_bytes()) })
    }
}

impl JsonSchema for Key {
    fn schema_name() -> Cow<'static, str> {
        "Key".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_being_shown_and_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let alphabet = b"\\xn0a\"\x1b\n\xe2\x80\xae\xc3\xa9\xff ";
            let key = Key((0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect());
            let shown = key.to_string();
            assert!(!shown.contains(Key::is_unprintable), "{shown}");
            assert_eq!(Key::unescape(shown.as_bytes()), key);
        }
    }

    #[test]
    fn slots_follow_the_cluster_specification() {
        assert_eq!(Key::from("123456789").slot(), 0x31c3);
        assert_eq!(Key::from("{123456789}.followers").slot(), 0x31c3);
        assert_ne!(Key::from("{}123456789").slot(), Key::from("").slot());
    }
}
