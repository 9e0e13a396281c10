//! The byte strings that commands, names and values are made of.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::evidence::Key;

/// Bytes that are cheap to copy. A filler has a length and takes no room.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Word {
    bytes: Arc<[u8]>,
    filler_bytes: usize,
}

impl Word {
    /// A value of this size whose content does not matter. It reads as a run of `x`.
    pub fn filler(bytes: usize) -> Self {
        Self { filler_bytes: bytes, ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.filler_bytes
    }

    /// Empty for a filler.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        bytes.resize(self.size(), b'x');
        bytes
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// Whether it is this keyword, in any letter case.
    pub fn is(&self, keyword: &str) -> bool {
        self.bytes.eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// A server takes only the shortest spelling of a number: no plus sign and no leading zero.
    pub(super) fn integer(&self) -> Option<i64> {
        let padded = matches!(self.bytes(), [b'+', ..] | [b'-', b'0', ..] | [b'0', _, ..]);
        str::from_utf8(&self.bytes).ok().filter(|_| !padded)?.parse().ok()
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.filler_bytes {
            0 => Key::from(self.bytes()).fmt(out),
            size => write!(out, "({size} bytes)"),
        }
    }
}

impl From<&[u8]> for Word {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), filler_bytes: 0 }
    }
}

macro_rules! word_from {
    ($($source:ty => |$value:ident| $bytes:expr,)*) => {
        $(impl From<$source> for Word {
            fn from($value: $source) -> Self {
                Self::from(AsRef::<[u8]>::as_ref(&$bytes))
            }
        })*
    };
}

word_from! {
    &str => |text| text,
    &&str => |text| text,
    String => |text| text,
    &String => |text| text,
    Vec<u8> => |bytes| bytes,
    &Vec<u8> => |bytes| bytes,
    &Key => |key| key.0,
    i64 => |number| number.to_string(),
}
