//! Boosted oblivious trees. Every level of a tree asks one question, so sixteen rows are scored
//! at once without a branch.

use serde::Deserialize;

use crate::error::{Result, require};
use crate::simd::{Arch, vectorised};

const LANES: usize = 16;

#[derive(Deserialize)]
struct Tree {
    /// A feature and a threshold for each level. Level `k` sets bit `k` of the leaf's index.
    splits: Vec<(usize, f32)>,
    leaves: Vec<f32>,
}

#[derive(Deserialize)]
pub struct Forest {
    features: Vec<String>,
    bias: f32,
    trees: Vec<Tree>,
}

impl Forest {
    pub fn check(&self, features: &[&str]) -> Result<()> {
        require(self.features == features, "a model fitted on today's features")?;
        let is_whole = |tree: &Tree| {
            tree.splits.len() < 16
                && tree.leaves.len() == 1 << tree.splits.len()
                && tree.splits.iter().all(|&(feature, _)| feature < features.len())
        };
        require(self.trees.iter().all(is_whole), "whole trees")
    }

    /// Replaces `scores` with one score for each row.
    pub fn score<const WIDTH: usize>(&self, rows: &[[f32; WIDTH]], scores: &mut Vec<f32>) {
        scores.clear();
        vectorised(
            Arch::new(),
            #[inline(always)]
            || {
                let mut columns = [[0.0; LANES]; WIDTH];
                for rows in rows.chunks(LANES) {
                    for (lane, row) in rows.iter().enumerate() {
                        columns
                            .iter_mut()
                            .zip(row)
                            .for_each(|(column, &value)| column[lane] = value);
                    }
                    let mut sums = [self.bias; LANES];
                    for tree in &self.trees {
                        let mut leaves = [0u32; LANES];
                        for &(feature, threshold) in tree.splits.iter().rev() {
                            for (leaf, &value) in leaves.iter_mut().zip(&columns[feature]) {
                                *leaf = *leaf << 1 | u32::from(value > threshold);
                            }
                        }
                        for (sum, &leaf) in sums.iter_mut().zip(&leaves).take(rows.len()) {
                            *sum += tree.leaves[leaf as usize];
                        }
                    }
                    scores.extend_from_slice(&sums[..rows.len()]);
                }
            },
        );
    }
}
