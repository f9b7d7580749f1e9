//! Each task's probabilities of the labels, and their sums by pair: the E step of every method.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::judgments::{ByTask, Judgments, Labels, Pattern};
use crate::error::{Result, require};
use crate::memory::zeros;
use crate::parallel::{Pool, ranges};
use crate::simd::{Arch, vectorised};

/// What each answer adds to the scores of a task's states. A state is a label, or with two
/// subtypes, a label and a subtype. The states of the first subtype come first.
#[derive(Clone, Copy)]
pub struct Scores<'a> {
    pub labels: Labels<'a>,
    /// By state: the score that a task starts with.
    pub prior: &'a [f64],
    /// Empty, or a row of scores by state for each pair. With `by_label`, a row for each label.
    pub table: &'a [f64],
    pub by_label: bool,
    /// Empty, or by pair: what it adds to the score of its own label.
    pub bonus: &'a [f64],
    /// The scores are votes, whose shares are the probabilities. Otherwise they are logarithms.
    pub is_vote: bool,
    /// A gold task's probability is all on its true label.
    pub holds_gold: bool,
}

/// Probabilities summed over the tasks.
#[derive(Default)]
pub struct Sums {
    /// Shaped like a full [`Scores::table`]: the sum over the answers of that row.
    pub counts: Vec<f64>,
    /// By pair: the expected number of its answers that are right.
    pub right: Vec<f64>,
    /// By state: the expected number of tasks, and of the answers to them.
    pub states: Vec<f64>,
    pub answers: Vec<f64>,
    pub log_likelihood: f64,
    pub entropy: f64,
}

/// Subtracts the highest score from all, so that no exponential overflows, and gives it.
#[inline(always)]
fn lower(scores: &mut [f64]) -> f64 {
    let mut top = f64::MIN;
    for &score in &*scores {
        top = if score > top { score } else { top };
    }
    for score in scores {
        *score = if *score - top > LEAST_LOG { *score - top } else { LEAST_LOG };
    }
    top
}

/// Scales `odds` to probabilities, and gives their former sum.
#[inline(always)]
fn normalise(odds: &mut [f64]) -> f64 {
    let mut total = 0.0;
    for &own in &*odds {
        total += own;
    }
    let scale = 1.0 / total;
    for own in odds {
        *own *= scale;
    }
    total
}

/// Turns scores into probabilities. The sum of their exponentials was the second result times the
/// exponential of the first.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) -> (f64, f64) {
    let top = lower(scores);
    for score in &mut *scores {
        *score = exp(*score);
    }
    (top, normalise(scores))
}

/// Adds `weight` times `row` to `sums`, which has the same length.
#[inline(always)]
fn add_scaled(sums: &mut [f64], weight: f64, row: &[f64]) {
    for at in 0..row.len() {
        sums[at] += weight * row[at];
    }
}

#[inline(always)]
fn row_of(table: &[f64], row: usize, width: usize) -> &[f64] {
    &table[row * width..(row + 1) * width]
}

/// Products of smaller probabilities would be subnormal numbers, which are very slow.
pub const LEAST_LOG: f64 = -300.0;

/// The exponential from -700 to 700, with a relative error under 1e-14. Unlike the library's, it
/// has no branch, so the compiler computes several at once.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding this rounds to a whole number, which then stands in the sum's lowest bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2_PARTS[0] - twos * LN_2_PARTS[1];
    // The Taylor series, in pairs of terms that the processor can work on side by side.
    let (square, fourth) = (rest * rest, rest * rest * (rest * rest));
    let low = (1.0 + rest) + square * (1.0 / 2.0 + rest * (1.0 / 6.0));
    let middle =
        (1.0 / 24.0 + rest * (1.0 / 120.0)) + square * (1.0 / 720.0 + rest * (1.0 / 5040.0));
    let high = (1.0 / 40_320.0 + rest * (1.0 / 362_880.0))
        + square * (1.0 / 3_628_800.0 + rest * (1.0 / 39_916_800.0));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    (low + fourth * (middle + fourth * high)) * power
}

