//! The input that comes with a batch of texts: their tokens or a tokenizer, and their labels.

use std::ops::Range;

use super::tokenizer::Tokenizer;
use crate::error::{Error, Result, require};
use crate::parallel::ranges_by_cost;
use crate::ragged::{Texts, require_codes};

/// The limit on a text's bytes, because positions within a text are stored in 32 bits.
const LONGEST_TEXT: usize = 1 << 31;
const BYTES_PER_ITEM: usize = 1 << 16;
const BYTES_PER_ROW: usize = 16;

/// Offsets that say where each row's values start and end in a flat list.
#[derive(Clone, Copy)]
pub struct Rows<'a>(&'a [i64]);

impl<'a> Rows<'a> {
    pub fn new(offsets: &'a [i64], rows: usize, values: usize) -> Result<Self> {
        let fits = offsets.len() == rows + 1 && offsets[0] >= 0 && offsets.is_sorted();
        require(fits && offsets[rows] as u64 <= values as u64, "rising offsets, one for each row")?;
        Ok(Self(offsets))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Range<usize> {
        self.0[row] as usize..self.0[row + 1] as usize
    }
}

#[derive(Clone, Copy)]
pub enum Tokens<'a> {
    From(&'a Tokenizer),
    /// Tokens that a Python tokenizer has already produced.
    Given(Rows<'a>, Texts<'a>),
}

/// Each text's labels, as codes into `names`.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub names: Texts<'a>,
    pub rows: Rows<'a>,
    pub codes: &'a [u32],
}

impl<'a> Labels<'a> {
    pub fn new(
        names: Texts<'a>,
        offsets: &'a [i64],
        codes: &'a [u32],
        texts: usize,
    ) -> Result<Self> {
        require(codes.len() < u32::MAX as usize, "under 2^32 labels in a batch")?;
        require_codes(codes, names.len())?;
        let rows = Rows::new(offsets, texts, codes.len())?;
        require(offsets.windows(2).all(|pair| pair[0] < pair[1]), "a label for every text")?;
        Ok(Self { names, rows, codes })
    }
}

/// Splits the rows of a column with these offsets into ranges that take about equally long.
pub fn work_items(offsets: &[i64]) -> Result<Vec<Range<usize>>> {
    let (rows, size) = (offsets.len() - 1, |row: usize| (offsets[row + 1] - offsets[row]) as usize);
    if let Some(row) = (0..rows).find(|&row| size(row) >= LONGEST_TEXT) {
        return Err(Error::row(row, "is longer than the limit of 2 GiB"));
    }
    Ok(ranges_by_cost(rows, BYTES_PER_ITEM, |row| size(row) + BYTES_PER_ROW))
}
