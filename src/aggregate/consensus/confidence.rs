//! Bounds on confidence. They hold whatever the fitted model and the estimated skills say.

use super::network::Network;
use super::task::{Task, is_majority};
use super::weights::WorkerProfile;
use crate::aggregate::slots::GAP;

/// If one word has `r` times the votes of another, either is at most this power of `r` likelier.
/// That gives 0.5 in an even split, and hardly limits the model where the split is not even.
const LEAD_POWER: i32 = 16;
/// In a sentence, a split is even only if its sides hold this much of the vote. In a scattered
/// vote, the words around tell the model more than the count of votes does.
const EVEN_SPLIT: f32 = 0.9;
/// A value with no more slots than this has no such context, so every tie in it is an even split.
const MOST_SHORT_SLOTS: usize = 4;
/// Nobody has checked a lone answer, and on hard material one word in four or more is wrong.
const MOST_FOR_ONE_WORKER: f32 = 0.7;
/// From this error rate on the gold, a worker's agreement with others proves nothing.
const FAILED_GOLD: f32 = 0.4;

/// A majority alone supports this much confidence. Above it, the fitted model judges.
const MOST_FOR_MAJORITY: f32 = 0.6;

pub struct Bounds {
    pub least: f32,
    /// It goes before `least`.
    pub most: f32,
}

/// The confidence that the result has if most workers typed its very words. Without it, the words
/// that one longer answer adds would outweigh a short result.
pub fn least_for_majority(task: &Task, network: &Network, profiles: &[WorkerProfile]) -> f32 {
    let (words, mut share, mut gold_error) = (network.winning_words(), 0.0, 1.0f32);
    for (_, answer) in task.answers.iter().enumerate().filter(|it| task.words_of(it.0) == words) {
        share += answer.share;
        gold_error = gold_error.min(profiles[answer.worker as usize].gold_error);
    }
    let least = share.min(MOST_FOR_MAJORITY).min(1.0 - doubt_from_gold(gold_error));
    if is_majority(share) { least } else { 0.0 }
}

/// How likely a word is to be wrong if its best supporter has `gold_error`. Good workers seldom
/// make the same mistake, so agreement leaves far less than their own error rate.
pub fn doubt_from_gold(gold_error: f32) -> f32 {
    gold_error * (gold_error / FAILED_GOLD).min(1.0)
}

/// Lowers the winners' probabilities to what the votes can support, and gives the confidence
/// that they allow.
pub fn limit_winners(task: &Task, network: &mut Network, profiles: &[WorkerProfile]) -> f32 {
    let (mut doubt, mut words, mut shares) = (0.0, 0, Vec::new());
    for slot in 0..network.len() {
        let (all, winner) = (network.candidates_of(slot), network.winners[slot]);
        shares.clear();
        shares.resize(all.len(), 0.0);
        let mut gold_error = if network.winner(slot) == GAP { 0.0 } else { 1.0f32 };
        for vote in network.votes_of(slot) {
            let answer = &task.answers[vote.answer as usize];
            shares[vote.candidate as usize - all.start] += answer.share;
            if vote.candidate as usize == winner {
                gold_error = gold_error.min(profiles[answer.worker as usize].gold_error);
            }
        }
        if let Some(gap) = network.gap_of(slot) {
            shares[gap - all.start] = (1.0 - shares.iter().sum::<f32>()).max(0.0);
        }
        let own: f32 = std::mem::take(&mut shares[winner - all.start]);
        let rival = shares.iter().copied().fold(0.0, f32::max);
        let leading = own + shares.iter().filter(|&&it| it > 0.9 * rival).sum::<f32>();
        let is_scattered = leading < EVEN_SPLIT && network.len() > MOST_SHORT_SLOTS;
        let evenness = if is_scattered { 0.0 } else { rival.min(own) / rival.max(own) };
        let most = 1.0 / (1.0 + evenness.powi(LEAD_POWER));
        let probability = network.candidates[winner].probability;
        let rivals: f32 = shares.iter().sum();
        if probability > most && rivals > 0.0 {
            for (candidate, share) in network.candidates[all].iter_mut().zip(&shares) {
                candidate.probability += (probability - most) * share / rivals;
            }
            network.candidates[winner].probability = most;
        }
        doubt += (1.0 - probability.min(most)).max(doubt_from_gold(gold_error));
        // A lone "%" or "€" is part of its number, so doubt about it is doubt about that word.
        words += usize::from(task.vocabulary.words[network.winner(slot) as usize].letters > 0);
    }
    (1.0 - doubt / words.max(1) as f32).max(0.0)
}

/// The most confidence that the number of answers allows.
pub fn most_for_answers(task: &Task, profiles: &[WorkerProfile]) -> f32 {
    // As many blanks as answers are an even split. Half as many or fewer cost nothing.
    let blanks: f32 = task.blanks.iter().map(|blank| blank.share).sum();
    let most = (0.5 / blanks.max(0.5)).min(1.0);
    if !task.has_one_worker() {
        return most;
    }
    // The rate is measured against results that the worker helped to make, which halves it
    // where tasks have two answers.
    let error_rate = 2.0 * profiles[task.answers[0].worker as usize].error_rate;
    most * (1.0 - error_rate).clamp(0.0, MOST_FOR_ONE_WORKER)
}