struct Pass<'a> {
    tasks: ByTask<'a>,
    scores: Scores<'a>,
    /// By pair: its label.
    given: Vec<u32>,
    /// With few states, the bonuses as whole rows. Adding those keeps a task's sums in registers.
    bonus_rows: Vec<f64>,
}

const MOST_IN_REGISTERS: usize = 10;

/// Calls `work` with the number of states. For the usual numbers it is a constant, so that the
/// compiler unrolls the short loops over the states.
macro_rules! with_width {
    ($width:ident = $states:expr, $work:expr) => {
        vectorised(
            Arch::new(),
            #[inline(always)]
            || with_width!($width, $states, $work, 2 3 4 5 6 8 10),
        )
    };
    ($width:ident, $states:expr, $work:expr, $($usual:literal)*) => {
        match $states {
            $($usual => { let $width = &mut [0.0; $usual][..]; $work })*
            states => { let $width = &mut vec![0.0; states][..]; $work }
        }
    };
}

impl<'a> Pass<'a> {
    fn new(judgments: &'a Judgments, scores: Scores<'a>) -> Result<Self> {
        let Scores { labels, prior, table, bonus, .. } = scores;
        let mut pass = Self {
            tasks: judgments.by_task(),
            scores,
            given: judgments.labels(labels)?,
            bonus_rows: Vec::new(),
        };
        require([labels.count, 2 * labels.count].contains(&prior.len()), "one or two subtypes")?;
        require([0, pass.cells()].contains(&table.len()), "a whole table")?;
        require([0, judgments.pairs()].contains(&bonus.len()), "a bonus for each pair")?;
        if prior.len() <= MOST_IN_REGISTERS {
            pass.bonus_rows = zeros(bonus.len() * prior.len())?;
            for (pair, &bonus) in bonus.iter().enumerate() {
                pass.bonus_rows[pair * prior.len() + pass.given[pair] as usize] = bonus;
            }
        }
        Ok(pass)
    }

    fn cells(&self) -> usize {
        let Scores { labels, prior, by_label, .. } = self.scores;
        prior.len() * if by_label { labels.count } else { self.given.len() }
    }

    #[inline(always)]
    fn row(&self, pair: usize) -> usize {
        if self.scores.by_label { self.given[pair] as usize } else { pair }
    }

    /// Fills `states` with a task's scores.
    #[inline(always)]
    fn score(&self, task: usize, states: &mut [f64]) {
        let (Scores { labels, prior, table, bonus, .. }, width) = (self.scores, states.len());
        states.copy_from_slice(&prior[..width]);
        if !table.is_empty() {
            self.tasks.each_answer(
                task,
                #[inline(always)]
                |pair, weight| {
                    add_scaled(states, weight, row_of(table, self.row(pair), width));
                },
            );
        }
        if !self.bonus_rows.is_empty() {
            self.tasks.each_answer(
                task,
                #[inline(always)]
                |pair, weight| {
                    add_scaled(states, weight, row_of(&self.bonus_rows, pair, width));
                },
            );
        } else if width > MOST_IN_REGISTERS && !bonus.is_empty() {
            self.tasks.each_answer(task, |pair, weight| {
                states[self.given[pair] as usize] += weight * bonus[pair];
            });
        }
        if let Some(truth) = self.tasks.true_label(task, labels)
            && self.scores.holds_gold
        {
            let is_vote = self.scores.is_vote;
            let (right, wrong) = if is_vote { (Some(1.0), 0.0) } else { (None, f64::MIN) };
            for (state, score) in states.iter_mut().enumerate() {
                let is_true = state == truth || (state == truth + labels.count && !is_vote);
                *score = if is_true { right.unwrap_or(*score) } else { wrong };
            }
        }
    }

    /// Fills `states` with a task's probabilities.
    #[inline(always)]
    fn task(&self, task: usize, states: &mut [f64]) {
        self.score(task, states);
        if self.scores.is_vote {
            shares(states, self.scores.labels.count);
        } else {
            softmax(states);
        }
    }

