//! ROVER's alignment, in which every step costs 0 or 1. Neighbouring cells of its cost table then
//! differ by at most 1, so two bit masks hold 64 of them (Myers 1999, doi:10.1145/316542.316550).
//!
//! The table has a row for each word and a column for each slot. Inserting a word costs 1, and so
//! does placing it in a slot that it does not match. Skipping a slot costs 1, unless the slot is
//! free and some word has come before.

use std::ops::Range;

use super::align::Step;
use crate::error::Result;
use crate::memory::make_room;
use crate::parallel::Pool;

/// The table is computed in bands of this many words.
const BAND: usize = u64::BITS as usize;
/// How the cost changes from one slot to the next, along the row above a band.
const RISES: u8 = 1;
const FALLS: u8 = 2;

#[derive(Default)]
pub struct UnitAligner {
    /// By slot: the words of the band in hand that match it.
    matches: Vec<u64>,
    /// By slot: the words whose cheapest path can end by placing them there, and by skipping it.
    steps: Vec<[u64; 2]>,
    /// By band and then by slot: `RISES`, `FALLS` or neither.
    slopes: Vec<u8>,
}

impl UnitAligner {
    /// Replaces `path` with the cheapest alignment. It is traced back from the end, and ties prefer
    /// placing, then skipping. `mark(words, matches)` must set a bit in each slot that one of those
    /// words matches, with the first word's bit lowest.
    #[inline]
    pub fn align(
        &mut self,
        pool: &Pool,
        words: usize,
        is_free: &[bool],
        mark: impl Fn(Range<usize>, &mut [u64]),
        path: &mut Vec<Step>,
    ) -> Result<()> {
        let (slots, bands) = (is_free.len(), words.div_ceil(BAND));
        self.slopes.clear();
        make_room(&mut self.slopes, (bands + 1) * slots)?;
        self.slopes.resize((bands + 1) * slots, RISES);
        let fill = |this: &mut Self, band: usize| {
            if slots > 1 << 10 {
                pool.check()?;
            }
            this.matches.clear();
            this.matches.resize(slots, 0);
            mark(band * BAND..words.min((band + 1) * BAND), &mut this.matches);
            this.fill(band, is_free);
            Ok(())
        };
        (0..bands.saturating_sub(1)).try_for_each(|band| fill(self, band))?;
        let (mut word, mut slot) = (words, slots);
        path.clear();
        for band in (0..bands).rev() {
            fill(self, band)?;
            while word > band * BAND {
                let bit = 1 << ((word - 1) % BAND);
                let step = match self.steps.get(slot.wrapping_sub(1)) {
                    Some([places, _]) if places & bit != 0 => Step::Place,
                    Some([_, skips]) if skips & bit != 0 => Step::Skip,
                    _ => Step::Insert,
                };
                word -= usize::from(step != Step::Skip);
                slot -= usize::from(step != Step::Insert);
                path.push(step);
            }
        }
        path.resize(path.len() + slot, Step::Skip);
        path.reverse();
        Ok(())
    }

    /// Sets a band's `steps`, and the slopes along its last row.
    fn fill(&mut self, band: usize, is_free: &[bool]) {
        let (above, below) = self.slopes[band * is_free.len()..].split_at_mut(is_free.len());
        self.steps.resize(is_free.len(), [0; 2]);
        // Where the cost rises and falls down the last column.
        let (mut rising, mut falling) = (u64::MAX, 0);
        // Only the first word can fall by more than 1, since it makes skipping cheaper. From then
        // on it is never placed, and the other words go on as if it had fallen by 1.
        let mut is_placed_earlier = 0;
        let columns = self.matches.iter().zip(is_free).zip(above.iter().zip(below));
        for (((&matches, &is_free), (&above, below)), steps) in columns.zip(&mut self.steps) {
            let costly = u64::from(is_free).wrapping_sub(1);
            let (rises_above, falls_above) = (u64::from(above & RISES), u64::from(above / FALLS));
            let reached = matches | falls_above;
            let reached = ((reached & rising).wrapping_add(rising) ^ rising) | reached;
            // Where the cost rises and falls from the last column to this one, and diagonally.
            let (rises, falls) = ((falling | !(reached | rising)) & costly, rising & reached);
            let (gains, loses) = (rising & !falls | rises & !falling, falling & !rises);
            *steps = [(gains | matches & !loses) & !is_placed_earlier, rises | !(falls | costly)];
            *below = (rises >> (BAND - 1)) as u8 * RISES + (falls >> (BAND - 1)) as u8 * FALLS;
            let (rises, falls) = (rises << 1 | rises_above, falls << 1 | falls_above);
            (rising, falling) = (gains & !rises | falls & !loses, loses & !falls | rises & !gains);
            is_placed_earlier |= loses & rises;
        }
    }
}
