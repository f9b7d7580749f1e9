//! What a task shows about the workers who answered it.

use super::network::Network;
use super::task::Task;
use super::trust::{Trust, centred_logs};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;

/// The sums kept for each worker. `judged` answers had another worker's to be compared with;
/// `known` ones had the true text.
pub const NAMES: [&str; 12] = [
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
        let (dropping, lone_words) = habits.as_ref().map_or((0.0, 0.0), |habits| habits[index]);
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
            judged * dropping,
            judged * lone_words,
            judged * wrong,
            judged * wrong * f32::from(trust.copies[index] > 1.0),
        ];
        out.push((task.answers[index].worker, sums.map(|sum| (sum * SCALE) as i32)));
    }
    Ok(())
}

/// For each answer, the share of winning words that it lacks, and of its words that stand alone.
fn habits(task: &Task, network: &Network) -> Vec<(f32, f32)> {
    let mut counts = vec![(0u32, 0u32); task.answers.len()];
    let mut supporters = vec![0u32; network.candidates.len()];
    let mut winning = 0;
    for slot in 0..network.len() {
        let (votes, has_word) = (network.votes_of(slot), u32::from(network.winner(slot) != GAP));
        winning += has_word;
        votes.iter().for_each(|vote| supporters[vote.candidate as usize] += 1);
        for vote in votes {
            let (present, lone) = &mut counts[vote.answer as usize];
            *present += has_word;
            *lone += u32::from(supporters[vote.candidate as usize] == 1);
        }
    }
    let shares = counts.iter().zip(&task.answers).map(|(&(present, lone), answer)| {
        let dropped = (winning - present) as f32 / winning.max(1) as f32;
        (dropped, lone as f32 / answer.tokens.len() as f32)
    });
    shares.collect()
}