    /// Tasks go in blocks, whose exponentials the processor can work out side by side.
    #[inline(always)]
    fn sum(
        &self,
        pool: &Pool,
        patterns: &[Pattern],
        sums: &mut Sums,
        states: &mut [f64],
    ) -> Result<()> {
        let (width, size) = (states.len(), (1024 / states.len()).clamp(1, 128));
        let (mut lowered, mut odds) = (vec![0.0; size * width], vec![0.0; size * width]);
        for (number, block) in patterns.chunks(size).enumerate() {
            if number % 64 == 63 {
                pool.check()?;
            }
            // Logarithms are slow, so the totals of lone tasks are multiplied first.
            let (mut tops, mut depth, mut logs, mut product) = (0.0, 0.0, 0.0, 1.0);
            for (at, pattern) in block.iter().enumerate() {
                self.score(pattern.task as usize, states);
                if self.scores.is_vote {
                    shares(states, self.scores.labels.count);
                    odds[at * width..][..width].copy_from_slice(states);
                } else {
                    tops += f64::from(pattern.count) * lower(states);
                    lowered[at * width..][..width].copy_from_slice(states);
                }
            }
            if !self.scores.is_vote {
                for (odds, &score) in odds.iter_mut().zip(&lowered) {
                    *odds = exp(score);
                }
                for (at, pattern) in block.iter().enumerate() {
                    let own = &mut odds[at * width..][..width];
                    match pattern.count {
                        1 => product *= normalise(own),
                        count => logs += f64::from(count) * libm::log(normalise(own)),
                    }
                    let mut mean = 0.0;
                    for (probability, score) in own.iter().zip(&lowered[at * width..][..width]) {
                        mean += probability * score;
                    }
                    depth -= f64::from(pattern.count) * mean;
                }
            }
            logs += libm::log(product);
            sums.log_likelihood += tops + logs;
            sums.entropy += depth + logs;
            self.add_block(block, &mut odds, sums, states);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_block(&self, block: &[Pattern], rows: &mut [f64], sums: &mut Sums, states: &mut [f64]) {
        let (width, counts, right) = (states.len(), &mut sums.counts[..], &mut sums.right[..]);
        for (pattern, own) in block.iter().zip(rows.chunks_exact_mut(width)) {
            for probability in own {
                *probability *= f64::from(pattern.count);
            }
        }
        let rows = || block.iter().map(|it| it.task as usize).zip(rows.chunks_exact(width));
        for (totals, by_answers) in [(&mut sums.states, false), (&mut sums.answers, true)] {
            states.fill(0.0);
            for (task, own) in rows() {
                let weight = if by_answers { self.tasks.span(task).len() as u32 } else { 1 };
                add_scaled(states, weight.into(), own);
            }
            add_to(totals, states);
        }
        if !counts.is_empty() {
            for (task, own) in rows() {
                states.copy_from_slice(own);
                self.tasks.each_answer(
                    task,
                    #[inline(always)]
                    |pair, weight| {
                        let start = self.row(pair) * width;
                        add_scaled(&mut counts[start..start + width], weight, states);
                    },
                );
            }
        }
        if !right.is_empty() {
            for (task, own) in rows() {
                self.tasks.each_answer(
                    task,
                    #[inline(always)]
                    |pair, weight| {
                        right[pair] += weight * own[self.given[pair] as usize];
                    },
                );
            }
        }
    }
}

/// Turns the votes for the labels into shares. With two subtypes, a label's share goes mostly to
/// the first if it is small, and to the second if it is large: the disputed and the clear tasks.
#[inline(always)]
fn shares(states: &mut [f64], labels: usize) {
    let mut total = 0.0;
    for &vote in &*states {
        total += vote;
    }
    for (state, vote) in states.iter_mut().enumerate() {
        *vote = if total > 0.0 { *vote / total } else { f64::from(state < labels) / labels as f64 };
    }
    let half = states.len() / 2;
    for label in 0..if states.len() > labels { half } else { 0 } {
        let share = states[label];
        let low = exp(-2.0 * share * share) + 0.001;
        let high = exp(-2.0 * (1.0 - share) * (1.0 - share)) + 0.001;
        (states[label], states[half + label]) =
            (share * low / (low + high), share * high / (low + high));
    }
}

pub fn add_to(totals: &mut [f64], more: &[f64]) {
    totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

/// `counts` are summed only `with_counts`, and `right` only where `counts` do not tell it.
pub fn sums(pool: &Pool, judgments: &Judgments, scores: Scores, with_counts: bool) -> Result<Sums> {
    let pass = Pass::new(judgments, scores)?;
    let cells = if with_counts { pass.cells() } else { 0 };
    let pairs = if with_counts && !scores.by_label { 0 } else { judgments.pairs() };
    let empty = || {
        let (counts, right, states) = (zeros(cells)?, zeros(pairs)?, vec![0.0; scores.prior.len()]);
        Ok(Sums { counts, right, answers: states.clone(), states, ..Sums::default() })
    };
    let parts = pool.map(judgments.parts(judgments.patterns.len(), cells + pairs), |part| {
        let (mut sums, patterns) = (empty()?, &judgments.patterns[part]);
        with_width!(states = scores.prior.len(), pass.sum(pool, patterns, &mut sums, states))?;
        Ok(sums)
    })?;
    let total = parts.into_iter().reduce(|mut total, part| {
        add_to(&mut total.counts, &part.counts);
        add_to(&mut total.right, &part.right);
        add_to(&mut total.states, &part.states);
        add_to(&mut total.answers, &part.answers);
        total.log_likelihood += part.log_likelihood;
        total.entropy += part.entropy;
        total
    });
    total.map_or_else(empty, Ok)
}

/// A row for each of `tasks`, with the probability of each label.
pub fn probabilities(
    pool: &Pool,
    judgments: &Judgments,
    scores: Scores,
    tasks: Range<usize>,
) -> Result<Vec<f64>> {
    require(tasks.end <= judgments.tasks(), "tasks of this shard")?;
    let (pass, labels) = (Pass::new(judgments, scores)?, scores.labels.count.max(1));
    let (mut rows, size) = (zeros(tasks.len() * labels)?, (1 << 17) / labels + 1);
    pool.map(ranges(tasks.len(), size).zip(rows.chunks_mut(size * labels)), |(run, rows)| {
        with_width!(states = scores.prior.len(), {
            for (task, row) in run.zip(rows.chunks_exact_mut(labels)) {
                pass.task(tasks.start + task, states);
                row.copy_from_slice(&states[..labels]);
                add_to(row, &states[labels..]);
            }
        });
        Ok(())
    })?;
    Ok(rows)
}

/// Each task's likeliest label, the first in a tie, and its probability. There is one subtype.
pub fn winners(pool: &Pool, judgments: &Judgments, scores: Scores) -> Result<(Vec<u32>, Vec<f64>)> {
    let pass = Pass::new(judgments, scores)?;
    let (mut labels, mut chances) = (zeros(judgments.tasks())?, zeros(judgments.tasks())?);
    let size = judgments.parts(judgments.tasks(), 0).next().map_or(1, |part| part.len());
    let size = size.min((1 << 17) / scores.prior.len().max(1) + 1);
    let runs = labels.chunks_mut(size).zip(chances.chunks_mut(size)).enumerate();
    pool.map(runs, |(run, (labels, chances))| {
        with_width!(states = scores.prior.len(), {
            for (task, (label, chance)) in (run * size..).zip(labels.iter_mut().zip(chances)) {
                pass.task(task, states);
                let mut best = (0, -1.0);
                for (state, &probability) in states.iter().enumerate() {
                    best = select_unpredictable(
                        probability > best.1,
                        (state as u32, probability),
                        best,
                    );
                }
                (*label, *chance) = best;
            }
        });
        Ok(())
    })?;
    Ok((labels, chances))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_exponential_is_the_library_s() {
        for step in -70_000..=70_000 {
            let x = f64::from(step) / 100.0;
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-14, "{x}");
        }
    }
}
