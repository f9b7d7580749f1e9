//! Answers that are lists, such as spans and rankings.

use std::ops::Range;

use crate::error::{Result, require};
use crate::parallel::ranges;
use crate::ragged::Groups;

/// The worker of a row that holds a task's true answer.
pub const GOLD: u32 = u32::MAX;
const MOST_PARTS: usize = 16;
const LEAST_PART: usize = 1 << 13;

pub struct Lists<'a> {
    pub tasks: Groups,
    /// By row.
    pub workers: &'a [u32],
    pub weights: &'a [f64],
    /// Where each row's items start, and where the last row's end.
    pub offsets: &'a [u32],
}

impl Lists<'_> {
    /// Each of `columns` is the length of an array by item.
    pub fn check(&self, worker_count: usize, columns: &[usize]) -> Result<()> {
        let rows = self.tasks.row_count();
        let lengths = [self.workers.len(), self.weights.len(), self.offsets.len()];
        require(lengths == [rows, rows, rows + 1], "equal columns")?;
        let is_whole = columns.iter().all(|&it| it == self.offsets[rows] as usize);
        require(is_whole && self.offsets.is_sorted(), "offsets that span the items")?;
        let is_known = |&it: &u32| it == GOLD || (it as usize) < worker_count;
        require(self.workers.iter().all(is_known), "codes below their count")
    }

    #[inline]
    pub fn items(&self, row: u32) -> Range<usize> {
        self.offsets[row as usize] as usize..self.offsets[row as usize + 1] as usize
    }

    /// A task's rows without its truth, and the row of that, which is always the last.
    pub fn answers_and_truth(&self, task: usize) -> (&[u32], Option<u32>) {
        match self.tasks.rows(task) {
            [answers @ .., last] if self.workers[*last as usize] == GOLD => (answers, Some(*last)),
            answers => (answers, None),
        }
    }

    /// Runs of tasks for the threads. Each must be worth adding up its `sums` numbers.
    pub fn parts(&self, sums: usize) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let size = self.workers.len() + self.offsets[self.workers.len()] as usize;
        let parts = (size / sums.max(LEAST_PART)).clamp(1, MOST_PARTS);
        ranges(self.tasks.len(), self.tasks.len().div_ceil(parts).max(1))
    }
}

/// Adds up equally long lists of numbers.
pub fn added(parts: impl IntoIterator<Item = Vec<f64>>, length: usize) -> Vec<f64> {
    let total = parts.into_iter().reduce(|mut total, part| {
        total.iter_mut().zip(part).for_each(|(total, more)| *total += more);
        total
    });
    total.unwrap_or_else(|| vec![0.0; length])
}
