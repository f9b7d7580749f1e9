//! Edit distance between sequences of ids, 64 cells at a time (Myers 1999, doi:10.1145/316542.316550).

use crate::error::Result;
use crate::parallel::Pool;

const FIRST_BAND: usize = 64;

#[derive(Default)]
pub struct EditDistance {
    /// For each id, where it occurs in the current 64 rows. All zero between calls.
    places: Vec<u64>,
    /// For each column, whether the distance rises (bit 0) or falls (bit 1) along the last row.
    slopes: Vec<u8>,
}

/// How many ids both sequences start with.
#[inline]
pub fn common_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// How many ids both sequences end with.
#[inline]
pub fn common_end(a: &[u32], b: &[u32]) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// Moves to the next column. A column's bits say where the distance rises and falls down its
/// rows. Gives where the distance rises and falls from the old column to the new one.
#[inline(always)]
fn advance(column: &mut (u64, u64), equal: u64, slope_above: u8) -> (u64, u64) {
    let (rising, falling) = *column;
    let (rises_above, falls_above) = (u64::from(slope_above & 1), u64::from(slope_above >> 1));
    let equal = equal | falls_above;
    let level = ((equal & rising).wrapping_add(rising) ^ rising) | equal | falling;
    let across = (falling | !(level | rising), rising & level);
    let (rises, falls) = (across.0 << 1 | rises_above, across.1 << 1 | falls_above);
    *column = (falls | !(level | rises), rises & level);
    across
}

impl EditDistance {
    /// Every id is below `ids`.
    pub fn between(&mut self, pool: &Pool, a: &[u32], b: &[u32], ids: usize) -> Result<usize> {
        let start = common_start(a, b);
        let (a, b) = (&a[start..], &b[start..]);
        let end = common_end(a, b);
        let (a, b) = (&a[..a.len() - end], &b[..b.len() - end]);
        if a.is_empty() || b.is_empty() {
            return Ok(a.len() + b.len());
        }
        if self.places.len() < ids {
            self.places.resize(ids, 0);
        }
        if a.len() <= 64 {
            // One block needs no record of the slopes along its last row.
            a.iter().zip(0..).for_each(|(&id, bit)| self.places[id as usize] |= 1 << bit);
            let mut column = (u64::MAX, 0);
            b.iter().for_each(|&id| _ = advance(&mut column, self.places[id as usize], 1));
            a.iter().for_each(|&id| self.places[id as usize] = 0);
            let count = |bits: u64| (bits << (64 - a.len())).count_ones() as usize;
            return Ok(b.len() + count(column.0) - count(column.1));
        }
        // A path of `most` edits strays at most `needed` from the diagonal (Ukkonen 1985).
        let surplus = a.len().abs_diff(b.len());
        let first =
            if b.len() < 4 * (surplus + FIRST_BAND) { usize::MAX } else { surplus + FIRST_BAND };
        let most = self.within(pool, a, b, first)?;
        let needed = (most + surplus).div_ceil(2);
        if needed <= first { Ok(most) } else { self.within(pool, a, b, needed) }
    }

    /// At least the distance, and exactly that if a best path stays within `band` of the diagonal.
    fn within(&mut self, pool: &Pool, a: &[u32], b: &[u32], band: usize) -> Result<usize> {
        self.slopes.clear();
        self.slopes.resize(b.len(), 1);
        for (block, rows) in a.chunks(64).enumerate() {
            if block % 16 == 15 {
                pool.check()?;
            }
            rows.iter().zip(0..).for_each(|(&id, bit)| self.places[id as usize] |= 1 << bit);
            let last = rows.len() - 1;
            let mut column = (u64::MAX, 0);
            let end = (64 * (block + 1)).saturating_add(band).min(b.len());
            let near = (64 * block).saturating_sub(band.saturating_add(1)).min(end)..end;
            for (&id, slope) in b[near.clone()].iter().zip(&mut self.slopes[near]) {
                let (rises, falls) = advance(&mut column, self.places[id as usize], *slope);
                *slope = ((rises >> last & 1) | (falls >> last & 1) << 1) as u8;
            }
            rows.iter().for_each(|&id| self.places[id as usize] = 0);
        }
        let count = |kind: u8| self.slopes.iter().filter(|&&slope| slope == kind).count();
        Ok(a.len() + count(1) - count(2))
    }
}

/// How alike two words are spelt.
#[derive(Default)]
pub struct Likeness {
    edit: EditDistance,
    characters: [Vec<u32>; 2],
}

impl Likeness {
    /// 1 minus the edit distance between the first 64 characters, over the longer length.
    pub fn between(&mut self, pool: &Pool, a: &str, b: &str) -> Result<f32> {
        for (ids, key) in self.characters.iter_mut().zip([a, b]) {
            ids.clear();
            ids.extend(key.chars().take(64).map(|character| u32::from(character) % 1021));
        }
        let [a, b] = &self.characters;
        Ok(1.0 - self.edit.between(pool, a, b, 1021)? as f32 / a.len().max(b.len()).max(1) as f32)
    }
}
