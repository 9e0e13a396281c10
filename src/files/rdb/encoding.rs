//! The lengths and strings that an RDB file is made of.

use std::io::Write;

use crate::files::input::{Input, Step, Stop};

/// How a string that has been begun goes on.
#[derive(Clone, Copy)]
pub enum Form {
    Plain { bytes: u64 },
    Integer(i32),
    Compressed { packed_bytes: u64, bytes: u64 },
}

impl Input<'_> {
    #[inline(always)]
    pub(super) fn length(&mut self) -> Step<u64> {
        let first = self.byte()?;
        self.length_after(first)
    }

    #[inline(always)]
    fn length_after(&mut self, first: u8) -> Step<u64> {
        match first {
            ..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(Stop::Malformed),
        }
    }

    pub(super) fn skip_lengths(&mut self, count: u8) -> Step {
        (0..count).try_for_each(|_| self.length().map(drop))
    }

    pub(super) fn time_ms(&mut self) -> Step<i64> {
        self.array().map(i64::from_le_bytes)
    }

    /// Reads a count and then that many items. Each takes a byte at least, so a false count runs into the file's end.
    #[inline(always)]
    pub(super) fn each(&mut self, mut item: impl FnMut(&mut Self) -> Step) -> Step<u64> {
        let count = self.length()?;
        for _ in 0..count {
            item(self)?;
        }
        Ok(count)
    }

    #[inline(always)]
    pub(super) fn begin_string(&mut self) -> Step<Form> {
        Ok(match self.byte()? {
            0xc0 => Form::Integer(i8::from_le_bytes(self.array()?).into()),
            0xc1 => Form::Integer(i16::from_le_bytes(self.array()?).into()),
            0xc2 => Form::Integer(i32::from_le_bytes(self.array()?)),
            0xc3 => Form::Compressed { packed_bytes: self.length()?, bytes: self.length()? },
            first => Form::Plain { bytes: self.length_after(first)? },
        })
    }

    #[inline(always)]
    pub(super) fn skip_rest(&mut self, form: Form) -> Step {
        match form {
            Form::Plain { bytes } | Form::Compressed { packed_bytes: bytes, .. } => self.skip(bytes),
            Form::Integer(_) => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn skip_string(&mut self) -> Step {
        // Which of the two short lengths comes next is a coin toss, so this path takes both without a branch.
        if let [first @ ..0x80, second, ..] = *self.buffered() {
            let wide = u64::from(first >> 6);
            let length = u64::from(u16::from_be_bytes([first & 0x3f, second])) >> (8 - 8 * wide);
            return self.skip(1 + wide + length);
        }
        let form = self.begin_string()?;
        self.skip_rest(form)
    }

    /// Puts the string in `to` if its length passes `worth`, which bounds the memory taken; else skips it.
    #[inline(always)]
    pub(super) fn string_if(&mut self, to: &mut Vec<u8>, worth: impl Fn(u64) -> bool) -> Step<bool> {
        let form = self.begin_string()?;
        self.rest_if(form, to, |bytes, _| worth(bytes))
    }

    /// Shows the string to `look`, without a copy if it can. It may be skipped if its length and its first bytes, as
    /// far as they are at hand, do not pass `worth`.
    #[inline(always)]
    pub(super) fn look_at_string<T>(
        &mut self,
        spare: &mut Vec<u8>,
        worth: impl Fn(u64, &[u8]) -> bool,
        look: impl Fn(&[u8]) -> Option<T>,
    ) -> Step<Option<T>> {
        match self.begin_string()? {
            Form::Plain { bytes } if bytes <= self.buffered().len() as u64 => {
                let seen = look(&self.buffered()[..bytes as usize]);
                self.consume(bytes as usize);
                Ok(seen)
            }
            form => Ok(self.rest_if(form, spare, worth)?.then(|| look(spare)).flatten()),
        }
    }

    fn rest_if(&mut self, form: Form, to: &mut Vec<u8>, worth: impl Fn(u64, &[u8]) -> bool) -> Step<bool> {
        let beginning = match (form, self.buffered()) {
            // LZF begins with a run of up to 32 bytes as they are, after its length less one.
            (Form::Compressed { .. }, [last @ ..32, run @ ..]) => run.get(..=usize::from(*last)).unwrap_or(run),
            _ => &[],
        };
        match form {
            Form::Plain { bytes } | Form::Compressed { bytes, .. } if !worth(bytes, beginning) => {
                self.skip_rest(form).map(|()| false)
            }
            form => self.read_rest(form, to).map(|()| true),
        }
    }

    fn read_rest(&mut self, form: Form, to: &mut Vec<u8>) -> Step {
        to.clear();
        match form {
            Form::Plain { bytes } => self.append(bytes, to),
            Form::Integer(number) => write!(to, "{number}").or(Err(Stop::Malformed)),
            // LZF adds a byte in 32 at worst, and turns three bytes into 264 at best.
            Form::Compressed { packed_bytes, bytes } if packed_bytes / 2 > bytes || bytes / 88 > packed_bytes => {
                Err(Stop::Malformed)
            }
            Form::Compressed { packed_bytes, bytes } => {
                self.append(packed_bytes, to)?;
                *to = lzf::decompress(to, bytes as usize).or(Err(Stop::Malformed))?;
                if to.len() as u64 == bytes { Ok(()) } else { Err(Stop::Malformed) }
            }
        }
    }
}
