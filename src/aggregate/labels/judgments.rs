//! One shard's answers, task by task.
//!
//! An answer is stored as the number of its pair: who gave it, and its value. Every method treats
//! the answers of one pair alike, so memory follows the pairs that occur. Which label a value
//! stands for is said anew in each call. The same judgments can so serve each label of a job in
//! which an answer is a set of labels.

use std::array::from_fn;
use std::ops::Range;

use hashbrown::HashMap;

use crate::error::{Result, require};
use crate::integers;
use crate::memory::{collected, filled, make_room, with_room};
use crate::parallel::ranges;
use crate::ragged::{Groups, grouped, require_codes};

/// In place of a value or a label: there is none for this task.
pub const UNKNOWN: u32 = u32::MAX;
const MOST_PARTS: usize = 64;
/// Tasks with more answers than this are seldom alike.
const MOST_ALIKE: usize = 4;
/// Alike tasks are looked for among this many at a time, which fit the processor's cache.
const WINDOW: usize = 1 << 14;

pub struct Judgments {
    pub(super) starts: Vec<u32>,
    /// By answer: its pair, and its weight unless all weigh 1.
    pub(super) answers: Vec<u32>,
    pub(super) weights: Vec<f32>,
    /// By task: the true value or `UNKNOWN`, unless there is no gold.
    pub(super) truths: Vec<u32>,
    /// By pair, sorted by worker and then by value.
    pub workers: Vec<u32>,
    pub values: Vec<u32>,
    pub(super) value_count: usize,
    pub patterns: Vec<Pattern>,
    /// Each task that another stands for, and that other.
    pub repeats: Vec<[u32; 2]>,
}

/// A task, and how many tasks it stands for. Platforms give tasks to the same few workers in
/// batches, so many have the very same answers. Their probabilities are worked out once.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub task: u32,
    pub count: u32,
}

/// The label of each value, and how many labels there are.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub of_value: &'a [u32],
    pub count: usize,
}

/// The judgments by task. A loop that holds these slices itself keeps them in registers.
#[derive(Clone, Copy)]
pub struct ByTask<'a> {
    starts: &'a [u32],
    answers: &'a [u32],
    weights: &'a [f32],
    truths: &'a [u32],
}

/// One task's answers.
#[derive(Clone, Copy)]
pub struct Answers<'a> {
    pairs: &'a [u32],
    weights: Option<&'a [f32]>,
}

impl Answers<'_> {
    /// Calls `visit` with the pair and the weight of each answer.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(usize, f64)) {
        let Some(weights) = self.weights else {
            for &pair in self.pairs {
                visit(pair as usize, 1.0);
            }
            return;
        };
        for (&pair, &weight) in self.pairs.iter().zip(weights) {
            visit(pair as usize, weight.into());
        }
    }
}

impl<'a> ByTask<'a> {
    #[inline(always)]
    pub fn span(self, task: usize) -> Range<usize> {
        self.starts[task] as usize..self.starts[task + 1] as usize
    }

    #[inline(always)]
    pub fn answers(self, task: usize) -> Answers<'a> {
        let span = self.span(task);
        Answers { weights: self.weights.get(span.clone()), pairs: &self.answers[span] }
    }

    #[inline(always)]
    pub fn true_label(self, task: usize, labels: Labels) -> Option<usize> {
        let value = *self.truths.get(task).filter(|&&value| value != UNKNOWN)?;
        Some(labels.of_value[value as usize] as usize)
    }
}

/// `values` by row, or none, in the `order` that [`grouped`] gave.
fn in_order<T: Copy>(values: Vec<T>, order: Option<&[u32]>) -> Result<Vec<T>> {
    match order {
        Some(rows) if !values.is_empty() => collected(rows.iter().map(|&row| values[row as usize])),
        _ => Ok(values),
    }
}

impl Default for Judgments {
    fn default() -> Self {
        Self::new((&[], 0), &[], (&[], 0), &[], &[], false).expect("nothing to check")
    }
}

