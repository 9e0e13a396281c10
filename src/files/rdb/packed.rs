//! Counts and numbers in the compact encodings of small collections.

/// A count of this value in a header means "too many to say".
const UNCOUNTED: u16 = u16::MAX;

pub fn listpack_entries(listpack: &[u8]) -> Option<u64> {
    count_at(listpack, 4)
}

pub fn ziplist_entries(ziplist: &[u8]) -> Option<u64> {
    count_at(ziplist, 8)
}

pub fn intset_entries(intset: &[u8]) -> Option<u64> {
    Some(u32::from_le_bytes(*intset.get(4..)?.first_chunk()?).into())
}

fn count_at(packed: &[u8], offset: usize) -> Option<u64> {
    Some(u16::from_le_bytes(*packed.get(offset..)?.first_chunk()?)).filter(|&count| count != UNCOUNTED).map(u64::from)
}

/// Each entry of a listpack, as its number if it is one.
pub fn listpack_numbers(listpack: &[u8]) -> impl Iterator<Item = Option<i64>> {
    let mut rest = listpack.get(6..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (number, bytes) = entry(rest)?;
        let trailer_bytes = 1 + [128, 16_383, 2_097_151, 268_435_455].iter().filter(|&&step| bytes >= step).count();
        rest = rest.get(bytes + trailer_bytes..)?;
        Some(number)
    })
}

/// An entry's number, and its size without the trailer that repeats the size.
fn entry(bytes: &[u8]) -> Option<(Option<i64>, usize)> {
    let (&first, rest) = bytes.split_first()?;
    let signed = |width: usize| {
        let mut wide = [0; 8];
        wide[8 - width..].copy_from_slice(rest.get(..width)?);
        Some((Some(i64::from_le_bytes(wide) >> (64 - 8 * width)), 1 + width))
    };
    match first {
        ..0x80 => Some((Some(first.into()), 1)),
        0x80..0xc0 => Some((None, 1 + usize::from(first & 0x3f))),
        0xc0..0xe0 => Some((Some((i16::from_be_bytes([first, *rest.first()?]) << 3 >> 3).into()), 2)),
        0xe0..0xf0 => Some((None, 2 + usize::from(u16::from_be_bytes([first & 0x0f, *rest.first()?])))),
        0xf0 => Some((None, 5 + u32::from_le_bytes(*rest.first_chunk()?) as usize)),
        0xf1 => signed(2),
        0xf2 => signed(3),
        0xf3 => signed(4),
        0xf4 => signed(8),
        _ => None,
    }
}
