//! The features of each candidate in a disputed slot. None of them identifies a word, so the
//! fitted model holds no vocabulary.

use std::ops::Range;
use std::sync::LazyLock;

use super::corpus::{Corpus, TaskTerms, pair_key};
use super::network::Network;
use super::task::Task;
use super::weights::{Weighting, WorkerProfile};
use super::window::Window;
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::bytes::any_byte;
use crate::text::edit::Likeness;

/// A slot's lighter candidates cannot win, and would make a huge task quadratic.
const MOST_CANDIDATES: usize = 10;
/// A candidate with more of the weight is hardly ever overruled, so its slot is not worth scoring.
const SETTLED_WEIGHT: f32 = 0.85;

/// A struct of `f32` that can be read as a row, and the `NAMES` of its columns.
macro_rules! features {
    ($row:ident: $($name:ident,)*) => {
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $row { $(pub $name: f32,)* }
        pub const NAMES: &[&str] = &[$(stringify!($name),)*];
    };
}
pub(super) use features;

features! {
    Features:
    // The vote. `local` weighs answers by their accuracy nearby, `distinct` discounts copies,
    // `engaged` answers that skip the passage, and `original` workers who often copy.
    weight, votes, local_weight, distinct_weight, engaged_weight, original_weight, supporters,
    weight_lead,
    // The supporters.
    best_worker, mean_worker, worker_lead, experience, best_weight, best_error, mean_error,
    dropping, lone_words, copying, diversity, agrees_left, agrees_right, agrees_nearby, echoing,
    total_skill, answer_length,
    // How the supporters wrote the word, and whether their answers have capitals and punctuation.
    capitalised, punctuated, has_apostrophe, styled,
    // The word, and its relation to the other candidates and to the neighbouring winners.
    is_gap, length, alike_weight, likeness, length_lead, extends_rival, joined_weight,
    part_weight, repeats_neighbour, elsewhere_weight, covered_by_neighbour,
    // The word in other tasks.
    seen, agreed, agreed_share, after_left, before_right, context, seen_lead, context_lead,
    rival_seen, rival_is_gap, own_context, own_context_lead, left_seen, right_seen,
    // The slot and the task.
    gap_weight, candidates, to_start, to_end, left_weight, right_weight, answers, task_error,
    corpus_size, task_echoing, task_copying,
}

pub const WIDTH: usize = NAMES.len();

/// The candidates of a slot that are scored: none where the answers all but agree.
pub fn scored(network: &Network, slot: usize) -> Range<usize> {
    let all = network.candidates_of(slot);
    let is_settled = all.len() == 1 || network.candidates[all.start].weight > SETTLED_WEIGHT;
    all.start..all.start + if is_settled { 0 } else { all.len().min(MOST_CANDIDATES) }
}

/// All that is known of a task once its answers are aligned.
#[derive(Clone, Copy)]
pub struct AlignedTask<'a> {
    pub task: &'a Task<'a>,
    pub weighting: &'a Weighting,
    pub network: &'a Network,
    pub profiles: &'a [WorkerProfile],
    pub corpus: Corpus<'a>,
    pub terms: &'a TaskTerms,
}

impl AlignedTask<'_> {
    /// How often the job's other tasks have these two words in a row.
    fn log_pair_count(&self, first: u32, second: u32) -> f32 {
        let [a, b] = [first, second].map(|word| self.task.vocabulary.words[word as usize].hash);
        let counts = self.corpus.elsewhere(pair_key(a, b), self.terms);
        log_count(counts.seen + 3 * counts.agreed)
    }
}

#[derive(Default)]
pub struct FeatureBuilder {
    /// One for each scored candidate, slot by slot.
    pub rows: Vec<Features>,
    /// By answer: its candidate in the slot in hand.
    choices: Vec<usize>,
    window: Window,
    /// By word: the weight behind it anywhere in the task.
    word_weights: Vec<f32>,
    /// By answer: 1 for a capital at its start, and 1 more for punctuation.
    styles: Vec<f32>,
    /// By answer: the square of its worker's skill.
    skills: Vec<f32>,
    pub likeness: Likeness,
}

fn log_count(count: u32) -> f32 {
    static SMALL: LazyLock<[f32; 1024]> = LazyLock::new(|| std::array::from_fn(|n| log(n as u32)));
    fn log(count: u32) -> f32 {
        libm::logf(count as f32 + 1.0)
    }
    SMALL.get(count as usize).copied().unwrap_or_else(|| log(count))
}

