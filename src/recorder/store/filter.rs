//! A Bloom filter of a segment's keys. A key's bits share one checksummed line, so a lookup reads 64 bytes.

pub const LINE_BYTES: usize = 64;
const BIT_BYTES: usize = LINE_BYTES - 4;
/// Twelve bits a key, for about one false hit in two hundred.
const KEYS_PER_LINE: usize = 40;
const BITS_PER_KEY: u32 = 6;

/// Part of the format: it must never change.
pub fn hash(key: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let (words, tail) = key.as_chunks::<8>();
    let state = words.iter().fold(!(key.len() as u64), |state, word| mix(state, u64::from_le_bytes(*word)));
    mix(mix(state, tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))), 1)
}

pub fn line_of(hash: u64, lines: usize) -> usize {
    ((u128::from(hash) * lines as u128) >> 64) as usize
}

fn bits(hash: u64) -> impl Iterator<Item = (usize, u8)> {
    (0..BITS_PER_KEY).scan(hash, |state, _| {
        *state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        let bit = ((*state >> 32) * (BIT_BYTES as u64 * 8)) >> 32;
        Some((bit as usize / 8, 1 << (bit % 8)))
    })
}

pub fn build(hashes: &[u64]) -> Vec<u8> {
    let mut lines = vec![[0; LINE_BYTES]; hashes.len() / KEYS_PER_LINE + 1];
    for &hash in hashes {
        let index = line_of(hash, lines.len());
        bits(hash).for_each(|(byte, mask)| lines[index][byte] |= mask);
    }
    for line in &mut lines {
        let checksum = crc_fast::crc32_iscsi(&line[..BIT_BYTES]);
        line[BIT_BYTES..].copy_from_slice(&checksum.to_le_bytes());
    }
    lines.into_flattened()
}

/// A damaged line may hold anything.
pub fn may_hold(line: &[u8], hash: u64) -> bool {
    bits(hash).all(|(byte, mask)| line[byte] & mask != 0)
        || crc_fast::crc32_iscsi(&line[..BIT_BYTES]).to_le_bytes() != line[BIT_BYTES..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_put_in_is_found_and_few_others_are() {
        let hashes: Vec<_> = (0..40_000).map(|n| hash(format!("cache:product:{n}").as_bytes())).collect();
        let filter = build(&hashes[..20_000]);
        let lines: Vec<_> = filter.chunks(LINE_BYTES).collect();
        let found = |hashes: &[u64]| hashes.iter().filter(|&&h| may_hold(lines[line_of(h, lines.len())], h)).count();
        assert_eq!(found(&hashes[..20_000]), 20_000);
        assert!(found(&hashes[20_000..]) < 200);
    }
}
