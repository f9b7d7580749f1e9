//! How much each answer to a task counts: its worker's record, and its distance to the others.

use super::task::Task;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::edit::EditDistance;

/// In a larger task, answers are compared with an even sample of this many, to stay linear.
const MOST_SAMPLED: usize = 16;
/// Keeps the log of a perfect answer's error finite: about one word in a sentence.
const ERROR_FLOOR: f32 = 0.05;
/// The powers of the worker's and the answer's relative error that divide a vote.
const WORKER_POWER: f32 = 1.0;
const ANSWER_POWER: f32 = 0.5;

/// What is known of a worker. Python computes it from the evidence of all shards.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct WorkerProfile {
    /// The caller's weight. Zero leaves the worker out.
    pub prior: f32,
    /// The mean log error, relative to the others who answered the same tasks.
    pub log_error: f32,
    pub error_rate: f32,
    /// The shares of words that it leaves out, and that nobody else wrote.
    pub dropping: f32,
    pub lone_words: f32,
    /// The share of its wrong answers that another worker gave too, as when both paste from
    /// one machine.
    pub copying: f32,
    /// The share of its losing words that another worker wrote too. Where workers err alike, as
    /// when they mishear, agreement proves less.
    pub echoing: f32,
    pub answers: f32,
    /// Its word error rate on the gold tasks, or zero if the job has none.
    pub gold_error: f32,
    /// The share of its words that the others put elsewhere. It is near zero for transcribers,
    /// and higher for people who translate or describe.
    pub reordering: f32,
}

impl WorkerProfile {
    /// The weight of its vote if only the user's weights and gold count.
    pub fn given_weight(&self) -> f32 {
        self.prior / (self.gold_error + ERROR_FLOOR)
    }
}

#[derive(Default)]
pub struct Weighting {
    edit: EditDistance,
    /// The answers that every answer is compared with.
    pub sample: Vec<usize>,
    /// Word edits over the longer length, by answer and then by sampled answer.
    distances: Vec<f32>,
    /// By answer: its weighted mean distance to other workers' answers.
    pub errors: Vec<f32>,
    /// By answer. They sum to one.
    pub weights: Vec<f32>,
    /// By answer: how many answers have the same words, itself included.
    pub copies: Vec<f32>,
}

/// The logs of `errors`, less their mean: a hard task hurts nobody.
pub fn centred_logs(errors: &[f32]) -> Vec<f32> {
    let mut logs: Vec<f32> = errors.iter().map(|error| libm::logf(error + ERROR_FLOOR)).collect();
    let mean = logs.iter().sum::<f32>() / logs.len() as f32;
    logs.iter_mut().for_each(|log| *log -= mean);
    logs
}

impl Weighting {
    pub fn distances(&self, answer: usize) -> &[f32] {
        &self.distances[answer * self.sample.len()..][..self.sample.len()]
    }

    pub fn edits(&mut self, pool: &Pool, task: &Task, a: &[u32], b: &[u32]) -> Result<usize> {
        self.edit.between(pool, a, b, task.vocabulary.words.len())
    }

    pub fn weigh(&mut self, pool: &Pool, task: &Task, profiles: &[WorkerProfile]) -> Result<()> {
        self.compare(pool, task)?;
        self.weights.clear();
        self.weights.extend(task.answers.iter().map(|answer| {
            let worker = &profiles[answer.worker as usize];
            answer.vote
                * answer.weight
                * worker.prior
                * libm::expf(-WORKER_POWER * worker.log_error)
        }));
        self.errors.clear();
        self.copies.clear();
        let scale = task.answers.len() as f32 / self.sample.len() as f32;
        for (index, answer) in task.answers.iter().enumerate() {
            let (mut sum, mut total, mut copies) = (0.0, 0.0, 1.0);
            for (&other, &distance) in self.sample.iter().zip(self.distances(index)) {
                if task.answers[other].worker != answer.worker {
                    sum += self.weights[other] * distance;
                    total += self.weights[other];
                    copies += if distance == 0.0 { scale } else { 0.0 };
                }
            }
            self.errors.push(if total > 0.0 { sum / total } else { 0.0 });
            self.copies.push(copies);
        }
        for (weight, log) in self.weights.iter_mut().zip(centred_logs(&self.errors)) {
            *weight *= libm::expf(-ANSWER_POWER * log);
        }
        let total: f32 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
        Ok(())
    }

    fn compare(&mut self, pool: &Pool, task: &Task) -> Result<()> {
        let (count, sample) = (task.answers.len(), task.answers.len().min(MOST_SAMPLED));
        self.sample.clear();
        self.sample.extend((0..sample).map(|k| (2 * k + 1) * count / (2 * sample)));
        self.distances.clear();
        self.distances.resize(count * sample, 0.0);
        for answer in 0..count {
            if answer % 256 == 255 {
                pool.check()?;
            }
            // When every answer is in the sample, half of the table mirrors the other half.
            for k in 0..if count == sample { answer } else { sample } {
                let (a, b) = (task.words_of(answer), task.words_of(self.sample[k]));
                let distance = self.edits(pool, task, a, b)? as f32 / a.len().max(b.len()) as f32;
                self.distances[answer * sample + k] = distance;
                if count == sample {
                    self.distances[k * sample + answer] = distance;
                }
            }
        }
        Ok(())
    }

    /// An answer's mean distance to all answers, each counted by `weight`.
    pub fn mean_distance(&self, answer: usize, weight: impl Fn(usize) -> f32) -> f32 {
        let pairs = self.sample.iter().zip(self.distances(answer));
        let sum: f32 = pairs.map(|(&other, distance)| weight(other) * distance).sum();
        sum / self.sample.iter().map(|&other| weight(other)).sum::<f32>()
    }

    /// The answer nearest to the others, by weight, and its mean distance to them.
    pub fn most_central(&self) -> Option<(usize, f32)> {
        let distance = |answer| (answer, self.mean_distance(answer, |other| self.weights[other]));
        let heavier = |a: usize, b: usize| self.weights[b].total_cmp(&self.weights[a]);
        let distances = (0..self.weights.len()).map(distance);
        distances.min_by(|a, b| a.1.total_cmp(&b.1).then(heavier(a.0, b.0)))
    }
}
