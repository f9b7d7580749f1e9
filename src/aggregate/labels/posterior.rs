//! Each task's probabilities of the labels, and their sums by pair: the E step of every method.

use std::array::from_fn;
use std::ops::Range;

use super::judgments::{Answers, ByTask, Judgments, Labels, Pattern};
use super::rows::{add_scaled, add_to, cells, with_width};
use super::softmax::{exp, lowered, softmax};
use crate::error::{Result, require};
use crate::memory::{with_room, zeros};
use crate::parallel::{Pool, ranges};
use crate::simd::prefetch;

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

/// Adds a table's row for each of a task's answers to `sums`.
#[inline(always)]
fn add_rows(sums: &mut [f64], answers: Answers, table: &[f64], row: impl Fn(usize) -> usize) {
    answers.each(
        #[inline(always)]
        |pair, weight| add_scaled(sums, weight, &table[cells(row(pair), sums.len())]),
    );
}

/// The reverse of [`add_rows`].
#[inline(always)]
fn add_to_rows(own: &[f64], answers: Answers, table: &mut [f64], row: impl Fn(usize) -> usize) {
    answers.each(
        #[inline(always)]
        |pair, weight| add_scaled(&mut table[cells(row(pair), own.len())], weight, own),
    );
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
/// A table with more cells is read from main memory, so its rows are asked for early.
const MOST_IN_CACHE: usize = 1 << 17;
/// A pass over fewer cells (answers times states) is over before another thread can help.
const LEAST_PART: usize = 1 << 17;
/// A task has too few states for SIMD, so this many tasks go side by side.
const LANES: usize = 8;
type Lanes = [f64; LANES];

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

    /// The fewest answers that are worth a thread of their own.
    fn least_part(&self) -> usize {
        LEAST_PART.div_ceil(self.scores.prior.len().max(1))
    }

    fn cells(&self) -> usize {
        let Scores { labels, prior, by_label, .. } = self.scores;
        prior.len() * if by_label { labels.count } else { self.given.len() }
    }

    /// Fills `states` with a task's scores.
    #[inline(always)]
    fn score(&self, task: usize, states: &mut [f64]) {
        let (Scores { labels, prior, table, bonus, .. }, width) = (self.scores, states.len());
        let (answers, given) = (self.tasks.answers(task), &self.given[..]);
        states.copy_from_slice(&prior[..width]);
        match self.scores.by_label {
            _ if table.is_empty() => {}
            true => add_rows(states, answers, table, |pair| given[pair] as usize),
            false => add_rows(states, answers, table, |pair| pair),
        }
        if !self.bonus_rows.is_empty() {
            add_rows(states, answers, &self.bonus_rows, |pair| pair);
        } else if width > MOST_IN_REGISTERS && !bonus.is_empty() {
            answers.each(|pair, weight| states[given[pair] as usize] += weight * bonus[pair]);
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

    /// Fills a lane of `block` with the scores of each of `tasks`.
    #[inline(always)]
    fn score_block(
        &self,
        tasks: impl Iterator<Item = usize>,
        states: &mut [f64],
        block: &mut [Lanes],
    ) {
        for (lane, task) in (0..LANES).zip(tasks) {
            self.score(task, states);
            for (lanes, &score) in block.iter_mut().zip(&*states) {
                lanes[lane] = score;
            }
        }
    }

    /// Calls `each` for every `LANES` of the tasks, with their probabilities by state.
    #[inline(never)]
    fn each_block(
        &self,
        mut tasks: impl ExactSizeIterator<Item = usize>,
        mut each: impl FnMut(&[Lanes]),
    ) {
        with_width!(states = self.scores.prior.len(), {
            let block = &mut vec![[0.0; LANES]; states.len()][..states.len()];
            while tasks.len() > 0 {
                self.score_block(&mut tasks, states, block);
                if self.scores.is_vote {
                    shares(block, self.scores.labels.count);
                } else {
                    softmax(block);
                }
                each(block);
            }
        });
    }

    #[inline(never)]
    fn sum(&self, patterns: &[Pattern], sums: &mut Sums) {
        with_width!(states = self.scores.prior.len(), self.sum_states(patterns, sums, states));
    }

    #[inline(always)]
    fn sum_states(&self, patterns: &[Pattern], sums: &mut Sums, states: &mut [f64]) {
        let mut room = vec![[0.0; LANES]; 5 * states.len()];
        let (scores, room) = room.split_at_mut(states.len());
        let (block, room) = room.split_at_mut(states.len());
        let (rows, room) = room.split_at_mut(states.len());
        let (by_tasks, by_answers) = room.split_at_mut(states.len());
        // Logarithms are slow, so the totals of lone tasks are multiplied first.
        let (mut top_sums, mut depths, mut products) = ([0.0; LANES], [0.0; LANES], [1.0; LANES]);
        let mut logs = 0.0;
        let mut ahead = patterns.chunks(LANES).skip(1);
        for patterns in patterns.chunks(LANES) {
            if self.cells() > MOST_IN_CACHE && !self.scores.by_label {
                self.prefetch_rows(ahead.next().unwrap_or_default(), &sums.counts, states.len());
            }
            self.score_block(patterns.iter().map(|it| it.task as usize), states, scores);
            let (mut counts, mut sizes) = ([0.0; LANES], [0.0; LANES]);
            for (lane, pattern) in (0..LANES).zip(patterns) {
                counts[lane] = pattern.count.into();
                sizes[lane] = (self.tasks.span(pattern.task as usize).len() as u32).into();
            }
            block.copy_from_slice(scores);
            if self.scores.is_vote {
                shares(block, self.scores.labels.count);
            } else {
                let (tops, totals) = softmax(block);
                top_sums = from_fn(|it| top_sums[it] + counts[it] * tops[it]);
                products =
                    from_fn(|it| products[it] * if counts[it] == 1.0 { totals[it] } else { 1.0 });
                for lane in (0..LANES).filter(|&lane| counts[lane] > 1.0) {
                    logs += counts[lane] * libm::log(totals[lane]);
                }
                for (own, score) in block.iter().zip(&*scores) {
                    depths = from_fn(|it| {
                        depths[it] - counts[it] * own[it] * lowered(score[it], tops[it])
                    });
                }
            }
            for ((own, tasks), answers) in
                block.iter_mut().zip(&mut *by_tasks).zip(&mut *by_answers)
            {
                *own = from_fn(|it| own[it] * counts[it]);
                *tasks = from_fn(|it| tasks[it] + own[it]);
                *answers = from_fn(|it| answers[it] + sizes[it] * own[it]);
            }
            self.add_by_pair(patterns, block, rows.as_flattened_mut(), sums, states);
        }
        logs += products.map(libm::log).iter().sum::<f64>();
        sums.log_likelihood += top_sums.iter().sum::<f64>() + logs;
        sums.entropy += depths.iter().sum::<f64>() + logs;
        for (totals, more) in [(&mut sums.states, by_tasks), (&mut sums.answers, by_answers)] {
            totals.iter_mut().zip(more).for_each(|(total, it)| *total += it.iter().sum::<f64>());
        }
    }

    #[inline(always)]
    fn prefetch_rows(&self, patterns: &[Pattern], counts: &[f64], width: usize) {
        for table in [self.scores.table, counts].into_iter().filter(|it| !it.is_empty()) {
            for pattern in patterns {
                self.tasks.answers(pattern.task as usize).each(|pair, _| {
                    prefetch(table.as_ptr().wrapping_add(pair * width));
                    prefetch(table.as_ptr().wrapping_add((pair + 1) * width - 1));
                });
            }
        }
    }

    #[inline(always)]
    fn add_by_pair(
        &self,
        patterns: &[Pattern],
        block: &[Lanes],
        rows: &mut [f64],
        sums: &mut Sums,
        states: &mut [f64],
    ) {
        let (counts, right, given) = (&mut sums.counts[..], &mut sums.right[..], &self.given[..]);
        for (state, lanes) in block.iter().enumerate() {
            for lane in 0..LANES {
                rows[lane * block.len() + state] = lanes[lane];
            }
        }
        for (pattern, own) in patterns.iter().zip(rows.chunks_exact(block.len())) {
            let answers = self.tasks.answers(pattern.task as usize);
            states.copy_from_slice(own);
            match self.scores.by_label {
                _ if counts.is_empty() => {}
                true => add_to_rows(states, answers, counts, |pair| given[pair] as usize),
                false => add_to_rows(states, answers, counts, |pair| pair),
            }
            if !right.is_empty() {
                answers.each(|pair, weight| right[pair] += weight * own[given[pair] as usize]);
            }
        }
    }
}

/// Turns the votes for the labels into shares. With two subtypes, a label's share goes mostly to
/// the first if it is small, and to the second if it is large: the disputed and the clear tasks.
#[inline(always)]
fn shares(states: &mut [Lanes], labels: usize) {
    let mut totals = [0.0; LANES];
    for votes in &*states {
        totals = from_fn(|it| totals[it] + votes[it]);
    }
    for (state, votes) in states.iter_mut().enumerate() {
        let even = f64::from(state < labels) / labels as f64;
        *votes = from_fn(|it| if totals[it] > 0.0 { votes[it] / totals[it] } else { even });
    }
    let (first, second) = states.split_at_mut(labels);
    for (disputed, clear) in first.as_flattened_mut().iter_mut().zip(second.as_flattened_mut()) {
        let share = *disputed;
        let low = exp(-2.0 * share * share) + 0.001;
        let high = exp(-2.0 * (1.0 - share) * (1.0 - share)) + 0.001;
        (*disputed, *clear) = (share * low / (low + high), share * high / (low + high));
    }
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
    // A part must also be worth adding up its sums.
    let least = pass.least_part().max(cells + pairs);
    let mut parts = pool.map(judgments.parts(judgments.patterns.len(), least), |part| {
        let mut sums = empty()?;
        // A total is at most the number of states, so the product of 64 cannot overflow.
        for patterns in judgments.patterns[part].chunks(64 * LANES) {
            pool.check()?;
            pass.sum(patterns, &mut sums);
        }
        Ok(sums)
    })?;
    if let Some((total, others)) = parts.split_first_mut() {
        pool.map(
            ranges(cells, LEAST_PART).zip(total.counts.chunks_mut(LEAST_PART)),
            |(at, sums)| {
                others.iter().for_each(|part| add_to(sums, &part.counts[at.clone()]));
                Ok(())
            },
        )?;
    }
    let total = parts.into_iter().reduce(|mut total, part| {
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
        let mut rows = rows.chunks_mut(LANES * labels);
        pass.each_block(
            tasks.start + run.start..tasks.start + run.end,
            #[inline(always)]
            |block| {
                let rows = rows.next().unwrap_or_default().chunks_exact_mut(labels);
                for (lane, row) in (0..LANES).zip(rows) {
                    for subtype in block.chunks(labels) {
                        row.iter_mut().zip(subtype).for_each(|(sum, lanes)| *sum += lanes[lane]);
                    }
                }
            },
        );
        Ok(())
    })?;
    Ok(rows)
}

/// Each task's likeliest label, the first in a tie, and its probability. There is one subtype.
pub fn winners(pool: &Pool, judgments: &Judgments, scores: Scores) -> Result<(Vec<u32>, Vec<f64>)> {
    let pass = Pass::new(judgments, scores)?;
    let least = pass.least_part();
    let size = judgments.parts(judgments.patterns.len(), least).next().map_or(1, |part| part.len());
    let runs = pool.map(judgments.patterns.chunks(size.min(least)), |patterns| {
        let mut found = with_room(patterns.len().div_ceil(LANES))?;
        pass.each_block(
            patterns.iter().map(|pattern| pattern.task as usize),
            #[inline(always)]
            |block| {
                let (mut best, mut most) = ([0u32; LANES], [-1.0; LANES]);
                for (state, own) in (0..).zip(block) {
                    best = from_fn(|it| if own[it] > most[it] { state } else { best[it] });
                    most = from_fn(|it| if own[it] > most[it] { own[it] } else { most[it] });
                }
                found.push((best, most));
            },
        );
        Ok((patterns, found))
    })?;
    let (mut labels, mut chances) = (zeros(judgments.tasks())?, zeros(judgments.tasks())?);
    for (patterns, (best, most)) in runs.iter().flat_map(|run| run.0.chunks(LANES).zip(&run.1)) {
        for (lane, task) in (0..LANES).zip(patterns.iter().map(|it| it.task as usize)) {
            (labels[task], chances[task]) = (best[lane], most[lane]);
        }
    }
    for [task, first] in judgments.repeats.iter().map(|both| both.map(|task| task as usize)) {
        (labels[task], chances[task]) = (labels[first], chances[first]);
    }
    Ok((labels, chances))
}
