//! The two fitted forests: one scores disputed words, and one predicts a task's error.

use serde::Deserialize;

use super::features::{self, Features};
use super::forest::Forest;
use super::network::Network;
use super::risk::{self, Risk};
use crate::error::{Error, Result, require};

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
        ranks.into_iter().map(confidence).collect()
    }

    /// Sets each candidate's probability, a softmax over its slot's scores. `rows` are the
    /// features of the scored candidates.
    pub(super) fn score(&self, rows: &[Features], network: &mut Network, scores: &mut Vec<f32>) {
        self.candidates.score::<{ features::WIDTH }>(bytemuck::cast_slice(rows), scores);
        let mut scores = scores.as_mut_slice();
        for slot in 0..network.len() {
            let (scored, all) = (features::scored(network, slot), network.candidates_of(slot));
            let candidates = &mut network.candidates[all];
            if scored.is_empty() {
                // The cube gives a lone dissenter about the chance that the trees would.
                let total: f32 = candidates.iter().map(|it| it.weight.powi(3)).sum();
                candidates.iter_mut().for_each(|it| it.probability = it.weight.powi(3) / total);
                continue;
            }
            let scores =
                scores.split_off_mut(..scored.len()).expect("one score a scored candidate");
            for (score, candidate) in scores.iter_mut().zip(&*candidates) {
                *score += self.vote_power * libm::logf(candidate.weight);
            }
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            scores.iter_mut().for_each(|score| *score = libm::expf(*score - top));
            let total: f32 = scores.iter().sum();
            for (k, candidate) in candidates.iter_mut().enumerate() {
                candidate.probability = scores.get(k).map_or(0.0, |odds| odds / total);
            }
        }
    }
}
