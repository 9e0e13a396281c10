//! Passes over a value of any type. Of a key that was asked about, it notes the size and the fields' deadlines.

use super::packed;
use crate::evidence::{Flavour, Moment};
use crate::files::input::{Input, Step, Stop};

/// The largest compact encoding that is looked into. Servers leave them at a few KiB.
const MOST_PACKED_BYTES: u64 = 8 << 20;

/// What is noted of a value. No member's name or content is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub members: Option<u64>,
    pub first_field_deadline: Option<Moment>,
    last_field_deadline: Option<Moment>,
    fields_with_deadline: u64,
    module: Option<u64>,
}

impl Shape {
    /// When the last field expires, if all do.
    pub fn fields_deadline(&self) -> Option<Moment> {
        self.last_field_deadline.filter(|_| Some(self.fields_with_deadline) == self.members)
    }

    /// Zero and -1 stand for no deadline.
    fn note_field(&mut self, deadline_ms: i64) {
        if deadline_ms > 0 {
            let deadline = Moment(deadline_ms);
            self.first_field_deadline = Some(self.first_field_deadline.map_or(deadline, |first| first.min(deadline)));
            self.last_field_deadline = self.last_field_deadline.max(Some(deadline));
            self.fields_with_deadline += 1;
        }
    }

    /// As TYPE names it. A module's type is nine letters of six bits each, before ten bits of version.
    pub fn type_name(&self, code: u8) -> Option<String> {
        const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let letter = |id: u64, index: u64| char::from(LETTERS[(id >> (58 - 6 * index)) as usize & 63]);
        let of_module = self.module.map(|id| (0..9).map(|index| letter(id, index)).collect());
        of_module.or(type_name(code).map(String::from))
    }
}

/// The name of a built-in type, by the code that begins a record or a DUMP payload.
pub fn type_name(code: u8) -> Option<&'static str> {
    Some(match code {
        0 => "string",
        1 | 10 | 14 | 18 => "list",
        2 | 11 | 20 => "set",
        3 | 5 | 12 | 17 => "zset",
        4 | 9 | 13 | 16 | 22..=25 => "hash",
        15 | 19 | 21 | 26 | 27 => "stream",
        28 => "array",
        _ => return None,
    })
}

/// From 22 on, the two flavours number their types apart.
#[inline]
pub fn is_known(code: u8, flavour: Flavour) -> bool {
    matches!(code, 0..=5 | 7 | 9..=22) || (flavour == Flavour::Redis && matches!(code, 23..=28))
}

/// `ASKED` is a constant so that the common case, a value to skip, carries no test of it.
#[inline(always)]
pub fn pass<const ASKED: bool>(input: &mut Input<'_>, code: u8, flavour: Flavour, shape: &mut Shape) -> Step {
    let packed = |input: &mut Input<'_>, entries: fn(&[u8]) -> Option<u64>, per_member: u64| {
        Ok(unpacked::<ASKED>(input)?.and_then(|bytes| entries(&bytes)).map(|entries| entries / per_member))
    };
    let pair = |input: &mut Input<'_>| input.skip_string().and_then(|()| input.skip_string());
    shape.members = match code {
        0 | 9 => input.skip_string().map(|()| None)?,
        1 | 2 => Some(input.each(Input::skip_string)?),
        3 => Some(input.each(member_and_text_score)?),
        4 => Some(input.each(pair)?),
        5 => Some(input.each(|input| input.skip_string().and_then(|()| input.skip(8)))?),
        7 => {
            shape.module = Some(input.length()?);
            module_data(input).map(|()| None)?
        }
        10 => packed(input, packed::ziplist_entries, 1)?,
        11 => packed(input, packed::intset_entries, 1)?,
        12 | 13 => packed(input, packed::ziplist_entries, 2)?,
        16 | 17 => packed(input, packed::listpack_entries, 2)?,
        20 => packed(input, packed::listpack_entries, 1)?,
        14 | 18 => {
            let mut total = Some(0);
            input.each(|input| {
                let in_node = match if code == 14 { None } else { Some(input.length()?) } {
                    None => packed(input, packed::ziplist_entries, 1)?,
                    Some(1) => input.skip_string().map(|()| Some(1))?,
                    Some(2) => packed(input, packed::listpack_entries, 1)?,
                    Some(_) => return Err(Stop::Malformed),
                };
                total = total.zip(in_node).map(|(total, in_node)| total + in_node);
                Ok(())
            })?;
            total
        }
        15 | 19 | 21 | 26 | 27 => stream(input, code).map(|()| None)?,
        22 if flavour == Flavour::Valkey => {
            Some(input.each(|input| pair(input).and_then(|()| input.time_ms()).map(|ms| shape.note_field(ms)))?)
        }
        22 | 24 => {
            // Type 24 stores each deadline as one more than its distance from the earliest.
            let origin_ms = if code == 24 { input.time_ms()?.saturating_sub(1) } else { 0 };
            Some(input.each(|input| {
                let stored = input.length()?;
                shape.note_field(if stored == 0 { 0 } else { origin_ms.saturating_add_unsigned(stored) });
                pair(input)
            })?)
        }
        23 | 25 => {
            input.skip(if code == 25 { 8 } else { 0 })?;
            unpacked::<ASKED>(input)?.and_then(|listpack| {
                let deadlines = packed::listpack_numbers(&listpack).skip(2).step_by(3);
                deadlines.for_each(|ms| shape.note_field(ms.unwrap_or(0)));
                packed::listpack_entries(&listpack).map(|entries| entries / 3)
            })
        }
        28 => Some(array(input)?),
        _ => return Err(Stop::UnknownType(code)),
    };
    Ok(())
}

