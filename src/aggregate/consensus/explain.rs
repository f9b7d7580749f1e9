//! The details of a task's vote, for people to read and for the script that fits the model.

use super::corpus::Corpus;
use super::features;
use super::model::Model;
use super::passes::map_tasks;
use super::risk::Risk;
use super::shard::Shard;
use super::solver::TaskSolver;
use crate::aggregate::align::{Aligner, Costs, Step};
use crate::aggregate::slots::GAP;
use crate::error::{Result, require};
use crate::parallel::Pool;

pub struct Explanation {
    /// Each answer that voted: its row and its share of the weight.
    pub answers: Vec<(u32, f32)>,
    /// Each word written: its answer, its slot, its spelling, and its place in `candidates`.
    pub words: Vec<(u32, usize, String, u32)>,
    /// Each candidate: its slot, its best spelling, its probability, and whether it won.
    pub candidates: Vec<(usize, String, f32, bool)>,
}

/// Rows to learn from.
#[derive(Default)]
pub struct Examples {
    pub candidates: Vec<f32>,
    /// For each row of `candidates`: its task, its slot, and 1 if it is the true word.
    pub labels: Vec<u32>,
    pub risks: Vec<f32>,
}

impl Shard<'_> {
    pub fn explain(
        &self,
        pool: &Pool,
        task: usize,
        corpus: Corpus,
        model: &Model,
    ) -> Result<Explanation> {
        self.check()?;
        require(task < self.groups.len(), "a task of this shard")?;
        let mut solver = TaskSolver::default();
        solver.load(pool, self, task)?;
        if solver.task.answers.is_empty() || self.selects {
            solver.align(pool)?;
        } else {
            solver.describe(pool, self, corpus)?;
            solver.vote(pool, self, corpus, model)?;
        }
        let TaskSolver { task, weighting, network, .. } = &solver;
        let answers =
            task.answers.iter().map(|answer| answer.row).zip(weighting.weights.clone()).collect();
        let (mut words, mut candidates) = (Vec::new(), Vec::new());
        for slot in 0..network.len() {
            pool.check()?;
            // Each candidate is shown as its most trusted supporter wrote it.
            let first = candidates.len();
            let mut heaviest = vec![0.0; network.candidates_of(slot).len()];
            candidates.extend(network.candidates_of(slot).map(|candidate| {
                let probability = network.candidates[candidate].probability;
                (slot, String::new(), probability, candidate == network.winners[slot])
            }));
            for vote in network.votes_of(slot) {
                let (answer, candidate) = (vote.answer as usize, vote.candidate as usize);
                let (spelling, _) = task.spelling(answer, vote.token as usize);
                words.push((vote.answer, slot, spelling.to_owned(), vote.candidate));
                if weighting.weights[answer] > heaviest[candidate - first] {
                    heaviest[candidate - first] = weighting.weights[answer];
                    candidates[candidate].1 = spelling.to_owned();
                }
            }
            if let Some(vote) = solver.wording.source(slot) {
                let (spelling, _) = task.spelling(vote.answer as usize, vote.token as usize);
                candidates[vote.candidate as usize].1 = spelling.to_owned();
            }
        }
        Ok(Explanation { answers, words, candidates })
    }

    /// The features of every task, labelled by its truth, which plays no other part here.
    pub fn examples(
        &self,
        pool: &Pool,
        corpus: Corpus,
        model: Option<&Model>,
    ) -> Result<Vec<Examples>> {
        map_tasks(pool, self, |solver, task, found: &mut Examples| {
            solver.describe(pool, self, corpus)?;
            found.candidates.extend_from_slice(bytemuck::cast_slice(&solver.features.rows));
            for (slot, word) in true_words(pool, solver)?.into_iter().enumerate() {
                for candidate in &solver.network.candidates[features::scored(&solver.network, slot)]
                {
                    found.labels.extend([
                        task as u32,
                        slot as u32,
                        u32::from(candidate.word == word),
                    ]);
                }
            }
            if let Some(model) = model {
                let risk = match solver.task.answers.is_empty() {
                    true => Risk::default(),
                    false => solver.vote(pool, self, corpus, model)?.0,
                };
                found.risks.extend_from_slice(bytemuck::cast_slice(&[risk]));
            }
            Ok(())
        })
    }
}

/// The true word of each slot, on the path with the fewest errors and then the most weight.
fn true_words(pool: &Pool, solver: &TaskSolver) -> Result<Vec<u32>> {
    const ERROR: u32 = 1000;
    let slots = &solver.network.slots;
    let truth =
        solver.truth.as_ref().map_or(&[][..], |(_, tokens)| &solver.task.words[tokens.clone()]);
    let cost = |weight: f64| if weight > 0.0 { (50.0 * (1.0 - weight)) as u32 } else { ERROR };
    let skip: Vec<u32> = (0..slots.order.len()).map(|at| cost(slots.at(at).gap_weight)).collect();
    let place = |word: usize, out: &mut [u32]| {
        out.fill(ERROR);
        slots.for_each_holding(truth[word], |position, weight| out[position] = cost(weight));
    };
    let costs = Costs { words: truth.len(), skip: &skip, insert: ERROR, place };
    let mut path = Vec::new();
    Aligner::default().align(pool, &costs, &mut path)?;
    let mut words = truth.iter().copied();
    let of_step = |step| match step {
        Step::Place => words.next(),
        Step::Skip => Some(GAP),
        Step::Insert => words.next().and(None),
    };
    Ok(path.into_iter().filter_map(of_step).collect())
}
