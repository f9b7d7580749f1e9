//! Consensus on one shard, in three passes that keep nothing but the global state between them.
//!
//! 1. [`Shard::survey`] compares answers with each other, and lists the words for the corpus.
//! 2. [`Shard::review`] votes with the first skills, and compares answers with that vote.
//! 3. [`Shard::decide`] scores each disputed word, and writes the text.

pub mod corpus;
pub mod evidence;
pub mod explain;
pub mod features;
mod forest;
pub mod judge;
mod network;
pub mod risk;
mod task;
pub mod trust;
mod wording;

use self::corpus::Corpus;
use self::evidence::{Evidence, Yardstick};
use self::judge::{Judge, Model};
use self::risk::Risk;
use self::trust::Traits;
use super::align::{self, MAX_WORDS};
use crate::error::{Result, require};
use crate::parallel::{Pool, ranges_by_cost};
use crate::ragged::{Groups, Texts, TextsBuf, require_codes};
use crate::text::spelling::Splitter;

pub struct Shard<'a> {
    pub texts: Texts<'a>,
    pub groups: &'a Groups,
    pub workers: &'a [u32],
    /// For each task, its row in `truths` or any number past their end. Empty if none is known.
    pub truth_of_task: &'a [u32],
    pub truths: Texts<'a>,
    pub traits: &'a [Traits],
    pub corpus_share: f64,
    /// Return one worker's whole answer instead of voting word by word.
    pub selects: bool,
}

/// What a pass found. Each pass fills what it has.
#[derive(Default)]
pub struct Findings {
    pub evidence: Vec<(u32, Evidence)>,
    pub sightings: Vec<u64>,
    pub texts: TextsBuf,
    pub confidences: Vec<f32>,
}

impl<'a> Shard<'a> {
    fn truth(&self, task: usize) -> Option<&'a str> {
        let row = *self.truth_of_task.get(task)? as usize;
        (row < self.truths.len()).then(|| self.truths.get(row))
    }

    pub fn check(&self) -> Result<()> {
        let rows = self.groups.row_count();
        require(self.texts.len() == rows && self.workers.len() == rows, "equal columns")?;
        require_codes(self.workers, self.traits.len())?;
        for task in 0..self.groups.len() {
            let answers = self.groups.rows(task).iter().map(|&row| self.texts.get(row as usize));
            for text in answers.chain(self.truth(task)).filter(|text| text.len() > MAX_WORDS) {
                let mut words = 0;
                Splitter::default().for_each(text, |_, _| words += 1);
                align::check_length(task, words)?;
            }
        }
        Ok(())
    }

    /// Calls `each` with every task loaded, and gives what each run of tasks found.
    fn map_tasks<T: Default + Send>(
        &self,
        pool: &Pool,
        each: impl Fn(&mut Judge<'a>, usize, &mut T) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        self.check()?;
        let size = |&row: &u32| (self.texts.size(row as usize) + 16).pow(2);
        let cost = |task| self.groups.rows(task).iter().map(size).sum();
        let runs = ranges_by_cost(self.groups.len(), 1 << 22, cost).into_iter();
        pool.map_with(runs, Judge::default, |judge, tasks| {
            let mut found = T::default();
            for task in tasks {
                judge.load(pool, self, task)?;
                each(judge, task, &mut found)?;
            }
            Ok(found)
        })
    }

    pub fn survey(&self, pool: &Pool) -> Result<Vec<Findings>> {
        self.map_tasks(pool, |judge, _, found: &mut Findings| {
            if !self.selects {
                judge.terms.load(&judge.task, self.corpus_share);
                found.sightings.extend(judge.terms.sightings());
            }
            judge.testify(pool, None, false, found)
        })
    }

    pub fn review(&self, pool: &Pool) -> Result<Vec<Findings>> {
        self.map_tasks(pool, |judge, _, found| {
            if self.selects {
                return judge.testify(pool, None, false, found);
            }
            judge.align(pool)?;
            judge.testify(pool, Some(&judge.network.winning_words()), true, found)
        })
    }

    pub fn decide(&self, pool: &Pool, corpus: Corpus, model: &Model) -> Result<Vec<Findings>> {
        let parts = self.map_tasks(pool, |judge, _, (found, risks): &mut (Findings, Vec<_>)| {
            let (mut words, mut confidence) = (Vec::new(), 0.0);
            if let Some((truth, _)) = judge.truth {
                found.texts.push(truth);
                confidence = 1.0;
            } else if judge.task.answers.is_empty() {
                found.texts.push("");
            } else if let Some((answer, risk)) = self.selects.then(|| judge.select()).flatten() {
                let chosen = &judge.task.answers[answer];
                found.texts.push(chosen.text);
                words.extend(judge.task.words_of(answer));
                // Without this doubt, a lone answer would be certain.
                let doubt =
                    self.traits[chosen.worker as usize].error_rate * judge.trust.weights[answer];
                confidence = (1.0 - risk - doubt).clamp(0.0, 1.0);
            } else {
                judge.align(pool)?;
                judge.describe(pool, self, corpus)?;
                judge.score(model);
                let Judge { task, network, trust, .. } = judge;
                found
                    .texts
                    .push_with(|out| wording::write_winners(task, network, &trust.weights, out));
                words = network.winning_words();
                risks.push((found.confidences.len(), Risk::of(judge, self, corpus)));
            }
            found.confidences.push(confidence);
            judge.testify(pool, Some(&words), false, found)
        })?;
        pool.map(parts.into_iter(), |(mut found, risks)| {
            let (tasks, risks): (Vec<usize>, Vec<_>) = risks.into_iter().unzip();
            for (task, confidence) in tasks.into_iter().zip(model.confidences(&risks)) {
                found.confidences[task] = confidence;
            }
            Ok(found)
        })
    }
}

impl Judge<'_> {
    /// Measures the answers against the truth, else the `consensus`, else each other.
    fn testify(
        &mut self,
        pool: &Pool,
        consensus: Option<&[u32]>,
        with_habits: bool,
        found: &mut Findings,
    ) -> Result<()> {
        let yardstick = match (&self.truth, consensus) {
            (Some((_, tokens)), _) => Yardstick::Truth(&self.task.words[tokens.clone()]),
            (None, Some(words)) => Yardstick::Consensus(words),
            (None, None) => Yardstick::OtherAnswers,
        };
        let network = with_habits.then_some(&self.network);
        evidence::gather(pool, &self.task, &mut self.trust, yardstick, network, &mut found.evidence)
    }
}
