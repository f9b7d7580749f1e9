//! Splits well-formed CSV and TSV into columns. The Python reader explains or repairs anything else.
//!
//! A cell is either quoted, with each quote mark inside it doubled, or does not start with a quote
//! mark. A line ends at a line feed, a carriage return, or both.

use memchr::{memchr, memchr_iter, memchr3, memmem};

use crate::error::Result;
use crate::memory::make_room;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
}

/// The offsets and bytes of an Arrow `large_string` column.
pub type Column = (Vec<i64>, Vec<u8>);

#[derive(Debug, PartialEq)]
pub struct Rows {
    pub columns: Vec<Column>,
    /// The bytes that these rows take. A row whose quoted cell is still open is left for later.
    pub used: usize,
    /// The rows with a line end inside a cell whose first and last lines could each be a row.
    pub broken: Vec<u32>,
}

pub fn count(text: &[u8], part: &[u8]) -> usize {
    match part {
        [byte] => memchr_iter(*byte, text).count(),
        _ => memmem::find_iter(text, part).count(),
    }
}

/// Where the quoted cell that opens at `start` has its closing mark.
fn closing_quote(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

impl Dialect {
    fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// Most cells are short, and for those a call of `memchr3` costs more than the search.
    #[inline(always)]
    fn cell_end(self, text: &[u8], start: usize) -> usize {
        const ONES: u128 = u128::MAX / 255;
        let Some(&head) = text[start..].first_chunk() else {
            return (start..text.len()).find(|&at| self.ends_cell(text[at])).unwrap_or(text.len());
        };
        // The lowest bit that is set marks the first byte that equals `byte`.
        let marks = |byte: u8| {
            let rest = u128::from_le_bytes(head) ^ (ONES * u128::from(byte));
            rest.wrapping_sub(ONES) & !rest & (ONES << 7)
        };
        match marks(self.delimiter) | marks(b'\n') | marks(b'\r') {
            0 => memchr3(self.delimiter, b'\n', b'\r', &text[start + 16..])
                .map_or(text.len(), |at| start + 16 + at),
            found => start + found.trailing_zeros() as usize / 8,
        }
    }

    /// Whether every quoted cell is closed, and ends at its closing mark.
    pub fn is_well_formed(self, text: &[u8]) -> bool {
        let mut at = 0;
        while let Some(found) = memchr(b'"', &text[at..]) {
            at += found;
            if at == 0 || self.ends_cell(text[at - 1]) {
                let is_last = |&end: &usize| text.get(end + 1).is_none_or(|&it| self.ends_cell(it));
                let Some(end) = closing_quote(text, at).filter(is_last) else { return false };
                at = end;
            }
            at += 1;
        }
        true
    }

    fn may_be_rows(self, row: &[u8], fewest: usize) -> bool {
        let mut lines = row.split(|byte| matches!(byte, b'\n' | b'\r'));
        let is_wide = |line: &[u8]| count(line, &[self.delimiter]) + 1 >= fewest;
        lines.next_back().is_some_and(is_wide) && lines.next().is_some_and(is_wide)
    }

    /// `None` unless the text is UTF-8, and each line is empty or a row of `width` cells. A line
    /// with under `fewest` cells could not be a row.
    pub fn parse(self, text: &[u8], width: usize, fewest: usize) -> Result<Option<Rows>> {
        if width == 0 || simdutf8::basic::from_utf8(text).is_err() {
            return Ok(None);
        }
        let columns = vec![(vec![0], Vec::new()); width];
        let mut rows = Rows { columns, used: 0, broken: Vec::new() };
        let mut count = 0;
        'rows: while rows.used < text.len() {
            if count == 64 {
                rows.make_room(text.len() as f64 / rows.used as f64)?;
            }
            let (mut at, mut is_broken) = (rows.used, false);
            let is_empty = matches!(text[at], b'\n' | b'\r');
            for (number, (offsets, bytes)) in rows.columns.iter_mut().enumerate() {
                if number > 0 && !is_empty {
                    if text.get(at) != Some(&self.delimiter) {
                        return Ok(None);
                    }
                    at += 1;
                }
                if self.has_quotes && text.get(at) == Some(&b'"') {
                    let Some(end) = closing_quote(text, at) else { break 'rows };
                    let mut cell = &text[at + 1..end];
                    is_broken |= memchr::memchr2(b'\n', b'\r', cell).is_some();
                    while let Some(quote) = memchr(b'"', cell) {
                        bytes.extend_from_slice(&cell[..=quote]);
                        cell = &cell[quote + 2..];
                    }
                    bytes.extend_from_slice(cell);
                    at = end + 1;
                } else {
                    let end = self.cell_end(text, at);
                    bytes.extend_from_slice(&text[at..end]);
                    at = end;
                }
                offsets.push(bytes.len() as i64);
            }
            if is_broken && self.may_be_rows(&text[rows.used..at], fewest) {
                rows.broken.push(count as u32);
            }
            rows.used = match &text[at..] {
                [] => at,
                [b'\r', b'\n', ..] => at + 2,
                [b'\r' | b'\n', ..] => at + 1,
                _ => return Ok(None),
            };
            count += 1;
        }
        for (offsets, bytes) in &mut rows.columns {
            offsets.truncate(count + 1);
            bytes.truncate(offsets[count] as usize);
            offsets.shrink_to_fit();
            bytes.shrink_to_fit();
        }
        Ok(Some(rows))
    }
}

impl Rows {
    /// Lets the columns grow to a little more than `factor` times their size without moving.
    fn make_room(&mut self, factor: f64) -> Result<()> {
        let grown = |len: usize| (1.2 * factor * len as f64) as usize;
        for (offsets, bytes) in &mut self.columns {
            make_room(offsets, grown(offsets.len()))?;
            make_room(bytes, grown(bytes.len()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CSV: Dialect = Dialect { delimiter: b',', has_quotes: true };

    #[test]
    fn an_open_cell_is_left_for_the_next_block() {
        let rows = CSV.parse(b"a,\"b\"\"\nc\"\r\n\nd\"d,\re,\"f\n", 2, 1).unwrap().unwrap();
        let columns =
            vec![(vec![0, 1, 1, 4], b"ad\"d".to_vec()), (vec![0, 4, 4, 4], b"b\"\nc".to_vec())];
        assert_eq!(rows, Rows { columns, used: 17, broken: vec![0] });
    }

    #[test]
    fn only_lines_that_could_be_rows_are_reported() {
        let rows = CSV.parse(b"a,\"b\nc\"\na,\"b\nc,d\"\n\"a\nb\",c\n", 2, 2).unwrap().unwrap();
        assert_eq!(rows.broken, [1]);
    }

    #[test]
    fn anything_irregular_is_refused() {
        for text in [&b"a\n"[..], b"a,b,c\n", b"a,\"b\"c\n", b"\"a\" ,b\n", b"a,\xff\n"] {
            assert_eq!(CSV.parse(text, 2, 2), Ok(None));
        }
        assert!(CSV.is_well_formed(b"a\"b,\"c\"\"\n\""));
        assert!(!CSV.is_well_formed(b"a,\"b\"c") && !CSV.is_well_formed(b"a,\"b"));
    }

    #[test]
    fn a_cell_of_any_length_ends_at_its_delimiter() {
        for (length, after) in (0..40).flat_map(|it| [(it, 0), (it, 20)]) {
            let text = format!("{}-,{}", "é".repeat(length), "+".repeat(after));
            assert_eq!(CSV.cell_end(text.as_bytes(), 0), 2 * length + 1);
        }
    }
}
