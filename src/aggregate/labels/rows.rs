//! Sums of the short rows, with a number for each label, that all tables here consist of.

use std::ops::Range;

#[inline(always)]
pub fn add_to(totals: &mut [f64], more: &[f64]) {
    totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

/// Adds `weight` times `row` to `sums`, which has the same length.
#[inline(always)]
pub fn add_scaled(sums: &mut [f64], weight: f64, row: &[f64]) {
    for at in 0..row.len() {
        sums[at] += weight * row[at];
    }
}

/// Where a row lies in a flattened table.
#[inline(always)]
pub fn cells(row: usize, width: usize) -> Range<usize> {
    row * width..(row + 1) * width
}

/// Evaluates `$work` with a `$row` of `$width` zeros. For the usual widths, the row's length is a
/// constant, so that the compiler unrolls the short loops over it.
macro_rules! with_width {
    ($row:ident = $width:expr, $work:expr) => {
        $crate::simd::vectorised(
            $crate::simd::Arch::new(),
            #[inline(always)]
            || with_width!($row, $width, $work, 2 3 4 5 6 8 10),
        )
    };
    ($row:ident, $width:expr, $work:expr, $($usual:literal)*) => {
        match $width {
            $($usual => { let $row = &mut [0.0; $usual][..]; $work })*
            width => { let $row = &mut vec![0.0; width][..]; $work }
        }
    };
}
pub(super) use with_width;
