//! z-filtering (Wu, Gardner, Stenetorp and Dasigi 2022).
//!
//! Rows are accepted batch by batch. A row is rejected if it has one of the features that, among
//! the rows accepted so far, go most strongly with its own label.

use hashbrown::HashMap;

use super::features::Features;
use crate::artifacts::Ticker;
use crate::artifacts::source::Labels;
use crate::error::Result;
use crate::parallel::{Pool, ranges};

const BATCHES: usize = 100;
/// A weaker association may well be chance, and rejecting rows for it would only lose data.
const LEAST_Z: f64 = 3.0;

/// A feature and a label, with the number of accepted rows that have both.
struct Pair {
    feature: u32,
    label: u32,
    rows: u32,
}

/// Returns which rows to keep. Each label has at most `top` features that reject rows at a time.
/// Row `i` of `features` is row `order[i]` of `labels` and of the result.
pub fn z_filter(
    features: &Features,
    labels: Labels,
    order: &[u32],
    top: usize,
    pool: &Pool,
) -> Result<Vec<bool>> {
    let (ticker, mut shares) = (Ticker::new(pool), vec![0.0; labels.names.len()]);
    labels.codes.iter().for_each(|&label| shares[label as usize] += 1.0 / order.len() as f64);
    let (mut keep, mut feature_rows) = (vec![false; order.len()], vec![0u32; features.columns()]);
    let (mut pairs, mut places) = (Vec::<Pair>::new(), HashMap::new());
    for batch in ranges(order.len(), order.len().div_ceil(BATCHES).max(1)) {
        pool.check()?;
        let biased = most_biased(&pairs, &feature_rows, &shares, top);
        for row in batch {
            let own = &labels.codes[labels.rows.get(order[row] as usize)];
            let present = || features.row(row).iter().map(|entry| entry.feature);
            let rejects = |&label: &u32| {
                present().any(|feature| biased[label as usize].binary_search(&feature).is_ok())
            };
            if own.iter().any(rejects) {
                continue;
            }
            keep[order[row] as usize] = true;
            for feature in present() {
                ticker.tick()?;
                feature_rows[feature as usize] += 1;
                for &label in own {
                    let place = *places.entry((feature, label)).or_insert_with(|| {
                        pairs.push(Pair { feature, label, rows: 0 });
                        pairs.len() - 1
                    });
                    pairs[place].rows += 1;
                }
            }
        }
    }
    Ok(keep)
}

/// Each label's `top` features by z-statistic, sorted by their numbers. The paper expects equal
/// shares of the labels. This expects their `shares` in the data, so it keeps any imbalance.
fn most_biased(pairs: &[Pair], feature_rows: &[u32], shares: &[f64], top: usize) -> Vec<Vec<u32>> {
    let mut found = vec![Vec::new(); shares.len()];
    // With a rare label, one or two rows would already pass the threshold.
    for pair in pairs.iter().filter(|pair| f64::from(pair.rows) >= LEAST_Z * LEAST_Z) {
        let share = shares[pair.label as usize];
        let expected = share * f64::from(feature_rows[pair.feature as usize]);
        let z = (f64::from(pair.rows) - expected) / (expected * (1.0 - share)).sqrt();
        if z >= LEAST_Z {
            found[pair.label as usize].push((z, pair.feature));
        }
    }
    let strongest = |mut found: Vec<(f64, u32)>| {
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut features: Vec<u32> = found.iter().take(top).map(|it| it.1).collect();
        features.sort_unstable();
        features
    };
    found.into_iter().map(strongest).collect()
}
