//! Where each answer agrees with the winners, in the slots around a disputed one.

use super::network::Network;
use crate::aggregate::slots::GAP;

/// How many slots on each side show how accurate an answer is at this point.
const REACH: usize = 3;
/// A mask has one bit for each slot of the window, and the first slot's is the lowest.
const MIDDLE: u8 = 1 << REACH;
const WIDTH: usize = 2 * REACH + 1;

#[derive(Default)]
pub struct Window {
    /// By answer: the masks of the slots where it has a word, and where that word is the winner.
    masks: Vec<[u8; 2]>,
    /// The masks of the slots that exist, and of those where the gap wins.
    present: u8,
    gaps: u8,
    /// The slot after the window's last.
    end: usize,
}

/// How one answer compares with the winners in the window.
pub struct Nearby {
    /// About the share of the other slots in which it agrees.
    pub accuracy: f32,
    /// Whether it agrees in the slot before and in the slot after, or there is no such slot.
    pub agrees_left: bool,
    pub agrees_right: bool,
    /// It stops early here, or leaves out a passage, and so says nothing about this word.
    pub is_absent: bool,
}

impl Window {
    pub fn reset(&mut self, answers: usize) {
        self.masks.clear();
        self.masks.resize(answers, [0; 2]);
        (self.present, self.gaps, self.end) = (0, 0, 0);
    }

    /// Puts the window's middle on `middle`, which must lie after the one before.
    pub fn move_to(&mut self, network: &Network, middle: usize) {
        let end = middle + REACH + 1;
        let steps = (end - self.end).min(WIDTH);
        self.masks.as_flattened_mut().iter_mut().for_each(|mask| *mask >>= steps);
        (self.present, self.gaps, self.end) = (self.present >> steps, self.gaps >> steps, end);
        for slot in end - steps..end.min(network.len()) {
            let bit = 1 << (slot + REACH - middle);
            self.present |= bit;
            self.gaps |= bit * u8::from(network.winner(slot) == GAP);
            for vote in network.votes_of(slot) {
                let [worded, winning] = &mut self.masks[vote.answer as usize];
                *worded |= bit;
                *winning |= bit * u8::from(vote.candidate as usize == network.winners[slot]);
            }
        }
    }

    #[inline]
    pub fn of(&self, answer: usize) -> Nearby {
        let ([worded, winning], others) = (self.masks[answer], self.present & !MIDDLE);
        let differs = others & !(winning | self.gaps & !worded);
        Nearby {
            accuracy: ((others & !differs).count_ones() as f32 + 0.5)
                / (others.count_ones() as f32 + 0.5),
            agrees_left: differs & MIDDLE >> 1 == 0,
            agrees_right: differs & MIDDLE << 1 == 0,
            is_absent: (worded & MIDDLE == 0) & ((differs & !worded).count_ones() >= 2),
        }
    }
}
