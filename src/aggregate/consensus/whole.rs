//! When the result must be one whole answer, and not a text put together from several.

use super::grid::{Grid, best_by};
use super::network::Network;
use super::task::{Answer, Task, is_majority};
use super::weights::WorkerProfile;
use crate::aggregate::slots::GAP;
use crate::text::spelling::letters;

/// The share of the result's words that may lack a majority. Reordering lowers it, and it starts
/// above 1 so that the little that transcribers reorder by chance has no effect.
const MOST_WEAK_WORDS: f32 = 1.1;
/// From this share of reordered words on, nothing is mixed. Transcribers reorder about 0.003 of
/// their words, and translators 0.03.
const MOST_REORDERING: f32 = 0.025;
/// The share of the result's words that may come from one answer alone.
const MOST_UNSHARED_WORDS: f32 = 0.6;

/// An answer with the text that more than half of the workers typed, apart from space at its
/// ends, unless the user's weights or gold take that majority away.
pub fn majority_answer(task: &Task) -> Option<usize> {
    if task.is_blank {
        return task.answers.iter().position(|answer| answer.text.is_empty());
    }
    let mut texts: Vec<(&str, usize)> = task.answers.iter().map(Answer::trimmed).zip(0..).collect();
    texts.sort_unstable();
    let voters: f64 = task.answers.iter().map(|answer| f64::from(answer.vote)).sum();
    let same = texts.chunk_by(|a, b| a.0 == b.0).find(|same| {
        let sum = |of: fn(&Answer) -> f32| -> f64 {
            same.iter().map(|&(_, answer)| f64::from(of(&task.answers[answer]))).sum()
        };
        // Where the workers tie, one who gave the same answer twice settles it.
        let margin = if 2 * same.len() > texts.len() { -1e-7 } else { 1e-7 };
        sum(|it| it.vote) / voters > 0.5 + margin && sum(|it| it.share) > 0.5 + margin
    })?;
    same.iter().map(|&(_, answer)| answer).min_by_key(|&answer| task.answers[answer].text.len())
}

fn letters_of(task: &Task, answer: usize) -> impl Iterator<Item = char> {
    task.words_of(answer).iter().flat_map(|&word| letters(task.vocabulary.key(word)))
}

/// Whether the answers differ only in spaces, punctuation and case.
pub fn have_same_letters(task: &Task) -> bool {
    (1..task.answers.len()).all(|answer| letters_of(task, answer).eq(letters_of(task, 0)))
}

/// Whether the answers are too far apart for their words to be mixed. The network's winners are
/// the mix in question.
///
/// Transcribers keep the order of the words however badly they hear them, so a vote repairs even
/// answers that share little. People who translate or describe move words about, and a mix of
/// their answers is not a sentence. The more a task's workers reorder, the less is mixed.
pub fn are_unrelated(
    task: &Task,
    grid: &Grid,
    network: &Network,
    profiles: &[WorkerProfile],
) -> bool {
    let worded = (0..grid.slots).filter(|&slot| network.winner(slot) != GAP);
    let weak = worded.clone().filter(|&slot| !is_majority(grid.share(slot, network.winners[slot])));
    let words = worded.count() as f32;
    let weak_share = weak.clone().count() as f32 / words;
    let habit = |answer: &Answer| answer.share * profiles[answer.worker as usize].reordering;
    let reordering: f32 = task.answers.iter().map(habit).sum();
    if weak_share > MOST_WEAK_WORDS * (1.0 - reordering / MOST_REORDERING) {
        return true;
    }
    // Copies of one answer do not make it related to the others.
    let is_unshared = |&slot: &usize| {
        let mut rows = grid.rows().filter(|&row| grid.at(row, slot).word == network.winner(slot));
        let words = |row: usize| task.words_of(grid.answers[row]);
        rows.next().is_none_or(|first| rows.all(|row| words(row) == words(first)))
    };
    weak.filter(is_unshared).count() as f32 > MOST_UNSHARED_WORDS * words
}

/// Whether the winners have a word more often than any answer does, or less often than all do.
/// That happens when workers put one phrase in different places, and both or neither won.
pub fn doubles_or_loses_words(task: &Task, grid: &Grid, network: &Network) -> bool {
    let mut surplus = vec![0i32; task.vocabulary.words.len()];
    (0..grid.slots).for_each(|slot| surplus[network.winner(slot) as usize] += 1);
    // By word: in how many rows it is rarer than in the winners, less those where it is commoner.
    let mut rows = vec![0i32; surplus.len()];
    for &answer in &grid.answers {
        task.words_of(answer).iter().for_each(|&word| surplus[word as usize] -= 1);
        rows.iter_mut().zip(&surplus).for_each(|(rows, surplus)| *rows += surplus.signum());
        task.words_of(answer).iter().for_each(|&word| surplus[word as usize] += 1);
    }
    // Short words such as "the" are so common that honest repairs change their count.
    let is_short = |key: &str| key.len() < 4 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    (1..rows.len()).any(|word| {
        rows[word].unsigned_abs() as usize == grid.answers.len()
            && !is_short(task.vocabulary.key(word as u32))
    })
}

/// The row whose words are likeliest. `spelling` chooses between rows with the same words.
pub fn likeliest_row(
    task: &Task,
    grid: &Grid,
    network: &Network,
    rows: impl Iterator<Item = usize>,
    spelling: &[f32],
) -> Option<usize> {
    best_by(rows, |&row| {
        let answer = grid.answers[row];
        let probability = |slot| network.candidates[network.choice(answer, slot)].probability;
        let own: f32 = (0..grid.slots).map(probability).sum();
        let outer_space = task.answers[answer].text.len() - task.answers[answer].trimmed().len();
        (grid.score(row, 0..grid.slots), own, spelling[row], -(outer_space as isize))
    })
}