impl FeatureBuilder {
    pub fn describe(&mut self, pool: &Pool, aligned: &AlignedTask) -> Result<()> {
        let AlignedTask { task, weighting, network, .. } = *aligned;
        self.rows.clear();
        self.window.reset(task.answers.len());
        self.word_weights.clear();
        self.word_weights.resize(task.vocabulary.words.len(), 0.0);
        network.candidates.iter().for_each(|it| self.word_weights[it.word as usize] += it.weight);
        let mean = |of: fn(&WorkerProfile) -> f32| {
            let values =
                task.answers.iter().map(|answer| of(&aligned.profiles[answer.worker as usize]));
            values.sum::<f32>() / task.answers.len() as f32
        };
        let shared = Features {
            answers: task.answers.iter().map(|answer| answer.vote).sum(),
            task_error: weighting.errors.iter().zip(&weighting.weights).map(|(a, b)| a * b).sum(),
            corpus_size: log_count(aligned.corpus.other_tasks(aligned.terms)),
            task_echoing: mean(|worker| worker.echoing),
            task_copying: mean(|worker| worker.copying),
            ..Features::default()
        };
        self.skills.clear();
        let log_errors =
            task.answers.iter().map(|it| aligned.profiles[it.worker as usize].log_error);
        self.skills.extend(log_errors.map(|log_error| libm::expf(-2.0 * log_error)));
        self.styles.clear();
        self.styles.extend(task.answers.iter().map(|answer| {
            let is_punctuated = any_byte(answer.text, |it| matches!(it, b',' | b'.'));
            f32::from(answer.text.starts_with(char::is_uppercase)) + f32::from(is_punctuated)
        }));
        let worded: Vec<usize> =
            (0..network.len()).filter(|&slot| network.winner(slot) != GAP).collect();
        for slot in (0..network.len()).filter(|&slot| !scored(network, slot).is_empty()) {
            if task.answers.len() > 256 {
                pool.check()?;
            }
            let before = worded.partition_point(|&other| other < slot);
            let after = worded.partition_point(|&other| other <= slot);
            let neighbours =
                [before.checked_sub(1), Some(after)].map(|at| worded.get(at?).copied());
            let lead = |slot: Option<usize>| {
                slot.map_or(1.0, |slot| network.candidates[network.winners[slot]].weight)
            };
            let seen = |slot: Option<usize>| {
                let word = slot.map_or(GAP, |slot| network.winner(slot));
                log_count(aligned.terms.elsewhere[word as usize].agreed)
            };
            let all = &network.candidates[network.candidates_of(slot)];
            let shared = Features {
                gap_weight: all.iter().find(|it| it.word == GAP).map_or(0.0, |gap| gap.weight),
                candidates: all.len() as f32,
                to_start: before.min(3) as f32,
                to_end: (worded.len() - after).min(3) as f32,
                left_weight: lead(neighbours[0]),
                right_weight: lead(neighbours[1]),
                left_seen: seen(neighbours[0]),
                right_seen: seen(neighbours[1]),
                ..shared
            };
            let first = self.rows.len();
            self.rows.resize(first + scored(network, slot).len(), shared);
            let neighbours = neighbours.map(|slot| slot.map_or(GAP, |slot| network.winner(slot)));
            self.describe_supporters(aligned, slot, first);
            self.describe_words(pool, aligned, slot, neighbours, first)?;
            compare_with_rivals(&mut self.rows[first..]);
        }
        Ok(())
    }

