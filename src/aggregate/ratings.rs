//! Ratings: a mean that is weighted by each worker's precision, and that leaves wild answers out.

use std::ops::Range;

use super::lists::added;
use crate::error::{Result, require};
use crate::memory::{collected, zeros};
use crate::parallel::{Pool, ranges};
use crate::ragged::{Groups, require_codes};

/// A histogram has a bin for each value of a float's top bits, so eight for each doubling.
pub const SHIFT: u32 = 49;
const BINS: usize = 1 << (63 - SHIFT);
/// The middle of a task holds the answers between these shares of its weight. Two workers of nearly
/// equal precision are then both in it.
const MIDDLE: [f64; 2] = [0.4, 0.6];
/// The share of its weight with which an implausible answer pulls at the middle.
const IMPLAUSIBLE: f64 = 1e-4;

/// Where each task starts, and the rows by task and then by value.
pub fn sorted(tasks: Groups, values: &[f64]) -> Result<(Vec<u32>, Vec<u32>)> {
    require(values.len() == tasks.row_count(), "equal columns")?;
    let (starts, mut rows) = tasks.into_parts();
    for ends in starts.windows(2) {
        let own = &mut rows[ends[0] as usize..ends[1] as usize];
        own.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
    }
    Ok((starts, rows))
}

/// Answers in the order that [`sorted`] gives.
pub struct Ratings<'a> {
    pub starts: &'a [u32],
    pub values: &'a [f64],
    pub workers: &'a [u32],
    /// Empty if all weigh 1.
    pub weights: &'a [f64],
    /// Empty, or by task, with NaN where the truth is unknown.
    pub truths: &'a [f64],
}

/// What the whole job has shown about the size of the answers.
#[derive(Clone, Copy)]
pub struct Scale {
    /// An answer this far from its task's middle has half of its weight, and beyond that, little.
    pub reach: f64,
    /// For a result's uncertainty, no answer counts as further away than this.
    pub most_noise: f64,
    /// Whether both are shares of the task's middle.
    pub is_relative: bool,
    pub plausible: [f64; 2],
    /// The distance that counts as an error of 1.
    pub range: f64,
}

/// The sums of a pass.
#[derive(Default)]
pub struct Weighed {
    /// For each worker. In a round: the answers that could be judged, and their squared distances
    /// from the others. In the last pass: the errors, the distances from the results, and the same
    /// with their signs.
    pub by_worker: Vec<f64>,
    /// In the last pass, for each task: the result, the standard deviation of the answers, their
    /// weighted squared distances, their total weight, and the unit of those distances.
    pub by_task: Vec<f64>,
    /// The sum of those squared distances, and their degrees of freedom.
    pub noise: [f64; 2],
    /// The lowest and the highest answer that is not wild, among tasks with several.
    pub ends: [f64; 2],
}

