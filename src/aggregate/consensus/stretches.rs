//! Stretches: the same letters, split into words in different ways, as in "to day" and "today".
//!
//! The answers that have a stretch all take its likeliest variant. They then vote together, and
//! the result cannot mix two variants and so lose or double a letter.

use std::ops::Range;

use super::grid::{Grid, best_by};
use super::network::Network;
use super::task::{Task, is_majority};
use crate::text::spelling::letters;

/// Enough for a long word that somebody typed with a space after each letter.
const MOST_SLOTS: usize = 40;

pub fn unify(grid: &mut Grid, task: &Task, network: &Network, weights: &[f32]) {
    let (mut group, mut next_words) = (Vec::new(), Vec::new());
    for start in (0..grid.slots).filter(|&slot| network.candidates_of(slot).len() > 1) {
        let slots = start..grid.slots.min(start + MOST_SLOTS);
        let next_word = |grid: &Grid, row: usize| {
            let mut words =
                slots.clone().map(|it| &task.vocabulary.words[grid.at(row, it).word as usize]);
            words.find(|word| word.letters > 0)
        };
        next_words.clear();
        for row in grid.rows() {
            next_words.push(next_word(grid, row));
            for other in 0..row {
                // Nearly all rows that differ here already differ within their next word.
                let (Some(own), Some(theirs)) = (next_words[row], next_words[other]) else {
                    continue;
                };
                if !own.may_start_like(theirs)
                    | (grid.at(row, start).word == grid.at(other, start).word)
                {
                    continue;
                }
                if let Some(end) = stretch_end(grid, task, [row, other], slots.clone()) {
                    group.clear();
                    let is_member = |&it: &usize| same_letters(grid, task, [row, it], start..end);
                    group.extend(grid.rows().filter(is_member));
                    vote_together(grid, network, weights, &group, start..end);
                    (0..=row).for_each(|row| next_words[row] = next_word(grid, row));
                }
            }
        }
    }
}

/// Whether two rows have the same letters in `slots`, however they split them into words.
fn same_letters(grid: &Grid, task: &Task, rows: [usize; 2], slots: Range<usize>) -> bool {
    let [a, b] = rows.map(|row| slots.clone().map(move |slot| grid.at(row, slot).word));
    let count = |word: u32| task.vocabulary.words[word as usize].letters;
    let letters_of = |word: u32| letters(task.vocabulary.key(word));
    a.clone().map(count).sum::<u32>() == b.clone().map(count).sum::<u32>()
        && (a.clone().eq(b.clone()) || a.flat_map(letters_of).eq(b.flat_map(letters_of)))
}

/// The end of the stretch, if two rows have the same letters in the first few of `slots`.
fn stretch_end(grid: &Grid, task: &Task, rows: [usize; 2], slots: Range<usize>) -> Option<usize> {
    let (start, mut lead) = (slots.start, 0);
    let even = slots.into_iter().find(|&slot| {
        let [a, b] =
            rows.map(|row| task.vocabulary.words[grid.at(row, slot).word as usize].letters);
        lead += i64::from(a) - i64::from(b);
        lead == 0
    })?;
    (even > start && same_letters(grid, task, rows, start..even + 1)).then_some(even + 1)
}

fn vote_together(
    grid: &mut Grid,
    network: &Network,
    weights: &[f32],
    group: &[usize],
    slots: Range<usize>,
) {
    let likeliest = best_by(group.iter().copied(), |&row| grid.score(row, slots.clone()));
    let likeliest = likeliest.unwrap_or_default();
    let share = |is_counted: &dyn Fn(usize) -> bool| {
        is_majority(group.iter().filter(|&&row| is_counted(row)).map(|&row| grid.shares[row]).sum())
    };
    let is_same =
        |row| slots.clone().all(|it| grid.at(row, it).word == grid.at(likeliest, it).word);
    // The model scored the variants as rivals, so it cannot have seen that they have a majority.
    let bonus = f32::from(share(&|_| true) && !share(&is_same));
    for slot in slots {
        let chosen = grid.at(likeliest, slot);
        grid.scores[chosen.candidate as usize] += bonus;
        for &row in group {
            let own = grid.at(row, slot).candidate as usize;
            let candidate = &network.candidates[own];
            let moved = candidate.probability * weights[grid.answers[row]] / candidate.weight;
            grid.scores[own] -= moved;
            grid.scores[chosen.candidate as usize] += moved;
            grid.set(row, slot, chosen);
        }
    }
}
