//! Helps threads to share work: long loops that Ctrl-C can interrupt, and locks.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;
use crate::parallel::Pool;

const STEPS_PER_CHECK: usize = 1 << 16;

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

/// Gives a value a cache line of its own, so that changing it does not slow the threads that only
/// read its neighbours.
#[derive(Default)]
#[repr(align(64))]
pub struct OwnLine<T>(pub T);

/// A panic under a lock ends the whole call, so a poisoned lock needs no handling of its own.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
