//! The inside of a decision: for people to read, and for the script that fits the model.

use super::corpus::Corpus;
use super::judge::{Judge, Model};
use super::risk::Risk;
use super::{Shard, features, wording};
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
        let mut judge = Judge::default();
        judge.load(pool, self, task)?;
        judge.align(pool)?;
        if !self.selects {
            judge.describe(pool, self, corpus)?;
            judge.score(model);
        }
        let Judge { task, trust, network, .. } = &judge;
        let answers =
            task.answers.iter().map(|answer| answer.row).zip(trust.weights.clone()).collect();
        let (mut words, mut candidates) = (Vec::new(), Vec::new());
        for slot in 0..network.len() {
            let mut votes = network.votes_of(slot).iter();
            words.extend(votes.by_ref().map(|vote| {
                let (spelling, _) = task.spelling(vote.answer as usize, vote.token as usize);
                (vote.answer, slot, spelling.to_owned(), vote.candidate)
            }));
            for candidate in network.candidates_of(slot) {
                pool.check()?;
                let (spelling, _) =
                    wording::best_spelling(task, network, &trust.weights, slot, candidate);
                let probability = network.candidates[candidate].probability;
                candidates.push((
                    slot,
                    spelling.to_owned(),
                    probability,
                    candidate == network.winners[slot],
                ));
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
        self.map_tasks(pool, |judge, task, found: &mut Examples| {
            judge.align(pool)?;
            judge.describe(pool, self, corpus)?;
            found.candidates.extend_from_slice(bytemuck::cast_slice(&judge.describer.rows));
            for (slot, word) in true_words(pool, judge)?.into_iter().enumerate() {
                for candidate in &judge.network.candidates[features::scored(&judge.network, slot)] {
                    found.labels.extend([
                        task as u32,
                        slot as u32,
                        u32::from(candidate.word == word),
                    ]);
                }
            }
            if let Some(model) = model {
                judge.score(model);
                found
                    .risks
                    .extend_from_slice(bytemuck::cast_slice(&[Risk::of(judge, self, corpus)]));
            }
            Ok(())
        })
    }
}

/// The true word of each slot, on the path with the fewest errors and then the most weight.
fn true_words(pool: &Pool, judge: &Judge) -> Result<Vec<u32>> {
    const ERROR: u32 = 1000;
    let slots = &judge.network.slots;
    let truth =
        judge.truth.as_ref().map_or(&[][..], |(_, tokens)| &judge.task.words[tokens.clone()]);
    let cost = |weight: f64| if weight > 0.0 { (50.0 * (1.0 - weight)) as u32 } else { ERROR };
    let skip: Vec<u32> = (0..slots.order.len()).map(|at| cost(slots.at(at).gap_weight)).collect();
    let place = |word: usize, first: usize, out: &mut [u32]| {
        out.fill(ERROR);
        slots.for_each_holding(truth[word], |position, weight| {
            if let Some(out) = out.get_mut(position.wrapping_sub(first)) {
                *out = cost(weight);
            }
        });
    };
    let costs = Costs { words: truth.len(), skip: &skip, leading_skip: None, insert: ERROR, place };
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