    fn describe_supporters(&mut self, aligned: &AlignedTask, slot: usize, first: usize) {
        let AlignedTask { task, weighting, network, profiles, .. } = *aligned;
        let (range, rows) = (network.candidates_of(slot), &mut self.rows[first..]);
        let gap = network.candidates[range.clone()].iter().position(|it| it.word == GAP);
        self.choices.clear();
        self.choices.resize(task.answers.len(), gap.unwrap_or(usize::MAX));
        for vote in network.votes_of(slot) {
            self.choices[vote.answer as usize] = vote.candidate as usize - range.start;
        }
        self.window.move_to(network, slot);
        let heaviest = weighting.weights.iter().fold(0.0, |most: f32, &weight| most.max(weight));
        let mut totals = [0.0; 5];
        for (index, answer) in task.answers.iter().enumerate() {
            let (nearby, weight) = (self.window.of(index), weighting.weights[index]);
            let shares = [
                answer.vote,
                weight * nearby.accuracy * nearby.accuracy,
                weight / weighting.copies[index],
                if nearby.is_absent { 0.1 * weight } else { weight },
                weight * (1.0 - profiles[answer.worker as usize].copying).powi(4),
            ];
            totals = std::array::from_fn(|kind| totals[kind] + shares[kind]);
            let Some(row) = rows.get_mut(self.choices[index]) else { continue };
            let worker = &profiles[answer.worker as usize];
            if row.supporters == 0.0 {
                (row.best_worker, row.best_error) = (f32::MAX, f32::MAX);
            }
            row.supporters += answer.vote;
            row.local_weight += shares[1];
            row.distinct_weight += shares[2];
            row.engaged_weight += shares[3];
            row.original_weight += shares[4];
            row.best_worker = row.best_worker.min(worker.log_error);
            row.best_error = row.best_error.min(weighting.errors[index]);
            row.best_weight = row.best_weight.max(weight / heaviest);
            row.weight += weight;
            row.styled += weight * self.styles[index];
            row.answer_length += weight * answer.tokens.len() as f32 / network.len() as f32;
            row.total_skill += self.skills[index];
            row.echoing += weight * worker.echoing;
            row.mean_worker += weight * worker.log_error;
            row.experience += weight * worker.answers.min(100.0);
            row.mean_error += weight * weighting.errors[index];
            row.dropping += weight * worker.dropping;
            row.lone_words += weight * worker.lone_words;
            row.copying += weight * worker.copying;
            row.agrees_left += weight * f32::from(nearby.agrees_left);
            row.agrees_right += weight * f32::from(nearby.agrees_right);
            row.agrees_nearby += weight * nearby.accuracy;
            let others = weighting.sample.iter().zip(weighting.distances(index));
            row.diversity = others.fold(row.diversity, |most, (&other, &distance)| {
                let distance = distance * f32::from(self.choices[other] == self.choices[index]);
                if distance > most { distance } else { most }
            });
        }
        for row in rows {
            row.votes = row.supporters / totals[0];
            row.local_weight /= totals[1];
            row.distinct_weight /= totals[2];
            row.engaged_weight /= totals[3];
            row.original_weight /= totals[4];
            for mean in [
                &mut row.mean_worker,
                &mut row.styled,
                &mut row.echoing,
                &mut row.answer_length,
                &mut row.experience,
                &mut row.mean_error,
                &mut row.dropping,
                &mut row.lone_words,
                &mut row.copying,
                &mut row.agrees_left,
                &mut row.agrees_right,
                &mut row.agrees_nearby,
            ] {
                *mean /= row.weight;
            }
        }
    }

    fn describe_words(
        &mut self,
        pool: &Pool,
        aligned: &AlignedTask,
        slot: usize,
        [left, right]: [u32; 2],
        first: usize,
    ) -> Result<()> {
        let AlignedTask { task, network, terms, .. } = *aligned;
        let candidates = &network.candidates[scored(network, slot)];
        let key = |word: u32| task.vocabulary.key(word);
        let pair = |a: u32, b: u32| aligned.log_pair_count(a, b);
        for (index, candidate) in candidates.iter().enumerate() {
            let (row, word) = (&mut self.rows[first + index], candidate.word);
            if word == GAP {
                (row.is_gap, row.after_left) = (1.0, pair(left, right));
                (row.before_right, row.context) = (row.after_left, 2.0 * row.after_left);
                continue;
            }
            let (own, counts) = (key(word), terms.elsewhere[word as usize]);
            row.has_apostrophe = f32::from(own.contains('\''));
            row.length = own.chars().count() as f32;
            (row.seen, row.agreed) = (log_count(counts.seen), log_count(counts.agreed));
            row.agreed_share = (counts.agreed as f32 + 0.5) / (counts.seen as f32 + 1.0);
            (row.after_left, row.before_right) = (pair(left, word), pair(word, right));
            row.context = row.after_left + row.before_right;
            row.repeats_neighbour = f32::from(word == left || word == right);
            row.elsewhere_weight = self.word_weights[word as usize] - candidate.weight;
            let is_covered = (key(left).ends_with(own) && word != left)
                || (key(right).starts_with(own) && word != right);
            row.covered_by_neighbour = f32::from(is_covered);
            let rival = key(candidates[usize::from(index == 0)].word);
            if !rival.is_empty() {
                row.extends_rival =
                    f32::from(own.starts_with(rival)) - f32::from(rival.starts_with(own));
            }
            for (other_index, other) in candidates[..index].iter().enumerate() {
                if other.word != GAP {
                    let likeness = self.likeness.between(pool, own, key(other.word))?;
                    for (row, theirs) in [(index, other), (other_index, candidate)] {
                        let row = &mut self.rows[first + row];
                        row.alike_weight += theirs.weight * likeness * likeness;
                        row.likeness = row.likeness.max(likeness);
                    }
                }
            }
        }
        self.describe_spellings(aligned, slot, [left, right], first);
        self.describe_joins(aligned, slot, first);
        Ok(())
    }

