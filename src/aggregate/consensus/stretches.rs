//! Stretches: the same letters, split into words in different ways, as in "to day" and "today".
//!
//! The answers that have a stretch all take its likeliest variant. They then vote together, and
//! the result cannot mix two variants and so lose or double a letter.

use std::ops::Range;

use super::grid::{Grid, best_by};
use super::network::Network;
use super::task::Task;
use crate::aggregate::slots::GAP;
use crate::text::spelling::letters;

/// Enough for a long word that somebody typed with a space after each letter.
const MOST_SLOTS: usize = 40;

pub fn unify(grid: &mut Grid, task: &Task, network: &Network, weights: &[f32]) {
    let (mut group, mut next_words) = (Vec::new(), Vec::new());
    for start in (0..grid.slots).filter(|&slot| network.candidates_of(slot).len() > 1) {
        let slots = start..grid.slots.min(start + MOST_SLOTS);
        next_words.clear();
        next_words.extend(grid.rows().map(|row| {
            slots.clone().map(|slot| grid.at(row, slot).word).find(|&it| it != GAP).unwrap_or(GAP)
        }));
        for row in grid.rows() {
            let word = grid.at(row, start).word;
            let initial = |word: u32| task.vocabulary.words[word as usize].initial;
            let may_start_alike = |&other: &usize| {
                let theirs = next_words[other];
                word != GAP && theirs != word && initial(theirs) == initial(word) && {
                    let [a, b] = [word, theirs].map(|word| letters(task.vocabulary.key(word)));
                    a.zip(b).all(|(a, b)| a == b)
                }
            };
            let mut others = grid.rows().filter(may_start_alike);
            let Some(end) = others.find_map(|it| stretch_end(grid, task, [row, it], slots.clone()))
            else {
                continue;
            };
            let letters_of = |row| letters_in(grid, task, row, start..end);
            group.clear();
            group.extend(grid.rows().filter(|&other| letters_of(other).eq(letters_of(row))));
            vote_together(grid, network, weights, &group, start..end);
            // The rows of the group are now equal, so there is nothing more to find among them.
            group.iter().for_each(|&member| next_words[member] = GAP);
        }
    }
}

fn letters_in(
    grid: &Grid,
    task: &Task,
    row: usize,
    slots: Range<usize>,
) -> impl Iterator<Item = char> {
    slots.flat_map(move |slot| letters(task.vocabulary.key(grid.at(row, slot).word)))
}

/// The end of the stretch, if two rows have the same letters in the first few of `slots`.
fn stretch_end(grid: &Grid, task: &Task, rows: [usize; 2], slots: Range<usize>) -> Option<usize> {
    let start = slots.start;
    for end in slots.start + 1..=slots.end {
        let [mut a, mut b] = rows.map(|row| letters_in(grid, task, row, start..end));
        loop {
            match (a.next(), b.next()) {
                (None, None) => return (end > start + 1).then_some(end),
                (Some(a), Some(b)) if a != b => return None,
                (Some(_), Some(_)) => {}
                _ => break,
            }
        }
    }
    None
}

fn vote_together(
    grid: &mut Grid,
    network: &Network,
    weights: &[f32],
    group: &[usize],
    slots: Range<usize>,
) {
    let likeliest = best_by(group.iter().copied(), |&row| grid.score(row, slots.clone()));
    for (slot, likeliest) in slots.zip(std::iter::repeat(likeliest.unwrap_or_default())) {
        let chosen = grid.at(likeliest, slot);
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
