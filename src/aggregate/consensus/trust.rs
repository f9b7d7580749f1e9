//! How much each answer to a task counts: its worker's record, and its distance to the others.

use super::task::Task;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::edit::EditDistance;

/// In a larger task, answers are compared with an even sample of this many, to stay linear.
const MOST_ANCHORS: usize = 16;
/// Keeps the log of a perfect answer's error finite: about one word in a sentence.
const ERROR_FLOOR: f32 = 0.05;
/// The powers of the worker's and the answer's relative error that divide a vote.
const WORKER_POWER: f32 = 1.0;
const ANSWER_POWER: f32 = 0.5;

/// What is known of a worker. Python computes it from the evidence of all shards.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Traits {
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
}

#[derive(Default)]
pub struct Trust {
    edit: EditDistance,
    /// The answers that all are compared with.
    pub anchors: Vec<usize>,
    /// Word edits over the longer length, by answer and then by anchor.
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

impl Trust {
    pub fn distances(&self, answer: usize) -> &[f32] {
        &self.distances[answer * self.anchors.len()..][..self.anchors.len()]
    }

    pub fn edits(&mut self, pool: &Pool, task: &Task, a: &[u32], b: &[u32]) -> Result<usize> {
        self.edit.between(pool, a, b, task.vocabulary.words.len())
    }

    pub fn weigh(&mut self, pool: &Pool, task: &Task, traits: &[Traits]) -> Result<()> {
        self.compare(pool, task)?;
        self.weights.clear();
        self.weights.extend(task.answers.iter().map(|answer| {
            let worker = &traits[answer.worker as usize];
            answer.vote * worker.prior * libm::expf(-WORKER_POWER * worker.log_error)
        }));
        self.errors.clear();
        self.copies.clear();
        let scale = task.answers.len() as f32 / self.anchors.len() as f32;
        for (index, answer) in task.answers.iter().enumerate() {
            let (mut sum, mut total, mut copies) = (0.0, 0.0, 1.0);
            for (&anchor, &distance) in self.anchors.iter().zip(self.distances(index)) {
                if task.answers[anchor].worker != answer.worker {
                    sum += self.weights[anchor] * distance;
                    total += self.weights[anchor];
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
        let (count, anchors) = (task.answers.len(), task.answers.len().min(MOST_ANCHORS));
        self.anchors.clear();
        self.anchors.extend((0..anchors).map(|k| (2 * k + 1) * count / (2 * anchors)));
        self.distances.clear();
        self.distances.resize(count * anchors, 0.0);
        for answer in 0..count {
            if answer % 256 == 255 {
                pool.check()?;
            }
            // When every answer is an anchor, half of the table mirrors the other half.
            for k in 0..if count == anchors { answer } else { anchors } {
                let (a, b) = (task.words_of(answer), task.words_of(self.anchors[k]));
                let distance = self.edits(pool, task, a, b)? as f32 / a.len().max(b.len()) as f32;
                self.distances[answer * anchors + k] = distance;
                if count == anchors {
                    self.distances[k * anchors + answer] = distance;
                }
            }
        }
        Ok(())
    }

    /// Each answer's expected distance to an answer drawn by weight.
    pub fn risks(&self) -> impl Iterator<Item = f32> {
        let total: f32 = self.anchors.iter().map(|&anchor| self.weights[anchor]).sum();
        (0..self.weights.len()).map(move |answer| {
            let pairs = self.anchors.iter().zip(self.distances(answer));
            pairs.map(|(&anchor, distance)| self.weights[anchor] * distance).sum::<f32>() / total
        })
    }
}