impl Ratings<'_> {
    fn check(&self) -> Result<()> {
        let (rows, tasks) = (self.values.len(), self.starts.len().saturating_sub(1));
        let is_whole = self.starts.last() == Some(&(rows as u32)) && self.workers.len() == rows;
        require(is_whole && self.starts.is_sorted_by(|a, b| a < b), "answers to every task")?;
        require([0, rows].contains(&self.weights.len()), "no weights, or one for each row")?;
        require([0, tasks].contains(&self.truths.len()), "no truths, or one for each task")
    }

    fn rows(&self, task: usize) -> Range<usize> {
        self.starts[task] as usize..self.starts[task + 1] as usize
    }

    /// Three histograms: the answers' distances from their task's median, the same as shares of it,
    /// and the medians. Also the lowest and the highest value that over half of a task reaches.
    pub fn survey(&self) -> Result<(Vec<f64>, [f64; 2])> {
        self.check()?;
        let (mut counts, mut ends) = (zeros(3 * BINS)?, [f64::INFINITY, f64::NEG_INFINITY]);
        let bin = |value: f64| (value.abs().to_bits() >> SHIFT) as usize;
        let tasks = (0..self.starts.len() - 1).map(|task| &self.values[self.rows(task)]);
        for values in tasks.filter(|it| it.len() > 1) {
            let (lower, upper) = (values[(values.len() - 1) / 2], values[values.len() / 2]);
            let median = lower.midpoint(upper);
            ends = [ends[0].min(upper), ends[1].max(lower)];
            counts[2 * BINS + bin(if median > 0.0 { median } else { 0.0 })] += 1.0;
            for value in values {
                counts[bin(value - median)] += 1.0;
                counts[BINS + bin((value - median) / median)] += 1.0;
            }
        }
        Ok((counts, ends))
    }

    pub fn weigh(
        &self,
        pool: &Pool,
        scale: Scale,
        precisions: &[f64],
        is_last: bool,
    ) -> Result<Weighed> {
        self.check()?;
        require_codes(self.workers, precisions.len())?;
        let (tasks, sums) = (self.starts.len() - 1, precisions.len() * (2 + usize::from(is_last)));
        let parts = pool.map(ranges(tasks, sums.max(1 << 15)), |part| {
            let ends = [f64::INFINITY, f64::NEG_INFINITY];
            let mut found = Weighed { by_worker: zeros(sums)?, ends, ..Weighed::default() };
            let mut weights = Vec::new();
            for task in part {
                weights.clear();
                weights.extend(self.rows(task).map(|row| {
                    let own = self.weights.get(row).unwrap_or(&1.0);
                    [own * precisions[self.workers[row] as usize]; 2]
                }));
                self.weigh_task(task, scale, is_last, &mut weights, &mut found);
            }
            Ok(found)
        })?;
        let all = parts.iter();
        Ok(Weighed {
            by_task: all.clone().flat_map(|it| &it.by_task).copied().collect(),
            noise: [0, 1].map(|at| all.clone().map(|it| it.noise[at]).sum()),
            ends: all.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], it| {
                [low.min(it.ends[0]), high.max(it.ends[1])]
            }),
            by_worker: added(collected(parts.into_iter().map(|it| it.by_worker))?, sums),
        })
    }

    /// `weights` has each answer's weight twice. The second is lowered here if the answer is wild.
    fn weigh_task(
        &self,
        task: usize,
        scale: Scale,
        is_last: bool,
        weights: &mut [[f64; 2]],
        found: &mut Weighed,
    ) {
        let (values, workers) = (&self.values[self.rows(task)], &self.workers[self.rows(task)]);
        let truth = self.truths.get(task).copied().filter(|it| !it.is_nan());
        let [low, high] = middle(values, weights, scale.plausible);
        let unit = if scale.is_relative && low > 0.0 { low.midpoint(high) } else { 1.0 };
        let per_reach = (scale.reach * unit).max(1e-300).recip();
        // Sums are taken from `low`, so that equal answers give exactly their own value.
        let (mut total, mut sum) = (0.0, 0.0);
        for (&value, [weight, kept]) in values.iter().zip(&mut *weights) {
            let outside = (low - value).max(value - high).max(0.0) * per_reach;
            *kept = *weight / (1.0 + outside.powi(8));
            (total, sum) = (total + *kept, sum + *kept * (value - low));
            if outside < 1.0 && values.len() > 1 {
                found.ends = [found.ends[0].min(value), found.ends[1].max(value)];
            }
        }
        let (mean, count) = (low + sum / total, values.len() as f64);
        let mut squares = 0.0;
        for (&value, [weight, _]) in values.iter().zip(&*weights) {
            squares += weight * ((value - mean).abs() / unit).min(scale.most_noise).powi(2);
        }
        found.noise = [found.noise[0] + squares, found.noise[1] + count - 1.0];
        if is_last {
            let result = truth.unwrap_or(mean.clamp(values[0], values[values.len() - 1]));
            for (&value, &worker) in values.iter().zip(workers) {
                let (sums, gap) =
                    (&mut found.by_worker[3 * worker as usize..][..3], value - result);
                sums[0] += (gap.abs() / scale.range).min(1.0);
                (sums[1], sums[2]) = (sums[1] + gap.abs(), sums[2] + gap);
            }
            let plain = low + values.iter().map(|it| it - low).sum::<f64>() / count;
            let variance =
                values.iter().map(|it| (it - plain).powi(2)).sum::<f64>() / (count - 1.0);
            found.by_task.extend([result, variance.sqrt(), squares, total, unit]);
        } else if truth.is_some() || values.len() > 1 {
            for ((&value, &worker), [_, kept]) in values.iter().zip(workers).zip(&*weights) {
                let others = low + (sum - kept * (value - low)) / (total - kept);
                let is_alone = truth.is_none() && total - kept < 1e-9 * total;
                let gap =
                    if is_alone { 1.0 } else { (value - truth.unwrap_or(others)) * per_reach };
                let sums = &mut found.by_worker[2 * worker as usize..][..2];
                (sums[0], sums[1]) = (sums[0] + 1.0, sums[1] + (gap * gap).min(1.0));
            }
        }
    }
}

fn middle(values: &[f64], weights: &[[f64; 2]], [least, most]: [f64; 2]) -> [f64; 2] {
    let pulls = values.iter().zip(weights).map(|(value, [weight, _])| {
        weight * if (least..=most).contains(value) { 1.0 } else { IMPLAUSIBLE }
    });
    let (total, mut below, mut places) = (pulls.clone().sum::<f64>(), 0.0, [0, 0]);
    for pull in pulls.take(values.len() - 1) {
        below += pull;
        // The margin keeps rounding from deciding among equal weights.
        places[0] += usize::from(below <= (MIDDLE[0] + 1e-9) * total);
        places[1] += usize::from(below < (MIDDLE[1] - 1e-9) * total);
    }
    places.map(|it| values[it])
}
