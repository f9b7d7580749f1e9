//! The likeliest words that can be read in a row without splicing unrelated phrases.
//!
//! Taking each slot's likeliest word would turn a tie between "United States" and "Canada" into
//! "United Canada". So one word may follow another only if some answer has them in a row, apart
//! from slips in spelling, or if a majority stands behind each of them.

use std::ops::Range;

use super::grid::{Grid, best_by};
use super::network::Network;
use super::task::{Task, is_majority};
use crate::aggregate::slots::GAP;
use crate::error::Result;
use crate::parallel::Pool;
use crate::text::edit::Likeness;

/// Two words that are at least this alike count as spellings of one word.
const SLIP_LIKENESS: f32 = 0.4;

/// The best path so far that ends with a given word.
#[derive(Clone, Copy)]
struct Node {
    /// How much likelier its words are than gaps in their slots.
    gain: f32,
    previous: usize,
    slot: usize,
}

#[derive(Default)]
pub struct PathFinder {
    /// One for each candidate, then one for the start of the text and one for its end.
    nodes: Vec<Node>,
    /// By row: the node of its latest word.
    latest: Vec<usize>,
    likeness: Likeness,
}

impl PathFinder {
    /// Sets the network's winners.
    pub fn find(
        &mut self,
        pool: &Pool,
        task: &Task,
        grid: &Grid,
        network: &mut Network,
    ) -> Result<()> {
        for slot in 0..grid.slots {
            let likeliest = best_by(network.candidates_of(slot), |&it| grid.scores[it]);
            network.winners[slot] = likeliest.unwrap_or_default();
        }
        let (start, end) = (network.candidates.len(), network.candidates.len() + 1);
        self.nodes.clear();
        self.nodes.resize(end + 1, Node { gain: f32::NEG_INFINITY, previous: start, slot: 0 });
        self.nodes[start].gain = 0.0;
        self.latest.clear();
        self.latest.resize(grid.rows().len(), start);
        let mut latest_winner = start;
        for slot in 0..grid.slots {
            let gap = network.gap_of(slot).map_or(0.0, |gap| grid.scores[gap]);
            let mut is_linked = false;
            for (row, cell) in grid.column(slot).iter().enumerate().filter(|it| it.1.word != GAP) {
                let (from, to) = (self.latest[row], cell.candidate as usize);
                is_linked |= (from, to) == (latest_winner, network.winners[slot]);
                self.link(from, to, slot, grid.scores[to] - gap);
                self.latest[row] = to;
            }
            if network.winner(slot) != GAP {
                let (to, since) = (network.winners[slot], self.nodes[latest_winner].slot);
                if !is_linked && self.may_follow(pool, task, grid, network, since..slot + 1)? {
                    self.link(latest_winner, to, slot, grid.scores[to] - gap);
                }
                self.nodes[to].slot = slot;
                latest_winner = to;
            }
        }
        grid.rows().for_each(|row| self.link(self.latest[row], end, 0, 0.0));
        let rest = self.nodes[latest_winner].slot..grid.slots;
        if latest_winner != start && self.may_follow(pool, task, grid, network, rest)? {
            self.link(latest_winner, end, 0, 0.0);
        }

        for slot in 0..grid.slots {
            network.winners[slot] = network.gap_of(slot).unwrap_or(network.winners[slot]);
        }
        let mut node = self.nodes[end].previous;
        while node != start {
            network.winners[self.nodes[node].slot] = node;
            node = self.nodes[node].previous;
        }
        Ok(())
    }

    #[inline]
    fn link(&mut self, previous: usize, to: usize, slot: usize, gain: f32) {
        let gain = self.nodes[previous].gain + gain;
        if gain > self.nodes[to].gain {
            self.nodes[to] = Node { gain, previous, slot };
        }
    }

    /// Whether the likeliest candidates of `slots` belong together, though no row has them all.
    fn may_follow(
        &mut self,
        pool: &Pool,
        task: &Task,
        grid: &Grid,
        network: &Network,
        slots: Range<usize>,
    ) -> Result<bool> {
        if slots.clone().all(|slot| is_majority(grid.share(slot, network.winners[slot]))) {
            return Ok(true);
        }
        // The supporters of both ends must agree, or "North Dakota" and "South Carolina" would mix.
        let mut ends = [(slots.start, false), (slots.end - 1, false)];
        'rows: for row in grid.rows() {
            for slot in slots.clone() {
                let words = [grid.at(row, slot).word, network.winner(slot)];
                let [own, winner] = words.map(|word| task.vocabulary.key(word));
                // A word that holds the other may be two words joined, and is no slip.
                if own != winner
                    && (own.contains(winner)
                        || winner.contains(own)
                        || self.likeness.between(pool, own, winner)? < SLIP_LIKENESS)
                {
                    continue 'rows;
                }
            }
            for (slot, is_supported) in &mut ends {
                *is_supported |= grid.at(row, *slot).word == network.winner(*slot);
            }
        }
        Ok(ends.iter().all(|(_, is_supported)| *is_supported))
    }
}
