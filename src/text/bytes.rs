//! Works on many bytes at once. A loop that ends with each word is slow, because the processor
//! cannot predict the lengths of words.

pub const BLOCK: usize = 64;

/// The blocks of a text of `len` bytes with one space added: where each starts, and a bit for each
/// of its bytes that is not padding.
#[inline(always)]
pub fn blocks(len: usize) -> impl Iterator<Item = (usize, u64)> {
    let starts = (0..len / BLOCK + 1).map(|block| block * BLOCK);
    starts.map(move |start| (start, u64::MAX >> (BLOCK - 1).saturating_sub(len - start)))
}

/// Calls `each(start, block, within)` for the text's [`blocks`]. The last is padded with spaces.
#[inline(always)]
pub fn for_each_block(text: &str, mut each: impl FnMut(usize, &[u8; BLOCK], u64)) {
    for (start, within) in blocks(text.len()) {
        let (rest, mut padded) = (&text.as_bytes()[start..], [b' '; BLOCK]);
        let block = rest.first_chunk().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        each(start, block, within);
    }
}

/// A bit for each byte of the block that passes the test, with the first byte's lowest.
#[inline(always)]
pub fn mask(block: &[u8; BLOCK], test: impl Fn(u8) -> bool) -> u64 {
    let (mut flags, mut mask) = ([0; BLOCK], 0);
    for at in 0..BLOCK {
        flags[at] = u8::from(test(block[at]));
    }
    for (part, flags) in flags.as_chunks().0.iter().enumerate() {
        // The product has the eight flags as the bits of its highest byte.
        mask |= u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * part);
    }
    mask
}

/// Whether a byte passes the test. It does not stop at the first one, and so can use SIMD.
#[inline(always)]
pub fn any_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |any, byte| any | test(byte))
}

/// The positions of the bits that are set, in rising order.
#[inline(always)]
pub fn positions(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The first `len` bytes, which must be under 16, with `len` itself as the highest byte.
#[inline(always)]
pub fn packed(bytes: [u8; 16], len: usize) -> u128 {
    const MASKS: [u128; 16] = {
        let (mut masks, mut len) = ([0; 16], 0);
        while len < 16 {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    u128::from_le_bytes(bytes) & MASKS[len] | (len as u128) << 120
}
