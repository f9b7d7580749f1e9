//! Joins the judgments of many shards. They take a few bytes an answer, so they fit in memory long
//! after the answers do not, and a round then needs no table of pairs for each shard.

use hashbrown::HashMap;

use super::judgments::{Judgments, Pattern, UNKNOWN};
use crate::error::{Result, require};
use crate::memory::{collected, filled, make_room};
use crate::ragged::require_codes;

/// Until [`Pooling::finish`], pairs are numbered in the order in which they were met.
#[derive(Default)]
pub struct Pooling {
    all: Judgments,
    pairs: HashMap<[u32; 2], u32>,
}

fn extend<T>(values: &mut Vec<T>, more: impl ExactSizeIterator<Item = T>) -> Result<()> {
    make_room(values, more.len())?;
    values.extend(more);
    Ok(())
}

impl Pooling {
    /// `values` has the code in the whole job for each of the shard's values.
    pub fn add(&mut self, shard: &Judgments, values: &[u32]) -> Result<()> {
        let all = &mut self.all;
        let (rows, tasks) = (all.answers.len(), all.tasks());
        require(values.len() == shard.value_count, "a code for each value")?;
        require(rows + shard.answers.len() < u32::MAX as usize, "under 2^32 rows")?;
        let pairs = collected(shard.workers.iter().zip(&shard.values).map(|(&worker, &value)| {
            let new = self.pairs.len() as u32;
            *self.pairs.entry([worker, values[value as usize]]).or_insert(new)
        }))?;
        extend(&mut all.answers, shard.answers.iter().map(|&pair| pairs[pair as usize]))?;
        extend(&mut all.starts, shard.starts[1..].iter().map(|start| start + rows as u32))?;
        if !shard.weights.is_empty() {
            all.weights.resize(rows, 1.0);
            extend(&mut all.weights, shard.weights.iter().copied())?;
        }
        if !shard.truths.is_empty() {
            all.truths.resize(tasks, UNKNOWN);
            let code = |&truth: &u32| values.get(truth as usize).copied().unwrap_or(UNKNOWN);
            extend(&mut all.truths, shard.truths.iter().map(code))?;
        }
        let moved = |it: &Pattern| Pattern { task: it.task + tasks as u32, ..*it };
        extend(&mut all.patterns, shard.patterns.iter().map(moved))?;
        extend(&mut all.repeats, shard.repeats.iter().map(|it| it.map(|task| task + tasks as u32)))
    }

    /// `values` has the final code of each value.
    pub fn finish(self, values: &[u32]) -> Result<Judgments> {
        let Self { mut all, pairs } = self;
        require_codes(values, values.len())?;
        require(pairs.keys().all(|it| (it[1] as usize) < values.len()), "a code for each value")?;
        let recoded =
            |([worker, value], pair): ([u32; 2], u32)| [worker, values[value as usize], pair];
        let mut pairs = collected(pairs.into_iter().map(recoded))?;
        pairs.sort_unstable();
        let mut ranks = filled(0, pairs.len())?;
        (0..).zip(&pairs).for_each(|(rank, it)| ranks[it[2] as usize] = rank);
        all.answers.iter_mut().for_each(|pair| *pair = ranks[*pair as usize]);
        all.truths
            .iter_mut()
            .for_each(|it| *it = values.get(*it as usize).copied().unwrap_or(UNKNOWN));
        if !all.weights.is_empty() {
            all.weights.resize(all.answers.len(), 1.0);
        }
        if !all.truths.is_empty() {
            all.truths.resize(all.tasks(), UNKNOWN);
        }
        [all.workers, all.values] = [0, 1].map(|at| pairs.iter().map(|it| it[at]).collect());
        all.value_count = values.len();
        Ok(all)
    }
}
