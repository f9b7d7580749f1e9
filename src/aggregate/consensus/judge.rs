//! One thread's work on one task at a time: weigh, align, score, and say how sure it is.

use std::ops::Range;

use serde::Deserialize;

use super::Shard;
use super::corpus::{Corpus, Terms};
use super::features::{self, Describer, Scene, WIDTH};
use super::forest::Forest;
use super::network::Network;
use super::task::Task;
use super::trust::Trust;
use crate::aggregate::slots::GAP;
use crate::error::{Error, Result};
use crate::parallel::Pool;

pub const RISK_NAMES: [&str; 8] = [
    "doubt",
    "disagreement",
    "least_distance",
    "words",
    "answers",
    "best_error_rate",
    "mean_error_rate",
    "unseen_words",
];

/// The fitted part of Consensus.
#[derive(Deserialize)]
pub struct Model {
    /// A candidate's score is the forest's plus this times the log of its weight. The trees are
    /// flat outside their data; this term keeps a far heavier candidate ahead.
    vote_power: f32,
    candidates: Forest,
    /// Predicts a task's word error rate.
    risk: Forest,
}

impl Model {
    pub fn from_json(json: &str) -> Result<Self> {
        let model: Self =
            serde_json::from_str(json).map_err(|error| Error::Invalid(error.to_string()))?;
        model.candidates.check(features::NAMES)?;
        model.risk.check(&RISK_NAMES)?;
        Ok(model)
    }

    pub fn confidences(&self, risks: &[[f32; RISK_NAMES.len()]]) -> Vec<f32> {
        let mut errors = Vec::new();
        self.risk.score(risks, &mut errors);
        errors.into_iter().map(|error| (1.0 - error).clamp(0.0, 1.0)).collect()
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

    /// The features of [`RISK_NAMES`], after scoring.
    pub fn risk(&self, shard: &Shard, corpus: Corpus) -> [f32; RISK_NAMES.len()] {
        let Self { task, trust, network, terms, .. } = self;
        let (mut doubt, mut disagreement, mut words, mut unseen) = (0.0, 0.0, 0.0f32, 0.0);
        for winner in network.winners.iter().map(|&winner| &network.candidates[winner]) {
            doubt += 1.0 - winner.probability;
            disagreement += (1.0 - winner.weight).max(0.0);
            if winner.word != GAP {
                let hash = task.vocabulary.words[winner.word as usize].hash;
                words += 1.0;
                unseen += f32::from(corpus.elsewhere(hash, terms).agreed == 0);
            }
        }
        let rates =
            task.answers.iter().map(|answer| shard.traits[answer.worker as usize].error_rate);
        [
            doubt / words.max(1.0),
            disagreement / words.max(1.0),
            self.select().map_or(1.0, |(_, risk)| risk),
            words,
            task.answers.iter().map(|answer| answer.vote).sum(),
            rates.clone().fold(1.0, f32::min),
            rates.zip(&trust.weights).map(|(rate, weight)| rate * weight).sum(),
            unseen / words.max(1.0),
        ]
    }
}
