//! Lists of varying length, stored as offsets into one buffer: Arrow string columns, and rows
//! grouped by an integer code.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, require};
use crate::memory::{collected, filled, with_room};
use crate::simd::{Arch, prefetch_all, vectorised};

/// A borrowed Arrow `large_string` column that has been checked to be well formed.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    offsets: &'a [i64],
    /// The bytes from the first offset to the last.
    joined: &'a str,
}

/// A column whose offsets have been checked, but not its bytes. Checking a part just before it is
/// used saves one pass over the memory, and can be done on any thread.
#[derive(Clone, Copy)]
pub struct RawTexts<'a> {
    offsets: &'a [i64],
    bytes: &'a [u8],
}

impl<'a> RawTexts<'a> {
    pub fn new(offsets: &'a [i64], bytes: &'a [u8]) -> Result<Self> {
        let (&first, &last) = offsets.first().zip(offsets.last()).unwrap_or((&-1, &-1));
        let in_bounds = first >= 0 && offsets.is_sorted() && last as u64 <= bytes.len() as u64;
        require(in_bounds, "rising offsets within the text buffer")?;
        Ok(Self { offsets, bytes })
    }

    pub fn offsets(&self) -> &'a [i64] {
        self.offsets
    }

    pub fn checked(&self, rows: Range<usize>) -> Result<Texts<'a>> {
        let (offsets, bytes) = (&self.offsets[rows.start..=rows.end], self.bytes);
        let (first, last) = (offsets[0], offsets[rows.len()]);
        let is_start = |&offset: &i64| offset == last || bytes[offset as usize] as i8 >= -0x40;
        match simdutf8::basic::from_utf8(&bytes[first as usize..last as usize]) {
            Ok(joined) if offsets.iter().all(is_start) => Ok(Texts { offsets, joined }),
            _ => {
                let is_bad = |pair: &[i64]| {
                    str::from_utf8(&bytes[pair[0] as usize..pair[1] as usize]).is_err()
                };
                let row = offsets.windows(2).position(is_bad).unwrap_or(0);
                Err(Error::row(rows.start + row, "is not valid UTF-8"))
            }
        }
    }
}

impl<'a> Texts<'a> {
    pub fn new(offsets: &'a [i64], bytes: &'a [u8]) -> Result<Self> {
        RawTexts::new(offsets, bytes)?.checked(0..offsets.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, row: usize) -> &'a str {
        let position = |index: usize| (self.offsets[index] - self.offsets[0]) as usize;
        &self.joined[position(row)..position(row + 1)]
    }

    pub fn offsets(&self) -> &'a [i64] {
        self.offsets
    }

    /// Starts to load the first bytes of a row.
    #[inline]
    pub fn prefetch(&self, row: usize) {
        let start = (self.offsets[row] - self.offsets[0]) as usize;
        prefetch_all(&self.joined.as_bytes()[start..][..self.size(row).min(256)]);
    }

    /// The text of all rows as one string.
    pub fn joined(&self) -> &'a str {
        self.joined
    }

    /// A row's length in bytes, found from the offsets alone.
    #[inline]
    pub fn size(&self, row: usize) -> usize {
        (self.offsets[row + 1] - self.offsets[row]) as usize
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let texts = *self;
        (0..self.len()).map(move |row| texts.get(row))
    }
}

/// An owned Arrow `large_string` column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextsBuf {
    offsets: Vec<i64>,
    joined: String,
}

impl Default for TextsBuf {
    fn default() -> Self {
        let (offsets, joined) = (vec![0], String::new());
        Self { offsets, joined }
    }
}

impl TextsBuf {
    pub fn with_room(rows: usize, bytes: usize) -> Result<Self> {
        let (mut offsets, mut joined) = (with_room(rows + 1)?, String::new());
        joined.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory)?;
        offsets.push(0);
        Ok(Self { offsets, joined })
    }

    pub fn push(&mut self, text: &str) {
        self.push_with(|joined| joined.push_str(text));
    }

    /// Adds one row: whatever `append` pushes onto the string that it is given.
    pub fn push_with(&mut self, append: impl FnOnce(&mut String)) {
        append(&mut self.joined);
        self.offsets.push(self.joined.len() as i64);
    }

    pub fn append(&mut self, other: &Self) {
        let shift = self.joined.len() as i64;
        self.offsets.extend(other.offsets[1..].iter().map(|offset| offset + shift));
        self.joined.push_str(&other.joined);
    }

    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.joined.clear();
    }

    pub fn view(&self) -> Texts<'_> {
        let (offsets, joined) = (&self.offsets, &self.joined);
        Texts { offsets, joined }
    }

    pub fn into_parts(self) -> (Vec<i64>, Vec<u8>) {
        (self.offsets, self.joined.into_bytes())
    }
}

