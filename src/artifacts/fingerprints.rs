//! Finds texts that appear with different labels (conflicts), using a 16-byte fingerprint of each
//! distinct text.

use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::parallel::Pool;
use crate::sorting::sort_by;

/// 96 bits of the text's hash, then 32 bits of the hash of its labels. The label bits are set to
/// zero once the text has been seen with different labels.
pub type Fingerprint = [u64; 2];
const LABEL_BITS: u64 = u32::MAX as u64;

pub fn label_hash(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

#[inline]
pub fn of(text_hash: u128, label_hashes: impl Iterator<Item = u64>) -> Fingerprint {
    let labels = (label_hashes.fold(0, u64::wrapping_add) & LABEL_BITS).max(1);
    [(text_hash >> 64) as u64, text_hash as u64 & !LABEL_BITS | labels]
}

/// Sorts the fingerprints and leaves one for each text.
pub fn combine(pool: &Pool, mut prints: Vec<Fingerprint>) -> Result<Vec<Fingerprint>> {
    let whole = |print: &Fingerprint| u128::from(print[0]) << 64 | u128::from(print[1]);
    sort_by(pool, &mut prints, |a, b| whole(a).cmp(&whole(b)))?;
    prints.dedup_by(|next, kept| {
        let is_same_text = (whole(next) ^ whole(kept)) <= u128::from(LABEL_BITS);
        if is_same_text && next != kept {
            kept[1] &= !LABEL_BITS;
        }
        is_same_text
    });
    prints.shrink_to_fit();
    Ok(prints)
}

pub fn count_conflicts(prints: &[Fingerprint]) -> usize {
    prints.iter().filter(|print| print[1] & LABEL_BITS == 0).count()
}
