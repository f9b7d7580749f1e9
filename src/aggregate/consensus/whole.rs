//! When the result must be one whole answer, and not a text put together from several.

use super::grid::{Grid, best_by};
use super::network::Network;
use super::task::{Answer, Task, is_majority};
use super::weights::WorkerProfile;
use crate::aggregate::slots::GAP;
use crate::text::bytes::any_byte;
use crate::text::spelling::letters;

/// The share of the result's words that may lack a majority. Reordering lowers it, and it starts
/// above 1 so that the little that transcribers reorder by chance has no effect.
const MOST_WEAK_WORDS: f32 = 1.1;
/// From this share of reordered words on, nothing is mixed. Transcribers reorder about 0.003 of
/// their words, and translators 0.03.
const MOST_REORDERING: f32 = 0.025;
/// The share of the result's words that may come from one answer alone.
const MOST_UNSHARED_WORDS: f32 = 0.6;
/// If most workers typed the same words, and those are at most this many or include a digit, the
/// result is one of their answers.
const MOST_SHORT_WORDS: usize = 3;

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
    let count = |answer| -> u32 {
        task.words_of(answer).iter().map(|&word| task.vocabulary.words[word as usize].letters).sum()
    };
    (1..task.answers.len()).all(|answer| count(answer) == count(0))
        && (1..task.answers.len()).all(|answer| letters_of(task, answer).eq(letters_of(task, 0)))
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
    let is_weak = |&slot: &usize| !is_majority(grid.share(slot, network.winners[slot]));
    let weak: Vec<usize> = worded.clone().filter(is_weak).collect();
    let words = worded.count() as f32;
    let weak_share = weak.len() as f32 / words;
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
    weak.into_iter().filter(is_unshared).count() as f32 > MOST_UNSHARED_WORDS * words
}

/// The rows that have a majority for their words, whatever their case and punctuation, if those
/// are few or hold a number. The model knows sentences. For a name, or a record that is full of
/// abbreviations, it has no context from which it could know better.
pub fn word_majority(task: &Task, grid: &Grid) -> Option<impl Iterator<Item = usize>> {
    let words = |row: usize| task.words_of(grid.answers[row]);
    let same_as = move |row| grid.rows().filter(move |&other| words(other) == words(row));
    let has_digit =
        |row: usize| any_byte(task.answers[grid.answers[row]].text, |it| it.is_ascii_digit());
    let short = grid.rows().filter(|&row| words(row).len() <= MOST_SHORT_WORDS || has_digit(row));
    short.map(same_as).find(|same| is_majority(same.clone().map(|row| grid.shares[row]).sum()))
}

/// The row whose words are likeliest. `spelling` chooses between rows with the same words.
pub fn likeliest_row(
    task: &Task,
    grid: &Grid,
    network: &Network,
    rows: &[usize],
    spelling: &[f32],
) -> usize {
    best_by(rows.iter().copied(), |&row| {
        let answer = grid.answers[row];
        let probability = |slot| network.candidates[network.choice(answer, slot)].probability;
        let own: f32 = (0..grid.slots).map(probability).sum();
        let outer_space = task.answers[answer].text.len() - task.answers[answer].trimmed().len();
        (grid.score(row, 0..grid.slots), own, spelling[row], -(outer_space as isize))
    })
    .unwrap_or_default()
}