impl Judgments {
    /// `weights` and `truths` may be empty. With `shares_vote`, a worker who answered a task
    /// several times has one vote in all.
    pub fn new(
        (tasks, task_count): (&[u32], usize),
        workers: &[u32],
        (values, value_count): (&[u32], usize),
        weights: &[f32],
        truths: &[u32],
        shares_vote: bool,
    ) -> Result<Self> {
        let rows = tasks.len();
        require(workers.len() == rows && values.len() == rows, "a worker and a value in each row")?;
        require([0, rows].contains(&weights.len()), "no weights, or one for each row")?;
        require([0, task_count].contains(&truths.len()), "no truths, or one for each task")?;
        require(truths.iter().all(|&it| it == UNKNOWN || (it as usize) < value_count), "truths")?;
        let ((starts, order), width) = (grouped(tasks, task_count)?, value_count as i64);
        let key = |(&worker, &value): (&u32, &u32)| i64::from(worker) * width + i64::from(value);
        let (pairs, keys) = integers::factorize(workers.iter().zip(values).map(key))?;
        let mut judgments = Self {
            starts,
            answers: in_order(pairs, order.as_deref())?,
            weights: in_order(collected(weights.iter().copied())?, order.as_deref())?,
            truths: truths.to_vec(),
            workers: keys.iter().map(|key| (key / width) as u32).collect(),
            values: keys.iter().map(|key| (key % width) as u32).collect(),
            value_count,
            patterns: Vec::new(),
            repeats: Vec::new(),
        };
        if shares_vote {
            judgments.share_votes();
        }
        (judgments.patterns, judgments.repeats) = judgments.find_patterns()?;
        Ok(judgments)
    }

    fn find_patterns(&self) -> Result<(Vec<Pattern>, Vec<[u32; 2]>)> {
        let mut repeats = Vec::new();
        let (mut patterns, mut places) = (with_room::<Pattern>(self.tasks())?, HashMap::new());
        for window in ranges(self.tasks(), WINDOW) {
            let first = patterns.len();
            make_room(&mut repeats, window.len())?;
            places.clear();
            places.reserve(window.len() / 4);
            for task in window {
                let new = patterns.len();
                let place = self.key(task).map_or(new, |key| *places.entry(key).or_insert(new));
                match patterns.get_mut(place) {
                    Some(pattern) => {
                        pattern.count += 1;
                        repeats.push([task as u32, pattern.task]);
                    }
                    None => patterns.push(Pattern { task: task as u32, count: 1 }),
                }
            }
            // With tasks of one size together, the processor foresees where each loop ends. The
            // largest come first, so that the thread which starts last gets the least work.
            let own = patterns.split_off(first);
            let size = |it: &Pattern| self.by_task().span(it.task as usize).len().min(31) as u32;
            let ranks = collected(own.iter().map(|it| 31 - size(it)))?;
            let (_, order) = Groups::new(&ranks, 32)?.into_parts();
            patterns.extend(order.iter().map(|&at| own[at as usize]));
        }
        Ok((patterns, repeats))
    }

