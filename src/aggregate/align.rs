//! Finds the cheapest alignment of an answer's words to a sequence of slots. A slot is one position
//! in the answers that have been aligned so far.

use crate::error::{Error, Result};
use crate::parallel::Pool;

/// The limit on an answer's words, which is about five hours of speech. The time to align grows
/// with the square of the length.
pub const MAX_WORDS: usize = 50_000;
/// A cost table with more cells is kept only in part. The rest is computed again while the best
/// path is traced back.
const MOST_CELLS: usize = 1 << 20;
pub const LANES: usize = 8;

pub fn check_length(task: usize, words: usize) -> Result<()> {
    if words <= MAX_WORDS {
        return Ok(());
    }
    let advice = "split it into shorter tasks";
    Err(Error::task(
        task,
        format!("has a text of {words} words, and the limit is {MAX_WORDS}: {advice}"),
    ))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The next word goes into the next slot.
    Place,
    /// The next slot gets a gap.
    Skip,
    /// The next word opens a new slot.
    Insert,
}

pub struct Costs<'a, F> {
    pub words: usize,
    /// The cost of skipping each slot.
    pub skip: &'a [u32],
    pub insert: u32,
    /// `place(word, out)` writes the cost of putting a word in each slot. For the sake of SIMD,
    /// `out` is padded to a multiple of [`LANES`], with cells that are never read.
    pub place: F,
}

#[derive(Default)]
pub struct Aligner {
    /// The cost table's rows for one band (a range of words), after the row that it starts from.
    band: Vec<u32>,
    band_starts: Vec<u32>,
    /// For each of the band's words, what `place` wrote.
    placing: Vec<u32>,
}

impl Aligner {
    /// Appends the cheapest alignment's steps to `path`. The path is traced back from the end, and
    /// ties prefer placing, then skipping.
    #[inline(always)]
    pub fn align(
        &mut self,
        pool: &Pool,
        costs: &Costs<impl Fn(usize, &mut [u32])>,
        path: &mut Vec<Step>,
    ) -> Result<()> {
        let height = (MOST_CELLS / (costs.skip.len() + 1)).max(costs.words.isqrt()).max(1);
        self.align_in_bands(pool, costs, height, path)
    }

    /// [`Aligner::align`], keeping `height` rows of the table at a time.
    #[inline(always)]
    pub fn align_in_bands(
        &mut self,
        pool: &Pool,
        costs: &Costs<impl Fn(usize, &mut [u32])>,
        height: usize,
        path: &mut Vec<Step>,
    ) -> Result<()> {
        let (width, first_step) = (costs.skip.len() + 1, path.len());
        let (rows, padded) = (height.min(costs.words), costs.skip.len().next_multiple_of(LANES));
        self.band.resize(self.band.len().max((rows + 1) * width), 0);
        self.placing.resize(self.placing.len().max(rows * padded), 0);
        self.band_starts.clear();
        self.band_starts.push(0);
        let mut skipped = 0;
        self.band_starts.extend(costs.skip.iter().map(|&skip| {
            skipped += skip;
            skipped
        }));
        let bands = costs.words.div_ceil(height);
        for band in 0..bands.saturating_sub(1) {
            self.fill(pool, costs, band, height, width)?;
            self.band_starts.extend_from_slice(&self.band[height * width..][..width]);
        }
        let (mut word, mut slot) = (costs.words, costs.skip.len());
        for band in (0..bands).rev() {
            self.fill(pool, costs, band, height, width)?;
            while word > band * height {
                let row = word - band * height;
                let (here, mut step) = (row * width + slot, Step::Insert);
                if slot > 0 {
                    let placing = self.placing[(row - 1) * padded + slot - 1];
                    if self.band[here] == self.band[here - width - 1] + placing {
                        step = Step::Place;
                    } else if self.band[here] == self.band[here - 1] + costs.skip[slot - 1] {
                        step = Step::Skip;
                    }
                }
                word -= usize::from(step != Step::Skip);
                slot -= usize::from(step != Step::Insert);
                path.push(step);
            }
        }
        path.resize(path.len() + slot, Step::Skip);
        path[first_step..].reverse();
        Ok(())
    }

    #[inline(always)]
    fn fill(
        &mut self,
        pool: &Pool,
        costs: &Costs<impl Fn(usize, &mut [u32])>,
        band: usize,
        height: usize,
        width: usize,
    ) -> Result<()> {
        if costs.words * width > 1 << 16 {
            pool.check()?;
        }
        self.band[..width].copy_from_slice(&self.band_starts[band * width..][..width]);
        let words = band * height..costs.words.min((band + 1) * height);
        let padded = costs.skip.len().next_multiple_of(LANES);
        for (row, word) in words.clone().enumerate() {
            (costs.place)(word, &mut self.placing[row * padded..][..padded]);
        }
        for row in 0..words.len() {
            let (above, current) = self.band[row * width..][..2 * width].split_at_mut(width);
            let mut left = above[0] + costs.insert;
            current[0] = left;
            let entering = above.windows(2).zip(&self.placing[row * padded..]).zip(costs.skip);
            for (cell, ((above, placing), skip)) in current[1..].iter_mut().zip(entering) {
                left = (above[0] + placing).min(above[1] + costs.insert).min(left + skip);
                *cell = left;
            }
        }
        Ok(())
    }
}
