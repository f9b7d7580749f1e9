//! What the scorer knows of each candidate in a disputed slot. No feature names a word.

use std::ops::Range;

use super::corpus::{Corpus, Terms, pair_key};
use super::network::Network;
use super::task::Task;
use super::trust::{Traits, Trust};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::edit::EditDistance;

/// A slot's lighter candidates cannot win, and would make a huge task quadratic.
const MOST_CANDIDATES: usize = 10;
/// How many slots on each side show whether an answer is sound at this point.
const WINDOW: usize = 3;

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
    // The vote. `local` weighs answers by their soundness nearby; `distinct` discounts copies.
    weight, votes, local_weight, distinct_weight, engaged_weight, supporters, weight_lead,
    // The supporters.
    best_worker, mean_worker, worker_lead, experience, best_weight, best_error, mean_error,
    dropping, lone_words, copying, diversity, agrees_left, agrees_right, agrees_nearby,
    // The word, and its relation to the other candidates and to the neighbouring winners.
    is_gap, length, alike_weight, likeness, length_lead, extends_rival, joined_weight,
    part_weight, repeats_neighbour, elsewhere_weight, covered_by_neighbour,
    // The word in other tasks.
    seen, agreed, agreed_share, after_left, before_right, context, seen_lead, context_lead,
    rival_seen, rival_is_gap,
    // The slot and the task.
    gap_weight, candidates, to_start, to_end, left_weight, right_weight, answers, task_error,
    corpus_size, task_echoing, task_copying,
}

pub const WIDTH: usize = NAMES.len();

/// The candidates of a slot that are scored: none where all answers agree.
pub fn scored(network: &Network, slot: usize) -> Range<usize> {
    let all = network.candidates_of(slot);
    all.start..all.start + if all.len() == 1 { 0 } else { all.len().min(MOST_CANDIDATES) }
}

pub struct Scene<'a> {
    pub task: &'a Task<'a>,
    pub trust: &'a Trust,
    pub network: &'a Network,
    pub traits: &'a [Traits],
    pub corpus: Corpus<'a>,
    pub terms: &'a Terms,
}

#[derive(Default)]
pub struct Describer {
    /// One for each scored candidate, slot by slot.
    pub rows: Vec<Features>,
    /// By answer: its candidate in the slot in hand, and the next of its tokens.
    choices: Vec<usize>,
    cursors: Vec<usize>,
    /// By word: the weight behind it anywhere in the task.
    word_weights: Vec<f32>,
    edit: EditDistance,
    characters: [Vec<u32>; 2],
}

fn log_count(count: u32) -> f32 {
    if count == 0 { 0.0 } else { libm::logf(count as f32 + 1.0) }
}

