//! Each worker's probabilities of giving each label, from the expected counts: Dawid-Skene's M step.

use super::rows::{add_to, cells, with_width};
use super::softmax::ln;
use crate::error::{Result, require};
use crate::memory::zeros;
use crate::simd::{Arch, dot, vectorised};

/// Adds up the rows of a flattened table that have the same code.
pub fn sum_rows((codes, count): (&[u32], usize), table: &[f64], width: usize) -> Result<Vec<f64>> {
    require(table.len() == codes.len() * width, "a row for each code")?;
    let mut totals = zeros(count * width)?;
    with_width!(row = width.max(1), {
        for (&code, own) in codes.iter().zip(table.chunks_exact(row.len())) {
            add_to(&mut totals[cells(code as usize, row.len())], own);
        }
    });
    Ok(totals)
}

/// The logarithm of each count's share of its column, among the rows of the same worker. Also gives
/// the sum of these logarithms times the counts, which must be positive and finite.
pub fn log_shares(
    workers: (&[u32], usize),
    counts: &[f64],
    width: usize,
) -> Result<(Vec<f64>, f64)> {
    let (totals, mut logs) = (sum_rows(workers, counts, width)?, zeros(counts.len())?);
    with_width!(row = width.max(1), {
        for (&worker, own) in workers.0.iter().zip(logs.chunks_exact_mut(row.len())) {
            own.copy_from_slice(&totals[cells(worker as usize, row.len())]);
        }
    });
    vectorised(
        Arch::new(),
        #[inline(always)]
        || logs.iter_mut().zip(counts).for_each(|(total, count)| *total = ln(count / *total)),
    );
    let expected = dot(Arch::new(), counts, &logs);
    Ok((logs, expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn shares_are_taken_by_worker_and_column() {
        let counts = [1.0, 2.0, 5.0, 7.0, 3.0, 2.0];
        let (logs, expected) = super::log_shares((&[0, 2, 0], 3), &counts, 2).unwrap();
        let shares = [0.25, 0.5, 1.0, 1.0, 0.75, 0.5];
        assert!(logs.iter().zip(shares).all(|(log, share)| (log.exp() - share).abs() < 1e-15));
        assert!((expected.exp() - 0.25 * 0.75f64.powi(3) * 0.5f64.powi(4)).abs() < 1e-15);
    }
}