impl<S: AsRef<str>> FromIterator<S> for TextsBuf {
    fn from_iter<I: IntoIterator<Item = S>>(texts: I) -> Self {
        let mut column = Self::default();
        texts.into_iter().for_each(|text| column.push(text.as_ref()));
        column
    }
}

/// Row numbers grouped by a code, such as the task's. Each group keeps row order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Groups {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

/// The offset at which each group starts, and the rows listed group by group unless they are
/// already in that order.
pub fn grouped(codes: &[u32], groups: usize) -> Result<(Vec<u32>, Option<Vec<u32>>)> {
    require(codes.len() < u32::MAX as usize, "under 2^32 rows")?;
    // Counting is slowest on sorted codes, where each step waits for the count before it.
    if codes.is_sorted() {
        require_codes(&codes[codes.len().saturating_sub(1)..], groups)?;
        let mut starts = filled(0u32, groups + 1)?;
        (1..).zip(codes).for_each(|(end, &code)| starts[code as usize + 1] = end);
        (1..starts.len()).for_each(|index| starts[index] = starts[index].max(starts[index - 1]));
        return Ok((starts, None));
    }
    require_codes(codes, groups)?;
    let mut starts = filled(0u32, groups + 2)?;
    codes.iter().for_each(|&code| starts[code as usize + 2] += 1);
    (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    // Filling advances each group's start to its end, which is the next group's start.
    let mut rows = filled(0, codes.len())?;
    for (row, &code) in codes.iter().enumerate() {
        let next = &mut starts[code as usize + 1];
        rows[*next as usize] = row as u32;
        *next += 1;
    }
    starts.pop();
    Ok((starts, Some(rows)))
}

impl Groups {
    pub fn new(codes: &[u32], groups: usize) -> Result<Self> {
        let (starts, rows) = grouped(codes, groups)?;
        Ok(Self { starts, rows: rows.map_or_else(|| collected(0..codes.len() as u32), Ok)? })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The positions that a range of groups takes up when all rows are listed group by group.
    #[inline]
    pub fn span(&self, groups: Range<usize>) -> Range<usize> {
        self.starts[groups.start] as usize..self.starts[groups.end] as usize
    }

    #[inline]
    pub fn rows(&self, group: usize) -> &[u32] {
        &self.rows[self.span(group..group + 1)]
    }

    /// Returns the offset at which each group starts, and the rows listed group by group.
    pub fn into_parts(self) -> (Vec<u32>, Vec<u32>) {
        (self.starts, self.rows)
    }

    /// Puts values that are listed group by group back into row order.
    pub fn to_row_order<T: Copy + Default>(
        &self,
        grouped: impl Iterator<Item = T>,
    ) -> Result<Vec<T>> {
        let mut values = filled(T::default(), self.rows.len())?;
        for (&row, value) in self.rows.iter().zip(grouped) {
            values[row as usize] = value;
        }
        Ok(values)
    }
}

pub fn require_codes(codes: &[u32], count: usize) -> Result<()> {
    let highest = vectorised(
        Arch::new(),
        #[inline(always)]
        || codes.iter().fold(0, |most, &code| code.max(most)),
    );
    require(codes.is_empty() || (highest as usize) < count, "codes below their count")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sliced_column_reads_its_own_rows() {
        let texts = Texts::new(&[2, 4, 4, 5], "..éx.".as_bytes()).unwrap();
        assert_eq!(texts.iter().collect::<Vec<_>>(), ["é", "", "x"]);
    }

    #[test]
    fn malformed_columns_are_refused() {
        for offsets in [&[][..], &[-1, 0], &[2, 1], &[0, 9]] {
            assert!(matches!(Texts::new(offsets, b"abc"), Err(Error::Invalid(_))));
        }
        let split_character = Texts::new(&[0, 1, 2, 3], "aé".as_bytes());
        assert_eq!(split_character.err(), Some(Error::row(1, "is not valid UTF-8")));
    }

    #[test]
    fn groups_keep_row_order() {
        let groups = Groups::new(&[2, 0, 2, 0], 3).unwrap();
        assert_eq!([groups.rows(0), groups.rows(1), groups.rows(2)], [&[1, 3][..], &[], &[0, 2]]);
        assert_eq!(groups.to_row_order("abcd".chars()).unwrap(), ['c', 'a', 'd', 'b']);
        assert!(Groups::new(&[3], 3).is_err());
        let sorted = Groups::new(&[1, 1, 3], 5).unwrap();
        assert_eq!(sorted.into_parts(), (vec![0, 0, 2, 2, 3, 3], vec![0, 1, 2]));
    }
}