impl Describer {
    pub fn describe(&mut self, pool: &Pool, scene: &Scene) -> Result<()> {
        let Scene { task, trust, network, .. } = *scene;
        self.rows.clear();
        self.cursors.clear();
        self.cursors.resize(task.answers.len(), 0);
        self.word_weights.clear();
        self.word_weights.resize(task.vocabulary.words.len(), 0.0);
        network.candidates.iter().for_each(|it| self.word_weights[it.word as usize] += it.weight);
        let mean = |of: fn(&Traits) -> f32| {
            let values =
                task.answers.iter().map(|answer| of(&scene.traits[answer.worker as usize]));
            values.sum::<f32>() / task.answers.len() as f32
        };
        let shared = Features {
            answers: task.answers.iter().map(|answer| answer.vote).sum(),
            task_error: trust.errors.iter().zip(&trust.weights).map(|(a, b)| a * b).sum(),
            corpus_size: log_count(scene.corpus.other_tasks(scene.terms)),
            task_echoing: mean(|worker| worker.echoing),
            task_copying: mean(|worker| worker.copying),
            ..Features::default()
        };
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
            let all = &network.candidates[network.candidates_of(slot)];
            let shared = Features {
                gap_weight: all.iter().find(|it| it.word == GAP).map_or(0.0, |gap| gap.weight),
                candidates: all.len() as f32,
                to_start: before.min(3) as f32,
                to_end: (worded.len() - after).min(3) as f32,
                left_weight: lead(neighbours[0]),
                right_weight: lead(neighbours[1]),
                ..shared
            };
            let first = self.rows.len();
            self.rows.resize(first + scored(network, slot).len(), shared);
            let neighbours = neighbours.map(|slot| slot.map_or(GAP, |slot| network.winner(slot)));
            self.describe_supporters(scene, slot, first);
            self.describe_words(pool, scene, slot, neighbours, first)?;
            compare_with_rivals(&mut self.rows[first..]);
        }
        Ok(())
    }

    fn describe_supporters(&mut self, scene: &Scene, slot: usize, first: usize) {
        let Scene { task, trust, network, traits, .. } = *scene;
        let (range, rows) = (network.candidates_of(slot), &mut self.rows[first..]);
        let gap = network.candidates[range.clone()].iter().position(|it| it.word == GAP);
        self.choices.clear();
        self.choices.resize(task.answers.len(), gap.unwrap_or(usize::MAX));
        for vote in network.votes_of(slot) {
            self.choices[vote.answer as usize] = vote.candidate as usize - range.start;
        }
        let window = slot.saturating_sub(WINDOW)..network.len().min(slot + WINDOW + 1);
        let heaviest = trust.weights.iter().fold(0.0, |most: f32, &weight| most.max(weight));
        let mut totals = [0.0; 4];
        for (index, answer) in task.answers.iter().enumerate() {
            let (positions, words) = (network.positions_of(index), task.words_of(index));
            let cursor = &mut self.cursors[index];
            *cursor +=
                positions[*cursor..].iter().take_while(|&&at| (at as usize) < window.start).count();
            let mut nearby = [GAP; 2 * WINDOW + 1];
            for (&at, &word) in positions[*cursor..].iter().zip(&words[*cursor..]) {
                if at as usize >= window.end {
                    break;
                }
                nearby[at as usize - window.start] = word;
            }
            let agrees = |at: usize| {
                !window.contains(&at) || nearby[at - window.start] == network.winner(at)
            };
            let others = || window.clone().filter(|&at| at != slot);
            let soundness = (others().filter(|&at| agrees(at)).count() as f32 + 0.5)
                / (window.len() as f32 - 0.5);
            // An answer that stops early, or leaves out a passage, says nothing about this word.
            let left_out =
                others().filter(|&at| nearby[at - window.start] == GAP && !agrees(at)).count();
            let is_absent = nearby[slot - window.start] == GAP && left_out >= 2;
            let weight = trust.weights[index];
            let shares = [
                answer.vote,
                weight * soundness * soundness,
                weight / trust.copies[index],
                if is_absent { 0.1 * weight } else { weight },
            ];
            totals = std::array::from_fn(|kind| totals[kind] + shares[kind]);
            let Some(row) = rows.get_mut(self.choices[index]) else { continue };
            let worker = &traits[answer.worker as usize];
            if row.supporters == 0.0 {
                (row.best_worker, row.best_error) = (f32::MAX, f32::MAX);
            }
            row.supporters += answer.vote;
            row.local_weight += shares[1];
            row.distinct_weight += shares[2];
            row.engaged_weight += shares[3];
            row.best_worker = row.best_worker.min(worker.log_error);
            row.best_error = row.best_error.min(trust.errors[index]);
            row.best_weight = row.best_weight.max(weight / heaviest);
            row.weight += weight;
            row.mean_worker += weight * worker.log_error;
            row.experience += weight * worker.answers.min(100.0);
            row.mean_error += weight * trust.errors[index];
            row.dropping += weight * worker.dropping;
            row.lone_words += weight * worker.lone_words;
            row.copying += weight * worker.copying;
            row.agrees_left += weight * f32::from(agrees(slot.wrapping_sub(1)));
            row.agrees_right += weight * f32::from(agrees(slot + 1));
            row.agrees_nearby += weight * soundness;
            for (&anchor, &distance) in trust.anchors.iter().zip(trust.distances(index)) {
                if self.choices[anchor] == self.choices[index] {
                    row.diversity = row.diversity.max(distance);
                }
            }
        }
        for row in rows {
            row.votes = row.supporters / totals[0];
            row.local_weight /= totals[1];
            row.distinct_weight /= totals[2];
            row.engaged_weight /= totals[3];
            for mean in [
                &mut row.mean_worker,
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
        scene: &Scene,
        slot: usize,
        [left, right]: [u32; 2],
        first: usize,
    ) -> Result<()> {
        let Scene { task, network, corpus, terms, .. } = *scene;
        let candidates = &network.candidates[scored(network, slot)];
        let hash = |word: u32| task.vocabulary.words[word as usize].hash;
        let key = |word: u32| task.vocabulary.key(word);
        let pair = |a: u32, b: u32| {
            let counts = corpus.elsewhere(pair_key(hash(a), hash(b)), terms);
            log_count(counts.seen + 3 * counts.agreed)
        };
        for (index, candidate) in candidates.iter().enumerate() {
            let (row, word) = (&mut self.rows[first + index], candidate.word);
            if word == GAP {
                (row.is_gap, row.after_left) = (1.0, pair(left, right));
                (row.before_right, row.context) = (row.after_left, 2.0 * row.after_left);
                continue;
            }
            let (own, counts) = (key(word), corpus.elsewhere(hash(word), terms));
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
                    let likeness = self.likeness(pool, own, key(other.word))?;
                    for (row, theirs) in [(index, other), (other_index, candidate)] {
                        let row = &mut self.rows[first + row];
                        row.alike_weight += theirs.weight * likeness * likeness;
                        row.likeness = row.likeness.max(likeness);
                    }
                }
            }
        }
        self.describe_joins(scene, slot, first);
        Ok(())
    }

    /// Credits "contractor" with those who wrote "contract or", and the other way round.
    fn describe_joins(&mut self, scene: &Scene, slot: usize, first: usize) {
        let Scene { task, trust, network, .. } = *scene;
        let (range, key) = (scored(network, slot), |word: u32| task.vocabulary.key(word));
        for vote in
            network.votes_of(slot).iter().filter(|vote| range.contains(&(vote.candidate as usize)))
        {
            let (token, tokens) = (vote.token as usize, &task.answers[vote.answer as usize].tokens);
            let own = key(task.words[token]);
            let beside = |token: usize| tokens.contains(&token).then(|| key(task.words[token]));
            for (index, whole) in network.candidates[range.clone()].iter().enumerate() {
                let longer = key(whole.word);
                if longer.len() <= own.len() {
                    continue;
                }
                let is_split =
                    longer.strip_prefix(own).is_some_and(|rest| Some(rest) == beside(token + 1))
                        || longer
                            .strip_suffix(own)
                            .is_some_and(|rest| Some(rest) == beside(token.wrapping_sub(1)));
                if is_split {
                    self.rows[first + index].joined_weight += trust.weights[vote.answer as usize];
                    self.rows[first + vote.candidate as usize - range.start].part_weight =
                        whole.weight;
                }
            }
        }
    }

    /// One less the edit distance between the first 64 characters, over the longer length.
    fn likeness(&mut self, pool: &Pool, a: &str, b: &str) -> Result<f32> {
        for (ids, key) in self.characters.iter_mut().zip([a, b]) {
            ids.clear();
            ids.extend(key.chars().take(64).map(|character| u32::from(character) % 1021));
        }
        let [a, b] = &self.characters;
        Ok(1.0 - self.edit.between(pool, a, b, 1021)? as f32 / a.len().max(b.len()).max(1) as f32)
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
        row.seen_lead = row.seen - rival.seen;
        row.context_lead = row.context - rival.context;
        (row.rival_seen, row.rival_is_gap) = (rival.seen, rival.is_gap);
    }
}
