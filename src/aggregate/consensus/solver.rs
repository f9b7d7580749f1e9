//! The steps for one task: weigh the answers, align them, score the words and write the result.

use std::ops::Range;

use super::brackets::{self, MOST_TAKEN_WHOLE, Pairs};
use super::confidence::Bounds;
use super::corpus::{Corpus, TaskTerms};
use super::evidence::{self, Evidence, Reference};
use super::features::{AlignedTask, FeatureBuilder};
use super::grid::{Grid, best_by};
use super::model::Model;
use super::network::Network;
use super::numbers::Typed;
use super::path::PathFinder;
use super::risk::Risk;
use super::shard::Shard;
use super::task::{Answer, Task};
use super::weights::Weighting;
use super::wording::Wording;
use super::{characters, confidence, moved, stretches, whole};
use crate::error::Result;
use crate::parallel::Pool;

/// Each thread has one, and reuses its buffers from task to task.
#[derive(Default)]
pub struct TaskSolver<'a> {
    pub task: Task<'a>,
    pub weighting: Weighting,
    pub network: Network,
    pub terms: TaskTerms,
    pub features: FeatureBuilder,
    pub wording: Wording,
    /// The true text and its tokens, if known.
    pub truth: Option<(&'a str, Range<usize>)>,
    /// The result of [`TaskSolver::vote`].
    pub text: String,
    blanks_vote: bool,
    scores: Vec<f32>,
    grid: Grid,
    path: PathFinder,
}

impl<'a> TaskSolver<'a> {
    pub fn load(&mut self, pool: &Pool, shard: &Shard<'a>, task: usize) -> Result<()> {
        let answers = shard.groups.rows(task).iter().map(|&row| {
            let (worker, text) = (shard.workers[row as usize], shard.texts.get(row as usize));
            let weight = shard.weights.get(row as usize).copied().unwrap_or(1.0);
            let share = weight * shard.profiles[worker as usize].given_weight();
            Answer { row, worker, text, weight, share, ..Answer::default() }
        });
        let abstains = |answer: &Answer| !shard.blanks_vote && answer.trimmed().is_empty();
        self.task.column = shard.texts.joined();
        self.task.load(answers.filter(|it| it.share > 0.0 || abstains(it)), shard.blanks_vote);
        self.blanks_vote = shard.blanks_vote;
        self.wording.as_sentence = shard.as_sentence;
        self.truth = shard.truth(task).map(|text| match self.task.read(text) {
            tokens if tokens.is_empty() => (text, self.task.read_as_one_word(text)),
            tokens => (text, tokens),
        });
        self.weighting.weigh(pool, &self.task, shard.profiles)
    }

    pub fn align(&mut self, pool: &Pool) -> Result<()> {
        self.network.build(pool, &self.task, &self.weighting.weights)
    }

    /// Measures the answers against the truth if it is known, else against `result` if it is
    /// given, else against each other.
    pub fn measure_workers(
        &mut self,
        pool: &Pool,
        result: Option<&[u32]>,
        with_habits: bool,
        out: &mut Vec<(u32, Evidence)>,
    ) -> Result<()> {
        let reference = match (&self.truth, result) {
            (Some((_, tokens)), _) => Reference::Truth(&self.task.words[tokens.clone()]),
            (None, Some(words)) => Reference::Consensus(words),
            (None, None) => Reference::OtherAnswers,
        };
        let network = with_habits.then_some(&self.network);
        let blanks = if self.blanks_vote { &self.task.blanks[..] } else { &[] };
        evidence::gather(pool, &self.task, &mut self.weighting, reference, network, blanks, out)
    }

    /// The best whole answer without an alignment, and the confidence in it.
    pub fn select(&self, shard: &Shard) -> (usize, f32) {
        let Self { task, weighting, .. } = self;
        let central = || weighting.most_central().map(|(answer, _)| answer);
        let answer = whole::majority_answer(task).or_else(central).unwrap_or_default();
        let profile = |answer: &Answer| &shard.profiles[answer.worker as usize];
        let doubt = weighting.mean_distance(answer, |other| weighting.weights[other])
            + profile(&task.answers[answer]).error_rate * weighting.weights[answer];
        let split = weighting.mean_distance(answer, |other| task.answers[other].share);
        let same = (0..task.answers.len()).filter(|&it| task.words_of(it) == task.words_of(answer));
        let gold_error = same.map(|it| profile(&task.answers[it]).gold_error).fold(1.0, f32::min);
        let doubt = doubt.max(split).max(confidence::doubt_from_gold(gold_error));
        (answer, (1.0 - doubt).clamp(0.0, confidence::most_for_answers(task, shard.profiles)))
    }

