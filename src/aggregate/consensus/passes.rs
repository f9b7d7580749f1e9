//! The three passes over a shard. Between them, only the job's global state is kept.
//!
//! 1. [`compare_answers`] compares the answers with each other, and lists the words for the corpus.
//! 2. [`first_vote`] votes with the first skills, and compares the answers with that vote.
//! 3. [`decide`] scores each disputed word, and writes the text.

use super::confidence;
use super::corpus::Corpus;
use super::evidence::Evidence;
use super::marks::write_marked;
use super::model::Model;
use super::shard::Shard;
use super::solver::TaskSolver;
use crate::error::Result;
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::TextsBuf;

/// What a pass found in a run of tasks. A pass leaves empty the fields that it does not compute.
#[derive(Default)]
pub struct PassOutput {
    pub evidence: Vec<(u32, Evidence)>,
    pub occurrences: Vec<u64>,
    pub texts: TextsBuf,
    pub marked: TextsBuf,
    pub confidences: Vec<f32>,
}

/// Calls `each` with every task loaded, and gives what each run of tasks found.
pub(super) fn map_tasks<'a, T: Default + Send>(
    pool: &Pool,
    shard: &Shard<'a>,
    each: impl Fn(&mut TaskSolver<'a>, usize, &mut T) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    shard.check()?;
    let size = |&row: &u32| (shard.texts.size(row as usize) + 16).pow(2);
    let cost = |task| shard.groups.rows(task).iter().map(size).sum();
    let runs = ranges_by_cost(shard.groups.len(), 1 << 22, cost).into_iter();
    pool.map_with(runs, TaskSolver::default, |solver, tasks| {
        let mut found = T::default();
        for task in tasks {
            shard.prefetch(task + 1);
            solver.load(pool, shard, task)?;
            each(solver, task, &mut found)?;
        }
        Ok(found)
    })
}

pub fn compare_answers(pool: &Pool, shard: &Shard) -> Result<Vec<PassOutput>> {
    map_tasks(pool, shard, |solver, _, found: &mut PassOutput| {
        if !shard.selects {
            solver.terms.load(&solver.task, shard.corpus_share);
            solver.terms.occurrences(&solver.task).for_each(|it| found.occurrences.push(it));
        }
        solver.measure_workers(pool, None, false, &mut found.evidence)
    })
}

pub fn first_vote(pool: &Pool, shard: &Shard) -> Result<Vec<PassOutput>> {
    map_tasks(pool, shard, |solver, _, found: &mut PassOutput| {
        if shard.selects {
            return solver.measure_workers(pool, None, false, &mut found.evidence);
        }
        solver.align(pool)?;
        let words = solver.network.winning_words();
        solver.measure_workers(pool, Some(&words), true, &mut found.evidence)
    })
}

pub fn decide(
    pool: &Pool,
    shard: &Shard,
    corpus: Corpus,
    model: &Model,
) -> Result<Vec<PassOutput>> {
    let parts = map_tasks(pool, shard, |solver, _, (found, risks): &mut (PassOutput, Vec<_>)| {
        let (mut words, mut confidence) = (Vec::new(), 0.0);
        if let Some((truth, _)) = solver.truth {
            found.texts.push(truth);
            confidence = 1.0;
        } else if solver.task.answers.is_empty() {
            found.texts.push("");
        } else if shard.selects {
            let answer;
            (answer, confidence) = solver.select(shard);
            found.texts.push(solver.task.answers[answer].text);
            words.extend(solver.task.words_of(answer));
        } else {
            solver.describe(pool, shard, corpus)?;
            let (risk, bounds) = solver.vote(pool, shard, corpus, model)?;
            found.texts.push(&solver.text);
            (words, confidence) = (solver.network.winning_words(), bounds.most);
            risks.push(((found.confidences.len(), bounds.least), risk));
        }
        if shard.marks_doubt && risks.last().is_some_and(|it| it.0.0 == found.confidences.len()) {
            let most = confidence::most_for_answers(&solver.task, shard.profiles);
            found.marked.push_with(|out| write_marked(&solver.text, &solver.network, most, out));
        } else if shard.marks_doubt {
            found.marked.push(found.texts.view().get(found.confidences.len()));
        }
        found.confidences.push(confidence);
        solver.measure_workers(pool, Some(&words), false, &mut found.evidence)
    })?;
    // The trees are much faster on many tasks at once.
    pool.map(parts.into_iter(), |(mut found, risks)| {
        let (tasks, risks): (Vec<(usize, f32)>, Vec<_>) = risks.into_iter().unzip();
        for ((task, least), confidence) in tasks.into_iter().zip(model.confidences(&risks)) {
            found.confidences[task] = found.confidences[task].min(confidence.max(least));
        }
        Ok(found)
    })
}
