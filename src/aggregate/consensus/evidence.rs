//! What a task shows about the workers who answered it.

use super::network::Network;
use super::task::{Answer, Task};
use super::weights::{Weighting, centred_logs};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;

/// The sums kept for each worker. `judged` answers had another worker's to be compared with;
/// `known` ones had the true text.
pub const NAMES: [&str; 16] = [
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
    "words",
    "moved_words",
];
/// Sums are kept as integers, in these units, so that no order of adding changes them.
pub const SCALE: f32 = 65_536.0;

pub type Evidence = [i32; NAMES.len()];

/// What the answers are measured against.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    OtherAnswers,
    Consensus(&'a [u32]),
    Truth(&'a [u32]),
}

/// Appends each answer's worker and evidence to `out`. Habits need the `network`. `blanks` are
/// the empty answers that voted and lost.
pub fn gather(
    pool: &Pool,
    task: &Task,
    weighting: &mut Weighting,
    reference: Reference,
    network: Option<&Network>,
    blanks: &[Answer],
    out: &mut Vec<(u32, Evidence)>,
) -> Result<()> {
    let mut errors = weighting.errors.clone();
    if let Reference::Consensus(words) | Reference::Truth(words) = reference {
        for (index, error) in errors.iter_mut().enumerate() {
            let edits = weighting.edits(pool, task, words, task.words_of(index))?;
            *error = (edits as f32 / words.len().max(1) as f32).min(1.0);
        }
    }
    let known = f32::from(matches!(reference, Reference::Truth(_)));
    let judged = f32::from(!task.has_one_worker() || !blanks.is_empty()).max(known);
    // Where the true text is empty, a blank is right even if most workers wrote something.
    let is_empty = matches!(reference, Reference::Truth(words) if task.is_blank_text(words));
    errors.extend(blanks.iter().map(|_| f32::from(!is_empty)));
    let habits = network.map_or_else(Vec::new, |network| habits(task, network));
    let answers = task.answers.iter().chain(blanks).enumerate();
    for ((index, answer), log_error) in answers.zip(centred_logs(&errors)) {
        let error = errors[index];
        let habits = habits.get(index).copied().unwrap_or_default();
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
            judged * wrong * f32::from(weighting.copies.get(index) > Some(&1.0)),
            judged * habits.words,
            judged * habits.moved_words,
        ];
        out.push((answer.worker, sums.map(|sum| (sum * SCALE) as i32)));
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
    /// How many words it has, and how many of them won in another place than where it put them.
    words: f32,
    moved_words: f32,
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
    for ((habits, answer), moved) in
        all.iter_mut().zip(&task.answers).zip(network.moved_words(task))
    {
        habits.words = (answer.tokens.len() as f32).min(30.0);
        habits.moved_words = habits.words * moved;
        habits.dropping = (habits.dropping + winning) / winning.max(1.0);
        habits.lone_words /= answer.tokens.len() as f32;
        // One long answer counts like a sentence's worth of mistakes, not like thousands.
        let scale = (10.0 / habits.losing_words).min(1.0);
        habits.losing_words *= scale;
        habits.echoed_words *= scale;
    }
    all
}
