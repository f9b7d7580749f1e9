//! Helps threads to share work: long loops and large sorts that Ctrl-C can interrupt, and locks.

use std::cell::Cell;
use std::cmp::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::parallel::Pool;

const STEPS_PER_CHECK: usize = 1 << 16;
const SORTED_WHOLE: usize = 1 << 16;

/// Checks for an interrupt only once in many steps, because the check costs more than a step.
pub struct Ticker<'a> {
    pool: &'a Pool<'a>,
    steps: Cell<usize>,
}

impl<'a> Ticker<'a> {
    pub fn new(pool: &'a Pool<'a>) -> Self {
        Self { pool, steps: Cell::new(0) }
    }

    #[inline]
    pub fn tick(&self) -> Result<()> {
        self.steps.set(self.steps.get().wrapping_add(1));
        if self.steps.get().is_multiple_of(STEPS_PER_CHECK) { self.pool.check() } else { Ok(()) }
    }
}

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

/// Gives a value a cache line of its own, so that changing it does not slow the threads that only
/// read its neighbours.
#[derive(Default)]
#[repr(align(64))]
pub struct OwnLine<T>(pub T);

/// A panic under a lock ends the whole call, so a poisoned lock needs no handling of its own.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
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