    /// How the supporters wrote each word, and how well it fits between their own neighbours.
    fn describe_spellings(
        &mut self,
        aligned: &AlignedTask,
        slot: usize,
        neighbours: [u32; 2],
        first: usize,
    ) {
        let AlignedTask { task, weighting, network, .. } = *aligned;
        let range = scored(network, slot);
        let mut latest_context = [[GAP; 3]; MOST_CANDIDATES];
        for vote in
            network.votes_of(slot).iter().filter(|it| range.contains(&(it.candidate as usize)))
        {
            let (answer, token) = (vote.answer as usize, vote.token as usize);
            let (index, tokens) =
                (vote.candidate as usize - range.start, &task.answers[answer].tokens);
            let row = &mut self.rows[first + index];
            let (share, (spelling, _)) =
                (weighting.weights[answer] / row.weight, task.spelling(answer, token));
            let is_capital = token > tokens.start && spelling.starts_with(char::is_uppercase);
            row.capitalised += share * f32::from(is_capital);
            row.punctuated += share * f32::from(!spelling.ends_with(char::is_alphanumeric));
            let word_at =
                |token: usize| if tokens.contains(&token) { task.words[token] } else { GAP };
            let context @ [left, own, right] =
                [token.wrapping_sub(1), token, token + 1].map(word_at);
            if std::mem::replace(&mut latest_context[index], context) != context {
                let pair = |a, b| aligned.log_pair_count(a, b);
                let fit = if left == neighbours[0] { row.after_left } else { pair(left, own) }
                    + if right == neighbours[1] { row.before_right } else { pair(own, right) };
                row.own_context = row.own_context.max(fit);
            }
        }
    }

    /// Credits "contractor" with those who wrote "contract or", and the other way round.
    fn describe_joins(&mut self, aligned: &AlignedTask, slot: usize, first: usize) {
        let AlignedTask { task, weighting, network, .. } = *aligned;
        let (range, key) = (scored(network, slot), |word: u32| task.vocabulary.key(word));
        let candidates = &network.candidates[range.clone()];
        for (part_index, part) in candidates.iter().enumerate().filter(|it| it.1.word != GAP) {
            let own = key(part.word);
            for (index, whole) in candidates.iter().enumerate() {
                let longer = key(whole.word);
                if longer.len() <= own.len() {
                    continue;
                }
                let (after, before) = (longer.strip_prefix(own), longer.strip_suffix(own));
                if after.or(before).is_none() {
                    continue;
                }
                let votes = network.votes_of(slot).iter();
                for vote in votes.filter(|it| it.candidate as usize == range.start + part_index) {
                    let (token, answer) = (vote.token as usize, vote.answer as usize);
                    let is_at = |token: usize, rest: Option<&str>| {
                        task.answers[answer].tokens.contains(&token)
                            && rest == Some(key(task.words[token]))
                    };
                    if is_at(token + 1, after) || is_at(token.wrapping_sub(1), before) {
                        self.rows[first + index].joined_weight += weighting.weights[answer];
                        self.rows[first + part_index].part_weight = whole.weight;
                    }
                }
            }
        }
    }
}

/// A candidate's rival is the heaviest of the others.
fn compare_with_rivals(rows: &mut [Features]) {
    for index in 0..rows.len() {
        let rival = rows[usize::from(index == 0)];
        let row = &mut rows[index];
        row.weight_lead = row.weight - rival.weight;
        row.worker_lead = rival.best_worker - row.best_worker;
        row.length_lead = row.length - rival.length;
        row.own_context_lead = row.own_context - rival.own_context;
        row.seen_lead = row.seen - rival.seen;
        row.context_lead = row.context - rival.context;
        (row.rival_seen, row.rival_is_gap) = (rival.seen, rival.is_gap);
    }
}
