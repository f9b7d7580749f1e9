//! Each worker's probabilities of giving each label, from the expected counts: the M steps.

use super::rows::{add_to, cells, with_width};
use super::softmax::ln;
use crate::error::{Result, require};
use crate::memory::zeros;
use crate::parallel::{Pool, ranges};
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

/// Each pair's worker and label, each with their count.
pub type Pairs<'a> = ((&'a [u32], usize), (&'a [u32], usize));

const PAIRS_PER_ITEM: usize = 1 << 13;

/// Like [`log_shares`] for rows with two subtypes, after `prior` answers that follow a simple
/// matrix are added. In that matrix, `wrong` has each worker's chance of a mistake by true label,
/// and `mistakes` spreads it by given and then by true label. `totals` are by worker.
pub fn smoothed_logs(
    pool: &Pool,
    ((workers, count), (given, labels)): Pairs,
    rows: &[f64],
    (wrong, mistakes): (&[f64], &[f64]),
    totals: &[f64],
    prior: f64,
) -> Result<Vec<f64>> {
    let width = 2 * labels;
    let sizes = [given.len(), rows.len(), wrong.len(), mistakes.len(), totals.len()];
    let fitting =
        [workers.len(), workers.len() * width, count * labels, labels * labels, count * width];
    require(labels > 0 && sizes == fitting, "whole tables")?;
    let mut logs = zeros(rows.len())?;
    let items = ranges(workers.len(), PAIRS_PER_ITEM).zip(logs.chunks_mut(PAIRS_PER_ITEM * width));
    pool.map(items, |(pairs, logs)| {
        for (pair, shares) in pairs.zip(logs.chunks_exact_mut(width)) {
            let (worker, given) = (workers[pair] as usize, given[pair] as usize);
            let (own, totals) = (&rows[cells(pair, width)], &totals[cells(worker, width)]);
            let rates = wrong[cells(worker, labels)].iter().zip(&mistakes[cells(given, labels)]);
            for (label, (wrong, share)) in rates.enumerate() {
                let simple = if label == given { 1.0 - wrong } else { share * wrong };
                for state in [label, labels + label] {
                    shares[state] = (own[state] + prior * simple) / (totals[state] + prior);
                }
            }
        }
        vectorised(
            Arch::new(),
            #[inline(always)]
            || logs.iter_mut().for_each(|share| *share = ln(share.max(1e-12))),
        );
        Ok(())
    })?;
    Ok(logs)
}

/// Adds up the two subtypes of each pair's row. Returns each pair's right answers, all answers by
/// given and then by true label, and how many have moved to another label since `before`.
pub fn summed_subtypes(
    pool: &Pool,
    (given, labels): (&[u32], usize),
    rows: &[f64],
    before: &[f64],
) -> Result<(Vec<f64>, Vec<f64>, f64)> {
    let width = 2 * labels;
    require(rows.len() == given.len() * width && before.len() == rows.len(), "whole tables")?;
    let mut right = zeros(given.len())?;
    let items = ranges(given.len(), PAIRS_PER_ITEM).zip(right.chunks_mut(PAIRS_PER_ITEM));
    let parts = pool.map(items, |(pairs, right)| {
        let (mut confusions, mut moved) = (vec![0.0; labels * labels], 0.0);
        for (pair, right) in pairs.zip(right) {
            let (own, before) = (&rows[cells(pair, width)], &before[cells(pair, width)]);
            let given = given[pair] as usize;
            *right = own[given] + own[labels + given];
            for (label, total) in confusions[cells(given, labels)].iter_mut().enumerate() {
                let both = own[label] + own[labels + label];
                *total += both;
                moved += (before[label] + before[labels + label] - both).abs();
            }
        }
        Ok((confusions, moved))
    })?;
    let mut confusions = vec![0.0; labels * labels];
    parts.iter().for_each(|part| add_to(&mut confusions, &part.0));
    Ok((right, confusions, parts.iter().map(|part| part.1).sum()))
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
