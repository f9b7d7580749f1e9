//! Boosted oblivious trees. Every level of such a tree asks one question of all rows, so many
//! rows are scored at once without a branch.

use pulp::Simd;
use serde::Deserialize;

use crate::error::{Error, Result, require};
use crate::simd::Arch;

const LANES: usize = 32;
const DEPTH: usize = 6;
/// A row's sum is loaded and stored once for this many trees.
const TREES_AT_ONCE: usize = 5;

/// A forest as the model's file has it.
#[derive(Deserialize)]
struct StoredForest {
    features: Vec<String>,
    bias: f32,
    trees: Vec<StoredTree>,
}

#[derive(Deserialize)]
struct StoredTree {
    /// A feature and a threshold for each level. Level `k` sets bit `k` of the leaf's index.
    splits: Vec<(usize, f32)>,
    leaves: Vec<f32>,
}

/// Values are replaced by their rank among the feature's thresholds, so that one instruction
/// compares four times as many of them.
struct Tree {
    /// A feature and the rank of a threshold for each level.
    splits: [(u8, i8); DEPTH],
    leaves: [f32; 1 << DEPTH],
}

#[derive(Deserialize)]
#[serde(try_from = "StoredForest")]
pub struct Forest {
    features: Vec<String>,
    bias: f32,
    /// By feature, in rising order.
    thresholds: Vec<Vec<f32>>,
    trees: Vec<Tree>,
}

impl TryFrom<StoredForest> for Forest {
    type Error = Error;

    fn try_from(StoredForest { features, bias, trees }: StoredForest) -> Result<Self> {
        let is_whole = |tree: &StoredTree| {
            tree.splits.len() <= DEPTH
                && tree.leaves.len() == 1 << tree.splits.len()
                && tree.splits.iter().all(|&(feature, _)| feature < features.len().min(256))
        };
        require(trees.iter().all(is_whole), "whole trees")?;
        require(trees.len() % TREES_AT_ONCE == 0, "a multiple of five trees")?;
        let mut thresholds = vec![Vec::new(); features.len()];
        for &(feature, threshold) in trees.iter().flat_map(|tree| &tree.splits) {
            thresholds[feature].push(threshold);
        }
        for thresholds in &mut thresholds {
            thresholds.sort_by(f32::total_cmp);
            thresholds.dedup();
            require(thresholds.len() < 128, "under 128 thresholds for a feature")?;
        }
        let ranked = |stored: StoredTree| {
            // No rank is above the highest, so a level that a shallow tree lacks sets no bit.
            let mut tree = Tree { splits: [(0, i8::MAX); DEPTH], leaves: [0.0; 1 << DEPTH] };
            for (split, (feature, threshold)) in tree.splits.iter_mut().zip(stored.splits) {
                let rank = thresholds[feature].partition_point(|&other| other < threshold);
                *split = (feature as u8, rank as i8);
            }
            tree.leaves[..stored.leaves.len()].copy_from_slice(&stored.leaves);
            tree
        };
        let trees = trees.into_iter().map(ranked).collect();
        Ok(Self { features, bias, thresholds, trees })
    }
}

impl Forest {
    pub fn check(&self, features: &[&str]) -> Result<()> {
        require(self.features == features, "a model fitted on today's features")
    }

    /// Replaces `scores` with one score for each row.
    pub fn score<const WIDTH: usize>(&self, rows: &[[f32; WIDTH]], scores: &mut Vec<f32>) {
        scores.clear();
        Arch::new().dispatch(Scoring { forest: self, rows, scores });
    }

    /// By feature and then by row: how many of the feature's thresholds the value is above. Left to
    /// itself, the compiler would put the thresholds side by side, which is far slower.
    #[inline(always)]
    fn ranks<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        rows: &[[f32; WIDTH]],
    ) -> [[i8; LANES]; WIDTH] {
        let (mut ranks, mut columns) = ([[0; LANES]; WIDTH], [[0.0; LANES]; WIDTH]);
        for (lane, row) in (0..LANES).zip(rows) {
            columns.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
        }
        let [no, yes] = [simd.splat_u32s(0), simd.splat_u32s(1)];
        for ((ranks, column), thresholds) in ranks.iter_mut().zip(&columns).zip(&self.thresholds) {
            let mut counts = [0; LANES];
            for &threshold in thresholds {
                let values = S::as_simd_f32s(column).0;
                for (count, &value) in S::as_mut_simd_u32s(&mut counts).0.iter_mut().zip(values) {
                    let is_above = simd.greater_than_f32s(value, simd.splat_f32s(threshold));
                    *count = simd.add_u32s(*count, simd.select_u32s(is_above, yes, no));
                }
            }
            ranks.iter_mut().zip(counts).for_each(|(rank, count)| *rank = count as i8);
        }
        ranks
    }
}

struct Scoring<'a, const WIDTH: usize> {
    forest: &'a Forest,
    rows: &'a [[f32; WIDTH]],
    scores: &'a mut Vec<f32>,
}

impl<const WIDTH: usize> pulp::WithSimd for Scoring<'_, WIDTH> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for rows in self.rows.chunks(LANES) {
            let (ranks, mut sums) = (self.forest.ranks(simd, rows), [self.forest.bias; LANES]);
            for trees in self.forest.trees.as_chunks::<TREES_AT_ONCE>().0 {
                let mut leaves = [[0u8; LANES]; TREES_AT_ONCE];
                for (tree, leaves) in trees.iter().zip(&mut leaves) {
                    let mut found = [0u8; LANES];
                    for &(feature, threshold) in tree.splits.iter().rev() {
                        for (leaf, &rank) in found.iter_mut().zip(&ranks[feature as usize]) {
                            *leaf = leaf.wrapping_add(*leaf) | u8::from(rank > threshold);
                        }
                    }
                    *leaves = found;
                }
                for (lane, sum) in sums[..rows.len()].iter_mut().enumerate() {
                    for (tree, leaves) in trees.iter().zip(&leaves) {
                        *sum += tree.leaves[usize::from(leaves[lane]) % (1 << DEPTH)];
                    }
                }
            }
            self.scores.extend_from_slice(&sums[..rows.len()]);
        }
    }
}
