//! One thread's work on one task at a time: weigh, align, score, and say how sure it is.

use std::ops::Range;

use serde::Deserialize;

use super::Shard;
use super::corpus::{Corpus, Terms};
use super::features::{self, Describer, Scene, WIDTH};
use super::forest::Forest;
use super::network::Network;
use super::risk::{self, Risk};
use super::task::Task;
use super::trust::Trust;
use crate::error::{Error, Result, require};
use crate::parallel::Pool;

/// The fitted part of Consensus.
#[derive(Deserialize)]
pub struct Model {
    /// A candidate's score is the forest's plus this times the log of its weight. The trees are
    /// flat outside their data; this term keeps a far heavier candidate ahead.
    vote_power: f32,
    candidates: Forest,
    /// Predicts where a task's word error rate ranks among tasks, which a few hopeless tasks
    /// cannot dominate as they would the rate itself.
    risk: Forest,
    /// Rising pairs of that rank and the mean rate that goes with it.
    calibration: Vec<(f32, f32)>,
}

impl Model {
    pub fn from_json(json: &str) -> Result<Self> {
        let model: Self =
            serde_json::from_str(json).map_err(|error| Error::Invalid(error.to_string()))?;
        model.candidates.check(features::NAMES)?;
        model.risk.check(risk::NAMES)?;
        require(model.calibration.len() >= 2, "two calibration points")?;
        Ok(model)
    }

    pub fn confidences(&self, risks: &[Risk]) -> Vec<f32> {
        let mut ranks = Vec::new();
        self.risk.score::<{ risk::NAMES.len() }>(bytemuck::cast_slice(risks), &mut ranks);
        let confidence = |rank: f32| {
            let inner = &self.calibration[1..self.calibration.len() - 1];
            let segment = inner.partition_point(|(start, _)| *start < rank);
            let (low, high) = (self.calibration[segment], self.calibration[segment + 1]);
            (1.0 - low.1 - (high.1 - low.1) * (rank - low.0) / (high.0 - low.0)).clamp(0.0, 1.0)
        };
        // The curve is flat past the worst tasks that it was fitted on. The scorer's doubt is not.
        let capped = |(rank, risk): (f32, &Risk)| confidence(rank).min((1.0 - risk.doubt).max(0.0));
        ranks.into_iter().zip(risks).map(capped).collect()
    }
}

#[derive(Default)]
pub struct Judge<'a> {
    pub task: Task<'a>,
    pub trust: Trust,
    pub network: Network,
    pub terms: Terms,
    pub describer: Describer,
    /// The true text and its tokens, if known.
    pub truth: Option<(&'a str, Range<usize>)>,
    scores: Vec<f32>,
}

impl<'a> Judge<'a> {
    pub fn load(&mut self, pool: &Pool, shard: &Shard<'a>, task: usize) -> Result<()> {
        let answer = |&row: &u32| (row, shard.workers[row as usize], shard.texts.get(row as usize));
        let counts = |(_, worker, _): &(u32, u32, &str)| shard.traits[*worker as usize].prior > 0.0;
        self.task.load(shard.groups.rows(task).iter().map(answer).filter(counts));
        self.truth = shard.truth(task).map(|text| (text, self.task.read(text)));
        self.trust.weigh(pool, &self.task, shard.traits)
    }

    pub fn align(&mut self, pool: &Pool) -> Result<()> {
        self.network.build(pool, &self.task, &self.trust.weights)
    }

    /// The answer nearest to the others, by weight, and its expected distance to them.
    pub fn select(&self) -> Option<(usize, f32)> {
        let heavier = |a: usize, b: usize| self.trust.weights[b].total_cmp(&self.trust.weights[a]);
        self.trust.risks().enumerate().min_by(|a, b| a.1.total_cmp(&b.1).then(heavier(a.0, b.0)))
    }

    pub fn describe(&mut self, pool: &Pool, shard: &Shard, corpus: Corpus) -> Result<()> {
        self.terms.load(&self.task, shard.corpus_share);
        let Self { task, trust, network, terms, .. } = self;
        let scene = Scene { task, trust, network, traits: shard.traits, corpus, terms };
        self.describer.describe(pool, &scene)
    }

    /// Replaces the vote's shares and winners with a softmax over the model's scores.
    pub fn score(&mut self, model: &Model) {
        let rows: &[[f32; WIDTH]] = bytemuck::cast_slice(&self.describer.rows);
        model.candidates.score(rows, &mut self.scores);
        let mut scores = self.scores.as_mut_slice();
        for slot in 0..self.network.len() {
            let (scored, all) =
                (features::scored(&self.network, slot), self.network.candidates_of(slot));
            let candidates = &mut self.network.candidates[all];
            if scored.is_empty() {
                candidates[0].probability = 1.0;
                continue;
            }
            let scores =
                scores.split_off_mut(..scored.len()).expect("one score a scored candidate");
            for (score, candidate) in scores.iter_mut().zip(&*candidates) {
                *score += model.vote_power * libm::logf(candidate.weight);
            }
            let best = (1..scores.len())
                .fold(0, |best, k| if scores[k] > scores[best] { k } else { best });
            let top = scores[best];
            scores.iter_mut().for_each(|score| *score = libm::expf(*score - top));
            let total: f32 = scores.iter().sum();
            for (k, candidate) in candidates.iter_mut().enumerate() {
                candidate.probability = scores.get(k).map_or(0.0, |odds| odds / total);
            }
            self.network.winners[slot] = scored.start + best;
        }
    }
}
