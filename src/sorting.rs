//! Sorts large lists on several threads, in steps that Ctrl-C can interrupt.

use std::cmp::Ordering;

use crate::error::Result;
use crate::parallel::Pool;

const SORTED_WHOLE: usize = 1 << 16;

pub fn sort_by<T: Send>(
    pool: &Pool,
    items: &mut [T],
    order: impl Fn(&T, &T) -> Ordering + Sync,
) -> Result<()> {
    sort_each_by(pool, vec![items], order)
}

/// Sorts each list in short steps that can be interrupted. Long lists are split at their medians
/// until all parts are small, and then each part is sorted.
pub fn sort_each_by<T: Send>(
    pool: &Pool,
    mut parts: Vec<&mut [T]>,
    order: impl Fn(&T, &T) -> Ordering + Sync,
) -> Result<()> {
    // On a busy machine, waiting for a new thread takes longer than a small sort.
    if parts.iter().map(|part| part.len()).sum::<usize>() <= SORTED_WHOLE {
        parts.iter_mut().for_each(|part| part.sort_unstable_by(&order));
        return pool.check();
    }
    while parts.iter().any(|part| part.len() > SORTED_WHOLE) {
        let (long, short): (Vec<_>, _) =
            parts.into_iter().partition(|part| part.len() > SORTED_WHOLE);
        let halves = pool.map(long.into_iter(), |part| {
            let middle = part.len() / 2;
            part.select_nth_unstable_by(middle, &order);
            Ok(<[_; 2]>::from(part.split_at_mut(middle)))
        })?;
        parts = short;
        parts.extend(halves.into_flattened());
    }
    pool.map(parts.into_iter(), |part| {
        part.sort_unstable_by(&order);
        Ok(())
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_like_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [0, 1, SORTED_WHOLE + 1, 3 * SORTED_WHOLE] {
            let mut items: Vec<u16> = (0..len).map(|_| random.u16(..)).collect();
            let mut expected = items.clone();
            expected.sort();
            sort_by(&Pool::new(2), &mut items, Ord::cmp).unwrap();
            assert_eq!(items, expected);
        }
    }
}
