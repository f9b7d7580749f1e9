//! The aligned answers as a table, with a row for each answer and a column for each slot.

use std::ops::Range;

use super::network::Network;
use super::task::Task;
use crate::aggregate::slots::GAP;

/// A task with more answers keeps its heaviest ones, so that the table stays linear in size.
const MOST_ROWS: usize = 32;
const NO_TOKEN: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub candidate: u32,
    pub word: u32,
}

#[derive(Default)]
pub struct Grid {
    /// The answer in each row, the heaviest first.
    pub answers: Vec<usize>,
    /// By row: the answer's `share`, scaled so that the rows' shares sum to one.
    pub shares: Vec<f32>,
    /// By candidate: its probability, to which the variants of a stretch add theirs.
    pub scores: Vec<f32>,
    pub slots: usize,
    cells: Vec<Cell>,
    tokens: Vec<u32>,
}

impl Grid {
    pub fn fill(&mut self, task: &Task, network: &Network, weights: &[f32]) {
        self.answers.clear();
        self.answers.extend(0..weights.len());
        self.answers.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        self.answers.truncate(MOST_ROWS);
        let shares = self.answers.iter().map(|&answer| task.answers[answer].share);
        let total: f32 = shares.clone().sum();
        self.shares.clear();
        self.shares.extend(shares.map(|share| share / total));
        self.scores.clear();
        self.scores.extend(network.candidates.iter().map(|candidate| candidate.probability));

        let mut row_of = vec![usize::MAX; weights.len()];
        self.answers.iter().enumerate().for_each(|(row, &answer)| row_of[answer] = row);
        self.slots = network.len();
        self.cells.clear();
        self.tokens.clear();
        self.tokens.resize(self.slots * self.rows().len(), NO_TOKEN);
        for slot in 0..self.slots {
            let (first, gap) = (self.cells.len(), network.gap_of(slot).unwrap_or(0));
            self.cells.resize(first + self.rows().len(), Cell { candidate: gap as u32, word: GAP });
            for vote in network.votes_of(slot) {
                if let row @ ..MOST_ROWS = row_of[vote.answer as usize] {
                    let word = task.words[vote.token as usize];
                    self.cells[first + row] = Cell { candidate: vote.candidate, word };
                    self.tokens[first + row] = vote.token;
                }
            }
        }
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.answers.len()
    }

    #[inline]
    pub fn column(&self, slot: usize) -> &[Cell] {
        &self.cells[slot * self.answers.len()..][..self.answers.len()]
    }

    #[inline]
    pub fn at(&self, row: usize, slot: usize) -> Cell {
        self.cells[slot * self.answers.len() + row]
    }

    pub fn set(&mut self, row: usize, slot: usize, cell: Cell) {
        self.cells[slot * self.answers.len() + row] = cell;
    }

    /// The token that the row's answer itself has in a slot, whatever was `set` there.
    #[inline]
    pub fn token(&self, row: usize, slot: usize) -> Option<usize> {
        let token = self.tokens[slot * self.answers.len() + row];
        (token != NO_TOKEN).then_some(token as usize)
    }

    /// The sum of the scores of what a row has in `slots`.
    pub fn score(&self, row: usize, slots: Range<usize>) -> f32 {
        slots.map(|slot| self.scores[self.at(row, slot).candidate as usize]).sum()
    }

    /// The share of the rows that have `candidate` in `slot`.
    pub fn share(&self, slot: usize, candidate: usize) -> f32 {
        let cells = self.column(slot).iter().zip(&self.shares);
        cells.map(|(cell, share)| share * f32::from(cell.candidate as usize == candidate)).sum()
    }
}

/// The first of `items` with the highest `key`.
pub fn best_by<T, K: PartialOrd>(
    items: impl Iterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> Option<T> {
    let keyed = items.map(|item| (key(&item), item));
    keyed.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, item)| item)
}
