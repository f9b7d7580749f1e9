//! Phrases that workers put in different places.
//!
//! Each place is voted on apart, so such a phrase can win twice, or nowhere. The passage that
//! holds all its places is then taken from one answer.

use std::ops::Range;

use super::grid::{Grid, best_by};
use super::network::{FARTHEST_MOVE, Network};
use super::numbers;
use super::task::Task;
use crate::aggregate::slots::GAP;

/// Two words of one phrase are at most this many slots apart.
const MOST_APART: usize = 5;
/// Mending one word can damage another, so the passages may grow this many times.
const MOST_ROUNDS: usize = 3;

/// Mends the winners. Gives false if a moved word is still doubled or lost after that.
pub fn mend(task: &Task, grid: &Grid, network: &mut Network) -> bool {
    let mut passages = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let damaged = damaged_passages(task, grid, network);
        if damaged.is_empty() {
            return true;
        }
        passages = join_overlapping([passages, damaged].concat());
        for slots in &passages {
            let row =
                best_by(grid.rows(), |&row| grid.score(row, slots.clone())).unwrap_or_default();
            for slot in slots.clone() {
                network.winners[slot] = grid.at(row, slot).candidate as usize;
            }
        }
    }
    damaged_passages(task, grid, network).is_empty()
}

pub fn join_overlapping(mut passages: Vec<Range<usize>>) -> Vec<Range<usize>> {
    passages.sort_unstable_by_key(|slots| slots.start);
    passages.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    passages
}

#[derive(Clone, Default)]
struct Occurrences {
    /// The rows that have the word, each as one bit.
    rows: u32,
    is_repeated: bool,
    wins: u32,
    slots: Range<usize>,
}

/// The slots around each moved word that no answer repeats and the winners do, or that every
/// answer has and the winners lack, and those around rival numbers. A passage ends where all answers agree.
fn damaged_passages(task: &Task, grid: &Grid, network: &Network) -> Vec<Range<usize>> {
    let mut words = vec![Occurrences::default(); task.vocabulary.words.len()];
    for slot in 0..grid.slots {
        words[network.winner(slot) as usize].wins += 1;
        for (row, cell) in grid.column(slot).iter().enumerate().filter(|it| it.1.word != GAP) {
            let word = &mut words[cell.word as usize];
            word.slots = if word.rows == 0 { slot } else { word.slots.start }..slot + 1;
            word.is_repeated |= word.rows >> row & 1 == 1;
            word.rows |= 1 << row;
        }
    }
    // Short words such as "the" are so common that honest repairs change their count.
    let is_short = |key: &str| key.len() < 4 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_agreed = |&slot: &usize| network.candidates_of(slot).len() == 1;
    let damaged = (0..).zip(words).filter(|(id, word)| {
        let is_lost = word.wins == 0 && word.rows.count_ones() as usize == grid.answers.len();
        !word.is_repeated && (word.wins > 1 || is_lost) && !is_short(task.vocabulary.key(*id))
    });
    let mut spans = Vec::from_iter(damaged.map(|(_, word)| word.slots));
    spans.sort_unstable_by_key(|slots| slots.start);
    let passage = |slots: &Range<usize>| {
        let start = (0..slots.start).rfind(is_agreed).map_or(0, |slot| slot + 1);
        start..(slots.end..grid.slots).find(is_agreed).unwrap_or(grid.slots)
    };
    let moves = spans.iter().filter(|slots| is_move(network, slots, &spans));
    moves.chain(&numbers::misplaced(task, grid, network)).map(passage).collect()
}

/// Whether the word with its first and last place at the ends of `slots` was really moved. In a long
/// text, workers also mishear a word in two far places by chance. A real move that far shows as a
/// word that stands against gaps alone, or as two of the sorted `spans` with nearly the same ends.
fn is_move(network: &Network, slots: &Range<usize>, spans: &[Range<usize>]) -> bool {
    let (first, last) = (slots.start, slots.end - 1);
    let is_inserted =
        |slot| network.candidates_of(slot).len() == 2 && network.gap_of(slot).is_some();
    let later = spans[spans.partition_point(|it| it.start + MOST_APART < first)..].iter();
    let nearby = later.take_while(|it| it.start <= first + MOST_APART);
    last - first <= FARTHEST_MOVE
        || (is_inserted(first) && is_inserted(last))
        || nearby.filter(|it| it.end.abs_diff(slots.end) <= MOST_APART).count() > 1
}