    /// The sorted pairs of a task that has only a few, and neither weights nor gold.
    fn key(&self, task: usize) -> Option<u128> {
        let pairs = &self.answers[self.by_task().span(task)];
        let has_gold = self.truths.get(task).is_some_and(|&truth| truth != UNKNOWN);
        (pairs.len() <= MOST_ALIKE && self.weights.is_empty() && !has_gold).then(|| {
            let mut key: [u32; MOST_ALIKE] = from_fn(|at| *pairs.get(at).unwrap_or(&UNKNOWN));
            // These five exchanges sort any four numbers, without a branch.
            for (a, b) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
                (key[a], key[b]) = (key[a].min(key[b]), key[a].max(key[b]));
            }
            bytemuck::cast(key)
        })
    }

    fn share_votes(&mut self) {
        let mut given = vec![0u32; self.workers.last().map_or(0, |&last| last as usize + 1)];
        for task in 0..self.tasks() {
            let span = self.by_task().span(task);
            let worker = |answer: usize| self.workers[self.answers[answer] as usize] as usize;
            span.clone().for_each(|answer| given[worker(answer)] += 1);
            for answer in span.clone().filter(|&answer| given[worker(answer)] > 1) {
                self.weights.resize(self.answers.len(), 1.0);
                self.weights[answer] /= given[worker(answer)] as f32;
            }
            span.for_each(|answer| given[worker(answer)] = 0);
        }
    }

    #[inline(always)]
    pub fn by_task(&self) -> ByTask<'_> {
        let Self { starts, answers, weights, truths, .. } = self;
        ByTask { starts, answers, weights, truths }
    }

    pub fn tasks(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn pairs(&self) -> usize {
        self.workers.len()
    }

    pub fn bytes(&self) -> usize {
        let lists = [&self.starts, &self.answers, &self.truths, &self.workers, &self.values];
        let numbers = lists.iter().map(|list| list.len()).sum::<usize>() + self.weights.len();
        4 * numbers + size_of_val(&self.patterns[..]) + size_of_val(&self.repeats[..])
    }

    /// The total weight of each pair's answers.
    pub fn pair_weights(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.pairs()];
        let weights = self.weights.get(..self.answers.len());
        Answers { pairs: &self.answers, weights }.each(|pair, weight| totals[pair] += weight);
        totals
    }

    pub fn task_weight(&self, task: usize) -> f64 {
        let mut total = 0.0;
        self.by_task().answers(task).each(|_, weight| total += weight);
        total
    }

    /// The label of each pair.
    pub fn labels(&self, labels: Labels) -> Result<Vec<u32>> {
        require(labels.of_value.len() == self.value_count, "a label for each value")?;
        require_codes(labels.of_value, labels.count)?;
        collected(self.values.iter().map(|&value| labels.of_value[value as usize]))
    }

    /// A row for each of `tasks`, which marks the labels that its answers have, or else its gold.
    /// Answers without weight count only where the task has no others.
    pub fn given(&self, labels: Labels, tasks: Range<usize>) -> Result<Vec<bool>> {
        require(tasks.end <= self.tasks(), "tasks of this shard")?;
        let (of_pairs, by_task) = (self.labels(labels)?, self.by_task());
        let mut rows = filled(false, tasks.len() * labels.count)?;
        for (task, row) in tasks.zip(rows.chunks_mut(labels.count.max(1))) {
            if let Some(truth) = by_task.true_label(task, labels) {
                row[truth] = true;
                continue;
            }
            let is_weighed = self.task_weight(task) > 0.0;
            let mark = |pair: usize, weight: f64| {
                row[of_pairs[pair] as usize] |= weight > 0.0 || !is_weighed
            };
            by_task.answers(task).each(mark);
        }
        Ok(rows)
    }

    /// Splits `count` tasks or patterns into runs for the threads, with about `answers` answers or
    /// more in each. The runs do not depend on the number of threads, and so neither do their sums.
    pub fn parts(
        &self,
        count: usize,
        answers: usize,
    ) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let parts = (self.answers.len() / answers).clamp(1, MOST_PARTS);
        ranges(count, count.div_ceil(parts).max(1))
    }

    /// By pair: how many tasks with a `reference` label have it, and in how many it is that label.
    /// Without `reference`, the gold is used.
    pub fn agreement(&self, labels: Labels, reference: Option<&[u32]>) -> Result<[Vec<f64>; 2]> {
        require(reference.is_none_or(|it| it.len() == self.tasks()), "a label for each task")?;
        let given = self.labels(labels)?;
        // By pair: the last task that had it, and the two counts.
        let mut counts = filled([UNKNOWN, 0, 0], self.pairs())?;
        for task in 0..self.tasks() {
            let known = reference.map(|labels| labels[task] as usize);
            let Some(label) = known.or_else(|| self.by_task().true_label(task, labels)) else {
                continue;
            };
            for &pair in &self.answers[self.by_task().span(task)] {
                let [last, judged, right] = &mut counts[pair as usize];
                let is_new = u32::from(*last != task as u32);
                *last = task as u32;
                *judged += is_new;
                *right += is_new & u32::from(given[pair as usize] as usize == label);
            }
        }
        Ok([1, 2].map(|column| counts.iter().map(|it| f64::from(it[column])).collect()))
    }
}