#[inline(always)]
fn unpacked<const ASKED: bool>(input: &mut Input<'_>) -> Step<Option<Vec<u8>>> {
    if !ASKED {
        return input.skip_string().map(|()| None);
    }
    let mut bytes = Vec::new();
    Ok(input.string_if(&mut bytes, |length| length <= MOST_PACKED_BYTES)?.then_some(bytes))
}

fn member_and_text_score(input: &mut Input<'_>) -> Step {
    input.skip_string()?;
    match input.byte()? {
        // Not a number, and the two infinities.
        253.. => Ok(()),
        digits => input.skip(digits.into()),
    }
}

/// What a module saved: tagged items, up to a tag of zero.
pub fn module_data(input: &mut Input<'_>) -> Step {
    loop {
        match input.length()? {
            0 => return Ok(()),
            1 | 2 => input.skip_lengths(1)?,
            3 => input.skip(4)?,
            4 => input.skip(8)?,
            5 => input.skip_string()?,
            _ => return Err(Stop::Malformed),
        }
    }
}

/// Each later code adds fields to the layout of the one before.
fn stream(input: &mut Input<'_>, code: u8) -> Step {
    const ID_BYTES: u64 = 16;
    let ids = |input: &mut Input<'_>| input.each(|input| input.skip(ID_BYTES)).map(drop);
    input.each(|node| node.skip_string().and_then(|()| node.skip_string()))?;
    // Its length and last id; then its first id, highest deleted id and count of all entries ever.
    input.skip_lengths(if code >= 19 { 8 } else { 3 })?;
    input.each(|group| {
        group.skip_string()?;
        group.skip_lengths(if code >= 19 { 3 } else { 2 })?;
        group.each(|pending| pending.skip(ID_BYTES + 8).and_then(|()| pending.skip_lengths(1)))?;
        group.each(|consumer| {
            consumer.skip_string()?;
            consumer.skip(if code >= 21 { 16 } else { 8 })?;
            ids(consumer)
        })?;
        // Pending entries that their consumer gave back.
        if code >= 27 { ids(group) } else { Ok(()) }
    })?;
    if code >= 26 {
        // Idempotent producers, between two settings and two counters.
        input.skip_lengths(2)?;
        input.each(|producer| {
            producer.skip_string()?;
            producer.each(|message| message.skip_string().and_then(|()| message.skip_lengths(2))).map(drop)
        })?;
        input.skip_lengths(2)?;
    }
    Ok(())
}

fn array(input: &mut Input<'_>) -> Step<u64> {
    let elements = input.length()?;
    let has_cursor = input.length()? == 1;
    input.skip_lengths(has_cursor.into())?;
    for _ in 0..elements {
        let (_index, tag) = (input.length()?, input.length()?);
        match tag {
            0 | 3 => input.skip_string()?,
            1 | 2 => input.skip(8)?,
            _ => return Err(Stop::Malformed),
        }
    }
    Ok(elements)
}
