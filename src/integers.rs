//! Codes for integer ids.

use crate::error::Result;
use crate::memory::{collected, with_room, zeros};
use crate::simd::{Arch, vectorised};

/// Gives each of `ids` its position among the distinct ids, and lists those in rising order.
pub fn factorize(ids: impl ExactSizeIterator<Item = i64> + Clone) -> Result<(Vec<u32>, Vec<i64>)> {
    let Some(first) = ids.clone().next() else { return Ok(Default::default()) };
    // The ids are read only once. Their lower halves are enough to tell close ids apart.
    let mut codes = with_room::<u32>(ids.len())?;
    let (low, high) = vectorised(
        Arch::new(),
        #[inline(always)]
        || {
            let (mut low, mut high) = (first, first);
            codes.extend(ids.clone().map(|id| {
                (low, high) = (low.min(id), high.max(id));
                id as u32
            }));
            (low, high)
        },
    );
    // Ids are usually numbered closely enough for a table with a place for each number.
    if high.abs_diff(low) > (2 * ids.len() as u64 + 4096).min(u32::MAX.into()) {
        let mut found = hashbrown::HashMap::new();
        for (code, id) in codes.iter_mut().zip(ids) {
            let next = found.len() as u32;
            *code = *found.entry(id).or_insert(next);
        }
        let mut found: Vec<(i64, u32)> = collected(found.into_iter())?;
        found.sort_unstable();
        return ranked(codes, found.len(), found.into_iter());
    }
    if low != 0 {
        codes.iter_mut().for_each(|code| *code = code.wrapping_sub(low as u32));
    }
    let mut occurs = zeros::<bool>(high.abs_diff(low) as usize + 1)?;
    for codes in codes.chunks(occurs.len() + 1024) {
        codes.iter().for_each(|&code| occurs[code as usize] = true);
        if !occurs.contains(&false) {
            break;
        }
    }
    let found = (0..occurs.len()).filter(|&code| occurs[code]);
    ranked(codes, occurs.len(), found.map(|code| (low + code as i64, code as u32)))
}

/// The distinct `codes`, each below `count`, in the order of their first rows.
pub fn as_met(codes: &[u32], count: usize) -> Vec<u32> {
    let (mut is_new, mut met, mut found) = (vec![true; count], vec![0; count + 1], 0);
    for &code in codes {
        met[found] = code;
        found += usize::from(std::mem::take(&mut is_new[code as usize]));
    }
    met.truncate(found);
    met
}

/// Replaces codes below `count` with their ranks. `sorted` has each id and its code.
fn ranked(
    mut codes: Vec<u32>,
    count: usize,
    sorted: impl Iterator<Item = (i64, u32)>,
) -> Result<(Vec<u32>, Vec<i64>)> {
    let (mut ranks, mut ids) = (zeros(count)?, with_room(count)?);
    for (id, code) in sorted {
        ranks[code as usize] = ids.len() as u32;
        ids.push(id);
    }
    if ids.len() < count || !ranks.is_sorted() {
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    }
    Ok((codes, ids))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_follow_the_order_of_close_and_of_scattered_ids() {
        for [low, middle, high] in
            [[-3, 0, 9], [4, 5, 6], [i64::MIN, 7, i64::MAX], [-1, 0, 1].map(|it| it + (1 << 32))]
        {
            let found = factorize([high, low, high, middle].into_iter()).unwrap();
            assert_eq!(found, (vec![2, 0, 2, 1], vec![low, middle, high]));
        }
    }
}
