//! What a task shows about the workers who answered it.

use super::network::Network;
use super::task::Task;
use super::trust::{Trust, centred_logs};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;

/// The sums kept for each worker. `judged` answers had another worker's to be compared with;
/// `known` ones had the true text.
pub const NAMES: [&str; 14] = [
    "answers",
    "judged",
    "log_error",
    "error",
    "squared_error",
    "known",
    "known_log_error",
    "known_error",
    "dropping",
    "lone_words",
    "losing_words",
    "echoed_words",
    "wrong",
    "copied",
];
/// Sums are kept as integers, in these units, so that no order of adding changes them.
pub const SCALE: f32 = 65_536.0;

pub type Evidence = [i32; NAMES.len()];

/// What the answers are measured against.
#[derive(Clone, Copy)]
pub enum Yardstick<'a> {
    OtherAnswers,
    Consensus(&'a [u32]),
    Truth(&'a [u32]),
}

/// Appends each answer's worker and evidence to `out`. Habits need the `network`.
pub fn gather(
    pool: &Pool,
    task: &Task,
    trust: &mut Trust,
    yardstick: Yardstick,
    network: Option<&Network>,
    out: &mut Vec<(u32, Evidence)>,
) -> Result<()> {
    let mut errors = trust.errors.clone();
    if let Yardstick::Consensus(words) | Yardstick::Truth(words) = yardstick {
        for (index, error) in errors.iter_mut().enumerate() {
            let edits = trust.edits(pool, task, words, task.words_of(index))?;
            *error = (edits as f32 / words.len().max(1) as f32).min(1.0);
        }
    }
    let known = f32::from(matches!(yardstick, Yardstick::Truth(_)));
    let has_rival = task.answers.iter().any(|answer| answer.worker != task.answers[0].worker);
    let judged = f32::from(has_rival).max(known);
    let habits = network.map(|network| habits(task, network));
    for (index, log_error) in centred_logs(&errors).into_iter().enumerate() {
        let error = errors[index];
        let habits = habits.as_ref().map_or_else(Habits::default, |habits| habits[index]);
        let wrong = f32::from(error > 0.0);
        let sums = [
            1.0,
            judged,
            judged * log_error,
            judged * error,
            judged * error * error,
            known,
            known * log_error,
            known * error,
            judged * habits.dropping,
            judged * habits.lone_words,
            habits.losing_words,
            habits.echoed_words,
            judged * wrong,
            judged * wrong * f32::from(trust.copies[index] > 1.0),
        ];
        out.push((task.answers[index].worker, sums.map(|sum| (sum * SCALE) as i32)));
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Habits {
    /// The share of the winning words that the answer lacks.
    dropping: f32,
    /// The share of its words that nobody else wrote.
    lone_words: f32,
    /// How many of its words lost, and how many of those another answer has too.
    losing_words: f32,
    echoed_words: f32,
}

fn habits(task: &Task, network: &Network) -> Vec<Habits> {
    let mut all = vec![Habits::default(); task.answers.len()];
    let mut supporters = vec![0u32; network.candidates.len()];
    let mut winning = 0.0f32;
    for slot in 0..network.len() {
        let (votes, has_word) = (network.votes_of(slot), f32::from(network.winner(slot) != GAP));
        winning += has_word;
        votes.iter().for_each(|vote| supporters[vote.candidate as usize] += 1);
        for vote in votes {
            let habits = &mut all[vote.answer as usize];
            let alone = f32::from(supporters[vote.candidate as usize] == 1);
            let lost = f32::from(vote.candidate as usize != network.winners[slot]);
            habits.dropping -= has_word;
            habits.lone_words += alone;
            habits.losing_words += lost;
            habits.echoed_words += lost * (1.0 - alone);
        }
    }
    for (habits, answer) in all.iter_mut().zip(&task.answers) {
        habits.dropping = (habits.dropping + winning) / winning.max(1.0);
        habits.lone_words /= answer.tokens.len() as f32;
        // One long answer counts like a sentence's worth of mistakes, not like thousands.
        let scale = (10.0 / habits.losing_words).min(1.0);
        habits.losing_words *= scale;
        habits.echoed_words *= scale;
    }
    all
}