    /// Aligns the answers, and computes the features of the disputed words.
    pub fn describe(&mut self, pool: &Pool, shard: &Shard, corpus: Corpus) -> Result<()> {
        self.align(pool)?;
        self.terms.load(&self.task, shard.corpus_share);
        self.terms.look_up(&self.task, corpus);
        let Self { task, weighting, network, terms, .. } = self;
        let profiles = shard.profiles;
        self.features
            .describe(pool, &AlignedTask { task, weighting, network, profiles, corpus, terms })
    }

    /// Decides a described task, and sets `text`. Gives what the model needs to judge its
    /// confidence, and the bounds on that confidence.
    pub fn vote(
        &mut self,
        pool: &Pool,
        shard: &Shard,
        corpus: Corpus,
        model: &Model,
    ) -> Result<(Risk, Bounds)> {
        model.score(&self.features.rows, &mut self.network, &mut self.scores);
        match whole::majority_answer(&self.task) {
            Some(answer) => self.adopt(answer),
            None => self.compose(pool, shard)?,
        }
        let Self { task, weighting, network, terms, .. } = self;
        let profiles = shard.profiles;
        let risk = Risk::of(AlignedTask { task, weighting, network, profiles, corpus, terms });
        let least = confidence::least_for_majority(task, network, profiles);
        let most = confidence::limit_winners(task, network, profiles).max(least);
        Ok((risk, Bounds { least, most: most.min(confidence::most_for_answers(task, profiles)) }))
    }

    /// Makes one whole answer the result.
    fn adopt(&mut self, mut answer: usize) {
        let task = &self.task;
        if self.wording.as_sentence {
            let same =
                (0..task.answers.len()).filter(|&it| task.words_of(it) == task.words_of(answer));
            answer =
                best_by(same, |&it| (task.answers[it].polish(), it == answer)).unwrap_or(answer);
        }
        let slots = 0..self.network.len();
        self.wording.adopt(&mut self.network, answer, slots);
        self.task.answers[answer].text.clone_into(&mut self.text);
    }

    fn adopt_likeliest(&mut self, rows: &[usize]) {
        let Self { task, grid, network, wording, .. } = self;
        let row = whole::likeliest_row(task, grid, network, rows, &wording.support);
        self.adopt(self.grid.answers[row]);
    }

    /// Puts `text` together from the likeliest words, unless only a whole answer will do.
    fn compose(&mut self, pool: &Pool, shard: &Shard) -> Result<()> {
        let Self { task, weighting, network, grid, wording, text, .. } = self;
        let has_lines = task.attach_line_starts();
        grid.fill(task, network, &weighting.weights);
        stretches::unify(grid, task, network, &weighting.weights);
        self.path.find(pool, task, grid, network)?;
        let is_mixable = !whole::are_unrelated(task, grid, network, shard.profiles)
            && moved::mend(task, grid, network);
        wording.choose(task, grid, network);
        let all_rows: Vec<usize> = grid.rows().collect();
        if let Some(rows) = whole::word_majority(task, grid).map(Vec::from_iter) {
            self.adopt_likeliest(&rows);
            return Ok(());
        } else if whole::have_same_letters(task) {
            self.adopt_likeliest(&all_rows);
            return Ok(());
        } else if is_mixable {
            wording.write(task, grid, has_lines, 0..grid.slots, text);
        } else {
            self.adopt_likeliest(&all_rows);
        }

        let Self { task, network, grid, wording, text, .. } = self;
        if characters::applies(grid, network, text) {
            characters::vote(pool, task, grid, text)?;
        }
        if let Some(pairs) = Pairs::if_broken(task, grid, network, text) {
            if is_mixable {
                pairs.mend(task, grid, network, wording);
                wording.write(task, grid, has_lines, 0..grid.slots, text);
            }
            if pairs.is_broken(grid, text) {
                let rows = Vec::from_iter(pairs.soundest_rows());
                if !is_mixable || grid.slots <= MOST_TAKEN_WHOLE {
                    self.adopt_likeliest(&rows);
                    return Ok(());
                }
                let row = whole::likeliest_row(task, grid, network, &rows, &wording.support);
                brackets::take_ends(task, grid, network, wording, row, 0..grid.slots);
                wording.write(task, grid, has_lines, 0..grid.slots, text);
            }
        }
        if let Some(typed) = Typed::if_exceeded(task, text) {
            typed.mend(task, grid, network, wording);
            wording.write(task, grid, has_lines, 0..grid.slots, text);
            if !typed.covers(text) {
                self.adopt_likeliest(&all_rows);
            }
        }
        Ok(())
    }
}
